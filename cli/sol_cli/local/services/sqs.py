"""moto's FIFO queues, made thread-safe, and strict where AWS is."""

import hashlib
import json
import re
import threading
import time
from collections import OrderedDict
from collections.abc import Mapping
from functools import cache
from typing import Any

from botocore.awsrequest import AWSPreparedRequest
from moto.core.common_types import TYPE_RESPONSE
from moto.sqs import models
from moto.sqs.exceptions import InvalidParameterValue, ReceiptHandleIsInvalid, SQSException
from moto.sqs.models import DEDUPLICATION_TIME_IN_SECONDS, Message, SQSBackend
from moto.sqs.models import Queue as MotoQueue
from moto.sqs.responses import SQSResponse

from sol_cli.local.services import ACCOUNT, REGION
from sol_cli.local.services.handler import DirectHandler
from sol_infra.topology import Queue

_ID = re.compile(r"[!-~]{1,128}")
_BODY = re.compile("[\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]+")

# moto converts the names of all of a queue's attributes whenever it reads one, for most of a send's time.
models.camelcase_to_underscores = cache(models.camelcase_to_underscores)  # type: ignore[attr-defined]


class Sqs:
    def __init__(self, visibility_seconds: Mapping[Queue, int]) -> None:
        self._lock = threading.Lock()
        self._backend = _StrictBackend()
        self.urls: dict[str, str] = {}
        for queue, seconds in visibility_seconds.items():
            dead = self._create(queue.dead_letters)
            live = self._create(queue.name, VisibilityTimeout=seconds)
            # Given as an attribute, the dead-letter queue would be looked up in moto's process-wide account.
            live.dead_letter_queue = dead
            live.redrive_policy = {"deadLetterTargetArn": dead.queue_arn, "maxReceiveCount": queue.max_receives}

    def answer(self, operation: str, request: AWSPreparedRequest) -> TYPE_RESPONSE:
        params = json.loads(request.body)  # type: ignore[arg-type]
        if params.get("WaitTimeSeconds"):
            raise NotImplementedError(f"the local stack does not serve {operation} with a wait")
        with self._lock:
            try:
                return _Handler(self._backend).answer(operation, request.url, params)
            finally:
                _forget_models()

    def arn(self, queue: str) -> str:
        return str(self._backend.get_queue(f"{queue}.fifo").queue_arn)

    def send(self, queue: str, group_id: str, body: str) -> str:
        """As another AWS service sends: deduplicated by content. Returns the message's id."""
        digest = hashlib.sha256(body.encode()).hexdigest()
        with self._lock:
            message = self._backend.send_message(f"{queue}.fifo", body, deduplication_id=digest, group_id=group_id)
            _forget_models()
        return str(message.id)

    def holds(self, queue: str, message_id: str) -> bool:
        with self._lock:
            return any(message.id == message_id for message in self._backend.get_queue(f"{queue}.fifo")._messages)

    def length(self, queue: str) -> int:
        with self._lock:
            return len(self._backend.get_queue(f"{queue}.fifo")._messages)

    def has_visible_message(self, queue: str) -> bool:
        with self._lock:
            return bool(self._backend.get_queue(f"{queue}.fifo").messages)

    def pass_time(self, seconds: float) -> None:
        with self._lock:
            for queue in self._backend.queues.values():
                for message in queue.pending_messages:
                    message.visible_at -= seconds * 1000

    def _create(self, name: str, **attributes: Any) -> MotoQueue:
        queue = self._backend.create_queue(f"{name}.fifo", FifoQueue="true", **attributes)
        self.urls[name] = f"https://sqs.{REGION}.amazonaws.com/{ACCOUNT}/{queue.name}"
        return queue


def _forget_models() -> None:
    # moto keeps every model that it ever made, for its dashboard.
    for model in (Message, MotoQueue):
        model.instances_tracked.clear()  # type: ignore[union-attr]


class _StrictBackend(SQSBackend):
    def __init__(self) -> None:
        super().__init__(REGION, ACCOUNT)
        self._recent: OrderedDict[tuple[str, str], float] = OrderedDict()

    def send_message(self, queue_name: str, message_body: str, *rest: Any, **options: Any) -> Message:
        deduplication_id = options.get("deduplication_id")
        for name, value in (("MessageGroupId", options.get("group_id")), ("MessageDeduplicationId", deduplication_id)):
            if value is not None and not _ID.fullmatch(value):
                raise InvalidParameterValue(f"{name} must be 1 to 128 ASCII letters, digits or punctuation marks.")
        if not _BODY.fullmatch(message_body):
            raise SQSException("InvalidMessageContents", "The message is empty or has characters that are not allowed.")
        message = super().send_message(queue_name, message_body, *rest, **options)
        waiting = self.get_queue(queue_name)._messages
        if deduplication_id and self._seen_before(queue_name, deduplication_id) and message in waiting:
            waiting.remove(message)
        return message

    def is_message_valid_based_on_retention_period(self, queue_name: str, message: Message) -> bool:
        # moto counts the whole queue nine times to look up this one setting.
        retention = self.get_queue(queue_name).message_retention_period  # type: ignore[attr-defined]
        return bool(time.time() < message.sent_timestamp / 1000 + retention)  # type: ignore[operator]

    def change_message_visibility(self, queue_name: str, receipt_handle: str, visibility_timeout: int) -> None:
        message = self._last_received_with(queue_name, receipt_handle)
        if message is None:
            raise InvalidParameterValue("The value of ReceiptHandle is invalid. Reason: The receipt has expired.")
        if message.visible:
            raise SQSException("AWS.SimpleQueueService.MessageNotInflight", "The message is not in flight.")
        # Not through moto, which counts the 12-hour limit from the send: a night's sleep would strand the message.
        message.change_visibility(visibility_timeout)

    def delete_message(self, queue_name: str, receipt_handle: str) -> None:
        # With an earlier receipt, AWS reports success and does not promise to delete.
        if self._last_received_with(queue_name, receipt_handle):
            super().delete_message(queue_name, receipt_handle)

    def _last_received_with(self, queue_name: str, receipt: str) -> Message | None:
        queue = self.get_queue(queue_name)
        for message in queue._messages:
            if message.had_receipt_handle(receipt):
                return message if message.receipt_handle == receipt else None
        if receipt not in queue.deleted_messages:
            raise ReceiptHandleIsInvalid
        return None

    def _seen_before(self, queue_name: str, deduplication_id: str) -> bool:
        now = time.time()
        while self._recent and next(iter(self._recent.values())) < now - DEDUPLICATION_TIME_IN_SECONDS:
            self._recent.popitem(last=False)
        seen = (queue_name, deduplication_id) in self._recent
        self._recent.setdefault((queue_name, deduplication_id), now)
        return seen


class _Handler(DirectHandler, SQSResponse):
    def __init__(self, backend: SQSBackend) -> None:
        super().__init__()
        self._backend = backend

    @property
    def sqs_backend(self) -> SQSBackend:
        return self._backend
