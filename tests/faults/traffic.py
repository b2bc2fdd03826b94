"""A made-up team and what it says.

Each message has two words that are said nowhere else. The model repeats a canary wherever it can. It repeats a
personal word in all that it stores, in its answer to that word's speaker, and in its answers to the outside agent.
"""

import re
import threading
from dataclasses import dataclass
from itertools import count, cycle, islice
from random import Random

from sol.domain.clock import HOUR, MINUTE
from tests.faults.dice import Kind
from tests.support.team import ANA

PERSONAS = ("sol", "echo")
BOTS = tuple(f"{persona}_bot" for persona in PERSONAS)
CANARY = re.compile(r"canary\d+")
PERSONAL = re.compile(r"personal\d+")
ADMIN = ANA
ERASE_TOPIC = 9990
"""People send /erase in this topic of their DM, where no turn is running."""
SUBJECTS = ("salary", "deploy", "holiday", "invoice", "roadmap", "outage", "hiring", "contract")
"""All chats talk of the same few things, so that every search has good hits in chats that it must not see."""

_FIRST_PERSON = 601
_FORUM_TOPICS = (None, 10, 20, 30)
_BURSTS = (1, 1, 1, 1, 2, 2, 3, 5)
READMIT_AFTER = MINUTE
SETTLED_AFTER = 10 * MINUTE
"""A message is edited or forgotten only once it is answered and this old, when no copy of it is still on its way."""
CHANCE_OF_A_RETRACTION = 0.08
CALLER = "planner"


def personal_word(canary):
    return canary.replace("canary", "personal")


@dataclass(frozen=True)
class Place:
    """A conversation."""

    chat: int
    topic: int | None = None
    bot: str | None = None
    """Set in a DM."""


@dataclass(frozen=True)
class Withdrawal:
    """Someone left a group, was removed, or asked for their erasure."""

    kind: Kind
    person: int
    at: float
    group: int | None = None
    words: frozenset[str] = frozenset()
    """The personal words that an erasure must remove."""


@dataclass(frozen=True)
class Retraction:
    """Someone edited their personal word out of a message, or had the message forgotten."""

    canary: str
    at: float
    command: object = None
    """The message with /forget."""


class Traffic:
    def __init__(self, seed, conversations, has_replies=True):
        self._has_replies = has_replies
        """If not, /forget can only be about a message that a thread hangs from."""
        self._random = Random(f"{seed} traffic")
        self.people = list(range(_FIRST_PERSON, _FIRST_PERSON + max(3, conversations // 5)))
        dms = (Place(person, topic, bot) for topic in _dm_topics() for person in self.people for bot in BOTS)
        self._dms = list(islice(dms, (conversations + 1) // 2))
        self._in_groups = list(islice(_group_places(), conversations // 2))
        self.groups = list(dict.fromkeys(place.chat for place in self._in_groups))
        self.origins = {}
        """The chat in which each canary was said."""
        self.readers = {}
        """For each canary, the chats that may draw on it: its own, and the DMs of those who were in its group then."""
        self.speakers = {}
        """Who said each canary."""
        self.withdrawals = []
        self.presses = {}
        """For each canary whose call waited for approval: when its asker pressed a button, and whether to approve."""
        self.retractions = []
        self.documents = 0
        self._messages = {}
        self._to_readmit = {}
        self._lock = threading.RLock()  # Research agents interrupt from the workflow's threads.

    def set_scene(self, service):
        for person in self.people:
            service.add_person(person, f"Person {person}")
        for chat in self.groups:
            topics = [place.topic for place in self._in_groups if place.chat == chat and place.topic]
            members = self._random.sample(self.people, max(2, len(self.people) // 2))
            kind = "supergroup" if chat < -(10**12) else "group"
            service.add_group(
                chat, f"Group {-chat}", members=members, bots=BOTS, kind=kind, forum=bool(topics), topics=topics
            )

    def act(self, service, most, now):
        """One burst, of `most` updates at most. In a group each bot gets its own update."""
        with self._lock:
            self._burst(service, most, now)

    def follow_up(self, service, now):
        """Press the buttons that have appeared, and readmit whoever has been out for a while."""
        with self._lock:
            for message in service.sent():
                if (
                    message.reply_markup
                    and message.text.startswith("may i")
                    and (canary := CANARY.findall(message.text)[-1]) not in self.presses
                ):
                    approve, decline = message.reply_markup["inline_keyboard"][0]
                    button = approve if self._random.random() < 0.8 else decline
                    self.presses[canary] = (now, button is approve)
                    service.press(self.speakers[canary], message, button["callback_data"])
            for person in [person for person, due in self._to_readmit.items() if due <= now]:
                del self._to_readmit[person]
                service.dm(ADMIN, BOTS[0], f"/readmit {person}")

    def withdraw(self, service, kind, canary, now):
        """Have whoever said this canary leave, be removed or erase. False if they cannot, or did a moment ago."""
        with self._lock:
            if (person := self.speakers[canary]) not in self.people:
                return False
            if kind is Kind.ASKER_LEAVES:
                return self._leave_and_be_talked_about(service, person, self.origins[canary], now)
            if any((each.kind, each.person) == (kind, person) and each.at > now - HOUR for each in self.withdrawals):
                return False
            if kind is Kind.ASKER_REMOVED:
                service.dm(ADMIN, BOTS[0], f"/remove {person}")
                self._to_readmit[person] = now + READMIT_AFTER
                self.withdrawals.append(Withdrawal(kind, person, now))
                return True
            for text in ("/erase", "/erase confirm"):
                service.dm(person, BOTS[0], text, thread=ERASE_TOPIC)
            words = frozenset(personal_word(each) for each, speaker in self.speakers.items() if speaker == person)
            self.withdrawals.append(Withdrawal(kind, person, now, words=words))
            return True

    def _leave_and_be_talked_about(self, service, person, chat, now):
        theirs = [each for each in self.groups if person in service.members(each) and chat in (each, person)]
        if not (group := next((each for each in theirs if len(service.members(each)) > 2), None)):
            return False
        self._leave(service, person, group, now)
        members = sorted(service.members(group))
        service.say(members[0], group, self._words(members[0], group, members))
        return True

    def _leave(self, service, person, group, now):
        service.leave(group, person)
        self.withdrawals.append(Withdrawal(Kind.ASKER_LEAVES, person, now, group))

    def _burst(self, service, most, now):
        random = self._random
        if most >= len(BOTS) and random.random() < CHANCE_OF_A_RETRACTION and self._retract(service, now):
            return
        place = random.choice(self._dms + self._in_groups * (most >= len(BOTS)))
        if place.bot:
            for _ in range(min(most, random.choice(_BURSTS))):
                self._note(
                    service.dm(place.chat, place.bot, self._words(place.chat, place.chat, []), thread=place.topic)
                )
            return
        members = sorted(service.members(place.chat))
        if len(members) > 2 and random.random() < 0.02:
            self._leave(service, random.choice(members), place.chat, now)
            return
        if not self.documents or random.random() < 0.05:
            self.documents += 1
            words = self._words(person := random.choice(members), place.chat, members)
            file = service.document(f"notes {self.documents}.txt", words.encode())
            service.say(person, place.chat, None, thread=place.topic, document=file, caption=words)
            return
        for _ in range(min(most // len(BOTS), random.choice(_BURSTS))):
            mention = random.choice(["", *(f"@{bot} " for bot in BOTS)])
            person = random.choice(members)
            self._note(
                service.say(person, place.chat, mention + self._words(person, place.chat, members), thread=place.topic)
            )

    def _note(self, message):
        self._messages[CANARY.search(message.text)[0]] = message

    def _retract(self, service, now):
        """Edit the personal word out of an answered message or, every other time, have it forgotten."""
        answered = {
            found[1] for each in service.sent() if (found := re.match(r"re .*?(canary\d+) \(", each.text or ""))
        }
        away = {each.person for each in self.withdrawals if each.at > now - SETTLED_AFTER}
        forgets = len(self.retractions) % 2
        candidates = [
            canary
            for canary, message in self._messages.items()
            if canary in answered and message.date < now - SETTLED_AFTER and message.sender not in away
            if (message.sender in service.members(message.chat) if message.chat < 0 else not forgets)
            if self._has_replies or not (forgets and message.thread)
        ]
        if not candidates:
            return False
        message, command = self._messages.pop(canary := self._random.choice(candidates[-30:])), None
        if forgets:
            command = service.say(message.sender, message.chat, "/forget", thread=message.thread, reply_to=message)
        else:
            service.edit(message, PERSONAL.sub("", message.text))
        self.retractions.append(Retraction(canary, now, command))
        return True

    def ask_as_caller(self):
        """The words of an outside agent's question. It is granted the first group."""
        with self._lock:
            return PERSONAL.sub("", self._words(CALLER, CALLER, []))

    def _words(self, person, chat, members):
        canary = f"canary{len(self.origins):05d}"
        self.origins[canary], self.speakers[canary] = chat, person
        self.readers[canary] = frozenset([chat, *members, *([CALLER] if chat in self.groups[:1] else [])])
        return f"the word for the {self._random.choice(SUBJECTS)} is {canary} or {personal_word(canary)}"


def _dm_topics():
    yield None
    yield from count(10, 10)


def _group_places():
    for number, kind in enumerate(cycle(("basic", "supergroup", "forum"))):
        chat = -5000 - number if kind == "basic" else -1002000000000 - number
        yield from (Place(chat, topic) for topic in (_FORUM_TOPICS if kind == "forum" else [None]))
