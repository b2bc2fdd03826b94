"""`sol dev` as its own process, with an instant remote model: its memory, and its speed against an earlier commit's."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.speed.chatter import Chatter
from benchmarks.speed.row import TIMES, Row
from sol_cli.simulator import Simulator
from tests.support.processes import eventually
from tests.support.provider import FakeProvider
from tests.support.team import ANA, NOTHING_NEW, TOKENS

EARLIER = "2ea4f98"
ROOT = Path(__file__).parents[2]
SOURCES = ("layers", "cli", "functions", "infra")
WARMING, ROUNDS = 3, 20
QUIET_SECONDS = 0.3
CONFIG = """
telegram.api_url = "{telegram}"
access.admins = [{admin}]
providers.acme = {{ base_url = "{provider}", preset = "openai" }}
models = {{ chat = "acme/gpt-6-sol", memory = "acme/gpt-6-luna", embed = "{embed}" }}
budget.daily_usd = 1000
"""


class Dev:
    """One process, with a simulated Telegram and a provider of its own."""

    def __init__(self, source: Path, closing: ExitStack, embed: str = "acme/text-embedding-3-small") -> None:
        folder = Path(closing.enter_context(TemporaryDirectory()))
        self._telegram, provider = closing.enter_context(Simulator()), closing.enter_context(FakeProvider())
        self._asking, answering = Chatter(), Chatter(seed=1)
        self._telegram.add_bot(TOKENS["sol"], "sol_bot", "Sol")
        self._telegram.add_person(ANA, "Ana")
        provider.always("gpt-6-sol", lambda _: answering.answer())
        provider.always("gpt-6-luna", NOTHING_NEW)
        config = CONFIG.format(telegram=self._telegram.url, admin=ANA, provider=provider.url, embed=embed)
        (folder / "sol.toml").write_text(config)
        environment = os.environ | {
            "PYTHONPATH": os.pathsep.join(str(source / each) for each in SOURCES),
            "SOL_DATA": str(folder / "data"),
            "SOL_BOT_TOKEN_SOL": TOKENS["sol"],
            "SOL_API_KEY_ACME": "acme-key",
        }
        command = [sys.executable, "-c", "from sol_cli.main import main; main()", "dev", "--port", "0"]
        log = folder / "log"
        output = closing.enter_context(log.open("w"))
        self._process = subprocess.Popen(command, cwd=folder, env=environment, stdout=output, stderr=output)
        closing.callback(self._process.wait)
        closing.callback(self._process.kill)
        eventually(lambda: "Ready on" in log.read_text() or self._process.poll() is not None)
        assert self._process.poll() is None, log.read_text()
        for _ in range(WARMING):
            self.ask()

    def ask(self) -> tuple[float, float]:
        """The seconds until the answer is in the chat, and the CPU seconds until its background jobs have ended."""
        answers, cpu, start = len(self._telegram.sent()), self._cpu_seconds(), time.perf_counter()
        self._telegram.dm(ANA, "sol_bot", self._asking.question())
        while len(self._telegram.sent()) == answers:
            assert time.perf_counter() - start < 60, "the question was not answered"
            time.sleep(0.002)
        waited, before = time.perf_counter() - start, cpu
        while (now := self._cpu_seconds()) - before > 0.015 or before == cpu:
            before = now
            time.sleep(QUIET_SECONDS)
        return waited, now - cpu

    def peak_mb(self) -> float:
        status = Path(f"/proc/{self._process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6

    def _cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self._process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def compiled(closing: ExitStack, commit: str = "") -> Path:
    """A copy of a commit or of the working tree, compiled as an installed package is."""
    folder = closing.enter_context(TemporaryDirectory())
    packing = ["git", "archive", commit] if commit else ["tar", "-c"]
    archive = subprocess.run([*packing, *SOURCES], cwd=ROOT, stdout=subprocess.PIPE, check=True).stdout
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    subprocess.run([sys.executable, "-m", "compileall", "-q", folder], check=True)
    return Path(folder)


def measure() -> Iterator[Row]:
    with ExitStack() as closing:
        source = compiled(closing)
        this, earlier = Dev(source, closing), Dev(compiled(closing, EARLIER), closing)
        rounds = [(*this.ask(), *earlier.ask()) for _ in range(ROUNDS)]
        wait, cpu, earlier_wait, earlier_cpu = map(median, zip(*rounds, strict=True))
        detail = f"{wait * 1000:.0f} ms against {earlier_wait * 1000:.0f}"
        yield Row(
            f"`sol dev`'s time to an answer, against {EARLIER}'s", wait / earlier_wait, TIMES, 0.75, detail=detail
        )
        detail = f"{cpu * 1000:.0f} ms against {earlier_cpu * 1000:.0f}"
        yield Row("Its CPU time, with the background jobs", cpu / earlier_cpu, TIMES, detail=detail)
        detail = f"{earlier.peak_mb():.0f} MB at {EARLIER}"
        yield Row("Peak memory of `sol dev`, with remote models", this.peak_mb(), "{:.0f} MB", 200, detail=detail)
        yield Row("The same with the embedded vectors", Dev(source, closing, "embedded").peak_mb(), "{:.0f} MB")
