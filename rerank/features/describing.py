"""The feature function."""

import msgspec
import numpy as np
from numpy.typing import NDArray

from rerank.cache import Products
from rerank.features.context import describe_context
from rerank.features.meaning import describe_meaning
from rerank.features.moment import add_moment_features
from rerank.features.names import ROW, ROWS, Matrix
from rerank.features.product import describe_products
from rerank.features.rates import Rates, look_up
from rerank.features.text import describe_text
from rerank.query.record import Query
from rerank.rankers import Ranker, match_stages
from rerank.table import ID_KEY, MAIN_CATEGORY
from shopbase.demand import Demand, typed_key
from shopbase.settings import RankingSettings
from shopbase.statistics import CatalogStatistics


class Describer:
    def __init__(
        self,
        statistics: CatalogStatistics,
        demand: Demand,
        settings: RankingSettings,
    ) -> None:
        self.statistics, self.demand = statistics, demand
        per_field = [msgspec.structs.astuple(values) for values in (settings.weights, settings.b)]
        self._match = Ranker("match", match_stages(settings))
        self._text_inputs = (
            statistics.terms,
            statistics.term_counts,
            statistics.field_totals,
            statistics.facts.products,
            float(settings.k1),
            np.array(per_field, np.float64),
        )
        self._product_inputs = (
            statistics.categories,
            statistics.category_prices,
            statistics.popularity_scales,
            demand.products,
            demand.levels,
            demand.pairs,
            demand.pair_clicks,
        )

    def match_features(self, query: Query, products: Products, best_matches: int) -> Matrix:
        """The first `best_matches` of the products set the query's categories and usual price."""
        rows, (numbers, places, tokens) = products.rows, products.table.columns
        out = np.full((len(ROWS), len(rows)), np.nan, np.float32)
        describe_text(
            out,
            rows,
            numbers,
            places,
            tokens,
            query.hashes,
            query.table(),
            query.wants_accessory,
            *self._text_inputs,
        )
        describe_products(out, rows, numbers, places, *self._product_inputs, typed_key(query.text))
        if query.vector and (vector := query.vector.result()) is not None:
            describe_meaning(out, rows, places, tokens, vector)
        if query.typed:
            out[ROW["match"]] = self._match.score(out)
        describe_context(out, rows, numbers, places, tokens, best_matches)
        return out

    def describe(self, query: Query, candidates: Products, rates: Rates, now: float) -> Matrix:
        """Every feature of a live request's candidates."""
        out = self.match_features(query, candidates, len(candidates.rows))
        known = look_up(rates.keys, rates.counts, query.key, *identities(candidates))
        seconds = np.full(len(candidates.rows), now)
        add_moment_features(out, seconds, known, rates.shop.click, rates.shop.purchase)
        return out


def identities(products: Products) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The fingerprints of the products' ids, and the hashes of their main categories."""
    places = products.table.columns.places
    return places[products.rows, ID_KEY], places[products.rows, MAIN_CATEGORY]
