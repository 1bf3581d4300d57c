import polars as pl
import pytest

from ruleout.model.incident import DataKind, Incident
from ruleout.ports.tools import QueryResult, QueryStatus
from ruleout.tables import SCHEMAS
from ruleout_gateway.formats.incident_reader import read_incident
from ruleout_gateway.query.export import write_incident_directory
from tests.support.incident_builder import from_onset


@pytest.mark.parametrize(
    ("summary", "expected_cell"),
    [
        ("a;=1+2", '"a;=1+2"'),
        ("a\t=1+2", '"a\t=1+2"'),
        ("=1+2", " =1+2"),
        ('say "a",\nthen b', '"say ""a"",\nthen b"'),
        ("", '""'),
        ("plain $1 text", "plain $1 text"),
    ],
)
def test_csv_cell_stays_text_and_replays(tmp_path, summary, expected_cell):
    table = pl.DataFrame([(from_onset(0), "cart", "release", summary, None)], SCHEMAS[DataKind.CHANGES], orient="row")
    write_incident_directory(tmp_path, Incident(), {DataKind.CHANGES: QueryResult(QueryStatus.FOUND, table, "")})
    assert (tmp_path / "changes.csv").read_text().endswith(f",cart,release,{expected_cell},\n")
    assert read_incident(tmp_path).tables[DataKind.CHANGES].equals(table)
