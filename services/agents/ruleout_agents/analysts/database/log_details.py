"""Report the facts from logs that a verdict quotes."""

from ruleout.model.analyst import Analyst
from ruleout_agents.features.logs.details import LogDetails
from ruleout_agents.model.analyzer import define_analyzer
from ruleout_agents.model.measurement import Detail


@define_analyzer(LogDetails, Analyst.DATABASE)
def report_log_details(log_details: LogDetails) -> list[Detail]:
    return log_details.details
