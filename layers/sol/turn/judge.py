"""Asks a small model whether overheard lines are worth an answer or a reaction, once for all personas."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, tzinfo
from importlib.resources import files

from sol.aws.table import Key
from sol.aws.telemetry import logger
from sol.budget.payer import charged_to
from sol.conversation.running import RunningWriter, with_answers_cut
from sol.conversation.transcript import Line
from sol.conversation.wording import format_row
from sol.domain.clock import Deadline
from sol.memory.source import RecallSource
from sol.memory.words import words_of
from sol.models.catalog import Catalog
from sol.models.chain import Models
from sol.models.errors import NoAnswer
from sol.models.messages import Limits, Message, shorten
from sol.turn.rules import Verdict, Verdicts

LINE_TOKENS = 200
LINE_CHARS = 10_000
SUGGESTED_EMOJI = "👍 👀 🔥 🎉 🤔 🫡 🙏 💯 🤣 😢 ❤"


@dataclass(frozen=True)
class Judge:
    models: Models
    catalog: Catalog
    sources: Sequence[RecallSource]
    zone: tzinfo

    async def touches_a_rule(self, lines: Sequence[Line]) -> bool:
        """Whether the lines share a word with a rule in force. A warning should not wait, nor be lost among remarks."""
        found = await asyncio.gather(*(each.rules(lines[0].conversation.room) for each in self.sources))
        said = words_of(" ".join(line.text[:LINE_CHARS] for line in lines))
        return any(said & words_of(rule) for some in found for rule in some)

    async def verdict(
        self, earlier: Sequence[Line], new: Sequence[Line], teammates: Mapping[str, str], deadline: Deadline
    ) -> Verdict | None:
        """Label the `new` lines. None if no model gave a usable verdict, and then Sol stays quiet."""
        persona = next(iter(teammates))
        chain = self.catalog.chain("judge", persona)
        if all(model.limits.tiny for model in chain):
            return None
        template = files(__package__).joinpath("judge.md").read_text(encoding="utf-8")
        listed = "\n".join(f"- {name}: {about}" for name, about in teammates.items())
        speakers = {line.seq: line.speaker.name for line in (*earlier, *new)}
        talk = " ".join(line.text[:1000] for line in (*earlier[-3:], *new))
        room = new[-1].conversation.room
        lists = await asyncio.gather(*(each.for_judge(room, talk) for each in reversed(self.sources)))
        known = {heading: rows for each in lists for heading, rows in each.items()}

        def shown(line: Line) -> str:
            note = f" (replying to {speakers.get(line.reply_to, 'someone')})" if line.reply_to else ""
            return shorten(format_row(line, line.speaker.name + note, "", LINE_CHARS), LINE_TOKENS)

        writer = RunningWriter(earlier, self.zone, "%a")
        dated = "\n".join(
            writer.stamp(line) + shown(line) for line in with_answers_cut(earlier, _in_play(earlier, new))
        )

        def prompt(limits: Limits) -> list[Message]:
            share = limits.prompt_tokens // 4
            lists = ("\n- ".join([f"{heading}:", *rows]) for heading, rows in known.items() if rows)
            memory = "".join(shorten(each, share // 2) + "\n\n" for each in lists)
            before = shorten(dated, share)
            numbered = shorten("\n".join(f"{n}. {shown(line)}" for n, line in enumerate(new, 1)), share)
            system = template.format(teammates=listed, emoji=SUGGESTED_EMOJI)
            now = f"It is {datetime.fromtimestamp(new[-1].sent_at, self.zone):%A %Y-%m-%d %H:%M}.\n\n"
            several = f"\n\nLabel each of these {len(new)} messages." if len(new) > 1 else ""
            talk = f"Earlier:\n{before}\n\n" if before else ""
            return [Message("system", system), Message("user", f"{memory}{now}{talk}New:\n{numbered}{several}")]

        try:
            with charged_to(background=True):
                within = deadline.within(max(model.quirks.judge_seconds for model in chain))
                if len(new) == 1:
                    return await self.models.extract("judge", prompt, Verdict, deadline=within, persona=persona)
                return (await self.models.extract("judge", prompt, Verdicts, deadline=within, persona=persona)).foremost
        except NoAnswer as error:
            logger.warning("the judge failed", reason=error.reason, detail=error.detail)
            return None


def _in_play(earlier: Sequence[Line], new: Sequence[Line]) -> set[Key | None]:
    """The lines that the new ones may go on from: the last two, and those that they reply to."""
    return {*(line.key for line in earlier[-2:]), *(line.reply_key for line in new)}
