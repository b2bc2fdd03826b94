"""Watches the conversation while a model is working.

It obeys /stop, notices when the rest of the question arrives, and tells new askers that they are queued.
"""

import asyncio
from collections.abc import Coroutine
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

from sol.agent.loop import has_called_tools
from sol.aws import keys
from sol.aws.concurrency import cancel_all, finishes_within
from sol.aws.errors import StorageError
from sol.conversation.access import Access
from sol.conversation.stops import Stops
from sol.domain.clock import Clock
from sol.domain.errors import ChannelError, MoreInput
from sol.domain.ids import Account
from sol.domain.messages import IncomingMessage
from sol.inbox.batch import CONTINUATION_SECONDS
from sol.inbox.steps import ASIDE
from sol.turn.addressing import how_addressed, reply_destination
from sol.turn.types import ANSWER, STOPPED, Turn, TurnInput

T = TypeVar("T")

POLL_SECONDS = 1
QUEUED = "⏳ Queued"
QUEUED_NOTICE = f"{ASIDE}queued"
"""The outbox's name for it. It is sent as a preview, which the dispatcher withdraws when the wait is over."""


@dataclass(frozen=True)
class StopWatcher:
    stops: Stops
    access: Access
    clock: Clock

    async def run_unless_stopped(
        self, turn: Turn, me: Account, about: TurnInput, work: Coroutine[Any, Any, T], *, asked: bool = False
    ) -> T | None:
        """The result of `work`. If /stop ends it, that is recorded as the step STOPPED, and the result is None.

        `asked` says that `about` is a question to Sol, of which more may still arrive.
        """
        conversation, claim = turn.conversation, turn.claim
        subjects = [keys.message_identity(conversation, each.message.ref) for each in about.messages]
        subjects = subjects or [turn.steps.name]
        task = asyncio.create_task(work)
        notices: list[asyncio.Task[None]] = []
        try:
            while not task.done():
                with suppress(StorageError):
                    if await asyncio.to_thread(self.stops.applies, conversation, me, claim.received, subjects):
                        turn.steps.put(STOPPED, True)
                        self.stops.mark_obeyed(conversation, subjects)
                        return None
                if await finishes_within(task, POLL_SECONDS, self.clock):
                    break
                if asked:
                    await check_question_is_whole(turn, about, self.clock)
                with suppress(StorageError):
                    if turn.channel.can_delete and not notices and (waiting := await self._first_waiting(turn)):
                        notices.append(asyncio.create_task(_say_queued(turn, waiting)))
            return task.result()
        finally:
            await cancel_all([task])
            await asyncio.gather(*notices, return_exceptions=True)

    async def _first_waiting(self, turn: Turn) -> IncomingMessage | None:
        for account in await turn.accounts():
            for message in await asyncio.to_thread(turn.claim.queued_behind, account.id):
                calls = how_addressed(message, account) and not message.command
                if calls and message.speaker.id not in await self.access.removed():
                    return message
        return None


async def check_question_is_whole(turn: Turn, about: TurnInput, clock: Clock) -> None:
    """Raise MoreInput if the asker's client has sent more of the question, unless a tool has been called already."""
    if not about.messages or has_called_tools(turn.steps):
        return
    with suppress(StorageError):
        more = await asyncio.to_thread(turn.claim.continuation, about.last.speaker)
        if more and not (has_called_tools(turn.steps) or turn.outbox.has_lost_preview(ANSWER.name)):
            # By then any further parts have arrived too, so the model is not started once for each.
            raise MoreInput(max(0, more.received + CONTINUATION_SECONDS - clock()))


async def _say_queued(turn: Turn, message: IncomingMessage) -> None:
    with suppress(ChannelError):
        if not turn.outbox.may_have_arrived(QUEUED_NOTICE):
            to = reply_destination(turn.conversation, message)
            await turn.outbox.preview(QUEUED_NOTICE, to, turn.channel.render(QUEUED)[0])
