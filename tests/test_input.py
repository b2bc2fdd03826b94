"""What people send reaches the model, whether it is live, quoted or exported. Every message here is made up."""

import inspect
import json
import re
from pathlib import Path

import pytest
import telegram

import sol.channels.telegram
from sol.channels.telegram.messages import read_incoming, read_new_topic_name
from sol.channels.wire import Wire
from sol_cli.importing.telegram.reader import read_export
from tests.support.team import ANA, BASIC, BO, FORUM, ROOM
from tests.test_import import chat, load, message, texts

PLAN = "https://example.com/plan"
PIER = {"latitude": 41.14, "longitude": -8.61}
FROM_DEE = {"type": "hidden_user", "date": 1, "sender_user_name": "Dee"}
ELSEWHERE = {"external_reply": {"origin": FROM_DEE}, "quote": {"text": "ask @sol_bot\nabout 6432", "position": 0}}
TASKS = [{"id": 1, "text": "tag", "completion_date": 1}, {"id": 2, "text": "ship"}]
OPTIONS = [{"persistent_id": "a", "text": "soup", "voter_count": 2}, {"persistent_id": "b", "text": "rice"}]


def rich(*blocks):
    return {"rich_message": {"blocks": list(blocks)}}


def paragraph(*pieces):
    return {"type": "paragraph", "text": list(pieces)}


def boxes(**ticked):
    items = [{"blocks": [paragraph(name)], "has_checkbox": True, "is_checked": done} for name, done in ticked.items()]
    return {"type": "list", "items": items}


def styled(kind, offset, length, **more):
    return {"type": kind, "offset": offset, "length": length} | more


def send(team, person, room, fields, **options):
    fields = dict(fields)
    return team.say(person, room, fields.pop("text", None), **fields, **options)


MESSAGES = {
    "linked words": ({"text": "the plan", "entities": [styled("text_link", 4, 4, url=PLAN)]}, f"the plan\n{PLAN}"),
    "struck words": ({"text": "🎉 Monday Friday", "entities": [styled("strikethrough", 3, 6)]}, "🎉 ~~Monday~~ Friday"),
    "a date": (
        {"text": "at noon", "entities": [styled("date_time", 3, 4, unix_time=1_772_452_800)]},
        "at noon (2026-03-02 12:00 UTC)",
    ),
    "a preview": ({"text": "read this", "link_preview_options": {"url": PLAN}}, f"read this\n{PLAN}"),
    "a button": (
        {"text": "ready", "reply_markup": {"inline_keyboard": [[{"text": "Open", "url": PLAN}]]}},
        f"ready\n[Open]({PLAN})",
    ),
    "a rich link": (rich(paragraph("see ", {"type": "url", "text": "this", "url": PLAN})), f"see [this]({PLAN})"),
    "rich ticks": (rich(boxes(tag=True, ship=False)), "- [x] tag\n- [ ] ship"),
    "a rich table": (rich({"type": "table", "cells": [[{"text": "db"}, {"text": "6432"}]]}), "db | 6432"),
    "a rich map": (rich({"type": "map", "location": PIER}), "[location: 41.14, -8.61]"),
    "a new kind of block": (rich({"type": "banner", "text": {"type": "glow", "text": "new words"}}), "new words"),
    "a location": ({"location": PIER}, "[location: 41.14, -8.61]"),
    "a venue": (
        {"venue": {"title": "Pier", "address": "1 Quay St", "location": PIER}, "location": PIER},
        "[venue: Pier; 1 Quay St; 41.14, -8.61]",
    ),
    "a contact": (
        {"contact": {"first_name": "Dee", "phone_number": "+15550100", "vcard": "EMAIL;TYPE=work:dee@example.com"}},
        "[contact: Dee; +15550100; dee@example.com]",
    ),
    "a poll": ({"poll": {"question": "Lunch?", "options": OPTIONS}}, "[poll: Lunch?; options: soup (votes: 2) | rice]"),
    "a checklist": ({"checklist": {"title": "Release", "tasks": TASKS}}, "[checklist: Release; tasks: [x] tag | ship]"),
    "dice": ({"dice": {"emoji": "🎲", "value": 5}}, "[dice: 🎲; rolled: 5]"),
}


@pytest.mark.parametrize("name", MESSAGES)
@pytest.mark.long
def test_all_of_a_message_reaches_the_model_when_it_is_sent_or_replied_to(team, name):
    fields, expected = MESSAGES[name]
    team.dm(ANA, **{"text": None} | fields)
    hint = "\n\n(If that takes a tool, call send_poll.)" if name == "a poll" else ""
    assert team.prompts()[-1].endswith(f"Answer this:\n{expected}{hint}")
    team.say(ANA, ROOM, "@sol_bot and this?", reply_to=send(team, BO, ROOM, fields))
    assert f'replying to Bo: "{" ".join(expected.split())}"' in team.prompts()[-1]
    assert not any("can't" in reply for reply in team.replies())


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        (ELSEWHERE, "ask @sol_bot about 6432"),
        ({"external_reply": {"origin": FROM_DEE, "location": PIER}}, "[location: 41.14, -8.61]"),
    ],
)
def test_a_quote_from_another_chat_is_in_this_prompt_and_the_next(team, fields, expected):
    team.dm(ANA, "is that right?", **fields)
    team.dm(ANA, "why?")
    quoted = f'[quoting Dee from elsewhere: "{expected}"]\nis that right?'
    assert [quoted in prompt for prompt in team.prompts()] == [True, True]


def test_a_file_that_is_quoted_from_another_chat_is_opened(team):
    document = {"file_id": team.telegram.add_file(b"port = 6432"), "file_unique_id": "u", "file_name": "db.ini"}
    team.dm(ANA, "which port?", external_reply={"origin": FROM_DEE, "document": document})
    assert "port = 6432" in team.prompts()[-1]


def test_quoted_words_call_nobody_and_are_no_source_of_facts(team):
    said = team.say(ANA, ROOM, "hm", **ELSEWHERE)
    assert team.replies() == []
    team.chat.edit(said, "@sol_bot is that right?")
    team.settle()
    assert len(team.replies()) == 1
    [extraction] = team.prompts("small")
    assert ("is that right?" in extraction, "6432" in extraction) == (True, False)


def test_an_edit_of_a_call_under_a_quote_is_not_answered_again(team):
    said = team.say(ANA, ROOM, "sol, is taht right?", **ELSEWHERE | {"quote": {"text": "6432", "position": 0}})
    team.chat.edit(said, "sol, is that right?")
    team.settle()
    assert len(team.replies()) == 1


@pytest.mark.parametrize(
    ("name", "picked", "words"),
    [("a checklist", {"reply_to_checklist_task_id": 2}, "ship"), ("a poll", {"reply_to_poll_option_id": "b"}, "rice")],
)
def test_a_reply_to_one_task_or_option_names_it(team, name, picked, words):
    fields, whole = MESSAGES[name]
    team.say(ANA, ROOM, "@sol_bot this one", reply_to=send(team, BO, ROOM, fields), **picked)
    assert f'replying to Bo: "{whole} {words}"' in team.prompts()[-1]


@pytest.mark.parametrize(
    ("mention", "more", "answers"),
    [
        ({"type": "mention", "text": "@Sol_Bot", "username": "Sol_Bot"}, {}, 1),
        ({"type": "bold", "text": {"type": "text_mention", "text": "you", "user": {"id": 7001}}}, {}, 1),
        ({"type": "mention", "text": "@sol_bot", "username": "sol_bot"}, {"forward_origin": FROM_DEE}, 0),
        ({"type": "mention", "text": "@dee", "username": "dee"}, {}, 0),
        ({"type": "code", "text": "@sol_bot"}, {}, 0),
    ],
)
def test_a_mention_inside_a_rich_message_is_a_call(team, mention, more, answers):
    send(team, ANA, ROOM, rich({"type": "list", "items": [{"blocks": [paragraph("check it ", mention)]}]}), **more)
    assert len(team.replies()) == answers


@pytest.mark.parametrize(
    ("first", "then", "shown"),
    [
        ({"location": PIER | {"live_period": 900}}, {"location": PIER | {"latitude": 41.2}}, "41.2, -8.61"),
        (MESSAGES["a poll"][0], {"poll": {"question": "Lunch?", "options": OPTIONS, "is_closed": True}}, "closed"),
        (rich(boxes(ship=False)), rich(boxes(ship=True)), "[x] ship"),
        (
            {"checklist": {"title": "Release", "tasks": [{"id": 1, "text": "tag"}]}},
            {"checklist": {"title": "Release", "tasks": TASKS[:1]}},
            "[x] tag",
        ),
    ],
)
def test_a_move_a_vote_or_a_tick_is_stored_with_no_model_call_and_no_fact_brought_back(team, first, then, shown):
    team.configure(models={"embed": "acme/vectors"})
    team.learn("lives in Porto")
    said = team.dm(ANA, None, **first)
    team.dm(ANA, f"/forget {team.command(ANA, '/memory').split()[1]}")
    before = len(team.provider.requests)
    team.advance(5)
    team.chat.edit(said, None, **then)
    team.settle()
    assert shown in team.transcript(ANA)[0].text
    assert (len(team.provider.requests), "lives in Porto" in team.stored("archive")) == (before, False)


# Fields of the Bot API's Message that hold nothing that its sender says.
SERVICE_MESSAGES = """
    boost_added channel_chat_created chat_background_set chat_owner_changed chat_owner_left chat_shared
    checklist_tasks_added checklist_tasks_done connected_website delete_chat_photo direct_message_price_changed
    forum_topic_closed forum_topic_reopened general_forum_topic_hidden general_forum_topic_unhidden gift
    gift_upgrade_sent giveaway_completed giveaway_created managed_bot_created message_auto_delete_timer_changed
    new_chat_photo new_chat_title paid_message_price_changed passport_data pinned_message poll_option_added
    poll_option_deleted proximity_alert_triggered refunded_payment successful_payment suggested_post_approval_failed
    suggested_post_approved suggested_post_declined suggested_post_paid suggested_post_refunded supergroup_chat_created
    unique_gift users_shared video_chat_ended video_chat_participants_invited video_chat_scheduled video_chat_started
    web_app_data write_access_allowed
"""
DELIVERY_DETAILS = """
    author_signature business_connection_id direct_messages_topic effect_id guest_bot_caller_chat guest_bot_caller_user
    guest_query_id has_media_spoiler has_protected_content is_automatic_forward is_from_offline is_paid_post
    paid_star_count sender_boost_count sender_business_bot sender_tag show_caption_above_media suggested_post_info
    via_bot
"""


def test_every_field_of_a_message_is_read_or_listed_as_left_out():
    """Fails when a new python-telegram-bot knows a field that nobody has decided about."""
    source = "".join(path.read_text() for path in Path(sol.channels.telegram.__file__).parent.glob("*.py"))
    fields = set(inspect.signature(telegram.Message).parameters) - {"api_kwargs", "from_user"}
    unread = fields - set(re.findall(r'"(\w+)"', source))
    assert unread == {*SERVICE_MESSAGES.split(), *DELIVERY_DETAILS.split()}


def test_a_topic_s_name_is_read_from_live_messages_and_from_an_export(team):
    team.telegram.say(ANA, FORUM, "budget", thread=team.telegram.add_topic(FORUM, "Money"))
    created, said = (Wire(update["message"]) for update in team.telegram.take_updates("sol_bot"))
    assert (read_new_topic_name(created), read_new_topic_name(said)) == ("Money", None)
    assert read_new_topic_name(Wire({"forum_topic_edited": {"name": "Cash"}})) == "Cash"
    assert read_incoming(said, "sol", 7001).topic_name == "Money"
    path = team.folder / "result.json"
    path.write_text(json.dumps(chat([{"id": 2, "type": "service", "action": "topic_created", "title": "Money"}])))
    with read_export(path, None, lambda _: None) as export:
        assert export.chats[0].topics == {2: "Money"}


# Exports.

EXPORTED_TICKS = [
    {"task_state": state, "blocks": [paragraph(name)]} for name, state in [("tag", "checked"), ("ship", "unchecked")]
]
EXPORTED = {
    "linked words": {"text": ["the ", {"type": "text_link", "text": "plan", "href": PLAN}]},
    "struck words": {"text": ["🎉 ", {"type": "strikethrough", "text": "Monday"}, " Friday"]},
    "a button": {"text": "ready", "inline_bot_buttons": [[{"type": "url", "text": "Open", "data": PLAN}]]},
    "a rich link": rich(paragraph("see ", {"type": "text_link", "text": "this", "href": PLAN})),
    "rich ticks": rich({"type": "list", "items": EXPORTED_TICKS}),
    "a rich table": rich({"type": "table", "rows": [{"cells": [{"text": "db"}, {"text": "6432"}]}]}),
    "a location": {"location_information": PIER},
    "a venue": {"place_name": "Pier", "address": "1 Quay St", "location_information": PIER},
    "a poll": {"poll": {"question": "Lunch?", "answers": [{"text": "soup", "voters": 2}, {"text": "rice"}]}},
}


def without_text(id, at=None):
    return {name: value for name, value in message(id, "", at=at).items() if name != "text"}


def test_an_exported_message_reads_as_it_does_live(team):
    load(team, chat([without_text(id) | fields for id, fields in enumerate(EXPORTED.values(), 1)]))
    assert texts(team) == [MESSAGES[name][1] for name in EXPORTED]


@pytest.mark.long
def test_an_exported_message_that_sol_heard_live_is_not_stored_twice(team):
    entries = []
    for id, (name, fields) in enumerate(EXPORTED.items(), 9000):
        team.advance(2)
        entries.append(without_text(id, send(team, ANA, BASIC, MESSAGES[name][0]).date) | fields)
    assert load(team, chat(entries, BASIC)) == 0


@pytest.mark.parametrize("padding", [65_532, 65_533, 65_534, 65_535, 65_536])
def test_an_old_hex_escape_is_read_wherever_the_file_is_cut_into_chunks(team, padding):
    export = json.dumps(chat([message(1, "pageHEXbreak in C:\\x0C")])).replace("HEX", r"\x0C")
    load(team, (" " * (padding - export.index(r"\x0C")) + export).encode())
    assert texts(team) == ["page\x0cbreak in C:\\x0C"]
