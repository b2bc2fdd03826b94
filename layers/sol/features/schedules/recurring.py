"""Sets up a recurring schedule for a chat command, such as /brief or /standup."""

import re
from collections.abc import Sequence
from dataclasses import replace

from sol.commands.call import CommandCall
from sol.config.cron import next_run, shortest_gap
from sol.conversation.periods import future_time
from sol.conversation.time_words import read_time_words
from sol.features.schedules.schedule import Schedule
from sol.features.schedules.store import Schedules

OFF = ("off", "stop", "cancel")
SHORTEST_MINUTES = 4 * 60
MUST_RECUR = "give a time that recurs, such as weekdays 9:30 or every monday 10:00"


def set_recurring(
    call: CommandCall, schedules: Schedules, blank: Schedule, words: str | None, earlier: Sequence[Schedule]
) -> Schedule | None:
    """Start `blank` at the times that the words name, in place of the `earlier` ones. Without words, just end those.

    Raises ValueError, and changes nothing, if the words name no time that recurs.
    """
    made = None
    if words is not None:
        timed = _at_times(blank, words, call.now)
        with call.permit.guarding_writes(call.person):
            made = schedules.start(timed)
    for each in earlier:
        if not made or each.id != made.id:
            schedules.remove(each.id)
    return made


def _at_times(schedule: Schedule, words: str, now: float) -> Schedule:
    """The schedule at the times that the words name. A time of day alone means on weekdays. Raises ValueError."""
    words = words.lower().removeprefix("at ")
    if not (when := future_time(words, schedule.local(now))).cron:
        said = read_time_words(words)
        # "7d" and "since monday" name a period, and not a time to come back at.
        is_period = said.seconds or said.months or said.direction < 0 or re.search(r"\b(since|from)\b", words)
        if is_period or not (said.clock or said.part_of_day or said.weekdays):
            raise ValueError(MUST_RECUR)
        try:
            when = future_time(f"{'every' if said.weekdays else 'weekdays'} {words}", schedule.local(now))
        except ValueError:
            raise ValueError(MUST_RECUR) from None
    timed = replace(schedule, zone=when.zone or schedule.zone, cron=when.cron)
    if not (timed.cron and next_run(timed.cron, timed.local(now))) or shortest_gap(timed.cron) < SHORTEST_MINUTES:
        raise ValueError(f"its runs must be at least {SHORTEST_MINUTES // 60} hours apart")
    return timed
