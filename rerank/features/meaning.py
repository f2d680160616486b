"""How near a product's embedding is to the query's."""

import math

import numpy as np
from numpy.typing import NDArray

from rerank.compiling import compiled
from rerank.features.names import ROW, Matrix
from rerank.table import PATHS_END, VECTOR_END

SIMILARITY = ROW["similarity"]


@compiled
def describe_meaning(
    out: Matrix,
    rows: NDArray[np.int64],
    places: NDArray[np.int64],
    tokens: NDArray[np.uint32],
    query: NDArray[np.float32],
) -> None:
    """The cosine, in whole numbers so that the loop vectorises. `query` has unit length."""
    scale = 2**14
    whole = (query * scale).astype(np.int32)
    for column, row in enumerate(rows):
        vector = tokens[places[row, PATHS_END] : places[row, VECTOR_END]].view(np.int8)
        if 0 <= len(vector) - len(query) < 4:
            dot = square = 0
            for axis in range(len(query)):
                dot += whole[axis] * vector[axis]
                square += vector[axis] * vector[axis]
            out[SIMILARITY, column] = dot / scale / math.sqrt(square)
