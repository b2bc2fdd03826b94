"""Issues the permit for an attempt at a claim, or for work in the background."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import partial

from sol.conversation.access import Access
from sol.conversation.erasures import Erasures, Moment
from sol.conversation.permit import Permit
from sol.domain.clock import Clock
from sol.domain.ids import Conversation
from sol.domain.messages import IncomingMessage
from sol.inbox.claim import Claim
from sol.inbox.steps import ASIDE, Step

RESTARTED_AT = Step(f"{ASIDE}restarted", float)
"""The erasures' latest mark, when a turn's steps were last thrown away."""
ROOMS: Step[list[int]] = Step(f"{ASIDE}rooms", list[int])
"""The rooms whose text a turn's stored steps may hold."""
_MOMENT_SECONDS = 1


@dataclass(frozen=True)
class Permits:
    access: Access
    erasures: Erasures
    clock: Clock

    def for_claim(self, claim: Claim) -> Permit:
        """A permit that is for nobody yet. Whatever handles the claim says whom it acts for and what it draws on."""
        steps = claim.steps
        # Steps of earlier attempts may be as old as the claim, or as its last restart.
        read_at = max(steps.get(RESTARTED_AT) or 0, claim.moment.mark)
        return Permit(
            self.access,
            self.erasures,
            claim.conversation,
            asked_at=claim.moment,
            read_at=read_at,
            rooms=(steps.get(ROOMS) or ()) if claim.underway else (),
            save_rooms=partial(steps.put_with_next, ROOMS),
        )

    def unerased_messages(self, claim: Claim, permit: Permit) -> list[IncomingMessage]:
        """A claim's messages, less those whose speaker has asked for erasure while they waited.

        An erasure empties the inboxes that it knows of, but a conversation is listed only once it has a line.
        The permit learns when each speaker's first remaining message came, since that may follow their erasure.
        """
        if 0 <= self.clock() - claim.received < _MOMENT_SECONDS:
            return list(claim.messages)
        erased = self.erasures.recent()
        messages = []
        for entry in claim.entries:
            if not isinstance(entry.event, IncomingMessage):
                continue
            if person := entry.event.speaker.id:
                if erased.asked_by([person], entry.moment):
                    continue
                permit.note_asked_anew(person, entry.moment)
            messages.append(entry.event)
        return messages

    def latest_mark(self) -> float:
        return self.erasures.recent().latest

    def for_background_work(self, place: Conversation, start: Moment, rooms: Collection[int]) -> Permit:
        """A permit that is for nobody yet, for work that holds text from `rooms` as they were at `start`."""
        return Permit(self.access, self.erasures, place, asked_at=start, read_at=start.mark, rooms=rooms)
