"""An index of the groups' lines by person, so that erasure and /catchup need not read what others wrote.

An entry is written with its line or before it, never after. Releases before this index wrote none, so each conversation
also has a mark: the line up to which the index is known to be complete. `catch_up` reads on from there. A private
conversation needs no index, since all of it is one person's.

An entry outlives a line that was deleted. It holds only ids, and tells an erasure where to check the search index.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from boto3.dynamodb.conditions import Attr

from sol.aws import keys, kinds
from sol.aws.table import ArchiveTable, ConditionFailed, Item, Key, batched
from sol.conversation.transcript import Line, Transcript
from sol.domain.ids import Conversation

PAGE = 1000


@dataclass(frozen=True)
class AuthorEntry:
    """Says that a line is by a person, or is an answer to them."""

    key: Key
    person: int
    line: Key
    said_at: int | None
    """Set if they wrote it themselves."""
    reply_to: int | None

    @classmethod
    def of(cls, item: Item) -> "AuthorEntry":
        key = Key.of(item)
        person = int(kinds.AUTHOR.name_in(key))
        return cls(key, person, keys.line_of_author_entry(key), item.get("at"), item.get("reply_to"))

    def is_about(self, line: Line) -> bool:
        """False if the entry's own line has gone, and someone else's has taken its number."""
        return self.person in line.people or bool(line.persona and line.reply_to and line.reply_to == self.reply_to)


@dataclass(frozen=True)
class AuthorMark:
    upto: int = 0
    unswept: bool = False
    """It had lines without entries. So one that was deleted back then may be left in the search index, unknown."""

    @classmethod
    def of(cls, item: Item) -> "AuthorMark":
        return cls(item.get("upto", 0), item.get("unswept", False))


@dataclass(frozen=True)
class Authors:
    archive: ArchiveTable

    def entries(self, person: int, room: int, *, newest_first: bool = False, page: int = PAGE) -> Iterator[AuthorEntry]:
        """A person's entries in all topics of a group, in time order. They are complete after `catch_up`."""
        start = keys.author_entries(person, room)
        return map(AuthorEntry.of, self.archive.query(start.pk, prefix=start.sk, newest_first=newest_first, page=page))

    def remove(self, entries: Iterable[AuthorEntry]) -> None:
        """Call only once their lines are gone."""
        self.archive.write_many(deletes=[each.key for each in entries])

    def expect(self, lines: Sequence[Line]) -> None:
        """Enter lines that are about to be written in bulk, as by an import or a restore."""
        in_groups = [line for line in lines if not line.conversation.private]
        self.archive.write_many(self._entries_for(in_groups))
        for conversation in {line.conversation for line in in_groups}:
            for _ in self.catch_up(conversation):
                pass
            self._move_mark(conversation, max(line.seq for line in in_groups if line.conversation == conversation))

    def catch_up(self, conversation: Conversation) -> Iterator[None]:
        """Enter the lines after a conversation's mark. It yields after each page, where the caller may stop."""
        lines = Transcript(self.archive).oldest_first(conversation, after=self.mark(conversation).upto, page=PAGE)
        for page in batched(lines, PAGE):
            entries = self._entries_for(page)
            if missing := entries.keys() - self.archive.get_many(entries).keys():
                self.archive.update(keys.author_mark(conversation), {"unswept": True})
                self.archive.write_many({key: entries[key] for key in missing})
            self._move_mark(conversation, page[-1].seq)
            yield

    def mark(self, conversation: Conversation) -> AuthorMark:
        return AuthorMark.of(self.archive.get(keys.author_mark(conversation)) or {})

    def note_swept(self, conversation: Conversation) -> None:
        self.archive.update(keys.author_mark(conversation), {"unswept": None})

    def _move_mark(self, conversation: Conversation, upto: int) -> None:
        with suppress(ConditionFailed):
            forward = Attr("upto").not_exists() | Attr("upto").lt(upto)
            self.archive.update(keys.author_mark(conversation), {"upto": upto}, when=forward)

    def _entries_for(self, lines: Sequence[Line]) -> dict[Key, Item]:
        """An answer is also entered under the people of the line that it replies to, and so on up.

        Imported answers name no askers, and older answers to a teammate name only the teammate.
        """
        known, answers = {line.key: line for line in lines}, lines
        while wanted := {e.reply_key for e in answers if e.persona and e.reply_key} - known.keys():
            answers = Transcript(self.archive).get_many(wanted)
            known |= {line.key: line for line in answers}
        people: dict[Key | None, frozenset[int]] = {}
        for key, line in sorted(known.items()):
            people[key] = line.people.union(people.get(line.reply_key, ()) if line.persona else ())
        return {key: item for line in lines for key, item in line.author_entries(people[line.key]).items()}
