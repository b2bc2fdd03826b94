"""The workspace's state, the changes that people and apps share, and the events that those cause."""

import copy
import threading
from itertools import count

from tests.support.slack import wire
from tests.support.slack.contract import EVENTS, SCOPE_PREFIXES
from tests.support.slack.model import TEAM, Channel, Delivery, Person


class Workspace:
    def __init__(self, clock):
        self.clock = clock
        self.lock = threading.Condition()
        self.origin = ""
        # Slackbot is in every workspace, and is not marked as a bot.
        self.people = {"USLACKBOT": Person("USLACKBOT", "Slackbot")}
        self.apps, self.channels, self.files, self.response_urls, self.tickets = {}, {}, {}, {}, {}
        self.messages = []
        """Every message in order, with the ephemeral and the deleted ones."""
        self.page_size = 1000
        self._numbers, self._last_ts = count(1), 0

    def new_id(self, prefix):
        return f"{prefix}{next(self._numbers):09}"

    def new_ts(self):
        self._last_ts = max(self._last_ts + 1, int(self.clock() * 1_000_000))
        return "{}.{:06}".format(*divmod(self._last_ts, 1_000_000))

    def app_of(self, user):
        return next((app for app in self.apps.values() if app.user == user), None)

    def direct(self, members):
        """The DM or group DM of exactly these, which is opened if need be."""
        kind = "im" if len(members) == 2 else "mpim"
        found = next((each for each in self.channels.values() if (each.kind, each.members) == (kind, members)), None)
        if not found:
            name = f"mpdm-{'--'.join(sorted(self.people[each].name.lower() for each in members))}-1"
            found = Channel(self.new_id("D" if kind == "im" else "C"), name, kind, set(members))
            self.channels[found.id] = found
        return found

    def replies(self, root):
        messages = self.channels[root.channel].messages.values()
        return [each for each in messages if each.thread_ts == root.ts and not each.deleted]

    def post(self, message):
        channel = self.channels[message.channel]
        message.ts = self.new_ts()
        # A reply to a reply joins its thread. A reply to nothing lands in the channel, without an error.
        parent = channel.messages.get(message.thread_ts)
        message.thread_ts = parent and (parent.thread_ts or parent.ts)
        self.messages.append(message)
        if message.only_for:
            return message
        channel.messages[message.ts] = message
        for file in message.files:
            file.shares.append(message)
        fields = wire.message(self, message) | {"channel": channel.id, "event_ts": message.ts}
        self._announce_message(channel, fields)
        for app in self.apps.values():
            if channel.kind != "im" and f"<@{app.user}>" in message.text and message.subtype != "channel_join":
                mention = {name: value for name, value in fields.items() if name != "subtype"}
                self.announce(channel, mention | {"type": "app_mention"}, apps=[app])
        return message

    def change(self, message, **changes):
        before = wire.message(self, message)
        vars(message).update(changes)
        if message.only_for:
            return
        if message.deleted and not self.replies(message):
            fields = {"subtype": "message_deleted", "deleted_ts": message.ts}
        else:
            fields = {"subtype": "message_changed", "message": wire.message(self, message)}
        now = self.new_ts()
        fields |= {"type": "message", "previous_message": before, "hidden": True, "ts": now, "event_ts": now}
        self._announce_message(self.channels[message.channel], fields | {"channel": message.channel})

    def react(self, user, message, name, added):
        users = [each for each in message.reactions.get(name, ()) if each != user] + [user] * added
        message.reactions = wire.present(**message.reactions | {name: users})
        item = {"type": "message", "channel": message.channel, "ts": message.ts}
        event = {"type": "reaction_added" if added else "reaction_removed", "user": user, "reaction": name}
        self.announce(self.channels[message.channel], event | {"item": item, "item_user": message.user})

    def _announce_message(self, channel, event):
        self.announce(channel, event | {"channel_type": channel.kind}, f"message.{SCOPE_PREFIXES[channel.kind]}")

    def announce(self, channel, event, subscription=None, apps=None):
        """Queue an event for each app that is in the channel (if there is one), has subscribed, and has the scope."""
        subscription = subscription or event["type"]
        scope = EVENTS[subscription].replace("*", SCOPE_PREFIXES[channel.kind] if channel else "")
        if "event_ts" not in event:
            event = event | {"event_ts": self.new_ts()}
        for app in self.apps.values() if apps is None else apps:
            is_there = not channel or app.user in channel.members
            if is_there and subscription in app.events and scope in app.scopes and not app.revoked:
                self.queue(app, "events_api", self._callback(app, channel, event))

    def queue(self, app, kind, payload):
        app.pending.append(delivery := Delivery(app, kind, copy.deepcopy(payload)))
        self.lock.notify_all()
        return delivery

    def _callback(self, app, channel, event):
        installation = {"enterprise_id": None, "team_id": TEAM, "user_id": app.user, "is_bot": True}
        return {
            "token": "deprecated",
            "team_id": TEAM,
            "context_team_id": TEAM,
            "context_enterprise_id": None,
            "api_app_id": app.id,
            "event": event,
            "type": "event_callback",
            "event_id": self.new_id("Ev"),
            "event_time": int(float(event["event_ts"])),
            "authorizations": [installation | {"is_enterprise_install": False}],
            "is_ext_shared_channel": bool(channel and channel.shared),
            "event_context": "4-context",
        }
