"""Terms that stand for a whole model number or size, however it is written."""

import re
from collections.abc import Iterator

from shopbase.text import MAX_TERM_LENGTH, fold

MIN_CODE_LENGTH = 4
MAX_SIZE_GAP = 3
"""Between a number and the `x` stand at most a unit and a letter, as in `2 in. W x 4 in. H`."""

_PUNCTUATION = re.compile(r"[\W_]+")


def model_code(text: str) -> str | None:
    """`DSC-W800` and `dsc w800` both give `#dscw800`."""
    code = _PUNCTUATION.sub("", fold(text))
    is_code = MIN_CODE_LENGTH <= len(code) <= MAX_TERM_LENGTH and not code.isalpha()
    return f"#{code}" if is_code else None


def size_codes(terms: list[str]) -> Iterator[tuple[int, int, str]]:
    """`2x4` and `2 in. x 4 in.` both give `#2*4`. With each code come its first and end term."""
    for cross in range(1, len(terms) - 1):
        if terms[cross] == "x" and terms[cross + 1][0].isdigit():
            before = range(cross - 1, max(cross - MAX_SIZE_GAP, 0) - 1, -1)
            if (first := next((n for n in before if terms[n][0].isdigit()), None)) is not None:
                yield first, cross + 2, f"#{terms[first]}*{terms[cross + 1]}"
