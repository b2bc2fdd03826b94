"""Reads in one request all that the tables say about access to one conversation."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from sol.aws import keys
from sol.aws.table import ArchiveTable, WorkTable
from sol.config.settings import AccessSettings
from sol.conversation.erasures import RecentErasures
from sol.conversation.members import Members
from sol.domain.ids import Conversation


@dataclass(frozen=True)
class AccessSnapshot:
    """It covers only the people and groups that were asked about, and serves one check."""

    erased: RecentErasures
    removed: frozenset[int]
    """Admins never count."""
    allowed: frozenset[int]
    memberships: Mapping[int, bool]


@dataclass(frozen=True)
class AccessSnapshots:
    work: WorkTable
    archive: ArchiveTable
    members: Members
    settings: AccessSettings

    def take(self, conversation: Conversation, people: Collection[int], groups: Collection[int]) -> AccessSnapshot:
        """`groups` are those that a private chat may draw on if its person is in them."""
        owner = [conversation.room] if conversation.private else []
        removals = {keys.removed(each): each for each in (*people, *owner) if each not in self.settings.admins}
        allowances = {keys.allowed(each): each for each in (*owner, *groups) if each not in self.settings.chats}
        memberships = [keys.membership(conversation.room, each) for each in groups]
        found = self.work.get_many([keys.ERASURES, *memberships], also={self.archive: [*removals, *allowances]})
        return AccessSnapshot(
            RecentErasures(found.get(keys.ERASURES, {})),
            frozenset(each for key, each in removals.items() if key in found),
            frozenset(each for key, each in allowances.items() if key in found),
            self.members.trusted(found[key] for key in memberships if key in found),
        )
