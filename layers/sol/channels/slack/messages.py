"""Reads a Slack message, which has the same shape in an event, in the API's history and in an export.

The function that takes events uses it, so it must not import pydantic.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from sol.channels.slack.ids import MAX_FILES, message_id
from sol.channels.wire import Wire
from sol.domain.audience import AccountStatus
from sol.domain.messages import Attachment

MAX_TEXT = 40_000
"""Slack's own limit."""
SLACKBOT = "USLACKBOT"

_TALK = ("", "file_share", "thread_broadcast", "me_message", "bot_message")
_KINDS = {"image": "photo", "audio": "audio", "video": "video"}
_GONE_FILE = ("tombstone", "hidden_by_limit")
_TOKEN = re.compile(r"<([^<>|]{1,4000})(?:\|([^<>]{0,4000}))?>")
_MENTION = re.compile(r"<@([UW][A-Z0-9]{2,30})(?:\|[^<>]{0,200})?>")

NameOf = Callable[[str], str]
"""The name of a person or a channel, by its Slack id, or "" if that is unknown."""


@dataclass(frozen=True)
class Piece:
    """What becomes one line: a message with its first file, or one of its further files."""

    id: int
    markup: str
    """Its text as Slack writes it. `plain_text` makes that readable."""
    attachment: Attachment | None = None
    file_id: str | None = None


def is_talk(message: Wire) -> bool:
    """Whether someone said it. Slack's own notices, such as that of a join, are messages too."""
    return message.text("subtype") in _TALK and not message.flag("hidden")


def is_from_bot(message: Wire) -> bool:
    """An app that posts under a person's name counts too, since that person did not type the words."""
    return bool(message.text("bot_id")) or message.text("subtype") == "bot_message" or message.text("user") == SLACKBOT


def sender_of(message: Wire) -> str:
    """Slack's id of the person or the bot, or "" if it names neither."""
    return message.text("bot_id") or message.text("user")


def bot_name(message: Wire) -> str:
    return message.text("username") or message["bot_profile"].text("name") or "a bot"


def display_name(user: Wire) -> str:
    """The name of a user object, as Slack shows it."""
    profile = user["profile"]
    return profile.text("display_name") or profile.text("real_name") or user.text("real_name") or user.text("name")


def status_of(user: Wire, team: str) -> AccountStatus:
    """What a user object is to the workspace `team`. Someone of another organisation counts as a guest."""
    if user.flag("deleted"):
        return AccountStatus.CLOSED
    is_ours = team in (user.text("team_id"), *user["enterprise_user"].values("teams"))
    is_limited = any(map(user.flag, ("is_restricted", "is_ultra_restricted", "is_stranger")))
    return AccountStatus.MEMBER if is_ours and not is_limited else AccountStatus.GUEST


def topic_of(message: Wire) -> int:
    """The number of the thread that it is a reply in, or 0. A thread's first message is not in that thread."""
    thread = message.text("thread_ts")
    return message_id(thread) if thread and thread != message.text("ts") else 0


def pieces_of(message: Wire) -> list[Piece]:
    """Empty if it holds neither words nor a file. Raises Unusable if it has no `ts`."""
    ts, markup = message.text("ts"), markup_of(message)
    files = [
        Piece(message_id(ts, index), "" if index else markup, _attachment(file), file.text("id") or None)
        for index, file in enumerate(message.each("files")[:MAX_FILES])
        if file.text("mode") not in _GONE_FILE
    ]
    has_words_apart = (markup or shared_message(message)) and not (files and files[0].id == message_id(ts))
    return [Piece(message_id(ts), markup), *files] if has_words_apart else files


def deleted_files(message: Wire) -> set[int]:
    """The numbers of its lines whose file has been deleted."""
    files = enumerate(message.each("files")[:MAX_FILES])
    return {message_id(message.text("ts"), index) for index, file in files if file.text("mode") == "tombstone"}


def markup_of(message: Wire) -> str:
    """A message's words. A bot often has them in blocks or attachments, and only a headline as its text."""
    texts = [message.text("text", MAX_TEXT)]
    if is_from_bot(message):
        texts += _block_texts(message)
        for each in message.each("attachments")[:20]:
            own = [each.text(name, MAX_TEXT) for name in ("pretext", "title", "text")]
            own += (f"{field.text('title')}: {field.text('value', 2000)}" for field in each.each("fields")[:20])
            own += _block_texts(each)
            texts += own if any(own) else [each.text("fallback", MAX_TEXT)]
    texts += _tables(message)
    return "\n".join(dict.fromkeys(filter(None, texts)))[:MAX_TEXT]


def shared_message(message: Wire) -> tuple[str, str] | None:
    """The author's name and the markup of a message that this one forwards. A link's preview is none."""
    for each in message.each("attachments")[:20]:
        if each.flag("is_share"):
            files = " ".join(escaped(_attachment(file).note) for file in each.each("files")[:MAX_FILES])
            return each.text("author_name") or "someone", each.text("text", MAX_TEXT) or files or "[no text]"
    return None


def mentioned(markup: str) -> list[str]:
    """Slack's ids of the people that it mentions."""
    return list(dict.fromkeys(_MENTION.findall(markup)))


def plain_text(markup: str, name_of: NameOf) -> str:
    """The text as its readers see it, with names for mentions and each link's address after its label."""

    def spelt_out(token: re.Match[str]) -> str:
        target, label = token[1], token[2] or ""
        if target[0] in "@#":
            return target[0] + (escaped(name_of(target[1:])) or label or target[1:])
        if target[0] == "!":
            return label or f"@{target[1:].partition('^')[0]}"
        # Slack makes a link of a bare address, such as example.org, with what was typed as its label.
        was_typed = label == re.sub(r"^(?:https?://|mailto:|tel:)", "", target)
        return label if was_typed else target if label in ("", target) else f"{label} ({target})"

    return _TOKEN.sub(spelt_out, markup).replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def escaped(text: str) -> str:
    """Text as markup, in which nothing is a mention or a link."""
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _attachment(file: Wire) -> Attachment:
    mime_type, name = file.text("mimetype").lower(), " ".join((file.text("name") or file.text("title")).split())
    kind = "voice" if file.text("subtype") == "slack_audio" else _KINDS.get(mime_type.partition("/")[0], "document")
    return Attachment(kind, "" if kind in ("photo", "voice") else name, mime_type or None, file.number("size"))


def _block_texts(holder: Wire) -> Iterator[str]:
    for block in holder.each("blocks")[:50]:
        if block.text("type") in ("header", "section", "context", "markdown"):
            parts = (block, block["text"], *block.each("fields"), *block.each("elements"))
            yield from (part.text("text", MAX_TEXT) for part in parts)


def _tables(message: Wire) -> Iterator[str]:
    """Cells that are pasted from a spreadsheet become a block, and are not in the message's text."""
    for holder in (message, *(each for each in message.each("attachments")[:20] if not each.flag("is_share"))):
        for table in (each for each in holder.each("blocks")[:50] if each.text("type") == "table"):
            rows = (row if isinstance(row, list) else [] for row in table.values("rows"))
            yield "\n".join(" | ".join(_cell(Wire(cell)) for cell in row) for row in rows)


def _cell(node: Wire, depth: int = 0) -> str:
    if node.text("user_id"):
        return f"<@{node.text('user_id')}>"
    inner = "".join(_cell(each, depth + 1) for each in node.each("elements")) if depth < 4 else ""
    number = node.raw.get("value")
    own = node.text("text", 2000) or node.text("url", 2000) or (str(number) if isinstance(number, int | float) else "")
    return escaped(own) + inner
