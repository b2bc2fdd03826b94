"""Declares Telegram, and tells it where to send each bot's updates."""

import asyncio
import threading
from collections.abc import Iterable, Mapping, Sequence
from contextlib import aclosing, suppress

from telegram.error import TelegramError

from sol.channels.floods import Floods
from sol.channels.interface import ChannelSetup
from sol.channels.native_ids import NativeIds
from sol.channels.telegram import doctor
from sol.channels.telegram.bots import Bots, translated
from sol.channels.telegram.channel import TelegramChannel
from sol.channels.telegram.operating import bots_of
from sol.channels.telegram.polling import poll
from sol.channels.telegram.tokens import bot_id, is_token, token_variable, webhook_path, webhook_secret
from sol.channels.telegram.webhook import UPDATE_KINDS
from sol.config.file import config_path
from sol.config.published import WebhookSecret
from sol.config.secrets import BOT_TOKEN, Secrets
from sol.config.settings import Settings
from sol.domain.errors import Defer, OperatorError, TokenRefused, Unreachable
from sol.wiring.container import Container
from sol.wiring.feature import Feature
from sol.wiring.lifecycle import ChannelLifecycle, Diagnosis, LocalRun, Report, Target


class TelegramLifecycle(ChannelLifecycle):
    name = "telegram"
    admins_key, groups_key = "access.admins", "access.chats"

    def open(self, setup: ChannelSetup) -> TelegramChannel:
        bots = Bots(setup.settings.telegram.api_url, setup.secrets.bot_tokens)
        setup.closing.push_async_callback(bots.aclose)
        return TelegramChannel(bots, Floods(setup.work, setup.clock), setup.aliases)

    def admins(self, settings: Settings) -> Iterable[object]:
        return settings.access.admins

    def written_id(self, number: int, stores: Container) -> str:
        return "" if stores.get(NativeIds).native(number) else str(number)

    def webhook_secrets(self, settings: Settings, secrets: Secrets) -> Mapping[str, WebhookSecret]:
        tokens = {name: each for name, each in secrets.bot_tokens.items() if name in settings.personas}
        return {n: WebhookSecret.from_secret(bot_id(t), webhook_secret(t)) for n, t in tokens.items() if is_token(t)}

    def missing_secrets(self, settings: Settings, secrets: Secrets) -> Mapping[str, str]:
        return {
            f"{BOT_TOKEN}/{name}": f"Persona {name} has no bot token: put {token_variable(name)} in .env."
            for name in settings.personas_with_bots(secrets.bot_tokens)
            if name not in secrets.bot_tokens
        }

    def refuse_stray_secrets(self, settings: Settings, secrets: Secrets) -> None:
        for persona, token in secrets.bot_tokens.items():
            variable, file = token_variable(persona), config_path()
            if persona not in settings.personas:
                raise OperatorError(f"{variable} is set, but {file} has no [personas.{persona}]; add or unset it")
            if not is_token(token):
                raise OperatorError(f"{variable} is not a bot token; @BotFather gives one of the form 123456:ABC-def")

    def of_other_accounts(self, settings: Settings, local: Secrets, stored: Secrets) -> Mapping[str, Sequence[str]]:
        return {
            token_variable(persona): [f"{BOT_TOKEN}/{persona}"]
            for persona, token in local.bot_tokens.items()
            if is_token(theirs := stored.bot_tokens.get(persona, "")) and bot_id(theirs) != bot_id(token)
        }

    async def connect(self, target: Target, base_url: str, report: Report) -> None:
        await _connect(target, base_url, report)

    def serve(self, target: Target, run: LocalRun) -> list[int]:
        settings, tokens, report = target.config.settings.telegram, target.secrets.bot_tokens, Report()
        base_url = run.url if settings.delivery == "webhook" else None
        if not (connected := asyncio.run(_connect(target, base_url, report))):
            raise OperatorError(str(report))
        run.say(str(report))
        for persona in () if base_url else connected:
            threading.Thread(target=poll, args=(run, settings.api_url, persona, tokens[persona]), daemon=True).start()
        return list(map(bot_id, tokens.values()))

    def served_with(self, settings: Settings, secrets: Secrets) -> object:
        return secrets.bot_tokens, settings.telegram

    def check(self, target: Target) -> Iterable[Diagnosis]:
        return doctor.check(target)

    def disconnect(self, target: Target, base_url: str, report: Report) -> None:
        """Telegram then keeps new messages, and does not send them to a stack that is being deleted."""
        for bot in bots_of(target.config, target.secrets) if base_url else ():
            try:
                if bot.disconnect_from(base_url):
                    report.accounts.append(f"Disconnected the bot of {bot.persona}.")
            except OperatorError as error:
                report.problems.append(f"The bot of {bot.persona} keeps its webhook: {error}")


async def _connect(target: Target, base_url: str | None, report: Report) -> list[str]:
    """Returns the personas that are now connected."""
    settings, tokens, connected = target.config.settings, target.secrets.bot_tokens, []
    commands = target.features.command_descriptions(TelegramChannel.name, settings)
    async with aclosing(Bots(settings.telegram.api_url, tokens)) as bots:
        for persona in settings.personas_with_bots(tokens):
            try:
                report.accounts.append(f"{persona} is @{await _register(bots, persona, base_url, commands)}")
                connected.append(persona)
            except OperatorError as error:
                report.problems.append(str(error))
    return connected


async def _register(bots: Bots, persona: str, base_url: str | None, commands: Mapping[str, str]) -> str:
    """Register the webhook, or with no address delete it so that polling works. Returns the bot's username.

    Pending updates are never dropped: they are what was said while Sol was down.
    """
    bot = bots[persona]
    try:
        with translated(persona):
            me = await bot.get_me()
            # The command menu is optional. If Telegram refuses it, the webhook is still registered.
            with suppress(TelegramError):
                await bot.set_my_commands(list(commands.items()))
            if base_url:
                url = base_url + webhook_path(persona)
                await bot.set_webhook(url, secret_token=webhook_secret(bot.token), allowed_updates=UPDATE_KINDS)
            else:
                await bot.delete_webhook()
    except TokenRefused:
        raise
    except (Unreachable, Defer):
        raise OperatorError(f"could not reach Telegram for persona {persona}; try again") from None
    except TelegramError as error:
        raise OperatorError(f"Telegram refused the webhook of persona {persona}: {error.message}") from None
    return me.username or ""


FEATURE = Feature(channel=TelegramLifecycle())
