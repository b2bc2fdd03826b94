"""Accepted means answered: once, or with one honest notice."""

from itertools import count

import pytest

from sol.aws.table import Key
from sol.channels.telegram.channel import REPEAT_MARK
from sol.dispatch.failures import DELAY_NOTICE
from sol.inbox.claim import FORGIVEN_DEATHS, MAX_ATTEMPTS
from sol.inbox.lease import LEASE_SECONDS
from sol.inbox.worker import FAILED_NOTICE
from sol_cli.simulator import Fault
from sol_infra import topology
from tests.support.processes import eventually
from tests.support.provider import Status
from tests.support.team import ANA, BO, FORUM, ROOM, Killed, stores_a_line

TWO_PARTS = "first " * 500 + "\n\n" + "second " * 500


def die_at(team, step):
    """Run until a handler's AWS call number `step`, and die there. False if there are fewer calls."""
    calls = count()

    def fault(function, *_):
        if function in ("webhook", "turn") and next(calls) >= step:
            raise Killed

    team.faults.append(fault)
    try:
        team.deliver()
        team.work()
    except Killed:
        return True
    finally:
        team.faults.remove(fault)
    return False


@pytest.mark.parametrize("recovery", ["the queue redelivers", "a local restart"])
@pytest.mark.long
def test_dying_at_any_step_loses_nothing_and_repeats_nothing_unmarked(team, recovery):
    # Each death in a model call leaves its worst case reserved, and dozens within minutes would fill the default cap.
    team.configure(budget={"daily_usd": 1000})
    team.provider.always("big", TWO_PARTS)
    for step in count():
        topic, asked_before = step + 10, len(team.prompts())
        team.telegram.dm(ANA, "sol_bot", "question", thread=topic)
        team.advance(1)
        died = die_at(team, step)
        saved = "second second" in team.stored("work")
        asked = len(team.prompts())
        if recovery == "a local restart":
            team.restart()
            team.settle(within=0)
        else:
            # Dying before its first call, a turn has not yet shortened the queue's own timeout.
            team.settle(within=topology.function("turn").timeout_seconds + 5)

        texts = [message.text for message in team.telegram.sent(ANA) if message.thread == topic]
        unmarked = [text for text in texts if not text.endswith(REPEAT_MARK)]
        assert len(unmarked) == len(set(unmarked)), step
        assert list(dict.fromkeys(text.split()[0] for text in texts)) == ["first", "second"], step
        assert [line.text for line in team.transcript(ANA, topic)] == ["question", TWO_PARTS.strip()], step
        assert len(team.prompts()) == asked if saved else len(team.prompts()) - asked_before <= 2, step
        if not died:
            break
    assert step > 15
    assert team.dead_letters == 0


def test_a_crash_mutes_a_chat_for_one_lease_only(team):
    def crash(_):
        team.faults.append(kill)
        return "lost with the process"

    def kill(*_):
        raise Killed

    team.provider.script("big", crash)
    team.telegram.dm(ANA, "sol_bot", "hello")
    team.deliver()
    with pytest.raises(Killed):
        team.work()
    team.faults.clear()
    team.settle(within=LEASE_SECONDS + 2)
    assert team.replies() == ["ok"]


def test_a_zombie_that_wakes_after_a_takeover_sends_nothing(team):
    def outlive_the_lease(_):
        team.advance(LEASE_SECONDS + 1)
        team.work()
        return "from the zombie"

    team.provider.script("big", outlive_the_lease, "from its successor")
    team.dm(ANA, "hello")
    assert team.replies() == ["from its successor"]
    assert "zombie" not in team.stored("archive") + team.stored("work")


def test_messages_sent_while_sol_is_down_are_answered_in_one_turn(team):
    for text in ("one", "two", "three"):
        team.telegram.dm(ANA, "sol_bot", text)
    team.deliver()
    team.restart()
    team.settle(within=0)
    assert [line.text for line in team.transcript(ANA)] == ["one", "two", "three", "ok"]
    assert len(team.prompts()) == 1


def test_a_finished_turn_leaves_no_text_in_the_work_table(team):
    team.provider.script("big", "an answer")
    team.dm(ANA, "a question")
    assert "a question" not in team.stored("work")
    assert "an answer" not in team.stored("work")


def test_a_send_that_was_accepted_and_then_dropped_is_repeated_marked(team):
    team.telegram.fail("sendMessage", Fault.drop_after_accepting())
    team.dm(ANA, "hello")
    assert team.replies() == ["ok", "ok" + REPEAT_MARK]


def test_a_send_of_unknown_outcome_is_repeated_only_once(team):
    team.telegram.fail("sendMessage", Fault.drop_after_accepting(), times=2)
    team.dm(ANA, "hello")
    assert team.replies()[:2] == ["ok", "ok" + REPEAT_MARK]
    assert len(team.replies()) == 3


def test_an_answer_that_may_be_lost_is_reported(team):
    team.telegram.fail("sendMessage", Fault.drop_before_accepting(), times=2)
    team.dm(ANA, "hello")
    [notice] = team.replies()
    assert ("couldn't confirm" in notice, team.dead_letters) == (True, 1)
    assert [line.text for line in team.transcript(ANA)] == ["hello"]


def test_a_delivered_answer_is_never_followed_by_a_failure_notice(team):
    team.break_aws("turn", "TransactWriteItems", times=9, when=lambda p: stores_a_line(p) and "an answer" in str(p))
    team.provider.script("big", "an answer")
    team.dm(ANA, "hello")
    assert (team.replies(), team.dead_letters) == (["an answer"], 1)


@pytest.mark.long
def test_a_refusal_that_never_ends_frees_the_chat_at_last(team):
    team.telegram.fail("sendMessage", Fault.error(413, "Request Entity Too Large"), times=1000)
    team.telegram.dm(ANA, "sol_bot", "hello")
    team.deliver()
    team.work()
    team.advance(7 * 3600)
    team.settle()
    assert team.dead_letters == 1


def test_a_rate_limit_is_waited_out(team):
    ends = team.clock.now + 20
    team.provider.always("big", lambda _: Status(429, retry_after=20) if team.clock.now < ends else "ok")
    team.dm(ANA, "hello")
    assert team.replies() == ["ok"]


def test_a_record_that_cannot_be_read_holds_up_no_other(team):
    for text in ("one", "two", "three"):
        team.telegram.dm(ANA, "sol_bot", text)
    team.deliver()
    work = team.stack.operator.table("work")
    work.update(Key.of(list(work.query(f"inbox#{ANA}:0:sol"))[1]), {"event": '{"kind": "from the future"}'})
    team.settle(within=0)
    assert ([line.text for line in team.transcript(ANA)], team.dead_letters) == (["one", "ok", "three", "ok"], 1)


def test_refused_formatting_costs_neither_words_nor_links(team):
    team.provider.script("big", "see [the docs](https://example.com/docs)")
    team.telegram.fail("sendMessage", Fault.error(400, "Bad Request: can't parse entities"))
    team.dm(ANA, "where?")
    assert team.replies() == ["see the docs\nhttps://example.com/docs"]


@pytest.mark.long
def test_an_answer_outlasts_a_telegram_outage(team):
    team.telegram.fail("sendMessage", Fault.error(502, "Bad Gateway"), times=8)
    team.telegram.dm(ANA, "sol_bot", "hello")
    team.settle(within=600)
    assert team.replies() == ["ok" + REPEAT_MARK]
    assert (len(team.prompts()), team.dead_letters) == (1, 0)


@pytest.mark.long
def test_a_flood_wait_holds_for_every_topic_of_the_chat(team):
    topics = [team.telegram.add_topic(FORUM, name) for name in ("one", "two")]
    team.telegram.fail("sendMessage", Fault.flood(50))
    for topic in topics:
        team.telegram.say(ANA, FORUM, "@sol_bot hello", thread=topic)
    team.settle()
    calls = [call for call in team.telegram.calls if call.params.get("chat_id") in (FORUM, str(FORUM))]
    refused = next(index for index, call in enumerate(calls) if call.status == 429)
    assert calls[refused + 1].time - calls[refused].time >= 50
    assert sorted((message.thread, message.text) for message in team.telegram.sent()) == [(t, "ok") for t in topics]


@pytest.mark.long
def test_long_flood_waits_are_spent_in_the_queue_and_cost_no_attempts(team):
    team.provider.script("big", TWO_PARTS)
    team.telegram.fail("sendMessage", Fault.flood(150), times=4)
    team.telegram.dm(ANA, "sol_bot", "hello")
    team.settle(within=700)
    assert " ".join(team.replies()).split() == TWO_PARTS.split()
    assert (len(team.sends()), len(team.prompts()), team.dead_letters) == (6, 1, 0)


def test_an_answer_to_a_deleted_message_goes_without_the_quote(team):
    team.telegram.delete(team.telegram.say(ANA, ROOM, "@sol_bot hello"))
    team.settle()
    [reply] = team.telegram.sent()
    assert (reply.text, reply.reply_to, len(team.sends())) == ("ok", None, 1)


def test_an_answer_to_someone_who_blocked_the_bot_is_given_up_at_once(team):
    team.provider.script("big", TWO_PARTS)
    team.telegram.dm(ANA, "sol_bot", "hello")
    team.telegram.block(ANA, "sol_bot")
    team.settle(within=0)
    assert (len(team.sends()), team.dead_letters) == (1, 0)
    assert [line.text for line in team.transcript(ANA)] == ["hello"]


@pytest.mark.parametrize("answer", ["A sentence of thirty chars, ok. " * 290, "🎉" * 3000], ids=["prose", "emoji"])
def test_a_long_answer_arrives_whole_even_if_every_part_needs_the_mark(team, answer):
    team.provider.script("big", answer)
    team.telegram.fail("sendMessage", Fault.drop_before_accepting())
    team.dm(ANA, "go on")
    assert "".join("".join(team.replies()).replace(REPEAT_MARK, "").split()) == "".join(answer.split())


def test_markup_is_accepted_on_the_first_try(team):
    team.provider.script("big", "**Note** use Map<K,V> & List<int>, 2*3*4, <div>x</div>")
    team.dm(ANA, "how?")
    [reply] = team.telegram.sent()
    assert reply.text == "Note use Map<K,V> & List<int>, 2*3*4, <div>x</div>"
    assert (reply.entities, len(team.sends())) == ([{"type": "bold", "offset": 0, "length": 4}], 1)


@pytest.mark.long
def test_after_an_outage_that_does_not_end_the_chat_is_told_and_moves_on(team):
    team.start_outage()
    team.dm(ANA, "first")
    assert (team.replies(), team.dead_letters) == ([DELAY_NOTICE, FAILED_NOTICE], 1)
    team.provider.always("big", "ok")
    team.dm(ANA, "second")
    assert team.replies()[-1] == "ok"
    assert "first" in team.prompts()[-1]


def test_a_failure_notice_outlasts_three_sends_that_never_arrive(team):
    team.break_aws("turn", "TransactWriteItems", times=3, when=stores_a_line)
    team.telegram.fail("sendMessage", Fault.drop_before_accepting(), times=3)
    team.dm(ANA, "hello")
    assert (team.replies(), team.dead_letters) == ([FAILED_NOTICE + REPEAT_MARK], 1)


def test_a_failure_notice_outlasts_workers_that_die_before_they_send_it(team):
    def kill(function, operation, params):
        if function == "turn" and operation == "TransactWriteItems" and "failure.0" in str(params):
            raise Killed

    team.break_aws("turn", "TransactWriteItems", times=3, when=stores_a_line)
    team.faults.append(kill)
    team.telegram.dm(ANA, "sol_bot", "hello")
    for _ in range(4):
        with pytest.raises(Killed):
            team.settle()
        team.advance(LEASE_SECONDS + 1)
    team.faults.remove(kill)
    team.settle()
    assert (team.replies(), team.dead_letters) == ([FAILED_NOTICE], 1)


@pytest.mark.long
def test_a_message_that_kills_the_worker_every_time_ends_in_a_notice(team):
    def kill(function, operation, params):
        if function == "turn" and stores_a_line(params) and "poison" in str(params):
            raise Killed

    team.faults.append(kill)
    team.telegram.dm(ANA, "sol_bot", "poison")
    team.deliver()
    for _ in range(MAX_ATTEMPTS + FORGIVEN_DEATHS):
        with pytest.raises(Killed):
            team.work()
        team.advance(LEASE_SECONDS + 1)
    team.settle()
    assert (team.replies(), team.dead_letters) == ([FAILED_NOTICE], 1)
    team.dm(ANA, "next")
    assert [line.text for line in team.transcript(ANA)] == ["next", "ok"]


@pytest.mark.long
def test_one_refused_message_spoils_neither_its_burst_nor_its_conversation(team):
    team.provider.always("big", lambda body: Status(400) if "poison" in str(body) else "ok")
    questions = [team.telegram.say(person, ROOM, f"@sol_bot {text}") for person, text in ((ANA, "poison"), (BO, "hi"))]
    team.settle()
    replies = team.telegram.sent()
    assert [reply.reply_to for reply in replies] == questions
    assert ("refused" in replies[0].text, replies[1].text, team.dead_letters) == (True, "ok", 1)
    team.say(BO, ROOM, "@sol_bot and now?")
    assert "a summary" in team.prompts()[-1]
    assert "@sol_bot hi" in team.prompts()[-1]


def test_nobody_is_told_about_a_failed_line_that_asked_nothing(team):
    team.break_aws("turn", "UpdateItem", times=3, when=lambda params: params["TableName"] == "archive")
    team.say(ANA, ROOM, "just chatting")
    assert (team.replies(), team.dead_letters) == ([], 1)


def test_transaction_conflicts_are_retried_within_the_attempt(team):
    team.break_aws("turn", "TransactWriteItems", times=3, code="TransactionConflictException")
    team.telegram.dm(ANA, "sol_bot", "hello")
    team.settle(within=0)
    assert team.replies() == ["ok"]


@pytest.mark.long
def test_logs_hold_neither_text_nor_secrets(team, caplog):
    caplog.set_level("DEBUG")
    team.provider.script("big", Status(503, message="marker-of-the-provider"), "marker-of-the-answer")
    team.telegram.fail("sendMessage", Fault.error(401, "Unauthorized"))
    team.dm(ANA, "marker-of-the-question")
    logged = repr([vars(record) for record in caplog.records])
    assert "an outage" in logged
    assert not [secret for secret in ("marker-of", "sol-token", "acme-key") if secret in logged]


@pytest.mark.long
def test_a_long_turn_renews_its_lease_and_its_doorbell(team):
    def hidden():
        return sum(call.action == "sqs:ChangeMessageVisibility" for call in team.calls["turn"])

    def outlast_one_term(_):
        team.advance(LEASE_SECONDS - 15)
        eventually(lambda: hidden() == 2)
        team.advance(LEASE_SECONDS - 5)
        team.work()
        return "from the one turn"

    team.provider.script("big", outlast_one_term)
    team.dm(ANA, "hello")
    assert (team.replies(), len(team.prompts())) == (["from the one turn"], 1)
