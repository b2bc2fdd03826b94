"""Which room each exported chat belongs to. The room decides who may recall it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sol.conversation.aliases import Aliases
from sol.domain.errors import OperatorError
from sol.domain.ids import Conversation
from sol_cli.importing.telegram.reader import Chat

_CHANNEL_IDS = 10**12
_SUPERGROUPS = ("private_supergroup", "public_supergroup", "private_channel", "public_channel")
_PERSONAL = ("personal_chat", "bot_chat", "saved_messages")


@dataclass(frozen=True)
class Home:
    """Where an exported chat is stored."""

    conversation: Conversation
    """Where the messages go that are in no topic."""
    chat_id: int
    shared_ids: bool = False
    """Whether every account sees the same message ids."""


def find_home(chat: Chat, owner: int | None, aliases: Aliases, personas: Mapping[int, str]) -> Home | None:
    """Where to store a chat. None for a kind that is not imported, such as the chat with login codes."""
    if chat.type in _SUPERGROUPS:
        chat_id = -(_CHANNEL_IDS + chat.id)
        return Home(Conversation(aliases.room(chat_id)), chat_id, shared_ids=True)
    if chat.type == "private_group":
        return Home(Conversation(aliases.room(-chat.id)), -chat.id)
    if chat.type not in _PERSONAL or owner is None:
        return None
    if chat.id in personas:
        return Home(Conversation(owner, 0, personas[chat.id]), owner)
    return Home(Conversation(owner, topic=chat.id), owner)


def find_owner(chats: Sequence[Chat], account: int | None, given: int | None) -> int | None:
    """The id of the person who exported these chats. None if no chat is personal, so that no owner is needed."""
    if not (personal := [chat for chat in chats if chat.type in _PERSONAL]):
        return None
    # A personal chat's id is that of the other person. The id of Saved Messages is that of the owner.
    dialogues = [chat for chat in personal if chat.type != "saved_messages"]
    candidates = {chat.id for chat in personal if chat.type == "saved_messages"}
    candidates = candidates or {sender for chat in dialogues for sender in chat.senders - {chat.id}}
    shown = account or (candidates.pop() if len(candidates) == 1 else None)
    if shown and given and shown != given:
        raise OperatorError(f"this export was made by user {shown}, not {given}; leave out --owner")
    if not (owner := shown or given):
        raise OperatorError(
            "this export holds a personal chat, and does not show whose it is; "
            "pass --owner with the Telegram user id of the person who made the export"
        )
    if owner < 0 or any(chat.id == owner for chat in dialogues):
        raise OperatorError(f"{owner} is not the owner, but the other side of a chat; --owner is who made the export")
    return owner
