"""Feeds each queue to its function, in the background."""

import threading
import time
from collections.abc import Callable
from typing import Any, Self

from sol.aws.telemetry import describe, logger
from sol.config.settings import Settings
from sol.domain.clock import MINUTE
from sol_cli.dead_letters import enqueue_revived
from sol_cli.local.stack import LocalStack
from sol_infra import topology

POLL_SECONDS = 0.25
"""How often to look for messages whose visibility timeout has ended. A new message wakes a poller at once."""
SCHEDULE_SECONDS = 1


class Pollers:
    """Polls on daemon threads. A turn that is cut short resumes at the next start, as it would after a crash."""

    def __init__(self, stack: LocalStack, concurrency: int, ours: Callable[[int], bool]) -> None:
        self._ours = ours
        self._stack = stack
        self._concurrency = concurrency
        self._stopped = False
        self._idle_at: dict[str, float] = {}
        """For each queue with nothing running, the last time that it had no message due."""

    def __enter__(self) -> Self:
        self._enqueue_what_is_due()
        threading.Thread(target=self._keep_enqueuing, daemon=True).start()
        for queue in topology.QUEUES:
            threading.Thread(target=self._poll, args=(queue,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped = True

    def start_timers(self, settings: Settings) -> None:
        def tick(timer: topology.Timer) -> None:
            while not self._stopped:
                self._guarded(timer.function, lambda: self._stack.invoke(timer.function, {"timer": timer.name}))
                time.sleep(timer.minutes * MINUTE)

        for timer in topology.timers(settings):
            threading.Thread(target=tick, args=(timer,), daemon=True).start()

    def wait_until_idle(self) -> None:
        """Wait until nothing is running or due. Work that waits for a retry is left for the next start."""
        since = time.monotonic()
        while True:
            time.sleep(0.02)
            idle_at = [self._idle_at.get(queue.name, 0) for queue in topology.QUEUES]
            if self._stack.cloud.executions_running() or not all(idle_at):
                since = time.monotonic()
            elif min(idle_at) > since:
                return

    def _guarded(self, function: str, call: Callable[[], object]) -> None:
        try:
            call()
        except Exception as error:  # noqa: BLE001 - as on Lambda, a crash costs one invocation
            if not self._stopped:
                logger.error("function crashed", function=function, error=describe(error))

    def _enqueue_what_is_due(self) -> None:
        self._stack.cloud.fire_schedules(self._ours)
        enqueue_revived(self._stack.operator, self._ours)

    def _keep_enqueuing(self) -> None:
        while not self._stopped:
            time.sleep(SCHEDULE_SECONDS)
            self._guarded("scheduler", self._enqueue_what_is_due)

    def _poll(self, queue: topology.Queue) -> None:
        wake = threading.Event()
        running: set[str] = set()
        self._stack.cloud.on_enqueue.append(wake.set)

        def consume(record: dict[str, Any]) -> None:
            self._guarded(queue.consumer, lambda: self._stack.consume(queue, record))
            running.discard(record["receiptHandle"])
            wake.set()

        while not self._stopped:
            wake.clear()
            asked_at, busy = time.monotonic(), len(running)
            is_due = busy < self._concurrency and self._stack.cloud.has_visible_message(queue.name)
            if is_due and (record := self._stack.receive(queue)):
                self._idle_at.pop(queue.name, None)
                running.add(record["receiptHandle"])
                threading.Thread(target=consume, args=(record,), daemon=True).start()
                continue
            if not busy:
                self._idle_at[queue.name] = asked_at
            wake.wait(POLL_SECONDS)
