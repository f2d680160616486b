"""A shopper's words as terms."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from shopbase.text import analyzer_for, fingerprint, hash_terms

MAX_TERMS = 64

# Dropped from queries, not from products: alone they would match much of the catalogue.
STOP_WORDS = {
    "de": "der die das ein eine und für mit von",
    "en": "a an and the for with of to in on by or",
    "es": "el la los las un una y de para con en",
    "fr": "le la les un une et de des du pour avec en d l",
    "it": "il lo la le un una e di da per con in",
    "nl": "de het een en van voor met",
    "pt": "o a os as um uma e de do da para com em",
}


@dataclass(slots=True)
class Query:
    text: str
    terms: list[str]
    """Distinct, in the order typed."""
    hashes: NDArray[np.uint32]
    key: int
    """The same for every spelling that gives the same terms."""

    @property
    def is_blank(self) -> bool:
        return not self.text.strip()


def understand(text: str, language: str) -> Query:
    terms = list(dict.fromkeys(analyzer_for(language).analyse(text).split()))
    stop_terms = _stop_terms(language)
    terms = ([term for term in terms if term not in stop_terms] or terms)[:MAX_TERMS]
    joined = " ".join(terms).encode()
    return Query(text, terms, hash_terms(joined.split()), fingerprint(joined))


@cache
def _stop_terms(language: str) -> frozenset[str]:
    return frozenset(analyzer_for(language).analyse(STOP_WORDS.get(language, "")).split())
