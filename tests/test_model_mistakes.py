"""What real models and providers do wrong, and what the chat then gets."""

import json
import re

import pytest

from sol.domain.clock import DAY, HOUR
from sol.features.schedules.store import Schedules
from sol.models.completion import CALL_AS_TEXT_NOTE
from tests.support.provider import DIGEST, RECORDS, Billed, Calls, Chunks, Status
from tests.support.team import ANA, BO, ROOM
from tests.test_records import pause

FREEZE = {"kind": "decision", "text": "Nothing ships until the audit ends.", "sources": [1]}


def schedules(team, person=ANA):
    return team.stack.stores.get(Schedules).of(person)


def decide(team, reply, text="decided: nothing ships until the audit ends"):
    team.provider.script(RECORDS, *reply if isinstance(reply, tuple) else [reply])
    team.say(BO, ROOM, text)
    team.settles_within = 2000
    pause(team, 3 * HOUR)


# JSON


def test_every_request_for_json_says_so_in_words_and_gives_the_shape(team):
    decide(team, {"records": []})
    team.dm(ANA, "hello")
    asked = [body for body in team.provider.requests if "response_format" in body]
    assert {body["model"] for body in asked} == {"judge", "small", RECORDS}
    for body in asked:
        shape = body["messages"][0]["content"].partition("JSON alone")[2]
        assert all(f'"{name}"' in shape for name in body["response_format"]["json_schema"]["schema"]["properties"])


@pytest.mark.parametrize(
    "reply",
    [
        json.dumps([FREEZE]),
        f"Going by {{1 and 2}}: {json.dumps({'records': [FREEZE]})}",
        f"```json\n{{'records': [{FREEZE | {'replaces': []}},]}}\n```",
        f"Known records: []. New: {json.dumps({'records': [FREEZE]})}",
        {"records": [FREEZE | {"kind": "Decision", "sources": "1", "replaces": None, "due": "none"}]},
    ],
    ids=["a bare list", "braces in the chatter", "bent", "an empty list in the chatter", "loose values"],
)
def test_records_are_read_however_they_are_wrapped(team, reply):
    decide(team, reply)
    assert len(team.provider.asked(RECORDS)) == 1
    assert FREEZE["text"] in team.command(ANA, "/decisions", ROOM)


def test_a_fact_is_read_out_of_chatter(team):
    fact = {"message": 1, "category": "fact", "text": "Has a cat.", "replaces": []}
    team.provider.script("small", f"Going by {{1 and 2}}: {json.dumps({'episode': 'a cat', 'facts': [fact]})}")
    team.dm(ANA, "I have a cat")
    assert "Has a cat." in team.command(ANA, "/memory")


def test_a_persons_id_given_as_a_message_number_is_asked_for_again(team):
    decide(team, ({"records": [FREEZE | {"sources": [502]}]}, {"records": [FREEZE]}))
    first, second = team.prompts(RECORDS)
    assert ("502" in first, "from 1 to 1" in second) == (False, True)
    assert FREEZE["text"] in team.command(ANA, "/decisions", ROOM)


def test_a_provider_that_refuses_response_format_is_asked_without_it(team):
    refusal = Status(400, message="response_format is not supported for this model")
    team.provider.always(RECORDS, lambda body: refusal if "response_format" in body else {"records": [FREEZE]})
    decide(team, ())
    assert FREEZE["text"] in team.command(ANA, "/decisions", ROOM)


@pytest.mark.parametrize(
    "reply", ["I'm sorry.", "- [ ] decision: a freeze", '{"records": [', json.dumps([FREEZE])[:-30]]
)
def test_lines_that_got_no_whole_json_are_read_again_later(team, reply):
    decide(team, (*[reply] * 4, {"records": [FREEZE]}))
    assert FREEZE["text"] in team.command(ANA, "/decisions", ROOM)


@pytest.mark.long
def test_lines_that_never_get_a_usable_reply_are_dead_lettered_and_later_talk_is_still_read(team):
    team.provider.always(RECORDS, "I'm sorry.")
    decide(team, ())
    assert team.stack.backlog("memory-dead") == 1
    decide(team, {"records": [FREEZE | {"text": "We use Postgres."}]}, "decided: Postgres")
    assert "We use Postgres." in team.command(ANA, "/decisions", ROOM)


@pytest.mark.long
@pytest.mark.parametrize(("blanks", "dead"), [(2, 0), (12, 1)])
def test_an_empty_digest_is_tried_again_and_then_dead_lettered(make_team, blanks, dead):
    team = make_team(memory={"daily_reset": False})
    team.provider.script(DIGEST, *[""] * blanks, "the day's digest")
    for number in range(20):
        team.chat.say(BO, ROOM, f"line {number}")
    team.settle()
    team.settles_within = 2000
    pause(team, DAY)
    assert (team.stack.backlog("memory-dead"), "the day's digest" in team.stored("archive")) == (dead, not dead)


def test_a_promises_day_is_counted_from_when_it_was_made(team):
    decide(team, {"records": [{"kind": "commitment", "text": "Bo renews it.", "sources": [1], "due": "by Friday"}]})
    assert "2026-03-06" in team.command(ANA, "/todo", ROOM)


# Arguments


def test_a_list_that_is_written_as_a_string_is_read(team):
    assert team.call(ANA, "send_poll", {"question": "lunch?", "options": '["soup", "rice"]'}, ROOM) == "posted"
    assert [each["text"] for each in team.telegram.sent()[0].extra["poll"]["options"]] == ["soup", "rice"]


@pytest.mark.long
@pytest.mark.parametrize("spelling", ["tuesday", "Tuesday 09:00", "2026-02-24 10:30", "3d", "24 Feb"])
def test_every_tool_takes_the_same_spellings(team, spelling):
    ahead = spelling.replace("02-24", "03-24")
    assert team.call(ANA, "search", {"query": "llama", "since": spelling}) == "nothing found"
    assert "error" not in team.call(ANA, "read_history", {"since": spelling})
    assert team.call(ANA, "schedule", {"text": "stretch", "at": ahead}).startswith("scheduled")


def test_a_recurring_schedule_must_say_whether_it_is_a_job(team):
    assert "give kind" in team.call(ANA, "schedule", {"text": "Summarise yesterday", "cron": "0 9 * * *"})
    assert (schedules(team), "kind" in team.shown()["schedule"]["parameters"]["required"]) == ([], True)


@pytest.mark.long
def test_words_in_place_of_an_id_must_fit_exactly_one_thing(team):
    for text in ("pay the rent", "pay the plumber"):
        team.call(ANA, "schedule", {"text": text, "at": "friday"})
    assert "several fit" in team.call(ANA, "forget", {"id": "pay"})
    assert "error" in team.call(ANA, "forget", {"id": "the car's rent"})
    assert "Thu 2026-03-05 11:00" in team.call(ANA, "change_schedule", {"id": "plumber", "at": "thursday at 11"})
    team.command(ANA, "/remember the dentist is on Elm Street")
    assert "error" in team.call(ANA, "forget", {"id": "the dentist reminder"})
    team.call(ANA, "forget", {"id": "rent reminder"})
    assert [each.text for each in schedules(team)] == ["pay the plumber"]


# Receipts


@pytest.mark.parametrize(
    ("at", "receipt"),
    [
        ("tomorrow at 8:45", "reminder: once, Tue 3 Mar 08:45 Lisbon"),
        ("every monday 9:00 New York time", "reminder: every Mon, next Mon 2 Mar 09:00 New York"),
    ],
)
def test_a_receipt_says_what_was_stored_whatever_the_model_claims(make_team, at, receipt):
    team = make_team(timezone="Europe/Lisbon")
    team.provider.script("big", Calls(("schedule", {"text": "bank", "at": at, "kind": "reminder"})), "daily, then")
    team.dm(ANA, "remind me")
    assert team.replies_without_ids() == [f"daily, then\n\n↳ {receipt}"]
    assert "↳" not in team.ask(ANA, "and now?")


@pytest.mark.parametrize("start", ["", "  ", "**", "> ", "- "])
def test_a_model_cannot_write_a_receipt(team, start):
    team.provider.script("big", f"I will remind you.\n\n{start}↳ reminder: once, Tue 3 Mar 08:45 UTC")
    team.dm(ANA, "remind me tomorrow")
    assert team.replies() == ["I will remind you."]


# Sol's own forms


@pytest.mark.parametrize(
    "answer",
    [
        "[2026-03-02 12:00] Sol: on 19 March",
        "[m4] [12:00] Sol: on 19 March",
        f"Ana #{ANA}: on 19 March",
        f"**Ana #{ANA}:**\non 19 March",
        f'[m1] [2026-03-02 12:00] Ana #{ANA} (replying to Bo: "when (roughly)?"): on 19 March',
        "Sol (AI, may be wrong): on 19 March",
        "A sample of the archive, with lines left out:\n## Team, 2026-03-02 12:00\non 19 March",
        f"{CALL_AS_TEXT_NOTE}\n\non 19 March",
        "on 19 March (Sol has already done this, and need not again: saved note 1a2b3c)",
        '[called search with {"query": "move"}]\non 19 March',
        "Answer this:\non 19 March [m7]",
    ],
)
def test_the_forms_of_the_prompt_do_not_reach_the_chat_or_the_transcript(team, answer):
    team.provider.script("big", answer)
    team.dm(ANA, "when is the move?")
    assert team.replies() == [team.transcript(ANA)[-1].text] == ["on 19 March"]


@pytest.mark.parametrize(
    "answer",
    [
        "Skip step 2 (Ada has already done this). It fails (called foo with None), so x = a[m2].",
        "## Standup, 2026-03-04 09:00\n[2026-03-04 09:00] door opened\n[2026-03-04 09:05] door shut",
        "It is now Monday 2026-03-02 12:00 (UTC).",
        f"Issue #{ANA}: the door is stuck\n[09:05] door shut",
        "the log says:\n\n```\n[2026-03-02 12:00] Sol: started [m1]\n```\n\n`[m1]` is fine (tool results vary)",
    ],
)
def test_what_only_looks_like_a_form_stays(team, answer):
    team.provider.script("big", answer)
    team.dm(ANA, "what does the log say?")
    assert team.transcript(ANA)[-1].text == answer


def test_a_mark_becomes_the_link_to_its_line(team):
    team.say(BO, ROOM, "lunch is at one")
    said = team.say(BO, ROOM, "the move is on 19 March")
    team.provider.script(
        "big", lambda body: "19 March " + re.search(r"(\[m\d+\]).*19 March", body["messages"][-1]["content"])[1]
    )
    team.say(ANA, ROOM, "@sol_bot when is the move?")
    assert [each["url"] for each in team.telegram.sent()[-1].entities] == [
        f"https://t.me/c/1000000001/{said.shared_id}"
    ]


# Silence


@pytest.mark.parametrize(("answer", "emoji"), [("NO_REPLY", "👀"), (Calls(("react", {"emoji": "👍"})), "👍")])
def test_thanks_gets_a_reaction_and_costs_one_call(team, answer, emoji):
    team.say(ANA, ROOM, "@sol_bot which port?")
    team.provider.script("big", answer)
    thanks = team.say(ANA, ROOM, "thanks", reply_to=team.telegram.sent()[0])
    assert (team.replies(), thanks.reactions, len(team.prompts())) == (["ok"], {"sol_bot": emoji}, 2)
    assert "react" in team.shown()


@pytest.mark.parametrize("request_", ["cancel my reminder", "ok, cancel the reminder", "ok do it"])
def test_a_request_without_a_question_mark_is_still_owed_an_answer(team, request_):
    team.provider.always("big", "NO_REPLY")
    team.dm(ANA, request_)
    assert "came back with nothing" in team.replies()[0]


# What the model is shown


def test_the_system_prompt_and_the_tools_are_the_same_in_every_chat_and_short(team):
    team.dm(ANA, "hey")
    team.say(BO, ROOM, "@sol_bot hey")
    private, group = team.provider.asked("big")
    assert (private["messages"][0], private["tools"]) == (group["messages"][0], group["tools"])
    assert len(json.dumps(group)) < 5000


def test_a_tool_is_shown_when_it_can_be_of_use_and_can_be_asked_for_otherwise(team):
    team.dm(ANA, "hey")
    standing = list(team.shown())
    assert standing == ["read_history", "schedule", "search", "more_tools"]
    team.dm(ANA, "let's vote on lunch")
    assert list(team.shown()) == [*standing, "send_poll"]
    team.dm(ANA, None, document=team.telegram.document("costs.csv", b"a,b\n1,2\n"), caption="here")
    assert list(team.shown()) == [*standing, "read_document", "run_code", "send_file"]
    team.provider.script("big", Calls(("more_tools", {})))
    team.dm(BO, "mach eine Umfrage")
    assert set(team.shown()) == {*team.offered(), "more_tools"} >= {"send_poll", "research", "save_skill"}


@pytest.mark.long
def test_a_rule_in_force_is_shown_for_any_wording_and_under_newer_decisions(team):
    decide(team, {"records": [FREEZE]})
    decide(team, {"records": [FREEZE | {"text": f"We chose vendor {n}."} for n in range(35)]}, "many vendors")
    team.command(ANA, "/new", ROOM)
    for chat in (ROOM, None):
        team.ask(ANA, "can I push the door API change now?", chat)
        assert FREEZE["text"] in team.prompts()[-1]


def test_the_judge_is_told_the_weekday(team):
    team.say(BO, ROOM, "deploying now")
    assert "It is Monday" in team.prompts("judge")[0]


@pytest.mark.long
def test_recall_gives_what_bears_on_the_question_in_time_order_and_otherwise_nothing(make_team):
    team = make_team(models={"embed": "acme/vectors"})
    chatter = [f"{thing} {state}" for thing in ("coffee", "printer", "lift") for state in ("broke", "works", "hums")]
    for text in ("hey all", "the warehouse move is on 12 March", *chatter):
        team.say(BO, ROOM, text)
    team.advance(DAY)
    team.say(BO, ROOM, "when is the warehouse move? on 19 March now")
    for thread, question in enumerate(["hey", "name a prime number", "when is the warehouse move?"], 2):
        team.dm(ANA, question, thread=thread)
    greeting, unrelated, related = team.prompts()
    assert ("Bo" in greeting, "Bo" in unrelated, "lift" in related) == (False, False, False)
    assert related.index("12 March") < related.index("19 March")


# Providers


def test_whatever_a_provider_attaches_to_a_call_goes_back_with_it(make_team):
    team = make_team(dialect="openrouter")
    thought = {"type": "reasoning.text", "index": 0}
    sealed = {"type": "reasoning.encrypted", "index": 1, "data": "c2VhbGVk", "id": "call_1"}
    call = {"index": 0, "id": "call_1", "function": {"name": "search", "arguments": '{"query": "x"}'}, "seal": "s"}
    pieces = [thought | {"text": "let me "}, thought | {"text": "look", "signature": "sig"}, sealed]
    team.provider.script("big", Chunks(*({"reasoning_details": [each]} for each in pieces), {"tool_calls": [call]}))
    team.dm(ANA, "find x")
    returned = team.provider.asked("big")[1]["messages"][-2]
    assert returned["reasoning_details"] == [thought | {"text": "let me look", "signature": "sig"}, sealed]
    assert (returned["tool_calls"][0]["seal"], team.replies()) == ("s", ["ok"])


def test_a_provider_that_will_not_take_back_what_it_attached_is_asked_without(team):
    call = {"index": 0, "id": "call_1", "function": {"name": "search", "arguments": '{"query": "x"}'}}
    team.provider.script("big", Chunks({"channel": "commentary", "tool_calls": [call]}))
    team.dm(ANA, "find x")
    assert (team.provider.refusals.pop(), team.replies()) == ("unknown field in a message", ["ok"])


@pytest.mark.parametrize(("price", "micros"), [({"cached": 1}, 1900), ({}, 10_000)])
def test_cached_tokens_are_counted_at_their_own_price(team, price, micros):
    prices = {"big": {"input": 10} | price, "small": {"input": 0}}
    team.configure(providers={"acme": {"base_url": team.provider.url, "prices": prices}})
    team.provider.script("big", Billed("ok", 1000, 1, cached_tokens=900))
    team.dm(ANA, "hello")
    assert [item["micros"] for item in team.stack.cloud.read_table("work") if item.get("micros")] == [micros] * 2


# Replies of SmolLM3-3B


@pytest.mark.parametrize(
    "first",
    [
        "no_reply",
        '{"name": "answer", "arguments": {"text": "Canberra"}}',
        '{"name": "search", "arguments": {"query": "capital',
    ],
)
def test_a_reply_that_is_no_answer_is_asked_for_again(team, first):
    team.provider.script("big", first, "Canberra")
    team.dm(ANA, "what is the capital of Australia?")
    assert team.replies() == ["Canberra"]


def test_its_own_username_before_an_answer_is_dropped(team):
    team.provider.script("big", "sol_bot: on 19 March")
    team.dm(ANA, "when is the move?")
    assert team.replies() == ["on 19 March"]


def test_an_unasked_answer_that_knows_nothing_is_not_sent(team):
    team.provider.always("judge", {"label": "open_question"})
    team.provider.script("big", "i don't know the vpn's address.", "it is 10.0.0.1")
    for _ in range(2):
        team.say(BO, ROOM, "does anyone know the vpn's address?")
        team.advance(HOUR)
    assert team.replies() == ["it is 10.0.0.1"]


def test_a_small_model_gets_tools_only_where_something_is_to_be_done(team):
    team.configure(providers={"acme": {"base_url": team.provider.url, "context_tokens": 8192}})
    for text in ("hello there", "what is the capital of Australia?", "can you remind me at noon to call the bank?"):
        team.dm(ANA, text)
    # The reminder is asked for twice, since the reply has no call.
    assert ["tools" in body for body in team.provider.asked("big")] == [False, False, True, True]
    assert team.prompts()[-1].endswith("call schedule.)")
    team.dm(ANA, "the spare key is in the blue folder")
    assert team.prompts()[-1].endswith("that you have noted it.)")


@pytest.mark.parametrize("second", [Calls(("schedule", {"text": "bank", "at": "13:00"})), "no need"])
def test_a_small_model_that_only_promises_is_asked_once_more_for_the_call(team, second):
    team.configure(providers={"acme": {"base_url": team.provider.url, "context_tokens": 8192}})
    team.provider.script("big", "hi, Ana", "I will remind you.", second)
    team.dm(ANA, "hello")
    team.dm(ANA, "remind me at 13:00 to call the bank")
    called = isinstance(second, Calls)
    assert team.replies_without_ids()[1:] == [
        "ok\n\n↳ reminder: once, Mon 2 Mar 13:00 UTC" if called else "I will remind you."
    ]
    assert ["hi, Ana" in prompt for prompt in team.prompts()[1:3]] == [True, False]


def test_a_promise_that_is_echoed_and_then_quoted_in_place_of_its_label_is_closed(team):
    promise = {"kind": "commitment", "text": "Bo will write the guide.", "sources": [1], "owner": "Bo"}
    decide(team, {"records": [promise]}, "I will write the guide")
    team.advance(DAY)
    quote = "commitment, Mon 2026-03-02: Bo will write the guide."
    kept = promise | {"text": "Bo has written the guide.", "status": "done", "replaces": [quote]}
    decide(team, {"records": [promise | {"due": "Mon 2026-03-02"}, kept]}, "the guide is finished")
    assert team.command(ANA, "/todo", ROOM).startswith("no open commitments")
