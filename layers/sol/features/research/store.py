"""Tasks in the work table. A task is a tree of agents. Its text stays in the table, and the workflow sees only ids."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Annotated, Literal

from boto3.dynamodb.conditions import Attr
from pydantic import BaseModel, Field

from sol.agent.permits import Permits
from sol.aws import keys, kinds
from sol.aws.runtime import Workflow
from sol.aws.table import ConditionFailed, Item, Key, WorkTable
from sol.aws.telemetry import correlation
from sol.conversation.erasures import Moment
from sol.conversation.permit import Permit
from sol.conversation.wording import texts_in
from sol.domain.clock import DAY, Clock
from sol.domain.events import Event
from sol.domain.ids import Conversation, Destination
from sol.domain.messages import MessageRef, Speaker
from sol.inbox.claim import MAX_ATTEMPTS
from sol.inbox.inbox import Inbox, InboxRef
from sol.inbox.steps import StepLog

MAX_WIDTH = 25
MAX_DEPTH = 4
KEEP_SECONDS = 2 * DAY

Ending = Literal["done", "cancelled", "out of budget", "out of time", "broken", "out of date"]
AgentState = Literal["ready", "waiting", "done", "failed"]


_REMOTE = "remote:"


@dataclass(frozen=True)
class TaskUpdate(Event):
    """A research task or a hand-off has made progress or, with `final`, has ended."""

    tree: str
    """The task's id."""
    to: Destination
    final: bool = False
    kind: Literal["task"] = "task"


class RemoteTask(BaseModel):
    """A task at an outside agent."""

    agent: str
    id: str
    context: str


class Task(BaseModel):
    id: str
    conversation: str
    to: Destination
    """Where its status and its conclusion go."""
    bot_id: int
    """The account of the persona that started it."""
    asker: Speaker
    kind: Literal["research", "hand-off"]
    deadline: float
    rooms: list[int] = []
    """The rooms that it may draw on. Its agents' instructions and findings may hold text from any of them."""
    read_at: float = 0
    """The erasures' mark from before the turn that started it read its prompt."""
    started_at: float | None = None
    after_outside_text: bool = False
    """That turn had read outside text, which may have shaped what the agents are asked."""
    sources: list[Key] = []
    """The lines that asked for it."""
    addresses: list[str] = []
    """Those in the agents' tasks that the turn could have opened itself."""
    unattended: str | None = None
    """The name of its origin, if no person started it."""
    ending: Ending | None = None
    remotes: dict[str, RemoteTask] = Field({}, exclude=True)
    """Its unfinished tasks at outside agents, by path. They outlast its agents' text, so that they can be cancelled."""

    @property
    def start(self) -> Moment:
        return Moment(self.started_at or self.read_at, self.read_at)

    def permit(self, permits: Permits) -> Permit:
        permit = permits.for_background_work(self.place, self.start, [self.place.room, *self.rooms])
        permit.act_for([self.asker.id, self.place.room if self.place.private else None])
        return permit

    @property
    def person(self) -> int | None:
        """The person for whom its tools act."""
        return self.asker.id if self.asker.is_person else None

    @property
    def key(self) -> Key:
        return keys.task(self.conversation, self.id)

    @property
    def name(self) -> str:
        """The name of its workflow execution. A name is taken for 90 days, so a replayed turn needs a new one."""
        return f"{self.id}-{int(self.deadline)}"

    @property
    def place(self) -> Conversation:
        return Conversation.from_key(self.conversation)

    @property
    def expires(self) -> int:
        return int(self.deadline + KEEP_SECONDS)


class Agent(BaseModel):
    path: str
    """Its ancestors' names and its own, joined by dots."""
    task: str
    """What it was asked to do."""
    persona: str | None = None
    """The teammate that it was delegated to."""
    outside: str | None = None
    """The outside agent that it was delegated to."""
    tools_of: str | None = None
    """The persona whose tools it has: that teammate, or else whoever started it."""
    hops: int = 0
    state: AgentState = "ready"
    result: str = ""
    attempts: int = 0
    capped: bool = False
    """It failed for lack of budget."""

    @property
    def depth(self) -> int:
        return self.path.count(".") + 1

    @property
    def over(self) -> bool:
        return self.state in ("done", "failed")


class TooManyAgents(Exception):
    """The task's limit on agents would be passed. The argument is how many more it may have."""


@dataclass(frozen=True)
class TaskStore:
    work: WorkTable
    inbox: Inbox
    workflow: Annotated[Workflow, "task"]
    clock: Clock

    def create(self, task: Task, agents: Sequence[Agent], max_agents: int, question: str = "") -> None:
        """Create the task and its first agents, and start its workflow. Calling it twice creates them once.

        `question` is what the turn that starts it was answering.
        """
        fields = {"tree": task.model_dump_json(), "person": task.asker.id, "size": 0, "expires": task.expires}
        self.work.update(task.key, defaults=fields)
        self._put(task, keys.task_question(task.id), {"value": question, "expires": task.expires})
        self.add_agents(task, "root", agents, max_agents)
        self.start(task.key)

    def start(self, key: Key) -> None:
        if task := self.get(key):
            self.workflow.start(task.name, {"tree": key._asdict() | correlation()})

    def add_agents(self, task: Task, call: str, agents: Sequence[Agent], max_agents: int) -> None:
        """Add all of the agents, or none if they would pass `max_agents`. The same `call` is counted once."""
        fits = Attr("size").lte(max_agents - len(agents)) & ~Attr("calls").contains(call)
        try:
            self.work.update(task.key, add={"size": len(agents), "calls": {call}}, when=fits)
        except ConditionFailed as refused:
            if call not in refused.item.get("calls", ()):
                raise TooManyAgents(max(0, max_agents - refused.item.get("size", max_agents))) from None
        known = {agent.path for agent in self.agents(task)}
        new = [agent for agent in agents if agent.path not in known]
        self.work.write_many({keys.agent(task.id, agent.path): _fields(task, agent) for agent in new})

    def get(self, key: Key) -> Task | None:
        return _task(item) if (item := self.work.get(key)) else None

    def question(self, task: Task) -> str:
        return str((self.work.get(keys.task_question(task.id)) or {}).get("value", ""))

    def of(self, conversation: Conversation) -> list[Task]:
        """All tasks of a conversation that have not been concluded yet."""
        return [_task(item) for item in self.work.query(kinds.TASK.partition(conversation.key))]

    def running(self, conversation: Conversation) -> list[Task]:
        return [task for task in self.of(conversation) if not task.ending and self.clock() < task.deadline]

    def agents(self, task: Task, prefix: str = "") -> list[Agent]:
        items = self.work.query(kinds.AGENT.partition(task.id), prefix=prefix)
        return [Agent.model_validate_json(item["agent"]) for item in items]

    def save(self, task: Task, agent: Agent) -> None:
        self._put(task, keys.agent(task.id, agent.path), _fields(task, agent))

    def steps(self, task: Task, agent: Agent) -> StepLog:
        """An agent's steps. They need no lease, because the workflow runs an agent in one place at a time."""

        def save(steps: Mapping[str, str]) -> None:
            for name, value in steps.items():
                self._put(task, keys.agent_step(task.id, agent.path, name), {"value": value, "expires": task.expires})

        start = keys.agent_step(task.id, agent.path)
        items = self.work.query(start.pk, prefix=start.sk)
        stored = {item["sk"].removeprefix(start.sk): item["value"] for item in items}
        return StepLog(f"{task.id}#{agent.path}", stored, save, last_attempt=agent.attempts >= MAX_ATTEMPTS)

    def count_runs(self, task: Task, more: int) -> int:
        return int(self.work.update(task.key, add={"runs": more}, when=Attr("pk").exists())["runs"])

    def end(self, task: Task, ending: Ending) -> None:
        """Record how the task ended, unless it has ended already."""
        with suppress(ConditionFailed):
            self.work.update(task.key, defaults={"ending": ending}, when=Attr("pk").exists())

    def stop(self, task: Task) -> None:
        """End a task on request. Outside agents are told now, by its report, and not only after the next poll."""
        self.end(task, "cancelled")
        if task.remotes:
            self.notify(task, "end", TaskUpdate(task.id, task.to, final=True))

    def note_remote(self, task: Task, path: str, remote: RemoteTask | None) -> bool:
        """Store or remove an agent's task at an outside agent. Returns False if the task has ended."""
        running = Attr("pk").exists() & Attr("ending").not_exists()
        try:
            self.work.update(task.key, {_REMOTE + path: remote and remote.model_dump_json()}, when=running)
        except ConditionFailed:
            return False
        return True

    def cancel(self, task: Task, ending: Ending = "cancelled") -> None:
        """Set the task's ending, replacing any earlier one, and delete its agents' text. No conclusion is written."""
        with suppress(ConditionFailed):
            self.work.update(task.key, {"ending": ending, "emptied": True}, when=Attr("pk").exists())
        self.work.write_many(deletes=self._agent_keys(task))

    def notify(self, task: Task, name: str, event: Event) -> None:
        """Put an event into the inbox of the task's conversation, once for each `name`."""
        self.inbox.accept(InboxRef(task.place, f"{task.bot_id}.task{task.name}{name}#0"), event)

    def status_message(self, task: Task) -> tuple[MessageRef, str] | None:
        """The chat message that shows the task's progress, and its text."""
        status = (self.work.get(task.key) or {}).get("status")
        return (MessageRef(**status["copy"]), status["text"]) if status else None

    def save_status_message(self, task: Task, ref: MessageRef, text: str) -> None:
        self.work.update(task.key, {"status": {"copy": asdict(ref), "text": text}}, when=Attr("pk").exists())

    def delete(self, task: Task) -> None:
        self.cancel(task, task.ending or "cancelled")
        self.work.delete(task.key)

    def texts(self, task: Task) -> Iterator[str]:
        """All that its agents were asked, and have read and written."""
        yield from (f"{agent.task} {agent.result}" for agent in self.agents(task))
        for item in self.work.query(kinds.AGENT_STEPS.partition(task.id)):
            is_question = Key.of(item) == keys.task_question(task.id)
            yield item["value"] if is_question else texts_in(json.loads(item["value"]))

    def _put(self, task: Task, key: Key, fields: Item) -> None:
        """An agent that is still running when its task is cancelled or deleted must leave no text behind."""
        is_open = self.work.checking(task.key, Attr("pk").exists() & Attr("emptied").not_exists())
        with suppress(ConditionFailed):
            self.work.transact([self.work.putting(key, fields), is_open])

    def _agent_keys(self, task: Task) -> list[Key]:
        partitions = (kind.partition(task.id) for kind in (kinds.AGENT, kinds.AGENT_STEPS))
        return [Key.of(item) for partition in partitions for item in self.work.query(partition)]


def _fields(task: Task, agent: Agent) -> Item:
    return {"agent": agent.model_dump_json(), "expires": task.expires}


def _task(item: Item) -> Task:
    stored = {name.removeprefix(_REMOTE): value for name, value in item.items() if name.startswith(_REMOTE)}
    remotes = {path: RemoteTask.model_validate_json(value) for path, value in stored.items()}
    return Task.model_validate_json(item["tree"]).model_copy(update={"ending": item.get("ending"), "remotes": remotes})
