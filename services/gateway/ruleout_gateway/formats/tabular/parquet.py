"""Read Parquet files, after checking the uncompressed size that the footer declares."""

from typing import Any

import polars as pl

from ruleout.model.incident import DataKind
from ruleout_gateway.formats import limits
from ruleout_gateway.formats.file_io import iter_byte_blocks
from ruleout_gateway.formats.input_file import FileError, InputFile
from ruleout_gateway.formats.tabular.columns import find_columns
from ruleout_gateway.formats.tabular.raw_table import RawTable

PARQUET_MAGIC = b"PAR1"

# Field ids in parquet.thrift: two of FileMetaData, then one of RowGroup.
_NUM_ROWS_FIELD, _ROW_GROUPS_FIELD, _TOTAL_BYTE_SIZE_FIELD = 3, 4, 2
_TEXT_DTYPES = (pl.String, pl.Categorical, pl.Enum)
_MAX_FOOTER_BYTES = 16 * limits.MIB


def read_parquet(file: InputFile) -> RawTable:
    data = b"".join(iter_byte_blocks(file.path))
    row_count, size_bytes = _read_declared_size(data)
    limits.check_size(size_bytes, limits.MAX_FILE_BYTES)
    schema = {name: dtype for name, dtype in pl.read_parquet_schema(data).items() if not dtype.is_nested()}
    limits.check_count(len(schema), limits.MAX_COLUMN_COUNT, "columns")
    kind, _ = find_columns(list(schema), file)
    limits.check_row_count(row_count, kind)
    limits.check_count(row_count * len(schema), limits.MAX_CELL_COUNT, "cells")
    # Reading names as categorical avoids holding millions of sample names in memory as strings.
    text_dtype = pl.Categorical if kind is DataKind.METRICS else pl.String
    selectors = [
        pl.selectors.by_name(name).cast(text_dtype) if dtype in (pl.String, pl.Binary) else pl.selectors.by_name(name)
        for name, dtype in schema.items()
    ]
    columns = pl.scan_parquet(data).select(selectors).collect(engine="streaming").get_columns()
    if kind is not DataKind.METRICS:
        # Dictionary encoding stores a repeated value once, so the footer understates the size of text columns.
        strings = (column.cast(pl.String) for column in columns if isinstance(column.dtype, _TEXT_DTYPES))
        size_bytes = sum(int(column.str.len_bytes().cast(pl.Int64).sum()) for column in strings)
        limits.check_size(size_bytes, limits.MAX_FILE_BYTES)
    return RawTable(file, list(schema), columns)


def _read_declared_size(data: bytes) -> tuple[int, int]:
    """Return the row count and uncompressed size from the footer. polars does not expose the size."""
    footer_length = int.from_bytes(data[-8:-4], "little")
    try:
        if not data.endswith(PARQUET_MAGIC) or footer_length > _MAX_FOOTER_BYTES:
            raise ValueError
        footer = _ThriftReader(data[-8 - footer_length : -8]).read_struct(last_field_id=_ROW_GROUPS_FIELD)
        return int(footer[_NUM_ROWS_FIELD]), sum(group[_TOTAL_BYTE_SIZE_FIELD] for group in footer[_ROW_GROUPS_FIELD])
    except (LookupError, TypeError, ValueError):
        raise FileError("is a parquet file that is damaged or cut short") from None


class _ThriftReader:
    """A minimal reader of Thrift's compact protocol, sufficient for the integers in a Parquet footer."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._offset = 0

    def read_struct(self, last_field_id: int | None = None) -> dict[int, Any]:
        fields: dict[int, Any] = {}
        field_id = 0
        while field_id != last_field_id and (header := self._read_byte()):
            field_id = field_id + (header >> 4) if header >> 4 else self._read_varint() >> 1
            is_boolean = header & 15 in (1, 2)  # The field header encodes the value.
            fields[field_id] = None if is_boolean else self._read_value(header & 15)
        return fields

    def _read_value(self, type_id: int) -> Any:
        match type_id:
            case 4 | 5 | 6:  # integers, zigzag-coded
                return self._read_varint() >> 1
            case 12:
                return self.read_struct()
            case 9 | 10:  # list, set
                header = self._read_byte()
                count = header >> 4 if header >> 4 < 15 else self._read_varint()
                return [self._read_value(header & 15) for _ in range(min(count, len(self._data)))]
            case 1 | 2 | 3:  # boolean, byte
                return self._read_byte()
            case 7 | 8:  # double, binary
                length = 8 if type_id == 7 else self._read_varint()
                self._offset += length
                return self._data[self._offset]
        raise ValueError

    def _read_byte(self) -> int:
        self._offset += 1
        return self._data[self._offset - 1]

    def _read_varint(self) -> int:
        value = 0
        for shift in range(0, 70, 7):
            byte = self._read_byte()
            value |= (byte & 127) << shift
            if byte < 128:
                return value
        raise ValueError
