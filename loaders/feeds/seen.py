"""The ids met so far, in 12 to 24 bytes each."""

from array import array


class SeenIds:
    """An open-addressed table of 64-bit hashes.

    Among a million ids, two share a hash in about one feed of 40 million; the later row would
    then be reported as a repeat, not lost in silence.
    """

    def __init__(self) -> None:
        self._slots = array("q", [0]) * 1024
        self._room = 700

    def add(self, id: str) -> bool:
        """Whether the id is new."""
        return self._insert(hash(id) or 1)

    def _insert(self, code: int) -> bool:
        slots = self._slots
        mask = len(slots) - 1
        place = code & mask
        while held := slots[place]:
            if held == code:
                return False
            place = (place + 1) & mask
        slots[place] = code
        self._room -= 1
        if not self._room:
            self._slots = array("q", [0]) * (2 * len(slots))
            self._room = len(self._slots) * 7 // 10
            for held in filter(None, slots):
                self._insert(held)
        return True
