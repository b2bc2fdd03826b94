"""What the core needs from a chat service. docs/internals/adding-a-channel.md walks through an adapter."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from typing import Any

from sol.aws.table import ArchiveTable, WorkTable
from sol.channels.native_ids import NativeIds
from sol.config.secrets import Secrets
from sol.config.settings import Settings
from sol.conversation.aliases import Aliases
from sol.domain.audience import AccountStatus
from sol.domain.clock import Clock
from sol.domain.errors import Undeliverable
from sol.domain.events import Event
from sol.domain.ids import Account, Conversation, Destination
from sol.domain.messages import MessageRef, Outgoing, PollResult
from sol.domain.origin import PERSON

Part = dict[str, Any]
"""One message's worth of rendered text, as JSON that only its channel reads."""


class Channel(ABC):
    """An adapter implements the abstract methods, and overrides those of the others that its service supports."""

    name: str
    """As people know the service. The model is told it, and stored id mappings are filed under it."""
    max_download_bytes: int
    has_integer_ids = False
    """Whether its own ids are used as they are. Only one channel can have that; the others use `NativeIds`."""
    knows_bots = False
    """Whether the service says which accounts are bots. If not, Sol ends an exchange that looks like one with a bot."""
    can_delete = False
    """Whether it implements `delete`. If not, nobody is told that they are queued, since that would stay."""
    has_buttons = False
    """If not, lists give ids in place of buttons."""
    has_drafts = True
    """If not, an unfinished answer is shown in private as it is in a group, as a message that is edited."""
    can_write_first = False
    """Whether Sol can write in private to someone who has never written to it."""
    groups_key = "access.chats"
    """The config's key that lists its groups."""
    origin = PERSON
    """The origin of this channel's messages."""
    topics_are_messages = False
    """Whether a topic is a thread under a message, and has that message's id."""

    # Required.

    @abstractmethod
    def account_id(self, persona: str) -> int | None:
        """The id of a persona's account, without a network call. None if the persona has none here."""

    @abstractmethod
    async def account(self, persona: str) -> Account:
        """Raises OperatorError if the persona has no working account here."""

    @abstractmethod
    def render(self, markdown: str, buttons: Mapping[str, str] | None = None) -> list[Part]:
        """Turn Markdown into messages within the service's limits.

        `buttons` maps each label to the command that it stands for. A channel without buttons ignores them, since the
        text always names the command too.
        """

    @abstractmethod
    async def send(self, to: Destination, part: Part, *, key: str, repeat: bool) -> MessageRef:
        """Send one message. Raises Defer, Unreachable, OutcomeUnknown or Undeliverable.

        `key` is the same in every attempt at this message, and `repeat` says that an earlier one may have arrived.
        A service that deduplicates should be given the key. Any other must mark a repeat visibly.
        """

    @abstractmethod
    async def download(self, persona: str, file_id: str) -> bytes | None:
        """A file's contents, or None if the service will not give them."""

    @abstractmethod
    async def is_member(self, person: int, chat_id: int) -> bool:
        """Raises Defer or Unreachable if it cannot be found out now."""

    @abstractmethod
    def link(self, chat_id: int, topic: int, message_id: int) -> str:
        """The address of a message, or "" if it has none."""

    # Optional: guests. Each raises Defer or Unreachable if it cannot be found out now.

    async def account_status(self, person: int) -> AccountStatus:
        return AccountStatus.MEMBER

    async def has_guests(self, chat_id: int) -> bool:
        """Whether someone from outside the team can read a group. It then draws on no open chat."""
        return False

    # Optional: ids and commands as people write them.

    async def complete(self, event: Event, conversation: Conversation) -> Event:
        """Add what the receiver had no time to look up, such as names. Raises Defer or Unreachable."""
        return event

    def further_ids(self, message_id: int) -> Sequence[int]:
        """The ids that a message's other lines may have, where one with several files becomes several lines."""
        return ()

    def written_id(self, number: int) -> str:
        """How a person or a group is named in the config, and in a command."""
        return str(number)

    def command_prefix(self, persona: str) -> str:
        """What is typed before a command's name."""
        return "/"

    # Optional: rate limits.

    def check_rate_limit(self, to: Destination) -> None:  # noqa: B027
        """Raise Defer if the chat takes no message now. The outbox calls this before `send`."""

    # Optional: showing progress.

    async def show_typing(self, to: Destination) -> None:  # noqa: B027
        """Show for a few seconds that Sol is typing. `to.reply_to` is the question, if there is one."""

    async def stop_typing(self, to: Destination) -> None:  # noqa: B027
        """Take back what `show_typing` has shown, if that does not pass by itself."""

    async def show_draft(self, to: Destination, name: str, markdown: str) -> None:  # noqa: B027
        """Show an unfinished answer in a private chat, until the next message replaces it."""

    def may_preview(self, to: Destination) -> bool:
        """Whether a group's rate limit has room now for a message or an edit that only shows progress."""
        return False

    def render_unfinished(self, markdown: str) -> Part:
        """The start of an answer that is still being written, as one message that `edit` will later replace."""
        return self.render(f"{markdown} …")[0]

    async def edit(self, to: Destination, ref: MessageRef, part: Part) -> MessageRef:
        """Replace the text of one of Sol's messages. Doing that twice must be harmless."""
        raise Undeliverable("the channel cannot edit")

    async def delete(self, to: Destination, ref: MessageRef) -> None:
        raise Undeliverable("the channel cannot delete")

    def reword_copies(self, chat_id: int, reword: Callable[[str], str]) -> None:  # noqa: B027
        """If the channel keeps Sol's messages in Sol's own tables, pass those of one chat through `reword`."""

    # Optional: files and polls.

    def render_outgoing(self, outgoing: Outgoing) -> Part:
        """A file, picture or poll as one message for `send`, which returns a poll's id as the `file_id`."""
        raise Undeliverable("the channel has no files or polls")

    async def close_poll(self, to: Destination) -> PollResult:
        """Close the poll in the message `to.reply_to`."""
        raise Undeliverable("the channel has no polls")

    # Optional: reactions and buttons.

    async def react(self, to: Destination, emoji: str) -> None:
        """React to the message `to.reply_to`, with another emoji if the service does not allow this one."""
        raise Undeliverable("the channel has no reactions")

    async def remove_buttons(self, to: Destination, ref: MessageRef) -> None:  # noqa: B027
        """Take the buttons off one of Sol's messages. Doing that twice may raise Undeliverable."""

    async def acknowledge_press(self, persona: str, press: str) -> None:  # noqa: B027
        """Tell the service that a button press was received."""


@dataclass(frozen=True)
class ChannelSetup:
    """What the wiring gives an adapter to build itself from."""

    settings: Settings
    secrets: Secrets
    work: WorkTable
    archive: ArchiveTable
    aliases: Aliases
    native_ids: NativeIds
    clock: Clock
    closing: AsyncExitStack
    """Register here what must be closed when the config changes."""
