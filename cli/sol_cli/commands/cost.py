"""`sol cost`."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo

from sol.aws.table import Table
from sol.budget.account import MICROS
from sol.budget.ledger import Ledger, Spend
from sol.config.published import read_config_json
from sol.config.secrets import read_secrets
from sol.config.settings import Config, Settings
from sol.conversation.directory import Directory
from sol.conversation.roster import Roster
from sol.conversation.transcript import PER_SECOND, Transcript
from sol.domain.clock import DAY
from sol.models.catalog import Catalog
from sol.models.prices import unpriced_note
from sol_cli import bill
from sol_cli.data import opened
from sol_infra.prices import OCUS_AWAKE, OFFICE_HOURS, Meter, usd

DAYS = 7
"""The ledger keeps each day's spend for this many days."""
PEOPLE_SHOWN = 10


def run(stack: str | None, messages: int | None) -> None:
    with opened(stack, vectors=False) as runtime:
        work, now = runtime.table("work"), runtime.clock()
        settings = Config.model_validate_json(read_config_json(work)).settings
        lines = list(_model_spend(work, Roster(runtime.table("archive")), settings, now))
        rate = _messages_a_day(runtime.table("archive"), now) if messages is None else messages
        catalog = Catalog(settings, read_secrets(runtime).api_keys)
    subject = f"AWS, a month of {stack}" if stack else "AWS, a month if this were deployed"
    lines += ["", f"{subject}, at {round(rate, 1):,.10g} messages a day", *_aws_bill(settings, rate)]
    lines += ["", *_whole_bill(catalog, rate)]
    print("\n".join(lines))


def _model_spend(work: Table, roster: Roster, settings: Settings, now: float) -> Iterator[str]:
    zone = ZoneInfo(settings.timezone)
    today = datetime.fromtimestamp(now, zone).date()
    days = {}
    for day in (today - timedelta(days=back) for back in reversed(range(DAYS))):
        days[str(day)] = Ledger(work, settings, datetime.combine(day, time(12), zone).timestamp).today()
    yield f"Models, by day in {settings.timezone}, with a cap of {bill.dollars(settings.budget.daily_usd)} a day"
    rows = {day: spend.total for day, spend in days.items()}
    rows[f"{DAYS} days"] = sum(rows.values())
    yield from _table({name: bill.dollars(micros / MICROS) for name, micros in rows.items()})

    for part, most in (("role", None), ("person", PEOPLE_SHOWN)):
        if shares := _shares(list(days.values()), f"by_{part}"):
            yield ""
            yield f"By {part}, the first {most} of {len(shares)}" if most and len(shares) > most else f"By {part}"
            known = roster.names(int(key) for key, _ in shares[:most] if key.isdecimal())
            labels = {str(person): f"{person} ({name})" for person, name in known.items()}
            yield from _table({labels.get(key, key): spent for key, spent in shares[:most]})


def _shares(days: Sequence[Spend], field: str) -> list[tuple[str, str]]:
    """The spend of each role or person, largest first."""
    micros: Counter[str] = Counter()
    for spend in days:
        micros.update(getattr(spend, field))
    return [(name, bill.dollars(micros[name] / MICROS)) for name in sorted(micros, key=lambda n: (-micros[n], n))]


def _messages_a_day(archive: Table, now: float) -> float:
    """The average number of messages that people sent a day in the last week.

    Days before the week's first message are not counted, so that a new deployment is not underestimated.
    """
    since, first, count = int(now - DAYS * DAY), now - DAY, 0
    for entry in Directory(archive).entries():
        if entry.active_at >= since:
            for line in Transcript(archive).oldest_first(entry.conversation, after=since * PER_SECOND):
                first = min(first, line.sent_at)
                if not line.persona:
                    count += 1
    return count * DAY / (now - first)


def _aws_bill(settings: Settings, messages_a_day: float) -> Iterator[str]:
    month = bill.month(settings, messages_a_day)
    rows = {
        service: bill.dollars(usd({meter: amount for meter, amount in month.items() if meter.service == service}))
        for service in dict.fromkeys(meter.service for meter in month)
    }
    other = "embedded" if settings.search.engine == "opensearch" else "opensearch"
    rows["Total"] = bill.dollars(usd(month))
    rows["Without AWS's free allowances"] = bill.dollars(usd(month, allowances=False))
    rows[f'With search.engine = "{other}"'] = bill.dollars(
        usd(bill.month(bill.on_engine(settings, other), messages_a_day))
    )
    yield from _table(rows)
    yield ""
    yield "This is an estimate at us-east-1 prices, as if every message were answered and a year of them were stored."
    if messages_a_day:
        awake = bill.dollars(usd({Meter.OCU_HOURS: OCUS_AWAKE}))
        yield f"OpenSearch is taken to be awake for {OFFICE_HOURS} hours a month, at {awake} an hour."
    if settings.aws.vpc.subnets:
        yield "Your VPC's NAT gateway is not included."


def _whole_bill(catalog: Catalog, messages_a_day: float) -> Iterator[str]:
    if not catalog.chain("chat"):
        yield "Set models.chat to see the whole bill, with the models."
        return
    jobs, aws = bill.models_usd(catalog, messages_a_day), usd(bill.month(catalog.settings, messages_a_day))
    models, cap = sum(jobs.values()), catalog.settings.budget.daily_usd * bill.DAYS_A_MONTH
    rows = {f"Models: {job}": amount for job, amount in jobs.items()} | {"AWS": aws, "In all": models + aws}
    yield "The whole bill for that month"
    yield from _table({name: bill.dollars(amount) for name, amount in rows.items()})
    yield ""
    yield "For the models, a third of the messages are taken to be for Sol. Tools, research and documents cost more."
    if models > cap:
        yield f"budget.daily_usd allows the models only {bill.dollars(cap)}, so some messages would get no answer."
    if note := unpriced_note(catalog):
        yield f"Note that {note}."


def _table(rows: Mapping[str, str]) -> Iterator[str]:
    width = max(map(len, rows))
    return (f"  {name:<{width}}  {value}" for name, value in rows.items())
