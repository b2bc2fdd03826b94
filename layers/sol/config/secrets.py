"""Bot tokens, passwords and API keys, from SSM."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from secrets import token_hex
from typing import Any

from sol.aws.errors import storage_errors
from sol.aws.runtime import Runtime
from sol.config.settings import Settings

BOT_TOKEN = "bot-token"
API_KEY = "api-key"
SERVICE = "service"
MATRIX_PASSWORD = "matrix-password"
SLACK_BOT_TOKEN = "slack-bot-token"
SLACK_SIGNING_SECRET = "slack-signing-secret"
LOGIN_KEY = "login_key"
"""The service secret that encrypts people's MCP tokens."""
MATRIX_KEY = "matrix_key"
"""The service secret that encrypts the Matrix devices' state, and from which their cross-signing keys come."""

_FOLDERS = {
    BOT_TOKEN: "SOL_BOT_TOKEN_",
    API_KEY: "SOL_API_KEY_",
    SERVICE: "SOL_SECRET_",
    MATRIX_PASSWORD: "SOL_MATRIX_PASSWORD_",
    SLACK_BOT_TOKEN: "SOL_SLACK_BOT_TOKEN_",
    SLACK_SIGNING_SECRET: "SOL_SLACK_SIGNING_SECRET_",
}
"""The start of the variables' names for each folder in SSM, in the order of the fields of `Secrets`."""
_PREFIXES = (*_FOLDERS.values(), "SOL_SLACK_APP_TOKEN_")


@dataclass(frozen=True)
class Secrets:
    bot_tokens: Mapping[str, str] = field(default_factory=dict, repr=False)
    """By persona."""
    api_keys: Mapping[str, str] = field(default_factory=dict, repr=False)
    """By provider."""
    services: Mapping[str, str] = field(default_factory=dict, repr=False)
    """For the tools' services, by name."""
    matrix_passwords: Mapping[str, str] = field(default_factory=dict, repr=False)
    """By persona, as are Slack's."""
    slack_bot_tokens: Mapping[str, str] = field(default_factory=dict, repr=False)
    slack_signing_secrets: Mapping[str, str] = field(default_factory=dict, repr=False)
    slack_app_tokens: Mapping[str, str] = field(default_factory=dict, repr=False)
    """Only `sol dev` uses these, so they are never stored."""

    @classmethod
    def of(cls, parameters: Mapping[str, str]) -> "Secrets":
        def below(folder: str) -> dict[str, str]:
            named = ((name.lower().partition("/"), value.strip()) for name, value in parameters.items())
            return {name: value for (parent, _, name), value in named if parent == folder}

        return cls(*map(below, _FOLDERS))

    @classmethod
    def of_variables(cls, variables: Mapping[str, str]) -> "Secrets":
        """From environment variables, whose names are in upper case."""

        def named(prefix: str) -> dict[str, str]:
            return {
                name.removeprefix(prefix).lower(): v for name, v in variables.items() if name.startswith(prefix) and v
            }

        return cls(*map(named, _PREFIXES))

    @property
    def variables(self) -> dict[str, str]:
        """The inverse of `of_variables`."""
        named = zip(_PREFIXES, vars(self).values(), strict=True)
        return {prefix + name.upper(): value for prefix, values in named for name, value in values.items()}

    @property
    def parameters(self) -> dict[str, str]:
        """By their names below the stack's path."""
        folders = zip(_FOLDERS, vars(self).values(), strict=False)
        return {f"{folder}/{name}": value for folder, values in folders for name, value in values.items()}


def read_secrets(runtime: Runtime) -> Secrets:
    return SecretsReader(runtime)()


class SecretsReader:
    """Reads the secrets, and has them decrypted again only when one has changed, since KMS charges for each."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._held: dict[str, dict[str, Any]] = {}

    def __call__(self) -> Secrets:
        if not self._held or _versions(self._parameters(decrypted=False)) != _versions(self._held):
            self._held = self._parameters(decrypted=True)
        return Secrets.of({name: each["Value"] for name, each in self._held.items()})

    def _parameters(self, *, decrypted: bool) -> dict[str, dict[str, Any]]:
        path, paginator = self._runtime.resource("secrets"), self._runtime.client("ssm").get_paginator
        pages = paginator("get_parameters_by_path").paginate(Path=path, Recursive=True, WithDecryption=decrypted)
        return {each["Name"].removeprefix(path).lstrip("/"): each for page in pages for each in page["Parameters"]}


def _versions(parameters: Mapping[str, Mapping[str, Any]]) -> dict[str, tuple[object, object]]:
    # One that is deleted and stored anew starts at version 1 again.
    return {name: (each["Version"], each.get("LastModifiedDate")) for name, each in parameters.items()}


def missing_keys(settings: Settings, secrets: Secrets) -> list[str]:
    """The service secrets that Sol makes for itself, where it needs one and has been given none."""
    needed = {LOGIN_KEY: settings.tools.with_logins, MATRIX_KEY: settings.matrix.homeserver}
    return [name for name, is_needed in needed.items() if is_needed and name not in secrets.services]


@storage_errors()
def create_key(runtime: Runtime, service: str) -> None:
    """Store a random key, unless there is one. A new key would make useless all that the old one has encrypted."""
    ssm, name = runtime.client("ssm"), f"{runtime.resource('secrets')}/{SERVICE}/{service}"
    with suppress(ssm.exceptions.ParameterAlreadyExists):
        ssm.put_parameter(Name=name, Value=token_hex(32), Type="SecureString", Overwrite=False)


def store_secrets(runtime: Runtime, parameters: Mapping[str, str]) -> None:
    ssm, path = runtime.client("ssm"), runtime.resource("secrets")
    for name, value in parameters.items():
        ssm.put_parameter(Name=f"{path}/{name}", Value=value, Type="SecureString", Overwrite=True)
