"""Reads the files and voice notes of messages that Sol did not answer. It says nothing in the chat."""

import asyncio
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import Literal

from sol.aws import keys
from sol.aws.table import Key
from sol.budget.payer import charged_to
from sol.channels.router import ChannelRouter
from sol.config.settings import DocumentSettings
from sol.conversation.access import Access
from sol.conversation.listener import TranscriptListener
from sol.conversation.transcript import Line, Transcript
from sol.domain.audience import Audience
from sol.domain.clock import Deadline
from sol.domain.messages import Attachment, IncomingMessage, without_external_quote
from sol.features.documents.document import Document, Upload
from sol.features.documents.library import REMOVED, Library
from sol.features.documents.reader import SPOKEN, AttachmentReader, is_document
from sol.jobs.queue import Job, MemoryJobs
from sol.jobs.worker import JobAttempt

_NEVER_DOCUMENTS = {
    *(".zip", ".gz", ".tgz", ".tar", ".xz", ".7z", ".rar", ".exe", ".apk", ".dmg", ".iso", ".sqlite", ".parquet"),
    *(".jpg", ".jpeg", ".png", ".webp", ".gif", ".heic", ".avif", ".tif", ".tiff", ".bmp", ".psd"),
    *(".mp4", ".mov", ".mkv", ".avi", ".webm", ".mp3", ".m4a", ".ogg", ".wav", ".flac"),
}
"""These are not worth a download when nobody has asked."""


class ReadJob(Job):
    """Keep a line's document, or transcribe its recording, unless a turn has."""

    kind: Literal["read"] = "read"
    line: Key
    persona: str
    file_id: str
    attachment: Attachment
    """Without its name."""
    name_chars: int
    album: str | None = None
    edited_at: int | None = None
    """Set if the message was edited. Only the file itself shows whether that replaced it."""


@dataclass(frozen=True)
class ReadingTrigger(TranscriptListener):
    jobs: MemoryJobs
    settings: DocumentSettings

    def stored(self, message: IncomingMessage, line: Line) -> None:
        """Queue the job for a message's attachment, if that is a document or a voice note."""
        if not (attachment := message.attachment) or not message.ref.file_id:
            return
        voice_too = self.settings.transcribe_voice and not line.conversation.private
        spoken = attachment.kind in SPOKEN
        wanted = is_document(attachment) and PurePosixPath(attachment.label).suffix.lower() not in _NEVER_DOCUMENTS
        if wanted or (spoken and voice_too and not message.edited_at):
            job = ReadJob(
                line=line.key,
                persona=message.persona,
                file_id=message.ref.file_id,
                attachment=replace(attachment, label=""),
                name_chars=len(attachment.label),
                album=message.album,
                edited_at=message.edited_at,
            )
            # A recording may have to wait for budget, and documents must not wait behind it.
            self.jobs.add(line.conversation.room, job, lane="transcribe" if spoken else "")


@dataclass(frozen=True)
class BackgroundReader:
    reader: AttachmentReader
    library: Library
    transcript: Transcript
    access: Access
    channels: ChannelRouter
    jobs: MemoryJobs

    async def read(self, room: int, job: ReadJob, deadline: Deadline) -> None:
        """Raises NoAnswer if a recording should be tried again later."""
        if not (lines := self.transcript.get_all([job.line])):
            # The line has been erased. An earlier attempt may have stored its file after the erasure had passed.
            await asyncio.to_thread(self.library.remove, room, self._documents_of(room, job))
            return
        [line], attachment = lines, _with_name(job, lines[0])
        known = (each for each in self.library.namesakes(room, attachment.label) if job.line in each.sources)
        if not job.edited_at and any(each.state != "reading" for each in known):
            await asyncio.to_thread(self.library.update_passages, room, attachment.label)
            return
        is_done = line.opened == REMOVED if job.edited_at else line.opened is not None
        if is_done or line.speaker.id in await self.access.removed():
            return
        channel, origin = self.channels.of(room), Upload.of(line, job.album, job.edited_at)
        with charged_to(person=line.speaker.id, background=True):
            reading = await self.reader.read(channel, job.persona, attachment, job.file_id, origin, deadline)
        if reading.problem and is_document(attachment) and not self._documents_of(room, job):
            self.library.list_as_unread(attachment.label, origin, reading.problem)
        if reading.failure and reading.failure.reason in ("unavailable", "budget"):
            raise reading.failure
        if reading.text and attachment.kind in SPOKEN:
            self.transcript.add_contents(line, f" {reading.text}", reading.problem)
            self.jobs.index(room, [line.key])

    def _documents_of(self, room: int, job: ReadJob) -> list[Document]:
        return [each for each in self.library.versions(Audience.within(room), room) if job.line in each.sources]


async def read_attachment(job: ReadJob, attempt: JobAttempt, reader: BackgroundReader) -> None:
    await reader.read(keys.room_of(job.line), job, attempt.deadline)


def _with_name(job: ReadJob, line: Line) -> Attachment:
    """A job holds no words, so that erasure need not look in it. The file's name is at the start of its line."""
    name = without_external_quote(line.text).removeprefix(f"[{job.attachment.kind}: ")[: job.name_chars]
    return replace(job.attachment, label=name)
