"""Asks Slack who is in a channel, and who is a guest. Privacy rests on these answers, so doubt always raises."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping

from sol.channels.slack.api import Api, Refused
from sol.channels.slack.checks import Checks
from sol.channels.slack.messages import SLACKBOT, status_of
from sol.domain.audience import AccountStatus
from sol.domain.errors import ChannelError, Unreachable

_SHARED = ("is_ext_shared", "is_pending_ext_shared")
_WITH_GUESTS, _WITHOUT_GUESTS = "guests", "members"


class Workspace:
    def __init__(self, apis: Mapping[str, Api], team: Callable[[], str], checks: Checks) -> None:
        self._apis = apis
        self._team = team
        self._checks = checks
        self._about_to_ask: dict[str, asyncio.Task[tuple[set[str], bool]]] = {}

    async def is_member(self, user: str, channel: str) -> bool:
        """A DM asks about all its channels at once. They share one request, since Slack allows few in a minute."""
        if user not in self._about_to_ask:
            self._about_to_ask[user] = asyncio.create_task(self._channels_of(user))
        channels, are_all = await asyncio.shield(self._about_to_ask[user])
        if channel not in channels and not are_all:
            raise Unreachable
        return channel in channels

    async def status(self, user: str) -> AccountStatus:
        async def ask(api: Api) -> str:
            try:
                return status_of((await api.call("users.info", user=user))["user"], self._team())
            except Refused as refusal:
                if refusal.code in ("user_not_found", "user_not_visible"):
                    return AccountStatus.CLOSED
                raise

        return AccountStatus(await self._checked(user, ask))

    async def has_guests(self, channel: str) -> bool:
        """Whether anyone but the workspace's full members can read a channel, or has been invited to."""

        async def ask(api: Api) -> str:
            info = (await api.call("conversations.info", channel=channel))["channel"]
            if any(map(info.flag, _SHARED)):
                return _WITH_GUESTS
            pages = api.pages("conversations.members", channel=channel, limit=1000)
            unproven = {member async for page in pages for member in page.values("members")} - {SLACKBOT}
            async for page in api.pages("users.list", limit=1000):
                users = page.each("members")
                unproven -= {each.text("id") for each in users if status_of(each, self._team()) != AccountStatus.GUEST}
                if not unproven:
                    return _WITHOUT_GUESTS
            return _WITH_GUESTS

        return await self._checked(channel, ask) == _WITH_GUESTS

    async def _checked(self, slack_id: str, ask: Callable[[Api], Awaitable[str]]) -> str:
        """The stored finding, or else that of the first app that can tell: each sees only its own private channels."""
        if found := await asyncio.to_thread(self._checks.known, slack_id):
            return found
        failure: ChannelError = Unreachable()
        for api in self._apis.values():
            asked_at = self._checks.clock()
            try:
                found = await ask(api)
            except Refused:
                continue
            except ChannelError as error:
                failure = error
                continue
            await asyncio.to_thread(self._checks.note, slack_id, found, asked_at)
            return found
        raise failure

    async def _channels_of(self, user: str) -> tuple[set[str], bool]:
        """The channels that any app sees a person in, and whether every app has answered."""
        # Whoever asks from here on gets a request of their own, so no answer is older than its question.
        del self._about_to_ask[user]
        channels, are_all = set[str](), True
        for api in self._apis.values():
            pages = api.pages("users.conversations", user=user, types="public_channel,private_channel,mpim", limit=999)
            try:
                channels |= {each.text("id") async for page in pages for each in page.each("channels")}
            except Refused as refusal:
                are_all &= refusal.code in ("user_not_found", "user_not_visible")
            except ChannelError:
                are_all = False
        return channels, are_all and bool(self._apis)
