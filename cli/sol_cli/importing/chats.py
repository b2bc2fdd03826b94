"""What the reader of an export is given, and what it finds."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from sol.aws.runtime import Runtime
from sol.conversation.past import PastChat, PastMessage


@dataclass(frozen=True)
class Request:
    runtime: Runtime
    path: Path
    owner: int | None
    progress: Callable[[int, int], None]
    """Takes how many bytes are read, and how many there are."""


@dataclass(frozen=True)
class ExportedChat:
    name: str
    home: PastChat | None
    """None if it is left out."""
    note: str
    """For the operator: where it goes, or why it is left out."""
    size: int = 0
    silent: int = 0
    """How many entries say nothing, and are left out."""
    messages: Iterable[PastMessage] = ()
    """Oldest first. They can be read once, while the export is open."""
    deleted: Iterable[int] = ()
    """The ids of the messages that the export shows as deleted."""
