"""Hand events, commands and clicks to an app, and try an event again when the app does not acknowledge it."""

import json
from dataclasses import replace
from urllib.parse import urlsplit

import httpx

from tests.support.slack.model import Message
from tests.support.slack.server import respond

ANSWER_WITHIN = 3
_RETRY_AFTER = (0, 60, 300)
_DELAYED_RETRY_AFTER = (*_RETRY_AFTER, *[3600] * 24)


def take(workspace, app):
    """Remove and return the first delivery that is due, if any."""
    with workspace.lock:
        now = workspace.clock() if any(each.due for each in app.pending) else 0
        if delivery := next((each for each in app.pending if each.due <= now), None):
            app.pending.remove(delivery)
        return delivery


def finish(workspace, delivery, status, body=b""):
    """Take the app's answer. A status of None is a timeout. Commands and clicks are never tried again."""
    app = delivery.app
    waits = _DELAYED_RETRY_AFTER if app.delayed_events else _RETRY_AFTER
    with workspace.lock:
        delivery.status = status
        if status and 200 <= status < 300:
            if delivery.kind == "slash_commands" and body:
                _show_answer(workspace, delivery, body.decode() if isinstance(body, bytes) else body)
        elif delivery.kind == "events_api" and delivery.retry < len(waits):
            again(workspace, delivery, waits[delivery.retry])
        else:
            app.given_up.append(delivery)
        workspace.lock.notify_all()


def again(workspace, delivery, after):
    with workspace.lock:
        due = after and workspace.clock() + after
        delivery.app.pending.append(replace(delivery, retry=delivery.retry + 1, due=due, status=None))
        workspace.lock.notify_all()


def _show_answer(workspace, delivery, body):
    params = json.loads(body) if body.startswith("{") else {"text": body}
    form = delivery.payload
    if params.get("response_type") == "in_channel":  # The command is then shown too, as a message of its sender's.
        workspace.post(Message(form["channel_id"], form["user_id"], f"{form['command']} {form['text']}".rstrip()))
    if params.keys() & {"text", "blocks"}:
        respond(workspace, workspace.response_urls[form["response_url"].rpartition("/")[2]], params)


def over_http(url):
    """A `post` for `Slack.deliver` that sends to an address on loopback."""
    if urlsplit(url).hostname not in ("127.0.0.1", "localhost"):
        raise ValueError(f"{url} is not on loopback")

    def post(headers, body):
        try:
            response = httpx.post(url, headers=headers, content=body, timeout=ANSWER_WITHIN, trust_env=False)
        except httpx.TransportError:
            return None, b""
        return response.status_code, response.content

    return post
