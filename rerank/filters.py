"""Filters and facets as OpenSearch clauses. A name is a product field or a public attribute."""

import math
import re
from datetime import datetime
from typing import Any

import msgspec
from elasticsearch_dsl import A, Q

from rerank.pages import FacetValue
from rerank.requests import Filter, Range
from shopbase.documents import NAME_END, attribute_number, attribute_value
from shopbase.errors import InputError

FACET_VALUES = 50

TEXTS = {"id", "brand", "currency", "gtin", "group_id"}
NUMBERS = {"price", "list_price", "rating", "review_count", "popularity", "likes", "shares"}
FIELDS = {name: f"product.{name}" for name in (*TEXTS, *NUMBERS, "in_stock", "released")}
FIELDS["category"] = "category_nodes"


def filter_clause(filters: dict[str, Filter]) -> dict[str, Any]:
    """A product passes if it has one of the values of every filter. An empty list is no filter."""
    clauses = [_clause(name, wanted) for name, wanted in filters.items() if wanted != []]
    return dict(Q("bool", filter=clauses).to_dict())


def facet_aggregations(facets: list[str], chosen: dict[str, Filter]) -> dict[str, Any]:
    """Each facet is counted under the choices made in the other facets, but not under its own."""
    aggregations = {}
    for number, name in enumerate(facets):
        others = A("filter", filter_clause({key: v for key, v in chosen.items() if key != name}))
        # Escaping every symbol keeps the name plain text in Lucene's regular expressions.
        prefix = re.sub(r"(\W)", r"\\\1", _attribute(name)) + NAME_END
        where = {"field": "attribute_values", "include": f"{prefix}.*"}
        where = {"field": FIELDS[name]} if name in FIELDS else where
        others.bucket("values", "terms", size=FACET_VALUES, shard_size=10 * FACET_VALUES, **where)
        aggregations[str(number)] = others.to_dict()
    return aggregations


def read_facets(facets: list[str], aggregations: dict[str, Any]) -> dict[str, list[FacetValue]]:
    return {
        name: [
            FacetValue(_facet_label(name, bucket), bucket["doc_count"])
            for bucket in aggregations[str(number)]["values"]["buckets"]
        ]
        for number, name in enumerate(facets)
    }


def attribute_presence(name: str) -> dict[str, Any]:
    return dict(Q("prefix", attribute_values=_attribute(name) + NAME_END).to_dict())


def _attribute(name: str) -> str:
    """`attributes.price` reaches an attribute that shares its name with a field."""
    return name.removeprefix("attributes.")


def _facet_label(name: str, bucket: dict[str, Any]) -> str:
    value = bucket.get("key_as_string", bucket["key"])
    return (attribute_value("", value) if name in FIELDS else value).partition(NAME_END)[2]


def _clause(name: str, wanted: Filter) -> Any:
    if isinstance(wanted, Range):
        return _range_clause(name, wanted)
    values = wanted if isinstance(wanted, list) else [wanted]
    if name not in FIELDS:
        return Q("terms", attribute_values=[attribute_value(_attribute(name), v) for v in values])
    return Q("terms", **{FIELDS[name]: [_typed(name, value) for value in values]})


def _range_clause(name: str, wanted: Range) -> Any:
    bounds = msgspec.to_builtins(wanted)
    if name in NUMBERS or name == "released":
        return Q("range", **{FIELDS[name]: {op: _typed(name, b) for op, b in bounds.items()}})
    if name in FIELDS:
        raise InputError(f"The filter {name!r} takes a list of values, not a range.")
    numbers = {op: _converted(name, bound, float, "numbers") for op, bound in bounds.items()}
    if not numbers.keys() & {"gt", "gte"}:
        numbers["gte"] = -math.inf
    if not numbers.keys() & {"lt", "lte"}:
        numbers["lte"] = math.inf
    entries = {op: attribute_number(_attribute(name), number) for op, number in numbers.items()}
    return Q("range", attribute_numbers=entries)


def _typed(name: str, value: Any) -> Any:
    if name in NUMBERS:
        return _converted(name, value, float, "numbers")
    if name == "in_stock":
        return _converted(name, value, bool, "true or false")
    if name == "released":
        moment = f"{value}T00:00:00" if len(str(value)) == len("2026-01-31") else str(value)
        return _converted(name, moment, datetime, "dates such as 2026-01-31").isoformat()
    return str(value)


def _converted(name: str, value: Any, kind: type, expected: str) -> Any:
    try:
        converted: Any = msgspec.convert(value, kind, strict=False)
        if kind is not float or abs(converted) < 2**63:
            return converted
    except (msgspec.ValidationError, OverflowError):
        pass
    raise InputError(f"The filter {name!r} takes {expected}, not {value!r}.")
