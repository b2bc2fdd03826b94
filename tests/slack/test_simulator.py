"""The Slack simulator, as Slack's own SDK sees it."""

import json
import time
from urllib.parse import parse_qs

import httpx
import pytest
from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError
from slack_sdk.signature import SignatureVerifier
from slack_sdk.socket_mode import SocketModeClient
from slack_sdk.socket_mode.response import SocketModeResponse

from tests.support.slack import Fault, Slack, reference
from tests.support.team import Clock

ANA, SOL, TEAM = "U0ANA", "U0SOL", "C0TEAM"


@pytest.fixture
def slack():
    with Slack(Clock()) as slack:
        slack.add_app("sol")
        slack.add_app("echo", scopes={"chat:write"})
        slack.add_person(ANA, "Ana")
        slack.add_channel(TEAM, "team", [ANA, SOL, "U0ECHO"])
        slack.add_channel("C0PUBLIC", "public", [ANA])
        slack.add_channel("C0SECRET", "secret", [ANA], private=True)
        yield slack


def client(slack, token="xoxb-1-sol"):
    return WebClient(token, slack.api_url, retry_handlers=[])


@pytest.fixture
def api(slack):
    return client(slack)


def refusal(method, **arguments):
    with pytest.raises(SlackApiError) as raised:
        method(**arguments)
    return raised.value.response["error"]


def events(slack, app="sol"):
    return [each.payload["event"] for each in slack.take(app)]


def eventually(condition):
    ends = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < ends
        time.sleep(0.01)


def test_tokens_and_scopes_are_checked(slack, api):
    assert "chat:write" in api.auth_test().headers["x-oauth-scopes"].split(",")
    assert refusal(client(slack, "xoxb-other").auth_test) == "invalid_auth"
    assert refusal(client(slack, None).auth_test) == "not_authed"
    assert refusal(client(slack, "xapp-1-sol").users_list) == "not_allowed_token_type"
    assert refusal(client(slack, "xoxb-1-echo").conversations_info, channel=TEAM) == "missing_scope"


def test_what_slack_refuses_is_refused_and_changes_nothing(slack, api):
    theirs, own = slack.say(ANA, TEAM, "hello").ts, api.chat_postMessage(channel=TEAM, text="mine")["ts"]
    button = {"type": "button", "text": {"type": "plain_text", "text": "Yes"}, "action_id": "vote"}
    posts = [
        ({"channel": "C0PUBLIC"}, "not_in_channel"),
        ({"channel": "C0SECRET"}, "channel_not_found"),
        ({"channel": ""}, "invalid_arguments"),
        ({"thread": theirs}, "invalid_arg_name"),
        ({"thread_ts": float(theirs)}, "invalid_arguments"),
        ({"text": " "}, "no_text"),
        ({"markdown_text": "x"}, "markdown_text_conflict"),
        ({"blocks": [{"type": "markdown", "text": "x" * 6001}] * 2}, "msg_blocks_too_long"),
        ({"blocks": [{"type": "section", "text": {"type": "mrkdwn", "text": "x" * 3001}}]}, "invalid_blocks"),
        ({"blocks": [{"type": "divider"}] * 51}, "invalid_blocks"),
        ({"blocks": [{"type": "actions", "elements": [button, button]}]}, "invalid_blocks"),
        ({"blocks": [{"type": "actions", "elements": [button | {"value": "x" * 2001}]}]}, "invalid_blocks"),
    ]
    for changes, error in posts:
        assert refusal(api.chat_postMessage, **{"channel": TEAM, "text": "x"} | changes) == error
    assert refusal(api.chat_update, channel=TEAM, ts=theirs, text="x") == "cant_update_message"
    assert refusal(api.chat_update, channel=TEAM, ts=own, text="x" * 4001) == "msg_too_long"
    assert refusal(api.chat_delete, channel=TEAM, ts=theirs) == "cant_delete_message"
    assert refusal(api.reactions_add, channel=TEAM, timestamp=theirs, name="👍") == "invalid_name"
    assert refusal(api.reactions_remove, channel=TEAM, timestamp=theirs, name="eyes") == "no_reaction"
    assert refusal(api.chat_postEphemeral, channel=TEAM, user="USLACKBOT", text="x") == "user_not_in_channel"
    assert refusal(api.conversations_history, channel="C0PUBLIC") == "not_in_channel"
    assert refusal(api.conversations_members, channel=TEAM, cursor="nonsense") == "invalid_cursor"
    assert [each.words for each in slack.history()] == ["hello", "mine"]


def test_events_reach_the_apps_that_are_there_and_may_hear_them(slack, api):
    slack.say(ANA, "C0SECRET", f"<@{SOL}> unheard")
    root = slack.say(ANA, TEAM, f"<@{SOL}> is 1 < 2 at https://example.org/?a&b?")
    reply = api.chat_postMessage(channel=TEAM, text="yes", thread_ts=root.ts)["ts"]
    slack.edit(root, "never mind")
    slack.delete(root)
    api.chat_delete(channel=TEAM, ts=reply)

    message, mention, own, edit, tombstone, deletion = events(slack)
    assert message["text"] == f"<@{SOL}> is 1 &lt; 2 at <https://example.org/?a&amp;b>?"
    assert (mention["type"], mention["ts"]) == ("app_mention", message["ts"])
    assert (own["bot_id"], own["thread_ts"], own["parent_user_id"]) == ("B0SOL", root.ts, ANA)
    assert (edit["message"]["ts"], edit["message"]["text"]) == (root.ts, "never mind")
    assert (tombstone["subtype"], tombstone["message"]["subtype"]) == ("message_changed", "tombstone")
    assert deletion["deleted_ts"] == reply
    assert events(slack, "echo") == []


def test_an_event_is_signed_and_retried_but_a_command_is_not_retried(slack):
    clock, seen = slack.workspace.clock, []
    verifier = SignatureVerifier(slack.apps["sol"].signing_secret, type("Now", (), {"now": lambda _: clock.now})())

    def post(headers, body):
        assert verifier.is_valid_request(body, headers)
        seen.append((json.loads(body)["event_id"] if body[:1] == b"{" else None, headers.get("X-Slack-Retry-Num")))
        return 500, b""

    slack.dm(ANA, "sol", "hello")
    slack.command(ANA, TEAM, "/sol todo")
    for wait, total in [(0, 3), (59, 3), (2, 4), (301, 5)]:
        clock.now += wait
        slack.deliver("sol", post)
        assert len(seen) == total
    event = seen[0][0]
    assert seen == [(event, None), (None, None), (event, "1"), (event, "2"), (event, "3")]
    assert slack.verify("sol", lambda _, body: (200, json.loads(body)["challenge"]))
    assert not slack.verify("sol", lambda *_: (200, ""))


def test_lists_come_in_pages(slack, api):
    slack.limit_pages(2)
    slack.add_person("U0GUEST", "Gus", "guest")
    slack.add_person("U0OUT", "Oz", "outsider")
    first, *_ = [slack.say(ANA, TEAM, str(number)) for number in range(3)]
    for word in "abc":
        slack.say(ANA, TEAM, word, thread=first)

    def texts(pages):
        return "".join(each["text"] for page in pages for each in page["messages"])

    assert texts(api.conversations_history(channel=TEAM)) == "210"
    assert texts(api.conversations_history(channel=TEAM, oldest=first.ts)) == "21"
    assert texts(api.conversations_replies(channel=TEAM, ts=first.ts)) == "0abc"
    assert [len(page["members"]) for page in api.conversations_members(channel=TEAM)] == [2, 1]
    guests = {each["id"]: each["is_restricted"] for page in api.users_list() for each in page["members"]}
    assert (guests[ANA], guests["U0GUEST"], "U0OUT" in guests) == (False, True, False)
    assert api.users_info(user="U0OUT")["user"]["is_stranger"]
    theirs = api.users_conversations(user=ANA, types="public_channel,private_channel")
    assert [each["id"] for page in theirs for each in page["channels"]] == [TEAM, "C0PUBLIC"]


def test_files_go_both_ways(slack, api):
    slack.dm(ANA, "sol", files={"plan.txt": b"ship it"})
    url = events(slack)[0]["files"][0]["url_private"]
    with httpx.Client(trust_env=False) as http:
        assert http.get(url, headers={"Authorization": "Bearer xoxb-1-sol"}).content == b"ship it"
        assert http.get(url).headers["Content-Type"].startswith("text/html")

    file = api.files_upload_v2(channel=TEAM, filename="a.csv", content=b"1,2", initial_comment="here")["file"]["id"]
    (message,) = slack.sent()
    assert (message.words, message.files[0].content) == ("here", b"1,2")
    assert api.files_info(file=file)["file"]["shares"] == {"public": {TEAM: [{"ts": message.ts}]}}
    assert refusal(api.files_completeUploadExternal, files=[{"id": file}], channel_id=TEAM) == "file_not_found"


def test_a_click_is_a_form_whose_response_url_works_five_times(slack, api):
    button = {"type": "button", "text": {"type": "plain_text", "text": "Yes"}, "value": "1"}
    api.chat_postMessage(channel=TEAM, text="<!here> ok?", blocks=[{"type": "actions", "elements": [button]}])
    (message,) = slack.sent()
    assert message.pings == {"here"}
    _, body = slack.click(ANA, message, "Yes").request(0)
    payload = json.loads(parse_qs(body.decode())["payload"][0])
    assert (payload["user"]["id"], payload["actions"][0]["value"]) == (ANA, "1")

    with httpx.Client(trust_env=False) as http:
        answers = [http.post(payload["response_url"], json={"text": "ok", "replace_original": False}) for _ in range(6)]
    assert [each.status_code for each in answers] == [200] * 5 + [404]
    assert [each.only_for for each in slack.sent()] == [None] + [ANA] * 5


def test_faults_and_rate_limits(slack, api):
    slack.fail("chat.postMessage", Fault.drop_before_accepting())
    slack.fail("chat.postMessage", Fault.drop_after_accepting())
    for text in ("lost", "kept"):
        with pytest.raises(ConnectionError):
            api.chat_postMessage(channel=TEAM, text=text)
    assert [each.words for each in slack.sent()] == ["kept"]

    slack.limit_rates()
    for _ in range(20):
        api.users_list()
    with pytest.raises(SlackApiError) as raised:
        api.users_list()
    slack.workspace.clock.now += int(raised.value.response.headers["Retry-After"])
    api.users_list()
    assert [call.status for call in slack.calls] == [None, None, *[200] * 20, 429, 200]


@pytest.mark.long
def test_socket_mode_delivers_and_survives_a_disconnect(slack, api):
    heard = []

    def listen(socket, request):
        heard.append(request.type)
        socket.send_socket_mode_response(SocketModeResponse(request.envelope_id, {"text": "noted"}))

    socket = SocketModeClient("xapp-1-sol", web_client=api)
    socket.proxy = None
    socket.socket_mode_request_listeners.append(listen)
    try:
        socket.connect()
        slack.dm(ANA, "sol", "long " * 2000)
        eventually(lambda: slack.sockets.acknowledged)
        slack.disconnect("sol")
        slack.command(ANA, TEAM, "/sol todo")
        eventually(slack.sent)
    finally:
        socket.close()
    assert heard == ["events_api", "slash_commands"]
    assert [(each.words, each.only_for) for each in slack.sent()] == [("noted", ANA)]
    assert len(slack.called("apps.connections.open")) >= 2


@pytest.mark.long
def test_the_comparison_with_a_reference_finds_what_differs(tmp_path):
    method = {"name": "chat.delete", "args": {"channel": {"required": True}}, "errors": {"channel_not_found": ""}}
    event = {"type": "event_callback", "event": {"type": "app_mention", "ts": 1.5, "mood": "made up"}}
    (tmp_path / "method.json").write_text(json.dumps(method))
    (tmp_path / "events.json").write_text(json.dumps({"first": event, "second": event}))
    assert reference.check(tmp_path)[0] == [
        "chat.delete requires ['channel'], not ['channel', 'ts']",
        "chat.delete has no error cant_delete_message",
        "chat.delete has no error message_not_found",
        "app_mention: event.ts is a number",
        "app_mention: every sample has event.mood",
    ]
