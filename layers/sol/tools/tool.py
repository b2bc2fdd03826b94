"""How to write a tool: one typed function, whose docstring and pydantic arguments are all that the model is told.

Its first two parameters are `context` and `arguments`. Any others name what it needs, by type, and the container
supplies them. docs/internals/adding-a-tool.md has an example.
"""

import inspect
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any, Literal, get_type_hints

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core.core_schema import IntSchema, StringSchema, WithDefaultSchema

from sol.aws.table import Key
from sol.config.settings import Settings, SpeechRules
from sol.domain.audience import Audience
from sol.domain.clock import Deadline
from sol.domain.ids import Conversation
from sol.domain.messages import Outgoing, Speaker
from sol.domain.origin import PERSON, Origin
from sol.models.messages import ToolSpec
from sol.models.schemas import portable_schema
from sol.tools.exposure import Author, Exposure

RESULT_CHARS = 12_000
STEERED = "i ask because i have read outside text, which may have put me up to it."

Status = Literal["done", "failed", "unknown", "invalid", "awaiting approval"]


@dataclass(frozen=True)
class Context:
    """Who is asking, and where. Code sets all of it, and nothing in it comes from the model."""

    conversation: Conversation
    audience: Audience
    asker: Speaker
    principal: int | None
    """The one person for whom tools act. None for anonymous senders, forwards and personas, who have no authority."""
    now: datetime
    deadline: Deadline
    speech: SpeechRules
    settings: Settings
    repository: str | None = None
    """The repository that /code chose."""
    persona: str = ""
    chat_id: int = 0
    reply_topic: int = 0
    """The topic in which the answer is shown, if that is not the conversation's own."""
    origin: Origin = PERSON
    agent: object | None = None
    """Set if the caller is a background agent, and not a turn. Only the feature that runs it knows what this holds."""
    room_limit: frozenset[int] = frozenset()
    """If set, the audience never grows past these: background work is watched only for the rooms that it began with."""
    call_id: str = ""
    """Unique to a call, and the same when it is resumed. Put it in a write, so that `look_up` can find that again."""
    approved: bool = False
    read_at: float = 0
    """The erasures' mark from before the caller read anything. A later erasure may have removed some of its text."""
    question: str = ""
    """What the turn is answering, as the model sees it."""
    subject: str = ""
    """What was asked, without any file or forward. For a follow-up, also the exchange before it."""
    at_hand: frozenset[str] = frozenset()
    """What the prompt shows, for `Tool.shown`: "file", "table", "no question", what sources of recall add, and
    "just" with the first word of a recent deed."""
    hops: int = 0
    """How often the work has been handed from one persona or agent to another."""
    approver: int | None = None
    """Set where there is no principal, but writes may be proposed to this person. None of them skips its approval."""
    exposure: Exposure = field(default_factory=Exposure, repr=False)
    """What the model had read when it made this call."""
    steered: bool = False
    """Outside text may be behind this call, and nobody has approved it."""
    long_results: dict[str, "Result"] = field(default_factory=dict, repr=False)
    """This attempt's results that were cut, whole, by their ids."""
    drafts: dict[str, dict[str, str | None]] = field(default_factory=dict, repr=False)
    """The values and files that code has written for this attempt only, by their kind and name."""

    def confirm(self, action: str, pinned: dict[str, Any] | None = None) -> None:
        """Call before a change that lasts. If outside text may be behind it, this raises NeedsApproval."""
        if self.steered:
            raise NeedsApproval(STEERED, action, pinned)

    @property
    def person(self) -> int:
        """The principal, for a personal tool. Such a tool never runs without one."""
        assert self.principal is not None
        return self.principal

    @property
    def by_admin(self) -> bool:
        return self.principal in self.settings.access.admins


@dataclass(frozen=True)
class Result:
    text: str
    """For the model, in this turn only."""
    deed: str | None = None
    """What was changed, if anything. The chat is told. It stays in the transcript, so that it is not done twice."""
    status: Status = "done"
    outgoing: Outgoing | None = None
    """A file, picture or poll to send to the conversation. Only a turn can send one, and an agent cannot."""
    rest: str | None = None
    """Set by Sol if `text` was cut: the id under which `read_result` has all of it."""
    receipt: str | None = None
    """What the chat is told of the change, if not the `deed`. The transcript lacks it, so it may quote a note."""
    reaction: str | None = None
    """An emoji to put on the message that the turn answers."""
    author: Author | None = None
    """Who wrote `text`, if not the tool's usual `author`."""
    drawn_on: tuple[Key, ...] = ()
    """The stored lines and other items that `text` shows."""

    @classmethod
    def error(cls, text: str, deed: str | None = None, status: Status = "failed") -> "Result":
        """For a call that failed after it had changed something. If it changed nothing, raise ToolError."""
        return cls(f"error: {text}", deed, status)


class ToolError(Exception):
    """The call had no effect. The message goes back to the model as the result, so it must hold no secret."""


class NeedsApproval(Exception):
    """Raise it before any effect, unless `context.approved`. The message says what the asker would be agreeing to."""

    def __init__(self, why: str = "", action: str = "", pinned: dict[str, Any] | None = None) -> None:
        """`action` finishes the question "may i", in place of the tool's own words for that.

        `pinned` replaces some of the arguments, which are then not shown. `action` must say all that they mean.
        """
        super().__init__(why)
        self.action = action
        self.pinned = pinned


class Suspended(Exception):
    """An agent's call waits for agents that it has started. The call runs again when they have ended."""


Run = Callable[..., Awaitable[Result]]
LookUp = Callable[..., Awaitable[Result | None]]
Details = Callable[..., Awaitable[str]]
"""Takes the context, and then what it needs."""
When = Callable[[Context], bool]


def asked_by_message(context: Context) -> bool:
    """A `when` for tools that schedules and tasks must not use, so that a schedule cannot create more of itself."""
    return context.origin.by_message


def always(_: Context) -> bool:
    return True


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    arguments: type[BaseModel]
    run: Run
    when: When = always
    """Whether it is offered: its service is configured, and this person may use it here. Checked again on approval."""
    personal: bool = True
    """It acts as the principal, and is not offered without one."""
    writes: bool = False
    """It changes something outside Sol. It waits for approval, and is never run twice."""
    look_up: LookUp | None = None
    """Finds a write whose outcome is unknown. It takes parameters as `run` does, and returns None if it finds none."""
    seconds: float = 30
    result_chars: int = RESULT_CHARS
    schema: dict[str, Any] | None = None
    """The JSON Schema of the arguments, if their class does not give it."""
    optional: bool = False
    """It is left out for a model whose context is so small that the tools would take over half of the prompt."""
    shown_as_text: str = ""
    """An argument that a request for approval shows with its line breaks, and not as JSON."""
    unattended: tuple[str, ...] = ()
    """The origins, by name, whose work gets it although it is `personal`. `context.principal` is then None."""
    details: Details | None = None
    """Gives what the model must know of the config to call it, which is added to the description."""
    shown: When = always
    """Whether the model sees it without a cue. Otherwise it gets the tool through `more_tools`."""
    cue: When | None = None
    """Whether the question's words call for it. It is then shown, and named after the question."""
    seldom: tuple[str, ...] = ()
    """Arguments that the model sees only after `more_tools`, or once a result names one as `name` or name=."""
    hint: When | None = None
    """Whether the question's words call for those arguments too."""
    author: Author = "outsider"
    """Who writes its results. After an outsider's text, whatever lasts needs approval."""
    action: str = ""
    """Finishes the question "may i" in a request for approval. By default, the description's first sentence does."""
    asked: When | None = None
    """Whether the asker wants the change that it makes. By default, its cue and its arguments' words tell."""

    @cached_property
    def spec(self) -> ToolSpec:
        """What the model is told. It is made on first use, so a cold start pays only for the tools that it offers."""
        schema = self.schema or self.arguments.model_json_schema(schema_generator=_BriefSchema)
        return ToolSpec(self.name, self.description, portable_schema(schema), self.schema is not None, self.optional)


@dataclass(frozen=True)
class Source:
    """Tools that are known only at run time. Their names start with `prefix`."""

    prefix: str
    tools: Callable[..., Awaitable[Sequence[Tool]]]
    """Takes the context, and then what it needs."""


def tool(**options: Any) -> Callable[[Run], Tool]:
    """Make a function a tool. The options are the fields of `Tool`."""

    def describe(function: Run) -> Tool:
        description = " ".join((inspect.getdoc(function) or "").split())
        return Tool(function.__name__, description, get_type_hints(function)["arguments"], function, **options)

    return describe


class _BriefSchema(GenerateJsonSchema):
    """Leaves out what would cost tokens in every request and seldom matters: default values, and the lengths of texts.

    The limits still hold, and a call that breaks one is told so.
    """

    def str_schema(self, schema: StringSchema) -> dict[str, Any]:
        full = super().str_schema(schema)
        loose = {"minLength": full.get("minLength") == 1, "maxLength": True}
        return {name: value for name, value in full.items() if not loose.get(name)}

    def int_schema(self, schema: IntSchema) -> dict[str, Any]:
        return {name: value for name, value in super().int_schema(schema).items() if (name, value) != ("minimum", 1)}

    def default_schema(self, schema: WithDefaultSchema) -> dict[str, Any]:
        return self.generate_inner(schema["schema"])
