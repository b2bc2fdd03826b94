"""The third stage: gets an answer from the model and its tools."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from functools import partial

from sol.agent.loop import EARLIER_RECEIPTS, has_called_tools, run_tool_loop
from sol.agent.runner import ToolCaller, ToolRunner
from sol.aws.telemetry import logger
from sol.budget.payer import charged_to
from sol.channels.outbox import Delivery
from sol.config.settings import Settings
from sol.conversation.wording import format_line
from sol.domain.clock import Clock, Deadline
from sol.domain.errors import ChannelError, PermanentFailure, RetryableFailure, SplitBatch
from sol.domain.events import Offer
from sol.domain.ids import Destination
from sol.domain.messages import Outgoing, Poll
from sol.inbox.polls import PollEnded, Polls
from sol.inbox.steps import ASIDE, StepLog
from sol.models.chain import Models
from sol.models.errors import NoAnswer
from sol.models.messages import Message, ModelReply, ToolSpec
from sol.tools.tool import Context
from sol.turn.addressing import reply_destination
from sol.turn.attachments import AttachmentOpener, is_unreadable
from sol.turn.context import ContextLoader, EarlyContext
from sol.turn.cues import asks_nothing_of, at_hand, is_plain, subject_of
from sol.turn.deliver import answer_destination
from sol.turn.exposure import exposure_of
from sol.turn.model_calls import ModelCalls
from sol.turn.progress import ProgressIndicator
from sol.turn.prompt import PromptContext
from sol.turn.rules import MAX_ANSWERED
from sol.turn.silence import is_silence, knows_nothing, without_signal
from sol.turn.stop_watcher import StopWatcher, check_question_is_whole
from sol.turn.types import (
    ANSWER,
    CAPPED,
    GAVE_UP,
    STOPPED,
    Decision,
    Effort,
    Instruction,
    NoModel,
    Outcome,
    OverBudget,
    Reply,
    Respond,
    Silent,
    Stopped,
    Turn,
    TurnInput,
)

SEND_SECONDS = 20
"""The part of the deadline that is kept for saving and sending the answer."""

OVERFLOW = (
    f"more than {MAX_ANSWERED} messages were waiting. i'm answering the last {MAX_ANSWERED}; the rest count as context."
)
SEEN = "👀"
"""For a message that asked nothing and got no words. It promises nothing, in case the message did ask."""
CUT_OFF_NOTE = "\n\n(cut off at the length limit; ask me to go on)"
_NOTICES = {
    "empty": "the model came back with nothing, more than once. no answer from me; try putting it another way.",
    "rejected": "the model refused that request, so i have no answer. try a shorter or different message.",
    "misconfigured": "i can't get into any model. an admin should check the API key and the model names.",
}


@dataclass(frozen=True)
class Generator:
    settings: Settings
    context_loader: ContextLoader
    attachments: AttachmentOpener
    models: Models
    tools: ToolRunner
    stop_watcher: StopWatcher
    polls: Polls
    clock: Clock

    async def generate(self, turn: Turn, decision: Decision, early: EarlyContext) -> Outcome:
        """Work out the outcome and store it, unless an earlier attempt has.

        If no model answers someone who asked, this raises RetryableFailure or PermanentFailure.
        """
        if not isinstance(decision, Respond):
            return Silent()
        turn.permit.act_for(decision.about.people)
        turn.permit.draw_on([turn.conversation.room])
        if decision.skipped:
            first = decision.skipped[0].message
            await turn.outbox.send(f"{ASIDE}overflow", reply_destination(turn.conversation, first), OVERFLOW)
        if outcome := _stored_outcome(turn.steps):
            return outcome
        try:
            with charged_to(person=decision.asker, background=not decision.prompted):
                await self._store_answer(turn, decision, early)
        except NoAnswer as error:
            if error.reason == "budget":
                turn.steps.put(CAPPED, error.cap)
            else:
                await self._fail(turn, decision, error)
        outcome = _stored_outcome(turn.steps)
        assert outcome
        return outcome

    async def _store_answer(self, turn: Turn, decision: Respond, early: EarlyContext) -> None:
        """Store the step ANSWER, or STOPPED if /stop comes first, and show progress meanwhile."""
        me = await turn.account(decision.persona)
        progress = ProgressIndicator(
            turn, answer_destination(turn, decision), decision.about.last.message_id, self.clock
        )
        # An answer that may yet turn out to be silence is not shown as it forms.
        on_text = None if decision.may_be_silent else progress.show

        async def write() -> Reply:
            about = await self.attachments.open(turn, decision.about)
            if is_unreadable(about):
                return Reply(text=_problems(about, decision).strip())
            context = await self.context_loader.load(turn, me, replace(decision, about=about), early)
            turn.permit.draw_on(context.background.recalled.rooms)
            reply = await self._ask_model(turn, decision, context, on_text)
            progress.finish()
            if decision.revise and reply.text:
                reply.text = decision.revise(reply.text)
                reply.receipts = reply.receipts if reply.text else []
            return reply

        async with nullcontext() if decision.revise else progress.running():
            writing = turn.steps.once(ANSWER, write)
            await self.stop_watcher.run_unless_stopped(turn, me, decision.about, writing, asked=decision.prompted)

    async def _ask_model(
        self, turn: Turn, decision: Respond, context: PromptContext, on_text: Callable[[str], None] | None
    ) -> Reply:
        deadline = Deadline(turn.deadline.at - SEND_SECONDS)
        unasked = asks_nothing_of(turn, decision, context)
        calls = ModelCalls(
            self.models,
            turn,
            context,
            on_text,
            deadline,
            may_be_silent=decision.may_be_silent,
            asks_nothing=unasked,
            is_plain=is_plain(context),
        )

        async def ask(exchange: Sequence[Message], tools: Sequence[ToolSpec], last: bool) -> ModelReply:
            reply = await calls.ask(exchange, tools, last)
            if decision.prompted:
                await check_question_is_whole(turn, decision.about, self.clock)
            return reply

        async def offer(name: str, request: Offer) -> bool:
            to = answer_destination(turn, decision)
            delivery = await turn.outbox.send(name, to, request.text, request.buttons)
            if arrived := bool(delivery.refs) and not delivery.in_doubt:
                self.tools.note_buttons(request, to, delivery.refs[-1])
            return arrived

        tool_context = self._tool_context(
            turn, context, decision.instruction, deadline, at_hand(context, unasked=unasked)
        )
        cause = decision.instruction or decision.approved
        cited = await self.tools.shown(cause.sources if cause else ())
        tool_context = replace(tool_context, exposure=exposure_of(context, decision, tool_context.subject, cited))
        send = partial(send_outgoing, turn, answer_destination(turn, decision), tool_context.principal, self.polls)
        caller = ToolCaller(turn.steps, turn.permit, tool_context, decision.persona, offer, send)
        result = await run_tool_loop(self.tools, caller, ask, decision.approved.call if decision.approved else None)
        last = result.replies[-1]
        silent = is_silence(last.text, optional=decision.may_be_silent) or (
            bool(decision.label) and knows_nothing(last.text)
        )
        words = "" if silent and (decision.may_be_silent or unasked) else without_signal(result.text)
        text = _problems(calls.context.question, decision) + words + (CUT_OFF_NOTE if last.cut_off else "")
        effort = Effort(
            model=last.model,
            tools=[call.name[:64] for each in result.replies for call in each.tool_calls],
            input_tokens=sum(each.input_tokens for each in result.replies),
            output_tokens=sum(each.output_tokens for each in result.replies),
            recalled=calls.recalled,
            reached=context.background.recalled.reached,
        )
        # Work that nobody asked for just now may stay silent, whatever it has done. An outside agent gets words alone.
        told = not turn.origin.is_outsider and bool(words or not decision.instruction)
        receipts = [*(turn.steps.get(EARLIER_RECEIPTS) or context.earlier_actions), *result.receipts]
        names = " ".join([context.me.name, *(each.name for each in context.background.recalled.people)])
        return Reply(
            text=text if words else "",
            quotes=result.exposure.quotes(" ".join([words, *result.actions]), names),
            after_outside_text=result.exposure.opened,
            receipts=receipts if told else [],
            reaction=result.reaction or (SEEN if unasked and not words else None),
            actions=[*context.earlier_actions, *result.actions],
            crowded=context.crowded,
            refused=calls.history_refused,
            effort=effort,
        )

    def _tool_context(
        self,
        turn: Turn,
        context: PromptContext,
        instruction: Instruction | None,
        deadline: Deadline,
        in_view: frozenset[str],
    ) -> Context:
        question = context.question
        return Context(
            conversation=turn.conversation,
            audience=context.background.audience,
            asker=question.last.speaker,
            principal=_principal(question) if context.prompted or question.instruction else None,
            now=context.now,
            deadline=deadline,
            speech=self.settings.speech.of(turn.conversation.room, question.last.chat_id),
            settings=self.settings,
            repository=context.background.repository,
            persona=context.me.persona,
            chat_id=question.last.chat_id,
            reply_topic=question.messages[-1].message.reply_topic if question.messages else 0,
            origin=context.origin,
            question="\n".join(format_line(line, context.now.tzinfo) for line in question.lines),
            subject=subject_of(context),
            at_hand=in_view,
            hops=max((each.message.hop for each in question.messages), default=0),
            approver=instruction.approver if instruction else None,
        )

    async def _fail(self, turn: Turn, decision: Respond, error: NoAnswer) -> None:
        logger.error("no answer from the models", reason=error.reason, detail=error.detail)
        if not decision.prompted:
            turn.steps.put(GAVE_UP, True)
            return
        with suppress(ChannelError):  # The next attempt, or the failure notice, tries again.
            await turn.outbox.withdraw_preview(ANSWER.name)
        if error.reason == "unavailable":
            raise RetryableFailure(error.retry_after) from None
        if error.reason == "rejected" and len(decision.about.lines) > 1 and not has_called_tools(turn.steps):
            raise SplitBatch from None
        raise PermanentFailure(_NOTICES[error.reason]) from None


def _stored_outcome(steps: StepLog) -> Outcome | None:
    if cap := steps.get(CAPPED):
        return OverBudget(cap)
    if GAVE_UP in steps:
        return NoModel()
    if STOPPED in steps:
        return Stopped()
    if reply := steps.get(ANSWER):
        return reply if reply.text or reply.receipts or reply.reaction else Silent(reply.effort)
    return None


def _principal(question: TurnInput) -> int | None:
    """The last person who asked in their own words. If there are several, the batch is split before any tool runs."""
    if any(each.message.unverified for each in question.messages):
        return None
    own = (line.speaker for line in reversed(question.lines) if not (line.forwarded_from or line.speaker.is_bot))
    return next((speaker.id for speaker in own if speaker.id), None)


def _problems(about: TurnInput, decision: Respond) -> str:
    """What could not be read of the attachments. It goes before the answer, if someone asked for one."""
    return "".join(f"{problem}.\n\n" for problem in about.problems) if decision.prompted else ""


async def send_outgoing(turn: Turn, to: Destination, asker: int | None, polls: Polls, outgoing: Outgoing) -> Delivery:
    """Raises Undeliverable if the chat takes no such thing."""
    # It is named by its content, so that a turn which starts again, with other steps, does not send it twice.
    content = repr(outgoing).encode() if isinstance(outgoing, Poll) else outgoing.name.encode() + outgoing.content
    name = f"{ASIDE}sent.{hashlib.sha256(content).hexdigest()[:16]}"
    delivery = await turn.outbox.send_outgoing(name, to, outgoing)
    if isinstance(outgoing, Poll) and delivery.refs and (ref := delivery.refs[0]).file_id:
        askers = (asker,) if asker else ()
        at, mark = turn.claim.moment
        poll = PollEnded(ref.file_id, replace(to, reply_to=ref.message_id), askers, at, erasure_mark=mark)
        polls.add(turn.conversation, (await turn.account(to.persona)).id, poll, outgoing.seconds)
    return delivery
