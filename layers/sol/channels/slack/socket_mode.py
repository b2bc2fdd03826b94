"""Gets Slack's requests over a websocket, for a machine that Slack cannot reach."""

import json
import threading
from http import HTTPStatus
from urllib.parse import urlencode

from slack_sdk.errors import SlackApiError, SlackClientError
from slack_sdk.signature import SignatureVerifier
from slack_sdk.socket_mode.builtin import SocketModeClient
from slack_sdk.socket_mode.client import BaseSocketModeClient
from slack_sdk.socket_mode.request import SocketModeRequest
from slack_sdk.socket_mode.response import SocketModeResponse

from sol.aws.http import http_event
from sol.aws.runtime import LambdaEvent
from sol.aws.telemetry import describe, logger
from sol.channels.slack.api import QUIET, Api
from sol.channels.slack.apps import app_token_variable
from sol.channels.slack.endpoint import FORM, SIGNATURE_HEADER, TIMESTAMP_HEADER
from sol.domain.clock import Clock
from sol.domain.errors import OperatorError
from sol.wiring.lifecycle import LocalRun


def listen(run: LocalRun, api: Api, app_token: str, signing_secret: str, clock: Clock) -> None:
    """Pass an app's requests to the function `slack` until the run stops. The SDK reconnects by itself."""

    def take(client: BaseSocketModeClient, request: SocketModeRequest) -> None:
        try:
            response = run.invoke("slack", _as_request(request, api.persona, signing_secret, int(clock())))
        except Exception as error:  # noqa: BLE001 - the SDK would swallow it, and Slack sends an event again
            logger.warning("Slack's request was not taken", persona=api.persona, error=describe(error))
            return
        # The acknowledgement tells Slack to forget it, so it waits for the function's 200.
        if response["statusCode"] == HTTPStatus.OK:
            reply = json.loads(response["body"]) if response["body"] else None
            client.send_socket_mode_response(SocketModeResponse(request.envelope_id, reply))

    def close_at_the_end() -> None:
        run.stop.wait()
        client.close()

    # With one worker, messages are stored in the order in which they came.
    client = SocketModeClient(app_token, QUIET, api.client, concurrency=1)
    client.socket_mode_request_listeners.append(take)
    threading.Thread(target=close_at_the_end, daemon=True).start()
    try:
        client.connect()
    except SlackApiError as error:
        advice = "make one with the scope connections:write, under Basic Information"
        raise OperatorError(
            f"Slack refuses {app_token_variable(api.persona)} ({error.response['error']}); {advice}"
        ) from None
    except (SlackClientError, OSError):
        raise OperatorError(f"could not reach Slack for persona {api.persona}; try again") from None


def _as_request(request: SocketModeRequest, persona: str, signing_secret: str, now: int) -> LambdaEvent:
    """The event with which the function would get the same from Slack over HTTP."""
    payload = json.dumps(request.payload)
    forms = {"slash_commands": urlencode(request.payload), "interactive": urlencode({"payload": payload})}
    body = forms.get(request.type, payload)
    headers = {
        "content-type": FORM if request.type in forms else "application/json",
        TIMESTAMP_HEADER: str(now),
        SIGNATURE_HEADER: SignatureVerifier(signing_secret).generate_signature(timestamp=str(now), body=body) or "",
    }
    return http_event("POST /slack/{persona}", {"persona": persona}, headers, body.encode())
