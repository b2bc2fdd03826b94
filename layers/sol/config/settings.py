"""The schema of `sol.toml`. Field descriptions are the source of docs/reference/configuration.md."""

import re
from collections.abc import Collection
from datetime import time
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, model_validator

from sol.config.a2a import A2aSettings
from sol.config.autopilot import AutopilotSettings, ScheduleSettings
from sol.config.fields import (
    AnyCase,
    Chain,
    EmbedderName,
    Groups,
    Name,
    OneOrMany,
    People,
    Section,
    Texts,
    TimeOfDay,
    TranscriberName,
    Url,
    WrittenChat,
    Zone,
)
from sol.config.follow_up import FollowUpSettings
from sol.config.hooks import HookSettings
from sol.config.matrix import MatrixSettings, MatrixUser
from sol.config.skills import ConfiguredSkill, SkillSettings
from sol.config.slack import SlackSettings
from sol.config.tools import ToolSettings

Role = Literal["chat", "judge", "memory", "research", "coder", "vision"]
MOST_USD = 1_000_000


class TelegramSettings(Section):
    api_url: Url = Field("https://api.telegram.org", description="The Bot API server.")
    delivery: Annotated[Literal["polling", "webhook"], AnyCase] = Field(
        "polling", description="How `sol dev` gets updates. `webhook` registers its loopback address."
    )


class AccessSettings(Section):
    admins: People = Field((), description="User ids of the people who run Sol. They may DM it.")
    users: People = Field((), description="User ids of others who may DM it. So may current members of `chats`.")
    chats: Groups = Field((), description="Ids of the groups that Sol takes part in.")
    open_chats: Groups = Field((), description="Groups whose history every other group may draw on.")


class Price(Section):
    input: float = Field(ge=0, description="USD per million input tokens.")
    output: float = Field(0, ge=0, description="USD per million output tokens.")
    cached: float | None = Field(None, ge=0, description="USD per million cached input tokens. Default: `input`.")


class ProviderSettings(Section):
    base_url: Url | None = Field(None, description="An OpenAI-compatible endpoint. Presets have their own.")
    preset: Name | None = Field(None, description="Take the quirks of this preset. Default: the one of this name.")
    context_tokens: int | None = Field(None, ge=1024, description="Context size of its models, if not the preset's.")
    tools: bool | None = Field(None, description="Whether its models can call tools, if not as the preset says.")
    vision: bool | None = Field(None, description="Whether its models can see images, if not as the preset says.")
    stall_seconds: float | None = Field(
        None, gt=0, description="Silence after which the next model is tried, if not the preset's."
    )
    aws_profile: str | None = Field(
        None, min_length=1, description="For `bedrock` without a key: the AWS profile that calls it from your machine."
    )
    prices: dict[str, Price] = Field(
        {},
        description="By model, in USD a million tokens: `{ input = 1.5, cached = 0.15, output = 7.5 }`.",
    )


class ChainSettings(Section):
    chat: Chain = Field((), description="Models that talk, tried in order.")
    judge: Chain = Field((), description="Models that decide whether to speak.")
    memory: Chain = Field((), description="Models that extract facts and write summaries.")
    research: Chain = Field((), description="Models for research.")
    coder: Chain = Field((), description="Models for code.")
    vision: Chain = Field((), description="Models for a turn with images. Default: those of `chat` that can see.")


class ModelSettings(ChainSettings):
    embed: EmbedderName | None = Field(None, description='The embedding model, `"embedded"` (local only) or `"none"`.')
    transcribe: TranscriberName | None = Field(None, description='The model that transcribes voice notes, or `"none"`.')


class PersonaSettings(Section):
    prompt: str | None = Field(None, description="Path of its Markdown prompt. Default: Sol's own.")
    about: str = Field(
        "a generalist", max_length=300, description="What it is for, as it, the judge and its teammates are told."
    )
    aliases: Annotated[tuple[Annotated[str, Field(min_length=2, max_length=40)], ...], OneOrMany] = Field(
        (), max_length=20, description="Other spellings of its name that call on it in a group, such as `соль`."
    )
    matrix_user: MatrixUser | None = Field(None, description="Its Matrix account, such as `@sol:example.org`.")
    tools: Texts | None = Field(None, description="The tools that it may use, such as `send_*`. Default: all.")
    models: ChainSettings = Field(ChainSettings(), description="Chains that replace those under `[models]`.")


class VpcSettings(Section):
    subnets: Annotated[tuple[Annotated[str, Field(pattern=r"^subnet-[0-9a-f]+$")], ...], OneOrMany] = Field(
        (), max_length=16, description="Ids of private subnets with a NAT gateway, to reach private services."
    )
    security_groups: Annotated[tuple[Annotated[str, Field(pattern=r"^sg-[0-9a-f]+$")], ...], OneOrMany] = Field(
        (), max_length=5, description="Ids of security groups in the same VPC."
    )

    @model_validator(mode="after")
    def _both_or_neither(self) -> Self:
        if bool(self.subnets) != bool(self.security_groups):
            raise ValueError("give both subnets and security_groups")
        return self


def _email(address: str) -> str:
    if not re.fullmatch(r"[\w.%+'-]{1,64}@[a-z0-9-]+(\.[a-z0-9-]+)+", address := address.strip(), re.ASCII | re.I):
        raise ValueError('give one plain e-mail address, such as "ops@example.com"')
    return address


class AwsSettings(Section):
    stack: str = Field("sol", pattern=r"^[a-z][a-z0-9-]{1,19}$", description="Name of the CloudFormation stack.")
    architecture: Annotated[Literal["arm64", "x86_64"], AnyCase] = Field("arm64", description="Lambda's processor.")
    python: Literal["3.12", "3.13", "3.14"] = Field("3.13", description="Lambda's Python version.")
    max_concurrency: int = Field(10, ge=2, le=1000, description="Conversations answered at once.")
    max_memory_mb: int | None = Field(
        None, ge=512, le=10_240, description="The most that a function may have, in an account that is capped."
    )
    requests_per_second: int = Field(50, ge=1, description="Throttle on the HTTP API.")
    log_days: Literal[1, 3, 5, 7, 14, 30, 60, 90, 180, 365] = Field(30, description="How long logs are kept.")
    alarm_email: Annotated[str, AfterValidator(_email)] | None = Field(
        None, description="Where [alarms](alarms.md) are mailed. Without it there are none."
    )
    vpc: VpcSettings = VpcSettings()


LONGEST_QUIET = 7 * 24 * 60


class SpeechRules(Section):
    answer_above: float = Field(0.85, ge=0, le=1, description="Judge's score above which Sol answers unasked.")
    react_above: float = Field(
        0.6, ge=0, le=1, description="Score from which it reacts. Both at 1: no judge is called."
    )
    answer_replies: bool = Field(False, description="Whether a reply to another person can earn more than a reaction.")
    gap_seconds: float = Field(15, ge=0, description="Least time between unasked answers.")
    burst_seconds: int = Field(
        90, ge=0, le=600, description="How long a remark in people's talk may wait, to be judged with the next ones."
    )
    quiet_minutes: int = Field(30, ge=1, le=LONGEST_QUIET, description="How long Sol stays quiet when asked to.")
    repeat_seconds: int = Field(10, ge=0, description="The same text this soon, before an answer, is one message.")
    # Lambda breaks off a chain of about 16 invocations.
    max_hops: int = Field(4, ge=0, le=12, description="How often personas may call on each other after one message.")
    sneeze: bool = Field(True, description="Whether to send `*sneezes*` after a deploy that changed something.")


class SpeechSettings(SpeechRules):
    chats: dict[int | WrittenChat, SpeechRules] = Field(
        {}, description='Any of these keys for one chat: `[speech.chats."-100123"]`.'
    )

    @model_validator(mode="before")
    @classmethod
    def _inherit(cls, table: Any) -> Any:
        if not (isinstance(table, dict) and isinstance(chats := table.get("chats"), dict)):
            return table
        shared = {key: value for key, value in table.items() if key in SpeechRules.model_fields}
        return table | {"chats": {chat: shared | own if isinstance(own, dict) else own for chat, own in chats.items()}}

    def of(self, *ids: int) -> SpeechRules:
        """An upgraded group may be named by either of its ids."""
        return next((self.chats[chat] for chat in ids if chat in self.chats), self)


class MemorySettings(Section):
    recall_chars: int = Field(4000, ge=0, le=100_000, description="Room in each prompt for what is recalled.")
    facts_wait_minutes: int = Field(
        60, ge=0, le=720, description="How long a bare question may wait, to be read for facts with the next ones."
    )
    recall_ms: int = Field(800, ge=1, le=60_000, description="How long a turn waits for the search index.")
    compact_tokens: int = Field(
        118_000, ge=500, description="Summarise a conversation at this size, or at 90% of the model's context if less."
    )
    daily_reset: Annotated[time | Literal[False], TimeOfDay] = Field(
        time(4), description="When conversations start afresh, in `timezone`. `false` switches it off."
    )
    idle_reset_minutes: int | None = Field(None, ge=10, description="Also start afresh after this long a silence.")


class DocumentSettings(Section):
    transcribe_voice: bool = Field(False, description="Whether to transcribe group voice notes that don't call on Sol.")


def _engine(name: Any, source: ValidationInfo) -> Any:
    """A config that a stack has stored may call the embedded engine `sqlite`."""
    return "embedded" if name == "sqlite" and source.mode == "json" else name


class BudgetSettings(Section):
    daily_usd: float = Field(5.0, ge=0, le=MOST_USD, description="Cap on all model calls in a day, in `timezone`.")
    person_usd: float | None = Field(None, ge=0, le=MOST_USD, description="Cap on one person's calls in a day.")
    task_usd: float | None = Field(None, ge=0, le=MOST_USD, description="Cap on one task, with all its agents.")

    @model_validator(mode="before")
    @classmethod
    def _without_token_cap(cls, given: Any) -> Any:
        """Stored configs have `daily_tokens`, which the cap in dollars has replaced."""
        return (
            {key: value for key, value in given.items() if key != "daily_tokens"} if isinstance(given, dict) else given
        )


class TaskSettings(Section):
    max_agents: int = Field(100, ge=1, le=200, description="Agents in one research tree, at all its levels together.")
    minutes: int = Field(30, ge=2, le=300, description="Time for one research tree.")
    handoff_minutes: int = Field(10, ge=2, le=300, description="Time for work that is delegated to a teammate.")
    per_conversation: int = Field(3, ge=1, le=20, description="Trees that may run at once in one conversation.")


class SearchSettings(Section):
    engine: Annotated[Literal["opensearch", "embedded"], BeforeValidator(_engine), AnyCase] = Field(
        "opensearch", description="The engine on AWS. On this machine it is always embedded."
    )
    max_ocu: Literal[2, 4, 8, 16, 32, 48, 64, 80, 96] = Field(
        2, description="Cap on OpenSearch's capacity, for indexing and for search each."
    )


class Settings(Section):
    timezone: Zone = Field("UTC", description="The team's IANA time zone.")
    telegram: TelegramSettings = TelegramSettings()
    access: AccessSettings = AccessSettings()
    matrix: MatrixSettings = MatrixSettings()
    slack: SlackSettings = SlackSettings()
    providers: dict[Name, ProviderSettings] = Field({})
    models: ModelSettings = ModelSettings()
    personas: dict[Name, PersonaSettings] = Field({"sol": PersonaSettings()}, min_length=1)
    speech: SpeechSettings = SpeechSettings()
    memory: MemorySettings = MemorySettings()
    documents: DocumentSettings = DocumentSettings()
    skills: SkillSettings = SkillSettings()
    search: SearchSettings = SearchSettings()
    budget: BudgetSettings = BudgetSettings()
    tasks: TaskSettings = TaskSettings()
    schedules: ScheduleSettings = ScheduleSettings()
    autopilot: AutopilotSettings = AutopilotSettings()
    follow_up: FollowUpSettings = FollowUpSettings()
    hooks: dict[Name, HookSettings] = Field({})
    a2a: A2aSettings = A2aSettings()
    tools: ToolSettings = ToolSettings()
    aws: AwsSettings = AwsSettings()

    @model_validator(mode="after")
    def _agents_have_names_of_their_own(self) -> Self:
        if taken := sorted(self.a2a.agents.keys() & self.personas.keys()):
            raise ValueError(f"a2a.agents.{taken[0]}: a persona has that name; choose another")
        return self

    @model_validator(mode="after")
    def _matrix_is_complete(self) -> Self:
        users = list(self.matrix_users.values())
        if not self.matrix.homeserver and (users or self.matrix != MatrixSettings()):
            raise ValueError("matrix.homeserver: give the homeserver's address")
        if self.matrix.homeserver and not users:
            raise ValueError("matrix: give at least one persona a matrix_user")
        if len({user.lower() for user in users}) < len(users):
            raise ValueError("personas: give each one a matrix_user of its own")
        return self

    @property
    def matrix_users(self) -> dict[str, str]:
        """By persona, for those that have a Matrix account."""
        return {name: persona.matrix_user for name, persona in self.personas.items() if persona.matrix_user}

    def personas_with_bots(self, with_tokens: Collection[str]) -> list[str]:
        """Those that have a Telegram bot or need one. On Matrix or Slack, a persona can do without."""
        elsewhere = self.personas if self.slack.is_on else self.matrix_users
        return [name for name in self.personas if name in with_tokens or name not in elsewhere]

    @property
    def sns_hooks(self) -> list[str]:
        """The hooks that listen to the stack's SNS topic, which exists only if there are any."""
        return [name for name, hook in self.hooks.items() if hook.source == "sns"]


class Config(Section):
    """Settings with the files that they name read in: all that a function needs but secrets."""

    settings: Settings = Settings()
    prompts: dict[str, str] = Field({})
    """Text of each persona's own prompt file, by persona."""
    checklist: str = ""
    """Text of the heartbeat's checklist file."""
    skills: dict[str, ConfiguredSkill] = Field({})
    skill_texts: dict[str, dict[str, str]] = Field({}, exclude=True)
    """Each skill's files by their paths. They are published apart, so a function's config lacks them."""
    skill_warnings: tuple[str, ...] = Field((), exclude=True)
