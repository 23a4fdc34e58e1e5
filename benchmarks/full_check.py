"""Time and peak memory of `contracts validate`, as a whole process, on a made-up table of shipments.

usage: python benchmarks/full_check.py [--rows 10000000] [--as delta parquet csv]
"""

import argparse
import json
import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROWS_PER_FILE = 1_000_000
CONTRACT = r"""
name: shipments
version: 1.0.0
producer: {team: logistics, contact: logistics@example.com}
schema:
  - {name: shipment_id, type: string, primary_key: true}
  - {name: customer_id, type: bigint, nullable: false, min: 1}
  - {name: grams, type: bigint, nullable: false, min: 1, max: 40000}
  - {name: price_cents, type: bigint, min: 0}
  - {name: carrier, type: string, nullable: false, allowed_values: [post, courier, freight]}
  - {name: country, type: varchar(2)}
  - {name: tracking, type: string, pattern: '[A-Z]{2}\d+', completeness: 90}
  - {name: shipped_at, type: timestamp, nullable: false}
rules: [{name: heavy_is_paid, expression: price_cents > 0, where: grams > 1000}]
sla: {time_column: shipped_at, freshness: 100y}
"""
# One row in a million repeats the first key, so that a right answer shows that every row was read.
ROWS = """
SELECT md5(CASE WHEN i % 1000000 > 0 THEN i ELSE 0 END::VARCHAR)[:20] AS shipment_id,
       1 + i * 31 % 900001 AS customer_id,
       1 + i * 7919 % 40000 AS grams, 100 + i * 613 % 9000 AS price_cents,
       ['post', 'courier', 'freight'][1 + i % 3] AS carrier, ['NL', 'SE', 'ES', 'PL'][1 + i % 4] AS country,
       CASE WHEN i % 25 > 0 THEN 'TR' || i * 104729 % 999999937 END AS tracking,
       TIMESTAMPTZ '2025-01-01 00:00:00+00' + to_seconds(i // 10) AS shipped_at
FROM range($first, $last) t(i)
"""


def write_table(folder: Path, form: str, rows: int) -> None:
    import duckdb
    from deltalake import write_deltalake

    folder.mkdir()
    for first in range(0, rows, ROWS_PER_FILE):
        batch = duckdb.sql(ROWS, params={"first": first, "last": min(first + ROWS_PER_FILE, rows)})
        if form == "delta":
            write_deltalake(folder, batch.to_arrow_table(), mode="append")
        else:
            (batch.write_csv if form == "csv" else batch.write_parquet)(str(folder / f"{first}.{form}"))


def check(contract: Path, source: Path, rows: int) -> tuple[float, float]:
    command = [sys.executable, "-m", "contracts_pipeline", "validate", contract, "--source", source, "--format", "json"]
    started = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    report = json.load(process.stdout)
    usage = os.wait4(process.pid, 0)[2]
    seconds = time.perf_counter() - started
    found = {result["id"]: result["failed_rows"] for result in report["results"] if result["outcome"] != "passed"}
    repeats = (rows - 1) // 1_000_000
    assert (report["rows"], found) == (rows, {"unique:shipment_id": repeats} if repeats else {}), found
    return seconds, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--as", dest="forms", nargs="+", default=["delta", "parquet", "csv"])
    arguments = parser.parse_args()
    for form in arguments.forms:
        with tempfile.TemporaryDirectory() as scratch:
            contract, source = Path(scratch, "shipments.yaml"), Path(scratch, "shipments")
            contract.write_text(CONTRACT)
            # In a process of its own, since a child's peak memory starts from its parent's.
            writer = multiprocessing.get_context("spawn").Process(
                target=write_table, args=(source, form, arguments.rows)
            )
            writer.start()
            writer.join()
            seconds, megabytes = zip(*(check(contract, source, arguments.rows) for _ in range(3)), strict=True)
        print(f"{form}: {statistics.median(seconds):.1f} s (median of 3), {max(megabytes):.0f} MB at most")


if __name__ == "__main__":
    main()
