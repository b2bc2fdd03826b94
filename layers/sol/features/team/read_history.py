"""The `read_history` tool."""

import asyncio

from pydantic import Field

from sol.channels.router import ChannelRouter
from sol.conversation.directory import Directory
from sol.conversation.history import Period, find_line, message_named
from sol.conversation.transcript import Transcript
from sol.domain.audience import Audience
from sol.features.team.history import Excerpt, HistoryReader
from sol.tools.offering import matches
from sol.tools.scope import LenientArguments, conversations_in, period_named, rooms_named
from sol.tools.tool import Context, Result, ToolError, tool

NEAR_SECONDS = 2 * 24 * 3600
"""Of filed threads, only those this near to a moment are read for the lines around it."""
PAGE_CHARS = 20_000
_SUMS_UP = matches(
    r"^(?!.*\b(every|daily|each)\b).*\b(what (did|have) (i|we) miss|catch me up|"
    r"(sum up|summari[sz]e|recap|what happened)\b.*\b(said|yesterday|today|week|since|away)\b)"
)


class Arguments(LenientArguments):
    since: str | None = Field(None, description="When it starts, copied from their words")
    until: str | None = None
    chat: str | None = Field(None, description="A group's title")
    topic: str | None = None
    around: str | None = Field(None, description="A message's link or time")
    page: int = Field(1, ge=1)
    digests: bool = Field(False, description="For periods of many days")


@tool(
    personal=False,
    result_chars=PAGE_CHARS + 2000,
    optional=True,
    seldom=("chat", "topic", "around", "page", "digests"),
    cue=_SUMS_UP,
    author="sol",
)
async def read_history(
    context: Context,
    arguments: Arguments,
    reader: HistoryReader,
    directory: Directory,
    transcript: Transcript,
    channels: ChannelRouter,
) -> Result:
    """Read all messages of a period, when asked to sum it up."""

    def read() -> Excerpt:
        message = message_named(arguments.around or "")
        is_link = bool(message and message["link"])
        here = context.conversation
        everywhere = here.private or arguments.chat or is_link
        audience = (
            rooms_named(context.audience, directory, arguments.chat) if everywhere else Audience.within(here.room)
        )
        if message:
            conversations = conversations_in(audience, directory, arguments.topic)
            if not (line := find_line(message, conversations, transcript, channels.link)):
                raise ToolError("no such message can be read from here; give its time instead")
            return reader.around_line(line, PAGE_CHARS)
        if arguments.around:
            moment = period_named("around", arguments.around, context.now).since or 0
            near = Period(max(0, moment - NEAR_SECONDS), moment + NEAR_SECONDS)
            return reader.around(conversations_in(audience, directory, arguments.topic, near), moment, PAGE_CHARS)
        period = Period(
            period_named("since", arguments.since, context.now).since,
            period_named("until", arguments.until, context.now).until,
        )
        if period.since and period.until and period.since >= period.until:
            raise ToolError("since lies after until")
        conversations = conversations_in(audience, directory, arguments.topic, period)
        if not arguments.digests:
            return reader.page(conversations, period, arguments.page, PAGE_CHARS)
        summed_up = reader.overview(conversations, period, PAGE_CHARS, whole_rooms=not arguments.topic)
        return summed_up or Excerpt("no messages in that time")

    text, lines = await asyncio.to_thread(read)
    return Result(text, drawn_on=lines)
