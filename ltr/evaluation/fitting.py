"""Coordinate ascent that moves a setting only on evidence, so that few queries change little."""

from collections.abc import Callable, Sequence

from ltr.evaluation.metrics import Floats
from ltr.evaluation.parameters import Parameter
from ltr.evaluation.significance import ROUNDING, standard_error
from shopbase.settings import RankingSettings

Objective = Callable[[RankingSettings], Floats]
"""Each training query's score under some settings."""

STANDARD_ERRORS = 1.0
"""A move counts for its mean gain less this many standard errors."""


def fit(
    objective: Objective, settings: RankingSettings, parameters: Sequence[Parameter], rounds: int
) -> RankingSettings:
    """Each round tries every parameter alone, then adds the best moves one by one.

    The first round's trials are the same for any queries, so folds share them. Later rounds go
    on only with the parameters that moved, and the last of several takes smaller steps.
    """
    moved = list(parameters)
    for number in range(rounds):
        start, fine = settings, 0 < number == rounds - 1
        moves = []
        for parameter in moved:
            gains = {
                value: _sure_gain(objective, parameter.set(start, value), start)
                for value in parameter.alternatives(start, fine)
            }
            if gains and gains[best := max(gains, key=gains.__getitem__)] > ROUNDING:
                moves.append((gains[best], parameter, best))
        for _, parameter, value in sorted(moves, key=lambda move: -move[0]):
            if _sure_gain(objective, trial := parameter.set(settings, value), settings) > ROUNDING:
                settings = trial
        if not number:
            moved = [p for p in parameters if p.value(settings) != p.value(start)]
    return settings


def _sure_gain(objective: Objective, trial: RankingSettings, held: RankingSettings) -> float:
    gains = objective(trial) - objective(held)
    return float(gains.mean()) - STANDARD_ERRORS * standard_error(gains)
