"""A chat's past in terms that fit any channel: what a reader of history hands to `ChatWriter`."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from sol.domain.ids import Conversation
from sol.domain.messages import Speaker


@dataclass(frozen=True)
class PastChat:
    conversation: Conversation
    """Where the messages go that are in no topic. Its room decides who may recall them."""
    chat_id: int
    name: str
    topic_names: Mapping[int, str] = field(default_factory=dict)


@dataclass(frozen=True)
class PastMessage:
    id: int
    """Negative if its real id is lost, as after a Telegram group became a supergroup. Then it gets no link."""
    speaker: Speaker
    sent_at: int
    content: str
    """As a live line would read."""
    microsecond: int = 0
    """Its place within its second, if the channel says."""
    fingerprint: str | None = None
    """As in `MessageRef`: set where each account sees another id."""
    edited: bool = False
    """Whether its fingerprint may differ from the one that it had live."""
    topic: int | None = None
    """If the channel does not say, it is in the topic of the message that it replies to."""
    reply_to: int | None = None
    forwarded_from: str | None = None
    persona: str | None = None
    askers: tuple[int, ...] = ()
    """The people whom a persona's message answers."""
    part_of: int | None = None
    """If one message makes several lines, the id of the first. They stay out with it."""
