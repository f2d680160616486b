import json
from pathlib import Path

import ir_measures
import pandas as pd
import pytest
from click.testing import CliRunner

from shoprank import InputError, NoCatalogError
from shoprank.commands import main
from tests.shops import lamp_log, lamps, product

JUDGMENTS = {
    "red sofa": {"sofa 1": 2.5, "sofa2": 0.5, "gone": 1},
    "teapot": {"teapot": 1},
    "xylophone": {"teapot": 1},
    "chair": {"sofa2": 0},
    "long " * 200 + "one": {"teapot": 1},
}


@pytest.fixture(scope="module")
def stocked(module_shop):
    module_shop.index(
        [product("sofa 1", "Red sofa"), product("sofa2", "Blue sofa"), product("teapot", "Teapot")]
    )
    return module_shop


def test_what_cannot_be_scored_is_counted_and_nothing_is_logged(stocked):
    evaluation = stocked.evaluate(JUDGMENTS)
    coverage = evaluation.coverage
    assert (evaluation.queries, coverage.queries) == (3, 5)
    assert (coverage.without_relevant, coverage.missing_products) == (["chair"], ["gone"])
    assert ["characters" in reason for reason in coverage.unsearchable.values()] == [True]
    frame = evaluation.to_frame().set_index(["ranker", "query"])
    assert frame.loc["prior", "no_results"].to_dict() == {
        "red sofa": 0,
        "teapot": 0,
        "xylophone": 1,
    }
    assert frame.loc[("prior", "teapot"), "ndcg"] == 1
    assert frame.loc[("prior", "red sofa"), "recall"] < 1
    assert stocked.summarize_events().searches == 0


def test_a_fallback_is_never_reported_as_learned(shop):
    judgments = {"lamp": {"l007": 1}}
    with pytest.raises(NoCatalogError):
        shop.evaluate(judgments)
    shop.index(lamps())
    assert list(shop.evaluate(judgments).rankers) == ["bm25f", "prior"]
    with pytest.raises(InputError, match="'learned' is not live"):
        shop.evaluate(judgments, "learned")
    shop.import_events(lamp_log())
    version = shop.train(force=True).model.version
    learned = shop.evaluate(judgments).rankers["learned"]
    assert (learned.model, learned.metrics["mrr"].mean) == (version, 1)


@pytest.mark.parametrize("catalog_id", ["12", "12.0"])
def test_ids_saved_with_a_decimal_point_find_their_products(shop, catalog_id):
    shop.index([product(catalog_id, "Lamp")])
    assert shop.evaluate({"lamp": {"12.0": 1}}).rankers["prior"].metrics["ndcg"].mean == 1


def test_an_outside_run_is_compared_with_the_first_ranker(stocked, tmp_path):
    (topics := tmp_path / "topics").write_text("1\tteapot\n2\txylophone\n")
    (run := tmp_path / "learned").write_text("2 Q0 teapot 1 1 x\n")
    evaluation = stocked.evaluate(JUDGMENTS, ["prior"], runs=[run], topics=topics, movers=1)
    comparison = evaluation.rankers[f"run:{run}"].comparison
    assert comparison.against == "prior"
    assert [(m.query, m.before, m.after) for m in comparison.gained + comparison.lost] == [
        ("xylophone", 0, 1),
        ("teapot", 1, 0),
    ]
    with pytest.raises(InputError, match=r"No topic of .* is judged"):
        stocked.evaluate(JUDGMENTS, runs=run)


def test_exported_files_give_the_same_figures_here_and_outside(stocked, tmp_path):
    evaluation = stocked.evaluate(JUDGMENTS, ["prior"], export=tmp_path)
    topics, qrels, run = evaluation.export.files
    ours = evaluation.rankers["prior"].metrics
    measures = {"ndcg": ir_measures.nDCG @ 10, "map": ir_measures.AP}
    theirs = ir_measures.calc_aggregate(
        measures.values(),
        list(ir_measures.read_trec_qrels(Path(qrels).read_text("utf-8"))),
        list(ir_measures.read_trec_run(Path(run).read_text("utf-8"))),
    )
    again = stocked.evaluate(qrels, ["prior"], topics=topics, runs=run).rankers
    assert evaluation.export.grade_scale == 10
    for name, measure in measures.items():
        figures = [theirs[measure], *(of.metrics[name].mean for of in again.values())]
        assert figures == pytest.approx([ours[name].mean] * 3)
    with pytest.raises(InputError, match="--topics"):
        stocked.evaluate(qrels)


@pytest.mark.parametrize(
    ("judgments", "options", "message"),
    [
        (JUDGMENTS, {"rankers": ["best"]}, "no ranker 'best'"),
        (JUDGMENTS, {"rankers": []}, "nothing to score"),
        (JUDGMENTS, {"k": 0}, r"\$\.k"),
        (JUDGMENTS, {"min_grade": 9}, "5 have no relevant product"),
        ({"sofa": {"other": 1}}, {}, "none of the 1 judged products"),
    ],
)
def test_a_bad_request_names_its_cause(stocked, judgments, options, message):
    with pytest.raises(InputError, match=message):
        stocked.evaluate(judgments, **options)


def test_the_command_prints_a_table_or_json(stocked, url):
    rows = [(q, i, grade) for q, of in JUDGMENTS.items() for i, grade in of.items()]
    frame = pd.DataFrame(rows, columns=["query", "product_id", "grade"])

    def run(*words, text=None):
        words = ["evaluate", "--judgments", "-", "--url", url, "--shop", stocked.name, *words]
        return CliRunner().invoke(main, words, text or frame.to_csv(), catch_exceptions=False)

    shown = run("--k", "5").stdout
    assert "ndcg@5" in shown
    assert "prior against bm25f" in shown
    assert "Judged products not in the catalogue: 1 of 4 ('gone')" in shown
    reply = json.loads(run("--ranker", "prior", "--json", "--per-query").stdout)
    expected = stocked.evaluate(frame, "prior")
    assert reply["per_query"] == expected.per_query
    assert "per_query" not in json.loads(run("--json").stdout)
    assert "standard input, row 2" in run(text="query,product_id,grade\na,1,good\n").stderr
