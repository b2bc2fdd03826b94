"""Hands a claim to the handler of its class of event, and starts it again if what it had read has changed."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from sol.agent.loop import EARLIER_ACTIONS, EARLIER_RECEIPTS, actions_so_far, is_loop_step, receipts_so_far
from sol.agent.permits import RESTARTED_AT, ROOMS, Permits
from sol.channels.router import ChannelRouter
from sol.config.settings import Settings
from sol.conversation.tail import Tail
from sol.conversation.transcript import Transcript
from sol.dispatch.commands import COMMAND
from sol.dispatch.events import EventHandler, TurnMiddleware
from sol.dispatch.failures import FailureReporter
from sol.domain.clock import Deadline
from sol.domain.errors import ChannelError, Defer, MoreInput, OutOfDate, Revoked
from sol.inbox.claim import Claim
from sol.inbox.steps import ASIDE
from sol.turn.addressing import RECENT_LINES
from sol.turn.stop_watcher import QUEUED_NOTICE
from sol.turn.types import ANSWER, Turn
from sol.wiring.container import Container
from sol.wiring.feature import Features


@dataclass(frozen=True)
class Dispatcher:
    settings: Settings
    features: Features
    container: Container
    channels: ChannelRouter
    permits: Permits
    transcript: Transcript
    middleware: Sequence[TurnMiddleware]
    failures: FailureReporter

    async def dispatch(self, claim: Claim, deadline: Deadline) -> None:
        turn = self._turn(claim, deadline)
        await _complete(turn)
        await self._run(turn, partial(self._handler(claim).run, turn, claim.event))

    async def report_delay(self, claim: Claim, deadline: Deadline) -> None:
        with suppress(OutOfDate):
            await self.failures.report_delay(self._turn(claim, deadline))

    async def report_failure(self, claim: Claim, deadline: Deadline) -> None:
        turn = self._turn(claim, deadline)
        with suppress(ChannelError):  # The notice can do without.
            await _complete(turn)
        await self._run(turn, partial(self.failures.report_failure, turn, self._handler(claim)))

    def _handler(self, claim: Claim) -> EventHandler[Any]:
        return self.container.get(self.features.events[type(claim.event)])

    def _turn(self, claim: Claim, deadline: Deadline) -> Turn:
        channel = self.channels.of(claim.conversation.room)
        tail = Tail(self.transcript, claim.conversation, RECENT_LINES)
        return Turn(claim, channel, self.permits.for_claim(claim), tail, self.settings.personas, deadline)

    async def _run(self, turn: Turn, work: Callable[[], Awaitable[None]]) -> None:
        work = partial(self._starting_again_if_need_be, turn, work)
        for each in self.middleware:
            work = partial(each.around, turn, work)
        await work()
        await turn.outbox.withdraw_preview(QUEUED_NOTICE)

    async def _starting_again_if_need_be(self, turn: Turn, work: Callable[[], Awaitable[None]]) -> None:
        try:
            await work()
        except Revoked:
            await turn.outbox.withdraw_preview(ANSWER.name)
        except OutOfDate:
            await _discard_work(turn, self.permits.latest_mark())
            raise Defer(0, "to start again with what may be seen now") from None
        except MoreInput as more:
            await _discard_work(turn, self.permits.latest_mark(), with_the_question=True)
            raise Defer(more.seconds, "to start again with the whole question") from None


async def _complete(turn: Turn) -> None:
    claim, channel = turn.claim, turn.channel
    claim.entries = [
        replace(each, event=await channel.complete(each.event, turn.conversation)) for each in claim.entries
    ]


async def _discard_work(turn: Turn, erasure_mark: float, *, with_the_question: bool = False) -> None:
    """Delete the steps that hold a model's or a tool's words. What the tools changed is noted for the next prompt.

    `with_the_question` also deletes what was decided about the batch, so that the next attempt can take a larger one.
    """
    steps = turn.steps
    await turn.outbox.withdraw_preview(ANSWER.name)
    if actions := actions_so_far(steps, without_approved=True):
        steps.put(EARLIER_RECEIPTS, receipts_so_far(steps))
        steps.put(EARLIER_ACTIONS, actions)
    if with_the_question:
        held = [name for name in steps.names if not name.startswith(ASIDE)]
    else:
        turn.outbox.start_again(ANSWER.name)
        held = [name for name in steps.names if name in (ANSWER.name, COMMAND.name) or is_loop_step(name)]
    turn.claim.drop_steps([*held, ROOMS.name])
    # This comes last. Until it is stored, the permit goes on treating any step that is left as out of date.
    steps.put(RESTARTED_AT, erasure_mark)
