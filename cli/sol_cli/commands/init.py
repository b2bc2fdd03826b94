"""`sol init`."""

import asyncio
import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from secrets import token_hex
from typing import Any

from dotenv import set_key

from sol.app.core import FEATURES
from sol.channels.matrix.accounts import explained, open_http
from sol.channels.matrix.ids import password_variable
from sol.channels.matrix.protocol.api import Homeserver
from sol.channels.matrix.protocol.own_device import password_login
from sol.channels.telegram.operating import Bot
from sol.channels.telegram.tokens import is_token, token_variable
from sol.config.file import config_path, parse_settings
from sol.config.secrets import MATRIX_KEY, Secrets
from sol.config.settings import Settings
from sol.domain.errors import OperatorError
from sol.models.bedrock import BEDROCK
from sol.models.catalog import Catalog
from sol.models.errors import CallFailed
from sol.models.presets import PRESETS
from sol_cli import bill
from sol_cli.console import notes
from sol_cli.operating.admin import find_admin
from sol_cli.operating.asking import answer, can_ask, confirm
from sol_cli.operating.probe import advice, describe_lack, probe, roles_of
from sol_cli.operating.slack_app import SlackFlags, choose_app
from sol_cli.workspace import env_file, find_secrets, key_variable

PERSONA = "sol"

_HOSTED = [name for name, preset in PRESETS.items() if preset.needs_key]
_ENGINES = {
    "embedded": "recommended: files in S3, for up to a million messages",
    "opensearch": "for a larger archive, awake in office hours",
}
_MATRIX_KEY_VARIABLE = f"SOL_SECRET_{MATRIX_KEY.upper()}"
_HEADER = "# Every key is in Sol's docs/reference/configuration.md. Secrets are in .env, never here.\n"

Tables = dict[str, dict[str, Any]]
"""Keys by their table's name, which is "" at the top of the file."""


@dataclass(frozen=True)
class Flags:
    bot_token: str | None = field(repr=False)
    api_key: str | None = field(repr=False)
    provider: str | None
    base_url: str | None
    model: str | None
    admins: Sequence[int]
    engine: str | None
    stack: str
    timezone: str | None
    telegram_url: str | None
    alarm_email: str | None
    aws_profile: str | None
    matrix_user: str | None
    matrix_homeserver: str | None
    matrix_password: str | None = field(repr=False)
    matrix_admins: Sequence[str]
    slack: SlackFlags
    yes: bool


def run(flags: Flags) -> None:
    path, found = config_path(), find_secrets()
    if path.exists():
        confirm(f"{path} exists. Replace it, and keep the old one beside it?", yes=flags.yes)
    tables: Tables = {
        "": {"timezone": flags.timezone},
        "telegram": {"api_url": flags.telegram_url},
        "access": {"admins": list(flags.admins), "chats": []},
        f"personas.{PERSONA}": {},
        "aws": {"stack": flags.stack, "alarm_email": flags.alarm_email},
    }
    token = flags.bot_token or found.bot_tokens.get(PERSONA)
    on_matrix = bool(flags.matrix_user or flags.matrix_homeserver or flags.matrix_admins)
    on_slack = bool(flags.slack) or PERSONA in found.slack_bot_tokens
    bot = _choose_bot(_settings(tables).telegram.api_url, token) if token or not (on_matrix or on_slack) else None
    chosen = _choose_matrix_account(tables, flags, found) if on_matrix else {}
    if on_slack:
        tables["slack"] = {"api_url": flags.slack.url}
        slack_secrets, slack_admins = choose_app(flags.slack, found, PERSONA, _settings(tables).slack.api_url)
        tables["slack"] |= {"admins": slack_admins, "channels": []}
        chosen |= slack_secrets
    provider, key = _choose_model(tables, flags, found)
    _show_engines()
    tables["search"] = {"engine": answer("--engine", flags.engine, "Search engine", _engine, suggested="embedded")}
    if bot:
        tables["access"]["admins"] = list(flags.admins) or [find_admin(*bot)]
        chosen[token_variable(PERSONA)] = bot[0].token
    chosen[key_variable(provider)] = key

    known = found.variables
    new = {name: value for name, value in chosen.items() if value and value != known.get(name)}
    if shadowed := [name for name in new if os.environ.get(name)]:
        raise OperatorError(f"The environment has another {', '.join(shadowed)}, which would win over .env: unset it.")
    if replaced := [name for name in new if name in known]:
        confirm(f"Replace {', '.join(replaced)} in {env_file()}?", yes=flags.yes)
        notes.print(f"Replacing {', '.join(replaced)}.")
    _write(path, _toml(tables), new)
    admins = ", ".join(map(str, (each for channel in FEATURES.channels for each in channel.admins(_settings(tables)))))
    print(f"Wrote {path}, with admin {admins}. Next: `sol deploy` for AWS, or `sol dev` for this machine.")


def _choose_bot(api_url: str, given: str | None) -> tuple[Bot, str]:
    """Returns the bot and its username."""

    def accept_token(token: str) -> tuple[Bot, str]:
        if not is_token(token):
            raise OperatorError("That is not a bot token; @BotFather gives one of the form 123456:ABC-def.")
        me = (bot := Bot(api_url, PERSONA, token)).me()
        notes.print(f"The bot is @{me.username}.")
        if not me.can_read_all_group_messages:
            notes.print("Its privacy mode is on. Before you add it to a group, switch that off with @BotFather.")
        return bot, me.username or ""

    return answer("--bot-token", given, "Bot token, from @BotFather", accept_token, secret=True)


def _choose_matrix_account(tables: Tables, flags: Flags, found: Secrets) -> dict[str, str]:
    """Add the account to `tables`. Returns its secrets, by their variables."""
    user = answer("--matrix-user", flags.matrix_user, "Sol's Matrix id, such as @sol:example.org", str)
    usual = f"https://{user.partition(':')[2]}"
    url = answer("--matrix-homeserver", flags.matrix_homeserver, "Its homeserver's address", str, suggested=usual)
    admins = list(flags.matrix_admins) or [answer("--matrix-admin", None, "Your own Matrix id", str)]
    tables["matrix"] = {"homeserver": url, "admins": admins, "rooms": []}
    tables[f"personas.{PERSONA}"] = {"matrix_user": user}
    settings = _settings(tables)
    user = settings.matrix_users[PERSONA]

    def accept_password(password: str) -> str:
        with open_http(settings.matrix.homeserver or "") as http, explained(PERSONA, user):
            session = Homeserver(http).post("login", body=password_login(user, password))
            Homeserver(http, session.text("access_token", 8192)).post("logout", body={})
        tables[f"personas.{PERSONA}"]["matrix_user"] = session.text("user_id") or user  # As the homeserver spells it.
        notes.print(f"{user} can sign in.")
        return password

    given = flags.matrix_password or found.matrix_passwords.get(PERSONA)
    password = answer("--matrix-password", given, "Its password", accept_password, secret=True)
    # With one key in .env, the account keeps its identity from `sol dev` to `sol deploy`, and in a new stack.
    return {password_variable(PERSONA): password, _MATRIX_KEY_VARIABLE: found.services.get(MATRIX_KEY) or token_hex(32)}


def _choose_model(tables: Tables, flags: Flags, found: Secrets) -> tuple[str, str]:
    """Add the chosen provider and model to `tables`. Returns the provider's name and its tested key ("" for none)."""

    def accept_provider(name: str) -> str:
        if not (name.isascii() and name.isidentifier()) or name.lower() == "embedded":
            raise OperatorError("Name a hosted provider, in letters, digits and underscores.")
        return name.lower()

    implied = None
    if flags.base_url:
        implied = "custom"
    elif len(found.api_keys) == 1:
        (implied,) = found.api_keys
    question = f"Model provider: {', '.join(_HOSTED)}, or a name for your own"
    provider = answer("--provider", flags.provider or implied, question, accept_provider, suggested=_HOSTED[0])
    preset = PRESETS.get(provider)
    if flags.base_url or not preset:
        url = answer("--base-url", flags.base_url, "Its OpenAI-compatible address", str)
        tables[f"providers.{provider}"] = {"base_url": url}
    name = answer("--model", flags.model or (preset.defaults["chat"] if preset else None), "Its chat model", str)
    tables["models"] = {"chat": [f"{provider}/{name.removeprefix(f'{provider}/')}"]}

    def accept_key(key: str) -> str:
        if provider == BEDROCK and not key and not _choose_aws_profile(tables, flags):
            notes.print("The model was not tried from here. `sol deploy` tries it with the functions' roles.")
            return key
        catalog = Catalog(_settings(tables), {provider: key})
        catalog.check()
        (chat,) = catalog.chain("chat")
        for model in (each for each in catalog.models if roles_of(each, catalog)):
            try:
                lacks = asyncio.run(probe(model, roles_of(model, catalog), None))
            except CallFailed as failure:
                problem = f"{model.name} did not answer ({failure.status}): {advice(model, failure)}."
                if model == chat:
                    raise OperatorError(problem) from None
                notes.print(problem, style="yellow")
                continue
            for lack, roles in lacks.items():
                notes.print(f"{describe_lack(model, lack, roles)}. Try others with `sol eval --model`.", style="yellow")
            if not lacks:
                notes.print(f"{model.name} answers.")
        return key

    key, optional = flags.api_key or found.api_keys.get(provider), provider not in _HOSTED or provider == BEDROCK
    if key is None and optional and not can_ask():
        key = ""
    question = f"API key for {provider}, if it needs one" if optional else f"API key for {provider}"
    if provider == BEDROCK:
        question = "A Bedrock API key, or nothing to let the functions' roles call it, which never expires"
    return provider, answer("--api-key", key, question, accept_key, suggested="" if optional else None, secret=True)


def _choose_aws_profile(tables: Tables, flags: Flags) -> str:
    """Add the profile with which this machine may call Bedrock to `tables`. Returns it, or "" for none."""
    given = flags.aws_profile or (None if can_ask() else "")
    question = "AWS profile with which this machine may call Bedrock, such as default, or nothing for none"
    if profile := answer("--aws-profile", given, question, str, suggested=""):
        tables.setdefault(f"providers.{BEDROCK}", {})["aws_profile"] = profile
    return profile


def _show_engines() -> None:
    notes.print(f"The AWS bill by search engine, estimated for {bill.MESSAGES_A_DAY} messages a day, models apart:")
    for engine, about in _ENGINES.items():
        notes.print(f"  {engine:<12}{bill.dollars(bill.monthly_usd(engine)):>8} a month  {about}")


def _engine(name: str) -> str:
    if name.lower() not in _ENGINES:
        raise OperatorError(f"The search engine is {' or '.join(_ENGINES)}.")
    return name.lower()


def _settings(tables: Tables) -> Settings:
    return parse_settings(_toml(tables), config_path())


def _toml(tables: Tables) -> str:
    """Render the tables as TOML. Values are written as JSON, whose strings, integers and arrays are valid TOML."""
    text = _HEADER
    for table, keys in tables.items():
        lines = [
            f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in keys.items() if value is not None
        ]
        if table and (lines or not keys):
            text += f"\n[{table}]\n"
        text += "".join(lines)
    return text


def _write(path: Path, toml: str, variables: Mapping[str, str]) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        for name, value in variables.items():
            # A new file is readable by its owner alone, and an old one keeps its other lines.
            set_key(env_file().resolve(), name, value)
        if variables:
            print(f"Wrote {', '.join(variables)} to {env_file()}. Keep that file out of version control.")
        if path.exists():
            print(f"Kept the old config as {path.rename(_unused_name(path))}.")
        path.write_text(toml, encoding="utf-8")
    except OSError as error:
        raise OperatorError(f"Cannot write in {path.parent} ({error.strerror}).") from None


def _unused_name(path: Path) -> Path:
    names = (path.with_name(f"{path.name}.old{number or ''}") for number in count())
    return next(name for name in names if not name.exists())
