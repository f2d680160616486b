"""The log's two indices, for the jobs that read all of them."""

from shopbase.cluster import Cluster


def has_log(cluster: Cluster) -> bool:
    return bool(cluster.client.indices.exists_alias(name=cluster.alias("events")))


def refresh_log(cluster: Cluster) -> None:
    """Make every record searchable. An unknown shop is an error, not an empty log."""
    if not has_log(cluster):
        raise cluster.no_catalog()
    cluster.client.indices.refresh(index=[cluster.alias("queries"), cluster.alias("events")])
