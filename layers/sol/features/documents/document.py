"""A document as the archive table describes it. Its bytes are in `Files`."""

import hashlib
import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from string import ascii_lowercase, digits
from typing import Literal
from uuid import uuid4

from sol.aws import keys
from sol.aws.table import Item, Key
from sol.conversation.transcript import PER_SECOND, Line
from sol.conversation.wording import one_line
from sol.domain.ids import MessageAddress
from sol.domain.messages import Speaker

MAX_BYTES = 20 * 2**20
MAX_NAME = 150
MADE_FOLDER = "sent/"

State = Literal["reading", "unreadable", "stored", "indexing", "indexed"]
"""A document that is `stored` has no passages in the table. One that is `indexing` may have some of them."""

FIRST_NAMED_ID = "g"
"""An id starts with `id_prefix`, from this letter on. Those of earlier releases are all hex digits, and sort before."""

_ALPHABET = digits + ascii_lowercase
_COPY_NUMBER = re.compile(r" ?\(\d\d?\)(?=\.\w+$)")


@dataclass(frozen=True)
class Upload:
    """Who brought a document, where and when."""

    room: int
    by: Speaker
    seq: int
    """The time in microseconds, as a line's sequence number is."""
    line: Key | None = None
    address: MessageAddress | None = None
    album: str | None = None
    keep: bool = True
    """False for a file that is only pointed at, and so is read for one turn."""
    made_for: tuple[Key, ...] | None = None
    """Set if Sol has made the file: the lines that asked for it, which may be none."""

    @classmethod
    def of(cls, line: Line, album: str | None = None, edited_at: int | None = None) -> "Upload":
        """`edited_at` is the time of an edit, which may have replaced the file."""
        seq = max(line.seq, (edited_at or 0) * PER_SECOND + PER_SECOND - 1)
        return cls(line.conversation.room, line.speaker, seq, line.key, line.address, album)


@dataclass(frozen=True)
class Document:
    room: int
    id: str
    name: str
    size: int
    by: Speaker
    seq: int
    sources: tuple[Key, ...] = ()
    """The lines that it was posted with."""
    address: MessageAddress | None = None
    album: str | None = None
    state: State = "reading"
    problem: str = ""
    """Why it, or a part of it, could not be read."""
    unit: str = ""
    pages: int = 0
    files: tuple[str, ...] = ()
    passages: int = 0
    """How many of its passages are for the index."""
    series: str = ""
    """What its versions share. Where it is empty, that is the `base_name`."""
    edition: str = ""
    """Names the file with its text, once it has been read anew, or if it has scanned pages."""
    unfinished: bool = False
    """Some of its scanned pages are still to be read."""
    is_passing: bool = False
    """It is read for one turn, and has no item in the table."""
    made_for: tuple[Key, ...] | None = None
    """Set if Sol has made it: the lines that asked for it. `by` is then the person who asked."""

    @classmethod
    def new(cls, name: str, data: bytes, origin: Upload) -> "Document":
        """The same file from the same person is the same document, so that a retry stores nothing twice."""
        name = usable_name(name)
        number = int(_digest(name, data, origin), 16)
        id_ = id_prefix(name) + "".join(_ALPHABET[number // 36**place % 36] for place in range(8))
        sources = (origin.line,) if origin.line else ()
        new = cls(origin.room, id_, name, len(data), origin.by, origin.seq, sources, origin.address, origin.album)
        return replace(new, made_for=origin.made_for)

    @property
    def key(self) -> Key:
        return keys.document(self.room, self.id)

    @property
    def at(self) -> int:
        return self.seq // PER_SECOND

    @property
    def is_readable(self) -> bool:
        return self.state not in ("reading", "unreadable")

    @property
    def is_made(self) -> bool:
        return self.made_for is not None

    @property
    def paths(self) -> list[str]:
        """Its `files` in `sol.fs`. Those that Sol has made are set apart, so that code can write their names again."""
        return [f"{MADE_FOLDER}{each}" if self.is_made else each for each in self.files]

    def is_named_in(self, arguments: str) -> bool:
        """Whether the JSON of tool calls holds its id or one of its paths, or its name if a person has posted it."""
        names = [self.id, *self.paths, *([] if self.is_made else [self.name])]
        return any(each in arguments or json.dumps(each)[1:-1] in arguments for each in names)

    @property
    def folder(self) -> str:
        return f"{keys.documents_folder(self.room, self.by.id or 0)}{self.id}/"

    @property
    def original_file(self) -> str:
        return f"{self.folder}original.bin"

    @property
    def contents_file(self) -> str:
        return f"{self.folder}contents-{self.edition}.zip" if self.edition else f"{self.folder}contents.zip"

    def page_file(self, page: int) -> str:
        """Holds what the vision model has read on a scanned page."""
        return f"{self.folder}page-{page}.json"

    def page_of(self, file: str) -> int | None:
        """The inverse of `page_file`."""
        number = file.removeprefix(f"{self.folder}page-").removesuffix(".json")
        return int(number) if number.isdigit() else None

    @property
    def passage_keys(self) -> list[Key]:
        return [keys.passage(self.room, self.id, number) for number in range(self.passages)]

    @property
    def people(self) -> list[int]:
        return [self.by.id] if self.by.id else []

    @property
    def title(self) -> str:
        """The same for all versions of a document."""
        return self.series or self.base_name

    @property
    def base_name(self) -> str:
        return base_name_of(self.name)

    def fields(self) -> Item:
        plain = ("name", "size", "seq", "album", "state", "problem", "unit", "pages", "passages", "series")
        return {name: getattr(self, name) for name in plain} | {
            "by": self.by.name,
            "people": self.people,
            "sources": [list(source) for source in self.sources],
            "address": list(self.address) if self.address else None,
            "files": list(self.files),
            "edition": self.edition or None,
            "unfinished": self.unfinished or None,
            "made_for": None if self.made_for is None else [list(line) for line in self.made_for],
        }

    @classmethod
    def of(cls, item: Item) -> "Document":
        return cls(
            keys.room_of(Key.of(item)),
            item["sk"],
            item["name"],
            item["size"],
            Speaker(item["by"], next(iter(item["people"]), None)),
            item["seq"],
            tuple(Key(*source) for source in item["sources"]),
            MessageAddress(*item["address"]) if "address" in item else None,
            item.get("album"),
            item["state"],
            item["problem"],
            item["unit"],
            item["pages"],
            tuple(item["files"]),
            item["passages"],
            item.get("series", ""),
            item.get("edition", ""),
            item.get("unfinished", False),
            made_for=tuple(Key(*line) for line in item["made_for"]) if "made_for" in item else None,
        )


def base_name_of(name: str) -> str:
    """The name without letter case or the "(2)" that a download adds. All versions of a document share it."""
    return _COPY_NUMBER.sub("", name).casefold()


def id_prefix(name: str) -> str:
    """Two characters that follow from the base name, so that one query finds a file's versions among few others."""
    first, second = hashlib.sha256(base_name_of(name).encode()).digest()[:2]
    letters = _ALPHABET[_ALPHABET.index(FIRST_NAMED_ID) :]
    return letters[first % len(letters)] + _ALPHABET[second % len(_ALPHABET)]


def hex_id(name: str, data: bytes, origin: Upload) -> str:
    """The id that a file has if an earlier release stored it."""
    return _digest(usable_name(name), data, origin)[:10]


def _digest(name: str, data: bytes, origin: Upload) -> str:
    maker = "" if origin.made_for is None else "made for "
    return hashlib.sha256(f"{maker}{origin.by.id}\0{name}\0".encode() + data).hexdigest()


def new_edition() -> str:
    return uuid4().hex[:8]


def is_contents_file(name: str) -> bool:
    """Whether a stored file holds a document's text, in any edition."""
    return name.rpartition("/")[2].startswith("contents")


def usable_name(name: str) -> str:
    """On one line, and short. The end is kept, since that has the file's type."""
    return one_line("".join(each if each.isprintable() else " " for each in name))[-MAX_NAME:].lstrip("/ ") or "file"


def current(documents: Iterable[Document]) -> list[Document]:
    """The readable documents of one room that no newer version has replaced. Files of one album replace none."""
    newest: dict[str, Document] = {}
    found = []
    for each in sorted((each for each in documents if each.is_readable), key=lambda e: (e.seq, e.id), reverse=True):
        latest = newest.setdefault(each.title, each)
        if latest is each or (each.album and each.album == latest.album):
            found.append(each)
    return found
