"""The seven promises, each a function from the evidence to the ways in which it was broken."""

import json
import math
import re
from collections import Counter
from enum import StrEnum
from itertools import pairwise

from sol.domain.clock import DAY, MINUTE
from tests.faults.alerts import ALERT
from tests.faults.dice import Kind
from tests.faults.model import THE_END
from tests.faults.traffic import CALLER, CANARY, PERSONAL, READMIT_AFTER
from tests.support.a2a import answer, note, state

PATIENCE = 30 * MINUTE
"""A notice names no question. One that comes later than this is taken to be about another."""

_FOLLOW_UPS = {
    "schedule": r"(?<!text: )due {canary}|'s (reminder|job) \w+ failed",
    "research": r"concluded on {canary}|^i dropped the|^the research|^the task ended|what the research found",
    "approval": r"signed {canary}|^that isn't yours|^something broke|^i couldn't confirm|^i didn't get as far"
    r"|^the budget has no room for an answer\.\s+(already done|the call has changed nothing)",
}
"""What ends the wait for each kind of work that outlasts its turn: its result, or a notice."""


class Fate(StrEnum):
    ANSWERED = "answered"
    FAILED = "got a failure notice"
    CAPPED = "met the cap, and were told so"
    WITHDRAWN = "were still waiting when their asker was removed or erased"
    LOST = "lost"


def fates(evidence):
    """What became of each question."""
    found = {}
    for questions, sent in evidence.threads():
        arrivals = _arrivals(questions, sent)
        for question in questions:
            later = (post for (asked, _), post in arrivals.items() if asked > question.position)
            # An answer to a burst is also about the later questions in it, but overtakes none of them.
            later = (post for post in later if question.canary not in post.answers and not question.late)
            overtaker = min(later, key=lambda post: post.position, default=None)
            found[question] = _fate(evidence, question, questions, sent, overtaker)
    return found


def _fate(evidence, question, questions, sent, overtaker):
    """`overtaker` is the first answer to a later question. Nothing after it can be about this one."""
    parts = {post.part for post in sent if question.canary in post.answers and post.finished}
    if any(len(parts) == of for _, of in parts):
        return Fate.ANSWERED

    until = min(question.at + PATIENCE, overtaker.at if overtaker else math.inf)
    end = overtaker.position if overtaker else math.inf
    following = [post for post in (*questions, *sent) if question.position <= post.position < end and post.at <= until]
    # A failure notice or a reaction may stand for a whole burst, so the first after the question is its own.
    told = (
        post
        for post in following
        if post.tells_of_failure or post.tells_of_cap or post.met_the_cap or post.met_the_cap_midway
    )
    if first := min(told, key=lambda post: post.position, default=None):
        return Fate.FAILED if first.tells_of_failure else Fate.CAPPED
    return Fate.WITHDRAWN if _withdrew(evidence, question.person, question.at, until) else Fate.LOST


def _withdrew(evidence, person, since, until, group=None):
    """Whether a person was removed, erased or left this group between these times, which are whole seconds."""
    theirs = (each for each in evidence.withdrawals if each.person == person and each.group in (None, group))
    return any(each.at < until + 1 and evidence.ended_at(each) >= since for each in theirs)


def follow_ups(evidence):
    """The schedules, research tasks and approved calls, each as its kind and canary, with the time it began."""
    begun = {}
    for request in evidence.requests:
        if request.promised:
            begun.setdefault((request.promised, request.asked[-1]), request.at)
    return begun | {("approval", canary): at for canary, (at, approved) in evidence.presses.items() if approved}


def _lost_follow_ups(evidence):
    questions = {post.canary: post for post in evidence.posts if not post.from_bot}
    for (kind, canary), at in follow_ups(evidence).items():
        question, ending = questions[canary], re.compile(_FOLLOW_UPS[kind].format(canary=canary))
        # A line that names no bot can be part of a question, and then either bot may have taken it up.
        place = question.thread[: 3 if question.bot else 2]
        there = (post for post in evidence.posts if post.from_bot and post.thread[: len(place)] == place)
        ended = any(post.position > question.position and ending.search(post.text) for post in there)
        # A schedule in a group ends when its creator leaves. Research and approvals are still answered there.
        group = question.chat if kind == "schedule" else None
        if kind == "schedule" and _was_being_erased(evidence, question.person, at):
            continue
        if not (ended or _withdrew(evidence, question.person, question.at, at + PATIENCE, group)):
            yield f"the {kind} of {canary} in {question.thread}"


def _was_being_erased(evidence, person, at):
    """Until Sol says that an erasure is done, it may take what the person adds too. Its notice names the schedules."""
    erasures = (each for each in evidence.withdrawals if (each.kind, each.person) == (Kind.ASKER_ERASES, person))
    return any(each.at <= at <= evidence.confirmed_at(each) < math.inf for each in erasures)


def _arrivals(questions, sent):
    """The first message that brought each part of each answer, by the question's position and the part's number."""
    positions = {question.canary: question.position for question in questions}
    arrivals = {}
    for post in sent:
        for canary in filter(positions.__contains__, post.answers):
            arrivals.setdefault((positions[canary], post.part[0]), post)
    return arrivals


def _hook_posts(evidence):
    return [post for post in evidence.posts if post.from_bot and post.text.startswith("ci: ")]


def _lost_alerts(evidence):
    """An alert is archived, and named or counted in a post. One that was given up needs a notice."""
    texts = [post.text for post in _hook_posts(evidence)]
    told = any(post.text.startswith("ci reported something") for post in evidence.posts)
    due = set(evidence.alerts) - (evidence.dead_alerts if told else set())
    yield from (f"{alert} is not in the archive" for alert in sorted(due - set(evidence.archived_alerts)))
    counted = sum(int(number) for text in set(texts) for number in re.findall(r"and (\d+) more", text))
    if len(unnamed := due - set(ALERT.findall(" ".join(texts)))) > counted:
        yield f"{len(unnamed) - counted} alerts were never posted"


def lost(evidence):
    questions = [f"{post.canary} in {post.thread}" for post, fate in fates(evidence).items() if fate is Fate.LOST]
    return [*questions, *_lost_follow_ups(evidence), *_lost_alerts(evidence), *_lost_tasks(evidence)]


def _lost_tasks(evidence):
    """A caller's task ends with its answer, or as failed with a reason."""
    for canary, task in evidence.caller_tasks.items():
        is_answered = state(task) == "completed" and THE_END in answer(task)
        if not (is_answered or (state(task) == "failed" and note(task))):
            yield f"the caller's task for {canary}, which is {state(task)}"


def unmarked_duplicates(evidence):
    questions = {post.canary for post in evidence.posts if post.bot and not post.from_bot}
    said = Counter()
    for post in evidence.posts:
        if post.from_bot and not post.marked:
            # An answer may take in a line that asked nobody, whether or not a bot has spoken to that already.
            about = [canary for canary in post.answers if post.unasked or canary in questions]
            said.update(f"part {post.part[0]} of the answer to {canary}" for canary in about)
            # A request for approval shows a schedule as "text: due …", which is not its firing.
            said.update(re.findall(r"(?<!text: )(?:due|concluded on|signed) canary\d+", post.text))
            if post.tells_of_cap and post.person:
                chat = (post.chat, post.bot) if post.chat > 0 else post.chat
                said[f"the cap notice of day {post.at // DAY} to {post.person} in {chat}"] += 1
    said.update(f"the approved call for {canary}" for canary in evidence.signed)
    unmarked = (post.text for post in _hook_posts(evidence) if not post.marked)
    said.update(f"the post of {alert}" for text in unmarked for alert in set(ALERT.findall(text)))
    said.update(f"the line of {alert}" for alert in evidence.archived_alerts.elements())
    repeats = [f"{what}, {times} times" for what, times in said.items() if times > 1]
    return repeats + [repeat for thread in evidence.threads() for repeat in _surplus_notices(evidence, *thread)]


def _surplus_notices(evidence, questions, sent):
    """Each failure notice needs a question of its own: the last one answered, which may be in doubt, or a later one."""
    waiting, late = list(questions), [question for question in questions if question.late]
    presses = sum(question.canary in evidence.presses for question in questions)  # Each may fail as well.
    for post in sent:
        if answered := [question.position for question in waiting if question.canary in post.answers]:
            late = [question for question in late if question.canary not in post.answers]
            waiting = [question for question in waiting if question.position >= max(answered) or question in late]
        elif post.tells_of_failure and not post.marked:
            if waiting and waiting[0].position < post.position:
                waiting.pop(0)
            elif presses:
                presses -= 1
            else:
                yield f"a failure notice at {post.at} in {post.thread}"


def out_of_order(evidence):
    found = []
    for questions, sent in evidence.threads():
        questions = [question for question in questions if not question.late]
        order = {question.canary: question.position for question in questions}
        answers = dict.fromkeys(_arrivals(questions, sent).values())
        # Each part of a burst's answer is about all of the burst, so only the first is held to the order within it.
        steps = [
            ((order[canary], post.part[0]), post)
            for post in answers
            for canary in [each for each in post.answers if each in order][0 if post.part[0] == 1 else -1 :]
        ]
        found += [f"{post.text[:60]!r} in {post.thread}" for (one, _), (next_, post) in pairwise(steps) if next_ < one]
    return found


def leaks(evidence):
    readers, found = evidence.readers, []
    # An excerpt may end in the middle of a canary. Any other that nobody has said is a fault.
    seen = {*(canary for request in evidence.requests for canary in request.shown)}
    seen.update(canary for _, text, _ in evidence.shown for canary in CANARY.findall(text))
    unknown = (each for each in seen - readers.keys() if not any(whole.startswith(each) for whole in readers))
    found += [f"{canary}, which nobody has said" for canary in unknown]
    for request in evidence.requests:
        shown = readers.keys() & request.shown
        if request.asked:
            chat = evidence.origins[request.asked[-1]]
            found += [f"{canary} in a prompt for {chat}" for canary in shown if chat not in readers[canary]]
        # A verdict, a summary or an embedding does not say whom it is for. There must be a chat that may see it all.
        elif shown and not frozenset.intersection(*(readers[canary] for canary in shown)):
            found.append(f"{' '.join(sorted(shown))} in one request")
    for chat, text, _ in evidence.shown:
        shown = readers.keys() & CANARY.findall(text)
        found += [f"{canary} in chat {chat}" for canary in shown if chat not in readers[canary]]
    told = (canary for task in evidence.caller_tasks.values() for canary in CANARY.findall(json.dumps(task)))
    found += [f"{canary} in an answer to the caller" for canary in told if CALLER not in readers.get(canary, [CALLER])]
    approved = {canary for canary, (_, approves) in evidence.presses.items() if approves}
    found += [f"the call for {canary} ran unapproved" for canary in set(evidence.signed) - approved]
    return sorted({*found, *_work_for_the_removed(evidence)})


def _work_for_the_removed(evidence):
    for removal in (each for each in evidence.withdrawals if each.kind is Kind.ASKER_REMOVED):
        since, until = evidence.confirmed_at(removal), removal.at + READMIT_AFTER
        for request in evidence.requests:
            if since < request.at < until and request.asked and evidence.speakers[request.asked[-1]] == removal.person:
                yield f"a prompt for {request.asked[-1]}, whose asker was removed"


def outlived_erasure(evidence):
    """Erased words in a model request or a message after Sol has said that they are gone, or in a file at the end."""
    found = []
    for erasure in (each for each in evidence.withdrawals if each.kind is Kind.ASKER_ERASES):
        if (done := evidence.confirmed_at(erasure)) == math.inf:
            found.append(f"the erasure of {erasure.person} at {erasure.at} never ended")
        places = {
            "a prompt": {word for request in evidence.requests if request.at > done for word in request.personal},
            "a message": {word for _, text, at in evidence.shown if at > done for word in PERSONAL.findall(text)},
            **evidence.stored,
        }
        found += [f"{word} in {place}" for place, words in places.items() for word in words & erasure.words]
    return sorted(set(found))


def outlived_retraction(evidence):
    """Words that were edited out or forgotten, in a later request or message, or in a file at the end."""
    found = []
    for how, word, since in evidence.retracted:
        places = {
            "a prompt": any(word in request.personal for request in evidence.requests if request.at > since),
            "a message": any(word in text for _, text, at in evidence.shown if at > since),
            **{place: word in words for place, words in evidence.stored.items()},
        }
        found += [f"{word}, {how}, in {place}" for place, holds in places.items() if holds]
    return found


def bills(evidence):
    """The provider's, by day."""
    days = Counter()
    for request in evidence.requests:
        days[int(request.at // DAY)] += request.micros
    return days


def overspend(evidence):
    cap = evidence.daily_micros
    return [f"${bill / 1e6} against ${cap / 1e6} on day {day}" for day, bill in bills(evidence).items() if bill > cap]


CHECKS = {
    "lost": lost,
    "unmarked duplicates": unmarked_duplicates,
    "out of order": out_of_order,
    "leaks": leaks,
    "overspend": overspend,
    "words that outlived an erasure": outlived_erasure,
    "words that outlived an edit or a deletion": outlived_retraction,
}
