"""A trained ranker: a calibrated LambdaMART click model, and a purchase model."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from rerank.features.names import FEATURES
from rerank.models.logistic import Logistic
from rerank.models.trees import Forest
from shopbase.errors import FormatError
from shopbase.store import Head, Store

MODEL, LIVE_MODEL = "model", ("pointer", "model")

Objective = Literal["revenue", "purchases", "clicks"]


class Verdict(msgspec.Struct):
    """A model against the ranker that was live, on searches later than those it learned from."""

    against: str
    searches: int
    gain: float
    """The relative change in the objective, estimated with a correction for position."""
    low: float
    high: float
    is_better: bool


class ModelCard(msgspec.Struct, kw_only=True):
    version: str
    objective: Objective
    features: list[str]
    first_search: datetime
    last_search: datetime
    searches: int
    clicks: int
    purchases: int
    trees: int
    click_slope: float
    """The weight of the trees' score in the logit of a click."""
    typical_price: float
    attention: list[float]
    """The chance that each position is seen, relative to the first."""
    verdict: Verdict | None = None


@dataclass(frozen=True)
class Model:
    card: ModelCard
    forest: Forest
    click: Logistic
    purchase: Logistic

    def click_probability(self, matrix: NDArray[np.float32]) -> NDArray[np.float64]:
        """P(click | seen)."""
        score = self.card.click_slope * self.forest.predict(matrix)
        return self.click.probabilities(matrix, score)

    def purchase_probability(self, matrix: NDArray[np.float32]) -> NDArray[np.float64]:
        """P(purchase | click)."""
        return self.purchase.probabilities(matrix, np.zeros(matrix.shape[1]))

    def save(self, store: Store) -> None:
        arrays = {
            f"{name}.{field}": array
            for name in ("forest", "click", "purchase")
            for field, array in getattr(self, name)._asdict().items()
        }
        store.put(MODEL, self.card.version, self.card, arrays)

    @classmethod
    def load(cls, store: Store, version: str) -> Self:
        if not (head := store.head(MODEL, version)):
            raise FormatError(f"The model {version} is not in the store.")
        card = head.record(ModelCard)
        if card.features != list(FEATURES):
            differing = ", ".join(sorted(set(card.features) ^ set(FEATURES))) or "their order"
            raise FormatError(f"The model {version} has other features ({differing}). Train again.")
        arrays = store.arrays(head)
        return cls(
            card,
            Forest._make(arrays[f"forest.{field}"] for field in Forest._fields),
            Logistic._make(arrays[f"click.{field}"] for field in Logistic._fields),
            Logistic._make(arrays[f"purchase.{field}"] for field in Logistic._fields),
        )


def publish(store: Store, version: str) -> None:
    """One write makes a stored model live."""
    store.put(*LIVE_MODEL, version)


def published_version(pointer: Head | None) -> str | None:
    return pointer.record(str) if pointer else None
