"""Health, readiness and metrics."""

import logging
import threading
import time
from contextlib import suppress

import falcon
from prometheus_client import (
    CONTENT_TYPE_LATEST,
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    generate_latest,
)

from rerank.pages import Page
from shopbase.errors import FormatError, NoCatalogError, ShoprankError
from shoprank.shop import Shop

RETRY_SECONDS = 1
LATENCY_BUCKETS = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.5, 2)

logger = logging.getLogger("shoprank")


class Monitor:
    def __init__(self, shop: Shop) -> None:
        self._shop, self._not_ready = shop, "The service is warming up."
        self._registry = registry = CollectorRegistry()
        self._seconds = Histogram(
            "shoprank_request_seconds", "Time spent on requests", ["route", "status"],
            buckets=LATENCY_BUCKETS, registry=registry,
        )  # fmt: skip
        self._pages = Counter(
            "shoprank_pages", "Pages served, and why the learned ranker did not serve them",
            ["ranker", "model", "fallback"], registry=registry,
        )  # fmt: skip
        dropped = Gauge(
            "shoprank_searches_not_logged", "Dropped from a full queue", registry=registry
        )
        dropped.set_function(lambda: shop.searcher.log.dropped)
        threading.Thread(target=self._warm_up, name="Warming up", daemon=True).start()

    def count_request(self, route: str, status: int, seconds: float) -> None:
        self._seconds.labels(route, status).observe(seconds)

    def count_page(self, page: Page) -> None:
        self._pages.labels(page.ranker, page.model or "", page.fallback or "").inc()

    def on_get_health(self, _: falcon.Request, response: falcon.Response) -> None:
        response.media = {"status": "ok"}

    def on_get_readiness(self, _: falcon.Request, response: falcon.Response) -> None:
        if self._not_ready:
            raise falcon.HTTPServiceUnavailable(description=self._not_ready)
        try:
            with self._shop.cluster.explained():
                ranker, fallback = self._shop.searcher.state.refresh().choose(None)
        except ShoprankError as error:
            raise falcon.HTTPServiceUnavailable(description=str(error)) from None
        response.media = {"ranker": ranker.name, "model": ranker.model, "fallback": fallback}

    def on_get_metrics(self, _: falcon.Request, response: falcon.Response) -> None:
        response.content_type, response.data = CONTENT_TYPE_LATEST, generate_latest(self._registry)

    def _warm_up(self) -> None:
        while True:
            try:
                self._shop.warm_up()
                with suppress(FormatError):  # Search can serve without suggestions.
                    self._shop.suggest("a")
                self._not_ready = ""
                return
            except ShoprankError as error:
                if str(error) != self._not_ready and not isinstance(error, NoCatalogError):
                    logger.warning("Not ready. %s", error)
                self._not_ready = str(error)
                time.sleep(RETRY_SECONDS)
