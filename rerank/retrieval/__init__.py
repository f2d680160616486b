"""Retrieval: the requests that find candidates, totals and facets in OpenSearch."""
