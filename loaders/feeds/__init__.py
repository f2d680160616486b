"""Catalogues, as shops export them, read into products."""

from loaders.feeds.feed import Feed
from loaders.feeds.patches import parse_patch, read_patches
from loaders.feeds.report import FeedReport, SourceReport

__all__ = ["Feed", "FeedReport", "SourceReport", "parse_patch", "read_patches"]
