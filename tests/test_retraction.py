"""An erasure, an edit and a deletion take what rests on the words, in every stored kind, and nothing else."""

import json
import re
from contextlib import suppress

import pytest
from botocore.exceptions import ClientError

from sol.aws import kinds
from sol.aws.kinds import DrawnFrom, Erasure
from sol.aws.table import Key
from sol.domain.clock import DAY, MINUTE
from sol.features.saved.tools import Note
from sol.memory.store import Memories
from sol.search.embedded.engine import EmbeddedEngine
from sol.search.engine import EngineFailed
from sol.tools import registry
from sol.tools.tool import Result, tool
from tests.support.a2a import Caller, answer, token_of
from tests.support.documents import post
from tests.support.files import on_disk
from tests.support.operator import run_here
from tests.support.provider import DIGEST, RECORDS, STANDUP, WATCH, Calls, Stall, Status
from tests.support.team import ANA, BO, CY, FORUM, ROOM, Killed
from tests.test_import import chat, exported
from tests.test_investigation import SCOUT, research

pytestmark = pytest.mark.long

MARKER = re.compile(r"zebrafish|axolotl")
WORDS = {BO: "zebrafish", CY: "axolotl"}
WITHOUT_WORDS = {kinds.MESSAGE_REF, kinds.CALLER_TASK, kinds.TASK, kinds.ACCOUNT_LINK, kinds.LOGIN, kinds.FOLLOW_UP}
WITHOUT_WORDS |= {kinds.RECORD_LOOKUP, kinds.AUTHOR}
"""These hold ids, a status and sealed tokens. The tests of Gitea, logins and nudges show that a person's are erased."""


def markers(body):
    """The markers in the last part of a request, where its own lines are."""
    return " ".join(dict.fromkeys(MARKER.findall(body["messages"][-1]["content"].rpartition("Messages:")[2])))


def gossip(body):
    text = f"about {markers(body)}"
    return (
        {"episode": text, "facts": [{"message": 1, "category": "fact", "text": text}]}
        if "response_format" in body
        else text
    )


def recorder(body):
    lines = re.findall(
        r"(?m)^(\d+)\. .*(zebrafish|axolotl)", body["messages"][-1]["content"].rpartition("Messages:")[2]
    )
    return {"records": [{"kind": "decision", "text": f"Use {word}", "sources": [int(n)]} for n, word in lines]}


@pytest.fixture
def team(make_team):
    team = make_team(
        access={"users": [BO, CY]},
        models=SCOUT,
        a2a={"callers": {"planner": {"chats": [ROOM]}}},
        secrets={"a2a_planner": token_of("planner")},
        tools={"skip_approval": ["save_skill"]},
        memory={"daily_reset": False},
        budget={"daily_usd": 100},
    )
    team.provider.always("small", gossip)
    team.provider.always(DIGEST, gossip)
    team.provider.always(RECORDS, recorder)
    team.provider.always(STANDUP, gossip)
    team.provider.always(WATCH, {"happened": False})
    return team


def say_and_store_everywhere(team, person):
    """One message, whose marker every tool and job copies. Returns the messages that hold it."""
    word = WORDS[person]
    team.provider.script(
        "big",
        Calls(
            ("remember", {"text": f"the code is {word}"}),
            ("schedule", {"text": f"change {word}", "at": "in 9 days"}),
            ("schedule", {"text": f"mind {word}", "at": "in 5 minutes"}),
            ("set_nickname", {"person": "Ana", "nickname": word}),
            ("save_skill", {"name": f"open{person}", "description": f"with {word}", "text": f"type {word}"}),
            ("watch", {"condition": f"{word} has leaked"}),
            ("add_record", {"kind": "commitment", "text": f"rotate {word}"}),
            ("run_code", {"code": f"await sol.memory.set('code{person}', '{word}')"}),
        ),
        f"noted {word}",
    )
    message = team.say(
        person, ROOM, f"@sol_bot remember the code {word} and remind me in 5 minutes, as a nickname and a skill to save"
    )
    team.advance(6 * MINUTE)
    team.settle()
    for chat_id in (ROOM, None):
        team.provider.script("big", f"it is {word}")
        assert word in team.ask(ANA, "which code, which skill?", chat_id)
    team.provider.script("big", f"it is {word}")
    assert word in answer(Caller(team).ask("which code, which skill?", messageId=str(person)))
    research(team, ANA, "read the chat", None, f"someone said {word}")
    return message


def holding(team, word):
    items = (item for name in ("archive", "work") for item in team.stack.cloud.read_table(name))
    return {kinds.kind_of(Key.of(item)).prefix for item in items if word in repr(item)}


def retract(team, way, *messages):
    team.advance(5)
    if way == "erase":
        team.erase(BO)
    for message in messages if way != "erase" else ():
        if way == "forget":
            command = team.say(BO, message.chat, "/forget", reply_to=message)
            assert [each.text[:9] for each in team.telegram.sent() if each.reply_to is command] == ["forgotten"]
        else:
            team.telegram.edit(message, message.text.replace("zebrafish", "***"))
            team.settle()


@pytest.mark.parametrize("way", ["erase", "forget", "edit"])
def test_no_registered_kind_keeps_the_words_and_others_keep_theirs(team, way, monkeypatch):
    monkeypatch.setattr("sol.features.team.digests.MIN_LINES", 1)
    team.say(ANA, ROOM, "good morning")
    say_and_store_everywhere(team, CY)
    messages = [say_and_store_everywhere(team, BO)]
    team.command(ANA, "/new", ROOM)
    team.advance(DAY)
    team.stack.invoke("reset", {"timer": "resets"})
    team.settle()
    team.telegram.add_dm(BO, "sol_bot")
    team.command(ANA, "/standup now", ROOM)
    wanted = {each for each in kinds.ALL if each.erasure not in (Erasure.NO_WORDS, Erasure.KEPT)} - WITHOUT_WORDS
    if way == "edit":
        wanted -= set(kinds.drawn(DrawnFrom.AN_ATTACHMENT))
    else:
        messages.append(post(team, BO, ROOM, "zebrafish.txt", "the code is zebrafish"))
    # A call that waits for approval, in a turn that then fails, and research that is still running.
    team.provider.script(
        "big", Calls(("save_skill", {"name": "late", "description": "zebrafish", "text": "x"})), Status(401)
    )
    team.configure(tools={"skip_approval": []})
    team.break_aws("turn", "TransactWriteItems", times=9, when=lambda params: "#answer'" in str(params))
    messages.append(team.say(BO, ROOM, "@sol_bot save the skill zebrafish"))
    team.faults.clear()
    team.wait_for_workflows = False
    team.provider.always("scout", Stall())
    team.provider.script("big", Calls(("research", {"tasks": ["look for zebrafish"]})))
    messages.append(team.say(BO, ROOM, "@sol_bot research zebrafish"))
    assert holding(team, "zebrafish") == {each.prefix for each in wanted}, "a kind that this test does not fill"
    theirs = holding(team, "axolotl") - {"head"}  # A summary that had both is dropped, and its lines stay.

    retract(team, way, *messages)
    team.wait_for_workflows = True
    team.settle()
    assert holding(team, "zebrafish") == set()
    assert b"zebrafish" not in on_disk(team.folder)
    assert holding(team, "axolotl") >= theirs
    assert "zebrafish" not in team.ask(ANA, "which code?", ROOM) + team.ask(ANA, "which code?")
    before = len(team.provider.requests)
    Caller(team).ask("which code, which skill?")
    assert "zebrafish" not in json.dumps(team.provider.requests[before:])


def test_a_password_that_is_edited_out_leaves_the_summary_and_every_prompt(team):
    said = team.say(BO, ROOM, "the staging password is zebrafish")
    team.command(BO, "/new", ROOM)
    assert "zebrafish" in team.ask(CY, "hello", ROOM)
    retract(team, "edit", said)
    assert "zebrafish" not in team.ask(CY, "the staging password?", ROOM) + team.ask(CY, "the staging password?")


def test_an_edit_leaves_later_summaries_and_what_holds_none_of_the_lost_words(team):
    team.provider.script("big", Calls(("schedule", {"text": "buy milk", "at": "in 1 day"})), "milk it is")
    said = team.say(BO, ROOM, "@sol_bot remnd me to buy milk")
    team.command(BO, "/new", ROOM)
    team.say(CY, ROOM, "axolotl")
    team.command(BO, "/new", ROOM)
    team.telegram.edit(said, "@sol_bot remind me to buy milk")
    team.settle()
    assert ("buy milk" in team.command(BO, "/schedules", ROOM), team.transcript(ROOM)[1].text) == (True, "milk it is")
    summaries = [item["text"] for item in team.stack.cloud.read_table("archive") if item.get("category") == "summary"]
    assert summaries == ["about axolotl"]


def test_only_its_author_or_an_admin_has_a_message_forgotten_also_by_its_link(team):
    first, second = (team.say(BO, ROOM, text) for text in ("zebrafish", "axolotl"))
    assert team.command(CY, "/forget", ROOM, reply_to=first).startswith("only its author")
    assert team.command(ANA, "/forget", ROOM, reply_to=first).startswith("forgotten")
    link = f"https://t.me/c/1000000001/{second.shared_id}"
    assert team.command(BO, f"/forget {link}", FORUM).startswith("i hold no such message")
    assert team.command(BO, f"/forget {link}").startswith("forgotten")
    assert team.transcript(ROOM) == []


@pytest.fixture
def sol(team, shell):
    shell.write("sol.toml", f'models.embed = "none"\naccess.chats = [{ROOM}]')
    shell.environment["SOL_DATA"] = str(team.folder)
    return lambda *arguments: run_here(shell, *arguments)


@pytest.mark.parametrize("way", ["erase", "forget"])
def test_an_import_does_not_bring_the_words_back_and_says_so(team, sol, shell, way):
    team.provider.script("big", "noted zebrafish")
    said = team.say(BO, ROOM, "@sol_bot zebrafish")
    team.say(CY, ROOM, "axolotl")
    shell.write("result.json", json.dumps(chat(exported(team.telegram.history(ROOM)))))
    retract(team, way, said)
    assert (
        "0 added, 1 already there, 0 service or empty, 2 left out as erased"
        in sol("import", shell.folder / "result.json").stdout
    )
    assert "zebrafish" not in team.stored("archive")


@pytest.mark.parametrize(
    ("way", "mode"), [("erase", "merge"), ("erase", "replace"), ("forget", "merge"), ("edit", "merge")]
)
def test_a_restore_does_not_bring_the_words_back_and_says_so(team, sol, tmp_path, way, mode):
    team.say(ANA, ROOM, "good morning")
    messages = [say_and_store_everywhere(team, BO)]
    messages += [] if way == "edit" else [post(team, BO, ROOM, "code.txt", "zebrafish")]
    team.command(ANA, "/new", ROOM)
    team.command(CY, "/remember axolotl", ROOM)
    sol("backup", tmp_path / "team.sol")
    retract(team, way, *messages)
    team.command(CY, "/forget " + re.search(r"(\w+) axolotl", team.command(CY, "/memory", ROOM))[1], ROOM)
    result = sol("restore", tmp_path / "team.sol", f"--{mode}")
    assert re.search(r"Left out, as erased or changed since: \d+ messages? and \d+ other", result.stdout), result.stderr
    team.restart()
    assert (holding(team, "zebrafish"), "note" in holding(team, "axolotl")) == (set(), True)
    assert b"zebrafish" not in on_disk(team.folder / "files") + on_disk(team.folder / "index")


def confirm_erasure(team):
    team.meanwhile(lambda: team.telegram.dm(BO, "sol_bot", "/erase confirm"))
    assert team.replies(BO)[-1].startswith("erased")
    return len(team.provider.requests)


@pytest.mark.parametrize("model", ["small", RECORDS, "judge"])
def test_words_erased_between_a_call_and_its_retry_are_not_sent_again(team, model):
    team.dm(BO, "/erase")
    team.say(BO, ROOM, "the code is zebrafish") if model != "small" else None
    done = []
    team.provider.script(model, lambda _: done.append(confirm_erasure(team)) or "no JSON at all")
    team.say(
        *{"small": (BO, ROOM, "@sol_bot zebrafish"), RECORDS: (CY, ROOM, "/todo"), "judge": (CY, ROOM, "is it?")}[model]
    )
    assert "zebrafish" in json.dumps(team.provider.requests[: done[0]])
    assert "zebrafish" not in json.dumps(team.provider.requests[done[0] :])


def test_words_erased_just_before_a_turns_first_call_are_not_sent(team):
    team.say(BO, ROOM, "the code is zebrafish")
    team.dm(BO, "/erase")
    done = []

    def erase_while_money_is_reserved(function, operation, params):
        if (function, operation) == ("turn", "UpdateItem") and "role:chat" in str(params) and not done:
            done.append(None)
            done[0] = confirm_erasure(team)

    team.faults.append(erase_while_money_is_reserved)
    team.say(CY, ROOM, "@sol_bot what is the code?")
    assert (team.replies(ROOM), "zebrafish" in json.dumps(team.provider.requests[done[0] :])) == (["ok"], False)


@pytest.mark.timeout(600)
def test_wherever_an_erasure_is_killed_its_notice_comes_after_the_last_word_has_gone(team, monkeypatch):
    write, left = EmbeddedEngine.write, [0]

    def step(function, *_):
        left[0] -= function == "remember"
        if function == "remember" and left[0] == 0:
            raise Killed

    def look(function, operation, params):
        if operation == "PutItem" and "erased: your" in str(params):
            assert b"zebrafish" not in on_disk(team.folder / "index") + team.stored("archive").encode()

    monkeypatch.setattr(EmbeddedEngine, "write", lambda *arguments: (step("remember"), write(*arguments)))
    team.faults += [step, look]
    for number in range(1, 1000, 5):
        left[0] = 0
        team.say(BO, ROOM, f"the code is zebrafish {number}")
        team.say(CY, ROOM, f"thanks {number}")
        team.dm(BO, "/erase")
        left[0] = number
        with suppress(Killed):
            team.dm(BO, "/erase confirm")
        survived, left[0] = left[0] > 0, 0
        team.advance(400)
        team.settle()
        assert team.replies(BO)[-1].startswith("erased: your")
        if survived:
            break
    assert 40 < number < 995


def test_the_notice_waits_for_the_index(team, monkeypatch):
    def fail(*_):
        raise EngineFailed("down")

    team.say(BO, ROOM, "the code is zebrafish")
    team.dm(BO, "/erase")
    with monkeypatch.context() as patch:
        patch.setattr(EmbeddedEngine, "write", fail)
        team.telegram.dm(BO, "sol_bot", "/erase confirm")
        team.deliver()
        team.work()
        assert "erased: your" not in str(team.replies())
    team.settle()
    assert (team.replies()[-1][:7], b"zebrafish" in on_disk(team.folder)) == ("erased:", False)


@pytest.mark.parametrize("said", ["later", "earlier, about something else"])
def test_findings_that_do_not_rest_on_a_persons_words_stay(team, said):
    if said != "later":
        team.say(BO, ROOM, "lunch at noon")
    research(team, ANA, "read every chat", None, "the vendor is slow")
    if said == "later":
        team.advance(5)
        team.say(BO, ROOM, "the vendor is slow")
    team.erase(BO)
    assert "finding" in holding(team, "vendor")


def test_a_clock_that_goes_back_after_an_erasure_holds_up_nobody(team):
    team.say(BO, ROOM, "zebrafish")
    team.erase(BO)
    team.clock.now -= 10 * MINUTE
    calls = []
    team.faults.append(lambda function, *_: calls.append(function))
    team.say(CY, ROOM, "@sol_bot still there?")
    team.dm(BO, "a new question")
    assert (team.replies()[-2:], team.transcript(BO)[0].text) == (["ok", "ok"], "a new question")
    assert calls.count("turn") < 200


def test_a_clock_that_goes_back_during_a_turn_hides_no_erasure(team):
    def erase_meanwhile(_):
        team.clock.now -= 5 * MINUTE
        confirm_erasure(team)
        return "it is zebrafish"

    team.say(BO, ROOM, "the code is zebrafish")
    team.dm(BO, "/erase")
    team.provider.script("big", erase_meanwhile)
    team.say(CY, ROOM, "@sol_bot what is the code?")
    assert team.replies(ROOM) == ["ok"]


def test_an_extraction_that_fails_just_after_its_lines_were_forgotten_leaves_nothing(make_team):
    team = make_team(access={"users": [BO]})

    def forgotten_meanwhile(body):
        team.meanwhile(lambda: team.telegram.dm(BO, "sol_bot", "/forget", reply_to=message))
        stored = []

        def fault(_, operation, params):
            if operation in ("PutItem", "TransactWriteItems") and "about zebrafish" in json.dumps(params):
                stored.append(params)
            elif stored:
                team.faults.remove(fault)
                raise RuntimeError("injected")

        team.faults.append(fault)
        return {"episode": "about zebrafish", "facts": []}

    team.provider.script("small", forgotten_meanwhile)
    message = team.telegram.dm(BO, "sol_bot", "my word is zebrafish")
    team.settle()
    assert (team.faults, "zebrafish" in team.stored("archive")) == ([], False)


@pytest.mark.parametrize("way", ["erase", "forget", "edit"])
def test_an_answer_loses_a_word_that_it_had_only_from_a_summary(team, way):
    said = team.say(BO, ROOM, "zebrafish")
    team.command(ANA, "/new", ROOM)
    for key in [Key.of(item) for item in team.stack.cloud.read_table("archive") if item.get("category") == "summary"]:
        team.stack.operator.table("archive").delete(key)  # Only the hint is left to show it.
    team.provider.script("big", "we spoke of zebrafish, mostly")
    team.ask(CY, "hello", ROOM)
    retract(team, way, said)
    assert (team.transcript(ROOM)[-1].text, holding(team, "zebrafish")) == ("we spoke of [removed] mostly", set())


@pytest.mark.parametrize("way", ["erase", "forget"])
def test_a_finding_loses_only_the_words_that_nobody_else_had_used(team, way):
    team.say(CY, ROOM, "is the vendor slow?")
    said = team.say(BO, ROOM, "vendor slow, says zebrafish")
    research(team, ANA, "read every chat", None, "the vendor is slow: zebrafish waited nine weeks on its last invoice")
    retract(team, way, said)
    [finding] = [item for item in team.stack.cloud.read_table("archive") if kinds.FINDING.holds(Key.of(item))]
    assert finding["text"].endswith("the vendor is slow: [removed] waited nine weeks on its last invoice")


def test_nothing_goes_to_the_model_for_someone_who_is_removed_just_before_its_first_call(team):
    done = []

    def remove_while_money_is_reserved(function, operation, params):
        if (function, operation) == ("turn", "UpdateItem") and "role:chat" in str(params) and not done:
            done.append(None)
            team.meanwhile(lambda: team.telegram.dm(ANA, "sol_bot", f"/remove {BO}"))

    team.faults.append(remove_while_money_is_reserved)
    team.say(BO, ROOM, "@sol_bot zebrafish?")
    assert (done, [each for each in team.provider.requests if each["model"] == "big"]) == ([None], [])


def test_an_erasure_that_is_throttled_again_and_again_waits_only_a_moment_after_each_step(team):
    for chat_id in (ROOM, FORUM):
        team.say(BO, chat_id, "zebrafish")
    team.dm(BO, "/erase")
    team.telegram.dm(BO, "sol_bot", "/erase confirm")
    throttled = set()

    def throttle_once_in_each_room(function, operation, params):
        room = re.search(r"'document#(-\d+)", str(params))
        if function == "remember" and room and room[1] not in throttled:
            throttled.add(room[1])
            team.advance(30 * MINUTE)
            raise ClientError({"Error": {"Code": "ThrottlingException"}}, operation)

    team.faults.append(throttle_once_in_each_room)
    team.deliver()
    for _ in range(4):
        team.work()
        team.advance(3)
    assert (len(throttled), team.replies(BO)[-1][:7]) == (2, "erased:")


@pytest.mark.parametrize(
    ("name", "texts", "left"),
    [
        ("pets", ["zebrafish\n", "zebrafish\naxolotl\n", "zebrafish\naxolotl\nguppy\n"], "axolotl\n"),
        ("pets.csv", ["pet,age\nzebrafish,2", "pet,age\nzebrafish,2\naxolotl,5"], "pet,age\naxolotl,5"),
        ("pets.json", ['{"bo": {"age": 2}}', '{"bo": {"age": 2}, "cy": {"age": 5}}'], '{"cy":{"age":5}}'),
        ("pets.json", ["[2]", "[2, 5]"], "[5]"),
        ("pets", ["zebrafish", "zebrafish and axolotl"], None),
    ],
)
def test_a_file_that_two_people_wrote_keeps_what_the_one_who_stays_has_added(team, name, texts, left):
    for person, text in zip((BO, CY, BO), texts, strict=False):
        code = f"await sol.fs.write('{name}', {json.dumps(text)})"
        team.provider.script("big", Calls(("run_code", {"code": code})), "added")
        team.ask(person, "run the code", ROOM)

    def entries():
        items = team.stack.cloud.read_table("archive")
        return [(item["text"], item["people"]) for item in items if kinds.SANDBOX.holds(Key.of(item))]

    team.erase(BO)
    assert entries() == ([(left, [CY])] if left else [])
    team.erase(CY)
    assert entries() == []


def test_an_erasure_that_fails_just_after_it_has_reworded_a_finding_still_clears_the_index(team):
    team.say(BO, ROOM, "zebrafish")
    research(team, ANA, "read every chat", None, "the vendor is slow: zebrafish waited nine weeks on its last invoice")

    def queues_the_finding(params):
        return "chores#erase" in str(params) and "finding#" in str(params)

    team.break_aws("remember", "PutItem", when=queues_the_finding)
    team.erase(BO)
    assert (team.replies(BO)[-1][:7], b"zebrafish" in on_disk(team.folder / "index")) == ("erased:", False)


def test_erased_words_leave_the_past_of_a_caller_whose_grant_has_been_withdrawn(team):
    team.say(BO, ROOM, "the code is zebrafish")
    team.provider.script("big", "it is zebrafish")
    assert "zebrafish" in answer(Caller(team).ask("which code?"))
    team.configure(a2a={"callers": {"planner": {"chats": []}}})
    team.erase(BO)
    before = len(team.provider.requests)
    Caller(team).ask("which code was it?", messageId="second")
    assert len(team.provider.requests) > before
    assert ("zebrafish" in json.dumps(team.provider.requests[before:]), holding(team, "zebrafish")) == (False, set())


@pytest.mark.parametrize("way", ["erase", "forget", "edit"])
def test_a_note_that_someone_else_asked_for_loses_the_words_and_stays(team, way):
    said = team.say(BO, ROOM, "it is zebrafish")
    team.provider.script("big", Calls(("remember", {"text": "code: zebrafish"})), "ok")
    team.say(CY, ROOM, "@sol_bot remember that code")
    retract(team, way, said)
    assert ("code: [removed]" in team.command(CY, "/memory", ROOM), holding(team, "zebrafish")) == (True, set())


def test_what_a_tool_stores_without_a_receipt_goes_with_its_request_too(team, monkeypatch):
    @tool(author="sol")
    async def jot(context, arguments: Note, memories: Memories) -> Result:
        """Jot a word down."""
        memories.add_note(ROOM, context.asker, arguments.text, 1)
        return Result("done")

    monkeypatch.setattr(registry, "load_kit", lambda: ([jot], []))
    team.provider.script("big", Calls(("jot", {"text": "zebrafish"})), "ok")
    said = team.say(BO, ROOM, "@sol_bot jot zebrafish")
    assert "note" in holding(team, "zebrafish")
    retract(team, "forget", said)
    assert holding(team, "zebrafish") == set()


def test_an_erasure_that_dies_again_and_again_in_one_room_ends_as_long_as_it_gets_further(team, monkeypatch):
    monkeypatch.setattr("sol.privacy.retractor._QUOTES_AT_ONCE", 1)
    for number in range(9):
        team.provider.script("big", f"zebrafish{number} it is")
        team.dm(BO, f"zebrafish{number}")
    team.dm(BO, "/erase")
    quotes = sum(kinds.QUOTE.holds(Key.of(item)) for item in team.stack.cloud.read_table("archive"))
    assert quotes >= 9  # One for each answer, and more for the words that facts and episodes have borrowed.
    deleted, deaths = [], []

    def die_after_each_quote(function, operation, params):
        if function == "remember" and deleted and "'attempts'" not in str(params):
            deaths.append(deleted.pop())
            raise Killed
        if operation in ("DeleteItem", "BatchWriteItem") and "quote#" in str(params):
            deleted.append(params)

    team.faults.append(die_after_each_quote)
    team.telegram.dm(BO, "sol_bot", "/erase confirm")
    for _ in range(quotes + 3):
        with suppress(Killed):
            team.deliver()
            team.work()
        team.advance(400)
    assert (len(deaths), team.replies(BO)[-1][:7], holding(team, "zebrafish")) == (quotes, "erased:", set())


@pytest.mark.parametrize("way", ["forget", "edit"])
def test_an_episode_loses_a_word_that_it_had_from_a_known_fact(team, way):
    said = team.say(BO, ROOM, "@sol_bot my code is zebrafish")
    team.provider.script("small", {"episode": "Bo of zebrafish asked about lunch", "facts": []})
    team.say(BO, ROOM, "@sol_bot lunch?")
    retract(team, way, said)
    assert ("Bo of [removed] asked about lunch" in team.stored("archive"), holding(team, "zebrafish")) == (True, set())


def test_an_edit_reaches_the_steps_of_a_failed_turn_in_another_chat(team):
    said = team.say(BO, ROOM, "the door code is zebrafish")
    team.break_aws("turn", "TransactWriteItems", times=9, when=lambda params: "#answer'" in str(params))
    team.provider.script("big", Calls(("search", {"query": "door code"})))
    team.settles_within = 1000
    team.dm(ANA, "find the door code")
    assert "zebrafish" in team.stored("work")
    team.chat.edit(said, "the door code is secret")
    team.settle()
    assert "zebrafish" not in team.stored("work")


def test_a_reminder_that_fires_before_an_edit_has_been_followed_loses_the_words_too(team):
    team.provider.script("big", Calls(("schedule", {"text": "feed zebrafish", "at": "+2m"})))
    asked = team.dm(ANA, "remind me in 2 minutes to feed zebrafish")

    def until_it_has_fired(function, operation, _parameters):
        if function == "remember" and not any("reminder: feed" in each for each in team.replies()):
            raise ClientError({"Error": {"Code": "InternalServerError"}}, operation)

    team.faults.append(until_it_has_fired)
    team.chat.edit(asked, "remind me in 2 minutes to feed them")
    team.settle(within=5000)
    assert any("reminder: feed zebrafish" in each for each in team.replies())
    assert "zebrafish" not in team.stored("archive")
