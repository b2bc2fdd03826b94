"""Writes each member's draft for a standup from that group's talk and record alone, and shows it to them in private."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from importlib.resources import files
from itertools import islice
from typing import Literal

from sol.aws.telemetry import logger
from sol.budget.payer import charged_to
from sol.conversation.access import Access
from sol.conversation.directory import Directory
from sol.conversation.history import History, Period
from sol.conversation.transcript import Line
from sol.conversation.wording import excerpt, own_words, plain_name, plain_text
from sol.dispatch.events import EventHandler
from sol.domain.audience import Audience
from sol.domain.clock import Deadline
from sol.domain.events import Event
from sol.domain.ids import Destination
from sol.features.follow_up.colleagues import Colleagues
from sol.features.follow_up.standup_store import Standup, StandupDraft, Standups
from sol.features.follow_up.standup_summary import SummaryTrigger
from sol.features.team.lists import most_urgent_first
from sol.features.team.prompt import can_be_a_source
from sol.features.team.records import WORK, TeamRecord, TeamRecords
from sol.features.team.views import ListViews
from sol.jobs.agenda import Agenda, AgendaJob
from sol.jobs.queue import Job, MemoryJobs
from sol.jobs.worker import JobAttempt
from sol.models.catalog import Catalog
from sol.models.chain import Models
from sol.models.errors import NoAnswer
from sol.models.messages import Limits, Message, shorten
from sol.turn.announce import Announcement, Announcer
from sol.turn.types import Turn

DRAFTED, ASKED_FOR_WORDS = "drafted", "requested"
"""These start the deeds of the two lines that a member can answer with their own words."""
NOTHING = "NOTHING"
OWN_LINES = 40
LINES_READ = 5000
RECORDS_SHOWN = 6


class DraftJob(Job):
    """Write one member's draft."""

    kind: Literal["draft"] = "draft"
    room: int
    standup: str
    person: int


class LateDraftJob(AgendaJob):
    """Queue the draft of a member whose working day starts after the standup has. `name` is `<standup>#<person>`."""

    kind: Literal["late-draft"] = "late-draft"


@dataclass(frozen=True)
class DraftReady(Event):
    room: int
    standup: str
    wants_words: bool = False
    """They have pressed "Change", and are to be asked for their own words."""
    kind: Literal["drafted"] = "drafted"


@dataclass(frozen=True)
class DraftWriter:
    history: History
    records: TeamRecords
    views: ListViews
    models: Models
    catalog: Catalog

    def material(self, standup: Standup, person: int) -> tuple[list[Line], list[TeamRecord]]:
        """What they have said in the group since the last standup, and what its record has of theirs."""
        audience = Audience.within(standup.room)
        period = Period(standup.since, standup.at + 1)
        talk = islice(self.history.newest_first(self.history.conversations(audience, period), period), LINES_READ)
        lines = list(islice((each for each in talk if each.speaker.id == person and can_be_a_source(each)), OWN_LINES))
        work = [each for each in self.records.current(audience) if each.kind in WORK]
        promised = [e for e in work if e.kind == "commitment" and e.owner and e.owner.id == person]
        done = [each for each in promised if each.status == "done" and each.at >= standup.since]
        awaited = [each for each in work if each.is_to_do and each.asker and each.asker.id == person]
        return lines[::-1], [*done, *most_urgent_first([each for each in promised if each.is_to_do]), *awaited]

    async def write(
        self, standup: Standup, person: int, lines: Sequence[Line], records: Sequence[TeamRecord], deadline: Deadline
    ) -> StandupDraft:
        view, shown = self.views.of(standup.room, Audience(frozenset())), records[:RECORDS_SHOWN]
        rows = await self._in_their_words(lines, deadline)
        sources = [line.key for line in lines] if rows else []
        for each in shown:
            label = "next: " if each.kind == "commitment" and each.is_to_do else ""
            rows.append(label + view.item(each, with_owner=each.kind == "question"))
        rows += [f"and {len(records) - len(shown)} more in /todo"] if len(records) > len(shown) else []
        sources += [key for each in shown for key in (each.key, *each.sources)]
        people = frozenset(someone for each in shown for someone in each.people)
        return StandupDraft(
            person, "\n".join(f"- {row}" for row in rows), "waiting", tuple(dict.fromkeys(sources)), people
        )

    async def _in_their_words(self, lines: Sequence[Line], deadline: Deadline) -> list[str]:
        """Without a model, the draft has only what is on record."""
        if not lines or all(model.limits.tiny for model in self.catalog.chain("memory")):
            return []
        template, speaker = files(__package__).joinpath("standup.md").read_text(encoding="utf-8"), lines[-1].speaker

        def prompt(limits: Limits) -> list[Message]:
            said = "\n".join(f"- {excerpt(own_words(line.text), '', 600)}" for line in lines)
            instructions = template.format(name=plain_name(speaker.name), nothing=NOTHING)
            return [
                Message("system", instructions),
                Message("user", f"Messages:\n{shorten(said, limits.prompt_tokens // 2)}"),
            ]

        try:
            with charged_to(person=speaker.id, background=True):
                reply = await self.models.complete("memory", prompt, deadline=deadline)
        except NoAnswer as error:
            logger.warning("a standup's draft has only the record", reason=error.reason, detail=error.detail)
            return []
        rows = (re.sub(r"^\W+|^\d\. ", "", row) for row in reply.text.splitlines())
        return [plain_text(excerpt(row, "", 300)) for row in rows if row and NOTHING not in row][:3]


async def write_draft(
    job: DraftJob, attempt: JobAttempt, standups: Standups, writer: DraftWriter, colleagues: Colleagues, access: Access
) -> bool:
    standup = standups.get(job.room, job.standup)
    if not standup or standup.closed or not await access.belongs(job.person, job.room):
        return True
    if job.person not in standups.drafts(standup):
        material = await asyncio.to_thread(writer.material, standup, job.person)
        standups.add_draft(standup, await writer.write(standup, job.person, *material, attempt.deadline))
        # An edit or an erasure that has passed meanwhile did not find this draft.
        if material != await asyncio.to_thread(writer.material, standup, job.person):
            standups.remove_draft(standup, job.person)
            return False
    dm = colleagues.dm(job.person)
    colleagues.deliver(dm, dm.persona, DraftReady(job.room, job.standup), f"draft{job.standup}", 0)
    return True


async def start_late_draft(job: LateDraftJob, attempt: JobAttempt, jobs: MemoryJobs, agenda: Agenda) -> None:
    standup, _, person = job.name.partition("#")
    jobs.add(job.room, DraftJob(room=job.room, standup=standup, person=int(person)))
    agenda.clear(job)


@dataclass(frozen=True)
class DraftSender(EventHandler[DraftReady]):
    standups: Standups
    directory: Directory
    access: Access
    announcer: Announcer
    summary: SummaryTrigger

    async def run(self, turn: Turn, event: DraftReady) -> None:
        person, standup = turn.conversation.room, self.standups.get(event.room, event.standup)
        if not standup or standup.closed or not await self.access.belongs(person, event.room):
            return
        turn.permit.act_for([person])
        turn.permit.draw_on([event.room])
        compose = partial(self._request if event.wants_words else self._draft, turn, standup)
        if (said := await self.announcer.announce(turn, "draft", compose)) and not said.arrived:
            self.standups.save(standup, StandupDraft(person, "", "skipped"))
            self.summary.if_all_have_answered(standup)

    async def show(self, turn: Turn, standup: Standup) -> None:
        await self.announcer.announce(turn, "draft", partial(self._draft, turn, standup))

    async def _draft(self, turn: Turn, standup: Standup) -> Announcement | None:
        person = turn.conversation.room
        current = self.standups.drafts(standup).get(person)
        if not (draft := self.standups.revisions(standup).get(person) or current) or draft.state != "waiting":
            return None
        group = plain_name(self.directory.title(standup.room) or "your group")
        buttons = {label: f"/standup {label.lower()} {standup.id}" for label in ("Post", "Change", "Skip")}
        buttons["Post"] += f" {draft.checksum}"
        if draft.text:
            text = f"your draft for the standup in {group}:\n\n{draft.text}\n\nonly what you post goes to the group."
            if current and current.state == "posted":
                text += " what you posted before still stands, and posting this replaces it."
        else:
            text = f"it's standup time in {group}, and i have nothing of yours. reply with your update, or skip it."
            del buttons["Post"]
        deed = f"{DRAFTED} their standup [{standup.id}], as version [{draft.checksum}]"
        return Announcement(_to(turn), text, buttons, draft.sources, person, deed)

    async def _request(self, turn: Turn, standup: Standup) -> Announcement:
        deed = f"{ASKED_FOR_WORDS} their own words for the standup [{standup.id}]"
        return Announcement(_to(turn), "send me your update, and i'll show it to you before it is posted.", deed=deed)


def _to(turn: Turn) -> Destination:
    return Destination(turn.conversation.persona, turn.conversation.room, turn.conversation.topic)
