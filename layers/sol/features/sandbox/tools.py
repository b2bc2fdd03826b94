"""The `run_code` tool."""

import asyncio
import secrets
from dataclasses import replace

from pydantic import BaseModel, Field

from sol.conversation.directory import Directory
from sol.conversation.transcript import Transcript
from sol.features.documents.library import Library
from sol.features.sandbox.copies import CopyTracer
from sol.features.sandbox.files import FileSystem
from sol.features.sandbox.host import Host
from sol.features.sandbox.replay import SandboxFunction, run_to_end
from sol.features.sandbox.storage import SandboxStorage
from sol.features.skills.store import SkillRefused, Skills, runs_in_sandbox
from sol.search.searcher import Searcher
from sol.tools.exposure import Author
from sol.tools.offering import matches, mentions
from sol.tools.tool import Context, Result, ToolError, tool

MAX_CODE = 50_000
SHOWN_AFTER_ERROR = 500
SHOWN_NAMES = 5
DRAFTS = "\n[What it wrote lasts for this turn, in which send_file can send it."

_TOTALS = mentions("total sum count average median mean percent add")
_CALCULATES = matches(r"\b(calculate|compute)\b|\d\s*[*×^]\s*\d|\d [-+/x] \d")
_CODES = mentions("javascript typescript script csv")


class Arguments(BaseModel):
    code: str = Field(max_length=MAX_CODE)
    script: str | None = Field(None, description="SKILL/PATH, to run before code")
    keep: bool = Field(False, description="Only if asked to keep what it writes for later")


def _may_need_code(context: Context) -> bool:
    return "table" in context.at_hand or _CODES(context)


def _asks_for_a_figure(context: Context) -> bool:
    return _CALCULATES(context) or ("table" in context.at_hand and _TOTALS(context))


@tool(
    when=lambda context: context.settings.tools.sandbox.enabled,
    personal=False,
    seconds=90,
    shown=_may_need_code,
    cue=_asks_for_a_figure,
    seldom=("script", "keep"),
    author="sol",
    action="run this code",
    shown_as_text="code",
    asked=mentions("save store keep remember write count record"),
)
async def run_code(
    context: Context,
    arguments: Arguments,
    sandbox: SandboxFunction,
    stored: SandboxStorage,
    searcher: Searcher,
    directory: Directory,
    transcript: Transcript,
    library: Library,
    skills: Skills,
    copies: CopyTracer,
) -> Result:
    """Run JavaScript or TypeScript, and get what it prints with console.log. No imports, 5 s. Async API:
    sol.fs.read(path)/write(path, text)/list()/remove(path), sol.memory.get(key)/set(key, value), sol.search(query),
    sol.rooms(), sol.members(roomId?), sol.fetch(url). Posted files are in sol.fs. To add up a column of a CSV:
    const rows = await sol.fs.rows('FILE'); console.log(rows.reduce((sum, row) => sum + Number(row['COLUMN']), 0))
    """
    storage = stored.open(context.conversation.room, context.principal, context.drafts)
    if arguments.keep:
        context.confirm("run this code, and keep what it writes")
    files = FileSystem(context, storage, library)
    host = Host(context, storage, files, searcher, directory, transcript)
    script = await asyncio.to_thread(_script, context, skills, arguments.script) if arguments.script else ""
    last = await run_to_end(
        script + arguments.code, secrets.randbits(64), context.now.timestamp(), sandbox, host.answer
    )
    output, deed, note = last.output.rstrip(), None, ""
    if storage.changed and (context.steered or not context.principal):
        storage.keep_as_drafts()
        note = DRAFTS + (" `keep` asks for approval to keep it." if context.principal else "") + "]"
    elif storage.changed:
        await asyncio.to_thread(copies.keep, storage, files.documents_read, host.lines_read, context)
        deed = _deed(storage.changed)
    if last.error:
        failure = f"{last.error}\nits last output:\n{output[-SHOWN_AFTER_ERROR:]}" if output else last.error
        result = Result.error(f"{failure}\nbefore that, it {deed}" if deed else failure, deed)
    else:
        result = Result((output or "it printed nothing; use console.log") + note, deed)
    author: Author = "relay" if host.read_outside_text else "sol"
    return replace(result, author=author, drawn_on=tuple(dict.fromkeys(host.lines_read)))


def _script(context: Context, skills: Skills, address: str) -> str:
    """The source of a skill's script. The code follows it in the same module, and so can call its functions."""
    name, _, path = address.partition("/")
    try:
        source = skills.files(context.audience, context.conversation.room, name).get(path)
    except SkillRefused as refusal:
        raise ToolError(str(refusal)) from None
    if source is None:
        raise ToolError("that skill has no such file; use_skill lists its files")
    if not runs_in_sandbox(path):
        raise ToolError("only JavaScript and TypeScript can run here; tell them that you cannot run that script")
    return f"{source}\n;"


def _deed(changed: list[str]) -> str | None:
    more = f" and {len(changed) - SHOWN_NAMES} more" if len(changed) > SHOWN_NAMES else ""
    return f"changed sandbox {', '.join(changed[:SHOWN_NAMES])}{more}" if changed else None
