"""Takes a short reply in words to a nudge or to a standup's draft, so that it needs no model. Any other goes on."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime

from sol.conversation.threads import Threads
from sol.conversation.transcript import Line, Transcript
from sol.dispatch.events import TurnMiddleware
from sol.domain.audience import Audience
from sol.domain.clock import DAY, MINUTE
from sol.domain.messages import IncomingMessage
from sol.features.follow_up.colleagues import Colleagues
from sol.features.follow_up.standup_answers import CLOSED, MAX_CHARS, OVER, TOO_LONG, StandupAnswers
from sol.features.follow_up.standup_drafts import ASKED_FOR_WORDS, DRAFTED, DraftSender
from sol.features.follow_up.standup_store import OPEN_SECONDS
from sol.features.team.changes import Editor
from sol.features.team.records import RecordStatus
from sol.features.team.todo import WorkChanges, confirmation, new_day
from sol.features.team.tools import NUDGED
from sol.features.team.views import ListViews
from sol.inbox.once import OnceMarkers
from sol.inbox.steps import Step
from sol.turn.addressing import reply_destination
from sol.turn.types import Turn

AWAITED_SECONDS = {NUDGED: 3 * DAY, ASKED_FOR_WORDS: 10 * MINUTE, DRAFTED: OPEN_SECONDS}
"""For so long after a line with this deed, the next message can answer it without quoting it."""
ANSWERS = Step("answers", str)
"""The deed of the line that the message answers."""
_DONE = re.compile(
    r"(yes|yep|yeah)?,? ?((it|that)('s| is| was) |all |already |i )*(done|did it|finished|fixed|sent|answered|shipped)"
    r"( it| now| already| yesterday| today)?(,? thanks)?|erledigt|hecho|fait|feito|fatto|готово|✅"
)
_DROP = re.compile(r"(please )?(drop|cancel|scrap)( it| that)?|(it's |it is )?(not|no longer) needed( any ?more)?")
_MOVE = re.compile(
    r"(not yet\W* ?)?((please )?((move|push|postpone)( it| that)?( to| until)?|make it|i'll do it|will do it"
    r"|new date:?) )?(?P<day>.*?)( please)?"
)
_BUTTON = re.compile(
    r"\W*(?:(?:please|yes|ok),? )?(post|skip|change)(?: (?:it|this|that|me|today|please))*\W*", re.IGNORECASE
)
_ID = re.compile(r"\[(\w{6})\]")


@dataclass(frozen=True)
class ShortReplies(TurnMiddleware):
    transcript: Transcript
    changes: WorkChanges
    views: ListViews
    colleagues: Colleagues
    drafts: DraftSender
    answers: StandupAnswers
    once: OnceMarkers

    async def around(self, turn: Turn, work: Callable[[], Awaitable[None]]) -> None:
        """Note that a command has come after a line that awaits an answer, since the transcript will not show it."""
        message = turn.claim.event
        if turn.conversation.private and isinstance(message, IncomingMessage) and message.command:
            line = await asyncio.to_thread(
                _awaiting, self.transcript.newest_first(turn.conversation, page=1), turn.claim.received
            )
            # "New date" and "Change" lead up to an answer in words.
            verb, _, rest = message.command.argument.partition(" ")
            if line and not (verb in ("move", "change") and rest[:6] in _ID.findall(line.actions[0])):
                self.once.is_first(_marker(line), turn.claim.ref, max(AWAITED_SECONDS.values()))
        await work()

    async def take_messages(self, turn: Turn, messages: Sequence[IncomingMessage]) -> Sequence[IncomingMessage]:
        if not turn.conversation.private or turn.origin.is_outsider or len(messages) != 1:
            return messages
        [message] = messages
        if message.edited_at or message.attachment or message.forwarded_from or message.unverified or message.hop:
            return messages
        if not (deed := turn.steps.get(ANSWERS)) and not turn.claim.underway:
            deed = await asyncio.to_thread(self._deed_answered, turn, message)
        if deed and deed.startswith(NUDGED):
            return () if await self._answer_nudge(turn, message, deed) else messages
        if deed and deed.startswith((DRAFTED, ASKED_FOR_WORDS)):
            turn.steps.put(ANSWERS, deed)
            if reply := await self._answer_draft(turn, message, deed):
                await turn.outbox.send("answer to draft", reply_destination(turn.conversation, message), reply)
            return ()
        return messages

    def _deed_answered(self, turn: Turn, message: IncomingMessage) -> str | None:
        if message.quote:
            quoted = Threads(self.transcript).quoted(turn.conversation, message.quote.ref)
            return quoted.actions[0] if quoted and quoted.actions else None
        line = _awaiting(turn.tail.lines(), message.sent_at)
        if not line or (line.actions[0].startswith(DRAFTED) and not _BUTTON.fullmatch(message.text)):
            return None
        # With no time to run, this marker only finds out whether a command has set one.
        return line.actions[0] if self.once.is_first(_marker(line), turn.claim.ref, 0) else None

    async def _answer_draft(self, turn: Turn, message: IncomingMessage, deed: str) -> str:
        """Do what a button would, or make the words their draft. Returns what is left to say.

        They still have to post their words, in case they meant them only for Sol.
        """
        dm, standups = turn.conversation, self.answers.standups
        standup_id, checksum = [*_ID.findall(deed), ""][:2]
        verb = button[1].lower() if (button := _BUTTON.fullmatch(message.text)) else ""
        turn.permit.act_for([dm.room])
        rooms = (await turn.permit.check()).audience.rooms
        if not (standup := next((e for e in standups.of_rooms(rooms) if e.id == standup_id and not e.closed), None)):
            return OVER if verb in ("skip", "change") else CLOSED
        if verb == "post":
            return self.answers.post(standup, dm.room, checksum).text
        if verb == "skip":
            return self.answers.skip(standup, dm.room).text
        if verb == "change":
            self.answers.ask_for_words(standup, dm, turn.claim.received)
            return ""
        if len(message.text) > MAX_CHARS:
            return TOO_LONG
        if not standups.save(standup, self.answers.own_draft(dm, message, message.text, "waiting", turn.permit)):
            return CLOSED
        await self.drafts.show(turn, standup)
        return ""

    async def _answer_nudge(self, turn: Turn, message: IncomingMessage, deed: str) -> bool:
        """Returns False if the nudge had several items, or the words say more than "done", "drop it" or a day."""
        person = turn.conversation.room
        zone = self.colleagues.working_time(person, self.colleagues.choices(person)).zone
        ids, wanted = _ID.findall(deed), read_reply(message.text, datetime.fromtimestamp(turn.claim.received, zone))
        if len(ids) != 1 or not wanted:
            return False
        turn.permit.act_for([person])
        audience = (await turn.permit.check()).audience
        found = self.changes.find(audience, turn.conversation, ids[0])
        if not found or not (found[0].is_to_do or ANSWERS in turn.steps):
            return False
        turn.steps.put(ANSWERS, deed)
        turn.permit.draw_on([found[0].room])
        by = Editor.of_message(message, turn.claim.ref, turn.claim.received)
        with turn.permit.guarding_writes(person):
            record = self.changes.change(found[0], by, turn.conversation, *wanted)
        reply = confirmation(record, self.views.of(person, Audience(frozenset()), zone))
        await turn.outbox.send("changed", reply_destination(turn.conversation, message), reply.text, reply.buttons)
        return True


def _awaiting(newest_first: Iterable[Line], at: float) -> Line | None:
    """The conversation's last line, if it can be answered without a quote at this time."""
    line = next(iter(newest_first), None)
    seconds = AWAITED_SECONDS.get(line.actions[0].partition(" ")[0]) if line and line.actions else None
    return line if line and seconds and at - line.sent_at <= seconds else None


def _marker(line: Line) -> str:
    return f"command-after#{line.conversation.key}#{line.seq}"


def read_reply(text: str, now: datetime) -> tuple[RecordStatus, date | None] | None:
    """The status and the new day that a reply to a nudge asks for, if it says nothing else."""
    words = " ".join(text[:100].lower().replace("’", "'").split()).strip(" .!")
    if _DONE.fullmatch(words):
        return "done", None
    if _DROP.fullmatch(words):
        return "dropped", None
    # It must be a later day, since a greeting such as "morning" passes for a time of today.
    if "?" not in words and (move := _MOVE.fullmatch(words)):
        with suppress(ValueError):
            if (day := new_day(move["day"], now)) > now.date():
                return "open", day
    return None
