"""What the simulator takes and refuses. `reference.py` checks this table against Slack's published reference."""

from dataclasses import dataclass

# Which scope a conversation needs depends on its kind: `*:read` stands for one of these and `:read`.
SCOPE_PREFIXES = {"channel": "channels", "group": "groups", "im": "im", "mpim": "mpim"}
SCOPES = frozenset(
    {"chat:write", "commands", "users:read", "im:write", "mpim:write", "files:read", "files:write"}
    | {"reactions:read", "reactions:write", "app_mentions:read"}
    | {f"{prefix}:{right}" for prefix in SCOPE_PREFIXES.values() for right in ("read", "history")}
)
# Each subscription, and the scope without which its events do not come.
EVENTS = {
    **{f"message.{prefix}": f"{prefix}:history" for prefix in SCOPE_PREFIXES.values()},
    "app_mention": "app_mentions:read",
    "member_joined_channel": "*:read",
    "member_left_channel": "*:read",
    "channel_left": "channels:read",
    "group_left": "groups:read",
    "channel_shared": "*:read",
    "channel_unshared": "*:read",
    "reaction_added": "reactions:read",
    "reaction_removed": "reactions:read",
    "user_change": "users:read",
    "team_join": "users:read",
    "file_deleted": "files:read",
}
COMMON_ERRORS = frozenset(
    {"not_authed", "invalid_auth", "token_revoked", "not_allowed_token_type", "missing_scope", "ratelimited"}
    | {"invalid_arg_name", "invalid_arguments", "invalid_form_data", "unknown_method"}
)


@dataclass(frozen=True)
class Method:
    """Names are separated by spaces."""

    scope: str = ""
    required: str = ""
    optional: str = ""
    errors: str = ""
    per_minute: int = 50
    takes_json: bool = True


_CONTENT = "text blocks markdown_text"
_BAD_CONTENT = "no_text invalid_blocks invalid_blocks_format markdown_text_conflict"
_RANGE = "cursor limit oldest latest inclusive include_all_metadata"
_BAD_RANGE = "channel_not_found invalid_cursor invalid_ts_oldest invalid_ts_latest"
_BAD_ITEM = "channel_not_found message_not_found bad_timestamp"

METHODS = {
    "auth.test": Method(per_minute=500),
    "apps.connections.open": Method(),
    "chat.postMessage": Method(
        "chat:write",
        "channel",
        f"{_CONTENT} thread_ts reply_broadcast unfurl_links unfurl_media mrkdwn parse link_names metadata",
        f"{_BAD_CONTENT} msg_blocks_too_long channel_not_found not_in_channel is_archived cannot_reply_to_message "
        "invalid_metadata_format",
        per_minute=60,
    ),
    "chat.update": Method(
        "chat:write",
        "channel ts",
        f"{_CONTENT} parse link_names metadata",
        f"{_BAD_CONTENT} msg_too_long channel_not_found message_not_found cant_update_message is_inactive "
        "invalid_metadata_format",
    ),
    "chat.delete": Method("chat:write", "channel ts", "", "channel_not_found message_not_found cant_delete_message"),
    "chat.postEphemeral": Method(
        "chat:write",
        "channel user",
        f"{_CONTENT} thread_ts parse link_names",
        f"{_BAD_CONTENT} msg_too_long channel_not_found not_in_channel user_not_in_channel is_archived",
        per_minute=100,
    ),
    "chat.getPermalink": Method("", "channel message_ts", "", "channel_not_found message_not_found", 500, False),
    "conversations.info": Method(
        "*:read", "channel", "include_locale include_num_members", "channel_not_found", takes_json=False
    ),
    "conversations.members": Method(
        "*:read", "channel", "cursor limit", "channel_not_found invalid_cursor invalid_limit", 100, False
    ),
    "conversations.open": Method(
        "*:write", "", "users return_im", "users_list_not_supplied user_not_found user_disabled too_many_users"
    ),
    "conversations.history": Method("*:history", "channel", _RANGE, f"{_BAD_RANGE} not_in_channel"),
    "conversations.replies": Method("*:history", "channel ts", _RANGE, f"{_BAD_RANGE} thread_not_found", 50, False),
    "users.info": Method("users:read", "user", "include_locale", "user_not_found", 100, False),
    "users.list": Method("users:read", "", "cursor limit include_locale", "invalid_cursor", 20, False),
    "users.conversations": Method(
        "*:read",
        "",
        "cursor limit types user exclude_archived",
        "invalid_cursor invalid_limit invalid_types",
        50,
        False,
    ),
    "reactions.add": Method(
        "reactions:write", "channel name timestamp", "", f"{_BAD_ITEM} invalid_name already_reacted is_archived"
    ),
    "reactions.remove": Method(
        "reactions:write", "name", "channel timestamp", f"{_BAD_ITEM} no_item_specified invalid_name no_reaction", 20
    ),
    "reactions.get": Method(
        "reactions:read", "", "channel timestamp full", f"{_BAD_ITEM} no_item_specified", 50, False
    ),
    "files.info": Method("files:read", "file", "", "file_not_found file_deleted", 100, False),
    "files.getUploadURLExternal": Method(
        "files:write", "filename length", "alt_txt snippet_type", "missing_argument alt_txt_too_large", 100, False
    ),
    "files.completeUploadExternal": Method(
        "files:write",
        "files",
        "channel_id thread_ts initial_comment blocks",
        "file_not_found channel_not_found not_in_channel invalid_blocks posting_to_channel_denied",
        per_minute=100,
    ),
}

# Slack's short names for a selection of emoji. The simulator refuses every other name.
_EMOJI = """
👍 +1 thumbsup|👎 -1 thumbsdown|❤ heart|🔥 fire|🥰 smiling_face_with_3_hearts|👏 clap|😁 grin|🤔 thinking_face
🤯 exploding_head|😱 scream|😢 cry|🎉 tada|🤩 star-struck|🙏 pray|👌 ok_hand|🕊 dove_of_peace|🥱 yawning_face
😍 heart_eyes|🐳 whale|💯 100|🤣 rolling_on_the_floor_laughing|⚡ zap|🏆 trophy|💔 broken_heart|😐 neutral_face
🤨 face_with_raised_eyebrow|🍾 champagne|😴 sleeping|😭 sob|🤓 nerd_face|👻 ghost|👀 eyes|🙈 see_no_evil|😇 innocent
😨 fearful|🤝 handshake|✍ writing_hand|🤗 hugging_face|🫡 saluting_face|🆒 cool|🦄 unicorn_face|😎 sunglasses
🤷 shrug|😡 rage|✅ white_check_mark|✔ heavy_check_mark|❌ x|⚠ warning|⏳ hourglass_flowing_sand|⌛ hourglass
🚀 rocket|👋 wave|😂 joy|😄 smile|😀 grinning|🙂 slightly_smiling_face|😊 blush|😅 sweat_smile|🙌 raised_hands
💪 muscle|⭐ star|✨ sparkles|💡 bulb|📝 memo|📌 pushpin|❓ question|🐛 bug|☕ coffee|🤖 robot_face|🥳 partying_face
"""
EMOJI = {
    name: emoji
    for entry in _EMOJI.strip().replace("\n", "|").split("|")
    for emoji, *names in [entry.split()]
    for name in names
}
