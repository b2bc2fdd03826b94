"""Short fault runs: of Sol as it is, and of Sol with one of its guards taken out."""

import gc
import logging
from collections import Counter

import pytest

from sol.aws.table import Table
from sol.budget.ledger import Ledger
from sol.conversation.access import Access, Visibility
from sol.domain.audience import Audience
from sol.privacy.erasure import Eraser
from sol.privacy.retractor import Retractor
from tests.faults import checks
from tests.faults.checks import CHECKS, Fate
from tests.faults.dice import Kind, kinds_on
from tests.faults.report import report
from tests.faults.run import TEAMS, run
from tests.faults.traffic import Traffic

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")]


@pytest.fixture(autouse=True)
def quiet_about_tasks_that_died_with_their_process(monkeypatch):
    monkeypatch.setattr(logging.getLogger("asyncio"), "disabled", True)
    yield
    gc.collect()


def retract_early(monkeypatch):
    """A short run lasts only a few simulated minutes."""
    monkeypatch.setattr("tests.faults.traffic.SETTLED_AFTER", 30)
    monkeypatch.setattr("tests.faults.traffic.CHANCE_OF_A_RETRACTION", 0.3)


@pytest.mark.parametrize("channel", TEAMS)
def test_under_every_kind_of_fault_nothing_is_lost_repeated_reordered_leaked_or_overspent(
    tmp_path, monkeypatch, channel
):
    for kind in (Kind.ASKER_LEAVES, Kind.ASKER_REMOVED, Kind.ASKER_ERASES):
        monkeypatch.setattr(kind, "chances", 30)
    retract_early(monkeypatch)
    result = run(tmp_path, seed=1, updates=80, conversations=12, channel=channel)
    findings = {name: check(result.evidence) for name, check in CHECKS.items()}
    told = report(result, findings)
    assert not any(findings.values()), told
    assert set(result.fired) == set(kinds_on(channel)), told
    assert all((result.evidence.alerts, result.evidence.caller_tasks, result.evidence.documents)), told
    fates = Counter(checks.fates(result.evidence).values())
    assert fates[Fate.ANSWERED] > (fates.total() - fates[Fate.WITHDRAWN]) / 2, told
    assert max(checks.bills(result.evidence).values()) > result.evidence.daily_micros / 3, told


def test_the_run_catches_an_inbox_that_takes_a_redelivery_for_new(tmp_path, monkeypatch):
    put = Table.put

    def overwrite_inbox_records(table, key, fields, when=None, also=()):
        put(table, key, fields, when=None if key.pk.startswith("inbox#") else when, also=also)

    monkeypatch.setattr(Table, "put", overwrite_inbox_records)
    # Only a redelivery that comes after the answer, and finds money left, can show.
    monkeypatch.setattr(Kind.UPDATE_REPEATED, "chances", 2)
    monkeypatch.setattr("tests.faults.run.MICROS_AN_UPDATE", 1_000_000)
    monkeypatch.setattr("tests.faults.webhooks._REPEAT_AFTER_SECONDS", [3600])
    assert checks.unmarked_duplicates(run(tmp_path, seed=1, updates=15, conversations=1).evidence)


def test_the_run_catches_an_audience_that_takes_in_every_chat(tmp_path, monkeypatch):
    cast = Traffic(seed=1, conversations=6)

    async def everybody(*_):
        return Visibility(Audience(frozenset([*cast.people, *cast.groups])), frozenset())

    monkeypatch.setattr(Access, "visibility", everybody)
    # One outage can last for most of so short a run, and then nothing is recalled that could leak.
    monkeypatch.setattr(Kind.SEARCH_OUTAGE, "chances", 10**9)
    monkeypatch.setattr("tests.faults.run.MICROS_AN_UPDATE", 1_000_000)
    found = checks.leaks(run(tmp_path, seed=1, updates=50, conversations=6).evidence)
    assert any("in a prompt" in leak for leak in found)
    assert any("in chat" in leak for leak in found)


def test_the_run_catches_a_ledger_that_books_nothing(tmp_path, monkeypatch):
    settle = Ledger.settle
    monkeypatch.setattr(Ledger, "settle", lambda ledger, reservation, _: settle(ledger, reservation, 0))
    monkeypatch.setattr("tests.faults.run.RUNAWAY_FROM", 0)
    assert checks.overspend(run(tmp_path, seed=1, updates=40, conversations=4).evidence)


def test_the_run_catches_an_erasure_that_leaves_the_lines_and_what_was_drawn_from_them(tmp_path, monkeypatch):
    def nothing(*_):
        return False

    monkeypatch.setattr(Eraser, "_erase_in_room", nothing)
    monkeypatch.setattr(Eraser, "_erase_lines", nothing)
    # At the first chance, since the number of chances in so short a run depends on how its threads race.
    monkeypatch.setattr(Kind.ASKER_ERASES, "chances", 0.001)
    monkeypatch.setattr("tests.faults.run.MICROS_AN_UPDATE", 1_000_000)
    result = run(tmp_path, seed=1, updates=50, conversations=3)
    assert any(each.kind is Kind.ASKER_ERASES for each in result.evidence.withdrawals)
    assert any(" in the item " in each for each in checks.outlived_erasure(result.evidence))


def test_the_run_catches_an_edit_or_a_deletion_that_leaves_what_was_drawn_from_the_words(tmp_path, monkeypatch):
    monkeypatch.setattr(Retractor, "retract", lambda *_, **__: False)
    monkeypatch.setattr("tests.faults.run.MICROS_AN_UPDATE", 1_000_000)
    retract_early(monkeypatch)
    # Nothing else may remove the words, and no fault may keep so short a run from having answers to take back.
    for kind in Kind:
        monkeypatch.setattr(kind, "chances", 10**9)
    assert checks.outlived_retraction(run(tmp_path, seed=1, updates=50, conversations=4).evidence)
