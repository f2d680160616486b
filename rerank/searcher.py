"""A search from end to end: understand, retrieve, describe, score, arrange, log."""

import time
import uuid
from base64 import b64encode
from contextlib import suppress
from dataclasses import dataclass, replace

from rerank.background import Repeater
from rerank.cache import ProductCache, ProductChangedError, Products
from rerank.models.model import warm_up_models
from rerank.page.arranging import arrange, rule_factors
from rerank.page.cursors import Cursors
from rerank.page.hits import correction_shown, explain, highlight, make_hits
from rerank.pages import Page
from rerank.rankers import multiplied
from rerank.requests import MAX_SIZE, RerankRequest, SearchRequest
from rerank.retrieval.candidates import Matches, keys_of, retrieve
from rerank.retrieval.matching import HIDDEN_NAME, Plan
from rerank.searchlog import SearchLog
from rerank.state import State, StateReader
from shopbase.cluster import Cluster
from shopbase.errors import NoCatalogError
from shopbase.settings import Settings

WATCH_SECONDS = 1.0
PRELOAD_AFTER_SEARCHES = 50
"""A process that has searched this often will go on, so it reads the catalogue ahead."""
ATTEMPTS = 3


@dataclass(slots=True)
class Candidates:
    plan: Plan
    matches: Matches
    products: Products
    window: int
    """How many of the first products are re-ranked."""
    wanted: slice
    relaxed: bool = False


class Searcher:
    def __init__(self, cluster: Cluster, settings: Settings) -> None:
        self.state = StateReader(cluster, settings)
        self.cache = ProductCache(cluster, settings.ranking.cache_megabytes)
        self.log = SearchLog(cluster)
        self._cluster, self._window, self._cursors = cluster, settings.ranking.window, Cursors()
        self._watcher = Repeater(cluster, "Watching the shop", WATCH_SECONDS, self._watch)
        self._searches, self._preloaded = 0, ""

    def answer(self, request: SearchRequest | RerankRequest) -> Page:
        self._searches += 1
        self._watcher.ensure_running()
        for _ in range(ATTEMPTS - 1):
            with suppress(ProductChangedError):
                return self._answer(request)
        return self._answer(request)

    def warm_up(self) -> None:
        """Compile the kernels and fill the cache, so that no request waits for either."""
        state = self.state.refresh()
        self.answer(SearchRequest(query="warmedupzq", facets=["brand"], spelling=True, log=False))
        warm_up_models()
        self._preload(state)

    def close(self) -> None:
        self._watcher.stop()
        self.log.close()

    def _answer(self, request: SearchRequest | RerankRequest) -> Page:
        state, now = self.state.current(), time.time()
        ranker, fallback = state.choose(request.ranker)
        search = request if isinstance(request, SearchRequest) else None
        found = (
            self._find(state, request, now)
            if isinstance(request, SearchRequest)
            else self._look_up(state, request, now)
        )
        plan, rows, hits = found.plan, found.products.rows, found.matches.hits[: found.window]
        window = Products(found.products.table, rows[: found.window])

        matrix = state.describer.describe(plan.query, window, state.rates, now)
        factors = ranker.factors(matrix)
        if plan.effects.boosts:
            factors["boost"] = rule_factors(plan, hits)
        scores = multiplied(factors)

        order, cursor = arrange(plan, hits, window, matrix, scores), b""
        if search and found.window:
            order, cursor = self._cursors.settle(search, window, order, now)
        rows[: found.window] = rows[order]
        shown, scored = Products(window.table, rows[found.wanted]), order[found.wanted]
        page = Page(
            query_id=uuid.uuid4().hex,
            ranker=ranker.name,
            model=ranker.model,
            fallback=fallback,
            corrected_query=correction_shown(plan.query, found.products),
            relaxed=found.relaxed,
            redirect=plan.effects.redirect,
            total=found.matches.total,
            total_is_lower_bound=found.matches.total_is_lower_bound,
            hits=make_hits(
                shown, scores[scored].tolist(), search.offset if search else 0, bool(search)
            ),
            facets=found.matches.facets,
            cursor=b64encode(cursor).decode() or None,
        )
        for hit in page.hits if plan.effects.pins else ():
            hit.pinned = hit.id in plan.effects.pins
        if search and search.highlight:
            highlight(page.hits, plan.query, state.interpreter.analyzer)
        if request.explain:
            explain(page.hits, {name: f[scored] for name, f in factors.items()}, matrix[:, scored])
        if request.log and not page.redirect:
            self.log.add(request, page, shown, now)
        return page

    def _find(self, state: State, request: SearchRequest, now: float) -> Candidates:
        plan = state.plan(request.query, request.filters, request.spelling, now)
        by_relevance = request.sort == "relevance"
        # Another sort would put weak matches on top, so it needs all the words unless told.
        plan.all_words = (
            request.match == "all" if request.match else plan.all_words or not by_relevance
        )
        window = self._window
        if not by_relevance:
            plan.effects = replace(plan.effects, pins={}, boosts=[], buried=[])
        elif pins := plan.effects.pins:  # A pin can only be placed inside the window.
            window = min(max(window, max(pins.values()) + len(pins)), MAX_SIZE)
        # Pages cut one order: the re-ranked window, then the rest as OpenSearch ranks it.
        is_reranked = by_relevance and request.offset < window
        window, start = (window, 0) if is_reranked else (0, request.offset)
        end = request.offset + request.size
        asked = start, max(end, window), request.sort, request.facets
        matches = retrieve(self._cluster, plan, *asked)
        if relaxed := plan.all_words and self._is_too_strict(plan, matches.total):
            plan.all_words, strict_total = False, matches.total
            matches = retrieve(self._cluster, plan, *asked)
            relaxed = matches.total > strict_total
        if not matches.total and not state.describer.statistics.facts.products:
            raise self._cluster.no_catalog()
        products = self.cache.by_keys(keys_of(matches.hits))
        return Candidates(
            plan, matches, products, window, slice(request.offset - start, end - start), relaxed
        )

    def _is_too_strict(self, plan: Plan, total: int) -> bool:
        """Whether no product has all of several words. Pinned ones are found without them."""
        if len(plan.query.typed) < 2 or total > len(plan.effects.pins):
            return False
        unpinned = replace(plan, effects=replace(plan.effects, pins={}))
        return not total or not retrieve(self._cluster, unpinned, 0, 0).total

    def _look_up(self, state: State, request: RerankRequest, now: float) -> Candidates:
        plan = state.plan(request.query or "", {}, None, now)
        ids = list(dict.fromkeys(map(str, request.ids)))
        products, hits = self.cache.by_ids(ids, plan.effects)
        for product_id, hit in zip(ids, hits, strict=True) if plan.effects.pins else ():
            if HIDDEN_NAME in hit.matched_queries:  # By its group.
                plan.effects.pins.pop(product_id, None)
        return Candidates(plan, Matches(hits, len(ids)), products, len(ids), slice(None))

    def _watch(self) -> None:
        with suppress(NoCatalogError):
            state = self.state.refresh()
            if self._searches >= PRELOAD_AFTER_SEARCHES:
                self._preload(state)

    def _preload(self, state: State) -> None:
        if self._preloaded != state.index:
            self.cache.preload(self._watcher.stopping.is_set)
            self._preloaded = state.index
