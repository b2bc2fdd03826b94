"""Turns a Slack export into chats to store: the listed channels, and people's DMs with Sol.

The messages of any other chat are never opened.
"""

import sqlite3
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from pathlib import PurePosixPath

from sol.app.instance import Instance
from sol.channels.slack.apps import Apps
from sol.channels.slack.history import PastReader
from sol.channels.slack.ids import CHANNEL_ID, MAX_FILES, PERSON_ID, SlackIds, message_id, ts_of
from sol.channels.slack.messages import display_name
from sol.channels.wire import Unusable, Wire
from sol.conversation.access import Access
from sol.conversation.past import PastChat
from sol.conversation.transcript import Transcript
from sol.domain.errors import OperatorError
from sol.domain.ids import Conversation
from sol.wiring.container import Container
from sol_cli.importing.chats import ExportedChat, Request
from sol_cli.importing.slack.files import CHAT_LISTS, USER_LISTS, ExportFiles, File, open_files
from sol_cli.importing.slack.spool import Spool

_NO_EXPORT = (
    "it is a zip archive without Slack's channels.json. Export from Slack as JSON; "
    "for Telegram, unpack it and import the result.json inside"
)


@dataclass(frozen=True)
class _Chat:
    """An entry of one of the export's lists of chats."""

    id: str
    name: str
    list_name: str
    members: frozenset[str]
    """Only of a DM."""
    days: list[File]

    @property
    def is_dm(self) -> bool:
        return self.list_name == "dms.json"


@contextmanager
def read(request: Request) -> Iterator[list[ExportedChat]]:
    if request.owner:
        raise OperatorError("--owner is for Telegram's exports; leave it out")
    # With an empty name, SQLite uses a private temporary file, which is deleted when the process ends.
    with closing(sqlite3.connect("")) as database:
        try:
            with open_files(request.path) as files:
                chats = _Reader(Instance(request.runtime).app(), files, Spool(database)).read(request)
        except (Unusable, OSError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            raise OperatorError(f"cannot import {request.path}: {cause}. Nothing was stored.") from None
        yield chats


class _Reader:
    def __init__(self, sol: Container, files: ExportFiles, spool: Spool) -> None:
        self._ids, self._access, self._transcript = sol.get(SlackIds), sol.get(Access), sol.get(Transcript)
        self._installation = sol.get(Apps).read()
        self._personas = {app.user: persona for persona, app in self._installation.apps.items()}
        self._files = files
        self._spool = spool
        self._chats: dict[str, _Chat] = {}
        self._folders: dict[PurePosixPath, str] = {}
        self._names: dict[str, str] = {}
        self._counts: Counter[tuple[str, bool]] = Counter()
        """Each chat's entries, by whether they say something."""

    def read(self, request: Request) -> list[ExportedChat]:
        self._read_lists()
        chats = self._chats.values()
        if not (homes := {chat.id: home for chat in chats if (home := self._home(chat))}):
            some = ", ".join(f"{chat.id} ({_printable(chat.name)})" for chat in list(chats)[:10] if not chat.is_dm)
            raise Unusable(f"slack.channels lists none of its channels{f', such as {some}' if some else ''}")
        days = [(chat.id, day) for chat in chats if chat.id in homes for day in chat.days]
        done, total = 0, sum(day.size for _, day in days)
        for chat_id, day in days:
            day.read(partial(self._note_entry, chat_id))
            request.progress(done := done + day.size, total)
        found = [self._exported(chat, homes[chat.id]) for chat in chats if chat.id in homes]
        others = [chat for chat in chats if chat.id not in homes]
        found += (
            ExportedChat(chat.name, None, f"left out, as {chat.id} is not in slack.channels")
            for chat in others
            if not chat.is_dm
        )
        if dms := sum(chat.is_dm for chat in others):
            found.append(ExportedChat("DMs", None, f"{dms:,} left out, as they are not with Sol"))
        return found

    def _read_lists(self) -> None:
        if not (lists := self._files.lists(*CHAT_LISTS)):
            raise Unusable(_NO_EXPORT)
        for file in lists:
            file.read(partial(self._note_chat, file))
        for file in self._files.lists(*USER_LISTS):
            file.read(lambda user: self._names.update({user.text("id"): display_name(user)}))

    def _note_chat(self, file: File, entry: Wire) -> None:
        chat_id, name, is_dm = entry.text("id"), entry.text("name"), file.name.name == "dms.json"
        if not (chat_id if is_dm else CHANNEL_ID.fullmatch(chat_id) and name):
            raise Unusable("no id and name of a channel")
        members = frozenset(map(str, entry.values("members"))) if is_dm else frozenset()
        chat = self._chats.setdefault(chat_id, _Chat(chat_id, name, file.name.name, members, []))
        days = self._files.days(file, chat_id if is_dm else name) or self._files.days(file, chat_id)
        if days and self._folders.setdefault(days[0].name.parent, chat_id) != chat_id:
            raise Unusable("the name of another chat, so that their messages cannot be told apart")
        chat.days.extend(days)
        # Those who read a mention of a private channel may not be in it, so its name is not given.
        if file.name.name == "channels.json" and not entry.flag("is_private"):
            self._names[chat_id] = name

    def _note_entry(self, chat_id: str, entry: Wire) -> None:
        self._counts[chat_id, self._spool.add(chat_id, entry)] += 1

    def _home(self, chat: _Chat) -> PastChat | None:
        if not chat.is_dm:
            number = self._ids.find(chat.id)
            if not (number and self._access.lists(number)):
                return None
            title = "a group DM" if chat.list_name == "mpims.json" else chat.name
            return PastChat(Conversation(self._access.aliases.room(number)), number, title)
        bots, people = chat.members & self._personas.keys(), chat.members - self._personas.keys()
        if len(bots) != 1 or len(people) != 1 or not PERSON_ID.fullmatch(min(people)):
            return None
        person = self._ids.number(min(people))
        return PastChat(Conversation(person, 0, self._personas[min(bots)]), person, "")

    def _exported(self, chat: _Chat, home: PastChat) -> ExportedChat:
        reader = PastReader(self._ids, self._installation, self._names, private=chat.is_dm)
        name, place = chat.name, f"chat {chat.id}"
        if chat.is_dm:
            [person] = chat.members - self._personas.keys()
            name, place = f"{self._names.get(person, person)} and {home.conversation.persona}", f"private to {person}"
        return ExportedChat(
            name,
            home,
            place if chat.days else f"{place}, for which the export has no folder",
            self._counts[chat.id, True],
            self._counts[chat.id, False],
            reader.read(self._spool.messages(chat.id)),
            self._deleted(chat, home),
        )

    def _deleted(self, chat: _Chat, home: PastChat) -> Iterator[int]:
        """The deleted messages, and the lines that their further files have here."""
        for number in self._spool.deleted(chat.id):
            yield number
            further = (message_id(ts_of(number), index) for index in range(1, MAX_FILES))
            yield from takewhile(partial(self._transcript.with_message_id, home.conversation), further)


def _printable(name: str) -> str:
    return "".join(filter(str.isprintable, name))
