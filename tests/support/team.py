"""A made-up team, with Sol's real handlers between a simulated Telegram and a scripted provider.

Nothing runs in the background: a test acts, then calls `settle`.
"""

import json
import re
import threading
import time
from datetime import UTC, datetime

from botocore.exceptions import ClientError

from sol.aws import kinds
from sol.aws.http import http_event
from sol.aws.table import Key
from sol.channels.telegram.tokens import SECRET_HEADER, bot_id, webhook_secret
from sol.config.secrets import Secrets
from sol.config.settings import Config, Settings
from sol.conversation.transcript import Transcript
from sol.domain.ids import Conversation
from sol_cli.local.gateway import post_update
from sol_cli.local.stack import LocalStack
from sol_cli.simulator import Simulator
from sol_infra import topology
from tests.support import iam
from tests.support.provider import Calls, FakeProvider, Status

ANA, BO, CY, STRANGER = 501, 502, 503, 999
ROOM, FORUM, BASIC = -1001000000001, -1001000000002, -4001
TOKENS = {"sol": "7001:sol-token", "echo": "7002:echo-token"}
NOTHING_NEW = {"episode": "they talked", "facts": []}


class Killed(BaseException):
    """The process is gone: nothing can catch this, and no later call leaves."""


class Clock:
    def __init__(self):
        self.now = datetime(2026, 3, 2, 12, tzinfo=UTC).timestamp()
        self.tick = 0.0001

    def __call__(self):
        self.now += self.tick
        return self.now


def assert_registered(table, item):
    kind = kinds.kind_of(Key.of(item))
    assert kind, f"{item['pk']} is of no kind in sol.aws.kinds"
    assert (kind.table, kind.expires) == (table, "expires" in item), item


def stores_a_line(request):
    puts = (each.get("Put", {}) for each in request.get("TransactItems", ()))
    return any(each and each["Item"]["pk"]["S"].startswith("line#") for each in puts)


class Team:
    def __init__(self, folder, personas=("sol",), dialect="generic", secrets=None, first_id=1, **settings):
        self.folder = folder
        self.secrets = secrets or {}
        self.clock = Clock()
        self.chat = self.telegram = self._open_chat(first_id)
        """The chat service. Tests that run on every channel call it `chat`."""
        self.provider = FakeProvider(dialect)
        self.provider.always("small", lambda body: NOTHING_NEW if "response_format" in body else "a summary")
        self.provider.always("judge", {"label": "small_talk", "emoji": "👍"})
        self.tokens = {persona: TOKENS[persona] for persona in personas}
        self.wait_for_workflows = True
        self.settles_within = 60
        self.faults = []
        """Functions of (function, operation, parameters), called before each AWS call that a handler makes."""
        bots = [f"{persona}_bot" for persona in personas]
        for persona, token in self.tokens.items():
            self.telegram.add_bot(token, f"{persona}_bot", persona.title(), topics=True)
        for person, name in {ANA: "Ana", BO: "Bo", CY: "Cy", STRANGER: "Stranger"}.items():
            self.telegram.add_person(person, name)
        self.telegram.add_group(ROOM, "Team", members=[ANA, BO, CY], bots=bots)
        self.telegram.add_group(FORUM, "Forum", members=[ANA, BO], bots=bots, forum=True)
        self.telegram.add_group(BASIC, "Basic", members=[ANA, BO], bots=bots, kind="group")
        self.settings = {
            "telegram": {"api_url": self.telegram.url},
            "access": {"admins": [ANA], "users": [BO], "chats": [ROOM, FORUM, BASIC]},
            "providers": {"acme": {"base_url": self.provider.url}},
            "models": {"chat": ["acme/big"], "memory": ["acme/small"], "judge": ["acme/judge"]},
            # Nothing waits to share a model call, so that a script's answers come in a known order.
            "memory": {"recall_ms": 30_000, "facts_wait_minutes": 0},
            "speech": {"burst_seconds": 0},
            "personas": {persona: {} for persona in personas},
        }
        for table, keys in settings.items():
            self.settings[table] = self.settings.get(table, {}) | keys if isinstance(keys, dict) else keys
        self._undelivered = {persona: [] for persona in personas}
        self._delivering = threading.Lock()
        self._receiving = threading.RLock()
        self._in_hand = set()
        """The queue messages that a handler is working on."""
        self._start()

    def _open_chat(self, first_id):
        return Simulator(self.clock, first_id)

    def _open_stack(self):
        return LocalStack(self.folder, self.clock)

    def id(self, constant):
        """Sol's id for one of the people or groups above. On Telegram it is the constant itself."""
        return constant

    def topic_id(self, thread):
        return thread

    def account_ids(self):
        return [bot_id(token) for token in self.tokens.values()]

    def _start(self):
        self.stack = self._open_stack()
        self.calls = {name: iam.record(runtime.session) for name, runtime in self.stack.runtimes.items()}
        for name, runtime in self.stack.runtimes.items():
            runtime.session.events.register("before-parameter-build", self._interceptor(name))
        self.configure()

    def configure(self, **tables):
        for table, keys in tables.items():
            self.settings[table] = self.settings.get(table, {}) | keys
        access = {name: [*map(self.id, ids)] for name, ids in self.settings["access"].items()}
        config = Config(settings=Settings.model_validate(self.settings | {"access": access}))
        self.stack.configure(config, Secrets(self.tokens, {"acme": "acme-key"}, self.secrets))
        if tables:
            self.advance(31)

    def _interceptor(self, function):
        def intercept(params, model, **_):
            for fault in list(self.faults):
                fault(function, model.name, params)

        return intercept

    def _stop(self):
        stored = {table.name: self.stack.cloud.read_table(table.name) for table in topology.TABLES}
        self.stack.__exit__()
        for name, calls in self.calls.items():
            iam.assert_within_grants(name, calls, self.stack.runtimes[name].environment)
        for table, items in stored.items():
            for item in items:
                assert_registered(table, item)

    def close(self):
        self.telegram.close()
        self.provider.close()
        self._stop()
        assert not self.provider.refusals

    def restart(self):
        self._stop()
        self._start()
        self.stack.recover(self.account_ids(), lambda _: True)

    def break_aws(self, function, operation, times=1, code="InternalServerError", when=lambda _: True):
        left = [times]

        def fault(caller, called, params):
            if (caller, called) == (function, operation) and left[0] and when(params):
                left[0] -= 1
                raise ClientError({"Error": {"Code": code, "Message": "injected"}}, operation)

        self.faults.append(fault)

    def start_outage(self):
        """Make the chat model fail until it gets another standing answer, and let `settle` wait that long."""
        self.provider.always("big", Status(503))
        self.settles_within = 1000

    # What people do. `dm` and `say` wait for Sol; the simulator's own methods do not.

    def dm(self, person, text, persona="sol", **options):
        message = self.chat.dm(person, f"{persona}_bot", text, **options)
        self.settle()
        return message

    def say(self, person, chat, text, **options):
        message = self.chat.say(person, chat, text, **options)
        self.settle()
        return message

    # What Telegram and AWS do.

    def post(self, body, persona="sol", secret=None):
        """The webhook's status for a raw body or an update."""
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        headers = {SECRET_HEADER: webhook_secret(self.tokens["sol"]) if secret is None else secret}
        event = http_event("POST /telegram/{persona}", {"persona": persona}, headers, body)
        return self.stack.invoke("webhook", event)["statusCode"]

    def deliver(self):
        """Like Telegram, keep an update and those behind it until it gets a 200."""
        with self._delivering:
            for persona, updates in self._undelivered.items():
                updates += self.telegram.take_updates(f"{persona}_bot")
                while updates and post_update(self.stack, persona, self.tokens[persona], updates[0]):
                    updates.pop(0)

    def work(self):
        """Run every queued message that is due now."""
        while True:
            running = self.stack.cloud.executions_running()
            if self._run_one():
                continue
            if not (running and self.wait_for_workflows):
                return
            time.sleep(0.01)

    def meanwhile(self, *actions):
        """Do these things, and let other workers deal with each. Call it while a handler is waiting for the caller."""
        with self._receiving:
            waiting = set(self._in_hand)
        for action in actions:
            action()
            self.deliver()
            while True:
                with self._receiving:
                    others_are_busy = bool(self._in_hand - waiting)
                    due = self._receive()
                if due:
                    self._consume(*due)
                elif others_are_busy:
                    time.sleep(0.01)
                else:
                    break

    def _run_one(self):
        with self._receiving:
            due = self._receive()
        if due:
            self._consume(*due)
        return bool(due)

    def _receive(self):
        self.stack.cloud.fire_schedules(lambda _: True)
        for queue in topology.QUEUES:
            if self.stack.cloud.has_visible_message(queue.name) and (record := self.stack.receive(queue)):
                self._in_hand.add(record["receiptHandle"])
                return queue, record
        return None

    def _consume(self, queue, record):
        try:
            self.stack.consume(queue, record)
        finally:
            with self._receiving:
                self._in_hand.discard(record["receiptHandle"])

    def advance(self, seconds):
        self.clock.now += seconds
        self.stack.cloud.pass_time(seconds)

    def settle(self, within=None):
        """Let time pass until nothing is left to do."""
        within = self.settles_within if within is None else within
        ends, waiting_for_us = self.clock.now + within, set(self._in_hand)
        while True:
            self.deliver()
            self.work()
            if self._in_hand - waiting_for_us:
                time.sleep(0.01)
                continue
            queued = any(self.stack.cloud.queue_length(queue.name) for queue in topology.QUEUES)
            if not queued and not any(self._undelivered.values()):
                return
            assert self.clock.now < ends, f"still busy after {within} s"
            self.advance(max(1, within // 100))

    # What there is to see.

    def replies(self, chat=None):
        return [message.text for message in self.chat.sent(chat)]

    def replies_without_ids(self, chat=None):
        """As `replies`, but each receipt ends before its id for /undo."""
        return [re.sub(r"(?m)^(↳ .*) · /undo \w{6}$", r"\1", text) for text in self.replies(chat)]

    def sends(self):
        return [call for call in self.telegram.calls if call.method == "sendMessage"]

    def prompts(self, model="big"):
        """Each request to a model, as one text."""
        return ["\n".join(str(each.get("content")) for each in body["messages"]) for body in self.provider.asked(model)]

    def transcript(self, room, topic=0, persona="sol"):
        conversation = Conversation(self.id(room), self.topic_id(topic), persona if room > 0 else "")
        return list(Transcript(self.stack.operator.table("archive")).newest_first(conversation))[::-1]

    def stored(self, table):
        """A whole table as text, to look for words in."""
        return repr(self.stack.cloud.read_table(table))

    @property
    def dead_letters(self):
        return self.stack.backlog("turns-dead")

    def ask(self, person, text, chat=None, **options):
        """Ask Sol, and return every request to any model that followed, as one text."""
        before = len(self.provider.requests)
        if chat:
            self.say(person, chat, f"@sol_bot {text}", **options)
        else:
            self.dm(person, text, **options)
        return json.dumps(self.provider.requests[before:], ensure_ascii=False)

    def command(self, person, text, chat=None, **options):
        """Sol's last message after a command."""
        if chat:
            self.say(person, chat, text, **options)
        else:
            self.dm(person, text, **options)
        return self.replies(chat or person)[-1]

    def erase(self, person):
        self.dm(person, "/erase")
        assert self.command(person, "/erase confirm").startswith("erased")

    def learn(self, *facts, episode="they talked"):
        """Script the next reflection. Each fact is a text, or a dict of the fields that differ."""
        plain = {"message": 1, "category": "preference", "replaces": []}
        findings = [plain | ({"text": fact} if isinstance(fact, str) else fact) for fact in facts]
        self.provider.script("small", {"episode": episode, "facts": findings})

    def call(self, person, name, arguments, chat=None, words=""):
        """Have the model make one tool call for someone, and return the result that it got. They add `words`."""
        self.advance(11)
        self.provider.script("big", Calls((name, arguments)))
        self.ask(person, f"please use {name} {words}".rstrip(), chat)
        return self.results()[-1]

    def press(self, person, label="Approve"):
        """Press a button on the last message that has it. If none has any more, a slow client still shows the last."""
        rows = (
            (m, b)
            for m in reversed(self.telegram.sent())
            if m.reply_markup
            for row in m.reply_markup["inline_keyboard"]
            for b in row
        )
        message, button = next(((m, b) for m, b in rows if b["text"] == label), None) or self._pressed
        self._pressed = message, button
        self.telegram.press(person, message, button["callback_data"])
        self.settle()

    def results(self, model="big"):
        """The tool results in the last request."""
        return [each["content"] for each in self.provider.asked(model)[-1]["messages"] if each["role"] == "tool"]

    def shown(self):
        """The tools in the last request, by their names."""
        return {each["function"]["name"]: each["function"] for each in self.provider.asked("big")[-1].get("tools", ())}

    def offered(self):
        """The names of the tools that the last request shows, or says can be had."""
        tools = self.shown()
        on_demand = tools.pop("more_tools", {"description": ""})["description"].partition(": ")[2]
        return {*tools, *re.findall(r"\w+", on_demand)}
