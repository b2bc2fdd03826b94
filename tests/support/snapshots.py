"""Everything that Sol did in a scenario, as text to compare with a file: prompts, Bot API calls and stored items."""

import json
import os
import re
from contextlib import suppress
from importlib.resources import files
from pathlib import Path

FOLDER = Path(__file__).parents[1] / "snapshots"
PERSONA = files("sol.personas").joinpath("sol.md").read_text(encoding="utf-8").strip()
TIMING_DEPENDENT = ("getMe", "sendChatAction", "sendMessageDraft")
RANDOM_FIELDS = ("owner", "callback_query_id", "file_id", "correlation_id", "last_call")


def assert_matches(name, text):
    """Compare with `tests/snapshots/NAME.txt`. `UPDATE_SNAPSHOTS=1` rewrites the file instead."""
    path = FOLDER / f"{name}.txt"
    if os.environ.get("UPDATE_SNAPSHOTS"):
        path.write_text(text, encoding="utf-8")
    assert text == path.read_text(encoding="utf-8")


def describe(team):
    requests = sorted(team.provider.requests, key=lambda body: body["model"])
    calls = [call for call in team.telegram.calls if call.method not in TIMING_DEPENDENT]
    rows = [f"{call.method} {_json(call.params)}" for call in calls]
    checks = [row for row in rows if row.startswith("getChatMember")]
    sections = {
        "Model requests": [_request(body) for body in requests],
        "Bot API calls": [row for row in rows if row not in checks],
        "Membership checks, which run at once": sorted(checks),
        "Archive table": items(team, "archive"),
        "Work table": items(team, "work"),
    }
    return "".join(f"=== {title}\n" + "".join(f"{row}\n" for row in rows) for title, rows in sections.items())


def items(team, table):
    found = [item for item in team.stack.cloud.read_table(table) if item["pk"] != "config"]
    return [_without_noise(f"{item.pop('pk')} {item.pop('sk')} {_json(item)}") for item in found]


def _request(body):
    tools = " ".join(tool["function"]["name"] for tool in body.get("tools", ()))
    rows = [f"--- {body['model']} {tools}".rstrip()]
    for message in body["messages"]:
        content = message.get("content") or ""
        text = content if isinstance(content, str) else _json(content)
        calls = "".join(f"\n    calls {_json(call['function'])}" for call in message.get("tool_calls", ()))
        rows.append(f"[{message['role']}] {text.replace(PERSONA, '<sol.md>')}{calls}")
    return "\n".join(rows)


def _json(value):
    return json.dumps(_plain(value), ensure_ascii=False, sort_keys=True)


def _plain(value):
    """Whole seconds, JSON inside strings unpacked, and no field that is random or empty."""
    if isinstance(value, str) and value.startswith("{"):
        with suppress(ValueError):
            return _plain(json.loads(value))
    if isinstance(value, dict):
        fields = {name: _plain(each) for name, each in value.items() if name not in RANDOM_FIELDS}
        return {name: each for name, each in fields.items() if each}
    if isinstance(value, list | set):
        return [_plain(each) for each in (sorted(value) if isinstance(value, set) else value)]
    return int(value) if isinstance(value, float) else value


def _without_noise(row):
    row = re.sub(r"file-[0-9a-f]{32}", "<file>", row)
    return re.sub(r"^audit (\d+)\.\d+", r"audit \1", row)
