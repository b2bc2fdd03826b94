"""Sol against `emulate`, a Slack emulator that others have written, as a second opinion on Sol's own simulator."""

import json
import os
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

import pytest
from slack_sdk import WebClient

from sol.channels.slack.manifest import SCOPES
from sol_cli.local.gateway import gateway
from sol_cli.local.http import serve
from tests.support import tools

pytestmark = pytest.mark.slow

SCRIPT = Path(tools.__file__).with_name("emulate.mjs")
ANAS_TOKEN = "xoxp-ana"


def seed(app):
    """A workspace with Ana, and with an app that has Sol's scopes and no others."""
    ids = {"app_id": app.id, "bot_id": app.bot_id, "bot_user_id": app.user, "scopes": SCOPES}
    return {
        "users": [{"name": "Ana"}],
        "channels": [{"name": "team"}],
        "oauth_apps": [ids | {"name": "Sol", "client_id": "1.1", "client_secret": "made-up", "redirect_uris": []}],
        "tokens": [
            ids | {"token": app.token, "type": "bot", "user_id": app.user},
            {"token": ANAS_TOKEN, "type": "user", "user": "Ana"},
        ],
        "signing_secret": app.signing_secret,
        "strict_scopes": True,
    }


@pytest.fixture
def api_url(team):
    """That of an emulator that signs its events, and sends them to Sol's gateway."""
    team.advance(time.time() - team.clock.now)  # It signs with the real time.
    with ExitStack() as stack:
        events_url = f"{stack.enter_context(serve(gateway(team.stack))).url}/slack/sol"
        command = [tools.program("node"), SCRIPT, tools.emulate(), events_url, json.dumps(seed(team.slack.apps["sol"]))]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        process = stack.enter_context(subprocess.Popen(command, env={"PATH": os.environ["PATH"]}, text=True, **pipes))
        url = process.stdout.readline().strip()
        assert url, "the emulator did not start"
        yield f"{url}/api/"


def test_a_mention_is_answered_in_its_thread_and_a_dm_in_the_dm(team, api_url):
    ana, sol = WebClient(ANAS_TOKEN, api_url), team.slack.apps["sol"].user
    [channel] = [each["id"] for each in ana.conversations_list()["channels"] if each["name"] == "team"]
    ana.conversations_invite(channel=channel, users=sol)
    team.configure(slack={"api_url": api_url, "admins": [ana.auth_test()["user_id"]], "channels": [channel]})
    team.connect()
    team.provider.script("big", "**spaces**, as 1 < 2", "in private too")

    question = ana.chat_postMessage(channel=channel, text=f"<@{sol}> tabs or spaces?")["ts"]
    team.settle()
    _, answer = ana.conversations_replies(channel=channel, ts=question)["messages"]
    assert (answer["user"], answer["text"]) == (sol, "spaces, as 1 &lt; 2")
    assert answer["blocks"][0]["elements"][0]["elements"][0]["style"] == {"bold": True}
    assert team.prompts()[0].endswith("Ana writes. Answer this:\ntabs or spaces?")

    dm = ana.conversations_open(users=sol)["channel"]["id"]
    ana.chat_postMessage(channel=dm, text="and here?")
    team.settle()
    texts = [each["text"] for each in ana.conversations_history(channel=dm)["messages"]]
    assert (texts, len(team.prompts())) == (["in private too", "and here?"], 2)
