import re
from itertools import pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

from ruleout_gateway.formats.limits import MAX_LINE_LENGTH
from ruleout_gateway.formats.logs.physical_lines import split_physical_lines

TEXTS = st.lists(st.sampled_from(["a", "é", " ", "\xa0", "\n", "\r", "\r\n", "\x0c", "\x1b[31m"]), max_size=20)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(TEXTS.map("".join), st.lists(st.integers(0, 40), max_size=4))
def test_line_splitting_is_independent_of_block_boundaries(text, split_offsets):
    line_pattern = r"[^\n]*\n|[^\n]+" if "\n" in text else r"[^\r]*\r|[^\r]+"
    expected = [
        raw_line.rstrip("\r\n").replace("\xa0", " ").replace("\x1b[31m", "")
        for raw_line in re.findall(line_pattern, text)
    ]
    blocks = [text[start:stop] for start, stop in pairwise([0, *sorted(split_offsets), None])]
    assert split_physical_lines(blocks).to_list() == expected


def test_line_splitting_preserves_all_lines_of_multi_megabyte_text():
    lines = [f"{n} {'é' * (n % 300)}" for n in range(20_000)]
    lines[7000] = "x" * (MAX_LINE_LENGTH - len("\r"))
    assert split_physical_lines(["\r\n".join(lines)]).to_list() == lines
