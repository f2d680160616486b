"""The catalogue languages, and the Snowball stemmer of each. None means whole words."""

DEFAULT_LANGUAGE = "en"

STEMMERS: dict[str, str | None] = {
    "ar": "arabic", "bg": None, "bn": None, "ca": "catalan", "ckb": None, "cs": "czech",
    "da": "danish", "de": "german", "el": "greek", "en": "english", "es": "spanish",
    "et": "estonian", "eu": "basque", "fa": "persian", "fi": "finnish", "fr": "french",
    "ga": "irish", "gl": None, "hi": "hindi", "hu": "hungarian", "hy": "armenian",
    "id": "indonesian", "it": "italian", "ja": None, "ko": None, "lt": "lithuanian", "lv": None,
    "nb": "norwegian", "nl": "dutch", "no": "norwegian", "pl": "polish", "pt": "portuguese",
    "ro": "romanian", "ru": "russian", "sr": "serbian", "sv": "swedish", "ta": "tamil",
    "th": None, "tr": "turkish", "zh": None, "none": None,
}  # fmt: skip

# Accents go before stemming, so that they never matter. That hides some endings from a stemmer,
# which would leave `játék` and `játékok`, or `počítač` and `počítače`, with different stems.
STEMMED_TWICE = {"hu", "pt"}
LAST_LETTERS = {"cs": {"c": "k"}, "fr": {"e": ""}}


def language_code(tag: str) -> str:
    """The language of a tag such as `pt-BR` or `DE`."""
    return tag.strip().lower().replace("_", "-").partition("-")[0]
