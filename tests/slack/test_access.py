"""Who may talk to Sol in Slack, and what each place may draw on."""

from contextlib import closing

import pytest

from tests.slack.office import ADA, BEN, CLEO, GUEST, LEADS, NEWS, OUTSIDER, SOL, TEAM, UNLISTED, Office
from tests.support.provider import Calls
from tests.support.slack import Fault
from tests.support.team import ANA, ROOM

pytestmark = pytest.mark.long

ASK = "what is the name of the merger?"


@pytest.fixture
def office(tmp_path):
    with closing(Office(tmp_path)) as office:
        yield office


def test_a_dm_draws_on_the_channels_that_the_person_is_in_now_with_one_question_to_slack(office):
    office.write(ADA, LEADS, "the name of the merger is Heron")
    assert "Heron" in office.seen(BEN, None, ASK)
    assert len(office.slack.called("users.conversations")) == 1
    assert "Heron" not in office.seen(CLEO, None, ASK)
    assert "Heron" not in office.seen(BEN, TEAM, ASK)
    office.slack.leave(LEADS, BEN)
    assert "Heron" not in office.seen(BEN, None, ASK)


WAYS_IN = {
    "a guest joins": lambda slack: slack.join(TEAM, GUEST),
    "a member becomes a guest": lambda slack: slack.change_person(CLEO, kind="single_channel_guest"),
    "it is shared": lambda slack: slack.share(TEAM),
}


@pytest.mark.parametrize("way", WAYS_IN)
def test_a_channel_stops_drawing_on_open_channels_as_soon_as_an_outsider_can_read_it(office, way):
    office.slack.limit_pages(2)
    office.write(ADA, NEWS, "the name of the merger is Heron")
    assert "Heron" in office.seen(BEN, TEAM, ASK)
    WAYS_IN[way](office.slack)
    office.provider.script("big", Calls(("search", {"query": "name of the merger"})))
    assert "Heron" not in office.seen(BEN, TEAM, ASK)
    assert "Heron" in office.seen(BEN, LEADS, ASK)


def test_a_guest_who_joins_while_the_model_thinks_does_not_get_its_answer(office):
    office.write(ADA, NEWS, "the name of the merger is Heron")

    def overtaken(_):
        office.slack.join(TEAM, GUEST)
        office.deliver()
        return "it is Heron"

    office.provider.script("big", overtaken, "no idea")
    office.write(BEN, TEAM, f"{SOL} {ASK}")
    assert ("no idea" in office.words(TEAM), "Heron" in str(office.words(TEAM))) == (True, False)


def test_a_channel_whose_guests_are_unknown_is_answered_without_open_channels(office):
    office.write(ADA, NEWS, "the name of the merger is Heron")
    office.slack.fail("users.list", Fault.http(503), times=100)
    assert "Heron" not in office.seen(BEN, TEAM, ASK)
    assert office.last.words == "ok"


@pytest.mark.parametrize("person", [GUEST, OUTSIDER])
def test_a_guest_may_dm_only_once_an_admin_has_let_them(office, person):
    office.slack.share(TEAM)
    office.slack.join(TEAM, person)
    assert office.seen(person, None, "hello") == "[]"
    assert f"/sol allow {person}" in office.last.words
    office.slash(ADA, None, f"/sol allow <@{person}|some one>")
    office.write(person, None, "hello again")
    assert office.last.words == "ok"


@pytest.mark.parametrize("person", [ADA, BEN])
def test_a_deactivated_account_loses_its_dm_and_its_schedules_at_once(office, person):
    office.provider.script("big", Calls(("schedule", {"text": "stretch", "at": "+2m"})))
    office.write(person, None, "remind me in 2 minutes to stretch")
    assert "stretch" in office.stored("archive").partition("schedule#")[2]
    office.slack.dm(person, "sol", "one last question")
    office.slack.deactivate(person)
    asked, office.slack.calls[:] = len(office.provider.asked("big")), []
    office.settle()
    office.advance(130)
    office.settle()
    assert len(office.provider.asked("big")) == asked
    assert [each for each in office.slack.called("chat.postMessage") if "stretch" in str(each.params)] == []


def test_a_dm_waits_while_slack_cannot_say_who_someone_is(office):
    office.slack.fail("users.conversations", Fault.http(503), times=2)
    office.settles_within = 1000
    office.write(BEN, None, "hello")
    assert office.words() == ["ok"]


def test_one_person_on_two_services_is_two_people(office):
    office.say(ANA, ROOM, "the name of the merger is Heron")
    office.write(ADA, LEADS, "the name of the merger was Stork")
    on_slack, on_telegram = office.seen(ADA, None, ASK), office.ask(ANA, ASK)
    assert ["Heron" in on_slack, "Stork" in on_slack] == [False, True]
    assert ["Heron" in on_telegram, "Stork" in on_telegram] == [True, False]


def test_an_unlisted_channel_is_not_archived_until_an_admin_allows_it(office):
    office.slack.leave(UNLISTED, "U0SOL")
    office.slack.join(UNLISTED, "U0SOL", by=ADA)
    office.write(BEN, UNLISTED, "a word about walruses")
    offer = office.last
    office.click(BEN, offer, "Allow")
    office.write(BEN, UNLISTED, "more about walruses")
    assert "walrus" not in office.stored("archive") + office.stored("work")
    office.click(ADA, offer, "Allow")
    office.write(BEN, UNLISTED, f"{SOL} hello")
    assert office.last.words == "ok"


def test_a_group_dm_is_a_group_that_says_how_to_allow_it(office):
    office.write(BEN, None, "my secret is walrus")
    group = office.slack.direct(ADA, BEN, "U0SOL")
    assert office.seen(BEN, group, "hello") == "[]"
    assert f"id is `{group}`" in office.last.text
    office.slash(ADA, group, "/sol allow")
    assert "walrus" not in office.seen(BEN, group, "what is my secret?")
    assert office.last.words == "ok"
