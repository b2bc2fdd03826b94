"""The end of a conversation, as one attempt at a turn sees it."""

import threading
from collections.abc import Iterator, Sequence
from itertools import islice

from sol.conversation.transcript import Line, Transcript
from sol.domain.ids import Conversation
from sol.domain.messages import MessageRef


class Tail:
    """The last `count` lines are read on first use, and only once: the lease keeps other turns from adding any."""

    def __init__(self, transcript: Transcript, conversation: Conversation, count: int) -> None:
        self._transcript = transcript
        self._conversation = conversation
        self._count = count
        self._lines: list[Line] | None = None
        self._reading = threading.Lock()

    def lines(self) -> list[Line]:
        """Newest first, with those that have been appended here."""
        with self._reading:
            if self._lines is None:
                newest = self._transcript.newest_first(self._conversation, page=self._count)
                self._lines = list(islice(newest, self._count))
            return list(self._lines)

    def newest_first(self, *, after: int, page: int) -> Iterator[Line]:
        """All lines after a sequence number. The table is asked only for those before the tail."""
        lines = self.lines()
        yield from (line for line in lines if line.seq > after)
        if len(lines) >= self._count:
            yield from self._transcript.newest_first(self._conversation, after=after, upto=lines[-1].seq - 1, page=page)

    def append(self, line: Line, refs: Sequence[MessageRef], *, after: int = 0) -> Line:
        """As `Transcript.append`, behind the last line."""
        if self._lines is None:
            return self._transcript.append(line, refs, after=max(after, self._transcript.last_seq(self._conversation)))
        last = self._lines[0].seq if self._lines else 0
        line = self._transcript.append(line, refs, after=max(after, last))
        if line.seq > last:
            self._lines.insert(0, line)
        return line
