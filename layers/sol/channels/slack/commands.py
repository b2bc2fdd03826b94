"""Finds Sol's command in what someone typed: `/sol todo`, `@Sol todo` or `@Sol /todo`."""

import re
from collections.abc import Collection
from dataclasses import replace

from sol.channels.slack.ids import CHANNEL_ID, PERSON_ID, SlackIds
from sol.domain.messages import Command

_TAKE_ANY_WORDS = ("todo", "catchup")
"""No sentence starts with these. One may with any other name, as in "@Sol why is the build red"."""
_SETTING = re.compile(r"on|off|all|confirm|\S*[0-9]\S*|<[^<>]+>", re.I)
_FIRST_WORD = re.compile(r"(?:<[^<>]{1,4000}>|\S)+")
_NAMED = re.compile(r"<[@#]([A-Z0-9]+)(?:\|[^<>]*)?>|`?([A-Z0-9]+)`?")


def split_first(markup: str) -> tuple[str, str]:
    """The first word and the rest. A mention is one word, even with a space in its label."""
    first = _FIRST_WORD.match(markup := markup.strip())
    return (first[0], markup[first.end() :].lstrip()) if first else ("", "")


def read_command(text: str, names: Collection[str], *, is_sure: bool) -> Command | None:
    """The command in the words after the mention, or after the slash command if `is_sure`."""
    first, argument = split_first(text)
    name = first.lower().removeprefix("/")
    if name not in names:
        return None
    words = argument.split()
    is_plain = name in _TAKE_ANY_WORDS or (len(words) <= 2 and all(map(_SETTING.fullmatch, words)))
    return Command(name, argument) if is_sure or first.startswith("/") or (is_plain and "?" not in argument) else None


def with_target(command: Command, ids: SlackIds) -> Command:
    """Add the number of the person or the channel that the argument starts with."""
    if not (named := _NAMED.fullmatch(split_first(command.argument)[0])):
        return command
    slack_id = named[1] or named[2]
    if not (named[1] or re.search("[0-9]", slack_id)):  # A word in capitals is no id.
        return command
    person = ids.number(slack_id) if PERSON_ID.fullmatch(slack_id) else None
    chat = ids.number(slack_id) if CHANNEL_ID.fullmatch(slack_id) else None
    return replace(command, person=person, chat=chat)
