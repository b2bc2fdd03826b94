"""The values that the stages of a turn hand to each other."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from pydantic import BaseModel, ConfigDict, Field

from sol.aws.table import Key
from sol.budget.errors import Cap
from sol.channels.interface import Channel
from sol.channels.outbox import Outbox
from sol.config.settings import PersonaSettings
from sol.conversation.permit import Permit
from sol.conversation.tail import Tail
from sol.conversation.transcript import Line
from sol.domain.audience import Audience
from sol.domain.clock import Deadline
from sol.domain.errors import OperatorError
from sol.domain.ids import Account, Conversation
from sol.domain.messages import IncomingMessage, Speaker
from sol.domain.origin import PERSON, Origin
from sol.inbox.claim import Claim
from sol.inbox.steps import Step, StepLog
from sol.inbox.worker import ANSWER_STEP
from sol.memory.quotes import Quote
from sol.models.messages import Image, ToolCall


@dataclass(frozen=True)
class Turn:
    """One attempt at a claim: what it answers, where, and by when it must end."""

    claim: Claim
    channel: Channel
    permit: Permit
    tail: Tail
    personas: Mapping[str, PersonaSettings]
    deadline: Deadline
    indexed: set[Key] = field(default_factory=set)
    """The lines that this attempt has queued for indexing."""

    @property
    def conversation(self) -> Conversation:
        return self.claim.conversation

    @property
    def steps(self) -> StepLog:
        return self.claim.steps

    @property
    def origin(self) -> Origin:
        """Who writes on this channel. An `Instruction` may name another origin."""
        return self.channel.origin

    @property
    def outbox(self) -> Outbox:
        return Outbox(self.channel, self.steps, self.permit.check_before_sending)

    async def account(self, persona: str) -> Account:
        aliases = self.personas[persona].aliases if persona in self.personas else ()
        return replace(await self.channel.account(persona), aliases=aliases)

    async def accounts(self) -> list[Account]:
        """The accounts of all personas that have a working one on this channel."""
        accounts = []
        for persona in self.personas:
            with suppress(OperatorError):
                accounts.append(await self.account(persona))
        return accounts

    async def teammates(self, me: Account) -> list[Account]:
        return [account for account in await self.accounts() if account != me]


# What starts a turn.


@dataclass(frozen=True)
class NewMessages:
    messages: Sequence[IncomingMessage]
    audience: Audience | None = None
    """Set if the handler has only just found it out."""


@dataclass(frozen=True)
class Approval:
    """Someone approved a tool call. The turn runs it, and goes on from its result."""

    message: IncomingMessage
    persona: str
    call: ToolCall
    after_outside_text: bool = False
    sources: tuple[Key, ...] = ()
    """The lines that asked for it."""


@dataclass(frozen=True)
class Instruction:
    """A text from Sol itself, for a schedule, an event or an ended task. Only the answer enters the transcript."""

    persona: str
    chat_id: int
    author: Speaker
    """If it has an id, the turn's tools act as that person."""
    text: str
    reason: str
    """Finishes the sentence "Sol answered, because"."""
    chat_title: str = ""
    optional: bool = False
    """Nobody expects an answer, so a failure gets no notice."""
    may_be_silent: bool = False
    concerns: int | None = None
    """Someone other than the author whose erasure must remove the answer."""
    revise: Callable[[str], str] | None = None
    """Rewrites the finished answer, of which nothing is shown before. An empty result means silence."""
    subject: str = ""
    """What memory is searched for, if not for the whole text."""
    origin: Origin = PERSON
    approver: int | None = None
    """A person for whom the turn may propose writes, although it does not act for them."""
    relays: bool = False
    """Its text passes on what agents or other people wrote."""
    sources: tuple[Key, ...] = ()
    """The stored items that its text shows."""
    reply_topic: int = 0
    """The topic in which it is answered, if that is not the conversation's own."""


@dataclass(frozen=True)
class Overheard:
    """Lines of the transcript that have waited for the judge."""

    persona: str
    waited: Sequence[int]
    messages: Sequence["ArchivedMessage"]
    """Those of them that still stand."""


Trigger = NewMessages | Approval | Instruction | Overheard


# What the archive stage returns.


@dataclass(frozen=True)
class ArchivedMessage:
    message: IncomingMessage
    line: Line
    earlier: Sequence[Line] = ()
    """The few lines before it, newest first."""


@dataclass(frozen=True)
class TurnInput:
    """What a turn is about: some messages, or an instruction."""

    messages: Sequence[ArchivedMessage] = ()
    instruction: Line | None = None
    """An `Instruction` as the model will see it. This line is not in the transcript."""
    images: tuple[Image, ...] = ()
    problems: tuple[str, ...] = ()
    """What could not be read of the attachments, in words for the chat."""

    @property
    def lines(self) -> list[Line]:
        return [self.instruction] if self.instruction else [each.line for each in self.messages]

    @property
    def last(self) -> Line:
        return self.lines[-1]

    @property
    def people(self) -> tuple[int, ...]:
        """Everyone for whom an answer to this is written. Erasing one of them erases the answer."""
        speakers = (line.speaker.id for line in self.lines if line.speaker.id and not line.speaker.is_bot)
        return tuple(sorted({*speakers, *(person for line in self.lines for person in line.askers)}))

    def only(self, seqs: Collection[int]) -> "TurnInput":
        return TurnInput([each for each in self.messages if each.line.seq in seqs])


# What the decide stage returns. `reason` finishes the sentence "Sol did this, because".


@dataclass(frozen=True)
class Ignore:
    persona: str = ""
    reason: str = ""
    about: TurnInput = TurnInput()
    """Empty if there was nothing for this persona to decide."""


@dataclass(frozen=True)
class React:
    persona: str
    reason: str
    about: TurnInput
    emoji: str


@dataclass(frozen=True)
class Respond:
    persona: str
    reason: str
    about: TurnInput
    prompted: bool = False
    """Someone asked, so they are owed an answer or a notice."""
    may_be_silent: bool = False
    approved: Approval | None = None
    instruction: Instruction | None = None
    skipped: Sequence[ArchivedMessage] = ()
    """Older messages that were too many to answer, and count only as context."""
    label: str = ""
    """The judge's, if nobody asked."""
    other_askers: frozenset[Speaker] = frozenset()
    """Others who asked in the same batch. Each gets a turn of their own, with their own tools and budget."""

    @property
    def revise(self) -> Callable[[str], str] | None:
        return self.instruction.revise if self.instruction else None

    @property
    def asker(self) -> int | None:
        """The person who pays for the answer."""
        last = self.about.last
        return next(iter(last.askers), None) if last.speaker.is_bot else last.speaker.id


Decision = Ignore | React | Respond


# What the generate stage returns.


class Effort(BaseModel):
    """What went into an answer."""

    model: str = ""
    tools: list[str] = []
    input_tokens: int = 0
    output_tokens: int = 0
    recalled: list[Key] = []
    """The archive items that the prompt held as memory: notes, facts, episodes and lines."""
    reached: bool = True
    """Whether the search index answered in time."""


class Reply(BaseModel):
    model_config = ConfigDict(populate_by_name=True)

    text: str
    actions: list[str] = Field([], alias="deeds")
    receipts: list[str] = []
    """The lines that code adds below the text. They are sent, and stay out of the transcript."""
    reaction: str | None = None
    crowded: bool = False
    """The conversation is due for compaction."""
    refused: bool = False
    """The provider refused the history, and will do so until that is summarised."""
    quotes: list[Quote] = []
    """Where its words came from."""
    after_outside_text: bool = False
    effort: Effort = Field(Effort(), alias="work")


@dataclass(frozen=True)
class Silent:
    effort: Effort | None = None
    """Set if a model was asked, and had nothing to add."""


@dataclass(frozen=True)
class Stopped:
    """/stop ended the turn."""


@dataclass(frozen=True)
class OverBudget:
    cap: Cap


@dataclass(frozen=True)
class NoModel:
    """No model answered, and nobody is waiting. If someone is, the turn raises instead and is retried."""


Outcome = Reply | Silent | Stopped | OverBudget | NoModel

# The steps under which an outcome is stored. A reply without text, receipts or a reaction stands for Silent.
ANSWER = Step(ANSWER_STEP, Reply)
STOPPED = Step("stopped", bool)
CAPPED: Step[Cap] = Step("capped", Cap)  # type: ignore[arg-type]
GAVE_UP = Step("gave up", bool)
