"""Lets the functions of `sol dev` reach the local tables without botocore, which takes longer than the tables do."""

from collections.abc import Callable
from typing import Any

Json = dict[str, Any]


class DirectClient:
    """Wraps a client, which gets only the requests that `answer` returns None for. Its event hooks see only those."""

    def __init__(self, client: Any, answer: Callable[[str, Json], Json | None]) -> None:
        self._client = client
        self._answer = answer

    def __getattr__(self, name: str) -> Any:
        usual = getattr(self._client, name)
        if not (operation := self._client.meta.method_to_api_mapping.get(name)):
            return usual
        return lambda **request: usual(**request) if (found := self._answer(operation, request)) is None else found
