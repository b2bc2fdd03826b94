"""Faults on the way to Telegram, the models and the search index."""

from contextlib import ExitStack, contextmanager
from unittest.mock import patch

import httpx
import httpx2

from sol.search.embedded.engine import EmbeddedEngine
from sol.search.engine import EngineFailed
from sol_cli.simulator import Fault
from tests.faults.dice import Kind
from tests.faults.workers import current_process

SEARCH_OUTAGE_SECONDS = 120
_FLOOD_WAITS = [Fault.flood(seconds) for seconds in (1, 5, 30, 120)]
_FAILURES = [Fault.error(502, "Bad Gateway"), Fault.drop_before_accepting(), Fault.drop_after_accepting()]


@contextmanager
def faulty_telegram(simulator, workers, dice):
    async def to_telegram(send, transport, request):
        method = request.url.path.rpartition("/")[2]
        workers.before(Kind.KILLED_BEFORE_CHAT, method)
        for kind, faults in ((Kind.FLOOD_WAIT, _FLOOD_WAITS), (Kind.CHAT_FAILS, _FAILURES)):
            if dice.strikes(kind, method):
                simulator.fail(method, dice.choose(kind, faults))
                break
        response = await send(transport, request)
        await response.aread()
        workers.may_die(Kind.KILLED_AFTER_CHAT, method)
        return response

    send = httpx.AsyncHTTPTransport.handle_async_request
    with patch.object(httpx.AsyncHTTPTransport, "handle_async_request", _wrapped(send, to_telegram)):
        yield


@contextmanager
def faulty_network(workers, dice, note_sending, interrupt):
    """Both functions get the body of each model request: as Sol lets go of it, and before its response is read."""

    async def to_model(send, transport, request):
        note_sending(request.content.decode())
        workers.before(Kind.KILLED_BEFORE_MODEL, request.url.path)
        response = await send(transport, request)
        interrupt(request.content.decode())
        workers.may_be_overtaken(request.url.path)
        workers.may_die(Kind.KILLED_AFTER_MODEL, request.url.path)
        return response

    def to_index(use, *arguments):
        current_process()
        if dice.strikes(Kind.SEARCH_OUTAGE, use.__name__, SEARCH_OUTAGE_SECONDS):
            raise EngineFailed("injected")
        return use(*arguments)

    with ExitStack() as patches:
        for owner, name, wrapper in (
            (httpx2.AsyncHTTPTransport, "handle_async_request", to_model),
            (EmbeddedEngine, "search", to_index),
            (EmbeddedEngine, "write", to_index),
        ):
            patches.enter_context(patch.object(owner, name, _wrapped(getattr(owner, name), wrapper)))
        yield


def _wrapped(method, wrapper):
    return lambda *arguments: wrapper(method, *arguments)
