"""The AWS calls and the items read for one DM, from the webhook through its background jobs."""

from collections import Counter
from collections.abc import Iterator

from benchmarks.speed.groups import furnish
from benchmarks.speed.office import Office, office
from benchmarks.speed.row import Row
from sol.memory.waiting import EXCHANGES_A_CALL
from tests.support.team import ANA

CALLS, ITEMS = 60, 200
ARCHIVED, MESSAGES = 1000, 6


def measure() -> Iterator[Row]:
    with office(s3=False) as place:
        place.archive(ARCHIVED)
        place.ask(ANA, private=True)
        calls, items = work_of_dms(place)
        later_calls, later_items = work_of_dms(place, EXCHANGES_A_CALL)
    detail = ", ".join(f"{function} {count / MESSAGES:.1f}" for function, count in calls.items())
    yield Row("AWS calls for one DM, with its background jobs", calls.total() / MESSAGES, at_most=CALLS, detail=detail)
    yield Row("Items read for it", items / MESSAGES, at_most=ITEMS)
    yield Row(
        f"AWS calls for each of the next {EXCHANGES_A_CALL}, with the one reading of facts that they share",
        later_calls.total() / EXCHANGES_A_CALL,
        at_most=CALLS,
        detail=f"{later_items / EXCHANGES_A_CALL:.0f} items",
    )
    with office(s3=False) as place:
        furnish(place, groups=1, lines=ARCHIVED)
        _, items = work_of_dms(place)
    yield Row("The same if the group also has a roster, records, facts and a note", items / MESSAGES, at_most=ITEMS)


def work_of_dms(place: Office, messages: int = MESSAGES) -> tuple[Counter[str], int]:
    """The calls of each function, and the items read."""
    calls: list[str] = []
    team, before = place.team, place.team.stack.cloud.items_loaded
    team.faults.append(lambda function, *_: calls.append(function))
    for _ in range(messages):
        team.advance(1)
        place.ask(ANA, private=True)
    return Counter(calls), team.stack.cloud.items_loaded - before
