"""Takes Slack's events, slash commands and clicks, on the HTTP API."""

import json
from functools import cache, partial
from http import HTTPStatus
from typing import Any

from aws_lambda_powertools.utilities.typing import LambdaContext

from sol.aws.errors import StorageError
from sol.aws.http import body_of, json_response
from sol.aws.parameters import read_parameter
from sol.aws.runtime import Handler, LambdaEvent, Runtime, on_lambda
from sol.aws.telemetry import count, describe, logger
from sol.channels.native_ids import NativeIds
from sol.channels.slack.apps import Apps, Installation
from sol.channels.slack.checks import Checks
from sol.channels.slack.endpoint import Endpoint
from sol.channels.slack.ids import SlackIds
from sol.channels.slack.polls import Votes
from sol.channels.slack.receiver import Receiver
from sol.config.published import TtlCache, read_webhook_config
from sol.inbox.inbox import Inbox
from sol.inbox.ingress import Ingress


def build(runtime: Runtime) -> Handler:
    # This is wired here, and not by the container, which imports pydantic.
    work, archive, clock = runtime.table("work"), runtime.table("archive"), runtime.clock
    inbox, ids = Inbox(work, runtime.queue("turns"), clock), SlackIds(NativeIds(archive))
    ingress = Ingress.on(work, archive, inbox, TtlCache(lambda: read_webhook_config(work), clock), clock)
    secrets = cache(lambda persona: TtlCache(partial(read_parameter, runtime, "slack-secrets", persona), clock))

    def receiver(persona: str, installation: Installation) -> Receiver:
        checks, votes = Checks(work, clock), Votes(work, clock)
        return Receiver(persona, installation, archive, ids, ingress, inbox, checks, votes, clock)

    endpoint = Endpoint(Apps(work, clock), lambda persona: secrets(persona)(), receiver, clock)

    def handle(event: LambdaEvent, _: LambdaContext) -> dict[str, Any]:
        try:
            status, reply = endpoint.receive(event["pathParameters"]["persona"], event["headers"], body_of(event))
        except StorageError as error:
            count("UpdatesRefused")
            logger.error("event not stored; Slack will send it again", error=describe(error))
            return json_response(HTTPStatus.SERVICE_UNAVAILABLE)
        # Slack would show any other body to whoever sent a command.
        return json_response(status) | ({"body": json.dumps(reply) if reply else ""} if status is HTTPStatus.OK else {})

    return handle


handler = on_lambda(build)
