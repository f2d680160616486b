"""One query's candidates, held so that other ranking settings can be tried on them."""

import time

from rerank.arranging import best_first
from rerank.features.describing import Describer
from rerank.query import understand
from rerank.rankers import fixed_rankers
from rerank.requests import SearchRequest
from rerank.retrieval import retrieve
from rerank.searcher import Searcher
from shopbase.cluster import Cluster
from shopbase.settings import RankingSettings


class Trials:
    def __init__(
        self, cluster: Cluster, searcher: Searcher, queries: list[str], window: int
    ) -> None:
        self._state = searcher.state.refresh()
        self._candidates = []
        for text in queries:
            query = understand(text, self._state.describer.language)
            keys = retrieve(cluster, query, SearchRequest(query=text), 0, window).keys
            self._candidates.append((query, searcher.cache.by_keys(keys)))

    def rankings(self, settings: RankingSettings, depth: int) -> list[list[str]]:
        """For each query, the first ids that the prior ranker gives under `settings`."""
        describer = Describer(
            self._state.describer.statistics, self._state.describer.demand, settings
        )
        ranker, rankings = fixed_rankers(settings)["prior"], []
        for query, products in self._candidates:
            matrix = describer.describe(query, products, self._state.rates, time.time())
            rows = products.rows[best_first(ranker.score(matrix))[:depth]]
            rankings.append([products.table.ids[row] for row in rows.tolist()])
        return rankings
