"""Turns a model's name for a chat, a topic, a person, a time or an item into what the audience may see."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, model_validator

from sol.conversation.directory import Directory
from sol.conversation.history import ALWAYS, Period
from sol.conversation.periods import past_period
from sol.conversation.roster import Person, Roster, UnknownPerson, find_person
from sol.conversation.wording import excerpt
from sol.domain.audience import Audience
from sol.domain.ids import Conversation
from sol.memory.forgetting import bare_id
from sol.search.terms import content_terms
from sol.tools.tool import ToolError

T = TypeVar("T")

_LISTED_TOPICS = 50
_BLANKS = ("", "null", "None", None)
_LISTED = 20


class LenientArguments(BaseModel):
    model_config = ConfigDict(str_strip_whitespace=True, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, given: Any) -> Any:
        """Some models fill in every argument."""
        return {k: v for k, v in given.items() if v not in _BLANKS} if isinstance(given, dict) else given


def rooms_named(audience: Audience, directory: Directory, chat: str | None) -> Audience:
    if not (chat := (chat or "").strip().casefold()):
        return audience
    titles = {room: directory.title(room) or "private" for room in audience.rooms}
    if rooms := frozenset(room for room, title in titles.items() if chat in title.casefold() or chat == str(room)):
        return Audience(rooms)
    raise ToolError(f"no such chat can be searched from here; these can: {', '.join(sorted({*titles.values()}))}")


def conversations_in(
    audience: Audience, directory: Directory, topic: str | None, period: Period = ALWAYS
) -> list[Conversation]:
    """These rooms' conversations that may reach into the period. `topic` picks by a name, a part of one, or an id."""
    rooms = (directory.entries(room, after=period.after, upto=period.upto) for room in sorted(audience.rooms))
    entries = [entry for some in rooms for entry in some]
    if not (topic := (topic or "").strip(" #`'\"").casefold()):
        return [entry.conversation for entry in entries]
    names = {
        entry.conversation: entry.topic_name or str(entry.conversation.topic or "General")
        for entry in entries
        if not entry.conversation.private
    }
    exact = [each for each, name in names.items() if topic in (name.casefold(), str(each.topic))]
    if found := exact or [each for each, name in names.items() if topic in name.casefold()]:
        return found
    known = sorted({*names.values()}, key=lambda name: (name.isdecimal(), name))[:_LISTED_TOPICS]
    raise ToolError(f"no such topic can be read from here; these can: {', '.join(sorted(known)) or 'none'}")


def period_named(argument: str, text: str | None, now: datetime) -> Period:
    """Both ends are open if there is no text, or it is "now"."""
    try:
        return past_period(text, now) if text and text.lower() != "now" else Period()
    except ValueError as error:
        raise ToolError(f"{argument}: {error}") from None


def person_named(audience: Audience, roster: Roster, name: str) -> Person:
    try:
        return find_person(roster.everyone(audience), name)
    except UnknownPerson as error:
        raise ToolError(str(error)) from None


def item_named(name: str, items: Mapping[str, tuple[str, T]], missing: str) -> T:
    """The item with this id or, failing that, the only one whose text has all of these words.

    `items` has each one's kind and text by its id. `missing` is the error if none fits.
    """
    if bare_id(name) in items:
        return items[bare_id(name)][1]
    words = content_terms(name.replace("_", " "))
    is_clear = any(len(word) > 2 for word in words)  # A number may be a place in some list.
    fitting = {id_: each for id_, each in items.items() if is_clear and words <= content_terms(each[0])}
    if len(fitting) == 1:
        return next(iter(fitting.values()))[1]
    if not items:
        raise ToolError(missing)
    rows = [f"- [{id_}] {excerpt(text, name, 120)}" for id_, (text, _) in (fitting or items).items()][:_LISTED]
    problem = "several fit" if fitting else missing
    raise ToolError("\n".join([f"{problem}. If one of these is meant, call again with its id:", *rows]))
