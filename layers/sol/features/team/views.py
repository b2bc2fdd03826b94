"""What the commands that list records share: how a list looks in a chat, and whether the record is up to date."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, tzinfo

from sol.aws import keys
from sol.aws.table import WorkTable
from sol.channels.router import ChannelRouter
from sol.conversation.directory import Directory
from sol.conversation.roster import Roster
from sol.conversation.transcript import Transcript
from sol.domain.audience import Audience
from sol.domain.clock import Clock
from sol.features.team.jobs import LearnJob, RelearnJob
from sol.features.team.lists import ListView
from sol.features.team.prompt import can_be_a_source
from sol.jobs.queue import MemoryJobs

STILL_READING = "i'm still reading the latest messages, so ask again in a minute."


@dataclass(frozen=True)
class ListViews:
    channels: ChannelRouter
    roster: Roster
    zone: tzinfo
    clock: Clock

    def of(self, room: int, audience: Audience, zone: tzinfo | None = None) -> ListView:
        """For a list in `room`, of records from the audience's rooms."""
        now, has_buttons = datetime.fromtimestamp(self.clock(), zone or self.zone), self.channels.of(room).has_buttons
        return ListView(room, now, self.channels.link, has_buttons, self.roster.leavers(audience))


@dataclass(frozen=True)
class UnreadTalk:
    work: WorkTable
    directory: Directory
    transcript: Transcript
    jobs: MemoryJobs

    def is_in(self, room: int, before: float = float("inf")) -> bool:
        """Whether people have said something in a room, before this time, that no records have been drawn from yet."""
        heard = (each for each in self.directory.current(room) if each.heard)
        unread = (
            line for e in heard for line in self.transcript.newest_first(e.conversation, after=e.learned, page=20)
        )
        return any(can_be_a_source(line) and line.sent_at < before for line in unread)

    def is_put_off(self, room: int) -> bool:
        """Whether some lines got no usable reply, and wait to be read again."""
        lane = keys.lane_partition(RelearnJob.model_fields["kind"].default, room)
        return any(not each.get("failed") for each in self.work.query(lane))

    def hurry(self, rooms: Iterable[int]) -> bool:
        """Have the latest lines of these rooms read now. Returns whether there are any."""
        for room in (behind := list(filter(self.is_in, rooms))):
            self.jobs.add(room, LearnJob(room=room, now=True))
        return bool(behind)

    def footer(self, audience: Audience) -> str:
        """The last line of a list. It hurries the reading too."""
        return " ".join([*([STILL_READING] if self.hurry(audience.rooms) else []), "if something is wrong, tell me."])
