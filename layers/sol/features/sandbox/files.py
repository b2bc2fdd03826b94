"""`sol.fs`: the files that code has written in this room, and the text of the documents that its audience may see."""

from dataclasses import dataclass, field
from functools import cached_property

from sol.features.documents.convert.contents import file_entry
from sol.features.documents.document import Document
from sol.features.documents.library import Library, upload_paths
from sol.features.sandbox.storage import RoomStorage
from sol.tools.tool import Context, ToolError

_NAMES_IN_AN_ERROR = 30


@dataclass(frozen=True)
class Download:
    """Stands for a text that is too large for a Lambda request. The sandbox function fetches it."""

    url: str
    entry: str


@dataclass(frozen=True)
class FileSystem:
    context: Context
    storage: RoomStorage
    library: Library
    documents_read: set[Document] = field(default_factory=set)
    """Those whose text code has been given."""

    def names(self, prefix: str = "") -> list[str]:
        names = {*self._uploads, *self.storage.names("file")}
        return sorted(name for name in names if name.startswith(_relative(prefix)))

    def read(self, path: str, *, as_typed: bool = False) -> str:
        """With `as_typed`, an uploaded CSV keeps its title and its separator."""
        if upload := self._uploads.get(_relative(path)):
            contents = self.library.contents(upload[0])
            return (contents.as_typed() if as_typed else None) or contents.text(upload[1])
        if (text := self.storage.read("file", _relative(path))) is None:
            names = ", ".join(self.names()[:_NAMES_IN_AN_ERROR])
            raise ToolError(f"there is no file {path}" + (f"; there are: {names}" if names else ""))
        return text

    def is_upload(self, path: str) -> bool:
        return _relative(path) in self._uploads

    def written_as(self, path: str) -> str:
        """The name under which code has stored the file at this path, or "" if a document has that name."""
        wanted = _relative(path)
        is_posted = self.is_upload(path) or any(each.name == wanted for each in self._posted)
        return wanted if not is_posted and self.storage.read("file", wanted) is not None else ""

    def read_for_code(self, path: str) -> str | Download:
        if upload := self._uploads.get(_relative(path)):
            self.documents_read.add(upload[0])
            return Download(self.library.url_of_contents(upload[0]), file_entry(upload[1]))
        return self.read(path)

    def write(self, path: str, text: str | None) -> None:
        """None removes the file."""
        if _relative(path) in self._uploads:
            raise ToolError(f"{path} is an upload, which code cannot change; use another name")
        self.storage.write("file", _relative(path), text)

    def original(self, path: str) -> bytes | None:
        """A document as it was uploaded, if code sees it under another name, as it does a PDF or a workbook."""
        wanted = _relative(path)
        by_place = {f"{self.library.place_of(e)}/{e.name}": e for e in self._posted if wanted.endswith(e.name)}
        found = [e for e in self._posted if e.name == wanted] or [e for path, e in by_place.items() if path == wanted]
        if len(found) > 1 and len(by_place) > 1:
            raise ToolError(f"several chats have {wanted}; name one of: {', '.join(by_place)}")
        return self.library.original(found[0]) if found and found[0].name not in found[0].files else None

    @property
    def _posted(self) -> list[Document]:
        return [each for each in self._documents if not each.is_made]

    @cached_property
    def _documents(self) -> list[Document]:
        return self.library.visible(self.context.audience, self.context.conversation.room)

    @cached_property
    def _uploads(self) -> dict[str, tuple[Document, int]]:
        return upload_paths(self.library, self._documents)


def _relative(path: str) -> str:
    """A path is only a name. `/a`, `./a` and `a` are the same one."""
    return "" if path == "." else path.removeprefix("./").lstrip("/")
