"""The manifest from which a team makes a persona's Slack app."""

import json
from typing import Any
from urllib.parse import urlencode

from sol.channels.slack.apps import route, slash_command

APPS_PAGE = "https://api.slack.com/apps"
_KINDS = ("channels", "groups", "im", "mpim")

SCOPES = (
    *("chat:write", "commands", "users:read", "im:write", "files:read", "files:write", "reactions:write"),
    *(f"{kind}:{right}" for kind in _KINDS for right in ("history", "read")),
)
EVENTS = (
    *(f"message.{kind}" for kind in _KINDS),
    *(
        "member_joined_channel",
        "member_left_channel",
        "user_change",
        "file_deleted",
        "channel_shared",
        "channel_id_changed",
    ),
)


def manifest(persona: str, base_url: str | None = None) -> dict[str, Any]:
    """Without a stack's address the app uses Socket Mode, which needs none."""
    name, url = persona.replace("_", " ").title(), f"{base_url}{route(persona)}"
    requests = {"request_url": url} if base_url else {}
    command = {"command": slash_command(persona), "description": f"Send {name} a command", "usage_hint": "help"}
    return {
        "display_information": {"name": name, "description": "An AI teammate"},
        "features": {
            "bot_user": {"display_name": persona, "always_online": True},
            "app_home": {"messages_tab_enabled": True, "messages_tab_read_only_enabled": False},
            "slash_commands": [command | {"should_escape": True} | ({"url": url} if base_url else {})],
        },
        "oauth_config": {"scopes": {"bot": list(SCOPES)}},
        "settings": {
            "event_subscriptions": {"bot_events": list(EVENTS)} | requests,
            "interactivity": {"is_enabled": True} | requests,
            "socket_mode_enabled": not base_url,
            "org_deploy_enabled": False,
            "token_rotation_enabled": False,
        },
    }


def manifest_json(persona: str, base_url: str | None = None) -> str:
    return json.dumps(manifest(persona, base_url), separators=(",", ":"))


def creation_link(persona: str) -> str:
    """Opens Slack's form for a new app, filled in."""
    return f"{APPS_PAGE}?{urlencode({'new_app': 1, 'manifest_json': manifest_json(persona)})}"


def pointing_advice(persona: str, base_url: str) -> str:
    """Only a person can give an app its address, since that takes more than a bot's token."""
    return (
        f"open the app of {persona} at {APPS_PAGE}, replace its App Manifest with the line below, save, and have "
        f"Slack verify the address\n{manifest_json(persona, base_url)}"
    )
