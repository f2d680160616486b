"""The log as tables: searches, the products that they showed, and what shoppers did with them."""

from array import array
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress, count
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from rerank.features.product import SECONDS_A_DAY
from rerank.requests import MAX_SIZE
from shopbase.cluster import Cluster
from shopbase.progress import Progress
from shopbase.ubi import ACTIONS, CLICK, PURCHASE, LoggedEvent, LoggedSearch


@dataclass(frozen=True)
class History:
    searches: pd.DataFrame
    """In time order: query_id, seconds, query, filters (JSON), is_rerank, shopper."""
    shown: pd.DataFrame
    """By search, then position: search, product, position, price, clicked_at, purchased_at.

    `search` and `product` are row numbers in `searches` and `product_ids`. A time is NaN where
    nothing happened.
    """
    product_ids: list[str]
    unmatched_events: int
    """Events whose search is not in the log, or did not show their product."""


def read_history(
    cluster: Cluster, days: int, attribution_days: float, progress: Progress
) -> History:
    """The result does not depend on the order in which the log was written."""
    cluster.client.indices.refresh(index=[cluster.alias("queries"), cluster.alias("events")])
    recent = _last_days(cluster, days)
    searches, shown, product_ids = _read_searches(cluster, recent, progress)
    events = _read_events(cluster, recent)
    events = _credit_to_last_click(events, searches, attribution_days * SECONDS_A_DAY)
    unmatched = _join(searches, shown, product_ids, events)
    return History(searches, shown, product_ids, unmatched)


def _last_days(cluster: Cluster, days: int) -> dict[str, Any]:
    """Only days with searches count, so that today's first search does not hide old history."""
    by_day = {"date_histogram": {"field": "timestamp", "fixed_interval": "1d", "min_doc_count": 1}}
    reply = cluster.client.search(
        index=cluster.alias("queries"), body={"size": 0, "aggs": {"days": by_day}}
    )
    active = reply["aggregations"]["days"]["buckets"]
    if len(active) <= days:
        return {"match_all": {}}
    return {"range": {"timestamp": {"gte": active[-days]["key"], "format": "epoch_millis"}}}


def _read_searches(
    cluster: Cluster, recent: dict[str, Any], progress: Progress
) -> tuple[pd.DataFrame, pd.DataFrame, list[str]]:
    codes: defaultdict[str, int] = defaultdict(count().__next__)
    products, positions, prices = array("i"), array("i"), array("d")
    rows: list[tuple[Any, ...]] = []
    for batch in cluster.scan(cluster.alias("queries"), LoggedSearch, {"query": recent}):
        for search in batch:
            details, (hits, places, costs) = search.query_attributes, _ranked_hits(search)
            products.extend(map(codes.__getitem__, hits))
            positions.extend(places)
            prices.frombytes(np.array(costs, np.float64).tobytes())
            filters = (
                msgspec.json.encode(details.filters, order="sorted") if details.filters else b""
            )
            asked = search.user_query, filters, details.origin == "rerank", search.client_id
            rows.append((search.query_id, search.timestamp.timestamp(), *asked, len(hits)))
        progress("Reading the log", len(rows), None)
    progress("Reading the log", len(rows), len(rows))
    columns = ["query_id", "seconds", "query", "filters", "is_rerank", "shopper", "size"]
    searches = pd.DataFrame(rows, columns=columns).astype({"size": int, "seconds": float})
    in_time = searches.sort_values(["seconds", "query_id"])
    by_id = pd.Index(list(codes), dtype=object).argsort()
    shown = pd.DataFrame({
        "search": np.repeat(in_time.index.argsort().astype(np.int32), searches["size"]),
        "product": by_id.argsort().astype(np.int32)[np.asarray(products)],
        "position": np.asarray(positions),
        "price": np.asarray(prices).astype(np.float32),
    })  # fmt: skip
    shown = shown.sort_values(["search", "position"], ignore_index=True)
    return in_time.drop(columns="size").reset_index(drop=True), shown, sorted(codes)


def _ranked_hits(search: LoggedSearch) -> tuple[Sequence[Any], ...]:
    """The ids, positions and prices of the first hits, without those that a rule pinned."""
    hits, details = search.query_response_hit_ids or [], search.query_attributes
    columns = (
        hits,
        details.positions or range(1, len(hits) + 1),
        details.prices or [None] * len(hits),
    )
    if not details.pinned and len(hits) <= MAX_SIZE:
        return columns
    is_ranked = [hit not in (details.pinned or ()) for hit in hits[:MAX_SIZE]]
    return tuple(list(compress(column, is_ranked)) for column in columns)


def _read_events(cluster: Cluster, recent: dict[str, Any]) -> pd.DataFrame:
    query = {"bool": {"filter": [recent, {"terms": {"action_name": ACTIONS}}]}}
    rows = [
        (e.query_id, product.object_id, e.action_name, e.timestamp.timestamp(),
         e.client_id, e.session_id)
        for batch in cluster.scan(cluster.alias("events"), LoggedEvent, {"query": query}, 5000)
        for e in batch
        if (product := e.event_attributes.object)
    ]  # fmt: skip
    columns = ["query_id", "product_id", "action", "seconds", "shopper", "session"]
    events = pd.DataFrame(rows, columns=columns, dtype=object).astype({"seconds": float})
    return events.sort_values(["seconds", "query_id"], ignore_index=True)


def _credit_to_last_click(
    events: pd.DataFrame, searches: pd.DataFrame, window_seconds: float
) -> pd.DataFrame:
    """Give a cart or purchase without a query id that of its shopper's last click on the product.

    Where the shopper is not named, the session stands in.
    """
    searcher = events["query_id"].map(searches.set_index("query_id")["shopper"])
    events = events.assign(shopper=events["shopper"].where(events["shopper"].notna(), searcher))
    events = events.astype({"shopper": object})
    for who in ("shopper", "session"):
        is_click, has_search = events["action"] == CLICK, events["query_id"].notna()
        named = events[who].notna()
        loose = events.loc[~is_click & ~has_search & named, ["seconds", who, "product_id"]]
        clicks = events[is_click & has_search & named]
        if len(loose) and len(clicks):
            latest = pd.merge_asof(
                loose,
                clicks,
                on="seconds",
                by=[who, "product_id"],
                tolerance=float(window_seconds),  # type: ignore[arg-type]
            )
            events.loc[loose.index, "query_id"] = latest["query_id"].to_numpy()
    return events


def _join(
    searches: pd.DataFrame, shown: pd.DataFrame, product_ids: list[str], events: pd.DataFrame
) -> int:
    """Add the times of first click and first purchase to `shown`. Gives the events left over."""
    search = pd.Index(searches["query_id"], dtype=object).get_indexer(pd.Index(events["query_id"]))
    product = pd.Index(product_ids, dtype=object).get_indexer(pd.Index(events["product_id"]))
    wanted = pd.DataFrame({"search": search, "product": product, "event": events.index})
    acted_on = shown.loc[shown["search"].isin(search), ["search", "product"]].drop_duplicates()
    found = wanted.merge(acted_on.reset_index(names="row"), on=["search", "product"])
    matched, rows = events.loc[found["event"]], found["row"].to_numpy()
    # Clocks differ, but nothing is clicked before it is shown. A cart or purchase implies a click.
    seconds = np.maximum(
        matched["seconds"].to_numpy(), searches["seconds"].to_numpy()[found["search"]]
    )
    is_purchase = (matched["action"] == PURCHASE).to_numpy()
    for column, counted in (("clicked_at", slice(None)), ("purchased_at", is_purchase)):
        first = np.full(len(shown), np.nan)
        np.fmin.at(first, rows[counted], seconds[counted])
        shown[column] = first
    return len(events) - len(found)
