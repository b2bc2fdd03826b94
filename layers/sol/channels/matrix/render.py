"""Turns a model's Markdown into Matrix messages: plain text, with HTML that holds none of the model's own tags."""

import json
from collections.abc import Callable
from html import escape
from typing import Any
from urllib.parse import quote

from markdown_it.token import Token

from sol.channels.markdown import MENTION_URL, halves, parse_blocks, parse_inline
from sol.channels.wire import storable

MAX_BYTES = 40_000
"""Of a message's JSON. Encryption adds a third, and an event may have 65,536."""
_TAGS = {"s": "del"}

UserOf = Callable[[int], str]
"""A person's Matrix id, or "" if they have none."""


def permalink(*ids: str) -> str:
    return "https://matrix.to/#/" + "/".join(quote(each, safe="!:@$") for each in ids)


AUTOMATED = "org.matrix.msc1767.automated"
"""Marks a message as a bot's (MSC3955). `m.notice` would do that too, but clients do not notify of notices."""


def render(markdown: str, user_of: UserOf) -> list[dict[str, Any]]:
    """The contents of one or more `m.room.message` events. Only a mention's link pings anyone."""
    if not (markdown := storable(markdown).strip("\n")).strip():
        return []
    if len(markdown) <= MAX_BYTES:
        page = _Page(user_of)
        for token in parse_blocks(markdown):
            page.add_block(token)
        content = {"msgtype": "m.text", "body": "".join(page.plain).strip() or markdown}
        content |= {"format": "org.matrix.custom.html", "formatted_body": "".join(page.html)}
        message = content | {"m.mentions": {"user_ids": sorted(page.mentioned)}}
        if len(json.dumps(message, ensure_ascii=False).encode()) <= MAX_BYTES:
            return [message]
    return [message for half in halves(markdown) for message in render(half, user_of)]


class _Page:
    """Writes the plain text and the HTML side by side."""

    def __init__(self, user_of: UserOf) -> None:
        self.plain: list[str] = []
        self.html: list[str] = []
        self.mentioned: set[str] = set()
        self._user_of = user_of
        self._list_depth = 0

    def add_block(self, token: Token) -> None:
        match token.type:
            case "inline":
                self._add_inline(token.content)
            case "fence" | "code_block":
                language = token.info.strip()
                named = f' class="language-{escape(language)}"' if language.isalnum() else ""
                code = token.content if named or not language else f"{language}\n{token.content}"
                self._write(f"{code}\n", f"<pre><code{named}>{escape(code)}</code></pre>")
            case "table":
                self._add_table(token.meta["rows"])
            case "hr":
                self._write("———\n\n", "<hr>")
            case "list_item_open":
                self._write("  " * self._list_depth + (f"{token.info}. " if token.info else "• "), "<li>")
                self._list_depth += 1
            case "list_item_close":
                self._write("", "</li>")
                self._list_depth -= 1
            case "ordered_list_open":
                self._write("", f'<ol start="{int(token.attrs.get("start", 1))}">')
            case "paragraph_close" | "heading_close":
                self._write("\n" if token.hidden else "\n\n", _tag(token))
            case "bullet_list_close" | "ordered_list_close":
                self._write("" if self._list_depth else "\n", _tag(token))
            case _:
                self._write("", _tag(token))

    def _add_table(self, rows: list[list[str]]) -> None:
        self._write("", "<table>")
        for index, row in enumerate([rows[0], *rows[2:]]):
            cell_tag = "td" if index else "th"
            self._write("", "<tr>")
            for column, cell in enumerate(row):
                self._write(" | " if column else "", f"<{cell_tag}>")
                self._add_inline(cell.replace("<br>", " "))
                self._write("", f"</{cell_tag}>")
            self._write("\n", "</tr>")
        self._write("\n", "</table>")

    def _add_inline(self, source: str) -> None:
        link_end = ("", "")
        for token in parse_inline(source):
            if token.type == "link_open":
                link_end = self._open_link(str(token.attrs["href"]))
            elif token.type == "link_close":
                self._write(*link_end)
            elif token.type == "code_inline":
                self._write(f"`{token.content}`", f"<code>{escape(token.content)}</code>")
            elif token.nesting:
                self._write("", _tag(token))
            else:
                self._write(token.content, escape(token.content).replace("\n", "<br>"))

    def _open_link(self, url: str) -> tuple[str, str]:
        """Returns the plain text and the HTML that close it."""
        if not url:  # a call, such as handlers[0]()
            self._write("[", "[")
            return "]()", "]()"
        if not (mention := MENTION_URL.fullmatch(url)):
            self._write("", f'<a href="{escape(url)}">')
            return f" ({url})", "</a>"
        if not (user := self._user_of(int(mention["person"]))).startswith("@"):
            return "", ""
        self.mentioned.add(user)
        self._write("", f'<a href="{escape(permalink(user))}">')
        return "", "</a>"

    def _write(self, plain: str, html: str) -> None:
        self.plain.append(plain)
        self.html.append(html)


def _tag(token: Token) -> str:
    return "" if token.hidden else f"<{'/' if token.nesting < 0 else ''}{_TAGS.get(token.tag, token.tag)}>"
