"""Whether `/erase` and `/catchup` cost what a person has written, and not what the archive holds."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from benchmarks.speed.chatter import Chatter
from benchmarks.speed.row import TIMES, Row
from sol.aws.table import batched
from sol.conversation.authors import Authors
from sol.conversation.directory import Directory, Head
from sol.domain.clock import DAY
from sol.domain.messages import Speaker
from sol.search.embedded import engine
from sol.search.engines import open_engine
from tests.support.team import ANA, BO, ROOM, Team

SMALL, LARGE = 10_000, 100_000
NEWCOMER = 600


@dataclass
class Work:
    items: int = 0
    seconds: float = 0
    entries: int = 0
    """Written to the index's segments."""


@contextmanager
def counting(team: Team) -> Iterator[Work]:
    work, write_segment = Work(), engine.write_segment

    def counted(entries, folder):
        work.entries += len(entries)
        write_segment(entries, folder)

    items, seconds = team.stack.cloud.items_loaded, time.process_time()
    with patch.object(engine, "write_segment", counted):
        yield work
    work.items, work.seconds = team.stack.cloud.items_loaded - items, time.process_time() - seconds


def seed(team: Team, count: int) -> None:
    """Give the group a past that ended eight days ago. Bo wrote one line of it, and Ana about a tenth."""
    chatter, table = Chatter(), team.stack.operator.table("archive")
    lines = chatter.history(ROOM, count, team.clock() - 8 * DAY)
    lines = [replace(e, speaker=Speaker("Kim", 511)) if e.speaker.id == BO else e for e in lines]
    lines[count // 2] = replace(lines[count // 2], speaker=Speaker("Bo", BO))
    conversation, last = lines[0].conversation, lines[-1].seq
    Directory(table).register(conversation, "Team")
    Directory(table).save_head(conversation, Head(cursor=last, start=last))
    Authors(table).expect(lines)
    table.write_many({line.key: line.fields() for line in lines})
    for documents in batched(chatter.documents(lines, None), 25_000):
        open_engine(team.stack.operator).write(documents)


def costs(count: int) -> tuple[Work, Work, Work]:
    """Of a newcomer's /catchup, Bo's erasure and Ana's."""
    with TemporaryDirectory() as name, closing(Team(Path(name))) as team:
        team.telegram.add_person(NEWCOMER, "Noor")
        team.telegram.join(ROOM, NEWCOMER)
        team.settle()
        seed(team, count)
        with counting(team) as catching_up:
            assert team.command(NEWCOMER, "/catchup", ROOM).startswith("nothing was said")
        team.erase(NEWCOMER)  # So that no measured erasure loads the code.
        with counting(team) as one_line:
            team.erase(BO)
        with counting(team) as a_tenth:
            team.erase(ANA)
        left = team.transcript(ROOM)
        assert len(left) > 0.85 * count
        assert {line.speaker.id for line in left}.isdisjoint([ANA, BO])
    return catching_up, one_line, a_tenth


def measure() -> Iterator[Row]:
    small, large = costs(SMALL), costs(LARGE)
    for name, number, field, goal in (
        ("Items read for `/catchup` by someone who has never spoken", 0, "items", 1.1),
        ("Items read for `/erase` by the author of one line", 1, "items", 1.1),
        ("CPU time of `/erase` by the author of one line", 1, "seconds", 3),
        ("Index entries written for `/erase` by the author of a tenth", 2, "entries", 12),
    ):
        few, many = getattr(small[number], field), getattr(large[number], field)
        detail = f"{many:,.1f} s against {few:,.1f} s" if field == "seconds" else f"{many:,} against {few:,}"
        yield Row(f"{name}, {LARGE:,} archived messages against {SMALL:,}", many / few, TIMES, goal, detail=detail)
