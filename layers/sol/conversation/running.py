"""Writes the lines of a running conversation without repeating what the lines above have said. Pure."""

import re
from collections import Counter
from collections.abc import Container, Iterable
from dataclasses import replace
from datetime import datetime, tzinfo

from sol.aws.table import Key
from sol.conversation.transcript import Line
from sol.conversation.wording import excerpt, format_speaker, quoting_headings
from sol.domain.ids import Conversation
from sol.domain.messages import Speaker

REPLY_EXCERPT = 60
OPENING_CHARS = 100
_PLAIN_NAME = re.compile(r"[A-Za-z]+(?: [A-Za-z]+)*")
"""Any other name could imitate one of these, with a letter that looks the same or with a time in brackets."""


def with_answers_cut(lines: Iterable[Line], whole: Container[Key | None] = ()) -> list[Line]:
    """The lines with only the opening of each of Sol's answers, except those in `whole`.

    This is for jobs that read what people say. Sol's answers are most of a chat's text, and there only set the scene.
    """
    return [
        replace(line, text=excerpt(line.text, "", OPENING_CHARS)) if line.persona and line.key not in whole else line
        for line in lines
    ]


class RunningWriter:
    """Takes lines in the order in which they are read. A row depends only on earlier ones, so prompts stay cached."""

    def __init__(self, lines: Iterable[Line], zone: tzinfo | None, day_format: str = "%Y-%m-%d") -> None:
        self._zone, self._day_format = zone, day_format
        self._namesakes = Counter(speaker.name.casefold() for speaker in {line.speaker for line in lines})
        self._stamped: datetime | None = None
        self._introduced: set[Speaker] = set()
        self._latest: dict[tuple[Conversation, Speaker], int] = {}

    def row(self, line: Line, note: str = "", mark: str = "") -> str:
        """Write a line. It starts with a bracket that no text can forge, and has its speaker's id if that is news."""
        brackets = f"[{mark}] {self.stamp(line)}" if mark else self.stamp(line, always=True)
        is_known = line.speaker in self._introduced and self._is_unmistakable(line.speaker)
        speaker = replace(line.speaker, id=None) if is_known else line.speaker
        self._introduced.add(line.speaker)
        self.saw(line)
        return f"{brackets}{format_speaker(replace(line, speaker=speaker), note)}: {quoting_headings(line.text)}"

    def stamp(self, line: Line, *, always: bool = False) -> str:
        """The day and the time in brackets and a space, as far as they differ from the last stamp."""
        last, at = self._stamped, datetime.fromtimestamp(line.sent_at // 60 * 60, self._zone)
        self._stamped = at
        if not last or last.date() != at.date():
            return f"[{at:{self._day_format} %H:%M}] "
        return f"[{at:%H:%M}] " if always or last != at else ""

    def saw(self, line: Line) -> None:
        """Note a line that the caller has written in its own way."""
        self._latest[line.conversation, line.speaker] = line.seq

    def reply_note(self, target: Line) -> str:
        """It quotes the line, unless that is the last one of its speaker above."""
        name = target.speaker.name
        if self._latest.get((target.conversation, target.speaker)) == target.seq and self._is_unmistakable(
            target.speaker
        ):
            return f"replying to {name}"
        return f'replying to {name}: "{excerpt(target.text, "", REPLY_EXCERPT)}"'

    def _is_unmistakable(self, speaker: Speaker) -> bool:
        return self._namesakes[speaker.name.casefold()] == 1 and bool(_PLAIN_NAME.fullmatch(speaker.name))
