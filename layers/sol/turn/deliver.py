"""The fourth stage: sends a turn's reaction, reply or notice, and starts what follows from a reply."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, tzinfo

from sol.agent.loop import actions_so_far, with_actions
from sol.aws.errors import StorageError
from sol.aws.telemetry import describe, logger
from sol.budget.errors import Cap
from sol.budget.payer import current_payer
from sol.channels.outbox import MAX_UNKNOWN_NOTICES
from sol.config.settings import SpeechSettings
from sol.conversation.stops import Stops
from sol.conversation.transcript import Line
from sol.domain.clock import DAY, MINUTE, Clock
from sol.domain.errors import ChannelError, PermanentFailure, Undeliverable
from sol.domain.ids import Account, Conversation, Destination
from sol.domain.messages import IncomingMessage, MessageRef
from sol.inbox.inbox import Inbox, InboxRef, entry_id
from sol.inbox.once import OnceMarkers
from sol.memory.compaction_requests import CompactionRequest, Compactions
from sol.turn.addressing import calls_by_name, how_addressed, mentions_in_text, reply_destination
from sol.turn.archive import Archiver
from sol.turn.forms import with_receipts
from sol.turn.types import (
    ANSWER,
    Decision,
    Ignore,
    Outcome,
    OverBudget,
    React,
    Reply,
    Respond,
    Stopped,
    Turn,
    TurnInput,
)

LATE_SECONDS = 5 * MINUTE
"""A message that entered the inbox this long after it was sent is late, as when `sol redrive` replays it."""
OUT_OF_BUDGET = "😴"
CAPPED_MIDWAY = "the budget has no room for an answer."
CAP_NOTICE = "capped"
"""The outbox's name for the notice that the budget is used up."""
STOP_NOTICE = "stopped"
_NOTICES: dict[Cap, str] = {
    "day": "today's budget for models is used up, so i can't answer until tomorrow.",
    "background": "today's budget for background work is used up. what is left is kept for your own questions.",
    "person": "your share of today's budget for models is used up, so i can't answer you until tomorrow.",
    "task": "that task has used up its budget, so i stopped it.",
}


def cap_notice(cap: Cap) -> str:
    return f"{_NOTICES[cap]} i still keep what is said; /usage has the numbers."


@dataclass(frozen=True)
class CapNotices:
    once: OnceMarkers
    zone: tzinfo
    clock: Clock

    def is_due(self, ref: InboxRef, cap: Cap, asker: int | str | None) -> bool:
        """Whether this asker has yet to be told of this cap today, in this chat. A DM with each persona is one chat."""
        day, chat = datetime.fromtimestamp(self.clock(), self.zone).date(), ref.conversation
        return self.once.is_first(f"cap#{chat.room}{chat.persona}#{day}#{cap}#{asker or ''}", ref, 2 * DAY)


@dataclass(frozen=True)
class Deliverer:
    archiver: Archiver
    inbox: Inbox
    speech: SpeechSettings
    stops: Stops
    compactions: Compactions
    cap_notices: CapNotices

    async def deliver(self, turn: Turn, decision: Decision, outcome: Outcome) -> bool:
        """Returns whether a reply or a reaction arrived."""
        if isinstance(decision, Ignore):
            return False
        if isinstance(decision, React):
            return await _react(turn, decision)
        to = answer_destination(turn, decision)
        reacted = False
        if isinstance(outcome, Reply):
            if outcome.reaction and decision.about.messages:
                reacted = await _react(turn, React(decision.persona, "", decision.about, outcome.reaction))
                if not (reacted or outcome.text) and decision.prompted:  # The chat takes no reaction.
                    outcome = outcome.model_copy(update={"text": outcome.reaction})
            if outcome.text or outcome.receipts:
                return await self._send_reply(turn, decision, to, outcome)
        await turn.outbox.withdraw_preview(ANSWER.name)
        if isinstance(outcome, Stopped):
            await self._end_early(turn, decision, to, STOP_NOTICE, "stopped.")
        elif isinstance(outcome, OverBudget) and decision.prompted:
            await self._tell_of_cap(turn, decision, to, outcome.cap)
        return reacted

    async def _send_reply(self, turn: Turn, decision: Respond, to: Destination, reply: Reply) -> bool:
        me, about = await turn.account(decision.persona), decision.about
        delivery = await turn.outbox.send(ANSWER.name, to, with_receipts(reply.text, reply.receipts))
        if delivery.refs and (line := self.archiver.archive_answer(turn, about, me, reply, delivery.refs)):
            hop = about.messages[-1].message.hop if about.messages else 0
            await self._pass_on(turn, me, line, delivery.refs[0], hop, to.topic)
        if delivery.in_doubt:
            raise PermanentFailure("i couldn't confirm that all of my answer arrived. if it didn't, ask again.")
        if reply.crowded or reply.refused:
            self._request_compaction(turn.conversation, through=about.lines[0].seq - 1 if reply.refused else None)
        self.stops.mark_too_late(turn.conversation, turn.claim.received)
        return bool(delivery.refs)

    async def _pass_on(self, turn: Turn, me: Account, answer: Line, ref: MessageRef, hop: int, topic: int) -> None:
        """Put an answer into the inbox of the teammate that it calls on, since personas do not receive each other.

        Only the first teammate gets it, so a chain cannot branch. `hop` counts the calls that led to this answer.
        """
        conversation = turn.conversation
        if conversation.private or hop >= self.speech.of(conversation.room, answer.chat_id).max_hops:
            return
        for other in await turn.teammates(me):
            if mentions_in_text(answer.text, other) or calls_by_name(answer.text, other, strictly=True):
                message = IncomingMessage(
                    other.persona,
                    answer.chat_id,
                    ref,
                    answer.speaker,
                    answer.sent_at,
                    answer.text,
                    answer.place,
                    hop=hop + 1,
                    askers=answer.askers,
                    reply_topic=topic if topic != conversation.topic else 0,
                )
                self.inbox.accept(InboxRef(conversation, entry_id(f"{other.id}.call", answer.seq)), message)
                return

    async def _tell_of_cap(self, turn: Turn, decision: Respond, to: Destination, cap: Cap) -> None:
        """Each asker is told once a day in each chat. Their later questions get a reaction, where that is possible.

        A turn that has changed something, or had an approved call to run, always says in words what became of that.
        """
        if (actions := actions_so_far(turn.steps)) or decision.approved:
            notice = CAPPED_MIDWAY if actions else f"{CAPPED_MIDWAY} the call has changed nothing."
            await self._end_early(turn, decision, to, CAP_NOTICE, notice)
            return
        if not self.cap_notices.is_due(turn.claim.ref, cap, current_payer().task if cap == "task" else decision.asker):
            if not decision.about.messages:
                return
            me, messages = await turn.account(decision.persona), decision.about.messages
            calls = TurnInput([each for each in messages if how_addressed(each.message, me, each.earlier)] or messages)
            with suppress(Undeliverable):
                await turn.channel.react(_reaction_target(turn, calls), OUT_OF_BUDGET)
                return
        await turn.outbox.send(CAP_NOTICE, to, cap_notice(cap), tries=MAX_UNKNOWN_NOTICES)

    async def _end_early(self, turn: Turn, decision: Respond, to: Destination, name: str, reason: str) -> None:
        """Say why no answer comes, and what the tools have done."""
        actions = actions_so_far(turn.steps)
        notice = with_actions(reason, actions)
        delivery = await turn.outbox.send(name, to, notice)
        if delivery.refs and actions:  # Later turns must know what was done.
            me = await turn.account(decision.persona)
            self.archiver.archive_answer(turn, decision.about, me, Reply(text=notice, actions=actions), delivery.refs)

    def _request_compaction(self, conversation: Conversation, through: int | None) -> None:
        try:
            self.compactions.request("size", CompactionRequest(conversation=conversation.key, through=through))
        except StorageError as error:
            logger.warning("compaction not started; the next turn asks again", error=describe(error))


def answer_destination(turn: Turn, decision: Respond) -> Destination:
    if not decision.about.messages:
        topic = (decision.instruction and decision.instruction.reply_topic) or turn.conversation.topic
        return Destination(decision.persona, decision.about.last.chat_id, topic)
    message = decision.about.messages[-1].message
    late = turn.claim.entries[-1].received - message.sent_at > LATE_SECONDS
    return reply_destination(turn.conversation, message, decision.persona, late=late)


async def _react(turn: Turn, decision: React) -> bool:
    try:
        await turn.channel.react(_reaction_target(turn, decision.about), decision.emoji)
    except ChannelError:
        return False
    return True


def _reaction_target(turn: Turn, about: TurnInput) -> Destination:
    message = about.messages[-1].message
    return Destination(message.persona, message.chat_id, turn.conversation.topic, message.ref.message_id)
