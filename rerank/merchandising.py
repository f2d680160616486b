"""A shop's rules and synonyms: how they are stored, and what the rules ask of one search."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta
from itertools import combinations
from typing import Annotated, Literal, Self

import msgspec
import numpy as np
from msgspec import Meta

from rerank.query.record import Query
from rerank.requests import MAX_QUERY_LENGTH, Filters, Name, ProductId, is_unset
from shopbase.errors import FormatError
from shopbase.store import Head, Store

MERCHANDISING = ("merchandising", "live")
MAX_PINS = 10

Terms = tuple[str, ...]
Moment = Annotated[str, Meta(max_length=64, description="An ISO date or time; UTC unless it says.")]


class Rule(msgspec.Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    name: Name
    queries: Annotated[
        list[Annotated[str, Meta(max_length=MAX_QUERY_LENGTH)]], Meta(max_length=100)
    ] = []
    """With none, the rule holds for every search."""
    match: Literal["is", "contains"] = "is"
    starts: Moment | None = None
    ends: Moment | None = None
    """A date alone includes that whole day."""
    pin: Annotated[list[ProductId], Meta(max_length=MAX_PINS)] = []
    position: Annotated[int, Meta(ge=1, le=100)] = 1
    """Where the first pinned product stands. The others follow it."""
    hide: Annotated[list[ProductId], Meta(max_length=10_000)] = []
    """Product or group ids."""
    boost: Filters = {}
    factor: Annotated[float, Meta(ge=0.01, le=100)] = 2
    bury: Filters = {}
    redirect: (
        Annotated[str, Meta(max_length=2000, pattern=r"^(https?://|/(?![/\\]))\S*\Z")] | None
    ) = None

    def __post_init__(self) -> None:
        if not (self.pin or self.hide or self.boost or self.bury or self.redirect):
            raise ValueError("a rule needs one of pin, hide, boost, bury and redirect")
        if any(map(is_unset, (*self.boost.values(), *self.bury.values()))):
            raise ValueError("a filter with no values would take in every product")
        if self.redirect and not self.queries:
            raise ValueError("a redirect needs the queries that it is for")
        start, end = self.period()
        if start >= end:
            raise ValueError("a rule must end after it starts")

    def period(self) -> tuple[float, float]:
        return (
            _seconds(self.starts, timedelta()) if self.starts else -np.inf,
            _seconds(self.ends, timedelta(days=1)) if self.ends else np.inf,
        )


class Merchandising(msgspec.Struct):
    rules: list[Rule] = []
    synonyms: list[str] = []

    def save(self, store: Store) -> None:
        """As an array, so that watching for a change does not fetch it all."""
        store.put(
            *MERCHANDISING, None, {"json": np.frombuffer(msgspec.json.encode(self), np.uint8)}
        )

    @classmethod
    def load(cls, store: Store, head: Head | None) -> Self:
        if not head:
            return cls()
        head.record(type(None))
        try:
            return msgspec.json.decode(store.arrays(head)["json"].tobytes(), type=cls)
        except msgspec.DecodeError as error:
            raise FormatError(f"{head} cannot be read: {error}. Upgrade shoprank.") from None


@dataclass(slots=True)
class Effects:
    """What the rules in force ask of one search."""

    pins: dict[str, int] = field(default_factory=dict)
    hidden: list[str] = field(default_factory=list)
    boosts: list[tuple[Filters, float]] = field(default_factory=list)
    buried: list[Filters] = field(default_factory=list)
    redirect: str | None = None


NO_EFFECTS = Effects()


class RuleBook:
    """Finds a query's rules by its terms, so plurals, case and accents do not matter."""

    def __init__(self, rules: list[Rule], terms_of: Callable[[str], Terms]) -> None:
        self._rules = [(rule, *rule.period()) for rule in rules]
        self._numbers: defaultdict[tuple[str, Terms], list[int]] = defaultdict(list)
        for number, rule in enumerate(rules):
            for text in rule.queries:
                self._numbers[rule.match, terms_of(text) or _symbols(text)].append(number)
            if not rule.queries:
                self._numbers["contains", ()].append(number)

    def effects(self, query: Query, now: float) -> Effects:
        """Where rules disagree on a pin or a redirect, the first by name wins."""
        if not self._rules:
            return NO_EFFECTS
        keys: set[tuple[str, Terms]] = {("contains", ())}
        # A word that is corrected by splitting it has two terms in its slot.
        spellings = {tuple(query.typed), tuple(" ".join(query.meant).split())}
        for terms in spellings if query.typed else [_symbols(query.text)]:
            spans = combinations(range(len(terms) + 1), 2)
            keys |= {("is", terms), *(("contains", terms[start:end]) for start, end in spans)}
        effects = Effects()
        for number in sorted({number for key in keys for number in self._numbers.get(key, ())}):
            rule, start, end = self._rules[number]
            if start <= now < end:
                effects.pins = {p: n for n, p in enumerate(rule.pin, rule.position)} | effects.pins
                effects.hidden += rule.hide
                effects.boosts += [(rule.boost, rule.factor)] if rule.boost else []
                effects.buried += [rule.bury] if rule.bury else []
                effects.redirect = effects.redirect or rule.redirect
        for product_id in effects.hidden if effects.pins else ():
            effects.pins.pop(product_id, None)
        return effects


def _symbols(text: str) -> Terms:
    """What stands for a query without terms. `*` and no query at all are both browsing."""
    return (text.strip() or "*",)


def _seconds(moment: str, after_midnight: timedelta) -> float:
    try:
        when = datetime.combine(date.fromisoformat(moment), time()) + after_midnight
    except (ValueError, OverflowError):
        when = datetime.fromisoformat(moment)
    return when.replace(tzinfo=when.tzinfo or UTC).timestamp()
