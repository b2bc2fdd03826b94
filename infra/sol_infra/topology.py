"""Describes all resources that Sol runs on. Both CDK and the local stack read this, so it imports neither."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from sol.config.settings import Settings


@dataclass(frozen=True)
class Table:
    """A DynamoDB table, keyed by the strings `pk` and `sk`."""

    name: str
    lasting: bool
    """If true, it is backed up and outlives the stack. Otherwise items expire by their `expires` attribute."""


@dataclass(frozen=True)
class Queue:
    """A FIFO queue with a dead-letter queue."""

    name: str
    consumer: str
    max_receives: int

    @property
    def dead_letters(self) -> str:
        return f"{self.name}-dead"


@dataclass(frozen=True)
class Layer:
    """A set of pinned dependencies."""

    name: str
    description: str


MAIN_LAYER = Layer("layer", "Sol's dependencies")
INGRESS_LAYER = Layer("ingress-layer", "What Sol needs to store and queue an event")
SANDBOX_LAYER = Layer("sandbox-layer", "Deno")
CONVERT_LAYER = Layer("convert-layer", "Parsers and charts")
LAYERS = (MAIN_LAYER, INGRESS_LAYER, SANDBOX_LAYER, CONVERT_LAYER)


@dataclass(frozen=True)
class Function:
    name: str
    timeout_seconds: int
    memory_mb: int
    grants: Mapping[str, tuple[str, ...]]
    """IAM actions by resource. A function learns a resource's address only through a grant on it."""
    layer: Layer = MAIN_LAYER
    joins_vpc: bool = False
    """It calls services that may be private, so it runs in `aws.vpc` if that is set."""
    uses_background_slots: bool = False
    """It starts or runs work that must leave room for the webhook. See `concurrency.py`."""

    @property
    def module(self) -> str:
        return f"sol_functions.{self.name}"


@dataclass(frozen=True)
class Workflow:
    """A Standard state machine, defined by `workflows/<name>.asl.json`. There `${function}` is a function's ARN."""

    name: str
    functions: tuple[str, ...]


@dataclass(frozen=True)
class Timer:
    """Invokes a function with the event `{"timer": <name>}`."""

    name: str
    function: str
    minutes: int


@dataclass(frozen=True)
class Alarm:
    """An alarm on a single metric, since each metric is billed. Without `queue` or `function`, it is Sol's own."""

    name: str
    metric: str
    advice: str
    """The text of its e-mail. `{stack}` is the stack's name."""
    queue: str | None = None
    function: str | None = None
    threshold: int = 1
    clears_after_minutes: int = 5
    """How long the metric must stay low for the alarm to clear. It sends no second e-mail until then."""


INDEX = "index"
"""The search index. Its address names the engine: `https://`, `s3://` or, on this machine, `file://`."""
READ_INDEX = ("index:read",)
WRITE_INDEX = ("index:read", "index:write")
"""These stand for the IAM actions of whichever engine is deployed."""

FILES = "files"
"""Documents and skills. Its address is `s3://` or, on this machine, `file://`."""
READ_FILES = ("files:read",)
WRITE_FILES = ("files:read", "files:write")

SECRETS = "secrets"
"""An SSM path. Below it are the folders that `sol.config.secrets` names."""

HOOK_SECRETS = "hook-secrets"
"""The secrets of the hooks alone. Its address is the start of their names."""

LOGIN_KEY = "login-key"
"""The secret that encrypts people's MCP tokens. Its address is its name."""

MATRIX_KEY = "matrix-key"
"""The secret from which the Matrix accounts' keys come. Its address is its name."""

MATRIX = "matrix"
"""The function that syncs Matrix accounts. It is deployed, with its timer and its route, only if Matrix is used."""

SLACK_SECRETS = "slack-secrets"
"""The signing secrets of the Slack apps alone. Its address is the start of their names."""

SLACK = "slack"
"""The function that takes Slack's events. It is deployed, with its route, only if Slack is used."""

LOG_GROUPS = "log-groups"
"""The team's own log groups that the config lists. The config names them, so its address is only `*`."""

MODELS = "models"
"""The Bedrock models that the config names, which may be none. The config names them, so its address is only `*`."""

HOOKS_DEAD = "hooks-dead"
"""A standard queue of the SNS events that `hooks` could not store. It is deployed only with an SNS hook."""

SANDBOX = "sandbox"
"""The function that runs the model's code, on a layer of its own. Its address is its name."""

CONVERT = "convert"
"""The function that reads documents and draws charts, on a layer of its own. Its address is its name."""

ISOLATED = (SANDBOX, CONVERT)
"""These work on what people and models give them, and so are granted nothing."""

SCHEDULES = "schedules"
"""An EventBridge Scheduler group, for the schedules that Sol makes as it runs. Its address is its name."""

SCHEDULE_TARGET = "schedule-target"
"""The target of those schedules. Its address is JSON: the `Arn` of `SCHEDULED_QUEUE` and the sender's `RoleArn`."""
SCHEDULED_QUEUE = "turns"

TABLES = (Table("work", lasting=False), Table("archive", lasting=True))

# Waiting out a flood limit or an outage uses up receives. Attempts are counted on the inbox entry instead.
QUEUES = (Queue("turns", consumer="turn", max_receives=1000), Queue("memory", consumer="remember", max_receives=1000))

WORKFLOWS = (Workflow("compaction", functions=("compact",)), Workflow("task", functions=("agent",)))

TIMERS = (Timer("resets", function="reset", minutes=5), Timer("matrix", function=MATRIX, minutes=1))

_DEAD, _AGE = "ApproximateNumberOfMessagesVisible", "ApproximateAgeOfOldestMessage"
_DOCTOR = "Run `sol doctor --stack {stack}`"
_REDRIVE = f"{_DOCTOR}, fix the cause, then run `sol redrive --stack {{stack}}`."

ALARMS = (
    Alarm("turns-dead", _DEAD, f"Sol gave up on a message. {_REDRIVE}", queue="turns-dead"),
    Alarm(HOOKS_DEAD, _DEAD, f"Sol could not store an event from SNS. {_REDRIVE}", queue=HOOKS_DEAD),
    Alarm("memory-dead", _DEAD, f"Sol gave up on a memory job. {_REDRIVE}", queue="memory-dead"),
    # Each threshold is longer than all the retries of one message take.
    Alarm("turns-late", _AGE, f"A message has waited for 20 minutes. {_DOCTOR}.", queue="turns", threshold=1200),
    Alarm("memory-late", _AGE, f"Memory is an hour behind. {_DOCTOR}.", queue="memory", threshold=3600),
    Alarm(
        "errors", "Errors", f"A function crashed, timed out or could not reach AWS. {_DOCTOR}.", clears_after_minutes=60
    ),
    Alarm(
        "throttled",
        "Throttles",
        f"The account had no Lambda free for the webhook, so messages arrive late. {_DOCTOR}.",
        function="webhook",
        clears_after_minutes=60,
    ),
    Alarm(
        "budget",
        "OverBudget",
        "Today's budget refused a model call. See `sol cost --stack {stack}`. To raise it, change [budget] and sync.",
        clears_after_minutes=360,
    ),
)
"""Deployed if `aws.alarm_email` is set."""


def _dynamodb(*actions: str) -> tuple[str, ...]:
    return tuple(f"dynamodb:{action}" for action in actions)


_READ = _dynamodb("GetItem", "BatchGetItem", "Query")
_WRITE = _dynamodb("PutItem", "UpdateItem")
_DELETE = _dynamodb("DeleteItem", "BatchWriteItem")
_START = ("states:StartExecution",)
_READ_SECRETS = ("ssm:GetParametersByPath",)
_CONSUME = ("sqs:ReceiveMessage", "sqs:DeleteMessage", "sqs:GetQueueAttributes", "sqs:ChangeMessageVisibility")
_SEND = ("sqs:SendMessage",)
_INVOKE = ("lambda:InvokeFunction",)
_READ_LOGS = ("logs:FilterLogEvents",)
_CALL_MODELS = ("bedrock:InvokeModel", "bedrock:InvokeModelWithResponseStream")
_DOCUMENTS = {FILES: WRITE_FILES, CONVERT: _INVOKE}
_SCHEDULING = {
    SCHEDULES: tuple(f"scheduler:{verb}Schedule" for verb in ("Create", "Update", "Get", "Delete")),
    SCHEDULE_TARGET: ("iam:PassRole",),
}

FUNCTIONS = (
    Function(
        "webhook",
        timeout_seconds=15,
        memory_mb=512,
        grants={
            "work": _dynamodb("GetItem", "PutItem"),
            "archive": _dynamodb("GetItem", "UpdateItem"),
            "turns": _SEND,
        },
        layer=INGRESS_LAYER,
    ),
    Function(
        "hooks",
        timeout_seconds=28,
        memory_mb=512,
        grants={
            "work": _dynamodb("GetItem", "PutItem"),
            "archive": _dynamodb("GetItem", "BatchGetItem"),
            "turns": _SEND,
            HOOK_SECRETS: ("ssm:GetParameter",),
        },
        layer=INGRESS_LAYER,
    ),
    Function(
        SLACK,
        timeout_seconds=15,
        memory_mb=1024,  # Its cold start must fit into Slack's three seconds.
        grants={
            "work": _dynamodb("GetItem") + _WRITE,
            "archive": _dynamodb("GetItem", "Query") + _WRITE,
            "turns": _SEND,
            SLACK_SECRETS: ("ssm:GetParameter",),
        },
        layer=INGRESS_LAYER,
    ),
    Function(
        "login",
        timeout_seconds=28,
        memory_mb=1024,
        grants={
            "work": _dynamodb("GetItem", "DeleteItem") + _WRITE,
            "archive": _dynamodb("PutItem"),  # For the audit log.
            SECRETS: _READ_SECRETS,
        },
        joins_vpc=True,
    ),
    Function(
        "a2a",
        timeout_seconds=28,
        memory_mb=1024,
        grants={
            "work": _dynamodb("GetItem", "Query", "DeleteItem") + _WRITE,
            "archive": _dynamodb("GetItem") + _WRITE,
            "turns": _SEND,
        },
        joins_vpc=True,
        uses_background_slots=True,
    ),
    Function(
        MATRIX,
        timeout_seconds=120,  # A push is cut off after 30, but the work goes on.
        memory_mb=512,
        grants={
            "work": _READ + _WRITE + _dynamodb("DeleteItem", "ConditionCheckItem"),
            "archive": _READ + _WRITE,
            "turns": _SEND,
            SECRETS: _READ_SECRETS,
        },
    ),
    Function(
        "turn",
        timeout_seconds=300,
        memory_mb=768,  # It buys a share of a core, but is paid for while a model works. See the benchmarks.
        grants={
            "work": _READ + _WRITE + _DELETE + _dynamodb("ConditionCheckItem"),
            "archive": _READ + _WRITE + _DELETE,
            "turns": _CONSUME + _SEND,
            "turns-dead": _SEND,
            "memory": _SEND,
            "compaction": _START,
            "task": _START,
            INDEX: READ_INDEX,
            SECRETS: _READ_SECRETS,
            SANDBOX: _INVOKE,
            LOG_GROUPS: _READ_LOGS,
            MODELS: _CALL_MODELS,
            **_DOCUMENTS,
            **_SCHEDULING,
        },
        joins_vpc=True,
    ),
    Function(
        "agent",
        timeout_seconds=300,
        memory_mb=512,
        grants={
            "work": _READ + _WRITE + _DELETE + _dynamodb("ConditionCheckItem"),
            "archive": _READ + _WRITE + _DELETE,
            "turns": _SEND,
            INDEX: READ_INDEX,
            SECRETS: _READ_SECRETS,
            SANDBOX: _INVOKE,
            LOG_GROUPS: _READ_LOGS,
            MODELS: _CALL_MODELS,
            "memory": _SEND,
            **_DOCUMENTS,  # An agent only reads. The rest is for the self-test.
        },
        joins_vpc=True,
        uses_background_slots=True,
    ),
    # 1,769 MB buy a whole core.
    Function(SANDBOX, timeout_seconds=30, memory_mb=1769, grants={}, layer=SANDBOX_LAYER),
    Function(CONVERT, timeout_seconds=90, memory_mb=1769, grants={}, layer=CONVERT_LAYER),
    Function(
        "remember",
        timeout_seconds=300,
        memory_mb=512,
        grants={
            "work": _READ + _WRITE + _DELETE,
            "archive": _READ + _WRITE + _DELETE,
            "memory": _CONSUME + _SEND,
            "memory-dead": _SEND,
            "turns": _SEND,
            INDEX: WRITE_INDEX,
            MODELS: _CALL_MODELS,
            **_DOCUMENTS,
            SECRETS: _READ_SECRETS,
        },
    ),
    Function(
        "compact",
        timeout_seconds=300,
        memory_mb=512,
        grants={
            "work": _READ + _WRITE + _DELETE,
            "archive": _READ + _WRITE + _DELETE,
            "memory": _SEND,
            "turns": _SEND,
            SECRETS: _READ_SECRETS,
            MODELS: _CALL_MODELS,
        },
        uses_background_slots=True,
    ),
    Function(
        "reset",
        timeout_seconds=60,
        memory_mb=512,
        grants={
            "work": _dynamodb("GetItem", "Query") + _WRITE,
            "archive": _dynamodb("Query"),
            "turns": _SEND,
            "memory": _SEND,
            "compaction": _START,
        },
        uses_background_slots=True,
    ),
    Function(
        "setup",
        timeout_seconds=120,
        memory_mb=512,
        grants={
            "work": _dynamodb("GetItem", "BatchGetItem", "DeleteItem", "ConditionCheckItem") + _WRITE,
            "archive": _READ + _WRITE + _dynamodb("DeleteItem"),
            "turns": _SEND,
            **_SCHEDULING,
            FILES: WRITE_FILES,
            SECRETS: _READ_SECRETS,
            LOGIN_KEY: ("ssm:PutParameter",),
            MATRIX_KEY: ("ssm:PutParameter",),
        },
    ),
)

ROUTES = {
    "GET /api/ping": "webhook",
    "POST /api/proof": "webhook",
    "POST /telegram/{persona}": "webhook",
    "POST /slack/{persona}": SLACK,
    "POST /hooks/{name}": "hooks",
    "GET /oauth/{name}/callback": "login",
    "GET /oauth/client.json": "login",
    "POST /_matrix/push/v1/notify": MATRIX,
    "POST /a2a/{persona}": "a2a",
    # Clients add a slash to an agent's address. No route may end in one, so a greedy route takes those calls. It starts
    # at the root, because API Gateway refuses two variables of different names at one level.
    "POST /{proxy+}": "a2a",
    "GET /a2a/{persona}/.well-known/agent-card.json": "a2a",
    "GET /.well-known/agent-card.json": "a2a",
}
"""The HTTP API's routes, each with the function that serves it."""


def functions(settings: Settings) -> list[Function]:
    is_used = {MATRIX: bool(settings.matrix.homeserver), SLACK: settings.slack.is_on}
    deployed = {each.name: each for each in FUNCTIONS if is_used.get(each.name, True)}
    if settings.sns_hooks:  # Lambda writes a function's dead letters with the function's own role.
        deployed["hooks"] = replace(deployed["hooks"], grants={**deployed["hooks"].grants, HOOKS_DEAD: _SEND})
    return list(deployed.values())


def alarms(settings: Settings) -> list[Alarm]:
    if not settings.aws.alarm_email:
        return []
    return [each for each in ALARMS if settings.sns_hooks or each.queue != HOOKS_DEAD]


def timers(settings: Settings) -> list[Timer]:
    return [each for each in TIMERS if settings.matrix.homeserver or each.function != MATRIX]


def function(name: str) -> Function:
    return next(each for each in FUNCTIONS if each.name == name)


def aws_services() -> set[str]:
    """botocore's names of the services that some function may call. The layers leave out all others."""
    names = {"states": "stepfunctions", "index": "s3", "files": "s3"}
    actions = (action for each in FUNCTIONS for granted in each.grants.values() for action in granted)
    prefixes = {action.partition(":")[0] for action in actions} - {"iam", "bedrock"}  # Neither takes a client.
    return {names.get(prefix, prefix) for prefix in prefixes}
