"""The exchanges that wait to have their episodes and facts drawn together, in one model call.

A bare question seldom says anything of its asker, and until it has been read, recall finds its own lines.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from pydantic import Field

from sol.aws.table import Item, Key
from sol.config.settings import Settings
from sol.conversation.courtesies import is_courtesy
from sol.conversation.transcript import Line
from sol.domain.clock import MINUTE, Clock
from sol.jobs.agenda import Agenda, AgendaJob
from sol.jobs.queue import MemoryJobs
from sol.models.catalog import Catalog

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
_ADDED = "exchange:"

Exchange = tuple[Key, Key]
"""A message and the answer to it."""


class ReflectJob(AgendaJob):
    """Draw episodes and facts from what waits in a room. Its name is that of the persona that answered."""

    lane = "reflect"

    kind: Literal["exchanges"] = "exchanges"
    exchanges: list[Exchange] = Field([])

    @classmethod
    def of(cls, entry: Item) -> "ReflectJob":
        """With the exchanges that turns have added to its entry in the agenda."""
        job = cls.model_validate_json(entry["job"])
        added = (entry[name] for name in sorted(entry) if name.startswith(_ADDED))
        job.exchanges = list(dict.fromkeys([*job.exchanges, *((Key(*asked), Key(*answer)) for asked, answer in added)]))
        return job


def has_a_model(catalog: Catalog, answer: Line) -> bool:
    """Whether any model is large enough to draw facts from this answer's turn."""
    return not all(model.limits.tiny for model in catalog.chain("memory", answer.persona))


def only_asks(text: str) -> bool:
    """Whether a text is one short question or request, or a courtesy."""
    text = _CALL.sub("", text.strip())
    return len(text) <= _LONGEST and not _SENTENCE_END.search(text) and bool(_ASKS.fullmatch(text) or is_courtesy(text))


@dataclass(frozen=True)
class WaitingExchanges:
    """A turn adds its exchange as a field of its own, so turns and the job that reads them never undo each other."""

    agenda: Agenda
    jobs: MemoryJobs
    catalog: Catalog
    settings: Settings
    clock: Clock

    def add(self, lines: Sequence[Line]) -> bool:
        """Put a turn's lines on the list, if they can wait. Returns whether they are on it."""
        *asked, answer = lines
        question, due = asked[0], answer.sent_at + self.settings.memory.facts_wait_minutes * MINUTE
        is_own = question.speaker.is_person and not (question.forwarded_from or question.edited_at)
        if len(asked) > 1 or not (is_own and only_asks(question.text)) or due <= self.clock():
            return False
        if not has_a_model(self.catalog, answer):
            return False
        job, field = ReflectJob(room=answer.conversation.room, name=answer.persona or ""), _field(answer.key)
        entry = self.agenda.amend(job, {field: [list(question.key), list(answer.key)]}, due)
        if (waiting := len(ReflectJob.of(entry).exchanges)) > MOST_WAITING:
            self.agenda.amend(job, {field: None}, due)
            return False
        if waiting == EXCHANGES_A_CALL:
            self._start(job)
        return True

    def of(self, room: int, persona: str) -> ReflectJob:
        empty = ReflectJob(room=room, name=persona)
        item = self.agenda.archive.get(empty.key)
        return ReflectJob.of(item) if item else empty

    def remove(self, job: ReflectJob, done: Sequence[Exchange]) -> bool:
        """Take these off the list as `of` returned it. Returns whether all that is left can go on waiting."""
        rest = job.model_copy(update={"exchanges": [each for each in job.exchanges if each not in done]})
        fields: Item = {"job": rest.model_dump_json()} | {_field(answer): None for _, answer in job.exchanges}
        entry = self.agenda.amend(job, fields, self.clock())
        if not (left := ReflectJob.of(entry).exchanges):
            self.agenda.clear_unless_changed(job, entry["revision"])
        return not rest.exchanges and len(left) < EXCHANGES_A_CALL

    def hurry(self, rooms: Iterable[int]) -> bool:
        """Have what waits in these rooms read now. Returns whether there is anything."""
        wanted = [ReflectJob(room=room, name=persona).key for room in rooms for persona in self.settings.personas]
        for item in (found := self.agenda.archive.get_many(wanted)).values():
            self._start(ReflectJob.model_validate_json(item["job"]))
        return bool(found)

    def _start(self, job: ReflectJob) -> None:
        self.jobs.add(job.room, ReflectJob(room=job.room, name=job.name), lane=job.lane)


def _field(answer: Key) -> str:
    return f"{_ADDED}{answer.sk}#{answer.pk}"
