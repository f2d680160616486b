"""A dry run: what indexing would make of a feed."""

from collections import deque
from itertools import islice
from typing import Any

import msgspec

from loaders.feeds import Feed, FeedReport
from shopbase.products import Product
from shopbase.settings import CatalogSettings

SAMPLE_PRODUCTS = 3


class Preview(msgspec.Struct):
    feed: FeedReport
    sample: list[Product]


def preview(products: Any, settings: CatalogSettings) -> Preview:
    feed = Feed(products, settings)
    stream = iter(feed)
    sample = list(islice(stream, SAMPLE_PRODUCTS))
    deque(stream, maxlen=0)
    return Preview(feed.report(), sample)
