"""Runs the assets that ship to Lambda, each in a new process, against an office over loopback."""

import json
import os
import platform
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

from botocore.awsrequest import AWSRequest
from platformdirs import user_cache_path
from werkzeug import Request, Response

from benchmarks.speed.office import GROUP, Office
from sol.aws.http import http_event
from sol.aws.threads import in_background
from sol.channels.telegram.tokens import SECRET_HEADER, webhook_secret
from sol.config.settings import AwsSettings
from sol_cli.local.http import serve
from sol_infra import topology
from sol_infra.bundles import Bundles, build_bundles
from sol_infra.interpreter import find_python

_SERVICES = {"DynamoDB_20120810": "dynamodb", "AmazonSQS": "sqs", "AmazonSSM": "ssm", "AWSStepFunctions": "sfn"}
_TURNS = next(queue for queue in topology.QUEUES if queue.consumer == "turn")

_RUNTIME = """
import importlib, json, sys, time, types

handler = importlib.import_module(sys.argv[1]).handler
print("ready", flush=True)
context = types.SimpleNamespace(aws_request_id="0", get_remaining_time_in_millis=lambda: 300_000)
for line in sys.stdin:
    handler(json.loads(line), context)
    seconds = time.process_time()
    with open("/proc/self/status") as status:
        peak = next(1024 * int(row.split()[1]) for row in status if row.startswith("VmHWM"))
    print("used", [seconds, peak], flush=True)
"""


@dataclass(frozen=True)
class Used:
    """By a process, since its start."""

    cpu_seconds: float
    peak_bytes: int


@cache
def _built() -> tuple[Path, Bundles, TemporaryDirectory[str]]:
    version = next((each for each in ("3.13", "3.14", "3.12") if find_python(each)), None)
    if sys.platform != "linux" or not version:
        sys.exit("The built assets run only on Linux, with Python 3.12 or newer installed.")
    settings = AwsSettings(python=version, architecture="x86_64" if platform.machine() == "x86_64" else "arm64")
    folder = TemporaryDirectory(prefix="sol-bundles-")
    return find_python(version), build_bundles(settings, Path(folder.name), user_cache_path("sol") / "layers"), folder


class Host:
    def __init__(self, place: Office, aws_url: str) -> None:
        self._place = place
        self._team = place.team
        self._endpoints = {"AWS_ENDPOINT_URL": aws_url, "AWS_ENDPOINT_URL_S3": place.bucket.client.meta.endpoint_url}

    def cpu_seconds(self, script: str) -> float:
        """Of a script that has the functions' interpreter and layer."""
        with self._process("turn", "-c", f"{script}\nimport time\nprint(time.process_time())") as process:
            return float(process.stdout.read())

    def answer(self, questions: int) -> dict[str, list[Used]]:
        """What a new webhook and a new turn have used after each question."""
        used: dict[str, list[Used]] = {"webhook": [], "turn": []}
        team, chatter, stack = self._team, self._place.chatter, self._team.stack
        replies = len(team.replies(GROUP))
        with self._function("webhook") as webhook, self._function("turn") as turn:
            for _ in range(questions):
                team.clock.now = max(team.clock.now, time.time())
                team.telegram.say(chatter.person(), GROUP, f"@sol_bot {chatter.question()}")
                used["webhook"].append(_invoke(webhook, self._update()))
                record = stack.receive(_TURNS)
                used["turn"].append(_invoke(turn, {"Records": [record]}))
                self._delete(record)
        assert len(team.replies(GROUP)) == replies + questions, "a question was not answered"
        return used

    def time_turns(self, questions: Sequence[str], share: float) -> list[float]:
        """The seconds that a new turn process takes for each question, with `share` of a core after its imports."""
        team, seconds = self._team, []
        with self._function("turn") as turn, _throttled(turn, share):
            for question in questions:
                team.clock.now = max(team.clock.now, time.time())
                team.telegram.say(self._place.chatter.person(), GROUP, f"@sol_bot {question}")
                team.deliver()
                record, began = team.stack.receive(_TURNS), time.perf_counter()
                _invoke(turn, {"Records": [record]}, may_warn=True)
                seconds.append(time.perf_counter() - began)
                self._delete(record)
        return seconds

    def _delete(self, record: dict[str, Any]) -> None:
        operator = self._team.stack.operator
        url = operator.resource(_TURNS.name)
        operator.client("sqs").delete_message(QueueUrl=url, ReceiptHandle=record["receiptHandle"])

    def _update(self) -> dict[str, Any]:
        (update,) = self._team.telegram.take_updates("sol_bot")
        headers = {SECRET_HEADER: webhook_secret(self._team.tokens["sol"])}
        return http_event("POST /telegram/{persona}", {"persona": "sol"}, headers, json.dumps(update).encode())

    def _function(self, name: str) -> subprocess.Popen[str]:
        process = self._process(name, "-c", _RUNTIME, topology.function(name).module)
        assert process.stdout.readline() == "ready\n", "a function did not start"
        return process

    def _process(self, function: str, *arguments: str) -> subprocess.Popen[str]:
        python, bundles, _ = _built()
        environment = {
            **{name: value for name, value in os.environ.items() if name.startswith("AWS_")},
            **self._team.stack.runtimes[function].environment,
            **self._endpoints,
            "AWS_LAMBDA_FUNCTION_NAME": function,
            "TMPDIR": mkdtemp(dir=self._team.folder),
            "PYTHONPATH": str(bundles.layers[topology.function(function).layer.name].folder / "python"),
        }
        # Without site-packages, so that it can import nothing but the assets.
        command, pipe = [python, "-S", "-B", *arguments], subprocess.PIPE
        return subprocess.Popen(command, cwd=bundles.code.folder, env=environment, stdin=pipe, stdout=pipe, text=True)


@contextmanager
def _throttled(process: subprocess.Popen[str], share: float) -> Iterator[None]:
    """Stop the process for the rest of each 20 ms, as Lambda does once a function has had its share."""
    done = threading.Event()

    def throttle() -> None:
        while share < 1 and not done.wait(0.02 * share):
            process.send_signal(signal.SIGSTOP)
            time.sleep(0.02 * (1 - share))
            process.send_signal(signal.SIGCONT)

    for thread in Path(f"/proc/{process.pid}/task").iterdir():
        os.sched_setaffinity(int(thread.name), {max(os.sched_getaffinity(0))})
    with in_background(throttle):
        try:
            yield
        finally:
            done.set()


def _invoke(process: subprocess.Popen[str], event: dict[str, Any], *, may_warn: bool = False) -> Used:
    print(json.dumps(event), file=process.stdin, flush=True)
    for line in process.stdout:
        if line.startswith("used "):
            return Used(*json.loads(line.removeprefix("used ")))
        if json.loads(line).get("level") in (("ERROR",) if may_warn else ("WARNING", "ERROR")):
            raise RuntimeError(f"a function did not run as it should: {line}")
    raise RuntimeError("a function died")


@contextmanager
def hosted(place: Office) -> Iterator[Host]:
    events = place.team.stack.operator.session.events

    @Request.application
    def aws(request: Request) -> Response:
        service, operation = request.headers["X-Amz-Target"].split(".")
        sent = AWSRequest("POST", request.url, dict(request.headers), request.get_data()).prepare()
        _, answer = events.emit_until_response(f"before-send.{_SERVICES[service]}.{operation}", request=sent)
        return Response(answer.content, answer.status_code, dict(answer.headers))

    with serve(aws) as server:
        yield Host(place, server.url)
