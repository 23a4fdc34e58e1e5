"""Chooses how to reconstruct a table's past, and replays the checks on it."""

from contextlib import closing
from datetime import datetime, timedelta
from itertools import islice

from contracts_pipeline.backends.readers.locate import locate
from contracts_pipeline.backends.readers.table_folders import is_iceberg
from contracts_pipeline.backends.registry import backend_for, open_table
from contracts_pipeline.backends.table import Table, VersionedTable
from contracts_pipeline.checks.compiler import compile_checks
from contracts_pipeline.checks.registry import all_kinds
from contracts_pipeline.contract import words
from contracts_pipeline.contract.errors import ContractError, SourceError
from contracts_pipeline.contract.keys import partitioning_of, time_column
from contracts_pipeline.contract.model import Contract
from contracts_pipeline.contract.partitions import TimePartitioning
from contracts_pipeline.contract.settings import Settings
from contracts_pipeline.validation.options import Options
from contracts_pipeline.validation.replay.by_history import runs_by_history
from contracts_pipeline.validation.replay.by_partitions import runs_by_partitions
from contracts_pipeline.validation.replay.by_rows import runs_by_rows
from contracts_pipeline.validation.replay.results import By, CheckReplay, Replay
from contracts_pipeline.validation.replay.runs import moments_between
from contracts_pipeline.validation.runner import check_time

_MOST_RUNS = 200_000
_MOST_COMMITS_OF_A_LOAD = 2000
_OR_PARTITIONS = "; a contract with time partitions can be replayed by those"
_OR_ROWS = "; to go by the times of its rows instead, pass --by rows"


def replay(
    contract: Contract, source: str | None, span: timedelta, every: timedelta, options: Options, by: By | None = None
) -> Replay:
    """Runs the checks that can be replayed, once for each `every` of the last `span`.

    By default it goes by the table's history, unless that says nothing and the contract has time partitions or learns.
    """
    checks = [check for check in compile_checks(contract) if check.can_replay]
    if not checks:
        *others, last = dict.fromkeys(kind.kind for kind in all_kinds() if kind.can_replay)
        raise ContractError(f"{contract.name} promises no {', '.join(others)} or {last}, so there is nothing to replay")
    if span // every > _MOST_RUNS:
        raise ContractError(f"that is more than {_MOST_RUNS:,} runs; replay fewer days, or less often")
    found = partitioning_of(contract)
    periods = found if isinstance(found, TimePartitioning) and by in (None, "partitions") else None
    if by == "partitions" and not periods:
        raise ContractError(f"{contract.name} has no time partitions to go by")
    learns = by is None and not periods and any(check.is_learnt for check in checks)
    column = time_column(contract) if by == "rows" or learns else None
    if by == "rows" and not column:
        raise ContractError(f"{contract.name} has no sla.time_column to go by")
    options.progress("reading the table's history")
    with closing((open_table if periods or column else _open_versioned)(contract, source, options.settings)) as table:
        now = check_time(contract, options)
        moments, lately = moments_between(now - span, now, every), f"in the last {words.duration(span)}"
        if periods and (by or _was_loaded_in_one_go(table, periods.at(0).end - periods.at(0).start)):
            by, nothing = "partitions", f"no run {lately} comes after the first partition, {periods.at(0).key}"
            runs = list(runs_by_partitions(contract, periods, checks, table, moments, options))
        elif column and (by or _was_loaded_in_one_go(table, timedelta(days=1))):
            by, nothing = "rows", f"no run {lately} comes after its oldest row"
            runs = list(runs_by_rows(contract, column, checks, table, moments, options)) if moments else []
        else:
            assert isinstance(table, VersionedTable)
            by_time = contract.sla.time_column and not found
            by, nothing = "history", f"no run {lately} comes after its first commit{_OR_ROWS if by_time else ''}"
            runs = list(runs_by_history(contract, checks, table, moments, options))
    if not runs:
        raise SourceError(f"{table.label}: {nothing}")
    replays = [CheckReplay(check, [(at, verdict) for own, at, verdict in runs if own is check]) for check in checks]
    return Replay(contract, table.label, by, [moment for moment, _ in replays[0].runs], replays)


def _was_loaded_in_one_go(table: Table, period: timedelta) -> bool:
    """Returns whether the table has no versions, or got all of its data within a quarter of one period."""
    if not isinstance(table, VersionedTable):
        return True
    times: list[datetime] = []
    for commit in islice(table.commits(), _MOST_COMMITS_OF_A_LOAD):
        times += [commit.at] if commit.brought else []
        if times and abs(times[0] - times[-1]) > period / 4:
            return False
        if commit.version == 0:
            return True
    return False


def _open_versioned(contract: Contract, source: str | None, settings: Settings) -> VersionedTable:
    hint = "" if isinstance(partitioning_of(contract), TimePartitioning) else _OR_PARTITIONS
    # Opening a text file would read all of it.
    if (backend := backend_for(source or contract.source, settings)).is_lake:
        place = locate(contract, source, settings)
        if not place.is_delta and not is_iceberg(place.location, settings.storage_options):
            raise SourceError(f"{place.label}: only a Delta or Iceberg table has a past to replay{hint}")
    table = open_table(contract, source, settings)
    if not isinstance(table, VersionedTable):
        table.close()
        cause = (
            "its database keeps no history" if backend.is_connection else "the cluster gives no Delta history for it"
        )
        raise SourceError(f"{table.label}: {cause}, so it has no past to replay{hint}")
    return table
