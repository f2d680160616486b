"""The JSON routes. The handlers and the OpenAPI document are both made from this table."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from loaders.history.live import Event, Recorded
from loaders.indexing.updating import Changed
from rerank.merchandising import Rule
from rerank.pages import Page
from rerank.requests import ProductId, RerankRequest, SearchRequest
from rerank.suggesting import Suggestions
from shopbase.products import Product
from shoprank.shop import Shop

MEGABYTE = 1 << 20
MAX_BATCH = 10_000

Batch = Annotated[list[Any], Meta(max_length=MAX_BATCH)]
Objects = Annotated[list[dict[str, Any]], Meta(max_length=MAX_BATCH)]


class Deletion(msgspec.Struct, forbid_unknown_fields=True):
    ids: Annotated[list[ProductId | int], Meta(max_length=MAX_BATCH)]


class Prefix(msgspec.Struct):
    q: str
    size: int = 8


class Nothing(msgspec.Struct):
    pass


class RuleNames(msgspec.Struct, forbid_unknown_fields=True):
    names: list[str]


class SynonymChange(msgspec.Struct, forbid_unknown_fields=True):
    add: list[str] = []
    remove: list[str] = []
    replace: bool = False


@dataclass(frozen=True)
class Route:
    method: str
    path: str
    summary: str
    call: Callable[[Shop, Any], Any]
    body: Any
    """The type of the JSON body or, for GET, of the query parameters."""
    reply: Any
    example: Any = None
    documented_body: Any = None
    """Where the items of `body` are checked one by one, what each should be."""
    max_bytes: int = 10 * MEGABYTE
    is_admin: bool = False


ROUTES = [
    Route(
        "POST", "/search", "One page of results", Shop.answer, SearchRequest, Page,
        example={"query": "usb hub", "size": 24, "facets": ["brand"]}, max_bytes=MEGABYTE,
    ),
    Route(
        "POST", "/rerank", "Order products that something else has found", Shop.answer,
        RerankRequest, Page, example={"ids": ["a1", "b2"], "query": "usb hub"}, max_bytes=MEGABYTE,
    ),
    Route(
        "GET", "/suggest", "Complete what a shopper is typing",
        lambda shop, asked: shop.suggest(asked.q, asked.size), Prefix, Suggestions,
    ),
    Route(
        "POST", "/events", "Log clicks, carts and purchases; UBI events are taken too", Shop.record,
        Batch, Recorded, documented_body=list[Event],
        example=[{"action": "click", "product_id": "a1", "query_id": "from the search"}],
    ),
    Route(
        "PUT", "/products", "Add products, or replace them whole", Shop.upsert, Objects, Changed,
        documented_body=list[Product], example=[{"id": "a1", "title": "USB hub", "price": 17.95}],
        is_admin=True,
    ),
    Route(
        "PATCH", "/products", "Change only the fields given", Shop.update, Objects, Changed,
        example=[{"id": "a1", "price": 15.95, "in_stock": False}], is_admin=True,
    ),
    Route(
        "DELETE", "/products", "Delete products", lambda shop, body: shop.delete(body.ids),
        Deletion, Changed, example={"ids": ["a1"]}, is_admin=True,
    ),
    Route(
        "GET", "/rules", "List the rules", lambda shop, _: shop.rules(), Nothing, list[Rule],
        is_admin=True,
    ),
    Route(
        "PUT", "/rules", "Add rules, or replace those of the same names", Shop.set_rules,
        list[Rule], list[Rule], example=[{"name": "hubs", "queries": ["usb hub"], "pin": ["a1"]}],
        is_admin=True,
    ),
    Route(
        "DELETE", "/rules", "Delete rules", lambda shop, body: shop.delete_rules(body.names),
        RuleNames, list[Rule], example={"names": ["hubs"]}, is_admin=True,
    ),
    Route(
        "GET", "/synonyms", "List the synonyms", lambda shop, _: shop.synonyms(), Nothing,
        list[str], is_admin=True,
    ),
    Route(
        "PATCH", "/synonyms", "Add and remove synonyms",
        lambda shop, body: shop.change_synonyms(body.add, body.remove, replace=body.replace),
        SynonymChange, list[str], example={"add": ["sofa, couch"]}, is_admin=True,
    ),
]  # fmt: skip
