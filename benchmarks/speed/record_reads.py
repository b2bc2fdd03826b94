"""Whether an extraction, an edit or /todo reads more as the team's record grows."""

import re
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta

from benchmarks.speed.chatter import PEOPLE
from benchmarks.speed.office import GROUP, Office, office
from benchmarks.speed.row import TIMES, Row
from sol.aws import keys
from sol.aws.table import batched
from sol.conversation.transcript import PER_SECOND
from sol.domain.clock import HOUR
from sol.domain.ids import Conversation, MessageAddress
from sol.domain.messages import Speaker
from sol.features.team.records import WORK, TeamRecord, record_key
from sol.jobs.queue import MemoryJobs
from tests.support.provider import RECORDS
from tests.support.team import ANA, BO

SMALL, LARGE = 1000, 10_000
APART = 2 * HOUR
KINDS = ("decision", "commitment", "decision", "commitment", "owner", "commitment", "question")
"""In turn. Every other commitment and question is never closed, so what is open grows with the rest."""
OLDEST = "The zebrafish tank stays in the lobby."


def seed(place: Office, count: int) -> None:
    """Store records as an earlier release did, the oldest of them a decision."""
    team, records = place.team, []
    for number in range(count):
        at, kind, person = int(team.clock()) - (count - number) * APART, KINDS[number % 7], place.chatter.person()
        text, seq = place.chatter.message() if number else OLDEST, at * PER_SECOND + PER_SECOND // 2
        record = TeamRecord(
            record_key(GROUP, seq, text),
            kind,
            text,
            at,
            "Office",
            MessageAddress(GROUP, 0, 10**6 + number),
            frozenset([person]),
            (keys.line(Conversation(GROUP), seq),),
            None if kind == "decision" else Speaker(PEOPLE[person], person),
            datetime.fromtimestamp(at, UTC).date() + timedelta(days=3) if kind == "commitment" else None,
            "done" if kind in WORK and number % 2 else "open",
        )
        records.append(record)
    for some in batched(records, 1000):
        team.stack.operator.table("archive").write_many({each.key: each.fields() for each in some})
    team.stack.stores.get(MemoryJobs).index(GROUP, [each.key for each in records])
    team.settle()
    team.say(ANA, GROUP, "/todo")  # The first use after an upgrade reads them all, once.


def _reader(body: dict) -> dict:
    """Moves the tank, if it is shown the decision that this replaces."""
    prompt = body["messages"][-1]["content"]
    said, known = re.search(r"(?m)^(\d+)\. .* to the (\w+)$", prompt), re.findall(r"(?m)^(R\d+)\. .*zebrafish", prompt)
    found = said and {"sources": [said[1]], "kind": "decision", "text": f"The zebrafish tank is in the {said[2]}."}
    return {"records": [found | {"replaces": known}] if found else []}


def items_read(count: int) -> dict[str, int]:
    """Each with all the jobs that follow from it."""
    with office(s3=False) as place:
        team, read = place.team, {}
        team.configure(speech={"answer_above": 1, "react_above": 1}, follow_up={"nudges": False})
        team.settings["models"].pop("embed")
        team.configure(models={})
        team.provider.always(RECORDS, _reader)
        seed(place, count)
        said = team.say(BO, GROUP, "we move the zebrafish tank to the kitchen")

        def counted(name: str, action: Callable[[], object]) -> None:
            team.advance(15 * 60)
            before = team.stack.cloud.items_loaded
            action()
            team.settle()
            read[name] = team.stack.cloud.items_loaded - before

        counted("one extraction", lambda: team.stack.invoke("reset", {"timer": "resets"}))
        counted("one edit", lambda: team.telegram.edit(said, "we move the zebrafish tank to the cellar"))
        seen = len(team.replies(GROUP))
        counted("`/todo`", lambda: team.say(ANA, GROUP, "/todo"))
        assert team.replies(GROUP)[seen].startswith("to do")
        told = team.command(ANA, "/decisions zebrafish", GROUP)
        assert re.search(r"cellar.*\n. replaced: .*lobby", told), told
        assert "kitchen" not in team.stored("archive")
    return read


def measure() -> Iterator[Row]:
    small, large = items_read(SMALL), items_read(LARGE)
    for name in small:
        title = f"Items read for {name}, {LARGE:,} records against {SMALL:,}"
        yield Row(title, large[name] / small[name], TIMES, 2, detail=f"{large[name]:,} against {small[name]:,}")
