"""`ruleout ask` and `ruleout prompts`."""

from typing import Annotated

import typer

from ruleout.model.consultation import QuestionAnswer
from ruleout_cli.client.local import LocalClient
from ruleout_cli.client.protocol import RuleoutClient, find_investigation
from ruleout_cli.commands.options import InvestigationIdArgument
from ruleout_cli.commands.runner import run_locally, run_with_client
from ruleout_gateway.reports.message_text import sanitize_text


def submit_question(
    investigation: InvestigationIdArgument,
    question: Annotated[str, typer.Argument(metavar="QUESTION")],
    as_json: Annotated[bool, typer.Option("--json", help="Print the answer as JSON.")] = False,
) -> None:
    """Ask about a verdict. The answer cites its evidence, and needs no model."""

    async def request_answer(client: RuleoutClient) -> QuestionAnswer:
        return await client.submit_question((await find_investigation(client, investigation)).id, question)

    reply = run_with_client(request_answer)
    if as_json:
        print(reply.model_dump_json(ensure_ascii=True))
        return
    author = f"Answered by {reply.model}" if reply.model else "Looked up in the verdict"
    evidence_lines = (
        f"  {evidence.id} {evidence.summary}" + (f" > {evidence.quote}" if evidence.quote else "")
        for evidence in reply.evidence
    )
    for line in (reply.answer, *evidence_lines, ". ".join(filter(None, (author, reply.note)))):
        print(sanitize_text(line))


def show_prompts(investigation: InvestigationIdArgument) -> None:
    """Print each request that an investigation made to a model, with its reply and cost, as a line of JSON."""

    async def print_requests(client: LocalClient) -> None:
        result = await find_investigation(client, investigation)
        for request in await client.application.prompts.list_requests(client.principal, result.id):
            print(request.model_dump_json(ensure_ascii=True))

    run_locally(print_requests)
