"""The last stage: stores why Sol spoke or kept quiet, for /why and the playground. A trace holds no message text."""

from collections.abc import Iterator
from dataclasses import dataclass

from pydantic import BaseModel

from sol.aws import keys, kinds
from sol.aws.table import Item, Key, WorkTable
from sol.channels.outbox import FAILURE_NOTICE
from sol.conversation.transcript import PER_SECOND
from sol.domain.clock import DAY, Clock
from sol.domain.ids import Conversation
from sol.turn.deliver import CAP_NOTICE, STOP_NOTICE
from sol.turn.types import ANSWER, Decision, Effort, NoModel, Outcome, OverBudget, Reply, Respond, Silent, Stopped, Turn

KEEP_SECONDS = 2 * DAY


class Trace(BaseModel):
    at: float
    persona: str
    action: str
    """One of: answered, reacted, stayed quiet, stopped, failed."""
    reason: str
    line: Key
    """The last line that the decision was about."""
    sent: int | None = None
    """The id of the message that Sol sent, if `line` is not in the transcript, as with a task's report or a job."""
    seconds: float = 0
    work: Effort | None = None


@dataclass(frozen=True)
class Traces:
    work: WorkTable
    clock: Clock

    def save(self, turn: Turn, decision: Decision, outcome: Outcome, *, arrived: bool) -> None:
        if not decision.about.lines:
            return
        action, remark = _in_words(decision, outcome, arrived=arrived)
        now = self.clock()
        trace = Trace(
            at=now,
            persona=decision.persona,
            action=action,
            reason=decision.reason + remark,
            line=decision.about.last.key,
            sent=_sent_by(turn) if decision.about.instruction else None,
            seconds=now - turn.claim.entries[-1].received,
            work=outcome.effort if isinstance(outcome, Reply | Silent) else None,
        )
        turn.claim.put_on_finishing(*_item(turn.conversation, trace))

    def save_failure(self, turn: Turn, persona: str, seq: int | None, notice: str) -> None:
        """`seq` is the line that got no answer, if there is one. Call this after the notice has been sent."""
        now = self.clock()
        trace = Trace(
            at=now,
            persona=persona,
            action="failed",
            reason=notice.removesuffix("."),
            line=keys.line(turn.conversation, seq or int(now * PER_SECOND)),
            sent=None if seq else _sent_by(turn),
            seconds=now - turn.claim.received,
        )
        self.put(turn.conversation, trace)

    def put(self, conversation: Conversation, trace: Trace) -> None:
        self.work.put(*_item(conversation, trace))

    def newest(self, conversation: Conversation) -> Iterator[Trace]:
        items = self.work.query(kinds.TRACE.partition(conversation.key), newest_first=True, page=20)
        return (Trace.model_validate_json(item["trace"]) for item in items)

    def about(self, line: Key) -> list[Trace]:
        start = keys.trace(keys.conversation_of(line), line, "")
        return [Trace.model_validate_json(item["trace"]) for item in self.work.query(start.pk, prefix=start.sk)]


def _item(conversation: Conversation, trace: Trace) -> tuple[Key, Item]:
    text = trace.model_dump_json(exclude=None if trace.sent else {"sent"})
    return keys.trace(conversation, trace.line, trace.persona), {"trace": text, "expires": int(trace.at + KEEP_SECONDS)}


def _sent_by(turn: Turn) -> int | None:
    ref = turn.outbox.first_sent(FAILURE_NOTICE, ANSWER.name, STOP_NOTICE, CAP_NOTICE)
    return ref.message_id if ref else None


def _in_words(decision: Decision, outcome: Outcome, *, arrived: bool) -> tuple[str, str]:
    """What Sol did, and what to add to the decision's reason."""
    if not isinstance(decision, Respond):
        return "reacted" if arrived else "stayed quiet", ""
    match outcome:
        case Reply(text="", receipts=[]):
            return "reacted" if arrived else "stayed quiet", ", but nothing needed saying"
        case Reply():
            return "answered", "" if arrived else ", but the chat did not take the answer"
        case Stopped():
            return "stopped", ", until /stop came"
        case Silent():
            return "stayed quiet", ", but the model had nothing to add"
        case OverBudget():
            return "stayed quiet", ", but the budget had no room for an answer"
        case NoModel():
            return "stayed quiet", ", but no model answered"
