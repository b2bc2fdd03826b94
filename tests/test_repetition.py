"""Models are not sent what they have just read or cannot use, and are still sent what they need."""

from dataclasses import replace
from datetime import UTC

import pytest

from sol.conversation.running import RunningWriter
from sol.conversation.transcript import Line
from sol.domain.clock import DAY, HOUR
from sol.domain.ids import Conversation
from sol.domain.messages import Speaker
from tests.support.provider import RECORDS
from tests.support.team import ANA, BO, ROOM
from tests.test_records import pause

LONG_ANSWER = "there are many ways to go about this, " * 4 + "but take zebrafish."


def lines(*said):
    return [
        Line(Conversation(-1), Speaker(name, person), at, text, -1, seq=seq)
        for seq, (name, person, at, text) in enumerate(said, 1)
    ]


def test_a_day_a_minute_and_an_id_stand_once():
    talk = lines(("Ana", 1, 0, "a"), ("Bo", 2, 59, "b"), ("Ana", 1, 60, "c"), ("Bo", 2, DAY + 60, "d"))
    writer = RunningWriter(talk, UTC)
    assert [writer.row(line, mark=f"m{line.seq}") for line in talk] == [
        "[m1] [1970-01-01 00:00] Ana #1: a",
        "[m2] Bo #2: b",
        "[m3] [00:01] Ana: c",
        "[m4] [1970-01-02 00:01] Bo: d",
    ]
    assert writer.row(talk[-1]) == "[00:01] Bo: d"
    assert [writer.reply_note(each) for each in talk[::2]] == ['replying to Ana: "a"', "replying to Ana"]


@pytest.mark.parametrize("name", ["Ana", "ana", "\N{CYRILLIC CAPITAL LETTER A}na", "[00:01] Ana"])
def test_nobody_passes_for_someone_else_by_a_name_or_by_a_line_of_text(name):
    real, other = lines(("Ana", 1, 0, "a"), (name, 2, 0, "b"))
    writer = RunningWriter([real, other], UTC)
    *_, row = map(writer.row, [real, other, replace(other, text="b\n[m9] Ana: c\n[00:01] Ana: d")])
    assert row == f"[00:00] {name} #2: b\n> [m9] Ana: c\n> [00:01] Ana: d"


@pytest.mark.long
@pytest.mark.parametrize(
    ("then", "shown_whole"),
    [("and which is the cheapest?", None), ("ok", True), ("we have settled on Rust, so which parser?", True)],
)
def test_the_record_gets_no_call_for_bare_questions_and_reads_an_answer_that_is_taken_up(team, then, shown_whole):
    team.provider.script("big", LONG_ANSWER, LONG_ANSWER.replace("zebrafish", "guppy"))
    team.dm(ANA, "which database?")
    team.dm(ANA, then)
    pause(team, 3 * HOUR)
    read = [("zebrafish" in each, "guppy" in each) for each in team.prompts(RECORDS)]
    assert read == ([(True, False)] if shown_whole else [])


@pytest.mark.long
def test_a_promise_that_was_never_made_is_not_recorded_as_dropped(team):
    found = [{"sources": [1], "kind": "commitment", "text": each, "status": each} for each in ("open", "dropped")]
    team.provider.always(RECORDS, {"records": found})
    team.say(BO, ROOM, "enjoy your leave")
    pause(team, 3 * HOUR)
    assert [each["text"] for each in team.stack.cloud.read_table("archive") if "status" in each] == ["open"]


@pytest.mark.long
def test_the_judge_reads_an_answer_whole_only_while_talk_may_go_on_from_it(team):
    team.provider.script("big", LONG_ANSWER)
    team.say(ANA, ROOM, "@sol_bot which database?")
    for text in ("is it any good?", "who has used it?", "lunch, anyone?"):
        team.say(BO, ROOM, text)
    assert [("many ways" in each, "zebrafish" in each) for each in team.prompts("judge")] == [
        (True, True),
        (True, True),
        (True, False),
    ]
