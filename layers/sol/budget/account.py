"""Spend as counters on one table item, so that one conditional update both checks a cap and counts against it.

A reservation is counted when it is made, and corrected when it is settled. One that is never settled stays spent.
An account without a cap serves only reports, and is written once, with the real amount.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from boto3.dynamodb.conditions import Attr

from sol.aws.table import ConditionFailed, Item, Key, Table
from sol.budget.errors import BudgetBusy, Cap, CapReached
from sol.domain.clock import DAY

MICROS = 1_000_000
"""Money is counted in millionths of a dollar."""
KEEP = 7 * DAY
_OPEN = "open:"

COUNTER = "micros"
"""The field of an account that holds its spend."""


@dataclass(frozen=True)
class Reservation:
    """The worst case of one call."""

    name: str
    amount: int
    until: int
    """When the call will have ended."""
    accounts: Sequence["SpendAccount"] = ()
    """The accounts that it has been counted on."""


@dataclass(frozen=True)
class SpendAccount:
    key: Key
    limits: Mapping[Cap, int]
    """The caps on its spend. The first that is reached is the one reported."""
    uncapped: tuple[str, ...] = ()
    """Further counters, which are kept only for reports."""

    def reserve(self, work: Table, reservation: Reservation, now: float) -> None:
        """Count a reservation, unless there is no cap to hold it against. Raises CapReached or BudgetBusy."""
        if not self.limits:
            return
        self._check(reservation)
        mark = _OPEN + reservation.name
        has_room = Attr(COUNTER).not_exists() | Attr(COUNTER).lte(min(self.limits.values()) - reservation.amount)
        try:
            work.update(
                self.key,
                {mark: [COUNTER, reservation.amount, reservation.until]},
                defaults={"expires": int(now + KEEP)},
                add=dict.fromkeys((COUNTER, *self.uncapped), reservation.amount),
                when=Attr(mark).not_exists() & has_room,
            )
        except ConditionFailed as failed:
            # If our own mark is there, botocore has repeated a request that had gone through.
            if mark not in failed.item:
                self._check(reservation, _settled(failed.item, now))
                raise BudgetBusy from None

    def settle(self, work: Table, reservation: Reservation, amount: int, now: float) -> None:
        """Replace the reserved amount with the real one. A repeat of the request changes nothing."""
        if not self.limits:
            self.add(work, reservation.name, amount, now)
            return
        change = dict.fromkeys((COUNTER, *self.uncapped), amount - reservation.amount)
        mark = _OPEN + reservation.name
        with suppress(ConditionFailed):
            work.update(self.key, {mark: None}, add=change, when=Attr(mark).exists())

    def add(self, work: Table, call: str, amount: int, now: float) -> None:
        """Count an amount that was not reserved. A repeat of the request changes nothing."""
        is_new = Attr("last_call").not_exists() | Attr("last_call").ne(call)
        if amount:
            with suppress(ConditionFailed):
                expiry = {"expires": int(now + KEEP)}
                work.update(self.key, {"last_call": call}, defaults=expiry, add={COUNTER: amount}, when=is_new)

    def _check(self, reservation: Reservation, spent: int = 0) -> None:
        if cap := next((cap for cap, most in self.limits.items() if spent + reservation.amount > most), None):
            raise CapReached(cap)


def _settled(item: Item, now: float) -> int:
    """The counter without the calls in flight. A call whose time is up has died, and counts as spent."""
    marks = (value for name, value in item.items() if name.startswith(_OPEN))
    in_flight = sum(amount for counter, amount, until in marks if counter == COUNTER and until > now)
    return int(item.get(COUNTER, 0) - in_flight)
