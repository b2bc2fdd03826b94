"""How transcript lines are written in a prompt."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import datetime, tzinfo

from sol.conversation.transcript import FILE_CONTENTS, Line
from sol.domain.ids import Conversation, MessageAddress
from sol.domain.messages import Speaker, without_external_quote

Link = Callable[[MessageAddress], str]
"""The link to a message on its channel, or "" if it has none."""

_LOOKS_LIKE_A_HEADING = re.compile(r"(?<=[\n\r\u2028\u2029])(?=\s{0,8}\[(?:m\d+\]|\d{4}-\d\d-\d\d|\d\d?:\d\d\]))")
"""Someone's text must not pass for the start of someone else's message."""


def format_line(line: Line, zone: tzinfo | None, note: str = "") -> str:
    """A line as part of its conversation: time, speaker and text."""
    return f"[{format_time(line.sent_at, zone)}] {format_speaker(line, note)}: {quoting_headings(line.text)}"


def format_speaker(line: Line, note: str = "") -> str:
    notes = "; ".join(filter(None, [note, line.forwarded_from and f"forwarding words of {line.forwarded_from}"]))
    return f"{line.speaker.label}{f' ({notes})' if notes else ''}"


def quoting_headings(text: str) -> str:
    """Someone's text to follow their name, with each later line that looks like the start of a message quoted."""
    return _LOOKS_LIKE_A_HEADING.sub("> ", text)


def without_headings(text: str) -> str:
    """Someone's text for a row of its own, where it must not pass for the start of someone else's message."""
    return quoting_headings(f"\n{text}")[1:]


def own_words(text: str) -> str:
    """A line's text without what its speaker quoted from elsewhere, and without the contents of their file."""
    return without_external_quote(text).partition(FILE_CONTENTS)[0]


def without_file(line: Line) -> Line:
    """A line for a summary, which must not hold a document's text: that can be removed, and a summary cannot."""
    return replace(line, text=line.text.partition(FILE_CONTENTS)[0])


def format_actions(line: Line) -> str:
    return f"({line.speaker.name} has already done this, and need not again: {'; '.join(line.actions)})"


def format_row(line: Line, speaker: str, query: str, length: int) -> str:
    """A line on one row, so that its text cannot pass for a heading or for someone else's message."""
    origin = f" (forwarding words of {line.forwarded_from})" if line.forwarded_from else ""
    return f"{speaker}{origin}: {excerpt(line.text, query, length)}"


def format_place(line: Line, topics: Mapping[Conversation, str]) -> str:
    """The chat that a line was said in, and its topic if that has a name."""
    chat = "a private chat" if line.conversation.private else one_line(line.place) or "a group"
    return f"{chat} › {topic}" if (topic := topics.get(line.conversation)) else chat


def format_day(at: float, zone: tzinfo | None) -> str:
    """With the weekday, since people ask about "Tuesday" and models are bad at calendars."""
    return f"{datetime.fromtimestamp(at, zone):%a %Y-%m-%d}"


def format_time(at: float, zone: tzinfo | None) -> str:
    return f"{datetime.fromtimestamp(at, zone):%Y-%m-%d %H:%M}"


def one_line(text: str) -> str:
    return " ".join(text.split())


def excerpt(text: str, query: str, length: int) -> str:
    """At most `length` characters on one line, around the query's longest word that the text holds."""
    text = one_line(text)
    if len(text) <= length:
        return text
    words = sorted(set(re.findall(r"\w+", query[:2000].lower())), key=lambda word: (-len(word), word))
    lowered = text.lower()
    found = next((at for word in words if (at := lowered.find(word)) >= 0), 0)
    start = max(0, min(found - length // 3, len(text) - length))
    before, after = "…" if start else "", "…" if start + length < len(text) else ""
    return f"{before}{text[start : start + length]}{after}"


def in_pieces(text: str, chars: int) -> list[str]:
    """A text on one line, in pieces of at most `chars` that overlap a little, so that no sentence is only seen cut."""
    text, step = one_line(text), max(1, chars - min(200, chars // 4))
    return [text[start : start + chars] for start in range(0, max(1, len(text) - chars + step), step)]


def texts_in(value: object) -> str:
    """The strings in a JSON value, without the names of its fields."""
    parts = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return value if isinstance(value, str) else " ".join(map(texts_in, parts))


def is_question(text: str) -> bool:
    return any(mark in text for mark in "?？؟")


def plain_name(name: str) -> str:
    """A name for Sol's own Markdown, in which it must make no link, mention or formatting."""
    return one_line(re.sub(r"[\[\]<>*~|`@\\_]+", " ", name)) or "someone"


def plain_text(text: str) -> str:
    """Someone's words for Sol's own Markdown, in which they must make no link and ping nobody."""
    return one_line(text).replace("](", "] (").replace("@", "@\N{WORD JOINER}")


def fenced(text: str) -> str:
    """Someone's text as a Markdown code block that nothing in it can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{text}\n{fence}"


def mention(person: Speaker) -> str:
    """Markdown that pings a person."""
    return f"[{plain_name(person.name)}](tg://user?id={person.id})"
