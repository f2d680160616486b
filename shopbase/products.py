"""A product, as every feed is reduced to it."""

from datetime import datetime

import msgspec

PATH_SEPARATOR = " > "
MAX_ID_BYTES = 512
"""OpenSearch's limit on a document id."""

Scalar = str | int | float | bool
Attributes = dict[str, Scalar | list[Scalar]]


class Product(msgspec.Struct, kw_only=True, omit_defaults=True):
    """Missing values are None or empty, never NaN. Times carry a zone."""

    id: str
    title: str
    description: str | None = None
    brand: str | None = None
    category: list[str] = []
    """Paths from the root, with PATH_SEPARATOR between levels. The first is the main one."""
    price: float | None = None
    list_price: float | None = None
    currency: str | None = None
    in_stock: bool | None = None
    rating: float | None = None
    review_count: int | None = None
    popularity: float | None = None
    likes: int | None = None
    shares: int | None = None
    images: list[str] = []
    url: str | None = None
    released: datetime | None = None
    gtin: str | None = None
    group_id: str | None = None
    attributes: Attributes = {}
    """Searchable, filterable and shown."""
    private: Attributes = {}
    """Kept, but never matched, filtered, counted or shown."""


def category_nodes(path: str) -> list[str]:
    """The paths from the root down to `path`: 'A > B' gives 'A' and 'A > B'."""
    levels = path.split(PATH_SEPARATOR)
    return [PATH_SEPARATOR.join(levels[: depth + 1]) for depth in range(len(levels))]
