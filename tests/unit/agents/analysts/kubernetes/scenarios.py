"""A table of scenarios: each changes the baseline cluster and declares the expected root cause."""

import pytest

from tests.unit.agents.analysts.kubernetes.baseline_cluster import BaselineCluster


class Scenarios(list):
    def expect_cause(self, component=None, mechanism=None, *details):
        """Return a decorator that registers a scenario. With no `component`, the scenario must have no root cause."""

        def register_scenario(scenario):
            self.append(pytest.param(scenario, component and (component, mechanism), details, id=scenario.__name__))
            return scenario

        return register_scenario

    def build_test(self):
        @pytest.mark.parametrize(("scenario", "expected_cause", "details"), self)
        async def test(diagnose, scenario, expected_cause, details):
            cluster = BaselineCluster()
            scenario(cluster)
            root_cause = (await diagnose(cluster)).root_cause
            assert (root_cause and (root_cause.component, root_cause.mechanism)) == expected_cause, root_cause
            assert [detail for detail in details if detail not in root_cause.detail] == [], root_cause

        return test
