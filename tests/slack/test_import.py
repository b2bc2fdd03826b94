"""`sol import` on Slack's exports. Every export here is made up."""

import json
import unicodedata
import zipfile
from collections import Counter
from contextlib import closing
from itertools import count

import pytest
from rich.progress import Progress

from sol.conversation.importer import ChatWriter
from sol.conversation.past import PastChat, PastMessage
from sol.conversation.tombstones import Tombstones
from sol.conversation.transcript import Transcript
from sol.domain.errors import OperatorError
from sol.domain.ids import Conversation
from sol.domain.messages import Speaker
from sol_cli.commands import import_
from sol_cli.importing.reader import locate
from tests.slack.past import (
    ANA,
    BO,
    CY,
    SECRET,
    SOL,
    TEAM,
    UNLISTED,
    TwoServices,
    ask,
    command,
    erase,
    lines,
    number,
    texts,
    unheard,
)
from tests.support.provider import RECORDS
from tests.support.slack import wire

LONG_AGO = 1_700_000_000
DAY = "2023-11-14.json"
USERS = [{"id": id, "name": "x", "profile": {"display_name": id[2:].title()}} for id in (ANA, BO, CY, SOL)]
_names = count()


@pytest.fixture
def team(tmp_path):
    with closing(TwoServices(tmp_path)) as team:
        yield team


def ts(second):
    return f"{LONG_AGO + second}.000100"


def said(second, text, user=ANA, thread=None, **more):
    fields = {"type": "message", "user": user, "text": text, "ts": ts(second)}
    return fields | ({} if thread is None else {"thread_ts": ts(thread)}) | more


def answer(second, text, thread=None, **more):
    return said(second, text, SOL, thread, bot_id="B0SOL", **more)


def export(messages, name="team", **more):
    return {"users.json": USERS, "channels.json": [{"id": TEAM, "name": name}], f"{name}/{DAY}": messages} | more


def as_exported(team):
    """What the simulator has of the channel."""
    return export([wire.message(team.slack.workspace, each) for each in team.slack.history(TEAM)])


def _bytes(content):
    return content if isinstance(content, bytes) else json.dumps(content).encode()


def zipped(folder, files):
    with zipfile.ZipFile(path := folder / f"export{next(_names)}.zip", "w") as archive:
        for name, content in files.items():
            archive.writestr(name, _bytes(content))
    return path


def unpacked(folder, files):
    folder = folder / f"export{next(_names)}"
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(_bytes(content))
    return folder


def load(team, files, owner=None):
    """Import and index, and return what the command would print."""
    path, bars = zipped(team.folder, files) if isinstance(files, dict) else files, Progress(disable=True)
    results = import_.store(team.stack.operator, locate(path), owner, bars)
    import_._index(team.stack.operator, [stored for _, _, stored in results], bars, None)
    return [import_._summary(chat, stored) for chat, _, stored in results]


def test_threads_names_bots_and_files_become_lines(team):
    files = [{"id": "F1", "name": "plan.pdf"}, {"id": "F2", "mode": "tombstone"}, {"id": "F3", "mimetype": "image/png"}]
    broadcast = said(3, "Friday", BO, thread=1, subtype="thread_broadcast")
    card = [{"title": "Build 7", "text": "failed"}]
    first = [
        said(0, "<@U0BO> has joined the channel", BO, subtype="channel_join"),
        said(1, f"<@{BO}> &amp; <@{SOL}>: when? see <#{TEAM}>, <#{SECRET}|secret>", thread=1),
        said(2, "here", files=files),
        broadcast,
        {"ts": ts(4), "subtype": "bot_message", "bot_id": "B0CI", "username": "CI", "text": "", "attachments": card},
        said(5, "hello", "U0FAR", user_profile={"real_name": "Far Away"}),
    ]
    later = {"team/2023-11-15.json": [said(90_000, "thanks", thread=1), broadcast]}
    private = {"groups.json": [{"id": SECRET, "name": "secret"}]}
    assert load(team, export(first, **later, **private)) == [
        "team (chat C0TEAM): 7 added, 0 already there, 1 service or empty",
        "secret (chat C0SECRET, for which the export has no folder): 0 added, 0 already there, 0 service or empty",
    ]
    assert [(line.speaker.name, line.speaker.is_bot, line.text) for line in lines(team)] == [
        ("Ana", False, "@Bo & @sol: when? see #team, #private-channel"),
        ("Ana", False, "[document: plan.pdf] here"),
        ("Ana", False, "[photo]"),
        ("CI", True, "Build 7\nfailed"),
        ("Far Away", False, "hello"),
    ]
    friday, thanks = lines(team, thread=ts(1))
    assert (friday.text, friday.speaker.id, friday.place) == ("Friday", number(team, BO), "team")
    assert (thanks.message_id, thanks.sent_at) == ((LONG_AGO + 90_000) * 10**6 + 100, LONG_AGO + 90_000)


def test_records_of_edits_and_deletions_are_applied_even_to_an_earlier_import(team):
    files = [{"id": "F1", "name": "a.txt"}, {"id": "F2", "name": "oops.txt"}]
    old = [
        said(1, "one"),
        said(2, "two"),
        said(3, "oops", files=files),
        said(4, "oops", thread=4),
        said(5, "re", thread=4),
    ]
    load(team, export(old[2:]))
    new = [
        *old[:3],
        said(4, "This message was deleted.", "USLACKBOT", thread=4, subtype="tombstone", hidden=True),
        said(6, "as it stands", edited={"user": ANA, "ts": ts(30)}),
        said(7, "oops"),
        said(21, "one, at last", subtype="message_changed", original_ts=ts(1), previous={"text": "one, again"}),
        said(20, "one, again", subtype="message_changed", original_ts=ts(1), previous={"text": "one"}),
        said(22, "two, changed", subtype="message_changed", original=old[1]),
        said(23, "as it once stood", subtype="message_changed", original_ts=ts(6)),
        said(24, "", subtype="message_deleted", original=old[2]),
        said(25, "", subtype="message_deleted", original_ts=ts(7), deleted_ts=ts(25), previous={"text": "oops"}),
        said(26, "oops, of a message that is not here", subtype="message_changed", original_ts=ts(8)),
    ]
    assert load(team, export(new))[0].endswith(", 3 removed as deleted")
    load(team, export([*old, said(7, "oops")]))
    assert (texts(team), texts(team, thread=ts(4))) == (["one, at last", "two, changed", "as it stands"], ["re"])
    assert "oops" not in team.stored("archive")


@pytest.mark.long
def test_only_listed_chats_and_dms_with_sol_come_in_and_each_reaches_only_its_own_people(team):
    team.configure(slack={"channels": [TEAM, SECRET, "C0TRIO"]})
    dms = {
        "D0ANA": [SOL, ANA],
        "D0PAIR": [ANA, BO],
        "D0SELF": [ANA, ANA],
        "D0APP": [ANA, "U0APP"],
        "D0X": [ANA, BO, SOL],
    }
    files = export([said(1, "kumquat for all")]) | {
        "channels.json": [{"id": TEAM, "name": "team"}, {"id": UNLISTED, "name": "other"}],
        "groups.json": [{"id": SECRET, "name": "secret"}],
        "mpims.json": [{"id": "C0TRIO", "name": "mpdm-ana--bo--sol-1"}],
        "dms.json": [{"id": id, "members": members} for id, members in dms.items()],
        f"other/{DAY}": b"never opened",
        f"secret/{DAY}": [said(1, "kumquat for two")],
        f"mpdm-ana--bo--sol-1/{DAY}": [said(1, "for three")],
        **{f"{id}/{DAY}": [said(1, "kumquat between us")] for id in dms},
        f"D0ANA/{DAY}": [said(1, "kumquat for me"), answer(2, "noted")],
    }
    assert load(team, files)[-2:] == [
        "other: left out, as C0OTHER is not in slack.channels",
        "DMs: 4 left out, as they are not with Sol",
    ]
    assert "between us" not in team.stored("archive")
    assert [(line.text, line.place) for line in lines(team, "C0TRIO")] == [("for three", "a group DM")]
    assert [(line.text, line.persona) for line in lines(team, ANA)] == [("kumquat for me", None), ("noted", "sol")]
    prompts = {person: ask(team, person, "what about the kumquat?") for person in (ANA, BO, CY)}
    seen = {
        person: [who for who in ("all", "two", "me") if f"kumquat for {who}" in text]
        for person, text in prompts.items()
    }
    assert seen == {ANA: ["all", "two", "me"], BO: ["all", "two"], CY: ["all"]}


@pytest.mark.long
def test_imported_lines_read_as_live_ones_and_nothing_is_stored_twice(team, tmp_path):
    slack = team.slack
    team.provider.script("big", "On Friday.")
    root = slack.say(ANA, TEAM, f"<@{SOL}> when do <@{BO}> & I ship? <#{TEAM}> <#{SECRET}> https://example.org/a")
    team.settle()
    slack.say(BO, TEAM, f"<@{CY}> look", thread=root, files={"a.bin": b"a", "b.bin": b"b"})
    slack.say(BO, TEAM, f"<@{SOL}> status", thread=root)
    team.settle()

    def stored(team):
        both = [lines(team), lines(team, thread=root.ts)]
        return [
            [(e.speaker.name, e.own_text, e.message_id, e.persona, e.place, len(e.askers)) for e in each]
            for each in both
        ]

    live, files = stored(team), as_exported(team)
    assert load(team, files) == ["team (chat C0TEAM): 0 added, 4 already there, 0 service or empty"]
    assert stored(team) == live
    (tmp_path / "fresh").mkdir()
    with closing(TwoServices(tmp_path / "fresh")) as fresh:
        assert ["4 added" in load(fresh, files)[0], "0 added" in load(fresh, files)[0]] == [True, True]
        assert stored(fresh) == live


@pytest.mark.long
def test_what_is_edited_deleted_or_erased_later_is_found_and_does_not_come_back(team):
    slack = team.slack
    root = slack.say(ANA, TEAM, "the root")
    typo, slip = (slack.say(ANA, TEAM, text, thread=root) for text in ("a tpyo", "oops, a password"))
    early, question = slack.say(ANA, TEAM, "oops, gone before the import"), slack.say(BO, TEAM, "oops, my salary")
    files, reply = as_exported(team), {"thread_ts": question.ts, "parent_user_id": BO, "ts": slack.workspace.new_ts()}
    files[f"team/{DAY}"].append(answer(0, "oops, so you earn", **reply))
    unheard(team)
    slack.delete(early)
    team.settle()
    team.advance(600)
    assert load(team, files)[0].endswith("5 added, 0 already there, 0 service or empty, 1 left out as erased")
    slack.edit(typo, "a typo")
    slack.delete(slip)
    erase(team, BO)
    for _ in range(2):
        assert (texts(team), texts(team, thread=root.ts)) == (["the root"], ["a typo"])
        assert "oops" not in team.stored("archive")
        load(team, files)


def test_an_erasure_that_begins_while_a_batch_is_written_takes_its_lines_along(team):
    archive, room, bo = team.stack.operator.table("archive"), number(team, TEAM), number(team, BO)
    writer = ChatWriter(archive, PastChat(Conversation(room), room, "team"))
    Tombstones(archive).note_person(bo, team.clock())
    past = [PastMessage(1, Speaker("Ana", 1), LONG_AGO, "stays"), PastMessage(2, Speaker("Oops", bo), LONG_AGO, "Oops")]
    stored = writer.store(past, lambda *_: None)
    assert (stored.added, stored.erased, texts(team)) == (1, 1, ["stays"])
    assert "Oops" not in team.stored("archive")


@pytest.mark.long
def test_an_export_is_read_however_it_was_packed(team):
    name, seconds = "équipe-開発", count(1)

    def files(rename=str, wrap=""):
        own = export([said(next(seconds), "olá")], name)
        return {wrap + rename(path): content for path, content in own.items()}

    def unflagged():
        """As Slack writes it: UTF-8 names without the flag that says so."""
        stand_in = "x" * len(name.encode())
        path = zipped(team.folder, files(lambda each: each.replace(name, stand_in)))
        path.write_bytes(path.read_bytes().replace(stand_in.encode(), name.encode()))
        return path

    litter = {
        f"__MACOSX/Export/{name}/._{DAY}": b"\0\5",
        "__MACOSX/Export/._channels.json": b"\0",
        f"Export/{name}/.DS_Store": b"\0",
    }
    forms = [
        unflagged(),
        zipped(team.folder, files(wrap="Export/") | litter),
        zipped(team.folder, files(lambda each: each.replace("/", "\\"), "Export\\")),
        zipped(team.folder, files(lambda each: each if each == "users.json" else f"teams/acme/{each}")),
        unpacked(team.folder, files()) / "channels.json",
        unpacked(team.folder, files(lambda each: unicodedata.normalize("NFD", each), "Export/") | litter),
        unpacked(team.folder, files(lambda each: each.encode().decode("cp437"))),
    ]
    for path in forms:
        assert load(team, path) == [f"{name} (chat C0TEAM): 1 added, 0 already there, 0 service or empty"], path
    assert {(line.speaker.name, line.text) for line in lines(team)} == {("Ana", "olá")}


def test_an_export_that_is_not_wholly_understood_names_the_cause_and_stores_nothing(team):
    def with_day(content):
        return export([said(1, "good")]) | {"team/2023-11-15.json": content}

    cut, damaged = (zipped(team.folder, export([said(1, "good")])) for _ in range(2))
    cut.write_bytes(cut.read_bytes()[:-30])
    damaged.write_bytes(damaged.read_bytes().replace(b"good", b"gold"))
    causes = [
        (cut, "cut off or damaged"),
        (damaged, "2023-11-14.json: the zip archive is damaged"),
        ({"result.json": {}}, "for Telegram, unpack it"),
        (unpacked(team.folder, {"notes.json": []}), "no channels.json from Slack"),
        (with_day(b'[{"ts": "17'), "team/2023-11-15.json: it is cut off"),
        (with_day({"messages": []}), "it is not a list"),
        (with_day([said(2, "ok"), "hello"]), "entry 2: not an object"),
        (with_day([{"text": "when?"}]), "entry 1: no timestamp"),
        (with_day([said(2, "x", thread_ts=7)]), "no timestamp"),
        (with_day([said(2, "x", ts="9999999999.000000")]), "impossible date"),
        (with_day([said(2, {"no": "words"})]), "something other than words"),
        (with_day([said(2, "x" * 5_000_000)]), "more than 4,000,000 characters"),
        (export([]) | {"groups.json": [{"id": SECRET, "name": "team"}]}, "the name of another chat"),
        (export([]) | {"channels.json": [{"id": "D0PAIR", "name": "team"}]}, "channels.json: entry 1: no id"),
        (export([]) | {"channels.json": [{"id": UNLISTED, "name": "other"}]}, r"none of its channels, such as C0OTHER"),
    ]
    before = team.stored("archive")
    for files, cause in causes:
        with pytest.raises(OperatorError, match=cause):
            load(team, files)
    with pytest.raises(OperatorError, match="--owner is for Telegram"):
        load(team, export([said(1, "good")]), owner=5)
    assert team.stored("archive") == before


@pytest.mark.long
def test_learning_reads_a_thread_together_with_its_channel(team, capsys):
    load(
        team, export([said(1, "which database do we take?", thread=1), said(2, "we decided on Postgres", BO, thread=1)])
    )
    record = {"kind": "decision", "text": "The team uses Postgres", "sources": [2], "replaces": [], "status": "open"}
    team.provider.script(RECORDS, {"records": [record | {"owner": None, "due": None}]})
    import_._learn(team.stack.operator, [number(team, TEAM)], yes=True)
    assert "Learning from 2 messages on 1 days" in capsys.readouterr().out
    assert "which database do we take?" in team.prompts(RECORDS)[0]
    assert "The team uses Postgres" in command(team, CY, "decisions")[-1]


@pytest.mark.long
def test_a_thread_is_read_only_for_the_days_that_it_has_lines(team, monkeypatch):
    days = [day * 86_400 for day in range(12)]
    load(team, export([said(at + reply, "words", thread=at) for at in days for reply in (0, 1)]))
    read, original = Counter(), Transcript.oldest_first

    def counted(self, conversation, **span):
        read[conversation.topic] += 1
        return original(self, conversation, **span)

    monkeypatch.setattr(Transcript, "oldest_first", counted)
    import_._learn(team.stack.operator, [number(team, TEAM)], yes=True)
    assert len(team.provider.asked(RECORDS)) == len(days)
    assert max(times for topic, times in read.items() if topic) < len(days) / 2


@pytest.mark.long
def test_the_command_takes_a_zip_before_slack_is_connected(shell, tmp_path):
    shell.write("sol.toml", f'[models]\nembed = "none"\n[slack]\nchannels = ["{TEAM}"]\n')
    messages = [said(1, "the kumquat ships on Friday"), said(2, "", subtype="message_deleted", original_ts=ts(0))]
    done = shell.run("import", str(zipped(tmp_path, export(messages))))
    assert done.returncode == 0, done.stderr
    assert done.stdout == "team (chat C0TEAM): 1 added, 0 already there, 1 service or empty\n"
    [hit] = json.loads(shell.run("search", "kumquat", "--json").stdout)
    assert hit["message_id"] == (LONG_AGO + 1) * 10**6 + 100
