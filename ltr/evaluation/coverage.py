"""Which judged queries can be scored, and which judged products the catalogue lacks."""

from loaders.judgments import Judgments
from ltr.evaluation.metrics import least_relevant
from ltr.evaluation.reports import Coverage
from rerank.requests import SearchRequest
from shopbase.cluster import Cluster
from shopbase.errors import InputError

LOOK_UP_PRODUCTS = 5000


def usable(
    judgments: Judgments, cluster: Cluster | None, min_grade: float | None = None
) -> tuple[Judgments, Coverage]:
    """The topics to score, in a fixed order. `cluster` is None if none of them will be searched."""
    if cluster and not judgments.queries:
        raise InputError(
            "TREC qrels hold topic ids, not queries. Name the topics file with --topics."
        )
    least = least_relevant(min_grade)
    ids = sorted({product_id for of in judgments.grades.values() for product_id in of})
    coverage = Coverage(
        queries=len(judgments.grades),
        products=len(ids),
        without_relevant=[],
        unsearchable={},
        missing_products=_missing(cluster, ids) if cluster else None,
    )
    queries = {}
    for topic in sorted(judgments.grades):
        query = judgments.queries.get(topic, topic)
        if max(judgments.grades[topic].values()) < least:
            coverage.without_relevant.append(topic)
        elif cluster and (reason := _refusal(query)):
            coverage.unsearchable[topic] = reason
        else:
            queries[topic] = query
    if not queries:
        raise InputError(
            f"No query can be scored: {len(coverage.without_relevant):,} have no relevant product "
            f"and {len(coverage.unsearchable):,} cannot be searched. Check the grades and queries."
        )
    return Judgments({topic: judgments.grades[topic] for topic in queries}, queries), coverage


def _refusal(query: str) -> str | None:
    try:
        SearchRequest(query=query)
    except InputError as error:
        return str(error)
    return None


def _missing(cluster: Cluster, ids: list[str]) -> list[str]:
    if not (index := cluster.live_index()):
        raise cluster.no_catalog()
    missing = []
    for start in range(0, len(ids), LOOK_UP_PRODUCTS):
        body = {"ids": ids[start : start + LOOK_UP_PRODUCTS]}
        reply = cluster.client.mget(index=index, body=body, params={"_source": "false"})
        missing += [entry["_id"] for entry in reply["docs"] if not entry.get("found")]
    if len(missing) == len(ids):
        raise InputError(
            f"The shop {cluster.shop!r} has none of the {len(ids):,} judged products, such as "
            f"{ids[0]!r}. Check the product_id column, or name another shop with --shop."
        )
    return missing
