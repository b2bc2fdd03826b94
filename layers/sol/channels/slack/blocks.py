"""The small pieces of Block Kit that messages and polls share."""

from typing import Any

Block = dict[str, Any]


def button_block(name: str, values: dict[str, str]) -> Block:
    """`values` has each button's value by its label."""
    buttons = [
        {"type": "button", "action_id": f"{name}-{index}", "text": plain(label, 75), "value": value}
        for index, (label, value) in enumerate(values.items())
    ]
    return {"type": "actions", "block_id": name, "elements": buttons}


def plain(text: str, limit: int) -> Block:
    """A text object in which nothing is markup."""
    return {"type": "plain_text", "text": text if len(text) <= limit else f"{text[: limit - 1]}…", "emoji": False}


def footnote(text: str) -> Block:
    return {"type": "context", "elements": [plain(text, 2000)]}
