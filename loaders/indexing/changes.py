"""What a caller sends, as changes to single products. One bad row refuses them all.

What the caller should hear of is added to `notes`, once every change has been read.
"""

from collections.abc import Iterable, Iterator
from typing import Any

from loaders.feeds import Feed, read_patches
from loaders.indexing.journal import Change
from loaders.indexing.rebuilding import list_problems
from shopbase.errors import InputError
from shopbase.products import MAX_ID_BYTES
from shopbase.settings import CatalogSettings


def upserts(products: Any, settings: CatalogSettings, notes: list[str]) -> Iterator[Change]:
    """A product that has become a draft or hidden leaves the catalogue."""
    hidden: list[str] = []
    feed = Feed(products, settings, on_hidden=hidden.append)
    for product in feed:
        yield Change(product.id, product=product)
    yield from map(Change, hidden)
    if (report := feed.report()).bad_rows:
        raise InputError(f"Nothing was changed. Correct these rows:{list_problems(report)}")
    notes += map(str, report.problems)
    notes += _private_note(name for source in report.sources for name in source.private)


def updates(products: Any, settings: CatalogSettings, notes: list[str]) -> Iterator[Change]:
    private: set[str] = set()
    for product_id, fields in read_patches(products, settings):
        private.update(fields.get("private") or ())
        yield Change(product_id, fields=fields)
    notes += _private_note(private)


def deletes(ids: Iterable[str]) -> Iterator[Change]:
    for given in [ids] if isinstance(ids, str | int) else ids:
        product_id = str(given).strip()
        if not product_id.isprintable() or not 0 < len(product_id.encode()) <= MAX_ID_BYTES:
            raise InputError(f"{given!r:.80} cannot be a product's id, so nothing was deleted.")
        yield Change(product_id)


def _private_note(names: Iterable[str]) -> list[str]:
    """A misspelt or unlisted column changes nothing that shoppers see, which must not go unsaid."""
    listed = ", ".join(sorted(set(names)))
    return [f"Private, unless mapped or in public_attributes: {listed:.400}"] if listed else []
