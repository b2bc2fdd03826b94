"""Backups of a made-up team, from one stack to another."""

import gzip
import json
import shutil
import stat
from contextlib import closing
from pathlib import Path

import pytest
from botocore.exceptions import ClientError

from sol.app.instance import Instance
from sol.aws.errors import StorageError
from sol.domain.clock import HOUR
from sol.domain.errors import OperatorError
from sol.features.schedules.store import Schedules
from sol.search.indexer import Indexer
from sol_cli.backups.contents import Collector
from sol_cli.backups.file import write_backup
from sol_cli.backups.restoring import Restorer
from sol_cli.backups.staging import Staged
from tests.support.operator import run_here
from tests.support.team import ANA, BO, CY, ROOM

VERSION_1 = Path(__file__).parent / "samples" / "backup-v1.gz"
"""Made by `live` below. It stays as it is: every later Sol must open it."""


def live(team):
    team.say(ANA, ROOM, "the staging database lives on port 6543")
    team.command(ANA, "/new", ROOM)
    team.command(ANA, "/remember we deploy on Tuesdays 🚀", ROOM)
    team.learn("Bo keeps a tortoise called Zeno")
    team.dm(BO, "my tortoise is called Zeno")
    team.call(BO, "set_timezone", {"timezone": "Europe/Lisbon"})
    team.call(BO, "schedule", {"text": "feed Zeno", "cron": "0 * * * *", "kind": "reminder"})
    team.command(ANA, f"/remove {CY}")
    team.command(ANA, "/quiet 2h", ROOM)


def back_up(team, path):
    write_backup(path, Collector(team.stack.operator).rows(), team.clock(), "archive")
    return path


def restore(team, path, mode=None):
    with closing(Staged(path)) as backup:
        outcome = Restorer(team.stack.operator, backup).restore(mode, lambda _: None)
    with team.stack.operator.closing:
        Instance(team.stack.operator).run(lambda app: app.get(Indexer).rebuild(lambda _: None))
    return outcome


def archive(team):
    """Without the marks of how far the index of authors is known to be complete, which a restore moves."""
    return [item for item in team.stack.cloud.read_table("archive") if item["pk"] != "authors"]


def next_hour(team):
    before = len(team.replies())
    team.advance(HOUR)
    team.settle(within=600)
    return team.replies()[before:]


@pytest.mark.long
def test_another_stack_goes_on_where_the_backup_left_off(make_team, tmp_path):
    source, target = make_team(), make_team()
    live(source)
    path = back_up(source, tmp_path / "backup")
    restore(target, path)
    assert archive(target) == archive(source)
    assert not any(secret in gzip.decompress(path.read_bytes()) for secret in (b"sol-token", b"acme-key"))

    # This simulator counts its message ids from the start again, as a new bot does.
    target.advance(source.clock.now - target.clock.now + 60)
    assert target.command(ANA, "/usage") == source.command(ANA, "/usage")
    target.say(BO, ROOM, "sol, are you there?")
    assert target.replies(ROOM) == []
    prompt = target.ask(BO, "which port does staging use?")
    assert all(each in prompt for each in ("6543", "Tuesdays", "keeps a tortoise"))
    assert "only talk to my team" in target.command(CY, "hello")
    assert next_hour(target) == ["reminder: feed Zeno"]


@pytest.mark.long
def test_other_data_is_neither_overwritten_nor_mixed_into_unless_asked(make_team, tmp_path):
    target = make_team()
    target.dm(BO, "just trying this out")
    target.call(BO, "schedule", {"text": "stretch", "cron": "0 * * * *", "kind": "reminder"})
    before = archive(target)
    with pytest.raises(OperatorError, match="Nothing was written"):
        restore(target, VERSION_1)
    assert archive(target) == before

    assert restore(target, VERSION_1, "merge").kept
    assert all(item in archive(target) for item in before)
    assert "6543" in target.stored("archive")

    assert restore(target, VERSION_1, "replace").deleted
    assert "just trying" not in target.stored("archive")
    assert next_hour(target) == ["reminder: feed Zeno"]


def test_a_second_restore_does_not_bring_back_what_was_erased_since(team):
    restore(team, VERSION_1)
    team.advance(120)
    team.command(BO, "/erase")
    team.command(BO, "/erase confirm")
    assert restore(team, VERSION_1) is None
    assert "Zeno" not in team.stored("archive")


@pytest.mark.parametrize("operation", ["dynamodb.BatchWriteItem", "scheduler.CreateSchedule"])
def test_an_interrupted_restore_resumes_though_sol_has_talked_since(team, operation):
    def fail(**_):
        raise ClientError({"Error": {"Code": "InternalServerError"}}, operation)

    team.telegram.add_dm(BO, "sol_bot")
    events = team.stack.operator.client(operation.partition(".")[0]).meta.events
    events.register(f"before-call.{operation}", fail)
    with pytest.raises(StorageError):
        restore(team, VERSION_1)
    events.unregister(f"before-call.{operation}", fail)
    team.advance(120)
    team.dm(ANA, "said in between")
    restore(team, VERSION_1)
    assert all(words in team.stored("archive") for words in ("said in between", "6543"))
    assert next_hour(team) == ["(late: this was due on Mon 2026-03-02 13:00 (Europe/Lisbon))\n\nreminder: feed Zeno"]


def test_going_back_to_a_backup_lets_no_removed_person_back_in(team, tmp_path):
    team.call(BO, "schedule", {"text": "feed Zeno", "cron": "0 * * * *", "kind": "reminder"}, ROOM)
    path = back_up(team, tmp_path / "backup")
    team.command(ANA, f"/remove {BO}")
    restore(team, path, "replace")
    assert next_hour(team) == []
    assert "i only talk to my team" in team.command(BO, "hello")


@pytest.mark.long
def test_a_paused_schedule_stays_paused_and_a_missed_one_runs_late(make_team, tmp_path):
    source, target = make_team(), make_team()
    source.call(BO, "schedule", {"text": "stretch", "cron": "0 * * * *", "kind": "reminder"})
    schedules = source.stack.stores.get(Schedules)
    schedules.pause(*schedules.of(BO))
    source.call(BO, "schedule", {"text": "call the vet", "at": "2026-03-02T12:30:00"})
    target.telegram.add_dm(BO, "sol_bot")
    target.advance(HOUR)
    assert restore(target, back_up(source, tmp_path / "backup")).overdue == 1
    assert next_hour(target) == ["(late: this was due on Mon 2026-03-02 12:30 (UTC))\n\nreminder: call the vet"]


@pytest.mark.parametrize("zone", ["UTC", "Asia/Tokyo"])
def test_an_overdue_reminder_is_set_a_minute_ahead_and_says_when_it_was_due(make_team, tmp_path, zone):
    source, target = make_team(timezone=zone), make_team()
    source.call(BO, "schedule", {"text": "call the vet", "at": "2026-03-02T12:30:00Z"})
    (schedule,) = source.stack.stores.get(Schedules).of(BO)
    target.telegram.add_dm(BO, "sol_bot")
    target.advance(HOUR)
    restore(target, back_up(source, tmp_path / "backup"))
    timer = target.stack.operator.client("scheduler").get_schedule(Name=schedule.id, GroupName="schedules")
    assert timer["ScheduleExpression"].startswith(f"at({schedule.local(target.clock.now + 60):%Y-%m-%dT%H:%M}")
    target.settle()
    assert target.replies() == []
    target.advance(61)
    target.settle()
    assert target.replies() == [f"(late: this was due on {schedule.moment(schedule.at)})\n\nreminder: call the vet"]


@pytest.mark.parametrize(
    ("typed", "flags", "asked", "replaced"),
    [("n\n", [], True, False), ("y\n", [], True, True), ("", ["--yes"], False, True), (None, [], False, True)],
)
def test_replacing_asks_first_only_in_a_terminal(team, shell, typed, flags, asked, replaced):
    team.dm(BO, "said after the backup")
    shell.write("sol.toml", '[models]\nembed = "none"')
    shell.environment["SOL_DATA"] = str(team.folder)
    result = run_here(shell, "restore", VERSION_1, "--replace", *flags, typed=typed)
    assert ("Replace the data of this machine" in result.stderr, result.returncode == 0) == (asked, replaced)
    assert ("6543" in team.stored("archive"), "said after" in team.stored("archive")) == (replaced, not replaced)


def repacked(change):
    return lambda packed: gzip.compress(change(gzip.decompress(packed)))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda packed: b"", "not a Sol backup"),
        (gzip.decompress, "not a Sol backup"),
        (lambda packed: gzip.compress(b"[1]\n"), "not a Sol backup"),
        (lambda packed: packed + packed, "has changed"),
        (repacked(lambda text: text.replace(b"6543", b"6544")), "has changed"),
        (repacked(lambda text: text.replace(b'"pk":{"S"', b'"pk":{"?"')), "has changed"),
        (repacked(lambda text: text[: text.rindex(b'{"sha256"')]), "cut short"),
        (repacked(lambda text: text.replace(b'"v":1', b'"v":3')), "newer Sol"),
        (repacked(lambda text: text.replace(b'"v":{"N":"1"}', b'"v":{"N":"2"}')), "newer Sol"),
    ],
)
def test_a_file_that_is_not_an_intact_backup_is_refused_with_its_cause(tmp_path, spoil, message):
    (path := tmp_path / "backup").write_bytes(spoil(VERSION_1.read_bytes()))
    with pytest.raises(OperatorError, match=message):
        Staged(path)


def test_no_cut_and_no_flipped_bit_passes(tmp_path):
    packed, path = VERSION_1.read_bytes(), tmp_path / "backup"
    # The first ten bytes are gzip's header, whose time stamp is no part of the data.
    for at in (*range(10, len(packed), 37), *range(len(packed) - 8, len(packed))):
        for spoilt in (packed[:at], packed[:at] + bytes([packed[at] ^ 1]) + packed[at + 1 :]):
            path.write_bytes(spoilt)
            with pytest.raises(OperatorError):
                Staged(path)


def test_a_backup_that_fails_leaves_the_earlier_one(tmp_path):
    def rows():
        yield "archive", {"pk": {"S": "audit"}, "sk": {"S": "1"}}
        raise OSError

    path = Path(shutil.copy(VERSION_1, tmp_path))
    with pytest.raises(OSError, match=r"^$"):
        write_backup(path, rows(), 0, "archive")
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], VERSION_1.read_bytes())


@pytest.mark.slow
def test_the_commands_carry_a_version_1_backup_through_two_empty_folders(shell):
    shell.write("sol.toml", '[models]\nembed = "none"')
    (shell.folder / "cut.gz").write_bytes(VERSION_1.read_bytes()[:-1])
    refused = shell.run("restore", "cut.gz")
    assert (refused.returncode, "cut short" in refused.stderr) == (1, True)
    assert not (shell.folder / "data").exists()

    restored = shell.run("restore", VERSION_1)
    assert "1 note, 1 schedule" in restored.stdout, restored.stderr
    assert f"under access.chats: {ROOM}." in restored.stderr
    assert shell.run("backup", "again.gz").returncode == 0
    assert stat.S_IMODE((shell.folder / "again.gz").stat().st_mode) == 0o600

    shutil.rmtree(shell.folder / "data")
    assert "there is no data here" in shell.run("backup", "again.gz").stderr
    shell.environment["SOL_DATA"] = str(shell.folder / "empty")
    assert "a backup of other data" in shell.run("backup", "again.gz").stderr
    assert shell.run("restore", "again.gz").returncode == 0
    (found,) = json.loads(shell.run("search", "staging port", "--json", "--limit", 1).stdout)
    assert found["text"] == "the staging database lives on port 6543"
