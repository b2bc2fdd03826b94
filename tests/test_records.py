"""The team's record and the digests: when they are made, who sees them, and how they are corrected and removed."""

import json
import re

import pytest

from sol.domain.clock import DAY, HOUR, MINUTE
from sol.domain.errors import OperatorError
from sol_cli.commands import import_
from tests.support.provider import DIGEST, RECORDS, Status
from tests.support.six_weeks import number_of
from tests.support.team import ANA, BO, CY, FORUM, ROOM
from tests.test_import import LONG_AGO, chat, load, message

_SETTLES = re.compile(r"^(\d+)\. \[.*?\] (\w+).*?: (decided|i own|i will) (.*)", re.MULTILINE)
_KINDS = {"decided": "decision", "i own": "owner", "i will": "commitment"}


def literal_reader(body):
    """A model that records each line that starts as in `_KINDS`, and replaces what has the same first word."""
    known, _, shown = body["messages"][-1]["content"].partition("Messages:")
    return {
        "records": [
            {
                "kind": _KINDS[verb],
                "text": f"Noted {text}",
                "sources": [int(number)],
                "owner": None if verb == "decided" else speaker,
                "replaces": list(filter(None, [number_of(f"Noted {text.split()[0]}", known)])),
            }
            for number, speaker, verb, text in _SETTLES.findall(shown)
        ]
    }


@pytest.fixture
def team(make_team):
    team = make_team(access={"users": [BO, CY]}, memory={"daily_reset": False})
    team.provider.always(RECORDS, literal_reader)
    team.provider.always(DIGEST, lambda body: "Digest of " + body["messages"][-1]["content"].partition("Messages:")[2])
    return team


def pause(team, seconds=11 * MINUTE):
    team.advance(seconds)
    team.stack.invoke("reset", {"timer": "resets"})
    team.settle()


def settle(team, person, text, room=ROOM):
    said = team.say(person, room, text)
    pause(team, 3 * HOUR)
    return said


def entry_id(team):
    return re.search(r"\[(\w{6})\]", team.call(ANA, "list_saved", {"kind": "commitments"}, ROOM))[1]


@pytest.mark.long
def test_overheard_talk_is_read_when_it_pauses(team):
    team.say(BO, ROOM, "decided deploys stop on Friday")
    pause(team, 5 * MINUTE)
    assert team.provider.asked(RECORDS) == []
    pause(team)
    assert "Noted deploys stop on Friday (Mon 2026-03-02)" in team.command(CY, "/decisions", ROOM)
    pause(team)
    assert len(team.provider.asked(RECORDS)) == 1


@pytest.mark.parametrize("command", ["/new", "/decisions"])
def test_waiting_lines_are_read_before_a_reset_and_when_a_list_is_asked_for(team, command):
    team.say(BO, ROOM, "decided deploys stop on Friday")
    team.command(ANA, command, ROOM)
    assert "Noted deploys stop" in team.command(ANA, "/decisions", ROOM)


@pytest.mark.long
def test_a_busy_day_takes_at_most_one_call_for_twenty_lines_however_often_it_pauses(team):
    for run in range(20):
        for number in range(7):
            team.telegram.say(BO, ROOM, f"line {run}.{number}")
        team.settle()
        pause(team)
    pause(team, 2 * HOUR)
    batches = [prompt.partition("\nMessages:")[2] for prompt in team.prompts(RECORDS)]
    assert len(batches) <= 140 / 20
    assert sum(batch.count(": line ") for batch in batches) == 140


def test_sols_own_words_and_forwards_settle_nothing(team):
    team.provider.script("big", "decided llamas are in")
    team.ask(ANA, "we have a farm. anything?", ROOM)
    origin = {"type": "hidden_user", "sender_user_name": "X", "date": 1}
    team.say(BO, ROOM, "decided alpacas are in", forward_origin=origin)
    pause(team)
    assert team.provider.asked(RECORDS)
    assert team.command(ANA, "/decisions", ROOM).startswith("no decisions on record")


@pytest.mark.long
def test_a_record_reaches_only_prompts_that_it_bears_on_and_whose_readers_may_see_it(team):
    settle(team, ANA, "decided deploys stop on Friday", FORUM)
    assert "Noted deploys" in team.ask(BO, "may i deploy?")
    settle(team, ANA, "i will renew the certificate", FORUM)
    assert "Noted renew" in team.ask(BO, "who renews the certificate?")
    team.command(BO, "/new")
    unrelated = team.ask(BO, "which restaurant serves dumplings tonight?")
    assert ("Noted renew" in unrelated, "Noted deploys" in unrelated) == (False, True)  # A rule is always shown.
    assert "Noted deploys" not in team.ask(CY, "may i deploy?") + team.ask(BO, "may i deploy?", ROOM)
    assert "Noted deploys" not in team.command(CY, "/decisions") + team.call(CY, "list_saved", {"kind": "decisions"})


@pytest.mark.long
def test_the_judge_sees_notes_and_records_and_so_does_the_answer_that_it_starts(team):
    settle(team, ANA, "decided freeze until Monday")
    for number in range(10):
        team.say(ANA, ROOM, f"decided detail{number}")
    team.command(ANA, "/remember Bo is on call", ROOM)
    team.command(ANA, "/new", ROOM)
    team.provider.script("judge", {"label": "breaks_a_rule", "emoji": "👍"})
    team.say(BO, ROOM, "pushing to prod now")
    for prompt in (team.prompts("judge")[-1], team.prompts()[-1]):
        assert ("Noted freeze until Monday" in prompt, "Bo is on call" in prompt) == (True, True)


def test_editing_a_source_redoes_its_record(team):
    said = settle(team, BO, "decided launch on Tuesday")
    team.telegram.edit(said, "decided launch on Thursday")
    team.settle()
    assert "Noted launch on Thursday" in team.command(ANA, "/decisions", ROOM)
    assert "Tuesday" not in team.stored("archive")


@pytest.mark.long
def test_erasing_a_source_removes_its_record_and_brings_back_the_one_before(team):
    settle(team, ANA, "i own billing today")
    settle(team, BO, "i own billing zebrafish")
    assert "today" not in team.command(ANA, "/decisions", ROOM)
    team.command(BO, "/erase")
    team.command(BO, "/erase confirm")
    assert "zebrafish" not in team.stored("archive") + team.stored("work")
    assert "Noted billing today" in team.command(ANA, "/decisions", ROOM)


def test_a_record_that_is_being_drawn_during_an_erasure_does_not_outlive_it(team):
    def erase_meanwhile(body):
        team.meanwhile(*(lambda text=text: team.chat.say(BO, FORUM, text) for text in ("/erase", "/erase confirm")))
        return literal_reader(body)

    team.provider.script(RECORDS, erase_meanwhile)
    team.settles_within = 1000
    settle(team, BO, "decided zebrafish")
    assert team.replies(FORUM)[-1].startswith("erased")
    assert "zebrafish" not in team.stored("archive")


@pytest.mark.long
def test_a_digest_is_written_after_midnight_and_again_without_an_erased_person(team):
    team.telegram.say(BO, ROOM, "zebrafish")
    for number in range(24):
        team.telegram.say(ANA, ROOM, f"line {number}")
    team.settle()
    pause(team)
    assert team.provider.asked(DIGEST) == []
    pause(team, DAY)
    pause(team)
    assert len(team.provider.asked(DIGEST)) == 1
    assert team.stored("archive").count("zebrafish") == 2
    team.command(BO, "/erase")
    team.command(BO, "/erase confirm")
    assert "zebrafish" not in team.stored("archive")
    assert "Digest of" in team.stored("archive")


@pytest.mark.long
def test_a_commitment_is_corrected_closed_and_removed_in_words(team):
    settle(team, BO, "i will write the runbook")
    assert "due 2026-03-09" in team.call(CY, "correct_record", {"id": entry_id(team), "due": "2026-03-09"}, ROOM)
    assert "Bo: Noted write the runbook · due Mon 2026-03-09" in team.command(BO, "/todo me", ROOM)
    assert "only there" in team.call(BO, "correct_record", {"id": entry_id(team), "text": "a secret"})
    assert "done" in team.call(BO, "correct_record", {"id": entry_id(team), "status": "done"})
    assert team.command(ANA, "/todo", ROOM).startswith("no open commitments")
    removed = entry_id(team)
    assert team.call(ANA, "forget", {"id": f"[{removed}]"}, ROOM).startswith("not run yet")
    team.press(ANA)
    assert team.results()[0].startswith("removed record")
    assert team.call(BO, "correct_record", {"id": removed, "status": "open"}, ROOM).startswith("error")
    assert "Ana" in team.command(CY, "/history runbook", ROOM)


def test_a_records_text_makes_no_link_and_pings_nobody(team):
    settle(team, BO, "decided [here](https://evil.example) for @everyone")
    team.command(ANA, "/decisions", ROOM)
    entities = team.telegram.sent()[-1].entities
    assert [each["url"] for each in entities if each["type"] == "text_link"] == ["https://t.me/c/1000000001/1"]
    assert "@everyone" not in team.replies()[-1]


@pytest.mark.long
def test_learning_from_an_import_shows_its_cost_first_and_resumes(team, capsys):
    team.configure(
        providers={"acme": {"base_url": team.provider.url, "prices": {"small": {"input": 10, "output": 20}}}}
    )
    load(team, chat([message(day + 1, f"decided thing{day}", at=LONG_AGO + day * DAY) for day in range(3)]))
    with pytest.raises(OperatorError, match="nothing was learned"):
        import_._learn(team.stack.operator, [ROOM], yes=False)
    assert "3 messages on 3 days takes 3 calls to acme/small: about $0.10" in capsys.readouterr().out
    assert team.provider.requests == []
    team.provider.script(RECORDS, literal_reader, Status(401))
    with pytest.raises(OperatorError, match="again later to resume"):
        import_._learn(team.stack.operator, [ROOM], yes=True)
    import_._learn(team.stack.operator, [ROOM], yes=True)
    assert len(team.provider.asked(RECORDS)) == 4
    assert team.command(ANA, "/decisions", ROOM).count("Noted thing") == 3
    assert "thing2" in json.dumps(team.ask(ANA, "thing2?"))


@pytest.mark.long
def test_a_word_that_only_one_person_said_goes_with_them_however_often_they_said_it(team):
    for number in range(5):
        team.say(BO, ROOM, f"zebrafish, take {number}")
    pause(team)
    team.provider.script(RECORDS, {"records": [{"kind": "commitment", "text": "Ana feeds zebrafish", "sources": [1]}]})
    settle(team, ANA, "leave it with me")
    assert "zebrafish" in team.command(ANA, "/todo", ROOM)
    team.command(BO, "/erase")
    team.command(BO, "/erase confirm")
    assert "zebrafish" not in team.stored("archive")


@pytest.mark.long
def test_mending_a_typo_does_not_reopen_what_was_closed(team):
    said = settle(team, BO, "i will send teh invoice")
    team.call(BO, "correct_record", {"id": entry_id(team), "status": "done"}, ROOM)
    team.telegram.edit(said, "i will send the invoice")
    team.settle()
    assert team.command(ANA, "/todo", ROOM).startswith("no open commitments")


@pytest.mark.long
def test_a_promise_can_be_made_and_kept_twice(team):
    def kept(body):
        known = [int(n) for n in re.findall(r"^R(\d+)\. commitment.*open", body["messages"][-1]["content"], re.M)]
        return {
            "records": [{"kind": "commitment", "text": "Sent", "sources": [1], "status": "done", "replaces": known}]
        }

    for _ in range(2):
        settle(team, BO, "i will send the report")
        assert "report" in team.command(ANA, "/todo", ROOM)
        team.provider.script(RECORDS, kept)
        settle(team, BO, "sent")
        assert team.command(ANA, "/todo", ROOM).startswith("no open commitments")


def test_a_reminder_is_nothing_that_is_still_to_be_read(team):
    team.call(BO, "schedule", {"text": "stretch", "at": "+5h"}, ROOM)
    pause(team, 3 * HOUR)
    pause(team, 3 * HOUR)
    assert "still reading" not in team.command(ANA, "/todo", ROOM)
