"""A search from end to end: understand, retrieve, describe, score, arrange, log."""

import time
import uuid
from contextlib import suppress
from datetime import UTC, datetime

import msgspec
import numpy as np

from rerank.arranging import best_first, explain, make_hits
from rerank.background import Repeater
from rerank.cache import ProductCache, ProductChangedError, Products
from rerank.models.model import warm_up_models
from rerank.pages import Page
from rerank.query import Query, understand
from rerank.requests import RerankRequest, SearchRequest
from rerank.retrieval import Matches, retrieve
from rerank.searchlog import SearchLog
from rerank.state import State, StateReader
from rerank.table import PRICE
from shopbase.cluster import Cluster
from shopbase.errors import NoCatalogError
from shopbase.settings import RankingSettings
from shopbase.ubi import LoggedSearch, SearchAttributes

WATCH_SECONDS = 1.0
PRELOAD_AFTER_SEARCHES = 50
"""A process that has searched this often will go on, so it reads the catalogue ahead."""
ATTEMPTS = 3


class Searcher:
    def __init__(self, cluster: Cluster, settings: RankingSettings) -> None:
        self.state = StateReader(cluster, settings)
        self.cache = ProductCache(cluster, settings.cache_megabytes)
        self.log = SearchLog(cluster)
        self._cluster, self._window = cluster, settings.window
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
        self.answer(SearchRequest(query="warm up", facets=["brand"], log=False))
        warm_up_models()
        self._preload(state)

    def close(self) -> None:
        self._watcher.stop()
        self.log.close()

    def _answer(self, request: SearchRequest | RerankRequest) -> Page:
        if isinstance(request, SearchRequest):
            return self._search(self.state.current(), request)
        return self._rerank(self.state.current(), request)

    def _search(self, state: State, request: SearchRequest) -> Page:
        query = understand(request.query, state.describer.language)
        # Pages cut one order: the re-ranked window, then the rest as OpenSearch ranks it.
        is_reranked = request.sort == "relevance" and request.offset < self._window
        window, start = (self._window, 0) if is_reranked else (0, request.offset)
        end = request.offset + request.size
        matches = retrieve(self._cluster, query, request, start, max(end, window))
        if not matches.total and not state.describer.product_count:
            raise self._cluster.no_catalog()
        products = self.cache.by_keys(matches.keys)
        wanted = slice(request.offset - start, end - start)
        return self._page(state, request, query, matches, products, window, wanted)

    def _rerank(self, state: State, request: RerankRequest) -> Page:
        query = understand(request.query or "", state.describer.language)
        ids = list(dict.fromkeys(map(str, request.ids)))
        products, matches = self.cache.by_ids(ids), Matches([], len(ids), {})
        return self._page(state, request, query, matches, products, len(ids), slice(None))

    def _page(
        self,
        state: State,
        request: SearchRequest | RerankRequest,
        query: Query,
        matches: Matches,
        products: Products,
        window: int,
        wanted: slice,
    ) -> Page:
        ranker, fallback = state.choose(request.ranker)
        now, table, rows = time.time(), products.table, products.rows
        matrix = state.describer.describe(query, Products(table, rows[:window]), state.rates, now)
        scores = ranker.score(matrix)
        order = best_first(scores)
        rows[:window] = rows[order]
        shown, scored = Products(table, rows[wanted]), order[wanted]
        is_search = isinstance(request, SearchRequest)
        offset = request.offset if isinstance(request, SearchRequest) else 0
        page = Page(
            query_id=uuid.uuid4().hex,
            ranker=ranker.name,
            model=ranker.model,
            fallback=fallback,
            total=matches.total,
            hits=make_hits(shown, scores[scored].tolist(), offset, with_products=is_search),
            facets=matches.facets,
        )
        if request.explain:
            explain(page.hits, ranker, np.ascontiguousarray(matrix[:, scored]))
        if request.log:
            self.log.add(_logged(request, page, shown, now))
        return page

    def _watch(self) -> None:
        with suppress(NoCatalogError):
            state = self.state.refresh()
            if self._searches >= PRELOAD_AFTER_SEARCHES:
                self._preload(state)

    def _preload(self, state: State) -> None:
        if self._preloaded != state.index:
            self.cache.preload(self._watcher.stopping.is_set)
            self._preloaded = state.index


def _logged(
    request: SearchRequest | RerankRequest, page: Page, shown: Products, now: float
) -> LoggedSearch:
    attributes = SearchAttributes(
        origin="rerank",
        session_id=_name(request.session_id),
        ranker=page.ranker,
        model=page.model,
        prices=shown.table.columns.numbers[shown.rows, PRICE].tolist(),  # NaN is written as null.
        total=page.total,
    )
    if isinstance(request, SearchRequest):
        attributes.origin = "search"
        attributes.positions = [hit.position for hit in page.hits] if request.offset else None
        attributes.filters = msgspec.to_builtins(request.filters) if request.filters else None
        attributes.sort = request.sort if request.sort != "relevance" else None
    return LoggedSearch(
        query_id=page.query_id,
        timestamp=datetime.fromtimestamp(now, UTC),
        user_query=request.query or "",
        client_id=_name(request.user_id),
        query_response_hit_ids=[hit.id for hit in page.hits],
        query_attributes=attributes,
    )


def _name(given: str | int | None) -> str | None:
    return None if given is None else str(given).strip() or None
