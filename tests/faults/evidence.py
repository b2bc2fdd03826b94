"""What the chat service and the provider saw. Sol's own files are only searched for erased words and for alerts."""

import math
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import islice

from sol.aws import kinds
from sol.aws.table import Key
from sol.channels.telegram.channel import REPEAT_MARK
from sol.domain.clock import MINUTE
from sol.turn.deliver import CAPPED_MIDWAY, OUT_OF_BUDGET
from sol_infra import topology
from tests.faults.alerts import ALERT
from tests.faults.dice import Kind
from tests.faults.model import THE_END, Request
from tests.faults.traffic import ADMIN, BOTS, CANARY, ERASE_TOPIC, PERSONAL, Withdrawal, personal_word
from tests.support.files import unpacked

IN_FLIGHT = 30 * MINUTE
"""After an edit or a deletion, work that had read the words may go on for this long, through its faults."""
_ANSWER = re.compile(r"(re|unasked on) ([\w ]+) \(part (\d) of (\d)\)")
_FAILURE = re.compile(r"something broke on my side|i couldn't confirm|i didn't get as far")


@dataclass(frozen=True)
class Post:
    """A message as it stands in its chat."""

    position: int
    at: int
    chat: int
    topic: int | None
    bot: str | None
    """Who wrote it, or whom a person asks. None for a line that asks nobody."""
    from_bot: bool
    text: str
    person: int | None
    """Who asks, or whom a bot answers."""
    met_the_cap: bool = False
    """Whether it has the reaction that says that the budget is used up."""
    late: bool = False
    """Whether Slack had to retry it. Later messages did not wait for it, so it has no place in their order."""

    @property
    def thread(self):
        """Telegram orders the updates of each bot on their own, and Sol answers each asker's burst on its own."""
        return self.chat, self.topic, self.bot, self.person

    @property
    def canary(self):
        return CANARY.search(self.text)[0]

    @property
    def marked(self):
        return self.text.endswith(REPEAT_MARK.strip())

    @property
    def finished(self):
        return THE_END in self.text

    @property
    def answers(self):
        match = _ANSWER.match(self.text)
        return match[2].split() if match else []

    @property
    def unasked(self):
        return self.text.startswith("unasked")

    @property
    def part(self):
        """Its number, and how many there are."""
        return tuple(map(int, _ANSWER.match(self.text).group(3, 4)))

    @property
    def tells_of_failure(self):
        return bool(_FAILURE.match(self.text))

    @property
    def tells_of_cap(self):
        return self.text.startswith("today's budget for models is used up")

    @property
    def met_the_cap_midway(self):
        return self.text.startswith(CAPPED_MIDWAY)


@dataclass(frozen=True)
class Evidence:
    posts: list[Post]
    """Oldest first within each chat."""
    shown: list[tuple[int, str, float]]
    """Every text that a bot sent to a chat, and when: drafts, edits and refused sends too."""
    requests: list[Request]
    origins: dict[str, int]
    readers: dict[str, frozenset[int]]
    daily_micros: int
    speakers: dict[str, int] = field(default_factory=dict)
    withdrawals: list[Withdrawal] = field(default_factory=list)
    presses: dict[str, tuple[float, bool]] = field(default_factory=dict)
    signed: list[str] = field(default_factory=list)
    """The canary of each run of the tool that needs approval."""
    stored: dict[str, set[str]] = field(default_factory=dict)
    """The personal words in each of Sol's files and items at the end."""
    alerts: list[str] = field(default_factory=list)
    archived_alerts: Counter = field(default_factory=Counter)
    """How many lines each alert has."""
    dead_alerts: frozenset[str] = frozenset()
    """Those that were given up, and wait for `sol redrive`."""
    retracted: list[tuple[str, str, float]] = field(default_factory=list)
    """Each personal word that was edited out or forgotten: which of the two, the word, and since when."""
    caller_tasks: dict[str, dict] = field(default_factory=dict)
    documents: int = 0
    records: int = 0

    @classmethod
    def gather(cls, team, traffic, model, signed, daily_micros, alerts, caller_tasks, shown, late):
        history = (each for chat in (*traffic.people, *traffic.groups) for each in team.chat.history(chat))
        messages = [each for each in history if each.text and each.thread != ERASE_TOPIC]
        forgetting = [each for each in messages if "/forget" in (each.text, each.reply_to and each.reply_to.text)]
        messages = [each for each in messages if each not in forgetting]
        posts = [_post(position, each, traffic.speakers, each in late) for position, each in enumerate(messages)]
        files = (path for path in team.folder.rglob("*") if path.is_file())
        stored = {
            str(path): set(PERSONAL.findall(unpacked(path.name, path.read_bytes()).decode("latin-1"))) for path in files
        }
        for item in (item for table in topology.TABLES for item in team.stack.cloud.read_table(table.name)):
            stored[f"the item {item['pk']} {item['sk']}"] = set(PERSONAL.findall(str(item)))
        people = (traffic.speakers, traffic.withdrawals, traffic.presses)
        archived = Counter(
            ALERT.search(item["text"])[0]
            for item in team.stack.cloud.read_table("archive")
            if item.get("name") == "ci (hook)"
        )
        dead = ALERT.findall(
            str([item for item in team.stack.cloud.read_table("work") if item.get("state") == "failed"])
        )
        hooks = (alerts, archived, frozenset(dead))
        return cls(
            posts,
            shown,
            model.requests,
            traffic.origins,
            traffic.readers,
            daily_micros,
            *people,
            signed,
            stored,
            *hooks,
            list(_retracted(team, traffic, forgetting)),
            caller_tasks,
            traffic.documents,
            sum(kinds.RECORD.holds(Key.of(item)) for item in team.stack.cloud.read_table("archive")),
        )

    def confirmed_at(self, withdrawal):
        """When Sol said that a removal or an erasure was done."""
        if withdrawal.kind is Kind.ASKER_ERASES:
            return self._first_said(withdrawal.person, "erased:", withdrawal.at)
        return self._first_said(ADMIN, f"removed {withdrawal.person}", withdrawal.at)

    def ended_at(self, withdrawal):
        """From when on the person's new messages count again."""
        if withdrawal.kind is Kind.ASKER_REMOVED:
            return self._first_said(ADMIN, f"readmitted {withdrawal.person}", withdrawal.at)
        return withdrawal.at

    def _first_said(self, chat, words, after):
        times = (at for to, text, at in self.shown if to == chat and text.startswith(words) and at > after)
        return min(times, default=math.inf)

    def threads(self):
        """For each person and bot in each conversation, the questions and what the bot sent back."""
        threads = defaultdict(lambda: ([], []))
        for post in self.posts:
            if post.bot and post.person:
                threads[post.thread][post.from_bot].append(post)
        return threads.values()


def shown_on_telegram(telegram):
    calls = (call for call in telegram.calls if "text" in call.params and "chat_id" in call.params)
    return [(call.params["chat_id"], call.params["text"], call.time) for call in calls]


def _retracted(team, traffic, forgetting):
    """An edit that became a dead letter is left out. So is a /forget that was refused."""
    dead = str([item for item in team.stack.cloud.read_table("work") if item.get("state") == "failed"])
    for each in traffic.retractions:
        word = personal_word(each.canary)
        if each.command:
            done = (m.date + 1 for m in forgetting if m.reply_to is each.command and m.text.startswith("forgotten"))
            yield from (("forgotten", word, at + IN_FLIGHT) for at in islice(done, 1))
        elif f'{each.canary} or "' not in dead:
            yield "edited out", word, each.at + IN_FLIGHT


def _post(position, message, speakers, late):
    person = message.sender
    if message.bot and (answer := _ANSWER.match(message.text)):
        person = speakers[answer[2].split()[-1]]
    elif message.bot:
        quoted = message.reply_to.sender if message.reply_to and not message.reply_to.bot else None
        person = message.chat if message.chat > 0 else quoted
    place, capped = (message.date, message.chat, message.thread), OUT_OF_BUDGET in message.reactions.values()
    return Post(position, *place, _bot_of(message), bool(message.bot), message.text, person, capped, late)


def _bot_of(message):
    if message.chat > 0:
        return next(iter(message.ids))
    return message.bot or next((bot for bot in BOTS if f"@{bot}" in message.text), None)
