"""Checks that each bot's messages reach Sol: its token, its webhook, and what it may read in groups."""

from collections.abc import Iterator
from urllib.parse import urlsplit

import httpx
from telegram import WebhookInfo
from telegram.constants import ChatMemberStatus

from sol.channels.native_ids import NativeIds
from sol.channels.telegram.operating import Bot, Refused, bots_of, host_of
from sol.channels.telegram.tokens import token_variable, webhook_path, webhook_secret
from sol.channels.telegram.webhook import UPDATE_KINDS
from sol.config.published import read_webhook_config
from sol.conversation.aliases import Aliases
from sol.conversation.allowances import Allowances
from sol.domain.errors import OperatorError
from sol.wiring.lifecycle import DeployedStack, Diagnosis, Target, fault, note, ok

_PING_SECONDS = 20
_ABSENT = (ChatMemberStatus.LEFT, ChatMemberStatus.BANNED)


def check(target: Target) -> Iterator[Diagnosis]:
    if target.stack:
        yield _ping(target.stack)
    elif not target.config.settings.personas_with_bots(target.secrets.bot_tokens):
        return
    elif not target.secrets.bot_tokens:
        yield note("there is no bot token, so Telegram is simulated", "run `sol init` for a real bot")
        return
    for persona in target.config.settings.personas_with_bots(target.secrets.bot_tokens):
        if persona not in target.secrets.bot_tokens:
            yield fault(f"{persona} has no bot token", target.after_change(f"put {token_variable(persona)} in .env"))
    allowed = (each for each in target.stores.get(Allowances).groups() if not target.stores.get(NativeIds).native(each))
    present: dict[int, list[str]] = {chat: [] for chat in (*target.config.settings.access.chats, *allowed)}
    answered = False
    for bot in bots_of(target.config, target.secrets):
        try:
            yield from _bot(target, bot, present)
            answered = True
        except OperatorError as error:
            fix = f"check telegram.api_url, and {token_variable(bot.persona)} against @BotFather"
            yield fault(str(error), target.after_change(fix))
    for chat, names in present.items():
        if answered and not names:
            yield fault(
                f"no bot is in the group {chat}",
                f"add one to it, or take the id out of access.chats, or send `/disallow {chat}`",
            )


def _ping(stack: DeployedStack) -> Diagnosis:
    try:
        httpx.get(f"{stack.url}/api/ping", timeout=_PING_SECONDS).raise_for_status()
    except httpx.HTTPError as error:
        cause = error.response.status_code if isinstance(error, httpx.HTTPStatusError) else type(error).__name__
        return fault(f"{stack.url} does not answer ({cause})", stack.logs_advice("webhook"))
    return ok(f"{stack.url} answers")


def _bot(target: Target, bot: Bot, present: dict[int, list[str]]) -> Iterator[Diagnosis]:
    me, webhook = bot.me(), bot.webhook()
    name = f"@{me.username}"
    yield _deployed(target, target.stack, bot, name, webhook) if target.stack else _local(name, webhook)

    not_admin_in, aliases = [], Aliases(target.runtime.table("archive"))
    for chat in present:
        try:
            status = bot.status_in(aliases.ids(chat)[1])
        except Refused:
            continue
        if status not in _ABSENT:
            present[chat].append(name)
            if status != ChatMemberStatus.ADMINISTRATOR:
                not_admin_in.append(str(chat))
    fix = f"make it a group admin; or send @BotFather /setprivacy, choose {name} and Disable, and add it again"
    if me.can_read_all_group_messages:
        yield ok(f"{name} has privacy mode off")
    elif not_admin_in:
        yield fault(f"{name} has privacy mode on, so it misses most messages in {', '.join(not_admin_in)}", fix)
    else:
        yield note(f"{name} has privacy mode on, so it would miss most messages in a new group", fix)


def _local(name: str, webhook: WebhookInfo) -> Diagnosis:
    if webhook.url and urlsplit(webhook.url).hostname != "127.0.0.1":
        fix = "for a deployment, pass --stack NAME; for `sol dev`, use another bot"
        return note(f"{name} sends its messages to {host_of(webhook.url)}, not to this machine", fix)
    return ok(f"{name} is free for `sol dev`")


def _deployed(target: Target, stack: DeployedStack, bot: Bot, name: str, webhook: WebhookInfo) -> Diagnosis:
    secret = read_webhook_config(target.runtime.table("work")).secrets.get(bot.persona)
    if not webhook.url:
        return fault(f"{name} has no webhook", "stop any `sol dev` that uses this bot, and run `sol sync`")
    if webhook.url != f"{stack.url}{webhook_path(bot.persona)}":
        return fault(f"{name} has its webhook elsewhere, at {host_of(webhook.url)}", "run `sol sync --take-over`")
    if not (secret and secret.matches(webhook_secret(bot.token))):
        return fault(f"{name} has a new token, and its webhook still expects the old one", "run `sol sync`")
    if set(UPDATE_KINDS) - set(webhook.allowed_updates or ()):
        return fault(f"{name} has a webhook that is not sent every kind of update", "run `sol sync`")
    # Telegram reports its last error long after the cause is gone, so it counts only while updates are waiting.
    if webhook.pending_update_count and webhook.last_error_message:
        waiting = f"{webhook.pending_update_count} updates wait for the webhook of {name}"
        return fault(
            f"{waiting}: {webhook.last_error_message}", f"run `sol sync`; if it lasts, {stack.logs_advice('webhook')}"
        )
    return ok(f"{name} has its webhook here")
