"""The `[a2a]` tables of `sol.toml`."""

from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field

from sol.config.fields import Group, Name, OneOrMany, Section, Url, WrittenChat


def _host(host: str) -> str:
    host = host.strip().lower()
    if not host or urlsplit(f"//{host}").netloc != host or "@" in host or "*" in host:
        raise ValueError('give a host name alone, such as "hooks.example.com", or with a port')
    return host


class CallerSettings(Section):
    chats: Annotated[tuple[Group | WrittenChat, ...], OneOrMany] = Field(
        (), description="The listed groups that its answers may draw on."
    )
    budget_share: float = Field(0.25, ge=0, le=1, description="The part of the daily budget that it may spend.")
    requests_per_minute: int = Field(300, ge=1, description="Its rate limit. Polls count too.")
    push_hosts: Annotated[tuple[Annotated[str, AfterValidator(_host)], ...], OneOrMany] = Field(
        (), description="The hosts to which it may have results pushed. `host:port` allows one port alone."
    )


class AgentSettings(Section):
    url: Url = Field(description="Its card's address, or the address below which `.well-known/agent-card.json` is.")
    about: str = Field("", max_length=300, description="What the model is told it is for. Default: what its card says.")
    approval: bool = Field(True, description="Whether the asker must approve each task before its text is sent.")


class A2aSettings(Section):
    callers: dict[Name, CallerSettings] = Field({})
    agents: dict[Name, AgentSettings] = Field({})


def caller_secret(caller: str) -> str:
    return f"a2a_{caller}"


def agent_secret(agent: str) -> str:
    return f"agent_{agent}"
