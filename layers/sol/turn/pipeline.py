"""The whole of a turn. docs/internals/glossary.md explains the terms.

`sol.inbox.worker` claims a batch of inbox entries, and the handler that `sol.dispatch.dispatcher` picks makes a
`Trigger` of it and calls `run_turn`. Chat commands do not come here.
"""

from dataclasses import dataclass

from sol.turn.archive import Archiver
from sol.turn.context import ContextLoader
from sol.turn.decide import Decider
from sol.turn.deliver import Deliverer
from sol.turn.generate import Generator
from sol.turn.trace import Traces
from sol.turn.types import Outcome, Trigger, Turn


@dataclass(frozen=True)
class Pipeline:
    """The objects that carry out the stages."""

    context_loader: ContextLoader
    archiver: Archiver
    decider: Decider
    generator: Generator
    deliverer: Deliverer
    traces: Traces


async def run_turn(pipeline: Pipeline, turn: Turn, trigger: Trigger) -> Outcome:
    """Archive the input, decide, generate, deliver and trace.

    If this raises, the worker calls it again, until its attempts are used up. A retry repeats no model call, tool call
    or send that had finished, because those are stored in `turn.steps`.
    """
    async with (
        # To save time, the prompt's context starts loading while the input is being archived.
        pipeline.context_loader.read_ahead(turn, trigger) as early_context,
        # 1. Add the messages to the transcript. However the block ends, they are then queued for indexing.
        pipeline.archiver.archive(turn, trigger) as turn_input,
    ):
        # 2. Choose Ignore, React or Respond.
        decision = await pipeline.decider.decide(turn, trigger, turn_input)
        # 3. For Respond, run the model and its tools. For the others, the outcome is Silent.
        outcome = await pipeline.generator.generate(turn, decision, early_context)
        # 4. Send the reply, reaction or notice. A reply is added to the transcript too.
        arrived = await pipeline.deliverer.deliver(turn, decision, outcome)
        # 5. Note the reasons, for /why. They are stored as the claim finishes.
        pipeline.traces.save(turn, decision, outcome, arrived=arrived)
    return outcome
