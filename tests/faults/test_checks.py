"""The checks, on made-up chats whose faults are known."""

import pytest

from sol.channels.telegram.channel import REPEAT_MARK
from sol.domain.clock import DAY, HOUR
from sol.inbox.worker import FAILED_NOTICE
from tests.faults.checks import CHECKS
from tests.faults.dice import Kind
from tests.faults.evidence import Evidence, Post
from tests.faults.model import THE_END, Request
from tests.faults.traffic import ADMIN, Withdrawal

ANA, BO, GROUP = 601, 602, -5000
CAP_NOTICE = "today's budget for models is used up"
ORIGINS = {"canary1": ANA, "canary2": ANA, "canary3": BO, "canary4": GROUP}
READERS = {canary: frozenset([chat]) for canary, chat in ORIGINS.items()} | {"canary4": frozenset([GROUP, ANA])}


def answer(*numbers, part=1, of=1):
    return f"re {' '.join(f'canary{number}' for number in numbers)} (part {part} of {of}): {THE_END}"


def broken(chat=(), shown=(), requests=(), late=(), **more):
    """The checks that object.

    In Ana's `chat` a number is her question, a text is Sol's, and a float is a pause.

    A negative number is a question with the cap's reaction. Those in `late` were delivered on a retry.
    """
    posts, now = [], 0
    for position, each in enumerate(chat):
        if isinstance(each, float):
            now += each
        else:
            from_bot = isinstance(each, str)
            text = each if from_bot else f"canary{abs(each)}"
            capped = not from_bot and each < 0
            posts.append(Post(position, now, ANA, None, "sol_bot", from_bot, text, ANA, capped, each in late))
    evidence = Evidence(posts, shown, requests, ORIGINS, READERS, 100, ORIGINS, **more)
    return [name for name, check in CHECKS.items() if check(evidence)]


@pytest.mark.parametrize(
    "chat",
    [
        [1, 2, answer(1, 2)],
        [1, 2, answer(1, 2, of=2), answer(1, 2, part=2, of=2)],
        [1, answer(1), 2, answer(2), answer(1) + REPEAT_MARK],
        [1, 2, FAILED_NOTICE, FAILED_NOTICE],
        [1, answer(1, of=2), FAILED_NOTICE],
        [1, CAP_NOTICE, 2, -3],
    ],
)
def test_answers_marked_repeats_and_notices_pass(chat):
    assert broken(chat) == []


@pytest.mark.parametrize(
    "chat",
    [
        [1],
        [1, 2, answer(2)],
        [1, "⏳ Queued"],
        [1, answer(1, of=2)],
        [1, answer(1).replace(THE_END, "…")],
        [1, FAILED_NOTICE, 2],
        [1, 2, answer(2), FAILED_NOTICE],
        [1, float(HOUR), 2, FAILED_NOTICE],
        [1, float(HOUR), 2, CAP_NOTICE],
        [1, CAP_NOTICE, 2],
    ],
)
def test_a_question_without_a_whole_answer_or_a_notice_of_its_own_is_lost(chat):
    assert broken(chat) == ["lost"]


def test_half_an_answer_to_a_burst_is_excused_if_its_asker_was_removed_before_the_rest():
    removal = Withdrawal(Kind.ASKER_REMOVED, ANA, 60)
    assert broken([1, 2, answer(1, 2, of=2)], withdrawals=[removal]) == []


@pytest.mark.parametrize(
    "chat",
    [
        [1, answer(1), answer(1)],
        [1, answer(1), 2, answer(1, 2)],
        [1, FAILED_NOTICE, FAILED_NOTICE],
        [1, CAP_NOTICE, 2, CAP_NOTICE],
    ],
)
def test_saying_a_thing_twice_without_the_mark_is_a_duplicate(chat):
    assert broken(chat) == ["unmarked duplicates"]


@pytest.mark.parametrize(
    "chat",
    [
        [1, 2, answer(2), answer(1)],
        [1, 2, answer(2, 1)],
        [1, answer(1, part=2, of=2), answer(1, of=2)],
        [1, 2, answer(1, of=2), answer(2), answer(1, part=2, of=2)],
    ],
)
def test_answers_and_their_parts_must_keep_their_order(chat):
    assert broken(chat) == ["out of order"]


@pytest.mark.parametrize(
    ("shown", "asked", "expected"),
    [
        ({"canary1", "canary4"}, ("canary1",), []),
        ({"canary1", "canary"}, ("canary1",), []),
        ({"canary1", "canary0"}, ("canary1",), ["leaks"]),
        ({"canary1", "canary4"}, ("canary4",), ["leaks"]),
        ({"canary3", "canary4"}, ("canary3",), ["leaks"]),
        ({"canary1", "canary3"}, (), ["leaks"]),
    ],
)
def test_a_dm_may_draw_on_its_persons_groups_and_nothing_may_draw_on_a_dm(shown, asked, expected):
    assert broken(requests=[Request(0, frozenset(shown), asked, 0)]) == expected


def test_a_canary_sent_to_another_chat_is_a_leak():
    assert (broken(shown=[(ANA, "canary1", 0)]), broken(shown=[(GROUP, "canary1", 0)])) == ([], ["leaks"])


def test_each_day_has_its_own_cap():
    def bill(*calls):
        return broken(requests=[Request(at, frozenset(), (), micros) for at, micros in calls])

    assert (bill((0, 100), (DAY, 100)), bill((0, 100), (HOUR, 1))) == ([], ["overspend"])


def test_a_removal_excuses_only_the_questions_that_it_met_and_forbids_work_on_them():
    removal = {"withdrawals": [Withdrawal(Kind.ASKER_REMOVED, ANA, 10)]}
    shown = [(ADMIN, f"removed {ANA}", 11), (ADMIN, f"readmitted {ANA}", 80)]
    assert broken([1, 20.0, 2], shown, **removal) == []
    assert broken([1, 2, answer(2)], shown, **removal) == broken([90.0, 1], shown, **removal) == ["lost"]
    assert broken([1], shown, [Request(12, frozenset(), ("canary1",), 0)], **removal) == ["leaks"]


def test_an_erased_word_may_be_nowhere_once_the_erasure_is_confirmed():
    words, done = frozenset(["personal1"]), (ANA, "erased: all of it", 20)
    erasure = {"withdrawals": [Withdrawal(Kind.ASKER_ERASES, ANA, 10, words=words)]}
    assert broken(shown=[(ANA, "personal1", 15), done], **erasure) == []
    for late in (
        {"shown": []},
        {"shown": [done, (ANA, "personal1", 21)]},
        {"shown": [done], "requests": [Request(21, frozenset(), (), 0, words)]},
        {"shown": [done], "stored": {"sol.db": words}},
    ):
        assert broken(**late, **erasure) == ["words that outlived an erasure"]


def test_a_reminder_comes_once():
    scheduled, reminder = [Request(0, frozenset(), ("canary1",), 0, promised="schedule")], "reminder: due canary1"
    outcomes = [broken([1, answer(1), *[reminder] * times], requests=scheduled) for times in range(3)]
    assert outcomes == [["lost"], [], ["unmarked duplicates"]]


def test_a_call_runs_once_and_only_if_approved():
    def pressed(approves, runs):
        chat = [1, answer(1), "signed canary1"]
        return broken(chat, presses={"canary1": (0, approves)}, signed=["canary1"] * runs)

    assert (pressed(True, 1), pressed(True, 2), pressed(False, 1)) == ([], ["unmarked duplicates"], ["leaks"])


@pytest.mark.parametrize(
    ("chat", "findings"),
    [
        ([1, 2, answer(2), answer(1)], []),
        ([1, 2, answer(2), FAILED_NOTICE], []),
        ([1, 2, answer(2)], ["lost"]),
        ([1, 2, answer(1), answer(2), answer(1)], ["unmarked duplicates"]),
        ([1, 2, answer(1), answer(2), FAILED_NOTICE, FAILED_NOTICE], ["unmarked duplicates"]),
        ([1, 2, 3, answer(3), answer(2), answer(1)], ["out of order"]),
    ],
)
def test_a_question_that_slack_had_to_retry_may_be_overtaken_and_nothing_more(chat, findings):
    assert broken(chat, late=[1]) == findings
