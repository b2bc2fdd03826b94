"""Each test shows a trait of plain moto that sol_cli.local.services works round. When one fails, that code can go."""

import inspect
import os
import subprocess
import sys

import pytest
from moto.dynamodb.models import DynamoDBBackend
from moto.dynamodb.models.dynamo_type import DynamoType, Item
from moto.dynamodb.responses import DynamoHandler
from moto.sqs.exceptions import InvalidParameterValue, SQSException
from moto.sqs.models import SQSBackend

from sol_cli.local.services import ACCOUNT, REGION


@pytest.fixture
def sqs():
    backend = SQSBackend(REGION, ACCOUNT)
    backend.create_queue("q.fifo", FifoQueue="true")
    return backend


def send(sqs, body="ring", group="chat", dedup="1"):
    return sqs.send_message("q.fifo", body, group_id=group, deduplication_id=dedup)


def receive(sqs):
    (message,) = sqs.receive_message("q.fifo", 1, 0, 0)
    return message


@pytest.mark.long
def test_moto_opens_default_sessions_and_its_ssm_imports_ec2():
    # For private backends and DirectHandler; and for our own Parameter Store.
    script = """
import os, sys, pytest
from botocore.exceptions import ProfileNotFound
from moto.core.errors import get_exception_service_model
from moto.sqs.exceptions import QueueDoesNotExist
from moto.sqs.models import sqs_backends
pytest.raises(ProfileNotFound, lambda: sqs_backends["123456789012"])
pytest.raises(ProfileNotFound, get_exception_service_model, QueueDoesNotExist())
del os.environ["AWS_PROFILE"]
import moto.ssm
assert "moto.ec2" in sys.modules
"""
    assert subprocess.run([sys.executable, "-c", script], env={**os.environ, "AWS_PROFILE": "missing"}).returncode == 0


@pytest.mark.long
def test_motos_interpreter_imports_ec2_and_calls_lambda_through_the_default_session():
    # For _BATCH_TASKS and _LambdaTask.
    script = """
import inspect, pytest
from botocore.exceptions import ProfileNotFound
with pytest.raises(ProfileNotFound) as failure:
    import moto.stepfunctions.parser.asl.parse.preprocessor
assert any("state_task_service_batch" in str(entry.path) for entry in failure.traceback)
from moto.stepfunctions.parser.asl.utils.boto_client import boto_client_for
assert "boto3.client(" in inspect.getsource(boto_client_for)
"""
    assert subprocess.run([sys.executable, "-c", script], env={**os.environ, "AWS_PROFILE": "missing"}).returncode == 0


def test_moto_keeps_tables_in_plain_memory_with_no_lock():
    # For ItemStore and _Evaluator. The race itself cannot be shown on demand.
    assert DynamoDBBackend(REGION, ACCOUNT).tables == {}
    assert "Lock" not in inspect.getsource(DynamoDBBackend) + inspect.getsource(DynamoHandler)


def test_moto_measures_an_item_again_for_each_attribute():
    # For _hold and _write_plain.
    class Counted(str):
        measured = 0

        def encode(self, *args):
            Counted.measured += 1
            return super().encode(*args)

    Item(DynamoType({"S": "a"}), None, {str(number): {"S": Counted("x")} for number in range(20)})
    assert Counted.measured > 100


def test_moto_keeps_every_model_that_it_made(sqs):
    for model in (Item(DynamoType({"S": "a"}), None, {}), send(sqs)):
        assert model.instances_tracked[-1] is model


def test_moto_looks_for_a_dead_letter_queue_in_its_process_wide_account(sqs):
    policy = {"deadLetterTargetArn": sqs.get_queue("q.fifo").queue_arn, "maxReceiveCount": 1}
    with pytest.raises(SQSException, match="Could not find DLQ"):
        sqs.create_queue("live.fifo", FifoQueue="true", RedrivePolicy=policy)


def test_moto_takes_illegal_ids_and_bodies(sqs):
    send(sqs, body="\uffff", group="two words", dedup="x" * 200)
    assert receive(sqs).body == "\uffff"


def test_moto_forgets_a_deduplication_id_with_its_message(sqs):
    send(sqs)
    sqs.delete_message("q.fifo", receive(sqs).receipt_handle)
    send(sqs)
    assert receive(sqs).body == "ring"


def test_moto_honours_a_stale_receipt(sqs):
    message = send(sqs)
    stale = receive(sqs).receipt_handle
    receive(sqs)
    sqs.change_message_visibility("q.fifo", stale, 30)
    assert not message.visible
    sqs.delete_message("q.fifo", stale)
    assert sqs.get_queue("q.fifo")._messages == []


def test_moto_counts_the_longest_visibility_from_the_send(sqs):
    send(sqs).sent_timestamp -= 13 * 3600 * 1000
    with pytest.raises(InvalidParameterValue):
        sqs.change_message_visibility("q.fifo", receive(sqs).receipt_handle, 30)
