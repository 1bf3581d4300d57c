"""Input size limits. Each is far above real use, and docs/inputs.md lists them."""

from ruleout.model.incident import DataKind
from ruleout_gateway.formats.input_file import FileError

MIB = 2**20

MAX_FILE_BYTES = 1024 * MIB
"""Applies to one file, after gzip or Parquet decompression."""
MAX_JSON_OBJECTS_BYTES = 256 * MIB
"""Applies to JSON that is decoded into Python objects: Kubernetes objects, and tables with one object per row."""
MAX_YAML_BYTES = 64 * MIB
MAX_INCIDENT_JSON_BYTES = MIB
MAX_YAML_ALIAS_BYTES = 16 * MIB
"""Applies to the total expanded size of one file's aliases."""
MAX_LINE_COUNT = 20_000_000
"""Applies to one log file."""
MAX_LINE_LENGTH = MIB
"""In characters. The excess of a longer log line, CSV cell or string in a JSON table is discarded while it is read."""
MAX_MESSAGE_LENGTH = 16_000
"""In characters. Applies to the stored text of one log line or table cell."""
MAX_CSV_ROW_LENGTH = 32 * MIB
MAX_NESTING_DEPTH = 100
MAX_COLUMN_COUNT = 50_000
MAX_CELL_COUNT = 100_000_000
MAX_FILE_COUNT = 20_000
MAX_DIRECTORY_DEPTH = 8
MAX_ROWS_BY_KIND = {
    DataKind.METRICS: 20_000_000,
    DataKind.LOGS: 5_000_000,
    DataKind.SPANS: 5_000_000,
    DataKind.TOPOLOGY: 1_000_000,
    DataKind.CHANGES: 1_000_000,
    DataKind.IDENTITIES: 1_000_000,
    DataKind.KUBERNETES: 500_000,
}
"""Applies to one incident, summed over its files."""


def check_count(count: int, limit: int, unit: str) -> None:
    if count > limit:
        raise FileError(f"has more than the limit of {limit:,} {unit}")


def check_size(size: int, limit: int) -> None:
    if size > limit:
        raise FileError(f"holds more than the limit of {limit / MIB:,g} MiB; export a shorter time or fewer services")


def check_row_count(count: int, kind: DataKind) -> None:
    check_count(count, MAX_ROWS_BY_KIND[kind], f"rows of {kind}")
