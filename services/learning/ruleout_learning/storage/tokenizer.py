"""Split text into stemmed tokens for matching."""

import re
from functools import lru_cache

_WORD_PATTERN = re.compile(r"[A-Z]+(?![a-z])|[^\W\d_][^\W\d_A-Z]*|\d{3}(?!\d)")
_SUFFIX_PATTERN = re.compile(r"(?<=\w{3})(?:ations?|ated|ates?|ures?|ions?|ing|ed|es|e|(?<!s)s)$")
_STOP_WORDS = frozenset(
    re.split(
        " ",
        "a an and are as at be by do for from has have how if in into is it its not of on or our so than that the "
        "their then there this to was we were what when which will with you your",
    )
)


def tokenize_text(text: str) -> list[str]:
    """Return the stems in `text`. `CartService`, `cart-service` and `cart services` produce the same tokens."""
    return [stem for word in _WORD_PATTERN.findall(text) if (stem := _normalize_word(word))]


@lru_cache(maxsize=65_536)
def _normalize_word(word: str) -> str:
    word = word.casefold()
    return "" if word in _STOP_WORDS else _SUFFIX_PATTERN.sub("", word)
