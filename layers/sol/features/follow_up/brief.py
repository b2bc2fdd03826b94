"""/brief: what waits on someone, what is due, and what has changed. Code writes it from the record, with no model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial

from sol.commands.call import ANONYMOUS, CommandCall, CommandReply
from sol.conversation.group_state import GroupStates
from sol.conversation.wording import plain_name
from sol.dispatch.groups import GroupListener
from sol.domain.audience import Audience
from sol.domain.clock import DAY, MINUTE, Clock
from sol.domain.ids import Conversation, Destination
from sol.domain.messages import MemberChanged
from sol.features.follow_up.colleagues import Colleagues
from sol.features.schedules.recurring import OFF, set_recurring
from sol.features.schedules.runner import Routine
from sol.features.schedules.schedule import Schedule
from sol.features.schedules.store import Schedules
from sol.features.team.lists import ListView, cut_short, most_urgent_first
from sol.features.team.records import WORK, TeamRecord, TeamRecords
from sol.features.team.views import STILL_READING, ListViews, UnreadTalk
from sol.inbox.once import OnceMarkers
from sol.turn.announce import Announcement, Announcer
from sol.turn.types import Turn

SHOWN = 8
SOON_DAYS = 7
LONGEST_GAP = 14 * DAY
WELCOME_SECONDS = 10 * MINUTE
"""People who join together get one offer."""
NEWCOMER = "newcomer"


@dataclass(frozen=True)
class Brief:
    text: str
    buttons: dict[str, str]
    shown: Sequence[TeamRecord]


def write_brief(records: Sequence[TeamRecord], person: int, since: float, view: ListView) -> Brief:
    """`records` are the current ones, newest first. The text is empty if there is nothing to say."""
    soon = view.now.date() + timedelta(days=SOON_DAYS)
    mine = most_urgent_first([e for e in records if e.is_to_do and e.owner and e.owner.id == person])
    to_answer = [each for each in mine if each.kind == "question"]
    due = [each for each in mine if each.kind == "commitment" and each.due and each.due <= soon]
    awaited = [e for e in records if e.is_to_do and e.asker and e.asker.id == person and e not in mine]

    def is_news(record: TeamRecord) -> bool:
        by_them = bool(record.signatures) and record.signatures[-1].person == person
        return record.room < 0 and max(record.at, record.noted_at) > since and not (by_them or record.is_imported)

    changed = [each for each in filter(is_news, records) if each not in (*to_answer, *due, *awaited)]
    theirs = [*to_answer[:SHOWN], *due[:SHOWN]]
    sections = [
        _section("waiting on you", view.work(to_answer[:SHOWN], with_owner=False), len(to_answer)),
        _section("due", view.work(due[:SHOWN], with_owner=False, start=len(to_answer[:SHOWN]) + 1), len(due)),
        _section("you are waiting for", _rows(awaited, view), len(awaited)),
        _section("what changed", _rows(changed, view), len(changed)),
    ]
    shown = [*theirs, *awaited[:SHOWN], *changed[:SHOWN]]
    return Brief("\n\n".join(filter(None, sections)), view.buttons(theirs), shown)


def write_briefing(records: Sequence[TeamRecord], view: ListView) -> str:
    """For a newcomer: who owns what, what holds, and what is under way."""
    holding = [each for each in records if each.status == "open" and not each.has_ended(view.now.date())]
    headings = {
        "owner": "who owns what",
        "decision": "what has been decided",
        "commitment": "under way",
        "question": "open questions",
    }
    by_heading = {heading: [each for each in holding if each.kind == kind] for kind, heading in headings.items()}
    sections = [_section(heading, _rows(some, view), len(some)) for heading, some in by_heading.items() if some]
    more = "`/catchup 14d` sums up two weeks, and you can ask me about anything that was said, in private too."
    return "\n\n".join([*(sections or ["nothing is on record here yet."]), more])


async def brief(
    call: CommandCall,
    records: TeamRecords,
    views: ListViews,
    unread: UnreadTalk,
    colleagues: Colleagues,
    schedules: Schedules,
) -> str | CommandReply:
    """What waits on you, what is due and what changed; with a time, every day"""
    if not (person := call.person):
        return ANONYMOUS
    here, word = call.conversation, call.argument.lower()
    if word not in ("", NEWCOMER):
        return _schedule(call, person, colleagues, schedules)
    audience, work = await call.audience(), colleagues.working_time(person, colleagues.choices(person))
    view = views.of(here.room, audience, work.zone if here.private else None)
    if word == NEWCOMER:
        return write_briefing(records.current(audience if here.private else Audience.within(here.room)), view)
    written = write_brief(records.current(audience), person, work.start_of(work.previous_day(call.now)), view)
    text = written.text or "nothing waits on you, nothing is due, and the record hasn't changed."
    return CommandReply(f"{text}\n\n{STILL_READING}" if unread.hurry(audience.rooms) else text, written.buttons)


def _schedule(call: CommandCall, person: int, colleagues: Colleagues, schedules: Schedules) -> str:
    here, persona = call.conversation, call.message.persona
    earlier = [each for each in schedules.of(person) if each.kind == "brief"]
    zone = str(colleagues.working_time(person, colleagues.choices(person)).zone)
    dm = here if here.private else Conversation(person, 0, persona)
    blank = Schedule(f"{person}-brief", "brief", "your brief", call.message.speaker, dm, persona, zone)
    try:
        made = set_recurring(call, schedules, blank, None if call.argument.lower() in OFF else call.argument, earlier)
    except ValueError as error:
        return f"when? {error}."
    if not made:
        return "no more briefs." if earlier else "you have no brief scheduled."
    timing = replace(made, hides_zone=not here.private).brief_timing(call.now)
    return f"your brief comes in private {timing}, unless it is empty. `/brief off` ends that."


@dataclass(frozen=True)
class ScheduledBrief(Routine):
    kind = "brief"

    records: TeamRecords
    views: ListViews
    colleagues: Colleagues
    announcer: Announcer

    async def run(self, turn: Turn, schedule: Schedule, to: Destination) -> bool:
        said = await self.announcer.announce(turn, "brief", partial(self._compose, turn, to))
        if said and said.arrived:
            self.colleagues.note_brief(turn.conversation.room, turn.claim.received)
        return not said or said.arrived

    async def _compose(self, turn: Turn, to: Destination) -> Announcement | None:
        person, now = turn.conversation.room, turn.claim.received
        audience, choices = (await turn.permit.check()).audience, self.colleagues.choices(person)
        work = await self.colleagues.with_absences(person, self.colleagues.working_time(person, choices))
        if work.is_away_on(work.day_of(now)):
            return None
        since = max(choices.briefed_at or work.start_of(work.previous_day(now)), now - LONGEST_GAP)
        written = write_brief(self.records.current(audience), person, since, self.views.of(person, audience, work.zone))
        turn.permit.draw_on(each.room for each in written.shown)
        sources = tuple(each.key for each in written.shown)
        return Announcement(to, written.text, written.buttons, sources, person) if written.text else None


@dataclass(frozen=True)
class Welcome(GroupListener):
    once: OnceMarkers
    groups: GroupStates
    clock: Clock

    async def joined(self, turn: Turn, change: MemberChanged) -> None:
        is_quiet = self.groups.get(turn.conversation).quiet_until > self.clock()
        if not is_quiet and self.once.is_first(f"welcome#{turn.conversation.room}", turn.claim.ref, WELCOME_SECONDS):
            text = (
                f"welcome, {plain_name(change.speaker.name)}. i keep an archive of this group. would you like a "
                f"briefing on who owns what, and what has been decided? `/brief {NEWCOMER}` works in private too."
            )
            await turn.outbox.send(
                "welcome", Destination(change.persona, change.chat_id), text, {"Brief me": f"/brief {NEWCOMER}"}
            )


def _section(heading: str, rows: Sequence[str], total: int) -> str:
    return f"**{heading}**\n\n{cut_short(rows, total, '/todo and /decisions have more')}" if rows else ""


def _rows(records: Sequence[TeamRecord], view: ListView) -> list[str]:
    return [f"- {view.item(each) if each.kind in WORK else view.settled(each)}" for each in records[:SHOWN]]
