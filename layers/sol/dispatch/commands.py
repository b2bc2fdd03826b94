"""Runs a chat command once, and sends its answer."""

from contextlib import suppress
from dataclasses import dataclass

from sol.aws import keys
from sol.budget.payer import charged_to
from sol.channels.router import ChannelRouter
from sol.commands.call import CommandCall, CommandFiles, CommandReply, ModelRequest
from sol.dispatch.approvals import APPROVAL_COMMANDS, ApprovalRunner
from sol.domain.clock import DAY, Clock
from sol.domain.errors import ChannelError, Undeliverable
from sol.domain.ids import Destination
from sol.domain.messages import Command, IncomingMessage, Speaker
from sol.inbox.once import OnceMarkers
from sol.inbox.steps import Step
from sol.turn.addressing import reply_destination
from sol.turn.pipeline import Pipeline, run_turn
from sol.turn.types import Instruction, Turn
from sol.wiring.container import Container
from sol.wiring.feature import Features

COMMAND = Step("command", CommandReply)


@dataclass(frozen=True)
class CommandRunner:
    features: Features
    container: Container
    channels: ChannelRouter
    approvals: ApprovalRunner
    pipeline: Pipeline
    once: OnceMarkers
    clock: Clock

    def is_command(self, message: IncomingMessage) -> bool:
        """Whether a message is one of Sol's commands, or a press of one of its buttons."""
        if message.edited_at or message.speaker.is_bot or not message.command:
            return False
        return self._knows(message.command) or message.press is not None

    def _knows(self, command: Command) -> bool:
        return command.name in (*self.features.commands, *APPROVAL_COMMANDS)

    async def run(self, turn: Turn, message: IncomingMessage) -> None:
        assert message.command
        command = message.command
        if message.press:
            with suppress(ChannelError):
                await turn.channel.acknowledge_press(message.persona, message.press)
        if not self._knows(command) or not await self._is_for_us(turn, message, command):
            return
        # Someone who was removed keeps only the right to be forgotten.
        if command.name != "erase":
            turn.permit.act_for([message.speaker.id])
            await turn.permit.check()
        if command.name in APPROVAL_COMMANDS:
            await self.approvals.run(turn, message, command)
            return
        to = reply_destination(turn.conversation, message)
        call = CommandCall(
            turn.claim.ref,
            message,
            command.argument,
            to,
            turn.channel.name,
            turn.permit,
            turn.claim.received,
            self.clock(),
            self.channels.written_id,
        )

        if not (reply := turn.steps.get(COMMAND)):
            result = await self.container.call(self.features.commands[command.name], call)
            if isinstance(result, ModelRequest):
                await self._ask_model(turn, message, result)
                return
            if isinstance(result, CommandFiles):
                result = await _send_files(turn, to, result)
            reply = result if isinstance(result, CommandReply) else CommandReply(result or "", {})
            turn.steps.put(COMMAND, reply)
        if reply.used_the_button and message.press:
            with suppress(ChannelError):
                await turn.channel.remove_buttons(to, message.ref)
        if reply.text:
            await turn.outbox.send(COMMAND.name, to, reply.text, reply.buttons)

    async def _ask_model(self, turn: Turn, message: IncomingMessage, request: ModelRequest) -> None:
        # The request quotes other people, so its author has no id, and no tool acts for the caller.
        person, author = message.speaker.id, Speaker(message.speaker.name)
        instruction = Instruction(
            message.persona,
            message.chat_id,
            author,
            request.instruction,
            request.reason,
            message.chat_title,
            concerns=person,
            relays=True,
            sources=request.sources,
            reply_topic=message.reply_topic,
        )
        with charged_to(person=person):
            await run_turn(self.pipeline, turn, instruction)

    async def _is_for_us(self, turn: Turn, message: IncomingMessage, command: Command) -> bool:
        if command.bot:
            return command.bot == (await turn.account(message.persona)).username.lower()
        if turn.conversation.private or message.press:
            return True
        # With no persona named, each one in the group gets a copy, and the first to see it answers.
        return self.once.is_first(keys.message_identity(turn.conversation, message.ref), turn.claim.ref, DAY)


async def _send_files(turn: Turn, to: Destination, answer: CommandFiles) -> str:
    """Returns what must be said besides, if anything."""
    try:
        for file in answer.files:
            await turn.outbox.send_outgoing(f"{COMMAND.name}.{file.name}", to, file)
    except Undeliverable as error:
        return f"i couldn't send the files here: {error}."
    return answer.text
