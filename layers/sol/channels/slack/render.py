"""Turns a model's Markdown into Slack's rich text.

In rich text, words are never markup: only an element that this module makes is a mention or a link. So no model can
ping a channel, and code arrives as it was written.
"""

import json
import re
from collections.abc import Callable
from typing import Any

from markdown_it.token import Token

from sol.channels.markdown import MENTION_URL, halves, parse_blocks, parse_inline
from sol.channels.slack.blocks import Block
from sol.channels.slack.messages import escaped
from sol.channels.wire import storable

MAX_TEXT_BYTES = 3800
"""An edit takes 4,000, and a mark may be added."""
MAX_BLOCK_BYTES = 10_000
"""Slack states no limit for rich text, and has refused a message of 11,341 characters."""
_MAX_INDENT = 4
_STYLES = {"strong": "bold", "em": "italic", "s": "strike"}
_BARE_URL = re.compile(r"""(https?://[^\s<>"`]{0,2000}[^\s<>"`.,;:!?)\]'*_])""")

UserOf = Callable[[int], str]
"""A person's Slack id, or "" if they have none."""


def render(markdown: str, user_of: UserOf) -> list[dict[str, Any]]:
    """The `text` and `blocks` of one or more messages. Notifications and screen readers use the text."""
    if not (markdown := storable(markdown).strip("\n")).strip():
        return []
    if len(markdown) <= MAX_BLOCK_BYTES:
        page = _Page(user_of)
        for token in parse_blocks(markdown):
            page.add_block(token)
        text = "".join(page.plain).strip() or escaped(markdown)
        elements = page.parts or [{"type": "rich_text_section", "elements": [_text(markdown)]}]
        blocks = [{"type": "rich_text", "elements": elements}]
        size = len(json.dumps(blocks, ensure_ascii=False, separators=(",", ":")).encode())
        if len(text.encode()) <= MAX_TEXT_BYTES and size <= MAX_BLOCK_BYTES:
            return [{"text": text, "blocks": blocks}]
    return [message for half in halves(markdown) for message in render(half, user_of)]


class _Page:
    """Writes the rich text and the plain text side by side."""

    def __init__(self, user_of: UserOf) -> None:
        self.plain: list[str] = []
        self._user_of = user_of
        self.parts: list[Block] = []
        self._lists: list[Token] = []
        self._item: Token | None = None
        """A list item that has begun, and has no text yet."""
        self._quotes = 0
        self._is_heading = False

    def add_block(self, token: Token) -> None:
        match token.type:
            case "inline":
                self._add_paragraph(*self._inline(token.content, {"bold"} if self._is_heading else set()))
            case "fence" | "code_block":
                # Words after the fence that name no language may be a model's first line of code.
                info = token.info.strip()
                self._add_code(token.content if info.isalnum() or not info else f"{info}\n{token.content}")
            case "table":
                self._add_table(token.meta["rows"])
            case "hr":
                self._add_paragraph([_text("———")], "———")
            case "heading_open" | "heading_close":
                self._is_heading = token.nesting > 0
            case "blockquote_open" | "blockquote_close":
                self._quotes += token.nesting
            case "bullet_list_open" | "ordered_list_open":
                self._lists.append(token)
            case "bullet_list_close" | "ordered_list_close":
                self._lists.pop()
            case "list_item_open":
                self._item = token
            case "list_item_close" if self._item:  # An empty item, such as the whole answer "42."
                self._add_paragraph([_text(" ")], "")

    def _add_paragraph(self, elements: list[Block], plain: str) -> None:
        if not elements:
            return
        last, kind = self.parts[-1] if self.parts else {}, "rich_text_quote" if self._quotes else "rich_text_section"
        if self._item:
            self._add_item(self._item, {"type": "rich_text_section", "elements": elements}, plain)
            self._item = None
            return
        self.plain.append(f"\n\n{plain}")
        if self._lists and last.get("type") == "rich_text_list":
            last["elements"][-1]["elements"] += [_text("\n"), *elements]
        elif last.get("type") == kind:
            last["elements"] += [_text("\n\n"), *elements]
        else:
            self.parts.append({"type": kind, "elements": elements})

    def _add_item(self, item: Token, section: Block, plain: str) -> None:
        """Slack's lists do not nest. Each run of items is a list of its own, with an indent and a first number."""
        indent, last = min(len(self._lists) - 1, _MAX_INDENT), self.parts[-1] if self.parts else {}
        self.plain.append(f"\n{'    ' * indent}{f'{item.info}.' if item.info else '•'} {plain}")
        opening = self._lists[-1]
        earlier = opening.meta["items"] = opening.meta.get("items", -1) + 1
        if earlier and last.get("type") == "rich_text_list" and last["indent"] == indent:
            last["elements"].append(section)
            return
        run: Block = {"type": "rich_text_list", "style": "ordered" if item.info else "bullet", "indent": indent}
        if item.info and (offset := int(opening.attrs.get("start", 1)) - 1 + earlier) > 0:
            run["offset"] = offset
        self.parts.append(run | {"elements": [section]})

    def _add_code(self, code: str) -> None:
        if self._item:
            self._add_paragraph([_text(" ")], "")
        if code := code.rstrip("\n"):
            self.plain.append(f"\n\n{escaped(code)}")
            self.parts.append({"type": "rich_text_preformatted", "elements": [_text(code)]})

    def _add_table(self, rows: list[list[str]]) -> None:
        """As aligned columns in a code block, which a phone can scroll and a person can copy."""
        cells = [[_words(cell.replace("<br>", " ")) for cell in row] for row in (rows[0], *rows[2:])]
        widths = [max(len(row[n]) for row in cells if n < len(row)) for n in range(max(map(len, cells)))]
        lines = (
            " | ".join(cell.ljust(min(width, 40)) for cell, width in zip(row, widths, strict=False)) for row in cells
        )
        self._add_code("\n".join(line.rstrip() for line in lines))

    def _inline(self, source: str, styles: set[str]) -> tuple[list[Block], str]:
        elements: list[Block] = []
        plain, url, user = "", None, ""
        for token in parse_inline(source):
            if token.type == "link_open":
                url = str(token.attrs["href"])
                if mention := MENTION_URL.fullmatch(url):
                    url, user = None, self._user_of(int(mention["person"]))
                if user or url == "":  # No address: a call, such as handlers[0]()
                    elements.append({"type": "user", "user_id": user} if user else _text("["))
                    plain += f"<@{user}>" if user else "["
            elif token.type == "link_close":
                elements += [_text("]()")] if url == "" else []
                plain += "]()" if url == "" else f" ({escaped(url)})" if url else ""
                url, user = None, ""
            elif token.nesting:
                styles = styles | {_STYLES[token.tag]} if token.nesting > 0 else styles - {_STYLES[token.tag]}
            elif token.content and not user:
                is_code = token.type == "code_inline"
                elements += _runs(token.content, styles | {"code"} if is_code else styles, url)
                plain += escaped(f"`{token.content}`" if is_code else token.content)
        return elements, plain


def _runs(text: str, styles: set[str], url: str | None) -> list[Block]:
    """The elements for a stretch of text. Slack makes no link of an address in rich text, so that is done here."""
    style = {"style": dict.fromkeys(sorted(styles), True)} if styles else {}
    if url:
        return [{"type": "link", "url": url, "text": text} | style]
    pieces = [text] if "code" in styles else _BARE_URL.split(text)
    return [
        ({"type": "link", "url": piece} if index % 2 else _text(piece)) | style
        for index, piece in enumerate(pieces)
        if piece
    ]


def _words(source: str) -> str:
    """Inline Markdown without its marks, and with each link's address after its label."""
    words, url = "", ""
    for token in parse_inline(source):
        if token.type == "link_open":
            url = str(token.attrs["href"])
        words += f" ({url})" if token.type == "link_close" and url.startswith("http") else token.content
    return words


def _text(text: str) -> Block:
    return {"type": "text", "text": text}
