"""Writes a chat's past as transcript lines, leaving alone those that the archive has.

Batch writes take no conditions, so each batch first reads what is there. Lines are written before their references.
If an import stops between the two, the next one recognises those lines by the references that each line lists.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import count, groupby

from sol.aws import keys
from sol.aws.table import Item, Key, Table
from sol.conversation.authors import Authors
from sol.conversation.directory import Directory
from sol.conversation.import_window import ImportWindow
from sol.conversation.past import PastChat, PastMessage
from sol.conversation.roster import Roster
from sol.conversation.tombstones import Tombstones
from sol.conversation.transcript import PER_SECOND, Line, Transcript
from sol.domain.ids import Conversation
from sol.domain.messages import MessageRef

HOLDER = "export"
BATCH = 500
LIVE_DELAY = 120
"""How many seconds later than its date a live line may be numbered, because it arrived after a newer message."""
SQUEEZE = 4
"""A message's microsecond is divided by this, to fit well into the part of a second that is kept for imports."""


@dataclass(frozen=True)
class Stored:
    conversations: tuple[Conversation, ...] = ()
    added: int = 0
    known: int = 0
    erased: int = 0
    """Left out, because they were erased or deleted here."""
    removed: int = 0
    """Lines that Sol had, and that the export shows as deleted."""


@dataclass
class _Draft:
    """A message, and what has been worked out so far about the line that it will become."""

    message: PastMessage
    references: list[str]
    """The keys of its reference items. The first is unique to this message."""
    conversation: Conversation
    seq: int = 0
    known: bool = False


class ChatWriter:
    def __init__(self, archive: Table, chat: PastChat) -> None:
        self._archive = archive
        self._directory = Directory(archive)
        self._transcript = Transcript(archive)
        self._roster = Roster(archive)
        self._tombstones = Tombstones(archive)
        self._chat = chat
        self._erased_people, self._changed = self._tombstones.people(), self._tombstones.items()
        self._left_out: set[int] = set()
        self._windows: dict[Conversation, ImportWindow] = {}
        self._conversation_of: dict[int, Conversation] = {}
        self._seq_of: dict[int, int] = {}

    def store(self, messages: Iterable[PastMessage], progress: Callable[[int, list[Key]], None]) -> Stored:
        """Store the messages that are new. They must come oldest first.

        `progress` is told the size of each finished batch, and the keys of its lines, new or not.
        """
        total, added, erased, last_lines = 0, 0, 0, dict[int | None, Line]()
        for batch in _whole_seconds(messages):
            drafts = self._draft(batch)
            self._recognise(drafts)
            drafts = [draft for draft in drafts if not self._stays_out(draft)]
            self._recognise_edited(drafts)
            new = [draft for draft in drafts if not draft.known]
            unwritten = self._number(new)
            self._seq_of |= {draft.message.id: draft.seq for draft in drafts}
            self._move_windows(drafts)
            lines = [(self._line(draft), draft.references) for draft in unwritten]
            Authors(self._archive).expect([line for line, _ in lines])
            self._archive.write_many({line.key: {**line.fields(), "refs": names} for line, names in lines})
            self._archive.write_many({key: item for draft in new for key, item in _references(draft)})
            late = self._take_back_erased(unwritten)
            total, added, erased = (
                total + len(batch),
                added + len(lines) - late,
                erased + len(batch) - len(drafts) + late,
            )
            kept = [self._line(draft) for draft in drafts]
            last_lines |= {line.speaker.id: line for line in kept if line.speaker.is_person}
            progress(len(batch), [line.key for line in kept])
            self._forget_places(drafts)
        self._note_speakers(last_lines.values())
        return Stored(tuple(self._windows), added, total - added - erased, erased)

    def _draft(self, batch: list[PastMessage]) -> list[_Draft]:
        home = self._chat.conversation
        said: Counter[str] = Counter()
        drafts = []
        for message in batch:
            ref = MessageRef(HOLDER, message.id, message.fingerprint)
            names = [keys.ref_by_id(home, ref).pk]
            if message.fingerprint:
                names.insert(0, keys.ref_by_content(home, ref, said[message.fingerprint]).pk)
                said[message.fingerprint] += 1
            place = home if message.topic is None else Conversation(home.room, message.topic, home.persona)
            drafts.append(_Draft(message, names, place))
        return drafts

    def _recognise(self, drafts: list[_Draft]) -> None:
        """Mark the messages that are stored already. Any other that names no topic goes into that of its parent."""
        unseen = {draft.message.reply_to or 0 for draft in drafts if not draft.message.fingerprint}
        parents = {
            parent: keys.ref_by_id(self._chat.conversation, MessageRef(HOLDER, parent))
            for parent in unseen - {draft.message.id for draft in drafts}
            if parent > 0 and parent not in self._conversation_of
        }
        found = self._archive.get_many([*parents.values(), *(Key(draft.references[0]) for draft in drafts)])
        for parent, key in parents.items():
            if item := found.get(key):
                self._conversation_of[parent] = Conversation.from_key(item["conversation"])
                self._seq_of[parent] = item["seq"]
        for draft in drafts:
            if item := found.get(Key(draft.references[0])):
                draft.conversation = Conversation.from_key(item["conversation"])
                draft.seq, draft.known = item["seq"], True
            elif draft.message.reply_to and draft.message.topic is None:
                draft.conversation = self._conversation_of.get(draft.message.reply_to, draft.conversation)
            self._conversation_of[draft.message.id] = draft.conversation

    def _forget_places(self, drafts: list[_Draft]) -> None:
        """Free the memory of the messages that a later reply can look up by id."""
        for draft in drafts:
            if not draft.message.fingerprint:
                self._conversation_of.pop(draft.message.id, None)
                self._seq_of.pop(draft.message.id, None)

    def _stays_out(self, draft: _Draft) -> bool:
        """Whether a message was erased or deleted here, or is Sol's answer to one that was."""
        message = draft.message
        if stays_out := not draft.known and (
            self._is_erased(message.sent_at, message.speaker.id, draft.conversation.room, *message.askers)
            or Key(draft.references[0]) in self._changed
            or self._is_gone(message.part_of or (message.reply_to if message.persona else None))
        ):
            self._left_out.add(message.id)
        return stays_out

    def _is_gone(self, message_id: int | None) -> bool:
        if not message_id:
            return False
        reference = keys.ref_by_id(self._chat.conversation, MessageRef(HOLDER, message_id))
        return message_id in self._left_out or reference in self._changed

    def _is_erased(self, sent_at: int, *people: int | None) -> bool:
        return any(sent_at <= self._erased_people.get(person or 0, -1) for person in people)

    def _take_back_erased(self, written: list[_Draft]) -> int:
        """Delete the lines of anyone whose erasure has begun meanwhile, since it may have passed them already."""
        if written:
            self._erased_people = self._tombstones.people()
        late = [keys.line(draft.conversation, draft.seq) for draft in written if self._stays_out(draft)]
        self._transcript.erase(late)
        return len(late)

    def _note_speakers(self, last_lines: Collection[Line]) -> None:
        room = self._chat.conversation.room
        noted = [line for line in last_lines if not self._is_erased(line.sent_at, line.speaker.id)]
        for line in noted:
            self._roster.note_past_speaker(room, line.speaker, line.sent_at)
        if noted:
            self._erased_people = self._tombstones.people()
        for line in noted:
            if line.speaker.id and self._is_erased(line.sent_at, line.speaker.id):
                self._roster.remove(room, line.speaker.id)

    def _recognise_edited(self, drafts: list[_Draft]) -> None:
        """Mark the edited messages that are stored already.

        An edit changes the fingerprint, so they are matched by sender and second, to lines that nothing else matched.
        """
        edited = [draft for draft in drafts if draft.message.edited and not draft.known and draft.message.fingerprint]
        if not edited:
            return
        claimed = {draft.seq for draft in drafts}
        first, last = edited[0].message.sent_at, edited[-1].message.sent_at + LIVE_DELAY
        start, end = (keys.line(self._chat.conversation, second * PER_SECOND) for second in (first, last))
        names = {draft.references[0] for draft in drafts}
        unclaimed: dict[tuple[int | None, int], list[int]] = {}
        for item in self._archive.query(start.pk, start=start.sk, end=end.sk):
            line = Line.of(item)
            if line.seq not in claimed and names.isdisjoint(item.get("refs", ())):
                unclaimed.setdefault((line.speaker.id, line.sent_at), []).append(line.seq)
        for draft in edited:
            if seqs := unclaimed.get((draft.message.speaker.id, draft.message.sent_at)):
                draft.seq, draft.known = seqs.pop(0), True

    def _number(self, new: list[_Draft]) -> list[_Draft]:
        """Give each draft the first free sequence number of its second. Returns those that must still be written."""
        last: dict[Conversation, int] = {}
        for draft in new:
            earliest = draft.message.sent_at * PER_SECOND + draft.message.microsecond // SQUEEZE
            draft.seq = last[draft.conversation] = max(earliest, last.get(draft.conversation, 0) + 1)
        likely = {keys.line(draft.conversation, draft.seq) for draft in new}
        taken, last, unwritten = self._archive.get_many(likely), {}, []
        for draft in new:
            for seq in count(max(draft.seq, last.get(draft.conversation, 0) + 1)):
                key = keys.line(draft.conversation, seq)
                occupant = taken.get(key) if key in likely else self._archive.get(key)
                if not occupant or draft.references[0] in occupant.get("refs", ()):
                    break
            draft.seq = last[draft.conversation] = seq
            if not occupant:
                unwritten.append(draft)
        return unwritten

    def _move_windows(self, drafts: list[_Draft]) -> None:
        """Register each conversation, and move the start of its prompt window past the lines about to be written."""
        arriving: dict[Conversation, list[int]] = {draft.conversation: [] for draft in drafts}
        for draft in drafts:
            if not draft.known:
                arriving[draft.conversation].append(draft.seq)
        for conversation, seqs in arriving.items():
            if conversation not in self._windows:
                self._directory.register(conversation, self._chat.name)
                self._directory.name_topic(conversation, self._chat.topic_names.get(conversation.topic, ""))
                self._windows[conversation] = ImportWindow(conversation, self._directory, self._transcript)
            if seqs:
                self._windows[conversation].exclude(seqs)

    def _line(self, draft: _Draft) -> Line:
        message, chat, parent = draft.message, self._chat, draft.message.reply_to or 0
        return Line(
            draft.conversation,
            message.speaker,
            message.sent_at,
            message.content,
            chat_id=chat.chat_id if message.id > 0 else chat.conversation.room,
            message_id=max(message.id, 0),
            persona=message.persona,
            reply_to=self._seq_of.get(parent) if self._conversation_of.get(parent) == draft.conversation else None,
            forwarded_from=message.forwarded_from,
            seq=draft.seq,
            place=chat.name,
            askers=message.askers,
        )


def _references(draft: _Draft) -> Iterator[tuple[Key, Item]]:
    target = {"conversation": draft.conversation.key, "seq": draft.seq}
    yield Key(draft.references[0]), {**target, f"id:{HOLDER}": draft.message.id}
    for name in draft.references[1:]:
        yield Key(name), target


def _whole_seconds(messages: Iterable[PastMessage]) -> Iterator[list[PastMessage]]:
    """Cut messages into batches, never within a second, since numbering and repeats are counted per second."""
    batch: list[PastMessage] = []
    for _, second in groupby(messages, key=lambda message: message.sent_at):
        batch += second
        if len(batch) >= BATCH:
            yield batch
            batch = []
    if batch:
        yield batch
