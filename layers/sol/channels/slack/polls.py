"""Polls, which Slack lacks: a message with a button for each option. Sol keeps each person's last choice."""

from collections import Counter
from dataclasses import dataclass

from sol.aws import keys
from sol.aws.table import WorkTable
from sol.channels.slack.blocks import Block, button_block, plain
from sol.channels.wire import Wire
from sol.domain.clock import DAY, Clock
from sol.domain.messages import Poll, PollResult

VOTE = "vote"
"""The `block_id` of a poll's buttons."""
KEEP_SECONDS = 10 * DAY
"""Longer than any poll stays open."""


@dataclass(frozen=True)
class Votes:
    work: WorkTable
    clock: Clock

    def cast(self, channel: str, ts: str, user: str, option: int) -> None:
        fields = {"option": option, "expires": int(self.clock() + KEEP_SECONDS)}
        self.work.put(keys.slack_vote(channel, ts, user), fields)

    def result(self, channel: str, message: Wire) -> PollResult:
        """The votes on a poll's message, whose blocks hold its question and its options."""
        counts = Counter(item["option"] for item in self.work.query(keys.slack_vote(channel, message.text("ts")).pk))
        question, *options = (
            each["text"].text("text", 3000) for each in message.each("blocks") if each.text("type") == "section"
        )
        votes = tuple((option.partition(". ")[2], counts[index]) for index, option in enumerate(options))
        return PollResult(question, votes)


def poll_blocks(poll: Poll) -> list[Block]:
    """The options stand in the text too, because a button's label is cut short, and goes when the poll ends."""
    options = [f"{number}. {option}" for number, option in enumerate(poll.options, 1)]
    texts = [{"type": "section", "text": plain(each, 3000)} for each in (poll.question, *options)]
    return [*texts, button_block(VOTE, {option: str(index) for index, option in enumerate(options)})]
