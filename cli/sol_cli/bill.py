"""Estimates the bill for AWS and models. `make bench` counts the amounts below, and says when they have drifted."""

from collections import defaultdict
from dataclasses import dataclass, field

from sol.budget.account import MICROS
from sol.config.settings import Settings
from sol.models.catalog import Catalog
from sol.models.prices import Use, cost
from sol_cli.evaluation import day
from sol_infra import topology
from sol_infra.prices import HOURS_A_MONTH, OCUS_AWAKE, OFFICE_HOURS, Meter, Usage, usd

GB = 2**30
DAYS_A_MONTH = HOURS_A_MONTH / 24
MESSAGES_A_DAY = 300
"""A team of ten."""
MONTHS_STORED = 12

IDLE_POLLS = 5 * HOURS_A_MONTH * 3600 / 20
"""Requests a month for each queue. With a maximum concurrency, Lambda keeps five pollers, which wait 20 s each."""

_INDEX_REQUESTS = (Meter.BUCKET_READS, Meter.BUCKET_WRITES)


@dataclass(frozen=True)
class Rates:
    """What the handlers use, on arm64 and the embedded engine."""

    answer: Usage = field(default_factory=dict)
    """For a message that is answered, with its indexing, its facts and its share of the daily resets."""
    tick: Usage = field(default_factory=dict)
    """For a run of the timer that finds nothing to do."""


COUNTED = Rates(
    answer={
        Meter.API_REQUESTS: 1,
        Meter.INVOCATIONS: 5.63,
        Meter.ARM_GB_SECONDS: 10.6,
        Meter.QUEUE_REQUESTS: 14.8,
        Meter.TRANSITIONS: 0.183,
        Meter.READ_UNITS: 141,
        Meter.WRITE_UNITS: 76.7,
        Meter.TABLE_GB: 4.93e-6,
        Meter.DECRYPTIONS: 0.0867,
        Meter.BUCKET_WRITES: 3.74,
        Meter.BUCKET_READS: 5.07,
        Meter.BUCKET_GB: 2.3e-6,
        Meter.LOG_GB: 3.76e-6,
    },
    tick={Meter.INVOCATIONS: 1, Meter.ARM_GB_SECONDS: 0.1, Meter.TICKS: 1, Meter.READ_UNITS: 5, Meter.LOG_GB: 4.66e-7},
)

MATRIX_SYNC: Usage = {
    Meter.INVOCATIONS: 1,
    Meter.TICKS: 1,
    Meter.ARM_GB_SECONDS: 0.15,
    Meter.READ_UNITS: 14,
    Meter.WRITE_UNITS: 3,
    Meter.DECRYPTIONS: 3,
}
"""For each account and minute. This and the next are estimates from the calls made; no benchmark checks them."""
MATRIX_ANSWER: Usage = {Meter.ARM_GB_SECONDS: 1, Meter.READ_UNITS: 70, Meter.WRITE_UNITS: 45}
"""What an answered message takes on Matrix beyond what it does on Telegram."""
SLACK_ANSWER: Usage = {
    Meter.API_REQUESTS: 2,
    Meter.INVOCATIONS: 2,
    Meter.ARM_GB_SECONDS: 1,
    Meter.READ_UNITS: 25,
    Meter.WRITE_UNITS: 1,
    Meter.DECRYPTIONS: 3,
}
"""Likewise on Slack, which also reports Sol's own answer and its edit, and is asked for names and guests."""


def month(settings: Settings, answers_a_day: float, rates: Rates = COUNTED) -> Usage:
    """A month's usage, assuming that a year of data is stored and that OpenSearch is awake in office hours."""
    used: dict[Meter, float] = defaultdict(float)
    used[Meter.QUEUE_REQUESTS] = IDLE_POLLS * len(topology.QUEUES)
    used[Meter.ALARM_METRICS] = len(topology.alarms(settings))
    ticks = sum(HOURS_A_MONTH * 60 / timer.minutes for timer in topology.timers(Settings()))
    answers, syncs = answers_a_day * DAYS_A_MONTH, len(settings.matrix_users) * HOURS_A_MONTH * 60
    on_matrix = [(syncs, MATRIX_SYNC), (answers, MATRIX_ANSWER)] if syncs else []
    on_slack = [(answers, SLACK_ANSWER)] if settings.slack.is_on else []
    for times, usage in ((ticks, rates.tick), (answers, rates.answer), *on_matrix, *on_slack):
        for meter, amount in usage.items():
            used[meter] += times * amount
    for meter in (Meter.TABLE_GB, Meter.BUCKET_GB):
        used[meter] *= MONTHS_STORED
    if settings.aws.architecture == "x86_64":
        used[Meter.X86_GB_SECONDS] = used.pop(Meter.ARM_GB_SECONDS, 0)
    if settings.search.engine == "opensearch":
        used[Meter.COLLECTION_GB] = used.pop(Meter.BUCKET_GB)
        used[Meter.OCU_HOURS] = OCUS_AWAKE * OFFICE_HOURS if answers_a_day else 0
        used |= dict.fromkeys(_INDEX_REQUESTS, 0)
    return {meter: used[meter] for meter in Meter if used.get(meter)}


def models_usd(catalog: Catalog, messages_a_day: float) -> dict[str, float]:
    """A month of each job on its first model, without discounts for caching. A job that has no model is left out."""
    month = {}
    for job, use in day.A_DAY.items():
        role = day.MODEL_ROLES[job]
        if model := catalog.embedder if role == "embed" else next(iter(catalog.chain(role)), None):
            # Some models charge more for a long prompt, so a day's tokens are not priced as one call.
            call = Use(round(use.input_tokens / use.calls), round(use.output_tokens / use.calls))
            month[job] = cost(model, call) / MICROS * use.calls * DAYS_A_MONTH * messages_a_day / day.MESSAGES
    return month


def on_engine(settings: Settings, engine: str) -> Settings:
    return settings.model_copy(update={"search": settings.search.model_copy(update={"engine": engine})})


def monthly_usd(engine: str, answers_a_day: float = MESSAGES_A_DAY) -> float:
    """The monthly cost of a stack on this engine, with every other setting at its default."""
    return usd(month(on_engine(Settings(), engine), answers_a_day))


def kept_usd(*, archive_bytes: int, bucket_bytes: int = 0) -> float:
    """The monthly cost of the data that is kept after a stack is deleted."""
    return usd({Meter.TABLE_GB: archive_bytes / GB, Meter.BUCKET_GB: bucket_bytes / GB})


def dollars(amount: float) -> str:
    return "under $0.01" if 0 < amount < 0.005 else f"${amount:,.2f}"
