"""Tells what a product is for from what it is: a `laptop bag` is not a laptop."""

from functools import cache

from shopbase.text import analyzer_for
from shopbase.words import WORDS, Words

REACH = 3
"""`laptop carrying case` is for laptops; a word further before `case` is probably not."""


class AccessoryWords:
    def __init__(self, language: str) -> None:
        words, analyse = WORDS.get(language, Words()), analyzer_for(language).analyse
        self.nouns = frozenset(analyse(words.accessories).split())
        self._fits = frozenset(analyse(words.fits).split())
        self._includes = frozenset(analyse(words.includes).split()) - self._fits
        self._signs = self.nouns | self._fits

    def made_for(self, title_terms: list[str]) -> str:
        """The terms just before an accessory noun, and those that only come after `for`."""
        if self._signs.isdisjoint(title_terms):
            return ""
        found: list[str] = []
        for place, term in enumerate(title_terms):
            if term in self._includes:
                break
            if term in self._fits:
                own = set(title_terms[: place + 1])
                found += [later for later in title_terms[place:] if later not in own]
                break
            if term in self.nouns:
                found += title_terms[max(place - REACH, 0) : place]
        return " ".join(found)


accessory_words = cache(AccessoryWords)
