import re

from hypothesis import example, given, settings
from hypothesis import strategies as st

from ruleout_agents.features.logs.digit_masking import mask_digit_words

TOKEN_PATTERN = re.compile(r"(?:[A-Za-z0-9_-]|(?<!P)/|\.(?=[A-Za-z0-9_./-]))+")
# The long fragments produce tokens that span several 64-bit limbs.
FRAGMENTS = st.sampled_from([*"aZ7_-./ :P\né用@`{[", "x" * 63, "y" * 64, "z" * 200, "9" * 70])


@settings(derandomize=True, max_examples=500, deadline=None)
@given(st.lists(FRAGMENTS, max_size=40).map("".join))
@example("/7")
def test_masking_replaces_exactly_the_tokens_that_contain_digits(line):
    expected = TOKEN_PATTERN.sub(lambda match: "0" if re.search("[0-9]", match[0]) else match[0], line)
    assert mask_digit_words(f"{line}\n".encode()).decode() == f"{expected}\n"
