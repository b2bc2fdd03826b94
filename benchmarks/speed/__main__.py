"""Prints each measure beside its goal."""

import argparse
from importlib import import_module

from benchmarks.speed.row import HEADING
from sol_cli.console import prepare_process, show_logs

MEASURES = (
    "cold_start",
    "cold_turn",
    "round_trips",
    "aws_calls",
    "items_read",
    "groups",
    "erasing",
    "posting",
    "recall",
    "prefix",
    "first_request",
    "memory",
    "dev",
    "streaming",
    "record_reads",
    "model_calls",
    "cost",
)


def main() -> None:
    parser = argparse.ArgumentParser(prog=f"python -m {__package__}", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(MEASURES)}; default: all")
    names = parser.parse_args().names or MEASURES
    if unknown := [name for name in names if name not in MEASURES]:
        parser.error(f"there is no measure {unknown[0]}; choose from {', '.join(MEASURES)}")
    prepare_process()
    show_logs("WARNING")
    print(HEADING, flush=True)
    for name in names:
        for row in import_module(f"{__package__}.{name}").measure():
            print(row, flush=True)


if __name__ == "__main__":
    main()
