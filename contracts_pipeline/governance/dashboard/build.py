"""Builds the dashboard's tables from the history and the registry."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

import pyarrow as pa

from contracts_pipeline.checks.registry import all_kinds
from contracts_pipeline.governance.alerts.tables import ALERT_STATE
from contracts_pipeline.governance.dashboard import tables
from contracts_pipeline.governance.dashboard.breaches import find_breaches, find_notified
from contracts_pipeline.governance.dashboard.carrying import carry_over
from contracts_pipeline.governance.dashboard.daily.reading import History, compute
from contracts_pipeline.governance.dashboard.daily.rolling_up import roll_up
from contracts_pipeline.governance.dashboard.details import alert_details, check_details, partition_details
from contracts_pipeline.governance.dashboard.figures import OUTCOME_SUMS, compute_figures, count_history
from contracts_pipeline.governance.dashboard.session import Lookback, Session
from contracts_pipeline.governance.dashboard.time_share import TIME_SUMS
from contracts_pipeline.governance.registry.tables import SLAS
from contracts_pipeline.governance.store import Store, TableSpec

# An unreadable table breaks all its checks at once, and would otherwise outweigh every other recovery.
_BREACH_COUNTS = """
    count(*) AS breaches, count(*) FILTER (state = 'open') AS open_breaches,
    avg(minutes_to_recover) FILTER (nth = 1) AS mean_minutes_to_recover
    FROM (SELECT contract_id, category, state, minutes_to_recover,
                 row_number() OVER (PARTITION BY contract_id, opened_at, ended_at, state, {}) AS nth FROM breaches)"""
_COUNTS = "coalesce(COLUMNS('^(checks_(met|failed|errored|skipped)|breaches|open_breaches)$'), 0)"
# Only a run knows whether the source has grants, so one that had all the checks overrules the registry on these.
_OF_GRANTS = ", ".join(f"'{kind.category.name}'" for kind in all_kinds() if kind.needs_grants)

_QUERIES = {
    tables.BY_CONTRACT: f"""
        WITH latest AS (
            SELECT contract_id, max(last_run_at) AS last_checked_at, max(last_judged_at) AS last_judged_at
            FROM checks GROUP BY ALL),
        monitored AS (
            SELECT contract_id, arg_max(version, (last_at, version)) AS version,
                   arg_max(contract_status, (last_at, version, contract_status)) AS status,
                   max(last_at) FILTER (all_checks) AS last_whole_run_at
            FROM runs GROUP BY ALL),
        expected AS (
            SELECT contract_id, check_id FROM slas JOIN registered USING (contract_id, version)
            LEFT JOIN monitored USING (contract_id)
            WHERE category != 'availability' AND registered.status IN ('active', 'deprecated')
              AND (category NOT IN ({_OF_GRANTS}) OR last_whole_run_at ISNULL)
            UNION SELECT contract_id, check_id FROM checks LEFT JOIN monitored USING (contract_id)
            WHERE last_run_at >= coalesce(last_whole_run_at, last_run_at)),
        unjudged AS (
            SELECT contract_id, count(*) FILTER (NOT lately(table_judged_at)) AS checks_without_verdict
            FROM expected LEFT JOIN checks USING (contract_id, check_id) GROUP BY ALL),
        broken AS (SELECT contract_id, {_BREACH_COUNTS.format("contract_id")} GROUP BY ALL)
        SELECT contract_id, coalesce(registered.version, monitored.version) AS version,
               coalesce(registered.status, monitored.status) AS status, registered.version NOTNULL AS registered,
               domain, producer_team, producer_contact,
               CASE WHEN open_breaches > 0 THEN 'breached'
                    WHEN registered.status = 'retired' OR registered.status ISNULL AND ended_at NOTNULL THEN 'retired'
                    WHEN registered.status = 'draft' AND last_checked_at ISNULL THEN 'draft'
                    WHEN NOT lately(last_judged_at) OR file_is_invalid OR ended_at NOTNULL THEN 'unchecked'
                    WHEN checks_without_verdict > 0 OR coalesce(registered.version, last_whole_run_at::TEXT) ISNULL
                    THEN 'partly_checked' ELSE 'met' END AS state,
               compliance_percent, {_COUNTS}, mean_minutes_to_recover, runs, last_checked_at,
               if(state = 'retired', 0, coalesce(checks_without_verdict, 0)) AS checks_without_verdict,
               days_with_breaches, days_without_runs, schema_failure_percent,
               availability_percent, figures.availability_sla, availability_met, review_due,
               time_met_percent, minutes_met, minutes_in_breach, minutes_unchecked,
               coalesce(state NOT IN ('draft', 'retired') AND review_due < day_of(as_of()), false) AS review_overdue
        FROM figures LEFT JOIN registered USING (contract_id) LEFT JOIN latest USING (contract_id)
        LEFT JOIN monitored USING (contract_id) LEFT JOIN unjudged USING (contract_id)
        LEFT JOIN broken USING (contract_id) LEFT JOIN unloadable USING (contract_id)
        LEFT JOIN endings USING (contract_id)""",
    tables.DAILY_TREND: f"""
        SELECT day, {OUTCOME_SUMS}, coalesce(any_value(run_count), 0) AS runs, count(checks_met) AS contracts_checked,
               count(*) FILTER (checks_failed + checks_errored > 0) AS contracts_breached, {TIME_SUMS}
        FROM (SELECT day_of(moment) AS day FROM generate_series(since(), as_of(), INTERVAL 1 DAY) days(moment))
        LEFT JOIN (FROM contract_days FULL JOIN time_days USING (contract_id, day)) USING (day)
        LEFT JOIN (SELECT day, sum(amount)::BIGINT AS run_count FROM counted_runs GROUP BY ALL) USING (day)
        GROUP BY day""",
    tables.OVERALL: f"""
        FROM (SELECT {OUTCOME_SUMS}, sum(runs)::BIGINT AS runs,
                     count(*) FILTER (contracts_checked = 0) AS days_without_runs FROM {tables.DAILY_TREND.name}),
             (SELECT {_BREACH_COUNTS.format("contract_id")}),
             (SELECT {TIME_SUMS} FROM time_days),
             (SELECT count(*) AS contracts, count(*) FILTER (state = 'met') AS contracts_met,
                     count(*) FILTER (state = 'breached') AS contracts_breached,
                     count(*) FILTER (state = 'partly_checked') AS contracts_partly_checked,
                     count(*) FILTER (state = 'unchecked') AS contracts_unchecked,
                     count(availability_sla) AS availability_slas,
                     count(*) FILTER (availability_met) AS availability_slas_met,
                     count(*) FILTER (NOT availability_met) AS availability_slas_missed,
                     count(*) FILTER (review_overdue) AS overdue_reviews
              FROM {tables.BY_CONTRACT.name} WHERE state NOT IN ('draft', 'retired'))""",
    tables.BY_CHECK_TYPE: f"""
        SELECT category, compliance_percent, {_COUNTS}, mean_minutes_to_recover, coalesce(contracts, 0) AS contracts
        FROM (SELECT category, {OUTCOME_SUMS}, count(DISTINCT contract_id) AS contracts
              FROM checks WHERE last_run_at >= since() GROUP BY category)
        FULL JOIN (SELECT category, {_BREACH_COUNTS.format("category")} GROUP BY ALL) USING (category)""",
    tables.BREACH_SUMMARY: """
        SELECT breaches.*, producer_team, producer_contact, coalesce(channels, []) AS told
        FROM breaches LEFT JOIN registered USING (contract_id)
        LEFT JOIN notified USING (contract_id, check_id, opened_at)""",
    tables.FRESHNESS: f"""
        WITH ages AS (
            SELECT contract_id, unnest(string_split(ages, ' '))::DOUBLE / 60 AS age FROM freshness),
        spread AS (
            SELECT contract_id, min(age) AS min_age_minutes, quantile_cont(age, [0.5, 0.95]) AS quantiles,
                   max(age) AS max_age_minutes, count(age) AS known,
                   count(*) FILTER (age <= 15) AS up_to_15m, count(*) FILTER (age > 15 AND age <= 60) AS up_to_1h,
                   count(*) FILTER (age > 60 AND age <= 360) AS up_to_6h,
                   count(*) FILTER (age > 360 AND age <= 1440) AS up_to_24h, count(*) FILTER (age > 1440) AS over_24h
            FROM ages GROUP BY contract_id),
        sums AS (
            SELECT contract_id, arg_max(promised, (last_at, promised)) AS promised, {OUTCOME_SUMS},
                   sum(results) AS results
            FROM freshness GROUP BY contract_id)
        SELECT sums.*, min_age_minutes, quantiles[1] AS median_age_minutes, quantiles[2] AS p95_age_minutes,
               max_age_minutes, coalesce(COLUMNS('^(up_to|over)_'), 0),
               (results - coalesce(known, 0))::BIGINT AS age_unknown
        FROM sums LEFT JOIN spread USING (contract_id)""",
}
_DAYS = f"""
    SELECT contract_id, day, {OUTCOME_SUMS}, {TIME_SUMS}
    FROM contract_days FULL JOIN time_days USING (contract_id, day) GROUP BY ALL"""
_LATEST_ENDED = f"""
    SELECT contract_id, check_id, state, opened_at, ended_at, duration_minutes, severity, outcome, message, told,
           partitions
    FROM {tables.BREACH_SUMMARY.name} WHERE state != 'open'
    QUALIFY dense_rank() OVER (PARTITION BY contract_id ORDER BY ended_at DESC) <= 5
    ORDER BY ended_at DESC, contract_id, check_id"""


@dataclass(frozen=True)
class Dashboard:
    lookback: Lookback
    tables: Mapping[TableSpec, pa.Table]
    # The rest is detail for the page.
    contract_days: pa.Table
    checks: pa.Table
    latest_ended: pa.Table  # each contract's last few breaches that ended, newest first
    partitions: pa.Table
    alerts: pa.Table
    sources: pa.Table  # that the monitor checked in the lookback, with their contracts' names and versions
    withdrawn: frozenset[str]  # the contracts that are no longer checked, since they were removed or retired


def build_dashboard(
    store: Store,
    now: datetime | None = None,
    lookback_days: int = 30,
    progress: Callable[[str], None] = lambda step: None,
    only: Collection[TableSpec] = tables.TABLES,
) -> Dashboard:
    """Brings the daily summaries up to date, computes all six tables, and replaces the stored ones in `only`."""
    lookback = Lookback(now or datetime.now(UTC), lookback_days)
    roll_up(store, lookback.now, progress)
    carry_over(store, lookback)
    progress("reading the latest results")
    built = compute(store, lookback, partial(computed_dashboard, progress=progress))
    for spec in only:
        progress(f"writing {spec.name}")
        store.replace(spec, built.tables[spec])
    return built


def computed_dashboard(
    session: Session, history: History, progress: Callable[[str], None] = lambda step: None
) -> Dashboard:
    progress("counting the history")
    count_history(session, history)
    checks = check_details(session, history)
    progress("finding the breaches")
    compute_figures(session, history)
    find_breaches(session, history)
    find_notified(session)
    progress("computing the tables")
    return Dashboard(
        lookback=session.lookback,
        tables=_tables(session, history),
        contract_days=session.query(_DAYS),
        checks=checks,
        latest_ended=session.query(_LATEST_ENDED),
        partitions=partition_details(session, history),
        alerts=alert_details(session),
        sources=session.query("SELECT DISTINCT contract_id, version, source FROM runs WHERE last_at >= since()"),
        withdrawn=frozenset(session.query("SELECT contract_id FROM endings")[0].to_pylist()),
    )


def _tables(session: Session, history: History) -> dict[TableSpec, pa.Table]:
    slas = session.store.stream(SLAS, ["contract_id", "version", "check_id", "category"])
    session.create_table("slas", "FROM stored", stored=slas)
    invalid = session.store.stream(
        ALERT_STATE, ["contract_id", "incident_id", "opened_at"], [("kind", "=", "invalid_file")]
    )
    session.create_table(
        "unloadable",
        """
        SELECT DISTINCT contract_id, true AS file_is_invalid
        FROM invalid WHERE incident_id NOTNULL AND opened_at <= as_of()""",
        invalid=invalid,
    )
    session.create_table(
        "freshness",
        """
        SELECT *, results * (outcome = 'passed')::INT AS checks_met,
               results * (outcome = 'failed')::INT AS checks_failed,
               results * (outcome = 'error')::INT AS checks_errored,
               results * (outcome = 'skipped')::INT AS checks_skipped
        FROM streaks WHERE check_id = 'freshness' AND last_at >= since()""",
        streaks=history.results(
            "contract_id check_id last_at results outcome ages promised",
            [("check_id", "=", "freshness")],
            since=session.lookback.start,
        ),
    )
    for spec, sql in _QUERIES.items():
        session.create_table(spec.name, sql)
    stamped = f"SELECT *, as_of() AS as_of, {session.lookback.days} AS lookback_days FROM {{}} ORDER BY 1"
    return {spec: spec.table(session.query(stamped.format(spec.name))) for spec in tables.TABLES}
