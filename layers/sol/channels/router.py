"""Finds the channel that a chat or a person belongs to."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from sol.channels.interface import Channel
from sol.channels.native_ids import NativeIds
from sol.domain.audience import AccountStatus
from sol.domain.errors import OperatorError
from sol.domain.ids import Conversation, MessageAddress


@dataclass(frozen=True)
class ChannelRouter:
    channels: Sequence[Channel]
    native_ids: NativeIds

    def of(self, chat_id: int) -> Channel:
        if channel := self._find(chat_id):
            return channel
        raise OperatorError(f"chat {chat_id} belongs to a channel that is not set up")

    def named(self, name: str) -> Channel | None:
        return next((each for each in self.channels if each.name == name), None)

    async def is_member(self, person: int, chat_id: int) -> bool:
        """Someone on one channel is never in a group on another: one person on two channels is two people."""
        channel = self._find(chat_id)
        return channel is not None and channel is self._find(person) and await channel.is_member(person, chat_id)

    async def account_status(self, person: int) -> AccountStatus:
        channel = self._find(person)
        return await channel.account_status(person) if channel else AccountStatus.MEMBER

    async def has_guests(self, chat_id: int) -> bool:
        channel = self._find(chat_id)
        return channel is not None and await channel.has_guests(chat_id)

    def written_id(self, number: int) -> str:
        channel = self._find(number)
        return channel.written_id(number) if channel else str(number)

    def outside_threads(self, conversation: Conversation) -> Conversation:
        """The place for what recurs. Only its followers see a thread, and it is about one thing."""
        channel = self._find(conversation.room)
        return replace(conversation, topic=0) if channel and channel.topics_are_messages else conversation

    def link(self, address: MessageAddress) -> str:
        channel = self._find(address.chat_id)
        return channel.link(*address) if channel else ""

    def _find(self, number: int) -> Channel | None:
        if native := self.native_ids.native(number):
            return self.named(native[0])
        return next((each for each in self.channels if each.has_integer_ids), None)
