"""An evaluation from end to end: choose the queries, rank, score, compare, export."""

from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from loaders import trec
from loaders.judgments import Judgments
from ltr.evaluation.coverage import usable
from ltr.evaluation.metrics import Floats, Scorer
from ltr.evaluation.reports import Comparison, Evaluation, Export, Move, RankerScores
from ltr.evaluation.runs import Answer, choose_rankers, outside_runs, search_all
from ltr.evaluation.significance import ROUNDING, difference, estimate
from rerank.requests import MAX_SIZE, Name
from shopbase.cluster import Cluster
from shopbase.errors import InputError
from shopbase.progress import Progress
from shopbase.settings import Positive, Section

Rank = Annotated[int, Meta(ge=1, le=MAX_SIZE)]
Scores = dict[str, Floats]


class EvaluationOptions(Section, frozen=True):
    rankers: list[Name] | None = None
    k: Rank = 10
    depth: Rank = 100
    min_grade: Positive | None = None
    movers: Annotated[int, Meta(ge=0)] = 5


def evaluate(
    cluster: Cluster | None,
    answer: Answer,
    judgments: Judgments,
    run_files: Sequence[trec.File],
    options: EvaluationOptions,
    folder: trec.File | None,
    progress: Progress,
) -> Evaluation:
    """`cluster` is None where only outside runs are scored."""
    if not cluster and not run_files:
        raise InputError("There is nothing to score. Name a ranker or a TREC run.")
    judged, coverage = usable(judgments, cluster, options.min_grade)
    queries, depth = list(judged.queries.values()), max(options.depth, options.k)
    rankers = choose_rankers(answer, options.rankers, queries[0])
    outside = outside_runs(run_files, judgments, rankers)
    if folder:
        trec.check_free(folder, rankers)
    own = {name: search_all(answer, name, judged.queries, depth, progress) for name in rankers}

    scorer = Scorer(list(judged.grades.values()), options.k, options.min_grade)
    scores: dict[str, Scores] = {}
    results = {}
    for name, rankings in (own | outside).items():
        scores[name] = scorer.score([rankings.run.get(topic, []) for topic in judged.grades], depth)
        first = next(iter(scores))
        results[name] = RankerScores(
            model=rankings.model,
            metrics={metric: estimate(values) for metric, values in scores[name].items()},
            comparison=None
            if name == first
            else _compare(scores[name], scores[first], first, queries, options.movers),
            unjudged_topics=rankings.unjudged_topics,
        )

    export = None
    if folder:
        runs = {name: rankings.run for name, rankings in own.items()}
        files = trec.write_trec(folder, judged.queries, judged.grades, runs)
        export = Export(files, trec.grade_scale(judged.grades))
    return Evaluation(
        queries=len(queries),
        k=options.k,
        depth=depth,
        rankers=results,
        coverage=coverage,
        export=export,
        per_query=_columns(scores, judged.queries),
    )


def _compare(
    after: Scores, before: Scores, against: str, queries: list[str], movers: int
) -> Comparison:
    new, old = after["ndcg"], before["ndcg"]

    def largest(changes: Floats) -> list[Move]:
        places = np.argsort(-changes, kind="stable")[:movers]
        return [
            Move(queries[place], float(old[place]), float(new[place]))
            for place in places[changes[places] >= ROUNDING]
        ]

    return Comparison(
        against=against,
        metrics={metric: difference(after[metric], before[metric]) for metric in after},
        gained=largest(new - old),
        lost=largest(old - new),
    )


def _columns(scores: dict[str, Scores], queries: dict[str, str]) -> dict[str, list[Any]]:
    columns: dict[str, list[Any]] = {
        "ranker": [name for name in scores for _ in queries],
        "topic": list(queries) * len(scores),
        "query": list(queries.values()) * len(scores),
    }
    for by_metric in scores.values():
        for metric, values in by_metric.items():
            columns.setdefault(metric, []).extend(values.tolist())
    return columns
