"""Words that are taken back stay gone when the follow-up is interrupted, or other work overtakes it."""

from contextlib import contextmanager, suppress

import pytest
from botocore.exceptions import ClientError

from sol.domain.clock import DAY, MINUTE
from tests.support.files import on_disk
from tests.support.provider import RECORDS, Calls
from tests.support.team import ANA, BO, CY, FORUM, ROOM, Killed
from tests.test_investigation import research
from tests.test_retraction import holding, team  # noqa: F401

pytestmark = pytest.mark.long


@pytest.mark.parametrize("lane", ["index", "revise"])
def test_an_edit_that_fails_just_after_its_new_words_were_stored_is_still_followed(team, lane):  # noqa: F811
    team.provider.script("big", "noted zebrafish")
    said = team.say(BO, ROOM, "@sol_bot my code is zebrafish")
    team.advance(5)
    team.break_aws("turn", "PutItem", when=lambda params: f"chores#{lane}" in str(params))
    team.telegram.edit(said, "@sol_bot my code is secret")
    team.settle()
    assert ("noted [removed]" in team.stored("archive"), holding(team, "zebrafish")) == (True, set())


@contextmanager
def stalled(team, monkeypatch, at):  # noqa: F811
    """Memory jobs get no further than the partition that the list `at` names, while turns go on."""

    def stall(function, operation, params):
        if function == "remember" and f"'{at[0]}" in str(params):
            raise ClientError({"Error": {"Code": "ThrottlingException"}}, operation)

    def work_for_a_while():
        for _ in range(3):
            team.deliver()
            team.work()
            team.advance(1)

    team.faults.append(stall)
    with monkeypatch.context() as patch:
        patch.setattr(team, "settle", work_for_a_while)
        yield
    team.faults.remove(stall)
    team.advance(30 * MINUTE)
    team.settle()


def test_research_that_ran_while_an_erasure_stalled_in_its_room_keeps_nothing(team, monkeypatch):  # noqa: F811
    team.say(BO, ROOM, "@sol_bot my code is zebrafish")
    team.dm(BO, "/erase")
    with stalled(team, monkeypatch, [f"document#{ROOM}"]):
        team.dm(BO, "/erase confirm")
        assert holding(team, "zebrafish") & {"line", "episode"} == {"episode"}
        research(team, ANA, "read the chat", ROOM, "an episode says zebrafish")
        research(team, ANA, "read the forum", FORUM, "all is well")
        assert "finding" in holding(team, "zebrafish")
    assert (team.replies(BO)[-1][:7], holding(team, "zebrafish")) == ("erased:", set())
    assert "finding" in holding(team, "all is well")


def test_nor_does_research_that_read_such_a_finding_once_the_room_was_clear(team, monkeypatch):  # noqa: F811
    team.say(BO, ROOM, "@sol_bot my code is zebrafish")
    team.dm(BO, "hello")
    team.dm(BO, "/erase")
    with stalled(team, monkeypatch, at := [f"document#{ROOM}"]):
        team.dm(BO, "/erase confirm")
        research(team, ANA, "read the chat", None, "an episode says zebrafish")
        at[0] = f"document#{BO}"
        team.advance(2 * MINUTE)
        team.settle()
        assert "episode" not in holding(team, "about zebrafish")
        research(team, ANA, "look again", None, "a finding says zebrafish")
        assert "finding" in holding(team, "a finding says zebrafish")
    assert (team.replies(BO)[-1][:7], holding(team, "zebrafish")) == ("erased:", set())


@pytest.mark.parametrize("way", ["erase", "forget"])
def test_a_digest_that_is_asked_for_after_its_line_has_gone_leaves_no_word(team, monkeypatch, way):  # noqa: F811
    def sum_up(body):
        return "mind the zebrafish" if "zebrafish" in str(body) else "nothing much"

    monkeypatch.setattr("sol.features.team.digests.MIN_LINES", 1)
    monkeypatch.setattr("sol.features.team.read_history.PAGE_CHARS", 1000)
    team.provider.always(RECORDS, {"records": []})
    said = team.say(BO, ROOM, "the code is zebrafish")
    team.say(CY, ROOM, "and so on " * 100)
    team.advance(DAY)
    team.stack.invoke("reset", {"timer": "resets"})
    team.settle()
    assert "digest" in holding(team, "zebrafish")
    team.dm(BO, "/erase")
    with stalled(team, monkeypatch, [f"fact#{ROOM}"]):
        team.dm(BO, "/erase confirm") if way == "erase" else team.say(BO, ROOM, "/forget", reply_to=said)
        assert "line" not in holding(team, "zebrafish")
        team.provider.script("big", Calls(("read_history", {"digests": True})), sum_up)
        team.ask(ANA, "sum up last week")
    assert holding(team, "zebrafish") == set()


@pytest.mark.parametrize("write", ["'episode#", "chores#index"])
def test_the_index_follows_an_extraction_that_dies_after_it_has_replaced_a_fact(team, write):  # noqa: F811
    def learn(text, replaces):
        facts = [{"message": 1, "category": "fact", "text": text, "replaces": replaces}]
        team.provider.always("small", {"episode": "they talked", "facts": facts})
        team.dm(BO, f"my pet is number {len(replaces)}")
        team.advance(400)
        team.settle()

    def die(function, operation, params):
        if (function, operation) == ("remember", "PutItem") and write in str(params) and not holding(team, "zebrafish"):
            team.faults.remove(die)
            raise Killed

    learn("keeps a zebrafish", [])
    team.faults.append(die)
    with suppress(Killed):
        learn("keeps an axolotl", ["F1"])
    team.advance(400)
    team.settle()
    indexed = on_disk(team.folder / "index")
    assert (team.faults, b"zebrafish" in indexed, b"axolotl" in indexed) == ([], False, True)
