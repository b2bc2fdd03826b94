import random
import signal
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

import pytest
from boto3.dynamodb.conditions import Attr

from sol.aws.errors import StorageError
from sol.aws.table import KEY_RANGE, ConditionFailed, Key, Table
from sol.domain.errors import OperatorError
from sol_cli.local.cloud import LocalCloud
from sol_cli.local.services import dynamodb
from tests.local_cloud.clients import PRELUDE, code_of, python, table


def test_every_kind_of_value_comes_back_and_can_be_compared(work):
    fields = {"text": "a\0é\uffff", "n": 1.5, "raw": b"\0\xff", "set": {b"a"}, "map": {"B": "x", "BS": [b"y", None]}}
    work.put(Key("a\0b"), fields)
    work.write_many({Key("batched"): fields})
    assert work.get(Key("batched")) == {**fields, "pk": "batched", "sk": "-", "v": 1}
    updated = work.update(Key("a\0b"), add={"n": 1}, when=Attr("raw").eq(b"\0\xff"))
    assert updated == work.get(Key("a\0b")) == {**fields, "n": 2.5, "pk": "a\0b", "sk": "-", "v": 1}


def test_a_condition_has_one_winner_among_threads(work):
    def claim(number):
        try:
            work.update(Key("lease", str(number // 8)), {"owner": number}, when=Attr("owner").not_exists())
        except ConditionFailed:
            return False
        return True

    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(claim, range(80))) == 10


def test_a_transaction_is_all_or_nothing(work):
    work.put(Key("old"), {})
    writes = [work.putting(Key("new"), {}), work.deleting(Key("old")), work.updating(Key("config"), add={"n": 1})]
    with pytest.raises(ConditionFailed):
        work.transact([*writes, work.checking(Key("absent"), Attr("pk").exists())])
    assert [item["pk"] for item in work.scan()] == ["old"]
    work.transact([*writes, work.checking(Key("absent"), Attr("pk").not_exists())])
    assert [item["pk"] for item in work.scan()] == ["config", "new"]


@pytest.mark.long
def test_processes_share_a_new_folder_and_lose_nothing_to_kill_9(tmp_path):
    script = PRELUDE + 'for _ in range(40): work.update(Key("count"), add={"n": 1})\nos.kill(os.getpid(), 9)'
    children = [python(script, tmp_path) for _ in range(2)]
    assert [child.wait() for child in children] == [-signal.SIGKILL] * 2
    with LocalCloud(tmp_path) as cloud:
        assert table(cloud).get(Key("count"))["n"] == 80


def test_a_request_loads_only_the_items_that_it_can_touch(cloud, work, tmp_path):
    def loads(call):
        before = cloud.items_loaded
        call()
        return cloud.items_loaded - before

    keys = [Key("chat", f"{number:03}") for number in range(300)]
    assert loads(lambda: work.write_many({key: {} for key in keys})) == 0
    assert loads(lambda: work.get(keys[7])) == 1
    assert loads(lambda: work.get_many(keys[:3])) == 3
    assert loads(lambda: work.transact([work.updating(keys[1], {"n": 1}), work.deleting(keys[2])])) == 2
    assert loads(lambda: next(work.query("chat", newest_first=True, page=5))) == 6
    assert loads(lambda: list(work.query("chat", prefix="10", page=5))) == 6 + 5
    assert loads(lambda: cloud.session().client("dynamodb").scan(TableName="work", Limit=5)) == 6
    with LocalCloud(tmp_path) as restarted:
        assert restarted.items_loaded == 0


def test_a_page_without_a_limit_ends_at_a_megabyte(cloud, work):
    work.write_many({Key("big", str(number)): {"text": "x" * 300_000} for number in range(9)})
    page = cloud.session().client("dynamodb").scan(TableName="work")
    assert (page["Count"], page["LastEvaluatedKey"]["sk"], cloud.items_loaded) == (3, {"S": "2"}, 4)


@pytest.mark.parametrize("forward", [True, False])
def test_key_conditions_page_in_byte_order(cloud, work, forward):
    keys = ["B", "a", "b", "b\0", "b\U0010ffff!", "c", "\uffff", "😀"]
    work.write_many({Key(pk, sk): {} for pk in "opq" for sk in keys})
    pages = cloud.session().client("dynamodb").get_paginator("query")
    for condition, expected in {
        "": keys,
        "AND sk = :b": ["b"],
        "AND sk < :b": keys[:2],
        "AND sk <= :b": keys[:3],
        "AND sk > :b": keys[3:],
        "AND sk >= :b": keys[2:],
        "AND sk BETWEEN :b AND :c": keys[2:6],
        "AND begins_with(sk, :b)": keys[2:5],
    }.items():
        expression = f"pk = :p {condition}".strip()
        found = pages.paginate(
            TableName="work",
            KeyConditionExpression=expression,
            ExpressionAttributeValues={name: {"S": name[1]} for name in (":p", ":b", ":c") if name in expression},
            ScanIndexForward=forward,
            Limit=2,
        )
        assert list(found.search("Items[].sk.S")) == (expected if forward else expected[::-1])


@pytest.mark.parametrize("forward", [True, False])
@pytest.mark.parametrize(("limit", "chars"), [(2, 10), (3, 10), (9, 10), (9, 390_000)])
def test_a_plain_range_query_gives_the_page_that_moto_gives(cloud, work, forward, limit, chars):
    fields = {"text": "x" * chars, "quoted": 'é"\0', "raw": b"\0\xff", "n": 1.5}
    for sk in "abcde":
        work.put(Key("p", sk), fields)

    def page(expression):
        response = (
            cloud.session()
            .client("dynamodb")
            .query(
                TableName="work",
                KeyConditionExpression=expression,
                ExpressionAttributeValues={":pk": {"S": "p"}, ":low": {"S": "b"}, ":high": {"S": "d"}},
                ScanIndexForward=forward,
                Limit=limit,
                ConsistentRead=True,
            )
        )
        return response["Items"], response["Count"], response.get("LastEvaluatedKey")

    assert page(KEY_RANGE) == page(f"({KEY_RANGE})")
    assert page(KEY_RANGE)[1] == (2 if chars > 10 else min(limit, 3))


@pytest.mark.long
def test_plain_requests_end_as_motos_do_by_either_client(tmp_path, monkeypatch):
    def play(work):
        pick, keys, names = random.Random(1), [Key("a"), Key("b"), Key("a", "é")], ["x", "y", "z"]

        def fields(*values):
            return {name: pick.choice(values) for name in pick.sample(names, pick.randint(0, 2))}

        def condition(depth=2):
            name, value = Attr(pick.choice(names)), pick.choice([-1, 2, 10, 2.5])
            if depth and pick.random() < 0.5:
                left, right = condition(depth - 1), condition(depth - 1)
                return left & right if pick.random() < 0.3 else left | right
            comparisons = [each(value) for each in (name.eq, name.ne, name.lt, name.lte, name.gt, name.gte)]
            return pick.choice([name.exists(), name.not_exists(), name.eq("é"), *comparisons])

        outcomes = []
        for _ in range(200):
            key, other, when = pick.choice(keys), pick.choice(keys), pick.choice([None, condition()])
            some, added = fields(None, 2, 10, -1, 2.5), fields(1, -12, 0.5)
            defaults = {"w": pick.choice([[1, {"k": True}], {1}, b"\0", "é"])}
            call = pick.choice(
                [
                    partial(work.put, key, some, when=when),
                    partial(work.update, key, some, defaults=defaults, when=when),
                    partial(work.update, key, some, add=added, when=when),
                    partial(work.delete, key, when=when),
                    partial(work.write_many, {key: some}, [other]),
                    partial(work.transact, [work.updating(key, some), work.checking(other, condition())]),
                ]
            )
            try:
                result = call()
            except (ConditionFailed, StorageError) as error:
                result = type(error), getattr(error, "item", None)
            outcomes.append((result, work.get(key), work.get_many(keys)))
        return outcomes

    with LocalCloud(tmp_path / "1") as one, LocalCloud(tmp_path / "2") as two, LocalCloud(tmp_path / "3") as three:
        client, slow = two.session().client("dynamodb"), []
        client.meta.events.register("before-call", lambda **_: slow.append(1))
        plain, direct = play(table(one)), play(Table(two.direct_client(client), "work"))
        monkeypatch.setattr(dynamodb.DynamoDB, "_answer_plain", lambda *_: None)
        assert plain == direct == play(table(three))
    assert 0 < len(slow) < 130


def test_a_scan_pages_through_one_table_in_key_order(cloud, work):
    keys = [Key(pk, sk) for pk in ("a", "config", "d") for sk in "123"]
    work.write_many({key: {} for key in reversed(keys)})
    table(cloud, "SOL_ARCHIVE").put(Key("b"), {})
    pages = cloud.session().client("dynamodb").get_paginator("scan").paginate(TableName="work", Limit=2)
    assert [Key(*key) for key in pages.search("Items[].[pk.S, sk.S]")] == keys


def test_a_bad_request_gets_dynamodbs_error_and_writes_nothing(cloud, work):
    assert code_of(work.put, Key(""), {}) == code_of(work.write_many, {Key(""): {}}) == "ValidationException"
    assert code_of(work.write_many, {Key("a"): {}, Key("b"): {"text": "x" * 500_000}}) == "ValidationException"
    assert code_of(Table(cloud.session().client("dynamodb"), "other").get, Key("a")) == "ResourceNotFoundException"
    assert list(work.scan()) == []


def test_a_batch_can_put_and_delete(work):
    work.put(Key("old"), {})
    work.write_many({Key("new"): {}}, [Key("old")])
    assert [item["pk"] for item in work.scan()] == ["new"]


def test_what_a_batch_deletes_from_the_archive_leaves_the_disk(cloud, tmp_path):
    def on_disk():
        return b"".join(file.read_bytes() for file in tmp_path.glob("sol.db*"))

    archive = table(cloud, "SOL_ARCHIVE")
    erased = {Key("chat", "short"): {"text": "marzipan"}, Key("chat", "long"): {"text": "marzipan " * 5000}}
    archive.write_many({**erased, Key("chat", "kept"): {"text": "liquorice"}})
    archive.update(Key("chat", "short"), {"text": "edited marzipan"})
    assert b"marzipan" in on_disk()
    archive.write_many({}, list(erased))
    assert b"marzipan" not in on_disk()
    assert b"liquorice" in on_disk()


def test_a_reader_elsewhere_does_not_fail_an_erasure(cloud, tmp_path):
    archive = table(cloud, "SOL_ARCHIVE")
    archive.put(Key("a"), {})
    with closing(sqlite3.connect(tmp_path / "sol.db", isolation_level=None)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM items").fetchall()
        archive.write_many({}, [Key("a")])
    assert archive.get(Key("a")) is None


def test_only_working_state_expires(cloud, work):
    archive = table(cloud, "SOL_ARCHIVE")
    items = {Key("past"): {"expires": 99}, Key("future"): {"expires": 101}, Key("never"): {}}
    work.write_many(items)
    work.put(Key("past too"), {"expires": 99.5})
    archive.write_many(items)
    cloud.expire(100)
    assert [item["pk"] for item in work.scan()] == ["future", "never"]
    assert len(list(archive.scan())) == 3


def test_only_the_owner_can_read_the_data(tmp_path):
    folder = tmp_path / "data"
    with LocalCloud(folder) as cloud:
        table(cloud).put(Key("a"), {})
        assert folder.stat().st_mode & 0o777 == 0o700
        modes = {file.name: file.stat().st_mode & 0o777 for file in folder.iterdir()}
        assert modes == {"sol.db": 0o600, "sol.db-wal": 0o600, "sol.db-shm": 0o600}


def run_sql(path, sql):
    with closing(sqlite3.connect(path)) as database:
        database.execute(sql)


@pytest.mark.parametrize(
    ("spoil", "advice"),
    [
        (lambda path: run_sql(path, "PRAGMA user_version = 2"), "upgrade Sol"),
        (lambda path: run_sql(path, "PRAGMA user_version = 0"), "not Sol's database"),
        (lambda path: path.write_bytes(b"junk" * 500), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:5000]), "damaged"),
    ],
)
def test_a_newer_or_damaged_file_is_refused_and_left_alone(tmp_path, spoil, advice):
    LocalCloud(tmp_path).close()
    spoil(tmp_path / "sol.db")
    before = {file.name: file.read_bytes() for file in tmp_path.iterdir()}
    with pytest.raises(OperatorError, match=advice):
        LocalCloud(tmp_path)
    assert {file.name: file.read_bytes() for file in tmp_path.iterdir()} == before
