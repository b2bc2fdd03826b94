"""Who is in each room, and what they are called there. What a room has not been told stays out of its roster."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

from boto3.dynamodb.conditions import Attr

from sol.aws import keys, kinds
from sol.aws.table import ArchiveTable, ConditionFailed, Item
from sol.conversation.directory import Directory
from sol.domain.audience import Audience
from sol.domain.messages import Speaker

_ID = re.compile(r"(?:^|#|id=)([1-9][0-9]{0,17})\)?$")


class UnknownPerson(Exception):
    """A name fits nobody, or several people. The message says which."""


@dataclass(frozen=True)
class Person:
    id: int
    name: str
    handle: str = ""
    nicknames: tuple[str, ...] = ()
    zone: str = ""
    seen_at: int = 0
    """Roughly when they last spoke."""
    left: bool = False

    @classmethod
    def of(cls, item: Item) -> "Person":
        return cls(
            int(item["sk"].partition("#")[0]),
            item["name"],
            item.get("handle", ""),
            (item["nickname"],) if "nickname" in item else (),
            item.get("zone", ""),
            item.get("at", 0),
            item.get("left", False),
        )

    @property
    def speaker(self) -> Speaker:
        return Speaker(self.name, self.id)

    @property
    def names(self) -> set[str]:
        """Everything that they are called in full, in lower case."""
        return {each.casefold() for each in (self.name, self.handle.removeprefix("@"), *self.nicknames) if each}

    def is_named_in(self, text: str) -> bool:
        words = {*self.names, *self.name.casefold().split()}
        text = text.casefold()
        # Only Latin letters and digits count as a word going on, since other scripts may have no spaces.
        return any(
            re.search(rf"(?<![a-z0-9]){re.escape(word)}(?![a-z0-9])", text)
            for word in words
            if len(word) > 1 and word in text
        )


@dataclass(frozen=True)
class Roster:
    archive: ArchiveTable

    def note_speaker(self, room: int, speaker: Speaker, handle: str, at: int) -> None:
        """Store what a live message says of its sender, or a join of the newcomer."""
        assert speaker.id
        fields = {"name": speaker.name, "handle": handle or None, "at": at, "people": [speaker.id], "left": None}
        self.archive.update(keys.roster_entry(room, speaker.id), fields)

    def set_left(self, room: int, person: int, *, left: bool) -> None:
        with suppress(ConditionFailed):
            self.archive.update(keys.roster_entry(room, person), {"left": left or None}, when=Attr("pk").exists())

    def note_past_speaker(self, room: int, speaker: Speaker, at: int) -> None:
        """List the sender of an imported message, unless they are listed. An export has the exporter's names."""
        assert speaker.id
        entry = {"name": speaker.name, "at": at, "people": [speaker.id]}
        self.archive.update(keys.roster_entry(room, speaker.id), defaults=entry)

    def add_nickname(self, room: int, person: Person, nickname: str, told_by: int) -> None:
        """A nickname is an item of its own, so that it is erased with whoever told it."""
        fields = {"name": person.name, "nickname": nickname, "people": sorted({person.id, told_by})}
        self.archive.put(keys.nickname(room, person.id, nickname), fields)

    def remove_nickname(self, room: int, person: int, nickname: str) -> None:
        self.archive.delete(keys.nickname(room, person, nickname))

    def set_zone(self, room: int, person: int, zone: str) -> None:
        """Show a time zone in the room where it was told. Other rooms lose the old one, and do not learn the new."""
        for other in {room, *self._shared_rooms(person)}:
            with suppress(ConditionFailed):
                fields = {"zone": zone if other == room else None}
                self.archive.update(keys.roster_entry(other, person), fields, when=Attr("pk").exists())

    def remove(self, room: int, person: int) -> None:
        self.archive.delete(keys.roster_entry(room, person))

    def of_room(self, audience: Audience, room: int, limit: int | None = None) -> list[Person]:
        if room not in audience:
            raise PermissionError(f"room {room} is outside the audience")
        return merged(
            map(Person.of, islice(self.archive.query(kinds.ROSTER.partition(room), page=limit or 1000), limit))
        )

    def person(self, room: int, person: int) -> Person | None:
        """Without their nicknames."""
        item = self.archive.get(keys.roster_entry(room, person))
        return Person.of(item) if item else None

    def rooms_by_last_seen(self, person: int, rooms: Iterable[int]) -> list[int]:
        """Those of these rooms that list the person. The one where they spoke last comes first."""
        entries = self.archive.get_many(keys.roster_entry(room, person) for room in rooms)
        return [keys.room_of(key) for key in sorted(entries, key=lambda key: (-entries[key].get("at", 0), key))]

    def leavers(self, audience: Audience) -> set[tuple[int, int]]:
        """Each room and person, where they have left it."""
        return {(room, each.id) for room in audience.rooms for each in self.of_room(audience, room) if each.left}

    def speaker(self, room: int, person: int) -> Speaker | None:
        item = self.archive.get(keys.roster_entry(room, person))
        return Speaker(item["name"], person) if item else None

    def everyone(self, audience: Audience) -> list[Person]:
        return merged(person for room in audience.rooms for person in self.of_room(audience, room))

    def names(self, people: Iterable[int]) -> dict[int, str]:
        """Each known person's latest name in any room. This is for operators and admins, not for prompts."""
        people = list(people)
        groups = self._shared_rooms(0) if people else ()
        wanted = [keys.roster_entry(room, person) for person in people for room in (person, *groups)]
        items = sorted(self.archive.get_many(wanted).values(), key=lambda item: item["at"])
        return {int(item["sk"]): "".join(filter(str.isprintable, item["name"])) for item in items}

    def _shared_rooms(self, person: int) -> set[int]:
        """All groups, and this person's own room."""
        rooms = {entry.conversation.room for entry in Directory(self.archive).entries()}
        return {room for room in rooms if room < 0 or room == person}


def merged(entries: Iterable[Person]) -> list[Person]:
    """One entry for each person, with their latest name. Those who spoke last come first."""
    people: dict[int, Person] = {}
    for entry in sorted(entries, key=lambda each: each.seen_at, reverse=True):
        known = people.get(entry.id, entry)
        nicknames = tuple(dict.fromkeys([*known.nicknames, *entry.nicknames]))
        people[entry.id] = replace(
            known, handle=known.handle or entry.handle, nicknames=nicknames, zone=known.zone or entry.zone
        )
    return list(people.values())


def id_in(text: str) -> int | None:
    """The id in `501`, `#501`, `Ana #501` or a mention."""
    return int(found[1]) if (found := _ID.search(text.strip(" `'\""))) else None


def find_person(people: Sequence[Person], text: str) -> Person:
    """The one person with this id, handle, name, nickname or part of a name. Raises UnknownPerson."""
    wanted = " ".join(text.strip(" `'\"").casefold().split())
    if person_id := id_in(wanted):
        matches = [each for each in people if each.id == person_id]
    elif not (matches := [each for each in people if wanted and each.handle.casefold() == wanted]):
        name = wanted.removeprefix("@")
        matches = [each for each in people if name in each.names or name in each.name.casefold().split()]
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise UnknownPerson(f"that could be {' or '.join(each.speaker.label for each in matches[:10])}; give the #id")
    known = ", ".join(each.speaker.label for each in people[:30]) or "nobody yet"
    raise UnknownPerson(f"nobody of that name has spoken here; i know {known}")
