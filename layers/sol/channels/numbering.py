"""Gives the config the form in which the functions use it, with Sol's numbers for a channel's own ids."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from sol.config.settings import Config, Settings


def with_numbers(
    config: Config, lists: Mapping[str, Iterable[str]], is_ours: Callable[[str], bool], number: Callable[[str], int]
) -> Config:
    """Add `lists` to the keys of `[access]` that have their names, and number this channel's chats elsewhere."""
    tables: dict[str, Any] = config.settings.model_dump()
    for name, listed in lists.items():
        tables["access"][name] = list(dict.fromkeys([*tables["access"][name], *map(number, listed)]))
    for posting in (*tables["hooks"].values(), *tables["autopilot"]["jobs"].values(), tables["autopilot"]["heartbeat"]):
        if posting["written_chat"] and is_ours(posting["written_chat"]):
            posting["chat"] = number(posting["written_chat"])

    def numbered(chat: int | str) -> int | str:
        return number(chat) if isinstance(chat, str) and is_ours(chat) else chat

    for table in (tables["tools"]["cloudwatch"], *tables["a2a"]["callers"].values()):
        table["chats"] = list(map(numbered, table["chats"]))
    tables["speech"]["chats"] = {numbered(chat): rules for chat, rules in tables["speech"]["chats"].items()}
    return config.model_copy(update={"settings": Settings.model_validate(tables)})
