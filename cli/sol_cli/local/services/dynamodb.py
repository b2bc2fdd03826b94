"""DynamoDB that lasts. SQLite holds the items; moto evaluates all but plain requests, on those that they can touch."""

import base64
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any, Self

from botocore.awsrequest import AWSPreparedRequest
from moto.core.common_types import TYPE_RESPONSE
from moto.core.responses import ActionResult
from moto.dynamodb.models import DynamoDBBackend
from moto.dynamodb.models.dynamo_type import DynamoType, Item
from moto.dynamodb.models.table import RESULT_SIZE_LIMIT
from moto.dynamodb.models.table import Table as MotoTable
from moto.dynamodb.models.utilities import DynamoJsonEncoder, dynamo_json_dump
from moto.dynamodb.responses import DynamoHandler

from sol.aws import keys, kinds
from sol.aws.table import KEY_RANGE, Key
from sol.jobs.queue import takes_words_back
from sol_cli.local.services import ACCOUNT, REGION, update_expressions
from sol_cli.local.services.handler import DirectHandler
from sol_cli.local.services.items import Address, ItemStore
from sol_cli.local.services.plain_writes import NotPlain, require, written
from sol_infra.topology import Table

MODEL_CACHES = "model-cache-*.bin"
"""What the embedded model has read of `sol chat`. It lies beside the database, and any erasure removes it."""
READS = {"GetItem", "BatchGetItem", "TransactGetItems", "Query", "Scan"}
WRITES = {"PutItem", "UpdateItem", "DeleteItem", "BatchWriteItem", "TransactWriteItems"}
_PLAIN_QUERY = {
    "TableName",
    "KeyConditionExpression",
    "ExpressionAttributeValues",
    "ScanIndexForward",
    "Limit",
    "ConsistentRead",
}
_PLAIN_BATCH = {"Keys", "ConsistentRead"}
_MOST_STEPS, _MOST_CHARS = 25, 90_000
"""A plain write is within DynamoDB's limits, even at four bytes a character."""

Json = dict[str, Any]


class DynamoDB:
    def __init__(self, path: Path, tables: Sequence[Table]) -> None:
        update_expressions.speed_up()
        self._expiring = [table.name for table in tables if not table.lasting]
        self._folder = path.parent
        self._store = ItemStore(path)
        self._evaluator = _Evaluator(self._store, tables)

    @property
    def items_loaded(self) -> int:
        return self._evaluator.items_loaded

    def answer(self, operation: str, request: AWSPreparedRequest) -> TYPE_RESPONSE:
        if plain := self._answer_plain(operation, json.loads(request.body)):  # type: ignore[arg-type]
            return 200, {}, plain
        params = json.loads(request.body, object_hook=_with_bytes)  # type: ignore[arg-type]
        if operation not in READS | WRITES or "Segment" in params:
            raise NotImplementedError(f"the local stack does not serve this DynamoDB {operation}")
        addresses = list(_addresses(operation, params))
        with self._changing() if operation in WRITES else self._store.transaction(writing=False) as changes:
            try:
                # A batch write has no conditions, so what it replaces does not matter.
                if operation != "BatchWriteItem":
                    self._evaluator.load(addresses)
                status, headers, body = _Handler(self._evaluator).answer(operation, request.url, params)
                if status == 200 and changes is not None:
                    changes |= self._evaluator.items_at(addresses)
            finally:
                self._evaluator.empty()
        return status, headers, body

    def answer_directly(self, operation: str, request: Json) -> Json | None:
        """As a client would return it, or None if the request must take the usual way."""
        body = self._answer_plain(operation, request)
        return json.loads(body, object_hook=_with_bytes) if body else None

    def read_table(self, table: str) -> list[Json]:
        with self._store.transaction(writing=False), self._store.scan(Address(table, "", "")) as rows:
            return [json.loads(row[0], object_hook=_with_bytes) for row in rows]

    def expire(self, now: float) -> None:
        with self._store.transaction(writing=True):
            for table in self._expiring:
                self._store.expire(table, now)

    def close(self) -> None:
        self._store.close()

    @contextmanager
    def _changing(self) -> Iterator[dict[Address, Json | None]]:
        """A transaction that stores the items which the block puts in the dictionary, and deletes those set to None."""
        changes: dict[Address, Json | None] = {}
        with self._store.transaction(writing=True):
            yield changes
            for address, item in changes.items():
                if item is None:
                    self._store.delete(address)
                else:
                    self._store.put(address, json.dumps(item, cls=DynamoJsonEncoder, ensure_ascii=False), _expiry(item))
            deleted = [address for address, item in changes.items() if item is None]
            erased, rewrite = self._may_be_erasure(deleted), _ends_retraction(deleted)
        if rewrite:
            self._store.rewrite()
            for cache in self._folder.glob(MODEL_CACHES):
                cache.unlink(missing_ok=True)
        if erased or rewrite:
            self._store.scrub()

    def _answer_plain(self, operation: str, request: Json) -> str | None:
        """Answer a plainly valid request of `Table`'s that succeeds. moto would take most of the time."""
        if operation == "Query":
            return self._read_plain_range(request)
        if operation in ("GetItem", "BatchGetItem"):
            return self._read_plain_keys(operation, request)
        with suppress(NotPlain):
            return self._write_plain(operation, request) if operation in WRITES else None
        return None

    def _may_be_erasure(self, deleted: Sequence[Address]) -> bool:
        """Whether these deletions may have removed erased words, which must then leave the write-ahead log too.

        For a while after an erasure any deletion may, because work that was running takes back what it has written.
        """
        if any(address.table not in self._expiring for address in deleted):
            return True
        return bool(deleted and self._store.get(Address(kinds.ERASURES.table, *keys.ERASURES)))

    def _read_plain_keys(self, operation: str, request: Json) -> str | None:
        """Answer a plainly valid `Table.get` or `get_many` with the stored JSON."""
        addresses = list(_addresses(operation, request))
        if operation == "GetItem":
            wanted, is_plain = [request["Key"]], request.keys() == {"TableName", "Key", "ConsistentRead"}
        else:
            parts = request["RequestItems"].values()
            wanted = [key for part in parts for key in part["Keys"]]
            is_plain = len(request) == 1 and all(part.keys() == _PLAIN_BATCH and part["Keys"] for part in parts)
        is_valid = all(len(key) == 2 for key in wanted) and all(map(self._is_plain, addresses))
        if not (is_plain and is_valid and 0 < len(set(addresses)) == len(addresses) <= 100):
            return None
        with self._store.transaction(writing=False):
            found = {each: stored for each in addresses if (stored := self._store.get(each))}
            items = list(found.values())
            if sum(map(len, items)) > RESULT_SIZE_LIMIT:
                return None
            self._evaluator.items_loaded += len(items)
        if operation == "GetItem":
            return f'{{"Item": {items[0]}}}' if items else "{}"
        by_table = {name: [found[each] for each in found if each.table == name] for name in request["RequestItems"]}
        responses = ", ".join(f'"{name}": [{", ".join(some)}]' for name, some in by_table.items())
        return f'{{"Responses": {{{responses}}}, "UnprocessedKeys": {{}}}}'

    def _is_plain(self, address: Address) -> bool:
        """Whether it is within DynamoDB's limits, even at four bytes a character."""
        return address.table in self._evaluator.tables and 0 < len(address.pk) <= 256 and 0 < len(address.sk) <= 256

    def _read_plain_range(self, request: Json) -> str | None:
        """Answer a plainly valid `Table.query` with the stored JSON. moto would only decode it and encode it again."""
        values = request.get("ExpressionAttributeValues", {})
        pk, low, high = (_text(values.get(name)) for name in (":pk", ":low", ":high"))
        if not (
            request.keys() == _PLAIN_QUERY
            and request["KeyConditionExpression"] == KEY_RANGE
            and request["TableName"] in self._evaluator.tables
            and len(values) == 3
            and pk
            and "" < low <= high
        ):
            return None
        table, limit, forward = request["TableName"], request["Limit"], request["ScanIndexForward"]
        items, size = [], 0
        with (
            self._store.transaction(writing=False),
            self._store.query(table, pk, "BETWEEN", [low, high], None, forward) as rows,
        ):
            for (stored,) in islice(rows, limit + 1):
                items.append(stored)
                if (size := size + len(stored.encode())) > RESULT_SIZE_LIMIT:
                    return None  # Where the page ends depends on DynamoDB's own measure of an item.
            self._evaluator.items_loaded += len(items)
        page = items[:limit]
        fields: Json = {"Count": len(page), "ScannedCount": len(page)}
        if len(items) > limit:
            last = json.loads(page[-1])
            fields["LastEvaluatedKey"] = {"pk": last["pk"], "sk": last["sk"]}
        return f'{{"Items": [{", ".join(page)}], {json.dumps(fields)[1:]}'

    def _write_plain(self, operation: str, request: Json) -> str:
        """Raises NotPlain, and has then changed nothing."""
        addresses, steps = list(_addresses(operation, request)), _steps(operation, request)
        require(0 < len(set(addresses)) == len(steps) <= _MOST_STEPS and all(map(self._is_plain, addresses)))
        with self._changing() as changes:
            # A batch write has no conditions, so what it replaces does not matter.
            before = [None if operation == "BatchWriteItem" else self._store.get(each) for each in addresses]
            for address, stored, (action, step) in zip(addresses, before, steps, strict=True):
                item = written(action, step, json.loads(stored) if stored else None)
                if action != "ConditionCheck":
                    changes[address] = item
            sizes = [len(json.dumps(item, ensure_ascii=False)) for item in changes.values()]
            require((max(sizes) if operation == "BatchWriteItem" else sum(sizes)) < _MOST_CHARS)
            self._evaluator.items_loaded += sum(map(bool, before))
        if "ReturnValues" in request:
            return json.dumps({"Attributes": changes[addresses[0]]})
        return '{"UnprocessedItems": {}}' if operation == "BatchWriteItem" else "{}"


class _Table(MotoTable):
    def __deepcopy__(self, _memo: object) -> Self:
        # moto copies the table for each step of a transaction, in order to roll back. We discard a failed one anyway.
        return self


class _Evaluator(DynamoDBBackend):
    """moto's tables, empty between requests."""

    def __init__(self, store: ItemStore, tables: Sequence[Table]) -> None:
        super().__init__(REGION, ACCOUNT)
        self._store = store
        self.items_loaded = 0
        for table in tables:
            self.tables[table.name] = _Table(  # type: ignore[abstract]
                table.name,
                account_id=ACCOUNT,
                region=REGION,
                schema=[{"AttributeName": "pk", "KeyType": "HASH"}, {"AttributeName": "sk", "KeyType": "RANGE"}],
                attr=[{"AttributeName": name, "AttributeType": "S"} for name in ("pk", "sk")],
                billing_mode="PAY_PER_REQUEST",
            )

    def load(self, addresses: Iterable[Address]) -> None:
        for address in addresses:
            if stored := self._store.get(address):
                self._hold(address.table, stored)

    def items_at(self, addresses: Iterable[Address]) -> dict[Address, Json | None]:
        found = {
            at: self.tables[at.table].get_item(DynamoType({"S": at.pk}), DynamoType({"S": at.sk})) for at in addresses
        }
        return {
            at: None if item is None else {name: value.to_json() for name, value in item.attrs.items()}
            for at, item in found.items()
        }

    def empty(self) -> None:
        for table in self.tables.values():
            table.items.clear()
        # moto keeps every model that it ever made, for its dashboard.
        for model in (Item, _Table):
            model.instances_tracked.clear()  # type: ignore[union-attr]

    def query(  # type: ignore[override]
        self,
        table: str,
        pk: Json,
        comparison: str | None,
        operands: list[Json],
        limit: int | None,
        start: Json | None,
        forward: bool,
        *rest: Any,
        **options: Any,
    ) -> Any:
        after = _text(start.get("sk")) if start else None
        with self._store.query(table, _text(pk), comparison, [*map(_text, operands)], after, forward) as rows:
            self._hold_page(table, rows, limit)
        return super().query(table, pk, comparison, operands, limit, start, forward, *rest, **options)  # type: ignore[arg-type]

    def scan(self, table: str, filters: Json, limit: int | None, start: Json | None, **options: Any) -> Any:  # type: ignore[override]
        with self._store.scan(_address(table, start or {})) as rows:
            self._hold_page(table, rows, limit)
        return super().scan(table, filters, limit, start, **options)  # type: ignore[arg-type]

    def _hold_page(self, table: str, rows: Iterable[Sequence[str]], limit: int | None) -> None:
        # One item past the page's end tells moto that there is more.
        size = 0
        for row in islice(rows, limit + 1 if limit else None):
            size += self._hold(table, row[0]).size()
            if size > RESULT_SIZE_LIMIT:
                return

    def _hold(self, table: str, stored: str) -> Item:
        attributes = json.loads(stored, object_hook=_with_bytes)
        item = Item(DynamoType(attributes["pk"]), DynamoType(attributes["sk"]), {})
        # Past moto's size check, which is quadratic and which the item has already passed.
        dict.update(item.attrs, {name: DynamoType(value) for name, value in attributes.items()})
        self.tables[table].items[item.hash_key][item.range_key] = item
        self.items_loaded += 1
        return item


class _Handler(DirectHandler, DynamoHandler):
    def __init__(self, evaluator: _Evaluator) -> None:
        super().__init__()
        self._evaluator = evaluator

    @property
    def dynamodb_backend(self) -> DynamoDBBackend:
        return self._evaluator

    def serialized(self, action_result: ActionResult) -> TYPE_RESPONSE:
        # It is in the wire's form already. moto would try every attribute against ten types, for half of a read's time.
        if isinstance(action_result.result, dict):
            present = {name: value for name, value in action_result.result.items() if value is not None}
            return 200, {}, dynamo_json_dump(present)
        return super().serialized(action_result)


def _ends_retraction(deleted: Sequence[Address]) -> bool:
    """Whether a job of an erasure, an edit or a deletion has just ended. An erasure's notice comes only after that."""
    return any(takes_words_back(Key(address.pk, address.sk)) for address in deleted)


def _addresses(operation: str, request: Json) -> Iterator[Address]:
    """Every item that the request names."""
    if operation == "BatchGetItem":
        for table, wanted in request["RequestItems"].items():
            yield from (_address(table, key) for key in wanted["Keys"])
    elif operation == "BatchWriteItem":
        for table, writes in request["RequestItems"].items():
            yield from (_address(table, _key(part)) for write in writes for part in write.values())
    elif operation.startswith("Transact"):
        parts = [part for step in request["TransactItems"] for part in step.values()]
        yield from (_address(part["TableName"], _key(part)) for part in parts)
    elif operation.endswith("Item"):
        yield _address(request["TableName"], _key(request))


def _steps(operation: str, request: Json) -> list[tuple[str, Json]]:
    """A write's actions, in the order of its addresses, and named as in a transaction."""
    if operation == "BatchWriteItem":
        writes = [each for table in request["RequestItems"].values() for write in table for each in write.items()]
        return [(name.removesuffix("Request"), part) for name, part in writes]
    if operation == "TransactWriteItems":
        return [each for step in request["TransactItems"] for each in step.items()]
    return [(operation.removesuffix("Item"), request)]


def _key(part: Json) -> Json:
    return part.get("Key") or part.get("Item") or {}


def _address(table: str, key: Json) -> Address:
    return Address(table, _text(key.get("pk")), _text(key.get("sk")))


def _text(value: Json | None) -> str:
    # No item has an empty key, so a malformed one loads nothing and is moto's to refuse.
    return str((value or {}).get("S", ""))


def _expiry(item: Json) -> float | None:
    seconds = item.get("expires", {}).get("N")
    return None if seconds is None else float(seconds)


def _with_bytes(value: Json) -> Json:
    if isinstance(value.get("B"), str):
        return {"B": base64.b64decode(value["B"])}
    if isinstance(value.get("BS"), list):
        return {"BS": [base64.b64decode(each) for each in value["BS"]]}
    return value
