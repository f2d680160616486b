"""A logistic model on a few features, as plain arrays."""

import math
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from rerank.compiling import compiled

# The columns of `shapes`.
IS_LOG, LOW, HIGH, MISSING = range(4)


class Logistic(NamedTuple):
    """Each input is a feature, or its log, held between two bounds. Inputs that take adjoining
    ranges of one feature give a piecewise-linear curve."""

    features: NDArray[np.int64]
    shapes: NDArray[np.float64]
    weights: NDArray[np.float64]
    """One for each input, then the intercept."""

    @classmethod
    def constant(cls, logit: float) -> Self:
        return cls(np.empty(0, np.int64), np.empty((0, 4)), np.array([logit]))

    def inputs(self, matrix: NDArray[np.float32]) -> NDArray[np.float64]:
        return _inputs(matrix, self.features, self.shapes)

    def probabilities(
        self, matrix: NDArray[np.float32], offsets: NDArray[np.float64]
    ) -> NDArray[np.float64]:
        """`offsets` are added to the logits."""
        return _probabilities(self.inputs(matrix), self.weights, offsets)


@compiled
def _probabilities(
    inputs: NDArray[np.float64], weights: NDArray[np.float64], offsets: NDArray[np.float64]
) -> NDArray[np.float64]:
    chances = np.empty(len(offsets))
    for column, offset in enumerate(offsets):
        logit = offset + weights[-1]
        for number in range(len(inputs)):
            logit += weights[number] * inputs[number, column]
        chances[column] = 1 / (1 + math.exp(-logit))
    return chances


@compiled
def _inputs(
    matrix: NDArray[np.float32], features: NDArray[np.int64], shapes: NDArray[np.float64]
) -> NDArray[np.float64]:
    inputs = np.empty((len(features), matrix.shape[1]))
    for number, feature in enumerate(features):
        shape = shapes[number]
        for column in range(matrix.shape[1]):
            value = float(matrix[feature, column])
            if math.isnan(value):
                inputs[number, column] = shape[MISSING]
            else:
                value = math.log(max(value, 1e-9)) if shape[IS_LOG] else value
                inputs[number, column] = min(max(value, shape[LOW]), shape[HIGH])
    return inputs
