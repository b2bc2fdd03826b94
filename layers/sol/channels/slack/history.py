"""Turns a Slack chat's past, from an export or from the API, into messages for `ChatWriter`."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import NamedTuple

from sol.channels.slack import messages
from sol.channels.slack.apps import Installation, slash_command
from sol.channels.slack.commands import read_command, split_first
from sol.channels.slack.ids import CHANNEL_ID, MICROSECONDS, SlackIds, message_id
from sol.channels.wire import Wire
from sol.conversation.past import PastMessage
from sol.domain.messages import Speaker, with_attachment, with_external_quote

ANSWERED_WITHIN = 60 * MICROSECONDS
"""What a persona says later than this after a command, such as a reminder, is not taken for its answer."""
_NAMED = re.compile(r"<[@#]([A-Z][A-Z0-9]{2,30})[|>]")


class _Question(NamedTuple):
    """The message that a persona's next one would answer."""

    id: int | None = None
    asker: int | None = None
    is_command: bool = False


class PastReader:
    """Reads the messages of one chat. As in live talk, a command and its answer become no lines."""

    def __init__(self, ids: SlackIds, installation: Installation, names: Mapping[str, str], *, private: bool) -> None:
        """`names` has those of people and of public channels, by Slack's id."""
        self._number = cache(ids.number)
        self._installation = installation
        self._names = names
        self._private = private
        self._questions: dict[int, _Question] = {}
        """By topic."""

    def read(self, oldest_first: Iterable[Wire]) -> Iterator[PastMessage]:
        """Raises Unusable if a message has no timestamp."""
        for message in filter(messages.is_talk, oldest_first):
            number, topic = message_id(message.text("ts")), messages.topic_of(message)
            persona = persona_of(message, self._installation)
            speaker, is_command = self._speaker(message, persona), not persona and self._is_command(message)
            question = self._question(message, topic) if persona else _Question()
            if speaker.is_person and (topic or self._private or message.text("thread_ts")):
                opened = () if topic or not message.text("thread_ts") else (number,)
                self._questions |= dict.fromkeys([topic, *opened], _Question(number, speaker.id, is_command))
            if is_command or (question.is_command and number - (question.id or 0) < ANSWERED_WITHIN):
                continue
            pieces = messages.pieces_of(message)
            for piece in pieces:
                shared = messages.shared_message(message) if piece is pieces[0] else None
                own = with_attachment(self._plain(piece.markup), piece.attachment)
                yield PastMessage(
                    piece.id,
                    speaker,
                    number // MICROSECONDS,
                    with_external_quote(own, shared and (shared[0], self._plain(shared[1]))),
                    microsecond=number % MICROSECONDS,
                    # Sol keeps its answer to a thread's first message beside that message.
                    topic=0 if question.asker and question.id == topic else topic,
                    reply_to=question.id,
                    persona=persona,
                    askers=(question.asker,) if question.asker else (),
                    part_of=None if piece.id == number else number,
                )

    def _question(self, answer: Wire, topic: int) -> _Question:
        """Slack has no replies but threads, so a persona is taken to answer the last person who spoke there."""
        if not (topic or self._private):
            return _Question()
        if topic in self._questions or not topic:
            return self._questions.get(topic, _Question())
        opener = answer.text("parent_user_id")
        return _Question(topic, self._number(opener) if opener and not self._installation.persona_of(opener) else None)

    def _is_command(self, message: Wire) -> bool:
        markup, known = message.text("text", messages.MAX_TEXT), self._installation
        first, rest = split_first(markup)
        if any(map(known.persona_of, messages.mentioned(first))):
            return read_command(rest, known.commands, is_sure=False) is not None
        is_typed = self._private and first.startswith("/") and first[1:].lower() in known.commands
        return is_typed or first in map(slash_command, known.apps)

    def _speaker(self, message: Wire, persona: str | None) -> Speaker:
        if persona:
            account = self._number(self._installation.apps[persona].user)
            return Speaker(persona.replace("_", " ").title(), account, is_bot=True)
        sender = messages.sender_of(message)
        number = self._number(sender) if sender and not CHANNEL_ID.fullmatch(sender) else None
        if messages.is_from_bot(message):
            return Speaker(messages.bot_name(message), number or self._number(messages.SLACKBOT), is_bot=True)
        # An export does not list the people of other organisations, but their messages carry a profile.
        profile = Wire({"profile": message["user_profile"].raw})
        return Speaker(self._names.get(sender) or messages.display_name(profile) or "someone", number)

    def _plain(self, markup: str) -> str:
        def name_of(slack_id: str) -> str:
            unknown = "private-channel" if CHANNEL_ID.fullmatch(slack_id) else ""
            return self._installation.persona_of(slack_id) or self._names.get(slack_id, unknown)

        return messages.plain_text(markup, name_of)


def persona_of(message: Wire, installation: Installation) -> str | None:
    return installation.persona_of(message.text("user")) or installation.persona_of(message.text("bot_id"))


def ids_to_name(message: Wire) -> list[str]:
    """The people and channels whose names the message's lines need."""
    sender = [] if messages.is_from_bot(message) else [message.text("user")]
    _, shared = messages.shared_message(message) or ("", "")
    return [*filter(None, sender), *_NAMED.findall(f"{messages.markup_of(message)} {shared}")]
