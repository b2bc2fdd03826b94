"""How the team's records are written for people: in lists, with links and buttons. Pure."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date, datetime

from sol.conversation.wording import Link, format_day, plain_name, plain_text
from sol.features.team.dates import split_deadline
from sol.features.team.records import WORK, TeamRecord

WITH_ALL_BUTTONS = 3
"""A longer list has only a button "Done" for each item."""
ONLY = "only"
"""Ends the command of a button whose message has one item. Its buttons go once that has been dealt with."""
USAGE = "`/todo done ID`, `/todo move ID DAY` and `/todo drop ID` change one."
_CHANGES = {"Done": "done", "New date": "move", "Drop": "drop"}


@dataclass(frozen=True)
class ListView:
    """A list as it is shown in one chat."""

    room: int
    now: datetime
    link: Link
    has_buttons: bool
    leavers: Collection[tuple[int, int]] = ()
    """Each room and person, where they have left it."""

    def work(self, records: Sequence[TeamRecord], *, with_owner: bool = True, start: int = 1) -> list[str]:
        """A row for each commitment or question, with the number that its buttons have or else its id."""
        marks = (f"{n}." if self.has_buttons else f"- `{each.id}`" for n, each in enumerate(records, start))
        return [f"{mark} {self.item(each, with_owner=with_owner)}" for mark, each in zip(marks, records, strict=True)]

    def item(self, record: TeamRecord, *, with_owner: bool = True) -> str:
        """It names the owner and the day once each, although its text may have both."""
        text, owner = task_of(record, self.now), self.owner(record) if with_owner else ""
        if record.kind == "question":
            on = f" on {owner}" if owner else ""
            who = f"{plain_name(record.asker.name)} waits{on}" if record.asker and record.status == "open" else owner
        else:
            who = "" if _names_owner(text, record) and not self.has_left(record) else owner
        details = [f"{who}: {plain_text(text)}" if who else plain_text(text), self._state(record), self._place(record)]
        return " · ".join(filter(None, details)) + (f" [↗]({url})" if (url := self.link(record.address)) else "")

    def settled(self, record: TeamRecord, by: str = "") -> str:
        """A decision, an owner or an absence, with the day on which it was settled and `by` whom."""
        day = format_day(record.at, self.now.tzinfo)
        source = [by, self._place(record), f"[{day}]({url})" if (url := self.link(record.address)) else day]
        is_named = not record.owner or record.kind == "decision" or _names_owner(record.text, record)
        text = record.text if not record.due else split_deadline(record.text, self.now, record.due)[0]
        parts = [
            plain_text(text),
            self.owner(record) if self.has_left(record) or not is_named else "",
            self._state(record),
        ]
        return f"{' · '.join(filter(None, parts))} ({', '.join(filter(None, source))})"

    def buttons(self, records: Sequence[TeamRecord]) -> dict[str, str]:
        """For the open ones of a list that `work` has numbered."""
        if not self.has_buttons:
            return {}
        if len(records) == 1:
            return {label: f"/todo {verb} {records[0].id} {ONLY}" for label, verb in _CHANGES.items()}
        changes = _CHANGES if len(records) <= WITH_ALL_BUTTONS else {"Done": "done"}
        numbered = enumerate(records, 1)
        return {f"{label} {n}": f"/todo {verb} {each.id}" for n, each in numbered for label, verb in changes.items()}

    def owner(self, record: TeamRecord) -> str:
        return plain_name(record.owner.name) + (" (has left)" if self.has_left(record) else "") if record.owner else ""

    def has_left(self, record: TeamRecord) -> bool:
        return record.owner is not None and (record.room, record.owner.id) in self.leavers

    def _place(self, record: TeamRecord) -> str:
        return "" if record.room == self.room else plain_name(record.place or "a group")

    def _state(self, record: TeamRecord) -> str:
        today, said = self.now.date(), format_day(record.at, self.now.tzinfo)
        if record.status != "open":
            return f"{record.status} {said}" if record.kind in WORK else "withdrawn"
        if not record.due:
            return f"since {said}" if record.kind == "question" else ""
        if record.kind in WORK:
            return (
                "due today"
                if record.due == today
                else f"{'**overdue** since' if record.due < today else 'due'} {day_name(record.due)}"
            )
        if record.starts == record.due and record.due >= today:
            return f"on {day_name(record.due)}"
        first = f"from {day_name(record.starts)} " if record.starts and record.starts > today else ""
        return f"{first}{'ended' if record.has_ended(today) else 'until'} {day_name(record.due)}"


def task_of(record: TeamRecord, now: datetime) -> str:
    """A commitment's text without "Ben will" at its start, and without a deadline at its end, which may have moved."""
    text = split_deadline(record.text, now, record.due)[0] if record.due else record.text
    if record.kind == "commitment" and record.owner:
        names = "|".join(map(re.escape, (record.owner.name, *record.owner.name.split()[:1], "I")))
        verbs = "will|must|is to|has to|needs to|is going to|(?:has )?promised to|promises to|to"
        text = re.sub(rf"^(?:{names})(?::|['’]ll| (?:{verbs})) +(?=\S)", "", text)
    return text.rstrip(".")


def day_name(day: date) -> str:
    return f"{day:%a %Y-%m-%d}"


def most_urgent_first(records: Sequence[TeamRecord]) -> list[TeamRecord]:
    return sorted(records, key=lambda each: (each.due or date.max, each.at))


def cut_short(rows: Sequence[str], total: int, hint: str, *, or_more: bool = False) -> str:
    rest = f"\nand {'over ' * or_more}{total - len(rows)} more. {hint}."
    return "\n".join([*rows, *([rest] if total > len(rows) else [])])


def _names_owner(text: str, record: TeamRecord) -> bool:
    names = (record.owner.name, *record.owner.name.split()[:1]) if record.owner else ()
    return any(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text) for name in names)
