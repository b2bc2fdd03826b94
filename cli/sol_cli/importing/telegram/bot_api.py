"""Puts what an exported message says into the Bot API's shape, so that the reader of live messages can read it."""

import json
from typing import Any

from sol.channels.wire import Unusable, Wire

Json = dict[str, Any]

_FILE_FIELDS = {
    "animation": "animation",
    "audio_file": "audio",
    "sticker": "sticker",
    "video_file": "video",
    "video_message": "video_note",
    "voice_message": "voice",
}
"""The Bot API's field for each `media_type`."""
_RICH_TYPES = {"quote": "blockquote", "mention_name": "text_mention"}
_RICH_FIELDS = {
    "href": "url",
    "email": "email_address",
    "phone": "phone_number",
    "source": "expression",
    "formula": "expression",
    "geo": "location",
    "articles": "blocks",
    "author": "credit",
    "title": "summary",
}
"""The Bot API's name for each field of a rich message that an export names differently."""


def to_bot_api(entry: Wire) -> Wire:
    buttons = [[_button(Wire(each)) for each in row] for row in entry.values("inline_bot_buttons") if type(row) is list]
    rich_message = _rich(entry["rich_message"].raw)
    return Wire(
        _text(entry) | _media(entry) | {"rich_message": rich_message, "reply_markup": {"inline_keyboard": buttons}}
    )


def _text(entry: Wire) -> Json:
    """An export cuts a text into strings and styled pieces, where the Bot API lists entities beside it."""
    pieces = _pieces(entry.raw.get("text") or entry.raw.get("text_entities"))
    entities, offset = [], 0
    for piece in pieces:
        length = len(piece["text"].encode("utf-16-le", "surrogatepass")) // 2
        if piece.get("type") in ("strikethrough", "blockquote"):
            entities.append({"type": piece["type"], "offset": offset, "length": length})
        offset += length
    for styled in entry.each("text") + entry.each("text_entities"):
        if styled.text("type") == "text_link":
            entities.append({"type": "text_link", "url": styled.raw.get("href")})
    return {"text": "".join(piece["text"] for piece in pieces), "entities": entities}


def _pieces(written: Any) -> list[Json]:
    if not isinstance(written, list):
        written = [written] if written else []
    pieces = [piece if isinstance(piece, dict) else {"text": piece} for piece in written]
    if not all(isinstance(piece.get("text"), str) for piece in pieces):
        raise Unusable("has something other than words as its text")
    return pieces


def _words(holder: Wire, name: str) -> str:
    """A field that is a string, or a list of pieces as a message's text is."""
    pieces = holder.values(name) or [holder.raw.get(name)]
    return "".join(piece if isinstance(piece, str) else Wire(piece).text("text", 1024) for piece in pieces)


def _button(button: Wire) -> Json:
    return {"text": button.raw.get("text"), "url": button.raw.get("data") if button.text("type") == "url" else None}


def _media(entry: Wire) -> Json:
    fields = {name: value for name, value in entry.raw.items() if value is not None}
    file = {name: fields.get(name) for name in ("file_name", "title", "performer")}
    if field := _FILE_FIELDS.get(entry.text("media_type")):
        return {field: file | {"emoji": fields.get("sticker_emoji")}}
    if "photo" in fields:
        return {"photo": {}}
    if "file" in fields:
        return {"document": file}
    if "contact_information" in fields:
        return {"contact": fields["contact_information"]}
    if "game_title" in fields:
        return {"game": {"title": fields["game_title"], "description": fields.get("game_description")}}
    if "place_name" in fields:
        place = {"title": fields["place_name"], "address": fields.get("address")}
        return {"venue": place | {"location": fields.get("location_information")}}
    if "location_information" in fields:
        live = (
            {"live_period": fields["live_location_period_seconds"]} if "live_location_period_seconds" in fields else {}
        )
        return {"location": entry["location_information"].raw | live}
    if "paid_stars_amount" in fields:
        return {"paid_media": {}}
    if "poll" in fields:
        return {"poll": _poll(entry["poll"])}
    if "todo_list" in fields:
        tasks = [{"text": _words(task, "text")} for task in entry["todo_list"].each("answers")]
        return {"checklist": {"title": _words(entry["todo_list"], "title"), "tasks": tasks}}
    if "invoice_information" in fields:
        return {"invoice": _invoice(fields["invoice_information"])}
    if "giveaway_information" in fields:
        return {"giveaway": _giveaway(entry["giveaway_information"])}
    if "giveaway_results" in fields:
        return {"giveaway_winners": _giveaway(entry["giveaway_results"])}
    return {}


def _poll(poll: Wire) -> Json:
    options = [{"text": _words(each, "text"), "voter_count": each.number("voters")} for each in poll.each("answers")]
    return {"question": _words(poll, "question"), "options": options, "is_closed": poll.flag("closed")}


def _invoice(written: Any) -> Json:
    # Telegram Desktop writes this object as JSON inside a string.
    try:
        invoice = Wire(json.loads(written) if isinstance(written, str) else written)
    except (ValueError, RecursionError):
        return {"description": written}
    return invoice.raw | {"total_amount": invoice.number("amount")}


def _giveaway(giveaway: Wire) -> Json:
    return {
        "prize_description": giveaway.text("additional_prize"),
        "prize_star_count": giveaway.number("stars"),
        "premium_subscription_month_count": giveaway.number("months"),
        "winner_count": giveaway.number("quantity") or giveaway.number("winners_count"),
    }


def _rich(node: Any) -> Any:
    """Translate a rich message. Its words keep their order, so it has the same fingerprint as it had live."""
    if isinstance(node, list):
        return [_rich(child) for child in node]
    if not isinstance(node, dict):
        return node
    written, kind = Wire(node), Wire(node).text("type")
    fields = {_RICH_FIELDS.get(name, name): _rich(value) for name, value in node.items()}
    fields["type"] = _RICH_TYPES.get(kind, kind)
    if written.text("task_state") in ("checked", "unchecked"):
        fields |= {"has_checkbox": True, "is_checked": node["task_state"] == "checked"}
    match kind:
        case "code" if "language" in node:
            fields["type"] = "pre"
        case "custom_emoji" if "text" in node:
            fields["alternative_text"] = fields.pop("text")
        case "formatted_date" if written.text("date_unixtime").isdecimal():
            fields["unix_time"] = int(written.text("date_unixtime"))
        case "quote":
            fields["credit"] = fields.pop("caption", None)
        case "table" if "rows" in node:
            fields["caption"] = fields.pop("summary", None)
            fields["cells"] = [row.values("cells") for row in Wire(fields).each("rows")]
        case "list" if written.text("kind") == "ordered":
            _number_items(Wire(fields))
        case "collage" | "slideshow" if "items" in node:
            fields["blocks"] = fields.pop("items")
        case "cover":
            fields["blocks"] = [fields.pop("block", None)]
        case "photo":
            fields["photo"] = {}
        case "video" | "audio" | "document" | "file":
            fields.update(_media(written) or {"document" if kind == "file" else kind: node})
    if "description" in fields:  # of a related article
        fields.setdefault("text", fields["description"])
    return fields


def _number_items(ordered: Wire) -> None:
    items = ordered.each("items")
    step = -1 if ordered.flag("reversed") else 1
    first = ordered.number("start") or (len(items) if ordered.flag("reversed") else 1)
    for index, item in enumerate(items):
        item.raw["label"] = f"{item.text('num').rstrip('.') or item.number('value') or first + step * index}."
