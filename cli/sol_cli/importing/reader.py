"""Finds an export, and picks the reader for it."""

from contextlib import AbstractContextManager
from pathlib import Path

from sol.domain.errors import OperatorError
from sol_cli.importing.chats import ExportedChat, Request
from sol_cli.importing.slack import export as slack
from sol_cli.importing.slack.files import CHAT_LISTS, is_export_folder
from sol_cli.importing.telegram import export as telegram

_AS_JSON = 'export again from Telegram Desktop with the format "Machine-readable JSON"'


def locate(path: Path) -> Path:
    """Telegram's JSON file, given that or its folder; or Slack's ZIP or folder."""
    try:
        if path.is_file() and path.name in CHAT_LISTS:
            return path.parent
        if path.is_dir():
            names = ("result.json", "messages.html", "export_results.html")
            if found := next((path / name for name in names if (path / name).is_file()), None):
                path = found
            elif is_export_folder(path):
                return path
            else:
                raise OperatorError(
                    f"{path} holds no result.json from Telegram and no channels.json from Slack; "
                    "name the export's own folder, or its JSON or ZIP file"
                )
        with path.open("rb") as file:
            if not file.seekable():
                raise OperatorError(f"{path} is not a regular file; save the export to one first")
            start = file.read(256).removeprefix(b"\xef\xbb\xbf").lstrip()
    except OSError as error:
        raise OperatorError(f"cannot read {path}: {error.strerror}") from None
    if start.startswith(b"<"):
        raise OperatorError(f"{path} is an HTML export; {_AS_JSON}")
    if not path.stat().st_size:
        raise OperatorError(f"{path} is empty; {_AS_JSON}")
    return path


def read_chats(request: Request) -> AbstractContextManager[list[ExportedChat]]:
    """Read and check all of an export that `locate` has found."""
    return slack.read(request) if request.path.is_dir() or _is_zip(request.path) else telegram.read(request)


def _is_zip(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"PK"
