"""Slack's side of a fault run: its deliveries and retries, the faults on the way to it, and what it saw."""

import json
import re
import threading
from contextlib import contextmanager
from contextvars import ContextVar
from unittest.mock import patch

import httpx
from slack_sdk import WebClient

from sol.aws.telemetry import logger
from sol.channels.slack.channel import SlackChannel
from sol.channels.slack.ids import ts_of
from tests.faults.dice import Kind
from tests.faults.workers import Crashed
from tests.support.slack import Fault, blocks, delivery
from tests.support.slack_team import constant_of, native, post_request

_REPEAT_AFTER_SECONDS = (0, 60, 300, 3600)
_FLOOD_WAITS = [Fault.flood(seconds) for seconds in (1, 5, 30, 120)]
_FAILURES = [
    *(Fault.http(503), Fault.http(504, accepted=True)),
    *(Fault.error("service_unavailable"), Fault.error("internal_error", accepted=True)),
    *(Fault.drop_before_accepting(), Fault.drop_after_accepting()),
]


class SlackEvents:
    """Slack keeps no order: while an event waits for its retry, later ones arrive.

    It never retries a command or a click. It shows an error, and the person tries again.
    """

    def __init__(self, team, workers, dice):
        self.updates = 0
        """How many people have caused, repeats aside."""
        self._slack = team.slack
        self._workers = workers
        self._dice = dice
        self._lock = threading.Lock()
        self._delayed, self._taken = set(), set()
        self.late = set()
        """The `ts` of each message that Sol did not acknowledge at the first attempt."""
        for app in self._slack.apps.values():  # As if the team had added these to the manifest.
            app.scopes.add("app_mentions:read")
            app.events.add("app_mention")

    @property
    def busy(self):
        return any(app.pending for app in self._slack.apps.values())

    def deliver(self, *, insist=False):
        with self._lock:
            for app in self._slack.apps.values():
                while item := delivery.take(self._slack.workspace, app):
                    if item.kind == "events_api":
                        self._deliver_event(item, insist)
                    else:
                        self.updates += 1
                        delivery.finish(self._slack.workspace, item, *self._post_until_taken(item))

    def deliver_all(self):
        """For someone who waits for each step to take effect: try again until all that is due has been taken."""
        self.deliver(insist=True)

    def _deliver_event(self, item, insist):
        event, event_id, dice = item.payload["event"], item.payload["event_id"], self._dice
        if event["type"] == "app_mention":
            if not (item.retry or dice.strikes(Kind.MENTION_REPEATED, event_id)):
                return
        elif not (item.retry or "bot_id" in event or "bot_id" in event.get("previous_message", ())):
            self.updates += 1
            logger.info("sent", persona=item.app.name, update=event_id, text=event.get("text"))
            if not insist and dice.strikes(Kind.EVENT_DELAYED, event_id):
                self._delayed.add(event_id)
        if insist:
            status, _ = self._post_until_taken(item)
        else:
            status, _ = (None, "") if event_id in self._delayed and item.retry < 2 else self._post(item)
        delivery.finish(self._slack.workspace, item, status)
        if status == 200:
            self._taken.add(event_id)
            if dice.strikes(Kind.UPDATE_REPEATED, event_id):
                self._slack.redeliver(item, dice.choose(Kind.UPDATE_REPEATED, _REPEAT_AFTER_SECONDS))
        elif event["type"] == "message" and event_id not in self._taken:
            self.late.add(event["ts"])

    def _post_until_taken(self, item):
        for _ in range(50):
            if (answer := self._post(item))[0] == 200:
                return answer
        raise AssertionError(f"Sol never took {item}")

    def _post(self, item):
        try:
            return post_request(self._workers, item.app.name, *item.request(self._slack.workspace.clock()))
        except Crashed:
            return 500, ""


@contextmanager
def faulty_slack(team, workers, dice):
    """Yields, for each of Sol's messages, the `ts` of the one that it answers.

    Slack does not show which message of a thread a notice is about, so this alone is read from inside Sol.
    """
    slack, answered, answering = team.slack, {}, ContextVar("answering", default=None)
    one_at_a_time = threading.Lock()  # So that a call meets its own fault, and a new message is this call's.
    send, api_call, fetch = SlackChannel.send, WebClient.api_call, httpx.AsyncHTTPTransport.handle_async_request

    async def noting_the_question(channel, to, *arguments, **options):
        token = answering.set(to.reply_to and ts_of(to.reply_to))
        try:
            return await send(channel, to, *arguments, **options)
        finally:
            answering.reset(token)

    def plan_fault(method):
        for kind, faults in ((Kind.FLOOD_WAIT, _FLOOD_WAITS), (Kind.CHAT_FAILS, _FAILURES)):
            if dice.strikes(kind, method):
                # An error in JSON with the status 200 is the Web API's way, and would pass for a file.
                possible = [each for each in faults if method != "download" or each.status != 200]
                slack.fail(method, dice.choose(kind, possible))
                return

    def to_api(client, method, **options):
        workers.before(Kind.KILLED_BEFORE_CHAT, method)
        with one_at_a_time:
            plan_fault(method)
            first = len(slack.workspace.messages)
            try:
                response = api_call(client, method, **options)
            finally:
                if question := answering.get():
                    answered.update((each, question) for each in slack.workspace.messages[first:] if each.app)
        workers.may_die(Kind.KILLED_AFTER_CHAT, method)
        return response

    async def to_files(transport, request):
        workers.before(Kind.KILLED_BEFORE_CHAT, "download")
        plan_fault("download")
        return await fetch(transport, request)

    with (
        patch.object(SlackChannel, "send", noting_the_question),
        patch.object(WebClient, "api_call", to_api),
        patch.object(httpx.AsyncHTTPTransport, "handle_async_request", to_files),
    ):
        yield answered


def shown(team):
    """Every text that an app sent to a chat, and when. People's ids become the tests' numbers."""
    people = [constant_of(each) for each in team.slack.people if each[2:].isdecimal()]
    ids = {written: str(each) for each in people for written in (native(each), str(team.id(each)))}
    for call in team.slack.calls:
        if call.method in ("chat.postMessage", "chat.update", "chat.postEphemeral"):
            words = blocks.words(json.loads(call.params.get("blocks", "[]")))
            text = f"{blocks.unescape(call.params.get('text', ''))}\n{words}"
            text = re.sub(r"(?:<@)?\b(U?\d+)\b>?", lambda match: ids.get(match[1], match[0]), text)
            yield team.chat.place_of(call.params["channel"]), text, call.time


def link_answers(team, answered):
    """Let each of Sol's messages reply to the one that it was sent in answer to, if that is in the same thread."""
    history = team.chat.history()
    by_ts = {each.posted.ts: each for each in history}
    for message in (each for each in history if each.bot):
        question = by_ts.get(answered.get(message.posted))
        is_there = question and message.posted.thread_ts == (question.posted.thread_ts or question.posted.ts)
        message.reply_to = question if is_there else None
