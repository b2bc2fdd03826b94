"""The stack outputs through which the `sol` command finds a deployment."""

from sol.config.hooks import TOPIC_OUTPUT, secret_name
from sol.config.secrets import LOGIN_KEY, MATRIX_KEY, SERVICE, SLACK_SIGNING_SECRET
from sol_infra import topology

URL = "Url"

INDEX_ROLE = "IndexRole"
"""Only with OpenSearch: the role that an operator assumes to reach the collection."""

HOOK_TOPIC = TOPIC_OUTPUT
"""Only with an SNS hook: the ARN of the topic that alarms publish to."""

LAMBDA_LIMIT = "LambdaLimit"
"""The limit on concurrent Lambda executions that the stack was built for."""

HOOK_DEAD_LETTERS = "AddressHooksDead"
"""Only with an SNS hook: the URL of the queue of events that could not be stored."""

MAX_MEMORY = "MaxMemoryMb"
"""Only where `sol deploy` has met a cap on a function's memory: that cap, which later deploys keep to."""

_RESOURCES = (
    *(table.name for table in topology.TABLES),
    *(name for queue in topology.QUEUES for name in (queue.name, queue.dead_letters)),
    *(workflow.name for workflow in topology.WORKFLOWS),
    topology.INDEX,
    topology.SECRETS,
    topology.SANDBOX,
    topology.SCHEDULES,
    topology.SCHEDULE_TARGET,
    topology.FILES,
    topology.CONVERT,
)

ADDRESSES = {name: "Address" + name.title().replace("-", "") for name in _RESOURCES}
"""The name of the output that holds each resource's address."""

IN_EVERY_VERSION = {ADDRESSES[name] for name in _RESOURCES if name not in (topology.FILES, topology.CONVERT)}
"""A stack that has these can be backed up and upgraded by this Sol."""


def secrets_path(stack: str) -> str:
    """The SSM path of a stack's secrets. It is not an output, because secrets exist before and after the stack."""
    return f"/sol/{stack}"


def secret_addresses(path: str) -> dict[str, str]:
    """The addresses of the topology's resources that lie under this path of secrets."""
    return {
        topology.SECRETS: path,
        topology.HOOK_SECRETS: f"{path}/{SERVICE}/{secret_name('')}",
        topology.SLACK_SECRETS: f"{path}/{SLACK_SIGNING_SECRET}/",
        topology.LOGIN_KEY: f"{path}/{SERVICE}/{LOGIN_KEY}",
        topology.MATRIX_KEY: f"{path}/{SERVICE}/{MATRIX_KEY}",
    }
