"""Keeps imported history out of a conversation's prompt, and so out of its summaries."""

from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from sol.aws.table import ConditionFailed
from sol.conversation.directory import Directory
from sol.conversation.transcript import LAST, LIVE_OFFSET, PER_SECOND, Transcript
from sol.domain.ids import Conversation

VISIBLE = 50
"""How many of the newest imported lines stay in the prompt, if the window has no live line."""


class ImportWindow:
    def __init__(self, conversation: Conversation, directory: Directory, transcript: Transcript) -> None:
        self._conversation = conversation
        self._directory = directory
        self._transcript = transcript
        head = directory.head(conversation)
        self._first_live, self._latest = self._survey(head.cursor)
        self._first_summarised = self._survey(head.start)[0] if head.summary else LAST

    def exclude(self, seqs: Iterable[int]) -> None:
        """Move the cursor past these lines. Call it before storing them, so that no turn sees them in between."""
        earlier = (seq for seq in seqs if seq < self._first_live)
        self._latest = sorted({*self._latest, *earlier})[-VISIBLE - 1 :]
        hidden = self._latest if self._first_live < LAST else self._latest[:-VISIBLE]
        while hidden:
            head = self._directory.head(self._conversation)
            cursor = max(head.cursor, hidden[-1])
            # A summary must go on covering the live lines that it was made from.
            start = max(head.start, min(cursor, self._first_summarised - 1))
            with suppress(ConditionFailed):
                if (cursor, start) != (head.cursor, head.start):
                    self._directory.save_head(self._conversation, replace(head, cursor=cursor, start=start))
                return

    def _survey(self, after: int) -> tuple[int, list[int]]:
        """The sequence numbers of the first live line after `after`, and of the last imported lines before it."""
        imported: deque[int] = deque(maxlen=VISIBLE + 1)
        for line in self._transcript.oldest_first(self._conversation, after=after):
            if line.seq % PER_SECOND >= LIVE_OFFSET:
                return line.seq, list(imported)
            imported.append(line.seq)
        return LAST, list(imported)
