"""The AWS bill of a month, from the calls of one day in which Sol answers every message."""

import sys
from collections.abc import Iterator

from benchmarks.speed.chatter import SECONDS_APART
from benchmarks.speed.metering import Metered
from benchmarks.speed.office import Office, office
from benchmarks.speed.row import TIMES, Row
from sol.aws.telemetry import logger
from sol.config.settings import Settings
from sol.conversation.authors import Authors
from sol.domain.clock import DAY
from sol_cli import bill
from sol_cli.console import show_logs
from sol_infra import topology
from sol_infra.prices import Meter, usd

_USD = "${:,.2f}"
_ITEM_OVERHEAD = 100
(_TIMER,) = topology.timers(Settings())


def count(messages: int = bill.MESSAGES_A_DAY) -> bill.Rates:
    """Half are in the group and half in private chats. The timer runs meanwhile, and the day ends with resets."""
    with office() as place:
        team = place.team
        Authors(team.stack.operator.table("archive")).expect(place.archive(1000))
        stored = _stored(place)
        meter, ticks = Metered(place), 1
        logger.registered_handler.setStream(meter)
        logger.setLevel("INFO")
        try:
            for number in range(messages):
                team.advance(SECONDS_APART)
                place.ask(place.chatter.person(), private=bool(number % 2))
                if (number + 1) * SECONDS_APART >= ticks * 60 * _TIMER.minutes:
                    _tick(place)
                    ticks += 1
            team.advance(DAY - messages * SECONDS_APART)
            _tick(place)
            day = meter.take()
            team.advance(60 * _TIMER.minutes)
            _tick(place)
            tick = meter.take()
        finally:
            show_logs("WARNING")
        day |= {each: amount - stored[each] for each, amount in _stored(place).items()}
    return bill.Rates({each: (amount - ticks * tick.get(each, 0)) / messages for each, amount in day.items()}, tick)


def _tick(place: Office) -> None:
    place.team.stack.invoke(_TIMER.function, {"timer": _TIMER.name})
    place.team.settle()


def _stored(place: Office) -> dict[Meter, float]:
    # As text, an item is a little larger than DynamoDB counts it.
    table = sum(len(repr(item)) + _ITEM_OVERHEAD for item in place.team.stack.cloud.read_table("archive"))
    return {Meter.TABLE_GB: table / bill.GB, Meter.BUCKET_GB: sum(map(len, place.bucket.files().values())) / bill.GB}


def measure() -> Iterator[Row]:
    rates = count()
    for name, usage in vars(rates).items():
        shown = ", ".join(f"{meter.name} {usage[meter]:.3g}" for meter in Meter if usage.get(meter))
        print(f"Each {name} uses {shown}", file=sys.stderr)
    alarmed = Settings(aws={"alarm_email": "ops@example.com"})
    embedded, opensearch = (bill.on_engine(alarmed, engine) for engine in ("embedded", "opensearch"))
    for name, settings, messages, goal in (
        (f"{bill.MESSAGES_A_DAY} messages a day, embedded", embedded, bill.MESSAGES_A_DAY, 2),
        (f"{bill.MESSAGES_A_DAY} messages a day, OpenSearch", opensearch, bill.MESSAGES_A_DAY, None),
        (f"{10 * bill.MESSAGES_A_DAY:,} messages a day, embedded", embedded, 10 * bill.MESSAGES_A_DAY, 20),
        (f"{10 * bill.MESSAGES_A_DAY:,} messages a day, OpenSearch", opensearch, 10 * bill.MESSAGES_A_DAY, None),
        ("idle", embedded, 0, 0.25),
    ):
        month = bill.month(settings, messages, rates)
        detail = f"{_USD.format(usd(month, allowances=False))} without the free allowances"
        yield Row(f"AWS cost of a month, {name}", usd(month), _USD, goal, detail=detail)
    recorded, counted = (bill.month(embedded, bill.MESSAGES_A_DAY, each) for each in (bill.COUNTED, rates))
    drift = usd(recorded, allowances=False) / usd(counted, allowances=False)
    yield Row("The estimate of `sol cost`, against this count", drift, TIMES, at_most=1.1, at_least=0.9)
