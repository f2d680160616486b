"""Writes searches to the log in batches, off the request's path."""

import atexit
import logging
import threading
from collections import deque

import msgspec

from rerank.background import Repeater
from shopbase.bulk import Write, write_batch
from shopbase.cluster import Cluster
from shopbase.errors import ShoprankError
from shopbase.ubi import LoggedSearch

FLUSH_SECONDS = 0.5
BATCH_SEARCHES = 2000
MAX_WAITING = 50_000

logger = logging.getLogger("shoprank")


class SearchLog:
    """While the cluster refuses writes, searches wait here; past MAX_WAITING they are dropped."""

    def __init__(self, cluster: Cluster) -> None:
        self.dropped = 0
        self._cluster = cluster
        self._waiting: deque[LoggedSearch] = deque()
        self._flushing = threading.Lock()
        self._writer = Repeater(cluster, "Logging searches", FLUSH_SECONDS, self.flush)
        atexit.register(self.close)

    def add(self, search: LoggedSearch) -> None:
        if len(self._waiting) >= MAX_WAITING:
            self.dropped += 1
            return
        self._waiting.append(search)
        self._writer.ensure_running()

    def flush(self) -> None:
        """Write the searches that are waiting now."""
        with self._flushing:
            left = len(self._waiting)
            while left:
                batch = [self._waiting.popleft() for _ in range(min(left, BATCH_SEARCHES))]
                writes = [Write("create", s.query_id, msgspec.json.encode(s)) for s in batch]
                try:
                    write_batch(self._cluster, self._cluster.alias("queries"), writes)
                except BaseException:
                    self._waiting.extendleft(reversed(batch))
                    raise
                left -= len(batch)

    def close(self) -> None:
        atexit.unregister(self.close)
        self._writer.stop()
        try:
            with self._cluster.explained():
                self.flush()
        except ShoprankError as error:
            logger.warning("%d searches were not logged. %s", len(self._waiting), error)
