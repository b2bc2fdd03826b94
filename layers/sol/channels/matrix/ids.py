"""Sol's numbers for Matrix's people, rooms and events."""

from sol.channels import numbering
from sol.channels.native_ids import NativeIds
from sol.config.matrix import is_matrix_id
from sol.config.settings import Config

NAME = "Matrix"


class MatrixIds:
    def __init__(self, native_ids: NativeIds) -> None:
        self._ids = native_ids

    def number(self, user_or_room: str) -> int:
        return self._ids.number(NAME, user_or_room, group=user_or_room.startswith("!"))

    def find(self, user_or_room: str) -> int | None:
        """As `number`, but it assigns none."""
        return self._ids.find(NAME, user_or_room)

    def assign(self, room: str, chat_id: int) -> int:
        return self._ids.assign(NAME, room, chat_id)

    def native(self, number: int) -> str:
        """The Matrix id of a person or of a chat's first room, or "" if the number is not Matrix's."""
        channel, native_id = self._ids.native(number) or ("", "")
        return native_id if channel == NAME else ""

    def of_event(self, room: str, event_id: str) -> int:
        return self._ids.number(NAME, f"{room} {event_id}")

    def find_event(self, room: str, event_id: str) -> int | None:
        return self._ids.find(NAME, f"{room} {event_id}")

    def event(self, number: int) -> tuple[str, str]:
        """The room and the id of an event. Both are "" if the number is none's."""
        room, _, event_id = self.native(number).partition(" ")
        return (room, event_id) if event_id else ("", "")


def with_numbers(config: Config, native_ids: NativeIds) -> Config:
    """The config as the functions use it: `[matrix]`'s lists are added to `[access]`, and each `chat` is a number."""
    if not (matrix := config.settings.matrix).homeserver:
        return config
    lists = {"admins": matrix.admins, "users": matrix.users, "chats": matrix.rooms, "open_chats": matrix.open_rooms}
    return numbering.with_numbers(config, lists, is_matrix_id, MatrixIds(native_ids).number)


def password_variable(persona: str) -> str:
    return f"SOL_MATRIX_PASSWORD_{persona.upper()}"
