"""Everything that was said in a conversation, in the archive table.

A line's key is Sol's own sequence number. Reference items map each id of a message to its line. That is how a
redelivery, a retry and a second persona's copy store nothing twice.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import count

from boto3.dynamodb.conditions import Attr

from sol.aws import keys
from sol.aws.table import ArchiveTable, ConditionFailed, Item, Key
from sol.aws.threads import in_background
from sol.domain.ids import Conversation, MessageAddress
from sol.domain.messages import MessageRef, Speaker

PER_SECOND = 1_000_000
"""Sequence numbers are microseconds since the epoch, so that imported history can be put between existing lines."""
LIVE_OFFSET = PER_SECOND // 2
"""The first half of each second is kept for imported lines."""
LAST = 10**19 - 1
FILE_CONTENTS = "\n[the file holds:]\n"
"""Separates what the speaker wrote from what was read out of their attachment."""


def next_seq(after: int, at: int) -> int:
    """The sequence number for a line that is said at `at`, and follows the line `after`."""
    return max(after + 1, at * PER_SECOND + LIVE_OFFSET)


@dataclass(frozen=True)
class Line:
    """One stored message."""

    conversation: Conversation
    speaker: Speaker
    sent_at: int
    text: str
    chat_id: int
    """The chat's id at the time. A link to the message needs that one, even if the chat has a new id now."""
    message_id: int = 0
    persona: str | None = None
    """Set if one of Sol's personas said it."""
    reply_to: int | None = None
    """The sequence number of a line in the same conversation."""
    forwarded_from: str | None = None
    seq: int = 0
    place: str = ""
    """The chat's title at the time."""
    actions: tuple[str, ...] = ()
    """What a persona's tools changed while it worked on this answer."""
    askers: tuple[int, ...] = ()
    """The people whom a persona's line answers. Erasing one of them erases the line too."""
    opened: str | None = None
    """None until the attachment's contents are added to the text. Then it says what could not be read, if anything."""
    withheld: bool = False
    """Left out of prompts, because a provider refuses every request that holds it."""
    own_chars: int | None = None
    """With `opened`: how much of the text the speaker wrote. The rest was read from the attachment."""
    edited_at: int | None = None
    called: tuple[str, ...] | None = None
    """Once it has been edited: the personas that its first wording called on."""
    after_outside_text: bool = False
    """A persona wrote it after opening outside text, and may have repeated some."""

    @property
    def own_text(self) -> str:
        """The text without what was read from its attachment."""
        if self.opened is None:
            return self.text
        if self.own_chars is not None:
            return self.text[: self.own_chars]
        # Older lines do not store the length. A recording's words follow its label, which ends in "]".
        own, separator, _ = self.text.partition(FILE_CONTENTS)
        return own if separator else "".join(self.text.partition("]")[:2])

    @property
    def key(self) -> Key:
        return keys.line(self.conversation, self.seq)

    @property
    def reply_key(self) -> Key | None:
        return keys.line(self.conversation, self.reply_to) if self.reply_to else None

    @property
    def is_live(self) -> bool:
        """Whether Sol received it, and did not import it."""
        return self.seq % PER_SECOND >= LIVE_OFFSET

    @property
    def address(self) -> MessageAddress:
        return MessageAddress(self.chat_id, self.conversation.topic, self.message_id)

    @property
    def people(self) -> frozenset[int]:
        """Everyone whose erasure removes this line."""
        return frozenset([*self.askers, *([self.speaker.id] if self.speaker.id and not self.persona else [])])

    def author_entries(self, people: Iterable[int]) -> dict[Key, Item]:
        """Its items under these people in the index of `sol.conversation.authors`."""
        return {
            keys.author_entry(person, self.conversation, self.seq): (
                {"at": self.sent_at} if person == self.speaker.id else {"reply_to": self.reply_to}
            )
            for person in (() if self.conversation.private else people)
        }

    def fields(self) -> Item:
        return {
            "name": self.speaker.name,
            "person": self.speaker.id,
            "bot": self.speaker.is_bot or None,
            "at": self.sent_at,
            "text": self.text,
            "chat": self.chat_id,
            "message": self.message_id,
            "persona": self.persona,
            "reply_to": self.reply_to,
            "forwarded_from": self.forwarded_from,
            "place": self.place or None,
            "deeds": list(self.actions) or None,
            "askers": list(self.askers) or None,
            "outside": self.after_outside_text or None,
        }

    @classmethod
    def of(cls, item: Item) -> "Line":
        return cls(
            keys.conversation_of(Key.of(item)),
            Speaker(item["name"], item.get("person"), item.get("bot", False)),
            item["at"],
            item["text"],
            item["chat"],
            item["message"],
            item.get("persona"),
            item.get("reply_to"),
            item.get("forwarded_from"),
            int(item["sk"]),
            item.get("place", ""),
            tuple(item.get("deeds", ())),
            tuple(item.get("askers", ())),
            item.get("opened"),
            item.get("withheld", False),
            item.get("own_chars"),
            item.get("edited"),
            tuple(item["called"]) if "called" in item else None,
            item.get("outside", False),
        )


@dataclass(frozen=True)
class Transcript:
    archive: ArchiveTable

    def newest_first(
        self, conversation: Conversation, *, after: int = 0, upto: int = LAST, page: int = 200
    ) -> Iterator[Line]:
        start, end = keys.line(conversation, after + 1), keys.line(conversation, upto)
        return map(Line.of, self.archive.query(start.pk, start=start.sk, end=end.sk, newest_first=True, page=page))

    def oldest_first(
        self, conversation: Conversation, *, after: int = 0, upto: int = LAST, page: int = 200
    ) -> Iterator[Line]:
        start, end = keys.line(conversation, after + 1), keys.line(conversation, upto)
        return map(Line.of, self.archive.query(start.pk, start=start.sk, end=end.sk, page=page))

    def last_seq(self, conversation: Conversation) -> int:
        return next((line.seq for line in self.newest_first(conversation, page=1)), 0)

    def get_many(self, wanted: Iterable[Key]) -> list[Line]:
        return [Line.of(item) for item in self.archive.get_many(wanted).values()]

    def get_all(self, wanted: Sequence[Key]) -> list[Line]:
        """The lines with these keys, in that order, or none at all if any of them has been erased."""
        items = self.archive.get_many(wanted)
        return [Line.of(items[key]) for key in wanted] if len(items) == len(wanted) else []

    def replied_to(self, lines: Sequence[Line]) -> list[Line]:
        """The lines that these reply to, other than those among them."""
        wanted = {line.reply_key for line in lines if line.reply_key}
        return self.get_many(wanted - {line.key for line in lines})

    def find(self, conversation: Conversation, ref: MessageRef) -> int | None:
        """The sequence number of a message, if it is in this conversation."""
        item = self.archive.get(keys.ref_by_id(conversation, ref))
        if not item and ref.fingerprint:
            item = self.archive.get(keys.ref_by_content(conversation, ref, 0))
            if item and item.get(f"id:{ref.holder}", ref.message_id) != ref.message_id:
                return None
        return item["seq"] if item and item["conversation"] == conversation.key else None

    def with_message_id(self, chat: Conversation, message_id: int) -> Line | None:
        """A line in any topic of a chat, if all accounts see the same ids there."""
        ref = self.archive.get(keys.ref_by_id(chat, MessageRef("", message_id)))
        item = ref and self.archive.get(keys.line(Conversation.from_key(ref["conversation"]), ref["seq"]))
        return Line.of(item) if item else None

    def append(self, line: Line, refs: Sequence[MessageRef], *, after: int) -> Line:
        """Store a line that was sent or received as `refs`, unless it is stored already. Returns the stored line."""
        seq = next_seq(after, line.sent_at)
        if len(refs) == 1:
            with suppress(ConditionFailed):
                return self._put_new(replace(line, seq=seq), refs[0])
        references: list[Key] = []
        secondary: dict[Key, Item] = {}
        for ref in refs:
            ref_keys, seq = self._point_at(line.conversation, ref, seq)
            references += ref_keys
            secondary |= {key: {"conversation": line.conversation.key, "seq": seq} for key in ref_keys[1:]}
        fields = {**line.fields(), "refs": [key.pk for key in references]}
        while True:
            placed = replace(line, seq=seq)
            entries = [self.archive.putting(*each) for each in placed.author_entries(placed.people).items()]
            # The secondary references only repeat what the first ones say, so the line need not wait for them.
            with in_background(partial(self.archive.write_many, secondary)):
                try:
                    self.archive.put(placed.key, fields, when=Attr("pk").not_exists(), also=entries)
                    return placed
                except ConditionFailed as failure:
                    # A transaction does not say what is stored. If nothing is, the caller's guard has refused.
                    if not (taken := failure.item or self.archive.get(placed.key)):
                        raise
                    if references[0].pk in taken.get("refs", ()):
                        return Line.of(taken)
            secondary = {}
            # An earlier attempt died between its reference and its line, and another line has taken that number.
            seq = self.last_seq(line.conversation) + 1
            for key in references:
                self.archive.update(key, {"seq": seq})

    def edit(self, line: Line, text: str, edited_at: int, called: Sequence[str]) -> Line | None:
        """Replace the speaker's words, unless a newer edit is stored. Each persona reports an edit, in any order.

        What was read from the attachment stays, unless the attachment itself has been replaced.
        """
        fields: Item = {"text": text, "edited": edited_at, "withheld": None, "opened": None, "own_chars": None}
        if line.opened is not None and text.partition("]")[0] == line.text.partition("]")[0]:
            contents = line.text.removeprefix(line.own_text)
            fields |= {"text": text + contents, "opened": line.opened, "own_chars": len(text)}
        newer = Attr("pk").exists() & (Attr("edited").not_exists() | Attr("edited").lte(edited_at))
        try:
            return Line.of(self.archive.update(line.key, fields, defaults={"called": list(called)}, when=newer))
        except ConditionFailed:
            return None

    def add_contents(self, line: Line, contents: str, problem: str) -> Line:
        """Append what was read from a line's attachment to its text."""
        opened = replace(line, text=line.text + contents, opened=problem, own_chars=len(line.text))
        fields = {"text": opened.text, "opened": problem, "own_chars": opened.own_chars}
        with suppress(ConditionFailed):
            self.archive.update(line.key, fields, when=Attr("pk").exists())
        return opened

    def drop_contents(self, line: Line, problem: str = "") -> None:
        """Take what was read from its attachment out of a line again. `problem` says why it cannot be read anew."""
        if problem or line.text != line.own_text:
            with suppress(ConditionFailed):
                fields = {"text": line.own_text, "own_chars": len(line.own_text), "opened": problem or line.opened}
                self.archive.update(line.key, fields, when=Attr("text").eq(line.text))

    def erase(self, lines: Iterable[Key]) -> None:
        """Delete lines and their references. Nothing but an erasure or a deletion may remove a line."""
        self.archive.write_many(deletes=self.with_references(lines))

    def with_references(self, lines: Iterable[Key]) -> list[Key]:
        """The keys of these lines' references, and then those of the lines that exist."""
        items = self.archive.get_many(lines)
        return [*(Key(name) for item in items.values() for name in item.get("refs", ())), *items]

    def withhold(self, line: Line) -> None:
        self.archive.update(line.key, {"withheld": True}, when=Attr("pk").exists())

    def _put_new(self, line: Line, ref: MessageRef) -> Line:
        """Store a line and its references in one write. Raises ConditionFailed if it is known, or its number taken."""
        place, is_new = line.conversation, Attr("pk").not_exists()
        target = {"conversation": place.key, "seq": line.seq}
        first, *secondary = references = [
            *([keys.ref_by_content(place, ref, 0)] if ref.fingerprint else []),
            keys.ref_by_id(place, ref),
        ]
        others = dict.fromkeys(secondary, target) | line.author_entries(line.people)
        also = [self.archive.putting(first, target | _ids(ref), when=is_new)]
        also += (self.archive.putting(*each) for each in others.items())
        self.archive.put(line.key, {**line.fields(), "refs": [key.pk for key in references]}, when=is_new, also=also)
        return line

    def _point_at(self, conversation: Conversation, ref: MessageRef, seq: int) -> tuple[list[Key], int]:
        """Point a message's first reference at `seq`, unless it exists. Returns its keys, and where it points."""
        target = {"conversation": conversation.key, "seq": seq}
        ids, by_id = _ids(ref), keys.ref_by_id(conversation, ref)
        if not ref.fingerprint:
            return [by_id], self.archive.update(by_id, ids, defaults=target)["seq"]
        # If the holder has the same content under another id, it was really said twice within a second.
        same = Attr(f"id:{ref.holder}").not_exists() | Attr(f"id:{ref.holder}").eq(ref.message_id)
        for occurrence in count():
            by_content = keys.ref_by_content(conversation, ref, occurrence)
            with suppress(ConditionFailed):
                seq = self.archive.update(by_content, ids, defaults=target, when=same)["seq"]
                break
        return [by_content, by_id], seq


def _ids(ref: MessageRef) -> Item:
    return {f"id:{ref.holder}": ref.message_id} | ({f"file:{ref.holder}": ref.file_id} if ref.file_id else {})
