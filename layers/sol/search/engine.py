"""What an index must do. Text is analysed and hits are ranked outside it, so that all engines agree."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from sol.aws.table import Key
from sol.domain.audience import Audience

FORMAT = 1
"""Part of the name of OpenSearch's index. Raise it, and the embedded engine's, when documents or their terms change."""

MAX_QUERY_TERMS = 256

Kind = str
"""The prefix of a stored kind that is indexed."""
Terms = tuple[str, ...]
"""Matched exactly. Each is lower case, at most 64 characters and free of spaces; its ASCII punctuation is `_+#.-`."""


def kind_of(key: Key) -> Kind:
    return key.pk.partition("#")[0]


@dataclass(frozen=True)
class Vector:
    space: str
    """Hex digits that stand for the model and the size. Vectors of two spaces are never compared."""
    values: Sequence[float]
    """Of unit length. An engine may keep only an approximation, and returns that."""


@dataclass(frozen=True)
class Embedding:
    vector: Vector
    digest: str
    """Of the model and the text, to tell whether it still holds."""


@dataclass(frozen=True)
class IndexEntry:
    key: Key
    """Of its item in the archive, which also gives its kind and its room."""
    at: int
    person: int | None
    name: str
    """The speaker's. Returned with a hit, not searched."""
    own: Terms
    context: Terms
    """Its own terms and those that it borrows."""
    embedding: Embedding | None = None


@dataclass(frozen=True)
class Words:
    """Any of the terms, scored by BM25 over that field alone. There is at least one, and none repeats."""

    field: Literal["own", "context"]
    terms: Terms


@dataclass(frozen=True)
class Probe:
    """The best `limit` documents among those that pass the filters."""

    kind: Kind
    match: Words | Vector
    limit: int
    person: int | None = None
    since: int | None = None
    until: int | None = None
    """Exclusive."""


@dataclass(frozen=True)
class Hit:
    key: Key
    score: float
    """BM25, above zero and on any scale; or the cosine, from -1 to 1."""
    at: int
    person: int | None
    name: str
    space: str | None
    """Of the document's vector, if it has one."""


class EngineFailed(Exception):
    """All that an engine raises when its storage fails. The message holds no chat text."""


class IndexDamaged(EngineFailed):
    """A stored file of one of these rooms cannot be read. `Engine.repair` drops it."""

    def __init__(self, message: str, rooms: Sequence[int]) -> None:
        super().__init__(message)
        self.rooms = rooms


class Incomplete(EngineFailed):
    """Time ran out with older documents unread. `answers` are those of the newer ones."""

    def __init__(self, message: str, answers: list[list[Hit]]) -> None:
        super().__init__(message)
        self.answers = answers


class Engine(Protocol):
    """Calls block, and may come from several threads and processes. Reads may lag seconds behind writes.

    An index that nobody has written to is empty. Documents of several spaces live side by side, which lets a
    rebuild work in place.
    """

    cold_start_factor: int
    """A process's first search of a room may take this many times as long as the later ones."""

    def write(self, documents: Sequence[IndexEntry], removed: Sequence[Key] = ()) -> None:
        """Replace whole documents and remove others, present or not. No key comes twice."""

    def search(self, audience: Audience, probes: Sequence[Probe], seconds: float) -> list[list[Hit]]:
        """Hits for each probe, best first, from the audience's rooms alone. Nobody waits longer than `seconds`."""

    def embeddings(self, keys: Sequence[Key]) -> dict[Key, Embedding]:
        """Those that are stored, to save paying for them again. An old or a missing one does no harm."""

    def keys(self, room: int | None = None) -> Iterator[Key]:
        """Of all documents or a room's, in any order and in bounded memory. The caller may write meanwhile."""

    def repair(self, room: int) -> set[Key]:
        """Drop what cannot be read of a room's documents, and return the keys of the rest."""
