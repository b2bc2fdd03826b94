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
    "chat": DailyUse(104, 272_500, 8800),
    "judge": DailyUse(108, 60_000, 2600),
    "facts": DailyUse(47, 30_900, 4000),
    "record": DailyUse(22, 32_400, 300),
    "summary": DailyUse(12, 18_800, 1000),
    "embed": DailyUse(463, 28_400, 0),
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
