"""A string enumeration whose members are loaded from data.

Type checkers treat the members of an `enum.StrEnum` as a closed set, which must be spelled out in the class body.
"""

from collections.abc import Iterator
from typing import Any, Self, TypeVar

from pydantic import GetCoreSchemaHandler, GetJsonSchemaHandler
from pydantic_core import CoreSchema, core_schema

_Member = TypeVar("_Member")


class _CatalogEnumType(type):
    """Makes the class a collection of its members."""

    _members_by_value: dict[str, Any]

    def __iter__(cls: type[_Member]) -> Iterator[_Member]:
        members_by_value: dict[str, _Member] = vars(cls)["_members_by_value"]
        return iter(members_by_value.values())

    def __len__(cls) -> int:
        return len(cls._members_by_value)

    def __contains__(cls, value: object) -> bool:
        return value in cls._members_by_value


class CatalogEnum(str, metaclass=_CatalogEnumType):
    """An interned string. As with `StrEnum`, calling the class returns the existing member or raises `ValueError`."""

    name: str
    value: str

    def __init_subclass__(cls) -> None:
        cls._members_by_value = {}

    def __new__(cls, value: str) -> Self:
        try:
            member: Self = cls._members_by_value[value]
        except (KeyError, TypeError):
            raise ValueError(f"{value!r} is not a valid {cls.__name__}") from None
        return member

    @classmethod
    def add_member(cls, value: str, name: str | None = None, **attributes: object) -> None:
        """Add a member with `value` and `attributes` as the class constant `name`, by default `value` in upper case."""
        member = cls._create(value, name or value.upper(), **attributes)
        cls._members_by_value[value] = member
        setattr(cls, member.name, member)

    @classmethod
    def _create(cls, value: str, name: str, **attributes: object) -> Self:
        instance = str.__new__(cls, value)
        vars(instance).update(attributes, name=name, value=value)
        return instance

    def __repr__(self) -> str:
        return f"<{type(self).__name__}.{self.name}: {self.value!r}>"

    def __reduce__(self) -> tuple[type[Self], tuple[str]]:
        """Return a lookup by value, so that copying and pickling preserve identity."""
        return type(self), (self.value,)

    @classmethod
    def __get_pydantic_core_schema__(cls, source: object, handler: GetCoreSchemaHandler) -> CoreSchema:
        members = list(cls._members_by_value.values())
        return core_schema.enum_schema(cls, members, sub_type="str", ref=f"{cls.__module__}.{cls.__name__}:{id(cls)}")

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: CoreSchema, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        json_schema = handler(schema)
        # The class docstring is about the Python class, not about the wire format.
        handler.resolve_ref_schema(json_schema).pop("description", None)
        return json_schema
