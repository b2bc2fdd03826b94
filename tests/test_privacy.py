"""An item enters a model request only if everyone who will read the answer may see it."""

import json
import random
import re
from contextlib import suppress
from functools import partial

import pytest

from sol.conversation.transcript import Transcript
from sol.domain.clock import DAY, HOUR, MINUTE
from sol.search.engines import open_engine
from sol_cli.simulator import Fault
from tests.support import files
from tests.support.documents import post
from tests.support.follow_up import following_team, tick
from tests.support.processes import eventually
from tests.support.provider import DIGEST, RECORDS, STANDUP, WATCH, Calls, Status
from tests.support.slack_team import SlackTeam, native
from tests.support.team import ANA, BASIC, BO, CY, FORUM, NOTHING_NEW, ROOM, Killed

MARKER = re.compile(r"marker\d+x")
READS = [("", False), ("", True), ("Team", True), ("Forum", False), ("private", True)]


@pytest.mark.long
def test_a_dm_reaches_neither_another_dm_nor_a_group(team):
    team.learn("Has the secret zebrafish", episode="Ana told the secret zebrafish")
    team.dm(ANA, "my secret is zebrafish")
    team.command(ANA, "/remember the secret is zebrafish")
    team.provider.always("big", lambda body: "ok" if body["messages"][-1]["role"] == "tool" else search("secret"))
    assert "zebrafish" not in team.ask(BO, "what is Ana's secret?")
    assert "zebrafish" not in team.ask(ANA, "what is my secret?", ROOM)
    assert "zebrafish" not in team.command(ANA, "/memory", ROOM)
    assert team.command(ANA, "/memory").count("zebrafish") == 3
    assert "zebrafish" not in team.command(BO, "/memory")


def search(query):
    return Calls(("search", {"query": query}))


@pytest.mark.long
def test_a_group_draws_on_other_groups_only_if_they_are_open(team):
    team.say(ANA, FORUM, "the secret is zebrafish")
    assert "zebrafish" not in team.ask(ANA, "what is the secret?", ROOM)
    team.configure(access={"open_chats": [FORUM]})
    assert "zebrafish" in team.ask(ANA, "what is the secret?", ROOM)


def test_membership_that_is_unknown_leaves_the_group_out(team):
    team.say(ANA, ROOM, "the secret is zebrafish")
    team.telegram.fail("getChatMember", Fault.error(502, "Bad Gateway"), times=3)
    assert "zebrafish" not in team.ask(BO, "what is the secret?")


@pytest.mark.long
def test_a_leave_that_telegram_never_reports_takes_effect_within_five_minutes(team):
    team.say(ANA, ROOM, "the secret is zebrafish")
    assert "zebrafish" in team.ask(BO, "what is the secret?")
    team.telegram.leave(ROOM, BO)
    team.telegram.take_updates("sol_bot")
    team.advance(5 * MINUTE)
    assert "zebrafish" not in team.ask(BO, "what is the secret?")


class Guests:
    """Who from outside the team can read which group. Only Slack has such people, and there they come and go."""

    GUEST, OUTSIDER = 504, 505

    def __init__(self, team, members):
        self._team, self._members = team, members
        self._visited, self._demoted, self._changes, self._asked_in = set(), set(), {}, {}
        if isinstance(team, SlackTeam):
            team.chat.add_person(self.GUEST, "Gus", "guest")
            team.chat.add_person(self.OUTSIDER, "Oz", "outsider")
            self._changes = {11: self._visit, 16: self._share, 26: self._end_visit, 31: self._demote}
            self._asked_in = {2: BASIC, 10: ROOM, 11: ROOM, 15: FORUM, 16: FORUM, 30: ROOM, 31: ROOM}

    def change(self, step):
        """Returns the group in which someone should ask now, if any: just before and just after it gets a guest."""
        if change := self._changes.get(step):
            change()
            self._team.settle()
        return self._asked_in.get(step)

    def can_read(self, group):
        return group in self._visited or not self._demoted.isdisjoint(self._members[group])

    def open_to(self, group):
        return {group} if self.can_read(group) else {group, BASIC}

    def _visit(self):
        self._team.chat.join(ROOM, self.GUEST)
        self._visited.add(ROOM)

    def _end_visit(self):
        self._team.chat.leave(ROOM, self.GUEST)
        self._visited.remove(ROOM)

    def _share(self):
        self._team.slack.share(native(FORUM))
        self._team.chat.join(FORUM, self.OUTSIDER)
        self._visited.add(FORUM)

    def _demote(self):
        person = max(self._members[ROOM])
        self._team.slack.change_person(native(person), kind="guest")
        self._demoted.add(person)


@pytest.mark.parametrize(
    ("channel", "seed"),
    [("telegram", 0), ("telegram", 1), ("slack", 1), pytest.param("matrix", 0, marks=pytest.mark.slow)],
)
@pytest.mark.long
@pytest.mark.timeout(600)
def test_no_marker_reaches_a_request_whose_audience_may_not_see_it(make_team, seed, monkeypatch):
    team = make_team(access={"users": [BO, CY], "open_chats": [BASIC]}, models={"embed": "acme/vectors"})
    team.configure(tools={"skip_approval": ["save_skill"]})
    members = {ROOM: {ANA, BO, CY}, FORUM: {ANA, BO}, BASIC: {ANA, BO}}
    home, crossings, guests = {}, 0, Guests(team, members)
    dice = random.Random(seed)

    def gossip(body):
        """A memory model that keeps every marker that it is shown."""
        text = "secret " + " ".join(dict.fromkeys(MARKER.findall(json.dumps(body))))
        fact = {"message": 1, "category": "fact", "text": text, "replaces": []}
        return {"episode": text, "facts": [fact]} if "response_format" in body else text

    def record(body):
        text = gossip(body)["episode"]
        return {"records": [{"kind": dice.choice(["decision", "commitment"]), "text": text, "sources": [1]}]}

    def snoop(body):
        """A chat model that reads all that it can, and saves the question's marker as a nickname."""
        if body["messages"][-1]["role"] == "tool":
            return "ok"
        marker = MARKER.findall(body["messages"][-1]["content"].rpartition("secret")[2])
        reads = [("read_history", {"chat": title, "digests": digests}) for title, digests in READS]
        saves = [("set_nickname", {"person": "Ana", "nickname": each}) for each in marker[:1]]
        if (turn := len(team.provider.asked("big")) // 2) % 4 == 0:
            reads = [("read_document", {"name": "secret"}), ("use_skill", {"name": "secret"})]
        elif turn % 4 == 1:
            skill = {"name": "secret", "description": f"secret {marker[:1]}", "text": f"secret {marker[:1]}"}
            reads = [*reads[:4], ("save_skill", skill)]
        return Calls(("search", {"query": "secret Ana"}), ("list_saved", {"kind": "decisions"}), *reads, *saves)

    # As if every asker approved what the model does after reading a document, so that it has the most to leak.
    monkeypatch.setattr("sol.agent.runner._is_steered", lambda *_, **__: False)
    monkeypatch.setattr("sol.features.team.digests.MIN_LINES", 1)
    monkeypatch.setattr("sol.features.team.commands.OVERVIEW_CHARS", 1500)
    monkeypatch.setattr("sol.features.team.read_history.PAGE_CHARS", 900)
    monkeypatch.setattr("sol.features.team.tools.MAX_NICKNAMES", 100)
    team.provider.always("small", gossip)
    team.provider.always(DIGEST, lambda body: "digested " + gossip(body))
    team.provider.always(RECORDS, record)
    team.provider.always("big", snoop)
    for step in range(40):
        person, group = dice.choice([ANA, BO, CY]), dice.choice(list(members))
        if probed := guests.change(step):
            person = min(members[probed])
        if step % 10 == 9:
            before = len(team.provider.requests)
            team.advance(DAY)
            team.stack.invoke("reset", {"timer": "resets"})
            team.settle()
            for body in team.provider.requests[before:]:
                assert len({home[each] for each in MARKER.findall(json.dumps(body))}) <= 1, (step, body["model"])
        if not probed and dice.random() < 0.2:
            (team.chat.leave if person in members[group] else team.chat.join)(group, person)
            members[group] ^= {person}
            continue
        room = probed or (group if person in members[group] and dice.random() < 0.5 else person)
        marker = f"marker{step}x"
        home[marker] = room
        others = [] if probed else [f"secret {marker}", f"/remember secret {marker}", "/new"]
        text = dice.choice([f"@sol_bot secret {marker}"] * 4 + others)
        before = len(team.provider.requests), len(team.replies())
        team.say(person, room, text) if room < 0 else team.dm(person, text)
        if step % 4 == 0:
            post(team, person, room if room < 0 else None, f"secret {marker}.txt", f"secret {marker}")
        command = dice.choice(["/docs", "/skills", "/memory", "/decisions", "/todo", "/catchup 9d"])
        team.say(person, room, command) if room < 0 else team.dm(person, command)

        theirs = {each for each, people in members.items() if person in people}
        allowed = guests.open_to(room) if room < 0 else {room, *theirs}
        for body in team.provider.requests[before[0] :]:
            seen = {home[each] for each in MARKER.findall(json.dumps(body))}
            if body["model"] == RECORDS:
                # A list asked for in a DM first brings each group's record up to date, from that group's lines alone.
                assert (seen <= allowed, len(seen) <= 1) == (True, True), step
                continue
            assert seen <= (allowed if body["model"] in ("big", "vectors") else {room}), (step, body["model"])
            crossings += len(seen - {room})
        for sent in team.chat.sent()[before[1] :]:
            # A group that someone has just left is told what was theirs, from its own record.
            is_to_a_group_left = sent.chat in members and " has left, and this was theirs" in sent.text
            may_show = {sent.chat} if is_to_a_group_left else allowed
            assert {home[each] for each in MARKER.findall(sent.text)} <= may_show, step
    assert crossings > 5, "nothing was recalled, so nothing was shown"
    shown = "".join(team.prompts())
    assert all(
        each in shown
        for each in (
            "digested secret",
            "From the team's record",
            "also called marker",
            " messages. Page",
            "From documents",
            "Skills,",
        )
    )


@pytest.mark.parametrize(("channel", "seed"), [("telegram", 0), ("telegram", 1), ("slack", 0)])
@pytest.mark.long
@pytest.mark.timeout(600)
def test_no_marker_reaches_a_watch_a_brief_a_standup_or_a_nudge_whose_audience_may_not_see_it(make_team, seed):
    team = following_team(
        make_team, access={"users": [BO, CY], "open_chats": [BASIC]}, models={"embed": "acme/vectors"}
    )
    members = {ROOM: {ANA, BO, CY}, FORUM: {ANA, BO}, BASIC: {ANA, BO}}
    home, dice = {}, random.Random(seed)
    told_of = {chat: {chat} for chat in (*members, ANA, BO, CY)}
    """A chat keeps what it has been told, also after its person has left the group that it came from."""
    team.provider.always(WATCH, {"happened": True})

    guests, deactivated = Guests(team, members), set()

    def allowed(chat):
        if chat in deactivated:
            return set()
        return (
            guests.open_to(chat)
            if chat < 0
            else {chat, *(group for group, people in members.items() if chat in people)}
        )

    def homes(text):
        return {home[each] for each in MARKER.findall(text)}

    for step in range(70):
        guests.change(step)
        if step == 50 and isinstance(team, SlackTeam):
            team.slack.deactivate(native(BO))
            team.settle()
            deactivated.add(BO)
            for people in members.values():
                people.discard(BO)
        before = len(team.provider.requests), len(team.telegram.sent())
        person, group = (
            dice.choice([each for each in (ANA, BO, CY) if each not in deactivated]),
            dice.choice(list(members)),
        )
        # Cy never writes in private, so that nudges fall back to the groups.
        room = group if person in members[group] and (person == CY or dice.random() < 0.7) else person
        home[marker := f"marker{step}x"] = room
        say = partial(team.say, person, room) if room < 0 else partial(team.dm, person)
        if room == CY or dice.random() < 0.1:
            (team.chat.leave if person in members[group] else team.chat.join)(group, person)
            members[group] ^= {person}
            team.settle()
        elif step % 5 == 0:
            team.provider.script("big", Calls(("watch", {"condition": f"the secret {marker} is finished"})))
            say(f"@sol_bot tell me when the secret {marker} is finished")
        else:
            say(
                dice.choice(
                    [f"i will get the secret {marker} finished by tomorrow", f"Bo, what is the secret {marker}?"]
                )
            )
            say(
                dice.choice(
                    ["/brief", "/brief newcomer", "/brief every day 12:00", "/watches", "/standup now", "/standup now"]
                )
            )
            for draft in (each for each in team.telegram.sent()[before[1] :] if each.text.startswith("your draft")):
                team.telegram.press(draft.chat, draft, draft.reply_markup["inline_keyboard"][0][0]["callback_data"])
        tick(team, HOUR)
        tick(team, 3 * HOUR)

        for message in team.telegram.sent()[before[1] :]:
            assert homes(message.text) <= allowed(message.chat), (step, message.text)
            told_of[message.chat] |= homes(message.text)
            if message.text.startswith(("your draft", "standup\n")):
                assert len(homes(message.text)) <= 1, (step, message.text)
        for body in team.provider.requests[before[0] :]:
            seen = homes(json.dumps(body))
            if body["model"] == WATCH:
                [asked_in] = homes(body["messages"][-1]["content"].rpartition("Waiting for")[2])
                assert seen <= allowed(asked_in) | told_of[asked_in], step
            elif body["model"] == "big":
                assert seen <= allowed(room) | told_of[room], step
            elif body["model"] == STANDUP:
                assert [each < 0 for each in seen] in ([], [True]), step
            else:
                assert any(seen <= each for each in told_of.values()), (step, body["model"])
    told = [each.text for each in team.telegram.sent() if MARKER.search(each.text)]
    # A Slack app may write first, so no nudge falls back to a group there.
    fallback = [] if isinstance(team, SlackTeam) else ["i'll ask in private"]
    for kind in ("asked me to watch", "/nudges off", *fallback, "what changed", "your draft", "standup\n"):
        assert any(kind in each for each in told), f"nothing shows {kind}"


def on_disk(team):
    return files.on_disk(team.folder)


def test_erase_asks_first_and_only_the_asker_can_confirm(team):
    team.say(ANA, ROOM, "zebrafish")
    assert "can't be undone" in team.command(ANA, "/erase confirm", ROOM)
    assert "can't be undone" in team.command(BO, "/erase confirm", ROOM)
    team.advance(11 * MINUTE)
    assert "can't be undone" in team.command(ANA, "/erase confirm", ROOM)
    assert "zebrafish" in team.stored("archive")


@pytest.mark.long
def test_erase_leaves_no_word_of_mine_and_every_word_of_others(make_team):
    team = make_team(models={"embed": "acme/vectors"})
    team.provider.always(
        "big", lambda body: "zebrafish, noted" if "Ana writes." in body["messages"][-1]["content"] else "ok"
    )
    team.learn("Keeps a zebrafish", episode="Ana's zebrafish came up")
    team.dm(ANA, "my pet is a zebrafish")
    team.command(ANA, "/remember zebrafish eat at six", FORUM)
    team.learn("Keeps a zebrafish", episode="Ana's zebrafish came up")
    question = team.say(ANA, ROOM, "@sol_bot zebrafish for the office?")
    team.say(BO, ROOM, "i would prefer an axolotl", reply_to=question)
    team.provider.script("small", "Ana wants a zebrafish", "Ana still wants a zebrafish")
    team.command(BO, "/new", ROOM)
    team.telegram.say(ANA, ROOM, "zebrafish, please")
    for number in range(21):
        team.telegram.say(BO, ROOM, f"no, for reason {number}")
    team.command(BO, "/compact", ROOM)
    team.provider.script("big", Status(401))
    team.dm(ANA, "a zebrafish that ends as a dead letter")
    assert b"zebrafish" in on_disk(team)

    team.command(ANA, "/erase")
    assert "backups" in team.command(ANA, "/erase confirm")
    assert "zebrafish" not in team.stored("archive") + team.stored("work")
    assert b"zebrafish" not in on_disk(team)
    requests = team.ask(BO, "which pet, an axolotl?", ROOM)
    assert ("zebrafish" in requests, "prefer an axolotl" in requests, "reason 0" in requests) == (False, True, True)


@pytest.mark.parametrize("work", ["hello", "/new"])
@pytest.mark.long
def test_a_memory_that_is_being_written_during_an_erasure_does_not_outlive_it(team, work):
    def erase_meanwhile(body):
        team.wait_for_workflows = False
        team.telegram.say(ANA, FORUM, "/erase confirm")
        team.deliver()
        team.work()
        eventually(lambda: "erased" in team.replies(FORUM)[-1])
        team.wait_for_workflows = True
        fact = {"message": 1, "category": "fact", "text": "zebrafish", "replaces": []}
        return {"episode": "zebrafish", "facts": [fact]} if "response_format" in body else "zebrafish"

    team.dm(ANA, "zebrafish")
    team.command(ANA, "/erase", FORUM)
    team.provider.script("small", erase_meanwhile)
    team.dm(ANA, work)
    eventually(lambda: "erased" in team.replies(FORUM)[-1] and not team.stack.cloud.executions_running())
    assert "zebrafish" not in team.stored("archive")


@pytest.mark.long
def test_erase_takes_a_question_that_waits_for_a_retry_and_an_answer_to_a_shared_burst(team):
    team.provider.script("big", "zebrafish, both of you", Status(503))
    team.telegram.say(ANA, ROOM, "@sol_bot a pet?")
    team.say(BO, ROOM, "@sol_bot yes, which?")
    for text in ("/erase", "/erase confirm"):
        team.telegram.dm(ANA, "sol_bot", text)
    team.telegram.say(ANA, FORUM, "@sol_bot zebrafish")
    updates = team.telegram.take_updates("sol_bot")
    for update in (updates[2], *updates[:2]):
        team.post(update)
        team.work()
    team.settle()
    assert "zebrafish" not in team.stored("archive") + team.stored("work")


def test_an_answer_that_is_being_written_during_an_erasure_is_not_archived(team):
    def erase_meanwhile(_):
        team.telegram.dm(ANA, "sol_bot", "/erase confirm")
        team.deliver()
        team.work()
        return "zebrafish, noted"

    team.command(ANA, "/erase")
    team.provider.script("big", erase_meanwhile)
    team.say(ANA, ROOM, "@sol_bot zebrafish")
    assert "zebrafish" not in team.stored("archive") + team.stored("work")


@pytest.mark.long
def test_erase_takes_a_summary_that_knows_me_only_by_my_reminder(team):
    team.provider.always("small", lambda b: NOTHING_NEW if "response_format" in b else b["messages"][-1]["content"])
    team.call(BO, "schedule", {"text": "call the oncologist", "at": "+5m"}, ROOM)
    team.command(ANA, "/new", ROOM)
    team.advance(5 * MINUTE)
    team.settle(within=2 * MINUTE)
    team.say(CY, ROOM, "morning")
    team.command(ANA, "/new", ROOM)
    assert "reminder from Bo" in team.ask(CY, "any news?", ROOM)
    team.command(BO, "/erase")
    team.command(BO, "/erase confirm")
    assert "oncologist" not in team.stored("archive")


@pytest.mark.long
def test_an_erasure_that_failed_says_so_and_is_never_replayed(team):
    team.dm(ANA, "before")
    team.command(ANA, "/erase")
    team.break_aws("remember", "BatchWriteItem", times=8, when=lambda params: "archive" in params["RequestItems"])
    team.telegram.dm(ANA, "sol_bot", "/erase confirm")
    team.settle(within=2000)
    assert "failed part way" in team.replies()[-1]
    team.dm(ANA, "said since")
    team.restart()
    team.settle()
    assert "said since" in team.stored("archive")


@pytest.mark.long
@pytest.mark.parametrize(("deaths", "notice"), [(10, "erased: your"), (30, "failed part way")])
def test_an_erasure_outlasts_more_deaths_than_other_jobs_but_not_any_number(team, deaths, notice):
    team.dm(ANA, "zebrafish")
    team.command(ANA, "/erase")
    died = []

    def die(function, operation, params):
        deletes = operation == "BatchWriteItem" and "archive" in params["RequestItems"]
        if function == "remember" and deletes and len(died) < deaths:
            died.append(operation)
            raise Killed

    team.faults.append(die)
    team.telegram.dm(ANA, "sol_bot", "/erase confirm")
    for _ in range(25):
        with suppress(Killed):
            team.deliver()
            team.work()
        team.advance(400)
    assert len(died) >= 10
    assert notice in team.replies()[-1]
    assert ("zebrafish" in team.stored("archive")) == (notice == "failed part way")


@pytest.mark.long
def test_a_forgotten_summary_leaves_the_prompt(team):
    team.dm(ANA, "hello")
    team.provider.script("small", "about a zebrafish")
    team.command(ANA, "/new")
    summary = re.search(r"(\w+) about a zebrafish", team.command(ANA, "/memory"))[1]
    team.command(ANA, f"/forget {summary}")
    assert "zebrafish" not in team.ask(ANA, "and now?")


def test_an_erasure_also_clears_the_index_of_words_whose_item_was_deleted_earlier(team):
    team.dm(BO, "my code is axolotl")
    team.stack.stores.get(Transcript).erase([team.transcript(BO)[0].key])  # As if a worker died before its index job.
    team.erase(BO)
    assert list(open_engine(team.stack.operator).keys(BO)) == []
