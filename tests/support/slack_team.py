"""The made-up team on the Slack simulator. Each persona's app is installed from Sol's own manifest.

`team.chat` speaks as the tests of every channel do. `team.slack` is the simulator itself, with Slack's own ids.
"""

import asyncio
import re
from dataclasses import dataclass, field
from functools import partial

from sol.aws.http import http_event
from sol.channels.native_ids import NativeIds
from sol.channels.slack.feature import FEATURE
from sol.channels.slack.ids import SlackIds, message_id
from sol.channels.slack.manifest import manifest
from sol.config.secrets import Secrets
from sol.config.settings import Config, Settings
from sol.deploy.setup import target_for
from sol.wiring.lifecycle import Report
from sol_cli.simulator.model import Message as ChatMessage
from tests.support.slack import Message, Slack, blocks
from tests.support.slack.contract import EMOJI
from tests.support.team import Team

BASE_URL = "https://sol.example"
_COMMAND = re.compile(r"/(\w+)(?:@(\w+))?(\s.*)?", re.S)
_HINT = re.compile(r"\nin Slack, type .*")


def native(constant):
    """Slack's id for one of the tests' people or groups."""
    return f"U0{constant}" if constant > 0 else f"C0{-constant}"


def constant_of(slack_id):
    return int(slack_id[2:]) * (1 if slack_id.startswith("U") else -1)


def post_request(stack, persona, headers, body):
    """Send a request to the persona's route. Returns the status and the body."""
    response = stack.invoke("slack", http_event("POST /slack/{persona}", {"persona": persona}, headers, body))
    return response["statusCode"], response.get("body", "")


@dataclass(eq=False)
class SlackMessage(ChatMessage):
    posted: Message | None = field(default=None, repr=False)
    """None for a slash command, which is no message."""
    ever_shown: dict = field(default_factory=dict, repr=False)
    """Its buttons, by their values."""


class SlackChat:
    """What tests do in a chat, under the Telegram simulator's names.

    A topic is a thread under a message that Sol never got. Any other thread is part of its channel, and a message in
    it replies to the last one there from the other side. A command is a slash command, or in a thread `@sol /name`.
    """

    url = "http://127.0.0.1:9"  # The config wants a Telegram address, and nothing calls it.

    def __init__(self, clock):
        self.slack = Slack(clock)
        self.calls = self.slack.calls
        self._roots, self._views = {}, {}

    def close(self):
        self.slack.close()

    def add_bot(self, _token, username, _name, **_):
        persona = username.removesuffix("_bot")
        self.slack.add_app(persona, manifest=manifest(persona, BASE_URL))

    def add_person(self, person, name, kind="member"):
        self.slack.add_person(native(person), name, kind)

    def add_group(self, group, title, *, members, bots, kind="supergroup", **_):
        """A basic group becomes a public channel, and any other a private one."""
        users = [*map(native, members), *(self._app(bot).user for bot in bots)]
        self.slack.add_channel(native(group), title.lower().replace(" ", "-"), users, private=kind != "group")

    def add_dm(self, person, bot):
        self.slack.direct(native(person), self._app(bot).user)

    def add_topic(self, group, _name):
        self.root(native(group), topic := len(self._roots) + 1)
        return topic

    def root(self, channel, topic):
        """The message that a topic is the thread of."""
        with self.slack.workspace.lock:
            if (channel, topic) not in self._roots:
                root = Message(channel, "USLACKBOT", "a topic", ts=self.slack.workspace.new_ts())
                self._roots[channel, topic] = self.slack.channels[channel].messages[root.ts] = root
            return self._roots[channel, topic]

    def topic_root(self, topic):
        return next(root for (_, each), root in self._roots.items() if each == topic)

    def dm(self, person, bot, text, **options):
        channel = self.slack.direct(native(person), self._app(bot).user)
        return self._write(channel, bot, SlackMessage(person, person, text, ids={bot: 0}), **options)

    def say(self, person, group, text, **options):
        return self._write(
            native(group), f"{next(iter(self.slack.apps))}_bot", SlackMessage(person, group, text), **options
        )

    def document(self, name, content):
        return {name: content}

    def edit(self, message, text):
        message.text = text
        self.slack.edit(message.posted, self._markup(text))

    def delete(self, message):
        self.slack.delete(message.posted)

    def press(self, person, message, value):
        """A slow client may still show a button that has been taken off."""
        self.slack.click(native(person), message.posted, message.ever_shown[value])

    def join(self, group, person):
        self.slack.join(native(group), native(person))

    def leave(self, group, person):
        self.slack.leave(native(group), native(person))

    def members(self, group):
        users = (self.slack.people[each] for each in self.slack.channels[native(group)].members)
        return {constant_of(each.id) for each in users if each.kind != "bot" and not each.deleted}

    def history(self, chat=None):
        """What people have written through this class and all that the apps have, as it stands now."""
        with self.slack.workspace.lock:
            views = [self._view(each) for each in self.slack.history() if each.app or each in self._views]
        return [each for each in views if chat in (None, each.chat)]

    def sent(self, chat=None):
        return [each for each in self.history(chat) if each.bot]

    def place_of(self, channel):
        """The tests' number for a channel, which for a DM is its person's."""
        if not channel.startswith("D"):
            return constant_of(channel)
        return next(constant_of(each) for each in self.slack.channels[channel].members if not self._is_bot(each))

    def _write(self, channel, bot, message, *, thread=None, reply_to=None, document=None, caption=None):
        user, text = native(message.sender), message.text or caption or ""
        root = thread and self.root(channel, thread).ts
        if reply_to:
            root, thread = reply_to.posted.thread_ts or reply_to.posted.ts, reply_to.thread
        message.thread, message.reply_to, message.date = thread, reply_to, int(self.slack.workspace.clock())
        if (command := _COMMAND.fullmatch(text)) and (app := self._app(command[2] or bot)) and not document:
            argument = re.sub(r"^ (\d+)$", self._mention_of_person, command[3] or "")
            if not root:
                self.slack.command(user, channel, f"/{app.name} {command[1]}{self._markup(argument)}")
                return message
            text = f"<@{app.user}> /{command[1]}{argument}"
        with self.slack.workspace.lock:
            message.posted = self.slack.say(user, channel, self._markup(text), thread=root, files=document)
            self._views[message.posted] = message
        return message

    def _view(self, posted):
        if posted not in self._views:
            self._views[posted] = self._first_view(posted)
        view = self._views[posted]
        if posted.app:
            buttons = [{"text": label, "callback_data": each["value"]} for label, each in posted.buttons.items()]
            view.ever_shown |= {each["value"]: each for each in posted.buttons.values()}
            view.text = _HINT.sub("", posted.words)
            view.reply_markup = {"inline_keyboard": [buttons]} if buttons else None
        reactions = ((user, name) for name, users in posted.reactions.items() for user in users if self._is_bot(user))
        view.reactions = {f"{self.slack.workspace.app_of(user).name}_bot": EMOJI[name] for user, name in reactions}
        return view

    def _first_view(self, posted):
        bot, root = f"{posted.app.name}_bot", posted.thread_ts
        topic = next((topic for (_, topic), each in self._roots.items() if each.ts == root), None)
        asked = (
            view
            for each, view in reversed(self._views.items())
            if root and not each.app and root in (each.ts, each.thread_ts) and each.ts < posted.ts
        )
        fields = {"reply_to": next(asked, None), "date": int(float(posted.ts)), "ids": {bot: 0}, "posted": posted}
        return SlackMessage(0, self.place_of(posted.channel), blocks.unescape(posted.text), bot, topic, **fields)

    def _app(self, bot):
        return self.slack.apps.get(bot.lower().removesuffix("_bot")) if bot.lower().endswith("_bot") else None

    def _is_bot(self, user):
        return self.slack.people[user].kind == "bot"

    def _markup(self, text):
        return re.sub(r"(?<![\w<])@(\w+)", lambda m: f"<@{app.user}>" if (app := self._app(m[1])) else m[0], text)

    def _mention_of_person(self, match):
        return f" <@{user}>" if (user := native(int(match[1]))) in self.slack.people else match[0]


class SlackTeam(Team):
    def _open_chat(self, _first_id):
        chat = SlackChat(self.clock)
        self.slack = chat.slack
        return chat

    @property
    def ids(self):
        return SlackIds(self.stack.stores.get(NativeIds))

    def id(self, constant):
        return self.ids.number(native(constant))

    def topic_id(self, thread):
        return message_id(self.chat.topic_root(thread).ts) if thread else 0

    def account_ids(self):
        return [self.ids.number(app.user) for app in self.slack.apps.values()]

    def configure(self, **tables):
        for table, keys in tables.items():
            self.settings[table] = self.settings.get(table, {}) | keys
        self.config = Config(settings=Settings.model_validate(self.settings | self._with_slacks_ids()))
        secrets = Secrets(
            api_keys={"acme": "acme-key"},
            services=self.secrets,
            slack_bot_tokens={name: app.token for name, app in self.slack.apps.items()},
            slack_signing_secrets={name: app.signing_secret for name, app in self.slack.apps.items()},
        )
        self.stack.configure(self.config, secrets)
        self.target = target_for(self.stack.operator, self.config, secrets)
        if tables:
            self.advance(31)
        else:
            self.connect()

    def _with_slacks_ids(self):
        names = {"admins": "admins", "users": "users", "chats": "channels", "open_chats": "open_channels"}
        slack = {names[name]: [*map(native, ids)] for name, ids in self.settings["access"].items()}
        tables = {"access": {}, "slack": slack | {"api_url": self.slack.api_url} | self.settings.get("slack", {})}
        if hooks := self.settings.get("hooks"):
            tables["hooks"] = {name: each | {"chat": native(each["chat"])} for name, each in hooks.items()}
        if callers := self.settings.get("a2a", {}).get("callers"):
            granted = {name: each | {"chats": [*map(native, each.get("chats", ()))]} for name, each in callers.items()}
            tables["a2a"] = self.settings["a2a"] | {"callers": granted}
        return tables

    def connect(self):
        asyncio.run(FEATURE.channel.connect(self.target, BASE_URL, report := Report()))
        assert not report.problems

    def request(self, headers, body, persona="sol"):
        """The status and the body with which Sol answers a request."""
        return post_request(self.stack, persona, headers, body)

    def deliver(self):
        with self._delivering:
            for persona, app in self.slack.apps.items():
                self.slack.deliver(persona, partial(self.request, persona=persona))
                self._undelivered[persona] = [each for each in app.pending if each.retry]

    def settle(self, within=None):
        """Slack tells each app of Sol's own messages too, so those are delivered as well."""
        super().settle(within)
        while any(app.pending for app in self.slack.apps.values()):
            super().settle(within)

    def sends(self):
        return self.slack.called("chat.postMessage")
