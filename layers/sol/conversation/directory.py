"""The list of all conversations in the archive, and for each the point at which its prompt begins."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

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

    @classmethod
    def of(cls, item: Item) -> "DirectoryEntry":
        return cls(
            Conversation.from_key(item["sk"]),
            item.get("title", ""),
            item.get("active_at", 0),
            item.get("reset_at", 0),
            item.get("topic", ""),
            item.get("heard", 0),
            item.get("learn_from"),
            item.get("learned") or item.get("learn_from") or 0,
            item.get("learned_at", 0),
            item.get("digested_at", 0),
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


class Directory:
    def __init__(self, archive: ArchiveTable) -> None:
        self._archive = archive

    def mark_active(
        self, conversation: Conversation, title: str, now: float, *, messages: int = 1, after: int = 0
    ) -> DirectoryEntry:
        """List a conversation as active now. Call it whenever lines are stored: erasure finds them through the list.

        The lines will be numbered above `after`.
        """
        fields = {"title": title, "active_at": now}
        first_time = {"reset_at": now - 1, "learn_from": after, "digested_at": now - 1}
        key = keys.directory_entry(conversation)
        return DirectoryEntry.of(self._archive.update(key, fields, defaults=first_time, add={"heard": messages}))

    def register(self, conversation: Conversation, title: str) -> None:
        """List a conversation without marking it as active, as for imported history."""
        self._archive.update(keys.directory_entry(conversation), defaults={"title": title, "active_at": 0})

    def mark_reset(self, conversation: Conversation, at: float) -> None:
        self._archive.update(keys.directory_entry(conversation), {"reset_at": at}, when=Attr("pk").exists())

    def entries(self, room: int | None = None) -> Iterator[DirectoryEntry]:
        prefix = "" if room is None else f"{room}:"
        return map(DirectoryEntry.of, self._archive.query(kinds.DIRECTORY.partition(), prefix=prefix))

    def entries_of(self, conversations: Iterable[Conversation]) -> dict[Conversation, DirectoryEntry]:
        items = self._archive.get_many(map(keys.directory_entry, conversations)).values()
        return {entry.conversation: entry for entry in map(DirectoryEntry.of, items)}

    def title(self, room: int) -> str:
        return next((entry.title for entry in self.entries(room) if entry.title), "")

    def mark_learned(self, conversation: Conversation, *, seq: int | None = None, at: float | None = None) -> None:
        fields = {name: value for name, value in {"learned": seq, "learned_at": at}.items() if value is not None}
        self._archive.update(keys.directory_entry(conversation), fields)

    def mark_digested(self, conversation: Conversation, at: float) -> None:
        self._archive.update(keys.directory_entry(conversation), {"digested_at": at})

    def name_topic(self, conversation: Conversation, name: str, *, rename: bool = False) -> None:
        """Store the name of a group's topic. Without `rename` it may be out of date, so a stored name stays."""
        if conversation.topic and not conversation.private and (name := " ".join(name.split())[:MAX_TOPIC_NAME]):
            key, named = keys.directory_entry(conversation), {"topic": name}
            self._archive.update(key, named if rename else {}, defaults={} if rename else named)

    def topic_names(self, conversations: Iterable[Conversation]) -> dict[Conversation, str]:
        entries = self.entries_of(each for each in conversations if each.topic and not each.private)
        return {conversation: entry.topic_name for conversation, entry in entries.items()}

    def repository(self, conversation: Conversation) -> str | None:
        """The repository that /code chose."""
        return (self._archive.get(keys.chosen_repository(conversation)) or {}).get("repository")

    def choose_repository(self, conversation: Conversation, repository: str | None) -> None:
        self._archive.put(keys.chosen_repository(conversation), {"repository": repository})

    def head(self, conversation: Conversation) -> Head:
        if not (item := self._archive.get(keys.head(conversation))):
            return Head()
        people = frozenset(item["people"])
        outside = item.get("outside", False) and bool(item["summary"] or item["hint"])
        return Head(item["cursor"], item["summary"], item["start"], item["hint"], people, item["revision"], outside)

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
