"""Types that the config's tables share."""

import re
from datetime import time
from importlib.resources import files
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict


def _zone(name: str) -> str:
    # available_timezones() would open 600 files at each cold start.
    known = {zone.lower(): zone for zone in files("tzdata").joinpath("zones").read_text(encoding="ascii").split()}
    if name.lower() not in known:
        raise ValueError('use an IANA time zone name, such as "Europe/Lisbon"')
    return known[name.lower()]


def _name(name: str) -> str:
    if not (name.isascii() and name.replace("_", "").isalnum() and name[0].isalpha() and len(name) <= 32):
        raise ValueError("use up to 32 letters, digits and underscores, starting with a letter")
    return name.lower()


def _model(name: str) -> str:
    provider, _, model = name.strip().partition("/")
    if not (provider and model):
        raise ValueError('write a model as "provider/model"')
    return f"{provider.lower()}/{model}"


def _embedder(name: str) -> str:
    return name.lower() if name.lower() in ("embedded", "none") else _model(name)


def _transcriber(name: str) -> str:
    return "none" if name.lower() == "none" else _model(name)


def _url(url: str) -> str:
    if not url.lower().startswith(("http://", "https://")):
        raise ValueError("start the address with http:// or https://")
    return url.rstrip("/")


def _person(user_id: int) -> int:
    if user_id <= 0:
        raise ValueError("a person's id is positive; groups go under access.chats")
    return user_id


def _group(chat_id: int) -> int:
    if chat_id >= 0:
        raise ValueError("a group's id is negative; keep its minus sign")
    return chat_id


def _written_chat(written: str) -> str:
    if not re.fullmatch(r"[UWCG][A-Z0-9]{2,30}|[!@][!-~]{1,254}", written := written.strip()):
        raise ValueError("give a chat's id: a number, or its id on Slack or Matrix")
    return written


def _time_of_day(value: Any) -> Any:
    if not isinstance(value, str):
        return time(4) if value is True else value
    try:
        return time.fromisoformat(value.zfill(5))
    except ValueError:
        raise ValueError('use a time such as "04:00", or false') from None


def _lowercase(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str | int) else value


AnyCase = BeforeValidator(_lowercase)
OneOrMany = BeforeValidator(_listed)
Name = Annotated[str, AfterValidator(_name)]
Url = Annotated[str, AfterValidator(_url)]
Chain = Annotated[tuple[Annotated[str, AfterValidator(_model)], ...], OneOrMany]
People = Annotated[tuple[Annotated[int, AfterValidator(_person)], ...], OneOrMany]
Group = Annotated[int, AfterValidator(_group)]
Groups = Annotated[tuple[Group, ...], OneOrMany]
WrittenChat = Annotated[str, AfterValidator(_written_chat)]
"""A chat's id on Slack or Matrix. It is replaced by Sol's number when the config is published."""
Zone = Annotated[str, AfterValidator(_zone)]
ModelName = Annotated[str, AfterValidator(_model)]
EmbedderName = Annotated[str, AfterValidator(_embedder)]
TranscriberName = Annotated[str, AfterValidator(_transcriber)]
TimeOfDay = BeforeValidator(_time_of_day)
Texts = Annotated[tuple[str, ...], OneOrMany]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)
