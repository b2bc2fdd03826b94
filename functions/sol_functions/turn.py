"""Consumes turns.fifo. Each queue message points at an inbox entry, and becomes one attempt at a turn."""

import os
from functools import partial

from aws_lambda_powertools.utilities.data_classes.sqs_event import SQSRecord

from sol.app.core import FEATURES
from sol.app.instance import Instance, preload
from sol.aws.batch import consume
from sol.aws.runtime import Handler, Runtime, on_lambda
from sol.aws.table import Key
from sol.aws.threads import in_background
from sol.channels.router import ChannelRouter
from sol.config.settings import Settings
from sol.deploy.proof import Proofs, proof_in
from sol.deploy.self_test import prove_turn
from sol.domain.clock import Deadline
from sol.features.schedules.occurrences import is_occurrence, store_occurrence
from sol.inbox.batch import pending_items
from sol.inbox.inbox import Inbox, InboxRef
from sol.inbox.lease import LEASE_SECONDS
from sol.inbox.worker import Worker
from sol.wiring.feature import Features


def build(runtime: Runtime, features: Features = FEATURES) -> Handler:
    instance, turns, work = Instance(runtime, features), runtime.queue("turns"), runtime.table("work")

    def inbox_ref(body: str) -> InboxRef:
        if not is_occurrence(body):
            return InboxRef.read(body)
        app = instance.app()
        return store_occurrence(body, app.get(Inbox), app.get(ChannelRouter), app.get(Settings).personas)

    def prove(request: Key) -> None:
        proofs = Proofs(work, runtime.clock)
        if proofs.is_waiting(request):
            instance.expire_config()  # The deploy has only just published it.
            proofs.settle(request, instance.run(prove_turn))

    def handle(record: SQSRecord, deadline: Deadline) -> float | None:
        if proof := proof_in(record.body):
            prove(proof)
            return None
        hide = partial(turns.hide, record.receipt_handle)
        # The queue's own timeout is as long as the function's, so a crash would block the chat for minutes.
        with in_background(lambda: hide(LEASE_SECONDS)):
            ref = inbox_ref(record.body)
            with in_background(instance.refresh_config):
                pending = pending_items(work, ref)
        return instance.run(lambda app: app.get(Worker).process(ref, pending, hide, deadline))

    return consume(turns, handle)


if "AWS_LAMBDA_FUNCTION_NAME" in os.environ:
    preload()
handler = on_lambda(build)
