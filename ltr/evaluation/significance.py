"""How sure a mean over queries is, and whether two rankers differ."""

import msgspec
import numpy as np
from scipy import stats

from ltr.evaluation.metrics import Floats

CONFIDENCE = 0.95
ROUNDING = 1e-9
"""Scores that are closer than this are equal."""


class Estimate(msgspec.Struct, frozen=True):
    """A mean, with its 95% interval."""

    mean: float
    low: float
    high: float


class Difference(Estimate, frozen=True):
    """The mean change from one ranker to another, on the same queries."""

    p_value: float
    is_clear: bool
    higher: int
    """The queries on which the figure rose."""
    lower: int


def estimate(scores: Floats) -> Estimate:
    """Student's interval for scores from 0 to 1, or Wilson's where each is 0 or 1."""
    mean = float(scores.mean())
    if np.isin(scores, (0, 1)).all():
        share = stats.binomtest(int(scores.sum()), len(scores))
        return Estimate(mean, *map(float, share.proportion_ci(CONFIDENCE, "wilson")))
    return Estimate(mean, *_interval(scores, floor=0))


def difference(after: Floats, before: Floats) -> Difference:
    """A two-sided paired t-test. Changes that are all alike get a sign test instead."""
    changes = np.where(abs(after - before) < ROUNDING, 0, after - before)
    higher, lower = int((changes > 0).sum()), int((changes < 0).sum())
    if np.ptp(changes) > ROUNDING:
        p_value = float(stats.ttest_1samp(changes, 0).pvalue)
    else:
        p_value = min(1.0, 2 * 0.5 ** (higher + lower))
    low, high = _interval(changes, floor=-1)
    is_clear = p_value < 1 - CONFIDENCE
    return Difference(float(changes.mean()), low, high, p_value, is_clear, higher, lower)


def standard_error(values: Floats) -> float:
    return float(values.std(ddof=1) / np.sqrt(len(values)))


def _interval(values: Floats, floor: float) -> tuple[float, float]:
    if len(values) < 2:
        return float(floor), 1.0
    margin = stats.t.ppf((1 + CONFIDENCE) / 2, len(values) - 1) * standard_error(values)
    return float(max(values.mean() - margin, floor)), float(min(values.mean() + margin, 1))
