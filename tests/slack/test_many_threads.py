"""Every thread is a conversation, so old ones must cost nothing, and still be read, erased and backed up."""

from contextlib import closing

import pytest

from sol.conversation.directory import Directory
from sol.conversation.transcript import PER_SECOND
from sol.domain.clock import DAY
from sol_cli.backups.contents import Collector
from tests.slack.office import ADA, BEN, SOL, TEAM, Office
from tests.support.provider import Calls
from tests.support.team import NOTHING_NEW

pytestmark = pytest.mark.long


def pass_days(office, *stretches):
    for days in stretches:
        office.advance(days * DAY)
        office.stack.invoke("reset", {"timer": "resets"})
        office.settle()


def current(office):
    return {each.conversation.topic for each in office.stack.stores.get(Directory).current(office.number(TEAM))}


@pytest.fixture
def office(tmp_path):
    """With three threads that have been filed."""
    with closing(Office(tmp_path)) as office:
        nothing = NOTHING_NEW | {"records": []}
        office.provider.always("small", lambda body: nothing if "response_format" in body else "a summary")
        office.roots = [office.write(ADA, TEAM, f"subject {number}") for number in range(3)]
        for root, animal in zip(office.roots, ("heron", "quokka", "wombat"), strict=True):
            office.write(BEN, TEAM, f"ask the {animal}", thread=root)
        pass_days(office, 1, 2, 13)
        assert len(current(office)) == 4
        pass_days(office, 3)
        assert current(office) == {0}
        yield office


def test_a_filed_thread_is_read_only_for_a_period_that_it_reaches_into(office):
    office.write(ADA, TEAM, "good morning")
    asked_for_recent_lines = set()

    def note(_function, operation, parameters):
        values = {name: value.get("S", "") for name, value in parameters.get("ExpressionAttributeValues", {}).items()}
        if operation == "Query" and values[":pk"].startswith("line#") and int(values[":low"]) > recently:
            asked_for_recent_lines.add(int(values[":pk"].split(":")[1]))

    recently = (office.clock() - 5 * DAY) * PER_SECOND
    office.faults.append(note)
    office.provider.script("big", Calls(("read_history", {"since": "yesterday"})))
    assert "good morning" in office.seen(ADA, TEAM, "what was said since yesterday?")
    office.slash(ADA, TEAM, "/sol catchup 2d")
    assert asked_for_recent_lines == {0}
    office.provider.script("big", Calls(("read_history", {"since": "2026-03-01", "until": "2026-03-03"})))
    office.write(ADA, TEAM, f"{SOL} and on the second?")
    assert all(animal in office.results()[-1] for animal in ("heron", "quokka", "wombat"))


def test_a_thread_wakes_with_all_its_lines_and_is_filed_again(office):
    office.write(ADA, TEAM, f"{SOL} whom, again?", thread=office.roots[0])
    assert "ask the heron" in office.prompts()[-1].partition("subject 0")[2]
    assert "started afresh" not in office.prompts()[-1]
    assert len(current(office)) == 2
    pass_days(office, 1, 2, 16)
    everything = list(office.stack.stores.get(Directory).entries(office.number(TEAM)))
    assert (current(office), len(everything)) == ({0}, 4)


def test_an_erasure_sweeps_a_channels_index_once_however_many_threads_it_has(office):
    for number in range(12):
        office.write(BEN, TEAM, f"reply {number}", thread=office.slack.say(ADA, TEAM, f"more {number}"))
    stored = []
    office.faults.append(lambda _function, operation, parameters: stored.append(str(parameters.get("Item"))))
    office.click(BEN, office.slash(BEN, None, "/sol erase"), "Erase")
    assert sum(f'"kind":"sweep","room":{office.number(TEAM)}' in each for each in stored) == 1


def test_filed_threads_are_backed_up_and_erased_from(office):
    assert sum(item.get("pk") == {"S": "filed"} for _, item in Collector(office.stack.operator).rows()) == 3
    office.click(BEN, office.slash(BEN, None, "/sol erase"), "Erase")
    assert [animal for animal in ("heron", "quokka", "wombat") if animal in office.stored("archive")] == []
