"""Documents through the real handlers: keeping, finding, replacing, removing, erasing and backing up."""

import hashlib
import json
import re
from dataclasses import replace

import pytest
from werkzeug import Request, Response

from sol.domain.messages import Speaker
from sol.features.documents.document import Document, Upload
from sol_cli.local.http import serve
from tests.support.documents import page, pdf, post, word, workbook
from tests.support.files import on_disk
from tests.support.operator import run_here
from tests.support.provider import Status
from tests.support.team import ANA, BO, CY, FORUM, NOTHING_NEW, ROOM, Killed

pytestmark = pytest.mark.long

PARKING = pdf(page("Welcome."), page("Parking permits cost marzipan."), page("The end."))
QUESTION = "what do parking permits cost?"


def prompt(team, person=ANA, chat=ROOM, question=QUESTION):
    team.advance(11)
    team.ask(person, question, chat)
    return team.prompts()[-1]


def test_a_file_posted_without_a_mention_is_read_in_silence_and_cited_by_page(team):
    message = post(team, BO, ROOM, "Rules.pdf", PARKING)
    assert (team.replies(), team.prompts()) == ([], [])
    cited = f"## Rules.pdf, page 2 (2026-03-02 https://t.me/c/1000000001/{message.shared_id})\n> Parking permits cost"
    assert cited in prompt(team)
    assert "Rules.pdf, page 2" in team.command(ANA, "/why", ROOM)
    assert cited in team.call(CY, "search", {"query": "parking"}, ROOM)


def test_a_document_is_seen_only_by_its_rooms_audience(team):
    post(team, BO, ROOM, "rules.pdf", PARKING)
    post(team, ANA, None, "mine.txt", "My parking permit costs liquorice.")
    assert "marzipan" in prompt(team, CY, None)
    assert "liquorice" not in prompt(team) + prompt(team, CY, None)
    assert "marzipan" not in prompt(team, ANA, FORUM)
    assert team.call(ANA, "read_document", {"name": "rules.pdf"}, FORUM) == "error: no document is kept for this chat"
    assert team.call(ANA, "run_code", {"code": "console.log(await sol.fs.list())"}, FORUM) == "[]"
    team.telegram.leave(ROOM, BO)
    assert "marzipan" not in prompt(team, BO, None)


def test_two_personas_read_a_file_once(make_team):
    team = make_team(personas=("sol", "echo"))
    post(team, BO, ROOM, "rules.pdf", PARKING)
    assert [call.method for call in team.telegram.calls].count("getFile") == 1


def test_a_long_file_shows_its_start_and_read_document_has_the_rest(team):
    pages = [page(f"Section {n}. " + "Nothing much is said here. " * 40) for n in range(1, 61)]
    post(team, ANA, None, "long.pdf", pdf(*pages, page("The vault code is marzipan.")), "sum it up")
    assert "read_document has all of it" in team.prompts()[0]
    assert "marzipan" not in team.prompts()[0]
    assert team.replies(ANA) == ["ok"]
    read = team.call(ANA, "read_document", {"name": "LONG", "page": 45})
    assert re.findall(r"\[page (\d+)", read) == [str(n) for n in range(45, 55)]
    assert read.endswith("call again with page=55.]")
    assert team.call(ANA, "read_document", {"name": "long.pdf", "page": 55}).endswith("marzipan.\n[The end.]")
    assert "[page 61]\nThe vault code" in team.call(ANA, "read_document", {"name": "long.pdf", "query": "vault codes"})
    assert team.call(ANA, "read_document", {"name": "long.pdf", "page": 62}) == "error: it ends at page 61"


@pytest.mark.parametrize("caption", [None, "@sol_bot read this"])
def test_a_new_version_replaces_the_old_in_search_and_the_old_stays_readable_by_its_id(team, caption):
    old = post(team, BO, ROOM, "rules.pdf", PARKING, caption)
    post(team, ANA, ROOM, "Rules (2).pdf", pdf(page("Parking permits cost liquorice.")))
    found = prompt(team) + team.call(ANA, "search", {"query": "parking marzipan"}, ROOM)
    assert ("liquorice" in found, "cost marzipan" in found) == (True, False)
    assert team.command(ANA, "/docs", ROOM).count("1 page, from Ana") == 1
    [old_id] = re.findall(r"(\w{10}) rules.pdf.*\(replaced\)", team.command(ANA, "/docs rules", ROOM))
    assert "marzipan" in team.call(ANA, "read_document", {"name": old_id}, ROOM)
    team.say(ANA, ROOM, "@sol_bot and this one?", reply_to=old)
    assert "cost marzipan" not in prompt(team)


@pytest.mark.parametrize("names", [("Contract (1).txt", "Contract (2).txt"), ("notes.txt", "notes.txt")])
def test_an_unrelated_file_of_a_like_name_replaces_nothing(team, names):
    post(team, ANA, ROOM, names[0], "Parking permits cost marzipan, payable to the landlord.")
    post(team, BO, ROOM, names[1], "The caterer delivers liquorice on Mondays.")
    assert ("marzipan" in prompt(team), "replaces" in str(team.replies())) == (True, False)
    assert "liquorice" in prompt(team, question="what does the caterer deliver?")


def test_posting_a_file_reads_its_own_versions_and_not_the_other_documents(team):
    def items_read(name):
        before = team.stack.cloud.items_loaded
        post(team, BO, ROOM, name, "Parking permits cost marzipan.")
        return team.stack.cloud.items_loaded - before

    post(team, BO, ROOM, "first.txt", "Welcome.")
    few = items_read("second.txt")
    others = [Document.new(f"{number}.txt", b"", Upload(ROOM, Speaker("Ana", ANA), 1)) for number in range(200)]
    team.stack.operator.table("archive").write_many({each.key: each.fields() for each in others})
    assert items_read("third.txt") < few + 30


def test_a_document_with_the_id_of_an_earlier_release_is_known_again_and_replaced(team, monkeypatch):
    new, text = Document.new, "Parking permits cost marzipan."
    old_id = hashlib.sha256(f"{BO}\0rules.txt\0{text}".encode()).hexdigest()[:10]
    with monkeypatch.context() as earlier:
        earlier.setattr(Document, "new", lambda *given: replace(new(*given), id=old_id))
        post(team, BO, ROOM, "rules.txt", text)
    post(team, BO, ROOM, "rules.txt", text)
    assert re.findall(r"(\w{10}) rules.txt", team.command(ANA, "/docs rules", ROOM)) == [old_id]
    post(team, BO, ROOM, "rules.txt", "Parking permits cost liquorice.")
    assert re.findall("marzipan|liquorice", prompt(team)) == ["liquorice"]


def test_a_replacement_is_announced_once_and_can_be_taken_back(team):
    post(team, ANA, ROOM, "Contract (1).txt", "Parking permits cost marzipan, payable to the landlord.")
    post(team, BO, ROOM, "Contract (2).txt", "Parking permits cost marzipan, payable to the mayor.", "@sol_bot read it")
    [notice] = [each for each in team.replies() if "replaces" in each]
    assert notice.startswith("Contract (2).txt replaces Contract (1).txt from Ana")
    team.command(BO, re.search(r"/docs remove \w+", notice)[0], ROOM)
    assert re.findall("landlord|mayor", prompt(team)) == ["landlord"]


def test_namesakes_in_two_groups_are_both_named_with_their_groups(team):
    post(team, ANA, ROOM, "budget.csv", "item,cost\ntea,3\n")
    post(team, ANA, FORUM, "budget.csv", "item,cost\ncoffee,4\n")
    choice = team.call(ANA, "read_document", {"name": "budget.csv"})
    assert ("in Team" in choice, "in Forum" in choice, "tea" in choice) == (True, True, False)
    assert "coffee" in team.call(ANA, "read_document", {"name": "Forum/budget.csv"})
    listed = team.call(ANA, "run_code", {"code": "console.log((await sol.fs.list()).join())"})
    assert listed == "Forum/budget.csv,Team/budget.csv"
    assert "Forum/budget.csv" in team.call(ANA, "send_file", {"path": "budget.csv"})


def test_only_its_poster_or_an_admin_removes_a_document_and_its_words_leave_the_disk(team):
    post(team, BO, ROOM, "my rules.pdf", PARKING, "@sol_bot read this")
    assert team.command(CY, "/docs remove my rules.pdf", ROOM).startswith("only whoever posted it")
    assert team.command(BO, '/docs remove "MY rules.pdf"', ROOM) == "removed my rules.pdf."
    assert "marzipan" not in prompt(team) + team.stored("archive")
    assert b"marzipan" not in on_disk(team.folder / "index") + on_disk(team.folder / "files")
    assert team.command(BO, "/docs", ROOM).startswith("no such documents")


def test_neither_an_edit_nor_a_reply_nor_a_summary_brings_a_removed_document_back(team):
    team.provider.always("small", lambda b: NOTHING_NEW if "response_format" in b else b["messages"][-1]["content"])
    message = post(team, BO, ROOM, "rules.pdf", PARKING, "@sol_bot read this")
    team.command(BO, "/new", ROOM)
    team.command(BO, "/docs remove rules", ROOM)
    team.telegram.edit(message, None, caption="wrong file")
    team.say(CY, ROOM, "@sol_bot is this gone?", reply_to=message)
    assert team.replies(ROOM)[-1] == "that file has been removed.\n\nok"
    assert "marzipan" not in team.stored("archive")


def test_a_reply_to_an_erased_persons_file_reads_it_for_that_turn_only(team):
    message = post(team, BO, ROOM, "rules.pdf", PARKING)
    team.erase(BO)
    assert "marzipan" in team.ask(CY, "what is this?", ROOM, reply_to=message)
    assert b"marzipan" not in on_disk(team.folder)


def test_an_edit_that_replaces_the_file_makes_a_new_version_and_a_year_in_a_name_makes_none(team):
    message = post(team, BO, ROOM, "rules (2025).txt", "Parking permits cost 1 toffee.")
    post(team, BO, ROOM, "rules (2026).txt", "Parking permits cost marzipan.")
    for price in (2, 3):
        team.advance(5)
        file = team.telegram.document("rules (2025).txt", f"Parking permits cost {price} toffee.".encode())
        team.telegram.edit(message, None, document=file)
        team.settle()
    assert sorted(re.findall(r"\d toffee|marzipan", prompt(team))) == ["3 toffee", "marzipan"]


def test_merging_an_older_backup_does_not_put_a_replaced_version_back_into_search(team, sol, tmp_path):
    post(team, BO, ROOM, "rules.txt", "Parking permits cost marzipan.")
    sol("backup", tmp_path / "team.sol")
    post(team, BO, ROOM, "rules.txt", "Parking permits cost liquorice.")
    assert sol("restore", tmp_path / "team.sol", "--merge").returncode == 0
    team.restart()
    team.settle()
    assert re.findall("marzipan|liquorice", prompt(team)) == ["liquorice"]


def test_erasure_takes_a_persons_documents_and_brings_back_the_version_that_theirs_replaced(team):
    post(team, ANA, ROOM, "rules.txt", "Parking permits cost liquorice.")
    post(team, BO, ROOM, "rules.txt", "Parking permits cost marzipan.")
    post(team, BO, None, "marzipan.docx", word("marzipan"))
    team.erase(BO)
    assert b"marzipan" not in on_disk(team.folder)
    assert "liquorice" in prompt(team)


@pytest.mark.parametrize("dies", [False, True])
def test_an_erasure_that_passes_while_a_file_is_being_read_leaves_nothing(team, dies):
    erased = []

    def erase_meanwhile(function, operation, params):
        if (function, operation) == ("remember", "GetItem") and "document#" in str(params) and not erased:
            erased.append(True)
            team.meanwhile(lambda: team.telegram.dm(BO, "sol_bot", "/erase confirm"))
        elif dies and len(erased) == 1 and operation == "PutItem" and "'stored'" in str(params):
            erased.append(True)
            raise Killed

    team.dm(BO, "/erase")
    team.faults.append(erase_meanwhile)
    try:
        post(team, BO, ROOM, "rules.txt", "Parking permits cost marzipan.")
    except Killed:
        team.settle(within=1000)
    assert (len(erased), team.replies(BO)[-1][:7]) == (1 + dies, "erased:")
    assert b"marzipan" not in on_disk(team.folder)


@pytest.mark.parametrize(
    ("operation", "text"), [("Invoke", ""), ("BatchWriteItem", "passage#"), ("PutItem", "chores#pas")]
)
def test_reading_goes_on_after_a_failure(team, operation, text):
    team.break_aws("remember", operation, when=lambda params: text in str(params))
    post(team, BO, ROOM, "rules.pdf", PARKING)
    assert prompt(team).count("marzipan") == 1


def test_a_file_that_cannot_be_read_is_explained_to_who_asks_and_otherwise_only_listed(team):
    post(team, BO, ROOM, "scan.pdf", pdf(page("")))
    post(team, BO, ROOM, "build.zip", b"PK\3\4")
    team.say(BO, ROOM, None, document=team.telegram.document("huge.pdf", b"x") | {"file_size": 25_000_000})
    assert team.replies() == []
    assert "(that file is over 20 MB)" in team.command(BO, "/docs huge", ROOM)
    listed = team.command(BO, "/docs", ROOM)
    assert "scan.pdf, not read, from Bo, 2026-03-02 (that PDF has no text in it; it may be a scan)" in listed
    assert "build.zip" not in listed
    post(team, BO, None, "[a](b).docx", word("one")[:9000])
    assert team.replies(BO) == ["a (b).docx is damaged."]
    assert on_disk(team.folder / "files") == b""


def test_a_removed_persons_file_is_not_read(team):
    team.dm(ANA, f"/remove {BO}")
    post(team, BO, ROOM, "rules.pdf", PARKING)
    assert "marzipan" not in prompt(team)


def test_voice_notes_are_transcribed_in_the_background_only_if_the_setting_says_so(team):
    voice = {"file_id": team.telegram.add_file(b"OggS\0"), "file_unique_id": "v", "duration": 2}
    team.say(BO, ROOM, None, voice=voice)
    assert team.provider.asked("whisper-1") == []
    team.configure(documents={"transcribe_voice": True})
    team.provider.script("whisper-1", Status(503), "the launch moves to friday")
    team.telegram.say(BO, ROOM, None, voice=voice)
    team.settle(within=300)
    assert (team.transcript(ROOM)[-1].text, team.replies()) == ("[voice] the launch moves to friday", [])
    assert "friday" in team.call(ANA, "search", {"query": "launch"})


def test_code_totals_a_csv_of_ten_megabytes(team):
    rows = [f"2026-{n % 12 + 1:02}-01;Customer {n * 7919 % 100_003};a note, of sorts;{n % 97}" for n in range(230_000)]
    data = "\r\n".join(["Sales report", "", "day;customer;note;amount", *rows]).encode("utf-8-sig")
    assert len(data) > 10_000_000
    post(team, BO, ROOM, "sales.csv", data)
    code = """const rows = await sol.fs.rows("sales.csv");
        await sol.fs.write("total.txt", String(rows.reduce((sum, row) => sum + Number(row.amount), 0)));
        console.log(rows.length, rows[1].note, await sol.fs.read("total.txt"))"""
    total = sum(n % 97 for n in range(230_000))
    assert team.call(ANA, "run_code", {"code": code}, ROOM) == f"230000 a note, of sorts {total}"


def test_code_sees_each_sheet_and_cannot_change_an_upload(team):
    post(team, ANA, None, "b.xlsx", workbook(Q1=[["n", "n", ""], ['say "hi",\nok', 2, 3]], Q2=[["n"], [2]]))
    code = "console.log(JSON.stringify([await sol.fs.list(), await sol.fs.rows('b.xlsx/Q1.csv')]))"
    names, rows = json.loads(team.call(ANA, "run_code", {"code": code}))
    assert (names, rows) == (["b.xlsx/Q1.csv", "b.xlsx/Q2.csv"], [{"n": 'say "hi",\nok', "n_2": "2", "_3": "3"}])
    assert "is an upload" in team.call(ANA, "run_code", {"code": "await sol.fs.write('b.xlsx/Q2.csv', '')"})


def test_a_page_and_a_pdf_are_kept_when_someone_asks(make_team):
    @Request.application
    def site(request):
        if request.path.endswith(".pdf"):
            return Response(PARKING, mimetype="application/pdf")
        return Response(
            "<h1>Café</h1><p>Lunch is liquorice.".encode("cp1252"), content_type="text/html; charset=cp1252"
        )

    team = make_team(tools={"web": {"enabled": True, "allow_private": ["127.0.0.1"]}})
    with serve(site) as server:
        for path in ("rules.pdf", "lunch"):
            url = f"{server.url}/{path}"
            assert team.call(BO, "read_page", {"url": url, "keep": True}, ROOM, url).startswith("kept")
    assert "/rules.pdf, page 2" in prompt(team)
    assert "/lunch.html, part 1, Café" in prompt(team, question="what is lunch?")


@pytest.fixture
def sol(team, shell):
    """Runs a `sol` command on the team's data, or on another folder's."""
    shell.write("sol.toml", f'models.embed = "none"\naccess.chats = [{ROOM}]')

    def sol(*arguments, data=team.folder):
        shell.environment["SOL_DATA"] = str(data)
        return run_here(shell, *arguments)

    return sol


def test_sol_import_keeps_a_folder_of_documents_and_a_second_run_adds_nothing(team, sol, tmp_path):
    (folder := tmp_path / "wiki/hr").mkdir(parents=True)
    for name, content in {"rules.pdf": PARKING, "logo.png": b"\x89PNG\0\1", ".env": b"KEY=liquorice"}.items():
        (folder / name).write_bytes(content)
    for _ in range(2):
        result = sol("import", tmp_path / "wiki", "--chat", ROOM)
        assert result.returncode == 0, result.stderr
        assert "hr/logo.png: left out: i can't read hr/logo.png" in result.stdout
        assert result.stdout.endswith(f"hr/rules.pdf: 3 pages\nKept 1 document of 2 files for chat {ROOM}.\n")
    assert "hr/rules.pdf  page 2: Parking" in sol("search", "parking").stdout
    assert "negative" in sol("import", tmp_path / "wiki", "--chat", -ROOM).stderr
    assert "No such file" in sol("import", tmp_path / "none", "--chat", ROOM).stderr
    assert prompt(team).count("marzipan") == 1
    assert "liquorice" not in team.stored("archive")


def test_a_backup_holds_documents_and_replace_removes_those_that_it_lacks(team, make_team, sol, tmp_path):
    post(team, BO, ROOM, "rules.pdf", PARKING)
    assert "1 document" in sol("backup", tmp_path / "team.sol").stdout
    other = make_team(first_id=1000)
    post(other, BO, ROOM, "other.txt", "liquorice")
    assert sol("restore", tmp_path / "team.sol", "--replace", data=other.folder).returncode == 0
    assert b"liquorice" not in on_disk(other.folder / "files")
    assert "marzipan" in prompt(other)
    other.call(ANA, "send_file", {"path": "rules.pdf"}, ROOM)
    assert other.telegram.file_of(other.telegram.sent()[-2]) == PARKING
