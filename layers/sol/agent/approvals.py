"""Tool calls that wait for approval. A waiting call is an item in the table, so no Lambda runs meanwhile."""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass

import regex
from boto3.dynamodb.conditions import Attr

from sol.aws import keys, kinds
from sol.aws.table import ConditionFailed, Key, WorkTable
from sol.config.tools import ToolSettings
from sol.conversation.wording import fenced
from sol.domain.clock import MINUTE, Clock
from sol.domain.ids import Conversation, Destination
from sol.domain.messages import MessageRef
from sol.inbox.inbox import InboxRef
from sol.tools.tool import NeedsApproval, Tool

_HIDDEN = regex.compile(r"(?!\n)[\p{Default_Ignorable_Code_Point}\p{Cf}\p{Cc}\p{Cs}\p{Zl}\p{Zp}]")


@dataclass(frozen=True)
class ApprovalRequest:
    id: str
    persona: str
    tool: str
    arguments: str
    """JSON, exactly as it was shown."""
    after_outside_text: bool = False
    sources: tuple[Key, ...] = ()
    """The lines that asked for it."""


class Approvals:
    def __init__(self, work: WorkTable, settings: ToolSettings, clock: Clock) -> None:
        self.minutes = settings.approval_minutes
        self._work = work
        self._clock = clock

    def ask(self, person: int, conversation: str, request: ApprovalRequest) -> None:
        fields = {**vars(request), "conversation": conversation, "expires": int(self._clock() + self.minutes * MINUTE)}
        fields["sources"] = list(map(list, request.sources))
        with suppress(ConditionFailed):
            self._work.put(keys.approval(person, request.id), fields, when=Attr("pk").not_exists())

    def note_buttons(self, person: int, request_id: str, to: Destination, message: MessageRef) -> None:
        """Note which message has a request's buttons, so that they can go however it is decided."""
        with suppress(ConditionFailed):
            fields = {"buttons": [asdict(to), asdict(message)], "shown_in": _place_of(to).key}
            self._work.update(keys.approval(person, request_id), fields, when=Attr("pk").exists())

    def buttons_of(self, person: int, request_id: str, conversation: str) -> tuple[Destination, MessageRef] | None:
        """None in another conversation, since a request cannot be decided there and so still needs its buttons."""
        item = self._work.get(keys.approval(person, request_id)) or {}
        found = item.get("buttons") if conversation in (item.get("conversation"), item.get("shown_in")) else None
        return (Destination(**found[0]), MessageRef(**found[1])) if found else None

    def withdraw(self, person: int, request_id: str) -> None:
        self._work.delete(keys.approval(person, request_id))

    def withdraw_all(self, person: int) -> int:
        """Returns how many were still waiting."""
        items = list(self._work.query(kinds.APPROVAL.partition(person)))
        self._work.write_many(deletes=map(Key.of, items))
        return sum("taken" not in item for item in items)

    def take(self, person: int, request_id: str, ref: InboxRef, pressed_at: float) -> ApprovalRequest | None:
        """Take a request that has not expired. Only one inbox entry gets it, and gets it again in a retry."""
        fresh = Attr("taken").not_exists() & Attr("expires").gt(int(pressed_at))
        here = Attr("conversation").eq(ref.conversation.key) | Attr("shown_in").eq(ref.conversation.key)
        ours = here & (fresh | Attr("taken").eq(ref.entry))
        try:
            item = self._work.update(keys.approval(person, request_id), {"taken": ref.entry}, when=ours)
        except ConditionFailed:
            return None
        sources, outside = tuple(Key(*each) for each in item.get("sources", ())), item.get("after_outside_text", False)
        return ApprovalRequest(item["id"], item["persona"], item["tool"], item["arguments"], outside, sources)


def _place_of(to: Destination) -> Conversation:
    """Where a click on a message that was sent there arrives. That may be a thread under the question."""
    return Conversation(to.chat_id, to.topic, to.persona if to.chat_id > 0 else "")


def question(tool: Tool, need: NeedsApproval, request: ApprovalRequest, minutes: int) -> str:
    """What the asker is sent: what will happen, why they are asked, and the exact arguments."""
    sentence = tool.description.partition(". ")[0].rstrip(".").replace("the asker's", "your")
    action = need.action or tool.action or sentence[:1].lower() + sentence[1:]
    parts = [
        _spelt_out(f"may i {action}? {need}".rstrip()),
        "" if need.pinned else shown(request.arguments, tool.shown_as_text),
        f"only whoever asked can approve, within {minutes} minutes: `/approve {request.id}`",
    ]
    return "\n\n".join(filter(None, parts))


def shown(arguments: str, as_text: str = "") -> str:
    """One row for each argument, in a code block. The argument `as_text` gets a block of its own."""
    values = json.loads(arguments)
    apart = [values.pop(as_text)] if as_text and as_text in values else []

    def row(name: str, value: object) -> str:
        items = value if isinstance(value, list) and value else [value]
        texts = (each if isinstance(each, str) else json.dumps(each, ensure_ascii=False) for each in items)
        # The later lines of a value are indented, so that none passes for another argument.
        return "\n".join(f"{name}: {text}".replace("\n", "\n    ") for text in texts)

    rows = "\n".join(row(name, value) for name, value in values.items())
    return _spelt_out("\n\n".join(fenced(each) for each in (rows, *apart) if each))


def _spelt_out(text: str) -> str:
    """With escapes for the characters that are invisible or reorder text, so that nothing can hide."""
    return _HIDDEN.sub(lambda found: json.dumps(found[0])[1:-1], text.replace("@\N{WORD JOINER}", "@ "))
