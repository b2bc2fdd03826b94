"""The `[tools]` tables of `sol.toml`. A tool whose service has no address is not offered."""

import re
from typing import Annotated, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from sol.config.fields import Name, OneOrMany, Section, Texts, Url, WrittenChat

GITEA_ACCOUNT = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,39}$"


class SandboxSettings(Section):
    enabled: bool = Field(True, description="Whether `run_code` is offered.")
    allow_hosts: Texts = Field((), description="Hosts that `sol.fetch` may reach.")


class SearxngSettings(Section):
    url: Url | None = Field(None, description="A SearXNG server, for `web_search`.")


class GiteaSettings(Section):
    url: Url | None = Field(None, description="The Gitea server.")
    admin: str | None = Field(None, description="The admin who mints people's tokens, with the secret `gitea`.")
    accounts: dict[PositiveInt, Annotated[str, Field(pattern=GITEA_ACCOUNT)]] = Field(
        {}, description="Gitea accounts by Telegram id. `/link` adds more."
    )
    index: Annotated[tuple[Annotated[str, Field(pattern=r"^\w[\w.-]*/[\w.-]+$")], ...], OneOrMany] = Field(
        (), max_length=20, description="Repositories that `code_symbols` searches, as `owner/name`."
    )


class VaultSettings(Section):
    url: Url | None = Field(None, description="The Vault or OpenBao server that keeps people's Gitea tokens.")
    login: Literal["approle", "aws"] = Field("approle", description="AppRole takes its secret id from secret `vault`.")
    role: str | None = Field(None, description="The AppRole's role id, or the name of the AWS login's role.")
    server_id: str | None = Field(None, description="`X-Vault-AWS-IAM-Server-ID`, if the AWS login requires it.")
    namespace: str | None = Field(None, description="The namespace, if the server has them.")
    mount: str = Field("secret", min_length=1, description="A KV version 2 engine.")
    path: str = Field("sol", min_length=1, description="Sol's folder in that engine.")


class KratosSettings(Section):
    admin_url: Url | None = Field(None, description="Kratos's admin API, for the `kratos_*` tools.")
    public_url: Url | None = Field(None, description="Kratos's public API, for `kratos_recover`.")
    schema_id: str = Field("default", min_length=1, description="The identity schema of new identities.")


class WebSettings(Section):
    enabled: bool = Field(False, description="Offer `read_page` even without SearXNG.")
    allow_private: Texts = Field((), description="Hosts that `read_page` may read although their address is private.")
    ask_first: bool = Field(False, description="Each search and each page waits for the asker's approval.")


class CloudWatchSettings(Section):
    log_groups: Annotated[tuple[Annotated[str, Field(pattern=r"^[A-Za-z0-9._/#-]{1,512}$")], ...], OneOrMany] = Field(
        (), max_length=20, description="Names of the log groups that `cloudwatch_logs` reads. A change needs a deploy."
    )
    chats: Annotated[tuple[int | WrittenChat, ...], OneOrMany] = Field(
        (), description="Ids of the groups, and of the people whose private chats, it is offered in."
    )

    @model_validator(mode="after")
    def _has_readers(self) -> Self:
        if self.log_groups and not self.chats:
            raise ValueError("list the chats that may read these log groups")
        return self


class McpServerSettings(Section):
    url: Url = Field(description="An MCP server's streamable HTTP endpoint.")
    allow: Texts = Field(min_length=1, description="The server's tools that are offered, by their exact names.")
    read_only: Texts = Field((), description="Those of `allow` that need no approval.")
    admins_only: bool = Field(False, description="Offer them only to admins.")
    list_seconds: float = Field(2, gt=0, le=30, description="How long a turn waits for the server's list of tools.")
    autopilot: bool = Field(False, description="Offer `read_only` to the autopilot, on the shared token.")
    hooks: bool = Field(False, description="Offer `read_only` to hooks' turns and research, on the shared token.")
    oauth: bool = Field(False, description="Each person uses their own login, which they make with `/connect`.")
    client_id: str | None = Field(None, description="For `oauth`, if the server does not let Sol register itself.")
    issuer: Url | None = Field(None, description="The authorization server that `client_id` is registered with.")
    scopes: Texts | None = Field(None, description="For `oauth`. Default: those that the server suggests.")

    @property
    def unattended(self) -> tuple[str, ...]:
        allowed: dict[str, bool] = {"autopilot": self.autopilot, "hook": self.hooks}
        return tuple(kind for kind in allowed if allowed[kind])

    @model_validator(mode="after")
    def _login_is_complete(self) -> Self:
        if (self.client_id or self.issuer or self.scopes) and not self.oauth:
            raise ValueError("client_id, issuer and scopes need oauth = true")
        if self.client_id and not self.issuer:
            raise ValueError('client_id needs its issuer, such as "https://github.com/login/oauth"')
        if not all(re.fullmatch(r"[!#-\[\]-~]+", scope) for scope in self.scopes or ()):
            raise ValueError('list each scope on its own, as in ["repo", "read:org"]')
        return self

    @model_validator(mode="after")
    def _read_only_is_allowed(self) -> Self:
        if strays := set(self.read_only) - set(self.allow):
            raise ValueError(f"read_only names what allow does not: {', '.join(sorted(strays))}")
        return self


def callback_path(name: str, server: McpServerSettings) -> str:
    """Where a login returns to. With dynamic registration the SDK gives each issuer a path of its own."""
    return f"/oauth/{name if server.client_id else '{issuer_hash}'}/callback"


def mcp_tool_name(server: str, tool: str) -> str:
    """In the characters and the length that providers accept."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", f"mcp_{server}_{tool}")[:64]


class ToolSettings(Section):
    skip_approval: Texts = Field((), description="Tools that run without asking, such as `gitea_comment`.")
    approval_minutes: int = Field(15, ge=1, le=1440, description="How long a call waits for its approval.")
    sandbox: SandboxSettings = SandboxSettings()
    searxng: SearxngSettings = SearxngSettings()
    gitea: GiteaSettings = GiteaSettings()
    vault: VaultSettings = VaultSettings()
    kratos: KratosSettings = KratosSettings()

    @model_validator(mode="after")
    def _gitea_can_keep_tokens(self) -> Self:
        needed = {"gitea.admin": self.gitea.admin, "vault.url": self.vault.url, "vault.role": self.vault.role}
        if self.gitea.url and (missing := [f"tools.{key}" for key, value in needed.items() if not value]):
            raise ValueError(f"Gitea needs an admin to mint tokens and a Vault to keep them: set {', '.join(missing)}")
        return self

    web: WebSettings = WebSettings()
    cloudwatch: CloudWatchSettings = CloudWatchSettings()
    mcp: dict[Name, McpServerSettings] = Field(default_factory=dict)

    @property
    def with_logins(self) -> list[str]:
        """The MCP servers at which each person has their own login."""
        return [name for name, server in self.mcp.items() if server.oauth]

    @model_validator(mode="after")
    def _mcp_names_differ(self) -> Self:
        names = [mcp_tool_name(name, tool) for name, server in self.mcp.items() for tool in server.allow]
        if twice := next((name for name in names if names.count(name) > 1), None):
            raise ValueError(f"two MCP tools would both be called {twice}; rename a server or allow only one")
        if clash := next((name for name in self.with_logins if f"{name}_client" in self.mcp), None):
            raise ValueError(f"the secret mcp_{clash}_client would serve two servers; rename one")
        return self
