"""A DynamoDB table of versioned items, keyed by the strings `pk` and `sk`."""

import random
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from decimal import Decimal
from itertools import islice
from typing import Annotated, Any, NamedTuple, TypeVar

from boto3.dynamodb.conditions import ConditionBase, ConditionExpressionBuilder
from boto3.dynamodb.types import Binary, TypeDeserializer, TypeSerializer
from botocore.exceptions import ClientError

from sol.aws.errors import StorageError, storage_errors
from sol.domain.errors import OperatorError

FORMAT = 1
"""Stored as `v` on every item. `kinds.py` lists the kinds of items."""

RETRIES = 8
KEY_RANGE = "pk = :pk AND sk BETWEEN :low AND :high"

Item = dict[str, Any]
Write = dict[str, dict[str, Any]]
T = TypeVar("T")


class Key(NamedTuple):
    pk: str
    sk: str = "-"

    @classmethod
    def of(cls, item: Item) -> "Key":
        return cls(item["pk"], item["sk"])


class ConditionFailed(Exception):
    """A write's condition did not hold. For a single write, `item` is what was stored instead."""

    def __init__(self, item: Item | None = None) -> None:
        self.item = item or {}


_guard: ContextVar[Write | None] = ContextVar("guard", default=None)


@contextmanager
def guarded_by(check: Write) -> Iterator[None]:
    """Inside this block, every `put` on any table is a transaction with `check`, and raises ConditionFailed with it."""
    token = _guard.set(check)
    try:
        yield
    finally:
        _guard.reset(token)


_watcher: ContextVar[Callable[["Table", Key], None] | None] = ContextVar("watcher", default=None)


@contextmanager
def watching_writes(watcher: Callable[["Table", Key], None]) -> Iterator[None]:
    """Inside this block, `watcher` is called before each write to any table. It may raise to prevent that."""
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)


class Table:
    """Reads are always consistent, because a turn must see what the last one wrote. A failure is a StorageError."""

    def __init__(self, client: Any, name: str) -> None:
        self._client = client
        self._name = name

    def get(self, key: Key) -> Item | None:
        with storage_errors():
            found = self._client.get_item(**self._at(key), ConsistentRead=True)
        return decode_item(found["Item"]) if "Item" in found else None

    def get_many(self, keys: Iterable[Key], *, also: Mapping["Table", Iterable[Key]] | None = None) -> dict[Key, Item]:
        """`also` names items of other tables, which the same request fetches."""
        wanted = ((table._name, key) for table, some in {self: keys, **(also or {})}.items() for key in some)
        items: list[Item] = []
        for batch in batched(dict.fromkeys(wanted), 100):
            request: dict[str, Any] = {name: {"Keys": [], "ConsistentRead": True} for name, _ in batch}
            for name, key in batch:
                request[name]["Keys"].append(encode_item(key._asdict()))
            for response in _until_processed(self._client.batch_get_item, request, "UnprocessedKeys"):
                items += (decode_item(item) for some in response["Responses"].values() for item in some)
        return {Key.of(item): item for item in items}

    def query(
        self, pk: str, *, start: str = "", end: str = "", prefix: str = "", newest_first: bool = False, page: int = 200
    ) -> Iterator[Item]:
        """Items from `start` to `end` inclusive, within `prefix`. Pages are read only as they are consumed."""
        low, high = start or prefix or " ", end or prefix + "\U0010ffff"
        if low > high:
            return
        yield from self._pages(
            self._client.query,
            KeyConditionExpression=KEY_RANGE,
            ExpressionAttributeValues=encode_item({":pk": pk, ":low": low, ":high": high}),
            ScanIndexForward=not newest_first,
            Limit=page,
        )

    def scan(self) -> Iterator[Item]:
        return self._pages(self._client.scan, Limit=500)

    def put(
        self, key: Key, fields: Mapping[str, Any], *, when: ConditionBase | None = None, also: Sequence[Write] = ()
    ) -> None:
        """The writes in `also` succeed or fail together with this one."""
        putting, guard = self.putting(key, fields, when=when), _guard.get()
        if others := [*also, *([guard] if guard else [])]:
            self.transact([putting, *others])
        else:
            self._write(self._client.put_item, putting["Put"])

    def update(
        self,
        key: Key,
        fields: Mapping[str, Any] | None = None,
        *,
        defaults: Mapping[str, Any] | None = None,
        add: Mapping[str, Any] | None = None,
        when: ConditionBase | None = None,
    ) -> Item:
        """Set `fields` (None removes one), set `defaults` where absent, add to numbers or sets. Returns the item."""
        request = self.updating(key, fields, defaults=defaults, add=add, when=when)["Update"]
        return decode_item(self._write(self._client.update_item, {**request, "ReturnValues": "ALL_NEW"})["Attributes"])

    def delete(self, key: Key, *, when: ConditionBase | None = None) -> None:
        self._write(self._client.delete_item, self.deleting(key, when=when)["Delete"])

    def write_many(self, puts: Mapping[Key, Mapping[str, Any]] | None = None, deletes: Iterable[Key] = ()) -> None:
        deletes = list(deletes)
        for key in (*(puts or ()), *deletes):
            self._announce(key)
        requests = [{"PutRequest": {"Item": _item(key, fields)}} for key, fields in (puts or {}).items()]
        requests += [{"DeleteRequest": {"Key": encode_item(key._asdict())}} for key in dict.fromkeys(deletes)]
        for batch in batched(requests, 25):
            _until_processed(self._client.batch_write_item, {self._name: batch}, "UnprocessedItems")

    def transact(self, writes: Sequence[Write]) -> None:
        """Apply all of the writes or none. Build them with `putting`, `updating`, `deleting` and `checking`."""
        _retry_conflicts(lambda: self._client.transact_write_items(TransactItems=writes))

    def putting(self, key: Key, fields: Mapping[str, Any], *, when: ConditionBase | None = None) -> Write:
        self._announce(key)
        return {"Put": {"TableName": self._name, "Item": _item(key, fields), **_expressions(when)}}

    def updating(
        self,
        key: Key,
        fields: Mapping[str, Any] | None = None,
        *,
        defaults: Mapping[str, Any] | None = None,
        add: Mapping[str, Any] | None = None,
        when: ConditionBase | None = None,
    ) -> Write:
        self._announce(key)
        names: dict[str, str] = {}
        values: dict[str, Any] = {}
        clauses: dict[str, list[str]] = {}
        for verb, template, source in (
            ("SET", "{0} = {1}", fields or {}),
            ("SET", "{0} = if_not_exists({0}, {1})", {"v": FORMAT, **(defaults or {})}),
            ("ADD", "{0} {1}", add or {}),
        ):
            for field, value in source.items():
                name, placeholder = f"#f{len(names)}", f":f{len(names)}"
                names[name] = field
                if value is not None:
                    values[placeholder] = value
                    clauses.setdefault(verb, []).append(template.format(name, placeholder))
                else:
                    clauses.setdefault("REMOVE", []).append(name)
        expression = " ".join(f"{verb} {', '.join(parts)}" for verb, parts in clauses.items())
        return {"Update": {**self._at(key), "UpdateExpression": expression, **_expressions(when, names, values)}}

    def deleting(self, key: Key, *, when: ConditionBase | None = None) -> Write:
        self._announce(key)
        return {"Delete": {**self._at(key), **_expressions(when)}}

    def checking(self, key: Key, when: ConditionBase) -> Write:
        return {"ConditionCheck": {**self._at(key), **_expressions(when)}}

    def _announce(self, key: Key) -> None:
        if watcher := _watcher.get():
            watcher(self, key)

    def _at(self, key: Key) -> dict[str, Any]:
        return {"TableName": self._name, "Key": encode_item(key._asdict())}

    def _write(self, call: Callable[..., dict[str, Any]], request: dict[str, Any]) -> dict[str, Any]:
        return _retry_conflicts(lambda: call(**request, ReturnValuesOnConditionCheckFailure="ALL_OLD"))

    def _pages(self, call: Callable[..., dict[str, Any]], **request: Any) -> Iterator[Item]:
        while True:
            with storage_errors():
                response = call(TableName=self._name, ConsistentRead=True, **request)
            yield from map(decode_item, response["Items"])
            if "LastEvaluatedKey" not in response:
                return
            request["ExclusiveStartKey"] = response["LastEvaluatedKey"]


WorkTable = Annotated[Table, "work"]
ArchiveTable = Annotated[Table, "archive"]
Tables = Mapping[str, Table]
"""The work and archive tables, by name."""


def batched(values: Iterable[T], size: int) -> Iterator[list[T]]:
    """`itertools.batched`, which Python 3.11 lacks."""
    iterator = iter(values)
    while batch := list(islice(iterator, size)):
        yield batch


@storage_errors()
def _retry_conflicts(call: Callable[[], T]) -> T:
    # botocore retries neither a conflict with a transaction nor a throttled part of one.
    attempt = 0
    while True:
        try:
            return call()
        except ClientError as error:
            response: dict[str, Any] = dict(error.response)
            codes = {response["Error"]["Code"], *(each.get("Code") for each in response.get("CancellationReasons", []))}
            if codes & {"ConditionalCheckFailedException", "ConditionalCheckFailed"}:
                raise ConditionFailed(decode_item(response.get("Item", {}))) from None
            transient = codes & {"TransactionConflictException", "TransactionConflict", "ThrottlingError"}
            if not transient or attempt == RETRIES:
                raise
        attempt += 1
        _back_off(attempt)


@storage_errors()
def _until_processed(call: Callable[..., dict[str, Any]], request: Any, leftover: str) -> list[dict[str, Any]]:
    responses = []
    for attempt in range(RETRIES):
        responses.append(call(RequestItems=request))
        if not (request := responses[-1].get(leftover)):
            return responses
        _back_off(attempt + 1)
    raise StorageError("ThrottledBatch", "DynamoDB kept throttling a batch")


def _back_off(attempt: int) -> None:
    time.sleep(random.uniform(0, min(1.0, 0.02 * 2**attempt)))


def _expressions(
    when: ConditionBase | None, names: Mapping[str, str] | None = None, values: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    condition = ""
    names, values = dict(names or {}), dict(values or {})
    if when is not None:
        condition, more_names, more_values = ConditionExpressionBuilder().build_expression(when)
        names |= more_names
        values |= more_values
    parts = {
        "ConditionExpression": condition,
        "ExpressionAttributeNames": names,
        "ExpressionAttributeValues": encode_item(values),
    }
    return {name: part for name, part in parts.items() if part}


def _item(key: Key, fields: Mapping[str, Any]) -> dict[str, Any]:
    present = {name: value for name, value in fields.items() if value is not None}
    return encode_item({**present, **key._asdict(), "v": FORMAT})


class _Serializer(TypeSerializer):
    def serialize(self, value: Any) -> Any:
        if isinstance(value, str):
            return {"S": value}
        return super().serialize(Decimal(str(value)) if isinstance(value, float) else value)


class _Deserializer(TypeDeserializer):
    def deserialize(self, value: Any) -> Any:
        if "S" in value:
            return value["S"]
        if value.get("N", "").isdecimal():
            return int(value["N"])
        if "NS" in value:
            return {self.deserialize({"N": each}) for each in value["NS"]}
        plain = super().deserialize(value)
        if isinstance(plain, Decimal):
            return int(plain) if plain == plain.to_integral_value() else float(plain)
        return plain.value if isinstance(plain, Binary) else plain  # type: ignore[attr-defined]


def encode_item(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: _Serializer().serialize(value) for name, value in fields.items()}


def decode_item(raw: Mapping[str, Any]) -> Item:
    item = {name: _Deserializer().deserialize(value) for name, value in raw.items()}
    if item.get("v", FORMAT) > FORMAT:
        raise OperatorError(f"this data was written by a newer Sol (format {item['v']}); upgrade Sol")
    return item
