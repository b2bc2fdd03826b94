"""Reads what Slack has sent, an event, a slash command or a click, and hands it to the ingress.

Slack wants its answer in three seconds, so nothing here calls its API: `completion.py` looks up names later. It must
not import pydantic either.
"""

import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property

from sol.aws import keys
from sol.aws.table import ArchiveTable
from sol.aws.telemetry import logger
from sol.channels.slack import messages
from sol.channels.slack.apps import Installation, slash_command
from sol.channels.slack.checks import ALL, Checks
from sol.channels.slack.commands import read_command, split_first, with_target
from sol.channels.slack.ids import CHANNEL_ID, MICROSECONDS, PERSON_ID, SlackIds, file_index, message_id, microseconds
from sol.channels.slack.polls import VOTE, Votes
from sol.channels.wire import Unusable, Wire
from sol.domain.audience import AccountStatus
from sol.domain.clock import MINUTE, Clock
from sol.domain.events import Deleted, Invited
from sol.domain.ids import Conversation
from sol.domain.messages import Command, IncomingMessage, MemberChanged, MessageRef, Quote, Speaker
from sol.inbox.inbox import Inbox, InboxRef, entry_id
from sol.inbox.ingress import MAX_MEMBER_EVENTS, Arrival, Ingress

RETRIED_SECONDS = 6 * MINUTE
"""Slack's last quick retry comes after five minutes, so for this long an edit can overtake its message."""

Reply = dict[str, str]
"""The body of the answer to Slack."""


class AnotherApps(Exception):
    """The event was meant for another persona. That happens if its app-level token has been used for this one."""


class _Kind(IntEnum):
    """Sets apart the inbox entries of one moment. A message's further files count up from its kind."""

    MESSAGE = 0
    EDIT = 20
    DELETION = 40
    MEMBERS = 60
    COMMAND = 80


@dataclass(frozen=True)
class Receiver:
    """Takes the requests for one persona's app, which have been verified. Any method may raise StorageError."""

    persona: str
    installation: Installation
    archive: ArchiveTable
    ids: SlackIds
    ingress: Ingress
    inbox: Inbox
    checks: Checks
    votes: Votes
    clock: Clock

    def event(self, envelope: Wire) -> None:
        if envelope.text("type") == "app_rate_limited":
            logger.warning("Slack is dropping events, since it has over 30,000 an hour", persona=self.persona)
        owners = (self.installation.persona_of(each.text("user_id")) for each in envelope.each("authorizations"))
        if next(owners, None) not in (None, self.persona):
            raise AnotherApps
        event = envelope["event"]
        # `app_mention` is not among these, since it only repeats a `message`.
        readers: dict[str, Callable[[Wire], None]] = {
            "message": self._message_event,
            "member_joined_channel": self._membership,
            "member_left_channel": self._membership,
            "file_deleted": self._file_deleted,
            "user_change": self._user_change,
            "channel_shared": lambda _: self.checks.void(),
            "channel_id_changed": self._new_channel_id,
        }
        if read := readers.get(event.text("type")):
            read(event)

    def slash_command(self, form: Wire, sent_at: int) -> Reply:
        """It has no `ts`, so its number comes from the signed time and the trigger."""
        typed, channel = form.text("text", messages.MAX_TEXT).strip() or "help", form.text("channel_id")
        if not (command := read_command(typed, self.installation.commands, is_sure=True)):
            advice = f"`{slash_command(self.persona)} help` lists them. to ask me something, mention me."
            return {"response_type": "ephemeral", "text": f"that is none of my commands. {advice}"}
        number = sent_at * MICROSECONDS + zlib.crc32(form.text("trigger_id").encode()) % MICROSECONDS
        message = self._command(command, form.text("user_id"), channel, number)
        chat = self.ingress.locate(message.chat_id)
        self.ingress.accept(Arrival(self._entry(number, _Kind.COMMAND), chat, 0, message))
        if message.chat_id > 0:  # It may have been typed in a DM with a colleague, who must not see it.
            return {}
        if self.ingress.is_listed(chat) or self.ingress.asks_to_allow(message):
            return {"response_type": "in_channel"}  # This shows the command above its answer.
        advice = f"an admin can invite me, and send `{slash_command(self.persona)} allow`."
        return {"response_type": "ephemeral", "text": f"i don't work in this channel. {advice}"}

    def click(self, payload: Wire) -> None:
        """A button stands for the command that it holds, as if whoever clicked had typed that."""
        if payload.text("type") != "block_actions" or not (actions := payload.each("actions")):
            return
        action, user, holder = actions[0], payload["user"].text("id"), payload["container"]
        channel, ts, value = holder.text("channel_id"), holder.text("message_ts"), action.text("value", 2000)
        thread = holder.text("thread_ts") or payload["message"].text("thread_ts")
        topic, clicked = message_id(thread) if thread not in ("", ts) else 0, message_id(action.text("action_ts"))
        name, _, argument = value.removeprefix("/").partition(" ")
        press = str(clicked)
        if action.text("block_id") == VOTE and value.isdecimal():
            self.votes.cast(channel, ts, user, int(value))
            name, press = VOTE, " ".join([VOTE, channel, user, str(topic), value])
        message = self._command(Command(name, argument), user, channel, clicked)
        message = replace(message, ref=replace(message.ref, message_id=message_id(ts)), press=press)
        chat = self.ingress.locate(message.chat_id)
        self.ingress.accept(Arrival(self._entry(clicked, _Kind.COMMAND), chat, topic, message))

    def _message_event(self, event: Wire) -> None:
        subtype, now, before = event.text("subtype"), event["message"], event["previous_message"]
        # A thread's first message is replaced by a tombstone, so that its replies keep their place.
        if subtype == "message_deleted" or now.text("subtype") == "tombstone":
            ts = event.text("deleted_ts") or now.text("ts")
            deleted = Wire(before.raw | {"ts": ts})
            self._delete(event, deleted, {message_id(ts), *(each.id for each in messages.pieces_of(deleted))})
        elif subtype == "message_changed":
            self._change(event, now, before)
        else:
            self._accept(self._chat_of(event, event), event)

    def _accept(self, chat_id: int | None, message: Wire) -> None:
        if not chat_id:
            return
        chat = self.ingress.locate(chat_id)
        for index, incoming in enumerate(self._read(chat_id, message)):
            entry, topic = self._message_entry(incoming.ref.message_id), messages.topic_of(message)
            if self._stops_the_first_answer(incoming, chat[0], topic):
                incoming, topic = replace(incoming, reply_topic=topic), 0
            if (file_id := incoming.ref.file_id) and self.ingress.is_listed(chat):
                number = incoming.ref.message_id
                key = keys.slack_file(file_id, self.persona, f"{chat_id}#{number}")
                self.archive.put(key, {"chat": chat_id, "topic": topic, "message": number, "v": 1})
            self.ingress.accept(Arrival(entry, chat, topic, incoming))
            # A group DM reports no invitation, so a mention is the first sign that Sol is wanted.
            is_call = not index and str(self._account) in incoming.mentions and incoming.speaker.is_person
            if is_call and not (self.ingress.is_listed(chat) or self.ingress.asks_to_allow(incoming)):
                self.ingress.accept(Arrival(entry, chat, topic, Invited(self.persona, chat_id, incoming.speaker.id)))

    def _change(self, event: Wire, now: Wire, before: Wire) -> None:
        """Slack also reports a change when a link gets its preview or a thread a reply, so the words are compared."""
        if gone := messages.deleted_files(now):
            self._delete(event, now, gone)
        words = [(messages.markup_of(each), messages.shared_message(each)) for each in (now, before)]
        is_same = words[0] == words[1] if before else not now["edited"]
        if is_same or message_id(now.text("ts")) in gone or not (chat_id := self._chat_of(event, now)):
            return
        changed_at = message_id(event.text("event_ts") or event.text("ts"))
        if (changed_at - message_id(now.text("ts"))) / MICROSECONDS < RETRIED_SECONDS and not gone:
            self._accept(chat_id, now)
        for incoming in self._read(chat_id, now)[:1]:
            edit = replace(incoming, edited_at=changed_at // MICROSECONDS)
            chat = self.ingress.locate(chat_id)
            self.ingress.accept(Arrival(self._entry(changed_at, _Kind.EDIT), chat, messages.topic_of(now), edit))

    def _delete(self, event: Wire, message: Wire, numbers: set[int]) -> None:
        if not (chat_id := self._chat_of(event, message)):
            return
        is_call = chat_id > 0 or self.installation.apps[self.persona].user in messages.mentioned(
            message.text("text", messages.MAX_TEXT)
        )
        for number in numbers:
            self._remove(event, chat_id, messages.topic_of(message), number, is_call=is_call)

    def _file_deleted(self, event: Wire) -> None:
        """The event names only the file, so each message's files were noted when it came."""
        start = keys.slack_file(event.text("file_id"), self.persona)
        for item in self.archive.query(start.pk, prefix=start.sk):
            self._remove(event, item["chat"], item["topic"], item["message"], is_call=False)

    def _remove(self, event: Wire, chat_id: int, topic: int, number: int, *, is_call: bool) -> None:
        chat, deleted_at = self.ingress.locate(chat_id), message_id(event.text("event_ts") or event.text("ts"))
        place = Conversation(chat[0], topic, self.persona if chat_id > 0 else "")
        message = MessageRef(str(self._account), number)
        self.ingress.withdraw(InboxRef(place, self._message_entry(number)), message, is_call=is_call)
        # Each line has a source of its own, since one file can be deleted from several messages at once.
        entry = self._entry(deleted_at, _Kind.DELETION).replace("#", f".{number}#")
        self.ingress.accept(Arrival(entry, chat, topic, Deleted(self.persona, number)))

    def _membership(self, event: Wire) -> None:
        user, chat_id = event.text("user"), self._channel_number(event.text("channel"))
        entry, chat = self._entry(message_id(event.text("event_ts")), _Kind.MEMBERS), self.ingress.locate(chat_id)
        self.checks.void()
        if not self.installation.persona_of(user):
            self._report_member(entry, chat, self._person_number(user))
        elif event.text("type") == "member_joined_channel" and self.installation.persona_of(user) == self.persona:
            by = self._person_number(inviter) if (inviter := event.text("inviter")) else None
            self.ingress.accept(Arrival(entry, chat, event=Invited(self.persona, chat_id, by)))

    def _user_change(self, event: Wire) -> None:
        user = event["user"]
        status = messages.status_of(user, self.installation.apps[self.persona].team)
        # Someone who becomes a guest changes what each of their channels may draw on.
        self.checks.void(user.text("id") if status is AccountStatus.MEMBER else ALL)
        if status is AccountStatus.CLOSED and (person := self.ids.find(user.text("id"))):
            entry = self._entry(message_id(event.text("event_ts")), _Kind.MEMBERS)
            for chat_id in [*filter(self.ids.native, self.ingress.listed_groups())][:MAX_MEMBER_EVENTS]:
                self._report_member(entry, self.ingress.locate(chat_id), person)

    def _report_member(self, entry: str, chat: tuple[int, int], person: int) -> None:
        change = MemberChanged(self.persona, chat[1], Speaker("", person))
        self.ingress.accept(Arrival(entry, chat, joined_or_left=[person], members=[change]))

    def _new_channel_id(self, event: Wire) -> None:
        old, new = (self._channel_number(event.text(name)) for name in ("old_channel_id", "new_channel_id"))
        self.checks.void()
        self.ingress.accept(Arrival("", self.ingress.locate(new), moved=(old, new)))

    def _read(self, chat_id: int, message: Wire) -> list[IncomingMessage]:
        """One for each line that a message becomes. Sol's own were stored when they were sent."""
        sender, is_bot = messages.sender_of(message), messages.is_from_bot(message)
        is_ours = any(self.installation.persona_of(message.text(name)) for name in ("user", "bot_id"))
        first_word = message.text("text").partition(" ")[0]
        is_echo = first_word in map(slash_command, self.installation.apps)
        if is_ours or is_echo or not sender or not messages.is_talk(message):
            return []
        speaker = Speaker(messages.bot_name(message) if is_bot else "", self.ids.number(sender), is_bot)
        pieces, topic, own_id = messages.pieces_of(message), messages.topic_of(message), message_id(message.text("ts"))
        parent = self.ids.number(parent_user) if (parent_user := message.text("parent_user_id")) else None
        return [
            IncomingMessage(
                self.persona,
                chat_id,
                MessageRef(str(self._account), piece.id, file_id=piece.file_id),
                speaker,
                own_id // MICROSECONDS,
                piece.markup,
                mentions=tuple(str(self.ids.number(each)) for each in messages.mentioned(piece.markup)[:20]),
                command=self._typed_command(piece.markup, is_private=chat_id > 0),
                quote=Quote(MessageRef(str(self._account), topic), Speaker("", parent), "") if topic else None,
                attachment=piece.attachment,
                album=str(own_id) if len(pieces) > 1 else None,
                external_quote=messages.shared_message(message) if piece is pieces[0] else None,
                reply_topic=0 if topic or chat_id > 0 else own_id,
                incomplete=True,
            )
            for piece in pieces
        ]

    def _typed_command(self, markup: str, *, is_private: bool) -> Command | None:
        """In a DM, a command may also be typed after a space, which keeps Slack from taking it for its own."""
        first, rest = split_first(markup)
        if persona := next(filter(None, map(self.installation.persona_of, messages.mentioned(first))), None):
            command = read_command(rest, self.installation.commands, is_sure=False)
        else:
            is_typed = is_private and first.startswith("/")
            command = read_command(markup, self.installation.commands, is_sure=True) if is_typed else None
        return command and with_target(replace(command, bot=None if is_private else persona), self.ids)

    def _command(self, command: Command, user: str, channel: str, number: int) -> IncomingMessage:
        person = self._person_number(user)
        return IncomingMessage(
            self.persona,
            person if channel.startswith("D") else self._channel_number(channel),
            MessageRef(str(self._account), number),
            Speaker("", person),
            number // MICROSECONDS,
            f"/{command.name} {command.argument}".rstrip(),
            command=with_target(replace(command, bot=self.persona), self.ids),
            incomplete=True,
        )

    def _stops_the_first_answer(self, message: IncomingMessage, room: int, topic: int) -> bool:
        """Whether it is a /stop in a thread whose first message is being answered, which happens outside the thread."""
        if not (topic and room < 0 and message.command and message.command.name == "stop"):
            return False
        return self.inbox.is_pending(InboxRef(Conversation(room), self._message_entry(topic)))

    def _chat_of(self, event: Wire, message: Wire) -> int | None:
        """A DM's id is its person's, so None for a DM's message that is not a person's."""
        if not event.text("channel").startswith("D"):
            return self._channel_number(event.text("channel"))
        user = message.text("user")
        return self._person_number(user) if user and not self.installation.persona_of(user) else None

    def _channel_number(self, channel: str) -> int:
        if not CHANNEL_ID.fullmatch(channel):
            raise Unusable("no channel")
        return self.ids.number(channel)

    def _person_number(self, user: str) -> int:
        if not PERSON_ID.fullmatch(user):
            raise Unusable("no user")
        return self.ids.number(user)

    @cached_property
    def _account(self) -> int:
        return self.ids.number(self.installation.apps[self.persona].user)

    def _message_entry(self, number: int) -> str:
        """It comes from `ts`, and not from `event_id`, so that no second report of a message is answered."""
        return self._entry(microseconds(number), _Kind.MESSAGE + file_index(number))

    def _entry(self, at: int, kind: int) -> str:
        return entry_id(str(self._account), at * 100 + kind)
