"""Four weeks of made-up promises and questions, under injected faults, while the clocks change in two zones."""

import gc
import logging
import re
from collections import Counter
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from random import Random
from unittest.mock import patch
from zoneinfo import ZoneInfo

import pytest

from sol.channels.telegram.channel import REPEAT_MARK
from sol.conversation.zones import PersonalZones
from sol.domain.clock import DAY, HOUR
from sol_infra import topology
from tests.faults.aws import FaultyAws
from tests.faults.dice import Dice, Kind
from tests.faults.network import faulty_network, faulty_telegram
from tests.faults.traffic import PERSONAS
from tests.faults.webhooks import Webhooks
from tests.faults.workers import Crashed, Workers
from tests.support.follow_up import following_team, literal_reader
from tests.support.provider import RECORDS, Status
from tests.support.team import ANA, BO, CY, FORUM, ROOM

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")]

NAMES = {ANA: "Ana", BO: "Bo", CY: "Cy"}
ZONES = {ANA: ZoneInfo("Europe/Lisbon"), BO: ZoneInfo("America/New_York"), CY: ZoneInfo("Europe/Lisbon")}
"""New York changes its clocks on 8 March, and Lisbon on 29 March. Sol cannot write to Cy in private."""
AWAY = (date(2026, 3, 16), date(2026, 3, 19))
"""Ana's holiday."""
DAYS = 30


@dataclass
class Work:
    word: str
    owner: int
    room: int
    said_at: float
    due: date | None
    """None for a question."""
    closed_at: float = float("inf")


def local(person, at):
    return datetime.fromtimestamp(at, ZONES[person])


def works_on(person, day):
    return day.weekday() < 5 and not (person == ANA and AWAY[0] <= day <= AWAY[1])


def first_chance(work):
    """The first day on which its owner may be asked, worked out apart from Sol's own rules."""
    said = local(work.owner, work.said_at)
    day = max(work.due or said.date(), said.date() + timedelta(days=1))
    while not works_on(work.owner, day):
        day += timedelta(days=1)
    return day


def play(team, seed, stack):
    dice, random, items = Dice(seed, team.clock), Random(seed), []
    workers = stack.enter_context(closing(Workers(team, dice)))
    FaultyAws(team.stack, workers, dice)
    webhooks = Webhooks(team, workers, dice)
    stack.enter_context(faulty_telegram(team.telegram, workers, dice))
    stack.enter_context(faulty_network(workers, dice, lambda _: None, lambda _: None))
    team.provider.always(
        RECORDS, lambda body: Status(503) if dice.strikes(Kind.MODEL_REFUSES) else literal_reader(body)
    )

    def finish_all_work():
        while True:
            webhooks.deliver()
            if not workers.work(50):
                if not (webhooks.busy or any(team.stack.cloud.queue_length(each.name) for each in topology.QUEUES)):
                    return
                team.advance(10)

    def talk():
        now, owner = team.clock.now, random.choice(list(NAMES))
        room, word = ROOM if owner == CY else random.choice([ROOM, FORUM]), f"task{len(items)}x"
        open_ = [each for each in items if each.closed_at > now]
        if open_ and random.random() < 0.35:
            (work := random.choice(open_)).closed_at = now
            team.telegram.say(work.owner, work.room, f"{'finished' if work.due else 'answer'} {work.word}")
        elif random.random() < 0.7:
            due = local(owner, now).date() + timedelta(days=random.randint(0, 6))
            items.append(Work(word, owner, room, now, due))
            team.telegram.say(owner, room, f"i will finish {word} by {due}")
        elif local(owner, now).weekday() < 5 and 9 <= local(owner, now).hour < 16:
            items.append(Work(word, owner, room, now, None))
            team.telegram.say(BO if owner == ANA else ANA, room, f"{NAMES[owner]}, where is {word}?")

    for person in NAMES:
        team.telegram.say(person, ROOM, "good morning")
    team.telegram.say(BO, FORUM, "good morning")
    team.telegram.say(ANA, FORUM, f"i am away {AWAY[0]} to {AWAY[1]}")
    ends = team.clock.now + DAYS * DAY
    while team.clock.now < ends:
        if 8 <= local(ANA, team.clock.now).hour < 20 and random.random() < 0.2:
            talk()
        finish_all_work()
        for _ in range(2):
            with suppress(Crashed):
                workers.invoke("reset", {"timer": "resets"})
            finish_all_work()
        team.advance(HOUR - team.clock.now % HOUR + random.randrange(600))
    return items, dice.fired


@pytest.mark.timeout(900)
def test_no_nudge_is_stale_repeated_out_of_hours_or_misplaced_and_none_is_missed(make_team, monkeypatch):
    monkeypatch.setattr(logging.getLogger("asyncio"), "disabled", True)
    # There are few sends and model calls in these weeks, so their faults must come more often than usual.
    for kind in (Kind.KILLED_BEFORE_MODEL, Kind.KILLED_AFTER_MODEL, Kind.MODEL_REFUSES):
        monkeypatch.setattr(kind, "chances", 12)
    team = following_team(make_team, personas=PERSONAS, timezone="Europe/Lisbon")
    team.stack.stores.get(PersonalZones).set(BO, ZONES[BO].key)
    with ExitStack() as stack:
        stack.enter_context(patch("botocore.retries.standard.ExponentialBackoff.delay_amount", return_value=0))
        stack.enter_context(patch("sol.budget.guard._WAIT_SECONDS", 0))
        items, fired = play(team, 1, stack)
    gc.collect()

    by_word, asked, daily = {each.word: each for each in items}, {each.word: set() for each in items}, Counter()
    for message in team.telegram.sent():
        about = [by_word[word] for word in re.findall(r"task\d+x", message.text)]
        [owner] = {each.owner for each in about}
        when = local(owner, message.date)
        assert works_on(owner, when.date()) and 9 <= when.hour < 17, f"out of hours: {when}"  # noqa: PT018
        assert {message.chat} == ({each.room for each in about} if owner == CY else {owner}), "in the wrong room"
        daily[owner, when.date()] += not message.text.endswith(REPEAT_MARK)
        for work in about:
            assert message.date < work.closed_at, f"stale: {work}"
            assert when.date() >= first_chance(work), f"early: {work}"
            asked[work.word].add(when.date())
    assert max(daily.values()) == 1
    assert all(len(asked[each.word]) <= (1 if each.owner == CY else 2) for each in items)

    def is_missed(work):
        """Only a full message for other items, on each day before, may put one off."""
        day, last = first_chance(work), local(work.owner, min(work.closed_at, team.clock.now)).date()
        while day < last and day not in asked[work.word]:
            others = sum(day in asked[each.word] for each in items if each.owner == work.owner)
            # A question falls due in the course of its day, perhaps after that day's message.
            is_full = others >= (1 if work.owner == CY or (not work.due and day == first_chance(work)) else 3)
            if works_on(work.owner, day) and not is_full:
                return True
            day += timedelta(days=1)
        return False

    assert list(filter(is_missed, items)) == []
    assert (sum(map(bool, asked.values())) > 15, sum(each.closed_at < float("inf") for each in items) > 10) == (
        True,
        True,
    )
    assert len(fired) >= 10, fired
