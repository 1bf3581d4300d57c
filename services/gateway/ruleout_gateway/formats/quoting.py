"""Quote names from alerts so that they remain values in PromQL, LogQL and TraceQL."""

import json
import re
from collections.abc import Iterable
from typing import Annotated

from pydantic import Field

LabelName = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]

NAMESPACE_LABELS = (
    "destination_workload_namespace",
    "k8s_namespace_name",
    "exported_namespace",
    "namespace",
    "kubernetes_namespace",
)
CLUSTER_LABELS = ("cluster", "k8s_cluster_name")
_METACHARACTER_PATTERN = re.compile(r"[\\.+*?()|\[\]{}^$]")


def quote_string(text: str) -> str:
    """Return `text` as a string literal. All three languages accept Go strings, a superset of JSON strings."""
    return json.dumps(text, ensure_ascii=False)


def build_alternation(names: Iterable[str]) -> str:
    """Return an RE2 pattern that matches exactly `names`."""
    return "|".join(_METACHARACTER_PATTERN.sub(r"\\\g<0>", name) for name in names)


def build_component_matcher(label: str, components: Iterable[str]) -> str:
    """Return a matcher for `components`, allowing for the prefixes and suffixes that values of `label` have."""
    pattern = build_alternation(components)
    if "pod" in label:
        pattern = f"({pattern})(-[a-z0-9]{{6,10}}-[a-z0-9]{{5}}|-[b-z2-9]{{5}}|-[0-9]+)?"
    elif label.endswith("job"):
        pattern = f"(.*/)?({pattern})"
    elif label == "instance":
        pattern = f"({pattern})(:[0-9]+)?"
    return f"{label}=~{quote_string(pattern)}"


def build_scope_matchers(labels: Iterable[str], candidates: Iterable[str], value: str | None) -> list[str]:
    """Return a matcher for `value` on the first of `candidates` in `labels`, if any.

    It also matches an absent label.
    """
    label = next((candidate for candidate in candidates if candidate in set(labels)), None)
    return [f"{label}=~{quote_string(build_alternation([value]) + '|')}"] if label and value else []
