"""Erasure and /catchup find a person's lines in the index of authors, however those lines were stored."""

from dataclasses import replace

import pytest
from boto3.dynamodb.conditions import Attr

from sol.aws import keys, kinds
from sol.aws.table import ConditionFailed, guarded_by
from sol.conversation.authors import Authors
from sol.conversation.directory import Directory
from sol.conversation.transcript import PER_SECOND, Line, Transcript
from sol.domain.clock import DAY
from sol.domain.ids import Conversation
from sol.domain.messages import MessageRef, Speaker
from sol.search.embedded import engine
from sol.search.engines import open_engine
from sol.search.entries import draft_line
from tests.support.team import ANA, BO, CY, FORUM, ROOM, Killed
from tests.test_backup import VERSION_1, back_up, restore
from tests.test_import import SOL_BOT, chat, load, message

pytestmark = pytest.mark.long

HERE = Conversation(ROOM)


def archive(team):
    return team.stack.operator.table("archive")


def line(number, person, text, **more):
    at = 1_700_000_000 + number
    return Line(HERE, Speaker("Someone", person), at, text, ROOM, number, seq=at * PER_SECOND, **more)


def store_as_earlier_releases_did(team, lines):
    Directory(archive(team)).register(HERE, "Team")
    archive(team).write_many({each.key: each.fields() for each in lines})
    open_engine(team.stack.operator).write([draft_line(each, []).entry for each in lines])


def run_timer(team):
    team.stack.invoke("reset", {"timer": "resets"})
    team.settle()


def lines_read(team, action):
    """How many lines the handlers get from the table meanwhile."""
    count = []

    def note(parsed, **_):
        items = [*parsed.get("Items", ()), *parsed.get("Responses", {}).get("archive", ())]
        count.extend(item for item in items if item["pk"]["S"].startswith("line#"))

    for runtime in team.stack.runtimes.values():
        runtime.client("dynamodb").meta.events.register("after-call", note)
    action()
    return len(count)


def entries(team, person):
    return list(archive(team).query(kinds.AUTHOR.partition(person)))


def test_the_timer_builds_the_index_and_then_neither_command_reads_what_others_wrote(team, monkeypatch):
    monkeypatch.setattr("sol.privacy.erasure.COMPARED_WITH", 10)
    lines = [line(number, ANA, "axolotl") for number in range(1, 701)]
    lines[100] = line(101, BO, "zebrafish")
    store_as_earlier_releases_did(team, lines)
    run_timer(team)
    assert lines_read(team, lambda: team.command(CY, "/catchup", ROOM)) == 0
    assert lines_read(team, lambda: team.erase(BO)) < 250
    assert [each.text for each in team.transcript(ROOM)] == ["axolotl"] * 699
    assert (lines[100].key in set(open_engine(team.stack.operator).keys(ROOM)), entries(team, BO)) == (False, [])


@pytest.mark.parametrize("migrated", [False, True])
def test_an_old_archive_is_erased_from_in_full_with_answers_that_name_no_asker(team, monkeypatch, migrated):
    monkeypatch.setattr("sol.conversation.authors.PAGE", 2)
    monkeypatch.setattr("sol.privacy.erasure.PAGE", 2)
    monkeypatch.setattr("sol.privacy.erasure.PAGE_SECONDS", 10**6)  # So that each page takes an invocation.
    monkeypatch.setattr("sol.privacy.author_upkeep.PAGE_SECONDS", 10**6)
    question, deleted = line(1, BO, "zebrafish?"), line(9, BO, "deleted, but left in the search index")
    answer = line(4, SOL_BOT, "zebrafish!", persona="sol", reply_to=question.seq)
    others = [line(2, ANA, "a"), line(3, ANA, "b", reply_to=question.seq), line(5, ANA, "c"), line(6, ANA, "d")]
    teammate = line(7, 7002, "zebrafish, indeed", persona="echo", reply_to=answer.seq)
    store_as_earlier_releases_did(team, [question, answer, teammate, deleted, *others])
    archive(team).delete(deleted.key)
    if migrated:
        team.break_aws("remember", "BatchWriteItem", when=lambda params: "archive" in params["RequestItems"])
        run_timer(team)
        assert Authors(archive(team)).mark(HERE).upto == teammate.seq
    team.erase(BO)
    assert team.transcript(ROOM) == others
    assert sorted(open_engine(team.stack.operator).keys(ROOM)) == [each.key for each in others]


def test_lines_that_an_earlier_release_stored_after_a_rollback_are_erased_too(team):
    said = team.say(ANA, ROOM, "hello")
    run_timer(team)
    store_as_earlier_releases_did(team, [replace(line(1, BO, "zebrafish"), seq=(said.date + 5) * PER_SECOND)])
    team.erase(BO)
    assert "zebrafish" not in team.stored("archive")


def test_a_retry_that_stores_its_line_behind_the_mark_enters_it(team):
    transcript, late = Transcript(archive(team)), replace(line(1, BO, "zebrafish"), seq=0)
    parts = [MessageRef("1", 98), MessageRef("1", 99)]  # A line of one part is stored together with its reference.

    def die(params, **_):
        raise Killed

    events = team.stack.operator.client("dynamodb").meta.events
    events.register("before-parameter-build.dynamodb.TransactWriteItems", die)
    with pytest.raises(Killed):
        transcript.append(late, parts, after=0)
    events.unregister("before-parameter-build.dynamodb.TransactWriteItems", die)
    team.say(ANA, ROOM, "hello")
    run_timer(team)
    stored = [transcript.append(late, parts, after=transcript.last_seq(HERE)) for _ in range(2)]
    assert stored[0] == stored[1] == team.transcript(ROOM)[0]
    assert stored[0].seq < Authors(archive(team)).mark(HERE).upto
    team.erase(BO)
    assert "zebrafish" not in team.stored("archive")


def test_a_guard_that_refuses_a_line_leaves_neither_it_nor_an_entry(team):
    refusal = team.stack.operator.table("work").checking(keys.ERASURES, Attr("pk").exists())
    with pytest.raises(ConditionFailed), guarded_by(refusal):
        Transcript(archive(team)).append(line(1, BO, "zebrafish"), [MessageRef("1", 99)], after=0)
    assert (team.transcript(ROOM), entries(team, BO)) == ([], [])


def test_an_import_and_a_restore_enter_the_lines_that_they_put_behind_the_mark(make_team, tmp_path):
    source, team = make_team(), make_team(first_id=1000)
    source.say(ANA, FORUM, "zebrafish in a backup")
    team.advance(DAY)
    for room in (ROOM, FORUM):
        team.say(BO, room, "axolotl")
    run_timer(team)
    load(team, chat([message(501, "zebrafish?"), message(502, "zebrafish!", SOL_BOT, reply_to_message_id=501)]))
    restore(team, back_up(source, tmp_path / "backup"), "merge")
    restore(team, VERSION_1, "merge")
    assert (len(team.transcript(ROOM)), len(team.transcript(FORUM))) == (4, 2)
    team.erase(ANA)
    assert [each.text for room in (ROOM, FORUM) for each in team.transcript(room)] == ["axolotl"] * 2


def test_the_entry_of_a_deleted_line_clears_the_search_index_and_takes_nobody_elses_line(team):
    team.command(BO, "/forget", ROOM, reply_to=team.say(BO, ROOM, "forgotten"))
    team.advance(5)
    team.say(BO, ROOM, "zebrafish")
    team.advance(5)
    team.say(BO, ROOM, "its number is given out again")
    orphan, reused = team.transcript(ROOM)
    Transcript(archive(team)).erase([orphan.key])  # As if a worker died before its index job.
    archive(team).put(reused.key, replace(reused, speaker=Speaker("Ana", ANA)).fields())
    team.erase(BO)
    assert list(open_engine(team.stack.operator).keys(ROOM)) == [each.key for each in team.transcript(ROOM)] != []
    assert [item["sk"] for item in entries(team, BO)] == [keys.author_entry(BO, HERE, orphan.seq).sk]


def test_an_erasure_rewrites_the_search_index_once_however_many_jobs_it_has(team, monkeypatch):
    monkeypatch.setattr("sol.jobs.queue.KEYS_PER_JOB", 2)
    monkeypatch.setattr("sol.jobs.indexing.KEYS_PER_JOB", 2)
    monkeypatch.setattr("sol.search.indexer._BATCH", 4)
    store_as_earlier_releases_did(team, [line(n, ANA if n % 5 else BO, "words") for n in range(1, 101)])
    written, write_segment = [], engine.write_segment
    monkeypatch.setattr(engine, "write_segment", lambda some, to: (written.append(len(some)), write_segment(some, to)))
    team.erase(BO)
    assert written == [80]
