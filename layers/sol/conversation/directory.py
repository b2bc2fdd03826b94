"""The list of all conversations in the archive, and for each the point at which its prompt begins.

Threads that have gone quiet are moved to a list of their own, in the order of their last lines. One that is written in
again is in both.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

from boto3.dynamodb.conditions import Attr

from sol.aws import keys, kinds
from sol.aws.table import ArchiveTable, ConditionFailed, Item
from sol.domain.ids import Conversation

MAX_TOPIC_NAME = 128


@dataclass(frozen=True)
class DirectoryEntry:
    conversation: Conversation
    title: str
    active_at: float
    reset_at: float
    """When it was last reset. A conversation needs a daily or idle reset only if it was active after this."""
    topic_name: str = ""
    heard: int = 0
    """About how many messages have arrived. Retries and each persona's copy count too."""
    learn_from: int | None = None
    """The sequence number after which records are drawn from lines unasked. Older lines need `sol import --learn`."""
    learned: int = 0
    """The last line that records have been drawn from."""
    learned_at: float = 0
    """Whatever arrived before this time has been learned."""
    digested_at: float = 0
    """The days before this time have their digests."""
    authors_checked_at: float = 0
    """When the timer's job last caught up the index of authors with it."""
    is_thread: bool = False
    """It is a thread under a message, which is about one thing and so is never started afresh unasked."""
    quiet_since: float = 0
    """When it was seen to be quiet. Whatever stores a line in it clears this."""

    @property
    def can_be_filed(self) -> bool:
        """Whether it is a thread, live or imported, that nothing is left to be drawn from."""
        place = self.conversation
        is_imported = bool(place.topic) and not (place.private or self.topic_name or self.active_at)
        is_drawn_from = self.learn_from is None or self.active_at <= min(self.learned_at, self.digested_at)
        return (self.is_thread or is_imported) and is_drawn_from

    @classmethod
    def of(cls, item: Item) -> "DirectoryEntry":
        return cls(
            Conversation.from_key(item.get("conversation") or item["sk"]),
            item.get("title", ""),
            item.get("active_at", 0),
            item.get("reset_at", 0),
            item.get("topic", ""),
            item.get("heard", 0),
            item.get("learn_from"),
            item.get("learned") or item.get("learn_from") or 0,
            item.get("learned_at", 0),
            item.get("digested_at", 0),
            item.get("authors_checked_at", 0),
            item.get("thread", False),
            item.get("quiet_since", 0),
        )


@dataclass(frozen=True)
class Head:
    """Where a conversation's prompt begins: the summary, then the lines after the cursor.

    Compaction and resets move the cursor, and delete nothing.
    """

    cursor: int = 0
    summary: str = ""
    start: int = 0
    """The summary covers the lines from here to the cursor."""
    hint: str = ""
    """A few lines on what came before the last reset."""
    people: frozenset[int] = frozenset()
    """The people whose words went into the summary or the hint."""
    revision: int = 0
    outside: bool = False
    """Outside text went into the summary or the hint, which may therefore repeat its orders."""

    @classmethod
    def of(cls, item: Item | None) -> "Head":
        if not item:
            return cls()
        people = frozenset(item["people"])
        outside = item.get("outside", False) and bool(item["summary"] or item["hint"])
        return cls(item["cursor"], item["summary"], item["start"], item["hint"], people, item["revision"], outside)


class Overview(NamedTuple):
    """What a prompt says about its conversation and its asker, besides the lines."""

    head: Head
    repository: str | None
    zone: str | None
    topic_name: str


class Directory:
    def __init__(self, archive: ArchiveTable) -> None:
        self._archive = archive

    def mark_active(
        self,
        conversation: Conversation,
        title: str,
        now: float,
        *,
        messages: int = 1,
        after: int = 0,
        is_thread: bool = False,
    ) -> DirectoryEntry:
        """List a conversation as active now. Call it whenever lines are stored: erasure finds them through the list.

        The lines will be numbered above `after`.
        """
        fields = {"title": title, "active_at": now, "thread": is_thread or None, "quiet_since": None}
        first_time = {"reset_at": now - 1, "learn_from": after, "digested_at": now - 1}
        key = keys.directory_entry(conversation)
        return DirectoryEntry.of(self._archive.update(key, fields, defaults=first_time, add={"heard": messages}))

    def register(self, conversation: Conversation, title: str) -> None:
        """List a conversation without marking it as active, as for imported history."""
        first_time = {"title": title, "active_at": 0}
        self._archive.update(keys.directory_entry(conversation), {"quiet_since": None}, defaults=first_time)

    def mark_reset(self, conversation: Conversation, at: float) -> None:
        with suppress(ConditionFailed):  # It has been filed.
            self._archive.update(keys.directory_entry(conversation), {"reset_at": at}, when=Attr("pk").exists())

    def current(self, room: int | None = None) -> Iterator[DirectoryEntry]:
        """The conversations that are not filed. Only these can have work left to do, or running."""
        prefix = "" if room is None else f"{room}:"
        return map(DirectoryEntry.of, self._archive.query(kinds.DIRECTORY.partition(), prefix=prefix))

    def entries(self, room: int | None = None, *, after: int = 0, upto: int | None = None) -> Iterator[DirectoryEntry]:
        """All conversations in the order of their keys, less a room's filed ones with no line in the given range."""
        # The current ones are read first, so that one which is filed meanwhile is not missed.
        found = {entry.conversation.key: entry for entry in self.current(room)}
        for filed in self._filed(room, after, upto):
            key = filed.conversation.key
            found[key] = _joined(found[key], filed) if key in found else filed
        return (found[key] for key in sorted(found))

    def title(self, room: int) -> str:
        """As it was when the room was last active."""
        titled = [entry for entry in self.current(room) if entry.title] or list(islice(self._filed(room), 1))
        return max(titled, key=lambda entry: entry.active_at).title if titled else ""

    def note_quiet(self, entry: DirectoryEntry, now: float) -> None:
        with suppress(ConditionFailed):
            unchanged = Attr("active_at").eq(entry.active_at)
            self._archive.update(keys.directory_entry(entry.conversation), {"quiet_since": now}, when=unchanged)

    def file(self, entry: DirectoryEntry, first: int, last: int) -> None:
        """Move an entry whose lines are numbered from `first` to `last`. It also stays current if it has woken."""
        key = keys.directory_entry(entry.conversation)
        if item := self._archive.get(key):
            fields = {name: value for name, value in item.items() if name not in ("pk", "sk")}
            fields |= {"conversation": key.sk, "first": first, "v": 1}
            self._archive.put(keys.filed_thread(entry.conversation, last), fields)
            with suppress(ConditionFailed):
                self._archive.delete(key, when=Attr("quiet_since").eq(entry.quiet_since))

    def _filed(self, room: int | None, after: int = 0, upto: int | None = None) -> Iterator[DirectoryEntry]:
        partition = kinds.FILED_THREAD.partition()
        if room is None:
            return map(DirectoryEntry.of, self._archive.query(partition))
        items = self._archive.query(partition, prefix=f"{room}:", start=f"{room}:{keys.padded(after)}")
        return (DirectoryEntry.of(item) for item in items if upto is None or item["first"] <= upto)

    def mark_learned(self, conversation: Conversation, *, seq: int | None = None, at: float | None = None) -> None:
        fields = {name: value for name, value in {"learned": seq, "learned_at": at}.items() if value is not None}
        self._archive.update(keys.directory_entry(conversation), fields)

    def mark_digested(self, conversation: Conversation, at: float) -> None:
        self._archive.update(keys.directory_entry(conversation), {"digested_at": at})

    def mark_authors_checked(self, conversation: Conversation, at: float) -> None:
        self._archive.update(keys.directory_entry(conversation), {"authors_checked_at": at})

    def name_topic(self, conversation: Conversation, name: str, *, rename: bool = False) -> None:
        """Store the name of a group's topic. Without `rename` it may be out of date, so a stored name stays."""
        if conversation.topic and not conversation.private and (name := " ".join(name.split())[:MAX_TOPIC_NAME]):
            key, named = keys.directory_entry(conversation), {"topic": name}
            self._archive.update(key, named if rename else {}, defaults={} if rename else named)

    def topic_names(self, conversations: Iterable[Conversation]) -> dict[Conversation, str]:
        wanted = [keys.directory_entry(each) for each in conversations if each.topic and not each.private]
        entries = map(DirectoryEntry.of, self._archive.get_many(wanted).values())
        return {entry.conversation: entry.topic_name for entry in entries}

    def repository(self, conversation: Conversation) -> str | None:
        """The repository that /code chose."""
        return (self._archive.get(keys.chosen_repository(conversation)) or {}).get("repository")

    def choose_repository(self, conversation: Conversation, repository: str | None) -> None:
        self._archive.put(keys.chosen_repository(conversation), {"repository": repository})

    def head(self, conversation: Conversation) -> Head:
        return Head.of(self._archive.get(keys.head(conversation)))

    def overview(self, conversation: Conversation, asker: int | None) -> Overview:
        """It takes one read."""
        wanted = [
            keys.head(conversation),
            keys.chosen_repository(conversation),
            keys.time_zone(asker) if asker else None,
            keys.directory_entry(conversation) if conversation.topic and not conversation.private else None,
        ]
        found = self._archive.get_many(filter(None, wanted))
        head, code, zone, entry = (found.get(key, {}) if key else {} for key in wanted)
        return Overview(Head.of(head), code.get("repository"), zone.get("zone"), entry.get("topic", ""))

    def save_head(self, conversation: Conversation, head: Head) -> None:
        """Store a changed head. Raises ConditionFailed if someone else has changed it since it was read."""
        fields = vars(replace(head, revision=head.revision + 1)) | {"people": sorted(head.people)}
        fields["outside"] = head.outside or None
        unchanged = Attr("revision").eq(head.revision) if head.revision else Attr("pk").not_exists()
        self._archive.put(keys.head(conversation), fields, when=unchanged)

    def drop_summary(
        self,
        conversation: Conversation,
        when: Callable[[Head], bool],
        hint_when: Callable[[Head], bool] = lambda _: True,
    ) -> None:
        """Drop the summary if `when` holds, and the hint if `hint_when` does. A summary being written is given up.

        The cursor goes back, so the lines are summarised again.
        """
        while True:
            head = old = self.head(conversation)
            if hint_when(old):
                head = replace(head, hint="")
            if when(old):
                head = replace(head, cursor=head.start, summary="", people=frozenset())
            with suppress(ConditionFailed):
                return self.save_head(conversation, head)


def _joined(one: DirectoryEntry, other: DirectoryEntry) -> DirectoryEntry:
    """One entry for a thread that was written in again after it had been filed."""
    earlier, later = sorted((one, other), key=lambda entry: entry.active_at)
    learn_from = later.learn_from if earlier.learn_from is None else earlier.learn_from
    title, topic_name = later.title or earlier.title, later.topic_name or earlier.topic_name
    return replace(later, title=title, topic_name=topic_name, learn_from=learn_from)
