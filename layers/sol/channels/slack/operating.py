"""Finds out who each persona's app is, for `sol init`, `deploy`, `sync`, `dev` and `doctor`."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from sol.channels.slack.api import Api, Refused
from sol.channels.slack.apps import App, Apps, Installation, token_variable
from sol.channels.slack.manifest import SCOPES, pointing_advice
from sol.channels.wire import Wire
from sol.domain.errors import ChannelError, OperatorError, TokenRefused
from sol.wiring.lifecycle import Report, Target

APPROVAL_COMMANDS = ("approve", "decline")


def apis_of(target: Target) -> dict[str, Api]:
    settings, tokens = target.config.settings, target.secrets.slack_bot_tokens
    named = (name for name in settings.personas if name in tokens)
    return {name: Api(settings.slack.api_url, name, tokens[name], target.runtime.clock) for name in named}


@contextmanager
def explained(persona: str) -> Iterator[None]:
    """Turn a failed call into advice for the operator."""
    try:
        yield
    except OperatorError:
        raise
    except Refused as refusal:
        raise OperatorError(f"Slack refused a call by the app of {persona}: {refusal.code}") from None
    except ChannelError:
        raise OperatorError(f"could not reach Slack for persona {persona}; try again") from None


async def identify(api: Api) -> App:
    """Raises OperatorError unless the token is a bot's, with all the scopes that Sol needs."""
    with explained(api.persona):
        response = await api.response("auth.test")
    me = Wire(response.data)
    if not me.text("bot_id"):
        raise OperatorError(f"{token_variable(api.persona)} is not a bot's token; copy the one that starts with xoxb-")
    granted = next((str(value) for name, value in response.headers.items() if name.lower() == "x-oauth-scopes"), None)
    if granted is not None and (lacking := sorted(set(SCOPES) - set(granted.replace(" ", "").split(",")))):
        raise OperatorError(
            f"the Slack app of {api.persona} lacks {', '.join(lacking)}; add that, and install it again"
        )
    return App(me.text("user_id"), me.text("bot_id"), me.text("team_id"), me.text("url").rstrip("/") + "/")


async def is_another_app(api_url: str, persona: str, new_token: str, old_token: str) -> bool:
    """Whether the old token still works, and for another bot than the new one."""
    new = await identify(Api(api_url, persona, new_token, time.time))
    with explained(persona):
        try:
            return (await Api(api_url, persona, old_token, time.time).call("auth.test")).text("user_id") != new.user
        except TokenRefused:
            return False


async def connect(target: Target, base_url: str | None, report: Report) -> Installation:
    """Store who the apps are. One that cannot be asked now stays as it was, so that an outage loses no event."""
    store = target.stores.get(Apps)
    earlier, apps = store.read().apps, dict[str, App]()
    for persona, api in apis_of(target).items():
        try:
            app = await identify(api)
        except OperatorError as error:
            report.problems.append(str(error))
            apps |= {persona: earlier[persona]} if persona in earlier else {}
            continue
        if clash := _clash(persona, app, apps):
            report.problems.append(clash)
            continue
        apps[persona] = app
        report.accounts.append(f"{persona} is {app.user} at {app.url}")
        if base_url and not store.was_reached(persona, app):
            report.notes.append(f"Slack does not call this Sol yet: {pointing_advice(persona, base_url)}")
    commands = target.features.commands
    store.store(installation := Installation(apps, frozenset([*commands, *APPROVAL_COMMANDS])))
    return installation


def _clash(persona: str, app: App, others: dict[str, App]) -> str | None:
    for name, other in others.items():
        if other.user == app.user:
            return f"personas {name} and {persona} have the same Slack app: make one for each"
        if other.team != app.team:
            return f"the Slack apps of {name} and {persona} are in different workspaces: give each its own stack"
    return None
