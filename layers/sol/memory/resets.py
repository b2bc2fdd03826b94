"""Starts the daily and idle resets, which summarise a conversation and begin a fresh context."""

import random
from collections.abc import Iterable
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from sol.config.settings import MemorySettings, Settings
from sol.conversation.directory import DirectoryEntry
from sol.conversation.transcript import PER_SECOND
from sol.domain.clock import MINUTE, Deadline
from sol.memory.compaction_requests import CompactionRequest, Compactions

TIMER = "timer"
"""The cause under which these resets are requested."""
MAX_PER_RUN = 50


def due(entry: DirectoryEntry, settings: MemorySettings, now: datetime) -> float | None:
    """The time up to which a conversation should be reset, or None if no reset is due."""
    if entry.is_thread or entry.active_at <= entry.reset_at:
        return None
    if settings.idle_reset_minutes and now.timestamp() - entry.active_at >= settings.idle_reset_minutes * MINUTE:
        return now.timestamp()
    if settings.daily_reset is False:
        return None
    boundary = datetime.combine(now.date(), settings.daily_reset, now.tzinfo)
    if boundary.timestamp() > now.timestamp():
        boundary -= timedelta(days=1)
    return boundary.timestamp() if entry.reset_at < boundary.timestamp() else None


def start_resets(
    entries: Iterable[DirectoryEntry],
    compactions: Compactions,
    settings: Settings,
    now: float,
    deadline: Deadline,
    slots: int | None = None,
) -> int:
    """Start some of the resets that are due, and return how many.

    All conversations fall due at the same hour. Each run starts no more than there are background slots, and leaves the
    rest to later runs, so that the resets do not use up the account's Lambdas or the provider's rate limit.
    """
    local = datetime.fromtimestamp(now, ZoneInfo(settings.timezone))
    waiting = [(entry, at) for entry in entries if (at := due(entry, settings.memory, local))]
    # A reset that fails stays due. Shuffling keeps it from blocking the same others in every run.
    random.shuffle(waiting)
    waiting = waiting[: min(slots or MAX_PER_RUN, MAX_PER_RUN)]
    for started, (entry, at) in enumerate(waiting):
        if not deadline.remaining:
            return started
        request = CompactionRequest(conversation=entry.conversation.key, reset_at=at, through=int(at) * PER_SECOND)
        compactions.request(TIMER, request)
    return len(waiting)
