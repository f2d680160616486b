"""Catalogues, as shops export them, read into products."""

from loaders.feeds.feed import Feed
from loaders.feeds.patches import read_patches
from loaders.feeds.report import FeedReport, SourceReport

__all__ = ["Feed", "FeedReport", "SourceReport", "read_patches"]
