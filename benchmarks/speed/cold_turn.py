"""Whether a new turn process, with default deadlines and Lambda's share of a core, recalls the oldest of many lines."""

import time
from collections.abc import Iterator
from dataclasses import replace

from benchmarks.speed.assets import hosted
from benchmarks.speed.chatter import DIMENSIONS
from benchmarks.speed.office import CHAT, office
from benchmarks.speed.row import Row
from sol.config.settings import MemorySettings
from sol.search.engine import Embedding, Vector
from sol.search.engines import open_engine
from sol_infra import topology
from tests.support.provider import bag_of_words

LINES = 100_000
MB_A_CORE = 1769
SIZES = (512, 768, 1024, MB_A_CORE)
QUESTION = "where should visitors park?"
"""It shares no word with the made-up chat. The oldest line is given its vector."""


def measure() -> Iterator[Row]:
    with office() as place, hosted(place) as host:
        place.team.configure(memory={"recall_ms": MemorySettings().recall_ms})
        place.team.clock.now = time.time()
        oldest = place.archive(LINES)[0]
        [document] = place.chatter.documents([oldest], None)
        vector = Vector(place.space, tuple(bag_of_words(QUESTION, DIMENSIONS)))
        open_engine(place.team.stack.operator).write([replace(document, embedding=Embedding(vector, ""))])
        for size in SIZES:
            first, second = host.time_turns([QUESTION, QUESTION.upper()], share=size / MB_A_CORE)
            recalled = [oldest.text in prompt for prompt in place.team.prompts(CHAT)[-2:]]
            detail = f"{first:.1f} s for the first turn and {second:.1f} s for the next"
            goal = 2 if size == topology.function("turn").memory_mb else None
            measure = (
                f"At {size:,} MB, of a new process's first two turns, those that recall the oldest of {LINES:,} lines"
            )
            yield Row(measure, sum(recalled), at_least=goal, detail=detail)
