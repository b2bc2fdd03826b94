"""Carries out one occurrence of a reminder, a job or the heartbeat."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

from sol.agent.loop import with_actions
from sol.aws import keys
from sol.budget.payer import charged_to
from sol.channels.outbox import MAX_UNKNOWN_NOTICES
from sol.config.settings import Settings
from sol.conversation.access import Access
from sol.conversation.aliases import Aliases
from sol.conversation.directory import Directory
from sol.conversation.roster import Roster
from sol.conversation.wording import mention, plain_name
from sol.dispatch.events import EventHandler, Failure
from sol.domain.clock import MINUTE
from sol.domain.ids import Destination
from sol.domain.origin import Origin
from sol.features.schedules import heartbeat
from sol.features.schedules.schedule import MAX_FAILURES, Schedule, ScheduleDue
from sol.features.schedules.store import Schedules
from sol.turn.forms import NO_REPLY
from sol.turn.pipeline import Pipeline, run_turn
from sol.turn.types import ANSWER, Instruction, NoModel, OverBudget, Reply, Turn

UNATTENDED = Origin("autopilot")
LATE_SECONDS = 2 * MINUTE
JOB = (
    "(I scheduled this earlier, and it is due. Do it now; do not schedule it. "
    f"If it tells you to say nothing, answer just {NO_REPLY}.)"
)


class Routine(ABC):
    """A kind of schedule that another feature carries out."""

    kind: ClassVar[str]

    @abstractmethod
    async def run(self, turn: Turn, schedule: Schedule, to: Destination) -> bool:
        """Returns False if the chat takes no more messages."""


@dataclass(frozen=True)
class ScheduleRunner(EventHandler[ScheduleDue]):
    settings: Settings
    schedules: Schedules
    access: Access
    aliases: Aliases
    directory: Directory
    roster: Roster
    pipeline: Pipeline
    routines: Sequence[Routine]

    async def run(self, turn: Turn, due: ScheduleDue) -> None:
        if not (schedule := self.schedules.get(due.schedule)):
            self.schedules.remove(due.schedule)
        elif schedule.conversation != turn.conversation:
            return  # The config has moved it since this occurrence was queued.
        elif not turn.claim.underway and (schedule.paused or not await self._allowed(schedule)):
            self._halt(schedule)
        elif not await self._carry_out(turn, due, schedule):
            await self._fail(turn, due, "")
        elif schedule.cron:
            self.schedules.note_failures(schedule, ())
        else:
            self.schedules.remove(schedule.id)

    async def report_failure(self, turn: Turn, event: ScheduleDue, failure: Failure) -> None:
        reason = failure.cause or "something broke on my side."
        if persona := await self._fail(turn, event, with_actions(reason, failure.actions)):
            failure.trace(persona, reason)

    async def _fail(self, turn: Turn, due: ScheduleDue, reason: str) -> str | None:
        """Count the failure, and tell the chat if there is a reason to give or the schedule now pauses.

        Returns the schedule's persona, or None if the schedule is gone.
        """
        if not (schedule := self.schedules.get(due.schedule)):
            return None
        failures = tuple(sorted({*schedule.failures, due.at}))
        self.schedules.note_failures(schedule, failures)
        pauses = len(failures) >= MAX_FAILURES
        notice = f"{schedule.creator.name}'s {schedule.kind} `{schedule.name}` failed. {reason}".rstrip()
        if pauses:
            notice += f"\n\nthat makes {MAX_FAILURES} in a row, so it is paused."
            notice += f" `/schedules resume {schedule.name}` restarts it."
        if (reason or pauses) and await self._allowed(schedule):
            await turn.outbox.send_failure(self._destination(schedule), notice)
        if pauses or not schedule.cron:
            self._halt(schedule)
        return schedule.persona

    def _halt(self, schedule: Schedule) -> None:
        if schedule.cron:
            self.schedules.pause(schedule)
        else:
            self.schedules.remove(schedule.id)

    async def _allowed(self, schedule: Schedule) -> bool:
        """Whether its creator may still make Sol speak there. Raises Unreachable if that cannot be found out."""
        room, creator = schedule.conversation.room, schedule.creator.id
        if schedule.persona not in self.settings.personas:
            return False
        if creator and schedule.is_for_a_colleague:
            return bool(await self.access.shared_groups(creator, room))
        if schedule.conversation.private:
            return await self.access.may_dm(room)
        if not creator:
            return self.access.lists(room)
        return await self.access.belongs(creator, room)

    async def _carry_out(self, turn: Turn, due: ScheduleDue, schedule: Schedule) -> bool:
        """Returns False if no model answered the heartbeat, or the chat takes no more messages."""
        late = turn.claim.received - due.at > LATE_SECONDS
        mark = f"(late: this was due on {schedule.moment(due.at)})\n\n" if late else ""
        instruction = self._instruction(schedule)
        turn.permit.act_for([schedule.creator.id])
        match schedule.kind:
            case "reminder":
                return await self._remind(turn, schedule, instruction, mark)
            case "job":
                revise = (lambda answer: mark + answer) if late else None
                instruction = replace(instruction, text=f"{JOB}\n{schedule.text}", may_be_silent=True, revise=revise)
                return await self._ask_model(turn, schedule, instruction) is not None
            case "heartbeat":
                return await self._run_heartbeat(turn, schedule, instruction)
            case kind:
                [routine] = [each for each in self.routines if each.kind == kind]
                return await routine.run(turn, schedule, self._destination(schedule))

    async def _remind(self, turn: Turn, schedule: Schedule, instruction: Instruction, mark: str) -> bool:
        is_another = schedule.creator.id not in (None, turn.conversation.room)
        whose = f" from {plain_name(schedule.creator.name)}" if is_another else ""
        # The name is read now, so that nothing is left of a recipient who has been erased.
        recipient = self.roster.speaker(turn.conversation.room, schedule.recipient) if schedule.recipient else None
        ping = f" for {mention(recipient)}" if recipient else ""
        text = f"{mark}reminder{ping}{'' if schedule.recipient == schedule.creator.id else whose}: {schedule.text}"
        instruction = replace(instruction, concerns=recipient.id if recipient else None)
        delivery = await turn.outbox.send("reminder", self._destination(schedule), text, tries=MAX_UNKNOWN_NOTICES)
        origin, creator = schedule.origin, schedule.creator
        if creator.id and schedule.is_for_a_colleague and not (delivery.refs or delivery.in_doubt):
            text = f"i couldn't pass your reminder on, since they haven't written to me in private: {schedule.text}"
            await turn.outbox.send("fallback", Destination(schedule.persona, creator.id), text)
        if (
            not (delivery.refs or delivery.in_doubt)
            and origin
            and await self.access.belongs(turn.conversation.room, origin.room)
        ):
            text = f"{mark}reminder for {mention(creator)}, whom i can't reach in private: {schedule.text}"
            delivery = await turn.outbox.send(
                "fallback", self._destination(replace(schedule, conversation=origin)), text
            )
            return bool(delivery.refs) or delivery.in_doubt
        if delivery.refs:
            archiver, me = self.pipeline.archiver, await turn.account(schedule.persona)
            traced = archiver.quotes_in(text, schedule.sources)
            inherited = archiver.quotes.of(keys.schedule(schedule.id), schedule.sources)
            reply = Reply(text=text, quotes=list(dict.fromkeys([*traced, *inherited])))
            archiver.archive_answer(turn, await archiver.input_for(turn, instruction), me, reply, delivery.refs)
        return bool(delivery.refs) or delivery.in_doubt

    async def _run_heartbeat(self, turn: Turn, schedule: Schedule, instruction: Instruction) -> bool:
        if schedule.local(turn.claim.received).hour not in self.settings.autopilot.heartbeat.hours:
            return True
        last = self.schedules.last_news(turn.conversation.room)
        instruction = replace(
            instruction,
            text=heartbeat.question(schedule.text, last),
            optional=True,
            revise=lambda answer: heartbeat.news_in(answer, last),
        )
        if news := await self._ask_model(turn, schedule, instruction):
            self.schedules.note_news(turn.conversation.room, news)
        return news is not None

    async def _ask_model(self, turn: Turn, schedule: Schedule, instruction: Instruction) -> str | None:
        """Run a turn, and return what Sol said: "" for silence, and None for a failure."""
        with charged_to(person=schedule.creator.id, background=True):
            outcome = await run_turn(self.pipeline, turn, instruction)
        match outcome:
            case Reply():
                return outcome.text if turn.outbox.was_delivered(ANSWER.name, outcome.text) else None
            case NoModel():
                return None
            case OverBudget() if not schedule.cron:
                # The chat hears of a cap only once a day, and this job will not come again.
                notice = f"{schedule.creator.name}'s job did not run, for lack of budget: {schedule.text}"
                await turn.outbox.send("skipped", self._destination(schedule), notice, tries=MAX_UNKNOWN_NOTICES)
        return ""

    def _instruction(self, schedule: Schedule) -> Instruction:
        title = self.directory.title(schedule.conversation.room)
        chat_id, reason = self._destination(schedule).chat_id, f"the {schedule.kind} {schedule.name} was due"
        instruction = Instruction(schedule.persona, chat_id, schedule.creator, schedule.text, reason, title)
        instruction = replace(instruction, sources=schedule.sources)
        return instruction if schedule.creator.id else replace(instruction, origin=UNATTENDED)

    def _destination(self, schedule: Schedule) -> Destination:
        _, chat_id = self.aliases.ids(schedule.conversation.room)
        return Destination(schedule.persona, chat_id, schedule.conversation.topic)
