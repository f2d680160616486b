"""What shoppers have clicked and bought, counted from the log without any training."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from shopbase.store import Head, Store
from shopbase.text import fingerprint

DEMAND = "demand"


@dataclass(frozen=True)
class Demand:
    """How much shoppers have clicked and bought each product, from 0 (never) towards 1."""

    products: NDArray[np.int64]
    """Sorted fingerprints of product ids."""
    levels: NDArray[np.float64]

    @classmethod
    def of(cls, actions: dict[str, int]) -> Self:
        products = np.array([fingerprint(product.encode()) for product in actions], np.int64)
        amounts = np.log1p(np.array(list(actions.values()), np.float64))
        levels = amounts / (amounts + amounts.mean()) if amounts.any() else amounts
        order = np.argsort(products)
        return cls(products[order], levels[order])

    def save(self, store: Store) -> None:
        store.put(DEMAND, "live", None, {"products": self.products, "levels": self.levels})

    @classmethod
    def load(cls, store: Store, head: Head) -> Self:
        head.record(type(None))
        return cls(**store.arrays(head))
