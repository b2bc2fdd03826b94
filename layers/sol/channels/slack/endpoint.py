"""Verifies a request from Slack, and passes it to the receiver. It must not import pydantic."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from http import HTTPStatus
from urllib.parse import parse_qsl

from slack_sdk.signature import Clock as SdkClock
from slack_sdk.signature import SignatureVerifier

from sol.aws.telemetry import count, logger
from sol.channels.slack.apps import App, Apps, Installation
from sol.channels.slack.receiver import AnotherApps, Receiver, Reply
from sol.channels.wire import MAX_BYTES, Unusable, Wire
from sol.config.published import TtlCache
from sol.domain.clock import Clock

TIMESTAMP_HEADER, SIGNATURE_HEADER = "x-slack-request-timestamp", "x-slack-signature"
FORM = "application/x-www-form-urlencoded"


@dataclass(frozen=True)
class _Clock(SdkClock):
    clock: Clock

    def now(self) -> float:
        return self.clock()


class Endpoint:
    def __init__(
        self,
        apps: Apps,
        signing_secret: Callable[[str], str | None],
        receiver: Callable[[str, Installation], Receiver],
        clock: Clock,
    ) -> None:
        self._apps = apps
        self._installation = TtlCache(apps.read, clock)
        self._signing_secret = signing_secret
        self._receiver = receiver
        self._clock = _Clock(clock)
        self._reached: set[App] = set()

    def receive(self, persona: str, headers: Mapping[str, str], body: bytes) -> tuple[HTTPStatus, Reply]:
        """Raises StorageError if it could not be stored and queued, so that Slack sends it again."""
        if len(body) > MAX_BYTES:
            return HTTPStatus.REQUEST_ENTITY_TOO_LARGE, {}
        if persona not in self._installation().apps:
            self._installation.expire()  # It may have been connected a moment ago.
        app = self._installation().apps.get(persona)
        secret = app and self._signing_secret(persona)
        if not (app and secret and SignatureVerifier(secret, self._clock).is_valid_request(body, dict(headers))):
            return HTTPStatus.UNAUTHORIZED, {}
        if app not in self._reached:
            self._apps.note_reached(persona, app)
            self._reached.add(app)
        try:
            return HTTPStatus.OK, self._route(self._receiver(persona, self._installation()), headers, body)
        except AnotherApps:
            logger.warning("an event of another Slack app; check this persona's app-level token", persona=persona)
            return HTTPStatus.UNAUTHORIZED, {}
        except Unusable as error:
            # With any other status Slack would retry it, and count that against the app.
            count("UnusableUpdates")
            logger.info("event not usable", reason=str(error), persona=persona)
            return HTTPStatus.OK, {}

    def _route(self, receiver: Receiver, headers: Mapping[str, str], body: bytes) -> Reply:
        if not headers.get("content-type", "").lower().startswith(FORM):
            envelope = Wire.parse(body)
            if envelope.text("type") == "url_verification":
                return {"challenge": envelope.text("challenge")}
            receiver.event(envelope)
        elif "payload" in (form := dict(parse_qsl(body.decode()))):
            receiver.click(Wire.parse(form["payload"].encode()))
        elif "command" in form:
            return receiver.slash_command(Wire(form), int(headers[TIMESTAMP_HEADER]))
        return {}
