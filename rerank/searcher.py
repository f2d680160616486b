"""A search from end to end: understand, retrieve, describe, score, arrange, log."""

import time
import uuid
from base64 import b64encode
from contextlib import suppress

from rerank.background import Repeater
from rerank.cache import ProductCache, Products, retrying
from rerank.finding import Finder
from rerank.page.arranging import arrange, rule_factors
from rerank.page.cursors import Cursors
from rerank.page.hits import correction_shown, explain, highlight, make_hits
from rerank.pages import Page
from rerank.rankers import multiplied, warm_up_learned
from rerank.requests import RerankRequest, SearchRequest
from rerank.searchlog import SearchLog
from rerank.state import State, StateReader
from shopbase.cluster import Cluster
from shopbase.errors import NoCatalogError
from shopbase.settings import Settings

WATCH_SECONDS = 1.0
PRELOAD_AFTER_SEARCHES = 50
"""A process that has searched this often will go on, so it reads the catalogue ahead."""


class Searcher:
    def __init__(self, cluster: Cluster, settings: Settings) -> None:
        self.state = StateReader(cluster, settings)
        self.cache = ProductCache(cluster, settings.ranking.cache_megabytes)
        self.log = SearchLog(cluster)
        self._finder = Finder(cluster, self.cache, settings.ranking.window)
        self._cursors = Cursors()
        self._watcher = Repeater(cluster, "Watching the shop", WATCH_SECONDS, self._watch)
        self._preloader = Repeater(
            cluster, "Reading products ahead", WATCH_SECONDS, self._preload_if_busy
        )
        self._searches, self._preloaded = 0, ""

    def answer(self, request: SearchRequest | RerankRequest) -> Page:
        self._searches += 1
        self._watcher.ensure_running()
        self._preloader.ensure_running()
        return retrying(lambda: self._answer(request))

    def warm_up(self) -> None:
        """Compile the kernels and fill the cache, so that no request waits for either."""
        state = self.state.refresh()
        self.answer(SearchRequest(query="warmedupzq", facets=["brand"], spelling=True, log=False))
        warm_up_learned()
        self._preload(state)

    def close(self) -> None:
        self._watcher.stop()
        self._preloader.stop()
        self.log.close()

    def _answer(self, request: SearchRequest | RerankRequest) -> Page:
        state, now = self.state.current(), time.time()
        ranker, fallback = state.choose(request.ranker)
        search = request if isinstance(request, SearchRequest) else None
        found = self._finder.find(state, request, now)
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

    def _watch(self) -> None:
        with suppress(NoCatalogError):
            self.state.refresh()

    def _preload_if_busy(self) -> None:
        if self._searches >= PRELOAD_AFTER_SEARCHES:
            with suppress(NoCatalogError):
                self._preload(self.state.current())

    def _preload(self, state: State) -> None:
        if self._preloaded != state.index:
            self.cache.preload(self._preloader.stopping.is_set)
            self._preloaded = state.index
