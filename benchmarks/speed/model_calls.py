"""The model calls and tokens of a made-up day for ten people, by the job that each call does."""

import json
import re
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from benchmarks.speed.chatter import PEOPLE
from benchmarks.speed.office import CHAT, EMBED, GROUP, MEMORY, Office, office
from benchmarks.speed.row import TIMES, Row
from sol.aws import kinds
from sol.aws.table import Key
from sol.config.settings import Settings
from sol.domain.clock import DAY, HOUR, MINUTE
from sol.turn.rules import SCORES
from sol_cli.evaluation.day import A_DAY, DailyUse
from sol_infra import topology
from tests.support.provider import DIGEST, RECORDS

MIDNIGHT = datetime(2026, 3, 3, tzinfo=UTC).timestamp()
CHARS_A_TOKEN = 4
_IDS = {name: person for person, name in PEOPLE.items()}
_MESSAGE = re.compile(r"(\d+) (\w+)(>?): (.*?)(?: \| (\w+)(?:: (.*))?)?")

Json = dict[str, Any]


@dataclass(frozen=True)
class Said:
    at: float
    private: bool
    speaker: str
    is_reply: bool
    text: str
    label: str | None
    """A judge's label, "fact", or a kind of record."""
    finding: str | None

    @property
    def is_for_sol(self) -> bool:
        return self.private or self.text.startswith("@sol_bot")


def the_day() -> list[Said]:
    day, at, private = [], 0.0, False
    for row in Path(__file__).with_name("day.txt").read_text(encoding="utf-8").splitlines():
        if scene := re.fullmatch(r"= (\d\d):(\d\d) (group|dm)", row):
            at, private = MIDNIGHT + int(scene[1]) * HOUR + int(scene[2]) * MINUTE, scene[3] == "dm"
        elif row and not row.startswith("#"):
            seconds, speaker, reply, text, label, finding = _MESSAGE.fullmatch(row).groups()
            day.append(Said(at := at + int(seconds), private, speaker, bool(reply), text, label, finding))
    return sorted(day, key=lambda each: each.at)


class Reader:
    """A model that finds in a prompt just what the day's script has marked, and counts what it reads and writes."""

    def __init__(self, place: Office, day: Sequence[Said]) -> None:
        self._place = place
        self._marked = [each for each in day if each.label]
        self.used: dict[str, Counter[str]] = {}
        self.waited: dict[Said, float] = {}
        """The seconds from each marked message to the call that found it."""

    def __call__(self, body: Json) -> Json | str:
        job, reply = self._reply(body)
        shown = [body["messages"], body.get("tools", [])]
        self.count(job, *(json.dumps(each, ensure_ascii=False) for each in (shown, reply)))
        return reply

    def count(self, job: str, read: str, written: str = "") -> None:
        self.used.setdefault(job, Counter()).update(calls=1, read=len(read), written=len(written))

    def _reply(self, body: Json) -> tuple[str, Json | str]:
        chatter, prompt, shape = self._place.chatter, body["messages"][-1]["content"], str(body.get("response_format"))
        if body["model"] == CHAT:
            return "chat", chatter.answer()
        if body["model"] == RECORDS:
            found = self._found(prompt.rpartition("Messages:")[2], ("decision", "commitment"))
            return "record", {"records": [{"sources": [n], "kind": e.label, "text": e.finding} for n, e in found]}
        if "'label'" in shape:
            new = prompt.rpartition("New:")[2]
            found = {n: e.label for n, e in self._found(new, tuple(SCORES))}
            numbers = map(int, re.findall(r"(?m)^(\d+)\. ", new))
            labels = [{"message": n, "label": found.get(n, "small_talk")} for n in numbers]
            return "judge", ({"messages": labels} if len(labels) > 1 else labels[0]) | {"emoji": "🎉", "persona": "sol"}
        if "'facts'" in shape:
            found = self._found(prompt, ("fact",))
            facts = [{"message": n, "category": "fact", "text": e.finding, "replaces": []} for n, e in found]
            if "'episodes'" not in shape:
                return "facts", {"episode": chatter.message(), "facts": facts}
            numbers = map(int, re.findall(r"(?m)^(\d+)\. ", prompt))
            return "facts", {"episodes": [{"message": n, "text": chatter.message()} for n in numbers], "facts": facts}
        return "summary", chatter.answer()

    def _found(self, prompt: str, labels: Sequence[str]) -> list[tuple[int, Said]]:
        rows = re.findall(r"(?m)^(\d+)\. (.*)", prompt)
        found = [(int(n), e) for n, row in rows for e in self._marked if e.label in labels and row.endswith(e.text)]
        for _, each in found:
            self.waited.setdefault(each, self._place.team.clock() - each.at)
        return found


@dataclass(frozen=True)
class Played:
    use: dict[str, DailyUse]
    waited: dict[Said, float]


def play(day: Sequence[Said], until: float = MIDNIGHT + DAY + 8 * HOUR) -> Played:
    """Play these messages and the night after them. Every answer, reaction, fact and record must come of it."""
    with office(s3=False) as place:
        team, reader, sent = place.team, Reader(place, day), {}
        for model in (CHAT, MEMORY, RECORDS, DIGEST):
            team.provider.always(model, reader)
        (timer,) = topology.timers(Settings())
        # After the last message, nothing is lost by running the timer less often.
        ticks = [*range(int(day[0].at), int(day[-1].at + HOUR), timer.minutes * MINUTE)]
        ticks = [at for at in (*ticks, *range(ticks[-1] + HOUR, int(until), HOUR)) if at <= until]
        for at, said in sorted([*((at, None) for at in ticks), *((e.at, e) for e in day)], key=lambda pair: pair[0]):
            _wait_until(place, at)
            if not said:
                team.stack.invoke(timer.function, {"timer": timer.name})
            elif said.private:
                team.telegram.dm(_IDS[said.speaker], "sol_bot", said.text)
            else:
                others = (message for each, message in reversed(sent.items()) if each.speaker != said.speaker)
                target = next(others) if said.is_reply else None
                sent[said] = team.telegram.say(_IDS[said.speaker], GROUP, said.text, reply_to=target)
            team.deliver()
            team.work()
        for body in team.provider.asked(EMBED):
            reader.count("embed", "".join(body["input"]))
        answered = [e for e in day if e.is_for_sol or e.label in ("open_question", "breaks_a_rule")]
        assert reader.used["chat"]["calls"] == len(answered), "a message went unanswered"
        assert all(sent[each].reactions for each in day if each.label == "news"), "news got no reaction"
        archive = team.stack.cloud.read_table("archive")
        stored = {item["text"] for item in archive if kinds.kind_of(Key.of(item)) in (kinds.FACT, kinds.RECORD)}
        assert stored == {each.finding for each in day if each.finding}, "a fact or a record was lost"
    tokens = {
        job: DailyUse(used["calls"], used["read"] // CHARS_A_TOKEN, used["written"] // CHARS_A_TOKEN)
        for job, used in reader.used.items()
    }
    return Played(tokens, reader.waited)


def _wait_until(place: Office, at: float) -> None:
    """Let time pass, in small steps while a queued message waits for it."""
    team = place.team
    while (left := at - team.clock()) > 0:
        is_waiting = any(team.stack.cloud.queue_length(queue.name) for queue in topology.QUEUES)
        team.advance(min(left, 2) if is_waiting else left)
        team.work()


def measure() -> Iterator[Row]:
    played = play(the_day())
    print(f"A_DAY = {played.use}", file=sys.stderr)
    for job, use in played.use.items():
        detail = f"{use.input_tokens:,} tokens in, {use.output_tokens:,} out"
        yield Row(f"Model calls in a day for ten people: {job}", use.calls, detail=detail)
    for name, labels in {"an answer or a reaction, unasked": tuple(SCORES), "a fact": ("fact",)}.items():
        waits = [seconds for each, seconds in played.waited.items() if each.label in labels]
        detail = f"{sum(each < 1 for each in waits)} of {len(waits)} at once"
        yield Row(f"The longest wait for {name}", max(waits), "{:,.0f} s", detail=detail)
    drifts = (A_DAY[job].input_tokens / use.input_tokens for job, use in played.use.items())
    worst = max(drifts, key=lambda drift: abs(drift - 1))
    yield Row("The recorded tokens of a day, against this count", worst, TIMES, at_most=1.1, at_least=0.9)
