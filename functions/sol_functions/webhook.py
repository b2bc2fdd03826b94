"""Serves Telegram's updates, the ping and a deploy's proof, on the HTTP API."""

from http import HTTPStatus
from typing import Any

from aws_lambda_powertools.utilities.typing import LambdaContext

from sol.aws.errors import StorageError
from sol.aws.http import body_of, json_response
from sol.aws.runtime import Handler, LambdaEvent, Runtime, on_lambda
from sol.aws.telemetry import count, describe, logger
from sol.channels.telegram.tokens import SECRET_HEADER
from sol.channels.telegram.webhook import Webhook
from sol.config.published import TtlCache, read_webhook_config
from sol.deploy import proof
from sol.inbox.inbox import Inbox
from sol.inbox.ingress import Ingress
from sol.inbox.polls import Polls


def build(runtime: Runtime) -> Handler:
    work = runtime.table("work")
    # This is wired here, and not by the container, which imports pydantic.
    config = TtlCache(lambda: read_webhook_config(work), runtime.clock)
    inbox, archive = Inbox(work, runtime.queue("turns"), runtime.clock), runtime.table("archive")
    ingress = Ingress.on(work, archive, inbox, config, runtime.clock)
    webhook = Webhook(config, ingress, Polls(work, inbox, runtime.clock))

    def handle(event: LambdaEvent, _: LambdaContext) -> dict[str, Any]:
        if event["routeKey"] == "GET /api/ping":
            return json_response(HTTPStatus.OK)
        secret = event["headers"].get(SECRET_HEADER, "")
        try:
            if event["routeKey"] == proof.ROUTE:
                return json_response(proof.Proofs(work, runtime.clock).receive(body_of(event), runtime.queue("turns")))
            return json_response(webhook.receive(event["pathParameters"]["persona"], secret, body_of(event)))
        except StorageError as error:
            count("UpdatesRefused")
            logger.error("update not stored; Telegram will send it again", error=describe(error))
            return json_response(HTTPStatus.SERVICE_UNAVAILABLE)

    return handle


handler = on_lambda(build)
