"""When Sol speaks, and as whom."""

import time

import pytest

from sol.domain.clock import MINUTE
from sol_cli.simulator import Fault
from sol_infra import topology
from tests.support.provider import Calls, Chunks, Status
from tests.support.team import ANA, BASIC, BO, CY, FORUM, ROOM


def verdict(team, label, emoji="🔥", **more):
    team.provider.script("judge", {"label": label, "emoji": emoji, **more})


@pytest.fixture
def pair(make_team):
    return make_team(personas=("sol", "echo"))


@pytest.mark.long
def test_a_name_is_a_call_only_when_it_is_used_as_one(team):
    calls = ["sol, status", "Hey Sol what's up", "SOL: ping", "sol?", "what do you think, sol?", "sol can you look"]
    others = ["the solution is near", "console", "sol is slow today", "hey solomon", "ask sol", "/new@other_bot"]
    said = {team.say(ANA, ROOM, text): text for text in calls + others}
    assert [said[reply.reply_to] for reply in team.telegram.sent()] == calls


@pytest.mark.parametrize(
    ("label", "replies", "reactions"),
    [
        ("open_question", ["ok"], {}),
        ("Breaks a rule", ["ok"], {}),
        ("news", [], {"sol_bot": "🔥"}),
        ("for_a_person", [], {}),
        ("small_talk", [], {}),
        ("very relevant", [], {}),
    ],
)
def test_the_judges_label_decides_between_an_answer_a_reaction_and_nothing(team, label, replies, reactions):
    team.say(BO, ROOM, "we shipped at noon")
    verdict(team, label)
    message = team.say(ANA, ROOM, "does anyone know the port?")
    assert (team.replies(), message.reactions) == (replies, reactions)
    assert "we shipped at noon" in team.prompts("judge")[1]


@pytest.mark.parametrize(("emoji", "sent"), [("❤️", "❤"), ("🚀", "👀"), (None, "👀")])
def test_a_reaction_is_one_that_telegram_allows(team, emoji, sent):
    verdict(team, "news", emoji)
    assert team.say(ANA, ROOM, "shipped").reactions == {"sol_bot": sent}


@pytest.mark.parametrize("failure", [Status(503), "not JSON"])
def test_a_failed_judge_means_silence(team, failure):
    team.provider.always("judge", failure)
    team.say(ANA, ROOM, "anyone?")
    assert (team.replies(), team.dead_letters, len(team.transcript(ROOM))) == ([], 0, 1)


def test_an_unasked_answer_that_fails_is_not_apologised_for(team):
    verdict(team, "open_question")
    team.provider.always("big", Status(503))
    team.say(ANA, ROOM, "anyone?")
    assert (team.replies(), team.dead_letters) == ([], 0)


@pytest.mark.parametrize("chat", [ROOM, BASIC])
@pytest.mark.long
def test_one_judge_call_serves_a_burst_and_every_persona_and_one_at_most_answers(pair, chat):
    pair.say(ANA, chat, "the lift is out")
    verdict(pair, "open_question", persona="echo", message=2)
    for text in ("one", "two?", "three"):
        pair.telegram.say(ANA, chat, text)
    pair.settle()
    assert len(pair.prompts("judge")) == 2
    assert [reply.bot for reply in pair.telegram.sent()] == ["echo_bot"]
    assert pair.prompts()[0].endswith("two?\n\n(Reply in the language of the message.)")


def test_a_reply_to_a_person_earns_a_reaction_at_most_but_a_topics_opening_is_no_person(team):
    question = team.say(BO, ROOM, "lunch?")
    verdict(team, "breaks_a_rule")
    assert team.say(ANA, ROOM, "where?", reply_to=question).reactions
    assert team.replies() == []
    verdict(team, "breaks_a_rule")
    team.say(BO, FORUM, "anyone?", thread=team.telegram.add_topic(FORUM, "Ops"))
    assert team.replies() == ["ok"]


@pytest.mark.long
def test_unasked_answers_keep_their_distance_across_restarts(team):
    team.provider.always("judge", {"label": "open_question", "emoji": "👍"})
    counts = []
    for number, pause in enumerate((0, 14, 2)):
        team.advance(pause)
        team.restart()
        team.say(ANA, ROOM, f"question {number}")
        counts.append(len(team.replies()))
    assert counts == [1, 1, 2]


@pytest.mark.parametrize("way", ["/quiet", "sol, please be quiet", "@sol_bot shut up!", "by tool", "by the judge"])
@pytest.mark.long
def test_asked_to_be_quiet_sol_answers_only_mentions_for_thirty_minutes(team, way):
    team.provider.script("big", *[Calls(("stay_quiet", {}))] * (way == "by tool"))
    team.provider.script("judge", *[{"label": "be_quiet"}] * (way == "by the judge"))
    team.say(ANA, ROOM, "sol, cala-te" if way == "by tool" else way)
    team.restart()
    team.advance(29 * MINUTE)
    before = len(team.replies()), len(team.prompts("judge"))
    team.say(BO, ROOM, "sol, are you there")
    team.say(BO, ROOM, "anyone?")
    assert (len(team.replies()), len(team.prompts("judge"))) == before
    assert "quiet until" in team.command(BO, "/status", ROOM)
    team.say(BO, ROOM, "@sol_bot and now")
    team.advance(2 * MINUTE)
    team.say(BO, ROOM, "sol, back?")
    assert len(team.replies()) == before[0] + 3


@pytest.mark.long
def test_talk_about_quiet_is_no_request_for_it_and_quiet_can_be_ended(team):
    team.say(ANA, ROOM, "sol, why is the channel so quiet")
    assert team.command(ANA, "/quiet 2h", ROOM).startswith("quiet for 120")
    team.command(ANA, "/quiet OFF", ROOM)
    team.say(ANA, ROOM, "sol, hello")
    assert team.replies().count("ok") == 2


def test_a_chat_can_have_its_own_rules(make_team):
    team = make_team(speech={"answer_above": 0.5, "chats": {str(FORUM): {"answer_above": 1, "react_above": 1}}})
    team.provider.always("judge", {"label": "news"})
    team.say(ANA, FORUM, "anyone?")
    team.say(ANA, ROOM, "anyone?")
    assert (team.replies(FORUM), team.replies(ROOM), len(team.prompts("judge"))) == ([], ["ok"], 1)


@pytest.mark.parametrize("chat", [ROOM, BASIC])
@pytest.mark.long
def test_the_same_text_twice_is_one_message_unless_someone_else_says_it_or_was_asked(team, chat):
    for person, text in [(ANA, "+1"), (ANA, "+1"), (BO, "+1"), (ANA, "yes"), (BO, "and friday?"), (ANA, "yes")]:
        team.say(person, chat, text)
    team.advance(11)
    team.say(ANA, chat, "yes")
    assert [line.text for line in team.transcript(chat)] == ["+1", "+1", "yes", "and friday?", "yes", "yes"]


@pytest.mark.long
def test_no_reply_shows_nothing_not_even_a_preview(team):
    verdict(team, "open_question")
    team.provider.script("big", Chunks("NO_", lambda: time.sleep(1.6), "REPLY"))
    team.say(ANA, ROOM, "anyone?")
    assert team.sends() == []
    assert "the model had nothing to add" in team.command(ANA, "/why", ROOM)


def test_someone_who_asked_is_not_left_with_silence(team):
    team.provider.script("big", "NO_REPLY", "here")
    team.dm(ANA, "hello")
    assert team.replies() == ["here"]


@pytest.mark.long
def test_why_names_the_decision_and_what_was_recalled_while_the_asker_may_see_it(team):
    verdict(team, "for_a_person")
    team.say(ANA, ROOM, "the secret is zebrafish")
    assert "stayed quiet, because nobody called it, and the judge scored 0.30" in team.command(ANA, "/why", ROOM)
    team.dm(BO, "what is the secret?")
    explanation = team.command(BO, "/why")
    assert all(part in explanation for part in ("answered", "private chat", "acme/big", "Ana: the secret is zebrafish"))
    team.telegram.leave(ROOM, BO)
    assert "zebrafish" not in team.command(BO, "/why")


@pytest.mark.long
def test_a_persona_has_its_own_models_and_tools_and_sees_its_teammates_words(pair):
    pair.configure(personas={"echo": {"models": {"chat": ["acme/other"]}, "tools": ["search"], "about": "dates"}})
    pair.provider.script("other", "the launch is on 9 May")
    pair.say(ANA, ROOM, "echo, when is the launch?")
    pair.say(BO, ROOM, "sol, is that right?")
    assert [tool["function"]["name"] for tool in pair.provider.asked("other")[0]["tools"]] == ["search"]
    assert "] Echo (replying to Ana" in pair.prompts()[0]
    assert all(text in pair.prompts()[0] for text in ("the launch is on 9 May", "Echo (@echo_bot): dates"))
    assert pair.prompts("judge") == []


@pytest.mark.parametrize("chat", [ROOM, BASIC])
@pytest.mark.long
def test_personas_that_keep_calling_each_other_stop_at_the_hop_limit_across_restarts(pair, chat):
    pair.provider.always("big", lambda body: f"@{'sol' if 'You are Echo' in str(body) else 'echo'}_bot over to you")
    pair.telegram.say(ANA, chat, "@sol_bot start")
    pair.deliver()
    turns = topology.QUEUES[0]
    while record := pair.stack.receive(turns):
        pair.stack.consume(turns, record)
        pair.advance(10)
        pair.restart()
    assert [reply.bot for reply in pair.telegram.sent()] == ["sol_bot", "echo_bot"] * 2 + ["sol_bot"]
    assert len(pair.transcript(chat)) == 6


def test_a_teammates_message_that_telegram_delivers_too_is_neither_stored_nor_answered_again(pair):
    pair.telegram.say(CY, ROOM, "@sol_bot from a teammate")
    [update] = pair.telegram.take_updates("sol_bot")
    update["message"]["from"] = {"id": 7002, "is_bot": True, "first_name": "Echo"}
    pair.post(update)
    pair.work()
    assert pair.transcript(ROOM) == []


@pytest.mark.long
def test_ten_turns_across_a_reset_and_a_restart_bring_no_greeting(team):
    for number in range(10):
        team.say(ANA, ROOM, f"@sol_bot turn {number}")
        if number == 3:
            team.say(ANA, ROOM, "/new")
        if number == 6:
            team.restart()
    assert [reply for reply in team.replies() if not reply.startswith("fresh start")] == ["ok"] * 10
    assert len({body["messages"][0]["content"] for body in team.provider.asked("big")}) == 1
    assert "fresh start" not in "".join(team.prompts())


def test_the_erase_button_works_only_for_whoever_asked(team):
    team.say(ANA, ROOM, "zebrafish")
    team.command(ANA, "/erase", ROOM)
    offer = team.telegram.sent()[-1]
    [[button]] = offer.reply_markup["inline_keyboard"]
    for person, kept in ((BO, True), (ANA, False)):
        team.telegram.press(person, offer, button["callback_data"])
        team.settle()
        assert ("zebrafish" in team.stored("archive")) == kept
    assert [call.status for call in team.telegram.calls if call.method == "answerCallbackQuery"] == [200, 200]


def test_an_answer_that_is_underway_is_finished_although_the_room_went_quiet(team):
    team.provider.script("big", Calls(("stay_quiet", {"minutes": 480})), "the ninth")
    team.telegram.fail("sendMessage", Fault.flood(5))
    team.say(ANA, ROOM, "sol, give us the date and then leave us")
    team.say(ANA, ROOM, "@sol_bot be quiet")
    assert team.replies_without_ids() == ["the ninth\n\n↳ went quiet for 480 minutes"]
    assert "quiet until Mon 20:00" in team.command(ANA, "/status", ROOM)


@pytest.mark.long
def test_each_persona_answers_only_its_own_question(pair):
    pair.telegram.say(ANA, ROOM, "sol, which port?")
    pair.say(ANA, ROOM, "echo, which date?")
    assert [prompt.partition("Answer this:")[2].count("which") for prompt in pair.prompts()] == [1, 1]
    pair.say(ANA, ROOM, "@echo_bot is this right?", reply_to=pair.telegram.sent()[0])
    assert [reply.bot for reply in pair.telegram.sent()] == ["sol_bot", "echo_bot", "echo_bot"]


def test_a_question_in_two_messages_survives_an_outage_whole(team):
    team.provider.script("big", Status(500))
    team.telegram.say(ANA, ROOM, "@sol_bot quick one:")
    team.say(ANA, ROOM, "which port does staging use?")
    assert (team.replies(), team.prompts()[-1].endswith("staging use?")) == (["ok"], True)


@pytest.mark.long
def test_a_question_that_failed_may_be_asked_again_at_once(team):
    team.provider.script("big", Status(401))
    for _ in range(2):
        team.dm(ANA, "write the plan")
    assert team.replies()[1:] == ["ok"]
