"""Words that are taken back stay gone when the follow-up is interrupted, or other work overtakes it."""

from contextlib import suppress

import pytest
from botocore.exceptions import ClientError

from sol.domain.clock import MINUTE
from tests.support.files import on_disk
from tests.support.team import ANA, BO, FORUM, ROOM, Killed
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


def test_research_that_ran_while_an_erasure_stalled_in_its_room_keeps_nothing(team, monkeypatch):  # noqa: F811
    team.say(BO, ROOM, "@sol_bot my code is zebrafish")
    stalled = True

    def stall_after_the_lines(function, operation, params):
        if stalled and function == "remember" and f"'document#{ROOM}" in str(params):
            raise ClientError({"Error": {"Code": "ThrottlingException"}}, operation)

    def work_for_a_while():
        for _ in range(3):
            team.deliver()
            team.work()
            team.advance(1)

    team.dm(BO, "/erase")
    team.faults.append(stall_after_the_lines)
    with monkeypatch.context() as patch:
        patch.setattr(team, "settle", work_for_a_while)
        team.dm(BO, "/erase confirm")
        assert holding(team, "zebrafish") & {"line", "episode"} == {"episode"}
        research(team, ANA, "read the chat", ROOM, "an episode says zebrafish")
        research(team, ANA, "read the forum", FORUM, "all is well")
    assert "finding" in holding(team, "zebrafish")
    stalled = False
    team.advance(30 * MINUTE)
    team.settle()
    assert (team.replies(BO)[-1][:7], holding(team, "zebrafish")) == ("erased:", set())
    assert "finding" in holding(team, "all is well")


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
