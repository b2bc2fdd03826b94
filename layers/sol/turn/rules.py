"""The rules for whether to answer, react or stay quiet. They are pure functions: `decide.py` reads and writes."""

from collections.abc import Collection, Mapping, Sequence
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, model_validator

from sol.config.settings import SpeechRules
from sol.conversation.courtesies import is_courtesy
from sol.conversation.transcript import Line
from sol.conversation.wording import is_question
from sol.domain.clock import MINUTE
from sol.domain.ids import Account
from sol.domain.messages import Speaker
from sol.turn.addressing import Addressed, asks_for_quiet, how_addressed
from sol.turn.types import ArchivedMessage, Decision, Ignore, React, Respond, TurnInput

MAX_ANSWERED = 20
"""Messages that one answer takes up. Older ones count as context."""
TALK_SECONDS = 5 * MINUTE
"""A message this soon after the last one is part of the same talk."""
MOST_WAITING = 10
CONTEXT_SECONDS, LEAST_CONTEXT, MOST_CONTEXT = 30 * MINUTE, 4, 6
UNDERSTOOD = "🫡"
ASKED_FOR_QUIET = "it was asked to be quiet"


Label = Literal["small_talk", "for_a_person", "open_question", "breaks_a_rule", "news", "be_quiet"]

SCORES: Mapping[Label, float] = {
    "breaks_a_rule": 0.97,
    "open_question": 0.9,
    "news": 0.7,
    "for_a_person": 0.3,
    "small_talk": 0.1,
    "be_quiet": 0,
}
"""What `[speech]` compares with its thresholds. A model picks a label far better than a number."""


AnyLabel = Annotated[Label, BeforeValidator(lambda given: "_".join(str(given).lower().replace("-", " ").split()))]


class Verdict(BaseModel):
    label: AnyLabel
    emoji: str | None = None
    message: int | None = None
    persona: str | None = None

    @property
    def relevance(self) -> float:
        return SCORES[self.label]

    @property
    def quiet(self) -> bool:
        return self.label == "be_quiet"


class Labelled(BaseModel):
    message: int | None = None
    label: AnyLabel


class Verdicts(BaseModel):
    # For several messages. Asked for one label, a small model gives that of the last message.
    messages: list[Labelled]
    emoji: str | None = None
    persona: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _take_a_single_verdict(cls, given: Any) -> Any:
        return {"messages": [given]} | given if isinstance(given, dict) and "label" in given else given

    @property
    def foremost(self) -> Verdict | None:
        """A request for quiet, or else the last message with the highest score."""
        top = max(
            reversed(self.messages), key=lambda each: (each.label == "be_quiet", SCORES[each.label]), default=None
        )
        return Verdict(label=top.label, emoji=self.emoji, message=top.message, persona=self.persona) if top else None


def calls_on(me: Account, teammates: Sequence[Account], turn_input: TurnInput) -> dict[int, Addressed]:
    """How each line calls on this persona, by sequence number. A reply that names a teammate is the teammate's."""
    theirs = _for_teammates(teammates, turn_input)
    found = {e.line.seq: how for e in turn_input.messages if (how := how_addressed(e.message, me, e.earlier))}
    implied = (Addressed.REPLY, Addressed.ANSWER)
    return {seq: how for seq, how in found.items() if not (how in implied and seq in theirs)}


def quiet_requests(me: Account, calls: Collection[int], turn_input: TurnInput) -> list[int]:
    """The lines among `calls` that only ask this persona to be quiet."""
    calling = turn_input.only(calls).messages
    return [each.line.seq for each in calling if asks_for_quiet(each.message.text, me)]


def decide_in_private(me: Account, turn_input: TurnInput) -> Decision:
    calls = calls_on(me, (), turn_input)
    return _respond(me, turn_input.messages, calls) if calls else Ignore()


def decide_in_group(
    me: Account, teammates: Sequence[Account], turn_input: TurnInput, *, quiet: bool, first: Speaker | None = None
) -> Decision | None:
    """The decision for messages in a group, or None if nobody called and the judge should be asked.

    `first` sent the batch's first message, which cannot wait for a later turn. Its line need not be the oldest, since
    an edit keeps the place of the line that it changes.
    """
    calls = calls_on(me, teammates, turn_input)
    theirs = _for_teammates(teammates, turn_input)
    ours = [each for each in turn_input.messages if each.line.seq in calls or each.line.seq not in theirs]
    requests = quiet_requests(me, calls, turn_input)
    if not (requests or quiet):
        return _respond(me, ours, calls, first) if calls else None
    if mentions := {seq: how for seq, how in calls.items() if how is Addressed.MENTION and seq not in requests}:
        return _respond(me, ours, mentions, first)
    if requests:
        return React(me.persona, ASKED_FOR_QUIET, turn_input.only(requests), UNDERSTOOD)
    return Ignore(me.persona, ASKED_FOR_QUIET, turn_input.only([turn_input.last.seq]))


def unjudged(
    teammates: Sequence[Account], turn_input: TurnInput, recent: Sequence[Line], judged_through: int
) -> list[ArchivedMessage]:
    """The messages to show the judge: those after the last verdict, the last call on a teammate and the last answer."""
    taken = [
        e.line.seq
        for e in turn_input.messages
        if any(how_addressed(e.message, other, e.earlier) for other in teammates)
    ]
    settled = max([judged_through, *taken, *(line.seq for line in recent if line.persona)])
    later = (each for each in turn_input.messages if each.line.seq > settled)
    return [each for each in later if not (each.message.speaker.is_bot or each.message.command)]


def needs_a_verdict(each: ArchivedMessage, rules: SpeechRules) -> bool:
    """False for a courtesy, an emoji or a sticker, which is small talk whatever came before it."""
    attachment = each.message.attachment
    is_plain = (not attachment or attachment.kind == "sticker") and is_courtesy(each.message.text)
    return not is_plain or SCORES["small_talk"] >= min(rules.react_above, rules.answer_above)


def can_wait(each: ArchivedMessage, earlier: Sequence[Line]) -> bool:
    """Whether a message goes on with people's own talk, and has no question for the group. `earlier` is oldest first.

    Waiting only delays its verdict, so a question without a question mark is still answered.
    """
    message, last = each.message, earlier[-1] if earlier else None
    if (
        not (last and _is_all_in_its_line(each))
        or last.speaker.is_bot
        or each.line.sent_at - last.sent_at > TALK_SECONDS
    ):
        return False
    names = {name for line in earlier if line.speaker.is_person for name in line.speaker.name.casefold().split()[:1]}
    is_for_a_person = bool(message.quote) or message.text.partition(",")[0].casefold() in names
    return is_for_a_person or not is_question(message.text)


def _is_all_in_its_line(each: ArchivedMessage) -> bool:
    """Whether a later turn can answer it from the transcript alone. Its id there may be another persona's."""
    message, line = each.message, each.line
    has_more = message.attachment or message.forwarded_from or message.external_quote or message.unverified
    has_other_ids = message.ref.fingerprint or message.reply_topic not in (0, line.message_id)
    return message.speaker.is_person and not (has_more or has_other_ids or (message.quote and not line.reply_to))


def unanswered(waited: TurnInput, recent: Sequence[Line]) -> list[ArchivedMessage]:
    """Leave out the messages of people whom Sol has answered since. That answer had them in view."""
    answered = {person: line.seq for line in reversed(recent) for person in line.askers}
    return [e for e in waited.messages if e.line.seq > answered.get(e.line.speaker.id or 0, 0) and not e.line.withheld]


def context_for(first: Line, earlier: Sequence[Line]) -> Sequence[Line]:
    """What the judge is shown of the lines before: the last few, and fewer after a pause."""
    recent = sum(first.sent_at - line.sent_at <= CONTEXT_SECONDS for line in earlier)
    return earlier[-min(max(recent, LEAST_CONTEXT), MOST_CONTEXT) :]


def decide_by_verdict(
    me: Account,
    present: Collection[str],
    judged: Sequence[ArchivedMessage],
    verdict: Verdict | None,
    rules: SpeechRules,
) -> Decision:
    """The decision for messages that nobody addressed to Sol. `present` names the personas that could answer."""
    if not verdict:
        return Ignore(me.persona, "nobody called it, and there was no verdict from the judge", TurnInput(judged[-1:]))
    target = judged[verdict.message - 1] if verdict.message and 1 <= verdict.message <= len(judged) else judged[-1]
    about, emoji = TurnInput([target]), verdict.emoji or ""
    reason = f"nobody called it, and the judge scored {verdict.relevance:.2f} ({verdict.label.replace('_', ' ')})"
    if verdict.quiet:
        return React(me.persona, ASKED_FOR_QUIET, about, UNDERSTOOD)
    if verdict.relevance <= rules.answer_above:
        worth_a_reaction = verdict.relevance >= rules.react_above
        return React(me.persona, reason, about, emoji) if worth_a_reaction else Ignore(me.persona, reason, about)
    quote = target.message.quote
    if quote and quote.speaker != target.message.speaker and not rules.answer_replies:
        return React(me.persona, f"{reason}, but it was a reply to someone else", about, emoji)
    chosen = (verdict.persona or "").lower()
    return Respond(chosen if chosen in present else me.persona, reason, about, may_be_silent=True, label=verdict.label)


def _for_teammates(teammates: Sequence[Account], turn_input: TurnInput) -> set[int]:
    named = (Addressed.MENTION, Addressed.NAME)
    return {e.line.seq for e in turn_input.messages if any(how_addressed(e.message, t) in named for t in teammates)}


def _respond(
    me: Account, messages: Sequence[ArchivedMessage], calls: Mapping[int, Addressed], first: Speaker | None = None
) -> Respond:
    """Answer the first asker: their lines that call, and their attachments, forwards and follow-ups."""
    askers = {each.message.speaker for each in messages if each.line.seq in calls}
    asker = next(each for each in (first, *(each.message.speaker for each in messages)) if each in askers)
    theirs = [each for each in messages if each.message.speaker == asker]
    calling = [each.line.seq for each in theirs if each.line.seq in calls]
    albums = {each.message.album for each in theirs if each.line.seq in calls} - {None}

    def belongs(each: ArchivedMessage) -> bool:
        message = each.message
        related = each.line.seq > calling[0] or message.attachment or message.forwarded_from
        to_someone_else = message.mentions or (message.quote and message.quote.speaker != asker)
        return each.line.seq in calls or message.album in albums or bool(related and not to_someone_else)

    chosen = list(filter(belongs, theirs))
    return Respond(
        me.persona,
        calls[calling[-1]],
        TurnInput(chosen[-MAX_ANSWERED:]),
        prompted=True,
        skipped=chosen[:-MAX_ANSWERED],
        other_askers=frozenset(askers - {asker}),
    )
