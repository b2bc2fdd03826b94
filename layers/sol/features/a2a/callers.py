"""The outside agents that may call: their ids, their tokens and their rate limits."""

import hashlib
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from sol.aws import keys
from sol.aws.table import Table
from sol.channels.native_ids import NativeIds
from sol.config.a2a import A2aSettings, CallerSettings, caller_secret
from sol.config.settings import Settings
from sol.conversation.access import Outsiders
from sol.conversation.aliases import Aliases
from sol.domain.clock import HOUR, MINUTE
from sol.domain.messages import Speaker

CHANNEL = "A2A"
_PREFIX = "caller/"


@dataclass(frozen=True)
class Caller:
    name: str
    id: int
    """Also its room."""
    settings: CallerSettings

    @property
    def speaker(self) -> Speaker:
        """It is a bot, so it has no authority and gets no tool that acts for a person."""
        return Speaker(f"{self.name} (outside agent)", self.id, is_bot=True)


class Callers(Outsiders):
    def __init__(self, settings: A2aSettings, native_ids: NativeIds) -> None:
        self._settings = settings.callers
        self._native_ids = native_ids

    def named(self, name: str) -> Caller | None:
        if name not in self._settings:
            return None
        return Caller(name, self._native_ids.number(CHANNEL, _PREFIX + name), self._settings[name])

    def with_id(self, number: int) -> Caller | None:
        channel, native_id = self._native_ids.native(number) or ("", "")
        name = native_id.removeprefix(_PREFIX)
        return Caller(name, number, self._settings[name]) if channel == CHANNEL and name in self._settings else None

    def chats_of(self, number: int) -> tuple[int, ...] | None:
        caller = self.with_id(number)
        return _numbers(caller.settings.chats) if caller else None

    def name_of(self, number: int) -> str | None:
        return caller.speaker.name if (caller := self.with_id(number)) else None

    def budget_share_of(self, number: int) -> float | None:
        return caller.settings.budget_share if (caller := self.with_id(number)) else None


@dataclass(frozen=True)
class CallerTokens:
    """Hashes of the callers' tokens, so that the function that faces the internet can read no secret."""

    names: Mapping[str, str]
    """By hash."""
    published_at: float

    @classmethod
    def read(cls, work: Table) -> "CallerTokens":
        item = work.get(keys.CALLER_TOKENS) or {}
        return cls(item.get("names", {}), item.get("at", 0))

    def owner_of(self, token: str) -> str:
        return self.names.get(_hash(token), "")


def publish_tokens(work: Table, settings: Settings, secrets: Mapping[str, str], now: float) -> None:
    """Without callers nothing is written: a token counts only while the config names its owner."""
    if settings.a2a.callers:
        names = {_hash(token): name for name, token in usable_tokens(settings, secrets).items()}
        work.put(keys.CALLER_TOKENS, {"names": names, "at": now})


def usable_tokens(settings: Settings, secrets: Mapping[str, str]) -> dict[str, str]:
    """By caller. A token that two share is of no use, since it does not say who is calling."""
    tokens = {name: token for name in settings.a2a.callers if (token := secrets.get(caller_secret(name)))}
    uses = Counter(tokens.values())
    return {name: token for name, token in tokens.items() if uses[token] == 1}


def caller_faults(settings: Settings, secrets: Mapping[str, str], aliases: Aliases) -> list[str]:
    """What the operator must mend before each caller gets what its config says."""
    faults, usable = [], usable_tokens(settings, secrets)
    for name, caller in settings.a2a.callers.items():
        if name not in usable:
            faults.append(f"a2a.callers.{name} needs a token of its own in SOL_SECRET_{caller_secret(name).upper()}")
        chats = _numbers(caller.chats)
        if chats != caller.chats or (
            chats and aliases.current_ids(chats).keys() - aliases.current_ids(settings.access.chats)
        ):
            faults.append(f"a2a.callers.{name}: add its chats to access.chats")
    return faults


def seconds_until_allowed(work: Table, caller: Caller, now: float) -> int:
    """Count a request. Returns 0 if it is within the caller's limit for this minute."""
    minute, second = divmod(int(now), MINUTE)
    counted = work.update(keys.caller_rate(caller.name, minute), {"expires": int(now + HOUR)}, add={"requests": 1})
    return 0 if counted["requests"] <= caller.settings.requests_per_minute else MINUTE - second


def _hash(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def _numbers(chats: tuple[int | str, ...]) -> tuple[int, ...]:
    """An id that has got no number belongs to a channel that is not set up."""
    return tuple(each for each in chats if isinstance(each, int))
