"""How each contract did over the lookback. The dashboard and the trend alerts both count this way."""

from dataclasses import dataclass, fields
from datetime import datetime
from itertools import groupby

import pyarrow as pa

from contracts_pipeline.dashboard.session import Lookback, Session, open_session
from contracts_pipeline.governance.history import SLA_METRICS, VALIDATION_LOG
from contracts_pipeline.governance.registry_tables import REGISTRY
from contracts_pipeline.governance.store import Store
from contracts_pipeline.governance.versions import current

OUTCOME_SUMS = """
    coalesce(sum(checks_met), 0)::BIGINT AS checks_met,
    coalesce(sum(checks_failed), 0)::BIGINT AS checks_failed,
    coalesce(sum(checks_errored), 0)::BIGINT AS checks_errored,
    coalesce(sum(checks_skipped), 0)::BIGINT AS checks_skipped,
    percent(sum(checks_met), sum(checks_met + checks_failed + checks_errored)) AS compliance_percent"""

_REGISTERED = (
    *("contract_id", "version", "status", "domain", "producer_team", "producer_contact"),
    *("availability_sla", "review_due", "in_force_from", "updated_at"),
)


@dataclass(frozen=True, kw_only=True)
class ContractFigures:
    """As the columns of `dashboard_compliance_by_contract`. A percent is None when nothing was there to judge."""

    contract_id: str
    runs: int
    compliance_percent: float | None
    schema_failure_percent: float | None
    days_with_breaches: int
    availability_percent: float | None
    availability_sla: float | None
    availability_met: bool | None


def contract_figures(store: Store, now: datetime, lookback_days: int) -> dict[str, ContractFigures]:
    """By name, for each contract that is registered or was monitored in the lookback."""
    with open_session(store, Lookback(now, lookback_days)) as session:
        count_history(session, all_time=False)
        names = ", ".join(field.name for field in fields(ContractFigures))
        rows = session.query(f"SELECT {names} FROM figures ORDER BY contract_id").to_pylist()
    return {row["contract_id"]: ContractFigures(**row) for row in rows}


def count_history(session: Session, *, all_time: bool) -> None:
    """Leaves `registered`, `runs`, `checks`, `contract_days` and `figures` in the session.

    Counts are always the lookback's. `all_time` lets the times of checks and runs reach back before it.
    """
    session.keep("registered", "FROM versions", versions=_current_versions(session.store))
    # A run's checks are written before its log row, so in this order no run is seen without them.
    columns = "run_id contract_id version contract_status check_timestamp readable fresh all_checks"
    session.keep("runs", "FROM log", log=session.counted(VALIDATION_LOG, columns, all_time=all_time))
    _count_results(session, all_time)
    _count_runs(session)
    session.keep(
        "figures",
        f"""
        WITH results AS (
            SELECT contract_id, {OUTCOME_SUMS},
                   count(*) FILTER (checks_failed + checks_errored > 0) AS breach_days, count(day) AS days_run
            FROM contract_days GROUP BY contract_id)
        SELECT contract_id, results.* EXCLUDE (contract_id, breach_days, days_run),
               coalesce(run_count, 0) AS runs, coalesce(breach_days, 0) AS days_with_breaches,
               {session.lookback.days} - coalesce(days_run, 0) AS days_without_runs,
               schema_failure_percent, availability_percent, availability_sla,
               availability_percent >= availability_sla AS availability_met
        FROM (SELECT contract_id FROM registered UNION SELECT contract_id FROM checks)
        LEFT JOIN results USING (contract_id) LEFT JOIN run_shares USING (contract_id)
        LEFT JOIN registered USING (contract_id)""",
    )


def _current_versions(store: Store) -> pa.Table:
    versions = store.read(REGISTRY, _REGISTERED).sort_by("contract_id")
    by_name = groupby(versions.to_pylist(), key=lambda row: row["contract_id"])
    return pa.Table.from_pylist([current(rows) for _, rows in by_name], versions.schema)


def _count_results(session: Session, all_time: bool) -> None:
    """One pass over the history, with as little as possible to do for each of its rows."""
    session.keep(
        "tallies",
        """
        SELECT contract_id, check_id, category, day, outcome, recent, count(*) AS results, max(moment) AS latest
        FROM (SELECT *, check_timestamp AS moment, moment >= since() AS recent, if(recent, day_of(moment), NULL) AS day
              FROM metrics)
        GROUP BY GROUPING SETS ((contract_id, check_id, category, outcome, recent), (contract_id, day, outcome, recent))
        """,
        metrics=session.counted(
            SLA_METRICS, "contract_id check_id category check_timestamp outcome", all_time=all_time
        ),
    )
    counts = ", ".join(
        f"coalesce(sum(results) FILTER (recent AND outcome = '{outcome}'), 0)::BIGINT AS checks_{name}"
        for outcome, name in (("passed", "met"), ("failed", "failed"), ("error", "errored"), ("skipped", "skipped"))
    )
    session.keep("contract_days", f"SELECT contract_id, day, {counts} FROM tallies WHERE day NOTNULL GROUP BY ALL")
    session.keep(
        "checks",
        f"""
        SELECT row_number() OVER ()::INT AS key, contract_id, check_id, arg_max(category, latest) AS category, {counts},
               max(latest) AS last_run_at, max(latest) FILTER (outcome != 'skipped') AS last_judged_at,
               max(latest) FILTER (outcome IN ('failed', 'error')) AS last_missed_at,
               max(latest) FILTER (outcome = 'passed' AND NOT recent) AS last_met_before
        FROM tallies WHERE check_id NOTNULL GROUP BY contract_id, check_id""",
    )


def _count_runs(session: Session) -> None:
    """A run that judged no schema check says nothing about the schema, and likewise for freshness."""
    session.keep(
        "run_shares",
        """
        WITH found AS (
            SELECT contract_id, run_id,
                   bool_or(outcome = 'failed') FILTER (category = 'schema' AND outcome IN ('passed', 'failed'))
                       AS schema_failed,
                   bool_or(category = 'freshness' AND outcome = 'skipped') AS freshness_skipped
            FROM metrics GROUP BY ALL),
        judged AS (
            SELECT contract_id, schema_failed,
                   CASE WHEN NOT readable OR NOT fresh THEN false WHEN freshness_skipped THEN NULL
                        WHEN fresh OR all_checks THEN true END AS available
            FROM runs LEFT JOIN found USING (contract_id, run_id) WHERE check_timestamp >= since())
        SELECT contract_id, count(*) AS run_count,
               percent(count(*) FILTER (schema_failed), count(schema_failed)) AS schema_failure_percent,
               percent(count(*) FILTER (available), count(available)) AS availability_percent
        FROM judged GROUP BY contract_id""",
        metrics=session.counted(
            SLA_METRICS, "contract_id run_id category outcome", [("category", "in", ("schema", "freshness"))]
        ),
    )
