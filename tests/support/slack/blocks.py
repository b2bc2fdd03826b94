"""Block Kit: which blocks are valid, and what they say. It knows only the blocks that a chat bot needs."""

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match

MARKDOWN_LIMIT = 12_000  # for all of a message's markdown blocks together


def _string(longest=40_000):
    return {"type": "string", "minLength": 1, "maxLength": longest}


def _object(required, **optional):
    properties = required | optional
    return {"type": "object", "properties": properties, "required": [*required], "additionalProperties": False}


def _typed(**kinds):
    """One of these objects, as its `type` says."""
    cases = [
        {
            "if": {"properties": {"type": {"const": kind}}},
            "then": schema | {"properties": schema["properties"] | {"type": True}},
        }
        for kind, schema in kinds.items()
    ]
    return {"type": "object", "required": ["type"], "properties": {"type": {"enum": [*kinds]}}, "allOf": cases}


def _list(item, longest=10_000):
    return {"type": "array", "items": item, "minItems": 1, "maxItems": longest}


def _plain(longest):
    return _typed(plain_text=_object({"text": _string(longest)}, emoji=_FLAG))


def _text(longest):
    text = {"text": _string(longest)}
    return _typed(plain_text=_object(text, emoji=_FLAG), mrkdwn=_object(text, verbatim=_FLAG))


_FLAG, _ID, _COUNT = {"type": "boolean"}, _string(255), {"type": "integer", "minimum": 0}
_STYLE = _object({}, bold=_FLAG, italic=_FLAG, strike=_FLAG, code=_FLAG)
_BUTTON = _typed(
    button=_object(
        {"text": _plain(75)},
        action_id=_ID,
        value=_string(2000),
        url=_string(3000),
        style={"enum": ["primary", "danger"]},
        accessibility_label=_string(75),
    )
)
_INLINE = _list(
    _typed(
        text=_object({"text": _string()}, style=_STYLE),
        link=_object({"url": _string(3000)}, text=_string(), style=_STYLE, unsafe=_FLAG),
        user=_object({"user_id": _ID}, style=_STYLE),
        channel=_object({"channel_id": _ID}, style=_STYLE),
        emoji=_object({"name": _ID}, unicode=_ID),
        broadcast=_object({"range": {"enum": ["here", "channel", "everyone"]}}),
    )
)
_RUN = _object({"elements": _INLINE})
_RICH = _typed(
    rich_text_section=_RUN,
    rich_text_quote=_object({"elements": _INLINE}, border=_COUNT),
    rich_text_preformatted=_object({"elements": _INLINE}, border=_COUNT, language=_ID),
    rich_text_list=_object(
        {"elements": _list(_typed(rich_text_section=_RUN)), "style": {"enum": ["bullet", "ordered"]}},
        indent=_COUNT | {"maximum": 8},
        offset=_COUNT,
        border=_COUNT,
    ),
)
_SECTION = _object({}, text=_text(3000), fields=_list(_text(2000), 10), accessory=_BUTTON, expand=_FLAG, block_id=_ID)
_BLOCKS = Draft202012Validator(
    _list(
        _typed(
            markdown=_object({"text": {"type": "string", "minLength": 1}}, block_id=_ID),
            section=_SECTION | {"anyOf": [{"required": ["text"]}, {"required": ["fields"]}]},
            rich_text=_object({"elements": _list(_RICH)}, block_id=_ID),
            actions=_object({"elements": _list(_BUTTON, 25)}, block_id=_ID),
            context=_object({"elements": _list(_text(3000), 10)}, block_id=_ID),
            header=_object({"text": _plain(150)}, block_id=_ID),
            divider=_object({}, block_id=_ID),
        ),
        50,
    )
)


def problem(blocks):
    """Why Slack would call these blocks invalid, if it would."""
    if error := best_match(_BLOCKS.iter_errors(blocks)):
        return f"{error.message[-200:]} [json-pointer:/blocks/{'/'.join(map(str, error.absolute_path))}]"
    block_ids = [block["block_id"] for block in blocks if "block_id" in block]
    action_ids = [(each["block_id"], each["action_id"]) for each in buttons(blocks)]
    if len(set(block_ids)) < len(block_ids) or len(set(action_ids)) < len(action_ids):
        return "a block_id or action_id already exists"
    return None


def are_too_long(blocks):
    return sum(len(block["text"]) for block in blocks if block["type"] == "markdown") > MARKDOWN_LIMIT


def buttons(blocks):
    for number, block in enumerate(blocks):
        elements = block["elements"] if block["type"] == "actions" else filter(None, [block.get("accessory")])
        for position, button in enumerate(elements):
            yield {"action_id": f"a{position}", "block_id": block.get("block_id", f"b{number}")} | button


def escape(text):
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def unescape(text):
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def words(blocks):
    return "\n".join(_words(block) for block in blocks if block["type"] not in ("actions", "divider"))


def _words(node):
    match node["type"]:
        case "markdown" | "mrkdwn":
            return unescape(node["text"])
        case "text" | "plain_text":
            return node["text"]
        case "link":
            return node.get("text", node["url"])
        case "user" | "channel" | "broadcast":
            return _reference(node)
        case "emoji":
            return f":{node['name']}:"
        case "rich_text_list":
            return "\n".join(f"• {_words(item)}" for item in node["elements"])
        case "rich_text_section" | "rich_text_quote" | "rich_text_preformatted":
            return "".join(map(_words, node["elements"]))
    return "\n".join(map(_words, _children(node)))


def markup(nodes):
    """The parts in which Slack reads `<@U123>` and `<!channel>`."""
    for node in nodes:
        if node["type"] in ("markdown", "mrkdwn"):
            yield node["text"]
        elif node["type"] in ("user", "broadcast"):
            yield _reference(node)
        else:
            yield from markup(_children(node))


def as_stored(blocks):
    """Slack gives each block an id, and never hands a markdown block back: it becomes rich text."""
    return [
        {"block_id": f"b{number}"} | (rich_text([_run(block)]) if block["type"] == "markdown" else block)
        for number, block in enumerate(blocks)
    ]


def rich_text(elements):
    return {"type": "rich_text", "elements": [{"type": "rich_text_section", "elements": elements}]}


def _run(block):
    return {"type": "text", "text": _words(block)}


def _children(node):
    text = [node["text"]] if isinstance(node.get("text"), dict) else []
    return [*text, *node.get("fields", ()), *node.get("elements", ())]


def _reference(node):
    sign, key = {"user": ("@", "user_id"), "channel": ("#", "channel_id"), "broadcast": ("!", "range")}[node["type"]]
    return f"<{sign}{node[key]}>"
