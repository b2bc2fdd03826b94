"""What a command is given, and what it may return."""

from collections.abc import Callable, Coroutine, Sequence
from dataclasses import dataclass
from typing import Any

from sol.aws.table import Key
from sol.conversation.permit import Permit
from sol.domain.audience import Audience
from sol.domain.ids import Conversation, Destination
from sol.domain.messages import IncomingMessage, OutgoingFile
from sol.inbox.deferred import DeferredReply
from sol.inbox.inbox import InboxRef

ANONYMOUS = "i can't tell who you are while you write anonymously."


@dataclass(frozen=True)
class CommandCall:
    ref: InboxRef
    message: IncomingMessage
    argument: str
    to: Destination
    channel: str
    """The channel's name, as people know it."""
    permit: Permit
    received: float
    now: float
    written_id: Callable[[int], str] = str
    """How people name a person or a group, by Sol's number."""

    @property
    def conversation(self) -> Conversation:
        return self.ref.conversation

    @property
    def person(self) -> int | None:
        """Who sent it. None for an anonymous sender."""
        return self.message.speaker.id

    async def audience(self) -> Audience:
        """The rooms that the answer may quote from. If that changes before it is sent, the command runs again."""
        audience = (await self.permit.check()).audience
        self.permit.draw_on(audience.rooms)
        return audience

    @property
    def later(self) -> DeferredReply:
        """The address for an answer that slow work will send."""
        return DeferredReply.answering(self.ref, self.to)


@dataclass(frozen=True)
class CommandReply:
    text: str
    buttons: dict[str, str]
    """Each label, and the command that it stands for."""
    used_the_button: bool = False
    """If a button sent the command, it has done its job and goes."""


@dataclass(frozen=True)
class CommandFiles:
    """Files to send as the answer. They are too large to store as a step, so a retry runs the command again."""

    files: Sequence[OutgoingFile]
    text: str = ""
    """Sent after them."""


@dataclass(frozen=True)
class ModelRequest:
    """Has the persona write the answer, in a turn that the caller pays for and that has no personal tools."""

    instruction: str
    reason: str
    """Finishes the sentence "Sol answered, because"."""
    sources: tuple[Key, ...] = ()
    """The lines that the instruction shows."""


CommandHandler = Callable[..., Coroutine[Any, Any, str | CommandReply | CommandFiles | ModelRequest | None]]
"""Takes a `CommandCall`, and then whatever it needs, which the container supplies by type.

It returns the answer, or None if there is none or it comes later. Its docstring is its line in /help.
"""
