"""How close together a query's matches stand in a title.

Places in a title are the bits of a number, so only its first PLACES terms count here.
"""

import numpy as np
from numpy.typing import NDArray

from rerank.compiling import compiled

PLACES = 60


@compiled
def proximity(slot_places: NDArray[np.int64]) -> float:
    """The share of the query's neighbouring terms that are neighbours in the title too.

    A pair in the other order, or one word apart, counts half.
    """
    found = 0.0
    for slot in range(len(slot_places) - 1):
        first, second = slot_places[slot], slot_places[slot + 1]
        if (first | first << 1) & second:
            found += 1
        elif (first << 2 | first >> 1) & second:
            found += 0.5
    return found / max(len(slot_places) - 1, 1)
