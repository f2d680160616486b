"""Decides which of the log's queries may be shown to other shoppers."""

import re

from shopbase.suggestions import MAX_TEXT_LENGTH, match_key
from shopbase.text import fold

_EMAIL_ADDRESS = r"\S@|@[^\s\d]|@ \S+\.[^\W\d]|\bat\W+\w+\W+dot\b"
_PHONE_OR_CARD_NUMBER = r"\d(?:[\W_]{0,3}\d){6}|[*x•]{4}\W*\d{4}"
_PERSONAL = re.compile(f"{_EMAIL_ADDRESS}|{_PHONE_OR_CARD_NUMBER}")


def is_fit_to_show(query: str) -> bool:
    """Is it short and plain, with nothing that looks like a person's address or number?"""
    return (
        len(query) <= MAX_TEXT_LENGTH
        and query.isprintable()
        and not _PERSONAL.search(fold(query))
        and bool(match_key(query))
    )
