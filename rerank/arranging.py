"""From scored candidates to the hits of one page."""

import math
from itertools import repeat

import numpy as np
from numpy.typing import NDArray

from rerank.cache import Products
from rerank.features.describing import Matrix
from rerank.features.names import FEATURES
from rerank.pages import Explanation, Hit
from rerank.rankers import Factors, Ranker


def best_first(scores: Factors) -> NDArray[np.intp]:
    """Ties keep the order of retrieval."""
    return (-scores).argsort(kind="stable")


def make_hits(
    products: Products, scores: list[float], offset: int, with_products: bool
) -> list[Hit]:
    """Products beyond the last score get 0."""
    rows, table = products.rows.tolist(), products.table
    columns = [
        map(table.ids.__getitem__, rows),
        range(offset + 1, offset + len(rows) + 1),
        [*scores, *repeat(0.0, len(rows) - len(scores))],
    ]
    if with_products:
        columns.append(map(table.json.__getitem__, rows))
    return list(map(Hit, *columns))


def explain(hits: list[Hit], ranker: Ranker, matrix: Matrix) -> None:
    """`matrix` has a column for each hit that was scored."""
    factors = ranker.factors(matrix)
    for column, values in enumerate(matrix.T.tolist()):
        hits[column].explanation = Explanation(
            {name: float(factor[column]) for name, factor in factors.items()},
            {
                name: v if math.isfinite(v) else None
                for name, v in zip(FEATURES, values, strict=False)
            },
        )
