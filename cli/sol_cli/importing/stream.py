"""Walks a JSON file of any size, holding one small value at a time."""

import re
import sqlite3
from collections.abc import Callable, Iterator
from typing import Any, TextIO

import ijson  # type: ignore[import-untyped]

from sol.channels.wire import Unusable

MAX_DEPTH = 100
MAX_VALUE = 4_000_000
"""Characters. Telegram's longest message, with an entity on every word, is far below this."""
_ESCAPED_BACKSLASH_OR_HEX = re.compile(r"\\[\\x]")
# How ijson fails on a number of thousands of digits, or with such an exponent.
_HUGE_NUMBER = (ValueError, ArithmeticError, SystemError)
UNREADABLE = (Unusable, ijson.JSONError, UnicodeError, sqlite3.OperationalError, *_HUGE_NUMBER)
"""What reading an export into a temporary database may raise."""


class Stream:
    """A cursor at one JSON value. The caller must consume that value with `keys`, `elements`, `value` or `skip`."""

    def __init__(self, text: TextIO, progress: Callable[[int], None]) -> None:
        self._text = text
        self._progress = progress
        self._held = 0
        self._events: Iterator[tuple[str, Any]] = ijson.basic_parse(self)
        self._event: str
        self._advance()

    def read(self, size: int) -> bytes:
        """Give the parser its next chunk. ijson calls this as it would a file's `read`."""
        if self._held > MAX_VALUE:
            raise Unusable(f"it holds a value of more than {MAX_VALUE:,} characters")
        chunk = self._text.read(size)
        if (len(chunk) - len(chunk.rstrip("\\"))) % 2:
            chunk += self._text.read(1)  # Keep a backslash with the character that it escapes.
        self._held += len(chunk)
        self._progress(self._text.buffer.tell())
        return _repair_escapes(chunk).encode()

    def keys(self, what: str) -> Iterator[str]:
        if self._event != "start_map":
            raise Unusable(f"{what} is not a JSON object")
        while self._advance() != "end_map":
            key = self._scalar
            self._advance()
            yield key

    def elements(self, what: str) -> Iterator[None]:
        if self._event != "start_array":
            raise Unusable(f"{what} is not a list")
        while self._advance() != "end_array":
            yield

    def value(self) -> Any:
        builder = ijson.ObjectBuilder()
        for event, scalar in self._span():
            builder.event(event, scalar)
        return builder.value

    def skip(self) -> None:
        for _ in self._span():
            self._held = 0

    def finish(self) -> None:
        """Make the parser read to the end, so that it reports anything after the last bracket."""
        next(self._events, None)

    def _advance(self) -> str:
        self._held = 0
        self._event, self._scalar = next(self._events)
        return self._event

    def _span(self) -> Iterator[tuple[str, Any]]:
        event, scalar, depth = self._event, self._scalar, 0
        while True:
            yield event, scalar
            if event in ("start_map", "start_array"):
                depth += 1
                if depth > MAX_DEPTH:
                    raise Unusable(f"it is nested more than {MAX_DEPTH} levels deep")
            elif event in ("end_map", "end_array"):
                depth -= 1
            if not depth:
                return
            event, scalar = next(self._events)


def cause_of(error: Exception) -> str:
    """Word one of `UNREADABLE` for the operator."""
    detail = str(error).partition("\n")[0].rstrip(". ")
    if isinstance(error, Unusable):
        return detail
    if isinstance(error, sqlite3.OperationalError):
        return f"the temporary folder cannot hold its messages ({detail})"
    if "premature EOF" in detail or "unexpected end of data" in detail:
        return "it is cut off before its end; let the export finish, or copy the file again"
    if isinstance(error, UnicodeError):
        return "it is not UTF-8 text, as an export is"
    if isinstance(error, _HUGE_NUMBER):
        return "it holds a number too large to read"
    return f"it is not valid JSON ({detail})"


def _repair_escapes(chunk: str) -> str:
    r"""Turn `\x0C` into `\u000C`. Older versions of Telegram Desktop write control characters so, which is not JSON."""
    return _ESCAPED_BACKSLASH_OR_HEX.sub(lambda escape: r"\u00" if escape[0] == r"\x" else escape[0], chunk)
