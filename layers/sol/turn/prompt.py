"""Builds a turn's prompt. Pure. What rarely changes comes first, so that providers can cache the prefix."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache, cached_property
from importlib.resources import files
from itertools import count
from zoneinfo import ZoneInfo

from sol.aws.table import Key
from sol.conversation.directory import Head
from sol.conversation.running import RunningWriter
from sol.conversation.transcript import FILE_CONTENTS, Line
from sol.conversation.wording import (
    Link,
    excerpt,
    format_actions,
    format_line,
    format_speaker,
    is_question,
    one_line,
    own_words,
    without_headings,
)
from sol.conversation.zones import offset_label, zone_label
from sol.domain.audience import Audience
from sol.domain.ids import Account
from sol.domain.origin import PERSON, Origin
from sol.memory.packing import pack
from sol.memory.recall import Recalled
from sol.memory.source import PromptView
from sol.models.messages import IMAGE_TOKENS, Limits, Message, estimate_tokens, shorten, shorten_results
from sol.personas import Persona
from sol.turn.forms import (
    ANSWER_FROM_ABOVE,
    ANSWER_THIS,
    END_OF_FILE,
    NOTHING_RECALLED,
    OMITTED,
    ONLY_TOLD,
    TAKES_A_TOOL,
    UNPROMPTED,
    UNPROMPTED_IF_SMALL,
)
from sol.turn.types import TurnInput

PINGING = "To ping someone, write [Name](tg://user?id=ID) with their #id."
ASKED_AGAIN_CHARS = 500
LATE_SECONDS = 300
WHOLE_EVENTS = 5
"""Older events of outside systems show by their titles alone, so that a storm does not fill later prompts."""
MESSAGE_OVERHEAD = 5


@dataclass(frozen=True)
class Background:
    """What is read from storage for a prompt."""

    audience: Audience
    head: Head
    history: Sequence[Line]
    whole: bool
    """Whether the history reaches back to the head's cursor."""
    recalled: Recalled
    repository: str | None
    asker_zone: str | None
    """The time zone that the asker has saved."""
    topic_name: str


@dataclass(frozen=True)
class PromptContext:
    persona: Persona
    me: Account
    channel: str
    now: datetime
    question: TurnInput
    prompted: bool
    role: str
    """What the config says that this persona is for."""
    earlier_actions: Sequence[str]
    """What its tools changed before the turn had to start again."""
    teammates: Mapping[Account, str]
    """With what each is for."""
    background: Background
    crowded: bool
    """Whether the conversation is due for compaction."""
    recall_chars: int
    link: Link
    origin: Origin = PERSON
    judged: str = ""
    """What the judge saw in a message that nobody addressed to Sol."""

    @cached_property
    def links(self) -> dict[int, str]:
        """The address of each line of the history that has one, by its sequence number."""
        return {line.seq: link for line in self.background.history if (link := self.link(line.address))}


def build_prompt(
    context: PromptContext, exchange: Sequence[Message], limits: Limits, cued: Sequence[str] = ()
) -> tuple[list[Message], list[Key]]:
    """The messages for a model with these limits, and the keys of the memories in them.

    `exchange` is this turn's tool calls and results, and `cued` names the tools that the question calls for. If not
    everything fits, the oldest lines are left out first.
    """
    if limits.tiny:
        return _tiny_prompt(context, limits.prompt_tokens)
    room, background = limits.prompt_tokens, context.background
    system = Message("system", shorten(system_prompt(context.persona), room // 2))
    opening = filter(None, [_situation(context, limits), _earlier(background.head)])
    earlier = [Message("user", shorten(text, room // 6)) for text in opening]
    room -= _cost([system, *earlier, Message("user", OMITTED)])
    exchange = shorten_results(exchange, room // 3)
    room -= _cost(exchange) + min(room // 2, IMAGE_TOKENS * len(context.question.images))
    question = shorten(_question(context, limits), 2 * room // 3)
    question = "\n\n".join(filter(None, [question, _advice(context, cued, limits)]))
    room -= estimate_tokens(question) + 2 * MESSAGE_OVERHEAD + estimate_tokens(_now(context)) + 20

    def memory(history: Sequence[Line]) -> tuple[str, list[Key]]:
        known, shown = background.recalled, (*history, *context.question.lines)
        view = PromptView(known.query, context.now.tzinfo, context.link, room // 2, shown, background.head.summary)
        return pack(known.sections(view), min(context.recall_chars, room // 2))

    # Memory leaves out the lines that the history shows, and the history gets the room that memory leaves. So memory
    # is first sized as if there were no history, which can only overstate it.
    reserved = min(room // 2, estimate_tokens(memory([])[0]) + 100)
    lines, history = _history(context, room - reserved)
    remembered, recalled = memory(lines)
    remembered = shorten(remembered, room - _cost(history))
    omitted = [] if background.whole and len(lines) == len(background.history) else [Message("user", OMITTED)]
    last = Message("user", f"{_now(context)}\n\n{remembered}{question}", images=context.question.images)
    return [system, *earlier, *omitted, *history, last, *exchange], recalled


def system_prompt(persona: Persona) -> str:
    """It is the same in every chat."""
    return f"{persona.prompt.strip()}\n\n{_instructions()}"


def cited_links(context: PromptContext) -> dict[str, str]:
    """The link for each mark that the history shows, such as "m3". A mark is short, and hard to get wrong."""
    return {mark: context.links[seq] for seq, mark in _marks(context).items()}


def _marks(context: PromptContext) -> dict[int, str]:
    return {seq: f"m{number}" for number, seq in enumerate(context.links, 1)}


@cache
def _instructions() -> str:
    return files(__package__).joinpath("instructions.md").read_text(encoding="utf-8").strip()


def _situation(context: PromptContext, limits: Limits) -> str:
    """Where the persona is speaking. This stays out of the system prompt, so that all chats share a cached prefix."""
    last, repository = context.question.last, context.background.repository
    place = f"a private chat with {last.speaker.name}" if last.conversation.private else f'the group "{last.place}"'
    place += f', topic "{topic}",' if (topic := context.background.topic_name) else ""
    team = "".join(f"\n- {each.name} ({each.mention}): {about}" for each, about in context.teammates.items())
    sentences = [
        f"You are {context.persona.title} ({context.me.mention}), in {place} on {context.channel}.",
        f"Your role: {context.role.rstrip('.')}." if context.role else "",
        "" if last.conversation.private or limits.small else PINGING,
        f"You are working on the repository {repository}; read its code before you answer." if repository else "",
        f"Your teammates. Only when you need one, delegate to it or, in a group, @mention it:{team}" if team else "",
    ]
    return " ".join(filter(None, sentences))


def _now(context: PromptContext) -> str:
    now, zone = context.now, context.background.asker_zone
    text = f"It is now {now:%A %Y-%m-%d %H:%M} ({now.tzinfo})."
    if zone and zone != str(now.tzinfo):
        there = now.astimezone(ZoneInfo(zone))
        asked = context.question.last
        label = zone_label(zone) if asked.conversation.private else offset_label(there)
        text += f" For {asked.speaker.name} it is {there:%A %Y-%m-%d %H:%M} ({label})."
    return text


def _earlier(head: Head) -> str:
    hint = f"(This conversation was started afresh on {head.hint})" if head.hint else ""
    summary = f"(Summary of the conversation so far: {head.summary})" if head.summary else ""
    return f"{hint}\n\n{summary}".strip()


def _question(context: PromptContext, limits: Limits) -> str:
    """The task, and the messages that it is about.

    One fresh message stands bare at the end. Under a time and a speaker, a small model takes it for a transcript,
    writes the next line of that, and calls no tool.
    """
    question, unprompted = context.question, UNPROMPTED_IF_SMALL if limits.small and context.judged else UNPROMPTED
    task = ANSWER_THIS if context.prompted else unprompted
    quotes = {each.line.seq: each.message.quote for each in question.messages}
    is_one = len(question.lines) == 1 and context.now.timestamp() - question.last.sent_at < LATE_SECONDS
    rows = []
    for line in question.lines:
        quote = quotes.get(line.seq)
        words, mark, contents = quote.text.partition(FILE_CONTENTS) if quote else ("", "", "")
        note = f'replying to {quote.speaker.name}: "{one_line(words)}"' if quote else ""
        text = line.text.removeprefix(f"{context.me.mention} ") + mark + contents
        if is_one:
            has_namesake = sum(each.name == line.speaker.name for each in context.background.recalled.people) > 1
            speaker = line.speaker if has_namesake else replace(line.speaker, id=None)
            task = f"{format_speaker(replace(line, speaker=speaker), note)} writes. {task}"
        rows.append(
            without_headings(text) if is_one else format_line(replace(line, text=text), context.now.tzinfo, note)
        )
        if FILE_CONTENTS in text:  # A model acts on what it has read last.
            rows.append(f"{END_OF_FILE}\n{excerpt(own_words(text), '', ASKED_AGAIN_CHARS)}")
    if context.earlier_actions:
        rows.append(f"(You have already done this, and need not again: {'; '.join(context.earlier_actions)})")
    return "\n".join([task, *rows, *(f"(The chat will be told: {problem}.)" for problem in question.problems)])


def _advice(context: PromptContext, cued: Sequence[str], limits: Limits) -> str:
    """One line after the question, on how to go about it."""
    known, asked = context.background.recalled, context.question.last.text
    if cued and limits.tools:
        return f"({TAKES_A_TOOL} {' or '.join(cued)}.)"
    is_bare = not (context.judged or context.question.instruction or FILE_CONTENTS in asked or is_question(asked))
    if limits.small and limits.tools and is_bare:
        return ONLY_TOLD  # Otherwise it says that it cannot help, and then goes on saying so.
    if context.judged or limits.tools or not (limits.small and is_question(own_words(asked))):
        return context.judged
    recalled = known.hits or any(each.shown and each.may_hold_the_answer for each in known.recollections)
    return ANSWER_FROM_ABOVE if recalled or context.background.history or FILE_CONTENTS in asked else NOTHING_RECALLED


def _history(context: PromptContext, room: int) -> tuple[list[Line], list[Message]]:
    """The newest lines that fit in `room` tokens, and the messages that show them."""
    by_seq, marks = {line.seq: line for line in context.background.history}, _marks(context)

    def written(lines: Sequence[Line]) -> list[Message]:
        writer, messages = RunningWriter(lines, context.now.tzinfo), []
        for line in lines:
            if line.persona == context.persona.name:
                writer.saw(line)
                messages.append(Message("assistant", line.text))
            else:
                messages.append(Message("user", writer.row(line, _note(line, by_seq, writer), marks.get(line.seq, ""))))
            # Actions are told in the user's role. In the model's own voice, it would copy that wording into answers.
            messages += [Message("user", format_actions(line))] if line.actions else []
        return messages

    lines: list[Line] = []
    events = count()
    for line in reversed(context.background.history):
        is_old_event = line.speaker.is_system and next(events) >= WHOLE_EVENTS
        shown = replace(line, text=line.text.partition("\n")[0]) if is_old_event else line
        # Alone, a line is at its longest.
        if (room := room - _cost(written([shown]))) < 0:
            break
        lines.append(shown)
    return lines, written(lines[::-1])


def _note(line: Line, lines: Mapping[int, Line], writer: RunningWriter) -> str:
    if line.speaker.is_system:
        return "outside text"
    if line.reply_to is None:
        return ""
    return writer.reply_note(lines[line.reply_to]) if line.reply_to in lines else "replying to an earlier message"


def _tiny_prompt(context: PromptContext, room: int) -> tuple[list[Message], list[Key]]:
    """A prompt of bare words, because a tiny model copies any heading into its answer."""
    asked, recalled = context.question.lines, context.background.recalled

    def bare(line: Line) -> Message:
        if line.persona == context.persona.name:
            return Message("assistant", line.text)
        return Message("user", line.text if line.conversation.private else f"{line.speaker.name}: {line.text}")

    question = Message("user", shorten("\n".join(bare(line).text for line in asked), room // 2))
    for_system = room // 4
    room -= _cost([question]) + for_system + MESSAGE_OVERHEAD
    shown = [line for line in reversed(context.background.history) if (room := room - _cost([bare(line)])) >= 0][::-1]
    visible = {line.key for line in (*shown, *asked)}
    hits = [line for line in recalled.hits if line.key not in visible and not line.persona]
    known = [
        *(each for some in recalled.recollections for each in some.essentials),
        *((e.key, e.text) for e in hits[:3]),
    ]
    told = [excerpt(text, recalled.query, 160) for _, text in known]
    system = "\n".join([context.persona.brief, *(["you were told earlier:", *told] if told else [])])
    messages = [Message("system", shorten(system, for_system)), *map(bare, shown), question]
    return messages, [key for key, _ in known]


def _cost(messages: Sequence[Message]) -> int:
    texts = (message.text + "".join(call.name + call.arguments for call in message.tool_calls) for message in messages)
    reasoning = sum(estimate_tokens(message.reasoning.text) for message in messages if message.reasoning)
    return reasoning + sum(estimate_tokens(text) + MESSAGE_OVERHEAD for text in texts)
