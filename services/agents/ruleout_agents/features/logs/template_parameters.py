"""Find template parameters that look like ordinary words, by comparing messages that differ in exactly one word."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import filterfalse

from ruleout_agents.features.logs.failure_codes import FAILURE_PLACEHOLDERS
from ruleout_agents.features.logs.headers import LEVEL_NAMES_PATTERN
from ruleout_agents.features.logs.masking import OUTCOME_KEYS, VARIABLE_MASK

# All but letters, digits and the underscore. A class of all Unicode letters instead takes milliseconds to compile.
_PUNCTUATION_CHARS = r"\x00-/:-@\[-^`{-\xa9"
_WORD_PATTERN = rf"[^0{_PUNCTUATION_CHARS}]++(?:[./'-][^0{_PUNCTUATION_CHARS}]++)*+"
_find_tokens = re.compile(rf"0[0{_PUNCTUATION_CHARS}]*+|({_WORD_PATTERN})[{_PUNCTUATION_CHARS}]*+").findall
_split_on_words = re.compile(f"({_WORD_PATTERN})").split
_VARIABLE_TOKEN = ""
_MAX_ROUNDS = 4

# Minimum numbers of distinct values that make a position a parameter.
_MIN_VALUES_AFTER_KEYWORD, _MIN_VALUES_DEFAULT, _MIN_VALUES_STRICT = 2, 4, 12
_IDENTIFIER_KEYWORDS = frozenset(
    "user username account host hostname node server database db table topic queue bucket namespace tenant "  # noqa: SIM905
    "group role package file directory device interface domain name id".split()
)
_PREPOSITIONS = frozenset({"from", "to", "for", "by", "on", "at", "of", "in", "as", "via"})
# Words that state an outcome are never masked, or a failure would share the pattern of a success.
_match_outcome = re.compile(
    rf"(?i){LEVEL_NAMES_PATTERN}|fail[a-z]*|errors|[a-z.]*(?:exception|error)|time[d_]?out|refused|denied|reset|rejected|lost"
    rf"|unavailable|unreachable|invalid|unknown|killed|ok|success[a-z]*|not?|up|down|{'|'.join(FAILURE_PLACEHOLDERS.values())}"
).fullmatch
# Verbs, constants and method names distinguish statements far more often than they are parameter values.
_match_static_word = re.compile(
    r"[A-Za-z]{2,}(?:ed|ing)|(?:[\w.]+\.)?[A-Z_]{2,}|[a-z]+[A-Z]\w*|is|has|was|start|stop|open|close|begin|end|on|off"
).fullmatch
# An id, host or pod name of this form has no digit by chance if other values at its position have one.
_match_id = re.compile(r"[a-f]{6,}|[\w-]+(?:[./][\w-]+){2,}|.*-[b-df-hj-np-tv-xz]{5}").fullmatch

Tokens = tuple[str, ...]
"""The words of a message, with one `_VARIABLE_TOKEN` for each run of variables between them."""
VariantCache = dict[tuple[Tokens, ...], list[tuple[int, list[Tokens]]]]
"""Cached variant groups for all messages of one length. A round changes the messages of only a few lengths."""


def mask_parameters(messages: list[str]) -> list[tuple[str, str]]:
    """Return, for each of the masked `messages`, its constant words and its text with parameter words masked too."""
    tokens = {message: tuple(_find_tokens(message)) for message in sorted(dict.fromkeys(messages), key=len)}
    # The longest text represents all with the same tokens, because it shows every optional variable.
    texts = {key: message for message, key in tokens.items()}
    known_values: set[str] = set()
    variant_cache: VariantCache = {}
    for _ in range(_MAX_ROUNDS):
        variable_positions = _find_variable_positions(texts, known_values, variant_cache)
        if not variable_positions:
            break
        masked_tokens = {key: _mask_tokens(key, positions) for key, positions in variable_positions.items()}
        sources = {masked_tokens[key]: (key, texts.pop(key)) for key in list(texts) if key in masked_tokens}
        for new_key, (key, text) in sources.items():
            texts[new_key] = max(texts.get(new_key, ""), _mask_words(text, key, variable_positions[key]), key=len)
        tokens = {message: masked_tokens.get(key, key) for message, key in tokens.items()}
    results = {key: (" ".join(filter(None, key)), text) for key, text in texts.items() if any(key)}
    return [results.get(tokens[message]) or ("", message) for message in messages]


def _find_variable_positions(
    texts: dict[Tokens, str], known_values: set[str], variant_cache: VariantCache
) -> dict[Tokens, set[int]]:
    """Return the positions of variable words for each message that has any, and add the words to `known_values`."""
    tokens_by_length = defaultdict(list)
    for tokens in texts:
        tokens_by_length[len(tokens)].append(tokens)
    variable_positions = defaultdict(set)
    new_values = set()
    for length, group in tokens_by_length.items():
        if len(group) == 1:
            continue
        if (variant_groups := variant_cache.get(key := tuple(group))) is None:
            variant_groups = variant_cache[key] = list(_find_variants(group, 0, length))
        for position, variants in variant_groups:
            values = {tokens[position]: tokens for tokens in variants}
            example = max(values)
            before, after = variants[0][:position], variants[0][position + 1 :]
            for value in _select_parameter_values(
                before, after, set(values), _find_preceding_delimiter(example, texts[values[example]]), known_values
            ):
                new_values.add(value)
                variable_positions[values[value]].add(position)
    known_values |= new_values
    return variable_positions


def _find_variants(messages: list[Tokens], start: int, stop: int) -> Iterator[tuple[int, list[Tokens]]]:
    """Yield each position from `start` to `stop` with a group of `messages` that differ only there.

    All `messages` must be equal outside that range.
    """
    if stop - start == 1:
        yield start, messages
        return
    # Messages that differ at one position are equal in the other half.
    middle = (start + stop) // 2
    same_start, same_end = defaultdict(list), defaultdict(list)
    for tokens in messages:
        same_start[tokens[start:middle]].append(tokens)
        same_end[tokens[middle:stop]].append(tokens)
    for group in same_start.values():
        if len(group) > 1:
            yield from _find_variants(group, middle, stop)
    for group in same_end.values():
        if len(group) > 1:
            yield from _find_variants(group, start, middle)


def _find_preceding_delimiter(word: str, text: str) -> str:
    """Return the quote, equals sign or colon that precedes `word` in `text`, or an empty string."""
    return next((delimiter.strip() for delimiter in ("'", '"', "=", ":", ": ") if delimiter + word in text), "")


def _select_parameter_values(
    before: Tokens, after: Tokens, values: set[str], delimiter: str, known_values: set[str]
) -> set[str]:
    """Return those of `values`, all seen between the tokens `before` and `after`, that are parameter values."""
    context_word_count = len(before + after) - (before + after).count(_VARIABLE_TOKEN)
    if context_word_count == 0:
        return set()
    previous_word = before[-1].lower() if before else ""
    has_masked_value = _VARIABLE_TOKEN in values
    words = set(filterfalse(_match_outcome, values - {_VARIABLE_TOKEN}))
    names = set(filterfalse(_match_static_word, words))
    if len(words) >= _MIN_VALUES_STRICT and context_word_count > 1 and 2 * len(names) >= len(words):
        return words
    if previous_word in _IDENTIFIER_KEYWORDS and delimiter in ("=", "'", '"'):
        return words if len(words) + has_masked_value >= _MIN_VALUES_AFTER_KEYWORD else set()
    if len(names & known_values) >= _MIN_VALUES_AFTER_KEYWORD:
        return names
    is_quoted = delimiter in ("'", '"')
    if previous_word in OUTCOME_KEYS and (is_quoted or delimiter == "="):
        min_count = _MIN_VALUES_STRICT
    elif context_word_count == 1 or not before:
        min_count = (
            _MIN_VALUES_DEFAULT if has_masked_value or previous_word in _IDENTIFIER_KEYWORDS else _MIN_VALUES_STRICT
        )
    elif (
        previous_word in _IDENTIFIER_KEYWORDS
        or is_quoted
        or (has_masked_value and (delimiter or previous_word in _PREPOSITIONS))
    ):
        min_count = _MIN_VALUES_AFTER_KEYWORD
    else:
        min_count = _MIN_VALUES_DEFAULT - has_masked_value
    if len(names) + has_masked_value >= min_count:
        return names
    return set(filter(_match_id, names)) if has_masked_value else set()


def _mask_tokens(tokens: Tokens, positions: set[int]) -> Tokens:
    for position in sorted(positions, reverse=True):
        before, after = tokens[:position], tokens[position + 1 :]
        tokens = (
            *(before[:-1] if before[-1:] == (_VARIABLE_TOKEN,) else before),
            _VARIABLE_TOKEN,
            *after[after[:1] == (_VARIABLE_TOKEN,) :],
        )
    return tokens


def _mask_words(message: str, tokens: Tokens, positions: set[int]) -> str:
    parts = _split_on_words(message)
    for position in positions:
        parts[2 * (position - tokens[:position].count(_VARIABLE_TOKEN)) + 1] = VARIABLE_MASK
    return "".join(parts)
