"""What the formats share."""

import re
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


def code(given: Mapping[str, str], purpose: str, default: str = "") -> str:
    """A flag or keyword in lower case. pandas saves 0 as 0.0 if the column has gaps."""
    return re.sub(r"[.,]0+$", "", given.get(purpose, default).lower())


def is_on(given: Mapping[str, str], purpose: str) -> bool:
    """Whether a flag is absent or plainly true."""
    return code(given, purpose, "1") in ("1", "true", "yes", "enabled", "wahr", "vrai")


def one_or_many(values: list[str]) -> str | list[str]:
    return values[0] if len(values) == 1 else values


def _text(value: object) -> str:
    return str(value) if isinstance(value, dict | list | bytes) else as_text(value)
