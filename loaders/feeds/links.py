"""Addresses of pages and images: http(s) or relative, so that they are safe to link to."""

import re
from typing import Any

from loaders.feeds.text import member, unpacked
from loaders.files.problems import shown
from loaders.files.values import BLANKS

_OTHER_SCHEME = re.compile(r"(?!https?://)[^/?#]*:|\\", re.IGNORECASE)
# A comma also occurs inside addresses, so it separates only where one plainly ends or starts.
_BETWEEN = re.compile(
    r"[|\n]|[,;]\s|(?<![=/])[,; ](?=https?://)|(?:(?<=\.(?:jpg|png|gif|svg))|(?<=\.(?:jpeg|webp|avif)))[,;]",
    re.IGNORECASE,
)


def link(value: Any) -> str | None:
    if isinstance(value, dict):
        value = member(value, "url", "src", "href", "link")
    if value is None:
        return None
    if isinstance(value, str):
        address = value.strip()
        if address.startswith(("https://", "http://")) and address.isprintable():
            return address
        if address.lower() in BLANKS:
            return None
        if address.isprintable() and not _OTHER_SCHEME.match(address):
            return address
    raise ValueError(f"{shown(value)} is not an http(s) or relative address")


def links(value: Any) -> list[str]:
    """From a list, lists within it, or a cell with several addresses."""
    return list(dict.fromkeys(filter(None, map(link, _addresses(value)))))


def _addresses(value: Any) -> list[Any]:
    value = unpacked(value)
    if isinstance(value, list):
        return [address for item in value for address in _addresses(item)]
    if isinstance(value, str) and ("," in value or "|" in value or ";" in value or " " in value):
        return _BETWEEN.split(value)
    return value.split("\n") if isinstance(value, str) else [value]
