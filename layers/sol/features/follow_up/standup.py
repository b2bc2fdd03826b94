"""/standup: sets a group's standup up, starts each day's, and takes a member's answer to their draft."""

import hashlib
import re
from dataclasses import dataclass
from zoneinfo import ZoneInfo

from sol.agent.audit import AuditEntry, AuditLog
from sol.channels.router import ChannelRouter
from sol.commands.call import ANONYMOUS, CommandCall, CommandReply
from sol.config.settings import Settings
from sol.conversation.access import Access
from sol.conversation.roster import Roster
from sol.dispatch.groups import GroupListener
from sol.domain.audience import Audience
from sol.domain.clock import DAY, MINUTE
from sol.domain.ids import Destination
from sol.features.follow_up.colleagues import Colleagues
from sol.features.follow_up.standup_answers import CLOSED, MAX_CHARS, OVER, TOO_LONG, StandupAnswers
from sol.features.follow_up.standup_drafts import DraftJob, LateDraftJob
from sol.features.follow_up.standup_store import OPEN_SECONDS, Standup, Standups
from sol.features.follow_up.standup_summary import StandupJob
from sol.features.follow_up.timing import WorkingTime
from sol.features.schedules.recurring import OFF, set_recurring
from sol.features.schedules.runner import Routine
from sol.features.schedules.schedule import Schedule
from sol.features.schedules.store import Schedules
from sol.features.team.jobs import LEARN_LANE
from sol.features.team.views import UnreadTalk
from sol.inbox.inbox import InboxRef
from sol.jobs.agenda import Agenda
from sol.jobs.queue import MemoryJobs
from sol.memory.forgetting import bare_id
from sol.turn.types import Turn

USUAL_TIME = "weekdays 9:30"
LONGEST_PERIOD = 7 * DAY
ANSWER_SECONDS = 15 * MINUTE
"""Someone whose working day starts with less than this left of the standup gets no draft."""
HOW_IT_GOES = (
    "each member who is at work gets a draft in private, and posts, changes or skips it. within an hour i put what "
    "was posted here."
)
ONLY_IF_WRITTEN_TO = " i can write only to those who have written to me once."
HOW_TO_CHANGE = "`/standup 10:00` moves it, `/standup now` starts one, and `/standup off` ends it."
ANSWERS = ("post", "change", "skip", "say")


@dataclass(frozen=True)
class StandupStarter(Routine, GroupListener):
    kind = "standup"

    standups: Standups
    roster: Roster
    access: Access
    colleagues: Colleagues
    unread: UnreadTalk
    agenda: Agenda
    jobs: MemoryJobs

    def offer(self) -> tuple[str, dict[str, str]]:
        return "i can also run your standup: /standup sets one up.", {"Set up a standup": "/standup"}

    async def run(self, turn: Turn, schedule: Schedule, to: Destination) -> bool:
        await self.start(turn.claim.ref, schedule.persona, int(turn.claim.received))
        return True

    async def start(self, cause: InboxRef, persona: str, at: int, asker: int | None = None) -> Standup | None:
        """Start a standup in the conversation of this inbox entry. Returns None if another is running.

        `asker` has started it by hand. Without one, it is at the time that the group has chosen.
        """
        place, standup_id = cause.conversation, hashlib.sha256(repr(cause).encode()).hexdigest()[:6]
        last = next((each for each in self.standups.of_rooms([place.room]) if each.id != standup_id), None)
        if last and not last.closed and at < last.at + OPEN_SECONDS:
            return None
        settings = self.colleagues.settings
        usual = WorkingTime(ZoneInfo(settings.timezone), settings.follow_up.working_hours, settings.follow_up.weekdays)
        since = max(at - LONGEST_PERIOD, last.at if last else int(usual.start_of(usual.previous_day(at))))
        people = self.roster.of_room(Audience.within(place.room), place.room)
        times = {each.id: await self._draft_time(each.id, place.room, at, usual, asker) for each in people}
        members = {person: when for person, when in times.items() if when is not None}
        self.agenda.set(StandupJob(room=place.room, name=standup_id), at + OPEN_SECONDS)
        self.standups.start(standup := Standup(standup_id, place, persona, at, since, tuple(members)))
        # If the latest talk has yet to be read, the drafts wait behind that.
        lane = LEARN_LANE if self.unread.hurry([place.room]) else ""
        for person, when in members.items():
            if when > at:
                self.agenda.set(LateDraftJob(room=place.room, name=f"{standup_id}#{person}"), when)
            else:
                self.jobs.add(place.room, DraftJob(room=place.room, standup=standup_id, person=person), lane=lane)
        return standup

    async def _draft_time(self, person: int, room: int, at: int, usual: WorkingTime, asker: int | None) -> float | None:
        """When a member gets their draft, or None if they do not take part."""
        if not await self.access.belongs(person, room):
            return None
        work = self.colleagues.working_time(person, self.colleagues.choices(person))
        work = await self.colleagues.with_absences(person, work)
        if work.is_away_on(work.day_of(at)):
            return None
        # A group that sets its standup outside the team's hours means that for those who keep these hours.
        if person == asker or (not asker and work.is_like(usual, at)):
            return at
        return start if (start := work.next(at)) <= at + OPEN_SECONDS - ANSWER_SECONDS else None


async def standup(
    call: CommandCall,
    starter: StandupStarter,
    schedules: Schedules,
    answers: StandupAnswers,
    audit: AuditLog,
    channels: ChannelRouter,
    settings: Settings,
) -> str | CommandReply | None:
    """Set up this group's standup; also "now", "off" or a time"""
    if not (person := call.person):
        return ANONYMOUS
    here, persona = call.conversation, call.message.persona
    verb, rest = [*call.argument.split(maxsplit=1), "", ""][:2]
    if (verb := verb.lower()) in ANSWERS:
        return await _answer(call, person, verb, rest, answers)
    if here.private:
        return "send /standup in the group that it is for."
    starter.colleagues.directory.register(here, call.message.chat_title)
    # A command is not archived, so this may be the first that the roster hears of them.
    starter.roster.note_speaker(here.room, call.message.speaker, call.message.handle, int(call.received))
    how = HOW_IT_GOES + ("" if channels.of(here.room).can_write_first else ONLY_IF_WRITTEN_TO)
    if verb == "now":
        started = await starter.start(call.ref, persona, int(call.received), person)
        return f"the standup has begun: {how}" if started else "a standup is running already."
    earlier = [each for each in schedules.in_group(here.room) if each.kind == "standup"]
    if not verb and earlier and not earlier[0].paused:
        return CommandReply(
            f"the standup is {earlier[0].brief_timing(call.now)}. {HOW_TO_CHANGE}", {}, used_the_button=True
        )
    name, speaker = f"{person}-standup{-here.room}", call.message.speaker
    blank = Schedule(
        name, "standup", "the standup", speaker, channels.outside_threads(here), persona, settings.timezone
    )
    try:
        made = set_recurring(call, schedules, blank, None if verb in OFF else call.argument or USUAL_TIME, earlier)
    except ValueError as error:
        return f"when? {error}."
    audit.write(
        AuditEntry(call.received, "standup", person, persona, f"standup {'on' if made else 'off'}", here.key, "done")
    )
    if not made:
        return "no more standups here." if earlier else "this group has no standup."
    text = f"the standup is {made.brief_timing(call.now)}. {how}\n\n{HOW_TO_CHANGE}"
    return CommandReply(text, {}, used_the_button=True)


async def _answer(
    call: CommandCall, person: int, verb: str, rest: str, answers: StandupAnswers
) -> str | CommandReply | None:
    standups, here = answers.standups, call.conversation
    if not here.private:
        return "answer your draft in private."
    known = standups.of_rooms((await call.audience()).rooms)
    first, _, words = rest.partition(" ")
    named = [each for each in known if each.id == bare_id(first)]
    running, words = (named, words) if named else ([each for each in known if not each.closed], rest)
    if len(running) > 1:
        return f"several are running, so give one's id after `/standup {verb}`: {', '.join(e.id for e in running)}"
    is_stray = verb in ("post", "skip") and words and not (named and re.fullmatch(r"[0-9a-f]{6}", words))
    if not running or running[0].closed or is_stray:
        return CommandReply(CLOSED if verb == "post" else OVER, {}, used_the_button=True)
    [standup] = running
    if verb == "post":
        # A button posts only the words that its own message shows.
        return answers.post(standup, person, words if words or call.message.press else None)
    if verb == "skip":
        return answers.skip(standup, person)
    if not words.strip():
        answers.ask_for_words(standup, here, call.received)
        return None
    if len(words) > MAX_CHARS:
        return TOO_LONG
    return answers.settle(standup, answers.own_draft(here, call.message, words, "posted", call.permit))
