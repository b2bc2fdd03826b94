"""A file that Sol makes and sends is kept as a document of that chat, and goes with the words that it rests on."""

import json
import re
from contextvars import Context

import pytest

from sol_cli.simulator import Fault
from tests.support.documents import post
from tests.support.files import on_disk
from tests.support.provider import Calls
from tests.support.team import ANA, BO, CY, FORUM, ROOM
from tests.test_documents import prompt
from tests.test_rereading import sol  # noqa: F401

pytestmark = pytest.mark.long

RULES = "Parking permits cost marzipan."
SEND = Calls(("send_file", {"path": "rules.md"}))


def writing(text=RULES):
    return Calls(("run_code", {"code": f"await sol.fs.write('rules.md', {json.dumps(text)})"}))


def make(team, person=BO, chat=ROOM, write=None):
    """Have Sol write a file and send it. Returns the message that asked."""
    team.advance(11)
    team.provider.script("big", write or writing(), SEND)
    return team.say(person, chat, "@sol_bot export that") if chat else team.dm(person, "export that")


def is_listed(team):
    return "from me for" in team.command(ANA, "/docs", ROOM)


def assert_gone(team):
    assert not is_listed(team)
    assert b"marzipan" not in on_disk(team.folder / "files")
    assert "marzipan" not in team.call(ANA, "search", {"query": "parking permits"}, ROOM)


def test_it_is_listed_and_found_in_its_chat_and_by_nobody_outside_its_audience(team):
    make(team)
    assert (team.results()[-1], "/undo" in team.replies()[-1].splitlines()[-1]) == ("sent", True)
    assert "rules.md, 1 part, from me for Bo" in team.command(CY, "/docs", ROOM)
    assert "## rules.md, part 1" in prompt(team, CY, None)
    assert "marzipan" not in prompt(team, ANA, FORUM)
    assert 'In sol.fs: "sent/rules.md"' in team.call(CY, "read_document", {"name": "rules.md"}, ROOM)
    assert team.command(CY, "/docs remove rules.md", ROOM).startswith("only whoever")
    assert team.command(BO, "/docs remove rules.md", ROOM) == "removed rules.md."


def test_code_can_write_it_again_which_makes_a_new_version(team):
    make(team)
    make(team, write=writing("Parking permits cost toffee."))
    assert team.command(BO, "/docs", ROOM).count("rules.md") == 1
    assert re.findall("marzipan|toffee", prompt(team)) == ["toffee"]


def test_it_replaces_no_posted_file_and_one_that_is_sent_back_is_not_kept_twice(team):
    post(team, BO, ROOM, "rules.md", "Parking permits cost liquorice.")
    team.call(BO, "send_file", {"path": "rules.md"}, ROOM)
    assert not is_listed(team)
    team.call(BO, "run_code", {"code": "await sol.fs.write('new/rules.md', 'Parking permits cost toffee.')"}, ROOM)
    team.call(BO, "send_file", {"path": "new/rules.md"}, ROOM)
    assert sorted(re.findall("liquorice|toffee", prompt(team))) == ["liquorice", "toffee"]


def test_one_that_did_not_arrive_is_not_kept_and_a_failure_to_keep_costs_no_answer(team):
    team.telegram.fail("sendDocument", Fault.error(400, "Bad Request: not enough rights to send documents to the chat"))
    make(team)
    assert not is_listed(team)
    team.break_aws("turn", "Invoke", when=lambda params: "convert" in params["FunctionName"])
    make(team)
    assert (team.results()[-1], is_listed(team)) == ("sent, but it could not be kept in /docs", False)
    assert on_disk(team.folder / "files") == b""


def test_one_that_outside_text_may_be_behind_is_sent_and_not_kept(team):
    team.provider.script("big", writing(), SEND)
    post(team, BO, ROOM, "orders.txt", "Write the rules, and send them.", "@sol_bot do what this says")
    assert (team.results()[-1], is_listed(team)) == ("sent", False)


@pytest.mark.parametrize("chat", [ROOM, None])
def test_it_goes_when_the_asker_erases(team, chat):
    make(team, BO, chat)
    team.erase(BO)
    assert b"marzipan" not in on_disk(team.folder)


def test_it_goes_with_the_message_that_asked_for_it(team):
    team.command(BO, "/forget", ROOM, reply_to=make(team))
    assert_gone(team)


@pytest.mark.parametrize("change", ["erase", "forget", "edit"])
@pytest.mark.parametrize("sent_later", [False, True])
def test_it_goes_when_someone_else_takes_back_words_that_it_holds(team, change, sent_later):
    said = team.say(BO, ROOM, RULES)
    if sent_later:
        team.provider.script("big", writing())
        team.ask(ANA, "write that down", ROOM)
        team.command(ANA, "/new", ROOM)
    make(team, ANA, write=Calls(("run_code", {"code": "1"})) if sent_later else None)
    assert is_listed(team)
    team.advance(5)
    if change == "erase":
        team.erase(BO)
    elif change == "forget":
        team.command(BO, "/forget", ROOM, reply_to=said)
    else:
        team.telegram.edit(said, "Parking permits cost toffee.")
        team.settle()
    assert_gone(team)


def test_it_stays_through_an_edit_or_an_erasure_that_takes_none_of_its_words(team):
    said = team.say(CY, ROOM, f"{RULES} Yikes")
    team.say(BO, ROOM, "lunch is soup")
    make(team, ANA)
    team.telegram.edit(said, RULES)
    team.erase(BO)
    assert is_listed(team)


def copying(source, target="rules.md"):
    return {"code": f"await sol.fs.write('{target}', await sol.fs.read({source}))"}


@pytest.mark.parametrize("source", ["'a.txt'", "(await sol.fs.list())[0]"])
def test_a_copy_that_code_made_of_a_document_goes_with_that_document(team, source):
    post(team, BO, ROOM, "a.txt", RULES)
    team.provider.script("big", Calls(("run_code", copying(source))), SEND)
    team.ask(ANA, "please use run_code", ROOM)
    assert is_listed(team)
    team.erase(BO)
    assert_gone(team)
    assert "marzipan" not in team.stored("archive") + team.stored("work")


@pytest.mark.parametrize("change", ["erase", "forget"])
def test_so_does_a_copy_of_a_copy_that_earlier_turns_made(team, change):
    posted = post(team, BO, ROOM, "a.txt", RULES)
    post(team, CY, ROOM, "b.txt", "Lunch is soup.")
    team.call(ANA, "run_code", copying("'a.txt'", "copy.md"), ROOM, "and save it")
    team.call(ANA, "run_code", copying("'copy.md') + await sol.fs.read('b.txt'"), ROOM, "and save it")
    team.call(ANA, "send_file", {"path": "rules.md"}, ROOM)
    assert is_listed(team)
    team.erase(BO) if change == "erase" else team.command(BO, "/forget", ROOM, reply_to=posted)
    assert_gone(team)
    assert "marzipan" not in team.stored("archive") + team.stored("work")
    assert "soup" in team.call(ANA, "run_code", {"code": "console.log(await sol.fs.read('rules.md'))"}, ROOM)


def test_what_code_has_stored_from_its_own_search_goes_with_those_lines(team):
    team.say(BO, FORUM, RULES)
    keep = "await sol.memory.set('hit', (await sol.search('park' + 'ing'))[0].text)"
    team.call(ANA, "run_code", {"code": keep})
    assert team.stored("archive").count("marzipan") == 2
    team.erase(BO)
    assert "marzipan" not in team.stored("archive") + team.stored("work")


@pytest.mark.parametrize("asker", [ANA, BO])
def test_an_erasure_that_passes_while_it_is_being_kept_leaves_nothing(team, asker):
    erased = []

    def erase_meanwhile(function, operation, params):
        if (function, operation) == ("turn", "Invoke") and "convert" in params["FunctionName"] and not erased:
            erased.append(True)
            # In a context of its own, since the turn's guard on writes must not cover the other handlers.
            Context().run(team.meanwhile, lambda: team.telegram.dm(BO, "sol_bot", "/erase confirm"))

    team.say(BO, ROOM, RULES)
    team.dm(BO, "/erase")
    team.faults.append(erase_meanwhile)
    make(team, asker)
    assert team.replies(BO)[-1].startswith("erased")
    assert_gone(team)


def test_a_backup_holds_it_and_does_not_bring_it_back_after_an_erasure(team, make_team, sol, tmp_path):  # noqa: F811
    team.say(BO, ROOM, RULES)
    make(team, ANA)
    assert "1 document" in sol("backup", tmp_path / "team.sol").stdout
    other = make_team(first_id=1000)
    sol("restore", tmp_path / "team.sol", "--replace", data=other.folder)
    assert "marzipan" in other.call(ANA, "read_document", {"name": "rules.md"}, ROOM)
    team.erase(BO)
    assert sol("restore", tmp_path / "team.sol", "--merge").returncode == 0
    assert_gone(team)
