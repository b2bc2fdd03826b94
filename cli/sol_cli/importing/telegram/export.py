"""Turns a Telegram Desktop export into chats to store."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from zoneinfo import ZoneInfo

from sol.channels.telegram.fingerprints import fingerprint
from sol.config.published import read_config_json, read_webhook_config
from sol.config.settings import Config
from sol.conversation.aliases import Aliases
from sol.conversation.directory import Directory
from sol.conversation.past import PastChat, PastMessage
from sol.domain.errors import OperatorError
from sol_cli.importing.chats import ExportedChat, Request
from sol_cli.importing.telegram.mapping import Home, find_home, find_owner
from sol_cli.importing.telegram.messages import Message
from sol_cli.importing.telegram.reader import Chat, read_export

GENERAL_TOPIC = 1


@contextmanager
def read(request: Request) -> Iterator[list[ExportedChat]]:
    path, work, archive = request.path, request.runtime.table("work"), request.runtime.table("archive")
    zone, size = ZoneInfo(Config.model_validate_json(read_config_json(work)).settings.timezone), path.stat().st_size
    personas = {secret.bot_id: persona for persona, secret in read_webhook_config(work).secrets.items()}
    with read_export(path, zone, lambda position: request.progress(position, size)) as export:
        owner, chats = find_owner(export.chats, export.account, request.owner), []
        for chat in export.chats:
            if not (home := find_home(chat, owner, Aliases(archive), personas)):
                chats.append(ExportedChat(chat.name, None, f"left out, as a chat of type {chat.type!r}"))
                continue
            past = PastChat(home.conversation, home.chat_id, chat.name, chat.topics)
            place = f"private to {home.chat_id}" if home.conversation.private else f"chat {home.chat_id}"
            messages = _as_past(export.messages(chat), chat, home, personas, Directory(archive))
            chats.append(ExportedChat(chat.name, past, place, chat.size, chat.silent, messages))
        if not any(chat.home for chat in chats):
            raise OperatorError(f"cannot import {path}: Sol does not import chats of type {export.chats[0].type!r}")
        yield chats


def _as_past(
    messages: Iterable[Message], chat: Chat, home: Home, personas: Mapping[int, str], directory: Directory
) -> Iterator[PastMessage]:
    # An export of a range of dates may lack the message that opened a topic.
    stored = (entry.conversation.topic for entry in directory.entries(home.conversation.room))
    topics = {each for each in (*chat.topics, *stored) if each > GENERAL_TOPIC} if home.shared_ids else set()
    # An owner's personal chats share a room, and the same words can go to two of them in one second.
    # So the fingerprint includes the chat.
    scope = f"{home.conversation.topic}|" if home.conversation.topic else ""
    for message in messages:
        sender, is_shared = message.speaker.id, home.shared_ids and message.id > 0
        persona, topic = personas.get(sender or 0), message.reply_to if message.reply_to in topics else None
        yield PastMessage(
            message.id,
            replace(message.speaker, is_bot=bool(persona) or (chat.type == "bot_chat" and sender == chat.id)),
            message.sent_at,
            message.content,
            fingerprint=None if is_shared else fingerprint(sender, message.sent_at, scope + message.words),
            edited=message.edited,
            topic=topic,
            reply_to=None if topic else message.reply_to,
            forwarded_from=message.forwarded_from,
            persona=persona,
        )
