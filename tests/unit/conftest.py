from dataclasses import dataclass
from pathlib import Path

import pytest

from ruleout.model.verdict import Result
from tests.support.incident_builder import IncidentBuilder, run_investigation
from tests.support.scripted_experts import build_failing_orders_incident, build_slow_rates_incident


@dataclass
class BaselineIncident:
    directory: Path
    baseline: Result
    """The result of investigating `directory` without experts."""


def build_baseline_incident(builder, factory):
    directory = builder.write(factory.mktemp("incident"))
    return BaselineIncident(directory, run_investigation(directory, factory.mktemp("data")))


@pytest.fixture(scope="session")
def slow_incident(tmp_path_factory):
    return build_baseline_incident(build_slow_rates_incident(), tmp_path_factory)


@pytest.fixture(scope="session")
def failing_incident(tmp_path_factory):
    return build_baseline_incident(build_failing_orders_incident(), tmp_path_factory)


@pytest.fixture(scope="session")
def healthy_incident(tmp_path_factory):
    return build_baseline_incident(IncidentBuilder(), tmp_path_factory)
