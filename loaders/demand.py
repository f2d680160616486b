"""Counts what needs no training: popularity, clicks by query and product, and good queries.

OpenSearch cannot join a click to its search, and its distinct counts are estimates. So the latest
clicks go through a temporary SQLite file, which groups them within a fixed amount of memory.
"""

import heapq
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import lru_cache

import msgspec

from loaders.history.indices import refresh_log
from loaders.history.tallies import Click, latest_clicks, product_demand
from loaders.suggestions.queries import is_fit_to_show
from shopbase.cluster import Cluster
from shopbase.demand import Demand, typed_key
from shopbase.errors import InputError
from shopbase.store import Store
from shopbase.suggestions import Phrase, match_key, save_queries, shown
from shopbase.text import fingerprint

CLICKS_A_PURCHASE = 5
MAX_PRODUCTS = 500_000
MAX_CLICKS = 1_000_000
MAX_PAIRS = 300_000
MAX_QUERIES = 30_000
REMEMBERED_TEXTS = 20_000

_TABLE = "CREATE TABLE clicks (pair, typed, spelling, search, user, client, session)"
_PAIRS = "SELECT pair, count(*) AS n FROM clicks GROUP BY pair ORDER BY n DESC, pair LIMIT ?"
# A session or browser that is ever seen with a surer id belongs to that shopper. Each search
# counts once too, however many people followed a link to its results.
_QUERIES = """
    WITH sessions AS MATERIALIZED (
        SELECT session, min(coalesce(user, client)) AS owner FROM clicks
        WHERE session NOT NULL AND coalesce(user, client) NOT NULL GROUP BY session
    ), browsers AS MATERIALIZED (
        SELECT client AS browser, min(user) AS account FROM clicks
        WHERE client NOT NULL AND user NOT NULL GROUP BY client
    ), typings AS (
        SELECT typed, spelling, coalesce(search, clicks.rowid) AS search,
            coalesce(user, account, client, owner, 'session ' || session) AS shopper
        FROM clicks LEFT JOIN sessions USING (session)
            LEFT JOIN browsers ON browser = coalesce(client, owner)
        WHERE spelling NOT NULL AND shopper NOT NULL
    ), best AS MATERIALIZED (
        SELECT typed, min(spelling) AS first, max(spelling) AS last,
            min(count(DISTINCT shopper), count(DISTINCT search)) AS shoppers
        FROM typings GROUP BY typed ORDER BY shoppers DESC, typed LIMIT ?
    ), spellings AS (
        SELECT typed, spelling, count(DISTINCT shopper) AS votes FROM typings
        WHERE typed IN (SELECT typed FROM best WHERE first != last) GROUP BY typed, spelling
    ), usual AS (SELECT typed, spelling, max(votes) FROM spellings GROUP BY typed)
    SELECT coalesce(spelling, first), shoppers FROM best LEFT JOIN usual USING (typed)
"""


class Recounted(msgspec.Struct):
    products: int
    """That were clicked or bought."""
    clicks: int
    """That followed a query."""
    pairs: int
    """Of a query and a product that was clicked after it."""


def recount_demand(cluster: Cluster) -> Recounted:
    refresh_log(cluster)
    store, actions = Store(cluster), _actions(cluster)
    try:
        with closing(sqlite3.connect("")) as database:
            database.execute(_TABLE)
            rows = _rows(latest_clicks(cluster, MAX_CLICKS))
            clicks = database.executemany(
                "INSERT INTO clicks VALUES (?,?,?,?,?,?,?)", rows
            ).rowcount
            demand = Demand.of(actions, database.execute(_PAIRS, [MAX_PAIRS]))
            queries = [
                Phrase(match_key(text), text, shoppers, "query")
                for text, shoppers in database.execute(_QUERIES, [MAX_QUERIES])
            ]
    except sqlite3.OperationalError as error:
        raise InputError(
            f"Cannot count the log in a temporary file: {error}. Free some space, or set TMPDIR, "
            "then run `shoprank events recount`."
        ) from None
    demand.save(store)
    save_queries(store, queries)
    return Recounted(len(actions), clicks, len(demand.pairs))


def _actions(cluster: Cluster) -> dict[str, int]:
    amounts = (
        (clicks + CLICKS_A_PURCHASE * purchases, product_id)
        for product_id, clicks, purchases in product_demand(cluster)
    )
    return {product_id: amount for amount, product_id in heapq.nlargest(MAX_PRODUCTS, amounts)}


def _rows(clicks: Iterable[Click]) -> Iterator[tuple[int | str | None, ...]]:
    @lru_cache(REMEMBERED_TEXTS)
    def read(query: str) -> tuple[int, str | None]:
        spelling = shown(query)
        return typed_key(query), spelling if is_fit_to_show(spelling) else None

    for click in clicks:
        typed, spelling = read(click.query)
        pair = typed ^ fingerprint(click.product_id.encode())
        yield (
            pair,
            typed,
            spelling,
            click.query_id,
            click.user_id,
            click.client_id,
            click.session_id,
        )
