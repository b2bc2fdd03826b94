"""A resource that the topology grants actions on."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from aws_cdk import Acknowledgment, Stack, Validations
from aws_cdk import aws_iam as iam

from sol_infra import topology
from sol_infra.outputs import secret_addresses, secrets_path


@dataclass(frozen=True)
class Resource:
    address: str
    """What a client calls it: a table's name, a queue's URL, a parameter path."""
    arn: str
    expansions: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """Maps a made-up action such as `index:read` to the real IAM actions that it stands for, each with its ARN."""
    conditions: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """IAM conditions that are added to every statement."""

    def statements(self, granted: Iterable[str]) -> list[iam.PolicyStatement]:
        actions: dict[str, list[str]] = {}
        for grant in granted:
            for action, arn in self.expansions.get(grant, {grant: self.arn}).items():
                actions.setdefault(arn, []).append(action)
        return [
            iam.PolicyStatement(actions=names, resources=[arn], conditions=self.conditions or None)
            for arn, names in actions.items()
        ]

    @property
    def all_arns(self) -> Sequence[str]:
        return [self.arn]


@dataclass(frozen=True)
class _Several(Resource):
    arns: Sequence[str] = ()

    def statements(self, granted: Iterable[str]) -> list[iam.PolicyStatement]:
        return [iam.PolicyStatement(actions=list(granted), resources=self.arns)] if self.arns else []

    @property
    def all_arns(self) -> Sequence[str]:
        return self.arns


def secrets(stack: Stack) -> dict[str, Resource]:
    """The secrets in SSM. None is in the template, since CloudFormation cannot create a SecureString."""
    resources = {}
    for name, address in secret_addresses(secrets_path(stack.stack_name)).items():
        wildcard = "*" if name in (topology.HOOK_SECRETS, topology.SLACK_SECRETS) else ""
        resources[name] = Resource(address, stack.format_arn(service="ssm", resource=f"parameter{address}{wildcard}"))
    return resources


def log_groups(stack: Stack, names: Sequence[str]) -> Resource:
    """The team's own log groups, which may be none. Each ARN ends in `:*`, which stands for the group's streams."""
    start = stack.format_arn(service="logs", resource="log-group")
    return _Several("*", "", arns=[f"{start}:{name}:*" for name in names])


def acknowledge_wildcards(role: iam.Role, resource: Resource, reason: str) -> None:
    """Tell cdk-nag about the wildcards in a resource's ARNs, which it names with its own spelling of the account."""
    stack = Stack.of(role)
    spelling = {stack.partition: "<AWS::Partition>", stack.region: "<AWS::Region>", stack.account: "<AWS::AccountId>"}
    for arn in resource.all_arns:
        for token, name in spelling.items():
            arn = arn.replace(token, name)
        Validations.of(role).acknowledge(Acknowledgment(id=f"AwsSolutions-IAM5[Resource::{arn}]", reason=reason))
