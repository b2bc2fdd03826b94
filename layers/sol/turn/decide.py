"""The second stage: gathers what the rules in `rules.py` need, asks the judge if they say so, and notes the effects."""

import asyncio
from collections.abc import Sequence, Set
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Literal

from pydantic import BaseModel

from sol.config.settings import Settings, SpeechRules
from sol.conversation.access import Access
from sol.conversation.group_state import GroupState, GroupStates
from sol.conversation.threads import Threads
from sol.conversation.transcript import Line, Transcript
from sol.domain.clock import MINUTE, Clock
from sol.domain.ids import Account
from sol.inbox.steps import ASIDE, Step
from sol.models.billing import before_each_call
from sol.turn import exchanges, rules
from sol.turn.bursts import Bursts
from sol.turn.judge import Judge
from sol.turn.stop_watcher import StopWatcher
from sol.turn.threads import for_one_thread
from sol.turn.types import (
    STOPPED,
    Approval,
    Decision,
    Ignore,
    Instruction,
    NewMessages,
    Overheard,
    React,
    Respond,
    Trigger,
    Turn,
    TurnInput,
)

JUDGE_CONTEXT_LINES = 15
"""The most earlier lines that the judge is shown."""
A_COURTESY = "nobody called it, and that needs no answer"
WAITING = "nobody called it, and the judge reads that in a moment, with what follows"


class StoredDecision(BaseModel):
    """A decision that came from the judge, stored so that a retry neither asks again nor decides otherwise."""

    action: Literal["answer", "react", "nothing"]
    persona: str
    reason: str
    lines: list[int]
    emoji: str = ""
    label: str = ""

    @classmethod
    def of(cls, decision: Decision) -> "StoredDecision":
        lines = [line.seq for line in decision.about.lines]
        stored = cls(action="nothing", persona=decision.persona, reason=decision.reason, lines=lines)
        if isinstance(decision, React):
            stored.action, stored.emoji = "react", decision.emoji
        elif isinstance(decision, Respond):
            stored.action, stored.label = "answer", decision.label
        return stored

    def restore(self, turn_input: TurnInput) -> Decision:
        about = turn_input.only(self.lines)
        if self.action == "nothing" or not about.lines:
            return Ignore(self.persona, self.reason, about)
        if self.action == "react":
            return React(self.persona, self.reason, about, self.emoji)
        return Respond(self.persona, self.reason, about, may_be_silent=True, label=self.label)


JUDGEMENT = Step("judgement", StoredDecision)
UNHEEDED = Step(f"{ASIDE}unheeded", list[int])
"""Those of a batch's speakers who had been removed when the answer was begun."""


@dataclass(frozen=True)
class Decider:
    settings: Settings
    access: Access
    groups: GroupStates
    transcript: Transcript
    judge: Judge
    bursts: Bursts
    stop_watcher: StopWatcher
    clock: Clock

    async def decide(self, turn: Turn, trigger: Trigger, turn_input: TurnInput) -> Decision:
        match trigger:
            case Approval():
                return Respond(trigger.persona, "a call was approved", turn_input, prompted=True, approved=trigger)
            case Instruction():
                prompted, silent = not trigger.optional, trigger.optional or trigger.may_be_silent
                return Respond(trigger.persona, trigger.reason, turn_input, prompted, silent, instruction=trigger)
            case Overheard():
                return await self._decide_after_waiting(turn, trigger, turn_input)
            case NewMessages():
                me = await turn.account(trigger.messages[0].persona)
                if turn.conversation.private:
                    return self._unless_endless(turn, rules.decide_in_private(me, turn_input))
                return self._unless_endless(turn, await self._decide_in_group(turn, me, turn_input))

    def _unless_endless(self, turn: Turn, decision: Decision) -> Decision:
        """A reaction in place of the answer if the asker may be a bot, since no bot replies to a reaction."""
        if turn.channel.knows_bots or turn.claim.underway or not isinstance(decision, Respond):
            return decision
        asked = decision.about.messages[-1]
        if asked.message.hop or not exchanges.rounds(asked.line, asked.earlier, exchanges.STEADY_SECONDS):
            return decision
        lines = self.transcript.newest_first(turn.conversation, upto=asked.line.seq - 1, page=exchanges.LINES_NEEDED)
        if exchanges.is_endless(asked.line, list(islice(lines, exchanges.LINES_NEEDED))):
            return React(decision.persona, exchanges.REASON, decision.about, exchanges.PAUSED)
        return decision

    async def _decide_in_group(self, turn: Turn, me: Account, turn_input: TurnInput) -> Decision:
        state, removed = await asyncio.gather(
            asyncio.to_thread(self.groups.get, turn.conversation), self.access.removed()
        )
        if not (turn_input := _without_removed(turn, turn_input, removed)).messages:
            return Ignore()
        if stored := turn.steps.get(JUDGEMENT):
            return stored.restore(turn_input)
        room, teammates = turn.conversation.room, await turn.teammates(me)
        speech = self.settings.speech.of(room, turn_input.last.chat_id)
        if me.persona not in state.personas:
            self.groups.note_persona(room, me.persona)
        if rules.quiet_requests(me, rules.calls_on(me, teammates, turn_input), turn_input):
            self._go_quiet(room, speech, state)
        # An answer that is underway is finished, even if someone asked for quiet between its attempts.
        quiet = self.clock() < state.quiet_until and not turn.claim.underway
        first = turn.claim.messages[0].speaker
        if decision := rules.decide_in_group(me, teammates, turn_input, quiet=quiet, first=first):
            if isinstance(decision, Respond) and decision.other_askers:
                others = decision.other_askers
                turn.claim.leave_for_later(lambda message: message.speaker in others)
            return for_one_thread(turn, me, decision) if isinstance(decision, Respond) else decision
        decision = await self._overhear(turn, me, teammates, turn_input, state, speech)
        if decision.about.lines:
            turn.steps.put(JUDGEMENT, StoredDecision.of(decision))
            self.groups.note_judged(turn.conversation, turn_input.last.seq)
        return decision

    async def _overhear(
        self,
        turn: Turn,
        me: Account,
        teammates: Sequence[Account],
        turn_input: TurnInput,
        state: GroupState,
        speech: SpeechRules,
    ) -> Decision:
        if speech.react_above >= 1 and speech.answer_above >= 1:
            return Ignore()
        newest_first = self.transcript.newest_first(turn.conversation, page=80)
        recent = list(islice(newest_first, len(turn_input.messages) + JUDGE_CONTEXT_LINES))
        if not (judged := TurnInput(rules.unjudged(teammates, turn_input, recent, state.judged_through))).messages:
            return Ignore()
        last = TurnInput(judged.messages[-1:])
        if not (judged := TurnInput([e for e in judged.messages if rules.needs_a_verdict(e, speech)])).messages:
            return Ignore(me.persona, A_COURTESY, last)
        waiting = {*state.waiting, *(line.seq for line in judged.lines)}
        may_wait = speech.burst_seconds and len(waiting) <= rules.MOST_WAITING
        may_wait = may_wait and all(rules.can_wait(each, _before(each.line, recent)) for each in judged.messages)
        if may_wait and not await self.judge.touches_a_rule(judged.lines):
            self.bursts.keep(turn.conversation, me, state, waiting, speech.burst_seconds)
            return Ignore(me.persona, WAITING, last)
        return await self._ask_judge(turn, me, judged, recent, state, speech)

    async def _decide_after_waiting(self, turn: Turn, trigger: Overheard, turn_input: TurnInput) -> Decision:
        place, me = turn.conversation, await turn.account(trigger.persona)
        state, turn_input = self.groups.get(place), _without_removed(turn, turn_input, await self.access.removed())
        speech = self.settings.speech.of(place.room, *(line.chat_id for line in turn_input.lines))
        decision: Decision = Ignore()
        if stored := turn.steps.get(JUDGEMENT):
            decision = stored.restore(turn_input)
        elif self.clock() >= state.quiet_until:
            count = len(trigger.waited) + 2 * JUDGE_CONTEXT_LINES
            recent = list(islice(self.transcript.newest_first(place, page=count), count))
            if judged := rules.unanswered(turn_input.only(state.waiting), recent):
                decision = await self._ask_judge(turn, me, TurnInput(judged), recent, state, speech)
                turn.steps.put(JUDGEMENT, StoredDecision.of(decision))
        # A verdict is about one line. If that one gets a response, the others may deserve theirs.
        done = trigger.waited if isinstance(decision, Ignore) else [line.seq for line in decision.about.lines]
        self.bursts.keep(place, me, state, set(state.waiting).difference(done), speech.burst_seconds)
        return decision

    async def _ask_judge(
        self, turn: Turn, me: Account, judged: TurnInput, recent: Sequence[Line], state: GroupState, speech: SpeechRules
    ) -> Decision:
        present = [me, *(other for other in await turn.teammates(me) if other.persona in state.personas)]
        roles = {each.persona: self.settings.personas[each.persona].about for each in present}
        earlier = list(rules.context_for(first := judged.lines[0], _before(first, recent)))
        if turn.channel.topics_are_messages and turn.conversation.topic:
            earlier[:0] = (line for line in Threads(self.transcript).opening(turn.conversation) if not line.withheld)
        asking = self.judge.verdict(earlier, judged.lines, roles, turn.deadline)
        with before_each_call(partial(turn.permit.check_erasures, [turn.conversation.room])):
            verdict = await self.stop_watcher.run_unless_stopped(turn, me, judged, asking)
        if STOPPED in turn.steps:
            # /stop came while the judge was thinking. The later stages see that, and only confirm the stop.
            return Respond(me.persona, "the judge was asked", TurnInput(judged.messages[-1:]))
        room, decision = turn.conversation.room, rules.decide_by_verdict(me, roles, judged.messages, verdict, speech)
        if verdict and verdict.quiet:
            self._go_quiet(room, speech, state)
        if verdict and isinstance(decision, Respond) and not self.groups.claim_unasked_answer(room, speech.gap_seconds):
            reason = f"{decision.reason}, but it had only just spoken up"
            return React(me.persona, reason, decision.about, verdict.emoji or "")
        return decision

    def _go_quiet(self, room: int, speech: SpeechRules, state: GroupState) -> None:
        self.groups.set_quiet(room, max(state.quiet_until, self.clock() + speech.quiet_minutes * MINUTE))


def _before(line: Line, newest_first: Sequence[Line]) -> list[Line]:
    """The last lines before this one, oldest first."""
    return [each for each in newest_first if each.seq < line.seq and not each.withheld][:JUDGE_CONTEXT_LINES][::-1]


def _without_removed(turn: Turn, turn_input: TurnInput, removed: Set[int]) -> TurnInput:
    """Leave out what removed people said. It stays in the transcript, but Sol does not act on it.

    Once an answer is underway, the same people are left out in every attempt. Otherwise a removal or a readmission
    would hand the stored answer to another asker. If its own asker is removed, the permit ends it.
    """
    unheeded = turn.steps.get(UNHEEDED) or []
    now = sorted(removed & {each.message.speaker.id or 0 for each in turn_input.messages})
    if now != unheeded and not turn.claim.underway:
        turn.steps.put(UNHEEDED, unheeded := now)
    return TurnInput([each for each in turn_input.messages if each.message.speaker.id not in unheeded])
