"""Ten made-up people and their group, around the real handlers, with a priced provider and the index in S3."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.speed.chatter import DIMENSIONS, PEOPLE, Chatter
from sol.aws.runtime import Runtime, variable_for
from sol.aws.table import batched
from sol.config.settings import Settings
from sol.conversation.directory import Directory, Head
from sol.conversation.transcript import Line
from sol.models.catalog import Catalog
from sol.search.embedder import Embedder
from sol.search.engines import open_engine
from sol_infra import topology
from tests.support.s3_bucket import Bucket, empty_bucket
from tests.support.team import ANA, Team

GROUP = -1001000000010
CHAT, MEMORY, EMBED = "gpt-6-sol", "gpt-6-luna", "text-embedding-3-small"


@dataclass(frozen=True)
class Office:
    team: Team
    bucket: Bucket
    chatter: Chatter

    @property
    def catalog(self) -> Catalog:
        return Catalog(Settings.model_validate(self.team.settings), {"acme": "acme-key"})

    @property
    def space(self) -> str:
        return Embedder.configured(None, self.catalog).space(DIMENSIONS)

    def ask(self, person: int, *, private: bool) -> None:
        """One question, its answer and all the work that follows."""
        before, question = len(self.team.provider.asked(CHAT)), self.chatter.question()
        self.team.ask(person, question, None if private else GROUP)
        assert len(self.team.provider.asked(CHAT)) == before + 1, "the question was not answered"

    def archive(self, count: int, *, in_view: int = 0, vectors: bool = True, room: int = GROUP) -> list[Line]:
        """Give a group a past, of which `in_view` lines came after the last reset."""
        operator, now = self.team.stack.operator, self.team.clock()
        table, lines = operator.table("archive"), self.chatter.history(room, count, now)
        conversation, cursor = lines[0].conversation, lines[-in_view - 1].seq
        Directory(table).register(conversation, "Office")
        Directory(table).save_head(conversation, Head(cursor=cursor, start=cursor))
        table.write_many({line.key: line.fields() for line in lines})
        engine = open_engine(operator)
        for documents in batched(self.chatter.documents(lines, self.space if vectors else None), 5000):
            engine.write(documents)
        return lines


@contextmanager
def office(*, s3: bool = True) -> Iterator[Office]:
    """Without `s3`, the index is in a folder, as the one that `sol dev` uses."""
    with TemporaryDirectory() as name, empty_bucket(Path(name)) as bucket, closing(Team(Path(name))) as team:
        chatter = Chatter()
        for person in PEOPLE.keys() - team.telegram.members(team.settings["access"]["chats"][0]):
            team.telegram.add_person(person, PEOPLE[person])
        team.telegram.add_group(GROUP, "Office", members=list(PEOPLE), bots=["sol_bot"])
        team.provider.always(CHAT, lambda _: chatter.answer())
        team.provider.always(MEMORY, partial(_findings, chatter))
        if s3:
            for runtime in (team.stack.operator, *team.stack.runtimes.values()):
                _index_in(bucket, runtime)
        del team.settings["speech"]["burst_seconds"], team.settings["memory"]["facts_wait_minutes"]
        team.settles_within = 180
        team.configure(
            access={"admins": [ANA], "users": [], "chats": [GROUP]},
            providers={"acme": {"base_url": team.provider.url, "preset": "openai"}},
            models={"chat": f"acme/{CHAT}", "embed": f"acme/{EMBED}"} | dict.fromkeys(_SMALL, f"acme/{MEMORY}"),
            budget={"daily_usd": 1000},
        )
        yield Office(team, bucket, chatter)


_SMALL = ("memory", "judge")


def _findings(chatter: Chatter, request: dict[str, Any]) -> dict[str, Any] | str:
    """A summary, or else an episode for each turn and a fact for about a third of them."""
    if "response_format" not in request:
        return chatter.answer()
    several = "'episodes'" in str(request["response_format"])
    numbers = list(map(int, re.findall(r"(?m)^(\d+)\. ", request["messages"][-1]["content"]))) if several else [1]
    episodes = [{"message": number, "text": chatter.message()} for number in numbers]
    facts = [
        {"message": number, "category": "fact", "replaces": [], "text": chatter.message()}
        for number in numbers
        if chatter.person() % 3 == 0
    ]
    return {"facts": facts} | ({"episodes": episodes} if several else {"episode": episodes[0]["text"]})


def _index_in(bucket: Bucket, runtime: Runtime) -> None:
    # The local stack serves no S3.
    if variable_for(topology.INDEX) in runtime.environment:
        runtime.environment[variable_for(topology.INDEX)] = f"s3://{bucket.name}"
        local = runtime.client
        runtime.client = lambda service: bucket.client if service == "s3" else local(service)
