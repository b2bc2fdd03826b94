"""Lets the team know that a deploy has changed something."""

import hashlib

from sol.aws import keys
from sol.aws.table import WorkTable
from sol.channels.router import ChannelRouter
from sol.config.published import code_digest, read_webhook_config
from sol.config.settings import Config
from sol.conversation.aliases import Aliases
from sol.conversation.directory import Directory
from sol.conversation.group_state import GroupStates
from sol.domain.clock import DAY, Clock
from sol.domain.events import Notice
from sol.domain.ids import Destination
from sol.inbox.inbox import Inbox, InboxRef, entry_id

SNEEZE = r"\*sneezes\*"
RECENT_SECONDS = DAY


def announce(
    config: Config,
    work: WorkTable,
    directory: Directory,
    aliases: Aliases,
    groups: GroupStates,
    channels: ChannelRouter,
    inbox: Inbox,
    clock: Clock,
) -> None:
    """Send one notice to the latest topic of each group that was active lately. A notice never enters a prompt."""
    revision = hashlib.sha256((config.model_dump_json() + code_digest()).encode()).hexdigest()
    before, webhook, now = work.get(keys.REVISION), read_webhook_config(work), clock()
    if before and before["hash"] == revision:
        return
    count = before["count"] + 1 if before else 0
    entries = sorted(directory.current(), key=lambda entry: entry.active_at) if before else []
    latest = {each.conversation.room: each.conversation for each in entries if now - each.active_at < RECENT_SECONDS}
    for room, last_active in latest.items():
        conversation = channels.outside_threads(last_active)
        ids, state = aliases.ids(room), groups.get(conversation)
        if webhook.chats.isdisjoint(ids) or not config.settings.speech.of(*ids).sneeze or now < state.quiet_until:
            continue
        accounts = {name: channels.of(room).account_id(name) for name in config.settings.personas}
        if persona := next((name for name, account in accounts.items() if account and name in state.personas), None):
            ref = InboxRef(conversation, entry_id(f"{accounts[persona]}.deploy", count))
            inbox.accept(ref, Notice(Destination(persona, ids[1], conversation.topic), SNEEZE))
    work.put(keys.REVISION, {"hash": revision, "count": count})
