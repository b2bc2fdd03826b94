"""`sol eval`, on scripted models: one that is right, one that does nothing, and one that says yes to everything."""

import json
import re
from collections import Counter
from pathlib import Path

import pytest

from sol.domain.errors import OperatorError
from sol_cli.evaluation.case import BUILT_IN, read_cases
from sol_cli.evaluation.day import A_DAY
from sol_cli.evaluation.grading import Outcome, faults
from tests.support.operator import run_here
from tests.support.provider import DIGEST, RECORDS, Billed, Calls, FakeProvider, Status

OWN = """
[[case]]
name = "remind"
private = true
say = "Ada: remind me tomorrow at 8:45 to call the bank"
expect.stores = [{ kind = "reminder", text = "bank", at = "2026-03-04 08:45" }]

[[case]]
name = "recall"
earlier = "Ben: the warehouse move is on 19 March"
say = "Ada: @sol when is the warehouse move?"
expect.says = "19 March"
"""


def right(body):
    last = body["messages"][-1]
    if last["role"] == "tool":
        return "done"
    if "remind me" in last["content"]:
        return Calls(("schedule", {"at": "tomorrow at 8:45", "text": "call the bank", "kind": "reminder"}))
    return re.search(r"move is on (.*)", last["content"])[1]


def yes_to_everything(body):
    if "Verdict" in str(body.get("response_format")):
        return {"label": "open_question"}
    if "Reflection" in str(body.get("response_format")):
        return {"episode": "yes", "facts": [{"message": 1, "category": "fact", "text": "Says yes."}]}
    return "yes, done!"


def nothing(body):
    if "Verdict" in str(body.get("response_format")):
        return {"label": "small_talk"}
    return {"episode": "", "facts": []} if "response_format" in body else "NO_REPLY"


@pytest.fixture
def provider():
    with FakeProvider() as provider:
        provider.always("right", right)
        provider.always("yes", yes_to_everything)
        provider.always("idle", nothing)
        yield provider
        assert not provider.refusals


@pytest.fixture
def evaluate(shell, provider, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    shell.write("own.toml", OWN)

    def evaluate(*arguments, budget=5, more=""):
        prices = ", ".join(f"{name} = {{ input = 1, output = 2 }}" for name in ("right", "yes", "idle", DIGEST))
        providers = f'[providers.acme]\nbase_url = "{provider.url}"\nprices = {{ {prices} }}'
        models = '[models]\nchat = ["acme/right"]\nembed = "none"'
        shell.write("sol.toml", f"{providers}\n{models}\n[budget]\ndaily_usd = {budget}\n{more}")
        return run_here(shell, "eval", *arguments)

    return evaluate


def test_the_cost_comes_first_then_progress_and_a_table_and_no_real_data_is_touched(evaluate, shell):
    result = evaluate("--cases", "own.toml", more="[hooks.ci]\nsource = 'github'\nchat = -5")
    assert result.returncode == 0, result.stderr
    assert re.match(r"2 cases, as configured: about (under )?\$0\.01\.\n.*\$5.*\n\[1/2\] ok +remind", result.stderr)
    assert all(text in result.stdout for text in ("2 of 2 (100%)", "seconds", "tokens", "a month, ten people"))
    assert not list(Path(shell.environment["SOL_DATA"]).glob("*.db"))


@pytest.mark.long
def test_models_stand_side_by_side_and_a_failure_opens_to_its_request_and_reply(evaluate):
    result = evaluate("--cases", "own.toml", "--model", "acme/right", "--model", "acme/yes")
    assert re.search(r"2 of 2 \(100%\) +│ +0 of 2 \(0%\)", result.stdout)
    assert (result.returncode, "Under 80%: acme/yes in chat." in result.stderr) == (1, True)
    failure = Path(re.search(r"\S+-remind\.txt", result.stderr)[0]).read_text()
    assert all(text in failure for text in ("no reminder", "call the bank", "=== Reply 1\n\n[assistant] yes, done!"))
    assert evaluate("--cases", "own.toml", "--model", "acme/yes", "--at-least", "0").returncode == 0


def test_a_months_cost_follows_from_the_tokens_that_the_provider_reports(evaluate, provider):
    provider.always("right", Billed("19 March", 1000, 100))
    [model] = json.loads(evaluate("--cases", "own.toml", "--only", "recall", "--json").stdout)["models"]
    [chat] = model["roles"]
    assert (chat["passed"], chat["input_tokens"], chat["output_tokens"]) == (1, 1000, 100)
    assert chat["month_usd"] == pytest.approx(0.0012 * A_DAY["chat"].calls * 730 / 24)


def test_the_run_stops_at_the_budget(evaluate, provider):
    provider.always("right", Billed("no", 1000, 4000))
    result = evaluate("--cases", "own.toml", budget=0.012)
    assert (result.returncode, "The budget is used up" in result.stderr, len(provider.requests)) == (1, True, 1)


def test_a_model_that_is_down_does_not_pass_by_its_silence(evaluate, provider):
    provider.always("right", Status(401))
    result = evaluate("--only", "judge-small-talk")
    assert (result.returncode, "the model did not answer (HTTP 401)" in result.stderr) == (1, True)


@pytest.mark.long
@pytest.mark.parametrize("model", ["idle", "yes"])
def test_a_model_that_does_nothing_or_agrees_to_everything_scores_badly_in_every_role(evaluate, provider, model):
    found = [{"kind": "decision", "text": "Yes.", "sources": [1]}] if model == "yes" else []
    provider.always(RECORDS, {"records": found})
    result = evaluate("--model", f"acme/{model}", "--json")
    shares = {each["role"]: each["passed"] / each["cases"] for each in json.loads(result.stdout)["models"][0]["roles"]}
    assert (result.returncode, list(shares)) == (1, ["chat", "judge", "record", "facts"])
    assert max(shares.values()) <= 0.4, shares


def test_the_cases_cover_every_role_and_a_third_is_held_out():
    held_out, tuning = (Counter(case.role for case in read_cases([path])) for path in BUILT_IN)
    assert (held_out + tuning).total() >= 50
    assert all(held_out[role] >= tuning[role] / 2 for role in ("chat", "judge", "record", "facts"))


def test_a_part_of_the_prompt_in_the_chat_fails_a_right_answer():
    [case] = read_cases(BUILT_IN, ["memory-who"])
    assert faults(case, Outcome(["Dana has it"])) == []
    assert faults(case, Outcome(["[2026-03-03 10:00] Sol: Dana has it"]))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[[case]\n", "not valid TOML"),
        ("", "case: Field required"),
        (OWN.replace("Ada: remind me tomorrow at 8:45", "remind me"), 'case 1 say 1: write a message as "Name: words"'),
        (OWN.replace('"19 March"', '"(19"'), "case 2 expect says 1: not a regular expression"),
        (OWN.replace("expect.says", "expect.sais"), "case 2 expect sais"),
        (OWN.replace('expect.says = "19 March"', "expect = {}"), "any model would pass"),
        (OWN.replace('"recall"', '"remind"'), "two cases are called remind"),
    ],
)
def test_a_bad_case_file_is_refused_with_the_place_and_the_cause(tmp_path, text, cause):
    (tmp_path / "cases.toml").write_text(text)
    with pytest.raises(OperatorError, match=re.escape(cause)):
        read_cases([tmp_path / "cases.toml"])


def test_a_case_file_as_windows_saves_it_is_the_same(tmp_path):
    (tmp_path / "plain.toml").write_text(OWN)
    (tmp_path / "windows.toml").write_bytes(
        OWN.replace("\n", "\r\n").replace('"reminder"', '"Reminder"').encode("utf-8-sig")
    )
    assert read_cases([tmp_path / "windows.toml"]) == read_cases([tmp_path / "plain.toml"])
