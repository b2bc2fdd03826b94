"""Whether posting a file costs more as a chat's documents grow in number."""

import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.speed.chatter import Chatter
from benchmarks.speed.row import TIMES, Row
from sol.aws import kinds
from sol.features.documents.document import Document, Upload
from tests.support.documents import post
from tests.support.team import ANA, ROOM, Team

SMALL, LARGE = 200, 2000
FILES = 5


def cost_of_a_file(documents: int) -> tuple[float, float]:
    """The CPU time and the items read, from the webhook until the file is in the index."""
    with TemporaryDirectory() as name, closing(Team(Path(name))) as team:
        chatter, table, costs = Chatter(), team.stack.operator.table("archive"), []
        post(team, ANA, ROOM, "first.txt", chatter.answer())
        [first] = map(Document.of, table.query(kinds.DOCUMENT.partition(ROOM)))
        origin = Upload(ROOM, first.by, first.seq)
        names = {Document.new(f"report-{n}.txt", b"", origin).id: f"report-{n}.txt" for n in range(documents - 1)}
        copies = [replace(first, id=id_, name=name, series=f"{name} {id_}") for id_, name in names.items()]
        table.write_many({each.key: each.fields() for each in copies})
        for number in range(FILES):
            team.advance(60)
            items, seconds = team.stack.cloud.items_loaded, time.process_time()
            post(team, ANA, ROOM, f"minutes-{number}.txt", chatter.answer())
            costs.append((time.process_time() - seconds, team.stack.cloud.items_loaded - items))
        states = [item["state"] for item in table.query(kinds.DOCUMENT.partition(ROOM))]
        assert states == ["indexed"] * (documents + FILES)
    return median(seconds for seconds, _ in costs), median(items for _, items in costs)


def measure() -> Iterator[Row]:
    (few_seconds, few), (many_seconds, many) = cost_of_a_file(SMALL), cost_of_a_file(LARGE)
    sizes, times = f"{LARGE:,} documents against {SMALL:,}", f"{many_seconds:.2f} s against {few_seconds:.2f} s"
    yield Row(f"CPU time of posting a file, {sizes}", many_seconds / few_seconds, TIMES, 2, detail=times)
    yield Row(f"Items read for posting a file, {sizes}", many / few, TIMES, 2, detail=f"{many:,} against {few:,}")
