"""Splits titles into words, and tells the kinds of word that shape a phrase."""

import regex

from shopbase.suggestions import UNSPACED

BREAK = ""
"""Stands for punctuation, which no phrase crosses."""
MAX_WORD_LENGTH = 40
MAX_ABBREVIATION_LENGTH = 3

_PIECE = regex.compile(
    r"([\p{L}\p{N}][\p{L}\p{M}\p{N}]*(?:(?:[-'’&+.]|(?<=\d)[,/](?=\d))[\p{L}\p{M}\p{N}]+)*"
    r"(?:(?<=\d)[\"”″'%°]|[+#]+)?|^&$)|[®™©]|(.)"
)
_NUMBER = regex.compile(r"\p{N}+(?:[-.,/x×]\p{N}+)*")
is_number = _NUMBER.fullmatch
is_unspaced = regex.compile(f"[{UNSPACED}]").search

# Articles, prepositions and conjunctions. Lists made for prose would also take `top` and `light`.
# Feeds mix languages, so only those that name a product in some other language depend on it.
_CONNECTORS = """
    & x w a an and at by for from in including into of on or per the to with without
    au aux avec de des du en et la le les ou pour sans sur un une à
    aus bei bis das der für im mit oder ohne und von zum zur
    con del el las los para por y da di della e il com em sem uma
    een het voor zonder och för med til till og uden uten
    az egy és vagy bez dla na nebo ze și pentru cu ile için ve
    без в для и из к на по с από για και με
"""
_OWN_CONNECTORS = {
    "cs": "do k ke o od po pro s se u v ve z",
    "da": "af i på",
    "de": "am auf dem den die ein eine zu",
    "es": "al o sin una",
    "fi": "ja tai",
    "it": "al alla dei delle gli i o senza su",
    "nb": "av i på",
    "nl": "met op van",
    "no": "av i på",
    "pl": "do i o od z",
    "pt": "as do dos no o os",
    "ro": "din pe",
    "sv": "av i på",
}
_UNITS = """
    in in. inch inches ft foot feet yd mm cm m km sq cu mil gauge
    mg g kg oz lb lbs ton ml cl dl l fl qt gal gallon liter litre
    v volt volts w watt watts kw amp ah mah hp btu psi rpm hz mhz ghz mp mb gb tb
    pack pk piece pieces pc pcs ct count ks db stk stück zoll pouces
"""
UNITS = frozenset(_UNITS.split())
COLLECTIVES = frozenset({"assembly", "bundle", "combo", "kit", "set", "system"})
"""These name a thing only with the word before them."""


def connectors(language: str) -> frozenset[str]:
    """The words with which no phrase starts or ends."""
    return frozenset(f"{_CONNECTORS} {_OWN_CONNECTORS.get(language, '')}".split())


def split_chunk(chunk: str) -> list[str]:
    """The words and breaks of text that holds no space."""
    if chunk.isalnum() and len(chunk) <= MAX_WORD_LENGTH:
        return [chunk]
    if chunk == "in.":  # Without its dot, it would read as the preposition.
        return [chunk]
    if chunk.endswith(".") and (chunk[:-1] in UNITS or len(chunk) <= MAX_ABBREVIATION_LENGTH + 1):
        chunk = chunk[:-1] or chunk
    words: list[str] = []
    for word, mark in _PIECE.findall(chunk):
        if len(word) > MAX_WORD_LENGTH:
            words += [BREAK, word[:MAX_WORD_LENGTH], BREAK] if is_unspaced(word) else [BREAK]
        elif word or mark:
            words.append(word)
    return words
