"""`make faults`. Exits with 1 if a check finds anything."""

import argparse
import logging
import sys
import time
from contextlib import redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory

import tests.conftest  # noqa: F401 - first, since it takes real credentials out of the environment

# isort: split
from sol.aws.telemetry import logger
from tests.faults.checks import CHECKS
from tests.faults.report import report
from tests.faults.run import TEAMS, run


def main():
    parser = argparse.ArgumentParser(
        prog="python -m tests.faults",
        description="Sends made-up traffic through the real handlers, and injects faults.",
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    parser.add_argument("--seed", type=int, default=1, help="picks the traffic and the faults")
    parser.add_argument("--channel", choices=TEAMS, default="telegram", help="the chat service")
    parser.add_argument("--updates", type=int, default=2000, help="updates that people cause, repeats aside")
    parser.add_argument("--conversations", type=int, default=50, help="half of them are DMs")
    parser.add_argument("--log", type=Path, default=Path("faults.log"), help="gets Sol's log, and each fault")
    options = parser.parse_args()
    if min(options.updates, options.conversations) < 1:
        parser.error("--updates and --conversations must be at least 1")
    try:
        log = options.log.open("w", encoding="utf-8")
    except OSError as error:
        parser.error(f"cannot write {options.log}: {error.strerror}")

    print(f"Seed {options.seed}: {options.updates:,} updates over {options.conversations} conversations\n", flush=True)
    # These would report each task and each request that died with its process.
    logging.getLogger("asyncio").disabled = logging.getLogger("werkzeug").disabled = True
    sys.unraisablehook = lambda _: None
    logger.registered_handler.setStream(log)
    started = time.monotonic()
    with log, redirect_stdout(log), TemporaryDirectory() as folder:
        result = run(Path(folder), options.seed, options.updates, options.conversations, options.channel)
    findings = {name: check(result.evidence) for name, check in CHECKS.items()}
    print(report(result, findings))
    print(f"\n{time.monotonic() - started:.0f} s. The log is in {options.log}.")
    return int(any(findings.values()))


sys.exit(main())
