"""Keeps an answer to one thread, on a service where each message outside a thread is answered under itself."""

from dataclasses import replace

from sol.conversation.transcript import LAST
from sol.domain.ids import Account
from sol.turn.addressing import how_addressed
from sol.turn.types import Respond, Turn, TurnInput


def for_one_thread(turn: Turn, me: Account, decision: Respond) -> Respond:
    """Answer the batch's first call under itself, with what goes with it. Any other call gets a turn of its own."""
    messages = decision.about.messages
    if len({each.message.reply_topic for each in messages}) < 2:
        return decision
    arrived = [each.ref for each in turn.claim.messages]
    calls = [each for each in messages if how_addressed(each.message, me, each.earlier)]
    first = min(calls, key=lambda each: arrived.index(each.message.ref))
    thread = first.message.reply_topic
    others = {each.message.reply_topic for each in calls} - {thread}
    turn.claim.leave_for_later(lambda message: message.reply_topic in others)
    until = min(
        (e.line.seq for e in calls if e.message.reply_topic in others and e.line.seq > first.line.seq), default=LAST
    )
    kept = (each for each in messages if each.line.seq < until and each.message.reply_topic not in others)
    return replace(
        decision, about=TurnInput([replace(e, message=replace(e.message, reply_topic=thread)) for e in kept])
    )
