"""The results of finished steps, stored so that a retry neither pays for one again nor repeats its effect."""

import json
import threading
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, Generic, TypeVar

from pydantic import TypeAdapter

T = TypeVar("T")

ASIDE = "aside."
"""Starts the name of a step that is no part of the answer, so its batch can still be split and retried singly."""


@dataclass(frozen=True)
class Step(Generic[T]):
    """The name under which a step's result is stored, and the result's type."""

    name: str
    type: type[T]


class StepLog:
    """The steps of one claim, or of one research agent."""

    def __init__(
        self, name: str, stored: Mapping[str, str], save: Callable[[Mapping[str, str]], None], *, last_attempt: bool
    ) -> None:
        """`stored` has the JSON of earlier attempts' steps by name, and `save` stores more, at once or in order."""
        self.name = name
        """Unique, and the same in every attempt."""
        self.last_attempt = last_attempt
        self._stored = dict(stored)
        self._save = save
        self._unsaved: dict[str, str] = {}
        self._saving = threading.Lock()

    @property
    def names(self) -> list[str]:
        return list(self._stored)

    def __contains__(self, step: Step[Any]) -> bool:
        return step.name in self._stored

    def get(self, step: Step[T]) -> T | None:
        return self._read(step) if step in self else None

    def put(self, step: Step[T], value: T) -> None:
        with self._saving:
            steps = self._unsaved | {step.name: _to_json(step, value)}
            self._save(steps)
            self._stored |= steps
            self._unsaved.clear()

    def put_with_next(self, step: Step[T], value: T) -> None:
        """Store this in the same write as the next step, for a value that only says something about later steps."""
        with self._saving:
            self._unsaved[step.name] = _to_json(step, value)

    async def once(self, step: Step[T], work: Callable[[], Awaitable[T]]) -> T:
        """Do `work` and store its result, unless an earlier attempt has."""
        if step not in self:
            self.put(step, await work())
        return self._read(step)

    def forget(self, names: Iterable[str]) -> None:
        """Call after these steps have been deleted from the table."""
        for name in names:
            self._stored.pop(name, None)
            self._unsaved.pop(name, None)

    def _read(self, step: Step[T]) -> T:
        value: T = _adapter(step.type).validate_python(json.loads(self._stored[step.name]))
        return value


def _to_json(step: Step[T], value: T) -> str:
    plain = _adapter(step.type).dump_python(value, mode="json", by_alias=True, exclude_none=True)
    return json.dumps(plain, ensure_ascii=False)


def is_underway(names: Iterable[str]) -> bool:
    """Whether these steps have paid for or shown any part of an answer."""
    return any(not name.startswith(ASIDE) for name in names)


_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)
