"""A hash table from product keys to rows, in one array.

Between searches the processor's caches go cold. A dict then waits on memory four times a key,
one after another; here the waits for all of a search's keys overlap.
"""

import numpy as np
from numpy.typing import NDArray

from rerank.compiling import compiled

Ints = NDArray[np.int64]

ABSENT = -1


class RowIndex:
    """Keys are fingerprints, so their low bits serve as they are. It stays under half full."""

    def __init__(self) -> None:
        self._slots, self._count = np.full((1024, 2), ABSENT), 0

    def rows(self, keys: list[int]) -> Ints:
        return _look_up(self._slots, np.array(keys, np.int64))

    def add(self, keys: Ints, rows: Ints) -> None:
        self._count += len(keys)
        if 2 * self._count > len(self._slots):
            held = self._slots[self._slots[:, 1] != ABSENT]
            grown = np.full((4 << self._count.bit_length() - 1, 2), ABSENT)
            _insert(grown, held[:, 0].copy(), held[:, 1].copy())
            self._slots = grown
        _insert(self._slots, keys, rows)


@compiled
def _look_up(slots: Ints, keys: Ints) -> Ints:
    rows = np.empty(len(keys), np.int64)
    for number, key in enumerate(keys):
        rows[number] = slots[_place(slots, key), 1]
    return rows


@compiled
def _insert(slots: Ints, keys: Ints, rows: Ints) -> None:
    for number, key in enumerate(keys):
        place = _place(slots, key)
        slots[place, 0], slots[place, 1] = key, rows[number]


@compiled
def _place(slots: Ints, key: int) -> int:
    place = key & len(slots) - 1
    while slots[place, 1] != ABSENT and slots[place, 0] != key:
        place = place + 1 & len(slots) - 1
    return place
