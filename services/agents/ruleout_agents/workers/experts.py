"""Subscribe the experts to the bus, as the pool `expert`."""

from ruleout.llm.client import LlmClient
from ruleout.messages import EXPERT_POOL, Consult, Consulted, Message
from ruleout.model.consultation import ExpertAnswer, ExpertResult
from ruleout.ports.bus import Subscription
from ruleout.ports.tools import Tools
from ruleout_agents.experts.expert import Expert
from ruleout_agents.experts.tool_executor import ToolExecutor
from ruleout_agents.workers.artifacts import AnalysisKey
from ruleout_agents.workers.pipeline import AnalysisPipeline

DEADLINE_FRACTION = 0.9
"""An expert stops before the deadline, so that its partial result arrives in time."""


class ExpertHandler:
    def __init__(self, pipeline: AnalysisPipeline, tools: Tools, llm_client: LlmClient, deadline: float) -> None:
        self._pipeline, self._tools, self._llm_client = pipeline, tools, llm_client
        self._timeout_seconds = deadline * DEADLINE_FRACTION

    def get_subscriptions(self) -> list[Subscription]:
        return [
            Subscription(
                f"agents-{EXPERT_POOL}",
                "tasks",
                self.handle_task,
                key=EXPERT_POOL,
                fallback=self._build_failure_replies,
            )
        ]

    async def handle_task(self, task: Message) -> list[Message]:
        if not isinstance(task, Consult) or task.expert not in self._llm_client.registry.experts:
            return await self._build_failure_replies(task)
        analysis = await self._pipeline.load_analysis(AnalysisKey.from_task(task))
        executor = ToolExecutor(task, analysis.findings, self._tools, await self._tools.list_tools())
        result = await Expert(executor, self._llm_client).run_expert(self._timeout_seconds)
        return [Consulted(investigation=task.investigation, round=task.round, expert_result=result)]

    async def _build_failure_replies(self, task: Message) -> list[Message]:
        if not isinstance(task, Consult):
            return []
        answer = ExpertAnswer(expert=task.expert, problems=("its agent failed, or does not know this expert",))
        return [
            Consulted(investigation=task.investigation, round=task.round, expert_result=ExpertResult(answer=answer))
        ]
