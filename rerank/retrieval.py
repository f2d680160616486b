"""Candidates from OpenSearch. Only their keys come back; the product cache has the rest."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from rerank.pages import FacetValue
from rerank.query import Query
from rerank.requests import Filter, SearchRequest
from shopbase.cluster import Cluster, SearchReply
from shopbase.errors import InputError

KEYS_ONLY = {"stored_fields": "_none_", "docvalue_fields": ["key"]}
SORTS = {
    "price_asc": {"product.price": "asc"},
    "price_desc": {"product.price": "desc"},
    "newest": {"product.released": "desc"},
    "rating": {"product.rating": "desc"},
    "popularity": {"product.popularity": "desc"},
}


class _KeyField(msgspec.Struct, gc=False):
    key: tuple[int]


class KeyHit(msgspec.Struct, gc=False):
    fields: _KeyField


class _Replies(msgspec.Struct):
    responses: list[SearchReply[KeyHit]]


_REPLY = msgspec.json.Decoder(SearchReply[KeyHit])
_REPLIES = msgspec.json.Decoder(_Replies)


@dataclass(slots=True)
class Matches:
    keys: list[int]
    total: int
    facets: dict[str, list[FacetValue]]


def keys_of(hits: list[KeyHit]) -> list[int]:
    return [hit.fields.key[0] for hit in hits]


def retrieve(
    cluster: Cluster, query: Query, request: SearchRequest, start: int, end: int
) -> Matches:
    """The matches from rank `start` up to `end`, with the total and the facets."""
    chosen = {name: request.filters[name] for name in request.facets if name in request.filters}
    fixed = {name: wanted for name, wanted in request.filters.items() if name not in chosen}
    body = _matching(query, fixed, end - start) | {"from": start, "track_total_hits": True}
    if request.sort != "relevance":
        body["sort"] = [SORTS[request.sort], "_score"]
    if request.facets:
        body["aggs"] = _filters().facet_aggregations(request.facets, chosen)
        body["post_filter"] = _filters().filter_clause(chosen)
    # Replicas break ties differently, so every page of a query asks the same ones.
    reply = cluster.fetch(f"{_search_path(cluster)}?preference={query.key}", body, _REPLY)
    if not reply.hits.total.value and request.filters:
        _check_attributes_exist(cluster, request.filters)
    facets = _filters().read_facets(request.facets, reply.aggregations) if request.facets else {}
    return Matches(keys_of(reply.hits.hits), reply.hits.total.value, facets)


def retrieve_many(
    cluster: Cluster, searches: Sequence[tuple[Query, dict[str, Filter]]], size: int
) -> list[list[int]]:
    """The keys that `retrieve` gives for each query and its filters, in one request."""
    if not searches:
        return []
    lines: list[Any] = []
    for query, filters in searches:
        body = _matching(query, filters, size) | {"track_total_hits": False}
        lines += [{"preference": str(query.key)}, body]
    path = f"/{cluster.alias('products')}/_msearch"
    replies = cluster.fetch(path, msgspec.json.Encoder().encode_lines(lines), _REPLIES)
    return [keys_of(reply.hits.hits) for reply in replies.responses]


def current_keys(cluster: Cluster, ids: list[str]) -> list[int]:
    """The keys of those products that the catalogue holds, in no fixed order."""
    body = {**KEYS_ONLY, "size": len(ids), "query": {"terms": {"product.id": ids}}}
    return keys_of(cluster.fetch(_search_path(cluster), body, _REPLY).hits.hits)


def _search_path(cluster: Cluster) -> str:
    return f"/{cluster.alias('products')}/_search"


def _matching(query: Query, filters: dict[str, Filter], size: int) -> dict[str, Any]:
    """BM25 on `weighted_terms` is BM25F with whole weights and one `b`."""
    clause: dict[str, Any] = {"match": {"weighted_terms": " ".join(query.terms)}}
    if query.is_blank:
        clause = {"match_all": {}}
    if filters:
        clause = {"bool": {"must": clause, "filter": _filters().filter_clause(filters)}}
    return {**KEYS_ONLY, "size": size, "query": clause}


def _check_attributes_exist(cluster: Cluster, filters: dict[str, Filter]) -> None:
    for name in filters.keys() - _filters().FIELDS.keys():
        body = {"query": _filters().attribute_presence(name)}
        if not cluster.client.count(index=cluster.alias("products"), body=body)["count"]:
            raise InputError(
                f"No product has a public attribute {name!r} to filter by. Use an attribute's "
                f"exact name or one of: {', '.join(sorted(_filters().FIELDS))}."
            )


def _filters() -> Any:
    """Imported on first use: elasticsearch-dsl takes longer to load than a command to search."""
    from rerank import filters

    return filters
