"""Parse a JSON table that has one object per row."""

import polars as pl

from ruleout_gateway.formats import limits
from ruleout_gateway.formats.file_io import iter_text_blocks
from ruleout_gateway.formats.input_file import InputFile
from ruleout_gateway.formats.json_documents import decode_documents
from ruleout_gateway.formats.tabular.raw_table import RawTable
from ruleout_gateway.formats.truncation import truncate_json_strings


def read_json_records(file: InputFile) -> RawTable:
    content = bytearray()
    for text in truncate_json_strings(iter_text_blocks(file.path), file):
        content += text.encode()
        limits.check_size(len(content), limits.MAX_JSON_OBJECTS_BYTES)
    records = decode_documents(content, dict)
    headers = list({header: None for record in records for header in record})
    limits.check_count(len(headers), limits.MAX_COLUMN_COUNT, "columns")
    limits.check_count(len(headers) * len(records), limits.MAX_CELL_COUNT, "cells")
    columns = [
        pl.Series([None if (cell := record.get(header)) is None else str(cell) for record in records], dtype=pl.String)
        for header in headers
    ]
    return RawTable(file, headers, columns)
