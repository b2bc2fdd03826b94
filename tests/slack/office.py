"""A made-up team in Slack, named by Slack's own ids, for tests of what is particular to Slack.

The same Sol also serves `Team`'s people on Telegram.
"""

import asyncio
import json

from sol.channels.native_ids import NativeIds
from sol.channels.slack.feature import FEATURE
from sol.channels.slack.ids import SlackIds
from sol.channels.slack.manifest import manifest
from sol.config.secrets import Secrets
from sol.config.settings import Config, Settings
from sol.deploy.setup import apply_features, target_for
from sol.wiring.lifecycle import Report
from tests.support.slack import Slack
from tests.support.slack_team import post_request
from tests.support.team import Team

ADA, BEN, CLEO, GUEST, OUTSIDER, NEWCOMER = "U0ADA", "U0BEN", "U0CLEO", "U0GUS", "U0OLGA", "U0NICO"
TEAM, NEWS, LEADS, UNLISTED = "C0TEAM", "C0NEWS", "C0LEADS", "C0RANDOM"
SOL = "<@U0SOL>"


class Office(Team):
    def __init__(self, folder, **options):
        self.slack = None
        super().__init__(folder, **options)

    def _open_workspace(self):
        slack = self.slack = Slack(self.clock)
        bots = [slack.add_app(persona, manifest=manifest(persona)).user for persona in self.tokens]
        for user, name in {ADA: "Ada", BEN: "Ben Okafor", CLEO: "Cleo", NEWCOMER: "Nico"}.items():
            slack.add_person(user, name)
        slack.add_person(GUEST, "Gus", "guest")
        slack.add_person(OUTSIDER, "Olga", "outsider")
        slack.add_channel(TEAM, "team", [ADA, BEN, CLEO, *bots])
        slack.add_channel(NEWS, "news", [ADA, *bots])
        slack.add_channel(LEADS, "leads", [ADA, BEN, *bots], private=True)
        slack.add_channel(UNLISTED, "random", [ADA, BEN, *bots])
        listed = {"admins": [ADA], "channels": [TEAM, NEWS, LEADS], "open_channels": [NEWS], "api_url": slack.api_url}
        self.settings["slack"] = listed | self.settings.get("slack", {})

    def configure(self, **tables):
        if not self.slack:
            self._open_workspace()
        for table, keys in tables.items():
            self.settings[table] = self.settings.get(table, {}) | keys
        apps, config = self.slack.apps, Config(settings=Settings.model_validate(self.settings))
        secrets = Secrets(
            self.tokens,
            {"acme": "acme-key"},
            self.secrets,
            slack_bot_tokens={name: app.token for name, app in apps.items()},
            slack_signing_secrets={name: app.signing_secret for name, app in apps.items()},
        )
        self.stack.configure(config, secrets)
        target, report = target_for(self.stack.operator, config, secrets), Report()
        asyncio.run(FEATURE.channel.connect(target, "", report))
        assert not apply_features(target, "", report).problems
        if tables:
            self.advance(31)

    def close(self):
        self.slack.close()
        super().close()

    def request(self, headers, body, persona="sol"):
        return post_request(self.stack, persona, headers, body)

    def deliver(self):
        super().deliver()
        for persona in self.slack.apps:
            self.slack.deliver(persona, lambda headers, body, persona=persona: self.request(headers, body, persona))

    def number(self, slack_id):
        return SlackIds(NativeIds(self.stack.operator.table("archive"))).number(slack_id)

    def write(self, person, channel, text="", **options):
        """Post in a channel, or in the person's DM if that is None, and wait for Sol."""
        self.advance(11)
        message = self.slack.say(person, channel or self.slack.dm_channel(person), text, **options)
        self.settle()
        return message

    def slash(self, person, channel, line):
        """Sol's last message after a slash command."""
        self.advance(1)
        self.slack.command(person, channel or self.slack.dm_channel(person), line)
        self.settle()
        return self.last

    def click(self, person, message, label):
        self.slack.click(person, message, next(each for each in message.buttons if each.startswith(label)))
        self.settle()

    def seen(self, person, channel, text, **options):
        """Ask Sol, and return every request to any model that followed, as one text."""
        before = len(self.provider.requests)
        self.write(person, channel, f"{SOL} {text}" if channel else text, **options)
        return json.dumps(self.provider.requests[before:], ensure_ascii=False)

    @property
    def last(self):
        return self.slack.sent()[-1]

    def words(self, channel=None):
        return [each.words for each in self.slack.sent(channel)]
