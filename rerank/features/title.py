"""What the order of a title's words says: how close the matches stand, and what the product is.

Places in a title are the bits of a number, so only its first PLACES terms count here.
"""

import numpy as np
from numpy.typing import NDArray

from rerank.compiling import compiled

PLACES = 60
ACCESSORY_REACH = 3
"""`laptop carrying case` names an accessory; a `case` further on is probably a detail."""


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


@compiled
def is_accessory(
    title: NDArray[np.uint32],
    slot_places: NDArray[np.int64],
    fits: NDArray[np.uint32],
    includes: NDArray[np.uint32],
    accessories: NDArray[np.uint32],
) -> bool:
    """Whether the title names something for the thing sought: `laptop bag`, `bag for laptops`."""
    matched = 0
    for places in slot_places:
        matched |= places
    since_match, has_match = PLACES, False
    for place in range(min(len(title), PLACES) if matched else 0):
        if matched >> place & 1:
            since_match, has_match = 0, True
        elif holds(includes, title[place]):
            return False
        elif holds(fits, title[place]):
            return not has_match
        else:
            since_match += 1
            if since_match <= ACCESSORY_REACH and holds(accessories, title[place]):
                return True
    return False


@compiled
def holds(terms: NDArray[np.uint32], term: int) -> bool:
    found = False
    for place in range(len(terms)):
        found |= terms[place] == term
    return found
