"""Shows that Sol is at work: the typing status, and the answer as it forms. A failure here never costs the answer."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import replace

from sol.aws.concurrency import finishes_within
from sol.aws.errors import StorageError
from sol.domain.clock import Clock
from sol.domain.errors import ChannelError, OperatorError, OutOfDate, Revoked
from sol.domain.ids import Destination
from sol.turn.silence import safe_to_show
from sol.turn.types import ANSWER, Turn

TYPING_SECONDS = 4
"""How often the typing status is renewed. It lasts for about five."""
LOOK_SECONDS = 0.2
"""How often the unfinished answer is checked for new text."""
UPDATE_SECONDS = 1
"""The least time between two updates of it. A chat takes about one call a second."""
FIRST_PREVIEW_SECONDS = 1
"""An answer that is complete sooner than this reaches a group as one plain message."""


class ProgressIndicator:
    def __init__(self, turn: Turn, to: Destination, question_id: int, clock: Clock) -> None:
        self._turn = turn
        self._to = to
        self._question = replace(to, reply_to=question_id or None)
        self._has_drafts = turn.conversation.private and turn.channel.has_drafts
        self._clock = clock
        self._text = self._shown = ""
        self._began = self._next_update = 0.0
        self._finished: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    def show(self, text: str) -> None:
        """Take the answer so far. It is shown at the next update."""
        self._text = safe_to_show(text)
        self._began = (self._began or self._clock()) if self._text else 0

    def finish(self) -> None:
        """Start no further update, since that would only delay the finished answer."""
        if not self._finished.done():
            self._finished.set_result(None)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        loops = asyncio.gather(self._every(TYPING_SECONDS, self._type), self._every(LOOK_SECONDS, self._update))
        try:
            yield
        finally:
            # Calls in flight are awaited. If they were cancelled, they could still arrive after the answer.
            self.finish()
            await loops
            with suppress(ChannelError, OperatorError):
                await self._turn.channel.stop_typing(self._question)

    async def _every(self, seconds: float, action: Callable[[], Awaitable[None]]) -> None:
        while not self._finished.done():
            with suppress(ChannelError, OperatorError, StorageError, Revoked, OutOfDate):
                await action()
            await finishes_within(self._finished, seconds, self._clock)

    async def _type(self) -> None:
        # A preview already shows activity, and the edit that finishes it would not clear the typing status.
        if self._has_drafts or not self._shown:
            await self._turn.channel.show_typing(self._question)

    async def _update(self) -> None:
        text, now, turn = self._text, self._clock(), self._turn
        too_early = not self._has_drafts and now - self._began < FIRST_PREVIEW_SECONDS
        if text == self._shown or now < self._next_update or too_early:
            return
        self._next_update = now + UPDATE_SECONDS
        if self._has_drafts:
            await turn.permit.check()
            await turn.channel.show_draft(self._to, turn.claim.ref.entry, text)
        elif turn.channel.may_preview(self._to):
            await turn.outbox.preview(ANSWER.name, self._to, turn.channel.render_unfinished(text))
        else:
            return
        self._shown = text
