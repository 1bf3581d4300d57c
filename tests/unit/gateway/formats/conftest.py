import gzip
import json

import pytest

from ruleout.tables import SCHEMAS
from ruleout_gateway.formats.incident_reader import read_incident


@pytest.fixture(scope="session")
def save_files(tmp_path_factory):
    """Return a function that writes files (text, bytes, a table or JSON data) to a new directory."""

    def save_files(files):
        directory = tmp_path_factory.mktemp("incident")
        for name, content in files.items():
            path = directory / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if hasattr(content, "write_parquet"):
                content.write_parquet(path)
                content = path.read_bytes()
            if isinstance(content, dict | list):
                content = json.dumps(content)
            data = content.encode() if isinstance(content, str) else content
            path.write_bytes(gzip.compress(data) if name.endswith(".gz") and data[:2] != b"\x1f\x8b" else data)
        return directory

    return save_files


@pytest.fixture(scope="session")
def read_files(save_files):
    def read_files(files):
        incident_data = read_incident(save_files(files))
        assert all(table.schema == SCHEMAS[kind] for kind, table in incident_data.tables.items())
        return incident_data

    return read_files
