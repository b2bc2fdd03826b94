"""Opens the attachments of the messages that Sol is about to answer."""

import asyncio
from dataclasses import dataclass, replace

from sol.conversation.threads import Threads
from sol.conversation.transcript import FILE_CONTENTS, Transcript
from sol.domain.messages import Attachment, MessageRef
from sol.features.documents.document import Upload
from sol.features.documents.library import REMOVED
from sol.features.documents.reader import SPOKEN, AttachmentReader, Reading
from sol.turn.attachments import AttachmentOpener, has_attachment
from sol.turn.types import ArchivedMessage, Turn, TurnInput

MAX_ATTACHMENTS = 10
"""A full album."""
SECONDS = 90


@dataclass(frozen=True)
class MessageAttachments(AttachmentOpener):
    reader: AttachmentReader
    transcript: Transcript

    async def open(self, turn: Turn, about: TurnInput) -> TurnInput:
        deadline = turn.deadline.within(SECONDS)

        async def read(persona: str, attachment: Attachment, ref: MessageRef, origin: Upload) -> Reading:
            return await self.reader.read(turn.channel, persona, attachment, ref.file_id, origin, deadline)

        async def open_one(archived: ArchivedMessage) -> tuple[ArchivedMessage, Reading]:
            message, quote, line = archived.message, archived.message.quote, archived.line
            if message.attachment:
                # The words are stored in the line, so later turns and search have them, and a retry does not pay again.
                if line.opened is not None:
                    return archived, Reading(problem=line.opened)
                reading = await read(message.persona, message.attachment, message.ref, Upload.of(line, message.album))
                if reading.text:
                    separator = " " if message.attachment.kind in SPOKEN else FILE_CONTENTS
                    line = self.transcript.add_contents(line, separator + reading.text, reading.problem)
                return replace(archived, line=line), reading
            assert quote and quote.attachment  # noqa: PT018
            # A file from another chat, from Sol, or from someone who has been erased, is not this room's to keep.
            quoted = Threads(self.transcript).quoted(line.conversation, quote.ref)
            posted = quoted if quoted and not quoted.persona else None
            if posted and posted.opened == REMOVED:
                return archived, Reading(problem=REMOVED)
            origin = Upload.of(posted) if posted else replace(Upload.of(line), keep=False)
            reading = await read(message.persona, quote.attachment, quote.ref, origin)
            heading = f"[{quote.attachment.kind} {quote.attachment.label}] {quote.text}"
            quote = replace(quote, text=heading + (FILE_CONTENTS + reading.text if reading.text else ""))
            return replace(archived, message=replace(message, quote=quote)), reading

        carrying = [each for each in about.messages if has_attachment(each.message)]
        opened = await asyncio.gather(*map(open_one, carrying[-MAX_ATTACHMENTS:]))
        messages = {each.line.seq: each for each in (*about.messages, *(each for each, _ in opened))}
        problems = [reading.problem for _, reading in opened if reading.problem]
        if len(carrying) > MAX_ATTACHMENTS:
            problems.append(f"i opened only the last {MAX_ATTACHMENTS} attachments")
        images = tuple(reading.image for _, reading in opened if reading.image)
        return replace(about, messages=list(messages.values()), images=images, problems=tuple(dict.fromkeys(problems)))
