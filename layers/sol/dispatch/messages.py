"""The handlers of the core's events: messages, deletions, and notices to send."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from sol.agent.approvals import Approvals
from sol.agent.permits import Permits
from sol.channels.outbox import MAX_UNKNOWN_NOTICES
from sol.commands.offboarding import REFUSAL_SECONDS, refusal_marker
from sol.conversation.access import Access
from sol.conversation.tombstones import Tombstones
from sol.dispatch.commands import CommandRunner
from sol.dispatch.events import EventHandler, TurnMiddleware
from sol.domain.audience import Audience
from sol.domain.clock import Clock
from sol.domain.errors import Defer, OutOfDate, Revoked
from sol.domain.events import Deleted, Notice
from sol.domain.ids import Destination
from sol.domain.messages import IncomingMessage
from sol.inbox.claim import Claim
from sol.inbox.once import OnceMarkers
from sol.jobs.queue import MemoryJobs
from sol.privacy.message_changes import DeleteJob
from sol.turn.pipeline import Pipeline, run_turn
from sol.turn.types import NewMessages, Turn

ALBUM_SECONDS = 1.5
"""How long to wait for more of an album, which arrives an item at a time with nothing to mark its end."""
REMOVED_NOTICE = "i only talk to my team, and an admin has ended your access. /erase still removes what you told me."


@dataclass(frozen=True)
class MessageHandler(EventHandler[IncomingMessage]):
    access: Access
    permits: Permits
    once: OnceMarkers
    tombstones: Tombstones
    pipeline: Pipeline
    commands: CommandRunner
    middleware: Sequence[TurnMiddleware]
    clock: Clock

    async def run(self, turn: Turn, event: IncomingMessage) -> None:
        place, is_command = turn.conversation, self.commands.is_command(event)
        # An answer needs the audience anyway, and that also shows who may talk.
        visibility = await turn.permit.visibility() if place.private and not is_command else None
        if place.private and not (visibility.may_talk() if visibility else await self.access.may_dm(place.room)):
            await self._keep_edits(turn)
            await self._turn_away(turn, event)
        elif is_command:
            await self.commands.run(turn, event)
        elif place.private or self.access.lists(place.room):  # It may have been disallowed.
            self._wait_for_album(turn.claim)
            await self._answer(turn, visibility.audience if visibility else None)

    async def _answer(self, turn: Turn, audience: Audience | None) -> None:
        if not (messages := self.permits.unerased_messages(turn.claim, turn.permit)):
            raise Revoked
        # The stored steps may be the answer to a message that has been erased since.
        has_lost_some = turn.claim.underway and len(messages) < len(turn.claim.messages)
        if has_lost_some and turn.permit.read_at < self.permits.latest_mark():
            raise OutOfDate
        try:
            left = await self._without_late_copies(turn, messages)
            for each in self.middleware:
                left = await each.take_messages(turn, left)
            if left:
                await run_turn(self.pipeline, turn, NewMessages(left, audience))
        except Revoked:
            # An erasure takes only what its person said before it. The rest of the batch is still due its answer.
            if 0 < len(self.permits.unerased_messages(turn.claim, turn.permit)) < len(messages):
                raise OutOfDate from None
            raise

    async def _without_late_copies(self, turn: Turn, messages: Sequence[IncomingMessage]) -> Sequence[IncomingMessage]:
        """Each persona gets its own copy of a group's message, and one can come after another has been forgotten."""
        if turn.conversation.private or len(turn.personas) < 2:
            return messages
        left = await asyncio.to_thread(self.tombstones.unremoved, turn.conversation, messages)
        return messages if left and turn.claim.underway else left  # A stored answer must not pass to another asker.

    def _wait_for_album(self, claim: Claim) -> None:
        if claim.messages[-1].album and (wait := claim.entries[-1].received + ALBUM_SECONDS - self.clock()) > 0:
            raise Defer(wait, "the rest of an album may be on its way")

    async def _keep_edits(self, turn: Turn) -> None:
        """Someone who has lost access can still take words out of what is stored."""
        archiver, edits = self.pipeline.archiver, (each for each in turn.claim.messages if each.edited_at)
        if known := [each for each in edits if archiver.transcript.find(turn.conversation, each.ref)]:
            await archiver.input_for(turn, NewMessages(known))

    async def _turn_away(self, turn: Turn, message: IncomingMessage) -> None:
        person = turn.conversation.room
        if person not in await self.access.removed():
            name, prefix = turn.channel.written_id(person), turn.channel.command_prefix(message.persona)
            notice = f"i only talk to my team. your id is `{name}`; an admin can send me `{prefix}allow {name}`."
            await _refuse(self.once, turn, message, notice)
        elif message.command and message.command.name == "erase" and self.commands.is_command(message):
            await self.commands.run(turn, message)
        else:
            await _refuse(self.once, turn, message, REMOVED_NOTICE)


@dataclass(frozen=True)
class DeletionHandler(EventHandler[Deleted]):
    jobs: MemoryJobs

    async def run(self, turn: Turn, event: Deleted) -> None:
        place = turn.conversation
        self.jobs.add(place.room, DeleteJob(conversation=place.key, message_id=event.message_id))


@dataclass(frozen=True)
class NoticeSender(EventHandler[Notice]):
    approvals: Approvals

    async def run(self, turn: Turn, notice: Notice) -> None:
        delivery = await turn.outbox.send("notice", notice.to, notice.text, notice.buttons, MAX_UNKNOWN_NOTICES)
        if notice.approval and delivery.refs:
            self.approvals.note_buttons(*notice.approval, notice.to, delivery.refs[-1])


async def _refuse(once: OnceMarkers, turn: Turn, event: IncomingMessage, notice: str) -> None:
    if once.is_first(refusal_marker(turn.conversation.room), turn.claim.ref, REFUSAL_SECONDS):
        await turn.outbox.send("refusal", Destination(event.persona, event.chat_id, turn.conversation.topic), notice)
