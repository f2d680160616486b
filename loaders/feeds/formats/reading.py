"""What the formats share."""

from collections.abc import Iterator, Mapping

from loaders.feeds.layout import Draft, Layout
from loaders.feeds.text import as_text
from loaders.files.records import Record

Drafts = Iterator[tuple[int, Draft]]
Reading = tuple[Layout, Drafts]


def cells(record: Record, columns: Mapping[str, str]) -> dict[str, str]:
    """Purpose -> trimmed text, for a platform's own columns; empty cells are left out.

    Exports put an apostrophe before what a spreadsheet would take for a number or a formula.
    """
    return {
        purpose: text
        for purpose, column in columns.items()
        if column in record and (text := _text(record[column]).strip().removeprefix("'"))
    }


def one_or_many(values: list[str]) -> str | list[str]:
    return values[0] if len(values) == 1 else values


def _text(value: object) -> str:
    return str(value) if isinstance(value, dict | list | bytes) else as_text(value)
