"""The AWS calls and the items read for one DM, from the webhook through its background jobs."""

from collections import Counter
from collections.abc import Iterator

from benchmarks.speed.groups import furnish
from benchmarks.speed.office import office
from benchmarks.speed.row import Row
from tests.support.team import ANA

CALLS, ITEMS = 60, 200
ARCHIVED, MESSAGES = 1000, 6


def measure(archived: int = ARCHIVED, messages: int = MESSAGES) -> Iterator[Row]:
    calls: list[str] = []
    with office(s3=False) as place:
        furnish(place, groups=1, lines=archived)
        cloud = place.team.stack.cloud
        place.team.faults.append(lambda function, *_: calls.append(function))
        before = cloud.items_loaded
        for _ in range(messages):
            place.team.advance(1)
            place.ask(ANA, private=True)
        items = cloud.items_loaded - before
    detail = ", ".join(f"{function} {count / messages:.1f}" for function, count in Counter(calls).items())
    yield Row("AWS calls for one DM, with its background jobs", len(calls) / messages, at_most=CALLS, detail=detail)
    yield Row("Items read for it", items / messages, at_most=ITEMS)
