"""Feeds and logs on their way into OpenSearch."""
