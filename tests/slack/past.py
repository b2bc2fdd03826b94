"""A team that is in Slack as well as in Telegram, and speaks in Slack's own ids, as exports do."""

import asyncio
from functools import partial

from sol.app.core import FEATURES
from sol.channels.native_ids import NativeIds
from sol.channels.slack.ids import SlackIds, message_id
from sol.channels.slack.operating import connect
from sol.config.secrets import Secrets
from sol.config.settings import Config, Settings
from sol.conversation.transcript import Transcript
from sol.domain.ids import Conversation
from sol.wiring.lifecycle import Report, Target
from tests.support.slack import Slack
from tests.support.slack_team import post_request
from tests.support.team import Team

ANA, BO, CY, SOL = "U0ANA", "U0BO", "U0CY", "U0SOL"
TEAM, SECRET, UNLISTED = "C0TEAM", "C0SECRET", "C0OTHER"


class TwoServices(Team):
    def _start(self):
        self.slack = slack = Slack(self.clock)
        slack.add_app("sol")
        for person, name in {ANA: "Ana", BO: "Bo", CY: "Cy"}.items():
            slack.add_person(person, name)
        slack.add_channel(TEAM, "team", [ANA, BO, CY, SOL])
        slack.add_channel(SECRET, "secret", [ANA, BO, SOL], private=True)
        slack.add_channel(UNLISTED, "other", [ANA, BO])
        listed = {"admins": [ANA], "channels": [TEAM, SECRET], "api_url": slack.api_url}
        self.settings["slack"] = listed | self.settings.get("slack", {})
        super()._start()

    def configure(self, **tables):
        for table, keys in tables.items():
            self.settings[table] |= keys
        app, config = self.slack.apps["sol"], Config(settings=Settings.model_validate(self.settings))
        secrets = Secrets(self.tokens, {"acme": "acme-key"}, {}, {}, {"sol": app.token}, {"sol": app.signing_secret})
        self.stack.configure(config, secrets)
        asyncio.run(connect(Target(self.stack.operator, config, secrets, FEATURES), None, Report()))
        self.advance(31)

    def close(self):
        self.slack.close()
        super().close()

    def deliver(self):
        super().deliver()
        self.slack.deliver("sol", partial(post_request, self.stack, "sol"))


def number(team, slack_id):
    return SlackIds(NativeIds(team.stack.operator.table("archive"))).number(slack_id)


def lines(team, chat=TEAM, thread=None):
    """The stored lines of a channel, of a person's DM with Sol, or of the thread with this `ts`."""
    room = number(team, chat)
    conversation = Conversation(room, message_id(thread) if thread else 0, "sol" if room > 0 else "")
    return list(Transcript(team.stack.operator.table("archive")).oldest_first(conversation))


def texts(team, chat=TEAM, thread=None):
    return [line.text for line in lines(team, chat, thread)]


def command(team, person, line, chat=TEAM, within=None):
    """What Sol posts after a slash command."""
    before = len(team.slack.sent())
    team.slack.command(person, chat, f"/sol {line}")
    team.settle(within)
    return [each.words for each in team.slack.sent()[before:]]


def ask(team, person, text):
    """The chat model's prompt for a question in a DM."""
    team.slack.dm(person, "sol", text)
    team.settle()
    return team.prompts()[-1]


def erase(team, person):
    dm = team.slack.dm_channel(person)
    command(team, person, "erase", dm)
    assert command(team, person, "erase confirm", dm)[-1].startswith("erased")


def unheard(team):
    """Drop the events so far, as if Sol had not been there."""
    team.slack.take("sol")
