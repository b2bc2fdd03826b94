"""A deployed stack, reached with the operator's own AWS credentials."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import boto3
import botocore.session
from botocore.credentials import CredentialProvider, CredentialResolver, RefreshableCredentials
from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError, NoRegionError

from sol.aws.errors import StorageError
from sol.aws.runtime import Runtime, variable_for
from sol.domain.errors import OperatorError
from sol_infra import outputs, topology
from sol_infra.concurrency import USUAL_LIMIT

AWS_ERRORS = (StorageError, BotoCoreError, ClientError)
"""What a failed AWS call raises, through Sol's wrappers or through a client that the CLI uses directly."""

_IN_REVIEW = "REVIEW_IN_PROGRESS"
_NOT_CREATED = (
    _IN_REVIEW,
    "CREATE_IN_PROGRESS",
    "CREATE_FAILED",
    "ROLLBACK_IN_PROGRESS",
    "ROLLBACK_FAILED",
    "ROLLBACK_COMPLETE",
)
_SOLS_DESCRIPTION = "Sol, "


@dataclass(frozen=True)
class Stack:
    """A stack as CloudFormation describes it. If its creation failed, it has no outputs."""

    name: str
    id: str
    status: str
    updated_at: datetime
    description: str
    outputs: Mapping[str, str]

    @property
    def was_created(self) -> bool:
        """False if its first deploy is still running, was interrupted or has failed."""
        return self.status not in _NOT_CREATED

    @property
    def lambda_limit(self) -> int:
        return int(self.outputs.get(outputs.LAMBDA_LIMIT, USUAL_LIMIT))

    @property
    def max_memory_mb(self) -> int | None:
        return int(self.outputs.get(outputs.MAX_MEMORY, 0)) or None

    @property
    def url(self) -> str | None:
        return self.outputs.get(outputs.URL)

    def address(self, resource: str) -> str | None:
        return self.outputs.get(outputs.ADDRESSES[resource])

    def logs_advice(self, function: str) -> str:
        return f"read `aws logs tail /aws/lambda/{self.name}-{function}`"


class Deployment:
    """Finds a stack by name in the operator's account and region. Use it inside `explained`."""

    def __init__(self, name: str) -> None:
        self.name = name
        secrets = outputs.secret_addresses(outputs.secrets_path(name))
        self.account = Runtime(boto3.Session(), {variable_for(each): address for each, address in secrets.items()})
        """A runtime for any AWS service. Of the stack's resources it knows only the path of the secrets."""
        self.region = self.account.session.region_name

    def find(self) -> Stack | None:
        try:
            (found,) = self.account.client("cloudformation").describe_stacks(StackName=self.name)["Stacks"]
        except ClientError as error:
            if error.response["Error"]["Code"] != "ValidationError":
                raise
            return None
        values = {output["OutputKey"]: output["OutputValue"] for output in found.get("Outputs", [])}
        updated_at = found.get("LastUpdatedTime") or found["CreationTime"]
        return Stack(
            self.name, found["StackId"], found["StackStatus"], updated_at, found.get("Description", ""), values
        )

    def is_sols(self, stack: Stack) -> bool:
        if stack.status != _IN_REVIEW:
            return outputs.ADDRESSES["archive"] in stack.outputs or stack.description.startswith(_SOLS_DESCRIPTION)
        # A first deploy that stopped early leaves a stack with no template or resources. Only its change sets can
        # show that it is another program's.
        pages = self.account.client("cloudformation").get_paginator("list_change_sets").paginate(StackName=stack.id)
        templates = [self.template(stack.id, each["ChangeSetId"]) for page in pages for each in page["Summaries"]]
        return all(template.get("Description", "").startswith(_SOLS_DESCRIPTION) for template in templates if template)

    def template(self, stack_id: str, change_set: str | None = None) -> dict[str, Any]:
        """A stack's or a change set's template. One in YAML, which is never Sol's, is left as text under `Yaml`."""
        request = {"StackName": stack_id} | ({"ChangeSetName": change_set} if change_set else {})
        body = self.account.client("cloudformation").get_template(**request).get("TemplateBody") or {}
        return {"Yaml": body} if isinstance(body, str) else dict(body)

    def account_id(self) -> str:
        return str(self.account.client("sts").get_caller_identity()["Account"])

    def require_role_access(self) -> None:
        """Refuse credentials with which AWS allows no role to be assumed, as the OpenSearch index needs."""
        principal = self.account.client("sts").get_caller_identity()["Arn"].split(":", 5)[5]
        if principal == "root" or principal.startswith("federated-user/"):
            who = "the root user" if principal == "root" else "a federation token"
            raise OperatorError(
                f"Sol reaches its OpenSearch index through a role, and AWS does not let {who} assume one. "
                'Sign in as an IAM user or role, or deploy with search.engine = "embedded". Nothing was changed.'
            )

    def stack(self) -> Stack:
        if stack := self.find():
            return stack
        raise OperatorError(
            f"There is no stack {self.name} in {self.region}: check the name, AWS_PROFILE and the region."
        )

    def runtime(self, stack: Stack, *, with_index: bool = True) -> Runtime:
        """A runtime that reaches the stack's resources. Without the index, it needs no role to be assumed."""
        found = stack.outputs
        if not stack.was_created:
            raise OperatorError(f"The first deploy of {self.name} has not finished ({stack.status}): run `sol deploy`.")
        if not found.keys() >= outputs.IN_EVERY_VERSION:
            raise OperatorError(f"The stack {self.name} was not deployed by this version of Sol: run `sol deploy`.")
        known = outputs.ADDRESSES | {topology.HOOKS_DEAD: outputs.HOOK_DEAD_LETTERS}
        addresses = {variable_for(name): found[key] for name, key in known.items() if key in found}
        runtime = Runtime(self.account.session, {**addresses, **self.account.environment})
        if not (with_index and outputs.INDEX_ROLE in found):
            return runtime
        self.require_role_access()
        return _WithIndexRole(runtime, found[outputs.INDEX_ROLE])


def deployed(stack_name: str) -> Runtime:
    """A runtime that reaches every resource of the stack."""
    with explained(stack_name):
        deployment = Deployment(stack_name)
        return deployment.runtime(deployment.stack())


@contextmanager
def explained(stack_name: str) -> Iterator[None]:
    """Turn AWS's errors into an OperatorError that says what to do."""
    try:
        try:
            yield
        except StorageError as error:
            raise error.__cause__ or error from None
    except NoCredentialsError:
        raise OperatorError(
            "No AWS credentials were found: run `aws login` or `aws configure`, or set AWS_PROFILE."
        ) from None
    except NoRegionError:
        raise OperatorError("No AWS region is set: run `aws configure`, or set AWS_DEFAULT_REGION.") from None
    except AWS_ERRORS as error:
        raise OperatorError(f"A call to AWS failed for the stack {stack_name}: {error}") from None


class _WithIndexRole(Runtime):
    """A runtime whose `session` has the stack's index role, since OpenSearch admits only roles that the stack names.

    Clients from `client` keep the operator's own credentials.
    """

    def __init__(self, own: Runtime, role_arn: str) -> None:
        core = botocore.session.Session()
        core.register_component(
            "credential_provider", CredentialResolver([_AssumeRoleProvider(own.client("sts"), role_arn)])
        )
        core.get_credentials()  # Assume it now: during a search, a refusal would look like a network failure.
        super().__init__(boto3.Session(botocore_session=core, region_name=own.session.region_name), own.environment)
        self._own = own

    def client(self, service: str) -> Any:
        return self._own.client(service)


@dataclass(frozen=True)
class _AssumeRoleProvider(CredentialProvider):
    """Assumes a role, and renews the credentials, since an import can outlast their hour."""

    sts: Any
    role_arn: str

    def load(self) -> RefreshableCredentials:
        return RefreshableCredentials.create_from_metadata(self._assume(), self._assume, "assume-role")

    def _assume(self) -> dict[str, str]:
        granted = self.sts.assume_role(RoleArn=self.role_arn, RoleSessionName="sol")["Credentials"]
        return {
            "access_key": granted["AccessKeyId"],
            "secret_key": granted["SecretAccessKey"],
            "token": granted["SessionToken"],
            "expiry_time": granted["Expiration"].isoformat(),
        }
