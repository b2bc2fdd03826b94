"""The `sol` command, with Slack and without Telegram."""

import json
import re
from base64 import b64encode
from dataclasses import replace
from functools import partial
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

import pytest

from sol.app.core import FEATURES
from sol.channels.slack.feature import FEATURE
from sol.config.file import parse_settings
from sol.config.secrets import Secrets, read_secrets, store_secrets
from sol.config.settings import Config, Settings
from sol.domain.errors import OperatorError
from sol.wiring.lifecycle import Report, Target
from sol_cli import bill
from sol_cli.local.stack import LocalStack
from sol_infra.prices import usd
from tests.slack.office import ADA, GUEST, SOL, TEAM
from tests.support import iam
from tests.support.operator import run_here
from tests.support.processes import eventually
from tests.support.provider import FakeProvider
from tests.support.slack import SCOPES, Slack
from tests.support.slack_team import post_request


@pytest.fixture
def slack():
    with Slack() as slack:
        slack.add_person(ADA, "Ada")
        slack.add_channel(TEAM, "team", [ADA])
        yield slack


@pytest.fixture
def init(shell, slack):
    with FakeProvider() as provider:
        model = ["--provider", "acme", "--base-url", provider.url, "--model", "big", "--api-key", "key"]

        def init(*flags, typed=None):
            result = run_here(
                shell, "init", "--slack-url", slack.api_url, *model, "--engine", "embedded", *flags, typed=typed
            )
            if (path := shell.folder / "sol.toml").exists():
                path.write_text(path.read_text().replace("[models]", '[models]\nembed = "none"'))
            return result

        init.provider = provider
        yield init


def flags_for(app):
    return "--slack-bot-token", app.token, "--slack-signing-secret", app.signing_secret, "--slack-admin", ADA


@pytest.mark.slow
def test_a_newcomer_follows_the_guide_to_an_answer_and_moves_the_archive_to_a_new_place(shell, slack, init):
    link = re.search(r"https://\S+", init("--slack").stdout)[0]
    app = slack.add_app("sol", manifest=json.loads(parse_qs(urlsplit(link).query)["manifest_json"][0]))
    assert init(*flags_for(app), "--slack-app-token", app.app_token).returncode == 0

    dev, _ = shell.dev()
    slack.dm(ADA, "sol", "my cat is called Biscuit")
    eventually(lambda: [each.words for each in slack.sent()] == ["ok"])
    slack.disconnect("sol")
    slack.join(TEAM, app.user, by=ADA)
    slack.click(ADA, eventually(lambda: slack.sent(TEAM))[0], "Allow Sol here")
    eventually(lambda: any("i now work in" in each.words for each in slack.sent(TEAM)))
    question = slack.say(ADA, TEAM, f"{SOL} hello")
    eventually(lambda: [each for each in slack.sent(TEAM) if each.thread_ts == question.ts])
    slack.command(ADA, TEAM, "/sol help")
    eventually(lambda: "/sol todo" in slack.sent(TEAM)[-1].words)
    assert f"slack: sol is {app.user}" in shell.run("doctor").stdout
    dev.kill()
    assert shell.run("backup", "sol.backup").returncode == 0

    shell.environment["SOL_DATA"] += "-new"
    restored = shell.run("restore", "sol.backup")
    assert (restored.returncode, "stays out" in restored.stderr) == (0, False), restored.stderr
    shell.write(".env", re.sub("SOL_SLACK_APP_TOKEN.*", "", (shell.folder / ".env").read_text()))
    _, url = shell.dev()
    slack.push_to("sol", f"{url}/slack/sol")
    slack.dm(ADA, "sol", "what is my cat called?")
    eventually(lambda: len(slack.sent(slack.dm_channel(ADA))) == 2)
    assert any("Biscuit" in str(body) and "what is my cat" in str(body) for body in init.provider.asked("big"))


@pytest.mark.long
def test_init_refuses_what_would_not_work_and_says_why(shell, slack, init):
    app, lacking = slack.add_app("sol"), slack.add_app("lacking", scopes=set(SCOPES) - {"files:read"})
    for flags, words in (
        (("--slack-bot-token", "xoxb-wrong"), "Slack refuses SOL_SLACK_BOT_TOKEN_SOL"),
        (("--slack-bot-token", app.app_token), "starts with xoxb-"),
        (flags_for(lacking), "lacks files:read"),
        ((*flags_for(app), "--slack-signing-secret", app.token), "not a signing secret"),
        ((*flags_for(app), "--slack-app-token", "xapp-wrong"), "connections:write"),
        ((*flags_for(app), "--slack-admin", "ada"), "no member with the id"),
    ):
        assert words in " ".join(init(*flags).stderr.split())
    assert list(shell.folder.iterdir()) == []


@pytest.mark.long
def test_a_deploy_says_where_to_point_the_app_and_doctor_sees_when_that_is_done(tmp_path, slack):
    app, url = slack.add_app("sol"), "http://127.0.0.1:9"
    config = Config.model_validate({"settings": {"slack": {"admins": ADA, "channels": TEAM, "api_url": slack.api_url}}})
    properties = {"Config": b64encode(config.model_dump_json().encode()).decode(), "BaseUrl": url}
    event = {"RequestType": "Create", "StackId": "s", "RequestId": "r", "LogicalResourceId": "l"}
    with LocalStack(tmp_path) as stack:
        calls = iam.record(stack.runtimes["setup"].session)
        store_secrets(
            stack.operator, {"slack-bot-token/sol": app.token, "slack-signing-secret/sol": app.signing_secret}
        )
        status = stack.invoke("setup", event | {"ResourceProperties": properties})["Data"]["Status"]
        iam.assert_within_grants("setup", calls, stack.runtimes["setup"].environment)
        assert ("Slack does not call this Sol yet" in status, "/bot-token" in status) == (True, False)
        target = Target(stack.operator, config, read_secrets(stack.operator), FEATURES, SimpleNamespace(url=url))

        def findings():
            return [(each.level, f"{each.text} {each.fix}") for each in FEATURE.channel.check(target)]

        [delivery, channel] = findings()
        assert (delivery[0], f'"request_url":"{url}/slack/sol"' in delivery[1]) == ("FAULT", True)
        assert (channel[0], f"no persona is in {TEAM}" in channel[1]) == ("FAULT", True)
        assert slack.verify("sol", partial(post_request, stack, "sol"))
        slack.add_person(GUEST, "Gus", "guest")
        slack.channels[TEAM].members |= {app.user, GUEST}
        [delivery, channel] = findings()
        assert (delivery[0], channel[0], "has guests" in channel[1]) == ("ok", "note", True)

        FEATURE.channel.disconnect(target, url, report := Report())
        assert "goes on calling this stack" in str(report)


def test_a_deploy_keeps_the_teams_app_when_this_machine_has_another(slack):
    settings = Settings(slack={"admins": ADA, "api_url": slack.api_url})
    stored = Secrets(slack_bot_tokens={"sol": slack.add_app("sol").token})
    local = replace(stored, slack_bot_tokens={"sol": slack.add_app("mine").token})
    kept = {"SOL_SLACK_BOT_TOKEN_SOL": ["slack-bot-token/sol", "slack-signing-secret/sol"]}
    assert FEATURE.channel.of_other_accounts(settings, local, stored) == kept
    slack.apps["sol"].revoked = True
    assert FEATURE.channel.of_other_accounts(settings, local, stored) == {}


@pytest.mark.parametrize(
    ("toml", "words"),
    [
        ('[slack]\nadmins = ["@ada"]', "Copy member ID"),
        ('[slack]\nchannels = ["#team"]', "a name can pass to another channel"),
        ('[slack]\nbot_token = "xoxb-1"', "set SOL_SLACK_BOT_TOKEN_<PERSONA>"),
        ('[access]\nadmins = ["U0ADA"]', r"under \[slack\]"),
    ],
)
def test_a_mistake_in_the_config_is_named(tmp_path, toml, words):
    with pytest.raises(OperatorError, match=words):
        parse_settings(toml, tmp_path / "sol.toml")


def test_slack_costs_nothing_while_idle_and_something_for_each_answer():
    without, with_slack = Settings(), Settings(slack={"channels": "https://made-up.slack.com/archives/C0TEAM"})
    assert bill.month(with_slack, 0) == bill.month(without, 0)
    assert usd(bill.month(with_slack, 300), allowances=False) > usd(bill.month(without, 300), allowances=False)
