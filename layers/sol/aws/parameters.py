"""Reads one secret, for a function that faces the internet and so is granted no others."""

from contextlib import suppress

from sol.aws.errors import storage_errors
from sol.aws.runtime import Runtime


@storage_errors()
def read_parameter(runtime: Runtime, resource: str, name: str) -> str | None:
    """The address of `resource` is the start of the parameter's name."""
    ssm = runtime.client("ssm")
    with suppress(ssm.exceptions.ParameterNotFound):
        found = ssm.get_parameter(Name=runtime.resource(resource) + name, WithDecryption=True)
        return str(found["Parameter"]["Value"]).strip()
    return None
