"""The Web API's methods. `server.py` has already checked the token and the names of the arguments."""

import base64
import json
import re
from decimal import Decimal

from tests.support.slack import blocks, wire
from tests.support.slack.contract import EMOJI, METHODS, SCOPE_PREFIXES
from tests.support.slack.model import TEAM, File, Message, Refusal

_TS = re.compile(r"\d{10}\.\d{6}")
_TYPES = {"public_channel": "channel", "private_channel": "group", "im": "im", "mpim": "mpim"}
_TEXT_LIMIT, _UPDATE_LIMIT = 40_000, 4000


class Request:
    """One call by one app. `chat.postMessage` is the method `chat_postMessage`."""

    def __init__(self, workspace, app, name, params):
        self.workspace, self.app, self.name, self.params = workspace, app, name, params

    def run(self):
        if "*" not in METHODS[self.name].scope:
            self._need_scope()
        return {"ok": True} | getattr(self, self.name.replace(".", "_"))()

    def auth_test(self):
        app, team = self.app, {"url": "https://made-up.slack.com/", "team": "Made up", "team_id": TEAM}
        return team | {"user": app.name, "user_id": app.user, "bot_id": app.bot_id, "is_enterprise_install": False}

    def apps_connections_open(self):
        self.workspace.tickets[ticket := self.workspace.new_id("ticket")] = self.app
        return {"url": f"{self.workspace.origin.replace('http', 'ws', 1)}/link/?ticket={ticket}"}

    def chat_postMessage(self):
        channel = self._writable(self._channel(or_user=True))
        content = self.content("msg_blocks_too_long")
        content["text"] = content["text"][:_TEXT_LIMIT]  # Slack cuts it off, and says nothing
        message = Message(channel.id, self.app.user, thread_ts=self._thread(), app=self.app, **content)
        if (parent := channel.messages.get(message.thread_ts)) and parent.subtype in ("channel_join", "channel_leave"):
            raise Refusal("cannot_reply_to_message")
        if parent and not self._stands(parent):
            message.thread_ts = parent = None  # Slack posts it in the channel itself, and says nothing
        message.subtype = "thread_broadcast" if parent and self._flag("reply_broadcast") else None
        message.unfurls = self._flag("unfurl_links", True) or self._flag("unfurl_media", True)
        message.metadata = self._metadata()
        self.workspace.post(message)
        return {"channel": channel.id, "ts": message.ts, "message": wire.message(self.workspace, message)}

    def chat_postEphemeral(self):
        channel, user = self._writable(self._channel()), self.params["user"]
        if user not in channel.members or self.workspace.people[user].deleted:
            raise Refusal("user_not_in_channel")
        content = self.content("msg_too_long") | {"thread_ts": self._thread(), "app": self.app, "only_for": user}
        return {"message_ts": self.workspace.post(Message(channel.id, self.app.user, **content)).ts}

    def chat_update(self):
        message = self._message("ts")
        if message.user != self.app.user:
            raise Refusal("cant_update_message")
        if self.workspace.channels[message.channel].archived:
            raise Refusal("is_inactive")
        if len(self.params.get("text", "")) > _UPDATE_LIMIT:
            raise Refusal("msg_too_long")
        # Text without blocks removes the blocks.
        content = self.content("msg_too_long") | {"metadata": self._metadata() or message.metadata}
        self.workspace.change(message, **content, edited=self.workspace.new_ts())
        shown = wire.message(self.workspace, message)
        return {"channel": message.channel, "ts": message.ts, "text": message.text, "message": shown}

    def chat_delete(self):
        message = self._message("ts")
        if message.user != self.app.user:
            raise Refusal("cant_delete_message")
        self.workspace.change(message, deleted=True)
        return {"channel": message.channel, "ts": message.ts}

    def chat_getPermalink(self):
        message = self._message("message_ts")
        link = f"https://made-up.slack.com/archives/{message.channel}/p{message.ts.replace('.', '')}"
        return {"channel": message.channel, "permalink": link}

    def conversations_info(self):
        channel = self._channel()
        count = {"num_members": len(channel.members)} if self._flag("include_num_members") else {}
        return {"channel": wire.conversation(self.workspace, channel, self.app) | count}

    def conversations_members(self):
        return self._page("members", sorted(self._channel().members))

    def conversations_open(self):
        users = self.params.get("users") or ()
        users = set(users.split(",") if isinstance(users, str) else users)
        if not 1 <= len(users) <= 8:
            raise Refusal("too_many_users" if users else "users_list_not_supplied")
        self._need_scope("im" if len(users) == 1 else "mpim")
        if any(self._person(user).deleted for user in users):
            raise Refusal("user_disabled")
        channel = self.workspace.direct({*users, self.app.user})
        whole = wire.conversation(self.workspace, channel, self.app)
        return {"channel": whole if self._flag("return_im") else {"id": channel.id}}

    def conversations_history(self):
        channel = self._channel()
        if self.app.user not in channel.members:
            raise Refusal("not_in_channel")
        top = [each for each in channel.messages.values() if not each.thread_ts or each.subtype == "thread_broadcast"]
        return self._messages(self._in_range(top)[::-1])

    def conversations_replies(self):
        """The root comes first, whatever the range. The `ts` of a reply gives only that reply."""
        channel = self._channel()
        if self.app.user not in channel.members:
            raise Refusal("channel_not_found")
        root = channel.messages.get(self.params["ts"])
        if not root or not self._stands(root):
            raise Refusal("thread_not_found")
        return self._messages([root, *self._in_range(self.workspace.replies(root))])

    def users_info(self):
        return {"user": wire.user(self.workspace, self._person(self.params["user"]), self.app)}

    def users_list(self):
        people = [each for each in self.workspace.people.values() if each.kind != "outsider"]
        return self._page("members", people, lambda each: wire.user(self.workspace, each, self.app))

    def users_conversations(self):
        types = self.params.get("types", "public_channel").split(",")
        if not set(types) <= _TYPES.keys():
            raise Refusal("invalid_types")
        for kind in (kinds := [_TYPES[each] for each in types]):
            self._need_scope(kind)
        found = [
            each
            for each in self.workspace.channels.values()
            if each.kind in kinds and self._sees(each) and self.params.get("user", self.app.user) in each.members
            if not (each.archived and self._flag("exclude_archived"))
        ]
        page = self._page("channels", found, lambda each: wire.conversation(self.workspace, each, self.app))
        for each in page["channels"]:
            each.pop("is_member", None)
        return page

    def reactions_add(self):
        message, name = self._item(), self._emoji()
        if self.workspace.channels[message.channel].archived:
            raise Refusal("is_archived")
        if self.app.user in message.reactions.get(name, ()):
            raise Refusal("already_reacted")
        self.workspace.react(self.app.user, message, name, True)
        return {}

    def reactions_remove(self):
        message, name = self._item(), self._emoji()
        if self.app.user not in message.reactions.get(name, ()):
            raise Refusal("no_reaction")
        self.workspace.react(self.app.user, message, name, False)
        return {}

    def reactions_get(self):
        message = self._item()
        return {"type": "message", "channel": message.channel, "message": wire.message(self.workspace, message)}

    def files_info(self):
        file = self.workspace.files.get(self.params["file"])
        if not file or not may_read(self.workspace, self.app, file):
            raise Refusal("file_not_found")
        if file.deleted:
            raise Refusal("file_deleted")
        shares = {}
        for message in file.shares:
            place = "public" if self.workspace.channels[message.channel].kind == "channel" else "private"
            share = wire.present(ts=message.ts, thread_ts=message.thread_ts)
            shares.setdefault(place, {}).setdefault(message.channel, []).append(share)
        return {"file": wire.file(self.workspace, file) | {"shares": shares}}

    def files_getUploadURLExternal(self):
        if not self.params["length"].isdecimal():
            raise Refusal("invalid_arguments", "must provide a number [json-pointer:/length]")
        if not (length := int(self.params["length"])):
            raise Refusal("missing_argument")
        if len(self.params.get("alt_txt", "")) > 1000:
            raise Refusal("alt_txt_too_large")
        file = File(self.workspace.new_id("F"), self.params["filename"], self.app.user, length)
        self.workspace.files[file.id] = file
        return {"file_id": file.id, "upload_url": f"{self.workspace.origin}/upload/v1/{file.id}"}

    def files_completeUploadExternal(self):
        """It works once for a file, and does not say which message it made."""
        named = self._json("files", "invalid_arguments")
        if not (isinstance(named, list) and named and all(isinstance(each, dict) for each in named)):
            raise Refusal("invalid_arguments", "must provide an array of objects [json-pointer:/files]")
        files = [self.workspace.files.get(each.get("id")) for each in named]
        if not all(file and file.user == self.app.user and file.content and not file.completed for file in files):
            raise Refusal("file_not_found")
        if "channel_id" in self.params:
            channel = self._writable(self._channel("channel_id"), "posting_to_channel_denied")
            text = self.params.get("initial_comment", "")
            shown = [] if text else self._blocks("invalid_blocks", "invalid_blocks")
            self.workspace.post(
                Message(channel.id, self.app.user, text, shown, self._thread(), self.app, "file_share", files)
            )
        for file, each in zip(files, named, strict=True):
            file.completed, file.title = True, each.get("title") or file.name
        return {"files": [{"id": file.id, "title": file.title} for file in files]}

    def content(self, too_long):
        """A message's text and blocks."""
        text, markdown = self.params.get("text", ""), self.params.get("markdown_text")
        shown = self._blocks("invalid_blocks_format", too_long)
        if not isinstance(text, str):
            raise Refusal("invalid_arguments", "must provide a string [json-pointer:/text]")
        if markdown and (text or shown):
            raise Refusal("markdown_text_conflict")
        if markdown:
            text, shown = markdown, [{"type": "markdown", "text": markdown}]
            if blocks.are_too_long(shown):
                raise Refusal(too_long)
        if not text.strip() and not shown:
            raise Refusal("no_text")
        return {"text": text, "blocks": shown}

    def _blocks(self, malformed, too_long):
        shown = self._json("blocks", malformed) or []
        if not isinstance(shown, list):
            raise Refusal(malformed)
        if shown and (problem := blocks.problem(shown)):
            raise Refusal("invalid_blocks", problem)
        if blocks.are_too_long(shown):
            raise Refusal(too_long)
        return shown

    def _metadata(self):
        match metadata := self._json("metadata", "invalid_metadata_format"):
            case None | {"event_type": str(), "event_payload": dict()}:
                return metadata
        raise Refusal("invalid_metadata_format")

    def _json(self, name, error):
        value = self.params.get(name)
        try:
            return json.loads(value) if isinstance(value, str) else value
        except ValueError:
            raise Refusal(error) from None

    def _flag(self, name, default=False):
        return self.params.get(name, default) in (True, "1", "true")

    def _thread(self):
        thread = self.params.get("thread_ts")
        if thread is not None and not (isinstance(thread, str) and _TS.fullmatch(thread)):
            raise Refusal("invalid_arguments", "must be a message's ts, as a string [json-pointer:/thread_ts]")
        return thread

    def _need_scope(self, kind="channel"):
        needed = METHODS[self.name].scope.replace("*", SCOPE_PREFIXES[kind])
        if needed and needed not in self.app.scopes:
            raise Refusal("missing_scope", needed=needed, provided=",".join(sorted(self.app.scopes)))

    def _person(self, user):
        if user not in self.workspace.people:
            raise Refusal("user_not_found")
        return self.workspace.people[user]

    def _sees(self, channel):
        return channel.kind == "channel" or self.app.user in channel.members

    def _channel(self, name="channel", or_user=False):
        wanted = self.params[name]
        if or_user and wanted in self.workspace.people and wanted != self.app.user:
            return self.workspace.direct({wanted, self.app.user})
        channel = self.workspace.channels.get(wanted)
        if not channel or not self._sees(channel):
            raise Refusal("channel_not_found")
        self._need_scope(channel.kind)
        return channel

    def _writable(self, channel, archived="is_archived"):
        if self.app.user not in channel.members:
            raise Refusal("not_in_channel")
        if channel.archived:
            raise Refusal(archived)
        return channel

    def _message(self, name):
        message = self._channel().messages.get(self.params[name])
        if not message or message.deleted:
            raise Refusal("message_not_found")
        return message

    def _item(self):
        if not {"channel", "timestamp"} <= self.params.keys():
            raise Refusal("no_item_specified")
        if not _TS.fullmatch(str(self.params["timestamp"])):
            raise Refusal("bad_timestamp")
        return self._message("timestamp")

    def _emoji(self):
        """The emoji's first name, under which Slack reports it."""
        if self.params["name"] not in EMOJI:
            raise Refusal("invalid_name")
        return next(name for name, emoji in EMOJI.items() if emoji == EMOJI[self.params["name"]])

    def _stands(self, message):
        return not message.deleted or bool(self.workspace.replies(message))

    def _in_range(self, messages):
        bounds = {"oldest": Decimal(0), "latest": Decimal("Infinity")}
        for name in bounds.keys() & self.params.keys():
            if not re.fullmatch(r"\d+(\.\d+)?", str(self.params[name])):
                raise Refusal(f"invalid_ts_{name}")
            bounds[name] = Decimal(str(self.params[name]))
        edges = bounds.values() if self._flag("inclusive") else ()
        return [
            each
            for each in filter(self._stands, messages)
            if bounds["oldest"] < Decimal(each.ts) < bounds["latest"] or Decimal(each.ts) in edges
        ]

    def _messages(self, messages):
        page = self._page("messages", messages, lambda each: wire.message(self.workspace, each))
        for each in page["messages"]:
            if "metadata" in each and not self._flag("include_all_metadata"):
                each["metadata"] = {"event_type": each["metadata"]["event_type"]}
        return page | {"has_more": bool(page["response_metadata"]["next_cursor"])}

    def _page(self, key, items, show=lambda item: item):
        limit = str(self.params.get("limit", 100))
        if not limit.isdecimal():
            raise Refusal("invalid_arguments", "must provide a number [json-pointer:/limit]")
        if int(limit) > 1000 and "invalid_limit" in METHODS[self.name].errors:
            raise Refusal("invalid_limit")
        try:
            cursor = base64.b64decode(self.params.get("cursor", ""), validate=True).decode()
            start = int(cursor.removeprefix(f"{self.name}:") or 0)
        except ValueError:
            raise Refusal("invalid_cursor") from None
        end = start + min(int(limit) or 100, self.workspace.page_size)
        following = base64.b64encode(f"{self.name}:{end}".encode()).decode() if end < len(items) else ""
        return {key: [*map(show, items[start:end])], "response_metadata": {"next_cursor": following}}


def may_read(workspace, app, file):
    return file.user == app.user or any(app.user in workspace.channels[each.channel].members for each in file.shares)
