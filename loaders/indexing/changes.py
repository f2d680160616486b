"""What a caller sends, as changes to single products. One bad row refuses them all."""

from collections.abc import Iterable, Iterator
from typing import Any

from loaders.feeds import Feed, read_patches
from loaders.indexing.journal import Change
from loaders.indexing.rebuilding import list_problems
from shopbase.errors import InputError
from shopbase.products import MAX_ID_BYTES
from shopbase.settings import CatalogSettings


def upserts(products: Any, settings: CatalogSettings) -> Iterator[Change]:
    """A product that has become a draft or hidden leaves the catalogue."""
    hidden: list[str] = []
    feed = Feed(products, settings, on_hidden=hidden.append)
    for product in feed:
        yield Change(product.id, product=product)
    yield from map(Change, hidden)
    if (report := feed.report()).bad_rows:
        raise InputError(f"Nothing was changed. Correct these rows:{list_problems(report)}")


def updates(products: Any, settings: CatalogSettings) -> Iterator[Change]:
    for product_id, fields in read_patches(products, settings):
        yield Change(product_id, fields=fields)


def deletes(ids: Iterable[str]) -> Iterator[Change]:
    for given in [ids] if isinstance(ids, str | int) else ids:
        product_id = str(given).strip()
        if not product_id.isprintable() or not 0 < len(product_id.encode()) <= MAX_ID_BYTES:
            raise InputError(f"{given!r:.80} cannot be a product's id, so nothing was deleted.")
        yield Change(product_id)
