"""The steps of the compaction workflow. The cursor moves only past lines that a stored summary covers."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from datetime import tzinfo
from functools import partial
from importlib.resources import files

from sol.aws import keys
from sol.aws.table import ConditionFailed, Key
from sol.aws.telemetry import count, logger
from sol.budget.payer import charged_to
from sol.conversation.directory import Directory, Head
from sol.conversation.erasures import Erasures
from sol.conversation.listener import TranscriptListener
from sol.conversation.running import RunningWriter
from sol.conversation.transcript import PER_SECOND, Line, Transcript
from sol.conversation.wording import excerpt, format_actions, format_time, without_file
from sol.domain.clock import Deadline
from sol.domain.errors import OutOfDate
from sol.domain.ids import Conversation
from sol.inbox.inbox import Inbox
from sol.jobs.erasure_watch import watching_erasures
from sol.jobs.queue import MemoryJobs
from sol.memory.compaction_requests import CompactionRequest, Compactions
from sol.memory.quotes import Shown
from sol.memory.store import SUMMARIES, Memories, Memory
from sol.memory.window import Sizes, cost, cut
from sol.models.catalog import Catalog
from sol.models.chain import Models
from sol.models.errors import NoAnswer
from sol.models.messages import Message, shorten

PIECE_TOKENS = 40_000
SUMMARY_TOKENS = 1500
HINT_CHARS = 700


@dataclass(frozen=True)
class Compactor:
    requests: Compactions
    transcript: Transcript
    directory: Directory
    erasures: Erasures
    memories: Memories
    inbox: Inbox
    jobs: MemoryJobs
    listeners: Sequence[TranscriptListener]
    models: Models
    catalog: Catalog
    zone: tzinfo

    async def summarise(self, key: Key, deadline: Deadline) -> bool:
        """Take in one piece. True once the request is met, or put off for lack of money."""
        if not (request := self.requests.get(key)):
            return True
        for each in self.listeners:
            each.summarising(keys.room_of(key))
        try:
            with charged_to(background=request.ticket is None), watching_erasures(self.erasures):
                return await self._take_piece(key, request, deadline)
        except OutOfDate:
            return False
        except NoAnswer as error:
            if error.reason != "budget":
                raise
        # Nothing has failed. The timer or the next turn asks again.
        self._drop(key, request, "today's budget has no room for a summary, so we carry on as we were.")
        return True

    async def _take_piece(self, key: Key, request: CompactionRequest, deadline: Deadline) -> bool:
        conversation = keys.conversation_of(key)
        persona = conversation.persona or None
        sizes = Sizes.of(self.catalog.chain("chat", persona), self.catalog.settings.memory.compact_tokens)
        head = before = self.directory.head(conversation)
        through = request.through
        if through is None:
            through = cut(self.transcript.newest_first(conversation, after=head.cursor), sizes) or 0
        # A piece must fit whichever model of the chain ends up reading it.
        room = min((model.limits.prompt_tokens for model in self.catalog.chain("memory", persona)), default=0)
        piece, last = self._piece(conversation, head, through, min(PIECE_TOKENS, room // 2))
        if piece:
            length = min(SUMMARY_TOKENS, sizes.room // 2, room // 4)
            write = partial(self._write, head.summary, length, room // 2, persona, deadline)
            summary, taken = await _as_much_as_is_taken(write, piece)
            if taken[0] != piece[0]:
                # The same request passed without it, so the line itself is what the provider refuses.
                self.transcript.withhold(piece[0])
            piece, last = taken, last and len(taken) == len(piece)
            speakers = {line.speaker.id for line in piece if line.speaker.id and not line.persona}
            # A reminder or a task's findings hold the words of someone who may have said nothing in this piece.
            people = head.people.union(speakers, *(line.askers for line in piece))
            outside = head.outside or any(each.outside for line in piece for each in Shown.of_line(line))
            head = replace(head, cursor=piece[-1].seq, summary=summary, people=people, outside=outside)
        episode = self._episode(conversation, head) if last and piece else None
        if last and request.reset_at and head.summary and head.cursor <= through:
            hint = f"{format_time(request.reset_at, self.zone)}. Before that: {excerpt(head.summary, '', HINT_CHARS)}"
            head = Head(cursor=head.cursor, start=head.cursor, hint=hint, revision=head.revision, outside=head.outside)
        if head != before and not self._move(conversation, head, episode):
            return False
        if last:
            self._finish(key, request, changed=bool(piece))
        return last

    async def give_up(self, key: Key) -> None:
        count("FailedChores")
        logger.error("a conversation could not be summarised", conversation=keys.conversation_of(key).key)
        if request := self.requests.get(key):
            notice = "i couldn't get a summary written, so we carry on as we were. try again later."
            self._drop(key, request, notice)

    def _drop(self, key: Key, request: CompactionRequest, notice: str) -> None:
        if request.ticket:
            request.ticket.send(self.inbox, notice)
        # The timer would ask again every few minutes, so its request stays until it expires.
        if key.sk != "timer":
            self.requests.delete(key)

    def _piece(self, conversation: Conversation, head: Head, through: int, tokens: int) -> tuple[list[Line], bool]:
        piece: list[Line] = []
        for line in self.transcript.oldest_first(conversation, after=head.cursor, upto=through):
            if (tokens := tokens - cost(line)) < 0 and piece:
                return piece, False
            piece.append(line)
        return piece, True

    async def _write(
        self, earlier: str, length: int, room: int, persona: str | None, deadline: Deadline, piece: Sequence[Line]
    ) -> str:
        instructions = files(__package__).joinpath("prompts/summarise.md").read_text(encoding="utf-8")
        writer = RunningWriter(piece, self.zone)
        shown = [
            writer.row(without_file(line)) + (f"\n{format_actions(line)}" if line.actions else "")
            for line in piece
            if not line.withheld
        ]
        messages = "\n".join(shorten(each, room) for each in shown)
        prompt = [
            Message("system", instructions.format(words=length // 3)),
            Message("user", f"Earlier summary:\n{shorten(earlier, length) or 'none'}\n\nMessages:\n{messages}"),
        ]
        try:
            reply = await self.models.complete("memory", lambda _: prompt, deadline=deadline, persona=persona)
        except NoAnswer as error:
            logger.warning("no summary", reason=error.reason, detail=error.detail)
            raise
        return shorten(reply.text, length)

    def _episode(self, conversation: Conversation, head: Head) -> Memory:
        key = keys.episode(conversation.room, SUMMARIES, head.cursor, conversation.topic)
        return Memory(
            key, head.summary, head.cursor // PER_SECOND, category="summary", people=head.people, after=head.start
        )

    def _move(self, conversation: Conversation, head: Head, episode: Memory | None) -> bool:
        if episode:
            self.memories.put(episode)
            self.jobs.index(conversation.room, [episode.key])
        try:
            self.directory.save_head(conversation, head)
        except ConditionFailed:
            # Another execution or an erasure came first, and this summary may hold what was erased.
            if episode:
                self.memories.remove([episode.key])
                self.jobs.index(conversation.room, [episode.key])
            return False
        return True

    def _finish(self, key: Key, request: CompactionRequest, *, changed: bool) -> None:
        if request.reset_at:
            self.directory.mark_reset(keys.conversation_of(key), request.reset_at)
        if request.ticket and request.reset_at:
            request.ticket.send(self.inbox, "fresh start. what came before is summarised, and still searchable.")
        elif request.ticket:
            text = "compacted: a summary, then the latest messages." if changed else "too short to need compacting."
            request.ticket.send(self.inbox, text)
        self.requests.delete(key)


async def _as_much_as_is_taken(
    write: Callable[[Sequence[Line]], Awaitable[str]], piece: list[Line]
) -> tuple[str, list[Line]]:
    """A summary, and the lines that it covers. Halving finds a line that the provider refuses, and passes over it."""
    while True:
        try:
            return await write(piece), piece
        except NoAnswer as error:
            if error.reason != "rejected" or (len(piece) == 1 and piece[0].withheld):
                raise
            piece = piece[: len(piece) // 2] or [replace(piece[0], withheld=True)]
