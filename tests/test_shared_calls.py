"""Remarks share a call of the judge's, and bare questions one for facts. Whatever waits is still dealt with."""

import json
import re

import pytest

from benchmarks.speed.model_calls import play, the_day
from sol.conversation.courtesies import is_courtesy
from sol.domain.clock import HOUR
from sol.memory.waiting import EXCHANGES_A_CALL, STILL_READING, ReflectJob, only_asks
from sol_cli.evaluation.day import A_DAY, MESSAGES
from tests.support.team import ANA, BO, CY, NOTHING_NEW, ROOM
from tests.test_records import pause

LABELS = {"signed": "news", "straight to production": "breaks_a_rule", "kuka": "open_question"}


def judge(body):
    rows = re.findall(r"(?m)^(\d+)\. (.*)", body["messages"][-1]["content"].rpartition("New:")[2])
    found = [
        {"message": int(n), "label": next((LABELS[w] for w in LABELS if w in row), "small_talk")} for n, row in rows
    ]
    return ({"messages": found} if len(found) > 1 else found[0]) | {"emoji": "🎉"}


def reader(body):
    """Repeats each message as its episode, and takes "as a X," for a fact."""
    rows = re.findall(r"(?m)^(\d+)\. .*?: (.*)", body["messages"][-1]["content"])
    facts = [
        {"message": int(n), "category": "fact", "text": f"Is a {m[1]}."}
        for n, row in rows
        if (m := re.search(r"as an? (\w+),", row))
    ]
    return {"episode": rows[0][1], "episodes": [{"message": int(n), "text": row} for n, row in rows], "facts": facts}


@pytest.fixture
def team(make_team):
    team = make_team(
        access={"users": [BO, CY]},
        speech={"burst_seconds": 60},
        memory={"facts_wait_minutes": 60, "daily_reset": False},
    )
    team.provider.always("judge", judge)
    team.provider.always("small", reader)
    team.settles_within = 200
    return team


def talk(team, *said):
    """People write five seconds apart, and Sol does only what is due meanwhile."""
    messages = []
    for person, text in said:
        team.advance(5)
        messages.append(team.chat.say(person, ROOM, text))
        team.deliver()
        team.work()
    return messages


def judged(team):
    return [re.findall(r"(?m)^\d+\. \w+: (.*)", each.rpartition("New:")[2]) for each in team.prompts("judge")]


@pytest.mark.long
def test_remarks_share_a_verdict_while_questions_and_calls_do_not_wait(team):
    talk(team, (ANA, "rain again"), (BO, "all week"), (CY, "thanks 👍"), (ANA, "Bo, got an umbrella?"))
    talk(team, (CY, "where is the spare?"), (CY, "@sol_bot is it dry tomorrow?"))
    assert (judged(team), team.replies()) == ([["rain again"], ["where is the spare?"]], ["ok"])
    team.settle()
    assert judged(team)[2:] == [["all week", "Bo, got an umbrella?"]]


@pytest.mark.long
def test_each_waiting_remark_gets_its_response_in_any_language(team):
    team.provider.script("big", "staging comes first.", "Bo does.")
    said = [(ANA, "quiet day"), (BO, "they signed"), (CY, "going straight to production"), (ANA, "kuka hoitaa laskut")]
    _, news, plan, question = talk(team, *said)
    team.settle()
    answers = [(each.text, each.reply_to.id) for each in team.telegram.sent(ROOM)]
    assert (answers, list(news.reactions.values())) == (
        [("staging comes first.", plan.id), ("Bo does.", question.id)],
        ["🎉"],
    )


@pytest.mark.long
@pytest.mark.parametrize("meanwhile", ["edit", "forget", "erase", "quiet"])
def test_a_waiting_remark_is_judged_as_things_stand_then(team, meanwhile):
    _, plan = talk(team, (ANA, "quiet day"), (BO, "zebrafish goes straight to production"))
    if meanwhile == "edit":
        team.telegram.edit(plan, "it goes to staging")
    elif meanwhile == "erase":
        team.meanwhile(
            *(lambda text=text: team.telegram.dm(BO, "sol_bot", text) for text in ("/erase", "/erase confirm"))
        )
    else:
        team.telegram.say(BO, ROOM, f"/{meanwhile}", reply_to=plan)
    team.settle()
    assert (judged(team)[1:], team.provider.asked("big")) == ([["it goes to staging"]] * (meanwhile == "edit"), [])


@pytest.mark.long
def test_questions_are_read_together_and_a_statement_at_once(team):
    for person, text in [
        (ANA, "as a diver, where to go?"),
        (BO, "olen kasvissyöjä"),
        (CY, "as a cellist, what to play?"),
    ]:
        team.ask(person, text, ROOM)
    assert ["kasvissyöjä" in each for each in team.prompts("small")] == [True]
    pause(team, HOUR)
    assert len(team.prompts("small")) == 2
    held = team.command(CY, "/memory", ROOM)
    assert ("Is a cellist." in held, "what to play?" in held, "diver" in held, STILL_READING in held) == (
        True,
        True,
        False,
        False,
    )


def test_a_question_that_comes_while_the_list_is_being_read_waits_for_the_next_reading(team):
    def ask_meanwhile(body):
        team.meanwhile(lambda: team.chat.say(BO, ROOM, "@sol_bot as a cellist, what to play?"))
        return reader(body)

    team.provider.script("small", ask_meanwhile)
    team.ask(ANA, "as a diver, where to go?", ROOM)
    pause(team, HOUR)
    pause(team, HOUR)
    assert [("diver" in each, "cellist" in each) for each in team.prompts("small")] == [(True, False), (False, True)]
    assert "exchanges#" not in team.stored("archive")


def test_exchanges_that_are_listed_in_the_job_itself_are_read_with_those_added_since(team):
    team.dm(ANA, "as a diver, where to go?")
    archive, key = team.stack.operator.table("archive"), ReflectJob(room=ANA, name="sol").key
    entry = archive.get(key)
    job = ReflectJob.of(entry).model_dump() | {"due": entry["at"]}
    archive.put(key, {"job": json.dumps(job), "lane": "reflect", "at": entry["at"], "revision": 1})
    team.dm(ANA, "as a cellist, what to play?")
    pause(team, HOUR)
    assert [("diver" in each, "cellist" in each) for each in team.prompts("small")] == [(True, True)]


@pytest.mark.long
def test_a_full_list_is_read_without_waiting(team):
    for number in range(EXCHANGES_A_CALL):
        team.dm(ANA, f"what is {number} squared?")
    assert (len(team.prompts("small")), team.stored("archive").count("'category': 'turn'")) == (1, EXCHANGES_A_CALL)


@pytest.mark.long
@pytest.mark.parametrize("reply", [NOTHING_NEW, {"episodes": [{"message": 1, "text": "they talked"}], "facts": []}])
def test_memory_hurries_what_waits_and_what_the_model_skips_is_read_alone(team, reply):
    team.provider.always("small", lambda body: reply if "`episodes`" in str(body) else reader(body))
    team.dm(ANA, "what is a reef?")
    team.dm(ANA, "as a diver, where to go?")
    assert STILL_READING in team.command(ANA, "/memory")
    assert "Is a diver." in team.command(ANA, "/memory")


@pytest.mark.long
def test_an_erasure_reaches_what_waits_and_what_was_read_beside_it(team):
    gossip = {"episodes": [{"message": n, "text": "all about zebrafish"} for n in (1, 2)], "facts": []}
    team.provider.script("small", gossip)
    team.ask(ANA, "what is a reef?", ROOM)
    team.ask(BO, "what do zebrafish eat?", ROOM)
    pause(team, HOUR)
    team.ask(BO, "do zebrafish sleep?", ROOM)
    team.erase(BO)
    pause(team, HOUR)
    assert ("zebrafish" in team.stored("archive"), len(team.prompts("small"))) == (False, 1)


@pytest.mark.parametrize(
    ("text", "courtesy", "waits"),
    [
        ("ok, thank you!", True, True),
        ("🎉🎉", True, True),
        ("ok?", False, True),
        ("shh", False, False),
        ("好的", True, True),
        ("别说了", False, False),
        ("@sol_bot remind me at 9", False, True),
        ("どこですか？", False, True),
        ("菜食です。何を作る？", False, False),
        ("I live in Porto. which river is it on?", False, False),
        ("ha" * 29 + "x", False, False),
    ],
)
def test_what_is_a_courtesy_and_what_can_wait(text, courtesy, waits):
    assert (is_courtesy(text), only_asks(text)) == (courtesy, waits)


@pytest.mark.long
def test_the_recorded_day_fits_the_benchmarks_script_and_a_stretch_of_it():
    day = the_day()
    unasked = sum(each.label in ("open_question", "breaks_a_rule") for each in day)
    assert (len(day), 3 * sum(each.is_for_sol for each in day)) == (MESSAGES, MESSAGES)
    assert A_DAY["chat"].calls == MESSAGES // 3 + unasked
    use = play(stretch := day[:22], until=stretch[-1].at + 2 * HOUR).use
    for job in ("judge", "facts"):
        recorded, counted = (each[job].input_tokens / each[job].calls for each in (A_DAY, use))
        assert counted * 0.8 < recorded < counted * 1.5, job  # The morning has less to show a model.
    overheard = sum(not each.is_for_sol for each in stretch)
    assert use["judge"].calls / overheard == pytest.approx(A_DAY["judge"].calls / (MESSAGES * 2 / 3), rel=0.25)


@pytest.mark.long
@pytest.mark.parametrize("channel", ["slack"])
def test_on_slack_a_remark_that_waited_is_answered_in_its_own_thread(team):
    talk(team, (ANA, "quiet day"), (BO, "going straight to production"))
    assert team.replies() == []
    team.settle()
    [answer] = team.chat.slack.sent()
    assert answer.thread_ts == team.chat.slack.history(answer.channel)[1].ts


@pytest.mark.long
def test_a_remark_that_touches_a_rule_is_judged_alone_and_at_once(team):
    team.call(ANA, "add_record", {"kind": "decision", "text": "Nothing reaches production untested."}, ROOM)
    talk(team, (ANA, "quiet day"), (CY, "very"), (BO, "going straight to production"))
    assert judged(team) == [["quiet day"], ["going straight to production"]]


@pytest.mark.long
def test_a_fact_that_still_waits_is_not_said_to_be_unknown_when_it_is_to_be_forgotten(team):
    team.dm(ANA, "as a diver, where to go?")
    assert "ask again in a minute" in team.call(ANA, "forget", {"which": "diver"})
    assert team.call(ANA, "forget", {"which": "diver"}).startswith("removed fact")
