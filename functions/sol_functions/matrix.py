"""Syncs the personas' Matrix accounts, when a homeserver pushes or the timer fires."""

import asyncio
import hmac
import json
from collections.abc import Sequence
from contextlib import suppress
from http import HTTPStatus
from typing import Any

from aws_lambda_powertools.utilities.typing import LambdaContext

from sol.app.instance import Instance
from sol.aws.errors import StorageError
from sol.aws.http import body_of, json_response
from sol.aws.runtime import Handler, LambdaEvent, Runtime, on_lambda
from sol.aws.telemetry import count, describe, logger
from sol.channels.matrix.channel import MatrixChannel
from sol.channels.matrix.receiver import Receiver
from sol.channels.router import ChannelRouter
from sol.channels.wire import Unusable, Wire
from sol.config.published import WebhookConfig
from sol.config.settings import Settings
from sol.conversation.access import Access
from sol.conversation.allowances import Allowances
from sol.conversation.removals import Removals
from sol.conversation.transcript import Transcript
from sol.domain.errors import ChannelError, Defer, OperatorError
from sol.inbox.inbox import Inbox
from sol.inbox.ingress import Ingress
from sol.inbox.once import OnceMarkers
from sol.wiring.container import Container

NEW_KEY_SECONDS = 120
"""A push key this new is not rejected, since it may belong to a config that this function has not read yet."""
_PUSH_KEY_CHARS = 512


def build(runtime: Runtime) -> Handler:
    instance = Instance(runtime)

    async def wake(app: Container, channel: MatrixChannel, personas: Sequence[str]) -> bool:
        """Returns whether all of them have caught up."""
        access, loop = app.get(Settings).access, asyncio.get_running_loop()
        chats = frozenset([*access.chats, *app.get(Allowances).groups()])
        listed = WebhookConfig({}, chats, frozenset(access.admins))
        ingress = Ingress.on(
            runtime.table("work"), runtime.table("archive"), app.get(Inbox), lambda: listed, runtime.clock
        )

        def may_dm(person: int) -> bool:
            # Someone who was removed still needs a DM in which to ask for their erasure.
            return (
                app.get(Removals).has(person)
                or asyncio.run_coroutine_threadsafe(app.get(Access).may_dm(person), loop).result()
            )

        receiver = Receiver(
            channel,
            ingress,
            app.get(Inbox),
            app.get(OnceMarkers),
            app.get(Transcript),
            listed.chats,
            may_dm,
            runtime.clock,
        )
        return all(await asyncio.gather(*(asyncio.to_thread(_wake, receiver, each) for each in personas)))

    async def serve(app: Container, event: LambdaEvent) -> dict[str, Any]:
        if not isinstance(channel := app.get(ChannelRouter).named(MatrixChannel.name), MatrixChannel):
            return json_response(HTTPStatus.NOT_FOUND)
        personas, unknown = channel.accounts.usable, list[Wire]()
        if "timer" not in event:
            if not (pushers := _pushers(body_of(event))):
                return json_response(HTTPStatus.UNAUTHORIZED)
            keys = {each: channel.accounts.setup(each).push_key for each in personas}
            personas = [each for each in personas if any(_has_key(pusher, keys[each]) for pusher in pushers)]
            unknown = [pusher for pusher in pushers if not any(_has_key(pusher, key) for key in keys.values())]
        elif only := event.get("persona"):
            personas = [each for each in personas if each == only]
        is_too_new = any(abs(runtime.clock() - (each.number("pushkey_ts") or 0)) < NEW_KEY_SECONDS for each in unknown)
        if (personas and not await wake(app, channel, personas)) or is_too_new:
            return json_response(HTTPStatus.SERVICE_UNAVAILABLE)  # The homeserver pushes again.
        # The homeserver deletes the pushers whose keys are rejected.
        rejected = [each.text("pushkey", _PUSH_KEY_CHARS) for each in unknown]
        return json_response(HTTPStatus.OK) | {"body": json.dumps({"rejected": rejected})}

    def handle(event: LambdaEvent, _: LambdaContext) -> dict[str, Any]:
        return instance.run(lambda app: serve(app, event))

    return handle


def _pushers(body: bytes) -> list[Wire]:
    with suppress(Unusable):
        return [each for each in Wire.parse(body)["notification"].each("devices")[:20] if each.text("pushkey")]
    return []


def _has_key(pusher: Wire, key: str) -> bool:
    return hmac.compare_digest(pusher.text("pushkey").encode(), key.encode())


def _wake(receiver: Receiver, persona: str) -> bool:
    try:
        receiver.wake(persona)
    except Defer as wait:
        logger.info("waiting", persona=persona, reason=str(wait))
    except (ChannelError, StorageError, OperatorError) as error:
        count("Errors")
        logger.error("Matrix was not synced; the next wake-up goes on", persona=persona, error=describe(error))
    else:
        return True
    return False


handler = on_lambda(build)
