"""Runs contracts-pipeline beside other tools, and prints the figures as Markdown.

cases:
  faults     all tools find the same planted faults; it always runs first
  full       `contracts validate` beside the other tools, decoding alone, and a small table, which shows the start-up
  append     `contracts monitor` after a 1% append, beside Soda Core
  running    the same append in a running process, beside our own full check
  unchanged  what the monitor reads of an unchanged table
  tall       ten times the rows
  wide       1,000 columns beside 100
  drift      a full check of the payments with `drift: auto`, and without
  dagster    loading many contracts, beside bare Dagster with the same assets and checks
  imports    what `--help`, `lint` and `diff` import
  files      the payments as Parquet and CSV files; it runs only when named
  postgres   the payments in PostgreSQL, beside Soda Core, and streamed from it; it runs only when named
"""

import argparse
import compileall
import sys
import time
from pathlib import Path

import contracts_pipeline
from benchmarks.speed.cases import CASES, USUAL, Bench
from benchmarks.speed.figures import hardware, versions
from benchmarks.speed.shapes import SHAPES
from benchmarks.speed.tools import RIVALS
from benchmarks.speed.work import Work, say

_PACKAGES = {
    "soda": ("soda-duckdb", "duckdb"),
    "datacontract": ("datacontract-cli", "duckdb"),
    "pandera": ("pandera", "polars"),
}


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.speed", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--work", type=Path, required=True, help="Keeps the tables and the tools' environments.")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=[case.__name__ for case in USUAL], metavar="CASE")
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--rivals", nargs="*", choices=RIVALS, default=list(RIVALS))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--rows", type=int, default=10_000_000, help="Of payments. The other tables are in proportion.")
    parser.add_argument("--contracts", type=int, default=500, help="How many Dagster loads.")
    arguments = parser.parse_args()
    if not 1 <= arguments.rounds <= 100 or arguments.rows < 10_000 or arguments.contracts < 1:
        parser.error("expected 1 to 100 rounds, at least 10,000 rows and at least one contract")
    return arguments


def main() -> None:
    asked = _arguments()
    # pip compiles what it installs, but not an editable package.
    compileall.compile_dir(contracts_pipeline.__path__[0], quiet=1)
    work, shapes = Work(asked.work.absolute()), [SHAPES[name] for name in asked.shapes]
    bench = Bench(work, shapes, asked.rivals, asked.rows, asked.rounds, asked.contracts)
    try:
        for name in dict.fromkeys(["faults", *asked.cases]):
            started = time.monotonic()
            CASES[name](bench)
            say(f"{name} took {time.monotonic() - started:.0f} s")
    finally:
        print(bench.figures.as_markdown())
    print(f"\nMedians of {asked.rounds} rounds, on {hardware()}.\n")
    print(f"- {versions(Path(sys.executable), ('contracts-pipeline', 'duckdb', 'deltalake', 'dagster'))}")
    for rival in asked.rivals:
        print(f"- {versions(work.programs_of(rival) / 'python', _PACKAGES[rival])}")


if __name__ == "__main__":
    main()
