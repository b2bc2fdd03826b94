"""What is asked of the index, and what comes back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from sol.aws.kinds import StoredKind
from sol.aws.table import Item, Key
from sol.conversation.transcript import Line
from sol.domain.ids import Conversation
from sol.domain.messages import Speaker


@dataclass(frozen=True)
class Query:
    text: str
    asker: Speaker | None = None
    """Who "I" is."""
    person: int | None = None
    """Only what this person said."""
    since: int | None = None
    until: int | None = None
    """Epoch seconds; `until` is exclusive."""
    limit: int = 20
    """Of lines."""
    items: Mapping[StoredKind, int] = field(default_factory=dict)
    """How many items to find besides, of each other indexed kind."""
    only: frozenset[Key] | None = None
    """Only these passages of documents."""
    skip: frozenset[Key] = frozenset()
    """Lines that the asker has already, and that must not crowd out others."""
    conversations: frozenset[Conversation] | None = None
    """Only lines of these."""
    passages: bool = False
    """Also read the lines around the best hits, and rank all of them together. There are then more than `limit`."""
    windows: int = 8
    """With `passages`: around how many hits. Each takes two requests and 50 lines."""
    strict: bool = False
    """With `passages`: only the lines that bear on the text, and none if none does."""


@dataclass(frozen=True)
class Found:
    """Best first, and as the archive holds them now."""

    lines: tuple[Line, ...] = ()
    items: Mapping[StoredKind, tuple[Item, ...]] = field(default_factory=dict)
    topics: Mapping[Conversation, str] = field(default_factory=dict)
    """With `passages`: the names of the lines' topics."""
    whole: bool = True
    """False if there was time only for the newer part of the archive."""


class NotReached(Exception):
    """The index did not answer in time. That is not the same as finding nothing."""

    def __init__(self, cause: str, damaged: Sequence[int] = ()) -> None:
        super().__init__(cause)
        self.damaged = damaged
        """The rooms whose index needs repair."""
