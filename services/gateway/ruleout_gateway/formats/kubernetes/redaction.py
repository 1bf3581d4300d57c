"""Redact Kubernetes objects and other JSON, where a field identifies a secret more reliably than its text does."""

import json
import re
from contextlib import suppress
from functools import lru_cache
from typing import Any

from ruleout.redaction import MASK, NumberedMasks, can_be_sensitive_field, is_secret_name, is_sensitive_field, redact
from ruleout_gateway.formats import limits

_NON_SECRET_PATTERN = re.compile(r"(?i)|true|false|yes|no|\$\(\w+\)|\$\{\w+\}|\[redacted(?::\d+)?\]")
_LABEL_FIELDS = {"labels", "matchLabels", "selector", "nodeSelector"}
_SAFE_ANNOTATION_PREFIXES = ("kubernetes.io/service-account.", "cert-manager.io/", "meta.helm.sh/")
# Outside ConfigMap data, fields such as `auth-secret` hold the name of a Secret.
_SECRET_REFERENCE_PATTERN = re.compile(r"(?i)(?<!client)(?<!client[_-])(?<!jwt)(?<!shared)secret$|credentials?$")
_ARGUMENT_SEPARATOR = "\v"
_COOKIE_FIELDS = {"cookie", "cookies"}
_MIN_CARD_NUMBER = 10**12


class ObjectRedactor:
    """Replaces each distinct secret of one incident with a numbered mask, so that analyzers can compare passwords."""

    def __init__(self) -> None:
        self.masks = NumberedMasks()
        self._text_cache: dict[str, str] = {}

    def redact_value(self, value: Any, field: str = "", depth: int = 1) -> Any:
        """Return a copy of `value` without secrets. `field` is the key under which `value` is stored, if any."""
        if isinstance(value, str):
            return self._text_cache.get(value) or self._redact_text(value, depth)
        if isinstance(value, dict | list):
            limits.check_count(depth, limits.MAX_NESTING_DEPTH, "levels of nesting")
            return (
                self._redact_mapping(value, field, depth)
                if isinstance(value, dict)
                else self._redact_list(value, field, depth)
            )
        if type(value) is int and value >= _MIN_CARD_NUMBER:
            redacted_text = redact(f"{field}={value}", self.masks.mask_value).rpartition("=")[2]
            return value if redacted_text.isdigit() else redacted_text
        return value

    def _mask_scalar(self, value: Any) -> Any:
        is_secret = type(value) in (str, int, float) and not _NON_SECRET_PATTERN.fullmatch(str(value))
        return self.masks.mask_value(str(value)) if is_secret else value

    def _mask_named_value(self, name: str, value: Any) -> Any:
        """Mask `value`, or each item of it, if `name` marks it as sensitive."""
        if isinstance(value, list):
            return [item if isinstance(item, list) else self._mask_named_value(name, item) for item in value]
        if isinstance(value, dict) or not is_sensitive_field(name, str(value)):
            return value
        return self._mask_scalar(value)

    def _redact_text(self, text: str, depth: int) -> str:
        result = text
        if text.startswith("{"):
            # Annotations such as last-applied-configuration hold a whole object.
            with suppress(ValueError):
                embedded = json.loads(text)
                redacted = self.redact_value(embedded, "data", depth + 1)
                result = text if redacted == embedded else json.dumps(redacted, separators=(",", ":"))
        self._text_cache[text] = redact(result, self.masks.mask_value)
        return self._text_cache[text]

    def _redact_mapping(self, mapping: dict[str, Any], field: str, depth: int) -> dict[str, Any]:
        if mapping.get("kind") == "Secret":
            mapping = _mask_secret_data(mapping)
        elif field == "binaryData":
            return dict.fromkeys(mapping, MASK)
        elif field.lower() in _COOKIE_FIELDS:
            names = ["value"] if "value" in mapping else list(mapping)
            mapping = mapping | {name: self._mask_scalar(mapping[name]) for name in names}
        elif "value" in mapping:
            name = str(mapping.get("name", mapping.get("key")))
            mapping = mapping | {"value": self._mask_named_value(name, mapping["value"])}
        redacted = {}
        for key, value in mapping.items():
            if field not in _LABEL_FIELDS and _can_mark_value(key, field == "data"):
                value = self._mask_named_value(key, value)
            redacted[self.redact_value(key, depth=depth)] = self.redact_value(value, key, depth + 1)
        return redacted

    def _redact_list(self, items: list[Any], field: str, depth: int) -> list[Any]:
        if field in ("command", "args") and all(isinstance(item, str) for item in items):
            items = self._redact_arguments(items)
        elif "header" in field.lower():
            items = [self._mask_header_pair(item) for item in items]
        return [self.redact_value(item, field, depth + 1) for item in items]

    def _mask_header_pair(self, item: Any) -> Any:
        match item:
            case [str(name), value]:
                return [name, self._mask_named_value(name, value)]
        return item

    def _redact_arguments(self, arguments: list[str]) -> list[str]:
        """Redact a command line. A flag's value may be the next argument, which is masked whole, including spaces."""
        arguments = list(arguments)
        for index, argument in enumerate(arguments):
            flag, equals, value = argument.partition("=")
            if re.fullmatch(r"--?[\w.-]+", flag) and is_secret_name(flag.replace("-", "_")):
                if equals:
                    arguments[index] = f"{flag}={self._mask_scalar(value)}"
                elif index + 1 < len(arguments) and not arguments[index + 1].startswith("-"):
                    arguments[index + 1] = self._mask_scalar(arguments[index + 1])
        redacted_arguments = redact(_ARGUMENT_SEPARATOR.join(arguments), self.masks.mask_value).split(
            _ARGUMENT_SEPARATOR
        )
        return redacted_arguments if len(redacted_arguments) == len(arguments) else arguments


@lru_cache(maxsize=4096)
def _can_mark_value(key: str, is_in_data: bool) -> bool:
    return can_be_sensitive_field(key) and (is_in_data or not _SECRET_REFERENCE_PATTERN.search(key))


def _mask_secret_data(secret: dict[str, Any]) -> dict[str, Any]:
    """Return a copy of the Secret `secret` that keeps its name, type and keys but masks its values."""
    redacted = dict(secret)
    for field in ("data", "stringData"):
        if field in secret:
            redacted[field] = dict.fromkeys(secret[field], MASK) if isinstance(secret[field], dict) else None
    metadata = secret.get("metadata")
    if isinstance(metadata, dict) and isinstance(annotations := metadata.get("annotations"), dict):
        masked_annotations = {
            key: value if key.startswith(_SAFE_ANNOTATION_PREFIXES) else MASK for key, value in annotations.items()
        }
        redacted["metadata"] = metadata | {"annotations": masked_annotations}
    return redacted
