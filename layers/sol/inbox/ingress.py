"""The way in for every channel: checks that a group is listed, notes /stop and membership, and fills the inbox.

It runs in the webhook function, so it must not import pydantic or any client library.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from sol.aws.table import Table
from sol.aws.telemetry import following, logger
from sol.config.published import WebhookConfig
from sol.conversation.aliases import Aliases
from sol.conversation.allowances import Allowances
from sol.conversation.directory import Directory
from sol.conversation.members import Members
from sol.conversation.removals import Removals
from sol.conversation.stops import Stops
from sol.domain.clock import Clock
from sol.domain.events import Deleted, Event, Invited
from sol.domain.ids import Conversation
from sol.domain.messages import IncomingMessage, MemberChanged, MessageRef
from sol.inbox.inbox import Inbox, InboxRef

MAX_MEMBER_EVENTS = 30
"""Of one update, which must be answered quickly. Any others enter the roster when they speak."""


@dataclass(frozen=True)
class Arrival:
    """One update, as a channel's adapter has read it."""

    entry: str
    """From `entry_id`. A redelivery must have the same."""
    chat: tuple[int, int]
    """From `Ingress.locate`."""
    topic: int = 0
    event: IncomingMessage | Invited | Deleted | None = None
    joined_or_left: Sequence[int] = ()
    members: Sequence[MemberChanged] = ()
    """Those of `joined_or_left` who are people, and whose names the update has."""
    moved: tuple[int, int] | None = None
    """The old and the new id of a group that has changed its id."""
    topic_name: str | None = None
    """Set if this update creates or renames the topic."""


class Ingress:
    def __init__(
        self,
        config: Callable[[], WebhookConfig],
        inbox: Inbox,
        aliases: Aliases,
        members: Members,
        removals: Removals,
        allowances: Allowances,
        stops: Stops,
        directory: Directory,
    ) -> None:
        self._config = config
        self._inbox = inbox
        self._aliases = aliases
        self._members = members
        self._removals = removals
        self._allowances = allowances
        self._stops = stops
        self._directory = directory

    @classmethod
    def on(
        cls, work: Table, archive: Table, inbox: Inbox, config: Callable[[], WebhookConfig], clock: Clock
    ) -> "Ingress":
        """Build it without the container, which imports pydantic."""
        lists = Members(work, clock), Removals(archive), Allowances(archive)
        return cls(config, inbox, Aliases(archive), *lists, Stops(work, clock), Directory(archive))

    def is_listed(self, chat: tuple[int, int]) -> bool:
        """Whether a chat's messages are taken. Who may write in private is decided later, in the turn."""
        return chat[0] > 0 or not self._config().chats.isdisjoint(chat) or self._allowances.has(chat[0])

    def listed_groups(self) -> list[int]:
        return sorted({*self._config().chats, *self._allowances.groups()})

    def locate(self, chat_id: int) -> tuple[int, int]:
        """A chat's room and its current id. This only reads, so an adapter may call it before it has authenticated."""
        return self._aliases.ids(chat_id)

    def accept(self, arrival: Arrival) -> None:
        """Raises StorageError if the update was not stored and queued. The channel must then deliver it again."""
        (room, current_id), event = arrival.chat, arrival.event
        if arrival.moved:
            # Also for a group that is not listed yet: it may have been told its old id, and be listed under that.
            self._aliases.link(*arrival.moved)
            room, current_id = self._aliases.ids(current_id)
        if not self.is_listed((room, current_id)):
            if event and (isinstance(event, Invited) or self.asks_to_allow(event)):
                self._store(InboxRef(Conversation(room, arrival.topic), arrival.entry), event)
            return
        for person in arrival.joined_or_left:
            self._members.invalidate(person, room)
        for change in arrival.members[:MAX_MEMBER_EVENTS]:
            self._store(InboxRef(Conversation(room), arrival.entry.replace("#", f".{change.speaker.id}#")), change)
        if isinstance(event, Invited) and room < 0:
            self._store(InboxRef(Conversation(room), arrival.entry), event)
        if arrival.topic_name:
            self._directory.name_topic(Conversation(room, arrival.topic), arrival.topic_name, rename=True)
        if isinstance(event, IncomingMessage | Deleted):
            conversation = Conversation(room, arrival.topic, event.persona if room > 0 else "")
            if (
                isinstance(event, IncomingMessage)
                and event.command
                and event.command.name == "stop"
                and not event.edited_at
                and self._may_stop(event.speaker.id)
            ):
                self._stops.request(conversation, event)
            self._store(InboxRef(conversation, arrival.entry), event)

    def withdraw(self, ref: InboxRef, message: MessageRef, *, is_call: bool) -> None:
        """See to it that a message which was deleted gets no answer. Its `Deleted` event cleans the archive."""
        if not self._inbox.withdraw(ref) and is_call:
            self._stops.request_for(ref.conversation, [message])

    def asks_to_allow(self, event: Event) -> bool:
        """Whether it is an admin's /allow, the only message that is taken from a group that is not listed."""
        if not isinstance(event, IncomingMessage) or event.edited_at or not event.speaker.is_person:
            return False
        return bool(event.command and event.command.name == "allow") and event.speaker.id in self._config().admins

    def _may_stop(self, person: int | None) -> bool:
        return not person or person in self._config().admins or not self._removals.has(person)

    def _store(self, ref: InboxRef, event: Event) -> None:
        with following(ref.entry):
            new = self._inbox.accept(ref, event)
            logger.info("accepted" if new else "repeat", conversation=ref.conversation.key, record=ref.entry)
