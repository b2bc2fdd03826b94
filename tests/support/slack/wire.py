"""People, conversations, files and messages as Slack's JSON."""

import mimetypes
from urllib.parse import quote
from uuid import NAMESPACE_OID, uuid5

from tests.support.slack import blocks
from tests.support.slack.model import OTHER_TEAM, TEAM


def present(**fields):
    return {name: value for name, value in fields.items() if value}


def team_of(person):
    return OTHER_TEAM if person.kind == "outsider" else TEAM


def user(workspace, person, viewer):
    """An outsider is a stranger only to an app that shares no channel with them. Otherwise only `team_id` tells."""
    profile = {"real_name": person.name, "display_name": "", "team": team_of(person)}
    if app := workspace.app_of(person.id):
        profile |= {"bot_id": app.bot_id, "api_app_id": app.id}
    fields = {"id": person.id, "team_id": team_of(person), "name": person.name.lower(), "profile": profile}
    fields |= {"deleted": person.deleted, "is_bot": person.kind == "bot", "is_app_user": False}
    if person.kind == "outsider":
        met = any({person.id, viewer.user} <= each.members for each in workspace.channels.values())
        return fields | present(is_stranger=not met)
    if person.deleted:
        return fields
    return fields | {
        "real_name": person.name,
        "tz": person.timezone,
        "is_admin": False,
        "is_owner": False,
        "is_restricted": person.kind.endswith("guest"),
        "is_ultra_restricted": person.kind == "single_channel_guest",
    }


def conversation(workspace, channel, viewer):
    fields = {"id": channel.id, "created": 1_700_000_000, "is_im": channel.kind == "im", "is_org_shared": False}
    fields |= {"is_archived": channel.archived, "context_team_id": TEAM}
    if channel.kind == "im":
        (other,) = channel.members - {viewer.user}
        return fields | {"user": other, "is_user_deleted": workspace.people[other].deleted}
    return fields | {
        "name": channel.name,
        "name_normalized": channel.name,
        "is_channel": True,
        "is_group": False,
        "is_mpim": channel.kind == "mpim",
        "is_private": channel.kind != "channel",
        "is_member": viewer.user in channel.members,
        "is_general": False,
        "is_shared": channel.shared,
        "is_ext_shared": channel.shared,
        "is_pending_ext_shared": channel.pending_shared,
        "shared_team_ids": [TEAM],
        "topic": {"value": "", "creator": "", "last_set": 0},
        "purpose": {"value": "", "creator": "", "last_set": 0},
    }


def file(workspace, item):
    if item.deleted:
        return {"id": item.id, "mode": "tombstone"}
    folder, name = f"{workspace.origin}/files-pri/{TEAM}-{item.id}", quote(item.name, safe="")
    return {
        "id": item.id,
        "name": item.name,
        "title": item.title or item.name,
        "mimetype": mimetypes.guess_type(item.name)[0] or "application/octet-stream",
        "filetype": item.name.rpartition(".")[2].lower(),
        "user": item.user,
        "size": item.size,
        "mode": "hosted",
        "is_external": False,
        "file_access": "visible",
        "url_private": f"{folder}/{name}",
        "url_private_download": f"{folder}/download/{name}",
    }


def message(workspace, item):
    channel = workspace.channels[item.channel]
    fields = {"type": "message", "user": item.user, "ts": item.ts, "text": item.text}
    if replies := workspace.replies(item):
        fields |= {"thread_ts": item.ts, "reply_count": len(replies), "latest_reply": replies[-1].ts}
    if item.deleted and replies:
        return fields | {
            "subtype": "tombstone",
            "user": "USLACKBOT",
            "text": "This message was deleted.",
            "hidden": True,
        }
    if item.thread_ts:
        fields |= {"thread_ts": item.thread_ts, "parent_user_id": channel.messages[item.thread_ts].user}
    if item.app:
        fields |= {"bot_id": item.app.bot_id, "app_id": item.app.id}
    elif item.subtype in (None, "file_share", "thread_broadcast"):
        fields["client_msg_id"] = str(uuid5(NAMESPACE_OID, item.ts))
    if item.files:
        # In a shared channel an event only names the file, and files.info has the rest.
        stubs = [{"id": each.id, "mode": "file_access", "file_access": "check_file_info"} for each in item.files]
        files = stubs if channel.shared else [file(workspace, each) for each in item.files]
        fields |= {"files": files, "upload": False, "display_as_bot": False}
    else:
        fields["team"] = team_of(workspace.people[item.user])
    reactions = [{"name": name, "users": [*users], "count": len(users)} for name, users in item.reactions.items()]
    fields |= present(subtype=item.subtype, blocks=blocks.as_stored(item.blocks), metadata=item.metadata)
    return (
        fields
        | present(edited=item.edited and {"user": item.user, "ts": item.edited}, reactions=reactions)
        | item.extra
    )
