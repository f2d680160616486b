"""Counts from the log, by product, by query, and by both. Older counts weigh less."""

from dataclasses import dataclass
from typing import Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from rerank.compiling import compiled
from rerank.features.product import find
from shopbase.store import Head, Store

RATES = "rates"

# What is counted under a key.
PRODUCT, PAIR, QUERY, QUERY_CATEGORY, SCOPE_COUNT = range(5)
# The counts. Exposure is the number of times shown, each weighed by the chance of being seen.
EXPOSURE, CLICKS, PURCHASES, PRICED_CLICKS, CLICKED_LOG_PRICE, COUNT_COUNT = range(6)


class ShopRates(msgspec.Struct, frozen=True):
    """The whole shop's rates, which thin counts shrink towards."""

    click: float = 0.1
    purchase: float = 0.05


@dataclass(frozen=True)
class Rates:
    shop: ShopRates
    keys: NDArray[np.int64]
    """Sorted."""
    counts: NDArray[np.float32]

    @classmethod
    def empty(cls) -> Self:
        return cls(ShopRates(), np.empty(0, np.int64), np.empty((0, COUNT_COUNT), np.float32))

    def save(self, store: Store, model_version: str) -> None:
        store.put(RATES, model_version, self.shop, {"keys": self.keys, "counts": self.counts})

    @classmethod
    def load(cls, store: Store, head: Head) -> Self:
        return cls(head.record(ShopRates), **store.arrays(head))


@compiled
def scope_key(scope: int, query: int, product: int, category: int) -> int:
    """One number for what a scope counts under, from the fingerprints of its parts."""
    if scope == PRODUCT:
        return product
    other = product if scope == PAIR else category if scope == QUERY_CATEGORY else 0
    return (query + scope) * 0x2545F4914F6CDD1D ^ other


@compiled
def look_up(
    keys: NDArray[np.int64],
    counts: NDArray[np.float32],
    query: int,
    products: NDArray[np.int64],
    categories: NDArray[np.int64],
) -> NDArray[np.float32]:
    """The counts of each product in each scope."""
    known = np.zeros((len(products), SCOPE_COUNT, COUNT_COUNT), np.float32)
    is_logged = find(keys, scope_key(QUERY, query, 0, 0)) >= 0
    for column in range(len(products)):
        for scope in range(SCOPE_COUNT if is_logged else PRODUCT + 1):
            place = find(keys, scope_key(scope, query, products[column], categories[column]))
            if place >= 0:
                for count in range(COUNT_COUNT):
                    known[column, scope, count] = counts[place, count]
    return known
