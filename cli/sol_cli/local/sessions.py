"""boto3 sessions that take nothing from the environment, and are cheap to make and to use.

A local stack has a session for each function. Left to itself, botocore would repeat the same setup for every one.
"""

import gzip
import json
import os
from copy import copy
from functools import cache
from pathlib import Path
from typing import Any, Self

import boto3
import botocore.session
from botocore.config import Config
from botocore.configprovider import BOTOCORE_DEFAUT_SESSION_VARIABLES
from botocore.exceptions import UnknownServiceError
from botocore.hooks import HierarchicalEmitter, _PrefixTrie  # type: ignore[attr-defined]
from botocore.loaders import JSONFileLoader, Loader
from botocore.parsers import JSONParser, ResponseParser, ResponseParserFactory

from sol_cli.local.services import REGION

_FIXED = {"config_file": os.devnull, "credentials_file": os.devnull, "ignore_configured_endpoint_urls": True}

# Every botocore setting, cut off from its config key and its environment variable.
_SEALED_SETTINGS = {
    name: (None, None, _FIXED.get(name, default), convert)
    for name, (_, _, default, convert) in BOTOCORE_DEFAUT_SESSION_VARIABLES.items()
}


def sealed_session() -> boto3.Session:
    """A new session with made-up credentials and event hooks of its own."""
    hooks = copy(_builtin_hooks())
    core = botocore.session.Session(_SEALED_SETTINGS, hooks, include_builtin_handlers=False)
    # botocore would wrap the hooks in a slow translator of outdated event names, which nothing here uses.
    core.register_component("event_emitter", hooks)
    core.set_default_client_config(Config(proxies={}))  # or each client searches the environment for them
    core.register_component("response_parser_factory", _Parsers())
    loader = _shared_loader()
    core.register_component("data_loader", loader)
    session = boto3.Session("local", "local", region_name=REGION, botocore_session=core)
    loader.search_paths[:] = dict.fromkeys(loader.search_paths)  # boto3 adds its own folder for each session
    return session


@cache
def _builtin_hooks() -> HierarchicalEmitter:
    """botocore's own event handlers. Copying them is much faster than registering them again."""
    hooks = HierarchicalEmitter()
    hooks._handlers = _CopyOnWriteTrie()  # type: ignore[attr-defined]
    botocore.session.Session(_SEALED_SETTINGS, hooks)
    hooks.register("choose-signer", _unsigned)  # type: ignore[arg-type]
    return hooks


class _CopyOnWriteTrie(_PrefixTrie):  # type: ignore[misc]
    """The tree of event handlers, which botocore copies for each client. Copies share the branches they leave alone."""

    _root: dict[str, Any]

    def __copy__(self) -> Self:
        twin = type(self)()
        twin._root = self._root
        return twin

    def append_item(self, key: str, *rest: Any, **options: Any) -> None:
        self._copy_branch(key)
        super().append_item(key, *rest, **options)

    def remove_item(self, key: str, value: object) -> None:
        self._copy_branch(key)
        super().remove_item(key, value)

    def _copy_branch(self, key: str) -> None:
        node = self._root = _copy_node(self._root)
        for part in key.split("."):
            children = node["children"]
            if part not in children:
                return
            node = children[part] = _copy_node(children[part])


def _copy_node(node: dict[str, Any]) -> dict[str, Any]:
    return {name: copy(value) for name, value in node.items()}


def _unsigned(**_: Any) -> object:
    # No local service checks a signature.
    return botocore.UNSIGNED


class _ItemParser(JSONParser):
    def _parse_shape(self, shape: Any, node: Any) -> Any:
        # These arrive as they are returned. botocore would try each against ten types, for most of a read's time.
        if shape.name == "AttributeValue" and ("S" in node or "N" in node):
            return node
        return super()._parse_shape(shape, node)  # type: ignore[misc]


class _Parsers(ResponseParserFactory):
    def create_parser(self, protocol_name: str) -> ResponseParser:
        return _ItemParser() if protocol_name == "json" else super().create_parser(protocol_name)


class _LeanFiles(JSONFileLoader):
    """Leaves out the services' manuals and other regions' addresses, which would take most of the memory."""

    def load_file(self, file_path: str) -> Any:
        for suffix, unpack in ((".json", bytes), (".json.gz", gzip.decompress)):
            if (file := Path(file_path + suffix)).is_file():
                return json.loads(unpack(file.read_bytes()), object_hook=_lean)
        return None


def _lean(fields: dict[str, Any]) -> dict[str, Any]:
    if isinstance(fields.get("documentation"), str):
        del fields["documentation"]
    if isinstance(endpoints := fields.get("endpoints"), dict) and REGION in endpoints:
        fields["endpoints"] = {REGION: endpoints[REGION]}
    return fields


class _LoaderWithoutEndpointRules(Loader):
    """Without a rule set, a client works out its address once, and not for every call."""

    def load_service_model(self, service_name: str, type_name: str, api_version: str | None = None) -> Any:
        if type_name == "endpoint-rule-set-1":
            raise UnknownServiceError(service_name=service_name, known_service_names="")
        return super().load_service_model(service_name, type_name, api_version)


@cache
def _shared_loader() -> Loader:
    """One loader for all sessions, so that each service's description is parsed once."""
    return _LoaderWithoutEndpointRules(file_loader=_LeanFiles())
