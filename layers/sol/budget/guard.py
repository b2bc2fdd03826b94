"""Reserves money for a model call without blocking the event loop, and settles it in the background."""

import asyncio
import random
from contextvars import copy_context

from sol.aws.errors import StorageError
from sol.aws.telemetry import count, describe, logger
from sol.budget.account import Reservation
from sol.budget.errors import BudgetBusy, CapReached
from sol.budget.ledger import Ledger
from sol.budget.payer import current_payer
from sol.domain.clock import Deadline

_WAIT_SECONDS = 30
"""How long to wait for calls in flight to give back what they did not use."""
_SETTLE_SECONDS = 5


class BudgetGuard:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._settling: set[asyncio.Future[None]] = set()

    async def reserve(self, role: str, amount: int, deadline: Deadline) -> Reservation:
        """Charge the current payer. Raises CapReached, BudgetBusy, StorageError or TimeoutError."""

        def reserve() -> Reservation:
            return self._ledger.reserve(current_payer(), role, amount, deadline.remaining)

        patience, pause = deadline.within(min(_WAIT_SECONDS, deadline.remaining / 2)), 0.2
        while True:
            try:
                return await asyncio.wait_for(asyncio.to_thread(reserve), deadline.remaining)
            except BudgetBusy:
                if not patience.remaining:
                    raise
            except CapReached as refusal:
                if refusal.cap in ("day", "background"):
                    count("OverBudget")
                raise
            await asyncio.sleep(min(random.uniform(pause / 2, pause), patience.remaining))
            pause = min(2 * pause, 3)

    def settle(self, reservation: Reservation, amount: int) -> None:
        """Start writing what the call really cost. What follows the call does not wait for that."""
        loop = asyncio.get_running_loop()
        writing = loop.run_in_executor(None, copy_context().run, self._settle, reservation, amount)
        self._settling.add(writing)
        writing.add_done_callback(self._settling.discard)

    async def wait_until_settled(self) -> None:
        """Await this before an invocation ends, because Lambda freezes whatever is still running."""
        if self._settling:
            await asyncio.wait(self._settling, timeout=_SETTLE_SECONDS)
        try:
            self._ledger.write_small_change()
        except StorageError as error:
            logger.warning("small change is missing from a person's spend", error=describe(error))

    def _settle(self, reservation: Reservation, amount: int) -> None:
        try:
            self._ledger.settle(reservation, amount)
        except StorageError as error:
            logger.warning("not settled, so the reservation stands", error=describe(error))
