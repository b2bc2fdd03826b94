"""A chat message, in terms that fit any channel.

These types are stored as JSON in the inbox, so a new field needs a default and no stored name may change.
"""

from dataclasses import dataclass
from typing import Literal

from sol.domain.events import STORED_NAMES, Event

_EXTERNAL_QUOTE = "[quoting "
"""Starts the first line of a message's content if that line holds someone else's words, and not the speaker's."""
_READ_STORED_NAMES = {"alias_generator": lambda name: STORED_NAMES.get(name, name)}


@dataclass(frozen=True)
class Speaker:
    name: str
    id: int | None = None
    """None for an anonymous sender, who has no memory or rights attached."""
    is_bot: bool = False

    @property
    def is_system(self) -> bool:
        """Whether this is an outside system that reports events, and has no account on any channel."""
        return self.is_bot and self.id is None

    @property
    def label(self) -> str:
        """The name with the id, because display names are neither unique nor trustworthy."""
        name = self.name.replace("#", "")
        return f"{name} #{self.id}" if self.id and not self.is_bot else name

    @property
    def is_person(self) -> bool:
        """Whether this is a known person, and neither a bot nor anonymous."""
        return self.id is not None and not self.is_bot


@dataclass(frozen=True)
class MessageRef:
    """Identifies a message as one account sees it. Each persona in a group receives its own copy of a message."""

    holder: str
    """The id of the account that saw it, or the name of another source, such as an import."""
    message_id: int
    fingerprint: str | None = None
    """A hash of sender, date and content, where each account sees a different id. None where all see the same."""
    file_id: str | None = None
    """The channel's id of the file that it carries or, in a message of Sol's, of its poll."""


@dataclass(frozen=True)
class Command:
    name: str
    argument: str = ""
    bot: str | None = None
    """The username that the command is addressed to, in lower case."""
    person: int | None = None
    """The person whose id on the channel is the argument's first word, if that id is no number."""
    chat: int | None = None
    """Likewise, the group."""


@dataclass(frozen=True)
class Attachment:
    kind: str
    label: str = ""
    """A file's name or a sticker's emoji. For a place, a contact or a poll, everything that it says."""
    mime_type: str | None = None
    size: int | None = None

    @property
    def note(self) -> str:
        return f"[{self.kind}: {self.label}]" if self.label else f"[{self.kind}]"


@dataclass(frozen=True)
class OutgoingFile:
    name: str
    content: bytes
    is_picture: bool = False
    written_as: str = ""
    """Its path in `sol.fs`, if Sol's own code has written it."""


@dataclass(frozen=True)
class Poll:
    question: str
    options: tuple[str, ...]
    seconds: float
    """How long it stays open."""


Outgoing = OutgoingFile | Poll
"""What Sol can send besides text."""


@dataclass(frozen=True)
class PollResult:
    question: str
    votes: tuple[tuple[str, int], ...]
    """Each option, with how many chose it."""


def with_attachment(text: str, attachment: Attachment | None) -> str:
    """The text, after a note of what is attached."""
    return f"{attachment.note} {text}".rstrip() if attachment else text


def with_external_quote(own: str, quote: tuple[str, str] | None) -> str:
    """A message's content, after the author's name and the words that it quotes from another chat or topic."""
    if not quote:
        return own
    author, words = (" ".join(part.split()) for part in quote)
    return f'{_EXTERNAL_QUOTE}{author} from elsewhere: "{words}"]\n{own}'


def without_external_quote(content: str) -> str:
    """A message's content without the words that it quotes from another chat or topic."""
    return content.partition("\n")[2] if content.startswith(_EXTERNAL_QUOTE) else content


@dataclass(frozen=True)
class Quote:
    """The message that another one replies to."""

    __pydantic_config__ = _READ_STORED_NAMES

    ref: MessageRef
    speaker: Speaker
    text: str
    attachment: Attachment | None = None


@dataclass(frozen=True)
class IncomingMessage(Event):
    """A message that a persona received. With `edited_at`, it is a new wording of an earlier one."""

    __pydantic_config__ = _READ_STORED_NAMES

    persona: str
    chat_id: int
    ref: MessageRef
    speaker: Speaker
    sent_at: int
    text: str
    chat_title: str = ""
    mentions: tuple[str, ...] = ()
    """Whom the channel says that it addresses: usernames in lower case, or ids."""
    command: Command | None = None
    quote: Quote | None = None
    forwarded_from: str | None = None
    attachment: Attachment | None = None
    edited_at: int | None = None
    album: str | None = None
    """Shared by the messages of one album."""
    hop: int = 0
    """How many calls between personas or agents led to this message. Zero if a person wrote it."""
    askers: tuple[int, ...] = ()
    """With `hop`: the people whose question began that chain."""
    press: str | None = None
    """The id of a button press. A button stands for the command that it holds, as if its presser had typed that."""
    external_quote: tuple[str, str] | None = None
    """The author's name and the words of a quote from another chat or topic. They are stored with this message."""
    topic_name: str = ""
    """The name that the topic was created with, if the channel says. It may have been renamed since."""
    handle: str = ""
    """What people type to mention the speaker, such as `@ana`, if there is such a thing."""
    unverified: bool = False
    """Nothing proves that it comes from its speaker, so no tool acts for them."""
    reply_topic: int = 0
    """The topic in which it is answered, if that is not its own: on some services an answer opens a thread."""
    incomplete: bool = False
    """Its event had ids in place of names. `Channel.complete` looks those up before the turn."""
    kind: Literal["said"] = "said"

    @property
    def shares_a_turn(self) -> bool:
        return not self.command

    @property
    def content(self) -> str:
        """The message as the transcript stores it: any external quote, a note of what is attached, and the text."""
        return with_external_quote(with_attachment(self.text, self.attachment), self.external_quote)


@dataclass(frozen=True)
class MemberChanged(Event):
    """A person has joined or left a group. It may be reported several times, and out of order."""

    persona: str
    chat_id: int
    speaker: Speaker
    chat_title: str = ""
    handle: str = ""
    kind: Literal["member"] = "member"
