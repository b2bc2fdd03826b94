"""A day's spend: an account for the day, one for each person and one for each task.

A DynamoDB key takes 1,000 KB of writes a second. So no item grows with the team, and a large daily cap is dealt out
over several items.
"""

import random
import threading
import uuid
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from decimal import Decimal
from functools import partial
from zoneinfo import ZoneInfo

from sol.aws import keys
from sol.aws.table import Key, WorkTable
from sol.aws.threads import in_parallel
from sol.budget.account import COUNTER, MICROS, Reservation, SpendAccount
from sol.budget.errors import BudgetBusy, Cap, CapReached
from sol.budget.payer import Payer
from sol.config.settings import Settings
from sol.domain.clock import Clock

BACKGROUND_PERCENT = 80
_ROLE = f"{COUNTER}:role:"
STRIPES = 16
STRIPE = 100 * MICROS
"""The cap is dealt round in these, so that raising it takes nothing from a stripe that has spent its share."""
SMALL_CHANGE = 100
"""A smaller amount, such as a question's embedding, is not worth a write of its own to an account without a cap."""


@dataclass(frozen=True)
class Spend:
    """In millionths of a dollar. Calls in flight are included, but for a person only if they have a cap."""

    total: int
    by_role: Mapping[str, int]
    by_person: Mapping[str, int]


class Ledger:
    def __init__(
        self,
        work: WorkTable,
        settings: Settings,
        clock: Clock,
        share_of: Callable[[int], float | None] = lambda _: None,
    ) -> None:
        """`share_of` gives the part of the daily cap that an outside agent may spend, or None for a person."""
        self._share_of = share_of
        self._work = work
        self._budget = settings.budget
        self._zone = ZoneInfo(settings.timezone)
        self._clock = clock
        self._small_change: dict[Key, int] = {}
        self._counting = threading.Lock()

    @property
    def terms(self) -> str:
        """Changes whenever there may be money again: on a new day, and with a new cap."""
        return f"{self._today()} {self._budget.daily_usd}"

    def reserve(self, payer: Payer, role: str, amount: int, seconds: float) -> Reservation:
        """Reserve `amount` on all accounts, for a call that ends within `seconds`. Raises CapReached or BudgetBusy."""
        wanted = Reservation(uuid.uuid4().hex[:16], amount, int(self._clock() + seconds) + 1)
        share = self._share_of(payer.person) if payer.person else None
        if share is not None:  # All outside agents together must leave the team something.
            payer = replace(payer, background=True)
        needed = [self._stripes(payer, role), *([each] for each in self._own_accounts(payer, share))]
        tries = in_parallel([partial(self._take_one, choices, wanted) for choices in needed])
        reservation = replace(wanted, accounts=[each.result() for each in tries if not each.exception()])
        if errors := [error for each in tries if (error := each.exception())]:
            self.settle(reservation, 0)
            raise next((error for error in errors if not isinstance(error, BudgetBusy)), errors[0])
        return reservation

    def settle(self, reservation: Reservation, amount: int) -> None:
        """Replace the reserved amount with the real one, on the day on which it was reserved."""
        now = self._clock()
        writes = [
            partial(each.settle, self._work, reservation, amount if each.limits else self._due(each.key, amount), now)
            for each in reservation.accounts
        ]
        for write in in_parallel(writes):
            write.result()

    def write_small_change(self) -> None:
        """Write what no larger amount has taken along."""
        with self._counting:
            left, self._small_change = self._small_change, {}
        for key, amount in left.items():
            SpendAccount(key, {}).add(self._work, uuid.uuid4().hex[:16], amount, self._clock())

    def today(self) -> Spend:
        counters: Counter[str] = Counter()
        for stripe in self._work.get_many(map(self._key, range(STRIPES))).values():
            counters.update({name: value for name, value in stripe.items() if isinstance(value, int)})
        people = list(self._work.query(self._key("people").pk))
        by_role = {name.removeprefix(_ROLE): n for name, n in counters.items() if name.startswith(_ROLE) and n}
        return Spend(counters[COUNTER], by_role, {item["sk"]: item[COUNTER] for item in people if item.get(COUNTER)})

    def _due(self, account: Key, amount: int) -> int:
        """What to add to an account without a cap now. Small change waits for its next write."""
        with self._counting:
            amount += self._small_change.pop(account, 0)
            if amount >= SMALL_CHANGE:
                return amount
            self._small_change[account] = amount
        return 0

    def _take_one(self, choices: Sequence[SpendAccount], reservation: Reservation) -> SpendAccount:
        refusals: list[Exception] = []
        for account in random.sample(choices, len(choices)):
            try:
                account.reserve(self._work, reservation, self._clock())
            except (BudgetBusy, CapReached) as refusal:
                refusals.append(refusal)
            else:
                return account
        raise next((refusal for refusal in refusals if isinstance(refusal, BudgetBusy)), refusals[0])

    def _stripes(self, payer: Payer, role: str) -> list[SpendAccount]:
        def limits(share: int) -> dict[Cap, int]:
            return (
                {"day": share, "background": share * BACKGROUND_PERCENT // 100} if payer.background else {"day": share}
            )

        daily = _micros(self._budget.daily_usd)
        return [SpendAccount(self._key(n), limits(share), (_ROLE + role,)) for n, share in enumerate(shares(daily))]

    def _own_accounts(self, payer: Payer, share: float | None) -> list[SpendAccount]:
        def limits(cap: Cap, usd: float | None) -> dict[Cap, int]:
            return {cap: _micros(usd)} if usd is not None else {}

        accounts = []
        if payer.person:
            own = limits("person", self._budget.person_usd)
            if share is not None:
                own["person"] = int(share * _micros(self._budget.daily_usd))
            accounts.append(SpendAccount(self._key("people", payer.person), own))
        if payer.task and (for_task := limits("task", self._budget.task_usd)):
            accounts.append(SpendAccount(self._key("tasks", payer.task), for_task))
        return accounts

    def _today(self) -> date:
        return datetime.fromtimestamp(self._clock(), self._zone).date()

    def _key(self, part: int | str, whose: int | str = "-") -> Key:
        return keys.spend(self._today(), part, whose)


def shares(cap: int) -> list[int]:
    rounds, rest = divmod(cap, STRIPE * STRIPES)
    dealt = [rounds * STRIPE + min(STRIPE, max(0, rest - n * STRIPE)) for n in range(STRIPES)]
    return [share for share in dealt if share] or [0]


def _micros(usd: float) -> int:
    return int(Decimal(str(usd)) * MICROS)
