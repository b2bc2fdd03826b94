"""A warm Lambda instance: one event loop, and a container that is rebuilt when the config or a secret changes."""

import asyncio
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack
from importlib import import_module
from typing import TypeVar

from sol.app.core import FEATURES
from sol.aws.concurrency import cancel_all
from sol.aws.runtime import CONNECTIONS, Runtime
from sol.aws.threads import in_background
from sol.budget.guard import BudgetGuard
from sol.config.published import TtlCache, read_config_json
from sol.config.secrets import Secrets, SecretsReader
from sol.config.settings import Config
from sol.tools.registry import load_kit
from sol.wiring.container import Container
from sol.wiring.feature import Features

T = TypeVar("T")


class Instance:
    def __init__(self, runtime: Runtime, features: Features = FEATURES) -> None:
        self._runtime = runtime
        self._features = features
        # Async clients belong to the loop that they were first used on, so the loop must outlive each invocation.
        self._loop = asyncio.new_event_loop()
        # The default pool has only four threads more than there are cores, and these threads just wait for AWS.
        self._loop.set_default_executor(ThreadPoolExecutor(CONNECTIONS))
        self._closing = AsyncExitStack()
        self._in_use = threading.Lock()
        self._read_secrets = SecretsReader(runtime)
        self._inputs = TtlCache(self._read_inputs, runtime.clock)
        self._built: tuple[tuple[str, Secrets], Container] | None = None
        runtime.closing.callback(self._close)

    def refresh_config(self) -> None:
        """Read the config and the secrets if they are stale. `run` does so too; this lets it overlap other reads."""
        self._inputs()

    def expire_config(self) -> None:
        """Have the next use read the config and the secrets, however fresh they are."""
        self._inputs.expire()

    def app(self) -> Container:
        inputs = self._inputs()
        if self._built is None or self._built[0] != inputs:
            self._loop.run_until_complete(self._closing.aclose())
            config, secrets = Config.model_validate_json(inputs[0]), inputs[1]
            self._built = inputs, Container(self._runtime, config).install(self._features, secrets, self._closing)
        return self._built[1]

    def run(self, use: Callable[[Container], Awaitable[T]]) -> T:
        with self._in_use:
            app = self.app()
            try:
                return self._loop.run_until_complete(use(app))
            finally:
                self._loop.run_until_complete(app.get(BudgetGuard).wait_until_settled())

    def _read_inputs(self) -> tuple[str, Secrets]:
        with in_background(self._read_secrets) as secrets:
            return read_config_json(self._runtime.table("work")), secrets.result()

    def _close(self) -> None:
        # A local stack may stop in the middle of an invocation. That instance ends with the process.
        if self._in_use.acquire(blocking=False):
            self._loop.run_until_complete(_cancel_other_tasks())
            self._loop.run_until_complete(self._closing.aclose())
            self._loop.run_until_complete(self._loop.shutdown_asyncgens())
            # Cancelling a task leaves its thread running, and that could write after the next start has recovered.
            self._loop.run_until_complete(self._loop.shutdown_default_executor())
            self._loop.close()
            self._in_use.release()


async def _cancel_other_tasks() -> None:
    """End what a crashed invocation has left behind, as `asyncio.run` does."""
    await cancel_all(asyncio.all_tasks() - {asyncio.current_task()})


_IMPORTED_LATE = (
    "anyio._backends._asyncio",
    "aws_lambda_powertools.utilities.parser",
    "genai_prices.data",
    "httpcore",
    "httpcore2",
    "numpy.fft",
    "openai.resources",
    "truststore",
)


def preload() -> None:
    """Import what every turn needs, but what Sol and its libraries would otherwise import on first use.

    Lambda runs a function's imports on a whole core, and its events on a share of one.
    """
    load_kit()
    for name in _IMPORTED_LATE:
        import_module(name)
