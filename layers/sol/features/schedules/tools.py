"""The `schedule`, `change_schedule` and `set_timezone` tools."""

import asyncio
import hashlib
import re
import threading
from contextlib import suppress
from dataclasses import replace
from typing import Annotated
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, AliasChoices, BaseModel, ConfigDict, Field
from pydantic.json_schema import SkipJsonSchema

from sol.aws.errors import StorageError
from sol.aws.telemetry import describe, logger
from sol.channels.router import ChannelRouter
from sol.config.autopilot import MAX_TEXT, Cron, ScheduleKind
from sol.config.cron import next_run, shortest_gap
from sol.conversation.directory import Directory
from sol.conversation.periods import FutureTime, future_time
from sol.conversation.roster import Roster
from sol.conversation.time_words import names_a_time
from sol.conversation.wording import plain_text
from sol.conversation.zones import PersonalZones, zone_label, zone_named
from sol.domain.audience import Audience
from sol.domain.clock import DAY
from sol.domain.ids import Conversation
from sol.features.schedules.elsewhere import Addressee, Addressees, addressed
from sol.features.schedules.schedule import Schedule
from sol.features.schedules.store import Schedules
from sol.tools.offering import matches, mentions, never
from sol.tools.scope import LenientArguments, item_named, person_named
from sol.tools.tool import Context, Result, ToolError, asked_by_message, tool

FURTHEST_YEARS = 10

Zone = Annotated[str, AfterValidator(zone_named)]

_COUNTING = threading.Lock()
"""A reply's calls run at once, and would all pass the limit together."""


_EVERYONE = ("us", "we", "all", "everyone", "everybody", "team", "the team", "group")
_MYSELF = ("me", "myself")
_NAMES_A_PLACE = mentions("group topic channel chat thread room team everyone")
_THE_BRIEF = re.compile(
    r"(\w+ ){0,3}(/|(my|your|the|a) (daily |morning )?|daily |morning |^)brief(ing)?\.?", re.IGNORECASE
)
_MOVES = mentions("move change postpone delay reschedule reword snooze instead")
_NAMES_ONE = mentions("reminder job schedule standup brief")
_REMINDS = matches(r"\b(remind|schedule|ping|erinner|recu[eé]rda|rappelle|lembr|ricorda|напомни)")
_RECURS = matches(r"^(every|each|daily)\b")
_ENDS_ONE = mentions("cancel delete remove")


def _asks_for_a_change(context: Context) -> bool:
    return _MOVES(context) and _NAMES_ONE(context)


def _hints_at_a_group(context: Context) -> bool:
    return context.conversation.private and _NAMES_A_PLACE(context)


def _asks_for_one(context: Context) -> bool:
    is_about_another = _asks_for_a_change(context) or (_ENDS_ONE(context) and _NAMES_ONE(context))
    return (_REMINDS(context) or _RECURS(context)) and names_a_time(context.subject) and not is_about_another


class Timing(LenientArguments):
    at: str | None = None
    # `at` can say all that these two do, so a model is not shown them. Skills may name them.
    cron: SkipJsonSchema[Cron | None] = None
    timezone: SkipJsonSchema[Zone | None] = None


class Plan(Timing):
    model_config = ConfigDict(json_schema_extra={"required": ["at", "text", "kind"]})

    at: str | SkipJsonSchema[None] = Field(
        None, description='Their own words, such as "tomorrow at 7" or "every day at noon". Do not work out a date'
    )
    text: str = Field(min_length=1, max_length=MAX_TEXT)
    kind: ScheduleKind | SkipJsonSchema[None] = Field(
        None, description="job if you are to post, write or check something at that time"
    )
    person: str | None = Field(None, description="Only to remind someone else")
    chat: str | None = Field(None, description="Only to post it in a group that they name")
    topic: str | None = None
    in_dm: bool = Field(False, description="Only if they ask to get it privately")


class Change(Timing):
    which: str = Field(validation_alias=AliasChoices("which", "id"), description="One or two words from its text")
    at: str | None = Field(None, description="The new time, in their words")
    text: str | None = Field(None, max_length=MAX_TEXT, description="Only to reword it")


class Whereabouts(BaseModel):
    timezone: Zone = Field(description="IANA name or city")


@tool(when=asked_by_message, cue=_asks_for_one, seldom=("chat", "topic"), hint=_hints_at_a_group, author="sol")
async def schedule(
    context: Context,
    arguments: Plan,
    schedules: Schedules,
    roster: Roster,
    directory: Directory,
    zones: PersonalZones,
    addressees: Addressees,
    channels: ChannelRouter,
) -> Result:
    """Remind someone at a later time, or do a job later, once or recurring."""
    other = None if (arguments.person or "").lower() in (*_MYSELF, *_EVERYONE) else arguments.person
    to = (
        await addressees.find(context, other, arguments.chat, arguments.topic) if context.conversation.private else None
    )
    made = await asyncio.to_thread(_start, context, arguments, to, schedules, roster, zones, channels)
    result = _confirmed(made, context, is_new=True)
    if to:
        return replace(result, receipt=f"{result.receipt}, for {to.name}")
    is_reachable = channels.of(context.chat_id).can_write_first
    if made.origin and not is_reachable and not await asyncio.to_thread(lambda: any(directory.entries(context.person))):
        warning = "You can write to them in private only once they have written to you"
        return replace(result, text=f"{result.text}. {warning}")
    return result


@tool(when=asked_by_message, optional=True, shown=never, cue=_asks_for_a_change, author="sol")
async def change_schedule(context: Context, arguments: Change, schedules: Schedules) -> Result:
    """Move or reword a reminder or a job that exists."""
    return _confirmed(await asyncio.to_thread(_change, context, arguments, schedules), context, is_new=False)


@tool(
    when=asked_by_message, shown=mentions("zone utc gmt relocated travelling"), cue=matches(r"time ?zone"), author="sol"
)
async def set_timezone(context: Context, arguments: Whereabouts, zones: PersonalZones, roster: Roster) -> Result:
    """Save the asker's time zone."""
    zone = arguments.timezone
    context.confirm("change your time zone")
    await asyncio.to_thread(zones.set, context.person, zone)
    await asyncio.to_thread(roster.set_zone, context.conversation.room, context.person, zone_label(zone))
    there, deed = context.now.astimezone(ZoneInfo(zone)), f"set {context.asker.name}'s time zone to {zone_label(zone)}"
    return Result(f"saved. it is {there:%Y-%m-%d %H:%M} there", deed)


def _confirmed(made: Schedule, context: Context, *, is_new: bool) -> Result:
    now, where = context.now.timestamp(), ", in private" if made.origin else ""
    deed = f"{'scheduled' if is_new else 'changed'} {made.kind} {made.name}: {made.timing(now)}"
    return Result(deed, deed, receipt=f"{made.kind}{'' if is_new else ' changed'}: {made.brief_timing(now)}{where}")


def _start(
    context: Context,
    plan: Plan,
    to: Addressee | None,
    schedules: Schedules,
    roster: Roster,
    zones: PersonalZones,
    channels: ChannelRouter,
) -> Schedule:
    schedule_id = f"{context.person}-{hashlib.sha256(context.call_id.encode()).hexdigest()[:8]}"
    with _COUNTING:
        if not (made := schedules.get(schedule_id)):
            made = _new(schedule_id, context, plan, schedules, roster, zones)
            if made.cron:
                made = replace(made, conversation=channels.outside_threads(made.conversation))
            if to:
                made = addressed(replace(made, hides_zone=made.zone != context.settings.timezone), to, context)
        context.confirm(f"set a {made.kind}, {made.brief_timing(context.now.timestamp())}")
        try:
            return schedules.start(made)
        except StorageError as error:
            logger.error("schedule not made", error=describe(error))
            schedules.abandon(schedule_id)
            raise ToolError("the scheduler did not take it, so nothing is scheduled") from None


def _new(
    schedule_id: str, context: Context, plan: Plan, schedules: Schedules, roster: Roster, zones: PersonalZones
) -> Schedule:
    here, most = context.conversation, context.settings.schedules.per_person
    zone = plan.timezone or zones.of(context.person) or context.settings.timezone
    made = Schedule(schedule_id, plan.kind or "reminder", plan.text, context.asker, here, context.persona, zone)
    if not (here.private or plan.timezone or zone == context.settings.timezone):
        told = (each.zone for each in roster.of_room(context.audience, here.room) if each.id == context.person)
        made = replace(made, hides_zone=zone_label(zone) not in told)
    made = _timed(replace(made, sources=context.exposure.request), plan, context)
    is_brief = _THE_BRIEF.fullmatch(plan.text) and not plan.person and (made.cron or plan.kind == "job")
    if made.cron and not (plan.kind or is_brief):
        raise ToolError('give kind: "reminder" sends the text as it is each time, and "job" has you do what it says')
    if len(schedules.of(context.person)) >= most:
        raise ToolError(f"a person may have {most} schedules; /schedules cancels one")
    if is_brief and (here.private or "my" in context.subject.lower().split()):
        own = Conversation(context.person, 0, context.persona)
        return replace(
            made, kind="brief", conversation=here if here.private else own, origin=None if here.private else here
        )
    if here.private:
        return made
    recipient = None
    if plan.person and plan.person.lower() in _MYSELF:
        recipient = context.person
    elif plan.person and plan.person.lower() not in _EVERYONE:
        recipient = person_named(Audience.within(here.room), roster, plan.person).id
    if recipient not in (None, context.person) and plan.in_dm:
        raise ToolError("from a group, someone else can be reminded only in that group")
    if plan.in_dm:
        return replace(made, conversation=Conversation(context.person, 0, context.persona), origin=here)
    return replace(made, recipient=recipient)


def _change(context: Context, change: Change, schedules: Schedules) -> Schedule:
    visible = schedules.visible(context.person, context.conversation, is_admin=context.by_admin)
    missing = "the asker has no schedule with that id here; only its creator or an admin can change one"
    old = item_named(
        change.which, {name: (f"{each.kind} (schedule): {each.text}", each) for name, each in visible.items()}, missing
    )
    if not old.creator.id:
        raise ToolError("that one is declared in the config; the operator can change it there")
    if change.text and old.creator.id != context.person:
        raise ToolError("only its creator can reword it, since it runs as them")
    if change.text and context.conversation.private and not old.conversation.private:
        raise ToolError("it is posted in a group, so it can be reworded only there")
    if old.is_for_a_colleague and change.text:
        raise ToolError("a reminder for a colleague can only be moved; cancel it and leave another")
    new = replace(old, zone=change.timezone or old.zone)
    if change.text:
        # Words from a DM must not fall back to the group.
        origin = None if context.conversation.private else old.origin
        new = replace(new, text=change.text, origin=origin, sources=context.exposure.request)
    if change.at or change.cron:
        new = _timed(new, change, context)
    if new.zone != old.zone:
        new = replace(new, hides_zone=context.conversation.private and not (old.origin or old.conversation).private)
    if old.is_for_a_colleague and new.cron:
        raise ToolError("a reminder for a colleague comes once")
    if old.cron and not new.cron:
        raise ToolError(f'it recurs as `{old.cron}`, so give cron or a time that recurs, such as "every monday 9:00"')
    timing, words = (
        new.brief_timing(context.now.timestamp()),
        f', saying "{plain_text(new.text)}"' if change.text else "",
    )
    context.confirm(f'change the {old.kind} "{plain_text(old.text)}" to {timing}{words}', {"which": old.name})
    try:
        return schedules.start(new)
    except StorageError as error:
        logger.error("schedule not changed", error=describe(error))
        with suppress(StorageError):
            schedules.start(old)
        raise ToolError("the scheduler did not take it, so nothing has changed") from None


def _timed(schedule: Schedule, timing: Timing, context: Context) -> Schedule:
    """The schedule at the given time, if that keeps the limits."""
    if bool(timing.at) == bool(timing.cron):
        raise ToolError("give either at or cron")
    now, shortest = context.now.timestamp(), context.settings.schedules.shortest_minutes
    try:
        when = future_time(timing.at, schedule.local(now)) if timing.at else FutureTime(cron=timing.cron)
    except ValueError as error:
        raise ToolError(f"at: {error}") from None
    timed = replace(
        schedule, zone=when.zone or schedule.zone, cron=when.cron, at=int(when.at.timestamp()) if when.at else None
    )
    if timed.cron and shortest_gap(timed.cron) < shortest:
        raise ToolError(f"runs must be at least {shortest} minutes apart")
    if timed.cron and not next_run(timed.cron, timed.local(now)):
        raise ToolError("that time never comes")
    if timed.at is not None and not 0 < timed.at - now < FURTHEST_YEARS * 365 * DAY:
        limit = f"at must lie in the next {FURTHEST_YEARS} years; it is now {timed.moment(now)}"
        raise ToolError(f"{limit}. Call again with the asker's own words for the time")
    return timed
