"""A large record costs no more to use than a small one, and its oldest entries still count."""

from dataclasses import replace

import pytest

from sol.aws import keys
from sol.domain.audience import Audience
from sol.domain.clock import HOUR
from sol.features.team.known import NEWEST
from sol.features.team.records import TeamRecords
from sol.search.query import NotReached
from sol.search.searcher import Searcher
from tests.support.provider import RECORDS
from tests.support.team import ANA, BO, CY, ROOM
from tests.test_backup import back_up, restore
from tests.test_record_changes import edit, promises, todo
from tests.test_records import literal_reader, pause, settle

pytestmark = pytest.mark.long
HERE = Audience.within(ROOM)


@pytest.fixture
def team(make_team):
    team = make_team(access={"users": [BO, CY]}, memory={"daily_reset": False})
    team.provider.always(RECORDS, literal_reader)
    return team


def bury(team, numbers):
    """Store newer records, half of them open promises, as a release without the lookup did."""
    oldest = team.stack.stores.get(TeamRecords).newest(HERE, ROOM)[-1]
    filler = replace(oldest, text="Filler", sources=(), replaced_by=frozenset())
    newer = {
        keys.record(ROOM, oldest.seq + n): replace(filler, kind=("decision", "commitment")[n % 2], at=oldest.at + n)
        for n in numbers
    }
    puts = {key: each.fields() for key, each in newer.items()}
    team.stack.operator.table("archive").write_many(puts, deletes=[keys.record_lookup_state(ROOM)])
    team.say(CY, ROOM, "/todo")


def test_an_extraction_an_edit_and_a_list_read_no_more_from_a_larger_record(team):
    def items_read(action):
        before = team.stack.cloud.items_loaded
        action()
        return team.stack.cloud.items_loaded - before

    def costs(old, new):
        said = team.say(BO, ROOM, f"decided zebrafish go to the {new}z")
        extraction = items_read(lambda: pause(team, HOUR // 2))
        assert f"Noted zebrafish go to the {old}" in team.prompts(RECORDS)[-1]
        edited = items_read(lambda: edit(team, said, f"decided zebrafish go to the {new}"))
        assert f"{new}z" not in team.stored("archive")
        return extraction, edited, items_read(lambda: team.say(CY, ROOM, "/todo"))

    settle(team, BO, "decided zebrafish go to the lobby")
    bury(team, range(1, 251))
    small = costs("lobby", "kitchen")
    bury(team, range(251, 1001))
    large = costs("kitchen", "cellar")
    assert max(now / before for now, before in zip(large, small, strict=True)) < 1.2, (small, large)
    assert "and over 85 more" in team.replies(ROOM)[-1]
    current = team.stack.stores.get(TeamRecords).current(HERE)
    assert [each.text for each in current if "zebrafish" in each.text] == ["Noted zebrafish go to the cellar"]


def test_an_old_decision_is_replaced_while_the_index_is_down(team, monkeypatch):
    async def refuse(*_):
        raise NotReached("down")

    settle(team, BO, "decided zebrafish go to the lobby")
    bury(team, range(1, NEWEST + 1))
    monkeypatch.setattr(Searcher, "rank", refuse)
    settle(team, BO, "decided zebrafish go to the cellar")
    assert not any("lobby" in each.text for each in team.stack.stores.get(TeamRecords).current(HERE))


@pytest.mark.parametrize("how", ["edited", "forgotten", "removed"])
def test_a_promise_is_listed_again_when_what_closed_it_long_ago_goes(team, how):
    team.provider.always(RECORDS, promises)
    settle(team, ANA, "i will renew the certificate")
    report = settle(team, BO, "certificate is done")
    team.advance(HOUR)
    assert (todo(team), "open commitment never" in team.stored("archive")) == ([], False)
    if how == "edited":
        edit(team, report, "certificate is hard")
    elif how == "forgotten":
        team.say(BO, ROOM, "/forget", reply_to=report)
    else:
        [done] = team.stack.stores.get(TeamRecords).current(HERE)
        team.call(ANA, "forget", {"which": done.id}, ROOM)
    assert todo(team) == ["Ana: renew the certificate"]


def test_a_promise_that_a_restore_brings_back_is_listed(team, tmp_path):
    team.provider.always(RECORDS, promises)
    settle(team, ANA, "i will renew the certificate")
    backup = back_up(team, tmp_path / "team.sol")
    settle(team, BO, "certificate is done")
    team.advance(HOUR)
    assert todo(team) == []
    restore(team, backup, "replace")
    assert todo(team) == ["Ana: renew the certificate"]
