"""What Sol knows of each persona's Slack app. It is stored on connecting, so that no event waits for Slack's API."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass

from sol.aws import keys
from sol.aws.table import WorkTable
from sol.domain.clock import Clock

VERSION = 1


@dataclass(frozen=True)
class App:
    user: str
    """The id of its bot user, which people mention."""
    bot: str
    """The `bot_id` on its messages."""
    team: str
    url: str
    """The workspace's address, with a slash at its end."""


@dataclass(frozen=True)
class Installation:
    apps: Mapping[str, App]
    """By persona."""
    commands: frozenset[str] = frozenset()
    """The names of Sol's commands, which the function that takes events cannot afford to import."""

    def persona_of(self, slack_id: str) -> str | None:
        return next((name for name, app in self.apps.items() if slack_id and slack_id in (app.user, app.bot)), None)


@dataclass(frozen=True)
class Apps:
    work: WorkTable
    clock: Clock

    def read(self) -> Installation:
        item = self.work.get(keys.SLACK_APPS) or {}
        apps = {persona: App(**fields) for persona, fields in item.get("apps", {}).items()}
        return Installation(apps, frozenset(item.get("commands", ())))

    def store(self, installation: Installation) -> None:
        apps = {persona: asdict(app) for persona, app in installation.apps.items()}
        self.work.put(keys.SLACK_APPS, {"v": VERSION, "apps": apps, "commands": sorted(installation.commands)})

    def note_reached(self, persona: str, app: App) -> None:
        """Note that a signed request has come from this app, which shows that its address and secret are right."""
        self.work.put(keys.slack_reached(persona), {"user": app.user, "at": int(self.clock())})

    def was_reached(self, persona: str, app: App) -> bool:
        return (self.work.get(keys.slack_reached(persona)) or {}).get("user") == app.user


def slash_command(persona: str) -> str:
    """Slack allows 32 characters."""
    return f"/{persona}"[:32]


def route(persona: str) -> str:
    return f"/slack/{persona}"


def token_variable(persona: str) -> str:
    return f"SOL_SLACK_BOT_TOKEN_{persona.upper()}"


def secret_variable(persona: str) -> str:
    return f"SOL_SLACK_SIGNING_SECRET_{persona.upper()}"


def app_token_variable(persona: str) -> str:
    return f"SOL_SLACK_APP_TOKEN_{persona.upper()}"
