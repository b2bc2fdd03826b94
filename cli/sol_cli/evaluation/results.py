"""What a run measured, and what it and a month of use cost. Pure."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import get_args

from sol.budget.account import MICROS
from sol.config.settings import Role
from sol.models.catalog import Catalog
from sol.models.metering import ModelCall
from sol.models.prices import Use, cost
from sol_cli import bill
from sol_cli.evaluation.case import Case, CaseRole
from sol_cli.evaluation.day import A_DAY
from sol_cli.evaluation.grading import Outcome

MODEL_ROLES: dict[CaseRole, Role] = {"chat": "chat", "judge": "judge", "record": "memory", "facts": "memory"}
_TYPICAL: dict[Role, Use] = {"chat": Use(4000, 200), "judge": Use(800, 50), "memory": Use(1500, 200)}
"""What a case uses of each role's model, erring high."""


@dataclass(frozen=True)
class CaseResult:
    case: Case
    outcome: Outcome
    faults: Sequence[str]
    calls: Sequence[ModelCall]

    @property
    def own_calls(self) -> list[ModelCall]:
        """The calls of the role under test. A case for the judge, for example, may also lead to an answer."""
        role = MODEL_ROLES[self.case.role]
        return [each for each in self.calls if (each.role if each.role in _TYPICAL else "chat") == role]


@dataclass(frozen=True)
class RoleScore:
    role: CaseRole
    passed: int
    cases: int
    seconds: float
    """This and the tokens are means for one case."""
    input_tokens: float
    output_tokens: float
    month_usd: float

    @property
    def percent(self) -> float:
        return 100 * self.passed / self.cases


def scores(results: Sequence[CaseResult]) -> list[RoleScore]:
    def score(role: CaseRole, some: Sequence[CaseResult]) -> RoleScore:
        calls, count = [call for each in some for call in each.own_calls], len(some)
        return RoleScore(
            role,
            passed=sum(not each.faults for each in some),
            cases=count,
            seconds=sum(each.seconds for each in calls) / count,
            input_tokens=sum(each.use.input_tokens for each in calls) / count,
            output_tokens=sum(each.use.output_tokens for each in calls) / count,
            month_usd=cost_of(calls) * (A_DAY[role].calls * bill.DAYS_A_MONTH / count),
        )

    by_role = {role: [each for each in results if each.case.role == role] for role in get_args(CaseRole)}
    return [score(role, some) for role, some in by_role.items() if some]


def cost_of(calls: Iterable[ModelCall]) -> float:
    """In dollars."""
    return sum(cost(each.model, each.use) for each in calls) / MICROS


def estimate(cases: Sequence[Case], catalog: Catalog) -> float:
    """What a run will cost in dollars, if each role's first model answers."""
    persona = next(iter(catalog.settings.personas))
    needed = Counter(MODEL_ROLES[case.role] for case in cases)
    needed["chat"] += sum(case.role in ("judge", "facts") for case in cases)
    typical = {role: ModelCall(role, catalog.chain(role, persona)[0], {}, {}, _TYPICAL[role], 0) for role in needed}
    return sum((cost_of([typical[role]]) * count for role, count in needed.items()))
