"""`sol init`'s questions about Slack. Each answer is tried before it is accepted."""

import asyncio
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from sol.channels.slack.api import Api, Refused
from sol.channels.slack.apps import app_token_variable, secret_variable, token_variable
from sol.channels.slack.manifest import creation_link
from sol.channels.slack.messages import display_name
from sol.channels.slack.operating import explained, identify
from sol.config.secrets import Secrets
from sol.domain.errors import OperatorError, TokenRefused
from sol_cli.console import notes
from sol_cli.operating.asking import answer, can_ask


@dataclass(frozen=True)
class SlackFlags:
    wanted: bool = False
    bot_token: str | None = field(default=None, repr=False)
    signing_secret: str | None = field(default=None, repr=False)
    app_token: str | None = field(default=None, repr=False)
    admins: Sequence[str] = ()
    url: str | None = None

    def __bool__(self) -> bool:
        return any(vars(self).values())


def choose_app(flags: SlackFlags, found: Secrets, persona: str, api_url: str) -> tuple[dict[str, str], list[str]]:
    """Returns the app's secrets by their variables, and the admins' member ids."""

    def accept_token(token: str) -> Api:
        if not token.startswith("xoxb-"):
            raise OperatorError("That is not a bot token, which starts with xoxb-.")
        app = asyncio.run(identify(api := Api(api_url, persona, token, time.time)))
        notes.print(f"The app is installed at {app.url}, with all its scopes.")
        return api

    def accept_app_token(token: str) -> str:
        if token:
            _try_app_token(Api(api_url, persona, token, time.time))
        return token

    if not (given := flags.bot_token or found.slack_bot_tokens.get(persona)):
        print(
            f"Open this link to make Sol's Slack app, and then install it in your workspace:\n{creation_link(persona)}"
        )
    api = answer("--slack-bot-token", given, "Bot token, from OAuth & Permissions", accept_token, secret=True)
    given = flags.signing_secret or found.slack_signing_secrets.get(persona)
    secret = answer("--slack-signing-secret", given, "Signing secret, from Basic Information", _secret, secret=True)
    given = flags.app_token or found.slack_app_tokens.get(persona) or (None if can_ask() else "")
    question = "For `sol dev`, an app-level token with connections:write, from Basic Information; or nothing"
    app_token = answer("--slack-app-token", given, question, accept_app_token, suggested="", secret=True)
    question = "Your member id: in Slack, open your profile, then ⋮ and Copy member ID"
    written: Sequence[str | None] = flags.admins or [None]
    admins = [answer("--slack-admin", each, question, lambda user: _admin(api, user)) for each in written]
    chosen = {token_variable(persona): api.token, secret_variable(persona): secret}
    return chosen | {app_token_variable(persona): app_token}, admins


def _secret(secret: str) -> str:
    """Only a request from Slack can show that it is the right one, so `sol doctor` looks for such a request."""
    if not re.fullmatch(r"[0-9a-f]{32,64}", secret):
        raise OperatorError("That is not a signing secret, which has 32 of the characters 0 to 9 and a to f.")
    return secret


def _try_app_token(api: Api) -> None:
    refused = OperatorError("Slack refuses that app-level token. It starts with xapp-, and needs connections:write.")
    if not api.token.startswith("xapp-"):
        raise refused
    with explained(api.persona):
        try:
            asyncio.run(api.call("apps.connections.open"))
        except (TokenRefused, Refused):
            raise refused from None


def _admin(api: Api, user: str) -> str:
    with explained(api.persona):
        try:
            found = asyncio.run(api.call("users.info", user=user.upper()))["user"]
        except Refused:
            raise OperatorError(f"This workspace has no member with the id {user}, such as U012AB3CD.") from None
    if found.flag("is_bot") or found.flag("deleted"):
        raise OperatorError(f"{user} is a bot, or has been deactivated.")
    notes.print(f"{found.text('id')} is {display_name(found)}.")
    return found.text("id")
