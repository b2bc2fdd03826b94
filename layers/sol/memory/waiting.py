"""The exchanges that wait to have their episodes and facts drawn together, in one model call.

A bare question seldom says anything of its asker, and until it has been read, recall finds its own lines.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from pydantic import Field

from sol.aws.table import Key
from sol.config.settings import Settings
from sol.conversation.courtesies import is_courtesy
from sol.conversation.transcript import Line
from sol.domain.clock import MINUTE, Clock
from sol.jobs.agenda import Agenda, AgendaJob
from sol.jobs.queue import MemoryJobs

EXCHANGES_A_CALL = 8
MOST_WAITING = 100
"""More pile up only while the model is down. Those are then left to their own jobs."""
STILL_READING = "i'm still reading the latest questions to me, so ask again in a minute for what they add."
_LONGEST = 200
_SENTENCE_END = re.compile(r"[.!?;؟।]\s+\S|[。！？；\n]\s*\S")
_ASKS = re.compile(
    r".*[?？؟]|(please )?(remind|summari[sz]e|translate|explain|write|draft|list|show|give|find|make|add)\b.*",
    re.IGNORECASE,
)
_CALL = re.compile(r"^@\S+\s+")

Exchange = tuple[Key, Key]
"""A message and the answer to it."""


class ReflectJob(AgendaJob):
    """Draw episodes and facts from what waits in a room. Its name is that of the persona that answered."""

    lane = "reflect"

    kind: Literal["exchanges"] = "exchanges"
    exchanges: list[Exchange] = Field([])
    due: float = 0


def only_asks(text: str) -> bool:
    """Whether a text is one short question or request, or a courtesy. That decides only when it is read."""
    text = _CALL.sub("", text.strip())
    return len(text) <= _LONGEST and not _SENTENCE_END.search(text) and bool(_ASKS.fullmatch(text) or is_courtesy(text))


@dataclass(frozen=True)
class WaitingExchanges:
    """Only the jobs of a room's lane `reflect` change its lists, so no two do at once."""

    agenda: Agenda
    jobs: MemoryJobs
    settings: Settings
    clock: Clock

    def add(self, lines: Sequence[Line]) -> bool:
        """Put a turn's lines on the list, if they can wait. Returns whether they are on it."""
        *asked, answer = lines
        question, due = asked[0], answer.sent_at + self.settings.memory.facts_wait_minutes * MINUTE
        is_own = question.speaker.is_person and not (question.forwarded_from or question.edited_at)
        if len(asked) > 1 or not (is_own and only_asks(question.text)) or due <= self.clock():
            return False
        job = self.of(answer.conversation.room, answer.persona or "")
        if len(job.exchanges) >= MOST_WAITING:
            return False
        job.exchanges, job.due = list(dict.fromkeys([*job.exchanges, (question.key, answer.key)])), job.due or due
        self.agenda.set(job, job.due)
        if len(job.exchanges) == EXCHANGES_A_CALL:
            self._start(job)
        return True

    def of(self, room: int, persona: str) -> ReflectJob:
        empty = ReflectJob(room=room, name=persona)
        item = self.agenda.archive.get(empty.key)
        return ReflectJob.model_validate_json(item["job"]) if item else empty

    def remove(self, job: ReflectJob, done: Sequence[Exchange]) -> bool:
        """Take these off the list. Returns whether it is empty."""
        if rest := [each for each in job.exchanges if each not in done]:
            self.agenda.set(job.model_copy(update={"exchanges": rest}), job.due)
        else:
            self.agenda.clear(job)
        return not rest

    def hurry(self, rooms: Iterable[int]) -> bool:
        """Have what waits in these rooms read now. Returns whether there is anything."""
        wanted = [ReflectJob(room=room, name=persona).key for room in rooms for persona in self.settings.personas]
        for item in (found := self.agenda.archive.get_many(wanted)).values():
            self._start(ReflectJob.model_validate_json(item["job"]))
        return bool(found)

    def _start(self, job: ReflectJob) -> None:
        self.jobs.add(job.room, ReflectJob(room=job.room, name=job.name), lane=job.lane)
