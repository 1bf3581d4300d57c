"""Define an analyzer from a function that examines one workload at a time."""

from collections.abc import Callable

from ruleout.model.analyst import Analyst
from ruleout_agents.features.kubernetes.context import ClusterContext
from ruleout_agents.features.kubernetes.workloads import Workload
from ruleout_agents.model.analyzer import DEFAULT_PRIORITY, Analyzer, AnalyzerOutput

WorkloadFunction = Callable[[ClusterContext, Workload], AnalyzerOutput]


def define_workload_analyzer(
    domain: Analyst, priority: int = DEFAULT_PRIORITY
) -> Callable[[WorkloadFunction], Analyzer]:
    """Return a decorator whose analyzer calls the function for each workload, in the analyst of `domain`."""

    def create_analyzer(analyze_workload: WorkloadFunction) -> Analyzer:
        def analyze_cluster(context: ClusterContext) -> AnalyzerOutput:
            for workload in context.cluster.workloads:
                yield from analyze_workload(context, workload)

        return Analyzer(ClusterContext, (domain,), analyze_cluster, priority)

    return create_analyzer
