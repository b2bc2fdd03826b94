"""The people's side of the simulator: set the scene, act in it, and see what the apps did."""

import hashlib
import json
import re
import threading
import time
from functools import wraps

from sol_cli.local.http import serve
from tests.support.slack import blocks, delivery, wire
from tests.support.slack.contract import EVENTS, SCOPES
from tests.support.slack.model import OTHER_TEAM, TEAM, App, Channel, Delivery, File, Message, Person
from tests.support.slack.server import ResponseUrl, Server
from tests.support.slack.sockets import Sockets
from tests.support.slack.workspace import Workspace

_REFERENCE = re.compile(r"(<(?:[@#!]|https?://|mailto:)[^<>\s|]+(?:\|[^<>]*)?>|https?://[^\s<>]*[^\s<>.,?!)])")


def _locked(method):
    @wraps(method)
    def locked(self, *arguments, **options):
        with self.workspace.lock:
            return method(self, *arguments, **options)

    return locked


class Slack:
    """One workspace. People and channels are named by id, apps by name. Acting out of turn is a ValueError.

        with Slack(clock) as slack:
            sol = slack.add_app("sol")              # .token, .signing_secret, .app_token, .user, .bot_id
            slack.add_person("U0ANA", "Ana")
            slack.add_channel("C0TEAM", "team", ["U0ANA", sol.user])
            question = slack.say("U0ANA", "C0TEAM", f"<@{sol.user}> hello")
            slack.deliver("sol", post)              # post(headers, body) returns (status, body)
            ...                                     # the app calls slack.api_url
            assert [each.words for each in slack.sent()] == ["hello, Ana"]

    Events wait until `deliver` or `take` is called, unless the app has a socket open or `push_to` named its address.
    """

    def __init__(self, clock=time.time):
        self.workspace = Workspace(clock)
        self.sockets = Sockets(self.workspace)
        self.server = Server(self.workspace, self.sockets)
        self._listener, self._closed = serve(self.server), False
        self.workspace.origin = self._listener.url
        self.api_url = f"{self._listener.url}/api/"
        self.apps, self.people, self.channels = self.workspace.apps, self.workspace.people, self.workspace.channels
        self.calls = self.server.calls

    def close(self):
        self._closed = True
        for link in [*self.sockets.links]:
            link.ending = ""
        self._listener.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    # The scene. Setting it sends no events.

    @_locked
    def add_app(self, name, *, scopes=SCOPES, events=EVENTS, commands=None, manifest=None):
        """Install an app. A manifest, if there is one, gives its scopes, events and commands."""
        if manifest:
            scopes = manifest["oauth_config"]["scopes"]["bot"]
            events = manifest["settings"]["event_subscriptions"]["bot_events"]
            commands = [each["command"] for each in manifest["features"].get("slash_commands", ())]
        ids = [f"{prefix}0{re.sub(r'[^A-Z0-9]', '', name.upper())}" for prefix in "AUB"]
        secrets = f"xoxb-1-{name}", hashlib.sha256(name.encode()).hexdigest()[:32], f"xapp-1-{name}"
        commands = {f"/{name}"} if commands is None else set(commands)
        app = self.apps[name] = App(name, *ids, *secrets, set(scopes), set(events), commands)
        self.add_person(app.user, name.title(), "bot")
        return app

    @_locked
    def add_person(self, id, name, kind="member", **options):
        """`kind` is member, guest, single_channel_guest, or outsider for someone of another organisation."""
        self.people[id] = Person(id, name, kind, **options)

    @_locked
    def add_channel(self, id, name, members, *, private=False, shared=False):
        """`members` holds the apps' users too."""
        self.channels[id] = Channel(id, name, "group" if private else "channel", set(members), shared)
        return id

    @_locked
    def direct(self, *members):
        """The id of the DM or group DM of these users."""
        return self.workspace.direct(set(members)).id

    def dm_channel(self, person, app="sol"):
        return self.direct(person, self.apps[app].user)

    def fail(self, method, fault, times=1, channel=None):
        """Make the next calls fail. `method` is one of the Web API, or `download`, `upload` or `response_url`."""
        left = [fault] * times

        def planned(_app, called, params):
            matches = called == method and channel in (None, params.get("channel"), params.get("channel_id"))
            return left.pop() if matches and left else None

        self.server.faults.append(planned)

    def limit_rates(self):
        """From now on, answer 429 past each method's rate, by the simulator's clock."""
        self.server.rate_limits = True

    def limit_pages(self, size):
        """From now on, give at most so many items at a time, whatever limit a call names."""
        self.workspace.page_size = size

    # What people do.

    @_locked
    def say(self, person, channel, text="", *, thread=None, broadcast=False, files=None, **extra):
        """Post as a person. `<@U123>`, `<#C123>`, `<!here>` and links are kept, and the rest of the text is escaped.

        `thread` is a message or its `ts`. `files` holds contents by name. `extra` are further fields of the event.
        """
        self._check_present(person, channel)
        attached = [
            File(self.workspace.new_id("F"), name, person, len(content), content, completed=True)
            for name, content in (files or {}).items()
        ]
        self.workspace.files.update({file.id: file for file in attached})
        subtype = "file_share" if files else "thread_broadcast" if broadcast else extra.pop("subtype", None)
        fields = _typed(text) | {"thread_ts": getattr(thread, "ts", thread), "subtype": subtype, "extra": extra}
        return self.workspace.post(Message(channel, person, files=attached, **fields))

    def dm(self, person, app, text="", **options):
        return self.say(person, self.dm_channel(person, app), text, **options)

    @_locked
    def edit(self, message, text):
        self.workspace.change(message, **_typed(text), edited=self.workspace.new_ts())

    @_locked
    def unfurl(self, message):
        """Slack adds a link's preview, which is a `message_changed` with the same text."""
        preview = {"id": 1, "from_url": "https://example.org/", "title": "A page", "text": "Its first lines"}
        self.workspace.change(message, extra=message.extra | {"attachments": [preview]})

    @_locked
    def delete(self, message):
        """The root of a thread stays as a tombstone, which is a `message_changed`."""
        self.workspace.change(message, deleted=True)

    @_locked
    def delete_file(self, file):
        file.deleted = True
        self.workspace.announce(None, {"type": "file_deleted", "file_id": file.id})
        for message in file.shares:
            self.workspace.change(message)

    @_locked
    def react(self, person, message, name, added=True):
        self._check_present(person, message.channel)
        self.workspace.react(person, message, name, added)

    @_locked
    def command(self, person, channel, line):
        """Type a slash command, such as `/sol todo`. It reaches its app even where the app is not a member."""
        self._check_present(person, channel)
        name, _, text = line.partition(" ")
        app = next((app for app in self.apps.values() if name in app.commands and "commands" in app.scopes), None)
        if not app:
            raise ValueError(f"{name} is not a command")
        form = {"token": "deprecated", "team_id": TEAM, "team_domain": "made-up", "api_app_id": app.id}
        form |= {"channel_id": channel, "channel_name": self._channel_name(channel)}
        form |= {"user_id": person, "user_name": self.people[person].name.lower(), "is_enterprise_install": "false"}
        form |= {"command": name, "text": _typed(text)["text"]}
        return self.workspace.queue(app, "slash_commands", form | self._ways_to_answer(app, channel, person))

    @_locked
    def click(self, person, message, button):
        """Press a button: its label, or one of `message.buttons` that a slow client still shows."""
        self._check_present(person, message.channel)
        button = message.buttons[button] if isinstance(button, str) else button
        name = self.people[person].name.lower()
        container = {"type": "message", "message_ts": message.ts, "channel_id": message.channel}
        payload = {
            "type": "block_actions",
            "user": {"id": person, "username": name, "name": name, "team_id": wire.team_of(self.people[person])},
            "api_app_id": message.app.id,
            "token": "deprecated",
            "container": container
            | {"is_ephemeral": bool(message.only_for)}
            | wire.present(thread_ts=message.thread_ts),
            "team": {"id": TEAM, "domain": "made-up"},
            "enterprise": None,
            "is_enterprise_install": False,
            "channel": {"id": message.channel, "name": self._channel_name(message.channel)},
            "state": {"values": {}},
            "actions": [button | {"action_ts": self.workspace.new_ts()}],
        }
        if not message.only_for:
            payload["message"] = wire.message(self.workspace, message)
        payload |= self._ways_to_answer(message.app, message.channel, person, message)
        return self.workspace.queue(message.app, "interactive", payload)

    @_locked
    def join(self, channel, user, by=None):
        place = self.channels[channel]
        if self.people[user].kind == "outsider" and not place.shared:
            raise ValueError(f"{channel} is not shared")
        place.members.add(user)
        self._announce_member("member_joined_channel", place, user, **wire.present(inviter=by))
        self.workspace.post(Message(channel, user, f"<@{user}> has joined the channel", subtype="channel_join"))

    @_locked
    def leave(self, channel, user):
        """An app that is removed hears only `channel_left` or `group_left`."""
        place = self.channels[channel]
        place.members.remove(user)
        self._announce_member("member_left_channel", place, user)
        if app := self.workspace.app_of(user):
            kind = "channel_left" if place.kind == "channel" else "group_left"
            self.workspace.announce(None, {"type": kind, "channel": channel}, apps=[app])

    @_locked
    def change_person(self, user, **changes):
        """Set `name`, `kind`, `timezone` or `deleted`."""
        vars(person := self.people[user]).update(changes)
        for app in self.apps.values():
            event = {"type": "user_change", "user": wire.user(self.workspace, person, app)}
            self.workspace.announce(None, event, apps=[app])

    @_locked
    def deactivate(self, user):
        """The only event is `user_change`, and private conversations go on listing the account as a member."""
        for channel in self.channels.values():
            if channel.kind == "channel":
                channel.members.discard(user)
        self.change_person(user, deleted=True)

    @_locked
    def share(self, channel, shared=True):
        """Connect a channel to another organisation, whose people can then join; or disconnect it, which drops them."""
        place = self.channels[channel]
        place.shared, place.pending_shared = shared, False
        if shared:
            event = {"type": "channel_shared", "connected_team_id": OTHER_TEAM}
        else:
            place.members = {each for each in place.members if self.people[each].kind != "outsider"}
            event = {"type": "channel_unshared", "previously_connected_team_id": OTHER_TEAM, "is_ext_shared": False}
        self.workspace.announce(place, event | {"channel": channel})

    @_locked
    def set_private(self, channel, private, by):
        """The channel keeps its id. The only sign is a message with a subtype."""
        self.channels[channel].kind, word = ("group", "private") if private else ("channel", "public")
        self.workspace.post(Message(channel, by, f"made this channel *{word}*.", subtype=f"channel_convert_to_{word}"))

    # How it reaches the apps.

    def take(self, app):
        """Remove and return the deliveries that are due. `delivery.request(now)` gives the headers and the body."""
        return list(iter(lambda: delivery.take(self.workspace, self.apps[app]), None))

    def deliver(self, app, post):
        """Send what is due with `post(headers, body)`, which returns a status and a body. Returns what was sent.

        An event that fails is due again at once, after a minute, after five, and then hourly for a day.
        """
        sent = []
        while item := delivery.take(self.workspace, self.apps[app]):
            delivery.finish(self.workspace, item, *post(*item.request(self.workspace.clock())))
            sent.append(item)
        return sent

    def redeliver(self, item, after=0):
        """Send an event again, as Slack does when it missed the acknowledgement."""
        delivery.again(self.workspace, item, after)

    def verify(self, app, post):
        """Whether the app answers `url_verification` with its challenge."""
        challenge = self.workspace.new_id("challenge")
        payload = {"token": "deprecated", "challenge": challenge, "type": "url_verification"}
        status, body = post(*Delivery(self.apps[app], "events_api", payload).request(self.workspace.clock()))
        body = body.decode() if isinstance(body, bytes) else body or ""
        answer = json.loads(body).get("challenge") if body.startswith("{") else body.removeprefix("challenge=")
        return (status, answer) == (200, challenge)

    def push_to(self, app, url):
        """Verify an address on loopback, then deliver to it in the background."""
        if not self.verify(app, post := delivery.over_http(url)):
            raise ValueError(f"{url} did not answer with the challenge")

        def push():
            while not self._closed:
                self.deliver(app, post)
                with self.workspace.lock:
                    self.workspace.lock.wait(0.1)

        threading.Thread(target=push, name=f"slack-{app}", daemon=True).start()

    def connections(self, app):
        """How many sockets the app has open."""
        return sum(link.app.name == app and link.ending is None for link in self.sockets.links)

    def disconnect(self, app, reason="refresh_requested"):
        """End the app's sockets with a `disconnect` message, or without one if the reason is empty."""
        for link in [*self.sockets.links]:
            if link.app.name == app:
                link.ending = reason

    # What there is to see.

    @_locked
    def history(self, channel=None):
        """The messages that stand, oldest first, with replies and ephemeral messages."""
        return [each for each in self.workspace.messages if channel in (None, each.channel) and not each.deleted]

    def sent(self, channel=None):
        """Those of them that apps posted. `only_for` marks the ephemeral ones."""
        return [each for each in self.history(channel) if each.app]

    def called(self, method):
        return [call for call in self.calls if call.method == method]

    def _check_present(self, person, channel):
        if person not in self.channels[channel].members or self.people[person].deleted:
            raise ValueError(f"{person} is not in {channel}")

    def _channel_name(self, channel):
        place = self.channels[channel]
        return {"im": "directmessage", "group": "privategroup"}.get(place.kind, place.name)

    def _ways_to_answer(self, app, channel, person, source=None):
        key = self.workspace.new_id("R")
        self.workspace.response_urls[key] = ResponseUrl(app, channel, person, self.workspace.clock() + 1800, source)
        trigger = f"{self.workspace.new_id('1')}.1.{hashlib.sha256(key.encode()).hexdigest()[:32]}"
        return {"response_url": f"{self.workspace.origin}/respond/{key}", "trigger_id": trigger}

    def _announce_member(self, kind, place, user, **more):
        event = {"type": kind, "user": user, "channel": place.id, "channel_type": place.id[0]}
        self.workspace.announce(place, event | {"team": wire.team_of(self.people[user])} | more)


def _typed(typed):
    """The text and the blocks that Slack's own client makes of what someone types."""
    text, elements = "", []
    for index, part in enumerate(_REFERENCE.split(typed)):
        if index % 2 == 0:
            text += blocks.escape(part)
            elements += [{"type": "text", "text": part}] if part else []
            continue
        inner = part.strip("<>")
        text += f"<{blocks.escape(inner)}>"
        target, _, label = inner.partition("|")
        kind, key = {"@": ("user", "user_id"), "#": ("channel", "channel_id"), "!": ("broadcast", "range")}.get(
            target[0], ("link", "url")
        )
        elements.append(
            {"type": kind} | ({key: target, **wire.present(text=label)} if kind == "link" else {key: target[1:]})
        )
    return {"text": text, "blocks": [blocks.rich_text(elements)] if elements else []}
