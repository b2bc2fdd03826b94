"""Reads and checks a whole export before any of it is stored.

Messages wait in a temporary database, so memory stays flat and a chat's name may come after its messages.
"""

import pickle
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from datetime import tzinfo
from itertools import count
from pathlib import Path

from sol.channels.wire import Unusable, Wire
from sol.conversation.transcript import LIVE_OFFSET
from sol.domain.errors import OperatorError
from sol_cli.importing.stream import UNREADABLE, Stream, cause_of
from sol_cli.importing.telegram.messages import Message, integer, read_message


@dataclass
class Chat:
    """One chat of an export. Its fields are filled in as the file is read."""

    number: int
    id: int = 0
    """As the export has it: positive, and without the prefix that the Bot API gives a group's id."""
    type: str = ""
    name: str = ""
    size: int = 0
    silent: int = 0
    """How many entries say nothing, and are left out."""
    senders: set[int] = field(default_factory=set)
    topics: dict[int, str] = field(default_factory=dict)
    """The name that each topic was created with, by its id."""


class Export:
    def __init__(self, spool: sqlite3.Connection, zone: tzinfo) -> None:
        self.chats: list[Chat] = []
        self.account: int | None = None
        """Who made the export, if it says."""
        self._spool = spool
        self._zone = zone
        self._numbers = count()
        spool.execute("CREATE TABLE messages (chat, id, sent_at, message, UNIQUE (chat, id))")
        spool.execute("CREATE INDEX in_order ON messages (chat, sent_at)")

    def messages(self, chat: Chat) -> Iterator[Message]:
        """A chat's messages, oldest first, and in the file's order within a second."""
        rows = self._spool.execute("SELECT message FROM messages WHERE chat = ? ORDER BY sent_at, rowid", [chat.number])
        return (pickle.loads(message) for (message,) in rows)

    def load(self, stream: Stream) -> None:
        self._read_object(stream, top=True)
        stream.finish()
        if not self.chats:
            raise Unusable('it has no "messages" and no chats under "chats", so it is no export of a chat history')
        crowded = "SELECT 1 FROM messages GROUP BY chat, sent_at HAVING count(*) > ?"
        if self._spool.execute(crowded, [LIVE_OFFSET]).fetchone():
            raise Unusable(f"it dates more than {LIVE_OFFSET:,} messages of a chat to the same second")

    def _read_object(self, stream: Stream, *, top: bool = False) -> None:
        """Read a chat. The file's top level may instead be a whole account, which lists chats."""
        chat, header, has_messages = Chat(next(self._numbers)), Wire({}), False
        for key in stream.keys("its top level" if top else "a chat"):
            if key in ("id", "type", "name", "personal_information"):
                header.raw[key] = stream.value()
            elif key == "messages":
                has_messages = True
                self._read_messages(stream, chat)
            elif top and key in ("chats", "left_chats"):
                self._read_list(stream, key)
            else:
                stream.skip()
        try:
            if top:
                self.account = integer(header["personal_information"], "user_id")
            if has_messages:
                chat.id, chat.type, chat.name = integer(header, "id") or 0, header.text("type"), header.text("name")
                if chat.id <= 0 or "type" not in header:
                    raise Unusable("lacks the type or the positive id that Telegram Desktop writes")
                self.chats.append(chat)
        except Unusable as error:
            raise Unusable(f"{'it' if top else f'chat {chat.number}'} {error}") from None

    def _read_list(self, stream: Stream, name: str) -> None:
        for key in stream.keys(f'"{name}"'):
            if key == "list":
                for _ in stream.elements(f'"{name}.list"'):
                    self._read_object(stream)
            else:
                stream.skip()

    def _read_messages(self, stream: Stream, chat: Chat) -> None:
        for position, _ in enumerate(stream.elements('"messages"'), 1):
            entry = Wire(stream.value())
            try:
                message = read_message(entry, self._zone)
                _note_topic(chat, entry)
                if message:
                    self._keep(chat, message)
                else:
                    chat.silent += 1
            except Unusable as error:
                where = f" of chat {chat.number}" if chat.number else ""
                raise Unusable(f"message {position}{where} {error}") from None

    def _keep(self, chat: Chat, message: Message) -> None:
        key = [chat.number, message.id]
        try:
            row = [*key, message.sent_at, pickle.dumps(message)]
            self._spool.execute("INSERT INTO messages VALUES (?, ?, ?, ?)", row)
        except sqlite3.IntegrityError:
            (earlier,) = self._spool.execute("SELECT message FROM messages WHERE chat = ? AND id = ?", key).fetchone()
            if pickle.loads(earlier) != message:
                raise Unusable("has the id of another message") from None
            return
        chat.size += 1
        if message.speaker.id:
            chat.senders.add(message.speaker.id)


def _note_topic(chat: Chat, entry: Wire) -> None:
    """A topic has the id of the service message that created it, and one that renames it replies to that."""
    action = entry.text("action")
    if action == "topic_created" and (topic := integer(entry, "id")):
        chat.topics[topic] = entry.text("title")
    elif action == "topic_edit" and entry.text("new_title") and (topic := integer(entry, "reply_to_message_id")):
        chat.topics[topic] = entry.text("new_title")


@contextmanager
def read_export(path: Path, zone: tzinfo, progress: Callable[[int], None]) -> Iterator[Export]:
    """Read and check an export. Dates without a zone are read in `zone`. `progress` gets the bytes read so far."""
    # With an empty name, SQLite uses a private temporary file, which is deleted when the process ends.
    with closing(sqlite3.connect("")) as spool:
        export = Export(spool, zone)
        try:
            with path.open(encoding="utf-8-sig") as text:
                export.load(Stream(text, progress))
        except UNREADABLE as error:
            raise OperatorError(f"cannot import {path}: {cause_of(error)}. Nothing was stored.") from None
        yield export
