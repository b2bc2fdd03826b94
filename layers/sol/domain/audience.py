"""What a prompt may draw on."""

from dataclasses import dataclass
from enum import StrEnum


class AccountStatus(StrEnum):
    """What a person's account is to the team, on a service that knows the team's own people."""

    MEMBER = "member"
    GUEST = "guest"
    """Also someone of another organisation. Being in one of Sol's groups does not let them write to it in private."""
    CLOSED = "closed"


@dataclass(frozen=True)
class Audience:
    """The rooms that everyone who will read an answer may see.

    `Access.audience` computes it. The model never supplies it, and memory and search cannot be queried without one.
    """

    rooms: frozenset[int]

    def __contains__(self, room: int) -> bool:
        return room in self.rooms

    @classmethod
    def within(cls, room: int) -> "Audience":
        """The audience for work whose result stays in one room."""
        return cls(frozenset([room]))
