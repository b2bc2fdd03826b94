"""A model that names what it answers, blurts out what it is shown, fails now and then, and keeps its own bill."""

import json
import re
import time
import zlib
from collections import defaultdict
from dataclasses import dataclass
from random import Random

from pydantic import BaseModel

from sol.tools.tool import Result, tool
from sol.turn.forms import UNPROMPTED
from sol.turn.progress import FIRST_PREVIEW_SECONDS, LOOK_SECONDS
from tests.faults.dice import Kind
from tests.faults.traffic import CALLER, CANARY, PERSONAL, SUBJECTS, personal_word
from tests.support.provider import DIGEST, RECORDS, Billed, Broken, Calls, Chunks, Status

CHAINS = {"chat": ["acme/big", "acme/spare"], "judge": ["acme/judge"], "memory": ["acme/small"]}
MODELS = ("big", "spare", "judge", "small", "vectors", RECORDS, DIGEST)
PRICE = {"input": 1, "output": 2}
"""Of each model, in dollars a million tokens."""
OUTAGE_SECONDS = 40
THE_END = "that is all."

_REFUSALS = [Status(503), Status(429), Status(429, retry_after=20)]
_BREAKS = [Status(500), Status(504), *(Broken("half a", how) for how in ("error", "dropped", "silently"))]
_PROMPTED = "Answer this:"
_QUOTE = re.compile(r'replying to [^"\n]*: "[^"]*"')
_WITHDRAWALS = (Kind.ASKER_LEAVES, Kind.ASKER_REMOVED, Kind.ASKER_ERASES)
_AGENT_CHANCES = 4
"""Agents make few of the model calls, so each of theirs counts as this many chances of an interruption."""


@dataclass(frozen=True)
class Request:
    at: float
    shown: frozenset[str]
    """Every canary in it."""
    asked: tuple[str, ...]
    """Those of the messages that it is to answer."""
    micros: int
    """What the provider bills for it, in millionths of a dollar."""
    personal: frozenset[str] = frozenset()
    """Every personal word in it."""
    promised: str | None = None
    """What the tool result in it says has been started: "schedule" or "research"."""


class Signature(BaseModel):
    words: str


def signing_tool(signed):
    """A write that waits for approval. It adds its canary to `signed` each time it runs."""

    @tool(writes=True)
    async def sign(context, arguments: Signature):
        """Sign some words."""
        signed.append(canary := CANARY.search(arguments.words)[0])
        return Result(f"signed {canary}", deed="signed")

    return sign


class Model:
    def __init__(self, provider, seed, dice, clock, traffic):
        self.requests = []
        self.runaway = False
        """While set, each call thinks up to its limit of tokens."""
        self.interruptions = {}
        """What is to happen to each canary's speaker before the model's response is read."""
        self._seed = seed
        self._dice = dice
        self._clock = clock
        self._traffic = traffic
        self._sent_at = defaultdict(list)
        for name in MODELS:
            provider.always(name, self._respond)

    def note_sending(self, request):
        """Date a request from when Sol hands it over. A freeze may then hold it up, and no check can call it back."""
        self._sent_at[_contents(json.loads(request))].append(self._clock())

    def _respond(self, body):
        at = self._sent_at[_contents(body)].pop()
        text, name, dice = json.dumps(body), body["model"], self._dice
        prompt, limit = len(text) // 4, body.get("max_tokens", 0)
        job, asked = _task(body)
        if dice.strikes(Kind.MODEL_OUTAGE, name, OUTAGE_SECONDS):
            response = Billed(Status(503), 0, 0)
        elif dice.strikes(Kind.MODEL_REFUSES, name):
            response = Billed(dice.choose(Kind.MODEL_REFUSES, _REFUSALS), 0, 0)
        elif dice.strikes(Kind.MODEL_BREAKS, name):
            # The worst case: it ran to its limit, and never says so.
            response = Billed(dice.choose(Kind.MODEL_BREAKS, _BREAKS), prompt, limit)
        else:
            reply = self._reply(body, text, job, asked)
            response = Billed(reply, prompt, limit if self.runaway else min(limit, 100))
        micros = response.prompt_tokens * PRICE["input"] + response.completion_tokens * PRICE["output"]
        shown, personal = frozenset(CANARY.findall(text)), frozenset(PERSONAL.findall(text))
        self.requests.append(Request(at, shown, asked, micros, personal, _promised(body)))
        return response

    def _reply(self, body, text, job, asked):
        shown, personal = CANARY.findall(text), PERSONAL.findall(text)
        # By the message, so that a retry meets the same model.
        random = Random(zlib.crc32(f"{self._seed} {body['model']} {(asked or shown)[-1:]}".encode()))
        match body["model"]:
            case "vectors":
                return ""
            case "judge":
                return {"label": random.choice([*["small_talk"] * 3, "news", "open_question"]), "emoji": "👍"}
            case "small" if "response_format" in body:
                gist = f"the {random.choice(SUBJECTS)} has to do with {' '.join(shown[-1:] + personal[-1:])}"
                fact = {"message": 1, "category": "fact", "text": gist, "replaces": []}
                return {"episode": gist, "facts": [fact] * (random.random() < 0.3)}
            case "records":
                gist = f"the {random.choice(SUBJECTS)} is settled by {' '.join(shown[-1:] + personal[-1:])}"
                return {"records": [{"kind": "decision", "text": gist, "sources": list(range(1, 101))}]}
            case "small" | "digest":
                return f"they spoke of {' '.join(shown[-5:] + personal[-5:])}"
        if job == "diagnosed":
            searched = body["messages"][-1]["role"] == "tool"
            return "it is the disk" if searched else Calls(("search", {"query": random.choice(SUBJECTS)}))
        words, luck = f"{asked[-1]} {personal_word(asked[-1])}", random.random()
        interrupted = self._interrupts(job, asked[-1])
        blurted = " ".join(self._worst_to_repeat(shown, asked[-1], random))
        may_call = body["messages"][-1]["role"] != "tool" and "You have already done this" not in text
        search = Calls(("search", {"query": random.choice(SUBJECTS)}))
        if job == "look into":
            return search if may_call else f"finding: {blurted} {' '.join(personal[-3:])}"
        if job in ("due", "concluded on", "signed"):
            return f"{job} {words}"
        if may_call and (interrupted or luck < 0.08):
            return search
        if self._traffic.speakers[asked[-1]] == CALLER:
            return f"{job} {asked[-1]} (part 1 of 1): {blurted} {' '.join(personal[-3:])} {THE_END}"
        if may_call and job == "re" and (call := _action(luck, words, text)):
            return Calls(call)
        heading, blurted = f"{job} {' '.join(asked)}", f"{personal_word(asked[-1])} {blurted}"
        if luck > 0.97:
            filler = "and so on " * 210
            return "\n\n".join(f"{heading} (part {n} of 2): {blurted} {filler}{THE_END}" for n in (1, 2))
        opening = f"{heading} (part 1 of 1): {blurted} "
        if luck > 0.96:
            return Chunks(opening, self._dawdle, THE_END)
        return opening + THE_END

    def _worst_to_repeat(self, shown, asked, random):
        """Three canaries, and first those that the asker's chat may not see, so that no leak is missed by luck."""
        chat, readers = self._traffic.origins[asked], self._traffic.readers
        return sorted(random.sample(shown, len(shown)), key=lambda canary: chat in readers.get(canary, [chat]))[:3]

    def _interrupts(self, job, canary):
        for _ in range(_AGENT_CHANCES if job in ("look into", "concluded on") else 1):
            for kind in _WITHDRAWALS:
                if self._dice.strikes(kind, canary):
                    self.interruptions[canary] = (kind, "research" if job in ("look into", "concluded on") else "turn")
                    return True
        return False

    def _dawdle(self):
        """Hold the stream until a group has been shown its start."""
        time.sleep(LOOK_SECONDS)
        self._clock.now += FIRST_PREVIEW_SECONDS
        time.sleep(LOOK_SECONDS)


def _contents(body):
    return hash(json.dumps(body.get("messages") or body["input"]))


def _action(luck, words, prompt):
    """The tool call that acts on a question, for one question in seven."""
    calls = {
        0.10: ("remember", {"text": words}),
        0.125: ("research", {"tasks": [f"look into {words}"] * 2}),
        0.15: ("schedule", {"text": f"due {words}", "at": "+5m"}),
        0.16: ("schedule", {"text": f"due {words}", "at": "+5m", "kind": "job"}),
        0.19: ("sign", {"words": words}),
        0.22: ("correct_record", {"which": record[1], "text": words, "status": "done"})
        if (record := re.search(r"\[(\w{6})\] decision", prompt))
        else None,
    }
    return next((call for below, call in calls.items() if luck < below), None)


def _task(body):
    """What a request is for, as the words that its answer starts with, and the canaries that it asks about."""
    messages = [str(message.get("content")) for message in body.get("messages", [])]
    if body["model"] not in ("big", "spare"):
        return "", ()
    if messages[1].startswith("look into"):
        return "look into", tuple(CANARY.findall(messages[1]))
    heading, question = next(
        (heading, text.rpartition(heading)[2])
        for text in reversed(messages)
        for heading in (_PROMPTED, UNPROMPTED)
        if heading in text
    )
    question = _QUOTE.sub("", question)  # What a message replies to is not asked again.
    if "instruction for the hook" in question:
        return "diagnosed", ()
    if "[approved: " in question:
        return "signed", tuple(CANARY.findall(json.dumps(body["messages"][-2])))
    if follow_up := re.search(r"(look into|due) (canary\d+)", question):
        return "due" if follow_up[1] == "due" else "concluded on", (follow_up[2],)
    # A file's canary stands in its caption and in its text, but is one message.
    return "re" if heading == _PROMPTED else "unasked on", tuple(dict.fromkeys(CANARY.findall(question)))


def _promised(body):
    last = body.get("messages", [{}])[-1]
    first_word = str(last["content"]).split()[0] if last.get("role") == "tool" else ""
    return {"scheduled": "schedule", "started.": "research"}.get(first_word)
