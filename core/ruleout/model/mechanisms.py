"""The ways in which a component can cause an incident. The ids are a public contract."""

from enum import StrEnum
from typing import ClassVar

from ruleout.catalog.mechanisms import load_mechanism_catalog
from ruleout.model.catalog_enum import CatalogEnum


class Category(StrEnum):
    RESOURCE = "resource"
    APPLICATION = "application"
    CONFIGURATION = "configuration"
    INFRASTRUCTURE = "infrastructure"
    DEPENDENCY = "dependency"
    TRAFFIC = "traffic"


class MechanismId(CatalogEnum):
    """An id of the mechanism catalog. A constant is declared here only so that code can refer to it by name."""

    category: Category

    CPU_SATURATION: ClassVar["MechanismId"]
    QUOTA_EXCEEDED: ClassVar["MechanismId"]
    CODE_ERROR: ClassVar["MechanismId"]
    SLOW_CODE: ClassVar["MechanismId"]
    CRASH_LOOP: ClassVar["MechanismId"]
    BAD_RELEASE: ClassVar["MechanismId"]
    NODE_DOWN: ClassVar["MechanismId"]
    CONTROL_PLANE_DOWN: ClassVar["MechanismId"]
    DEPENDENCY_DOWN: ClassVar["MechanismId"]
    TRAFFIC_SURGE: ClassVar["MechanismId"]
    MEMORY_PRESSURE: ClassVar["MechanismId"]
    OOM_KILL: ClassVar["MechanismId"]
    MONITORING_FAILURE: ClassVar["MechanismId"]
    OTHER: ClassVar["MechanismId"]


for _value, _entry in load_mechanism_catalog()["mechanisms"].items():
    MechanismId.add_member(_value, category=Category(_entry["category"]))
