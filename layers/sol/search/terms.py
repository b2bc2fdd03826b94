"""Text as the plain terms that both engines match."""

import unicodedata
from collections.abc import Iterator
from itertools import pairwise

import regex
from Stemmer import Stemmer  # type: ignore[import-not-found]

from sol.search.engine import Terms

_LONGEST = 64

# Scripts that put no space between words, or, as in Korean, between a word and its particles.
_UNSPACED = r"[[\p{scx=Han}\p{scx=Hira}\p{scx=Kana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]&&[\p{L}\p{M}]]"
_LETTERS = rf"[[\p{{L}}\p{{M}}\p{{N}}]--{_UNSPACED}]++"
_TOKEN = regex.compile(
    rf"(?P<unspaced>{_UNSPACED}++)"
    rf"|(?P<word>{_LETTERS}(?:(?:_++|[.-]){_LETTERS})*+(?:\+\+|\#(?!\w))?)"
    r"|\p{Extended_Pictographic}|\p{Regional_Indicator}{2}",
    regex.VERSION1,
)
_JOINT = regex.compile(r"[_.-]+")
# In other scripts a mark makes another letter, as in й or が.
_OPTIONAL_MARKS = regex.compile(r"(?<=[\p{Latin}\p{Greek}\p{Arabic}\p{Hebrew}])\p{Mn}+|[\p{Variation_Selector}\xad]")
_STROKES = str.maketrans("łøđı", "lodi")
_IDENTIFIER = regex.compile(r"[_+#]|\w\w\.\w|\d\.\d|\p{Latin}-?\d")
_STEMMERS = {"LATIN": "english", "CYRILLIC": "russian", "GREEK": "greek", "ARABIC": "arabic"}
# "When did we buy it?" is answered by "we bought it", which no stemmer joins.
_IRREGULAR = {
    form: base
    for group in """become/became begin/began/begun break/broke/broken bring/brought build/built buy/bought
    catch/caught child/children choose/chose/chosen come/came draw/drew/drawn drive/drove/driven eat/ate/eaten
    fall/fell/fallen feel/felt find/found fly/flew/flown forget/forgot/forgotten freeze/froze/frozen get/got/gotten
    give/gave/given go/went/gone/goes grow/grew/grown hear/heard hold/held keep/kept know/knew/known lead/led
    leave/left lose/lost make/made mean/meant meet/met pay/paid run/ran say/said see/saw/seen sell/sold send/sent
    speak/spoke/spoken spend/spent take/took/taken teach/taught tell/told think/thought throw/threw/thrown win/won
    write/wrote/written""".split()  # noqa: SIM905
    for base, *forms in [group.split("/")]
    for form in forms
}


def terms_of(text: str) -> Terms:
    """Words are stemmed. A compound also gives its parts, and unspaced text its characters and their pairs."""
    return tuple(term[:_LONGEST] for term in _terms(_folded(text)))


def content_terms(text: str) -> set[str]:
    """The terms that say what a text is about."""
    return set(terms_of(text)) - STOP_TERMS


def is_identifier(term: str) -> bool:
    """As ERR_CONN_42, C++, JIRA-7 or main.py: whoever types one wants that very one."""
    return bool(_IDENTIFIER.search(term))


def _folded(text: str) -> str:
    if text.isascii():
        return text.lower()
    apart = unicodedata.normalize("NFKD", text).casefold().translate(_STROKES)
    return unicodedata.normalize("NFC", _OPTIONAL_MARKS.sub("", apart))


def _terms(text: str) -> Iterator[str]:
    # A stemmer is not thread-safe, and costs next to nothing to make.
    stemmers = {script: Stemmer(language, 0) for script, language in _STEMMERS.items()}
    for token in _TOKEN.finditer(text):
        if (word := token[0]).isascii() and word.isalpha():  # Most are, and need none of the steps below.
            yield stemmers["LATIN"].stemWord(_IRREGULAR.get(word, word)) or word
        elif token["unspaced"]:
            characters = regex.findall(r"\X", token[0])
            yield from characters
            yield from map("".join, pairwise(characters))
        elif token["word"]:
            if len(parts := _JOINT.split(token[0])) > 1:
                yield token[0]
            for part in parts:
                stemmer = part.isalpha() and stemmers.get(unicodedata.name(part[0], "").partition(" ")[0])
                yield (stemmer and stemmer.stemWord(_IRREGULAR.get(part, part))) or part
        else:
            yield token[0]


STOP_TERMS = frozenset(
    terms_of(
        """a about after again all also am an and any are as at be because been before being both but by can could d
        did do does doing don during each for from had has have having he her here hers him his how i if in into is
        it its just ll m me more most my no nor not of off on once only or other our ours out over re s same she
        should so some such t than that the their theirs them then there these they this those through to too up us
        ve very was we were what when where which while who whom whose why will with would you your yours"""
    )
)
"""Left out of a query that has other terms. In other languages, BM25 alone discounts common words."""
