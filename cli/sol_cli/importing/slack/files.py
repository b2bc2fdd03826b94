"""Finds the files of a Slack export, in a ZIP or in a folder, and reads their entries one at a time."""

import io
import re
import unicodedata
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

from sol.channels.wire import Unusable, Wire
from sol_cli.importing.stream import UNREADABLE, Stream, cause_of

CHAT_LISTS = ("channels.json", "groups.json", "mpims.json", "dms.json")
"""Public channels, private channels, group DMs and DMs."""
USER_LISTS = ("users.json", "org_users.json")
MAX_DEPTH = 4
"""How many folders down a list is looked for. An organisation's export has its workspaces two folders down."""

_DAY = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}\.json")
_DAMAGED = (zipfile.BadZipFile, zlib.error, EOFError)


@dataclass(frozen=True)
class File:
    name: PurePosixPath
    size: int
    open: Callable[[], IO[bytes]]

    def read(self, take: Callable[[Wire], None]) -> None:
        """Pass on each object of the list that the file holds. Raises Unusable, with the file's name and the place."""
        try:
            with io.TextIOWrapper(self.open(), encoding="utf-8-sig") as text:
                stream = Stream(text, lambda _: None)
                for position, _ in enumerate(stream.elements("it"), 1):
                    entry = stream.value()
                    try:
                        if not isinstance(entry, dict):
                            raise Unusable("not an object")
                        take(Wire(entry))
                    except Unusable as error:
                        raise Unusable(f"entry {position}: {error}") from None
                stream.finish()
        except UNREADABLE as error:
            raise Unusable(f"{self._shown}: {cause_of(error)}") from None
        except _DAMAGED:
            raise Unusable(f"{self._shown}: the zip archive is damaged; download it again") from None
        except RuntimeError:
            raise Unusable(f"{self._shown}: it has a password, or is packed in an unusual way; unpack it") from None
        except OSError as error:
            raise Unusable(f"{self._shown}: {error.strerror or 'it cannot be read'}") from None

    @property
    def _shown(self) -> str:
        return "".join(filter(str.isprintable, str(self.name)))


class ExportFiles:
    def __init__(self, files: Iterator[File]) -> None:
        self._lists: list[File] = []
        self._days: dict[PurePosixPath, list[File]] = defaultdict(list)
        for file in sorted(files, key=lambda each: each.name):
            if _DAY.fullmatch(file.name.name):
                self._days[file.name.parent].append(file)
            elif file.name.name in (*CHAT_LISTS, *USER_LISTS):
                self._lists.append(file)

    def lists(self, *names: str) -> list[File]:
        return [file for file in self._lists if file.name.name in names]

    def days(self, listed_in: File, folder: str) -> list[File]:
        """A chat's messages: a file for each day, in a folder beside the list that names the chat."""
        return self._days.get(listed_in.name.parent / unicodedata.normalize("NFC", folder), [])


@contextmanager
def open_files(path: Path) -> Iterator[ExportFiles]:
    """Nothing is unpacked, so no name in an archive can lead outside it. Raises Unusable or OSError."""
    if path.is_dir():
        found = (
            each for folder in _export_folders(path) for each in (*folder.glob("*.json"), *folder.glob("*/*.json"))
        )
        yield ExportFiles(
            File(_name(each.relative_to(path).as_posix()), each.stat().st_size, partial(io.FileIO, each))
            for each in set(found)
        )
        return
    try:
        archive = zipfile.ZipFile(path)
    except (*_DAMAGED, NotImplementedError, ValueError):
        raise Unusable("it is a zip archive that is cut off or damaged; download it again") from None
    with archive:
        yield ExportFiles(
            File(_name(each.filename), each.file_size, partial(archive.open, each)) for each in archive.infolist()
        )


def is_export_folder(path: Path) -> bool:
    return any(_export_folders(path))


def _export_folders(path: Path, depth: int = MAX_DEPTH) -> Iterator[Path]:
    """The folders that list chats: this one, or those that it wraps."""
    if any((path / name).is_file() for name in CHAT_LISTS):
        yield path
    for child in path.iterdir() if depth else ():
        with suppress(PermissionError):
            if child.is_dir() and not child.name.startswith("."):
                yield from _export_folders(child, depth - 1)


def _name(written: str) -> PurePosixPath:
    """Mend a name. Slack's ZIP does not say that it is UTF-8, so it is read as code page 437; macOS splits accents."""
    parts = written.replace("\\", "/").split("/")
    for index, part in enumerate(parts):
        with suppress(UnicodeError):
            parts[index] = part.encode("cp437").decode()
    return PurePosixPath(unicodedata.normalize("NFC", "/".join(parts)))
