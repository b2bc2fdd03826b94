"""Recalls notes, facts and episodes."""

import asyncio
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice

from sol.aws import kinds
from sol.config.settings import Settings
from sol.conversation.wording import excerpt, format_time
from sol.domain.audience import Audience
from sol.memory.packing import PromptSection, Row
from sol.memory.quotes import Shown
from sol.memory.source import PromptView, RecallRequest, RecallSource, Recollection, by_room
from sol.memory.store import MAX_NOTE_COUNT, MAX_NOTES, Memories, Memory

NOTES = "Notes that you were asked to keep:"
FACTS = "Facts about people (where two disagree, the later holds):"
TEAMMATES = "What your teammates did here lately:"
EARLIER = "Earlier episodes (what you said in them may be wrong):"

RELEVANT = 8
NEWEST_FACTS = 8
TEAMMATE_EPISODES = 5
EPISODES = 3
EPISODE_CHARS = 300


@dataclass(frozen=True)
class NoteSource(RecallSource):
    """All notes are shown. People asked for them, so they do not compete with what Sol recalls by itself."""

    kind = kinds.NOTE
    headings = (NOTES,)
    place = 20

    memories: Memories

    async def recall(self, request: RecallRequest) -> Recollection:
        found = await by_room(request.audience, self.notes_of)
        notes = [note for room in sorted(found, key=lambda each: each != request.room) for note in found[room]]

        def sections(view: PromptView) -> list[PromptSection]:
            return [PromptSection(NOTES, _attributed(notes, view), own_chars=min(2 * MAX_NOTES, view.chars))]

        return replace(_recollection(sections, notes), essentials=[(each.key, each.text) for each in notes[:3]])

    async def for_judge(self, room: int, talk: str) -> Mapping[str, Sequence[str]]:
        notes = await asyncio.to_thread(self.notes_of, Audience.within(room), room)
        return {"The chat's notes": [note.text for note in notes]}

    def notes_of(self, audience: Audience, room: int) -> list[Memory]:
        return list(islice(self.memories.newest("note", audience, room, page=MAX_NOTE_COUNT), MAX_NOTE_COUNT))


@dataclass(frozen=True)
class FactSource(RecallSource):
    """The facts that bear on the question, and the newest about the asker."""

    kind = kinds.FACT
    headings = (FACTS,)
    place = 40
    count = RELEVANT

    memories: Memories

    async def recall(self, request: RecallRequest) -> Recollection:
        def about_asker(audience: Audience, room: int) -> list[Memory]:
            return list(islice(self.memories.newest("fact", audience, room, asker, NEWEST_FACTS), NEWEST_FACTS))

        found = await by_room(request.near, about_asker) if (asker := request.asker.id) else {}
        newest = (fact for room in sorted(found, key=lambda each: each != request.room) for fact in found[room])
        relevant = map(Memory.of, (await request.found).items.get(self.kind, ()))
        facts = list({each.key: each for each in (*relevant, *_latest(newest, NEWEST_FACTS))}.values())
        return _recollection(lambda view: [PromptSection(FACTS, _attributed(facts, view), share=0.25)], facts)


@dataclass(frozen=True)
class EpisodeSource(RecallSource):
    """The episodes that bear on the question, and the latest of the other personas in this room."""

    kind = kinds.EPISODE
    headings = (TEAMMATES, EARLIER)
    place = 50
    count = RELEVANT

    memories: Memories
    settings: Settings

    async def recall(self, request: RecallRequest) -> Recollection:
        audience, limit = await request.audience, TEAMMATE_EPISODES

        def latest_of(persona: str) -> list[Memory]:
            return list(islice(self.memories.newest("episode", audience, request.room, persona, limit), limit))

        others = (name for name in self.settings.personas if name != request.persona)
        teammates = _latest(chain(*await asyncio.gather(*(asyncio.to_thread(latest_of, e) for e in others))), limit)
        relevant = list(map(Memory.of, (await request.found).items.get(self.kind, ())))

        def sections(view: PromptView) -> list[PromptSection]:
            theirs = _unseen(teammates, view)
            earlier = [each for each in _unseen(relevant, view) if each not in theirs][:EPISODES]
            return [
                PromptSection(TEAMMATES, _dated(theirs, view), share=0.5),
                PromptSection(EARLIER, _dated(earlier, view), share=0.4),
            ]

        return replace(_recollection(sections, [*relevant, *teammates]), may_hold_the_answer=False)


def _recollection(sections: Callable[[PromptView], list[PromptSection]], memories: Sequence[Memory]) -> Recollection:
    shown = [Shown.of_memory(each.key, each.text, each.sources, each.people) for each in memories]
    return Recollection(sections, shown, {each.room for each in memories})


def _latest(memories: Iterable[Memory], limit: int) -> list[Memory]:
    return sorted(memories, key=lambda memory: memory.at, reverse=True)[:limit]


def _unseen(episodes: Iterable[Memory], view: PromptView) -> list[Memory]:
    visible = {line.key for line in view.lines}
    return [e for e in episodes if e.text != view.summary and not (e.sources and e.sources[0] in visible)]


def _dated(episodes: Iterable[Memory], view: PromptView) -> list[Row]:
    return [
        (each.key, f"- {format_time(each.at, view.zone)}: {excerpt(each.text, view.query, EPISODE_CHARS)}")
        for each in sorted(episodes, key=lambda each: each.at)
    ]


def _attributed(memories: Iterable[Memory], view: PromptView) -> list[Row]:
    return [
        (m.key, f"- [{m.id}] {m.about and m.about.label}, {format_time(m.at, view.zone)[:10]}: {m.text}")
        for m in memories
    ]
