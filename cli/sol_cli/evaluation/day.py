"""What ten people use of the models in a day. `python -m benchmarks.speed model_calls` counts it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from sol.config.settings import Role


@dataclass(frozen=True)
class DailyUse:
    """The totals of one job's calls."""

    calls: int
    input_tokens: int
    output_tokens: int


MESSAGES = 300
"""Of these, a third are for Sol."""

A_DAY: Mapping[str, DailyUse] = {
    "chat": DailyUse(104, 295_800, 8500),
    "judge": DailyUse(108, 77_000, 2600),
    "facts": DailyUse(47, 30_600, 4100),
    "record": DailyUse(30, 48_300, 300),
    "summary": DailyUse(12, 21_900, 1100),
    "embed": DailyUse(464, 38_600, 0),
}
"""No answer calls a tool, and nothing is recalled from earlier days, so an older team's `chat` reads more."""

MODEL_ROLES: Mapping[str, Role | Literal["embed"]] = {
    "chat": "chat",
    "judge": "judge",
    "facts": "memory",
    "record": "memory",
    "summary": "memory",
    "embed": "embed",
}
"""Whose model does each job."""
