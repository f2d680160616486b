"""Counts a catalogue's statistics as its products stream past."""

from collections import defaultdict

import msgspec
import numpy as np
from numpy.typing import NDArray

from shopbase.documents import POPULARITY_SIGNALS, TEXT_FIELDS, Terms
from shopbase.products import Product
from shopbase.statistics import (
    OCCURRENCES,
    PRODUCTS_WITH,
    PRODUCTS_WITH_ANYWHERE,
    CatalogFacts,
    CatalogStatistics,
)
from shopbase.text import hash_category, hash_terms

BATCH_PRODUCTS = 4000


class StatisticsCounter:
    """Memory grows with the number of distinct terms, by 48 bytes each, and with nothing else."""

    def __init__(self, language: str) -> None:
        self.language, self.products = language, 0
        self._batch: list[tuple[str, ...]] = []
        self._signals: list[list[float | None]] = []
        self._terms = np.empty(0, np.uint32)
        self._counts = np.empty((0, PRODUCTS_WITH_ANYWHERE + 1), np.uint32)
        self._field_totals = np.zeros((len(TEXT_FIELDS), 2))
        self._signal_moments = np.zeros((3, len(POPULARITY_SIGNALS)))
        self._prices: defaultdict[str, list[float]] = defaultdict(lambda: [0.0, 0])

    def add(self, product: Product, terms: Terms) -> None:
        self.products += 1
        self._batch.append(msgspec.structs.astuple(terms))
        self._signals.append([getattr(product, signal) for signal in POPULARITY_SIGNALS])
        if product.price is not None:
            prices = self._prices[product.category[0] if product.category else ""]
            prices[0] += product.price
            prices[1] += 1
        if len(self._batch) >= BATCH_PRODUCTS:
            self._count_batch()

    def finish(self) -> CatalogStatistics:
        self._count_batch()
        means = sorted(
            (hash_category(path) if path else 0, total / count)
            for path, (total, count) in self._prices.items()
        )
        count, total, squares = self._signal_moments
        mean = total / np.maximum(count, 1)
        spread = np.sqrt(np.maximum(squares / np.maximum(count, 1) - mean**2, 0))
        return CatalogStatistics(
            facts=CatalogFacts(self.language, self.products),
            terms=self._terms,
            term_counts=self._counts,
            field_totals=self._field_totals,
            categories=np.array([category for category, _ in means], np.uint32),
            category_prices=np.array([price for _, price in means], np.float64),
            popularity_scales=np.column_stack([mean, spread]),
        )

    def _count_batch(self) -> None:
        if not self._batch:
            return
        by_field = [_occurrences(texts) for texts in zip(*self._batch, strict=True)]
        anywhere = _distinct(np.sort(np.concatenate(by_field)))
        self._admit(_distinct((anywhere >> 32).astype(np.uint32)))
        self._tally(PRODUCTS_WITH_ANYWHERE, anywhere)
        for field, occurrences in enumerate(by_field):
            self._tally(OCCURRENCES + field, occurrences)
            self._tally(PRODUCTS_WITH + field, _distinct(occurrences))
            having = sum(1 for terms in self._batch if terms[field])
            self._field_totals[field] += len(occurrences), having
        signals = np.log1p(np.array(self._signals, np.float64).clip(0))
        self._signal_moments += [
            np.nansum(power, axis=0) for power in (signals >= 0, signals, signals**2)
        ]
        self._batch, self._signals = [], []

    def _admit(self, terms: NDArray[np.uint32]) -> None:
        places = np.searchsorted(self._terms, terms)
        is_new = places == np.searchsorted(self._terms, terms, "right")
        self._terms = np.insert(self._terms, places[is_new], terms[is_new])
        self._counts = np.insert(self._counts, places[is_new], 0, axis=0)

    def _tally(self, column: int, occurrences: NDArray[np.uint64]) -> None:
        terms, counts = np.unique((occurrences >> 32).astype(np.uint32), return_counts=True)
        self._counts[np.searchsorted(self._terms, terms), column] += counts.astype(np.uint32)


def _occurrences(texts: tuple[str, ...]) -> NDArray[np.uint64]:
    """One sorted number for each term of each text: its hash, then the text's index."""
    lengths = [text.count(" ") + 1 if text else 0 for text in texts]
    hashes = hash_terms(" ".join(texts).encode().split()).astype(np.uint64)
    return np.sort(hashes << 32 | np.repeat(np.arange(len(texts), dtype=np.uint64), lengths))


def _distinct(ordered: np.ndarray) -> np.ndarray:
    return np.delete(ordered, np.flatnonzero(ordered[1:] == ordered[:-1]))
