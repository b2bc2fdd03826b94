"""`sol import` and `sol reindex` with an embedder that is small, slow or down. The chats are made up."""

import json
import shutil
import time

import pytest

from sol.search import embedder
from tests.support.operator import run_here
from tests.support.provider import FakeProvider, Stall, Status

LONG = [f"report {number} " + "lorem ipsum dolor " * 220 for number in range(40)]


@pytest.fixture
def provider(shell, monkeypatch):
    monkeypatch.setattr(embedder, "RETRY_PAUSES", [0] * len(embedder.RETRY_PAUSES))
    with FakeProvider() as provider:
        configure(shell, provider)
        yield provider


def configure(shell, provider, stall_seconds=20):
    acme = f'base_url = "{provider.url}", stall_seconds = {stall_seconds}'
    shell.write("sol.toml", f'providers.acme = {{ {acme} }}\nmodels.embed = "acme/vectors"')


def import_chats(shell, *chats):
    sender = {"type": "message", "date": "2026-03-01T00:00:00", "from": "Ana", "from_id": "user501"}
    exported = [
        {"name": "Team", "type": "private_supergroup", "id": 1000000001 + number}
        | {"messages": [sender | {"id": each, "text": text} for each, text in enumerate(texts, 1)]}
        for number, texts in enumerate(chats)
    ]
    shell.write("result.json", json.dumps({"chats": {"list": exported}}))
    return run_here(shell, "import", "result.json")


def reindex(shell):
    shutil.rmtree(shell.folder / "data" / "index")
    return run_here(shell, "reindex")


@pytest.mark.long
def test_long_messages_go_in_batches_that_fit_the_token_limit(shell, provider):
    assert import_chats(shell, LONG).returncode == 0
    assert sum(len(body["input"]) for body in provider.requests) == len(LONG)
    assert reindex(shell).returncode == 0
    assert provider.refusals == []


@pytest.mark.parametrize("limit", [8000, 1000])
def test_an_embedder_with_a_lower_limit_gets_smaller_batches_and_then_shorter_texts(shell, provider, limit):
    accepted = []

    def respond(body):
        if sum(map(len, body["input"])) > limit:
            return Status(413)
        accepted.extend(body["input"])
        return "ok"

    provider.always("vectors", respond)
    assert import_chats(shell, LONG[:8]).returncode == 0
    assert sorted(text.split("report ")[1][0] for text in accepted) == list("01234567")


@pytest.mark.parametrize("trouble", [Stall(), Status(503), Status(429, retry_after=0)], ids=repr)
@pytest.mark.long
def test_a_passing_failure_is_waited_out(shell, provider, trouble):
    configure(shell, provider, stall_seconds=0.05)
    provider.script("vectors", trouble, trouble)
    assert import_chats(shell, ["soup"]).returncode == 0
    provider.script("vectors", trouble)
    assert reindex(shell).returncode == 0


def test_an_embedder_that_is_always_slow_gets_more_time(shell, provider):
    configure(shell, provider, stall_seconds=0.03)
    provider.always("vectors", lambda _: time.sleep(0.2) or "ok")
    assert import_chats(shell, ["soup"]).returncode == 0


@pytest.mark.parametrize(("trouble", "requests"), [(Status(503), 6), (Status(401), 1), (Status(400), 1)])
def test_an_embedder_that_stays_down_is_waited_for_once_and_keywords_are_kept(
    shell, provider, monkeypatch, trouble, requests
):
    monkeypatch.setattr("sol.search.indexer._BATCH", 1)  # So that the three lines are three batches.
    provider.always("vectors", trouble)
    result = import_chats(shell, ["soup"], ["salt"], ["bread"])
    assert (result.returncode, "found by keyword" in result.stderr) == (1, True)
    assert len(provider.requests) == requests
