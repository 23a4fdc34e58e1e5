"""Finds how a check fails at present, which sets a waiver's cap and is held against it."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from contracts_pipeline.checks.report import Report, Result
from contracts_pipeline.contract.model import Contract
from contracts_pipeline.governance.deleted_results import deleted_verdicts
from contracts_pipeline.governance.history import SLA_METRICS
from contracts_pipeline.governance.store import Filter, Store
from contracts_pipeline.validation.containment import checked
from contracts_pipeline.validation.options import Options

_Latest = dict[str | None, Result]  # by partition, with None for the whole table


def known_failure(store: Store, contract: Contract, check: str, partition: str | None, now: datetime) -> Result | None:
    """Returns the failure that the monitor last recorded, or else the result that the table gives now.

    It returns None if the check has no verdict from either.
    """
    latest = _recorded(store, contract, check, now)
    whole, own = latest.get(None), latest.get(partition)
    in_table = whole.partitions if whole else ()
    has_spread = any(key and key not in in_table and each.outcome == "failed" for key, each in latest.items())
    if own and own.outcome == "failed" and (partition or not has_spread):
        return own
    options = Options(settings=store.settings, now=now, partitions=[partition] if partition else [])
    found = measured(contract, check, options) if contract.source else None
    if partition is None:
        return found or _in_all(latest)
    if own or whole is None or partition not in in_table:
        return found or own
    # Rows that went bad after the monitor's run are not part of the known failure.
    has_grown = found is None or (found.failed_rows or 0) > (whole.failed_rows or 0)
    return whole if has_grown else found


def measured(contract: Contract, check: str, options: Options) -> Result | None:
    """Runs one check. Returns None unless it passes or fails."""
    results = checked(contract, replace(options, only={check})).results
    return next((result for result in results if result.id == check and result.outcome in ("passed", "failed")), None)


def estimated(store: Store, contract: Contract, check: str, reports: Sequence[Report]) -> Result | None:
    """Adds up a check's failures in these partitions and the recorded ones, for a table that cannot be read whole."""
    found = {report.partition: result for report in reports for result in report.results if result.id == check}
    return _in_all(_recorded(store, contract, check, reports[0].checked_at) | found)


def _recorded(store: Store, contract: Contract, check: str, now: datetime) -> _Latest:
    """Returns the monitor's latest verdicts, apart from those that a later one on the whole table overrules."""
    where: list[Filter] = [("contract_id", "=", contract.name), ("check_id", "=", check), ("role", "=", "monitor")]
    where += [("outcome", "in", {"passed", "failed"}), ("check_timestamp", "<=", now)]
    copied = ["category", "outcome", "severity", "promised", "message", "failed_rows", "fails_outside_partitions"]
    rows = store.rows(SLA_METRICS, ["check_timestamp", "run_id", "partition", "failed_partitions", *copied], where)
    rows += [row for row in deleted_verdicts(store, contract.name, check) if row["check_timestamp"] <= now]
    latest: _Latest = {}
    for row in sorted(rows, key=lambda row: (row["check_timestamp"], bool(row["partition"]), row["run_id"])):
        if row["partition"] is None and row["fails_outside_partitions"] is not None:
            latest.clear()
        own = {name: row[name] for name in copied}
        latest[row["partition"]] = Result(id=check, partitions=tuple(row["failed_partitions"] or ()), **own)
    return latest


def _in_all(latest: _Latest) -> Result | None:
    failed = {key: result for key, result in latest.items() if result.outcome == "failed"}
    if not failed:
        return latest.get(None)
    if any(result.failed_rows is None for result in failed.values()):
        keys = {key for own, result in failed.items() for key in ([own] if own else result.partitions)}
        return replace(next(iter(failed.values())), partitions=tuple(sorted(keys)))
    counts = {key: result.failed_rows or 0 for key, result in failed.items() if key}
    rows, whole = sum(counts.values()), failed.get(None)
    if whole and (whole.fails_outside_partitions is not False or not latest.keys() >= set(whole.partitions)):
        rows += max((whole.failed_rows or 0) - sum(counts.get(key, 0) for key in whole.partitions), 0)
    first = next(iter(failed.values()))
    return replace(first, failed_rows=rows, partitions=tuple(sorted(counts)), failed_rows_by_partition=counts)
