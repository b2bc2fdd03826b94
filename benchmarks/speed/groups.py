"""Whether a DM takes more work as its sender joins more groups."""

import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from statistics import median

from benchmarks.speed.chatter import PEOPLE
from benchmarks.speed.office import GROUP, Office, office
from benchmarks.speed.row import TIMES, Row
from sol.aws import keys
from sol.conversation.roster import Roster
from sol.domain.messages import Speaker
from sol.features.team.records import TeamRecord, TeamRecords
from sol.memory.store import Memories, Memory
from tests.support.team import ANA

FEW, MANY = 5, 50
LINES, RECORDS, FACTS = 200, 20, 3
ROUNDS = 9


def furnish(place: Office, groups: int, lines: int = LINES) -> None:
    """Put everyone in so many groups, each with a past, a roster, records, a note, and facts about the asker."""
    team, chatter = place.team, place.chatter
    archive, rooms = team.stack.operator.table("archive"), [GROUP - number for number in range(groups)]
    for room in rooms:
        if room != GROUP:
            team.telegram.add_group(room, str(room), members=list(PEOPLE), bots=["sol_bot"])
        past, asker = place.archive(lines, room=room), Speaker(PEOPLE[ANA], ANA)
        for person, name in PEOPLE.items():
            Roster(archive).note_speaker(room, Speaker(name, person), "", past[-1].sent_at)
        Memories(archive).add_note(room, asker, chatter.message(), past[-1].sent_at)
        for line in past[:FACTS]:
            fact = Memory(keys.fact(room, ANA, line.seq, 0), line.text, line.sent_at, asker, "fact")
            Memories(archive).put(replace(fact, people=frozenset([ANA]), sources=(line.key,)))
        for line in past[:RECORDS]:
            said = line.text, line.sent_at, str(room), line.address, line.people, (line.key,)
            team.stack.stores.get(TeamRecords).put(TeamRecord(keys.record(room, line.seq), "decision", *said))
    team.configure(access={"chats": rooms})
    place.ask(ANA, private=True)


def work_of_a_dm(place: Office) -> tuple[int, float]:
    """The items read and the CPU seconds, with its background jobs."""
    place.team.advance(1)
    items, cpu = place.team.stack.cloud.items_loaded, time.process_time()
    place.ask(ANA, private=True)
    return place.team.stack.cloud.items_loaded - items, time.process_time() - cpu


def measure() -> Iterator[Row]:
    with ExitStack() as closing:
        few, many = (closing.enter_context(office(s3=False)) for _ in range(2))
        furnish(few, FEW)
        furnish(many, MANY)
        rounds = [(*work_of_a_dm(few), *work_of_a_dm(many)) for _ in range(ROUNDS)]
    items, cpu, more_items, more_cpu = map(median, zip(*rounds, strict=True))
    name = f"Items read for a DM from someone in {MANY} groups, against {FEW}"
    yield Row(name, more_items / items, TIMES, 2, detail=f"{more_items:.0f} against {items:.0f}")
    yield Row("Its CPU time", more_cpu / cpu, TIMES, 2, detail=f"{more_cpu * 1000:.0f} ms against {cpu * 1000:.0f}")
