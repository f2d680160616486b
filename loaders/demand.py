"""Turns the log's clicks and purchases into a popularity signal that needs no training."""

from loaders.history.tallies import product_demand
from shopbase.cluster import Cluster
from shopbase.demand import Demand
from shopbase.store import Store

CLICKS_A_PURCHASE = 5


def recount_demand(cluster: Cluster) -> None:
    actions = {
        product_id: clicks + CLICKS_A_PURCHASE * purchases
        for product_id, clicks, purchases in product_demand(cluster)
    }
    Demand.of(actions).save(Store(cluster))
