"""Answers the code's `sol.*` calls, inside the turn's audience. Nothing that the sandbox sends is trusted."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from itertools import islice
from typing import Any

from pydantic_core import from_json

from sol.aws.table import Key
from sol.conversation.directory import Directory, DirectoryEntry
from sol.conversation.transcript import Transcript
from sol.conversation.wording import plain_text
from sol.features.sandbox.files import FileSystem
from sol.features.sandbox.storage import RoomStorage
from sol.features.web.fetch import Fetcher, host_of
from sol.search.query import NotReached, Query
from sol.search.searcher import Searcher
from sol.tools.leaving import check_address
from sol.tools.tool import Context, ToolError

MAX_FETCH_BYTES = 1_000_000
MAX_QUERY = 1000
HITS = 20
WAKE_SECONDS = 45
RECENT_TOPICS = 5
RECENT_LINES = 200

_MEDIA_TYPES = ("*/*", "application/json", "application/xml", "text/csv", "text/html", "text/plain")

Json = dict[str, Any]


class Host:
    def __init__(
        self,
        context: Context,
        storage: RoomStorage,
        files: FileSystem,
        searcher: Searcher,
        directory: Directory,
        transcript: Transcript,
    ) -> None:
        self._context = context
        self._storage = storage
        self._files = files
        self._searcher = searcher
        self._directory = directory
        self._transcript = transcript
        self._exposure = context.exposure
        self.read_outside_text = False
        self.lines_read: list[Key] = []

    async def answer(self, call: str) -> Any:
        """`call` is a JSON array: the name, then the arguments. A ToolError is thrown inside the code."""
        try:
            parts = from_json(call)
        except ValueError:
            raise ToolError("the arguments are not well-formed text") from None
        match parts:
            case ["search", str(query)]:
                return await self._search(query)
            case ["fetch", str(url), str(method), dict(headers)]:
                return await self._fetch(url, method, {name: str(value) for name, value in headers.items()})
        return await asyncio.to_thread(self._from_archive, parts)

    def _from_archive(self, parts: object) -> Any:
        storage = self._storage
        match parts:
            case ["rooms"]:
                return [self._room(room) for room in sorted(self._context.audience.rooms)]
            case ["members", None | int() as room]:
                return self._members(room or self._context.conversation.room)
            case ["memory.get", str(key)]:
                return storage.read("memory", key)
            case ["memory.set", str(key), None | str() as value]:
                return storage.write("memory", key, value)
            case ["fs.read", str(path)]:
                self.read_outside_text |= self._files.is_upload(path)
                return self._files.read_for_code(path)
            case ["fs.write", str(path), str(text)]:
                return self._files.write(path, text)
            case ["fs.remove", str(path)]:
                return self._files.write(path, None)
            case ["fs.list", str(prefix)]:
                return self._files.names(prefix)
        raise ToolError("wrong arguments: a room is a number, and a query, key, path or file's content is a string")

    async def _search(self, text: str) -> list[Json]:
        context = self._context
        if not 0 < len(text) <= MAX_QUERY:
            raise ToolError(f"a query takes 1 to {MAX_QUERY:,} characters")
        query, deadline = Query(text, context.asker, limit=HITS), context.deadline.within(WAKE_SECONDS)
        try:
            found = await self._searcher.find(context.audience, query, deadline)
        except NotReached:
            raise ToolError("the archive could not be reached, so nothing was searched") from None
        self.lines_read += [line.key for line in found.lines]
        return [
            {
                "room": line.conversation.room,
                "sender": line.speaker.name,
                "date": datetime.fromtimestamp(line.sent_at, context.now.tzinfo).isoformat(),
                "text": line.text,
            }
            for line in found.lines
            if not line.withheld
        ]

    async def _fetch(self, url: str, method: str, headers: dict[str, str]) -> Json:
        if method.upper() not in ("GET", "HEAD"):
            raise ToolError("sol.fetch only reads: use GET or HEAD")
        listed = _one_of(self._context.settings.tools.sandbox.allow_hosts)
        self._check(url, headers, listed)
        page = await Fetcher().get(url, allowed=listed, private_ok=listed, max_bytes=MAX_FETCH_BYTES, headers=headers)
        self.read_outside_text = True
        self._exposure = self._exposure.with_result("run_code", url, page.text, "outsider", ())
        text = "" if method.upper() == "HEAD" else page.text
        return {"url": page.url, "status": page.status, "content_type": page.content_type, "text": text}

    def _check(self, url: str, headers: dict[str, str], listed: Callable[[str], bool]) -> None:
        """A header can carry words out as well as an address can, so only the media type is free."""
        if not listed(host := host_of(url)):
            raise ToolError(f"{host} is not an allowed host")
        has_own_headers = any(name.lower() != "accept" or value not in _MEDIA_TYPES for name, value in headers.items())
        action = f"run this code, which opens {plain_text(url[:300])} and may open more at the hosts that are allowed"
        check_address(replace(self._context, exposure=self._exposure), "" if has_own_headers else url, action)

    def _room(self, room: int) -> Json:
        title = next((entry.title for entry in self._latest_first(room)), "")
        return {"id": room, "title": title or "private", "current": room == self._context.conversation.room}

    def _members(self, room: int) -> list[Json]:
        """The people who spoke lately, since not every channel can list the members of a group."""
        if room not in self._context.audience:
            raise ToolError("that room cannot be seen from here")
        lines = [
            line
            for entry in self._latest_first(room)[:RECENT_TOPICS]
            for line in islice(self._transcript.newest_first(entry.conversation, page=RECENT_LINES), RECENT_LINES)
            if line.speaker.id and not line.speaker.is_bot
        ]
        names = {line.speaker.id: line.speaker.name for line in sorted(lines, key=lambda line: line.seq)}
        return [{"id": person, "name": name} for person, name in names.items()]

    def _latest_first(self, room: int) -> list[DirectoryEntry]:
        return sorted(self._directory.current(room), key=lambda entry: -entry.active_at)


def _one_of(hosts: tuple[str, ...]) -> Callable[[str], bool]:
    return {host.lower().removesuffix(".") for host in hosts}.__contains__
