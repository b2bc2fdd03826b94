"""/backfill, which reads a channel's past through Slack's API."""

from contextlib import closing
from itertools import pairwise

import pytest

from sol.agent.audit import AuditLog
from sol.features.slack_history import feature
from tests.slack.past import (
    ANA,
    BO,
    CY,
    SECRET,
    SOL,
    TEAM,
    TwoServices,
    ask,
    command,
    erase,
    lines,
    number,
    texts,
    unheard,
)
from tests.support import team as telegram
from tests.support.slack import Fault

pytestmark = pytest.mark.long


@pytest.fixture
def team(tmp_path):
    with closing(TwoServices(tmp_path)) as team:
        yield team


def with_a_past(team):
    """Seven messages that Sol has not heard, all within a second, on pages of two. Returns the thread's `ts`."""
    slack = team.slack
    slack.say(ANA, TEAM, "one")
    root = slack.say(BO, TEAM, f"<@{CY}> where is the kumquat?")
    for text in ("a", "in the shed", "c"):
        slack.say(CY, TEAM, text, thread=root, broadcast=text == "c")
    for text in ("three", "four"):
        slack.say(ANA, TEAM, text)
    slack.set_private(TEAM, False, ANA)
    unheard(team)
    slack.limit_pages(2)
    team.advance(600)
    return root.ts


def assert_all_there(team, thread):
    assert texts(team)[:4] == ["one", "@Cy where is the kumquat?", "three", "four"]
    assert [(line.speaker.name, line.text) for line in lines(team, thread=thread)] == [
        ("Cy", text) for text in ("a", "in the shed", "c")
    ]


def audited(team):
    entries = AuditLog(team.stack.operator.table("archive")).newest()
    return [(each.person, each.outcome) for each in entries if each.tool == "backfill"]


def test_an_admin_has_the_past_read_once_and_it_is_recalled(team):
    thread = with_a_past(team)
    team.slack.say(ANA, SECRET, "elsewhere")
    unheard(team)
    team.slack.say(BO, TEAM, "heard live")
    started, done = command(team, ANA, "backfill")
    assert started.startswith("i'm reading")
    assert done == "i have read this channel's past: 7 added, 1 already there."
    assert_all_there(team, thread)
    assert (texts(team)[4:], texts(team, SECRET)) == (["heard live"], [])
    assert audited(team) == [(number(team, ANA), "done")]
    team.slack.say(ANA, TEAM, f"<@{SOL}> backfill")
    team.settle()
    assert team.slack.sent()[-1].words.endswith("0 added, 8 already there.")
    assert "where is the kumquat?" in ask(team, BO, "any news of the kumquat?")


def test_it_waits_out_rate_limits_and_outages_and_goes_on_where_a_run_ended(team, monkeypatch):
    monkeypatch.setattr(feature, "PAGE_SECONDS", 10**6)  # Each run has time for one page.
    thread = with_a_past(team)
    team.slack.fail("conversations.replies", Fault.flood(45), times=8)
    team.slack.fail("conversations.history", Fault.http(503))
    assert command(team, ANA, "backfill", within=600)[-1].endswith("7 added, 0 already there.")
    assert_all_there(team, thread)
    calls = team.slack.called("conversations.replies")
    assert min(later.time - call.time for call, later in pairwise(calls[:9])) >= 45
    answered = [call for call in (*calls, *team.slack.called("conversations.history")) if call.status == 200]
    assert len({repr(call.params) for call in answered}) == len(answered)


def test_erased_and_forgotten_words_stay_out(team):
    team.slack.say(BO, TEAM, "oops, before the erasure")
    slip = team.slack.say(ANA, TEAM, "oops, a slip")
    team.slack.say(ANA, TEAM, f"<@{SOL}> forget", thread=slip)
    team.settle()
    erase(team, BO)
    team.advance(5)
    team.slack.say(BO, TEAM, "a new start")
    unheard(team)
    assert command(team, ANA, "backfill")[-1].endswith("1 added, 0 already there, 2 left out as erased.")
    assert texts(team) == ["a new start"]
    assert "oops" not in team.stored("archive")


@pytest.mark.parametrize(
    ("fault", "times", "cause"),
    [
        (Fault.error("ekm_access_denied"), 1, "Slack said ekm_access_denied"),
        (Fault.error("missing_scope"), 1, "install the app again"),
        (Fault.http(503), 1000, "kept failing"),
    ],
)
def test_a_failure_is_told_with_its_cause_and_a_second_try_adds_the_rest(team, fault, times, cause):
    thread = with_a_past(team)
    team.slack.fail("conversations.replies", fault, times)
    notice = command(team, ANA, "backfill", within=20_000 if times > 1 else None)[-1]
    assert cause in notice
    assert f"the {len(texts(team)) + len(texts(team, thread=thread))} messages added so far stay" in notice
    assert audited(team) == [(number(team, ANA), "failed")]
    team.slack.server.faults.clear()
    command(team, ANA, "backfill")
    assert_all_there(team, thread)


@pytest.mark.parametrize("change", [{"admins": [BO]}, {"channels": [SECRET]}])
def test_it_stops_once_it_is_no_longer_allowed(team, change):
    with_a_past(team)
    team.slack.fail("conversations.history", Fault.flood(120))
    team.slack.command(ANA, TEAM, "/sol backfill")
    team.deliver()
    team.work()
    team.configure(slack=change)
    team.settle(200)
    assert (texts(team), audited(team)) == ([], [(number(team, ANA), "failed")])
    assert len(team.slack.called("conversations.history")) == 1


def test_it_is_only_for_admins_in_a_slack_channel(team):
    assert command(team, BO, "backfill") == ["only an admin can have me read this channel's past."]
    assert "takes nothing" in command(team, ANA, "backfill 30")[0]
    assert "only in a Slack channel" in command(team, ANA, "backfill", team.slack.dm_channel(ANA))[0]
    assert "only in a Slack channel" in team.command(telegram.ANA, "/backfill", telegram.ROOM)
    assert not team.slack.called("conversations.history")
    helps = [*("".join(command(team, each, "help")) for each in (ANA, BO)), team.command(telegram.ANA, "/help")]
    assert ["backfill" in text for text in helps] == [True, False, False]
