"""/tasks, and what /stop, /remove and /undo do to a task."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sol.aws import kinds
from sol.channels.router import ChannelRouter
from sol.commands.call import CommandCall
from sol.commands.offboarding import BackgroundWork
from sol.commands.undo import Undo, UndoHandler
from sol.conversation.directory import Directory
from sol.conversation.wording import excerpt
from sol.domain.clock import MINUTE
from sol.domain.ids import Conversation
from sol.features.research.reports import progress
from sol.features.research.store import Task, TaskStore


@dataclass(frozen=True)
class RunningTasks(BackgroundWork):
    store: TaskStore
    directory: Directory
    channels: ChannelRouter

    def seen_from(self, here: Conversation) -> list[Task]:
        """The tasks of a conversation and of the threads under its messages, where those that it started run."""
        places = {here}
        if not here.topic and self.channels.of(here.room).topics_are_messages:
            entries = (each for each in self.directory.current(here.room) if not each.quiet_since)
            places |= {each.conversation for each in entries if each.conversation.persona == here.persona}
        return [task for place in sorted(places, key=lambda each: each.key) for task in self.store.running(place)]

    def end_for(self, person: int) -> Mapping[str, int]:
        conversations = (entry.conversation for entry in self.directory.current())
        places = (each for each in conversations if not each.private or each.room == person)
        theirs = [task for place in places for task in self.store.running(place) if task.asker.id == person]
        for task in theirs:
            self.store.end(task, "cancelled")
        return {"task": len(theirs)}

    def stop_in(self, conversation: Conversation) -> Sequence[str]:
        for task in (running := self.seen_from(conversation)):
            self.store.stop(task)
        return [task.kind for task in running]


async def tasks(call: CommandCall, running: RunningTasks) -> str:
    """List the research and hand-offs that are running here"""
    rows = []
    for task in running.seen_from(call.conversation):
        agents = running.store.agents(task)
        about = excerpt(agents[0].task, "", 60) if agents else ""
        others = " and more" if len(agents) > 1 else ""
        minutes = math.ceil((task.deadline - call.now) / MINUTE)
        state = f"{progress(task, agents)} at most {minutes} more minutes."
        others += "".join(f", with {name}" for name in sorted({each.agent for each in task.remotes.values()}))
        rows.append(f'- "{about}"{others}, for {task.asker.name}. {state}')
    return "\n".join([*rows, "", "/stop cancels."]) if rows else "nothing is running here."


@dataclass(frozen=True)
class TaskUndo(UndoHandler):
    kind = kinds.TASK

    store: TaskStore

    def matters(self, undo: Undo) -> bool:
        return not undo.change.before

    def has_moved_on(self, undo: Undo) -> bool:
        return not undo.now or undo.now.get("ending", "cancelled") != "cancelled"

    def put_back(self, undo: Undo) -> None:
        if task := self.store.get(undo.change.key):
            self.store.stop(task)
