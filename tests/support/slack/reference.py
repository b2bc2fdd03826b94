"""Check the simulator against Slack's published reference and against recorded payloads.

    python -m tests.support.slack.reference FOLDER

It reads every JSON file under the folder. A method's file is as in slack-ruby/slack-api-ref. Any other file may hold
events, slash commands and clicks, at any depth. The status is 1 if the simulator contradicts them.
"""

import argparse
import json
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import httpx

from tests.support.slack import Slack
from tests.support.slack.contract import COMMON_ERRORS, METHODS

_ANA, _ROOM = "U0ANA", "C0TEAM"
_OPEN_ENDED = ("shares",)  # their keys are ids


def check_method(name, reference, everywhere):
    """Yield each contradiction between the table and a method's reference."""
    method, arguments = METHODS[name], reference["args"]
    required = {key for key, each in arguments.items() if each.get("required")} - {"token"}
    if required != set(method.required.split()):
        yield f"{name} requires {sorted(required)}, not {method.required.split()}"
    for argument in sorted(set(method.optional.split()) - arguments.keys()):
        yield f"{name} has no argument {argument}"
    for error in sorted(set(method.errors.split()) - reference["errors"].keys() - everywhere):
        yield f"{name} has no error {error}"


def shape(value, path=""):
    """Yield the path and the JSON type of each value inside. A list's items with a `type` are told apart by it."""
    if path:
        yield path, "number" if type(value) in (int, float) else type(value).__name__
    if isinstance(value, dict) and not path.endswith(_OPEN_ENDED):
        for key, inner in value.items():
            yield from shape(inner, f"{path}.{key}".lstrip("."))
    elif isinstance(value, list):
        for inner in value:
            yield from shape(inner, f"{path}[{inner.get('type', '') if isinstance(inner, dict) else ''}]")


def payloads(value):
    """Yield the kind and the value of each event, command or click inside."""
    match value:
        case {"type": "event_callback", "event": {"type": kind} as event}:
            yield "/".join(filter(None, [kind, event.get("subtype")])), value
        case {"type": "block_actions", "actions": [{"type": kind}, *_]}:
            yield f"block_actions/{kind}", value
        case {"command": str(), "response_url": str()}:
            yield "slash command", value
        case dict() | list():
            for inner in value.values() if isinstance(value, dict) else value:
                yield from payloads(inner)


def compare(kind, real, simulated):
    """The fields of another type, those that every real sample has and the simulator lacks, and notes on the rest."""
    reals, ours = [dict(shape(each)) for each in real], {}
    for each in simulated:
        ours.update(shape(each))
    theirs = {path: type_ for each in reals for path, type_ in each.items()}
    types = {path: {ours[path], theirs[path]} - {"NoneType"} for path in ours if path in theirs}
    wrong = [f"{kind}: {path} is a {theirs[path]}" for path, found in types.items() if len(found) > 1]
    lacking = _outermost(theirs.keys() - ours.keys())
    notes = [f"{kind}: not simulated: {', '.join(lacking)}"] if lacking else []
    if unseen := _outermost(ours.keys() - theirs.keys()):
        notes.append(f"{kind}: in no sample: {', '.join(unseen)}")
    constant = [path for path in lacking if len(reals) > 1 and all(path in each for each in reals)]
    return wrong, [f"{kind}: every sample has {path}" for path in constant], notes


def _outermost(paths):
    return sorted(path for path in paths if not any(path.startswith((f"{each}.", f"{each}[")) for each in paths))


def simulate():
    """Use every method and cause every common event. Returns the responses by method, and the deliveries."""
    responses = defaultdict(list)
    with Slack() as slack, httpx.Client(trust_env=False) as http:
        app = slack.add_app("sol")

        def call(method, token=app.token, **params):
            responses[method].append(body := http.post(slack.api_url + method, data=params | {"token": token}).json())
            assert body["ok"], (method, body)
            return body

        slack.add_person(_ANA, "Ana")
        slack.add_channel(_ROOM, "team", [_ANA])
        slack.join(_ROOM, app.user, by=_ANA)
        root = slack.say(_ANA, _ROOM, f"<@{app.user}> see <#{_ROOM}>")
        upload = slack.say(_ANA, _ROOM, f"<@{app.user}> this", files={"plan.txt": b"made up"})
        direct = slack.dm(_ANA, "sol", "hello").channel
        label, here = {"type": "plain_text", "text": "Yes", "emoji": True}, {"channel": _ROOM}
        blocks = [
            {"type": "header", "text": label},
            {"type": "section", "text": {"type": "mrkdwn", "text": "well?", "verbatim": False}},
            {"type": "actions", "elements": [{"type": "button", "text": label, "action_id": "a", "value": "1"}]},
        ]
        own = call("chat.postMessage", **here, text="well?", blocks=json.dumps(blocks), thread_ts=root.ts)["ts"]
        slack.click(_ANA, slack.sent()[-1], "Yes")
        slack.command(_ANA, _ROOM, "/sol todo")
        call("auth.test")
        call("apps.connections.open", app.app_token)
        call("chat.postEphemeral", **here, user=_ANA, text="for you")
        call("chat.getPermalink", **here, message_ts=own)
        call("chat.update", **here, ts=own, text="changed")
        call("reactions.add", **here, timestamp=root.ts, name="eyes")
        call("reactions.get", **here, timestamp=root.ts)
        call("reactions.remove", **here, timestamp=root.ts, name="eyes")
        for channel in (_ROOM, direct):
            call("conversations.info", channel=channel, include_num_members="1")
        call("conversations.members", **here)
        call("conversations.open", users=_ANA, return_im="1")
        call("conversations.history", **here)
        call("conversations.replies", **here, ts=root.ts)
        call("chat.delete", **here, ts=own)
        call("users.info", user=_ANA)
        call("users.list")
        call("users.conversations", types="public_channel,im")
        call("files.info", file=upload.files[0].id)
        ticket = call("files.getUploadURLExternal", filename="a.txt", length="1")
        http.post(ticket["upload_url"], content=b"a")
        call("files.completeUploadExternal", files=json.dumps([{"id": ticket["file_id"]}]), channel_id=_ROOM)
        return responses, [each.payload for each in slack.take("sol")]


def check(folder):
    """The contradictions, the notes, and a sentence on what was compared."""
    documents = [json.loads(path.read_text()) for path in sorted(folder.rglob("*.json"))]
    references = {each["name"]: each for each in documents if isinstance(each, dict) and {"name", "args"} <= set(each)}
    real, simulated = defaultdict(list), defaultdict(list)
    responses, deliveries = simulate()
    for found, source in ((real, documents), (simulated, deliveries)):
        for kind, payload in payloads(source):
            found[kind].append(payload)

    listed = {error for each in references.values() for error in each["errors"]}
    notes = [f"no reference for {name}" for name in sorted(METHODS.keys() - references.keys())]
    notes += [f"no reference lists the error {error}" for error in sorted(COMMON_ERRORS - listed)]
    notes += [f"no sample of {kind}" for kind in sorted(simulated.keys() - real.keys())]
    notes += [f"{kind} is not simulated" for kind in sorted(real.keys() - simulated.keys())]
    problems, methods, kinds = [], sorted(METHODS.keys() & references.keys()), sorted(real.keys() & simulated.keys())
    for name in methods:
        problems += check_method(name, references[name], COMMON_ERRORS)
        wrong, _, more = compare(name, [*_examples(references[name])], responses[name])
        problems, notes = problems + wrong, notes + more
    for kind in kinds:
        wrong, lacking, more = compare(kind, real[kind], simulated[kind])
        problems, notes = problems + wrong + lacking, notes + more
    if not methods and not kinds:
        problems.append(f"{folder} holds nothing to compare")
    samples = sum(len(real[kind]) for kind in kinds)
    return problems, notes, f"{len(methods)} of {len(METHODS)} methods, and {samples} payloads of {len(kinds)} kinds"


def _examples(reference):
    for text in reference.get("response", {}).get("examples", ()):
        with suppress(ValueError):  # Some are not JSON.
            if (example := json.loads(text)).get("ok"):
                yield example


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--notes", action="store_true", help="also list what could not be compared, field by field")
    arguments = parser.parse_args()
    problems, notes, compared = check(arguments.folder)
    print(*(notes if arguments.notes else ()), *problems, sep="\n")
    print(f"Compared {compared}: {len(problems)} contradictions, {len(notes)} notes. Scopes and rates are not checked.")
    return bool(problems)


if __name__ == "__main__":
    raise SystemExit(main())
