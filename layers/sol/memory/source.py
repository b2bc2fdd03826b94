"""The interface of a source of recall: who may see an item, its section of a prompt, and its line in /why."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from datetime import tzinfo
from typing import ClassVar, TypeVar

from sol.aws import keys, kinds
from sol.aws.kinds import StoredKind
from sol.aws.table import Item, Key
from sol.conversation.transcript import Line
from sol.conversation.wording import Link, excerpt
from sol.domain.audience import Audience
from sol.domain.messages import Speaker
from sol.memory.packing import PromptSection, Row
from sol.memory.quotes import Shown
from sol.search.query import Found

LABEL_CHARS = 120

T = TypeVar("T")


@dataclass(frozen=True)
class RecallRequest:
    """One turn's question. What is still being read is awaited only by the sources that need it."""

    text: str
    room: int
    persona: str
    asker: Speaker
    audience: Awaitable[Audience]
    near: Awaitable[Audience]
    """The few of its rooms that matter most. Read an indexed kind from these alone: the index covers the others."""
    found: Awaitable[Found]
    """What the index has for the text. It is empty if the index did not answer in time."""
    people: Awaitable[Set[int | None]]
    """Those whom the text names, and the asker if it says "I"."""


@dataclass(frozen=True)
class PromptView:
    """What a section must know of the prompt that it goes into, so that it repeats nothing and fits."""

    query: str
    zone: tzinfo | None
    link: Link
    chars: int = 0
    """The most that a section with an allowance of its own may take."""
    lines: Sequence[Line] = ()
    """Those that the prompt shows anyway."""
    summary: str = ""


@dataclass(frozen=True)
class Recollection:
    """What one source has recalled for a turn."""

    sections: Callable[[PromptView], Sequence[PromptSection]]
    shown: Sequence[Shown]
    """Its texts, with who wrote them. Approvals and erasure rest on this."""
    rooms: Set[int]
    """Where they come from. The turn starts again if its audience loses one of these."""
    may_hold_the_answer: bool = True
    """False for background material. A small model is then still told that nothing relevant was found."""
    people: Sequence[int | None] = ()
    """Those whom it is about. The prompt introduces them."""
    essentials: Sequence[tuple[Key, str]] = ()
    """The few texts that even a tiny model's prompt has room for."""
    at_hand: Callable[[str], Iterable[str]] = lambda _: ()
    """Returns the labels that it adds to `Context.at_hand`, given the question."""


@dataclass(frozen=True)
class ItemLabel:
    """A recalled item, as the playground and /why show it."""

    kind: str
    who: str
    text: str
    in_chat: str
    """Its line in /why, in Markdown."""


class RecallSource(ABC):
    """Puts one stored kind into prompts. Its constructor gets its collaborators by type."""

    kind: ClassVar[StoredKind]
    headings: ClassVar[Sequence[str]]
    """Those of its sections. They are removed from an answer that copies them."""
    place: ClassVar[int] = 100
    """Sections are in this order. The people are at 10, notes at 20, and the archive's lines last."""
    count: ClassVar[int] = 0
    """How many of its items the index is asked for in each turn. The kind must then be `indexed`."""

    @abstractmethod
    async def recall(self, request: RecallRequest) -> Recollection: ...

    @classmethod
    def rooms_of(cls, item: Item) -> frozenset[int]:
        """An audience may see the item only if it has all of these rooms."""
        return frozenset([keys.room_of(Key.of(item))])

    @classmethod
    def label(cls, item: Item) -> ItemLabel:
        kind, text = cls.kind.prefix, item["text"]
        return ItemLabel(kind, item.get("name", ""), text, f"{kind}: {excerpt(text, '', LABEL_CHARS)}")

    async def rules(self, room: int) -> Sequence[str]:
        """The texts that forbid or demand something in a room."""
        return ()

    async def for_judge(self, room: int, talk: str) -> Mapping[str, Sequence[str]]:
        """Rows by their heading, for deciding whether overheard talk needs an answer.

        Do not ask the index, since that would keep OpenSearch awake for every line that Sol overhears.
        """
        return {}


class SearchedSource(RecallSource):
    """A source that only shows what the index finds, a row for each item."""

    count_in_search: ClassVar[int] = 3
    """How many of its items the `search` tool finds."""
    ignores_topics: ClassVar[bool] = True
    """Whether a search in one topic finds its items all the same."""
    chars: ClassVar[int] = 6000
    """Its section's allowance."""

    @abstractmethod
    def row(self, item: Item, view: PromptView) -> str: ...

    async def recall(self, request: RecallRequest) -> Recollection:
        return self.recollection((await request.found).items.get(self.kind, ()))

    def recollection(self, items: Sequence[Item]) -> Recollection:
        def sections(view: PromptView) -> list[PromptSection]:
            rows: list[Row] = [(Key.of(item), self.row(item, view)) for item in items if self.is_new(item, view)]
            return [PromptSection(self.headings[0], rows, own_chars=min(self.chars, view.chars // 2))]

        rooms = {room for item in items for room in self.rooms_of(item)}
        return Recollection(sections, [each for item in items for each in self.shown(item)], rooms)

    def is_new(self, item: Item, view: PromptView) -> bool:
        """Whether the prompt does not show this text already."""
        return True

    def shown(self, item: Item) -> list[Shown]:
        return Shown.of_item(item)


async def by_room(audience: Awaitable[Audience], read: Callable[[Audience, int], list[T]]) -> dict[int, list[T]]:
    """Read from each of the audience's rooms at once."""
    readers = await audience
    rooms = sorted(readers.rooms)
    found = await asyncio.gather(*(asyncio.to_thread(read, readers, room) for room in rooms))
    return dict(zip(rooms, found, strict=True))


def labels(sources: Sequence[type[RecallSource]], items: Iterable[Item], audience: Audience) -> dict[Key, ItemLabel]:
    """Label those of these lines and recalled items that the audience may see now."""
    by_kind: dict[StoredKind | None, type[RecallSource]] = {each.kind: each for each in sources}
    found = {}
    for item in items:
        key = Key.of(item)
        if kinds.LINE.holds(key) and keys.room_of(key) in audience:
            line = Line.of(item)
            in_chat = f"{line.speaker.name}: {excerpt(line.text, '', LABEL_CHARS)}"
            found[key] = ItemLabel("message", line.speaker.name, line.text, in_chat)
        elif (source := by_kind.get(kinds.kind_of(key))) and source.rooms_of(item) <= audience.rooms:
            found[key] = source.label(item)
    return found
