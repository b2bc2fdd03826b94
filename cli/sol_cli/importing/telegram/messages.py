"""Reads one message of an export, giving it the same text that it would have had live."""

import re
from dataclasses import dataclass
from datetime import datetime, tzinfo
from decimal import Decimal

from sol.channels.telegram.content import read_content
from sol.channels.telegram.fingerprints import bare_text
from sol.channels.wire import LAST_DATE, Unusable, Wire
from sol.domain.messages import Speaker, with_attachment
from sol_cli.importing.telegram.bot_api import to_bot_api

_INTEGER = re.compile(r"-?[0-9]{1,18}")
_SENDER = re.compile(r"(user|channel|chat)?([0-9]{1,18})")


@dataclass(frozen=True)
class Message:
    id: int
    """Negative if it was sent before its group became a supergroup."""
    speaker: Speaker
    sent_at: int
    words: str
    """The bare text or caption, of which a fingerprint is taken."""
    content: str
    reply_to: int | None
    forwarded_from: str | None
    edited: bool


def read_message(entry: Wire, zone: tzinfo) -> Message | None:
    """Returns None for a service message, and for one of a kind that the export left empty."""
    kind = entry.text("type")
    if kind in ("service", "unsupported"):
        return None
    if kind != "message":
        raise Unusable("has no known type")
    if (message_id := integer(entry, "id")) is None:
        raise Unusable("has no id")
    speaker, sent_at, as_live = _speaker(entry), _date(entry, zone), to_bot_api(entry)
    if not (content := read_content(as_live)):
        return None
    return Message(
        message_id,
        speaker,
        sent_at,
        bare_text(as_live),
        with_attachment(content.text, content.attachment),
        # With a peer, the id is that of a message in another chat.
        reply_to=None if entry.raw.get("reply_to_peer_id") else integer(entry, "reply_to_message_id"),
        forwarded_from=_name(entry, "forwarded_from") if "forwarded_from" in entry else None,
        # Old exports give every message an edit date, which is in 1970 if it was never edited.
        edited=entry.text("edited") > "1971" or bool(integer(entry, "edited_unixtime")),
    )


def integer(fields: Wire, name: str) -> int | None:
    """A whole number, which an export may write as a string."""
    value = fields.raw.get(name)
    if value is None:
        return None
    if isinstance(value, int | str | Decimal) and _INTEGER.fullmatch(digits := str(value).removesuffix(".0")):
        return int(digits)
    raise Unusable(f"has something other than a whole number as its {name}")


def _date(entry: Wire, zone: tzinfo) -> int:
    if (seconds := integer(entry, "date_unixtime")) is None:
        try:
            written = datetime.fromisoformat(entry.text("date"))
            seconds = int(written.replace(tzinfo=written.tzinfo or zone).timestamp())
        except ValueError:
            raise Unusable("has no date such as 2024-01-31T09:00:00") from None
    if not 0 < seconds < LAST_DATE:
        raise Unusable("has an impossible date")
    return seconds


def _speaker(entry: Wire) -> Speaker:
    name = _name(entry, "from")
    if entry.raw.get("from_id") is None:
        return Speaker(name)
    if not (sender := _SENDER.fullmatch(str(entry.raw["from_id"]))):
        raise Unusable("has a from_id that names no user, chat or channel")
    return Speaker(f"{name} (anonymous)") if sender[1] in ("channel", "chat") else Speaker(name, int(sender[2]))


def _name(entry: Wire, field: str) -> str:
    return " ".join(entry.text(field).split()) or "someone"
