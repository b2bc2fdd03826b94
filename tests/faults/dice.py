"""When each kind of fault strikes, and the count of those that did."""

import threading
from collections import Counter
from enum import Enum
from random import Random

from sol.aws.telemetry import logger


class Kind(Enum):
    """What the report calls it, and the mean number of chances from one to the next."""

    UPDATE_REPEATED = "the chat service delivers an update again", 10
    MENTION_REPEATED = "Slack reports a mention a second time, as app_mention", 2
    EVENT_DELAYED = "Slack gets an event through only at its retry a minute later", 40
    MESSAGE_REPEATED = "SQS delivers a finished message again", 25
    KILLED_BEFORE_AWS = "killed before an AWS call", 700
    KILLED_AFTER_AWS = "killed after an AWS call", 700
    KILLED_BEFORE_MODEL = "killed before a model call", 100
    KILLED_AFTER_MODEL = "killed after a model call", 100
    KILLED_BEFORE_CHAT = "killed before a call to the chat service", 40
    KILLED_AFTER_CHAT = "killed after a call to the chat service", 40
    OVERTAKEN = "other workers run during a model call", 15
    FROZEN = "a turn freezes past its lease, then goes on", 700
    THROTTLED = "AWS throttles 1 to 6 calls in a row", 250
    CONFLICT = "a write conflicts with a transaction", 100
    RESPONSE_LOST = "an AWS call takes effect, and its response is lost", 250
    MODEL_REFUSES = "a model answers 429 or 503", 25
    MODEL_BREAKS = "a model works, then fails", 40
    MODEL_OUTAGE = "a model call meets an outage of all models", 150
    FLOOD_WAIT = "the chat service asks for a flood wait", 25
    CHAT_FAILS = "the chat service fails, or hangs up", 25
    SEARCH_OUTAGE = "a search or an index write meets an outage", 60
    ASKER_LEAVES = "the asker leaves a group while the model thinks", 110
    ASKER_REMOVED = "the asker is removed while the model thinks", 110
    ASKER_ERASES = "the asker erases their data while the model thinks", 110

    def __init__(self, label, chances):
        self.label = label
        self.chances = chances


def kinds_on(channel):
    only_on_slack = (Kind.MENTION_REPEATED, Kind.EVENT_DELAYED)
    return [kind for kind in Kind if channel == "slack" or kind not in only_on_slack]


class Dice:
    """Each kind has its own sequence, so that a change in the calls of one sort moves no fault of another."""

    def __init__(self, seed, clock):
        self.fired = Counter()
        self._clock = clock
        self._randoms = {kind: Random(f"{seed} {kind.name}") for kind in Kind}
        # The first comes early, so that a short run meets every kind.
        self._left = {kind: self._randoms[kind].uniform(0, kind.chances / 2) for kind in Kind}
        self._until = dict.fromkeys(Kind, 0)
        self._lock = threading.Lock()

    def strikes(self, kind, where="", seconds=0):
        """With `seconds`, a fault lasts for up to that long and strikes at every chance meanwhile."""
        with self._lock:
            random, now = self._randoms[kind], self._clock()
            if now >= self._until[kind]:
                self._left[kind] -= 1
                if self._left[kind] > 0:
                    return False
                self._left[kind] = random.expovariate(1 / kind.chances)
                self._until[kind] = now + random.uniform(0, seconds) if seconds else 0
            self.fired[kind] += 1
        logger.info("injected", fault=kind.name, where=where)
        return True

    def choose(self, kind, options):
        with self._lock:
            return self._randoms[kind].choice(options)
