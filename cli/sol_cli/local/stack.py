"""Lambda and its event source mappings: runs the real handlers against a `LocalCloud`."""

import re
import time
import uuid
from collections.abc import Callable, Collection
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from queue import Empty, LifoQueue
from secrets import token_hex
from typing import Any, Self

from aws_lambda_powertools.utilities.typing import LambdaContext

from sol.app.core import FEATURES
from sol.aws import keys, kinds
from sol.aws.runtime import Handler, LambdaEvent, Runtime, variable_for
from sol.aws.table import Key
from sol.config.secrets import Secrets, missing_keys, store_secrets
from sol.config.settings import Config
from sol.deploy.setup import publish_config, target_for
from sol.domain.clock import Clock
from sol.features.research.store import TaskStore
from sol.inbox.inbox import PENDING, InboxRef
from sol.jobs.queue import enqueue_job
from sol.memory.compaction_requests import Compactions
from sol.wiring.container import Container
from sol_cli.local.cloud import LocalCloud
from sol_infra import topology

OTHER_SOURCES = {each.inbox_source for each in FEATURES.lifecycles}
"""The sources of the inbox entries that no bot has received."""


class _Context(LambdaContext):
    def __init__(self, function: topology.Function) -> None:
        self._function_name = function.name
        self._aws_request_id = str(uuid.uuid4())
        self._ends = time.monotonic() + function.timeout_seconds

    def get_remaining_time_in_millis(self) -> int:  # type: ignore[override]
        return int((self._ends - time.monotonic()) * 1000)


class _DirectRuntime(Runtime):
    def __init__(self, cloud: LocalCloud, environment: dict[str, str], clock: Clock) -> None:
        super().__init__(cloud.session(), environment, clock)
        self._cloud = cloud

    def client(self, service: str) -> Any:
        client = super().client(service)
        return self._cloud.direct_client(client) if service == "dynamodb" else client


class LocalStack:
    def __init__(self, folder: Path, clock: Clock = time.time, *, direct: bool = False) -> None:
        """With `direct`, the functions reach the tables more quickly, but past botocore's event hooks."""
        self.cloud = LocalCloud(folder, clock)
        self._direct = direct
        self._folder = folder
        self.cloud.invoke_function = self.invoke
        self.operator = Runtime(self.cloud.session(), self.cloud.environment, clock)
        """A runtime that reaches every resource, as an operator's does."""
        self.stores = Container(self.operator)
        self.runtimes = {each.name: self._runtime_for(each, clock) for each in topology.FUNCTIONS}
        self._warm: dict[str, LifoQueue[Handler]] = {each.name: LifoQueue() for each in topology.FUNCTIONS}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for runtime in self.runtimes.values():
            runtime.closing.close()
        self.cloud.close()

    def configure(self, config: Config, secrets: Secrets) -> None:
        made = {name: self._key(name) for name in missing_keys(config.settings, secrets)}
        secrets = replace(secrets, services={**secrets.services, **made})
        store_secrets(self.operator, secrets.parameters)
        publish_config(target_for(self.operator, config, secrets))

    def retire_instances(self) -> None:
        """Drop all warm instances, so that each function reads the config at its next event."""
        self._warm = {name: LifoQueue() for name in self._warm}

    def recover(self, bots: Collection[int], ours: Callable[[int], bool]) -> None:
        """Queue again the unfinished messages of these bots, and the unfinished work of our rooms.

        Local queues and workflows end with their process, so this runs at each start.
        """
        operator = self.operator
        self.cloud.expire(operator.clock())
        sources = {str(bot) for bot in bots}
        for item in sorted(self.cloud.read_table("work"), key=lambda item: item.get("received", 0)):
            key = Key.of(item)
            if kinds.LEASE.holds(key) and ours(keys.room_of(key)):
                operator.table("work").delete(key)
            elif kinds.INBOX.holds(key) and item["state"] == PENDING:
                source = re.split("[.#]", key.sk)[0]
                if source in sources or (source in OTHER_SOURCES and ours(keys.room_of(key))):
                    InboxRef.at(key).enqueue(operator.queue("turns"))
            elif kinds.MEMORY_JOB.holds(key) and ours(keys.room_of_job(key)):
                operator.table("work").update(key, {"failed": None})
                enqueue_job(operator.queue("memory"), key)
            elif kinds.TASK.holds(key) and ours(keys.room_of(key)):
                self.stores.get(TaskStore).start(key)
            elif kinds.COMPACTION.holds(key) and ours(keys.room_of(key)):
                self.stores.get(Compactions).start(key, item["name"])

    def build(self, function: topology.Function) -> Handler:
        """Start a new instance of a function."""
        handler: Handler = import_module(function.module).build(self.runtimes[function.name])
        return handler

    def invoke(self, name: str, event: LambdaEvent) -> dict[str, Any]:
        """Invoke a function. As on Lambda, an instance takes one event at a time, and more are started as needed."""
        function, warm = topology.function(name), self._warm[name]
        try:
            handler = warm.get_nowait()
        except Empty:
            handler = self.build(function)
        result = handler(event, _Context(function))
        warm.put(handler)
        return result

    def receive(self, queue: topology.Queue) -> dict[str, Any] | None:
        """The next message that is due, as a Lambda event's record."""
        response = self.operator.client("sqs").receive_message(
            QueueUrl=self.operator.resource(queue.name), MessageSystemAttributeNames=["All"]
        )
        for message in response.get("Messages", []):
            return {
                "messageId": message["MessageId"],
                "receiptHandle": message["ReceiptHandle"],
                "body": message["Body"],
                "attributes": message["Attributes"],
                "eventSource": "aws:sqs",
            }
        return None

    def consume(self, queue: topology.Queue, record: dict[str, Any]) -> None:
        if not self.invoke(queue.consumer, {"Records": [record]})["batchItemFailures"]:
            url = self.operator.resource(queue.name)
            self.operator.client("sqs").delete_message(QueueUrl=url, ReceiptHandle=record["receiptHandle"])

    def backlog(self, queue: str) -> int:
        """The number of messages that are waiting or in flight."""
        counts = ["ApproximateNumberOfMessages", "ApproximateNumberOfMessagesNotVisible"]
        url = self.operator.resource(queue)
        attributes = self.operator.client("sqs").get_queue_attributes(QueueUrl=url, AttributeNames=counts)["Attributes"]
        return sum(int(attributes[name]) for name in counts)

    def _key(self, name: str) -> str:
        """A key that Sol has made. It is kept in a file, since the local Parameter Store ends with its process."""
        file = self._folder / name.replace("_", ".")
        file.touch(mode=0o600)
        if not file.read_text():
            file.write_text(token_hex(32))
        return file.read_text()

    def _runtime_for(self, function: topology.Function, clock: Clock) -> Runtime:
        granted = {variable: self.cloud.environment[variable] for variable in map(variable_for, function.grants)}
        return (
            _DirectRuntime(self.cloud, granted, clock)
            if self._direct
            else Runtime(self.cloud.session(), granted, clock)
        )
