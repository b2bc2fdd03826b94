"""Asks an owner about what is due: in private or, where Sol cannot write to them, once under the words themselves."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

from sol.commands.call import ANONYMOUS, CommandCall
from sol.config.settings import Settings
from sol.conversation.aliases import Aliases
from sol.conversation.group_state import GroupStates
from sol.conversation.wording import mention
from sol.conversation.zones import zone_city
from sol.dispatch.events import EventHandler, Failure
from sol.domain.audience import Audience
from sol.domain.clock import MINUTE, Clock
from sol.domain.events import Event
from sol.domain.ids import Conversation, Destination
from sol.features.follow_up.colleagues import Colleagues
from sol.features.follow_up.timing import asked_about, earliest_due, ready_at
from sol.features.team.jobs import ReviewJob
from sol.features.team.lists import USAGE, most_urgent_first
from sol.features.team.records import TeamRecord, TeamRecords
from sol.features.team.tools import NUDGED
from sol.features.team.views import ListViews, UnreadTalk
from sol.inbox.steps import Step
from sol.jobs.agenda import Agenda
from sol.turn.announce import Announcement, Announcer
from sol.turn.types import Turn

MOST_ITEMS = 3
"""In one message. Any others are asked about on the next working day."""
FRESH_SECONDS = MINUTE
"""A nudge that has been held up for longer than this waits until the talk since has been read too."""
GATHERING_SECONDS = 30 * MINUTE
"""For so long, a nudge waits for the talk of their other rooms to be read, so that one message has it all."""
CHOSEN_AT = Step("chosen at", int)
HOW_TO_ANSWER = "you can answer in words, too. `/nudges off` stops these."


@dataclass(frozen=True)
class NudgeDue(Event):
    """This conversation's person has something to be asked about. What that is, is worked out when it is sent."""

    read_at: float
    """What was said before this time in the room that it comes from has been read."""
    kind: Literal["nudge"] = "nudge"


@dataclass(frozen=True)
class NudgeSender(EventHandler[NudgeDue]):
    settings: Settings
    colleagues: Colleagues
    records: TeamRecords
    unread: UnreadTalk
    views: ListViews
    groups: GroupStates
    aliases: Aliases
    announcer: Announcer
    clock: Clock

    async def run(self, turn: Turn, event: NudgeDue) -> None:
        person = turn.conversation.room
        turn.permit.act_for([person])
        if not (private := await self.announcer.announce(turn, "nudge", partial(self._in_private, turn, event))):
            return
        asked, public = list(self.records.get_many(private.announcement.sources).values()), None
        if not private.arrived:
            public = await self.announcer.announce(turn, "fallback", partial(self._in_the_group, turn, event))
            # The others get their one reply in a group on a later day.
            later = self._never_asked_in_a_group(person, asked)
            asked = [each for each in asked if each not in later]
        told = list(self.records.get_many(public.announcement.sources).values()) if public else []
        at = turn.steps.get(CHOSEN_AT) or 0
        self.colleagues.note_nudge(person, [*asked, *told], at, in_group=next(iter(told), None))

    async def report_failure(self, turn: Turn, event: NudgeDue, failure: Failure) -> None:
        """Nobody waits for a nudge. The day counts as used, and the next one brings another try."""
        self.colleagues.note_nudge(turn.conversation.room, [], int(self.clock()))

    async def _in_private(self, turn: Turn, event: NudgeDue) -> Announcement | None:
        if not (due := (await self._due(turn, event))[:MOST_ITEMS]):
            return None
        person = turn.conversation.room
        zone = self.colleagues.working_time(person, self.colleagues.choices(person)).zone
        view = self.views.of(person, Audience(frozenset()), zone)
        if len(due) == 1 and view.has_buttons:
            text = f"{_opening(due[0])} {view.item(due[0], with_owner=False)}"
        else:
            text = "\n".join(
                [f"{_opening(due[0]) if len(due) == 1 else 'how do these stand?'}\n", *view.work(due, with_owner=False)]
            )
        text += f"\n\n{HOW_TO_ANSWER}" if view.has_buttons else f"\n\n{USAGE} {HOW_TO_ANSWER}"
        deed = f"{NUDGED} them about {' and '.join(f'the {each.kind} [{each.id}]' for each in due)}"
        to, sources = Destination(turn.conversation.persona, person), tuple(each.key for each in due)
        return Announcement(to, text, view.buttons(due), sources, person, deed)

    async def _in_the_group(self, turn: Turn, event: NudgeDue) -> Announcement | None:
        """One record, and nothing from any other chat."""
        due = self._never_asked_in_a_group(turn.conversation.room, await self._due(turn, event))
        record = next((e for e in due if self.groups.get(Conversation(e.room)).quiet_until <= self.clock()), None)
        if not (record and record.owner):
            return None
        view, chat_id = self.views.of(record.room, Audience(frozenset())), self.aliases.ids(record.room)[1]
        # Where each persona sees its own message ids, it is not known whose this one is.
        can_quote = chat_id == record.address.chat_id and (
            view.link(record.address) or len(self.settings.personas) == 1
        )
        to = Destination(
            turn.conversation.persona,
            chat_id,
            record.address.topic,
            record.address.message_id or None if can_quote else None,
        )
        text = f"{mention(record.owner)}, {_opening(record)} {view.item(record, with_owner=False)}"
        return Announcement(
            to, f"{text}\n\nwrite to me once, and i'll ask in private.", view.buttons([record]), (record.key,)
        )

    async def _due(self, turn: Turn, event: NudgeDue) -> list[TeamRecord]:
        """What they may be asked about at this moment, most urgent first."""
        person, audience = turn.conversation.room, (await turn.permit.check()).audience
        choices, now = self.colleagues.choices(person), self.clock()
        work = self.colleagues.working_time(person, choices)
        at_work = await self.colleagues.with_absences(person, work)
        is_new_day = work.day_of(choices.nudged_at) < work.day_of(now)
        if not (self.settings.follow_up.nudges and choices.nudges and is_new_day) or at_work.next(now) > now:
            return []
        dated = await asyncio.to_thread(self.records.due_since, audience, earliest_due(now))
        theirs = [each for each in dated if each.owner and each.owner.id == person]
        ready = {each: at for each in theirs if (at := ready_at(each, choices.history, work, now)) and at <= now}
        before = event.read_at if now - event.read_at < FRESH_SECONDS else now
        behind = {
            room for room in {e.room for e in ready} if self.unread.is_in(room, before) or self.unread.is_put_off(room)
        }
        today = work.start_of(work.day_of(now))
        if behind and now < work.next(max(today, min(ready.values()))) + GATHERING_SECONDS:
            return []
        due = most_urgent_first([each for each in ready if each.room not in behind])
        turn.permit.draw_on(each.room for each in due)
        turn.steps.put(CHOSEN_AT, int(now))
        return sorted(due, key=lambda each: len(asked_about(each, choices.history)))

    def _never_asked_in_a_group(self, person: int, records: Sequence[TeamRecord]) -> list[TeamRecord]:
        history = self.colleagues.choices(person).history
        return [e for e in records if e.room < 0 and not any(asked.in_group for asked in asked_about(e, history))]


async def nudges(call: CommandCall, colleagues: Colleagues, agenda: Agenda, settings: Settings) -> str:
    """Whether i ask you about what is due: "off", "on", or your hours, such as 10-18"""
    if not (person := call.person):
        return ANONYMOUS
    word = call.argument.lower().strip(" .")
    hours = re.fullmatch(r"(\d\d?)(?::00)? ?(?:-|–|to) ?(\d\d?)(?::00)?", word)
    if word in ("off", "stop", "no"):
        colleagues.choose(person, nudges=False)
    elif word in ("on", "yes") or (hours and int(hours[1]) < int(hours[2]) <= 24):
        colleagues.choose(person, nudges=True, hours=(int(hours[1]), int(hours[2])) if hours else None)
        for room in (await colleagues.access.audience(Conversation(person))).rooms:
            agenda.set(ReviewJob(room=room), 0)
    elif word:
        return "say `/nudges off`, `/nudges on`, or your hours on the 24-hour clock, such as `/nudges 10-18`."
    if not settings.follow_up.nudges:
        return "nudges are switched off for the whole team, in the config."
    if not (choices := colleagues.choices(person)).nudges:
        return "i won't ask you about what is due. `/nudges on` brings that back."
    work = colleagues.working_time(person, choices)
    place = f"{zone_city(str(work.zone))} time" if call.conversation.private else "your time"
    when = f"from {work.hours[0]}:00 to {work.hours[1]}:00 {place} on working days"
    return f"i ask you about what is due {when}, at most once a day, and twice for an item. `/nudges off` ends that."


def _opening(record: TeamRecord) -> str:
    return "is this done?" if record.kind == "commitment" else "this has no answer yet:"
