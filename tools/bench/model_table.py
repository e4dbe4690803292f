"""What the benchmarks of whole models share: their options, and the table that they print."""

import argparse
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path

from cells import line


def parser_of(command: str, description: str | None, seconds: float) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog=f"tools/bench/{command}", description=description)
    parser.add_argument("words", nargs="*", help="only the rows whose names have one of these")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=seconds, help="of each round")
    return parser


def print_table[Row](
    headings: list[str],
    rows: Mapping[str, Row],
    line_of: Callable[[Row, Path, int, float], str],
    options: argparse.Namespace,
) -> None:
    """`line_of` takes a row, a folder for its files, the rounds and the seconds."""
    headings = [*headings, "Speed-up", "First answer", "Peak memory"]
    print(line(*headings))
    print("|---|" + "--:|" * (len(headings) - 1))
    with tempfile.TemporaryDirectory() as scratch:
        for name, row in rows.items():
            if not options.words or any(word in name for word in options.words):
                print(line_of(row, Path(scratch), options.rounds, options.seconds), flush=True)
