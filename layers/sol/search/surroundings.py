"""Ranks a search's hits together with the lines around them. Pure.

In a busy chat the answer seldom shares words with the question. It is a reply to the line that does, or stands near it.
docs/internals/benchmarks.md has the figures that these weights give.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from sol.aws.table import Key
from sol.conversation.transcript import PER_SECOND, Line
from sol.search.entries import PAUSE
from sol.search.question import ParsedQuery
from sol.search.ranking import ON_THE_MATTER, OWN_ANSWER, LineScores
from sol.search.terms import terms_of

LINES_BEFORE = 15
LINES_AFTER = 35
"""So many lines are read around each of the best hits."""
WITH_CONTEXT = 5
"""So many of the best lines bring the line that they reply to and, if they are short, their two neighbours."""

_NEAR_HITS = range(-LINES_BEFORE, 17)
"""A hit that is this many hits from the centre of a window is taken to be in it."""
_THREAD_STARTS = 10
_TO_REPLY = 0.9
_TO_NEXT_OF_SPEAKER = 0.8
_REACH = 20
"""In lines: how far a match reaches its neighbours, and its speaker's next line."""
_DECAY = 0.85
_FROM_EARLIER, _FROM_LATER = 0.72, 0.48
_NAMED = 1.5
_QUIET_LINES, _BUSY_LINES = 30, 50
"""In a run this short, the order of the hits is hardly changed. In one this long, threads and neighbours decide."""
_LEAST_SHARE = 0.15
_EXACT_LINES = 3
"""So many lines with an identifier of the query stay near the top, whatever surrounds them."""
_SHORT_CHARS = 80
_NEARLY = 0.9

_LEAST_IN_THE_BEST_RUN, _LEAST_IF_BUSY, _LEAST_IF_QUIET = 0.12, 0.28, 0.32
"""Of the best line's value, what a line needs to be recalled unasked. In a busy run, answers lie far from the hit."""
_TRIVIAL_CHARS, _TRIVIAL_RANK = 10, 10
"""A line as short as "ok" is recalled only among the best few."""
_TERMS_SHARED = 1 / 3


def window_centres(scores: LineScores, wanted: Iterable[Key], count: int) -> list[Key]:
    """The `count` best of the `wanted` hits that are far enough apart to need a window each."""
    position = {key: index for index, key in enumerate(sorted(scores.matches))}

    def covers(centre: Key, key: Key) -> bool:
        same_run = centre.pk == key.pk and abs(int(centre.sk) - int(key.sk)) <= PAUSE * PER_SECOND
        return same_run and position[key] - position[centre] in _NEAR_HITS

    centres: list[Key] = []
    for key in sorted(wanted, key=scores.matches.__getitem__, reverse=True):
        if len(centres) < count and not any(covers(centre, key) for centre in centres):
            centres.append(key)
    return centres


def rank_in_context(
    scores: LineScores,
    hits: Sequence[Line],
    windows: Iterable[Sequence[Line]],
    person: int | None = None,
    bearing_on: ParsedQuery | None = None,
) -> list[Line]:
    """The hits and the lines of the windows, best first. With `person`, others' lines come only as their context.

    With `bearing_on`, only the lines that bear on that question, and none if the archive has nothing on it.
    """
    runs = [run for stretch in _joined(windows) for run in runs_of(stretch)]
    known = {line.key for run in runs for line in run}
    runs += [[line] for line in hits if line.key not in known]
    lines = {line.key: line for run in runs for line in run}
    value = {key: each for key, each in _values(scores, runs).items() if person in (None, lines[key].speaker.id)}

    def ranked() -> list[Line]:
        return [lines[key] for key in sorted(value, key=lambda key: (value[key], key.sk, key.pk), reverse=True)]

    for key in scores.exact[:_EXACT_LINES]:
        if key in value and not lines[key].persona:
            value[key] = max(value[key], _NEARLY * max(value.values()))
    neighbours = {line.key: run[max(0, at - 1) : at + 2] for run in runs for at, line in enumerate(run)}
    related = set(scores.related)
    for line in ranked()[:WITH_CONTEXT]:
        around = neighbours[line.key] if len(line.text) < _SHORT_CHARS else []
        replied_to = [lines[line.reply_key]] if line.reply_key in lines else []
        for other in (*replied_to, *around):
            lent = _NEARLY * value[line.key] * (OWN_ANSWER if other.persona else 1)
            value[other.key] = max(value.get(other.key, 0), lent)
            related |= {other.key} if line.key in scores.related else set()
    if not bearing_on:
        return ranked()
    return _worth_recalling(ranked(), value, runs, related) if _is_on_the_matter(bearing_on, scores, hits) else []


def _is_on_the_matter(question: ParsedQuery, scores: LineScores, hits: Sequence[Line]) -> bool:
    """Whether any hit is about the question. An index returns its nearest lines, however far away they are."""
    if scores.exact or scores.nearest is None or scores.nearest >= ON_THE_MATTER:
        return True
    wanted = set(question.terms)
    return any(len(wanted.intersection(terms_of(line.text))) >= _TERMS_SHARED * len(wanted) for line in hits)


def _worth_recalling(
    ranked: Sequence[Line], value: Mapping[Key, float], runs: Sequence[Sequence[Line]], related: Collection[Key]
) -> list[Line]:
    run_of = {line.key: run for run in runs for line in run}

    def is_worth_it(rank: int, line: Line) -> bool:
        run, share = run_of[line.key], value[line.key] / (value[ranked[0].key] or 1)
        if len(line.text) <= _TRIVIAL_CHARS and rank >= _TRIVIAL_RANK:
            return False
        if len(run) <= _QUIET_LINES:
            return share >= _LEAST_IF_QUIET and line.key in related
        return share >= (_LEAST_IN_THE_BEST_RUN if run is run_of[ranked[0].key] else _LEAST_IF_BUSY)

    return [line for rank, line in enumerate(ranked) if is_worth_it(rank, line)]


def runs_of(lines: Iterable[Line]) -> Iterator[list[Line]]:
    """The lines in time order, divided where the conversation changes or pauses."""
    run: list[Line] = []
    for line in sorted(lines, key=lambda line: line.key):
        if run and (line.conversation != run[-1].conversation or line.sent_at - run[-1].sent_at > PAUSE):
            yield run
            run = []
        run.append(line)
    if run:
        yield run


def _joined(windows: Iterable[Sequence[Line]]) -> list[list[Line]]:
    """Stretches without gaps: windows that overlap become one."""
    stretches: list[list[Line]] = []
    for window in sorted(filter(None, windows), key=lambda window: window[0].key):
        if stretches and window[0].key <= (last := stretches[-1][-1].key):
            stretches[-1] += [line for line in window if line.key > last]
        else:
            stretches.append(list(window))
    return stretches


def _values(scores: LineScores, runs: Sequence[Sequence[Line]]) -> dict[Key, float]:
    """Each line's score as a hit, blended with its score from threads and neighbours as far as its run is busy."""
    best_match, best_score = max(scores.matches.values(), default=0) or 1, max(scores.scores.values(), default=0) or 1
    own = {key: (match / best_match) ** 2 for key, match in scores.matches.items()}
    threaded = _along_threads(own, runs)
    spread = {}
    for run in runs:
        values = [max(own.get(line.key, 0), threaded.get(line.key, 0)) for line in run]
        for at, line in enumerate(run):
            earlier, later = _decaying(values[:at][::-1]), _decaying(values[at + 1 :])
            factor = OWN_ANSWER if line.persona else _NAMED if line.speaker.name in scores.named else 1
            spread[line.key] = factor * (values[at] + _FROM_EARLIER * earlier + _FROM_LATER * later)
    best_spread = max(spread.values(), default=0) or 1
    blended = {}
    for run in runs:
        share = min(1, max(_LEAST_SHARE, (len(run) - _QUIET_LINES) / (_BUSY_LINES - _QUIET_LINES)))
        for key in (line.key for line in run):
            blended[key] = share * spread[key] / best_spread + (1 - share) * scores.scores.get(key, 0) / best_score
    return {key: value for key, value in blended.items() if value or key in scores.scores}


def _along_threads(own: Mapping[Key, float], runs: Sequence[Sequence[Line]]) -> dict[Key, float]:
    """The best matches, passed on hop after hop to each reply and to the speaker's next line."""
    passed: dict[Key | None, float] = defaultdict(float)
    passed |= {key: own[key] for key in sorted(own, key=own.__getitem__, reverse=True)[:_THREAD_STARTS]}
    for run in sorted(runs, key=lambda run: run[0].key):
        for at, line in enumerate(run):
            before = (each.key for each in reversed(run[max(0, at - _REACH) : at]) if each.speaker == line.speaker)
            from_speaker = _TO_NEXT_OF_SPEAKER * passed[next(before, None)]
            passed[line.key] = max(passed[line.key], _TO_REPLY * passed[line.reply_key], from_speaker)
    return {key: value for key, value in passed.items() if key}


def _decaying(nearest_first: Sequence[float]) -> float:
    return sum(value * _DECAY**distance for distance, value in enumerate(nearest_first[:_REACH], 1))
