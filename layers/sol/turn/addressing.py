"""Whether a message is addressed to a persona, and where the reply to it goes."""

import re
from collections.abc import Sequence
from dataclasses import replace
from enum import StrEnum

from sol.conversation.transcript import Line
from sol.conversation.wording import is_question
from sol.domain.clock import MINUTE
from sol.domain.ids import Account, Conversation, Destination
from sol.domain.messages import IncomingMessage, without_external_quote

_GREETING = r"(?:hey|hi|hello|yo|ok|okay|thanks|thank you|(?:good )?morning|hola|ol[aá]|oi|salut|hallo|привет)"
_TALKED_ABOUT = (
    r"(?:is|isn't|was|wasn't|has|hasn't|had|does|doesn't|did|didn't|will|won't|would|can|can't|could|should|seems?|said"
    r"|says|told|thinks|thought|knows|keeps|got|gets|went|answered|just|already|never|also|and|or)(?!\s+(?:you|u)\b)"
)
"""Words after a name that make it the subject of a statement, as in "sol is down again"."""
_BE_QUIET = re.compile(
    r"(?:please |pls |just )?(?:(?:can|could|would|will) you (?:please )?)?"
    r"(?:(?:be|keep|stay) (?:quiet|silent)|shut up|stop (?:talking|replying)|pipe down"
    r"|quiet|silence|hush|shush|sh+|stfu)"
    r"(?: (?:please|pls|now|for (?:a (?:bit|while|moment)|now)))*"
)


RECENT_LINES = 12
"""How far back a question of Sol's, or a repeated message, is looked for."""
FOLLOW_UP_SECONDS = 10 * MINUTE
"""How long after Sol's question an answer needs no mention, and how long an edit can add a mention."""


class Addressed(StrEnum):
    """How a message calls on a persona. Each value finishes the sentence "Sol answered, because"."""

    PRIVATE = "this is a private chat"
    MENTION = "of an @mention"
    REPLY = "it was a reply to it"
    NAME = "it was called by name"
    ANSWER = "it had just asked them a question"
    TEAMMATE = "a teammate called on it"


def how_addressed(message: IncomingMessage, me: Account, earlier: Sequence[Line] = ()) -> Addressed | None:
    """How a message calls on this persona, or None if it does not. Nothing else decides that.

    `earlier` has the lines before it, newest first.
    """
    if message.hop:
        return Addressed.TEAMMATE if message.persona == me.persona else None
    # Two bots that answered each other would never stop.
    if message.edited_at or message.speaker.is_bot:
        return None
    username = me.username.lower()
    if message.command and message.command.bot:
        return Addressed.MENTION if message.command.bot == username else None
    if message.chat_id > 0:
        return Addressed.PRIVATE
    if not {username, str(me.id)}.isdisjoint(message.mentions):
        return Addressed.MENTION
    if not message.forwarded_from and calls_by_name(message.text, me):
        return Addressed.NAME
    if message.quote:
        return Addressed.REPLY if message.quote.speaker.id == me.id else None
    return Addressed.ANSWER if _answers_a_question(message, me, earlier) else None


def calls_by_edit(edit: IncomingMessage, me: Account) -> bool:
    """Whether an edit came soon enough to count as a call, and its new wording names this persona."""
    in_time = edit.edited_at is not None and edit.edited_at - edit.sent_at <= FOLLOW_UP_SECONDS
    named = how_addressed(replace(edit, edited_at=None), me) in (Addressed.MENTION, Addressed.NAME)
    return in_time and named and not edit.command


def was_addressed(old_text: str, edit: IncomingMessage, me: Account, earlier: Sequence[Line]) -> bool:
    """Whether a message called on this persona before it was edited."""
    old_text = without_external_quote(old_text)
    mentions = (me.username.lower(),) if mentions_in_text(old_text, me) else ()
    words = old_text.partition("] ")[2] if edit.attachment else old_text
    return how_addressed(replace(edit, text=words, mentions=mentions, edited_at=None), me, earlier) is not None


def mentions_in_text(text: str, me: Account) -> bool:
    """For text that no channel has parsed, such as a persona's own answer."""
    return re.search(rf"{re.escape(me.mention)}\b", text, re.I) is not None


def calls_by_name(text: str, me: Account, *, strictly: bool = False) -> bool:
    """Whether the text opens with the name, in any language, or closes as in "..., sol?".

    A name that is only talked about is left to the judge. `strictly` wants a greeting or a comma with the name, as is
    right for a model's text, which has its punctuation.
    """
    name, text = _names(me), text.strip()
    if re.search(rf",\s*{name}\s*[?!]+$", text[-200:], re.I):
        return True
    if re.match(rf"{_GREETING}[\s,]+{name}(?![\w'’-])|{name}\s*(?:[,:!?，、：]|$)", text[:200], re.I):
        return True
    is_statement = re.match(rf"{name}\s+{_TALKED_ABOUT}\b", text[:200].replace("’", "'"), re.I) and not is_question(
        text
    )
    return re.match(rf"{name}\s", text[:200], re.I) is not None and not (strictly or is_statement)


def asks_for_quiet(text: str, me: Account) -> bool:
    """Whether the text says "be quiet" and nothing else. For other wordings and languages the model has a tool."""
    noise = rf"{re.escape(me.mention)}\b|@\w+|\b{_names(me)}\b|\b{_GREETING}\b|[^\w\s]"
    bare = re.sub(noise, " ", text[:200], flags=re.I)
    return _BE_QUIET.fullmatch(" ".join(bare.lower().split())) is not None


def reply_destination(
    conversation: Conversation, message: IncomingMessage, persona: str | None = None, *, late: bool = False
) -> Destination:
    """Where to answer a message. The answer quotes it in a group, and in private only if it comes `late`."""
    persona = persona or message.persona
    # Where each account sees its own message ids, only the account that received a message can quote it.
    can_quote = not message.ref.fingerprint or (persona == message.persona and not message.hop)
    quoted = message.ref.message_id if can_quote and (late or not conversation.private) else None
    return Destination(persona, message.chat_id, message.reply_topic or conversation.topic, quoted)


def _answers_a_question(message: IncomingMessage, me: Account, earlier: Sequence[Line]) -> bool:
    """Whether this persona has just asked the speaker something, and this is the first thing that they say since."""
    person = message.speaker.id
    # Where Sol asks in a thread, a message outside of it is about something else.
    if not person or message.mentions or message.command or message.reply_topic:
        return False
    for line in earlier:
        if line.speaker.id == person:
            break
        if person in line.askers:
            in_time = 0 <= message.sent_at - line.sent_at <= FOLLOW_UP_SECONDS
            # A question mark inside an address or a pattern asks nothing.
            asks = re.search(r"\?(?![\w=&`])|[？؟]", line.text[-300:]) is not None
            return line.persona == me.persona and in_time and asks
    return False


def _names(me: Account) -> str:
    return f"(?:{'|'.join(map(re.escape, (me.persona.replace('_', ' '), me.name, *me.aliases)))})"
