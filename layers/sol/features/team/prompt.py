"""What the model is shown when it draws records from a batch of lines. Pure."""

import re
from collections import Counter
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, tzinfo
from importlib.resources import files

from sol.aws.table import Key
from sol.conversation.courtesies import is_courtesy
from sol.conversation.roster import Person
from sol.conversation.running import RunningWriter, with_answers_cut
from sol.conversation.transcript import Line
from sol.conversation.wording import excerpt, format_day, one_line, own_words
from sol.domain.ids import Conversation
from sol.domain.messages import Speaker
from sol.features.team.dates import may_be_temporary
from sol.features.team.records import TeamRecord
from sol.features.team.wording import describe_record
from sol.memory.waiting import only_asks
from sol.models.messages import Limits, Message, shorten

CONTEXT_CHARS = 1200
"""Of a line that is shown only as context. The others are shown whole."""
TAKEN_UP_WITHIN = 4
"""So many lines after an answer of Sol's may be about it."""
_A_CLAUSE = re.compile(r"[,，、،—]|: | - ")
_QUESTION_MARK = re.compile(r"[?？؟]")


@dataclass(frozen=True)
class Batch:
    lines: Sequence[Line]
    context: Sequence[Line]
    known: Sequence[TeamRecord]
    people: Sequence[Person]
    topics: Mapping[Conversation, str]

    @property
    def numbered(self) -> list[Line]:
        return list(filter(can_be_a_source, self.lines))


def can_be_a_source(line: Line) -> bool:
    """Bots and forwards settle nothing for the team. Otherwise a wrong answer of Sol's would become the record.

    Nor do the commands that are archived, since code has dealt with them.
    """
    is_command = line.text.lower().startswith(("/todo", "/standup"))
    return not (line.persona or line.speaker.is_bot or line.forwarded_from or line.withheld or is_command)


def may_settle_something(lines: Sequence[Line]) -> bool:
    """Whether a batch is worth a call: it holds more than bare questions and requests that Sol has answered."""
    answered = {line.reply_key for line in lines if line.persona}
    return any(not (line.key in answered and _asks_barely(line)) for line in filter(can_be_a_source, lines))


def _asks_barely(line: Line) -> bool:
    """Whether it is one question or request. A second clause may state something, and an "ok" may accept it."""
    text = own_words(line.text)
    return only_asks(text) and not (_A_CLAUSE.search(text) or is_courtesy(text))


def records_prompt(batch: Batch, zone: tzinfo, limits: Limits) -> list[Message]:
    numbers = {line.key: number for number, line in enumerate(batch.numbered, 1)}
    lines = {(line.conversation, line.seq): line for line in (*batch.context, *batch.lines)}
    context = sorted(batch.context, key=lambda line: line.seq)
    taken_up = _taken_up([*context, *batch.lines], numbers)
    namesakes = Counter(person.name for person in batch.people)

    def named(speaker: Speaker) -> Speaker:
        """With an id only where the name is not enough."""
        return speaker if namesakes[speaker.name] > 1 else replace(speaker, id=None)

    def row(line: Line, writer: RunningWriter) -> str:
        target = lines.get((line.conversation, line.reply_to or 0))
        notes = [
            f"in {topic}" if (topic := batch.topics.get(line.conversation)) else "",
            writer.reply_note(target) if target else "",
            f"forwarding words of {line.forwarded_from}" if line.forwarded_from else "",
        ]
        start = f"{numbers[line.key]}." if line.key in numbers else "-"
        when = f"{format_day(line.sent_at, zone)} {datetime.fromtimestamp(line.sent_at, zone):%H:%M}"
        note = f" ({'; '.join(filter(None, notes))})" if any(notes) else ""
        text = (
            one_line(own_words(line.text)) if line.key in numbers else excerpt(own_words(line.text), "", CONTEXT_CHARS)
        )
        writer.saw(line)
        return f"{start} [{when}] {named(line.speaker).label}{note}: {text}"

    def rows(some: Sequence[Line]) -> str:
        writer = RunningWriter(lines.values(), zone)
        return "\n".join(row(line, writer) for line in with_answers_cut(some, taken_up))

    records = (replace(each, owner=each.owner and named(each.owner)) for each in batch.known)
    known = [f"R{number}. {describe_record(each, zone)}" for number, each in enumerate(records, 1)]
    parts = {
        "Known records": shorten("\n".join(known), limits.prompt_tokens // 5),
        "Said before": shorten(rows(context), limits.prompt_tokens // 10),
        "Messages": shorten(rows(batch.lines), limits.prompt_tokens // 2),
    }
    shown = "\n\n".join(f"{title}:\n{text}" for title, text in parts.items() if text)
    return [Message("system", _instructions(batch)), Message("user", shown)]


def _taken_up(lines: Sequence[Line], sources: Container[Key]) -> set[Key | None]:
    """The answers that a source may rest on, as "the second one, then" does: those just before it, or replied to.

    A line that only asks on settles nothing.
    """
    found: set[Key | None] = set()
    before: dict[Conversation, list[Line]] = {}
    for line in lines:
        earlier = before.setdefault(line.conversation, [])
        if line.key in sources and not _asks_barely(line):
            last_answer = [each.key for each in earlier[-TAKEN_UP_WITHIN:] if each.persona][-1:]
            found.update([line.reply_key, *last_answer])
        earlier.append(line)
    return found


def _instructions(batch: Batch) -> str:
    """Describe a rarer kind only when the talk may hold one, since a small model finds whatever it is told of."""
    wanted = {
        "records": True,
        "records_temporary": any(may_be_temporary(own_words(line.text)) for line in batch.numbered),
        "records_question": _may_have_a_question(batch),
    }
    names = (name for name, needed in wanted.items() if needed)
    return "\n".join(files(__package__).joinpath(f"{name}.md").read_text(encoding="utf-8") for name in names)


def _may_have_a_question(batch: Batch) -> bool:
    """Whether a question is open on the record, or a line asks something of a person, or in reply to one."""
    asking = (line for line in batch.numbered if _QUESTION_MARK.search(line.text))
    return any(each.kind == "question" and each.status == "open" for each in batch.known) or any(
        line.reply_to or "@" in line.text or any(person.is_named_in(line.text) for person in batch.people)
        for line in asking
    )
