"""Checks each Slack app: its token and scopes, whether Slack calls the stack, and the listed channels and people."""

from collections.abc import AsyncIterator, Mapping

from sol.channels.slack.api import Api, Refused
from sol.channels.slack.apps import App, Apps
from sol.channels.slack.checks import Checks
from sol.channels.slack.manifest import pointing_advice
from sol.channels.slack.operating import apis_of, explained, identify
from sol.channels.slack.workspace import Workspace
from sol.channels.wire import Wire
from sol.config.file import config_path
from sol.domain.audience import AccountStatus
from sol.domain.errors import OperatorError
from sol.wiring.lifecycle import Diagnosis, Target, fault, note, ok


async def check(target: Target) -> list[Diagnosis]:
    found: list[Diagnosis] = []
    working, team, mend = {}, "", target.after_change(f"fix it in Slack, in {config_path()} or in .env")
    for persona, api in apis_of(target).items():
        try:
            app = await identify(api)
        except OperatorError as error:
            found.append(fault(str(error), mend))
            continue
        working[persona], team = api, app.team
        found.append(_delivery(target, persona, app))
    if working:
        workspace = Workspace(working, lambda: team, target.stores.get(Checks))
        try:
            with explained(next(iter(working))):
                async for each in _lists(target, working, workspace):
                    found.append(each)
        except OperatorError as error:
            found.append(fault(str(error), mend))
    return found


def _delivery(target: Target, persona: str, app: App) -> Diagnosis:
    store, who = target.stores.get(Apps), f"{persona} is {app.user} at {app.url}"
    if not target.stack:
        return ok(who)
    if store.read().apps.get(persona) != app:
        return fault(f"{who}, but the stack does not know that app", "run `sol sync`")
    if not store.was_reached(persona, app):
        advice = f"check its signing secret, and {pointing_advice(persona, target.stack.url or '')}"
        return fault(f"{who}, but no signed request has come from it", advice)
    return ok(f"{who}, and Slack has called this stack")


async def _lists(target: Target, apis: Mapping[str, Api], workspace: Workspace) -> AsyncIterator[Diagnosis]:
    slack = target.config.settings.slack
    for channel in dict.fromkeys([*slack.channels, *slack.open_channels]):
        seen = {persona: await _channel(api, channel) for persona, api in apis.items()}
        if not (
            present := [persona for persona, info in seen.items() if info.flag("is_member") or info.flag("is_mpim")]
        ):
            yield fault(f"no persona is in {channel}", "type /invite there, or take the id out of [slack]")
            continue
        info = seen[present[0]]
        title = f"#{info.text('name')} ({channel})"
        if channel in slack.open_channels and info.flag("is_private"):
            yield note(f"{title} is private but listed as open, so public channels draw on it")
        if await workspace.has_guests(channel):
            yield note(f"{title} has guests or another organisation in it, so it draws on no open channel")
        else:
            yield ok(f"{title} has {', '.join(present)} in it")
    for user in (*slack.admins, *slack.users):
        if await workspace.status(user) is AccountStatus.CLOSED:
            yield note(f"{user} is deactivated, or not in this workspace", target.after_change("check the id"))


async def _channel(api: Api, channel: str) -> Wire:
    try:
        return (await api.call("conversations.info", channel=channel))["channel"]
    except Refused:
        return Wire({})
