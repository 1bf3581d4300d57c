"""Group log lines by the logging statement that wrote them."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ruleout_agents.features.logs.failure_codes import FAILURE_PLACEHOLDERS
from ruleout_agents.features.logs.headers import detect_headers, merge_headers
from ruleout_agents.features.logs.masked_lines import RECORD_LINE_BREAK, IndexArray, mask_lines
from ruleout_agents.features.logs.masking import mask_variables
from ruleout_agents.features.logs.template_parameters import mask_parameters

WILDCARD = "<*>"
_VARIABLE_RUN_PATTERN = re.compile(r"0(?:[ \t,;:#/-]*+0)*+")


class TemplateGroups(NamedTuple):
    templates: list[str]
    """One template per pattern, sorted, with variable parts shown as `<*>`."""
    template_ids: IndexArray
    """For each line, the index of its template."""


def group_lines(lines: Iterable[str]) -> TemplateGroups:
    """Return the templates of `lines` and the template index of each line. Templates do not depend on line order."""
    digit_masked_text, line_indexes = mask_lines(lines)
    masked_lines = mask_variables(digit_masked_text)
    templates_by_line = _build_templates(sorted(set(masked_lines)))
    indexes_by_template = {template: index for index, template in enumerate(sorted(set(templates_by_line.values())))}
    return TemplateGroups(
        list(indexes_by_template),
        np.array([indexes_by_template[templates_by_line[line]] for line in masked_lines], np.uint32)[line_indexes],
    )


def _build_templates(lines: list[str]) -> dict[str, str]:
    """Return the template of each of `lines`. Lines with the same message words and header level share one."""
    headers = list(detect_headers(lines))
    messages = [line[len(header.text) :] for line, header in zip(lines, headers, strict=True)]
    keys, headers_by_key = [], defaultdict(list)
    longest_texts: dict[tuple[str, str], str] = {}
    for header, (words, text) in zip(headers, mask_parameters(messages), strict=True):
        # A message without words can only be grouped by its header.
        key = (header.level, words) if words else (header.text, text.strip()[:1])
        keys.append(key)
        headers_by_key[key].append(header)
        # The longest message shows every optional variable.
        if len(text) >= len(longest_texts.get(key, "")):
            longest_texts[key] = text
    rendered = _render_templates(
        [merge_headers(group_headers) + longest_texts[key] for key, group_headers in headers_by_key.items()]
    )
    templates = dict(zip(headers_by_key, rendered, strict=False))
    return {line: templates[key] for line, key in zip(lines, keys, strict=True)}


def _render_templates(masked_lines: list[str]) -> list[str]:
    text = _VARIABLE_RUN_PATTERN.sub(WILDCARD, "\n".join(masked_lines))
    for value, placeholder in FAILURE_PLACEHOLDERS.items():
        text = text.replace(placeholder, value)
    return [template.strip().replace(RECORD_LINE_BREAK, "\n") for template in text.split("\n")]
