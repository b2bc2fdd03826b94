"""After a turn: an episode of what happened, and facts about those who spoke.

The model sees only the turns' own lines and facts of the same room. What was recalled for the turn never gets here.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import tzinfo
from importlib.resources import files
from itertools import islice
from typing import Annotated, Literal, TypeVar

from pydantic import BaseModel

from sol.aws import keys
from sol.aws.table import Key
from sol.aws.telemetry import logger
from sol.budget.payer import charged_to
from sol.config.fields import AnyCase
from sol.conversation.transcript import Line, Transcript
from sol.conversation.wording import excerpt, format_actions, format_line, one_line, own_words
from sol.domain.audience import Audience
from sol.domain.clock import Deadline
from sol.jobs.queue import ExtractJob, MemoryJobs
from sol.jobs.worker import JobAttempt
from sol.memory.numbering import FactLabels
from sol.memory.quotes import Quotes, Shown
from sol.memory.store import Memories, Memory
from sol.memory.waiting import EXCHANGES_A_CALL, Exchange, ReflectJob, WaitingExchanges, has_a_model
from sol.memory.words import words_of
from sol.models.catalog import Catalog
from sol.models.chain import Models
from sol.models.completion import PromptBuilder
from sol.models.errors import NoAnswer
from sol.models.json_replies import Unusable
from sol.models.messages import Limits, Message, shorten

KNOWN_FACTS = 100
"""The newest facts about a person that a new one is held against."""
MAX_NEW_FACTS = 10
MAX_TEXT = 400
MAX_SOURCES = 20
ANSWER_TOKENS = 400
"""Of each answer, where several are read together."""


class ExtractedFact(BaseModel):
    message: int
    category: Annotated[Literal["preference", "fact", "context"], AnyCase]
    text: str
    replaces: FactLabels = []


class Reflection(BaseModel):
    episode: str
    facts: list[ExtractedFact]


class Episode(BaseModel):
    message: int
    text: str


class Reflections(BaseModel):
    episodes: list[Episode]
    facts: list[ExtractedFact]


T = TypeVar("T", Reflection, Reflections)


@dataclass(frozen=True)
class FactExtractor:
    transcript: Transcript
    memories: Memories
    quotes: Quotes
    waiting: WaitingExchanges
    jobs: MemoryJobs
    models: Models
    catalog: Catalog
    zone: tzinfo

    async def extract(self, sources: Sequence[Key], deadline: Deadline) -> None:
        """Read a turn now, unless it can wait for others."""
        if (lines := self._unread(sources)) and not self.waiting.add(lines):
            await self._read_one(lines, deadline)

    async def extract_together(self, exchanges: Sequence[Exchange], deadline: Deadline) -> None:
        """Read exchanges that have waited. Any that the model leaves out gets a call of its own."""
        turns = [lines for each in exchanges if (lines := self._unread(each))]
        if len(turns) > 1:
            own = [line for lines in turns for line in _own(lines)]
            known = self._known(own)
            found = await self._ask_of_several(own, known, [lines[-1] for lines in turns], deadline)
            told = {each.message: each.text for each in found.episodes}
            replaced: list[Key] = []
            for number, lines in enumerate(turns, 1):
                if number in told:
                    facts = [each.model_copy(update={"message": 1}) for each in found.facts if each.message == number]
                    others = [line for each in turns if each is not lines for line in each]
                    replaced += self._store(
                        lines, Reflection(episode=told[number], facts=facts), known, others, replaced
                    )
            left_out = (each for number, each in enumerate(turns, 1) if number not in told)
            turns = [lines for each in left_out if (lines := self._unread([line.key for line in each]))]
        for lines in turns:
            await self._read_one(lines, deadline)

    def _unread(self, sources: Sequence[Key]) -> list[Line]:
        """A turn's lines, unless one of them is gone or the turn has been read."""
        if not (lines := self.transcript.get_all(sources)):
            self._remove_orphans(sources)
            return []
        earlier = self.memories.get((episode := _excerpted(lines[:-1], lines[-1])).key)
        if not earlier or earlier.category == episode.category:
            return list(lines)
        # The attempt that read it may have ended before it could tell the index.
        starts = (f"{line.speaker.id}#{keys.padded(line.seq)}" for line in _own(lines))
        facts = (
            e for of in starts for e in self.memories.newest("fact", Audience.within(earlier.room), earlier.room, of)
        )
        self.jobs.index(earlier.room, [earlier.key, *(fact.key for fact in facts)])
        return []

    def _known(self, own: Sequence[Line]) -> list[Memory]:
        return [
            fact
            for room, person in dict.fromkeys((line.conversation.room, line.speaker.id) for line in own)
            for fact in islice(self.memories.newest("fact", Audience.within(room), room, person), KNOWN_FACTS)
        ]

    async def _read_one(self, lines: Sequence[Line], deadline: Deadline) -> None:
        *asked, answer = lines
        room, sources, own = answer.conversation.room, [line.key for line in lines], _own(lines)
        known = self._known(own)
        try:
            reflection = await self._ask(own, known, answer, deadline)
        except NoAnswer:
            # A turn has its episode even while the model is down.
            self._keep(room, sources, [_excerpted(asked, answer)])
            raise
        if reflection:
            self._store(lines, reflection, known)
        else:
            self._keep(room, sources, [_excerpted(asked, answer)])

    def _store(
        self,
        lines: Sequence[Line],
        reflection: Reflection,
        known: Sequence[Memory],
        others: Sequence[Line] = (),
        replaced: Sequence[Key] = (),
    ) -> list[Key]:
        """Returns the keys of the facts that are now out of date.

        `others` are the lines of other turns that the model was shown too, and `replaced` what those made out of date.
        """
        *asked, answer = lines
        episode = _excerpted(asked, answer)
        facts, outdated = _facts(reflection.facts, _own(lines), known, answer)
        self.jobs.index(answer.conversation.room, outdated)  # Before too, since a retry would no longer find them.
        self.memories.remove(outdated)
        told = replace(episode, text=one_line(reflection.episode)[:MAX_TEXT] or episode.text, category="turn")
        # A fact that has gone could no longer vouch for its own wording, so only its lines count.
        gone = [each for each in known if each.key in (*outdated, *replaced)]
        shown = [Shown.of_memory(each.key, each.text, each.sources, each.people) for each in known if each not in gone]
        shown += self.quotes.shown([source for each in gone for source in each.sources])
        shown += (each for line in others for each in Shown.of_line(line))

        def note_quotes() -> None:
            for memory in (*facts, told):
                self.quotes.save_uncited(memory.key, memory.text, lines, shown)

        # Before, since a retry stops at a stored episode, and after, in case a known fact has just been retracted.
        note_quotes()
        self._keep(answer.conversation.room, episode.sources, [*facts, told], outdated)
        note_quotes()
        return outdated

    def _keep(self, room: int, sources: Sequence[Key], memories: list[Memory], gone: Sequence[Key] = ()) -> None:
        for memory in memories:
            self.memories.put(memory)
        # Erasure deletes lines first and memories after. If the lines are still there, it will find these too.
        if not self.transcript.get_all(sources):
            self.memories.remove(memory.key for memory in memories)
        self.jobs.index(room, [*(memory.key for memory in memories), *gone])

    def _remove_orphans(self, sources: Sequence[Key]) -> None:
        """Remove what an earlier attempt drew from lines that are gone. It may have failed before it could check."""
        room, gone = keys.room_of(sources[0]), set(sources) - {line.key for line in self.transcript.get_many(sources)}
        here = Audience.within(room)
        memories = (*self.memories.newest("fact", here, room), *self.memories.newest("episode", here, room))
        if orphans := [each.key for each in memories if gone.intersection(each.sources)]:
            self.jobs.index(room, orphans)  # Before too, since a retry would no longer find them.
            self.memories.remove(orphans)
            self.jobs.index(room, orphans)

    async def _ask(self, own: list[Line], known: list[Memory], answer: Line, deadline: Deadline) -> Reflection | None:
        if not (own and has_a_model(self.catalog, answer)):
            return None
        messages = "\n".join(self._numbered(own))

        def prompt(limits: Limits) -> list[Message]:
            parts = {"Messages": messages, f"The answer of {answer.speaker.name}": _with_actions(answer)}
            return _prompt(
                "reflect", known, {title: shorten(text, _share(limits)) for title, text in parts.items()}, limits
            )

        return await self._call(prompt, Reflection, len(own), answer, deadline, ("rejected",))

    async def _ask_of_several(
        self, own: list[Line], known: list[Memory], answers: list[Line], deadline: Deadline
    ) -> Reflections:
        def prompt(limits: Limits) -> list[Message]:
            tokens = min(ANSWER_TOKENS, _share(limits) // len(answers))
            replies = (f"Answer: {shorten(one_line(_with_actions(each)), tokens)}" for each in answers)
            rows = (row for pair in zip(self._numbered(own), replies, strict=True) for row in pair)
            return _prompt("reflect_several", known, {"Messages": "\n".join(rows)}, limits)

        found = None
        if has_a_model(self.catalog, answers[0]):
            found = await self._call(prompt, Reflections, len(own), answers[0], deadline, ("rejected", "empty"))
        return found or Reflections(episodes=[], facts=[])

    def _numbered(self, own: Sequence[Line]) -> list[str]:
        without_ids = (replace(line, speaker=replace(line.speaker, id=None)) for line in own)
        return [f"{n}. {format_line(each, self.zone)}" for n, each in enumerate(without_ids, 1)]

    async def _call(
        self,
        prompt: PromptBuilder,
        schema: type[T],
        messages: int,
        answer: Line,
        deadline: Deadline,
        final: Sequence[str],
    ) -> T | None:
        """None if it fails for one of the `final` reasons. What a provider refuses once, it refuses again."""

        def check(found: T) -> None:
            if not all(1 <= each.message <= messages for each in found.facts):
                raise Unusable(f"`message` takes a number from 1 to {messages}")

        try:
            with charged_to(background=True):
                return await self.models.extract(
                    "memory", prompt, schema, deadline=deadline, persona=answer.persona, check=check
                )
        except NoAnswer as error:
            if error.reason not in final:
                raise
            logger.warning("no facts drawn from a turn", reason=error.reason, detail=error.detail)
            return None


def _own(lines: Sequence[Line]) -> list[Line]:
    """A turn's messages. Forwarded words are someone else's, and nothing is attached to the anonymous."""
    own = (line for line in lines[:-1] if line.speaker.is_person and not line.forwarded_from)
    return [replace(line, text=own_words(line.text)) for line in own]


def _with_actions(answer: Line) -> str:
    return "\n".join([answer.text, *([format_actions(answer)] if answer.actions else [])])


def _share(limits: Limits) -> int:
    return min(4000, limits.prompt_tokens // 4)


def _prompt(name: str, known: Sequence[Memory], parts: Mapping[str, str], limits: Limits) -> list[Message]:
    instructions = files(__package__).joinpath(f"prompts/{name}.md").read_text(encoding="utf-8")
    facts = "\n".join(f"F{n}. {f.about and f.about.name}: {f.text}" for n, f in enumerate(known, 1))
    parts = {"Known facts": shorten(facts, _share(limits)), **parts}
    shown = "\n\n".join(f"{title}:\n{text}" for title, text in parts.items() if text)
    return [Message("system", instructions), Message("user", shown)]


def _excerpted(asked: Sequence[Line], answer: Line) -> Memory:
    question = asked[-1]
    words = "a forwarded message" if question.forwarded_from else f'"{excerpt(question.text, "", 160)}"'
    return Memory(
        keys.episode(answer.conversation.room, answer.persona or "", answer.seq, answer.conversation.topic),
        f'{question.speaker.label} wrote {words}; {answer.speaker.name} answered "{excerpt(answer.text, "", 160)}"',
        answer.sent_at,
        category="excerpt",
        people=frozenset(line.speaker.id for line in asked if line.speaker.id).union(answer.askers),
        sources=tuple(line.key for line in (*asked, answer)),
    )


def _facts(
    findings: Sequence[ExtractedFact], own: Sequence[Line], known: Sequence[Memory], answer: Line
) -> tuple[list[Memory], list[Key]]:
    """New facts, and the keys of those that they replace. The subject is always the source's author."""
    facts: dict[tuple[int, str], Memory] = {}
    outdated = set()
    for index, finding in enumerate(findings[:MAX_NEW_FACTS]):
        if not (text := one_line(finding.text)[:MAX_TEXT]):
            continue
        line = own[finding.message - 1]
        assert line.speaker.id
        rivals = [
            fact
            for number, fact in enumerate(known, 1)
            if line.speaker.id in fact.people and (str(number) in finding.replaces or _gist(fact.text) == _gist(text))
        ]
        # An old message that is reflected on again, after an edit, must not undo what was said since.
        if any(fact.at > line.sent_at for fact in rivals):
            continue
        outdated |= {fact.key for fact in rivals}
        key = keys.fact(line.conversation.room, line.speaker.id, line.seq, index)
        people = frozenset([line.speaker.id])
        # A fact that takes words from the answer, or from the fact that it replaces, rests on those lines too.
        carried = words_of(text) - words_of(f"{line.text} {line.speaker.name}")
        lenders = (source for each in rivals if carried & words_of(each.text) for source in each.sources)
        said = [line.key, answer.key] if carried & words_of(answer.text) else [line.key]
        sources = tuple(dict.fromkeys([*said, *lenders]))[:MAX_SOURCES]
        fact = Memory(key, text, line.sent_at, line.speaker, finding.category, people, sources)
        facts[line.speaker.id, _gist(text)] = fact
    return list(facts.values()), sorted(outdated)


def _gist(text: str) -> str:
    return text.casefold().rstrip(".")


async def extract_facts(job: ExtractJob, attempt: JobAttempt, extractor: FactExtractor) -> None:
    await extractor.extract(job.lines, attempt.deadline)


async def extract_waiting(job: ReflectJob, attempt: JobAttempt, extractor: FactExtractor) -> bool:
    job = extractor.waiting.of(job.room, job.name)  # The queued copy may be out of date.
    await extractor.extract_together(some := job.exchanges[:EXCHANGES_A_CALL], attempt.deadline)
    if not (finished := extractor.waiting.remove(job, some)):
        attempt.note_progress()
    return finished
