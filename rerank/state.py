"""What a process holds of its shop: statistics, the model and its rates, kept up to date."""

import logging
import math
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from rerank.background import FORKABLE
from rerank.features.describing import Describer
from rerank.features.rates import RATES, Rates
from rerank.merchandising import MERCHANDISING, NO_EFFECTS, Merchandising, RuleBook
from rerank.models.model import LIVE_MODEL, Model, published_version
from rerank.query.interpreter import Interpreter
from rerank.rankers import Ranker, fixed_rankers, learned_ranker
from rerank.requests import Filters
from rerank.retrieval.candidates import read_shape
from rerank.retrieval.matching import CatalogShape, Plan
from shopbase.cluster import Cluster
from shopbase.demand import DEMAND, Demand
from shopbase.errors import FormatError, InputError
from shopbase.settings import Settings
from shopbase.statistics import STATISTICS, CatalogStatistics
from shopbase.store import Head, Store

T = TypeVar("T")

logger = logging.getLogger("shoprank")


@dataclass(frozen=True)
class State:
    """One consistent view. A search uses the same one from start to end."""

    index: str
    shape: CatalogShape
    settings: Settings
    interpreter: Interpreter
    rule_book: RuleBook
    describer: Describer
    rankers: dict[str, Ranker]
    model: Model | None
    rates: Rates
    fallback: str | None
    """Why there is no learned ranker."""

    def plan(self, text: str, filters: Filters, spelling: bool | None, now: float | None) -> Plan:
        """Understand a query and, given a time, find the rules that hold for it."""
        settings = self.settings.query
        browsed = repr(filters["category"]) if "category" in filters else ""
        spelling = settings.spelling if spelling is None else spelling
        query = self.interpreter.understand(text, spelling, browsed)
        return Plan(
            query,
            self.shape,
            filters,
            NO_EFFECTS if now is None else self.rule_book.effects(query, now),
            all_words=settings.match == "all",
            out_of_stock=settings.out_of_stock,
            accessory_weight=math.exp(-self.settings.ranking.accessory_strength),
        )

    def choose(self, name: str | None) -> tuple[Ranker, str | None]:
        """The ranker that serves a request, and the reason if it is a fallback."""
        if ranker := self.rankers.get(name or "learned"):
            return ranker, None
        if name in (None, "learned"):
            return self.rankers["prior"], self.fallback
        names = ", ".join(sorted({*self.rankers, "learned"}))
        raise InputError(f"There is no ranker {name!r}. Use one of: {names}.")


class StateReader:
    def __init__(self, cluster: Cluster, settings: Settings) -> None:
        self._cluster, self._store, self._settings = cluster, Store(cluster), settings
        self._state: State | None = None
        self._is_current = False
        self._loaded: dict[str, tuple[str, Any]] = {}
        self._last_fault = ""
        self._refreshing = threading.Lock()
        FORKABLE.add(self)

    def after_fork(self) -> None:
        self._refreshing = threading.Lock()

    def current(self) -> State:
        return self._state if self._state and self._is_current else self.refresh()

    def expire(self) -> None:
        """Have the next search read the store again."""
        with self._refreshing:
            self._is_current = False

    def refresh(self) -> State:
        """Read whatever has changed in the store."""
        with self._refreshing:
            try:
                index = self._cluster.live_index()
            except FormatError:
                self._state = None
                raise
            wanted = (STATISTICS, index or ""), (DEMAND, "live"), MERCHANDISING, LIVE_MODEL
            statistics_head, demand_head, rules_head, pointer = self._store.heads(*wanted)
            if not index or not statistics_head:
                self._state = None
                raise self._cluster.no_catalog()
            statistics = self._latest(statistics_head, CatalogStatistics.load)
            demand = self._latest(demand_head, Demand.load) if demand_head else Demand.empty()
            model, rates, fallback = self._learned(pointer)
            rankers = fixed_rankers(self._settings.ranking)
            if model:
                rankers["learned"] = learned_ranker(model)
            interpreter, rule_book = self._readers(statistics_head, statistics, rules_head)
            describer = Describer(statistics, demand, self._settings.ranking)
            reading = read_shape(self._cluster), self._settings, interpreter, rule_book
            self._state = State(index, *reading, describer, rankers, model, rates, fallback)
            self._is_current = True
            return self._state

    def _readers(
        self, head: Head, statistics: CatalogStatistics, rules_head: Head | None
    ) -> tuple[Interpreter, RuleBook]:
        def build() -> tuple[Interpreter, RuleBook]:
            shop = Merchandising.load(self._store, rules_head)
            interpreter = Interpreter(statistics, shop.synonyms)
            return interpreter, RuleBook(shop.rules, interpreter.plain_terms)

        return self._cached(
            "readers", head.revision + (rules_head.revision if rules_head else ""), build
        )

    def _learned(self, pointer: Head | None) -> tuple[Model | None, Rates, str | None]:
        """A model that cannot be read leaves the one before it serving, or else the prior."""
        try:
            if not pointer or not (version := published_version(pointer)):
                return None, Rates.empty(), "no_model"
            model = self._latest(pointer, lambda store, _: Model.load(store, version))
            if not (rates_head := self._store.head(RATES, version)):
                raise FormatError(f"The rates of the model {version} are missing. Train again.")
            return model, self._latest(rates_head, Rates.load), None
        except FormatError as error:
            if str(error) != self._last_fault:
                self._last_fault = str(error)
                logger.warning("The published model is not used. %s", error)
            if self._state and self._state.model:
                return self._state.model, self._state.rates, None
            return None, Rates.empty(), "broken_model"

    def _latest(self, head: Head, load: Callable[[Store, Head], T]) -> T:
        return self._cached(head.kind, head.revision, lambda: load(self._store, head))

    def _cached(self, name: str, revision: str, make: Callable[[], T]) -> T:
        if name not in self._loaded or self._loaded[name][0] != revision:
            self._loaded[name] = revision, make()
        value: T = self._loaded[name][1]
        return value
