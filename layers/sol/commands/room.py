"""The commands about a conversation: /quiet, /stop, /why, /status, /new and /compact."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import islice
from zoneinfo import ZoneInfo

from sol.aws import keys
from sol.aws.table import ArchiveTable
from sol.channels.router import ChannelRouter
from sol.commands.call import CommandCall
from sol.commands.offboarding import BackgroundWork
from sol.config.settings import LONGEST_QUIET, Settings
from sol.conversation.directory import Directory
from sol.conversation.group_state import GroupStates
from sol.conversation.stops import Stops
from sol.conversation.threads import Threads
from sol.conversation.transcript import Transcript
from sol.conversation.wording import format_time
from sol.domain.clock import MINUTE
from sol.memory.compaction_requests import CompactionRequest, Compactions
from sol.memory.source import labels
from sol.memory.window import Sizes, cost
from sol.models.catalog import Catalog
from sol.turn.trace import Traces
from sol.turn.types import Effort
from sol.wiring.feature import Features

SHOWN_ITEMS = 12
COUNTED_LINES = 5000


async def quiet(call: CommandCall, groups: GroupStates, settings: Settings) -> str:
    """Speak only when @mentioned, for a while; "off" ends it"""
    if call.conversation.private:
        return "in private i only speak when you do."
    room, argument = call.conversation.room, call.argument.lower()
    minutes = settings.speech.of(room, call.message.chat_id).quiet_minutes
    if length := re.fullmatch(r"([0-9]{1,6}) ?(m|mins?|minutes?|h|hours?)?", argument):
        minutes = min(LONGEST_QUIET, int(length[1]) * (60 if (length[2] or "").startswith("h") else 1))
    elif argument == "off":
        minutes = 0
    elif argument:
        return "say `/quiet`, `/quiet 90`, `/quiet 2h` or `/quiet off`."
    groups.set_quiet(room, call.now + minutes * MINUTE)
    return f"quiet for {minutes} minutes. an @mention still reaches me." if minutes else "back."


async def stop(call: CommandCall, work: Sequence[BackgroundWork], stops: Stops, channels: ChannelRouter) -> str | None:
    """End the answer that is being written, and the tasks that are running here"""
    if stopped := [name for each in work for name in each.stop_in(call.conversation)]:
        return f"cancelled the {' and the '.join(dict.fromkeys(stopped))}."
    # A turn that was stopped has said so already.
    if stops.was_obeyed(here := call.conversation):
        return None
    has_threads = channels.of(here.room).topics_are_messages and not here.topic
    return (
        "nothing was running outside the threads. to stop an answer in one, tell me there."
        if has_threads
        else "nothing was running."
    )


async def why(
    call: CommandCall, traces: Traces, threads: Threads, archive: ArchiveTable, features: Features, settings: Settings
) -> str:
    """Explain the last decision, and what was recalled for it"""
    recent = list(islice(traces.newest(call.conversation), 20))
    if not recent and call.conversation.topic:  # The decision about a thread's first message was made outside it.
        recent = [each for line in threads.opening(call.conversation) for each in traces.about(line.key)]
    if not (trace := max(recent, key=lambda each: each.at, default=None)):
        return "no decision here in the last two days."
    when = format_time(trace.at, ZoneInfo(settings.timezone))
    rows = [f"{when}: {trace.persona} {trace.action}, because {trace.reason}."]
    if trace.work:
        # The items are read again, for today's audience: since then they may have been erased, or the asker has left.
        audience, wanted = await call.audience(), trace.work.recalled
        items = archive.get_many(key for key in wanted if keys.room_of(key) in audience)
        shown = labels(features.sources, items.values(), audience)
        rows += _describe_effort(trace.work, [f"- {shown[key].in_chat}" for key in wanted if key in shown])
    return "\n".join(rows)


def _describe_effort(effort: Effort, recalled: list[str]) -> Iterator[str]:
    if effort.model:
        yield f"model: `{effort.model}`, {effort.input_tokens:,} tokens in and {effort.output_tokens:,} out."
    if effort.tools:
        yield f"tools: {', '.join(effort.tools)}."
    if not effort.reached:
        yield "the archive was not reached in time."
    yield "recalled:" if recalled else "nothing was recalled beyond this conversation."
    yield from recalled[:SHOWN_ITEMS]
    if len(recalled) > SHOWN_ITEMS:
        yield f"and {len(recalled) - SHOWN_ITEMS} more."


async def status(
    call: CommandCall,
    catalog: Catalog,
    directory: Directory,
    transcript: Transcript,
    groups: GroupStates,
    settings: Settings,
) -> str:
    """Show the models, and the state of this conversation"""
    conversation, chain = call.conversation, catalog.chain("chat", call.message.persona)
    head = directory.head(conversation)
    lines = list(islice(transcript.newest_first(conversation, after=head.cursor), COUNTED_LINES))
    limit = Sizes.of(chain, settings.memory.compact_tokens).compact_at
    summary, of_limit = "a summary and " if head.summary else "", f" of {limit:,}" if limit else ""
    rows = [
        f"models: {', then '.join(f'`{model.name}`' for model in chain) or 'none'}",
        "search: keywords and meaning" if catalog.embedder else "search: keywords",
        f"in view: {summary}{len(lines):,} messages, about {sum(map(cost, lines)):,} tokens{of_limit}",
    ]
    if not conversation.private and (until := groups.get(conversation).quiet_until) > call.now:
        rows.append(f"quiet until {datetime.fromtimestamp(until, ZoneInfo(settings.timezone)):%a %H:%M}")
    return "\n".join([*rows, f"this chat's id: `{call.written_id(call.message.chat_id)}`"])


async def new(call: CommandCall, directory: Directory, transcript: Transcript, compactions: Compactions) -> None:
    """Start this conversation afresh"""
    conversation = call.conversation
    directory.register(conversation, call.message.chat_title)
    through = transcript.last_seq(conversation)
    request = CompactionRequest(conversation=conversation.key, reset_at=call.now, through=through, ticket=call.later)
    compactions.request(call.ref.entry, request)


async def compact(call: CommandCall, compactions: Compactions) -> None:
    """Summarise all but the latest messages"""
    compactions.request(call.ref.entry, CompactionRequest(conversation=call.conversation.key, ticket=call.later))
