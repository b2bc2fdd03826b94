"""`sol import`."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from zoneinfo import ZoneInfo

from rich.progress import Progress

from sol.app.instance import Instance
from sol.aws.runtime import Runtime
from sol.config.settings import Settings
from sol.conversation.importer import ChatWriter, Stored
from sol.conversation.past import PastChat
from sol.domain.errors import OperatorError
from sol.domain.ids import Conversation
from sol.features.team.extractor import SourcesChanged
from sol.models.errors import NoAnswer
from sol.privacy.message_changes import DeleteJob, MessageChanges
from sol.search.engine import EngineFailed
from sol.search.indexer import Indexer
from sol.wiring.container import Container
from sol_cli.console import notes
from sol_cli.data import opened, wait_until_searchable
from sol_cli.deployment import AWS_ERRORS
from sol_cli.importing.chats import ExportedChat, Request
from sol_cli.importing.learning import HistoryLearner
from sol_cli.importing.reader import locate, read_chats
from sol_cli.operating.asking import confirm

Result = tuple[ExportedChat, PastChat | None, Stored]


def run(path: Path, owner: int | None, stack: str | None, *, learn: bool = False, yes: bool = False) -> None:
    path = locate(path)
    with opened(stack) as runtime:
        with Progress(console=notes) as bars:
            results = store(runtime, path, owner, bars)
        for chat, _, stored in results:
            print(_summary(chat, stored))
        with Progress(console=notes) as bars:
            _index(runtime, [stored for _, _, stored in results], bars, stack)
        if learn:
            _learn(runtime, sorted({home.conversation.room for _, home, _ in results if home}), yes=yes)


def store(runtime: Runtime, path: Path, owner: int | None, bars: Progress) -> list[Result]:
    reading = bars.add_task("Reading", total=None)
    request = Request(runtime, path, owner, lambda done, total: bars.update(reading, completed=done, total=total))
    with read_chats(request) as chats:
        advance = _bar(bars, "Storing", sum(chat.size for chat in chats))
        changes = cache(lambda: Instance(runtime).app().get(MessageChanges))
        try:
            return [_store_chat(runtime, chat, changes, advance) for chat in chats]
        except AWS_ERRORS as error:
            raise OperatorError(f"storing failed: {error}. Run the same import again to resume.") from None


def _store_chat(
    runtime: Runtime, chat: ExportedChat, changes: Callable[[], MessageChanges], advance: Callable[[int], None]
) -> Result:
    """Each deletion that the export shows is treated as if Sol had been told of it. Then the messages are stored."""
    if not chat.home:
        return chat, None, Stored()
    removed = 0
    for message_id in chat.deleted:
        job = changes().find(DeleteJob(conversation=chat.home.conversation.key, message_id=message_id))
        changes().delete(job, save_rest=lambda _: None)
        removed += len(job.lines)
    stored = ChatWriter(runtime.table("archive"), chat.home).store(chat.messages, lambda count, _: advance(count))
    return chat, chat.home, replace(stored, removed=removed)


def _index(runtime: Runtime, results: Sequence[Stored], bars: Progress, stack: str | None) -> None:
    advance = _bar(bars, "Indexing", sum(stored.added + stored.known for stored in results))
    conversations: dict[Conversation, None] = {each: None for stored in results for each in stored.conversations}
    reindex = f"sol reindex --stack {stack}" if stack else "sol reindex"

    try:
        Instance(runtime).run(lambda sol: sol.get(Indexer).sync_conversations(conversations, advance))
    except NoAnswer as failure:
        raise OperatorError(
            f"the messages are stored and found by keyword, but embedding failed: {failure}. Run `{reindex}` to finish."
        ) from None
    except (EngineFailed, OperatorError, *AWS_ERRORS) as error:
        raise OperatorError(
            f"the messages are stored, but indexing failed: {error}. Run `{reindex}` to make them searchable."
        ) from None
    wait_until_searchable(runtime)


def _learn(runtime: Runtime, rooms: Sequence[int], *, yes: bool) -> None:
    instance = Instance(runtime)
    sol = instance.app()
    learner = HistoryLearner(sol, runtime.table("archive"), ZoneInfo(sol.get(Settings).timezone), runtime.clock())
    if not (plan := learner.plan(rooms)):
        print("Nothing is left to learn.")
        return
    print(learner.estimate(plan), flush=True)
    try:
        confirm("Go on?", yes=yes)
    except OperatorError:
        raise OperatorError(
            "the messages are stored, and nothing was learned. Pass --yes to agree to the cost."
        ) from None

    async def learn(_: Container) -> None:
        with Progress(console=notes) as bars:
            advance = _bar(bars, "Learning", sum(work.calls for work in plan))
            for work in plan:
                await learner.learn(work, advance)

    try:
        instance.run(learn)
    except (NoAnswer, SourcesChanged, EngineFailed, *AWS_ERRORS) as error:
        capped = isinstance(error, NoAnswer) and error.reason == "budget"
        cause = "today's budget for background work is spent" if capped else str(error) or "a message changed meanwhile"
        raise OperatorError(f"learning stopped: {cause}. Run the same import again later to resume.") from None
    if learner.unread:
        notes.print(f"The model gave no usable reply for {learner.unread:,} of the messages. Sol will try them again.")
    print("Done. /decisions and /todo list what was found.")


def _bar(bars: Progress, name: str, total: int) -> Callable[[int], None]:
    return partial(bars.advance, bars.add_task(name, total=total))


def _summary(chat: ExportedChat, stored: Stored) -> str:
    # Anyone can set a chat's title, so strip control characters before it reaches the terminal.
    name = "".join(letter for letter in chat.name if letter.isprintable()) or "(no name)"
    name = name.encode(sys.stdout.encoding, "replace").decode(sys.stdout.encoding)
    if not chat.home:
        return f"{name}: {chat.note}"
    counts = f"{stored.added:,} added, {stored.known:,} already there, {chat.silent:,} service or empty"
    counts += f", {stored.erased:,} left out as erased" if stored.erased else ""
    counts += f", {stored.removed:,} removed as deleted" if stored.removed else ""
    return f"{name} ({chat.note}): {counts}"
