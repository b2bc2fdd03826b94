"""One app's calls to Slack's Web API, with their failures as Sol's errors."""

import asyncio
import json
import logging
from collections.abc import AsyncIterator
from http import HTTPStatus
from http.client import HTTPException
from typing import Any
from urllib.error import URLError

from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError, SlackRequestError
from slack_sdk.web import SlackResponse

from sol.aws.tls import tls_context
from sol.channels.slack.apps import token_variable
from sol.channels.slack.ids import PERSON_ID
from sol.channels.wire import Wire
from sol.domain.clock import Clock
from sol.domain.errors import Defer, OutcomeUnknown, TokenRefused, Undeliverable, Unreachable

SECONDS = 10
MAX_PAGES = 50
_USUAL_WAIT = 30
"""For a rate limit that names no time."""

_BAD_TOKEN = (
    "invalid_auth",
    "not_authed",
    "account_inactive",
    "token_revoked",
    "token_expired",
    "not_allowed_token_type",
)
_LIMITED = ("ratelimited", "rate_limited")
_OUTAGE = ("internal_error", "fatal_error", "service_unavailable", "request_timeout", "fetch_members_failed")
_MIGRATING = ("team_added_to_org", "org_login_required", "external_channel_migrating")

QUIET = logging.getLogger("sol.slack_sdk")
"""The SDK's log would hold the text of messages."""
QUIET.disabled = True


class Refused(Undeliverable):
    """Slack will not do this. `code` is its name for the reason."""

    def __init__(self, code: str) -> None:
        super().__init__(f"Slack said {code}")
        self.code = code


class Api:
    def __init__(self, api_url: str, persona: str, token: str, clock: Clock) -> None:
        self.persona = persona
        self.token = token
        # The SDK's own retries would post a message twice without saying so.
        self.client = WebClient(token, api_url, SECONDS, ssl=tls_context(), retry_handlers=[], logger=QUIET)
        self._clock = clock
        self._limited_until: dict[tuple[str, object], float] = {}
        self._dms: dict[str, str] = {}

    async def call(self, method: str, **arguments: Any) -> Wire:
        """Make a call that is safe to repeat. Raises Defer, Unreachable or Refused."""
        return Wire((await self.response(method, **arguments)).data)

    async def response(self, method: str, **arguments: Any) -> SlackResponse:
        """As `call`, with the headers."""
        try:
            return await asyncio.to_thread(self._request, method, arguments)
        except OutcomeUnknown:
            raise Unreachable from None

    async def post(self, method: str, **arguments: Any) -> Wire:
        """Make a call that would show something twice if it were repeated. It may also raise OutcomeUnknown."""
        return Wire((await asyncio.to_thread(self._request, method, arguments)).data)

    async def pages(self, method: str, **arguments: Any) -> AsyncIterator[Wire]:
        """Yield every page of a list. Raises Unreachable if it is too long, since a part of it would mislead."""
        cursor = None
        for _ in range(MAX_PAGES):
            yield (page := await self.call(method, cursor=cursor, **arguments))
            if not (cursor := page["response_metadata"].text("next_cursor", 4096)):
                return
        raise Unreachable

    async def channel_of(self, slack_id: str) -> str:
        """A channel's id as it is, or for a person that of their DM with this app."""
        if not PERSON_ID.fullmatch(slack_id):
            return slack_id
        if slack_id not in self._dms:
            self._dms[slack_id] = (await self.call("conversations.open", users=slack_id))["channel"].text("id")
        return self._dms[slack_id]

    async def message(self, channel: str, ts: str, thread: str | None = None) -> Wire:
        """One message as it is now. Raises Refused if it is gone."""
        span = {"oldest": ts, "latest": ts, "inclusive": True}
        page = await self.call("conversations.replies", channel=channel, ts=thread or ts, **span)
        for each in page.each("messages"):  # The thread's first message comes along.
            if each.text("ts") == ts:
                return each
        raise Refused("message_not_found")

    def _request(self, method: str, arguments: dict[str, Any]) -> SlackResponse:
        limit = method, arguments.get("channel") if method == "chat.postMessage" else None
        if (left := self._limited_until.get(limit, 0) - self._clock()) > 0:
            raise Defer(left, "Slack's rate limit")
        given = {name: value for name, value in arguments.items() if value is not None}
        form = {name: json.dumps(value) if isinstance(value, list | bool) else value for name, value in given.items()}
        try:
            return self.client.api_call(method, params=form)
        except SlackApiError as error:
            failure = self._translated(error.response)
            if isinstance(failure, Defer):
                self._limited_until[limit] = self._clock() + failure.seconds
            raise failure from None
        except URLError:  # urllib wraps only what fails before the request has left whole.
            raise Unreachable from None
        except (OSError, HTTPException, SlackRequestError):
            raise OutcomeUnknown(outage=False) from None

    def _translated(self, response: SlackResponse) -> Exception:
        answer = Wire(response.data)
        code = answer.text("error", 64)
        if response.status_code == HTTPStatus.TOO_MANY_REQUESTS or code in _LIMITED:
            wait = next((str(value) for name, value in response.headers.items() if name.lower() == "retry-after"), "")
            return Defer(int(wait) if wait.isdecimal() else _USUAL_WAIT, "Slack's rate limit")
        if code in _BAD_TOKEN:
            return TokenRefused(f"Slack refuses {token_variable(self.persona)} ({code}); copy the bot token again")
        if code == "missing_scope":
            lacking = answer.text("needed") or "a scope"
            return TokenRefused(f"the Slack app of {self.persona} lacks {lacking}; add it, and install the app again")
        if code in _MIGRATING:
            return Unreachable()
        # An answer that is no JSON, such as a proxy's page, has no code.
        if response.status_code >= HTTPStatus.INTERNAL_SERVER_ERROR or code in _OUTAGE or not code.isidentifier():
            return OutcomeUnknown(outage=True)
        return Refused(code)
