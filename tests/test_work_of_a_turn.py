"""How much a turn reads, calls and loads."""

import subprocess
import sys

import pytest

from benchmarks.speed.aws_calls import work_of_dms
from benchmarks.speed.office import office
from sol.config.secrets import SecretsReader, store_secrets
from sol.memory.recall import FAR_GROUPS, NEAR_GROUPS
from tests.support.team import ANA, BO, ROOM


@pytest.mark.long
def test_a_dm_that_recalls_from_an_archive_reads_and_calls_little(monkeypatch):
    for pause in ("stop_watcher.POLL_SECONDS", "progress.LOOK_SECONDS", "progress.TYPING_SECONDS"):
        monkeypatch.setattr(f"sol.turn.{pause}", 60)  # A slow machine must add no polling.
    with office(s3=False) as place:
        wanted = max(place.archive(300), key=lambda line: len(line.text)).text
        place.ask(ANA, private=True)
        for_a_bare_question, _ = work_of_dms(place, messages=1)
        place.chatter.question = lambda: f"who said {wanted}?"
        calls, items = work_of_dms(place, messages=1)
        assert f": {wanted}\n" in place.team.prompts("gpt-6-sol")[-1]
    assert items <= 200
    assert for_a_bare_question.total() <= 60
    assert calls["webhook"] + calls["turn"] <= 52
    assert calls["remember"] <= 31


@pytest.mark.long
def test_a_dm_from_someone_in_many_groups_reads_few_of_them_and_still_draws_on_all(team):
    *groups, quiet, noted, spoken = [ROOM - number for number in range(10, 13 + NEAR_GROUPS)][::-1]
    for group in (*groups, quiet, noted, spoken):
        team.telegram.add_group(group, str(group), members=[ANA, BO], bots=["sol_bot"])
    team.configure(access={"chats": [*groups, quiet, noted, spoken]})
    team.say(BO, quiet, "the kiln is fired on thursday")
    team.say(BO, noted, "/remember glaze is in the blue shed")
    team.say(ANA, spoken, "morning all")
    read = []
    team.faults.append(lambda *call: read.append(call[2].get("ExpressionAttributeValues", {}).get(":pk", {}).get("S")))

    asked = team.ask(ANA, "when is the kiln fired?")
    assert all(text in asked for text in ("fired on thursday", "blue shed", FAR_GROUPS))
    for kind in ("roster", "fact"):
        rooms = {int(pk.partition("#")[2]) for pk in read if pk and pk.startswith(f"{kind}#")}
        assert (len(rooms), rooms & {ANA, quiet, noted, spoken}) == (NEAR_GROUPS + 1, {ANA, quiet, spoken})


def test_secrets_are_decrypted_again_only_when_one_has_changed(team):
    runtime, decrypted = team.stack.runtimes["turn"], []
    team.faults.append(lambda _function, _operation, request: decrypted.append(request["WithDecryption"]))
    read = SecretsReader(runtime)
    assert read() == read()
    assert decrypted == [True, False]
    store_secrets(team.stack.operator, {"api-key/acme": "new-key"})
    assert read().api_keys == {"acme": "new-key"}


@pytest.mark.long
def test_sol_dev_and_a_plain_turn_load_no_library_of_an_unused_feature(tmp_path):
    code = """
import pathlib, sys, sol_cli.commands.dev
from tests.support.team import ANA, Team
team = Team(pathlib.Path(sys.argv[1]))
team.dm(ANA, "hello")
assert team.replies() == ["ok"]
print(*sys.modules)
"""
    loaded = subprocess.run([sys.executable, "-c", code, tmp_path], capture_output=True, text=True, check=True).stdout
    spared = {"mcp", "a2a", "hvac", "vodozemac", "slack_sdk", "opensearchpy", "fastembed", "openpyxl", "dateparser"}
    spared |= {"openai.resources", "genai_prices", "moto.stepfunctions", "moto.logs"}
    assert spared & set(loaded.split()) == set()
