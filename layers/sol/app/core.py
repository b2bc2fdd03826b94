"""Declares the core's commands, events and jobs, and builds the collaborators that need more than their types."""

from contextlib import AsyncExitStack
from typing import Annotated

from sol.aws.queue import Queue
from sol.aws.runtime import Runtime
from sol.aws.table import ArchiveTable, WorkTable
from sol.budget.guard import BudgetGuard
from sol.budget.ledger import Ledger
from sol.channels.interface import ChannelSetup
from sol.channels.router import ChannelRouter
from sol.commands.menu import HANDLERS
from sol.config.secrets import Secrets
from sol.config.settings import Settings
from sol.conversation.access import ChatServices, Outsiders
from sol.conversation.wording import Link
from sol.dispatch.bursts import BurstHandler
from sol.dispatch.dispatcher import Dispatcher
from sol.dispatch.groups import InvitationHandler, MemberHandler
from sol.dispatch.messages import DeletionHandler, MessageHandler, NoticeSender
from sol.domain.clock import Clock
from sol.domain.events import Deleted, Invited, Notice
from sol.domain.messages import IncomingMessage, MemberChanged
from sol.inbox.worker import Worker
from sol.installed import COMMAND_GROUPS, INSTALLED, TOOL_ORDER
from sol.jobs.indexing import index_changes, repair_index, sweep_index
from sol.jobs.queue import ExtractJob, FollowJob, IndexJob, RepairJob, ReviseJob, SweepJob
from sol.memory.facts import extract_facts, extract_waiting
from sol.memory.filing import FileThreadsJob, file_threads
from sol.memory.sources import EpisodeSource, FactSource, NoteSource
from sol.memory.waiting import ReflectJob
from sol.models.catalog import Catalog
from sol.models.chain import Models
from sol.models.cooldowns import Cooldowns
from sol.privacy.author_upkeep import AuthorsJob, check_authors
from sol.privacy.erasure import ErasedJob, EraseJob, erase_person, report_erasure, report_failed_erasure
from sol.privacy.message_changes import DeleteJob, follow_deletion, follow_edit, follow_words
from sol.search.engines import open_engine
from sol.search.indexer import Indexer
from sol.search.searcher import Searcher
from sol.turn.bursts import BurstEnded, BurstJob, end_burst
from sol.wiring.feature import Feature, Features


def _channels(features: Features, setup: ChannelSetup) -> ChannelRouter:
    return ChannelRouter([*filter(None, (each.open(setup) for each in features.channels))], setup.native_ids)


def _link(channels: ChannelRouter) -> Link:
    return channels.link


def _services(channels: ChannelRouter) -> ChatServices:
    return channels


def _catalog(settings: Settings, secrets: Secrets) -> Catalog:
    return Catalog(settings, secrets.api_keys)


def _ledger(work: WorkTable, settings: Settings, clock: Clock, outsiders: Outsiders) -> Ledger:
    return Ledger(work, settings, clock, outsiders.budget_share_of)


def _models(
    catalog: Catalog, cooldowns: Cooldowns, budget: BudgetGuard, runtime: Runtime, closing: AsyncExitStack
) -> Models:
    models = Models(catalog, cooldowns, budget, runtime.on_model_call)
    closing.push_async_callback(models.aclose)
    return models


def _searcher(
    runtime: Runtime, archive: ArchiveTable, models: Models, catalog: Catalog, features: Features
) -> Searcher:
    return Searcher(open_engine(runtime), archive, models, catalog, {e.kind: e.rooms_of for e in features.sources})


def _indexer(runtime: Runtime, archive: ArchiveTable, models: Models, catalog: Catalog) -> Indexer:
    return Indexer(open_engine(runtime), archive, models, catalog)


def _worker(
    work: WorkTable, dead_letters: Annotated[Queue, "turns-dead"], dispatcher: Dispatcher, clock: Clock
) -> Worker:
    return Worker(work, dead_letters, dispatcher.dispatch, dispatcher.report_failure, dispatcher.report_delay, clock)


CORE = Feature(
    commands=HANDLERS,
    events={
        IncomingMessage: MessageHandler,
        Invited: InvitationHandler,
        MemberChanged: MemberHandler,
        Deleted: DeletionHandler,
        Notice: NoticeSender,
        BurstEnded: BurstHandler,
    },
    jobs={
        IndexJob: index_changes,
        RepairJob: repair_index,
        SweepJob: sweep_index,
        FileThreadsJob: file_threads,
        ExtractJob: extract_facts,
        ReflectJob: extract_waiting,
        BurstJob: end_burst,
        ReviseJob: follow_edit,
        FollowJob: follow_words,
        DeleteJob: follow_deletion,
        AuthorsJob: check_authors,
        EraseJob: erase_person,
        ErasedJob: report_erasure,
    },
    failed_jobs={EraseJob: report_failed_erasure},
    sources=[NoteSource, FactSource, EpisodeSource],
    factories=[_channels, _link, _services, _catalog, _ledger, _models, _searcher, _indexer, _worker],
)

FEATURES = Features([CORE, *INSTALLED], TOOL_ORDER, COMMAND_GROUPS)
