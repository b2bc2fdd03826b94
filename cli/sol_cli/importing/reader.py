"""Finds an export, and picks the reader for it."""

from contextlib import AbstractContextManager
from pathlib import Path

from sol.domain.errors import OperatorError
from sol_cli.importing.chats import ExportedChat, Request
from sol_cli.importing.telegram import export as telegram

_AS_JSON = 'export again from Telegram Desktop with the format "Machine-readable JSON"'


def locate(path: Path) -> Path:
    """The JSON file of an export, given that or its folder."""
    try:
        if path.is_dir():
            names = ("result.json", "messages.html", "export_results.html")
            if not (found := next((path / name for name in names if (path / name).is_file()), None)):
                raise OperatorError(f"{path} holds no result.json; name the export's own folder, or its JSON file")
            path = found
        with path.open("rb") as file:
            if not file.seekable():
                raise OperatorError(f"{path} is not a regular file; save the export to one first")
            start = file.read(256).removeprefix(b"\xef\xbb\xbf").lstrip()
    except OSError as error:
        raise OperatorError(f"cannot read {path}: {error.strerror}") from None
    if start.startswith(b"<"):
        raise OperatorError(f"{path} is an HTML export; {_AS_JSON}")
    if start.startswith(b"PK"):
        raise OperatorError(f"{path} is a zip archive; unpack it and import the result.json inside")
    if not path.stat().st_size:
        raise OperatorError(f"{path} is empty; {_AS_JSON}")
    return path


def read_chats(request: Request) -> AbstractContextManager[list[ExportedChat]]:
    """Read and check all of an export that `locate` has found."""
    return telegram.read(request)
