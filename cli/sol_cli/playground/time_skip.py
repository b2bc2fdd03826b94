"""Skips to the next working morning, but only among sample data: real reminders would fire, and real state expire."""

import threading
from zoneinfo import ZoneInfo

from werkzeug.exceptions import Conflict

from sol.app.core import FEATURES
from sol.aws import kinds
from sol.aws.table import Key
from sol.config.settings import Settings
from sol.conversation.directory import Directory
from sol.features.follow_up.timing import WorkingTime
from sol_cli.local.stack import LocalStack
from sol_cli.playground.cast import GROUP, PEOPLE
from sol_cli.playground.clock import MovableClock


class TimeSkip:
    def __init__(self, clock: MovableClock, stack: LocalStack, settings: Settings) -> None:
        self.clock = clock
        self.settings = settings
        self._stack = stack
        self._lock = threading.Lock()

    def to_next_morning(self) -> None:
        """Move the clock, and run the timer that would have run meanwhile."""
        with self._lock:
            if reason := self._real_data():
                raise Conflict(
                    f"The clock stays, because {reason}, whose reminders would come early. "
                    "To try this, start sol dev with SOL_DATA set to an empty folder, and without Matrix or Slack."
                )
            if self._stack.backlog("turns") or self._stack.cloud.executions_running():
                raise Conflict("Sol is still at work. Move the clock once it has finished.")
            usual, now = self.settings.follow_up, self.clock()
            work = WorkingTime(ZoneInfo(self.settings.timezone), usual.working_hours, usual.weekdays)
            self.clock.put_ahead(self.clock.ahead + work.next(work.start_of(work.day_of(now), 1)) - now)
            self._stack.invoke("reset", {"timer": "resets"})

    def yield_to_real_data(self) -> bool:
        """Go back to the real time if real data has come since the clock was moved. Returns whether it did."""
        with self._lock:
            if not (self.clock.ahead and self._real_data()):
                return False
            self.end_cooldowns()
            self.clock.put_ahead(0)
            return True

    def end_cooldowns(self) -> None:
        """Delete the models' cooldowns. All chats share them, and on the real clock they would last for days."""
        if self.clock.ahead:
            stored = map(Key.of, self._stack.cloud.read_table("work"))
            self._stack.operator.table("work").write_many(deletes=filter(kinds.COOLDOWN.holds, stored))

    def _real_data(self) -> str:
        """What real data there is, or ""."""
        for channel in FEATURES.channels:
            if channel.needs_own_function(self.settings):
                return f"this Sol also serves real chats on {channel.name.title()}"
        rooms = {entry.conversation.room for entry in Directory(self._stack.operator.table("archive")).entries()}
        if (rooms | self._stack.cloud.scheduled_rooms()) - {GROUP, *PEOPLE}:
            return "the data folder also holds real chats, such as that of sol chat"
        return ""
