"""Removes a person's words from a conversation's inbox entries and steps."""

import json
from collections.abc import Callable

from sol.aws import kinds
from sol.aws.table import Item, Key, Table
from sol.conversation.erasures import RecentErasures
from sol.conversation.wording import texts_in
from sol.domain.ids import Conversation
from sol.inbox.inbox import DONE, FAILED, PENDING, moment_of
from sol.inbox.steps import ASIDE
from sol.inbox.worker import FAILURE


def erase_from_inbox(work: Table, conversation: Conversation, person: int, erased: RecentErasures) -> None:
    """Discard the person's unfinished entries: a retry would store their words again, and a dead letter keeps them."""
    entries = _entries(work, conversation)
    for item in entries.values():
        is_earlier = item["state"] != DONE and erased.asked_by([person], moment_of(item))
        event = json.loads(item["event"]) if is_earlier else {}
        quote = (event.get("quote") or {}) if item["state"] == FAILED else {}
        speakers = [each["speaker"]["id"] for each in (event, quote) if "speaker" in each]
        if person in (*speakers, *event.get("askers", ())):
            item |= _discard(work, item)
    _erase_steps(work, conversation, entries)


def erase_from_ended_turns(work: Table, conversation: Conversation, holds_the_words: Callable[[str], bool]) -> None:
    """Discard the dead letters, and the steps of ended turns, if any of them holds words that were taken back."""
    for item in _entries(work, conversation).values():
        if item["state"] == FAILED and holds_the_words(texts_in(json.loads(item["event"]))):
            _discard(work, item)
    erase_from_steps(work, conversation, holds_the_words)


def erase_from_steps(work: Table, conversation: Conversation, holds_the_words: Callable[[str], bool]) -> None:
    """Discard the steps of a conversation's ended turns, if any step holds words that were taken back."""
    steps = work.query(kinds.STEPS.partition(conversation.key))
    if any(holds_the_words(texts_in(json.loads(step["value"]))) for step in steps):
        _erase_steps(work, conversation, _entries(work, conversation))


def _entries(work: Table, conversation: Conversation) -> dict[str, Item]:
    return {item["sk"]: item for item in work.query(kinds.INBOX.partition(conversation.key))}


def _erase_steps(work: Table, conversation: Conversation, entries: dict[str, Item]) -> None:
    """Delete the steps of everyone's ended turns, since any tool result or answer may hold the person's words."""
    running = tuple(f"{entry}#" for entry, item in entries.items() if item["state"] == PENDING)
    found = work.query(kinds.STEPS.partition(conversation.key), end=f"{max(entries, default='')}$")
    steps = [Key.of(step) for step in found if not step["sk"].startswith(running)]
    for entry, item in entries.items():
        own = (step.sk.removeprefix(f"{entry}#") for step in steps if step.sk.startswith(f"{entry}#"))
        # Without its steps, a replay would run its tools and send its answer again, so it must not be replayed.
        if item["state"] == FAILED and any(not name.startswith((ASIDE, FAILURE.name)) for name in own):
            for each in entries.keys() & {entry, *item.get("burst", ())}:
                _discard(work, entries[each])
    work.write_many(deletes=steps)


def _discard(work: Table, entry: Item) -> Item:
    return work.update(Key.of(entry), {"state": DONE, "event": None})
