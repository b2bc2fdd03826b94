"""Sol's numbers for Slack's people, channels and messages.

A message's number is its `ts` in microseconds, so it needs no stored mapping and is the same for every persona.
"""

import re

from sol.channels.native_ids import NativeIds
from sol.channels.wire import Unusable

NAME = "Slack"
PERSON_ID = re.compile(r"[UW][A-Z0-9]{2,30}")
CHANNEL_ID = re.compile(r"[CG][A-Z0-9]{2,30}")

MAX_FILES = 10
"""Slack's own limit for one message."""
MICROSECONDS = 1_000_000
_FURTHER_FILE = 10**16
"""A line holds one file, so each further file of a message is a line of its own, whose number is this much higher."""


class SlackIds:
    def __init__(self, native_ids: NativeIds) -> None:
        self._ids = native_ids

    def number(self, slack_id: str) -> int:
        """The number of a person, a bot or a channel, which is assigned on first use."""
        return self._ids.number(NAME, slack_id, group=CHANNEL_ID.fullmatch(slack_id) is not None)

    def find(self, slack_id: str) -> int | None:
        """As `number`, but it assigns none."""
        return self._ids.find(NAME, slack_id)

    def native(self, number: int) -> str:
        """Slack's id for a number, or "" if the number is not Slack's."""
        channel, slack_id = self._ids.native(number) or ("", "")
        return slack_id if channel == NAME else ""


def message_id(ts: str, file_index: int = 0) -> int:
    """The number of a message, or of one of its further files. Raises Unusable if `ts` is malformed."""
    if not (match := re.fullmatch(r"([0-9]{1,10})\.([0-9]{1,6})", ts)):
        raise Unusable("no timestamp")
    return int(match[1]) * MICROSECONDS + int(match[2].ljust(6, "0")) + file_index * _FURTHER_FILE


def microseconds(number: int) -> int:
    """When the message with this number was sent."""
    return number % _FURTHER_FILE


def file_index(number: int) -> int:
    return number // _FURTHER_FILE


def ts_of(number: int) -> str:
    seconds, fraction = divmod(microseconds(number), MICROSECONDS)
    return f"{seconds}.{fraction:06d}"


def line_ids(number: int) -> list[int]:
    """The numbers that the lines of a message can have."""
    return [message_id(ts_of(number), index) for index in range(MAX_FILES)]
