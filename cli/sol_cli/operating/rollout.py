"""Applies a config and its secrets to a stack. Everything is checked before anything is written."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from sol.app.core import FEATURES
from sol.aws.runtime import Runtime
from sol.channels.telegram.operating import Bot, bots_of, host_of
from sol.channels.telegram.tokens import bot_id, is_token, token_variable
from sol.config.file import config_path, read_config
from sol.config.published import read_written_config_json
from sol.config.secrets import Secrets, read_secrets, store_secrets
from sol.config.settings import Config
from sol.deploy.setup import missing_secrets
from sol.domain.errors import OperatorError
from sol.models.catalog import Catalog
from sol.wiring.lifecycle import Report
from sol_cli.console import notes
from sol_cli.deployment import Deployment
from sol_cli.workspace import key_variable, local_secrets, refuse_unusable
from sol_infra.preflight import refuse_undeployable


def config_file() -> Config:
    """Read the config file, which must exist. Deploying the defaults from a wrong folder would lock a team out."""
    path = config_path()
    if not path.exists():
        raise OperatorError(f"There is no {path}: run `sol init`, or name the file in SOL_CONFIG.")
    config = read_config(path)
    refuse_undeployable(config, path)
    return config


def published_config(runtime: Runtime) -> Config:
    try:
        return Config.model_validate_json(read_written_config_json(runtime.table("work")))
    except ValueError:
        raise OperatorError("Another version of Sol wrote the stack's config: run `sol deploy`.") from None


@dataclass(frozen=True)
class Rollout:
    deployment: Deployment
    config: Config
    stored: Secrets
    to_store: Mapping[str, str] = field(repr=False)

    @classmethod
    def checked(cls, deployment: Deployment, config: Config, url: str | None, *, take_over: bool) -> "Rollout":
        """Check the config, the secrets and the bots. `url` is that of the stack's API, if it has one yet."""
        stored, local = read_secrets(deployment.account), local_secrets(config)
        to_store = dict(local.parameters.items() - stored.parameters.items())
        for channel in () if take_over else FEATURES.channels:
            for variable, names in channel.of_other_accounts(config.settings, local, stored).items():
                to_store = {name: value for name, value in to_store.items() if name not in names}
                notes.print(f"{variable} is of another bot than the stack's, which stays. --take-over switches.")
        rollout = cls(deployment, config, stored, to_store)
        rollout._refuse_incomplete()
        for bot in bots_of(config, rollout.secrets):
            webhook = bot.webhook().url
            if webhook and not (take_over or webhook.startswith(f"{url}/")):
                raise OperatorError(
                    f"The bot of persona {bot.persona} is in use at {host_of(webhook)}. "
                    "Give each stack its own bots, or pass --take-over."
                )
        return rollout

    @property
    def secrets(self) -> Secrets:
        """The secrets that the stack will have after this rollout."""
        return Secrets.of({**self.stored.parameters, **self.to_store})

    @property
    def replaced(self) -> list[str]:
        return sorted(self.to_store.keys() & self.stored.parameters.keys())

    def store_secrets(self) -> None:
        store_secrets(self.deployment.account, self.to_store)
        if self.to_store:
            print(f"Stored the secrets {', '.join(sorted(self.to_store))}.", flush=True)

    def finish(self, report: Report, url: str) -> None:
        """Disconnect the bots that the config no longer has, and print the report. Raises if it lists problems."""
        staying = {bot_id(bot.token) for bot in bots_of(self.config, self.secrets)}
        for persona, token in self.stored.bot_tokens.items():
            if is_token(token) and bot_id(token) not in staying:
                with suppress(OperatorError):  # A token that was revoked has no webhook to clear.
                    if Bot(self.config.settings.telegram.api_url, persona, token).disconnect_from(url):
                        print(f"Disconnected the bot that was {persona}.")
        for note in report.notes:
            notes.print(f"Note: {note}")
        for account in report.accounts:
            print(account)
        if report.problems:
            raise OperatorError("\n".join(report.problems))

    def _refuse_incomplete(self) -> None:
        settings, secrets = self.config.settings, self.secrets
        owners: dict[int, str] = {}
        for advice in missing_secrets(settings, secrets).values():
            raise OperatorError(advice)
        for persona in settings.personas_with_bots(secrets.bot_tokens):
            if not is_token(token := secrets.bot_tokens[persona]):
                raise OperatorError(f"Persona {persona} has no bot token: put {token_variable(persona)} in .env.")
            if (owner := owners.setdefault(bot_id(token), persona)) != persona:
                raise OperatorError(f"Personas {owner} and {persona} have the same bot: make one each with @BotFather.")
        refuse_unusable(self.config, secrets)
        if not Catalog(settings, secrets.api_keys).chain("chat"):
            raise OperatorError(f"A stack needs a hosted model: put {key_variable('<provider>')} in .env.")
