"""Slack as a `Channel`."""

import asyncio
import re
from base64 import b64decode, b64encode
from collections.abc import Awaitable, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import TypeVar

import httpx

from sol.aws.tls import tls_context
from sol.channels.floods import Floods
from sol.channels.interface import Channel, ChannelSetup, Part
from sol.channels.slack import files, polls
from sol.channels.slack.api import Api, Refused
from sol.channels.slack.apps import App, Apps, slash_command, token_variable
from sol.channels.slack.blocks import button_block, footnote
from sol.channels.slack.checks import Checks
from sol.channels.slack.completion import ABSENT, Completer
from sol.channels.slack.emoji import FALLBACK, emoji_name
from sol.channels.slack.ids import MICROSECONDS, NAME, PERSON_ID, SlackIds, line_ids, message_id, ts_of
from sol.channels.slack.messages import escaped
from sol.channels.slack.render import render
from sol.channels.slack.workspace import Workspace
from sol.channels.wire import Wire
from sol.config.published import TtlCache
from sol.conversation.transcript import Transcript
from sol.domain.audience import AccountStatus
from sol.domain.errors import ChannelError, Defer, OperatorError, Undeliverable
from sol.domain.events import Event
from sol.domain.ids import Account, Conversation, Destination
from sol.domain.messages import IncomingMessage, MemberChanged, MessageRef, Outgoing, Poll, PollResult

REPEAT_MARK = "↻ resent, in case it did not arrive"
WORKING = "hourglass_flowing_sand"
"""The reaction that stands for typing, which Slack does not let an app show."""
_BUTTONS_IN_A_ROW = 25
_AS_WRITTEN = {"parse": "none", "link_names": False}
"""Otherwise Slack would make a ping of a plain "@channel"."""
_COMMAND = re.compile(
    r"(?<![\w/.:~-])/([a-z]+)(?![\w/-]|\.\w)((?: (?:on|off|confirm|[0-9a-f]{6,}|\w*[0-9][\w:]*)\b){0,2})"
)
"""A command's name, and the words after it that are surely its own."""

T = TypeVar("T")


class SlackChannel(Channel):
    name = NAME
    groups_key = "slack.channels"
    max_download_bytes = 20 * 2**20
    knows_bots = True
    can_delete = True
    has_buttons = True
    has_drafts = False
    can_write_first = True
    topics_are_messages = True

    def __init__(self, setup: ChannelSetup) -> None:
        url, tokens, clock = setup.settings.slack.api_url, setup.secrets.slack_bot_tokens, setup.clock
        self._apis = {name: Api(url, name, tokens[name], clock) for name in setup.settings.personas if name in tokens}
        self._http = httpx.AsyncClient(verify=tls_context(), timeout=files.SECONDS)
        setup.closing.push_async_callback(self._http.aclose)
        self.ids = SlackIds(setup.native_ids)
        self.installation = TtlCache(Apps(setup.work, clock).read, clock)
        self._workspace = Workspace(self._apis, lambda: self._any_app().team, Checks(setup.work, clock))
        self.completer = Completer(self.installation, self.ids, Transcript(setup.archive), clock)
        self._floods = Floods(setup.work, clock)
        self._votes = polls.Votes(setup.work, clock)
        self._aliases = setup.aliases
        self._clock = clock
        self._numbers: dict[str, int] = {}
        self._is_marked: dict[Destination, bool] = {}
        """For each question that is being answered, whether it has the reaction `WORKING`."""

    def api(self, persona: str) -> Api:
        if persona not in self._apis:
            raise OperatorError(f"persona {persona} has no Slack app; set {token_variable(persona)}")
        return self._apis[persona]

    def account_id(self, persona: str) -> int | None:
        if persona in self._apis and persona not in self.installation().apps:
            self.installation.expire()  # It may have been connected a moment ago.
        if persona not in self._apis or not (app := self.installation().apps.get(persona)):
            return None
        if app.user not in self._numbers:
            self._numbers[app.user] = self.ids.number(app.user)
        return self._numbers[app.user]

    async def account(self, persona: str) -> Account:
        return Account(persona, self._number_of(persona), persona, persona.replace("_", " ").title(), f"@{persona}")

    async def complete(self, event: Event, conversation: Conversation) -> Event:
        if isinstance(event, IncomingMessage) and event.incomplete:
            return await self.completer.message(self.api(event.persona), event, conversation)
        if isinstance(event, MemberChanged):
            return await self.completer.member(self.api(event.persona), event)
        return event

    async def is_member(self, person: int, chat_id: int) -> bool:
        return await self._workspace.is_member(self.ids.native(person), self.ids.native(chat_id))

    async def account_status(self, person: int) -> AccountStatus:
        return await self._workspace.status(self.ids.native(person))

    async def has_guests(self, chat_id: int) -> bool:
        return await self._workspace.has_guests(self.ids.native(chat_id))

    def further_ids(self, message_id: int) -> Sequence[int]:
        return [each for each in line_ids(message_id) if each != message_id]

    def written_id(self, number: int) -> str:
        return self.ids.native(number)

    def command_prefix(self, persona: str) -> str:
        return f"{slash_command(persona)} "

    def link(self, chat_id: int, topic: int, message_id: int) -> str:
        """A DM's address is not known without a call, and only its one person could open it."""
        if chat_id > 0 or not (message_id and self.installation().apps):
            return ""
        channel = self.ids.native(chat_id)
        thread = f"?thread_ts={ts_of(topic)}&cid={channel}" if topic else ""
        return f"{self._any_app().url}archives/{channel}/p{ts_of(message_id).replace('.', '')}{thread}"

    def render(self, markdown: str, buttons: Mapping[str, str] | None = None) -> list[Part]:
        parts, waiting = render(markdown, self._user_of), iter((buttons or {}).items())
        while parts and (row := dict(islice(waiting, _BUTTONS_IN_A_ROW))):
            parts[-1]["blocks"].append(button_block(f"commands-{len(parts[-1]['blocks'])}", row))
        return parts

    def render_outgoing(self, outgoing: Outgoing) -> Part:
        if isinstance(outgoing, Poll):
            return {"text": escaped(outgoing.question), "blocks": polls.poll_blocks(outgoing), "is_poll": True}
        if not outgoing.content:
            raise Undeliverable("Slack takes no empty file")
        return {"name": outgoing.name, "upload": b64encode(outgoing.content).decode()}

    def check_rate_limit(self, to: Destination) -> None:
        self._floods.check(self._number_of(to.persona), to.chat_id)

    def may_preview(self, to: Destination) -> bool:
        self.check_rate_limit(to)
        return self._floods.take_preview_slot(self._number_of(to.persona), to.chat_id)

    async def send(self, to: Destination, part: Part, *, key: str, repeat: bool) -> MessageRef:
        api, channel = await self._reach(to)
        thread, holder = ts_of(to.topic) if to.topic else None, str(self._number_of(to.persona))
        if "upload" in part:
            file_id = await files.upload(api, self._http, part["name"], b64decode(part["upload"]))
            shown = {
                "files": [{"id": file_id, "title": part["name"]}],
                "initial_comment": REPEAT_MARK if repeat else None,
            }
            sharing = api.post("files.completeUploadExternal", channel_id=channel, thread_ts=thread, **shown)
            await self._limited(to, sharing)
            ts = await files.shared_at(api, file_id, channel)
            return MessageRef(holder, message_id(ts) if ts else int(self._clock() * MICROSECONDS), file_id=file_id)
        quiet = {"mrkdwn": False, "unfurl_links": False, "unfurl_media": False}
        content = self._content(to, part, repeat=repeat) | quiet
        posted = await self._limited(to, api.post("chat.postMessage", channel=channel, thread_ts=thread, **content))
        if thread and posted["message"] and not posted["message"].text("thread_ts"):
            # The thread's first message has been deleted, so Slack has put this into the channel itself.
            with suppress(ChannelError):
                await api.call("chat.delete", channel=channel, ts=posted.text("ts"))
            raise Undeliverable("the thread is gone")
        poll_id = f"{channel} {posted.text('ts')}" if part.get("is_poll") else None
        return MessageRef(holder, message_id(posted.text("ts")), file_id=poll_id)

    async def edit(self, to: Destination, ref: MessageRef, part: Part) -> MessageRef:
        api, channel = await self._reach(to)
        await api.call("chat.update", channel=channel, ts=ts_of(ref.message_id), **self._content(to, part))
        return ref

    async def delete(self, to: Destination, ref: MessageRef) -> None:
        api, channel = await self._reach(to)
        await api.call("chat.delete", channel=channel, ts=ts_of(ref.message_id))

    async def download(self, persona: str, file_id: str) -> bytes | None:
        return await files.download(self.api(persona), self._http, file_id, self.max_download_bytes)

    async def react(self, to: Destination, emoji: str) -> None:
        try:
            await self._react(to, "reactions.add", emoji_name(emoji))
        except Refused as refusal:
            if refusal.code != "invalid_name":
                raise
            await self._react(to, "reactions.add", FALLBACK)

    async def show_typing(self, to: Destination) -> None:
        """It starts with the second call, so that a quick answer costs no reaction."""
        if to.reply_to and self._is_marked.get(to) is False:
            self._is_marked[to] = True
            await self._react(to, "reactions.add", WORKING)
        self._is_marked.setdefault(to, False)

    async def stop_typing(self, to: Destination) -> None:
        if self._is_marked.pop(to, False):
            await self._react(to, "reactions.remove", WORKING)

    async def remove_buttons(self, to: Destination, ref: MessageRef) -> None:
        await self._take_buttons_off(to, ref.message_id)

    async def acknowledge_press(self, persona: str, press: str) -> None:
        """The click itself was acknowledged on arrival. A voter is also told, alone, that their vote counts."""
        if press.startswith(ABSENT):
            _, user, channel = press.split()
            api, text = self.api(persona), f"i'm not in <#{channel}>. type `/invite @{persona}` there, and try again."
            await api.call("chat.postMessage", channel=await api.channel_of(user), text=text)
        elif press.startswith(polls.VOTE):
            _, channel, user, topic, option = press.split()
            thread, text = ts_of(int(topic)) if int(topic) else None, f"your vote is for option {int(option) + 1}."
            await self.api(persona).call("chat.postEphemeral", channel=channel, user=user, thread_ts=thread, text=text)

    async def close_poll(self, to: Destination) -> PollResult:
        channel, message = await self._take_buttons_off(to, to.reply_to or 0)
        return await asyncio.to_thread(self._votes.result, channel, message)

    async def _take_buttons_off(self, to: Destination, number: int) -> tuple[str, Wire]:
        """Returns the message's channel, and the message as it was."""
        api, channel = await self._reach(to)
        message = await api.message(channel, ts_of(number), ts_of(to.topic) if to.topic else None)
        blocks = [each.raw for each in message.each("blocks") if each.text("type") != "actions"]
        if blocks != message.values("blocks"):
            text = message.text("text", 4000)
            await api.call("chat.update", channel=channel, ts=ts_of(number), text=text, blocks=blocks, **_AS_WRITTEN)
        return channel, message

    def _content(self, to: Destination, part: Part, *, repeat: bool = False) -> Part:
        """A command that the text names cannot be typed like that in Slack, so a footnote says how."""
        text, blocks = part["text"], list(part["blocks"])
        has_button = {each.get("value") for block in blocks for each in block.get("elements", ())}
        for name, words in _COMMAND.findall(text):
            if name in self.installation().commands and f"/{name}{words}" not in has_button:
                start = f"@{to.persona} /" if to.topic else self.command_prefix(to.persona)
                blocks.append(footnote(f"in Slack, type {start}{name}{words}"))
                break
        if repeat:
            text, blocks = f"{text}\n\n{REPEAT_MARK}", [*blocks, footnote(REPEAT_MARK)]
        return {"text": text, "blocks": blocks, **_AS_WRITTEN}

    async def _react(self, to: Destination, method: str, name: str) -> None:
        api, channel = await self._reach(to)
        try:
            await api.call(method, channel=channel, timestamp=ts_of(to.reply_to or 0), name=name)
        except Refused as refusal:
            if refusal.code != "already_reacted":
                raise

    async def _reach(self, to: Destination) -> tuple[Api, str]:
        """The persona's client, and Slack's id of the chat as it is today."""
        api = self.api(to.persona)
        return api, await api.channel_of(self.ids.native(self._aliases.ids(to.chat_id)[1]))

    async def _limited(self, to: Destination, posting: Awaitable[T]) -> T:
        """A chat's limit holds for all its threads, so other instances are told of it."""
        try:
            return await posting
        except Defer as limit:
            self._floods.start(self._number_of(to.persona), to.chat_id, limit.seconds)
            raise

    def _user_of(self, person: int) -> str:
        return user if PERSON_ID.fullmatch(user := self.ids.native(person)) else ""

    def _number_of(self, persona: str) -> int:
        if number := self.account_id(persona):
            return number
        self.api(persona)
        raise OperatorError(f"the Slack app of {persona} is not connected; run `sol sync`, which says why")

    def _any_app(self) -> App:
        """All are in one workspace."""
        for app in self.installation().apps.values():
            return app
        raise OperatorError("no Slack app is connected; run `sol sync`, which says why")
