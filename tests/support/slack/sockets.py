"""Socket Mode, on as much of the WebSocket protocol (RFC 6455) as it needs: whole text frames, pings and closing."""

import base64
import hashlib
import json
import select
import struct
import time
from contextlib import suppress
from dataclasses import dataclass, field
from uuid import uuid4

from werkzeug import Response

from tests.support.slack import delivery
from tests.support.slack.model import App

_TEXT, _CLOSE, _PING, _PONG = 1, 8, 9, 10
_HANDSHAKE_SUFFIX = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"


@dataclass(eq=False)
class Link:
    app: App
    ending: str | None = None
    """The reason for which it is to be ended. An empty one cuts it without a word."""
    unacknowledged: dict = field(default_factory=dict)


class Sockets:
    def __init__(self, workspace):
        self.links, self.acknowledged = [], []
        self._workspace = workspace

    def serve(self, request):
        """Keep the connection until either side ends it. An address works once."""
        app, key = (
            self._workspace.tickets.pop(request.args.get("ticket"), None),
            request.headers.get("Sec-WebSocket-Key"),
        )
        if not app or not key:
            return Response("Unauthorized", 401)
        connection, link = request.environ["werkzeug.socket"], Link(app)
        accept = base64.b64encode(hashlib.sha1((key + _HANDSHAKE_SUFFIX).encode()).digest())
        self.links.append(link)
        with suppress(OSError):
            connection.sendall(
                b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
                b"Sec-WebSocket-Accept: %s\r\n\r\n" % accept
            )
            count = sum(each.app is app for each in self.links)
            _send_json(connection, {"type": "hello", "num_connections": count, "connection_info": {"app_id": app.id}})
            self._talk(connection, link)
        self.links.remove(link)
        for item, _ in link.unacknowledged.values():
            delivery.finish(self._workspace, item, None)
        return None

    def _talk(self, connection, link):
        while link.ending is None:
            if item := delivery.take(self._workspace, link.app):
                link.unacknowledged[envelope := str(uuid4())] = item, time.monotonic() + delivery.ANSWER_WITHIN
                _send_json(connection, _envelope(envelope, item))
            for envelope, (late, deadline) in [*link.unacknowledged.items()]:
                if time.monotonic() > deadline:
                    del link.unacknowledged[envelope]
                    delivery.finish(self._workspace, late, None)
            if select.select([connection], [], [], 0 if item else 0.02)[0]:
                opcode, data = _receive(connection)
                if opcode == _CLOSE:
                    return
                if opcode == _PING:
                    _send(connection, _PONG, data)
                elif opcode == _TEXT:
                    self._acknowledge(link, json.loads(data))
        if link.ending:
            _send_json(connection, {"type": "disconnect", "reason": link.ending, "debug_info": {"host": "loopback"}})
            _send(connection, _CLOSE, struct.pack("!H", 1000))

    def _acknowledge(self, link, answer):
        if waiting := link.unacknowledged.pop(answer.get("envelope_id"), None):
            delivery.finish(self._workspace, waiting[0], 200, json.dumps(answer.get("payload") or {}))
            self.acknowledged.append(waiting[0])


def _envelope(envelope, item):
    is_event = item.kind == "events_api"
    fields = {"envelope_id": envelope, "type": item.kind, "payload": item.payload}
    retry = {"retry_attempt": item.retry, "retry_reason": "timeout" if item.retry else ""} if is_event else {}
    return fields | retry | {"accepts_response_payload": not is_event}


def _send_json(connection, value):
    _send(connection, _TEXT, json.dumps(value).encode())


def _send(connection, opcode, data):
    if (size := len(data)) < 126:
        length = bytes([size])
    else:
        length = struct.pack("!BH", 126, size) if size < 2**16 else struct.pack("!BQ", 127, size)
    connection.sendall(bytes([0x80 | opcode]) + length + data)


def _receive(connection):
    first, second = _read(connection, 2)
    if (size := second & 0x7F) >= 126:
        size = int.from_bytes(_read(connection, 2 if size == 126 else 8))
    mask = _read(connection, 4) if second & 0x80 else bytes(4)
    return first & 0x0F, bytes(byte ^ mask[index % 4] for index, byte in enumerate(_read(connection, size)))


def _read(connection, size):
    data = b""
    while len(data) < size:
        if not (more := connection.recv(size - len(data))):
            raise ConnectionResetError
        data += more
    return data
