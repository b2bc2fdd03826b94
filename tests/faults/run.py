"""Plays a few working days against the real handlers, on a simulated clock."""

import math
import time
from collections import Counter
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from random import Random
from unittest.mock import patch

from sol.domain.clock import DAY, HOUR, MINUTE
from sol.tools import registry
from sol_infra import topology
from tests.faults import slack
from tests.faults.alerts import Alerts
from tests.faults.aws import FaultyAws
from tests.faults.callers import Callers
from tests.faults.dice import Dice
from tests.faults.evidence import Evidence, shown_on_telegram
from tests.faults.model import CHAINS, MODELS, PRICE, Model, signing_tool
from tests.faults.network import faulty_network, faulty_telegram
from tests.faults.traffic import CALLER, PERSONAS, Traffic
from tests.faults.webhooks import Webhooks
from tests.faults.workers import Crashed, Workers
from tests.support.a2a import token_of
from tests.support.hooks import SECRET
from tests.support.slack_team import SlackTeam
from tests.support.team import Team

TEAMS = {"telegram": Team, "slack": SlackTeam}
UPDATES_A_DAY = 500
MICROS_AN_UPDATE = 3000
"""Sets the daily cap: enough for an ordinary day, but not for the model's runaway at its end."""
RUNAWAY_FROM = 0.8
SECONDS_BETWEEN_BURSTS = 8
LONGEST_EVENING = 3 * HOUR
"""Whatever is unfinished after this is left to the checks."""
SHORTEST_EVENING = 6 * MINUTE
"""From the last work to the evening's end: long enough for the last reminder to fall due."""
DURING_AN_INTERRUPTION = 60
"""Queue messages that other workers take: enough to carry most erasures through."""


@dataclass(frozen=True)
class Result:
    channel: str
    updates: int
    fired: Counter
    interrupted: Counter
    """How many turns and research tasks were interrupted, by the kind of withdrawal."""
    evidence: Evidence


def run(folder, seed, updates, conversations, channel="telegram"):
    days = math.ceil(updates / UPDATES_A_DAY)
    daily_micros = MICROS_AN_UPDATE * updates // days
    traffic = Traffic(seed, conversations, has_replies=channel != "slack")
    with ExitStack() as stack:
        # These two waits are in real time, in which the simulated clock stands still.
        stack.enter_context(patch("botocore.retries.standard.ExponentialBackoff.delay_amount", return_value=0))
        stack.enter_context(patch("sol.budget.guard._WAIT_SECONDS", 0))
        team = stack.enter_context(closing(_team(TEAMS[channel], folder, traffic, daily_micros)))
        dice = Dice(seed, team.clock)
        workers = stack.enter_context(closing(Workers(team, dice)))
        FaultyAws(team.stack, workers, dice)
        model = Model(team.provider, seed, dice, team.clock, traffic)
        if channel == "slack":
            webhooks = slack.SlackEvents(team, workers, dice)
            answered = stack.enter_context(slack.faulty_slack(team, workers, dice))
        else:
            webhooks = Webhooks(team, workers, dice)
            stack.enter_context(faulty_telegram(team.chat, workers, dice))
        alerts = Alerts(workers, seed, enabled=bool(traffic.groups))
        callers = Callers(workers, traffic, seed)
        office = _Office(team, traffic, webhooks, alerts, callers, workers, model, Random(f"{seed} pace"))
        stack.enter_context(faulty_network(workers, dice, model.note_sending, office.interrupt))
        signed, (tools, sources) = [], registry.load_kit()
        stack.enter_context(patch.object(registry, "load_kit", return_value=([*tools, signing_tool(signed)], sources)))
        for day in range(days):
            if day:
                office.night()
            office.day(until=updates * (day + 1) // days)
            office.evening()
        if channel == "slack":
            slack.link_answers(team, answered)
            seen = list(slack.shown(team)), {each for each in team.chat.history() if each.posted.ts in webhooks.late}
        else:
            seen = shown_on_telegram(team.chat), set()
        outside = alerts.fired, callers.outcomes()
        evidence = Evidence.gather(team, traffic, model, signed, daily_micros, *outside, *seen)
        return Result(channel, webhooks.updates, dice.fired, office.interrupted, evidence)


def _team(kind, folder, traffic, daily_micros):
    hook = {"source": "alertmanager", "instruction": "Find the likely cause."}
    team = kind(
        folder,
        PERSONAS,
        access={"users": traffic.people, "chats": traffic.groups},
        models=CHAINS | {"embed": "acme/vectors"},
        hooks={"ci": hook | {"chat": traffic.groups[0]}} if traffic.groups else {},
        a2a={"callers": {CALLER: {"chats": traffic.groups[:1]}}},
        secrets={"hook_ci": SECRET, f"a2a_{CALLER}": token_of(CALLER)},
        budget={"daily_usd": daily_micros / 1e6},
    )
    del team.settings["speech"]["burst_seconds"], team.settings["memory"]["facts_wait_minutes"]  # As by default.
    team.configure(providers={"acme": {"base_url": team.provider.url, "prices": dict.fromkeys(MODELS, PRICE)}})
    traffic.set_scene(team.chat)
    return team


class _Office:
    def __init__(self, team, traffic, webhooks, alerts, callers, workers, model, random):
        self._callers = callers
        self._team = team
        self._traffic = traffic
        self._webhooks = webhooks
        self._alerts = alerts
        self._workers = workers
        self._model = model
        self._random = random
        self.interrupted = Counter()

    def interrupt(self, request):
        """Do what the model has planned for this request's asker, and let it take effect."""
        for canary in [each for each in list(self._model.interruptions) if each in request]:
            if not (planned := self._model.interruptions.pop(canary, None)):
                continue
            self._webhooks.deliver_all()
            if self._traffic.withdraw(self._team.chat, planned[0], canary, self._team.clock.now):
                self.interrupted[planned] += 1
                self._webhooks.deliver_all()
                self._workers.let_others_work(DURING_AN_INTERRUPTION)

    def day(self, until):
        """The workers often fall behind, so that new messages meet old ones in the queues."""
        webhooks, first = self._webhooks, self._webhooks.updates
        while webhooks.updates < until:
            self._model.runaway = webhooks.updates - first >= RUNAWAY_FROM * (until - first)
            self._traffic.act(self._team.chat, until - webhooks.updates, self._team.clock.now)
            self._traffic.follow_up(self._team.chat, self._team.clock.now)
            webhooks.deliver()
            self._callers.may_ask()
            self._callers.deliver()
            self._alerts.may_fire()
            self._alerts.deliver()
            self._workers.work(self._random.choice([0, 2, 10, 40]))
            self._team.advance(self._random.expovariate(1 / SECONDS_BETWEEN_BURSTS))

    def evening(self):
        """Nobody writes, and the faults go on."""
        team, ends = self._team, self._team.clock.now + LONGEST_EVENING
        busy_at = team.clock.now
        while team.clock.now < ends:
            self._traffic.follow_up(team.chat, team.clock.now)
            self._webhooks.deliver()
            self._alerts.deliver()
            self._callers.deliver()
            calls = len(team.chat.calls)
            more = self._workers.work(20)
            if len(team.chat.calls) > calls:
                busy_at = team.clock.now
            if more:
                team.advance(1)
            elif team.stack.cloud.executions_running():
                time.sleep(0.05)
            elif (
                self._webhooks.busy
                or self._alerts.busy
                or self._callers.busy
                or any(team.stack.backlog(queue.name) for queue in topology.QUEUES)
            ):
                team.advance(10)
            elif team.clock.now < busy_at + SHORTEST_EVENING:
                team.advance(30)
            else:
                return

    def night(self):
        """The daily reset has each conversation summarised, and the jobs that waited for money are done."""
        self._model.runaway = False
        self._team.advance(DAY - self._team.clock.now % DAY + 6 * HOUR)
        with suppress(Crashed):
            self._workers.invoke("reset", {"timer": "resets"})
        self.evening()
