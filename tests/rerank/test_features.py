"""The compiled features against their formulas, written out plainly."""

import math
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.shops import product

WORDS = ["red", "oak", "desk", "lamp", "mat"]
PRODUCTS = [
    product("a", "red oak desk", description="desk desk oak mat", price=100, category="Desks"),
    product("b", "desk lamp", description="red lamp", price=20, list_price=25, category="Lamps"),
    product("c", "oak lamp lamp red", price=40, category="Lamps", images=["a.png", "b.png"]),
    product("d", "mat", description="oak", rating=4.5, released="2020-01-01"),
]


@pytest.fixture(scope="module")
def features(module_shop):
    module_shop.index(PRODUCTS)

    def of(query):
        page = module_shop.rerank([*"abcd", "unknown"], query, explain=True, log=False)
        return {hit.id: hit.explanation.features for hit in page.hits}

    return of


def words(one, field):
    return one.get(field, "").split()


def idf(having):
    return math.log((len(PRODUCTS) + 1) / (having + 0.5))


def mean_length(field):
    lengths = [len(words(one, field)) for one in PRODUCTS if field in one]
    return sum(lengths) / len(lengths)


def field_features(one, field, query):
    text, everything = words(one, field), Counter(w for p in PRODUCTS for w in words(p, field))
    length, mean = len(text), mean_length(field)
    b = {"title": 0.5, "description": 0.75}[field]
    norm = 1.2 * (1 - b + b * length / mean)
    sums = Counter(length=length, log_length=math.log(1 + length))
    for word in query if text else []:
        tf, rarity = text.count(word), idf(sum(word in words(p, field) for p in PRODUCTS))
        share = (everything[word] + 0.5) / (everything.total() + 1)
        discounted = (max(tf - 0.7, 0) + 0.7 * len(set(text)) * share) / length
        sums.update(
            tf=tf,
            log_tf=math.log(1 + tf),
            normalized_tf=tf / length,
            log_normalized_tf=math.log(1 + tf / length),
            idf=bool(tf) * rarity,
            log_idf=bool(tf) * math.log(1 + rarity),
            icf=bool(tf) * -math.log(share),
            tf_idf=tf * rarity,
            log_tf_idf=math.log(1 + tf * rarity),
            tf_log_idf=tf * math.log(1 + rarity),
            bm25=rarity * tf / (tf + norm),
            lm_dirichlet=math.log((tf + mean * share) / (length + mean) / share),
            lm_jelinek_mercer=math.log((0.9 * tf / length + 0.1 * share) / share),
            lm_absolute=math.log(discounted / share),
        )
    return {**sums, "log_bm25": math.log(1 + sums["bm25"])}


@given(query=st.lists(st.sampled_from([*WORDS, "zq"]), min_size=1, unique=True))
def test_field_features_follow_their_formulas(features, query):
    served = features(" ".join(query))
    for one in PRODUCTS:
        for field in ("title", "description"):
            for name, value in field_features(one, field, query).items():
                assert served[one["id"]][f"{field}_{name}"] == pytest.approx(value, abs=1e-5), name


def test_bm25f_saturates_the_weighted_sum_of_the_fields(features):
    tf = 3 * 1 / (0.5 + 0.5 * 3 / mean_length("title"))
    tf += 1 * 1 / (0.25 + 0.75 * 4 / mean_length("description"))
    assert features("oak")["a"]["bm25f"] == pytest.approx(idf(3) * tf / (1.2 + tf))


def test_price_is_set_against_the_mean_of_its_category(features):
    lamp = features("lamp")["b"]
    assert lamp["price_minus_category_mean"] == -10
    assert lamp["price_over_category_mean"] == pytest.approx(-1 / 3)
    assert lamp["discount"] == pytest.approx(0.2)


def test_product_features_are_present_or_missing_as_the_product_has_them(features):
    served = features("red oak")
    assert (served["c"]["photos"], served["c"]["rating"], served["c"]["age_days"]) == (
        2,
        None,
        None,
    )
    assert (served["d"]["rating"], served["d"]["price"]) == (4.5, None)
    assert served["d"]["age_days"] > 2000
    assert (served["a"]["title_proximity"], served["c"]["title_proximity"]) == (1, 0)


def test_an_unknown_product_has_missing_values(features):
    unknown = features("lamp")["unknown"]
    assert [unknown[name] for name in ("bm25f", "title_tf", "price", "photos")] == [None] * 4
