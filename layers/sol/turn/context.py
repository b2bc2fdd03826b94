"""Loads what a turn's prompt is made of: the conversation so far, and what memory holds on the question."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from zoneinfo import ZoneInfo

from sol.agent.loop import EARLIER_ACTIONS
from sol.aws.concurrency import cancel_all
from sol.aws.table import Key
from sol.budget.payer import charged_to
from sol.config.settings import Config, PersonaSettings
from sol.conversation.access import Access
from sol.conversation.directory import Directory, Overview
from sol.conversation.tail import Tail
from sol.conversation.threads import Threads
from sol.conversation.transcript import Line, Transcript
from sol.conversation.wording import Link
from sol.domain.audience import Audience
from sol.domain.clock import Clock
from sol.domain.ids import Account, Conversation
from sol.domain.messages import Quote, Speaker
from sol.domain.origin import Origin
from sol.memory.recall import Recall, Recalled
from sol.memory.window import Sizes, cost, crowded
from sol.models.catalog import Catalog
from sol.personas import persona_named
from sol.search.question import is_follow_up
from sol.turn.addressing import how_addressed
from sol.turn.attachments import has_attachment
from sol.turn.forms import WHY_UNPROMPTED
from sol.turn.prompt import Background, PromptContext
from sol.turn.types import Instruction, NewMessages, Respond, Trigger, Turn

EXCHANGE_CHARS = 300
"""So much of each of the two lines before a follow-up is searched with it."""
LEAD_UP_LINES = 10
"""So many lines before a thread's first message are shown with it."""

EarlyContext = Mapping[tuple[str, Speaker, str], Awaitable[Background | None]]
"""Reads that `read_ahead` has started, by what they depend on: the persona, the asker and the search query."""


@dataclass(frozen=True)
class ContextLoader:
    config: Config
    access: Access
    transcript: Transcript
    threads: Threads
    directory: Directory
    recall: Recall
    catalog: Catalog
    link: Link
    clock: Clock

    @asynccontextmanager
    async def read_ahead(self, turn: Turn, trigger: Trigger) -> AsyncIterator[EarlyContext]:
        """In the usual case, one plain message that calls on Sol, start its reads before it has been recorded.

        This is the only place where a turn reads ahead. `load` uses the result if the question turns out the same.
        """
        early: dict[tuple[str, Speaker, str], asyncio.Task[Background | None]] = {}
        if isinstance(trigger, NewMessages) and len(trigger.messages) == 1 and not turn.claim.underway:
            [message] = trigger.messages
            me = await turn.account(message.persona)
            if how_addressed(message, me) and not (message.speaker.is_bot or has_attachment(message)):
                request = me.persona, message.speaker, _query(me, [message.content], message.quote)
                with charged_to(person=message.speaker.id):
                    early[request] = asyncio.create_task(self._read_early(turn, trigger.audience, *request))
        try:
            yield early
        finally:
            await cancel_all(early.values())

    async def load(self, turn: Turn, me: Account, decision: Respond, early: EarlyContext) -> PromptContext:
        settings, about = self.config.settings, decision.about
        asked = frozenset(line.seq for line in about.lines)
        quote = about.messages[-1].message.quote if about.messages else None
        subject = decision.instruction.subject if decision.instruction else ""
        query = _query(me, [subject] if subject else [line.text for line in about.lines], quote)
        request = me.persona, about.last.speaker, query
        background = await early[request] if request in early else None
        background = background or await self._read(turn.conversation, *request, asked=asked)
        history = [line for line in background.history if _precedes(line, asked)]
        if turn.channel.topics_are_messages and turn.conversation.topic:
            opening = await asyncio.to_thread(self.threads.opening, turn.conversation, LEAD_UP_LINES)
            history = [*(line for line in opening if not line.withheld), *history]
        return PromptContext(
            persona=persona_named(me.persona, self.config),
            me=me,
            channel=turn.channel.name,
            now=datetime.fromtimestamp(self.clock(), ZoneInfo(settings.timezone)),
            question=about,
            prompted=decision.prompted,
            role=role if (role := settings.personas[me.persona].about) != PersonaSettings().about else "",
            earlier_actions=turn.steps.get(EARLIER_ACTIONS) or (),
            teammates={each: settings.personas[each.persona].about for each in await turn.teammates(me)},
            background=replace(background, history=history),
            crowded=crowded([*history, *about.lines], self._sizes(me.persona)),
            recall_chars=settings.memory.recall_chars,
            link=self.link,
            origin=_origin(turn, decision.instruction),
            judged=WHY_UNPROMPTED.get(decision.label, ""),
        )

    async def _read_early(
        self, turn: Turn, audience: Audience | None, persona: str, asker: Speaker, query: str
    ) -> Background | None:
        # Recall calls the embedding model, and a removed person must cost nothing. In private, access is checked first.
        if not turn.conversation.private and asker.id in await self.access.removed():
            return None
        return await self._read(turn.conversation, persona, asker, query, tail=turn.tail, known=audience)

    async def _read(
        self,
        conversation: Conversation,
        persona: str,
        asker: Speaker,
        query: str,
        *,
        asked: frozenset[int] = frozenset(),
        tail: Tail | None = None,
        known: Audience | None = None,
    ) -> Background:
        """`tail` and `known` are what the turn has read a moment ago."""
        sizes = self._sizes(persona)

        def read_window() -> tuple[Overview, list[Line], bool]:
            overview = self.directory.overview(conversation, asker.id)
            newest_first = tail.newest_first if tail else partial(self.transcript.newest_first, conversation)
            return overview, *_window(newest_first(after=overview.head.cursor, page=1000), asked, sizes)

        async def readers() -> Audience:
            return known or await self.access.audience(conversation)

        async def keys_in_view() -> frozenset[Key]:
            _, lines, _ = await window
            room = sizes.room
            return frozenset(line.key for line in reversed(lines) if (room := room - cost(line)) >= 0)

        async def recall() -> Recalled:
            text = _with_exchange_before(query, asker, (await window)[1]) if is_follow_up(query) else query
            return await self.recall.gather(audience, conversation.room, persona, asker, text, in_view)

        window = asyncio.create_task(asyncio.to_thread(read_window))
        audience = asyncio.create_task(readers())
        in_view = asyncio.create_task(keys_in_view())
        recalled = asyncio.create_task(recall())
        try:
            (head, repository, zone, topic), history, whole = await window
            return Background(await audience, head, history, whole, await recalled, repository, zone, topic)
        finally:
            await cancel_all([window, audience, in_view, recalled])

    def _sizes(self, persona: str) -> Sizes:
        return Sizes.of(self.catalog.chain("chat", persona), self.config.settings.memory.compact_tokens)


def _window(newest_first: Iterable[Line], asked: frozenset[int], sizes: Sizes) -> tuple[list[Line], bool]:
    """As many lines as any model could read, oldest first, and whether those are all."""
    lines: list[Line] = []
    tokens = 0
    for line in newest_first:
        if tokens > sizes.readable:
            return lines[::-1], False
        if _precedes(line, asked):
            lines.append(line)
            tokens += cost(line)
    return lines[::-1], True


def _origin(turn: Turn, instruction: Instruction | None) -> Origin:
    if not instruction:
        return turn.origin
    return (turn.origin if turn.origin.unattended else instruction.origin).without_message


def _query(me: Account, texts: Sequence[str], quote: Quote | None) -> str:
    """What to search memory for: the question and what it replies to, without the mention of Sol."""
    words = " ".join([*(text[:2000] for text in texts), quote.text[:300] if quote else ""]).split()
    return " ".join(word for word in words if word.lower().strip(",:!") not in (me.mention.lower(), me.persona))


def _with_exchange_before(query: str, asker: Speaker, history: Sequence[Line]) -> str:
    # When reading ahead, the question itself may have been stored already.
    if history and history[-1].speaker == asker and set(query.split()) <= set(history[-1].text.split()):
        history = history[:-1]
    return " ".join([query, *(line.text[:EXCHANGE_CHARS] for line in history[-2:])])


def _precedes(line: Line, asked: frozenset[int]) -> bool:
    """Whether a line belongs in the history before the question, whose own lines are `asked`."""
    # When a batch is retried one message at a time, the later messages are stored already. Each gets its own turn.
    later = not line.persona and line.seq > max(asked, default=line.seq)
    return not (line.seq in asked or line.withheld or later)
