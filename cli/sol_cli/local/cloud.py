"""AWS inside this process: the topology's tables, queues, workflows, schedules and secrets, behind boto3 sessions."""

import json
import time
from collections.abc import Callable, Iterator
from functools import cached_property
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, Self

import boto3
from botocore.awsrequest import AWSPreparedRequest, AWSResponse

from sol.aws.runtime import variable_for
from sol.aws.table import Item, decode_item
from sol.domain.clock import Clock
from sol_cli.local.direct import DirectClient
from sol_cli.local.services import ACCOUNT
from sol_cli.local.services.dynamodb import DynamoDB
from sol_cli.local.services.firing import Firing
from sol_cli.local.services.lambda_ import Lambda
from sol_cli.local.services.scheduler import Scheduler
from sol_cli.local.services.sqs import Sqs
from sol_cli.local.services.ssm import Ssm
from sol_cli.local.services.states import Invoke, StepFunctions
from sol_cli.local.services.timetable import GROUP, Timetable
from sol_cli.local.sessions import sealed_session
from sol_infra import topology
from sol_infra.outputs import secret_addresses

if TYPE_CHECKING:
    from sol_cli.local.services.logs import Logs

SECRETS_PATH = "/sol/local"
_SCHEDULER_ROLE = f"arn:aws:iam::{ACCOUNT}:role/schedules"


class LocalCloud:
    """Tables and schedules last in `folder`, which several clouds may share. All else ends with its cloud."""

    def __init__(self, folder: Path, clock: Clock = time.time) -> None:
        self._clock = clock
        self._dynamodb = DynamoDB(folder / "sol.db", topology.TABLES)
        self._sqs = Sqs({queue: topology.function(queue.consumer).timeout_seconds for queue in topology.QUEUES})
        self.invoke_function: Invoke = _no_functions
        """How a function is reached: its name and event in, its result out. Called on the caller's thread."""
        self._states = StepFunctions(topology.WORKFLOWS, lambda name, event: self.invoke_function(name, event))
        self._timetable = Timetable(folder / "sol.db")
        self._firing = Firing(self._timetable, self._sqs, topology.SCHEDULED_QUEUE)
        target = {"Arn": self._sqs.arn(topology.SCHEDULED_QUEUE), "RoleArn": _SCHEDULER_ROLE}
        self._services = {
            "cloudwatch-logs": lambda operation, request: self._logs.answer(operation, request),
            "dynamodb": self._dynamodb.answer,
            "lambda": Lambda(lambda name, event: self.invoke_function(name, event)).answer,
            "scheduler": Scheduler(self._timetable, target, clock).answer,
            "sqs": self._sqs.answer,
            "sfn": self._states.answer,
            "ssm": Ssm().answer,
        }
        tables = {table.name: table.name for table in topology.TABLES}
        resources = {**tables, **self._sqs.urls, **self._states.arns, **secret_addresses(SECRETS_PATH)}
        resources |= dict.fromkeys((topology.LOG_GROUPS, topology.MODELS), "*")
        resources |= {name: name for name in topology.ISOLATED}
        resources[topology.FILES] = (folder.resolve() / "files").as_uri()
        resources[topology.INDEX] = (folder.resolve() / "index").as_uri()
        resources |= {topology.SCHEDULES: GROUP, topology.SCHEDULE_TARGET: json.dumps(target)}
        self.environment = {variable_for(name): address for name, address in resources.items()}
        self.on_enqueue: list[Callable[[], None]] = []
        """Called on the sender's thread after each message is sent."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._states.close()
        self._firing.settle()
        self._timetable.close()
        self._dynamodb.close()

    def session(self) -> boto3.Session:
        """A new session that takes nothing from the environment and sends nothing to a network."""
        session = sealed_session()
        session.events.register_first("before-send", self._answer)  # type: ignore[arg-type]
        return session

    def direct_client(self, client: Any) -> DirectClient:
        """A DynamoDB client of one of our sessions, made quicker."""
        return DirectClient(client, self._dynamodb.answer_directly)

    @property
    def items_loaded(self) -> int:
        """How many stored items all requests so far have read: what DynamoDB would bill for."""
        return self._dynamodb.items_loaded

    def executions_running(self) -> int:
        """Counts an execution from before StartExecution returns until it has ended."""
        return self._states.running()

    def queue_length(self, queue: str) -> int:
        """Messages that are waiting or in flight. Cheap enough to poll, unlike a request through boto3."""
        return self._sqs.length(queue)

    def has_visible_message(self, queue: str) -> bool:
        """If not, a receive would return nothing."""
        return self._sqs.has_visible_message(queue)

    def read_table(self, table: str) -> list[Item]:
        """Every item, without the cost of a scan through moto, which would slow each start."""
        return [decode_item(item) for item in self._dynamodb.read_table(table)]

    def expire(self, now: float) -> None:
        """Delete the working state whose `expires` is past."""
        self._dynamodb.expire(now)

    def fire_schedules(self, ours: Callable[[int], bool]) -> None:
        """Queue what is due in our rooms. An occurrence that is still queued at the end fires at the next start."""
        if self._firing.fire(ours, self._clock()):
            self._announce_message()

    def scheduled_rooms(self) -> set[int]:
        return self._firing.rooms()

    def pass_time(self, seconds: float) -> None:
        """Bring forward the end of every in-flight message's visibility timeout."""
        self._sqs.pass_time(seconds)

    @cached_property
    def _logs(self) -> "Logs":
        from sol_cli.local.services.logs import Logs  # It imports much of moto.

        return Logs()

    def _announce_message(self) -> None:
        for notify in self.on_enqueue:
            notify()

    def _answer(self, event_name: str, request: AWSPreparedRequest, **_: Any) -> AWSResponse:
        # botocore opens a connection only if this returns None.
        service, operation = event_name.split(".")[1:]
        if service not in self._services:
            raise NotImplementedError(f"the local stack does not serve {service}")
        status, headers, body = self._services[service](operation, request)
        if status == 200 and operation in ("SendMessage", "SendMessageBatch"):
            self._announce_message()
        raw = _Body(body.encode() if isinstance(body, str) else body)
        return AWSResponse(request.url, status, headers, raw)  # type: ignore[arg-type]


class _Body(BytesIO):
    """As much of urllib3's response as botocore reads."""

    def stream(self) -> Iterator[bytes]:
        yield self.read()


def _no_functions(name: str, _event: object) -> NoReturn:
    raise NotImplementedError(f"this cloud runs no function {name}")
