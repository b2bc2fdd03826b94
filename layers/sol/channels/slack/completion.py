"""Adds to a message what its event leaves out: names, the channel's title, and what it replies to."""

import asyncio
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from sol.channels.slack import messages
from sol.channels.slack.api import Api, Refused
from sol.channels.slack.apps import Installation
from sol.channels.slack.commands import split_first
from sol.channels.slack.ids import PERSON_ID, SlackIds, microseconds, ts_of
from sol.channels.wire import Wire
from sol.conversation.threads import Threads
from sol.conversation.transcript import Line, Transcript
from sol.domain.clock import HOUR, MINUTE, Clock
from sol.domain.ids import Conversation
from sol.domain.messages import Command, IncomingMessage, MemberChanged, MessageRef, Quote, Speaker

ABSENT = "absent"
"""Starts the press that stands for a command from a channel without Sol. Acknowledging it tells its sender."""
NAME_SECONDS = 10 * MINUTE
"""How long an instance goes on using a name that it has looked up."""
FOLLOW_UP_SECONDS = HOUR
MAX_LOOKUPS = 20
"""For one message. Any further mention keeps its id."""
_NAMED = re.compile(r"<[@#]([A-Z][A-Z0-9]{2,30})[|>]")


class Completer:
    def __init__(
        self, installation: Callable[[], Installation], ids: SlackIds, transcript: Transcript, clock: Clock
    ) -> None:
        self._installation = installation
        self._ids = ids
        self._transcript = transcript
        self._clock = clock
        self._found: dict[str, tuple[float, Wire]] = {}

    async def message(self, api: Api, message: IncomingMessage, conversation: Conversation) -> IncomingMessage:
        if await self._cannot_be_answered(api, message):
            where = [self._ids.native(each) for each in (message.speaker.id or 0, message.chat_id)]
            return replace(message, command=Command(ABSENT), press=" ".join([ABSENT, *where]), incomplete=False)
        author, shared = message.external_quote or ("", "")
        named = [*dict.fromkeys(_NAMED.findall(f"{message.text} {shared}"))][:MAX_LOOKUPS]
        speaker, title, quote, found = await asyncio.gather(
            self._named(api, message.speaker),
            self.title(api, message.chat_id),
            self._quote(api, message, conversation),
            asyncio.gather(*(self.name(api, each) for each in named)),
        )
        names = dict(zip(named, found, strict=True))

        def plain(markup: str) -> str:
            return messages.plain_text(markup, lambda slack_id: names.get(slack_id, ""))

        if command := message.command:
            first, rest = split_first(command.argument)
            # A command about someone takes them as one word, which a name may not be.
            one_word = plain(first).replace(" ", "_") if command.person else plain(first)
            command = replace(command, argument=f"{one_word} {plain(rest)}".rstrip())
        return replace(
            message,
            speaker=speaker,
            text=plain(message.text),
            chat_title=title,
            command=command,
            quote=quote,
            external_quote=(author, plain(shared)) if shared else None,
            handle=f"@{speaker.name}" if speaker.is_person else "",
            incomplete=False,
        )

    async def member(self, api: Api, change: MemberChanged) -> MemberChanged:
        speaker, title = await asyncio.gather(self._named(api, change.speaker), self.title(api, change.chat_id))
        is_bot = (await self._look_up(api, self._ids.native(speaker.id or 0))).flag("is_bot")
        return replace(change, speaker=replace(speaker, is_bot=is_bot), chat_title=title, handle=f"@{speaker.name}")

    async def _cannot_be_answered(self, api: Api, message: IncomingMessage) -> bool:
        """Whether it is a slash command in a channel that this app is not in. Nothing else arrives from there."""
        if message.chat_id > 0 or not message.command or message.reply_topic or message.quote or message.press:
            return False
        self._found.pop(channel := self._ids.native(message.chat_id), None)
        found = await self._look_up(api, channel)
        return not (found.flag("is_member") or found.flag("is_mpim"))

    async def _quote(self, api: Api, message: IncomingMessage, thread: Conversation) -> Quote | None:
        """Slack has no replies but threads. So a call on Sol is about the thread's first message, and any other
        message replies to the one before it.
        """
        if not message.quote or not thread.topic:
            return None
        accounts = {str(self._ids.number(app.user)) for app in self._installation().apps.values()}
        is_call = message.command is not None or not accounts.isdisjoint(message.mentions)
        last = None if is_call else await asyncio.to_thread(self._line_before, message, thread)
        quote = await self._first_message(api, message, thread) if not last else _quote_of(last, message.ref.holder)
        if is_call or thread.private or not quote or str(quote.speaker.id) not in accounts:
            return quote
        line = last or await asyncio.to_thread(self._transcript.with_message_id, thread, thread.topic)
        return quote if _goes_on_talking(message, line) else None

    def _line_before(self, message: IncomingMessage, thread: Conversation) -> Line | None:
        """The thread's last line before this message, not counting its first message."""

        def is_earlier(line: Line) -> bool:
            return microseconds(line.message_id) < microseconds(message.ref.message_id) and not line.withheld

        own = next(filter(is_earlier, self._transcript.newest_first(thread, page=5)), None)
        return own or next(filter(is_earlier, reversed(Threads(self._transcript).opening(thread)[1:])), None)

    async def _first_message(self, api: Api, message: IncomingMessage, thread: Conversation) -> Quote | None:
        """Its words come from the archive, so that what was erased there does not come back from Slack."""
        assert message.quote
        line = await asyncio.to_thread(self._transcript.with_message_id, thread, thread.topic)
        if not line:
            author = message.quote.speaker
            is_persona = self._installation().persona_of(self._ids.native(author.id or 0)) is not None
            if not author.id or not (is_persona or message.command):
                return None
            return replace(message.quote, speaker=replace(await self._named(api, author), is_bot=is_persona))
        quote = _quote_of(line, message.ref.holder)
        if line.persona or not line.text.startswith("["):  # A line with a file starts with a note of it.
            return quote
        with suppress(Refused):
            channel = await api.channel_of(self._ids.native(message.chat_id))
            for piece in messages.pieces_of(await api.message(channel, ts_of(thread.topic)))[:1]:
                if piece.attachment:
                    words = quote.text.removeprefix(piece.attachment.note).strip()
                    return Quote(replace(quote.ref, file_id=piece.file_id), quote.speaker, words, piece.attachment)
        return quote

    async def _named(self, api: Api, speaker: Speaker) -> Speaker:
        return replace(
            speaker, name=speaker.name or await self.name(api, self._ids.native(speaker.id or 0)) or "someone"
        )

    async def name(self, api: Api, slack_id: str) -> str:
        """A private channel's name is not given, since the message's readers may not be in it."""
        if persona := self._installation().persona_of(slack_id):
            return persona
        found = await self._look_up(api, slack_id)
        if PERSON_ID.fullmatch(slack_id):
            return messages.display_name(found)
        return "private-channel" if found.flag("is_private") or not found else found.text("name")

    async def title(self, api: Api, chat_id: int) -> str:
        if chat_id > 0:
            return ""
        channel = await self._look_up(api, self._ids.native(chat_id))
        return "a group DM" if channel.flag("is_mpim") else channel.text("name")

    async def _look_up(self, api: Api, slack_id: str) -> Wire:
        """A person's or a channel's object, which is empty if this app may not see it."""
        if slack_id not in self._found or self._clock() - self._found[slack_id][0] >= NAME_SECONDS:
            method, kind = (
                ("users.info", "user") if PERSON_ID.fullmatch(slack_id) else ("conversations.info", "channel")
            )
            try:
                self._found[slack_id] = self._clock(), (await api.call(method, **{kind: slack_id}))[kind]
            except Refused:
                return Wire({})
        return self._found[slack_id][1]


def _quote_of(line: Line, holder: str) -> Quote:
    return Quote(MessageRef(holder, line.message_id), line.speaker, line.own_text)


def _goes_on_talking(message: IncomingMessage, after: Line | None) -> bool:
    """Whether a message that follows one of Sol's is meant for Sol. If not, the judge sees it.

    Only whoever Sol has just spoken to goes on without a mention. A command's answer is not archived, and names nobody.
    """
    if message.mentions or "<!" in message.text:
        return False
    return not after or (message.speaker.id in after.askers and message.sent_at - after.sent_at <= FOLLOW_UP_SECONDS)
