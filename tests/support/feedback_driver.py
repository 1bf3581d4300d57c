"""A driver that runs investigations through the production wiring and submits feedback on the verdicts."""

from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import count
from pathlib import Path

from ruleout.config.settings import Settings
from ruleout.model.feedback import NewFeedback
from ruleout.model.incident import Incident
from ruleout_cli.bootstrap.lifecycle import run_in_process
from ruleout_cli.client.local import LocalClient
from tests.support.incident_builder import ONSET, IncidentBuilder

LENIENT_LEARNING_SETTINGS = {"patience": 600}
"""A long timeout, so that a loaded test machine is not reported as a slow index."""


@dataclass
class FeedbackDriver:
    directory: Path
    now: datetime = ONSET
    ruleout: object = None
    case_numbers: count = field(default_factory=count)

    def advance_clock(self):
        self.now += timedelta(milliseconds=1)
        return self.now

    async def investigate(self, builder, **incident):
        result = await LocalClient(self.ruleout).investigate_path(
            builder.write(self.directory / f"case{next(self.case_numbers)}"), Incident(**incident)
        )
        assert result.status == "concluded", result.error
        return result

    async def submit_feedback(self, result, by="ana", **fields):
        return await self.ruleout.feedback_repository.record_feedback(result, NewFeedback(**fields), by)

    async def create_lesson(self, builder, **fields):
        result = await self.investigate(builder)
        await self.submit_feedback(result, **(fields or {"judgement": "right"}))
        return result


@asynccontextmanager
async def open_feedback_driver(directory, learning=None, **settings):
    driver = FeedbackDriver(directory)
    settings = Settings(data=directory / "data", learning=LENIENT_LEARNING_SETTINGS | (learning or {}), **settings)
    async with run_in_process(settings, clock=driver.advance_clock) as driver.ruleout:
        yield driver


def build_cpu_incident(component, seed=0, **options):
    return IncidentBuilder(seed=seed, delays={component: 300}, factors={(component, "cpu_cores"): 6}, **options)


def build_ambiguous_incident(seed=0):
    """Build an incident with equal evidence against index and rates."""
    factors = {("index", "cpu_cores"): 6, ("rates", "cpu_cores"): 6}
    return IncidentBuilder(seed=seed, delays={"index": 300, "rates": 300}, factors=factors)


def get_probability(result, component):
    return next((suspect.probability for suspect in result.suspects if suspect.component == component), 0)
