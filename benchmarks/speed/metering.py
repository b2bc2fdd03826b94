"""Turns the AWS calls that the handlers make into the units that AWS bills."""

import math
import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from functools import partial
from typing import Any

from benchmarks.speed.office import CHAT, EMBED, MEMORY, Office
from sol_cli.bill import GB
from sol_infra import topology
from sol_infra.prices import Meter
from tests.support.provider import DIGEST, RECORDS

# Lambda bills for waiting, and the stand-ins do not wait. These are assumptions, in seconds.
MODEL_SECONDS = {CHAT: 8, MEMORY: 3, RECORDS: 3, DIGEST: 3, EMBED: 0.3}
AWS_CALL_SECONDS = 0.02
COMPUTE_SECONDS = defaultdict(lambda: 0.1, turn=1.5 * 1024 / topology.function("turn").memory_mb, remember=0.5)
"""A function's share of a core is in proportion to its memory, so a smaller one computes for longer."""
LOG_BYTES_AN_INVOCATION = 500
"""Lambda's START, END and REPORT, and the API's access log."""

_CONSUMERS = {queue.consumer for queue in topology.QUEUES}
_WORKFLOW_STEPS = {function for workflow in topology.WORKFLOWS for function in workflow.functions}
_TIMED = {timer.function for timer in topology.TIMERS}
_function = ContextVar("function", default="turn")
"""The one that is running, whose memory its waiting is billed by."""

Json = Mapping[str, Any]


class Metered:
    """Counts from when it is made. It also stands in for the log's stream."""

    def __init__(self, place: Office) -> None:
        self._team = place.team
        self._used: dict[Meter, float] = defaultdict(float)
        self._sizes: dict[tuple[str, str, str], int] = {}
        self._lock = threading.Lock()
        self._model_calls = len(self._team.provider.requests)
        stack = self._team.stack
        stack.invoke = stack.cloud.invoke_function = partial(self._invoke, stack.invoke)
        services = ("dynamodb", "sqs", "ssm", "stepfunctions")
        for client in (place.bucket.client, *(each.client(s) for each in stack.runtimes.values() for s in services)):
            client.meta.events.register("before-parameter-build", _keep_request)
            client.meta.events.register("after-call", self._called)

    def take(self) -> dict[Meter, float]:
        """What was used since the last time."""
        used, self._used = self._used, defaultdict(float)
        return dict(used)

    def write(self, text: str) -> None:
        self._add(Meter.LOG_GB, len(text) / GB)

    def flush(self) -> None:
        pass

    def _invoke(self, invoke: Any, function: str, event: Json) -> Any:
        self._add(Meter.INVOCATIONS, 1)
        self._add(Meter.LOG_GB, LOG_BYTES_AN_INVOCATION / GB)
        self._add(Meter.API_REQUESTS, function == "webhook")
        self._add(Meter.TICKS, function in _TIMED)
        self._add(Meter.QUEUE_REQUESTS, 2 * (function in _CONSUMERS))  # Lambda receives, then deletes
        self._add(Meter.TRANSITIONS, 2 * (function in _WORKFLOW_STEPS))  # a task, then a choice
        self._ran(function, COMPUTE_SECONDS[function])
        token = _function.set(function)
        try:
            return invoke(function, event)
        finally:
            _function.reset(token)
            with self._lock:
                calls = self._team.provider.requests[self._model_calls :]
                self._model_calls += len(calls)
            for model in (call["model"] for call in calls):
                self._ran("turn" if model == CHAT else function, MODEL_SECONDS[model])

    def _called(self, model: Any, parsed: Json, context: Json, **_: Any) -> None:
        self._ran(_function.get(), AWS_CALL_SECONDS)
        match model.service_model.service_name, model.name:
            case "dynamodb", operation:
                for meter, units in self._capacity(operation, context["request"], parsed):
                    self._add(meter, units)
            case "sqs", _:
                self._add(Meter.QUEUE_REQUESTS, 1)
            case "ssm", _:
                self._add(Meter.DECRYPTIONS, len(parsed["Parameters"]) * context["request"]["WithDecryption"])
            case "stepfunctions", "StartExecution":
                self._add(Meter.TRANSITIONS, 3)  # start, the last state and end
            case "s3", "PutObject" | "ListObjectsV2":
                self._add(Meter.BUCKET_WRITES, 1)
            case "s3", "GetObject":
                self._add(Meter.BUCKET_READS, 1)
            case "s3", "DeleteObject":
                pass
            case unknown:
                raise NotImplementedError(f"no price for {unknown}")

    def _capacity(self, operation: str, request: Json, response: Json) -> Iterator[tuple[Meter, int]]:
        """Every read is consistent. A query is rounded up once, a batch for each item."""
        match operation:
            case "GetItem":
                yield Meter.READ_UNITS, _units(size_of(response.get("Item", {})), 4096)
            case "Query":
                yield Meter.READ_UNITS, _units(sum(map(size_of, response["Items"])), 4096)
            case "BatchGetItem":
                for table, wanted in request["RequestItems"].items():
                    found = response["Responses"].get(table, [])
                    missing = len(wanted["Keys"]) - len(found)
                    yield Meter.READ_UNITS, missing + sum(_units(size_of(item), 4096) for item in found)
            case "PutItem" | "UpdateItem" | "DeleteItem":
                yield Meter.WRITE_UNITS, self._written(request, response.get("Attributes"))
            case "BatchWriteItem":
                for table, writes in request["RequestItems"].items():
                    parts = (part | {"TableName": table} for write in writes for part in write.values())
                    yield Meter.WRITE_UNITS, sum(map(self._written, parts))
            case "TransactWriteItems":
                parts = (part for write in request["TransactItems"] for part in write.values())
                yield Meter.WRITE_UNITS, 2 * sum(map(self._written, parts))
            case _:
                raise NotImplementedError(f"no price for {operation}")

    def _written(self, write: Json, result: Json | None = None) -> int:
        """By the larger of the item before and after. An update that returns nothing is taken to add all its values."""
        key = write.get("Key") or write["Item"]
        address = write["TableName"], key["pk"]["S"], key["sk"]["S"]
        before = self._sizes.get(address, 0)
        added = size_of(write.get("ExpressionAttributeValues", {})) if "UpdateExpression" in write else 0
        self._sizes[address] = after = size_of(result or write.get("Item", {})) or before + added
        return _units(max(before, after), 1024)

    def _ran(self, function: str, seconds: float) -> None:
        self._add(Meter.ARM_GB_SECONDS, seconds * topology.function(function).memory_mb / 1024)

    def _add(self, meter: Meter, amount: float) -> None:
        with self._lock:
            self._used[meter] += amount


def size_of(item: Json) -> int:
    return sum(len(name) + _value_size(*next(iter(value.items()))) for name, value in item.items())


def _value_size(kind: str, value: Any) -> int:
    if kind == "M":
        return 3 + len(value) + size_of(value)
    if kind == "L":
        return 3 + sum(1 + size_of({"": each}) for each in value)
    return len(value) // 2 + 2 if kind == "N" else len(str(value).encode())


def _units(size: int, unit: int) -> int:
    return max(1, math.ceil(size / unit))


def _keep_request(params: Json, context: dict[str, Any], **_: Any) -> None:
    context["request"] = params
