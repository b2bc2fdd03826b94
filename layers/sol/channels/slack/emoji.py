"""Slack's names for emoji, since a reaction is given by name."""

import unicodedata

FALLBACK = "eyes"
_NAMES = {
    "👍": "+1",
    "👎": "-1",
    "✅": "white_check_mark",
    "❌": "x",
    "❤": "heart",
    "🎉": "tada",
    "🙏": "pray",
    "👏": "clap",
    "🙌": "raised_hands",
    "👌": "ok_hand",
    "👋": "wave",
    "💪": "muscle",
    "💯": "100",
    "💡": "bulb",
    "😂": "joy",
    "😄": "smile",
    "😁": "grin",
    "😊": "blush",
    "😢": "cry",
    "😴": "sleeping",
    "😮": "open_mouth",
    "🥳": "partying_face",
    "⚠": "warning",
    "⚡": "zap",
    "⭐": "star",
    "☕": "coffee",
    "🎂": "birthday",
    "🚨": "rotating_light",
}
"""The usual reactions whose name is not Unicode's."""


def emoji_name(emoji: str) -> str:
    """Slack may not know the result. A skin tone or any further emoji is dropped."""
    first = emoji.strip()[:1]
    if not first or unicodedata.category(first) != "So":
        return FALLBACK
    return _NAMES.get(first) or unicodedata.name(first, FALLBACK).lower().replace(" ", "_")
