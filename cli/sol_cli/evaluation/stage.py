"""Plays one case: a made-up team on a simulated Telegram, with the real handlers in a scratch data folder."""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from sol.app.instance import Instance
from sol.aws.runtime import LambdaEvent
from sol.budget.ledger import Ledger
from sol.config.secrets import Secrets
from sol.config.settings import Config, Settings
from sol.conversation.group_state import GroupStates
from sol.domain.clock import DAY, HOUR, MINUTE
from sol.domain.ids import Conversation
from sol.domain.messages import Speaker
from sol.features.research.store import TaskStore
from sol.memory.waiting import WaitingExchanges
from sol.models.metering import ModelCall
from sol_cli.evaluation import stored
from sol_cli.evaluation.case import Case, Item, Utterance
from sol_cli.evaluation.grading import Outcome
from sol_cli.local.gateway import post_update
from sol_cli.local.stack import LocalStack
from sol_cli.simulator import Simulator
from sol_cli.simulator.model import Message
from sol_cli.workspace import Workspace
from sol_infra import topology

START = datetime(2026, 3, 3, 10, tzinfo=stored.ZONE).timestamp()
"""Every case is played on this Tuesday, so that it can expect dates."""
TEAM, OFFICE = -1001000000001, -1001000000002
PERSONA, BOT, TOKEN = "sol", "sol_bot", "7001:simulated"
FIRST_PERSON = 501
RETRY_SECONDS = {"turns": 5 * MINUTE, "memory": 5}
"""How long retries are waited for, on the case's own clock. A turn is then given up, and a job has had a second try."""


class Stage:
    """The clock stands still unless it is moved, so a slow model meets the same times as a fast one."""

    def __init__(self, workspace: Workspace, case: Case, folder: Path, closing: ExitStack) -> None:
        self.calls: list[ModelCall] = []
        self._now = START - DAY
        self._case = case
        self._workspace = workspace
        names = [*(each.speaker for each in case.utterances), *(each.person for each in case.given if each.person)]
        self._people = {name: FIRST_PERSON + number for number, name in enumerate(dict.fromkeys(names))}
        self._asker = case.say[-1].speaker
        self._chat = Conversation(self._people[self._asker], 0, PERSONA) if case.private else Conversation(TEAM)
        self._telegram = closing.enter_context(Simulator(self._clock))
        self._telegram.add_bot(TOKEN, BOT, "Sol")
        for name, person in self._people.items():
            self._telegram.add_person(person, name)
            self._telegram.add_dm(person, BOT)
        for group, title in {TEAM: "Team", OFFICE: "Office"}.items():
            self._telegram.add_group(group, title, members=self._people.values(), bots=[BOT])
        self._stack = closing.enter_context(LocalStack(folder, self._clock))
        closing.push(self._stack.operator.closing)
        for runtime in self._stack.runtimes.values():
            runtime.on_model_call = self.calls.append
        self._stack.cloud.invoke_function = self._invoke_without_agents
        self._researched = False
        self._is_watching = any(each.kind == "watch" for each in case.given)
        self._configure(judging=False)
        self._sol = Instance(self._stack.operator).app()

    def play(self) -> Outcome:
        self._set_scene()
        before = self._stored()
        *first, last = self._case.say
        for utterance in first:
            self._say(utterance, self._chat.room)
        seen = len(self._telegram.sent())
        message = self._say(last, self._chat.room)
        if self._case.approve:
            self._approve()
        if self._case.role == "facts":
            self._work("memory")
            self._sol.get(WaitingExchanges).hurry([self._chat.room])
        for _ in self._case.say:  # Each round settles at least one of the lines that wait for the judge.
            if not self._sol.get(GroupStates).get(self._chat).waiting:
                break
            self._pass(Settings().speech.burst_seconds)
            self._work("memory")
            self._work("turns")
        if self._case.role == "record":
            self._pass(3 * HOUR)
            self._stack.invoke("reset", {"timer": "resets"})
        if self._case.role in ("record", "facts") or self._is_watching:
            self._work("memory")
            self._work("turns")
        after, sent = self._stored(), self._telegram.sent()[seen:]
        return Outcome(
            messages=[_with_links(each) for each in sent if each.text],
            reactions=list(message.reactions.values()),
            added=[*_without(after, before), *filter(None, map(self._posted, sent))],
            removed=_without(before, after),
            gave_up=bool(self._stack.backlog("turns-dead")),
        )

    def spent(self) -> int:
        """In millionths of a dollar. The scene's day counts too."""
        now, micros = self._now, 0
        for self._now in (START - DAY, START):
            micros += self._sol.get(Ledger).today().total
        self._now = now
        return micros

    def _set_scene(self) -> None:
        case = self._case
        for utterance in case.earlier:
            self._pass(4 * MINUTE)
            self._say(utterance, OFFICE)
        for number, item in enumerate(case.given):
            name = item.person or self._asker
            stored.put(self._sol, item, number, Speaker(name, self._people[name]), self._chat, TEAM, int(self._now))
        self._pass(START - self._now - 20 * len(case.talk))
        for utterance in case.talk:
            self._say(utterance, TEAM)
        self._work("memory")
        self._configure(judging=case.role == "judge" and not self._is_watching)

    def _configure(self, *, judging: bool) -> None:
        """Only the models and what shapes their prompts are the team's, so no case reaches a real chat or service."""
        theirs = self._workspace.config.settings
        persona = next(iter(theirs.personas.values()))
        settings = Settings.model_validate(
            theirs.model_dump(include={"providers", "models", "budget"})
            | {
                "timezone": stored.ZONE.key,
                "telegram": {"api_url": self._telegram.url},
                "access": {"chats": [TEAM, OFFICE], "open_chats": [OFFICE]},
                "personas": {PERSONA: {"models": persona.models}},
                "follow_up": {"nudges": False},
                "speech": {} if judging else {"answer_above": 1, "react_above": 1},
                "memory": {"recall_chars": theirs.memory.recall_chars, "recall_ms": 30_000, "daily_reset": False},
            }
        )
        self._stack.configure(
            Config(settings=settings), Secrets({PERSONA: TOKEN}, self._workspace.secrets.api_keys, {})
        )
        self._stack.retire_instances()

    def _say(self, utterance: Utterance, chat: int) -> Message:
        person, text = self._people[utterance.speaker], utterance.text.replace("@sol ", f"@{BOT} ")
        options: dict[str, Any] = {}
        if utterance.forwarded:
            options["forward_origin"] = {"type": "hidden_user", "sender_user_name": "Someone", "date": int(self._now)}
        if utterance.reply:
            options["reply_to"] = next(reversed(self._telegram.history(chat)), None)
        if name := utterance.file:
            options |= {"document": self._telegram.document(name, self._case.files[name].encode()), "caption": text}
        words = None if utterance.file else text
        if chat > 0:
            message = self._telegram.dm(person, BOT, words, **options)
        else:
            message = self._telegram.say(person, chat, words, **options)
        self._deliver()
        self._pass(20)
        return message

    def _approve(self) -> None:
        for message in self._telegram.sent():
            if message.reply_markup:
                button = message.reply_markup["inline_keyboard"][0][0]
                self._telegram.press(self._people[self._asker], message, button["callback_data"])
        self._deliver()

    def _deliver(self) -> None:
        for update in self._telegram.take_updates(BOT):
            post_update(self._stack, PERSONA, TOKEN, update)
        self._work("turns")

    def _work(self, name: str) -> None:
        """Run a queue until it is empty and no workflow could add to it."""
        queue, cloud = next(each for each in topology.QUEUES if each.name == name), self._stack.cloud
        ends = self._now + RETRY_SECONDS[name]
        while True:
            running = cloud.executions_running()
            if record := self._stack.receive(queue):
                self._stack.consume(queue, record)
            elif running:
                time.sleep(0.05)
            elif cloud.queue_length(name) and self._now < ends:
                self._pass(2)
            else:
                return

    def _invoke_without_agents(self, function: str, event: LambdaEvent) -> dict[str, Any]:
        """Cancel research as it starts. Its agents would cost more than all other cases together."""
        if function == "agent":
            self._researched = True
            for task in self._stack.stores.get(TaskStore).running(self._chat):
                self._stack.stores.get(TaskStore).cancel(task)
        return self._stack.invoke(function, event)

    def _stored(self) -> list[Item]:
        people = {person: name for name, person in self._people.items()}
        found = list(stored.read(self._sol, self._chat, [TEAM, OFFICE], people, self._now))
        return [*found, Item(kind="research")] if self._researched else found

    def _posted(self, message: Message) -> Item | None:
        if poll := message.extra.get("poll"):
            text = " | ".join([poll["question"], *(each["text"] for each in poll["options"])])
            return Item.model_construct(kind="poll", text=text)
        if document := message.extra.get("document"):
            content = (self._telegram.file_of(message) or b"").decode(errors="replace")
            return Item.model_construct(kind="file", text=f"{document['file_name']}: {content[:2000]}")
        return Item(kind="picture") if "photo" in message.extra else None

    def _clock(self) -> float:
        self._now += 0.0001  # Keys that hold a time must differ.
        return self._now

    def _pass(self, seconds: float) -> None:
        self._now += seconds
        self._stack.cloud.pass_time(seconds)


@contextmanager
def staged(workspace: Workspace, case: Case) -> Iterator[Stage]:
    with TemporaryDirectory(prefix="sol-eval-", ignore_cleanup_errors=True) as folder, ExitStack() as closing:
        yield Stage(replace(workspace, folder=Path(folder)), case, Path(folder), closing)


def _with_links(message: Message) -> str:
    return " ".join([message.text or "", *(f"<{each['url']}>" for each in message.entities if "url" in each)])


def _without(items: Sequence[Item], others: Sequence[Item]) -> list[Item]:
    left = list(items)
    for item in others:
        if item in left:
            left.remove(item)
    return left
