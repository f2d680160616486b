"""How a query's terms match each product's text: BM25F and the features of each field."""

import math

import numpy as np
from numpy.typing import NDArray

from rerank.compiling import compiled
from rerank.features.names import FIELD_FEATURES, ROW
from rerank.table import DISTINCT_TERMS, FIELD_COUNT, IS_KNOWN
from shopbase.statistics import OCCURRENCES, PRODUCTS_WITH, PRODUCTS_WITH_ANYWHERE

PER_FIELD = len(FIELD_FEATURES)
TITLE = 0
BM25F, COVERAGE, TITLE_COVERAGE = ROW["bm25f"], ROW["coverage"], ROW["title_coverage"]
TITLE_PROXIMITY, QUERY_TERMS = ROW["title_proximity"], ROW["query_terms"]

JELINEK_MERCER_LAMBDA = 0.1
ABSOLUTE_DISCOUNT = 0.7

# The planes of the `rarity` array.
IDF, LOG_IDF, ICF, COLLECTION_SHARE = range(4)

Floats = NDArray[np.float64]


@compiled
def describe_text(
    out: NDArray[np.float32],
    rows: NDArray[np.int64],
    numbers: Floats,
    places: NDArray[np.int64],
    tokens: NDArray[np.uint32],
    query: NDArray[np.uint32],
    terms: NDArray[np.uint32],
    term_counts: NDArray[np.uint32],
    field_totals: Floats,
    product_count: int,
    k1: float,
    field_settings: Floats,
) -> None:
    """`field_settings` holds each field's weight, then each field's b."""
    idf, rarity = _rarities(query, terms, term_counts, field_totals, product_count)
    idf_total = max(idf.sum(), 1e-9)
    tf, weighted_tf, sums = np.empty(len(query)), np.empty(len(query)), np.empty(PER_FIELD)
    for column, row in enumerate(rows):
        if not places[row, IS_KNOWN]:
            continue
        weighted_tf[:] = 0
        for field in range(FIELD_COUNT):
            text = tokens[places[row, field] : places[row, field + 1]]
            mean_length = max(field_totals[field, 0] / max(field_totals[field, 1], 1), 1)
            b = field_settings[1, field]
            length_norm = 1 - b + b * len(text) / mean_length
            for term in range(len(query)):
                tf[term] = _count(text, query[term])
                if tf[term]:
                    weighted_tf[term] += field_settings[0, field] * tf[term] / length_norm
            distinct = numbers[row, DISTINCT_TERMS + field]
            _field_sums(sums, tf, rarity, field, len(text), distinct, mean_length, k1 * length_norm)
            for feature in range(PER_FIELD):
                out[field * PER_FIELD + feature, column] = sums[feature]
            if field == TITLE:
                out[TITLE_COVERAGE, column] = _matched(idf, tf) / idf_total
                out[TITLE_PROXIMITY, column] = _proximity(text, query)
        score = 0.0
        for term in range(len(query)):
            score += idf[term] * weighted_tf[term] / (k1 + weighted_tf[term])
        out[BM25F, column] = score
        out[COVERAGE, column] = _matched(idf, weighted_tf) / idf_total
        out[QUERY_TERMS, column] = len(query)


@compiled
def _rarities(
    query: NDArray[np.uint32],
    terms: NDArray[np.uint32],
    term_counts: NDArray[np.uint32],
    field_totals: Floats,
    product_count: int,
) -> tuple[Floats, Floats]:
    """Each term's IDF over all fields, and its rarity in each field."""
    idf, rarity = np.empty(len(query)), np.empty((4, FIELD_COUNT, len(query)))
    unseen = np.zeros(term_counts.shape[1], np.uint32)
    for term in range(len(query)):
        place = np.searchsorted(terms, query[term])
        counts = (
            term_counts[place] if place < len(terms) and terms[place] == query[term] else unseen
        )
        idf[term] = _idf(counts[PRODUCTS_WITH_ANYWHERE], product_count)
        for field in range(FIELD_COUNT):
            share = (counts[OCCURRENCES + field] + 0.5) / (field_totals[field, 0] + 1)
            rarity[IDF, field, term] = _idf(counts[PRODUCTS_WITH + field], product_count)
            rarity[LOG_IDF, field, term] = math.log(1 + rarity[IDF, field, term])
            rarity[ICF, field, term] = -math.log(share)
            rarity[COLLECTION_SHARE, field, term] = share
    return idf, rarity


@compiled
def _idf(having: int, product_count: int) -> float:
    return math.log((product_count + 1) / (having + 0.5))


@compiled
def _field_sums(
    sums: Floats,
    tf: Floats,
    rarity: Floats,
    field: int,
    length: int,
    distinct: float,
    mean_length: float,
    saturation: float,
) -> None:
    """FIELD_FEATURES, in order.

    A language model's score is its log likelihood ratio to the whole catalogue (Zhai and
    Lafferty), so that it compares across queries. Dirichlet's mu is the field's mean length.
    """
    sums[:] = 0
    if not length:
        return
    # A sum of logs is kept as a product until the end: one log for a field, not for each term.
    log_tf = log_share = log_tf_idf = 1.0
    dirichlet = jelinek_mercer = absolute = 1.0
    smoothing = ABSOLUTE_DISCOUNT * distinct
    for term in range(len(tf)):
        count, idf = tf[term], rarity[IDF, field, term]
        background = rarity[COLLECTION_SHARE, field, term]
        dirichlet *= (count / background + mean_length) / (length + mean_length)
        jelinek_mercer *= JELINEK_MERCER_LAMBDA + (
            (1 - JELINEK_MERCER_LAMBDA) * count / (length * background)
        )
        absolute *= (max(count - ABSOLUTE_DISCOUNT, 0) / background + smoothing) / length
        if count:
            log_tf *= 1 + count
            log_share *= 1 + count / length
            log_tf_idf *= 1 + count * idf
            sums[0] += count
            sums[4] += idf
            sums[5] += rarity[LOG_IDF, field, term]
            sums[6] += rarity[ICF, field, term]
            sums[7] += count * idf
            sums[9] += count * rarity[LOG_IDF, field, term]
            sums[12] += idf * count / (count + saturation)
    if sums[0]:
        sums[1], sums[2], sums[3] = math.log(log_tf), sums[0] / length, math.log(log_share)
        sums[8], sums[13] = math.log(log_tf_idf), math.log(1 + sums[12])
    sums[10], sums[11] = length, math.log(1 + length)
    sums[14], sums[15], sums[16] = _log(dirichlet), _log(jelinek_mercer), _log(absolute)


@compiled
def _log(product: float) -> float:
    """The log of a product that a very long query may have pushed out of range."""
    return math.log(min(max(product, 1e-300), 1e300))


@compiled
def _count(text: NDArray[np.uint32], term: int) -> int:
    count = 0
    for place in range(len(text)):
        count += text[place] == term
    return count


@compiled
def _matched(idf: Floats, tf: Floats) -> float:
    total = 0.0
    for term in range(len(tf)):
        total += idf[term] if tf[term] else 0.0
    return total


@compiled
def _proximity(text: NDArray[np.uint32], query: NDArray[np.uint32]) -> float:
    """The share of neighbouring query terms that are neighbours in `text` too."""
    found = 0
    for term in range(len(query) - 1):
        for place in range(len(text) - 1):
            if text[place] == query[term] and text[place + 1] == query[term + 1]:
                found += 1
                break
    return found / max(len(query) - 1, 1)
