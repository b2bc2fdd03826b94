"""Takes events from CI and monitoring: over the HTTP API, and from the stack's SNS topic."""

from functools import cache, partial
from http import HTTPStatus
from typing import Any

from aws_lambda_powertools.utilities.typing import LambdaContext

from sol.aws.errors import StorageError
from sol.aws.http import body_of, json_response
from sol.aws.parameters import read_parameter
from sol.aws.runtime import Handler, LambdaEvent, Runtime, on_lambda
from sol.aws.telemetry import count, describe, logger
from sol.config.published import TtlCache, read_config_json
from sol.config.settings import Config
from sol.conversation.aliases import Aliases
from sol.features.hooks.receiver import HookReceiver
from sol.inbox.inbox import Inbox


def build(runtime: Runtime) -> Handler:
    work, clock = runtime.table("work"), runtime.clock
    settings = TtlCache(lambda: Config.model_validate_json(read_config_json(work)).settings, clock)
    secrets = cache(lambda hook: TtlCache(partial(read_parameter, runtime, "hook-secrets", hook), clock))
    inbox, aliases = Inbox(work, runtime.queue("turns"), clock), Aliases(runtime.table("archive"))
    receiver = HookReceiver(settings, lambda hook: secrets(hook)(), inbox, aliases, clock)

    def handle(event: LambdaEvent, _: LambdaContext) -> dict[str, Any]:
        if "Records" in event:
            for record in event["Records"]:  # If this raises, Lambda tries twice more.
                receiver.receive_from_sns(record["Sns"])
            return {}
        try:
            status, detail = receiver.receive(event["pathParameters"]["name"], event["headers"], body_of(event))
        except StorageError as error:
            count("UpdatesRefused")
            logger.error("hook not stored; its sender must try again", error=describe(error))
            status, detail = HTTPStatus.SERVICE_UNAVAILABLE, "it could not be stored; send it again"
        return json_response(status, detail=detail)

    return handle


handler = on_lambda(build)
