"""Slack over HTTP: the Web API, files and `response_url`, with faults, rate limits and the record of calls."""

import json
import math
import socket
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass

from werkzeug import Request, Response

from tests.support.slack import methods, wire
from tests.support.slack.contract import COMMON_ERRORS, METHODS
from tests.support.slack.model import App, Call, Fault, Message, Refusal

_LOGIN_PAGE = "<!DOCTYPE html><html><head><title>Sign in</title></head><body>Sign in to your workspace</body></html>"
_POST_BURST = 5  # posts to one channel within as many seconds


@dataclass
class ResponseUrl:
    app: App
    channel: str
    user: str
    expires: float
    source: Message | None = None
    uses_left: int = 5


class Server:
    def __init__(self, workspace, sockets):
        self.calls, self.faults, self.rate_limits = [], [], False
        self._workspace, self._sockets = workspace, sockets
        self._recent = defaultdict(list)

    def __call__(self, environ, start_response):
        request = Request(environ)
        route, _, rest = request.path[1:].partition("/")
        handlers = {"api": self._api, "files-pri": self._download, "upload": self._upload, "respond": self._respond}
        if route == "link":
            response = self._sockets.serve(request)
        elif route in handlers:
            request.get_data()
            with self._workspace.lock:
                response = handlers[route](request, rest)
        else:
            response = Response("Not found", 404)
        if response is None:
            with suppress(OSError):
                environ["werkzeug.socket"].shutdown(socket.SHUT_RDWR)
            raise ConnectionAbortedError  # werkzeug then writes nothing
        return response(environ, start_response)

    def _answer(self, app, name, params, act):
        """Act, unless a fault or a rate limit prevents it, and record the call."""
        now = self._workspace.clock()
        fault = next(filter(None, (each(app, name, params) for each in [*self.faults])), None)
        fault = fault or self._limit(app, name, params, now)
        response = None
        if not fault or fault.accepted:
            try:
                response = act()
            except Refusal as refusal:
                response = _json(refusal.body, 200 if name != "response_url" else 404)
        if fault:
            response = _failure(fault)
        error = response.json.get("error") if response and response.is_json and name != "download" else None
        self.calls.append(Call(app and app.name, name, params, now, response and response.status_code, error))
        return response

    def _limit(self, app, name, params, now):
        if not (self.rate_limits and app and name in METHODS):
            return None
        is_post = name == "chat.postMessage"
        most, window = (_POST_BURST, _POST_BURST) if is_post else (METHODS[name].per_minute, 60)
        recent = self._recent[app.name, name, is_post and params.get("channel")]
        recent[:] = [time for time in recent if time > now - window]
        if len(recent) >= most:
            return Fault.flood(math.ceil(recent[0] + window - now))
        recent.append(now)
        return None

    def _app(self, token):
        return next((app for app in self._workspace.apps.values() if token in (app.token, app.app_token)), None)

    def _api(self, request, name):
        params = request.values.to_dict()
        body = request.get_json(silent=True) if request.is_json and request.data else {}
        if isinstance(body, dict) and name in METHODS and METHODS[name].takes_json:
            params |= {key: value for key, value in body.items() if value is not None}
        token = params.pop("token", None)
        token = _bearer(request) or token
        app = self._app(token)

        def act():
            try:
                _check_caller(app, token, name)
                if not isinstance(body, dict):
                    raise Refusal("invalid_form_data")
                _check_arguments(METHODS[name], params)
                return _json(methods.Request(self._workspace, app, name, params).run())
            except Refusal as refusal:
                if refusal.error not in COMMON_ERRORS and refusal.error not in METHODS[name].errors.split():
                    raise LookupError(f"the contract of {name} lacks this error") from refusal
                raise

        response = self._answer(app, name, params, act)
        if response and app and token == app.token and not app.revoked:
            response.headers["x-oauth-scopes"] = ",".join(sorted(app.scopes))
        return response

    def _download(self, request, path):
        file = self._workspace.files.get(path.partition("/")[0].partition("-")[2])
        app = self._app(token := _bearer(request))

        def act():
            if not app or token != app.token or app.revoked or "files:read" not in app.scopes:
                return Response(_LOGIN_PAGE, mimetype="text/html")
            if not file or file.deleted:
                return Response("<html>Not found</html>", 404, mimetype="text/html")
            if not methods.may_read(self._workspace, app, file):
                return Response(_LOGIN_PAGE, mimetype="text/html")
            return Response(file.content, mimetype=wire.file(self._workspace, file)["mimetype"])

        return self._answer(app, "download", {"file": file and file.id}, act)

    def _upload(self, request, path):
        file = self._workspace.files.get(path.rpartition("/")[2])
        content = next((each.read() for each in request.files.values()), request.get_data())

        def act():
            if not file or file.completed or request.method != "POST" or len(content) != file.size:
                return Response("Bad request", 400)
            file.content = content
            return Response(f"OK - {len(content)}")

        return self._answer(file and self._workspace.app_of(file.user), "upload", {"file": file and file.id}, act)

    def _respond(self, request, key):
        target, params = self._workspace.response_urls.get(key), request.get_json(silent=True)
        if not target or not isinstance(params, dict):
            return Response("invalid_payload", 400)

        def act():
            if self._workspace.clock() > target.expires:
                raise Refusal("expired_url")
            if not target.uses_left:
                raise Refusal("used_url")
            target.uses_left -= 1
            respond(self._workspace, target, params)
            return _json({"ok": True})

        return self._answer(target.app, "response_url", params, act)


def respond(workspace, target, params):
    """Show an answer to a command or a click. The app need not be in the channel."""
    if target.source and params.get("delete_original"):
        return workspace.change(target.source, deleted=True)
    content = methods.Request(workspace, target.app, "response_url", params).content("msg_too_long")
    # After a click, an answer replaces the clicked message unless it says otherwise.
    if target.source and params.get("replace_original", True):
        return workspace.change(target.source, **content)
    content |= {"only_for": None if params.get("response_type") == "in_channel" else target.user}
    return workspace.post(
        Message(target.channel, target.app.user, thread_ts=params.get("thread_ts"), app=target.app, **content)
    )


def _check_caller(app, token, name):
    if name not in METHODS:
        raise Refusal("unknown_method")
    if not app:
        raise Refusal("invalid_auth" if token else "not_authed")
    if app.revoked:
        raise Refusal("token_revoked")
    if (token == app.app_token) != (name == "apps.connections.open"):
        raise Refusal("not_allowed_token_type")


def _check_arguments(method, params):
    """Slack ignores most arguments that it does not know. Refusing them shows a misspelling."""
    if unknown := params.keys() - {*method.required.split(), *method.optional.split()}:
        raise Refusal("invalid_arg_name", f"unknown field: {min(unknown)}")
    for name in method.required.split():
        if not params.get(name):
            raise Refusal("invalid_arguments", f"missing required field: {name}")
        if name != "files" and not isinstance(params[name], str):
            raise Refusal("invalid_arguments", f"must provide a string [json-pointer:/{name}]")


def _failure(fault):
    if fault.status is None:
        return None
    if not fault.code:
        return Response("<html><body>Server error</body></html>", fault.status, mimetype="text/html")
    response = _json({"ok": False, "error": fault.code}, fault.status)
    if fault.status == 429:
        response.headers["Retry-After"] = str(fault.retry_after)
    return response


def _bearer(request):
    return request.headers.get("Authorization", "").removeprefix("Bearer ")


def _json(body, status=200):
    return Response(json.dumps(body), status, content_type="application/json; charset=utf-8")
