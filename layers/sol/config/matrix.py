"""The `[matrix]` table of `sol.toml`."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field

from sol.config.fields import OneOrMany, Section, Url


def _user(user: str) -> str:
    """Its letter case is kept, since older accounts may have capitals, and ids are compared exactly."""
    if not re.fullmatch(r"@[!-9;-~]+:[!-~]+", user := user.strip()) or len(user) > 255:
        raise ValueError('give a whole Matrix id, such as "@name:example.org"')
    return user


def _room(room: str) -> str:
    if not re.fullmatch(r"![!-~]{1,254}", room := room.strip()):
        raise ValueError('give the room\'s id, which starts with "!": an address with "#" can be moved to another room')
    return room


def _master_key(key: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9+/]{43}", key := "".join(key.split()).rstrip("=")):
        raise ValueError("give the master key as `sol doctor` prints it")
    return key


def is_matrix_id(text: str) -> bool:
    return text.strip().startswith(("!", "@", "#"))


def user_or_room(text: str) -> str:
    return _user(text) if text.strip().startswith("@") else _room(text)


MatrixUser = Annotated[str, AfterValidator(_user)]
_Users = Annotated[tuple[MatrixUser, ...], OneOrMany]
_Rooms = Annotated[tuple[Annotated[str, AfterValidator(_room)], ...], OneOrMany]


class MatrixSettings(Section):
    homeserver: Url | None = Field(None, description="The client API of the personas' homeserver. It turns Matrix on.")
    admins: _Users = Field((), description="Matrix ids of the people who run Sol. They may DM it.")
    users: _Users = Field((), description="Matrix ids of others who may DM it. So may current members of `rooms`.")
    rooms: _Rooms = Field((), description="Ids of the rooms that Sol takes part in.")
    open_rooms: _Rooms = Field((), description="Rooms whose history every other group may draw on.")
    identities: dict[MatrixUser, Annotated[str, AfterValidator(_master_key)]] = Field(
        {}, description="By person, the [master key](matrix.md#whom-sol-believes) to accept in place of the first seen."
    )
