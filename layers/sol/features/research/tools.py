"""`research` and `delegate`. In a turn they start a task, and in an agent they add agents to its task."""

import asyncio
import re
import threading
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, cast

from pydantic import BaseModel, Field

from sol.aws.errors import StorageError
from sol.channels.router import ChannelRouter
from sol.config.a2a import AgentSettings
from sol.conversation.directory import Directory
from sol.domain.clock import MINUTE
from sol.domain.ids import Destination
from sol.features.research.outside import OutsideWorkers
from sol.features.research.reports import findings
from sol.features.research.store import MAX_DEPTH, MAX_WIDTH, Agent, Task, TaskStore, TooManyAgents
from sol.models.messages import shorten
from sol.tools.leaving import check_what_leaves
from sol.tools.offering import mentions
from sol.tools.tool import Context, NeedsApproval, Result, Suspended, ToolError, always, tool

QUESTION_TOKENS = 3000
FINDINGS_TOKENS = 20_000
FINDINGS_CHARS = 4 * FINDINGS_TOKENS

_COUNTING = threading.Lock()
"""A reply's calls run at once, and would all pass the limit together."""

_URL = re.compile(r"https?://\S*[^\s.,;:!?)\]\"'>]")
TaskText = Annotated[str, Field(min_length=1, max_length=4000)]


class Research(BaseModel):
    tasks: list[TaskText] = Field(min_length=1, max_length=MAX_WIDTH, description="Each must stand alone")


class Delegation(BaseModel):
    persona: str
    task: TaskText = Field(description="It must stand alone")
    is_answer: bool = Field(False, description="The text answers a question that this outside agent has asked")


def _running(context: Context) -> tuple[Task, Agent] | None:
    """The agent that makes this call, and its task. None in a turn."""
    return cast(tuple[Task, Agent] | None, context.agent)


def _may_deepen(context: Context) -> bool:
    if running := _running(context):
        return running[1].depth < MAX_DEPTH
    # The turn that concludes an outsider's task starts no other, since nobody would be there to stop the chain.
    return context.origin.by_message or not context.origin.is_outsider


def _is_a_big_question(context: Context) -> bool:
    return context.origin.unattended or mentions("research investigate agents parallel thorough compare dig")(context)


def _may_hand_off(context: Context) -> bool:
    has_others = len(context.settings.personas) > 1 or bool(_outside_agents(context))
    return _may_deepen(context) and has_others and context.hops < context.speech.max_hops


def _outside_agents(context: Context) -> dict[str, AgentSettings]:
    """Without a person to approve a task, only those that need no approval."""
    agents = context.settings.a2a.agents
    return {name: each for name, each in agents.items() if context.principal or not each.approval}


async def _outside_agents_in_words(context: Context, workers: OutsideWorkers) -> str:
    if not (agents := _outside_agents(context)):
        return ""
    about = await workers.describe(agents)
    listed = "; ".join(f"{name} ({text})" if text else name for name, text in about.items())
    return (
        f"`persona` may also be one of these outside agents: {listed}. The task's text then leaves the team, so give "
        "only what it needs. If one has asked a question, pass on the asker's answer with `is_answer`."
    )


@tool(
    when=_may_deepen,
    result_chars=FINDINGS_CHARS,
    unattended=("hook", "caller"),
    shown=_is_a_big_question,
    author="sol",
    asked=always,
    action="start this research",
)
async def research(
    context: Context, arguments: Research, store: TaskStore, channels: ChannelRouter, directory: Directory
) -> Result:
    """Have agents work on several tasks in parallel, for a question too big for a few calls. They do not see this
    conversation. Their findings come back to you."""
    _confirm_task(context)
    return await asyncio.to_thread(_start_agents, context, store, channels, directory, arguments.tasks, None)


@tool(
    when=_may_hand_off,
    unattended=("caller",),
    details=_outside_agents_in_words,
    shown_as_text="task",
    author="sol",
    asked=always,
    action="hand this task over",
)
async def delegate(
    context: Context,
    arguments: Delegation,
    store: TaskStore,
    channels: ChannelRouter,
    directory: Directory,
    workers: OutsideWorkers,
) -> Result:
    """Hand a task to a teammate, who does not see this conversation. The result comes back to you."""
    outside = _outside_agents(context)
    others = [name for name in (*context.settings.personas, *outside) if name != context.persona]
    if (name := arguments.persona.lower().replace(" ", "_")) not in others:
        raise ToolError(f"there is no such teammate; choose one of: {', '.join(others)}")
    if name in outside and outside[name].approval and not context.approved:
        raise NeedsApproval(f"this text leaves the team, for the outside agent `{name}`.")
    if name in outside:
        check_what_leaves(context, arguments.task, (), f"the outside agent `{name}`")
    _confirm_task(context)
    if name in outside and arguments.is_answer:
        if not await asyncio.to_thread(workers.pass_on_answer, context, name, arguments.task):
            raise ToolError("it is not waiting for an answer from this asker here")
        return Result("passed on as the answer to its question. The result reaches you later.", f"answered {name}")
    return await asyncio.to_thread(_start_agents, context, store, channels, directory, [arguments.task], name)


def _confirm_task(context: Context) -> None:
    """A task costs money, and its findings are kept. The config has allowed that for work that is for nobody."""
    if not (context.agent or context.origin.unattended):
        context.confirm("")


def _start_agents(
    context: Context,
    store: TaskStore,
    channels: ChannelRouter,
    directory: Directory,
    texts: Sequence[str],
    teammate: str | None,
) -> Result:
    settings, running = context.settings.tasks, _running(context)
    prefix = f"{running[1].path}.{context.call_id[:6]}-" if running else ""
    persona, outside = (None, teammate) if teammate in context.settings.a2a.agents else (teammate, None)
    hops, tools_of = context.hops + (1 if teammate else 0), persona or context.persona
    agents = [
        Agent(path=f"{prefix}{n:02d}", task=text, persona=persona, outside=outside, tools_of=tools_of, hops=hops)
        for n, text in enumerate(texts)
    ]
    if running:
        return _await_children(store, running[0], prefix, agents, settings.max_agents)

    if len(texts) > settings.max_agents:
        raise ToolError(f"at most {settings.max_agents} agents are allowed")
    place = replace(context.conversation, topic=context.reply_topic or context.conversation.topic)
    if place != context.conversation:  # Erasure and /remove find tasks through the directory.
        directory.register(place, "")
    task = Task(
        id=context.call_id,
        conversation=place.key,
        to=Destination(context.persona, context.chat_id, place.topic),
        bot_id=channels.of(context.chat_id).account_id(context.persona) or 0,
        asker=context.asker,
        rooms=sorted(context.audience.rooms),
        read_at=context.read_at,
        started_at=context.now.timestamp(),
        after_outside_text=context.exposure.has_outside_text,
        addresses=[url for url in _URL.findall(" ".join(texts)) if context.approved or context.exposure.may_open(url)],
        sources=list(context.exposure.request),
        unattended=context.origin.name or None,
        kind="hand-off" if teammate else "research",
        deadline=context.now.timestamp() + (settings.handoff_minutes if teammate else settings.minutes) * MINUTE,
    )
    with _COUNTING:
        if sum(each.id != task.id for each in store.running(task.place)) >= settings.per_conversation:
            raise ToolError("too many tasks are running here already; /tasks lists them")
        try:
            store.create(task, agents, settings.max_agents, shorten(context.question, QUESTION_TOKENS))
        except StorageError:
            # Without a workflow to end it, it would be listed as running. If one did start, it finds nothing to do.
            store.delete(task)
            raise
    action = f"handed a task to {teammate}" if teammate else f"started research on {len(texts)} tasks"
    meanwhile = "you need say nothing" if context.origin.is_event else "only say that it is under way"
    return Result(f"started. The results reach you in a later turn: for now, {meanwhile}.", action)


def _await_children(store: TaskStore, task: Task, prefix: str, agents: Sequence[Agent], max_agents: int) -> Result:
    """Add the agents and suspend the caller. The same call runs again when they have ended, so no Lambda waits."""
    try:
        store.add_agents(task, prefix, agents, max_agents)
    except TooManyAgents as room:
        raise ToolError(f"only {room} more agents are allowed in this task; do the rest yourself") from None
    children = [each for each in store.agents(task, prefix) if each.depth == agents[0].depth]
    if not all(each.over for each in children):
        raise Suspended
    return Result(findings(children, FINDINGS_TOKENS), author="relay")
