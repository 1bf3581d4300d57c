from datetime import UTC, datetime

import pytest
from google.protobuf.descriptor import FieldDescriptor as Field

from ruleout.adapters.grpc.knowledge_search import RunbookQuery, RunbookResult, SimilarityQuery, SimilarityResult
from ruleout.adapters.grpc.tools import ResultHeader
from ruleout.model.summary import InvestigationSummary
from ruleout.ports.tools import Query, Tool, ToolCall, ToolResult
from ruleout.rpc import investigations_pb2 as pb
from ruleout.rpc import knowledge_search_pb2 as search_wire
from ruleout.rpc import tools_pb2 as wire
from ruleout.rpc.protobuf import to_message, to_model
from ruleout_gateway.application.schemas import Investigation, NewInvestigation, ProgressEvent, SearchQuery
from ruleout_gateway.auth.pagination import Page

SCALARS = {"string": Field.TYPE_STRING, "integer": Field.TYPE_INT32, "number": Field.TYPE_DOUBLE}
SCALARS["boolean"] = Field.TYPE_BOOL


def resolve_schema(schema, definitions):
    schema = next(variant for variant in schema.get("anyOf", [schema]) if variant.get("type") != "null")
    return definitions[schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema


def assert_message_matches_schema(message, schema, definitions):
    field_names = {name.removesuffix("_json") for name in message.fields_by_name} - {"more"}
    if "more" in message.fields_by_name:
        assert field_names <= set(schema["properties"]), message.name
    else:
        assert field_names == set(schema["properties"]), f"{message.name}: edit its proto, then `make proto`"
    for name in field_names & set(message.fields_by_name):
        field, field_schema = message.fields_by_name[name], resolve_schema(schema["properties"][name], definitions)
        if field.message_type and field.message_type.GetOptions().map_entry:
            field, field_schema = field.message_type.fields_by_name["value"], field_schema["additionalProperties"]
        assert field.is_repeated == (field_schema["type"] == "array"), field.full_name
        field_schema = resolve_schema(field_schema["items"], definitions) if field.is_repeated else field_schema
        if field.message_type is None:
            assert field.type == SCALARS[field_schema["type"]], field.full_name
        elif field.message_type.name == "Timestamp":
            assert field_schema["format"] == "date-time", field.full_name
        elif field.message_type.name == "ListValue":
            assert field_schema["type"] == "array", field.full_name
        elif field.message_type.name != "Struct":
            assert_message_matches_schema(field.message_type, field_schema, definitions)


@pytest.mark.parametrize(
    ("message", "model"),
    [
        (pb.Investigation, Investigation),
        (pb.CreateRequest, NewInvestigation),
        (pb.ListRequest, SearchQuery),
        (pb.ListResponse, Page[InvestigationSummary]),
        (pb.Progress, ProgressEvent),
        (wire.FetchRequest, Query),
        (wire.Answer, ResultHeader),
        (wire.Tool, Tool),
        (wire.CallToolRequest, ToolCall),
        (wire.CallToolResponse, ToolResult),
        (search_wire.FindSimilarIncidentsRequest, SimilarityQuery),
        (search_wire.FindSimilarIncidentsResponse, SimilarityResult),
        (search_wire.SearchRunbooksRequest, RunbookQuery),
        (search_wire.SearchRunbooksResponse, RunbookResult),
    ],
)
def test_proto_fields_match_model_schema(message, model):
    schema = model.model_json_schema()
    assert_message_matches_schema(message.DESCRIPTOR, schema, schema.get("$defs"))


TIME = datetime(2026, 3, 12, 9, 30, 1, 250, UTC)
CHECK = {"tool": "a.b", "prediction": "p", "expect": {"equals": 2**53 + 1}}
HYPOTHESIS = {"component": "c", "claim": "c", "checks": [CHECK], "action": "a"}
SCOPE = {
    "incident": {"title": "", "environment": "живой", "started_at": TIME},
    "snapshot": "",
    "follow_ups": [["a", "1"], []],
    "seconds_before": 0,
    "playbook": {
        "playbook": {"name": "n", "identifiers": {"z": "(.)", "a": "(.)"}, "hypotheses": [HYPOTHESIS, HYPOTHESIS]},
        "identifiers": {"z": "1", "a": "2"},
    },
}
CITATION = {"source": "", "query": "", "components": ["a"]}


@pytest.mark.parametrize(
    ("message", "value"),
    [
        (wire.FetchRequest, Query(scope={"incident": {}}, kind="logs")),
        (wire.FetchRequest, Query(scope=SCOPE, kind="metrics", metrics=["m"], end=TIME, days_earlier=7, fresh=True)),
        (
            wire.Answer,
            ResultHeader(ending="empty", source="", problems=(), citations=[CITATION]),
        ),
        (wire.Tool, Tool(name="a.b", description="", parameters={"type": "object", "default": None})),
        (wire.CallToolRequest, ToolCall(tool="a.b", arguments={"z": 2**63 + 1, "a_json": "{", "b": [1.0, None, {}]})),
        (wire.CallToolResponse, ToolResult(ending="denied", citation=CITATION, problems=["no"])),
    ],
)
def test_model_round_trips_through_protobuf(message, value):
    decoded_message = message.FromString(to_message(value, message()).SerializeToString())
    assert to_model(decoded_message, type(value)).model_dump_json() == value.model_dump_json()
