import copy
import pickle
from enum import StrEnum

import pytest
from pydantic import TypeAdapter, ValidationError

from ruleout.model.mechanisms import MechanismId
from ruleout.model.signals import Signal

pytestmark = pytest.mark.parametrize("enum", [MechanismId, Signal])


def build_standard_enum(enum):
    return StrEnum(enum.__name__, {member.name: member.value for member in enum})


def test_every_declared_constant_is_a_member(enum):
    names = [name for name in enum.__annotations__ if name.isupper()]
    assert names
    assert all(getattr(enum, name) in enum for name in names)


def test_member_keeps_its_identity(enum):
    adapter = TypeAdapter(enum)
    for member in enum:
        assert enum(member.value) is member
        assert copy.deepcopy(member) is member
        assert pickle.loads(pickle.dumps(member)) is member
        assert adapter.validate_json(adapter.dump_json(member)) is member


def test_member_behaves_as_its_string_value(enum):
    assert {"other": 1}[enum.OTHER] == 1
    assert f"{enum.OTHER}" == str(enum.OTHER) == "other"
    assert sorted(enum) == sorted(member.value for member in enum)


def test_unknown_value_is_rejected(enum):
    assert "unknown" not in enum
    with pytest.raises(ValueError, match=f"'unknown' is not a valid {enum.__name__}"):
        enum("unknown")


def test_json_schema_equals_that_of_standard_enum(enum):
    assert TypeAdapter(list[enum]).json_schema() == TypeAdapter(list[build_standard_enum(enum)]).json_schema()


@pytest.mark.parametrize("value", ["unknown", 1, None, []])
def test_validation_error_equals_that_of_standard_enum(enum, value):
    with pytest.raises(ValidationError) as actual:
        TypeAdapter(enum).validate_python(value)
    with pytest.raises(ValidationError) as expected:
        TypeAdapter(build_standard_enum(enum)).validate_python(value)
    assert actual.value.errors() == expected.value.errors()
