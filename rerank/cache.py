"""The process's bounded cache of products, keyed by content and so never stale."""

import threading
from collections.abc import Callable
from dataclasses import dataclass

import msgspec
import numpy as np
from numpy.typing import NDArray

from rerank.retrieval import KEYS_ONLY, KeyHit, current_keys, keys_of
from rerank.table import ProductTable
from shopbase.cluster import Cluster, SearchReply, SourceHit
from shopbase.documents import Document, Terms
from shopbase.errors import ClusterError

FETCH_PRODUCTS = 1000
PRELOAD_SHARE = 0.8
"""Preloading leaves the rest of the budget for the products that it did not reach."""


class _Needed(msgspec.Struct, gc=False):
    """The part of a Document that is worth decoding here."""

    key: int
    product: msgspec.Raw
    terms: Terms


_REPLY = msgspec.json.Decoder(SearchReply[SourceHit[_Needed]])


class ProductChangedError(ClusterError):
    """A product was replaced between being found and being read."""


@dataclass(slots=True)
class Products:
    """Some rows of a table, in order."""

    table: ProductTable
    rows: NDArray[np.int64]


class ProductCache:
    """When the table outgrows the budget, a new one starts; running searches keep the old one."""

    def __init__(self, cluster: Cluster, megabytes: int) -> None:
        self._cluster, self._budget = cluster, megabytes << 20
        self._table = ProductTable()
        self._adding = threading.Lock()

    def by_keys(self, keys: list[int]) -> Products:
        return self._gather(self._open_table(), keys)

    def by_ids(self, ids: list[str]) -> Products:
        """One row for each id, known or not."""
        table = self._open_table()
        key_of: dict[str, int] = {}
        for start in range(0, len(ids), FETCH_PRODUCTS):
            keys = current_keys(self._cluster, ids[start : start + FETCH_PRODUCTS])
            rows = self._gather(table, keys).rows.tolist()
            key_of.update(zip(map(table.ids.__getitem__, rows), keys, strict=True))
        if unknown := [product_id for product_id in ids if product_id not in key_of]:
            with self._adding:
                key_of.update(zip(unknown, table.add_unknown(unknown), strict=True))
        return self._gather(table, list(map(key_of.__getitem__, ids)))

    def preload(self, should_stop: Callable[[], bool]) -> None:
        """Read as much of the catalogue as the budget allows."""
        alias = self._cluster.alias("products")
        for hits in self._cluster.scan_hits(alias, KeyHit, KEYS_ONLY, FETCH_PRODUCTS):
            if should_stop() or self._table.size_bytes > PRELOAD_SHARE * self._budget:
                break
            self.preload_keys(keys_of(hits))

    def preload_keys(self, keys: list[int]) -> None:
        self._fetch_missing(self._table, keys)

    def _open_table(self) -> ProductTable:
        if self._table.size_bytes > self._budget:
            self._table = ProductTable()
        return self._table

    def _gather(self, table: ProductTable, keys: list[int]) -> Products:
        for _ in range(2):
            try:
                rows = np.fromiter(map(table.row_of.__getitem__, keys), np.int64, len(keys))
                return Products(table, rows)
            except KeyError:
                self._fetch_missing(table, keys)
        raise ProductChangedError("The products kept changing while they were read. Try again.")

    def _fetch_missing(self, table: ProductTable, keys: list[int]) -> None:
        missing = list({key for key in keys if key not in table.row_of})
        path = f"/{self._cluster.alias('products')}/_search"
        for start in range(0, len(missing), FETCH_PRODUCTS):
            some = missing[start : start + FETCH_PRODUCTS]
            body = {"size": len(some), "query": {"terms": {"key": some}}}
            sources = [hit.source for hit in self._cluster.fetch(path, body, _REPLY).hits.hits]
            with self._adding:
                table.add([Document(s.key, s.product, s.terms) for s in sources])
