"""A run publishes in batches, checks side by side, and keeps its tables and its cache from growing slow."""

import os
import signal
import subprocess
import sys
import threading
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

import contracts_pipeline as cp
from contracts_pipeline.backends.table_store import upkeep as lake_upkeep
from contracts_pipeline.governance import batching, history, monitoring, state_store, trend_alerts, upkeep
from contracts_pipeline.governance.alerts import outbox
from contracts_pipeline.governance.alerts.senders.failures import DeliveryError
from contracts_pipeline.governance.alerts.state import OPEN, read_states
from contracts_pipeline.governance.alerts.tables import ALERT_STATE, DELIVERIES
from contracts_pipeline.governance.daily_tables import SUMMARIZED_DAYS
from contracts_pipeline.governance.dashboard.daily import days as daily_days
from contracts_pipeline.governance.dashboard.daily import rolling_up
from contracts_pipeline.governance.history import SLA_METRICS, VALIDATION_LOG
from contracts_pipeline.governance.monitoring import Checked, Run
from contracts_pipeline.governance.state_store import state_store_for
from contracts_pipeline.governance.store import Store
from contracts_pipeline.loading.files import load_text
from contracts_pipeline.validation import side_by_side
from contracts_pipeline.validation.options import Options

TABLES = (SLA_METRICS, VALIDATION_LOG, ALERT_STATE)
TEXT = """name: {0}
version: 1.0.0
source: main.shop.{0}
producer: {{team: shop, contact: shop@example.com}}
schema: [{{name: id, type: bigint, nullable: false}}]
"""
WAIT = 60  # seconds, after which a test fails and does not hang


def checked(name, ids=(1,)):
    contract = load_text(TEXT.format(name), f"{name}.yaml")
    return Checked(contract, [cp.validate(contract, pa.table({"id": pa.array(ids, pa.int64())}))])


def logged(store):
    return sorted((row["run_id"], row["contract_id"]) for row in store.rows(VALIDATION_LOG))


def jobs_of(monkeypatch, store, outcomes, before=lambda name: None):
    """Returns jobs whose checks give these outcomes, after calling `before`."""
    by_name = {each.contract.name: each for each in outcomes}

    def reports(contract, *_):
        before(contract.name)
        return by_name[contract.name].reports

    monkeypatch.setattr(monitoring, "checked_reports", reports)
    settings = replace(store.settings, memory_limit="100MB")  # for one worker
    return [(each.contract, Options(settings=settings)) for each in outcomes]


def test_a_run_of_many_contracts_makes_one_commit_in_each_table(store, monkeypatch):
    for spec in TABLES:
        store.create(spec)
    published = {}
    Run(store, "r").check_and_publish(jobs_of(monkeypatch, store, list(map(checked, "abcde"))), published.__setitem__)
    assert [store.version(spec) for spec in TABLES] == [1, 1, 1]
    assert {place: each.contract.name for place, each in published.items()} == dict(enumerate("abcde"))
    assert logged(store) == [("r", name) for name in "abcde"]


def test_a_full_batch_is_published_and_no_contract_is_split(store, monkeypatch):
    outcomes = list(map(checked, "abcde"))
    store.rows_per_write = 2 * len(outcomes[0].reports[0].results) + 1
    Run(store, "r").check_and_publish(jobs_of(monkeypatch, store, outcomes), lambda *_: None)
    assert store.version(SLA_METRICS) == 3 and len(logged(store)) == 5


@pytest.mark.parametrize(("ids", "limit"), [([None], "URGENT_WAIT"), ([1], "LONGEST_WAIT")])
def test_a_result_does_not_wait_for_a_slow_table(store, monkeypatch, ids, limit):
    monkeypatch.setattr(batching, "LONGEST_WAIT", 10 * WAIT)
    monkeypatch.setattr(batching, limit, 0.01)
    is_published, seen = threading.Event(), []

    def before(name):
        if name == "slow" and is_published.wait(WAIT):
            seen.extend([logged(store), [state.name for state in read_states(store, OPEN)]])

    jobs = jobs_of(monkeypatch, store, [checked("quick", ids), checked("slow")], before)
    Run(store, "r").check_and_publish(jobs, lambda *_: is_published.set())
    assert seen == [[("r", "quick")], ["quick"] * (None in ids)]


def test_an_interrupted_run_publishes_what_it_has_checked(store, monkeypatch):
    def before(name):
        if name == "b":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        Run(store, "r").check_and_publish(jobs_of(monkeypatch, store, list(map(checked, "abc")), before), print)
    assert logged(store) == [("r", "a")]


def test_one_contracts_fault_costs_no_other_its_record_or_its_alert(store):
    Run(store, "before").publish_batch([checked("damaged")])
    DeltaTable(store.location(ALERT_STATE)).update(new_values={"state": "nonsense"})
    huge = checked("huge")
    run = Run(store, "r")
    too_many = replace(huge, reports=[replace(huge.reports[0], rows=2**70)])
    run.publish_batch([checked("damaged"), too_many, checked("sound", [None])])
    assert logged(store) == [("before", "damaged"), ("r", "damaged"), ("r", "sound")]
    faults = [fault.split(":")[0] for fault in run.faults]
    assert faults == ["the results of huge were not recorded", "the alerts were not recorded, so they may repeat"]
    assert [row["contract_id"] for row in store.rows(DELIVERIES)] == ["sound"]
    assert set(Counter(map(SLA_METRICS.key_of, store.rows(SLA_METRICS))).values()) == {1}


@pytest.mark.parametrize("place", ["warehouse"], indirect=True)
def test_a_catalog_gets_as_many_statements_for_many_contracts_as_for_few(store, workspace, monkeypatch):
    counts = []
    for names in ("a", "ab", "abcdefgh"):  # the first makes the tables
        before, run = len(workspace.statements), Run(store, names, since=datetime.now(UTC))
        run.check_and_publish(jobs_of(monkeypatch, store, list(map(checked, names))), lambda *_: None)
        assert run.faults == []
        counts.append(len(workspace.statements) - before)
    assert counts[1] == counts[2] <= 6


@pytest.mark.any_store()
def test_a_retry_of_a_batch_adds_only_what_is_missing_or_differs(store):
    Run(store, "r").publish_batch([checked("same"), checked("changed")])
    retry = Run(store, "r")
    retry.publish_batch(
        [checked("same"), checked("changed", [1, 2]), checked("new"), replace(checked("new"), suffix="/x")]
    )
    assert logged(store) == [("r", "changed"), ("r", "new"), ("r", "same"), ("r#2", "changed"), ("r/x", "new")]
    assert (retry.repeated, retry.renamed, retry.faults) == (["same"], {"changed": "r#2"}, [])


def test_a_new_run_reads_none_of_the_earlier_history(store):
    Run(store, "a").publish_batch([checked("orders")])
    Run(store, "z").publish_batch([checked("orders")])
    for spec in history.TABLES:
        store.compact(spec)  # the ids in the file's statistics then rule nothing out
        for file in Path(store.location(spec)).glob("*.parquet"):
            file.write_bytes(b"")
    run = Run(store, "m", since=datetime.now(UTC) + timedelta(seconds=1))
    each = checked("orders")
    run.publish_batch([replace(each, reports=[replace(each.reports[0], checked_at=run.since)])])
    assert (run.recorded, run.faults) == (1, [])


def test_upkeep_bounds_an_older_tables_log_and_files_and_keeps_every_row(store, monkeypatch):
    expired = dict.fromkeys(lake_upkeep._RETENTION, "interval 0 seconds")
    with monkeypatch.context() as older:
        older.setattr(lake_upkeep, "_RETENTION", {"delta.appendOnly": "false"})
        store.create(VALIDATION_LOG)
    protocol = DeltaTable(store.location(VALIDATION_LOG)).protocol()
    monkeypatch.setattr(lake_upkeep, "_RETENTION", expired)
    monkeypatch.setattr(lake_upkeep, "COMPACT_EVERY", 8)
    each = checked("orders")
    for number in range(40):
        store.append_once(VALIDATION_LOG, [history.log_row(each.contract, each.reports[0], [], str(number), "monitor")])
    folder = Path(store.location(VALIDATION_LOG))
    assert len(list(folder.glob("*.parquet"))) < 16 and len(list(folder.glob("_delta_log/*.json"))) < 28
    assert sorted(int(run) for run, _ in logged(store)) == list(range(40))
    assert DeltaTable(folder).protocol() == protocol


def test_a_reader_outlasts_the_upkeep(store):
    for run in "ab":
        Run(store, run).publish_batch([checked("orders")])
    reader = DeltaTable(store.location(VALIDATION_LOG))
    store.compact(VALIDATION_LOG)
    assert len(DeltaTable(store.location(VALIDATION_LOG)).file_uris()) == 1
    assert len(pa.table(reader.scan())) == 2


def test_the_monitor_summarizes_a_history_that_no_dashboard_does(store):
    each, now = checked("orders"), datetime.now(UTC)
    for days, summarized in ((range(1, 3), 0), (range(3, 9), 8)):
        reports = [replace(each.reports[0], checked_at=now - timedelta(days=back)) for back in days]
        history.record_batch(store, [history.Entry(each.contract, [r], str(r.checked_at)) for r in reports], "monitor")
        trend_alerts.on_trends(store, [each.contract], every=timedelta(0))
        assert store.count(SUMMARIZED_DAYS) == summarized


def test_a_catalog_is_compacted_once_a_day(store, monkeypatch):
    compacted = []
    monkeypatch.setattr(type(store.backend), "is_lake", False)
    monkeypatch.setattr(store, "compact", compacted.append)
    upkeep.compact_if_due(store)
    upkeep.compact_if_due(store)
    assert compacted == []
    monkeypatch.setattr(upkeep, "EVERY", timedelta(0))
    upkeep.compact_if_due(store)
    assert set(TABLES) <= set(compacted)


@pytest.mark.any_store("spark")
def test_the_cache_drops_what_has_not_been_written_for_a_month(store, monkeypatch):
    def on_day(days, key):
        class Clock(datetime):
            @classmethod
            def now(cls, zone):
                return datetime.now(zone) + timedelta(days=days)

        monkeypatch.setattr(state_store, "datetime", Clock)
        cache = state_store_for(store)
        cache.save(key, f"counts of {key}")
        if store.backend.is_lake:
            os.utime(Path(store.location(state_store.CACHE_TABLE), key), (Clock.now(UTC).timestamp(),) * 2)
        cache.flush()

    for days, key in ((-40, "removed"), (-20, "seldom"), (0, "daily")):
        on_day(days, key)
    cache = state_store_for(store)
    assert list(map(cache.load, ("removed", "seldom", "daily"))) == [None, "counts of seldom", "counts of daily"]


def test_a_dead_channel_keeps_only_the_incidents_that_are_not_long_over(store, monkeypatch):
    def refuse(*_):
        raise DeliveryError("it is down")

    monkeypatch.setattr(outbox, "send", refuse)
    monkeypatch.setattr(outbox, "_GIVE_UP_AFTER", 3)
    for number, ids in enumerate(([None], [1], [None])):
        Run(store, str(number)).publish_batch([checked("orders", ids)])
    for _ in range(4):
        outbox.deliver(store, retry=True)
    (state,) = read_states(store, OPEN)
    assert [(each.message.incident, each.message.event) for each in state.outbox] == [(state.incident.id, "opened")]
    assert len({row["message_id"] for row in store.rows(DELIVERIES)}) == 3


@pytest.fixture
def three_workers(monkeypatch):
    monkeypatch.setattr(side_by_side, "worker_count", lambda _: 3)
    monkeypatch.setattr(side_by_side, "HEAD_START", 0)
    monkeypatch.setattr(side_by_side.worker, "add_idle", lambda *_: True)


def test_tables_share_the_memory_and_one_that_needs_more_is_repeated_alone(store, three_workers):
    outcomes, together, limits, done = list(map(checked, "abc")), threading.Barrier(3, timeout=WAIT), [], []

    def check(place, settings):
        limits.append((place, settings.memory_limit))
        (report,) = outcomes[place].reports
        if settings.memory_limit == "900MB":
            return [report]
        together.wait()
        cramped = replace(report.results[0], outcome="error", message="it ran out of memory; raise engine.memory_limit")
        return [report if place else replace(report, results=(cramped,))]

    settings = replace(store.settings, memory_limit="900MB")
    side_by_side.check_side_by_side([each.contract for each in outcomes], settings, check, done.append)
    assert sorted(limits) == [(0, "300MB"), (0, "900MB"), (1, "300MB"), (2, "300MB")]
    assert sorted(done) == [0, 1, 2] and done[-1] == 0


def test_a_busy_database_is_passed_over_and_a_cluster_is_left_to_the_caller():
    queue = side_by_side._Queue([None, *[frozenset(["db"])] * 3, frozenset()])
    assert [queue.take(is_caller=False) for _ in range(3)] == [1, 2, 4]
    queue.release(1)
    assert [queue.take(is_caller=False), queue.take(is_caller=True)] == [3, 0]


# Each contract is a batch. The process kills itself after its n-th commit to a governance table.
MONITOR = """
import itertools, os, signal, sys
from contracts_pipeline.backends.table_store import in_lake, upkeep
from contracts_pipeline.cli import process

upkeep.COMPACT_EVERY, in_lake.InLake.rows_per_write = 4, 1
commit, points, last = in_lake.InLake._commit, itertools.count(1), int(sys.argv.pop())

def dying(*arguments):
    outcome = commit(*arguments)
    if next(points) == last:
        os.kill(os.getpid(), signal.SIGKILL)
    return outcome

in_lake.InLake._commit = dying
process.run()
"""
KILLS = range(1, 13) if os.environ.get("EVERY_KILL") else (1, 5)


def test_racing_and_killed_monitors_lose_and_double_nothing(store, here):
    names = ["a", "b", "c"]
    (here / "contracts").mkdir(exist_ok=True)
    for name in names:
        write_deltalake(f"{store.settings.lake}/main/shop/{name}", pa.table({"id": [1, None]}))
        (here / f"contracts/{name}.yaml").write_text(TEXT.format(name))

    def start(run_id, last):
        words = [sys.executable, "-c", MONITOR, "monitor", "--run-id", run_id, str(last)]
        return subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    for last in KILLS:
        assert start("retried", last).wait(5 * WAIT) in (0, -signal.SIGKILL)
        assert {state.name for state in read_states(store, OPEN)} <= {name for _, name in logged(store)}
    assert [each.wait(5 * WAIT) for each in [start("retried", 0), start("retried", 0), start("other", 0)]] == [0, 0, 0]
    assert logged(store) == [(run_id, name) for run_id in ("other", "retried") for name in names]
    keys = Counter(map(SLA_METRICS.key_of, store.rows(SLA_METRICS)))
    assert set(keys.values()) == {1} and len(keys) == 6 * len(checked("a").reports[0].results)
    # A message that a killed process had claimed stays in the outbox until the claim runs out.
    sent = [(row["delivery_id"], row["contract_id"]) for row in store.rows(DELIVERIES)]
    pending = [(delivery.id, state.name) for state in read_states(store, OPEN) for delivery in state.outbox]
    assert len(set(sent)) == len(sent) and sorted(name for _, name in {*sent, *pending}) == names


def test_a_long_history_is_summarized_a_step_at_a_time_and_the_trends_wait_for_it(store, monkeypatch, caplog):
    each, now = checked("orders", [None]), datetime.now(UTC)
    reports = [replace(each.reports[0], checked_at=now - timedelta(days=back)) for back in range(1, 11)]
    history.record_batch(store, [history.Entry(each.contract, [r], str(r.checked_at)) for r in reports], "monitor")
    a_day = len(each.reports[0].results) + 1
    monkeypatch.setattr(daily_days, "_BATCH_ROWS", 4 * a_day)
    monkeypatch.setattr(rolling_up, "_ROWS_A_STEP", 4 * a_day)
    monkeypatch.setattr(rolling_up, "_FEW_ROWS", 2 * a_day)
    for minutes, summarized, trends in ((0, 4, 0), (9, 4, 0), (10, 8, 1)):
        trend_alerts.on_trends(store, [each.contract], now + timedelta(minutes=minutes))
        assert (store.count(SUMMARIZED_DAYS), len(read_states(store, OPEN))) == (summarized, trends)
    assert "the trends wait for" in caplog.text


def test_pending_alerts_do_not_wait_for_the_trends(store, monkeypatch):
    steps = []
    monkeypatch.setattr(trend_alerts, "on_trends", lambda *_: steps.append("trends"))
    monkeypatch.setattr(outbox, "deliver", lambda *_, **__: steps.append("alerts"))
    Run(store, "a").finished("monitor", [], None)
    assert steps == ["alerts", "trends"]


def test_a_time_in_the_future_deletes_no_result(store):
    store, each = Store(replace(store.settings, governance_keep_results=timedelta(days=7))), checked("orders")
    Run(store, "a").publish_batch([each])
    rolling_up.roll_up(store, datetime.now(UTC) + timedelta(days=400))
    assert logged(store) == [("a", "orders")]


def test_a_history_that_cannot_be_written_is_one_fault_for_the_batch(store):
    Path(store.location(SLA_METRICS)).parent.mkdir(parents=True, exist_ok=True)
    Path(store.location(SLA_METRICS)).touch()
    (run := Run(store, "a")).publish_batch([checked("orders"), checked("refunds")])
    (fault,) = run.faults
    assert fault.startswith("the results of orders, refunds were not recorded: ")
