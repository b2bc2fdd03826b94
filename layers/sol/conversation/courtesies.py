"""Recognises a message that only greets, thanks, agrees or laughs. Pure.

A word that is not listed makes a message an ordinary one, so an unlisted language loses nothing.
"""

import re

from sol.conversation.wording import is_question

_LONGEST = 60
_COURTESY = re.compile(
    r"ok(ay)?|k|thanks?( you)?|thx|ty|cheers|np|no problem|sorry|agreed|got it|makes sense|\+1"
    r"|nice|cool|great|good|perfect"
    r"|wow|oh|ah|ugh|hm+|lol|(ha|he|ja|ха){2,}h?|hi|hey|hello|bye|morning|night|all|everyone|see you"
    r"|danke|hallo|guten morgen|tschüss|merci|salut|bonjour|gracias|hola|vale|obrigad[oa]|olá|bom dia|grazie|ciao"
    r"|спасибо|привет|ок|谢谢|好的|ありがとう"
)
_WORD = re.compile(r"\+?\w+")
_ALL_COURTESIES = re.compile(rf"(?:(?:{_COURTESY.pattern}) )*")


def is_courtesy(text: str) -> bool:
    """Whether a text has no words but these. One of emoji alone has none at all."""
    if len(text) > _LONGEST or is_question(text):
        return False
    return _ALL_COURTESIES.fullmatch("".join(f"{word} " for word in _WORD.findall(text.lower()))) is not None
