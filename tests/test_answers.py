"""A message that calls for an answer gets one, from all that its asker said, and all of what the model wrote."""

from contextlib import suppress
from datetime import UTC, datetime

import pytest

from sol.agent.loop import TEXT_DROPPED
from sol.aws import keys
from sol.aws.table import Key
from sol.dispatch.failures import DELAY_NOTICE
from sol.features.schedules.store import Schedules
from tests.support.processes import eventually
from tests.support.provider import Calls, Chunks, Status
from tests.support.team import ANA, BASIC, BO, CY, ROOM, Killed


def questions(team):
    return [prompt.partition("Answer this:")[2] for prompt in team.prompts()]


@pytest.mark.long
def test_a_call_by_name_or_alias_gets_personal_tools(make_team):
    team = make_team(personas=("sol",))
    team.configure(personas={"sol": {"aliases": ["соль"]}})
    for text in ("sol remind me at 17:00", "Соль когда релиз?"):
        team.say(BO, ROOM, text)
        assert "schedule" in team.offered()
    team.say(BO, ROOM, "solid work")
    assert team.replies() == ["ok", "ok"]


@pytest.mark.every_channel
@pytest.mark.long
def test_the_answer_to_sols_question_is_a_call_by_the_person_who_was_asked(team, channel):
    team.provider.script("big", "when?")
    team.say(BO, ROOM, "sol remind me")
    team.say(CY, ROOM, "lunch at 12")
    # On Slack, Sol has asked in a thread, and is answered there.
    team.say(BO, ROOM, "17:00 today", reply_to=team.chat.sent()[0] if channel == "slack" else None)
    assert (questions(team)[-1].endswith("17:00 today"), "schedule" in team.offered()) == (True, True)
    team.say(BO, ROOM, "anyway")
    assert team.replies() == ["when?", "ok"]


@pytest.mark.parametrize(("seconds", "asked"), [(700, "when?"), (5, "see https://example.com/?q=1")])
def test_a_line_long_after_a_question_or_after_no_question_is_no_call(team, seconds, asked):
    team.provider.script("big", asked)
    team.say(BO, ROOM, "sol remind me")
    team.advance(seconds)
    team.say(BO, ROOM, "17:00 today")
    assert len(team.replies()) == 1


def test_an_answer_to_sols_question_that_fails_gets_a_notice(team):
    team.provider.script("big", "when?", Status(401))
    team.say(BO, ROOM, "sol remind me")
    team.say(BO, ROOM, "17:00 today")
    assert "API key" in team.replies()[-1]


@pytest.mark.parametrize("chat", [ROOM, BASIC])
@pytest.mark.parametrize("first", ["is it up?", "@sol_bt is it up?", "@echo_bot is it up?"])
@pytest.mark.long
def test_an_edit_that_adds_the_mention_is_answered_once(make_team, chat, first):
    team = make_team(personas=("echo", "sol"))
    message = team.say(BO, chat, first)
    for text in ("@sol_bot is it up?", "@sol_bot is it up now?"):
        team.advance(60)
        team.chat.edit(message, text)
        team.settle()
    assert [reply.reply_to for reply in team.chat.sent() if reply.bot == "sol_bot"] == [message]


@pytest.mark.parametrize(("first", "seconds", "answers"), [("@sol_bot is it pu?", 5, 1), ("is it up?", 3600, 0)])
def test_an_edit_of_a_call_or_of_an_old_message_is_not_answered(team, first, seconds, answers):
    message = team.say(BO, ROOM, first)
    team.advance(seconds)
    team.chat.edit(message, "@sol_bot is it up?")
    team.settle()
    assert len(team.replies()) == answers


@pytest.mark.parametrize("pause", [0, 2])
def test_the_same_word_after_an_answer_is_a_new_question(team, pause):
    for _ in range(2):
        team.dm(ANA, "next")
        team.advance(pause)
    assert team.replies() == ["ok", "ok"]


def test_a_question_that_is_repeated_after_a_failure_notice_is_answered(team):
    team.provider.script("big", "", "")
    for _ in range(2):
        team.say(BO, ROOM, "sol, status")
    assert team.replies()[1:] == ["ok"]


def test_a_repeat_that_was_sent_before_the_answer_is_merged(team):
    team.provider.script("big", lambda _: (team.chat.dm(ANA, "sol_bot", "next"), team.deliver(), "ok")[-1])
    team.dm(ANA, "next")
    assert (team.replies(), len(team.prompts())) == (["ok"], 1)


FORWARD = {"forward_origin": {"type": "hidden_user", "sender_user_name": "X", "date": 1}}


@pytest.mark.parametrize("chat", [ANA, ROOM])
@pytest.mark.parametrize(("gap", "rest"), [(0.3, {}), (0.1, FORWARD)], ids=["a paste", "a forward"])
@pytest.mark.parametrize("half", ["from half", Calls(("remember", {"text": "from half"}))], ids=["text", "a call"])
@pytest.mark.long
def test_what_a_client_sends_in_parts_gets_one_answer_from_all_of_it(team, chat, gap, rest, half):
    def send(text, **options):
        team.chat.dm(ANA, "sol_bot", text, **options) if chat > 0 else team.chat.say(ANA, chat, text, **options)

    def the_rest_arrives(_):
        team.advance(gap)
        send("second part", **rest)
        team.deliver()
        return half

    team.provider.script("big", the_rest_arrives, "from all")
    send("@sol_bot first part")
    team.settle()
    assert (team.replies(), "from half" in team.stored("archive")) == (["from all"], False)
    assert all(part in questions(team)[-1] for part in ("first part", "second part"))


def test_a_lone_message_is_not_delayed_and_a_later_one_gets_its_own_answer(team):
    team.provider.script(
        "big", lambda _: (team.advance(5), team.chat.dm(ANA, "sol_bot", "two"), team.deliver(), "1")[-1]
    )
    team.chat.dm(ANA, "sol_bot", "one")
    team.settle(within=5.5)
    assert [reply for reply in team.replies() if "Queued" not in reply] == ["1", "ok"]


@pytest.mark.every_channel
@pytest.mark.parametrize("order", [(0, 1, 2), (0, 2, 1), (2, 0, 1)])
@pytest.mark.long
def test_a_burst_is_split_by_asker_and_each_keeps_their_follow_ups(team, order):
    burst = [(ANA, "@sol_bot remember: Tuesday"), (ANA, "sorry, Thursday"), (BO, "@sol_bot is it up?")]
    for person, text in (burst[index] for index in order):
        team.chat.say(person, ROOM, text)
    team.settle(within=0)
    found = {("Tuesday" in each, "Thursday" in each, "is it up" in each) for each in questions(team)}
    assert (found, len(team.replies())) == ({(True, True, False), (False, False, True)}, 2)


def priced(team, **budget):
    prices = {"big": {"input": 1, "output": 1}}
    team.configure(providers={"acme": {"base_url": team.provider.url, "prices": prices}}, budget=budget)


@pytest.mark.parametrize("askers", [(ANA, BO), (BO, ANA)])
def test_one_askers_used_up_share_costs_the_other_nothing(team, askers):
    priced(team, person_usd=0.5)
    day = datetime.fromtimestamp(team.clock.now, UTC).date()
    team.stack.operator.table("work").put(keys.spend(day, "people", BO), {"micros": 500_000, "expires": 2**33})
    asked = {person: team.chat.say(person, ROOM, "@sol_bot hello") for person in askers}
    team.settle()
    replies = {reply.reply_to: reply.text for reply in team.chat.sent()}
    assert (replies[asked[ANA]], replies[asked[BO]].startswith("your share")) == ("ok", True)


@pytest.mark.long
def test_at_the_cap_each_asker_is_told_once_in_each_chat_and_then_gets_a_reaction(make_team):
    team = make_team(personas=("sol", "echo"))
    priced(team, daily_usd=0)
    first = [team.dm(ANA, "hi"), team.dm(ANA, "hi", "echo"), *(team.say(p, ROOM, "@sol_bot hi") for p in (ANA, BO))]
    later = [team.dm(ANA, "and now?"), team.say(BO, ROOM, "@sol_bot and now?")]
    assert [reply.startswith("today's budget") for reply in team.replies()] == [True] * 4
    assert [bool(message.reactions) for message in first + later] == [False] * 4 + [True] * 2


@pytest.mark.parametrize("channel", ["memory"])
def test_where_there_are_no_reactions_the_cap_is_told_again(team):
    priced(team, daily_usd=0)
    for text in ("hi", "and now?"):
        team.dm(ANA, text)
    assert len(team.replies()) == 2


@pytest.mark.parametrize("silence", ["NO_REPLY", "All is well. NO_REPLY"])
def test_a_job_that_has_nothing_to_say_is_silent_and_has_not_failed(team, silence):
    team.call(ANA, "schedule", {"text": "say nothing unless it is down", "cron": "30 * * * *", "kind": "job"})
    team.provider.always("big", silence)
    team.advance(1800)
    team.settle()
    assert (team.replies_without_ids(), len(team.prompts())) == (
        ["ok\n\n↳ job: 30 * * * *, next Mon 2 Mar 12:30 UTC"],
        3,
    )
    assert team.stack.stores.get(Schedules).of(ANA)[0].failures == ()


def test_an_unreadable_record_behind_a_slow_turn_does_not_fail_it(team):
    def slowly():
        team.chat.dm(ANA, "sol_bot", "two")
        team.deliver()
        work = team.stack.operator.table("work")
        work.update(Key.of(list(work.query(f"inbox#{ANA}:0:sol"))[-1]), {"event": '{"kind": "from the future"}'})
        reads = len(team.calls["turn"])
        eventually(lambda: len(team.calls["turn"]) > reads + 6 or team.advance(0.5))

    team.provider.script("big", Chunks(slowly, "answered"))
    team.dm(ANA, "one")
    assert (team.replies(), len(team.prompts()), team.dead_letters) == (["answered"], 1, 1)


@pytest.mark.parametrize(("seconds", "told"), [(20, []), (150, [DELAY_NOTICE])])
@pytest.mark.long
def test_a_provider_outage_is_waited_out_with_one_word_if_it_is_long(team, seconds, told):
    ends = team.clock.now + seconds
    team.provider.always("big", lambda _: Status(503) if team.clock.now < ends else "ok")
    team.chat.dm(ANA, "sol_bot", "hello")
    team.settle(within=300)
    assert (team.replies(), team.dead_letters) == ([*told, "ok"], 0)


@pytest.mark.long
def test_attempts_that_get_further_each_time_are_not_counted(team):
    def die_after_each_new_result(function, _operation, _params):
        if function == "turn" and (done := team.stored("work").count("#tool.")) > len(deaths):
            deaths.append(done)
            raise Killed

    deaths = []
    team.provider.script("big", *(Calls(("search", {"query": f"q{number}"})) for number in range(5)))
    team.faults.append(die_after_each_new_result)
    team.chat.dm(ANA, "sol_bot", "dig")
    while not team.replies():
        with suppress(Killed):
            team.settle(within=400)
    assert (len(deaths), team.replies()) == (5, ["ok"])


def test_a_failed_turn_leaves_its_reason_for_why(team):
    team.provider.script("big", Status(401))
    team.dm(ANA, "hello")
    assert "sol failed, because i can't get into any model" in team.command(ANA, "/why")


# What reaches the model.


def test_the_prompt_has_the_askers_local_time_and_the_personas_role(team):
    team.configure(personas={"sol": {"about": "the release manager"}})
    team.call(ANA, "set_timezone", {"timezone": "Pacific/Auckland"})
    asked = team.ask(ANA, "what day is it?", ROOM)
    assert "For Ana it is Tuesday 2026-03-03 01:00 (UTC+13)" in asked
    assert "Your role: the release manager." in asked


def edit_fields(team, message, **fields):
    team.chat.edit(message, None, **fields)
    team.settle()


@pytest.mark.long
def test_an_edited_caption_keeps_the_text_of_its_file(team):
    document = {"file_id": team.telegram.add_file(b"port = 6432"), "file_unique_id": "u", "file_name": "db.ini"}
    message = team.dm(ANA, None, document=document, caption="whihc port")
    for caption in ("which port", "which port?"):
        team.advance(5)
        edit_fields(team, message, caption=caption)
    assert team.transcript(ANA)[0].text == "[document: db.ini] which port?\n[the file holds:]\nport = 6432"


@pytest.mark.parametrize("moves", [False, True], ids=["same words", "a live location"])
def test_an_edit_that_changes_no_word_calls_no_model_and_brings_no_fact_back(team, moves):
    team.configure(models={"embed": "acme/vectors"})
    team.learn("lives in Porto")
    here = {"location": {"latitude": 41.1, "longitude": -8.6, "live_period": 900}}
    message = team.dm(ANA, None, **here) if moves else team.dm(ANA, "i live in Porto")
    team.dm(ANA, f"/forget {team.command(ANA, '/memory').split()[1]}")
    before = len(team.provider.requests)
    team.advance(5)
    if moves:
        edit_fields(team, message, location=here["location"] | {"latitude": 41.2})
    else:
        team.chat.edit(message, message.text)
        team.settle()
    assert (len(team.provider.requests), "lives in Porto" in team.stored("archive")) == (before, False)


# What the model writes.


@pytest.mark.parametrize(
    ("then", "shown"),
    [
        ("noted.", "Use port 6432.\n\nnoted."),
        ("Use port 6432. Noted.", "Use port 6432. Noted."),
        ("", "Use port 6432."),
        ("NO_REPLY", "Use port 6432."),
    ],
)
def test_text_beside_a_call_that_only_acts_is_part_of_the_answer(team, then, shown):
    team.provider.script("big", Calls(("remember", {"text": "port 6432"}), text="Use port 6432."))
    team.provider.always("big", then)
    team.dm(ANA, "which port?")
    assert team.replies_without_ids() == [f"{shown}\n\n↳ note saved: port 6432"]


@pytest.mark.parametrize(
    "call", [("search", {"query": "port"}), ("remember", {"text": ""})], ids=["look-up", "failure"]
)
def test_text_beside_any_other_call_is_not_sent_and_the_model_is_told(team, call):
    team.provider.script("big", Calls(call, text="Let me see."), "6432")
    team.dm(ANA, "which port?")
    assert (team.replies(), team.results()[0].endswith(TEXT_DROPPED)) == (["6432"], True)


@pytest.mark.parametrize("ending", ["\nNO_REPLY", "\n\n**NO_REPLY**\n", " NO_REPLY"])
def test_the_word_for_silence_never_shows(team, ending):
    drafted = lambda: eventually(lambda: team.telegram.draft(ANA, "sol_bot") or team.advance(0.5))  # noqa: E731
    team.provider.script("big", Chunks(f"The backup finished.{ending[:-3]}", drafted, ending[-3:]))
    team.dm(ANA, "did it?")
    team.provider.script("judge", {"label": "open_question"})
    team.provider.script("big", f"Nothing to add.{ending}")
    team.say(BO, ROOM, "anyone?")
    assert (team.replies(), len(team.prompts())) == (["The backup finished."], 2)
    assert "NO_" not in str([call.params for call in team.telegram.calls])


def test_an_answer_may_talk_about_that_word(team):
    team.provider.script("big", "to stay silent, a model writes NO_REPLY")
    team.dm(ANA, "how do you stay silent?")
    assert team.replies() == ["to stay silent, a model writes NO_REPLY"]
