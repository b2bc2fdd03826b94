"""An answer loses a word that is taken back, though its prompt had only what a model had made of the message."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count

import pytest

from sol.aws import kinds
from sol.aws.table import Key
from sol.domain.clock import DAY, HOUR
from tests.support.provider import RECORDS, Calls
from tests.support.team import ANA, BO, CY, FORUM, ROOM, Killed
from tests.test_retraction import holding, retract, team  # noqa: F401

pytestmark = pytest.mark.long

CODE = "the code is zebrafish"
NO_FACTS = {"episode": "they talked", "facts": []}


def decide(team, text, sources, replaces=()):  # noqa: F811
    """Have the lines that are waiting read, as one decision."""
    team.provider.always(RECORDS, {"records": []})
    team.provider.script(
        RECORDS, {"records": [{"kind": "decision", "text": text, "sources": sources, "replaces": list(replaces)}]}
    )
    team.advance(HOUR)
    team.stack.invoke("reset", {"timer": "resets"})
    team.settle()
    assert "record" in holding(team, text)


def repeat(team, person, question="hello", chat=None, **options):  # noqa: F811
    team.provider.script("small", NO_FACTS)
    team.provider.script("big", "mind the zebrafish")
    team.ask(person, question, chat, **options)
    assert ("zebrafish" in team.prompts()[-1], CODE in team.prompts()[-1]) == (True, False)


def is_gone(team):  # noqa: F811
    return ("mind the [removed]" in team.stored("archive"), holding(team, "zebrafish")) == (True, set())


@pytest.mark.parametrize("way", ["forget", "edit"])
def test_from_a_record_that_cites_many_lines(team, way):  # noqa: F811
    said = team.say(BO, ROOM, CODE)
    for number in range(7):
        team.say(CY, ROOM, f"we agreed on point {number}")
    decide(team, "Never share zebrafish", list(range(1, 9)))
    repeat(team, ANA)
    retract(team, way, said)
    assert is_gone(team)


def test_from_a_fact_and_a_record_that_name_different_people(team):  # noqa: F811
    said = team.say(BO, ROOM, f"@sol_bot {CODE}")
    team.say(CY, ROOM, "we agreed on that")
    decide(team, "Never share zebrafish", [1, 2, 3])
    repeat(team, BO)
    assert "about zebrafish" in team.prompts()[-1]
    retract(team, "edit", said)
    assert is_gone(team)


@pytest.mark.parametrize("way", ["erase", "forget", "edit"])
def test_from_answers_to_two_people(team, way):  # noqa: F811
    team.telegram.join(FORUM, CY)
    said = team.say(BO, FORUM, CODE)
    topic = team.telegram.add_topic(FORUM, "Doors")
    for person in (ANA, CY):
        team.provider.script("big", "it is zebrafish")
        team.provider.script("small", NO_FACTS)
        team.ask(person, "which code?", FORUM, thread=topic)
    for person in (ANA, CY, ANA):
        team.say(person, FORUM, "good morning", thread=topic)
    repeat(team, ANA, chat=FORUM, thread=topic)
    retract(team, way, said)
    assert is_gone(team)


def test_from_a_fact_that_had_borrowed_it(team):  # noqa: F811
    said = team.say(BO, ROOM, f"@sol_bot {CODE}")
    facts = [{"message": 1, "category": "fact", "text": "eats lunch with zebrafish"}]
    team.provider.script("small", {"episode": "they talked", "facts": facts})
    team.say(BO, ROOM, "@sol_bot lunch?")
    for item in team.stack.cloud.read_table("archive"):
        if item.get("text") == "about zebrafish":
            team.stack.operator.table("archive").delete(Key.of(item))
    repeat(team, BO)
    retract(team, "edit", said)
    assert is_gone(team)


def test_from_the_record_that_a_recalled_one_has_replaced(team):  # noqa: F811
    said = team.say(BO, ROOM, f"we agreed: {CODE}")
    decide(team, "Lunch with zebrafish", [1])
    team.say(CY, ROOM, "we agreed to eat at noon")
    decide(team, "Lunch at noon", [1], ["R1"])
    repeat(team, ANA, "when is lunch?")
    retract(team, "edit", said)
    assert is_gone(team)


def test_from_a_fact_that_an_edit_had_not_reached_yet(team):  # noqa: F811
    said = team.say(BO, ROOM, f"@sol_bot {CODE}")

    def overtake(function, operation, params):
        if function == "remember" and operation == "Query" and kinds.FACT.partition(ROOM) in str(params):
            team.faults.clear()
            team.advance(1)
            team.provider.script("big", "mind the zebrafish")
            with ThreadPoolExecutor(1) as elsewhere:
                elsewhere.submit(team.meanwhile, lambda: team.telegram.dm(BO, "sol_bot", "hello")).result()

    team.faults.append(overtake)
    retract(team, "edit", said)
    assert is_gone(team)


def test_from_a_record_that_was_blanked_while_the_model_wrote(team):  # noqa: F811
    said = team.say(BO, ROOM, f"we agreed: {CODE}")
    decide(team, "Never share zebrafish", [1])
    team.provider.always(RECORDS, {"records": [{"kind": "decision", "text": "Never share it", "sources": [1]}]})
    team.telegram.edit(said, "we agreed: never share it")
    team.deliver()
    team.break_aws("remember", "Query", code="ThrottlingException", times=100, when=lambda each: "fact#" in str(each))
    team.work()
    team.advance(1)

    def follow_the_edit_meanwhile(_):
        team.faults.clear()
        team.meanwhile(lambda: team.advance(2))
        return "mind the zebrafish"

    team.provider.script("big", follow_the_edit_meanwhile)
    team.dm(ANA, "hello")
    assert ("zebrafish" in team.prompts()[-1], is_gone(team)) == (True, True)


@pytest.mark.parametrize("way", ["erase", "forget", "edit"])
def test_from_a_digest(team, way, monkeypatch):  # noqa: F811
    monkeypatch.setattr("sol.features.team.digests.MIN_LINES", 1)
    monkeypatch.setattr("sol.features.team.read_history.PAGE_CHARS", 1000)
    team.provider.always(RECORDS, {"records": []})
    said = team.say(BO, ROOM, CODE)
    team.say(CY, ROOM, "and so on " * 100)
    team.advance(DAY)
    team.stack.invoke("reset", {"timer": "resets"})
    team.settle()
    team.provider.script("big", Calls(("read_history", {"digests": True})))
    repeat(team, ANA, "sum up last week")
    team.erase(CY)
    assert "mind the zebrafish" in team.stored("archive")
    retract(team, way, said)
    assert is_gone(team)


def texts(team, kind):  # noqa: F811
    return [item["text"] for item in team.stack.cloud.read_table("archive") if kind.holds(Key.of(item))]


def learn(team, text, replaces=(), episode="they talked"):  # noqa: F811
    facts = [{"message": 1, "category": "fact", "text": text, "replaces": list(replaces)}]
    team.provider.always("small", {"episode": episode, "facts": facts})


def test_a_fact_keeps_the_wording_of_the_one_that_it_replaces_but_not_its_words(team):  # noqa: F811
    learn(team, "resides in Berlin")
    said = team.dm(BO, "my hmoe is Berlin")
    team.chat.edit(said, "my home is Berlin")
    team.settle()
    learn(team, "resides in Paris", ["F1"], episode="Bo left Berlin")
    team.dm(BO, "my home is Paris")
    assert texts(team, kinds.FACT) == ["resides in Paris"]
    team.advance(5)
    team.provider.always("small", NO_FACTS)
    team.chat.edit(said, "my home is private")
    team.settle()
    assert ("Bo left [removed]" in texts(team, kinds.EPISODE), holding(team, "Berlin")) == (True, set())


@pytest.mark.parametrize("way", ["erase", "forget"])
def test_a_word_stays_while_someone_elses_fact_in_another_room_holds_it(team, way):  # noqa: F811
    learn(team, "lives in Lisbon")
    team.dm(ANA, "I live in Lisbon")
    team.provider.always("small", NO_FACTS)
    team.command(ANA, "/new")
    said = team.say(BO, ROOM, "we agreed: the offsite is in Lisbon")
    decide(team, "Offsite in Lisbon", [1])
    team.provider.script("big", Calls(("remember", {"text": "her home: Lisbon"})), "your home is Lisbon")
    team.dm(ANA, "remember my home")
    shown = [each in team.prompts()[-1] for each in ("lives in Lisbon", "Offsite in Lisbon", "I live in Lisbon")]
    assert shown == [True, True, False]
    retract(team, way, said)
    assert (texts(team, kinds.NOTE), team.transcript(ANA)[-1].text) == (["her home: Lisbon"], "your home is Lisbon")


@pytest.mark.parametrize("way", ["erase", "edit"])
def test_from_a_long_chain_of_answers_though_no_worker_lives_to_its_end(team, way):  # noqa: F811
    said = team.say(BO, ROOM, CODE)
    team.provider.always("small", NO_FACTS)
    team.provider.always("big", "mind the zebrafish")
    for question in ("which code?", *["good morning", "hello"] * 25):
        team.advance(20)
        team.dm(ANA, question)
    calls = count(1)

    def die_now_and_then(function, *_):
        if function == "remember" and next(calls) % 120 == 0:
            raise Killed

    team.dm(BO, "/erase")
    team.faults.append(die_now_and_then)
    team.chat.dm(BO, "sol_bot", "/erase confirm") if way == "erase" else team.chat.edit(said, "the code is secret")
    for _ in range(40):
        with suppress(Killed):
            team.deliver()
            team.work()
        team.advance(400)
    assert (is_gone(team), team.replies(BO)[-1].startswith("erased:")) == (True, way == "erase")
