"""The Markdown that Sol reads: CommonMark, except where that would swallow what a model meant literally."""

from collections.abc import Iterator

import regex
from markdown_it import MarkdownIt, rules_block, rules_inline
from markdown_it.rules_block import StateBlock
from markdown_it.rules_block.table import escapedSplit, getLine
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

_MAX_DEPTH = 16  # under the parser's own limit of 20, past which it drops text
_MAX_URL_LENGTH = 2048
_WEB_URL = regex.compile(r"(?ai)https?://(?:[a-z0-9_-]+\.)+[a-z0-9-]+(?::(?P<port>[0-9]{1,5}))?(?:[/?#][!-~]*)?")
MENTION_URL = regex.compile(r"tg://user\?id=(?P<person>[1-9][0-9]{0,17})")
"""A link to this address mentions a person, on every channel. Each channel renders it in its own way."""

# Scripts written without spaces are left out: there, emphasis has to touch its neighbours.
_LETTER = r"[[\p{L}\p{N}]--[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{Hangul}\p{Thai}]]"
# Arithmetic, globs, paths and patterns. The exception after a slash is for **this**/**that**.
_CANNOT_OPEN = regex.compile(rf"(?V1)(?<={_LETTER}|[.)\]\\=])|(?<=/)(?!\*\*\w)|\*+/|__")
_CANNOT_CLOSE = regex.compile(rf"(?V1)(?<=/)|[*_~]{{1,6}}{_LETTER}|__")  # bounded, to stay linear
# CommonMark wants a space between a word and a marker that touches punctuation. These scripts have none to give.
_UNSPACED = r"[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{Hangul}\p{Thai}]"
_WIDE = r"[\p{ea=W}\p{ea=F}]"
_ENDING = r"[[\p{P}\p{S}]--[\p{Ps}\p{Pi}*_~/]]"
_STARTING = r"[[\p{P}\p{S}]--[\p{Pe}\p{Pf}*_~/，。、；：！？]]"
_RUN = r"(?:\*{1,3}|~~)"
_DOUBLE = r"(?:\*{2,3}|~~)"  # A single star beside ASCII punctuation is more likely a product or a glob.
_ALSO_OPENS = regex.compile(
    rf"(?V1)(?<=[\p{{L}}\p{{N}}]){_RUN}[{_STARTING}&&{_WIDE}]|(?<={_UNSPACED}){_DOUBLE}{_STARTING}"
)
_ALSO_CLOSES = regex.compile(
    rf"(?V1)(?<=[{_ENDING}&&{_WIDE}]){_RUN}[\p{{L}}\p{{N}}]|(?<={_ENDING}){_DOUBLE}{_UNSPACED}"
)
# One backslash that hides no marker shows that the text holds a path, a pattern or TeX.
_LITERAL_BACKSLASH = regex.compile(r"[A-Za-z]:\\|\\(?![*`]|_(?!\())")
_LONG_BACKTICKS = regex.compile(r"`{3,}")
_QUOTE_MARKER = regex.compile(r">(?:\s|$)")


def parse_blocks(markdown: str) -> list[Token]:
    """A table is one token, with `rows` of cells in its meta. Inline content is left for `parse_inline`."""
    return _PARSER.parse(markdown)


def parse_inline(source: str) -> list[Token]:
    return _PARSER.inline.parse(source, _PARSER, {"escapes": not _LITERAL_BACKSLASH.search(source)}, [])


def halves(markdown: str) -> Iterator[str]:
    """Cut near the middle, at the strongest break there is. A code block that is cut is closed and opened again."""
    low, high = len(markdown) // 4, 3 * len(markdown) // 4
    breaks = (markdown.rfind(mark, low, high) for mark in ("\n\n", "\n", " "))
    cut = next((each for each in breaks if each > 0), len(markdown) // 2)
    line = markdown.count("\n", 0, cut)
    fences = (each for each in parse_blocks(markdown) if each.type == "fence" and each.map and not each.level)
    fence = next((each for each in fences if each.map and each.map[0] < line < each.map[1] - 1), None)
    # A marker longer than this would keep the halves from shrinking.
    marker = fence.markup if fence and len(fence.markup) < 20 else ""
    yield f"{markdown[:cut]}\n{marker}"
    yield (f"{marker}{fence.info[:32]}\n" if fence and marker else "") + markdown[cut:].lstrip("\n")


def _too_deep(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    return state.level >= _MAX_DEPTH and rules_block.paragraph(state, start, end, silent)


def _quote(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Each line needs its own marker and a space, so `>= 5` and `>>> x` are text."""

    def marked(line: int) -> bool:
        return bool(_QUOTE_MARKER.match(state.src, state.bMarks[line] + state.tShift[line]))

    if not marked(start) or state.is_code_block(start):
        return False
    if silent:
        return True
    stop = start + 1
    while stop < end and state.sCount[stop] >= state.blkIndent and marked(stop):
        stop += 1
    line_max, state.lineMax = state.lineMax, stop
    found = rules_block.blockquote(state, start, stop, silent)
    state.lineMax = line_max
    return found


def _table(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Rows keep the cells that their header has no column for."""
    if not rules_block.table(state, start, end, True):
        return False
    if silent:
        return True
    stop = start + 2
    while stop < end and state.sCount[stop] >= state.blkIndent and "|" in getLine(state, stop):
        stop += 1
    token = state.push("table", "table", 0)
    token.map = [start, stop]
    token.meta["rows"] = [_cells(getLine(state, line)) for line in range(start, stop)]
    state.line = stop
    return True


def _cells(line: str) -> list[str]:
    cells = [cell.strip() for cell in escapedSplit(line.strip().removeprefix("|"))]
    return cells if cells[-1] else cells[:-1]


def _emphasis(state: StateInline, silent: bool) -> bool:
    position, known = state.pos, len(state.delimiters)
    if not (rules_inline.emphasis.tokenize(state, silent) or rules_inline.strikethrough.tokenize(state, silent)):
        return False
    may_open, may_close = not _CANNOT_OPEN.match(state.src, position), not _CANNOT_CLOSE.match(state.src, position)
    opens, closes = bool(_ALSO_OPENS.match(state.src, position)), bool(_ALSO_CLOSES.match(state.src, position))
    for delimiter in state.delimiters[known:]:
        delimiter.open = opens or (delimiter.open and may_open)
        delimiter.close = closes or (delimiter.close and may_close)
    return True


def _escape(state: StateInline, silent: bool) -> bool:
    return state.env["escapes"] and rules_inline.escape(state, silent)


def _code(state: StateInline, silent: bool) -> bool:
    """Three backticks within a line are being talked about."""
    run = _LONG_BACKTICKS.match(state.src, state.pos, state.posMax)
    if not run:
        return rules_inline.backtick(state, silent)
    if not silent:
        state.push("text", "", 0).content = run[0]
    state.pos = run.end()
    return True


def _image(state: StateInline, silent: bool) -> bool:
    """An image becomes a link to it. After a word, the `!` belongs to the sentence."""
    position = state.pos
    if not state.src.startswith("![", position, state.posMax) or state.src[position - 1 : position].isalnum():
        return False
    state.pos += 1
    if rules_inline.link(state, silent):
        return True
    state.pos = position
    return False


class _Parser(MarkdownIt):
    def __init__(self) -> None:
        super().__init__("commonmark")
        self.enable(["table", "strikethrough"])
        self.disable(["html_block", "html_inline", "autolink", "entity", "reference", "lheading", "newline"])
        self.core.ruler.enableOnly(["normalize", "block"])
        self.block.ruler.before("table", "too_deep", _too_deep)
        self.block.ruler.at("table", _table, {"alt": ["paragraph"]})
        self.block.ruler.at("blockquote", _quote, {"alt": ["paragraph", "blockquote", "list"]})
        self.inline.ruler.disable("strikethrough")  # `_emphasis` reads its markers
        self.inline.ruler.at("emphasis", _emphasis)
        self.inline.ruler.at("escape", _escape)
        self.inline.ruler.at("backticks", _code)
        self.inline.ruler.at("image", _image)

    def normalizeLink(self, url: str) -> str:
        return super().normalizeLink(url) if len(url) <= _MAX_URL_LENGTH else ""

    def validateLink(self, url: str) -> bool:
        """A link that a chat service might refuse stays as it was written."""
        match = _WEB_URL.fullmatch(url)
        return bool(MENTION_URL.fullmatch(url)) or bool(match and 0 < int(match["port"] or 80) < 2**16)


_PARSER = _Parser()
