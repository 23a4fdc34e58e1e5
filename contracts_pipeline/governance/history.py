"""What each run found: a row per check, and a row per run."""

import sys
from collections.abc import Sequence
from typing import Literal

import pyarrow as pa

from contracts_pipeline.checks.compiler import compile_checks
from contracts_pipeline.contract.model import Contract
from contracts_pipeline.governance.spec import FLAG, INTEGER, NUMBER, TEXT, TIME, Filter, Row, TableSpec, column
from contracts_pipeline.governance.store import Store
from contracts_pipeline.report import Report

Role = Literal["monitor", "producer", "consumer"]

_RUN = [
    column("run_id", TEXT, "The run. One run may check many contracts.", required=True),
    column("contract_id", TEXT, "The contract's name.", required=True),
    column("version", TEXT, "The contract's version.", required=True),
    column("contract_status", TEXT, "draft, active, deprecated or retired, at the time of the run.", required=True),
    column("role", TEXT, "Who ran the checks: monitor, producer or consumer.", required=True),
    column("check_timestamp", TIME, "The time for which the checks were judged.", required=True),
]

SLA_METRICS = TableSpec(
    name="contract_sla_metrics",
    description="One row per check per run.",
    key=("run_id", "contract_id", "check_id"),
    schema=pa.schema(
        [
            *_RUN,
            column("check_id", TEXT, "The check, such as not_null:order_id.", required=True),
            column("category", TEXT, "The check's category, such as completeness.", required=True),
            column("severity", TEXT, "high, medium or low.", required=True),
            column("outcome", TEXT, "passed, failed, error (could not be measured) or skipped.", required=True),
            column("sla_met", FLAG, "True if passed, false if failed or error, null if skipped."),
            column("failed_rows", INTEGER, "The rows that broke the check, where it counts rows."),
            column("checked_rows", INTEGER, "The rows that the check looked at, where it counts rows."),
            column("value", NUMBER, "The number that was measured."),
            column("unit", TEXT, "The unit of value."),
            column("measured", TEXT, "What was found, in words."),
            column("promised", TEXT, "What the contract promises, in words."),
            column("message", TEXT, "The verdict, in words. It holds no data value."),
        ]
    ),
)

VALIDATION_LOG = TableSpec(
    name="contract_validation_log",
    description="One row per contract per run.",
    key=("run_id", "contract_id"),
    schema=pa.schema(
        [
            *_RUN,
            column("passed", FLAG, "False if a high check failed or any check ended in error.", required=True),
            column("readable", FLAG, "Whether the data could be read.", required=True),
            column("fresh", FLAG, "Whether freshness and delivery held. Null if neither was judged."),
            column("all_checks", FLAG, "False if the run took only some of the contract's checks.", required=True),
            column("checks_passed", INTEGER, "The checks that passed.", required=True),
            column("checks_failed", INTEGER, "The checks that failed, at any severity.", required=True),
            column("checks_errored", INTEGER, "The checks that could not be measured.", required=True),
            column("checks_skipped", INTEGER, "The checks that were skipped.", required=True),
            column("source", TEXT, "The table or files that were checked."),
            column("table_version", INTEGER, "The Delta version that was checked."),
            column("row_count", INTEGER, "The rows in the data."),
            column("size_bytes", INTEGER, "The size of the data as stored."),
            column("column_count", INTEGER, "The columns in the data."),
            column("duration_seconds", NUMBER, "How long the checks took."),
            column("peak_memory_bytes", INTEGER, "The most memory that the process had held when the checks ended."),
        ]
    ),
)

TABLES = (SLA_METRICS, VALIDATION_LOG)


def record(
    store: Store, contract: Contract, report: Report, *, run_id: str, role: Role, seconds: float | None = None
) -> bool:
    """Writes a report to the history. False if this run had recorded the contract already: its first verdicts stand."""
    checks = metric_rows(contract, report, run_id, role)
    if store.append_once(SLA_METRICS, checks) < len(checks):
        # An earlier attempt may have died before its log row, which must agree with the checks that it left.
        checks = store.rows(SLA_METRICS, where=[("run_id", "=", run_id), ("contract_id", "=", contract.name)])
    return bool(store.append_once(VALIDATION_LOG, [log_row(contract, report, checks, run_id, role, seconds)]))


def is_news(store: Store, report: Report, run_id: str) -> bool:
    """Whether a run's record cannot stand for this report: its outcomes differ, or it is no longer the last word."""
    own: Filter = ("contract_id", "=", report.contract)
    rows = store.rows(SLA_METRICS, where=[own, ("run_id", "=", run_id)])
    if not rows:
        return False
    recorded = {(row["version"], row["check_id"], row["outcome"]) for row in rows}
    if not recorded.issuperset((report.version, r.id, r.outcome) for r in report.results):
        return True
    later: list[Filter] = [own, ("role", "=", rows[0]["role"]), ("check_timestamp", ">", rows[0]["check_timestamp"])]
    return bool(store.rows(VALIDATION_LOG, ["run_id"], later))


def metric_rows(contract: Contract, report: Report, run_id: str, role: Role) -> list[Row]:
    run = _run(contract, report, run_id, role)
    copied = [name for name in SLA_METRICS.schema.names if name not in run and name != "check_id"]
    return [run | {"check_id": r.id} | {name: getattr(r, name) for name in copied} for r in report.results]


def log_row(
    contract: Contract, report: Report, checks: Sequence[Row], run_id: str, role: Role, seconds: float | None = None
) -> Row:
    """`checks` are the run's rows in `contract_sla_metrics`."""
    outcomes = [check["outcome"] for check in checks]
    timely = [check["sla_met"] for check in checks if check["category"] == "freshness" and check["sla_met"] is not None]
    violated = any(check["outcome"] == "failed" and check["severity"] == "high" for check in checks)
    run = _run(contract, report, run_id, role)
    return {name: (checks[0] if checks else run)[name] for name in run} | {
        "passed": not violated and "error" not in outcomes,
        "readable": report.columns is not None,
        "fresh": all(timely) if timely else None,
        "all_checks": {check.id for check in compile_checks(contract)} <= {check["check_id"] for check in checks},
        "checks_passed": outcomes.count("passed"),
        "checks_failed": outcomes.count("failed"),
        "checks_errored": outcomes.count("error"),
        "checks_skipped": outcomes.count("skipped"),
        "source": report.source,
        "table_version": report.table_version,
        "row_count": report.rows,
        "size_bytes": report.bytes,
        "column_count": report.columns,
        "duration_seconds": seconds,
        "peak_memory_bytes": _peak_memory(),
    }


def _run(contract: Contract, report: Report, run_id: str, role: Role) -> Row:
    return {
        "run_id": run_id,
        "contract_id": contract.name,
        "version": contract.version,
        "contract_status": contract.status,
        "role": role,
        "check_timestamp": report.checked_at,
    }


def _peak_memory() -> int | None:
    if sys.platform == "win32":
        return None
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
