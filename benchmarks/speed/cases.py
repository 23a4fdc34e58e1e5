"""One function for each case. Each also makes sure that the runs that it times gave the right answer."""

import json
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from benchmarks.speed import contracts, many_contracts, tools
from benchmarks.speed import postgres as database
from benchmarks.speed.figures import Figures
from benchmarks.speed.processes import Cost, environment, in_turn, run, typical, warm
from benchmarks.speed.shapes import PAYMENTS, Shape, planted
from benchmarks.speed.tools import CONTRACTS, OURS, PROGRAMS, RIVALS, SODA, Tool, on_clean
from benchmarks.speed.work import ROWS_WITH_FAULTS, Project, Work, write_rows

HEAVY_IMPORTS = {"dagster", "pandas", "pyspark"}
WARM_UP_APPENDS = 2  # the second is the one that hashes the old keys


@dataclass
class Bench:
    work: Work
    shapes: list[Shape]
    rivals: list[str]
    rows: int
    rounds: int
    contracts: int
    figures: Figures = field(default_factory=Figures)

    @property
    def tools(self) -> dict[str, Tool]:
        return {OURS: tools.ours} | dict(RIVALS[rival] for rival in self.rivals)

    def timed(self, case: str, contenders: dict[str, Callable[[], Cost]]) -> None:
        self.figures.costs[case] = in_turn(self.rounds, contenders)

    def warmed(self, project: Project) -> Project:
        warm(project.tables)
        return project


def faults(bench: Bench) -> None:
    for shape in bench.shapes:
        project, expected = bench.work.faulty(shape), planted(shape)
        for name, tool in bench.tools.items():
            if (found := tool(bench.work, project)[1]) != expected:
                sys.exit(f"in {shape.name}, {name} found {sorted(found.items())}, not {sorted(expected.items())}")
        measured = f"{len(expected)} kinds, with the same counts: {', '.join(bench.tools)}"
        bench.figures.findings[f"Planted faults, {shape.name}"] = measured


def full(bench: Bench) -> None:
    for shape in bench.shapes:
        case, project = f"Full check, {shape.name}", bench.warmed(bench.work.clean(shape, bench.rows))
        contenders = {name: partial(on_clean, tool, bench.work, project) for name, tool in bench.tools.items()}
        contenders["decoding alone"] = partial(tools.decode_floor, project)
        small = bench.work.clean(shape, ROWS_WITH_FAULTS)
        contenders[f"{OURS}, on {ROWS_WITH_FAULTS:,} rows"] = partial(on_clean, tools.ours, bench.work, small)
        bench.timed(case, contenders)


def append(bench: Bench) -> None:
    for shape in bench.shapes:
        case, project = f"Monitor after a 1% append, {shape.name}", _monitored(bench, shape)
        contenders = {OURS: _appending_monitor(bench, project)}
        if "soda" in bench.rivals:
            contenders[SODA] = partial(on_clean, tools.soda, bench.work, project)
        bench.timed(case, contenders)


def _appending_monitor(bench: Bench, project: Project) -> Callable[[], Cost]:
    turns, rows = count(), [0]

    def monitor() -> Cost:
        write_rows("one_percent_more", project.tables, project.shape, bench.rows, next(turns))
        cost, report = _monitor(project)
        if report["rows"] <= rows[-1]:
            sys.exit(f"the monitor did not see the rows appended to {project.shape.name}")
        rows.append(report["rows"])
        return cost

    return monitor


def running(bench: Bench) -> None:
    now = datetime.now(UTC).isoformat()
    for shape in bench.shapes:
        project = bench.warmed(bench.work.copy_of(bench.work.clean(shape, bench.rows)))
        with _running(project, "hashes", now) as cached, _running(project, "no_hashes", now) as uncached:
            turns = []
            for turn in range(WARM_UP_APPENDS + bench.rounds):
                write_rows("one_percent_more", project.tables, shape, bench.rows, turn)
                answers = _ask(cached, "incremental"), _ask(uncached, "incremental"), _ask(cached, "full")
                whole = answers[-1][1]
                said = [(report["rows"], report["results"]) for _, report in answers]
                if said.count(said[-1]) < len(said) or tools.found_in(whole):
                    sys.exit(f"after an append to {shape.name}, the reports are not the same clean one")
                turns.append([cost for cost, _ in answers])
        costs = map(typical, zip(*turns[WARM_UP_APPENDS:], strict=True))
        names = "incremental", "incremental, without key hashes in memory", "full"
        bench.figures.costs[f"A 1% append in a running process, {shape.name}"] = dict(zip(names, costs, strict=True))


@contextmanager
def _running(project: Project, how: str, now: str) -> Iterator[subprocess.Popen[str]]:
    command = [sys.executable, PROGRAMS / "running.py", project.contract, how, now]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=project.folder, env=environment(), **pipes) as process:
        _ask(process, "incremental")
        yield process


def _ask(process: subprocess.Popen[str], how: str) -> tuple[Cost, dict[str, Any]]:
    print(how, file=process.stdin, flush=True)
    answer = json.loads(process.stdout.readline() or sys.exit("the running process ended"))
    return Cost(*answer["cost"]), answer["report"]


def unchanged(bench: Bench) -> None:
    for shape in bench.shapes:
        case, project = f"Monitor on an unchanged table, {shape.name}", _monitored(bench, shape)
        runs = [_monitor(project) for _ in range(bench.rounds)]
        bench.figures.costs[case] = {OURS: typical([cost for cost, _ in runs])}
        read = max((report["read"] for _, report in runs), key=lambda read: read["files"])
        bench.figures.findings[case] = f"it read {read['files']} of {read['of_files']} data files"


def _monitored(bench: Bench, shape: Shape) -> Project:
    project = bench.warmed(bench.work.copy_of(bench.work.clean(shape, bench.rows)))
    _monitor(project)
    return project


def _monitor(project: Project) -> tuple[Cost, dict[str, Any]]:
    cost, report = tools.our_report(project, "monitor")
    if found := tools.found_in(report):
        sys.exit(f"the monitor found {found} in {project.shape.name}, which has no faults")
    return cost, report


def tall(bench: Bench) -> None:
    projects = {f"{rows:,} rows": bench.work.clean(PAYMENTS, rows) for rows in (bench.rows, bench.rows * 10)}
    _time_validation(bench, "Ten times the rows", projects)


def wide(bench: Bench) -> None:
    projects = {f"{columns:,} columns": bench.work.wide(columns, bench.rows // 100) for columns in (100, 1000)}
    _time_validation(bench, f"Ten times the columns, of {bench.rows // 100:,} rows", projects)


def _time_validation(bench: Bench, case: str, projects: dict[str, Project]) -> None:
    contenders = {name: partial(on_clean, tools.ours, bench.work, bench.warmed(p)) for name, p in projects.items()}
    bench.timed(case, contenders)


def reconcile(bench: Bench) -> None:
    project = bench.warmed(bench.work.copy_of(bench.work.clean(PAYMENTS, bench.rows)))
    write_rows("revenue_by_day", project.tables)
    revenue = project.contract.with_name("revenue.yaml")
    revenue.write_text(json.dumps(contracts.revenue(PAYMENTS)))

    def reconciled() -> Cost:
        finished = run([CONTRACTS, "validate", revenue, "--format", "json"], project.folder)
        if tools.found_in(json.loads(finished.out)):
            sys.exit("revenue does not add up to the payments that it was made from")
        return finished.cost

    full_check = partial(on_clean, tools.ours, bench.work, project)
    bench.timed("Reconciling payments by day", {"reconciliation": reconciled, "full check": full_check})


def drift(bench: Bench) -> None:
    project = bench.warmed(bench.work.copy_of(bench.work.clean(PAYMENTS, bench.rows)))
    document = contracts.ours(PAYMENTS) | {"name": "watched"}
    watched = project.contract.with_name("watched.yaml")
    watched.write_text(json.dumps(document | {"sla": document["sla"] | {"drift": "auto"}}))
    last_row = datetime(2025, 1, 1, tzinfo=UTC) + bench.rows * timedelta(milliseconds=200)
    # A small table has too little history, but is summarized all the same.
    outcomes = {"passed"} if bench.rows >= 10_000_000 else {"passed", "skipped"}

    def validate(contract: Path) -> Cost:
        command = [CONTRACTS, "validate", contract, "--format", "json", "--now", last_row.isoformat()]
        finished = run(command, project.folder)
        if not outcomes.issuperset(result["outcome"] for result in json.loads(finished.out)["results"]):
            sys.exit(f"{contract} does not pass on the clean payments")
        return finished.cost

    contenders = {"without drift": project.contract, "`drift: auto`": watched}
    bench.timed("Drift, payments", {name: partial(validate, path) for name, path in contenders.items()})


def dagster(bench: Bench) -> None:
    folder = many_contracts.write(bench.work.folder / "data" / "many", bench.contracts)
    program = [sys.executable, PROGRAMS / "load_definitions.py"]
    graph = run([*program, "describe", folder / "contracts"], folder).out
    (folder / "graph.json").write_text(graph)
    assets = json.loads(graph)
    case = f"Dagster loading {bench.contracts} contracts ({sum(len(asset['checks']) for asset in assets):,} checks)"
    bench.timed(
        case,
        {
            OURS: lambda: run([*program, "ours", folder / "contracts"], folder).cost,
            "bare Dagster": lambda: run([*program, "bare", folder / "graph.json"], folder).cost,
        },
    )


def imports(bench: Bench) -> None:
    folder = many_contracts.write(bench.work.folder / "data" / "one", 1)
    old = next((folder / "contracts").rglob("*.yaml"))
    new = folder / "new.yaml"
    new.write_text(old.read_text().replace("nullable: false", "nullable: true", 1))
    commands = {
        "`--help`": ["--help"],
        "`lint`": ["lint", old],
        "`diff`": ["diff", "--baseline", old, "--proposed", new],
    }
    heavy = set()
    for arguments in commands.values():
        lines = run([sys.executable, "-X", "importtime", CONTRACTS, *arguments], folder).err.splitlines()
        heavy |= HEAVY_IMPORTS & {line.rpartition("|")[2].strip().partition(".")[0] for line in lines}
    case = ", ".join(commands)
    bench.timed(case, {name: lambda a=a: run([CONTRACTS, *a], folder).cost for name, a in commands.items()})
    bench.figures.findings[case] = f"they import {', '.join(sorted(heavy)) or 'no Dagster, pandas or Spark'}"


def files(bench: Bench) -> None:
    def validate(project: Project) -> Cost:
        cost, report = tools.our_report(project, "validate", "--source", project.tables / PAYMENTS.name)
        if tools.found_in(report) or report["rows"] != bench.rows:
            sys.exit(f"the report on {project.folder} is not that of its clean rows")
        return cost

    projects = {
        "Delta": bench.work.clean(PAYMENTS, bench.rows),
        "Parquet": bench.work.as_files("parquet", bench.rows),
        "CSV": bench.work.as_files("csv", bench.rows),
    }
    bench.timed("Full check by format", {name: partial(validate, bench.warmed(p)) for name, p in projects.items()})


def postgres(bench: Bench) -> None:
    """The CPU time and the memory are those of the tool, without the server's."""
    work, checkers = bench.work, {OURS: database.ours} | ({SODA: database.soda} if "soda" in bench.rivals else {})
    with database.server() as server:
        faulty, expected = server.with_rows_of(work.faulty(PAYMENTS)), planted(PAYMENTS)
        for name, tool in checkers.items():
            if (found := tool(work, faulty)[1]) != expected:
                sys.exit(f"in Postgres, {name} found {sorted(found.items())}, not {sorted(expected.items())}")
        project = server.with_rows_of(work.clean(PAYMENTS, bench.rows))
        contenders = {name: partial(on_clean, tool, work, project) for name, tool in checkers.items()}
        bench.timed("Full check in Postgres, payments", contenders)
        streamed = {
            f"{rows:,} rows": server.with_rows_of(work.clean(PAYMENTS, rows), database.STREAMED_RULES)
            for rows in (bench.rows // 10, bench.rows)
        }
        contenders = {name: partial(on_clean, database.ours, work, each) for name, each in streamed.items()}
        bench.timed("The same with two rules that are streamed", contenders)


USUAL = (full, append, running, unchanged, tall, wide, reconcile, drift, dagster, imports)
CASES = {case.__name__: case for case in (faults, *USUAL, files, postgres)}
