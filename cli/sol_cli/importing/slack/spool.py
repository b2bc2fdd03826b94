"""Holds the messages of a Slack export in a temporary database, and applies its records of edits and deletions.

Such a record has the time of the change as its own `ts`, and so may be in any later day's file.
"""

import pickle
import sqlite3
from collections.abc import Iterator

from sol.channels.slack.ids import MICROSECONDS, message_id
from sol.channels.slack.messages import is_talk, pieces_of, topic_of
from sol.channels.wire import LAST_DATE, Unusable, Wire

_WORDING = ("text", "blocks", "attachments", "files")


class Spool:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        for table in ("messages", "edits"):
            database.execute(f"CREATE TABLE {table} (chat, id, version, fields, PRIMARY KEY (chat, id))")
        database.execute("CREATE TABLE deletions (chat, id, PRIMARY KEY (chat, id))")

    def add(self, chat: str, entry: Wire) -> bool:
        """Check an entry and keep it. Returns whether it is a message that says something. Raises Unusable."""
        own, subtype = _number(entry.text("ts")), entry.text("subtype")
        if subtype == "tombstone":
            self._delete(chat, own)
        elif subtype == "message_deleted" or entry["message"].text("subtype") == "tombstone":
            self._delete(chat, _target(entry))
        elif subtype == "message_changed":
            new = (entry["message"] or entry).raw
            self._keep("edits", chat, _target(entry), own, {name: new[name] for name in _WORDING if name in new})
        elif is_talk(entry):
            if not isinstance(entry.raw.get("text") or "", str):
                raise Unusable("something other than words as its text")
            if "thread_ts" in entry and entry.raw["thread_ts"] is not None:
                _number(entry.text("thread_ts"))
            if pieces_of(entry):
                edited = entry["edited"].text("ts")
                # A broadcast may be there twice. Of two copies, the one that names its thread wins.
                version = _number(edited) if edited else bool(topic_of(entry))
                self._keep("messages", chat, own, version, entry.raw)
                return True
        return False

    def messages(self, chat: str) -> Iterator[Wire]:
        """A chat's messages in their last wording, oldest first, without those that were deleted."""
        query = """
            SELECT messages.fields, edits.fields FROM messages
            LEFT JOIN edits ON edits.chat = ?1 AND edits.id = messages.id AND edits.version > messages.version
            WHERE messages.chat = ?1 AND messages.id NOT IN (SELECT id FROM deletions WHERE chat = ?1)
            ORDER BY messages.id
        """
        for message, edit in self._database.execute(query, [chat]):
            yield Wire(pickle.loads(message) | (pickle.loads(edit) if edit else {}))

    def deleted(self, chat: str) -> Iterator[int]:
        return (each for (each,) in self._database.execute("SELECT id FROM deletions WHERE chat = ?", [chat]))

    def _delete(self, chat: str, number: int) -> None:
        self._database.execute("INSERT OR IGNORE INTO deletions VALUES (?, ?)", [chat, number])

    def _keep(self, table: str, chat: str, number: int, version: int, fields: object) -> None:
        newer = "DO UPDATE SET version = excluded.version, fields = excluded.fields WHERE excluded.version > version"
        row = [chat, number, version, pickle.dumps(fields)]
        self._database.execute(f"INSERT INTO {table} VALUES (?, ?, ?, ?) ON CONFLICT (chat, id) {newer}", row)


def _target(record: Wire) -> int:
    """The message that a record of an edit or a deletion is about. Exports of different years name it differently."""
    inner = (record[name].text("ts") for name in ("original", "message", "previous", "previous_message"))
    return _number(
        record.text("original_ts") or next(filter(None, inner), "") or record.text("deleted_ts") or record.text("ts")
    )


def _number(ts: str) -> int:
    try:
        number = message_id(ts)
    except Unusable:
        raise Unusable('no timestamp such as "1700000000.000100"') from None
    if not MICROSECONDS <= number < LAST_DATE * MICROSECONDS:
        raise Unusable("an impossible date")
    return number
