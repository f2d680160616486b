"""Graded judgments: how well a product answers a query."""

from collections.abc import Callable, Iterable
from contextlib import closing
from typing import Any

from loaders.feeds.fields import identifier
from loaders.feeds.inputs import Rows, open_inputs
from loaders.feeds.names import aliases
from loaders.feeds.text import as_text, tidy
from loaders.files.columns import known_names, list_columns, match_columns
from loaders.files.numbers import NumberParser
from loaders.files.problems import NoProblems, shown
from loaders.files.values import AmbiguousValueError
from shopbase.errors import InputError

_NUMBERS = NumberParser()
_NAMES = aliases(
    query="query_text search_term search_query user_query keywords keyword term q",
    product_id="doc_id document_id item_id object_id product_uid sku product doc id",
    grade="rating relevance relevance_grade judgment judgement label score gain",
)


def read_judgments(source: Any) -> dict[str, dict[str, float]]:
    """Query -> product id -> grade, from a path, several, '-', a DataFrame or dicts.

    A pair that is graded more than once, as by several raters, gets the mean. A row that cannot
    be read is an error, since a score on part of the judgments would mislead.
    """
    grades: dict[str, dict[str, list[float]]] = {}
    with closing(open_inputs(source, known_names(_NAMES), "the judgments")) as inputs:
        for rows in inputs:
            for query, product_id, grade in _judgments(rows):
                grades.setdefault(query, {}).setdefault(product_id, []).append(grade)
    if not grades:
        raise InputError("There are no judgments. Give rows of query, product_id and grade.")
    return {
        query: {product_id: sum(given) / len(given) for product_id, given in products.items()}
        for query, products in grades.items()
    }


def _judgments(rows: Rows) -> Iterable[tuple[str, str, float]]:
    columns = match_columns(rows.name, rows.columns, _NAMES)
    if missing := [field for field in _NAMES if field not in columns]:
        raise InputError(
            f"{rows.name} has no column for {' or '.join(missing)}. {list_columns(rows.columns)} "
            "Name the columns query, product_id and grade."
        )
    readers: dict[str, Callable[[Any], Any]] = {
        "query": _query,
        "product_id": identifier,
        "grade": _grade,
    }
    problems = NoProblems()
    for row, record in rows.read(problems):
        values: list[Any] = []
        for field, read in readers.items():
            try:
                values.append(read(record.get(columns[field])))
            except ValueError as error:
                problems.add(rows.name, row, f"{columns[field]}: {error}")
            if values[-1] is None:
                problems.add(rows.name, row, f"it has no {field}; complete or remove it")
        yield values[0], values[1], values[2]


def _query(value: Any) -> str | None:
    return tidy(as_text(value)) or None


def _grade(value: Any) -> float | None:
    try:
        grade = _NUMBERS.parse(value)
    except AmbiguousValueError:  # No scale runs into the thousands: 1.667 is a fraction.
        grade = _NUMBERS.parse(f"{value.strip()}0")
    if grade is not None and grade < 0:
        raise ValueError(f"{shown(value)} is below zero; grades start at 0 for irrelevant")
    return grade
