"""A run's result, as text."""

from collections import Counter

from tests.faults.checks import Fate, bills, fates, follow_ups
from tests.faults.dice import kinds_on
from tests.support.a2a import state

EXAMPLES = 5


def report(result, findings):
    evidence = result.evidence
    ends = Counter(fates(evidence).values())
    shares = ", ".join(f"{bill / evidence.daily_micros:.1%}" for bill in bills(evidence).values())
    lines = [
        "Faults that fired",
        *(_row(result.fired[kind], kind.label) for kind in kinds_on(result.channel)),
        _row(result.fired.total(), "in all"),
        f"\nOf {ends.total():,} questions in {result.updates:,} updates",
        *(_row(ends[fate], fate) for fate in Fate if fate is not Fate.LOST),
        f"\nFailure notices: {ends[Fate.FAILED] / max(1, ends.total()):.1%} of the questions",
        "\nWork that outlasted its turn",
        *(_row(number, kind) for kind, number in Counter(kind for kind, _ in follow_ups(evidence)).items()),
        f"\nAlerts sent to a hook: {len(evidence.alerts):,}, of which {len(evidence.archived_alerts):,} were archived",
        f"Documents: {evidence.documents:,}. Records at the end: {evidence.records:,}",
        f"An outside agent's tasks: {dict(Counter(map(state, evidence.caller_tasks.values())))}",
        f"Messages taken back: {dict(Counter(how for how, *_ in evidence.retracted))}",
        "\nInterruptions that took place",
        *(_row(number, f"{work}: {kind.label}") for (kind, work), number in result.interrupted.items()),
        f"\nMessages marked as resent: {sum(post.marked for post in evidence.posts):,}",
        f"The provider's bill for each day, of a cap of ${evidence.daily_micros / 1e6:.2f}: {shares}",
        "\nChecks",
    ]
    for name, found in findings.items():
        lines += [_row(len(found), name), *(_row("", f"- {each}") for each in found[:EXAMPLES])]
    return "\n".join(lines)


def _row(number, label):
    return f"{number:>7}  {label}"
