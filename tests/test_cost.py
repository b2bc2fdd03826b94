"""`sol cost`, the prices behind it, and those of the goals for speed and scale that are counts."""

import json
import re
import time
from importlib import import_module
from types import SimpleNamespace

import pytest

from benchmarks.speed import first_request
from benchmarks.speed.__main__ import MEASURES
from sol.config.settings import Settings
from sol.conversation.directory import Directory
from sol.domain.clock import DAY
from sol.domain.ids import Conversation
from sol.memory.resets import start_resets
from sol_cli import bill
from sol_cli.evaluation import day
from sol_infra.prices import Meter, usd
from tests.support.provider import Raw
from tests.support.team import ANA, BO, ROOM, Team


def amount(label, output):
    return float(re.search(rf"^  {re.escape(label)} +\$([\d,.]+)", output, re.MULTILINE)[1].replace(",", ""))


@pytest.mark.long
def test_cost_shows_a_weeks_spend_and_estimates_from_that_weeks_messages(shell):
    team = Team(shell.folder / "data", budget={"daily_usd": 1000})
    prices = {"big": {"input": 0, "output": 1e4}, "small": {"input": 0}}
    team.configure(providers={"acme": {"base_url": team.provider.url, "prices": prices}})
    usage = {"prompt_tokens": 1, "completion_tokens": 25}
    reply = {"choices": [{"delta": {"content": "ok"}, "finish_reason": "stop"}], "usage": usage}
    team.provider.always("big", Raw(f"data: {json.dumps(reply)}\n\n"))
    for days_ago, person in ((9, ANA), (2, ANA), (2, BO), (0, BO)):
        team.clock.now = time.time() - days_ago * DAY
        team.say(person, ROOM, f"@sol_bot question {days_ago}")
    team.close()

    output = shell.run("cost").stdout
    assert amount(time.strftime("%Y-%m-%d", time.gmtime(team.clock.now - 2 * DAY)), output) == 0.5
    assert amount("7 days", output) == amount("chat", output) == 0.75
    assert (amount(f"{ANA} (Ana)", output), amount(f"{BO} (Bo)", output)) == (0.25, 0.5)
    assert "at 1.5 messages a day" in output


@pytest.mark.long
def test_cost_gives_the_other_engine_beside_the_configured_one(shell):
    shell.write("sol.toml", 'search.engine = "embedded"')
    output = shell.run("cost", "--messages", 300).stdout
    assert amount("Total", output) == round(bill.monthly_usd("embedded"), 2)
    assert amount('With search.engine = "opensearch"', output) == round(bill.monthly_usd("opensearch"), 2) > 158


@pytest.mark.long
def test_cost_adds_the_models_at_their_prices_and_says_when_the_cap_is_lower(shell):
    shell.write(
        "sol.toml",
        """
        budget.daily_usd = 1
        models = { chat = "acme/big", memory = "acme/free", judge = "acme/free", embed = "none" }
        [providers.acme]
        base_url = "http://127.0.0.1:9/v1"
        prices = { big = { input = 2, output = 10 }, free = { input = 0 } }
        """,
    )
    output, chat = shell.run("cost", "--messages", 600).stdout, day.A_DAY["chat"]
    expected = 2 * bill.DAYS_A_MONTH * (2 * chat.input_tokens + 10 * chat.output_tokens) / 1e6
    assert amount("Models: chat", output) == pytest.approx(expected, rel=0.01)
    assert amount("In all", output) == pytest.approx(amount("Models: chat", output) + amount("Total", output), abs=0.02)
    assert "allows the models only $30.42" in output
    assert "embed" not in output.partition("The whole bill")[2]


def test_a_free_allowance_comes_off_its_own_meter_alone():
    month = {Meter.QUEUE_REQUESTS: 3_000_000, Meter.TRANSITIONS: 10, Meter.WRITE_UNITS: 1_000_000}
    assert usd(month) == pytest.approx(1 + 0.625)
    assert usd(month, allowances=False) == pytest.approx(1.5 + 0.00025 + 0.625)


@pytest.mark.parametrize("engine", ["embedded", "opensearch"])
def test_an_idle_stack_costs_next_to_nothing(engine):
    assert bill.monthly_usd(engine, 0) <= 0.25


@pytest.mark.long
def test_every_benchmark_can_be_loaded():
    assert [name for name in MEASURES if not callable(import_module(f"benchmarks.speed.{name}").measure)] == []


@pytest.mark.long
def test_the_request_for_hey_stays_small():
    (row,) = first_request.measure()
    assert row.met, str(row)


def test_resets_that_do_not_fit_one_run_of_the_timer_wait_for_the_next(team):
    directory = Directory(team.stack.operator.table("archive"))
    for topic in range(5):
        directory.mark_active(Conversation(ROOM, topic), "Team", team.clock())
    team.advance(DAY)
    asked = []
    compactions = SimpleNamespace(request=lambda _, request: asked.append(request.conversation))

    class RoomForTwo:
        remaining = property(lambda _: 2 - len(asked))

    assert start_resets(directory.current(), compactions, Settings(), team.clock(), RoomForTwo()) == 2
    assert team.stack.invoke("reset", {"timer": "resets"}) == {"started": 5}
    team.settle()
