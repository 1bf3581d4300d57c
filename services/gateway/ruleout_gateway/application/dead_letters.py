"""Use cases for the messages that could not be handled."""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import replace
from enum import StrEnum

from ruleout.errors import InputError
from ruleout.ports.bus import Bus, DeadLetter
from ruleout.redaction import redact
from ruleout_gateway.auth.access_control import AccessController
from ruleout_gateway.auth.principals import Action, Principal

MAX_DEAD_LETTER_COUNT = 100_000


class DeadLetterOperation(StrEnum):
    LIST = "list"
    REPLAY = "replay"
    DISCARD = "discard"


_ACTION_BY_OPERATION = {
    DeadLetterOperation.LIST: Action.LIST_DEAD_LETTERS,
    DeadLetterOperation.REPLAY: Action.REPLAY_DEAD_LETTER,
    DeadLetterOperation.DISCARD: Action.DISCARD_DEAD_LETTER,
}


class DeadLetterUseCases:
    def __init__(
        self, open_bus: Callable[[], AbstractAsyncContextManager[Bus]], access_controller: AccessController
    ) -> None:
        """`open_bus` connects to the servers' bus, since that of a command is in-process."""
        self._open_bus = open_bus
        self._access_controller = access_controller

    async def apply_operation(
        self, principal: Principal, operation: DeadLetterOperation, ids: Sequence[str] = ()
    ) -> AsyncIterator[DeadLetter]:
        """Apply `operation` to the dead letters with `ids`, or to all if it is empty. Yield each, redacted."""
        action = _ACTION_BY_OPERATION[operation]
        await self._access_controller.require_permission(principal, action)
        async with self._open_bus() as bus:
            dead_letters = {item.id: item for item in await bus.list_dead_letters(MAX_DEAD_LETTER_COUNT)}
            if unknown_ids := [dead_letter_id for dead_letter_id in ids if dead_letter_id not in dead_letters]:
                raise InputError(f"there is no dead letter {unknown_ids[0]!r}")
            for dead_letter_id in dict.fromkeys(ids or dead_letters):
                dead_letter = dead_letters[dead_letter_id]
                if operation is not DeadLetterOperation.LIST:
                    await self._access_controller.record_action(principal, action, dead_letter_id, dead_letter.subject)
                if operation is DeadLetterOperation.REPLAY:
                    await bus.replay_dead_letter(dead_letter)
                elif operation is DeadLetterOperation.DISCARD:
                    await bus.discard_dead_letter(dead_letter)
                yield replace(dead_letter, body=redact(dead_letter.body))
