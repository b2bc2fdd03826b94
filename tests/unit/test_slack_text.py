"""Text from Slack and to Slack."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sol.channels.slack.messages import plain_text
from sol.channels.slack.render import MAX_TEXT_BYTES, render
from tests.support.slack import blocks


def rendered(markdown):
    return render(markdown, {7: "U0BEN"}.get)


def elements(markdown):
    [message] = rendered(markdown)
    return message["blocks"][0]["elements"]


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("<@U1> and <@U2|bo> and <@U3>", "@A<b> & c and @bo and @U3"),
        ("<!here> <!subteam^S1|@ops> <!date^1^{date}|1 March>", "@here @ops 1 March"),
        ("<https://a.example/?x=1&amp;y=2|the page>", "the page (https://a.example/?x=1&y=2)"),
        ("<http://a.example|a.example> <mailto:a@b.example|a@b.example>", "a.example a@b.example"),
        ("&lt;@U1&gt; &amp;lt; <https://a.example>", "<@U1> &lt; https://a.example"),
    ],
)
def test_markup_reads_as_people_see_it(markup, text):
    assert plain_text(markup, lambda user: "A<b> & c" if user == "U1" else "") == text


def test_styles_links_and_mentions_are_elements():
    [section] = elements("**a *b*** `<c>` [d](https://d.example/) https://e.example/x. [Ben](tg://user?id=7)")
    assert [each for each in section["elements"] if each.get("text") != " "] == [
        {"type": "text", "text": "a ", "style": {"bold": True}},
        {"type": "text", "text": "b", "style": {"bold": True, "italic": True}},
        {"type": "text", "text": "<c>", "style": {"code": True}},
        {"type": "link", "url": "https://d.example/", "text": "d"},
        {"type": "link", "url": "https://e.example/x"},
        {"type": "text", "text": ". "},
        {"type": "user", "user_id": "U0BEN"},
    ]


def test_a_numbered_list_keeps_its_numbers_around_a_nested_one():
    runs = elements("3. a\n4. b\n   - c\n5. d")
    assert [(each["style"], each["indent"], each.get("offset"), len(each["elements"])) for each in runs] == [
        ("ordered", 0, 2, 2),
        ("bullet", 1, None, 1),
        ("ordered", 0, 4, 1),
    ]


def test_a_table_is_aligned_and_keeps_its_links():
    [code] = elements("| who | n |\n|---|---|\n| **Ada** L | [1](https://a.example/) | extra |")
    assert code["elements"][0]["text"] == "who   | n\nAda L | 1 (https://a.example/) | extra"


_MARKS = [
    "**",
    "*",
    "`",
    "```\n",
    "\n",
    "\n\n",
    "- ",
    "1. ",
    "> ",
    "# ",
    "|",
    "|-|\n",
    "[",
    "]()",
    "](https://a.example/)",
]
_HOSTILE = ["<!channel>", "<@U1>", "&", " ", "  ", "https://b.example/x", "é" * 900, "~~"]


@settings(max_examples=150)
@given(st.lists(st.sampled_from([*_MARKS, *_HOSTILE, " word "]), max_size=30).map("".join))
def test_any_markdown_gives_messages_that_slack_takes_with_all_their_words_and_no_ping(markdown):
    messages = rendered(markdown)
    for each in messages:
        assert not blocks.problem(each["blocks"])
        assert not blocks.are_too_long(each["blocks"])
        assert 0 < len(each["text"].encode()) <= MAX_TEXT_BYTES
        assert "<" not in each["text"]
        assert "<" not in "".join(blocks.markup(each["blocks"]))
    shown = "".join(blocks.words(each["blocks"]) for each in messages)
    assert shown.count("word") == markdown.count("word")
