"""A copy of a message that comes late does not bring back what was erased or forgotten."""

import pytest

from tests.support.team import BO, ROOM

pytestmark = pytest.mark.long


def test_a_message_that_slack_retries_after_its_authors_erasure_is_not_stored(team):
    team.chat.say(BO, ROOM, "zebrafish")
    [late] = team.slack.take("sol")
    team.advance(5)
    team.erase(BO)
    team.slack.redeliver(late, 60)
    team.advance(61)
    team.settle()
    assert "zebrafish" not in team.stored("archive")


def test_a_forgotten_message_does_not_come_back_with_the_other_apps_copy(make_team):
    team = make_team(personas=("sol", "echo"))
    said = team.chat.say(BO, ROOM, "zebrafish")
    [late] = team.slack.take("echo")
    team.settle()
    assert team.command(BO, "/forget", ROOM, reply_to=said).startswith("forgotten")
    team.slack.redeliver(late, 60)
    team.advance(61)
    team.settle()
    assert "zebrafish" not in team.stored("archive")


@pytest.mark.parametrize("channel", ["telegram"])
def test_nor_does_it_with_the_other_bots_copy_on_telegram(make_team):
    team = make_team(personas=("sol", "echo"))
    said = team.chat.say(BO, ROOM, "zebrafish")
    [late] = team.chat.take_updates("echo_bot")
    team.settle()
    assert team.command(BO, "/forget", ROOM, reply_to=said).startswith("forgotten")
    team._undelivered["echo"].append(late)
    team.settle()
    assert "zebrafish" not in team.stored("archive")
