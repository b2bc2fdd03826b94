"""Reads one page of a channel or of a thread, and stores it as an import would."""

from dataclasses import dataclass

from sol.aws.table import ArchiveTable, Key
from sol.channels.router import ChannelRouter
from sol.channels.slack.api import Api, Refused
from sol.channels.slack.channel import SlackChannel
from sol.channels.slack.history import PastReader, ids_to_name, persona_of
from sol.channels.slack.ids import message_id
from sol.channels.slack.messages import is_talk, topic_of
from sol.channels.wire import Wire
from sol.conversation.aliases import Aliases
from sol.conversation.importer import ChatWriter
from sol.conversation.past import PastChat
from sol.domain.ids import Conversation
from sol.features.slack_history.job import BackfillJob
from sol.jobs.queue import MemoryJobs

PAGE = 200
"""As Slack advises."""
MAX_LOOKUPS = 20
"""For one message, as in live talk."""
BROADCAST = "thread_broadcast"
INDEX_LANE = "index-past"
"""A lane of its own, so that live messages never wait behind old ones."""


@dataclass(frozen=True)
class PageReader:
    channels: ChannelRouter
    aliases: Aliases
    archive: ArchiveTable
    jobs: MemoryJobs

    async def read_next(self, job: BackfillJob) -> BackfillJob:
        """Returns the job for what is left. Raises Defer, Unreachable, Undeliverable, OperatorError or Unusable."""
        chat_id = self.aliases.ids(job.room)[1]
        slack = self.channels.of(chat_id)
        assert isinstance(slack, SlackChannel)
        api, span = slack.api(job.ticket.to.persona), {"channel": slack.ids.native(chat_id), "limit": PAGE}
        if job.threads:
            page = await _thread_page(api, span | {"ts": job.threads[0], "cursor": job.thread_cursor or None})
            # The first message, and replies that were also sent to the channel, are on the channel's pages.
            own = [each for each in page.each("messages") if topic_of(each) and each.text("subtype") != BROADCAST]
            cursor = _next_cursor(page)
            rest: dict[str, object] = {"threads": job.threads if cursor else job.threads[1:], "thread_cursor": cursor}
        else:
            page = await api.call("conversations.history", cursor=job.cursor or None, **span)
            own = page.each("messages")
            threads = [each.text("ts") for each in own if each.number("reply_count")]
            rest = {"threads": threads, "cursor": _next_cursor(page) or None}
        return await self._store(job.model_copy(update=rest), slack, api, chat_id, own)

    async def _store(
        self, job: BackfillJob, slack: SlackChannel, api: Api, chat_id: int, page: list[Wire]
    ) -> BackfillJob:
        installation = slack.installation()
        # Sol stored its answers when it gave them. The rest are notices, or lists that may quote erased words.
        talk = [each for each in page if is_talk(each) and not persona_of(each, installation)]
        if not talk:
            return job
        wanted = dict.fromkeys(each for message in talk for each in ids_to_name(message)[: MAX_LOOKUPS + 1])
        names = {each: await slack.completer.name(api, each) for each in wanted}
        chat = PastChat(Conversation(job.room), chat_id, await slack.completer.title(api, chat_id))
        talk.sort(key=lambda each: message_id(each.text("ts")))
        lines: list[Key] = []
        past = PastReader(slack.ids, installation, names, private=False).read(talk)
        stored = ChatWriter(self.archive, chat).store(past, lambda _, keys: lines.extend(keys))
        self.jobs.index(job.room, lines, lane=INDEX_LANE)
        counts = {name: getattr(job, name) + getattr(stored, name) for name in ("added", "known", "erased")}
        return job.model_copy(update=counts)


async def _thread_page(api: Api, arguments: dict[str, object]) -> Wire:
    try:
        return await api.call("conversations.replies", **arguments)
    except Refused as refusal:
        if refusal.code == "thread_not_found":  # It has been deleted meanwhile.
            return Wire({})
        raise


def _next_cursor(page: Wire) -> str:
    return page["response_metadata"].text("next_cursor", 4096)
