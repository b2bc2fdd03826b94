"""Chooses what goes into a backup. Timers and the search index are left out, and a restore rebuilds them."""

from collections import Counter
from collections.abc import Iterator

from sol.aws import keys, kinds
from sol.aws.files import Files
from sol.aws.runtime import Runtime
from sol.aws.table import Key
from sol.features.schedules.schedule import AUTOPILOT
from sol.inbox.inbox import FAILED, PENDING
from sol.jobs.queue import is_erasure
from sol_cli.backups import files
from sol_cli.backups.file import Encoded
from sol_cli.console import counted

_DIRECTORY = (kinds.DIRECTORY.partition(), kinds.FILED_THREAD.partition())
"""In this order, so that a thread which is filed meanwhile is not missed."""
_COUNTED = {"line": "message", "note": "note", "fact": "fact", "episode": "episode", "audit": "tool call"}
_COUNTED |= {"document": "document", "skill": "skill"}


def is_backed_up(table: str, pk: str) -> bool:
    """Whether an item belongs in a backup. An archive item of a kind that only a newer Sol knows does."""
    if table == files.TABLE:
        return files.is_document_file(pk)
    if not (kind := kinds.kind_of(Key(pk))):
        return table == "archive"
    # The autopilot's schedules are left out, because each stack creates them from its own config.
    return kind.table == table and kind.backed_up and pk != kinds.SCHEDULE.partition(AUTOPILOT)


def is_schedule(pk: str, sk: str) -> bool:
    return Key(pk, sk) == keys.schedule(sk)


def archive_items(runtime: Runtime) -> Iterator[Encoded]:
    """Read the archive. The directory is read last, so that it lists a conversation that began during the scan."""
    yield from (
        item for item in _read(runtime, "archive", "scan") if _pk(item) not in _DIRECTORY and _is_backed_up(item)
    )
    for partition in _DIRECTORY:
        key = {"KeyConditionExpression": "pk = :pk", "ExpressionAttributeValues": {":pk": {"S": partition}}}
        yield from _read(runtime, "archive", "query", **key)


class ItemCounts:
    """Counts items by kind, under names that an operator knows."""

    def __init__(self) -> None:
        self.items = 0
        self._counts = Counter({"message": 0})

    def add(self, pk: str, sk: str) -> None:
        self.items += 1
        name = "schedule" if is_schedule(pk, sk) else _COUNTED.get(pk.partition("#")[0])
        if name:
            self._counts[name] += 1

    def __str__(self) -> str:
        return ", ".join(counted(number, name) for name, number in self._counts.items())


class Collector:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self.counts = ItemCounts()
        self.unanswered = 0
        self.erasing = False
        self._has_files = bool(files.names_to_back_up(Files(runtime)))

    def rows(self) -> Iterator[tuple[str, Encoded]]:
        # Scan the work table first, to notice an erasure that ends during the archive's scan and is only partly
        # reflected.
        for item in _read(self._runtime, "work", "scan"):
            if is_backed_up("work", _pk(item)):
                yield "work", item
            elif kinds.INBOX.holds(Key(_pk(item))) and item["state"]["S"] in (PENDING, FAILED):
                self.unanswered += 1
            elif is_erasure(Key(_pk(item))):
                self.erasing = True
        for item in archive_items(self._runtime):
            self.counts.add(_pk(item), item["sk"]["S"])
            yield "archive", item
        # These come last, since a document's files are stored before its item says that it can be read.
        yield from ((files.TABLE, row) for row in files.file_rows(Files(self._runtime))) if self._has_files else ()


def _is_backed_up(item: Encoded) -> bool:
    return is_backed_up("archive", _pk(item))


def _pk(item: Encoded) -> str:
    return str(item["pk"]["S"])


def _read(runtime: Runtime, table: str, operation: str, **request: object) -> Iterator[Encoded]:
    pages = runtime.client("dynamodb").get_paginator(operation)
    for page in pages.paginate(TableName=runtime.resource(table), ConsistentRead=True, Limit=1000, **request):
        yield from page["Items"]
