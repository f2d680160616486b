"""The Python interface. Commands and HTTP routes each call one method of `Shop`.

Each method imports its stage when it is called, so that a search does not load pandas or LightGBM.
"""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, Concatenate, Literal, ParamSpec, Self, TypeVar

from index_templates import ensure_indices
from rerank.requests import RerankRequest, SearchRequest, Sort, checked
from shopbase.cluster import Cluster, connect
from shopbase.errors import InputError
from shopbase.node import LocalNode
from shopbase.progress import Progress, silent
from shopbase.settings import ClusterSettings, load_settings, overridden

if TYPE_CHECKING:
    import pandas as pd

    from loaders.history.erasing import Erased
    from loaders.history.exporting import Exported
    from loaders.history.importing import ImportSummary
    from loaders.history.live import Recorded
    from loaders.history.tallies import HistorySummary
    from loaders.indexing.journal import Change
    from loaders.indexing.previewing import Preview
    from loaders.indexing.rebuilding import Indexed
    from loaders.indexing.updating import Changed
    from loaders.indexing.versions import Switched
    from ltr.reports import Trained
    from rerank.models.model import Objective
    from rerank.pages import Page
    from rerank.searcher import Searcher

    File = str | os.PathLike[str]
    ProductSource = File | Sequence[File] | pd.DataFrame | Iterable[Mapping[str, Any]]

P = ParamSpec("P")
T = TypeVar("T")


def _explained(method: Callable[Concatenate[Shop, P], T]) -> Callable[Concatenate[Shop, P], T]:
    @wraps(method)
    def call(shop: Shop, /, *arguments: P.args, **options: P.kwargs) -> T:
        with shop.cluster.explained():
            return method(shop, *arguments, **options)

    return call


class Shop:
    """One catalogue with its log and models. Keep one open and share it between threads.

    `url` and `name` default to SHOPRANK_URL and SHOPRANK_SHOP, then to the settings file.
    With no URL, a local OpenSearch node is installed and started when it is first needed.
    """

    def __init__(
        self,
        url: str | None = None,
        name: str | None = None,
        *,
        settings: File | None = None,
        progress: Progress = silent,
    ) -> None:
        self.settings = load_settings(settings, url=url, shop=name)
        self.name, self.progress = self.settings.shop, progress
        self._cluster: Cluster | None = None
        self._searcher: Searcher | None = None
        self._has_indices = False
        self._opening = threading.RLock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Write the searches that still wait to be logged, and let go of the cluster."""
        with self._opening:
            for part in (self._searcher, self._cluster):
                if part:
                    part.close()
            self._searcher = self._cluster = None

    # Searching

    def search(
        self,
        query: str,
        size: int = 24,
        *,
        offset: int = 0,
        filters: Mapping[str, Any] | None = None,
        facets: Sequence[str] = (),
        sort: Sort = "relevance",
        user_id: str | None = None,
        session_id: str | None = None,
        ranker: str | None = None,
        explain: bool = False,
        log: bool = True,
    ) -> Page:
        """One page of results."""
        return self.answer(checked(SearchRequest, locals()))

    def rerank(
        self,
        ids: Sequence[str],
        query: str | None = None,
        *,
        user_id: str | None = None,
        session_id: str | None = None,
        ranker: str | None = None,
        explain: bool = False,
        log: bool = True,
    ) -> Page:
        """Order products that something else has found. Every id comes back once."""
        return self.answer(checked(RerankRequest, locals()))

    @_explained
    def answer(self, request: SearchRequest | RerankRequest) -> Page:
        return self.searcher.answer(request)

    @_explained
    def warm_up(self) -> None:
        """Load the model and as many products as the cache holds, ahead of the first search."""
        self.searcher.warm_up()

    # The catalogue

    @_explained
    def index(
        self,
        products: ProductSource,
        *,
        language: str | None = None,
        map: Mapping[str, str] | None = None,
        public: Sequence[str] | None = None,
        force: bool = False,
    ) -> Indexed:
        """Replace the catalogue. It is searchable on return; on failure the old one stays."""
        from loaders.indexing.rebuilding import rebuild

        catalog = overridden(
            self.settings.catalog, language=language, map=map, public_attributes=public
        )
        weights = self.settings.ranking.weights
        return self._changed(
            rebuild(self.cluster, products, catalog, weights, force, self.progress)
        )

    def preview(
        self,
        products: ProductSource,
        *,
        map: Mapping[str, str] | None = None,
        public: Sequence[str] | None = None,
    ) -> Preview:
        """Read a feed as `index` would, without touching the cluster."""
        from loaders.indexing.previewing import preview

        return preview(
            products, overridden(self.settings.catalog, map=map, public_attributes=public)
        )

    @_explained
    def rollback(self) -> Switched:
        """Go back to the previous catalogue. A second call undoes the first."""
        from loaders.indexing.rebuilding import roll_back

        return self._changed(roll_back(self.cluster))

    def upsert(self, products: ProductSource, *, map: Mapping[str, str] | None = None) -> Changed:
        """Add products, or replace them whole."""
        from loaders.indexing.changes import upserts

        return self._change(upserts(products, overridden(self.settings.catalog, map=map)))

    def update(self, products: ProductSource, *, map: Mapping[str, str] | None = None) -> Changed:
        """Change only the fields given, such as `{"id": "a1", "price": 9.5}`."""
        from loaders.indexing.changes import updates

        return self._change(updates(products, overridden(self.settings.catalog, map=map)))

    def delete(self, ids: Iterable[str]) -> Changed:
        from loaders.indexing.changes import deletes

        return self._change(deletes(ids))

    # The log

    @_explained
    def record(self, events: Iterable[Mapping[str, Any]]) -> Recorded:
        """Log clicks, carts and purchases. They are durable on return."""
        from loaders.history.live import record_events

        if not self._has_indices:
            ensure_indices(self.cluster)
            self._has_indices = True
        return record_events(self.cluster, events)

    @_explained
    def import_events(
        self,
        sources: File | Sequence[File] | pd.DataFrame = (),
        *,
        from_cluster: str | None = None,
        map: Mapping[str, str] | None = None,
        timezone: str | None = None,
    ) -> ImportSummary:
        """Add past traffic from files, or from the UBI indices at the URL `from_cluster`."""
        from loaders.demand import recount_demand
        from loaders.history.importing import import_from_cluster, import_history

        log = overridden(self.settings.log, map=map, timezone=timezone)
        if from_cluster:
            # The shop's own password goes to its own cluster and nowhere else.
            access = self.settings.cluster
            if from_cluster != self.settings.url:
                access = ClusterSettings(
                    ca_file=access.ca_file if from_cluster.startswith("https") else None
                )
            with closing(connect(from_cluster, self.name, access)) as source:
                summary = import_from_cluster(self.cluster, source, log, progress=self.progress)
        else:
            summary = import_history(self.cluster, sources, log, self.progress)
        recount_demand(self.cluster)
        return self._changed(summary)

    @_explained
    def export_events(
        self, folder: File, format: Literal["parquet", "ubi"] = "parquet"
    ) -> Exported:
        from loaders.history.exporting import export_history

        return export_history(self._flushed(), Path(folder), format, self.progress)

    @_explained
    def summarize_events(self, top: int = 20) -> HistorySummary:
        from loaders.history.tallies import summarise_history

        return summarise_history(self._flushed(), top)

    @_explained
    def expire_events(self, days: float | None = None) -> Erased:
        """Delete what is older than `days`; by default, than the `retention_days` setting."""
        from loaders.history.erasing import expire_history

        if (days := self.settings.log.retention_days if days is None else days) is None:
            raise InputError("Say how many days to keep, with --days or [log] retention_days.")
        return expire_history(self._flushed(), days)

    @_explained
    def forget(self, user_id: str) -> Erased:
        """Delete everything that the log holds about one shopper."""
        from loaders.history.erasing import forget_shopper

        return forget_shopper(self._flushed(), user_id)

    # Learning

    @_explained
    def train(self, objective: Objective | None = None, *, force: bool = False) -> Trained:
        """Learn from the log, and publish the model if it beats the live ranker on later traffic.

        The default objective is revenue where the log has purchases, else clicks.
        """
        from ltr.training import train

        state = self.searcher.state.refresh()
        return self._changed(
            train(self._flushed(), state, self.settings, objective, force, self.progress)
        )

    # Internal

    @property
    def cluster(self) -> Cluster:
        with self._opening:
            if not self._cluster:
                url = self.settings.url or LocalNode(progress=self.progress).start().url
                self._cluster = connect(url, self.name, self.settings.cluster)
            return self._cluster

    @property
    def searcher(self) -> Searcher:
        with self._opening:
            if not self._searcher:
                from rerank.searcher import Searcher

                self._searcher = Searcher(self.cluster, self.settings.ranking)
            return self._searcher

    @_explained
    def _change(self, changes: Iterable[Change]) -> Changed:
        from loaders.indexing.updating import change_products

        return self._changed(change_products(self.cluster, changes))

    def _changed(self, result: T) -> T:
        """This process's next search sees the change at once; others see it within a second."""
        if self._searcher:
            self._searcher.state.expire()
        return result

    def _flushed(self) -> Cluster:
        if self._searcher:
            self._searcher.log.flush()
        return self.cluster
