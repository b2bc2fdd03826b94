"""Declares Slack. Its SDK is imported late, so that a deployment without Slack is spared that."""

import asyncio
from collections.abc import Iterable, Mapping, Sequence

from sol.channels.interface import Channel, ChannelSetup
from sol.channels.native_ids import NativeIds
from sol.channels.numbering import with_numbers
from sol.channels.slack.apps import Apps, app_token_variable, route, secret_variable, token_variable
from sol.channels.slack.ids import SlackIds
from sol.channels.slack.manifest import APPS_PAGE, creation_link
from sol.config.file import config_path
from sol.config.secrets import SLACK_BOT_TOKEN, SLACK_SIGNING_SECRET, Secrets
from sol.config.settings import Config, Settings
from sol.config.slack import is_slack_id
from sol.domain.errors import OperatorError
from sol.wiring.container import Container
from sol.wiring.feature import Feature
from sol.wiring.lifecycle import ChannelLifecycle, Diagnosis, LocalRun, Report, Target, fault


class SlackLifecycle(ChannelLifecycle):
    name = "slack"
    admins_key, groups_key, group_word = "slack.admins", "slack.channels", "channel"

    def open(self, setup: ChannelSetup) -> Channel | None:
        if not setup.settings.slack.is_on:
            return None
        from sol.channels.slack.channel import SlackChannel

        return SlackChannel(setup)

    def needs_own_function(self, settings: Settings) -> bool:
        return settings.slack.is_on

    def with_numbers(self, config: Config, stores: Container) -> Config:
        if not (slack := config.settings.slack).is_on:
            return config
        lists = {"admins": slack.admins, "users": slack.users, "chats": slack.channels}
        number = SlackIds(stores.get(NativeIds)).number
        return with_numbers(config, lists | {"open_chats": slack.open_channels}, is_slack_id, number)

    def admins(self, settings: Settings) -> Iterable[object]:
        return settings.slack.admins

    def written_id(self, number: int, stores: Container) -> str:
        return stores.get(SlackIds).native(number)

    def missing_secrets(self, settings: Settings, secrets: Secrets) -> Mapping[str, str]:
        """A persona needs an app if it has no account elsewhere, and the first one does if none has an app."""
        if not settings.slack.is_on:
            return {}
        tokens, elsewhere = secrets.slack_bot_tokens, {*secrets.bot_tokens, *settings.matrix_users}
        wanted = [name for name in settings.personas if name in tokens or name not in elsewhere]
        missing = {}
        for name in wanted or [next(iter(settings.personas))]:
            if name not in tokens:
                advice = f"put {token_variable(name)} in .env. This link makes its app: {creation_link(name)}"
                missing[f"{SLACK_BOT_TOKEN}/{name}"] = f"Persona {name} has no Slack token: {advice}"
            if name not in secrets.slack_signing_secrets:
                advice = f"put {secret_variable(name)} in .env, and for `sol dev` also {app_token_variable(name)}."
                missing[f"{SLACK_SIGNING_SECRET}/{name}"] = f"Persona {name} has no Slack signing secret: {advice}"
        return missing

    def refuse_stray_secrets(self, settings: Settings, secrets: Secrets) -> None:
        kinds = (
            (token_variable, secrets.slack_bot_tokens, "xoxb-"),
            (secret_variable, secrets.slack_signing_secrets, ""),
            (app_token_variable, secrets.slack_app_tokens, "xapp-"),
        )
        for variable, given, start in kinds:
            if len({*given.values()}) < len(given):
                raise OperatorError(f"two personas have the same {variable('<persona>')}; each app has its own")
            for persona, secret in given.items():
                if persona not in settings.personas or not settings.slack.is_on:
                    table = f"[personas.{persona}]" if settings.slack.is_on else "admins under [slack]"
                    raise OperatorError(
                        f"{variable(persona)} is set, but {config_path()} has no {table}; add or unset it"
                    )
                if not secret.startswith(start):
                    raise OperatorError(f"{variable(persona)} holds something else: that token starts with {start}")

    def of_other_accounts(self, settings: Settings, local: Secrets, stored: Secrets) -> Mapping[str, Sequence[str]]:
        others = {}
        for persona, token in local.slack_bot_tokens.items():
            if stored.slack_bot_tokens.get(persona, token) != token:
                from sol.channels.slack.operating import is_another_app

                if asyncio.run(
                    is_another_app(settings.slack.api_url, persona, token, stored.slack_bot_tokens[persona])
                ):
                    others[token_variable(persona)] = [
                        f"{each}/{persona}" for each in (SLACK_BOT_TOKEN, SLACK_SIGNING_SECRET)
                    ]
        return others

    async def connect(self, target: Target, base_url: str, report: Report) -> None:
        if target.config.settings.slack.is_on:
            from sol.channels.slack.operating import connect

            await connect(target, base_url, report)

    def serve(self, target: Target, run: LocalRun) -> list[int]:
        settings, secrets, report = target.config.settings, target.secrets, Report()
        if not settings.slack.is_on:
            return []
        from sol.channels.slack.operating import apis_of, connect
        from sol.channels.slack.socket_mode import listen

        for advice in self.missing_secrets(settings, secrets).values():
            raise OperatorError(advice)
        installation = asyncio.run(connect(target, None, report))
        if report.problems:
            raise OperatorError("; ".join(report.problems))
        run.say(str(report))
        for persona, api in apis_of(target).items():
            if token := secrets.slack_app_tokens.get(persona):
                listen(run, api, token, secrets.slack_signing_secrets[persona], target.runtime.clock)
            else:
                run.say(f"Without {app_token_variable(persona)}, Slack must reach {run.url}{route(persona)}.")
        return [target.stores.get(SlackIds).number(app.user) for app in installation.apps.values()]

    def served_with(self, settings: Settings, secrets: Secrets) -> object:
        tokens = secrets.slack_bot_tokens, secrets.slack_signing_secrets, secrets.slack_app_tokens
        return settings.slack.is_on, settings.slack.api_url, tokens

    def check(self, target: Target) -> Iterable[Diagnosis]:
        if not target.config.settings.slack.is_on:
            return ()
        from sol.channels.slack import doctor

        missing = self.missing_secrets(target.config.settings, target.secrets).values()
        lacking = [fault(problem, target.after_change(fix)) for problem, _, fix in (e.partition(": ") for e in missing)]
        return [*lacking, *asyncio.run(doctor.check(target))]

    def disconnect(self, target: Target, base_url: str, report: Report) -> None:
        """A bot's token cannot take an app's address back, and revoking it would uninstall the app."""
        for persona in target.stores.get(Apps).read().apps if target.config.settings.slack.is_on else ():
            advice = f"delete it, or give it another address, at {APPS_PAGE}"
            report.problems.append(f"The Slack app of {persona} goes on calling this stack: {advice}.")


FEATURE = Feature(channel=SlackLifecycle())
