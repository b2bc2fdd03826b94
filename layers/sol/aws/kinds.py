"""The registry of everything that Sol stores in its two tables.

Erasure, edits, deletion, /undo and backup are driven by it, and the tests fail on an item whose kind is missing here.
To store something new, add its kind here, its key to `keys.py`, and a row to docs/reference/formats.md.
"""

from dataclasses import dataclass
from enum import Enum, Flag, auto
from typing import Any, Literal

from sol.aws.table import Key


class Erasure(Enum):
    """What `/erase` does with the items of a kind."""

    NO_WORDS = auto()
    """Nothing: they hold only ids, counts and settings."""
    KEPT = auto()
    """Nothing, on purpose: they record what was done in the person's name or to their access, or have left the team."""
    BY_OWNER = auto()
    """The partition is named after the person, and is deleted whole."""
    BY_PEOPLE = auto()
    """An item goes if its `people` lists the person, or if its partition is named after their own room."""
    WITH_LINES = auto()
    """They are deleted or rewritten together with the person's lines of the transcript."""
    WITH_INBOX = auto()
    """They belong to unfinished work, which is cancelled and cleared."""


class DrawnFrom(Flag):
    """Where the words in the items of a kind come from. That decides what an edit or a deletion does with them."""

    NO_MESSAGE = auto()
    """They are the messages themselves, or hold nothing that a line of the transcript said."""
    CITED_LINES = auto()
    """The lines in an item's `sources`."""
    A_DAY = auto()
    """All of a room's lines of the day that is its sort key."""
    EARLIER_LINES = auto()
    """A stretch of its conversation, which it sums up."""
    AN_ATTACHMENT = auto()
    """A message's file. An edit of the caption leaves it alone."""
    WHOLE_ROOMS = auto()
    """Anything that had been said in its `rooms`, so only the words themselves show what it rests on."""
    A_PROMPT = auto()
    """Whatever its writer was shown. `QUOTE` items say which of its words came from where."""
    A_TURN = auto()
    """It is the working text of a turn that has not ended, or that failed."""


@dataclass(frozen=True)
class StoredKind:
    table: Literal["archive", "work"]
    prefix: str
    """An item's partition key is this, alone or followed by `#` and a name."""
    erasure: Erasure
    drawn_from: DrawnFrom
    expires: bool = False
    """Its items carry `expires`, after which DynamoDB deletes them."""
    backed_up: bool = False
    indexed: bool = False
    """Its items are in the search index too, and must leave that when they are deleted."""
    undoable: bool = False
    """A tool may change it, and /undo can put it back."""
    seq_field: int | None = None
    """This part of its sort key, between `#`s, is a sequence number that none of its lines is later than."""

    def partition(self, *name: object) -> str:
        return "#".join([self.prefix, *map(str, name)])

    def holds(self, key: Key) -> bool:
        return key.pk.partition("#")[0] == self.prefix

    def name_in(self, key: Key) -> str:
        """The inverse of `partition`."""
        return key.pk.removeprefix(f"{self.prefix}#")


def _archive(
    prefix: str, erasure: Erasure = Erasure.NO_WORDS, drawn_from: DrawnFrom = DrawnFrom.NO_MESSAGE, **options: Any
) -> StoredKind:
    return StoredKind("archive", prefix, erasure, drawn_from, **{"backed_up": True} | options)


def _work(
    prefix: str, erasure: Erasure = Erasure.NO_WORDS, drawn_from: DrawnFrom = DrawnFrom.NO_MESSAGE, **options: Any
) -> StoredKind:
    return StoredKind("work", prefix, erasure, drawn_from, **{"expires": True} | options)


LINE = _archive("line", Erasure.WITH_LINES, DrawnFrom.A_PROMPT, indexed=True)
MESSAGE_REF = _archive("ref", Erasure.WITH_LINES)
# A restore enters the lines that it writes. A backup's own entries could lack a line that came during its scan.
AUTHOR = _archive("author", Erasure.WITH_LINES, backed_up=False)
AUTHOR_MARK = _archive("authors", backed_up=False)
DIRECTORY = _archive("conversations")
FILED_THREAD = _archive("filed")
HEAD = _archive("head", Erasure.WITH_LINES, DrawnFrom.EARLIER_LINES)
QUOTE = _archive("quote", Erasure.BY_PEOPLE, DrawnFrom.CITED_LINES, seq_field=0)
NOTE = _archive("note", Erasure.BY_PEOPLE, DrawnFrom.A_PROMPT, undoable=True)
FACT = _archive("fact", Erasure.BY_PEOPLE, DrawnFrom.CITED_LINES, indexed=True, undoable=True)
EPISODE = _archive(
    "episode",
    Erasure.BY_PEOPLE,
    DrawnFrom.CITED_LINES | DrawnFrom.EARLIER_LINES,
    indexed=True,
    undoable=True,
    seq_field=1,
)
RECORD = _archive("record", Erasure.BY_PEOPLE, DrawnFrom.CITED_LINES | DrawnFrom.A_PROMPT, indexed=True, undoable=True)
RECORD_LOOKUP = _archive("record-lookup", Erasure.BY_OWNER, backed_up=False)
DIGEST = _archive("digest", Erasure.BY_PEOPLE, DrawnFrom.A_DAY)
FINDING = _archive("finding", Erasure.BY_PEOPLE, DrawnFrom.WHOLE_ROOMS, indexed=True)
ROSTER = _archive("roster", Erasure.BY_PEOPLE, DrawnFrom.A_PROMPT, undoable=True)
LEARNED_HISTORY = _archive("learned")
SANDBOX = _archive("sandbox", Erasure.BY_PEOPLE, DrawnFrom.A_PROMPT, undoable=True)
# Erasure goes in this order, which `sol.features.documents.library` relies on.
# A document that Sol has made is also the target of `QUOTE` items, and goes whole with any word of theirs.
DOCUMENT = _archive("document", Erasure.BY_PEOPLE, DrawnFrom.AN_ATTACHMENT, undoable=True)
PASSAGE = _archive("passage", Erasure.BY_PEOPLE, DrawnFrom.AN_ATTACHMENT, indexed=True)
SKILL = _archive("skill", Erasure.BY_PEOPLE, DrawnFrom.A_PROMPT, undoable=True)
SKILL_TEXT = _archive("skill-text", Erasure.BY_PEOPLE, DrawnFrom.A_PROMPT, undoable=True)
SCHEDULE = _archive("schedule", Erasure.BY_OWNER, DrawnFrom.A_PROMPT, undoable=True)
WATCH = _archive("watch", Erasure.BY_PEOPLE, DrawnFrom.A_PROMPT, undoable=True)
FOLLOW_UP = _archive("follow-up", Erasure.BY_OWNER)
AGENDA = _archive("agenda")
ALIAS = _archive("alias")
NATIVE_ID = _archive("native")
NATIVE_ID_COUNTER = _archive("native-count", backed_up=False)
SLACK_FILE = _archive("slack-file")
MATRIX = _archive("matrix")
ACCOUNT_LINK = _archive("link", Erasure.BY_OWNER)
REMOVED = _archive("removed", Erasure.KEPT)
ALLOWED = _archive("allowed", Erasure.KEPT)
TOMBSTONE = _archive("tombstone", Erasure.KEPT)
AUDIT = _archive("audit", Erasure.KEPT)

CONFIG = _work("config", expires=False)
REVISION = _work("revision", expires=False)
INBOX = _work("inbox", Erasure.WITH_INBOX, DrawnFrom.A_TURN)
STEPS = _work("steps", Erasure.WITH_INBOX, DrawnFrom.A_TURN)
LEASE = _work("lease")
ONCE = _work("claim")
STOP = _work("stop")
POLL = _work("poll")
APPROVAL = _work("approval", Erasure.BY_OWNER, DrawnFrom.A_PROMPT)
UNDO = _work("undo", Erasure.BY_PEOPLE, DrawnFrom.CITED_LINES)
LOGIN = _work("login", Erasure.BY_OWNER)
LOGIN_FLOW = _work("login-flow")
STANDUP = _work("standup", Erasure.BY_PEOPLE, DrawnFrom.CITED_LINES)
WATCHED = _work("watched")
HOOK_STORM = _work("storm")
TASK = _work("tasks", Erasure.WITH_INBOX, undoable=True)
AGENT = _work("agents", Erasure.WITH_INBOX, DrawnFrom.WHOLE_ROOMS)
AGENT_STEPS = _work("agent-steps", Erasure.WITH_INBOX, DrawnFrom.WHOLE_ROOMS)
CALLER_TASK = _work("a2a", Erasure.WITH_LINES, DrawnFrom.A_PROMPT)
CALLER_TASK_PARTS = _work("a2a-parts", Erasure.WITH_LINES, DrawnFrom.A_PROMPT)
CALLER_FILE = _work("a2a-file", Erasure.KEPT)
CALLER_RATE = _work("a2a-rate")
OUTSIDE_AGENT = _work("outside-agent")
# A device that was restored would use its keys a second time, so these are not backed up.
MATRIX_DEVICE = _work("matrix-device", expires=False)
MATRIX_SESSION = _work("matrix-session")
MATRIX_LEASE = _work("matrix-lease")
SLACK_APP = _work("slack-app", expires=False)
SLACK_CHECK = _work("slack-check")
SLACK_VOTE = _work("slack-vote")
GROUP_STATE = _work("room", backed_up=True, undoable=True)
MEMBERSHIP = _work("member")
ERASURES = _work("erased")
TRACE = _work("trace")
FLOOD = _work("flood")
COOLDOWN = _work("cooldown")
SPEND = _work("spend", backed_up=True)
MEMORY_JOB = _work("chores")
LEARNING_CALLS = _work("learning")
BACKLOG = _work("backlog", expires=False)
COMPACTION = _work("compaction")
SLOT = _work("slot")
SYMBOLS = _work("symbols")
REDRIVE = _work("redrive")
PROOF = _work("proof")
RESTORE = _work("restore", expires=False)

ALL = tuple(value for value in list(globals().values()) if isinstance(value, StoredKind))
NUMBERINGS = (NATIVE_ID, MATRIX)
"""These give Sol's numbers for a channel's own ids, so two archives that differ in them cannot be merged."""
_BY_PREFIX = {kind.prefix: kind for kind in ALL}


def kind_of(key: Key) -> StoredKind | None:
    return _BY_PREFIX.get(key.pk.partition("#")[0])


def erased(how: Erasure) -> list[StoredKind]:
    return [kind for kind in ALL if kind.erasure is how]


def drawn(origins: DrawnFrom) -> list[StoredKind]:
    """The kinds that are drawn from any of these."""
    return [kind for kind in ALL if kind.drawn_from & origins]
