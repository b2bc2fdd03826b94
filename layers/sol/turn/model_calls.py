"""Asks the chat model for a turn, and simplifies the prompt if the provider refuses it."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from sol.aws.table import Key
from sol.aws.telemetry import logger
from sol.conversation.directory import Head
from sol.domain.clock import Deadline
from sol.memory.recall import Recalled
from sol.models.chain import Models
from sol.models.errors import NoAnswer
from sol.models.messages import Limits, Message, ModelReply, ToolSpec
from sol.turn.forms import before_open_form, without_forms
from sol.turn.prompt import PromptContext, build_prompt, cited_links
from sol.turn.silence import is_silence
from sol.turn.types import Turn


class ModelCalls:
    """The model calls of one attempt. It keeps track of what they had to leave out."""

    def __init__(
        self,
        models: Models,
        turn: Turn,
        context: PromptContext,
        on_text: Callable[[str], None] | None,
        deadline: Deadline,
        *,
        may_be_silent: bool,
        asks_nothing: bool,
        is_plain: bool,
    ) -> None:
        self.context = context
        self.recalled: list[Key] = []
        """The memories that the latest prompt had room for."""
        self.history_refused = False
        self._models = models
        self._permit = turn.permit
        self._may_be_silent = may_be_silent or asks_nothing
        self._asks_nothing = asks_nothing
        self._is_plain = is_plain
        self._model_is_small = False
        self._on_text = on_text
        self._deadline = deadline
        recalled, lines = context.background.recalled, (*context.background.history, *context.question.lines)
        people = {each.speaker for each in (*lines, *recalled.hits)} | {each.speaker for each in recalled.people}
        self._for_the_chat = partial(
            without_forms, me=context.me, links=cited_links(context), headings=recalled.headings, people=people
        )

    async def ask(self, exchange: Sequence[Message], tools: Sequence[ToolSpec], last: bool) -> ModelReply:
        # Someone who asked is owed an answer, so a model that declines is asked once more.
        for _ in range(2):
            try:
                reply = await self._ask_leaving_out_what_is_refused(exchange, tools, last)
            except NoAnswer as error:
                if error.reason == "empty" and self._asks_nothing and not exchange:
                    return ModelReply("", "")
                if error.reason != "rejected" or not tools:
                    raise
                # A provider may refuse tools without saying so.
                reply = await self._ask(self.context, exchange, (), last)
            if self._model_is_small and not (exchange or last or reply.tool_calls):
                reply = await self._call_in_place_of(reply, tools)
            reply = replace(reply, text=self._for_the_chat(reply.text))
            if reply.tool_calls or self._may_be_silent or (reply.text and not is_silence(reply.text, optional=False)):
                return reply
        raise NoAnswer("empty", f"{reply.model}: declined to answer")

    async def _call_in_place_of(self, words: ModelReply, tools: Sequence[ToolSpec]) -> ModelReply:
        """Ask once more for a tool that the question called for, without the persona's own earlier lines.

        A small model goes on as it began: once it has answered in words, it says "will do" and calls nothing.
        """
        background = self.context.background
        others = [line for line in background.history if not line.persona]
        if len(others) == len(background.history) or not any(each.cued for each in tools):
            return words
        context = replace(self.context, background=replace(background, history=others))
        with suppress(NoAnswer):
            if (second := await self._ask(context, (), tools, last=False)).tool_calls:
                return second
        return words

    async def _ask_leaving_out_what_is_refused(
        self, exchange: Sequence[Message], tools: Sequence[ToolSpec], last: bool
    ) -> ModelReply:
        context, question, background = self.context, self.context.question, self.context.background
        try:
            return await self._ask(context, exchange, tools, last)
        except NoAnswer as error:
            if error.reason == "rejected" and question.images:
                problems = (*question.problems, "the model wouldn't take the image, so i haven't seen it")
                self.context = replace(context, question=replace(question, images=(), problems=problems))
                return await self._ask_leaving_out_what_is_refused(exchange, tools, last)
            if error.reason != "rejected" or not (
                background.history or background.recalled.hits or background.head.summary
            ):
                raise
        # Otherwise one line that a provider will not take would silence its conversation for good.
        bare = replace(background, head=Head(), history=(), whole=False, recalled=Recalled(reached=False))
        reply = await self._ask(replace(context, background=bare), exchange, tools, last)
        conversation = question.last.conversation.key
        logger.warning("answered without history, which the provider refused", conversation=conversation)
        self.history_refused = True
        return reply

    async def _ask(
        self, context: PromptContext, exchange: Sequence[Message], tools: Sequence[ToolSpec], last: bool
    ) -> ModelReply:
        def prompt(limits: Limits) -> list[Message]:
            self._model_is_small = limits.small and limits.tools and not limits.tiny
            messages, self.recalled = build_prompt(
                context, exchange, limits, [each.name for each in tools if each.cued]
            )
            return messages

        return await self._models.complete(
            "vision" if context.question.images else "coder" if context.background.repository else "chat",
            prompt,
            deadline=self._deadline,
            persona=context.persona.name,
            tools=tools,
            must_answer=last,
            words_will_do=self._is_plain and not (exchange or any(each.cued for each in tools)),
            on_text=self._show if self._on_text else None,
            before_call=self._check_permit,
        )

    def _show(self, unfinished: str) -> None:
        assert self._on_text
        self._on_text(self._for_the_chat(before_open_form(unfinished)))

    async def _check_permit(self) -> None:
        await self._permit.check()
