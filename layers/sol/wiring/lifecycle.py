"""What a feature or a channel does when Sol is set up, checked, served on a laptop or destroyed.

`sol deploy`, `sync`, `dev`, `doctor` and `destroy` loop over these. Every method may be left out.
"""

import threading
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Protocol

from sol.aws.runtime import LambdaEvent, Runtime
from sol.config.published import WebhookSecret
from sol.config.secrets import Secrets
from sol.config.settings import Config, Settings
from sol.wiring.container import Container
from sol.wiring.feature import Features

if TYPE_CHECKING:
    from sol.channels.interface import Channel, ChannelSetup

SHORTEST_SECRET = 16

Trial = Callable[..., Awaitable[object]]
"""Tries one thing, with the collaborators that it names by type. It raises CheckFailed or ToolError if that fails."""


class CheckFailed(Exception):
    """A probe ran, and its result was wrong."""


class DeployedStack(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def url(self) -> str | None: ...

    @property
    def outputs(self) -> Mapping[str, str]: ...

    def logs_advice(self, function: str) -> str: ...


@dataclass(frozen=True)
class Target:
    """The Sol that is being set up or checked: a deployed stack, or this machine."""

    runtime: Runtime
    config: Config
    """As it was written."""
    secrets: Secrets
    features: Features
    stack: DeployedStack | None = None
    """Set when `sol doctor` checks a deployed stack."""

    @cached_property
    def stores(self) -> Container:
        return Container(self.runtime)

    @cached_property
    def numbered(self) -> Config:
        """The config as the functions see it, with Sol's numbers in place of each channel's own ids."""
        config = self.config
        for channel in self.features.channels:
            config = channel.with_numbers(config, self.stores)
        return config

    def app(self, closing: AsyncExitStack) -> Container:
        """The collaborators that a function would have."""
        return Container(self.runtime, self.numbered).install(self.features, self.secrets, closing)

    def command(self, name: str) -> str:
        return f"`sol {name} --stack {self.stack.name}`" if self.stack else f"`sol {name}`"

    def after_change(self, fix: str) -> str:
        return f"{fix}; then run `sol sync`" if self.stack else fix


@dataclass(frozen=True)
class Report:
    """What setting up has to tell the operator."""

    accounts: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        return "; ".join([*self.accounts, *self.problems, *self.notes])


@dataclass(frozen=True)
class LocalRun:
    """A running `sol dev`."""

    url: str
    invoke: Callable[[str, LambdaEvent], dict[str, Any]]
    """Invokes the function of this name."""
    say: Callable[[str], None]
    stop: threading.Event
    take_over: bool


@dataclass(frozen=True)
class Diagnosis:
    """One line of `sol doctor`."""

    level: Literal["ok", "note", "FAULT"]
    text: str
    fix: str = ""


def ok(text: str) -> Diagnosis:
    return Diagnosis("ok", text)


def note(text: str, fix: str = "") -> Diagnosis:
    """Something that is worth knowing but may be intended. It does not fail the command."""
    return Diagnosis("note", text, fix)


def fault(text: str, fix: str) -> Diagnosis:
    return Diagnosis("FAULT", text, fix)


class Lifecycle:
    name = "tools"
    """Starts its lines in `sol doctor`."""
    inbox_source = ""
    """Starts the ids of the inbox entries that it stores for no account. A local start queues those again."""

    def faults(self, target: Target) -> list[str]:
        """Why a changed config must be refused. Nothing may be written."""
        return []

    def publish(self, target: Target) -> None:
        """Store what the functions must find as soon as they read the config."""

    def apply(self, target: Target, base_url: str, report: Report) -> None:
        """Make the stack match a config that has just been published."""

    def check(self, target: Target) -> Iterable[Diagnosis]:
        return ()

    def probes(self, target: Target) -> Mapping[str, Trial]:
        """One read from each outside service, by its table under `[tools]`. `sol doctor` runs them all at once."""
        return {}

    def self_tests(self, settings: Settings) -> Mapping[str, Trial]:
        """What could work on a laptop and still fail on AWS. These run inside a deployed function."""
        return {}


class ChannelLifecycle(Lifecycle, ABC):
    admins_key = ""
    groups_key = ""
    """The config's keys that list its admins and its groups."""
    group_word = "group"

    @abstractmethod
    def open(self, setup: "ChannelSetup") -> "Channel | None":
        """Build the channel, or return None if the config does not use it."""

    def needs_own_function(self, settings: Settings) -> bool:
        """Whether this config adds a function to the stack for it. A change of that needs a deploy."""
        return False

    def with_numbers(self, config: Config, stores: Container) -> Config:
        """Add the people and groups that the config names by this channel's ids to `[access]`, as Sol's numbers."""
        return config

    def admins(self, settings: Settings) -> Iterable[object]:
        return ()

    def written_id(self, number: int, stores: Container) -> str:
        """How the config names the group with this number, or "" if it is not this channel's."""
        return ""

    def webhook_secrets(self, settings: Settings, secrets: Secrets) -> Mapping[str, WebhookSecret]:
        """By persona, for a channel that the function `webhook` serves. That function can read no secret."""
        return {}

    def missing_secrets(self, settings: Settings, secrets: Secrets) -> Mapping[str, str]:
        """What to tell the operator of each secret that it lacks, by the secret's name below the stack's path."""
        return {}

    def refuse_stray_secrets(self, settings: Settings, secrets: Secrets) -> None:
        """Raise OperatorError if a secret on this machine is malformed, or for an account that the config lacks."""

    def of_other_accounts(self, settings: Settings, local: Secrets, stored: Secrets) -> Mapping[str, Sequence[str]]:
        """The secrets on this machine that are for another account than a stack's own, most likely one for `sol dev`.

        It gives their names below the stack's path, by the variable that shows it.
        """
        return {}

    async def connect(self, target: Target, base_url: str, report: Report) -> None:
        """Have the service deliver to a deployed stack. Problems go into the report, so none rolls the stack back."""

    def serve(self, target: Target, run: LocalRun) -> list[int]:
        """Connect and start polling for `sol dev`. Returns the accounts' ids, or raises OperatorError."""
        return []

    def served_with(self, settings: Settings, secrets: Secrets) -> object:
        """What `serve` reads only once. `sol dev` starts again when this changes."""
        return None

    def reloaded(self, target: Target, run: LocalRun) -> None:
        """React to any other change of the config under `sol dev`."""

    def disconnect(self, target: Target, base_url: str, report: Report) -> None:
        """Stop deliveries to a stack that is about to be deleted. What was done goes into `report.accounts`."""
