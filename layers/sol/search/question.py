"""What a query's text says about the lines that answer it."""

import re
from dataclasses import dataclass

from sol.conversation.courtesies import is_courtesy
from sol.conversation.wording import is_question
from sol.search.engine import MAX_QUERY_TERMS, Terms
from sol.search.query import Query
from sol.search.terms import STOP_TERMS, content_terms, is_identifier, terms_of

_LONGEST = 2000
_CALL = re.compile(r"@\w+bot\b", re.IGNORECASE)
"""It says who is asked, not what about. As an identifier it would put every earlier request first."""
_FIRST_PERSON = frozenset(terms_of("I me my mine myself we our ours"))
_CONJUNCTIONS = frozenset(terms_of("and but so or also then"))
_PRONOUNS = frozenset(terms_of("it that this those these they them he she him her there"))
_COURTESIES = frozenset(
    terms_of("hey hi hello hiya yo good morning evening night thanks thx cheers bye hallo hola salut bonjour привет")
)
_ADDRESSEES = frozenset(terms_of("there all you everyone"))
_BRIEF_CHARS = 12


def is_small_talk(text: str) -> bool:
    """Whether a message only greets or thanks. Searching for it would find every other greeting."""
    terms = set(terms_of(text[:_LONGEST]))
    return bool(terms & _COURTESIES) and (terms <= _COURTESIES | _ADDRESSEES or is_courtesy(text))


def is_follow_up(text: str) -> bool:
    """Whether a message, such as "and why?", makes sense only with the exchange before it."""
    terms, subject = terms_of(text[:_LONGEST]), content_terms(text[:_LONGEST])
    if not terms or any(map(is_identifier, subject)):
        return False
    refers_back = terms[0] in _CONJUNCTIONS or not _PRONOUNS.isdisjoint(terms)
    # The last test is for other languages, whose small words are not listed here.
    return not subject or (refers_back and len(subject) <= 3) or (is_question(text) and len(text) <= _BRIEF_CHARS)


@dataclass(frozen=True)
class ParsedQuery:
    text: str
    """Short enough to embed."""
    terms: Terms
    identifiers: Terms
    asker: int | None
    """Set if they speak of themselves."""

    @classmethod
    def of(cls, query: Query) -> "ParsedQuery":
        text = query.text.strip()
        if len(text) > _LONGEST:
            # Whoever pastes a log asks before it or after it.
            text = f"{text[: _LONGEST // 2]} {text[-_LONGEST // 2 :]}"
        text = _CALL.sub("", text).strip() or text
        every = tuple(dict.fromkeys(terms_of(text)))
        terms = tuple(term for term in every if term not in STOP_TERMS) or every
        if len(terms) > MAX_QUERY_TERMS:
            terms = terms[: MAX_QUERY_TERMS // 2] + terms[-MAX_QUERY_TERMS // 2 :]
        asker = query.asker.id if query.asker and _FIRST_PERSON.intersection(every) else None
        return cls(text, terms, tuple(filter(is_identifier, terms)), asker)

    def names(self, speaker: str) -> bool:
        """One letter, or one character of a Chinese name, would match by chance."""
        return any(len(term) > 1 and term in self.terms for term in terms_of(speaker))

    def is_about_asker(self, person: int | None) -> bool:
        return person is not None and person == self.asker
