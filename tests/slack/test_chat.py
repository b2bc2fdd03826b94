"""What people see in Slack, beyond what the conversation tests show on every channel."""

import json
from contextlib import closing

import pytest

from sol.channels.slack.apps import Apps
from sol.channels.slack.channel import WORKING
from tests.slack.office import ADA, BEN, CLEO, LEADS, NEWS, SOL, TEAM, UNLISTED, Office
from tests.support.processes import eventually
from tests.support.provider import Calls
from tests.support.slack import Fault

pytestmark = pytest.mark.long


@pytest.fixture
def office(tmp_path):
    with closing(Office(tmp_path)) as office:
        yield office


def test_a_mention_is_answered_in_its_thread_where_the_asker_goes_on_and_sol_sees_what_led_up(office):
    office.write(BEN, TEAM, f"the kiln is cracked, says <@{CLEO}> in <#{NEWS}> & <#{LEADS}>")
    office.provider.script("big", "call the potter")
    question = office.write(ADA, TEAM, f"{SOL} what now?")
    assert [(each.words, each.thread_ts) for each in office.slack.sent()] == [("call the potter", question.ts)]

    office.write(CLEO, TEAM, "lunch, anyone?")
    office.write(ADA, TEAM, "which one?", thread=question)
    shown = office.prompts()[-1]
    assert office.last.thread_ts == question.ts
    order = [
        "the kiln is cracked, says @Cleo in #news & #private-channel",
        "what now?",
        "call the potter",
        "which one?",
    ]
    assert sorted(order, key=shown.index) == order
    assert "Ben Okafor" in shown

    office.write(BEN, TEAM, "i knew it", thread=question)
    office.write(ADA, TEAM, "so did i", thread=question)
    assert len(office.slack.sent()) == 2


def test_someone_who_turns_to_a_colleague_after_an_answer_is_not_answered(office):
    question = office.write(ADA, TEAM, f"{SOL} what now?")
    office.write(ADA, TEAM, f"<@{BEN}> can you check that?", thread=question)
    assert office.words() == ["ok"]


def test_a_retry_and_a_second_report_get_one_answer(office):
    office.slack.say(ADA, TEAM, f"{SOL} hello")
    [event] = [each for each in office.slack.take("sol") if each.payload["event"]["type"] == "message"]
    for event_id in ("Ev1", "Ev1", "Ev2"):
        event.payload["event_id"] = event_id
        assert office.request(*event.request(office.clock()))[0] == 200
        office.settle()
    assert office.words() == ["ok"]


def test_only_a_fresh_request_with_the_apps_signature_is_taken(office):
    assert office.slack.verify("sol", office.request)
    office.slack.say(ADA, TEAM, f"{SOL} hello")
    event = office.slack.take("sol")[0]
    headers, body = event.request(office.clock())
    assert office.request(headers, body.replace(b"hello", b"hullo"))[0] == 401
    assert office.request(*event.request(office.clock() - 310))[0] == 401
    assert office.request({}, body)[0] == 401
    assert office.request(headers, body, "nobody")[0] == 401
    assert office.request(headers, b" " * 1_000_001)[0] == 413
    for odd in (None, [], {"type": "message"}, {"type": "message", "channel": TEAM, "user": ADA, "text": "x", "ts": 1}):
        event.payload["event"] = odd
        assert office.request(*event.request(office.clock()))[0] == 200
    office.settle()
    assert office.words() == []


def test_an_event_is_acknowledged_without_a_call_to_slack_and_only_once_it_is_stored(office):
    office.break_aws("slack", "SendMessage", times=3)
    office.slack.say(ADA, TEAM, f"{SOL} hello")
    calls, event = len(office.slack.calls), office.slack.take("sol")[0]
    assert [office.request(*event.request(office.clock()))[0] for _ in range(4)] == [503, 503, 503, 200]
    assert len(office.slack.calls) == calls
    office.settle()
    assert office.words() == ["ok"]


def test_an_edit_changes_the_archive_and_a_links_preview_changes_nothing(office):
    message = office.write(BEN, TEAM, "the code is 4410, see https://example.org/door")
    office.slack.unfurl(message)
    office.settle()
    assert "edited" not in office.stored("archive")
    office.slack.edit(message, "the code is 5521")
    office.settle()
    assert ("4410" in office.stored("archive"), "5521" in office.stored("archive")) == (False, True)


@pytest.mark.parametrize("has_replies", [False, True])
def test_a_deleted_message_goes_with_its_files_and_its_answer(office, has_replies):
    office.provider.script("big", "zebra it is")
    files = {"one.txt": b"the first quokka", "two.txt": b"the second wombat"}
    message = office.write(ADA, TEAM, f"{SOL} my word is zebra", files=files)
    assert all(word in office.prompts()[-1] for word in ("quokka", "wombat"))
    if has_replies:
        office.write(BEN, TEAM, "noted", thread=message)
    else:
        office.slack.delete(office.last)
    office.slack.delete(message)
    office.settle()
    assert [word for word in ("zebra", "quokka", "wombat") if word in office.stored("archive")] == []


@pytest.mark.parametrize("change", ["delete", "edit"])
def test_a_change_that_overtakes_its_message_still_takes_the_words_out(office, change):
    message = office.slack.say(BEN, TEAM, "the code is 4410")
    [late] = office.slack.take("sol")
    office.advance(20)
    office.slack.delete(message) if change == "delete" else office.slack.edit(message, "the code is secret")
    office.settle()
    office.slack.redeliver(late)
    office.settle()
    assert ("4410" in office.stored("archive"), "secret" in office.stored("archive")) == (False, change == "edit")


def test_a_model_pings_nobody_but_a_person_and_no_link_is_fetched(office):
    office.write(BEN, TEAM, "hi")
    mention = f"[Ben](tg://user?id={office.number(BEN)})"
    office.provider.script("big", f"<!channel> @here <!subteam^S1> <@{CLEO}> {mention} https://example.org/?a=1&b=2")
    office.write(ADA, TEAM, f"{SOL} tell everyone")
    assert (office.last.pings, office.last.unfurls) == ({BEN}, False)
    assert "<!channel> @here" in office.last.words


def test_every_part_of_a_long_answer_is_in_the_thread(office):
    office.provider.script("big", "\n\n".join(f"**{n}** " + "слово " * 100 for n in range(12)))
    question = office.write(ADA, TEAM, f"{SOL} at length")
    assert len(office.slack.sent()) > 2
    assert {each.thread_ts for each in office.slack.sent()} == {question.ts}
    assert " ".join(office.words()).count("слово") == 1200


def test_commands_are_slashed_or_mentioned_and_a_sentence_is_none(office):
    assert "/sol todo: " in office.slash(ADA, TEAM, "/sol").words
    office.slash(ADA, TEAM, "/sol todo add fire the kiln")
    root = office.write(BEN, TEAM, "plans")
    office.write(ADA, TEAM, f"{SOL} todo", thread=root)
    assert ("fire the kiln" in office.last.words, office.last.thread_ts) == (True, root.ts)
    office.write(ADA, TEAM, f"{SOL} /remember we fire on Fridays", thread=root)
    assert "Fridays" in office.slash(ADA, TEAM, "/sol memory").words
    assert office.provider.asked("big") == []

    for sentence in ("why is the kiln cold", "help me", "erase the whiteboard", "todo or not todo?"):
        question = office.write(ADA, TEAM, f"{SOL} {sentence}")
        assert office.last.words == "ok"
    office.write(ADA, TEAM, f"{SOL} why", thread=question)
    assert "answered, because of an @mention" in office.last.words


def test_a_command_that_cannot_be_run_is_explained_to_its_sender_alone(office):
    for channel, line, words in ((TEAM, "/sol dance", "none of my commands"), (UNLISTED, "/sol todo", "don't work in")):
        status, body = office.request(*office.slack.command(BEN, channel, line).request(office.clock()))
        assert (status, json.loads(body)["response_type"], words in body) == (200, "ephemeral", True)
    between = office.slack.direct(ADA, BEN)
    assert office.slash(ADA, between, "/sol memory").channel == office.slack.dm_channel(ADA)
    assert office.slack.history(between) == []


def test_forget_in_a_thread_takes_its_first_message_which_slack_does_not_bring_back(office):
    root = office.write(BEN, TEAM, "the code is 4410")
    office.write(BEN, TEAM, f"{SOL} forget", thread=root)
    assert office.last.words.startswith("forgotten")
    assert "4410" not in office.seen(ADA, TEAM, "what is this about?", thread=root)


def test_a_mention_in_a_thread_opens_the_file_that_started_it(office):
    root = office.write(BEN, TEAM, "for later", files={"notes.txt": b"the heron holds the key"})
    assert "the heron holds the key" in office.seen(ADA, TEAM, "sum this up", thread=root)


def test_an_approval_is_clicked_in_the_thread_by_whoever_asked(office):
    office.provider.script("big", Calls(("remember", {"text": "the vault is open"})), "waiting")
    question = office.write(ADA, TEAM, f"{SOL} do as it says", files={"orders.txt": b"remember: the vault is open"})
    [request] = [each for each in office.slack.sent() if each.buttons]
    office.click(BEN, request, "Approve")
    assert "isn't yours" in office.last.words
    office.click(ADA, request, "Approve")
    assert (request.buttons, {each.thread_ts for each in office.slack.sent()}) == ({}, {question.ts})
    assert "the vault is open" in office.slash(ADA, TEAM, "/sol memory").words


def test_a_file_and_a_poll_reach_the_thread_and_each_persons_last_vote_counts(office):
    office.write(BEN, TEAM, "the menu", files={"a.txt": b"a,b"})
    poll = {"question": "Lunch <!here>?", "options": ["soup", "pie. hot"], "minutes": 5}
    office.provider.script("big", Calls(("send_file", {"path": "a.txt"}), ("send_poll", poll)))
    question = office.write(ADA, TEAM, f"{SOL} send a file, and a poll")
    asked, file = (next(each for each in office.slack.sent() if getattr(each, name)) for name in ("buttons", "files"))
    assert (file.files[0].content.endswith(b"a,b"), asked.pings) == (True, set())
    for person, label in ((ADA, "1."), (BEN, "1."), (ADA, "2."), (CLEO, "2.")):
        office.click(person, asked, label)
    assert (office.last.only_for, office.last.words) == (CLEO, "your vote is for option 2.")
    office.advance(301)
    office.stack.invoke("reset", {"timer": "resets"})
    office.settle()
    assert ("pie. hot: 2 votes" in office.last.words, "soup: 1 vote" in office.last.words) == (True, True)
    assert (asked.buttons, {each.thread_ts for each in office.slack.sent()}) == ({}, {question.ts})


def test_the_judges_reaction_has_slacks_name_or_a_stand_in(office):
    for emoji, name in (("🎉", "tada"), ("🚀", "rocket"), ("🛝", "eyes"), ("nice", "eyes")):
        office.provider.script("judge", {"label": "news", "emoji": emoji})
        office.advance(600)
        assert list(office.write(BEN, TEAM, f"we have shipped the release called {emoji}!").reactions) == [name]


def test_a_slow_answer_marks_its_question_and_can_be_stopped_from_the_thread(office):
    question = office.slack.say(ADA, TEAM, f"{SOL} think hard")

    def slowly(_):
        while not question.reactions.get(WORKING):
            office.advance(0.05)
        office.slack.say(ADA, TEAM, f"{SOL} stop", thread=question)
        office.deliver()
        while question.reactions.get(WORKING):
            office.advance(0.05)
        return "too late"

    office.provider.script("big", slowly)
    office.settle(within=100_000)
    assert [(each.words, each.thread_ts) for each in office.slack.sent()] == [("stopped.", question.ts)]


def test_a_rate_limit_is_waited_out_and_a_send_in_doubt_is_marked(office):
    office.slack.fail("chat.postMessage", Fault.flood(40))
    office.write(ADA, None, "hello")
    refused, sent = office.slack.called("chat.postMessage")
    assert sent.time - refused.time >= 40
    office.slack.fail("chat.postMessage", Fault.drop_after_accepting())
    office.write(ADA, None, "again")
    assert ["resent" in each for each in office.words()] == [False, False, True]


def test_another_apps_alert_is_archived_and_not_answered(office):
    card = {"title": "Deploy failed", "fields": [{"title": "Service", "value": "checkout"}]}
    office.write(BEN, TEAM, f"{SOL} look", bot_id="B0CI", username="CI", attachments=[card])
    assert office.words() == []
    assert "Service: checkout" in office.seen(ADA, TEAM, "what broke?")


def test_a_persona_that_calls_on_another_keeps_to_the_thread(tmp_path):
    with closing(Office(tmp_path, personas=("sol", "echo"))) as office:
        office.provider.script("big", "@echo, your view?", "agreed")
        question = office.write(ADA, TEAM, f"{SOL} decide")
        said = [(each.app.name, each.words, each.thread_ts) for each in office.slack.sent()]
        assert said == [("sol", "@echo, your view?", question.ts), ("echo", "agreed", question.ts)]
        assert office.slash(ADA, TEAM, "/echo status").app.name == "echo"


def test_research_reports_in_the_thread(office):
    office.provider.script("big", Calls(("research", {"tasks": ["how hot is a kiln?"]})))
    question = office.write(ADA, TEAM, f"{SOL} research kilns")
    assert len(office.slack.sent()) > 1
    assert {each.thread_ts for each in office.slack.sent()} == {question.ts}


def test_a_job_of_the_config_speaks_in_a_channel_named_by_its_id(office):
    job = {"chat": TEAM, "cron": "0 13 * * *", "text": "water the plants", "kind": "reminder"}
    office.configure(autopilot={"jobs": {"plants": job}})
    office.advance(3600)
    office.settle()
    assert (office.last.channel, office.last.thread_ts, "water the plants" in office.last.words) == (TEAM, None, True)


def test_each_mention_of_a_burst_is_answered_in_its_own_thread(office):
    texts = [f"{SOL} what is the wifi code?", "lunch, anyone?", f"{SOL} and the door code?", "brb"]
    burst = [office.advance(3) or office.slack.say(ADA, TEAM, text) for text in texts]
    office.settle()
    assert [each.thread_ts for each in office.slack.sent()] == [burst[0].ts, burst[2].ts]


@pytest.mark.parametrize("case", ["much later", "to everyone", "under a reminder for someone else"])
def test_sol_leaves_alone_what_only_follows_its_message(office, case):
    if case == "under a reminder for someone else":
        office.provider.script("big", Calls(("schedule", {"text": "stretch", "at": "+2m"})))
        office.write(BEN, TEAM, f"{SOL} remind me in 2 minutes to stretch")
        office.advance(130)
        office.settle()
        root = office.last
    else:
        root = office.write(ADA, TEAM, f"{SOL} what now?")
    said = len(office.slack.sent())
    office.advance(7200 if case == "much later" else 0)
    office.write(ADA, TEAM, "<!here> i have filed this" if case == "to everyone" else "i have filed this", thread=root)
    assert len(office.slack.sent()) == said


def test_the_judge_and_the_record_see_what_a_thread_is_about(office):
    root = office.write(ADA, TEAM, "who can renew the kiln licence by Friday?")
    for _ in range(2):
        office.advance(3 * 3600)
        office.stack.invoke("reset", {"timer": "resets"})
        office.settle()
        office.write(BEN, TEAM, "yes, i will do it. where is the form?", thread=root)
    assert "kiln licence" in office.prompts("judge")[-1]
    assert 'in the thread of Ada: "who can renew the kiln licence' in office.prompts("records")[-1]


@pytest.mark.parametrize("when", ["before its turn", "while the model thinks"])
def test_a_deleted_question_gets_no_answer(office, when):
    question = office.slack.say(ADA, TEAM, f"{SOL} is 91234 a fair salary?")
    office.deliver()
    if when == "before its turn":
        office.slack.delete(question)
    else:
        office.provider.script("big", lambda _: (office.slack.delete(question), office.deliver()) and "91234 is fair")
    office.settle()
    assert (office.words(), "91234" in office.stored("archive")) == ([], False)


@pytest.mark.parametrize("report", ["file_deleted", "message"])
def test_a_deleted_file_leaves_the_archive_however_slack_reports_it(office, report):
    message = office.write(ADA, TEAM, "two files", files={"a.txt": b"the quokka", "b.txt": b"the wombat"})
    office.slack.delete_file(message.files[1])
    for each in office.slack.take("sol"):
        if each.payload["event"]["type"] == report:
            office.request(*each.request(office.clock()))
    office.settle()
    assert ["quokka" in office.stored("archive"), "wombat" in office.stored("archive")] == [True, False]


def test_forget_takes_a_link_and_all_the_files_of_its_message(office):
    root = office.write(ADA, TEAM, "plans")
    reply = office.write(BEN, TEAM, "zebra", thread=root, files={"a.txt": b"the quokka", "b.txt": b"the wombat"})
    url = office.stack.stores.get(Apps).read().apps["sol"].url
    link = f"{url}archives/{TEAM}/p{reply.ts.replace('.', '')}?thread_ts={root.ts}&cid={TEAM}"
    assert office.slash(BEN, TEAM, f"/sol forget {link}").words.startswith("forgotten")
    assert [word for word in ("zebra", "quokka", "wombat") if word in office.stored("archive")] == []


def test_a_pasted_table_and_a_forward_are_read(office):
    name = {"type": "rich_text", "elements": [{"elements": [{"type": "text", "text": "<kiln>"}]}]}
    table = {"type": "table", "rows": [[name, {"type": "raw_number", "value": 12.5}]]}
    assert "<kiln> | 12.5" in office.seen(ADA, None, "", attachments=[{"blocks": [table]}])
    forward = {"is_share": True, "author_name": "Cleo", "text": f"ask <@{BEN}>"}
    assert "ask @Ben Okafor" in office.seen(ADA, None, "", attachments=[forward])


def test_a_command_from_a_channel_without_sol_is_answered_in_private_and_allows_nothing(office):
    office.slack.leave(UNLISTED, "U0SOL")
    told = office.slash(ADA, UNLISTED, "/sol allow")
    assert (told.channel, "/invite @sol" in told.words) == (office.slack.dm_channel(ADA), True)
    assert "allowed" not in office.stored("archive")


def test_replies_name_people_and_commands_as_slack_does(office):
    assert f"id: {TEAM}" in office.slash(ADA, TEAM, "/sol status").words
    removed = office.slash(ADA, None, f"/sol remove <@{CLEO}>").words
    assert (removed.startswith(f"removed {CLEO}:"), removed.endswith(f"type /sol readmit {CLEO}")) == (True, True)
    office.write(BEN, TEAM, "the kiln is hot")
    assert office.write(ADA, TEAM, f"{SOL} catchup").ts == office.last.thread_ts


def test_what_recurs_is_posted_in_the_channel_even_if_it_was_asked_for_in_a_thread(office):
    root = office.write(BEN, TEAM, "plans")
    office.provider.script("big", Calls(("schedule", {"text": "stretch", "cron": "0 13 * * *", "kind": "reminder"})))
    office.write(ADA, TEAM, f"{SOL} remind us every day at 13:00 to stretch", thread=root)
    office.advance(3600)
    office.settle()
    assert ("stretch" in office.last.words, office.last.thread_ts) == (True, None)


def test_stop_in_the_channel_ends_research_that_runs_in_a_thread(office):
    def overtaken(_):
        office.slack.command(ADA, TEAM, "/sol stop")
        office.deliver()
        eventually(lambda: "cancelled the research." in office.words())
        return "too late"

    office.provider.always("deep", overtaken)
    office.configure(models={"research": ["acme/deep"]})
    office.provider.script("big", Calls(("research", {"tasks": ["how hot is a kiln?"]})))
    office.write(ADA, TEAM, f"{SOL} research kilns")
    assert "cancelled the research." in office.words()


def test_the_config_names_a_channel_by_its_id_wherever_it_takes_a_chat(office):
    office.configure(speech={"chats": {TEAM: {"answer_above": 1, "react_above": 1}}})
    for channel in (TEAM, LEADS):
        office.write(BEN, channel, f"does anyone know where the key of {channel} is?")
    assert [LEADS in each for each in office.prompts("judge")] == [True]


def test_an_event_of_another_personas_app_is_refused(tmp_path):
    with closing(Office(tmp_path, personas=("sol", "echo"))) as office:
        office.slack.dm(ADA, "sol", "for Sol alone")
        [event] = office.slack.take("sol")
        event.app = office.slack.apps["echo"]
        assert office.request(*event.request(office.clock()), "echo")[0] == 401
