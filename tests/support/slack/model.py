"""What the simulator remembers. All of it changes in place, under the workspace's lock."""

import hmac
import json
import re
from dataclasses import dataclass, field
from urllib.parse import urlencode

from tests.support.slack import blocks

TEAM, OTHER_TEAM = "T0HOME", "T0OTHER"


class Refusal(Exception):
    """Slack's `"ok": false`, which comes with status 200."""

    def __init__(self, error, detail="", **fields):
        super().__init__(error)
        self.error = error
        self.body = {"ok": False, "error": error, **fields}
        if detail:
            self.body["response_metadata"] = {"messages": [f"[ERROR] {detail}"]}


@dataclass(eq=False)
class Person:
    id: str
    name: str
    kind: str = "member"
    """member, guest, single_channel_guest, outsider or bot."""
    deleted: bool = False
    timezone: str = "UTC"


@dataclass(eq=False)
class App:
    name: str
    id: str
    user: str
    bot_id: str
    token: str
    signing_secret: str
    app_token: str
    scopes: set
    events: set
    commands: set
    delayed_events: bool = True
    revoked: bool = False
    pending: list = field(default_factory=list, repr=False)
    given_up: list = field(default_factory=list, repr=False)
    """Deliveries that were never acknowledged, and will not be tried again."""


@dataclass(eq=False)
class Channel:
    id: str
    name: str
    kind: str
    """As in an event's `channel_type`: channel, group (a private channel), im or mpim."""
    members: set
    shared: bool = False
    pending_shared: bool = False
    archived: bool = False
    messages: dict = field(default_factory=dict, repr=False)


@dataclass(eq=False)
class File:
    id: str
    name: str
    user: str
    size: int
    content: bytes | None = field(default=None, repr=False)
    title: str = ""
    completed: bool = False
    deleted: bool = False
    shares: list = field(default_factory=list, repr=False)


@dataclass(eq=False)
class Message:
    """A message as it now stands. `text` and `blocks` are as they were posted."""

    channel: str
    user: str
    text: str = ""
    blocks: list = field(default_factory=list)
    thread_ts: str | None = None
    app: App | None = field(default=None, repr=False)
    subtype: str | None = None
    files: list = field(default_factory=list)
    only_for: str | None = None
    """Who sees it, if it is ephemeral."""
    metadata: dict | None = None
    unfurls: bool = False
    """Whether Slack was left free to fetch its links."""
    ts: str = ""
    edited: str | None = None
    deleted: bool = False
    reactions: dict = field(default_factory=dict)
    """Who reacted, by the emoji's name."""
    extra: dict = field(default_factory=dict)

    @property
    def words(self):
        """What people read: its blocks, or else its text. Markup stays, and escapes are undone."""
        return blocks.words(self.blocks) if self.blocks else blocks.unescape(self.text)

    @property
    def buttons(self):
        """Each button, with its block's id, by its label."""
        return {button["text"]["text"]: button for button in blocks.buttons(self.blocks)}

    @property
    def pings(self):
        """Whom it notifies: ids of users and of user groups, `channel`, `here` or `everyone`."""
        return set(re.findall(r"<[@!](?:subteam\^)?(\w+)[|>]", "\n".join([self.text, *blocks.markup(self.blocks)])))


@dataclass(eq=False)
class Delivery:
    """An event, a slash command or a click on its way to an app."""

    app: App = field(repr=False)
    kind: str
    """As in Socket Mode: events_api, slash_commands or interactive."""
    payload: dict
    due: float = 0
    retry: int = 0
    status: int | None = None
    """The app's last answer."""

    def request(self, now):
        """The headers and the body, signed at that time."""
        if self.kind == "events_api":
            kind, body = "application/json", json.dumps(self.payload).replace("/", "\\/").encode()
        else:
            form = self.payload if self.kind == "slash_commands" else {"payload": json.dumps(self.payload)}
            kind, body = "application/x-www-form-urlencoded", urlencode(form).encode()
        signature = hmac.new(self.app.signing_secret.encode(), b"v0:%d:%s" % (now, body), "sha256").hexdigest()
        headers = {"Content-Type": kind, "X-Slack-Request-Timestamp": str(int(now))}
        if self.retry:
            headers |= {"X-Slack-Retry-Num": str(self.retry), "X-Slack-Retry-Reason": "http_timeout"}
        return headers | {"X-Slack-Signature": f"v0={signature}"}, body


@dataclass(frozen=True)
class Fault:
    """What happens to a call instead of its answer."""

    status: int | None = None
    """None: the connection closes with no response."""
    code: str = ""
    retry_after: int = 0
    accepted: bool = False
    """Whether the call takes effect all the same."""

    @classmethod
    def flood(cls, retry_after):
        return cls(429, "ratelimited", retry_after)

    @classmethod
    def error(cls, code, accepted=False):
        """An `"ok": false`. Slack says that after `fatal_error` and `internal_error` the call may have taken effect."""
        return cls(200, code, accepted=accepted)

    @classmethod
    def http(cls, status, accepted=False):
        """A page of HTML, as from a proxy."""
        return cls(status, accepted=accepted)

    @classmethod
    def drop_after_accepting(cls):
        return cls(accepted=True)

    @classmethod
    def drop_before_accepting(cls):
        return cls()


@dataclass(frozen=True)
class Call:
    app: str | None
    method: str
    """A method of the Web API, or `download`, `upload` or `response_url`."""
    params: dict
    time: float
    status: int | None
    """None: the connection was dropped."""
    error: str | None = None
