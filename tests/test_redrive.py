"""What was given up gets its answer once the cause is mended, and gets it once."""

import re
import time
from contextlib import closing, nullcontext
from itertools import count

import pytest

from sol.aws.table import Key
from sol.inbox.worker import FAILED_NOTICE
from sol_cli.dead_letters import Drained, drain, enqueue_revived, failed, revive
from sol_cli.local.pollers import Pollers
from sol_cli.simulator import Fault
from sol_infra import topology
from tests.support.kratos import TOKEN, FakeKratos
from tests.support.operator import run_here
from tests.support.processes import eventually
from tests.support.provider import Status
from tests.support.team import ANA, BO, ROOM, Killed, stores_a_line


def redrive(team):
    """What Sol says after it."""
    before, operator = len(team.replies()), team.stack.operator
    revive(operator)
    drain(operator, 0)
    enqueue_revived(operator)
    team.settle()
    assert team.stack.backlog("memory-dead") + team.dead_letters == len(list(failed(operator)))
    return team.replies()[before:]


def fail(team, text, person=ANA):
    team.provider.script("big", Status(401))
    team.dm(person, text)
    assert "API key" in team.replies()[-1]
    team.advance(3600)


@pytest.mark.long
def test_a_failed_question_is_answered_once_and_archived_once(team):
    team.start_outage()
    team.dm(ANA, "which port?")
    team.provider.always("big", "ok")
    team.advance(600)
    team.dm(ANA, "never mind")
    team.dm(ANA, "/stop")
    assert team.replies()[1] == FAILED_NOTICE
    team.provider.script("big", "6543")
    assert (redrive(team), redrive(team)) == (["6543"], [])
    assert team.telegram.sent()[-1].reply_to.text == "which port?"
    assert team.prompts()[-1].endswith("which port?")
    assert [line.text for line in team.transcript(ANA)] == ["which port?", "never mind", "ok", "6543"]
    assert "which port" not in team.stored("work")


@pytest.mark.long
def test_what_fails_again_is_a_dead_letter_again(team):
    fail(team, "hello")
    team.provider.script("big", Status(401))
    (notice,) = redrive(team)
    assert ("API key" in notice, team.dead_letters) == (True, 1)
    team.advance(3600)
    assert redrive(team) == ["ok"]


@pytest.mark.long
def test_a_write_that_was_done_before_the_failure_is_not_repeated(make_team):
    with closing(FakeKratos()) as kratos:
        team = make_team(tools={"kratos": kratos.settings}, secrets={"kratos": TOKEN})
        team.call(ANA, "kratos_create", {"email": "dee@example.com"})
        team.provider.script("big", "created Dee")
        team.telegram.fail("sendMessage", Fault.drop_before_accepting(), times=2)
        team.press(ANA)
        assert (team.dead_letters, len(kratos.writes)) == (1, 1)
        assert ([text.split("\n")[0] for text in redrive(team)], len(kratos.writes)) == (["created Dee"], 1)


def test_an_answer_that_did_arrive_is_not_sent_again(team):
    team.break_aws(
        "turn", "TransactWriteItems", times=99, when=lambda params: stores_a_line(params) and "an answer" in str(params)
    )
    team.provider.script("big", "an answer")
    team.dm(ANA, "hello")
    team.faults.clear()
    assert (team.dead_letters, redrive(team)) == (1, [])
    assert [line.text for line in team.transcript(ANA)] == ["hello", "an answer"]


def test_what_was_erased_stays_erased(team):
    fail(team, "my secret", BO)
    team.command(BO, "/erase")
    team.command(BO, "/erase confirm")
    assert redrive(team) == []
    assert "my secret" not in team.stored("archive") + team.stored("work")


@pytest.mark.long
def test_someone_elses_erasure_makes_no_replay_repeat_itself_and_spares_a_turn_that_did_nothing(team):
    team.break_aws(
        "turn", "TransactWriteItems", times=99, when=lambda each: "author#" in str(each) and "an answer" in str(each)
    )
    team.provider.script("big", "an answer", Status(401))
    team.say(ANA, ROOM, "@sol_bot hello")
    team.say(ANA, ROOM, "@sol_bot which port?")
    team.faults.clear()
    assert team.dead_letters == 2
    team.command(BO, "/erase")
    team.command(BO, "/erase confirm")
    team.provider.script("big", "6543")
    assert redrive(team) == ["6543"]


def test_a_failed_erasure_is_named_and_not_counted_as_queued(team):
    team.break_aws("remember", "Query", times=99, when=lambda params: "schedule#" in str(params))
    team.command(BO, "/erase")
    team.telegram.dm(BO, "sol_bot", "/erase confirm")
    team.settle(within=2000)
    assert drain(team.stack.operator, 0) == Drained(returned=0, half_erased={BO})


@pytest.mark.long
def test_a_fact_that_could_not_be_drawn_is_drawn(team):
    team.provider.script("small", *[Status(503)] * 6)
    team.telegram.dm(ANA, "sol_bot", "I drink oolong")
    team.settle(within=1000)
    assert team.stack.backlog("memory-dead") == 1
    team.learn("Ana drinks oolong")
    assert redrive(team) == []
    assert "Ana drinks oolong" in team.command(ANA, "/memory")


def let_sqs_give_up(team, queue):
    sqs, resource = team.stack.operator.client("sqs"), team.stack.operator.resource
    (message,) = sqs.receive_message(QueueUrl=resource(queue))["Messages"]
    ids = {"MessageGroupId": f"{ANA}:0:sol", "MessageDeduplicationId": "moved"}
    sqs.send_message(QueueUrl=resource(f"{queue}-dead"), MessageBody=message["Body"], **ids)
    sqs.delete_message(QueueUrl=resource(queue), ReceiptHandle=message["ReceiptHandle"])


def test_a_letter_that_sqs_gave_up_goes_back_as_it_is(team):
    team.telegram.dm(ANA, "sol_bot", "hello")
    team.deliver()
    let_sqs_give_up(team, "turns")
    assert redrive(team) == ["ok"]


@pytest.mark.long
def test_an_interruption_at_any_call_loses_nothing(team):
    calls_left = [-1]

    def die(**_):
        calls_left[0] -= 1
        if calls_left[0] == -1:
            raise Killed

    for service in ("dynamodb", "sqs"):
        team.stack.operator.client(service).meta.events.register("before-call", die)
    for step in count():
        fail(team, f"question {step}")
        calls_left[0] = step
        try:
            revive(team.stack.operator), drain(team.stack.operator, 0), enqueue_revived(team.stack.operator)
        except Killed:
            team.advance(60)
        finished, calls_left[0] = calls_left[0] >= 0, -1
        assert redrive(team) == ["ok"], step
        if finished:
            break
    assert step > 8


@pytest.mark.slow
def test_the_command_reaches_a_sol_that_runs_in_another_process(team, shell):
    team.provider.script("big", Status(401))
    team.say(BO, ROOM, "@sol_bot hello")
    work = team.stack.operator.table("work")
    for item in failed(team.stack.operator):
        work.update(Key.of(item), {"expires": 2**33})  # The command reads the real clock.
    team.advance(3600)
    shell.environment["SOL_DATA"] = str(team.folder)
    with Pollers(team.stack, 1, lambda _: True) as pollers:
        assert shell.run("redrive").stdout.startswith("Queued 1 message again")
        eventually(lambda: team.replies()[-1] == "ok")
        pollers.wait_until_idle()


@pytest.fixture
def command(team, shell, monkeypatch):
    """`sol redrive --stack`, with the team's local stack as the deployed one, so that it has the same queues."""
    monkeypatch.setattr("sol_cli.commands.redrive.opened", lambda *_, **__: nullcontext(team.stack.operator))
    monkeypatch.setattr("sol_cli.commands.redrive.WAIT_SECONDS", 0)
    return lambda *arguments, **options: run_here(shell, "redrive", "--stack", "sol", *arguments, **options)


def rows(result):
    assert result.returncode == 0, result.stderr
    return [re.split(r"  +", line) for line in result.stdout.splitlines()[1:]]


@pytest.mark.long
def test_a_listing_shows_no_words_and_changes_nothing(team, command):
    assert command("--list").stdout == "Nothing has failed.\n"
    fail(team, "my diagnosis")
    fail(team, "my salary", BO)
    before, listed = team.stored("work"), command("--list")
    assert [row[1:] for row in rows(listed)] == [
        ["message", str(ANA), "2026-03-02 12:00", "1"],
        ["message", str(BO), "2026-03-02 13:00", "1"],
    ]
    assert (command("--list").stdout, team.stored("work"), team.dead_letters) == (listed.stdout, before, 2)
    assert command().stdout == "Queued 2 messages again.\n"
    team.settle()
    assert (team.replies()[-2:], team.dead_letters) == (["ok", "ok"], 0)


@pytest.mark.long
def test_a_discarded_message_loses_its_text_and_its_letter_and_the_rest_is_replayed(team, command):
    fail(team, "keep this")
    fail(team, "drop this")
    dropped = rows(command("--list"))[1][0]
    assert "Discarded 1 item." in command("--discard", dropped.upper(), typed="y\n").stdout
    assert ("drop this" in team.stored("work"), team.dead_letters) == (False, 1)
    assert redrive(team) == ["ok"]
    assert team.telegram.sent()[-1].reply_to.text == "keep this"
    assert "steps#" not in team.stored("work")


@pytest.mark.parametrize(
    ("arguments", "typed", "why"),
    [
        (["--discard"], None, "Pass --yes"),
        (["--discard"], "n\n", "Nothing was changed"),
        (["--discard", "--yes", "12345678"], None, "Nothing waits under the id 12345678"),
        (["--discard", "--list"], None, "not both"),
        (["12345678"], None, "Ids go with --discard"),
    ],
)
def test_nothing_is_discarded_or_replayed_by_mistake(team, command, arguments, typed, why):
    fail(team, "hello")
    before, result = team.stored("work"), command(*arguments, typed=typed)
    assert (result.returncode, why in result.stderr) == (1, True)
    assert (team.stored("work"), team.dead_letters) == (before, 1)


@pytest.mark.long
def test_messages_that_failed_in_one_turn_are_discarded_together(team, command):
    team.provider.script("big", Status(401))
    for number in range(12):
        team.telegram.dm(ANA, "sol_bot", f"part {number}")
    team.settle()
    ((entry, kind, *_),) = rows(command("--list"))
    assert kind == "12 messages"
    command("--discard", entry, "--yes")
    assert (team.dead_letters, redrive(team)) == (0, [])


@pytest.mark.long
def test_discarding_all_takes_memory_jobs_and_what_sqs_gave_up(team, command):
    team.provider.script("small", *[Status(503)] * 6)
    team.telegram.dm(ANA, "sol_bot", "I drink oolong")
    team.settle(within=1000)
    team.telegram.dm(ANA, "sol_bot", "hello")
    team.deliver()
    let_sqs_give_up(team, "turns")
    team.stack.operator.queue("turns-dead").send("junk", {})
    assert sorted(row[1] for row in rows(command("--list"))) == ["facts", "message", "other"]
    assert "Discarded 3 items." in command("--discard", "--yes").stdout
    assert (team.dead_letters, team.stack.backlog("memory-dead"), redrive(team)) == (0, 0, [])


@pytest.mark.long
def test_an_erasure_that_can_still_run_is_never_discarded(team, command):
    team.dm(BO, "my secret")
    team.command(BO, "/erase")
    team.telegram.dm(BO, "sol_bot", "/erase confirm")
    team.deliver()
    (turns,) = (queue for queue in topology.QUEUES if queue.name == "turns")
    team.stack.consume(turns, team.stack.receive(turns))
    let_sqs_give_up(team, "memory")
    assert f"{BO} is still waiting for this erasure" in command("--discard", "--yes").stdout
    redrive(team)
    assert "my secret" not in team.stored("archive")


def test_the_local_data_is_listed_and_discarded_from_another_process(team, shell):
    team.clock.now = time.time()
    fail(team, "hello")
    shell.environment["SOL_DATA"] = str(team.folder)
    assert [row[1:3] for row in rows(run_here(shell, "redrive", "--list"))] == [["message", str(ANA)]]
    assert run_here(shell, "redrive", "--discard", "-y").returncode == 0
    assert run_here(shell, "redrive").stdout == "Nothing has failed.\n"
