"""How a feature or a channel declares what it adds to Sol. docs/internals/adding-a-feature.md has an example."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from sol.domain.events import Event
from sol.domain.origin import PERSON, Origin

if TYPE_CHECKING:
    from sol.commands.call import CommandHandler
    from sol.config.settings import Settings
    from sol.dispatch.events import EventHandler
    from sol.jobs.queue import Job
    from sol.jobs.worker import JobHandler
    from sol.memory.source import RecallSource
    from sol.tools.tool import Source, Tool
    from sol.wiring.lifecycle import ChannelLifecycle, Lifecycle


@dataclass(frozen=True)
class Feature:
    tools: Sequence["Tool | Source"] = ()
    commands: Mapping[str, "CommandHandler"] = field(default_factory=dict)
    is_set_up: Callable[["Settings"], bool] = lambda _: True
    """If not, its commands are left out of /help and of a channel's menu."""
    only_on: str = ""
    """The name of the one channel whose /help and menu show its commands."""
    events: Mapping[type[Event], type["EventHandler[Any]"]] = field(default_factory=dict)
    jobs: Mapping[type["Job"], "JobHandler"] = field(default_factory=dict)
    failed_jobs: Mapping[type["Job"], Callable[..., None]] = field(default_factory=dict)
    """For a job that must never be replayed: what to do, in place of keeping it, when it is given up."""
    sources: Sequence[type["RecallSource"]] = ()
    parts: Sequence[type] = ()
    """Classes that implement another of the core's interfaces, such as `RetractionStep` or `UndoHandler`."""
    factories: Sequence[Callable[..., object]] = ()
    """Functions that build what a constructor's types cannot: a client with its secret, for example."""
    origins: Sequence[Origin] = ()
    lifecycle: "Lifecycle | None" = None
    channel: "ChannelLifecycle | None" = None


class CommandGroup(NamedTuple):
    """A section of /help."""

    heading: str
    names: str
    """Its commands, with spaces between."""
    examples: Sequence[str] = ()


@dataclass(frozen=True)
class Features:
    """The core and the installed features, as the tables in which the core looks things up."""

    listed: Sequence[Feature]
    tool_order: Sequence[str] = ()
    command_groups: Sequence[CommandGroup] = ()

    @property
    def tools(self) -> list["Tool | Source"]:
        return [tool for each in self.listed for tool in each.tools]

    @property
    def commands(self) -> dict[str, "CommandHandler"]:
        found = {name: handler for each in self.listed for name, handler in each.commands.items()}
        order = (name for group in self.command_groups for name in group.names.split())
        return {name: found[name] for name in order if name in found} | found

    @property
    def events(self) -> dict[type[Event], type["EventHandler[Any]"]]:
        return {event: handler for each in self.listed for event, handler in each.events.items()}

    @property
    def jobs(self) -> dict[type["Job"], "JobHandler"]:
        return {job: handler for each in self.listed for job, handler in each.jobs.items()}

    @property
    def failed_jobs(self) -> dict[type["Job"], Callable[..., None]]:
        return {job: handler for each in self.listed for job, handler in each.failed_jobs.items()}

    @property
    def sources(self) -> list[type["RecallSource"]]:
        """In the order of their sections in a prompt."""
        return sorted((source for each in self.listed for source in each.sources), key=lambda source: source.place)

    @property
    def parts(self) -> list[type]:
        return [*self.sources, *(part for each in self.listed for part in each.parts)]

    @property
    def factories(self) -> list[Callable[..., object]]:
        return [factory for each in self.listed for factory in each.factories]

    @property
    def channels(self) -> list["ChannelLifecycle"]:
        return [each.channel for each in self.listed if each.channel]

    @property
    def lifecycles(self) -> list["Lifecycle"]:
        """Those of the channels too."""
        return [life for each in self.listed for life in (each.channel, each.lifecycle) if life]

    def command_descriptions(self, channel: str, settings: "Settings") -> dict[str, str]:
        """The docstring of each command that is set up, in which `{channel}` stands for the channel's name."""
        absent = (each for each in self.listed if not each.is_set_up(settings) or each.only_on not in ("", channel))
        unused = {name for each in absent for name in each.commands}
        described = {name: each.__doc__ or name for name, each in self.commands.items() if name not in unused}
        return {name: text.replace("{channel}", channel) for name, text in described.items()}

    def origin(self, name: str | None) -> Origin:
        """The origin that was stored under this name."""
        return {origin.name: origin for each in self.listed for origin in each.origins}[name] if name else PERSON
