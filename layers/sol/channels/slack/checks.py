"""A short-lived store of what Slack has said about who is a guest. An event that may change that voids it."""

from dataclasses import dataclass

from sol.aws import keys
from sol.aws.table import WorkTable
from sol.conversation.members import TRUST_SECONDS
from sol.domain.clock import DAY, Clock

ALL = "all"


@dataclass(frozen=True)
class Checks:
    work: WorkTable
    clock: Clock

    def known(self, slack_id: str) -> str | None:
        """The last finding about a person or a channel, if it can still be trusted."""
        own, voided = keys.slack_check(slack_id), keys.slack_check(ALL)
        items = self.work.get_many([own, voided])
        oldest = max(self.clock() - TRUST_SECONDS, items.get(voided, {}).get("at", 0))
        return items[own].get("found") if own in items and items[own]["at"] > oldest else None

    def note(self, slack_id: str, found: str, asked_at: float) -> None:
        """It is dated from the question, so a change that was reported meanwhile voids it."""
        self.work.put(keys.slack_check(slack_id), {"found": found, "at": asked_at, "expires": int(asked_at + DAY)})

    def void(self, slack_id: str = ALL) -> None:
        now = self.clock()
        self.work.put(keys.slack_check(slack_id), {"at": now, "expires": int(now + DAY)})
