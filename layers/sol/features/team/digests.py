"""A summary of each room's day, so that a week or a month can be summed up without reading every line."""

import hashlib
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, tzinfo
from importlib.resources import files

from sol.aws import keys, kinds
from sol.aws.table import ArchiveTable, Item
from sol.aws.telemetry import logger
from sol.budget.payer import charged_to
from sol.conversation.directory import Directory
from sol.conversation.history import History, Period
from sol.conversation.running import with_answers_cut
from sol.conversation.transcript import Line
from sol.conversation.wording import Link, format_row, in_pieces, without_file
from sol.domain.audience import Audience
from sol.domain.clock import Deadline
from sol.domain.ids import Conversation, MessageAddress
from sol.models.catalog import Catalog
from sol.models.chain import Models
from sol.models.errors import NoAnswer
from sol.models.messages import Message, estimate_tokens, shorten

MIN_LINES = 20
"""A day with fewer lines gets no digest, since they are as quick to read."""
WORDS = 200
DIGEST_TOKENS = 800
PIECE_TOKENS = 40_000
LINE_CHARS = 1200
"""A longer line takes several rows."""
_CITATION = re.compile(r"\[(\d{1,7})\]")


@dataclass(frozen=True)
class Digest:
    room: int
    day: date
    place: str
    text: str
    lines: int
    """How many lines it covers."""
    cited: Mapping[str, MessageAddress]
    """The message for each `[number]` in the text."""
    fingerprint: str
    """Of the lines, to tell whether it still holds."""

    @classmethod
    def of(cls, item: Item) -> "Digest":
        cited = {number: MessageAddress(*address) for number, address in item["cited"].items()}
        room, day = int(item["pk"].partition("#")[2]), date.fromisoformat(item["sk"])
        return cls(room, day, item["place"], item["text"], item["lines"], cited, item["fingerprint"])

    def with_links(self, link: Link) -> str:
        return _CITATION.sub(lambda found: link(self.cited[found[1]]) if found[1] in self.cited else "", self.text)


@dataclass(frozen=True)
class Digests:
    archive: ArchiveTable

    def between(self, audience: Audience, first: date, last: date) -> list[Digest]:
        start, end = first.isoformat(), last.isoformat()
        partitions = map(kinds.DIGEST.partition, audience.rooms)
        return [Digest.of(item) for pk in partitions for item in self.archive.query(pk, start=start, end=end)]

    def put(self, digest: Digest, people: frozenset[int]) -> None:
        fields = {
            "place": digest.place,
            "text": digest.text,
            "lines": digest.lines,
            "cited": {number: list(address) for number, address in digest.cited.items()},
            "fingerprint": digest.fingerprint,
            "people": sorted(people),
        }
        self.archive.put(keys.digest(digest.room, digest.day), fields)

    def remove(self, room: int, day: date) -> None:
        self.archive.delete(keys.digest(room, day))


@dataclass(frozen=True)
class DigestWriter:
    history: History
    directory: Directory
    digests: Digests
    models: Models
    catalog: Catalog
    zone: tzinfo

    async def write(self, room: int, day: date, deadline: Deadline, among: Sequence[Conversation] = ()) -> None:
        """Make a day's digest match its lines. If it does already, no model is called. Raises NoAnswer."""
        while not self.is_up_to_date(room, day, lines := self.lines_of(room, day, among)):
            self.digests.remove(room, day)
            if not self._wants_digest(lines) or not (text := await self._summarise(day, lines, deadline)):
                return
            numbers = {number for number in _CITATION.findall(text) if 1 <= int(number) <= len(lines)}
            cited = {number: lines[int(number) - 1].address for number in numbers}
            digest = Digest(room, day, lines[-1].place, text, len(lines), cited, _fingerprint(lines))
            # The loop then reads the lines again, in case one was erased or edited while the model was writing.
            self.digests.put(digest, frozenset(person for line in lines for person in line.people))

    def lines_of(self, room: int, day: date, among: Sequence[Conversation] = ()) -> list[Line]:
        """`among` names the conversations that have lines that day, which saves a read of each other one."""
        period = Period.of_day(day, self.zone)
        conversations = among or self.history.conversations(Audience.within(room), period)
        return list(self.history.oldest_first(conversations, period))

    def is_up_to_date(self, room: int, day: date, lines: Sequence[Line]) -> bool:
        stored = self.digests.between(Audience.within(room), day, day)
        return stored[0].fingerprint == _fingerprint(lines) if stored else not self._wants_digest(lines)

    def _wants_digest(self, lines: Sequence[Line]) -> bool:
        return len(lines) >= MIN_LINES and not all(model.limits.tiny for model in self.catalog.chain("memory"))

    async def _summarise(self, day: date, lines: Sequence[Line], deadline: Deadline) -> str:
        """Returns "" if the provider will not take the day. Readers then get its lines."""
        instructions = files(__package__).joinpath("digest.md").read_text(encoding="utf-8").format(words=WORDS)
        room = min(model.limits.prompt_tokens for model in self.catalog.chain("memory"))
        text = ""
        for piece in _pieces(self._rows(lines), min(PIECE_TOKENS, room // 2)):
            shown = f"{day:%A %Y-%m-%d}\n\nDigest so far:\n{text or 'none'}\n\nMessages:\n{piece}"
            try:
                text = await self._ask([Message("system", instructions), Message("user", shown)], deadline)
            except NoAnswer as error:
                if error.reason != "rejected":
                    raise
                logger.warning("no digest of a day", reason=error.reason, detail=error.detail)
                return ""
        return text

    async def _ask(self, prompt: list[Message], deadline: Deadline) -> str:
        with charged_to(background=True):
            reply = await self.models.complete("memory", lambda _: prompt, deadline=deadline)
        return shorten(reply.text.strip(), DIGEST_TOKENS)

    def _rows(self, lines: Sequence[Line]) -> Iterator[str]:
        topics = self.directory.topic_names({line.conversation for line in lines})
        for number, line in enumerate(with_answers_cut(lines), 1):
            topic = f" in {name}" if (name := topics.get(line.conversation)) else ""
            for piece in in_pieces(without_file(line).text, LINE_CHARS):
                said = format_row(replace(line, text=piece), line.speaker.name + topic, "", LINE_CHARS)
                yield f"[{number}] {datetime.fromtimestamp(line.sent_at, self.zone):%H:%M} {said}"


def _pieces(rows: Iterator[str], tokens: int) -> Iterator[str]:
    piece: list[str] = []
    left = tokens
    for row in rows:
        if piece and estimate_tokens(row) > left:
            yield "\n".join(piece)
            piece, left = [], tokens
        piece.append(row)
        left -= estimate_tokens(row)
    yield "\n".join(piece)


def _fingerprint(lines: Sequence[Line]) -> str:
    return hashlib.sha256(repr([(line.key, line.text) for line in lines]).encode()).hexdigest()[:16]
