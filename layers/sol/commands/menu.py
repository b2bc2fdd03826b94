"""The core's chat commands."""

from sol.channels.router import ChannelRouter
from sol.commands import allow, erase, memory, remove, room, undo, usage
from sol.commands.call import CommandCall, CommandHandler
from sol.config.settings import Settings
from sol.conversation.access import Access
from sol.wiring.feature import CommandGroup, Features

FOR_ADMINS = " (admins)"
"""Ends the docstring of a command that only admins may use."""


async def help_(
    call: CommandCall, features: Features, settings: Settings, access: Access, channels: ChannelRouter
) -> str:
    """List the commands"""
    prefix = channels.of(call.message.chat_id).command_prefix(call.message.persona)
    listed = {
        name: f"{prefix}{name}: {text[0].lower()}{text[1:].removesuffix(FOR_ADMINS)}"
        for name, text in features.command_descriptions(call.channel, settings).items()
        if name != "start" and (access.is_admin(call.person) or not text.endswith(FOR_ADMINS))
    }
    grouped = {name for group in features.command_groups for name in group.names.split()}
    others = CommandGroup("more", " ".join(name for name in listed if name not in grouped))
    sections = []
    for group in (*features.command_groups, others):
        if rows := [listed[name] for name in group.names.split() if name in listed]:
            typed = (f"`{prefix}{each[1:]}`" if each.startswith("/") else f"`{each}`" for each in group.examples)
            examples = [f"try {' or '.join(typed)}"] if group.examples else []
            sections.append("\n".join([f"**{group.heading}**", *rows, *examples]))
    return "\n\n".join(["ask me in your own words, or use a command.", *sections])


async def start(call: CommandCall) -> str:
    """Say what Sol does"""
    return (
        f"i'm {call.message.persona.replace('_', ' ').title()}. write to me as you would to a colleague. "
        "i remember what is said in the team's chats, and what you tell me in private stays out of them. "
        "/help lists the commands."
    )


HANDLERS: dict[str, CommandHandler] = {
    "help": help_,
    "start": start,
    "undo": undo.undo,
    "status": room.status,
    "usage": usage.usage,
    "stop": room.stop,
    "why": room.why,
    "quiet": room.quiet,
    "new": room.new,
    "compact": room.compact,
    "remember": memory.remember,
    "memory": memory.show,
    "forget": memory.forget,
    "erase": erase.erase,
    "allow": allow.allow,
    "disallow": allow.disallow,
    "remove": remove.remove,
    "readmit": remove.readmit,
}
