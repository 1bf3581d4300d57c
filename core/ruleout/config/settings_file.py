"""Read `ruleout.yaml`, and find files that were probably meant to be it."""

from collections.abc import Hashable
from pathlib import Path
from typing import Any

import yaml
from pydantic_settings import YamlConfigSettingsSource

from ruleout.errors import InputError

SETTINGS_FILENAME = "ruleout.yaml"
_MISNAMED_FILENAMES = (
    *("ruleout.yml", "ruleout.yaml.txt", "ruleout.json", "ruleout.toml", ".ruleout.yaml", ".ruleout.yml"),
    *("Ruleout.yaml", "ruleout.YAML"),
)
_MERGE_TAG = "tag:yaml.org,2002:merge"


class _UniqueKeyLoader(yaml.SafeLoader):
    """Rejects a repeated key, whose first value PyYAML would discard."""

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        line_by_key: dict[Hashable, int] = {}
        for key_node, _ in node.value:
            if isinstance(key_node, yaml.ScalarNode) and key_node.tag != _MERGE_TAG:
                key, line = key_node.value, key_node.start_mark.line + 1
                if key in line_by_key:
                    raise InputError(
                        f"{SETTINGS_FILENAME}: the key {key} at line {line} repeats line {line_by_key[key]}; merge them"
                    )
                line_by_key[key] = line
        return node


class SettingsFileSource(YamlConfigSettingsSource):
    def _read_file(self, file_path: Any) -> dict[str, Any]:
        return yaml.load(file_path.read_text("utf-8-sig"), _UniqueKeyLoader) or {}


def check_filenames(directory: Path) -> list[str]:
    """Return a warning for each file in `directory` whose name resembles SETTINGS_FILENAME."""
    settings_path = directory / SETTINGS_FILENAME
    return [
        f"{path.name} is not read; the settings file is {SETTINGS_FILENAME}"
        for path in map(directory.joinpath, _MISNAMED_FILENAMES)
        if path.is_file() and not (settings_path.exists() and path.samefile(settings_path))
    ]
