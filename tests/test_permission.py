"""Leaving, /remove and /erase take effect in the middle of work that is already running."""

import json
import threading
import time

import pytest

from sol.aws import keys
from sol.commands.erase import NOT_YOUR_BUTTON
from sol.conversation.allowances import Allowances
from sol.features.schedules.store import Schedules
from sol_cli.simulator import Fault
from tests.support.files import on_disk
from tests.support.processes import eventually
from tests.support.provider import Calls, Chunks, Status
from tests.support.team import ANA, BASIC, BO, CY, FORUM, ROOM

SEARCH = Calls(("search", {"query": "door code"}))
RESEARCH = Calls(("research", {"tasks": ["find the door code"]}))


@pytest.fixture
def team(make_team):
    return make_team(models={"chat": ["acme/big"], "research": ["acme/scout"]})


def meanwhile(team, *actions, then="ok"):
    """A model response, before which these things happen and other workers deal with them."""

    def respond(_):
        team.meanwhile(*actions)
        return then

    return respond


def remove(team, person):
    return lambda: team.chat.dm(ANA, "sol_bot", f"/remove {person}")


def erase(team, person, chat=FORUM):
    """From a conversation that no running turn holds."""
    return [lambda text=text: team.chat.say(person, chat, text) for text in ("/erase", "/erase confirm")]


def blurt(body):
    return json.dumps(body["messages"][1:])[-3000:]


def everything_since(team, requests):
    return json.dumps(team.provider.requests[requests:]) + str([call.params for call in team.sends()])


@pytest.mark.parametrize("how", ["kicked", "removed"])
@pytest.mark.parametrize("model", ["big", "scout"])
@pytest.mark.long
def test_someone_who_loses_a_group_while_the_model_thinks_gets_nothing_more_from_it(team, how, model):
    lose = remove(team, BO) if how == "removed" else lambda: team.chat.leave(ROOM, BO)
    post = lambda: team.chat.say(ANA, ROOM, "the door code is 4711")  # noqa: E731
    team.provider.script("big", *([RESEARCH, "on it"] if model == "scout" else []))
    team.provider.script(model, meanwhile(team, lose, post, then=SEARCH))
    team.provider.always("big", blurt)
    team.provider.always("scout", blurt)
    team.dm(BO, "what is the door code?")
    assert "4711" not in str(team.replies(BO) + team.prompts() + team.prompts("scout"))
    if how == "kicked":
        assert team.replies(BO)[-1].startswith("i dropped the research" if model == "scout" else "[")


def test_an_answer_that_drew_on_a_group_is_written_again_when_its_asker_has_left_it(team):
    team.say(ANA, ROOM, "the door code is 4711")
    team.provider.script("big", meanwhile(team, lambda: team.chat.leave(ROOM, BO), then="it is 4711"), "no idea")
    team.dm(BO, "what is the door code?")
    assert ["4711" in prompt for prompt in team.prompts()] == [True, False]
    assert team.replies(BO) == ["no idea"]


@pytest.mark.parametrize("text", ["what is the door code?", "/why"])
@pytest.mark.long
def test_a_stored_answer_is_checked_again_after_a_flood_wait(team, text):
    team.say(ANA, ROOM, "the door code is 4711")
    team.dm(BO, "any door code?")
    team.provider.always("big", blurt)
    team.telegram.fail("sendMessage", Fault.flood(20), chat=BO)
    team.chat.dm(BO, "sol_bot", text)
    team.deliver()
    team.work()
    team.chat.leave(ROOM, BO)
    team.settle()
    assert (len(team.replies(BO)), "4711" in str(team.replies(BO))) == (2, False)


@pytest.mark.long
def test_what_a_tool_did_before_a_restart_is_told_and_not_done_again(team):
    team.say(ANA, ROOM, "the door code is 4711")
    reminder = Calls(("schedule", {"text": "lock up", "at": "+1h"}))
    team.provider.script("big", reminder, meanwhile(team, lambda: team.chat.leave(ROOM, BO)), "done")
    team.dm(BO, "remind me of the door code")
    assert "already done this, and need not again: scheduled reminder" in team.prompts()[-1]
    [action] = team.transcript(BO)[-1].actions
    assert action.startswith("scheduled reminder")
    assert team.replies_without_ids(BO) == ["done\n\n↳ reminder: once, Mon 2 Mar 13:00 UTC"]


@pytest.mark.long
def test_another_call_after_a_restart_is_not_taken_for_the_first(team):
    team.say(ANA, ROOM, "the door code is 4711")
    first, second = (Calls(("schedule", {"text": text, "at": "+1h"})) for text in ("lock up", "go home"))
    team.provider.script("big", first, meanwhile(team, lambda: team.chat.leave(ROOM, BO)), second)
    team.dm(BO, "remind me of the door code, and to go home")
    assert {each.text for each in team.stack.stores.get(Schedules).of(BO)} == {"lock up", "go home"}


@pytest.mark.long
def test_a_fallback_model_is_not_shown_what_was_erased_while_the_first_one_failed(team):
    team.configure(models={"chat": ["acme/big", "acme/spare"]})
    team.say(BO, ROOM, "the door code is 4711")
    team.provider.script("big", meanwhile(team, *erase(team, BO), then=Status(503)))
    team.say(ANA, ROOM, "@sol_bot the code?")
    assert (team.replies(ROOM), "4711" in str(team.prompts("spare"))) == (["ok"], False)


def test_nothing_starts_for_an_asker_who_was_removed_during_the_turn(team):
    team.provider.script("big", meanwhile(team, remove(team, BO), then=RESEARCH))
    team.say(BO, ROOM, "@sol_bot look into it")
    assert (team.prompts("scout"), team.replies(ROOM), team.dead_letters) == ([], [], 0)


def test_no_tool_acts_for_an_asker_who_has_left_the_group(team):
    note = Calls(("remember", {"text": "Bo is the boss"}))
    team.provider.script("big", meanwhile(team, lambda: team.chat.leave(ROOM, BO), then=note))
    team.say(BO, ROOM, "@sol_bot remember it")
    assert (team.results(), team.replies(ROOM)) == (["error: not run; the asker has left this chat"], ["ok"])


@pytest.mark.long
def test_a_removed_person_stops_nothing_and_is_not_told_that_they_are_queued(team):
    def heckle():
        for text in ("@sol_bot me too", "/stop"):
            team.chat.say(BO, ROOM, text)
        team.deliver()
        reads = len(team.calls["turn"])
        eventually(lambda: len(team.calls["turn"]) > reads + 8 or team.advance(0.5))

    team.dm(ANA, f"/remove {BO}")
    team.provider.script("big", Chunks(heckle, "finished"))
    team.say(CY, ROOM, "@sol_bot think hard")
    assert team.replies(ROOM) == ["finished"]


@pytest.mark.parametrize(
    "call",
    [
        ("remember", {"text": "kumquat"}),
        ("schedule", {"text": "kumquat", "at": "+1h"}),
        ("research", {"tasks": ["kumquat"]}),
    ],
    ids=lambda call: call[0],
)
def test_a_turn_stores_nothing_after_its_askers_erasure(team, call):
    team.provider.script("big", meanwhile(team, *erase(team, BO), then=Calls(call, text="kumquat")))
    team.dm(BO, "remember kumquat")
    assert "kumquat" not in team.stored("archive") + team.stored("work") + str(team.replies())


@pytest.mark.parametrize("kind", ["note#", "line#"])
def test_an_erasure_that_ends_just_before_a_write_still_wins(team, kind):
    def erase_first(function, _operation, params):
        if function == "turn" and f"'{kind}" in str(params) and "kumquat" in str(params):
            team.faults.remove(erase_first)
            other_workers = threading.Thread(target=team.meanwhile, args=erase(team, BO))
            other_workers.start()
            other_workers.join()

    team.faults.append(erase_first)
    team.provider.script("big", Calls(("remember", {"text": "kumquat"})))
    team.say(BO, ROOM, "@sol_bot remember kumquat")
    assert team.replies(FORUM)[-1].startswith("erased")
    assert "kumquat" not in team.stored("archive") + team.stored("work")


@pytest.mark.long
def test_a_conclusion_is_neither_sent_nor_stored_after_its_askers_erasure(team):
    team.provider.script("big", RESEARCH, "on it", meanwhile(team, *erase(team, BO), then="kumquat"))
    team.dm(BO, "look into it")
    assert "kumquat" not in team.stored("archive") + team.stored("work") + str(team.replies())


@pytest.mark.parametrize("during", ["scout", "big"])
@pytest.mark.long
def test_erased_words_leave_someone_elses_research(team, during):
    marks = []
    team.say(BO, ROOM, "the door code is 4711")
    team.provider.script("big", RESEARCH, "on it")
    team.provider.script("scout", SEARCH, *(["it is 4711"] if during == "big" else []))
    mark = lambda: marks.append(len(team.provider.requests))  # noqa: E731
    team.provider.script(during, meanwhile(team, *erase(team, BO), mark, then="it is 4711"))
    team.dm(CY, "look into it")
    assert "4711" not in everything_since(team, marks[0]) + team.stored("work") + team.stored("archive")
    assert team.replies(CY)[-1].startswith("i dropped the research")


@pytest.mark.long
def test_research_goes_on_through_an_erasure_in_rooms_that_it_cannot_see(team):
    team.say(BO, FORUM, "hello")
    team.provider.script("big", RESEARCH, "on it", "my conclusion")
    team.provider.script("scout", meanwhile(team, *erase(team, BO)))
    team.say(CY, ROOM, "@sol_bot look into it")
    assert team.replies(ROOM)[-1] == "my conclusion"


@pytest.mark.long
def test_a_teammates_answer_and_episode_go_with_the_person_who_first_asked(make_team):
    team = make_team(personas=("sol", "echo"))
    team.provider.always("small", {"episode": "about kumquat", "facts": []})
    team.provider.script("big", "@echo_bot is kumquat ripe?", "kumquat is ripe")
    team.say(BO, ROOM, "@sol_bot ask about kumquat")
    assert team.replies(ROOM)[-1] == "kumquat is ripe"
    team.dm(BO, "/erase")
    team.dm(BO, "/erase confirm")
    assert "kumquat" not in team.stored("archive")


@pytest.mark.parametrize("work", ["a summary", "someone else's turn"])
@pytest.mark.long
def test_an_erased_word_is_in_no_file_even_if_running_work_wrote_it_again(team, work):
    team.say(BO, ROOM, "my locker is kumquat")
    model, text = ("small", "/new") if work == "a summary" else ("big", "@sol_bot which locker?")
    team.provider.script(model, meanwhile(team, *erase(team, BO), then="it is kumquat"))
    team.say(ANA, ROOM, text)
    assert b"kumquat" not in on_disk(team.folder)


@pytest.mark.long
def test_an_erase_button_names_its_asker_and_works_once_and_only_for_them(team):
    for person in (ANA, BO):
        team.say(person, ROOM, f"words of {person}")
    team.say(ANA, ROOM, "/erase")
    team.say(BO, ROOM, "/erase")
    assert team.replies()[-1].startswith("Bo, this removes")
    for _ in range(2):
        team.press(ANA, "Erase everything of mine (Bo)")
        assert team.replies()[-1] == NOT_YOUR_BUTTON
    team.press(BO, "Erase everything of mine (Bo)")
    team.say(BO, ROOM, "new words")
    team.advance(60)
    team.press(BO, "Erase everything of mine (Bo)")
    team.say(BO, ROOM, "/erase confirm")
    assert [line.text for line in team.transcript(ROOM)] == [f"words of {ANA}", "new words"]


@pytest.mark.long
def test_a_refused_token_is_no_answer_about_membership(team):
    team.call(CY, "schedule", {"text": "stand up", "at": "+10m"}, ROOM)
    team.advance(600)
    team.telegram.fail("getChatMember", Fault.error(401, "Unauthorized"), times=12)
    team.chat.dm(CY, "sol_bot", "am i in?")
    team.settle(within=300)
    assert (team.replies(CY), team.replies(ROOM)[-1]) == (["ok"], "reminder from Cy: stand up")


@pytest.mark.long
def test_a_token_that_is_refused_for_a_minute_costs_no_answer(team):
    team.telegram.fail("sendMessage", Fault.error(401, "Unauthorized"), times=7)
    team.chat.dm(ANA, "sol_bot", "hello")
    team.settle(within=200)
    assert (team.replies(), team.dead_letters) == (["ok"], 0)


@pytest.mark.parametrize("made_by", ["this version", "version 1"])
@pytest.mark.long
def test_an_admin_lists_and_cancels_a_members_reminder_in_its_group_only(team, made_by):
    team.call(BO, "schedule", {"text": "in private", "at": "+1h"})
    team.call(BO, "schedule", {"text": "stand up", "at": "+1h"}, ROOM)
    if made_by == "version 1":
        team.stack.operator.table("archive").delete(keys.schedule_owner(ROOM, BO))
    assert "stand up" not in team.command(CY, "/schedules", ROOM) + team.command(ANA, "/schedules")
    listed = team.command(ANA, "/schedules", ROOM)
    assert ("reminder of Bo" in listed, "in private" in listed) == (True, False)
    assert team.command(ANA, f"/schedules cancel {listed.split()[1]}", ROOM) == "cancelled."
    assert [each.text for each in team.stack.stores.get(Schedules).of(BO)] == ["in private"]


@pytest.mark.long
def test_an_erasure_that_keeps_failing_but_gets_further_is_finished(team):
    for chat in (ROOM, FORUM, BASIC):
        team.say(BO, chat, "kumquat")
    for room in (ROOM, FORUM, BASIC):
        team.break_aws("remember", "Query", times=4, when=lambda params, room=room: f"note#{room}" in str(params))
    team.settles_within = 5000
    team.dm(BO, "/erase")
    team.dm(BO, "/erase confirm")
    assert team.replies(BO)[-1].startswith("erased")
    assert "kumquat" not in team.stored("archive")


@pytest.mark.long
def test_erased_words_leave_a_task_whose_report_has_failed(team):
    team.say(BO, ROOM, "kumquat")
    team.provider.script("big", RESEARCH, "on it", Status(401))
    team.provider.always("scout", "Bo said kumquat")
    team.say(ANA, ROOM, "@sol_bot research it")
    assert "kumquat" in team.stored("work")
    team.dm(BO, "/erase")
    team.dm(BO, "/erase confirm")
    assert "kumquat" not in team.stored("work")


def test_a_waiting_first_message_of_a_conversation_is_erased_before_any_model_sees_it(team):
    team.break_aws("turn", "TransactWriteItems", when=lambda params: f"inbox#{BO}:" in str(params), times=2)
    team.telegram.dm(BO, "sol_bot", "kumquat")
    team.deliver()
    team.work()
    for text in ("/erase", "/erase confirm"):
        team.telegram.say(BO, FORUM, text)
    team.settle()
    assert team.replies(FORUM)[-1].startswith("erased")
    assert "kumquat" not in str(team.provider.requests) + team.stored("archive") + team.stored("work")


@pytest.mark.long
def test_a_question_that_follows_an_erasure_is_answered_though_it_shares_a_batch_with_an_erased_one(team):
    team.telegram.dm(BO, "sol_bot", "kumquat")
    team.deliver()
    team.advance(5)
    for text in ("/erase", "/erase confirm"):
        team.telegram.say(BO, FORUM, text)
    team.deliver()
    team.advance(5)
    team.telegram.dm(BO, "sol_bot", "what time is it?")
    team.deliver()
    team.provider.script("big", meanwhile(team, lambda: None, then="too early"), "noon")
    team.settle()
    assert team.replies(BO) == ["noon"]
    assert "kumquat" not in team.prompts()[-1] + team.stored("archive")


def test_the_first_asker_of_a_batch_is_answered_though_their_line_is_not_the_oldest(team):
    sent = team.say(CY, ROOM, "where is lunch?")
    team.telegram.say(BO, ROOM, "@sol_bot when is lunch?")
    team.telegram.edit(sent, "@sol_bot where is lunch?")
    team.provider.script("big", "at noon", "in the park")
    team.settle()
    assert team.replies(ROOM) == ["at noon", "in the park"]


@pytest.mark.long
def test_words_that_are_erased_while_a_prompt_is_loading_reach_no_model(make_team):
    team = make_team(models={"embed": "acme/vectors"})
    team.say(ANA, ROOM, "my pet is a zebrafish")
    team.command(ANA, "/erase")

    def erase_meanwhile(_):
        time.sleep(0.3)  # The transcript is read at the same time.
        team.meanwhile(lambda: team.telegram.dm(ANA, "sol_bot", "/erase confirm"))
        team.advance(2)
        return ""

    team.provider.script("vectors", erase_meanwhile)
    team.say(BO, ROOM, "@sol_bot which pets do we have?")
    assert (team.replies(ANA)[-1].startswith("erased"), team.replies(ROOM)) == (True, ["ok"])
    assert "zebrafish" not in "".join(team.prompts())


@pytest.mark.parametrize("instead", [None, FORUM])
def test_a_group_that_is_disallowed_while_the_model_thinks_is_not_quoted_and_another_may_admit(team, instead):
    allowances = team.stack.stores.get(Allowances)
    team.configure(access={"users": [], "chats": [BASIC]})
    team.chat.leave(BASIC, BO)
    allowances.add(ROOM, ANA, 0)
    team.say(ANA, ROOM, "the door code is 4711")

    def change_the_list(body):
        assert "4711" in str(body)
        allowances.withdraw(ROOM)
        if instead:
            allowances.add(instead, ANA, 0)
        return "it is 4711"

    team.provider.script("big", change_the_list, "no idea")
    team.dm(BO, "what is the door code?")
    assert [text[:7] for text in team.replies(BO)] == (["no idea"] if instead else [])
