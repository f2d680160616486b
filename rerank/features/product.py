"""Features of a product alone."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rerank.compiling import compiled
from rerank.features.names import ROW
from rerank.table import (
    ID_KEY,
    IN_STOCK,
    IS_KNOWN,
    LIST_PRICE,
    MAIN_CATEGORY,
    PHOTOS,
    PRICE,
    RATING,
    RELEASED,
    SIGNALS,
)
from shopbase.documents import POPULARITY_SIGNALS

SECONDS_A_DAY = 86_400
COPIED = (
    (ROW["price"], PRICE),
    (ROW["list_price"], LIST_PRICE),
    (ROW["rating"], RATING),
    (ROW["photos"], PHOTOS),
    (ROW["in_stock"], IN_STOCK),
    (ROW["review_count"], SIGNALS + POPULARITY_SIGNALS.index("review_count")),
)
POPULARITY, DEMAND, RELEASED_DAY = ROW["popularity"], ROW["demand"], ROW["released_day"]
CATEGORY_MEAN_PRICE, PAST_CLICKS = ROW["category_mean_price"], ROW["past_clicks"]


@compiled
def describe_products(
    out: NDArray[np.float32],
    rows: NDArray[np.int64],
    numbers: NDArray[np.float64],
    places: NDArray[np.int64],
    categories: NDArray[np.uint32],
    category_prices: NDArray[np.float64],
    popularity_scales: NDArray[np.float64],
    demand_products: NDArray[np.int64],
    demand_levels: NDArray[np.float64],
    demand_pairs: NDArray[np.int64],
    pair_clicks: NDArray[np.float64],
    typed_key: int,
) -> None:
    for column, row in enumerate(rows):
        for feature, number in COPIED:
            out[feature, column] = numbers[row, number]
        out[RELEASED_DAY, column] = numbers[row, RELEASED] / SECONDS_A_DAY
        out[POPULARITY, column] = _popularity(numbers[row, SIGNALS:], popularity_scales)
        demanded = find(demand_products, places[row, ID_KEY])
        out[DEMAND, column] = demand_levels[demanded] if demanded >= 0 else 0.0
        clicked = find(demand_pairs, typed_key ^ places[row, ID_KEY])
        out[PAST_CLICKS, column] = pair_clicks[clicked] if clicked >= 0 else 0.0
        priced = find(categories, places[row, MAIN_CATEGORY])
        if priced >= 0 and places[row, IS_KNOWN]:
            out[CATEGORY_MEAN_PRICE, column] = category_prices[priced]


@compiled
def find(ordered: NDArray[Any], key: int) -> int:
    """The place of `key` in a sorted array, or -1. Written to compile without branches."""
    start, size = 0, len(ordered)
    while size > 1:
        half = size // 2
        start += half * (ordered[start + half] <= key)
        size -= half
    return start if size and ordered[start] == key else -1


@compiled
def _popularity(signals: NDArray[np.float64], scales: NDArray[np.float64]) -> float:
    """From -1 to 1, and 0 for an average product: the mean standard score of the signals' logs."""
    total, count = 0.0, 0
    for signal in range(len(scales)):
        if signals[signal] >= 0 and scales[signal, 1] > 1e-6:
            total += (math.log(1 + signals[signal]) - scales[signal, 0]) / scales[signal, 1]
            count += 1
    return math.tanh(total / count / 2) if count else np.nan
