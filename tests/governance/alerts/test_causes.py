"""The cause of a failure, in the alerts of real monitor runs."""

import json
from datetime import timedelta

import pyarrow as pa
import pytest
from deltalake import CommitProperties, DeltaTable, write_deltalake
from support import NOW, write_contract

import contracts_pipeline as cp
from contracts_pipeline.contract.settings import load_settings
from contracts_pipeline.governance.alerts.state import read_state
from contracts_pipeline.governance.monitoring import Run
from contracts_pipeline.governance.store import Store
from contracts_pipeline.validation import containment
from contracts_pipeline.validation.options import Options

ORDERS = "source: ../t\nschema: [{name: cents, type: bigint, min: 0}, {name: id, type: bigint, max: 9}]\n"


def commit(cents, id_=1, by=None, table="t"):
    properties = CommitProperties(custom_metadata={"userName": by} if by else {})
    write_deltalake(table, pa.table({"cents": [cents], "id": [id_]}), mode="append", commit_properties=properties)


@pytest.fixture
def orders(here):
    commit(5)
    return write_contract(here / "contracts", ORDERS, "orders")


def monitor(path, hours=0, **run_options):
    contract = cp.load(path)
    run = Run(Store(load_settings()), f"run {hours}", **run_options)
    run.publish_all(*run.check_reports(contract, Options(now=NOW + timedelta(hours=hours))))
    assert run.faults == []


def alerts():
    table = DeltaTable("lake/main/data_governance/contract_alert_deliveries")
    sent = sorted(pa.table(table.scan().read_all()).to_pylist(), key=lambda row: row["attempted_at"])
    return [(row["event"], json.dumps(row, default=str)) for row in sent]


@pytest.fixture
def searches(monkeypatch):
    seen, explained = [], containment.explained

    def watched(contract, options, *more):
        seen.append(options.only)
        return explained(contract, options, *more)

    monkeypatch.setattr(containment, "explained", watched)
    return seen


def test_each_new_failure_is_explained_once(orders, searches):
    commit(-77777, by="refunds")
    monitor(orders, dagster_run="https://dagster.example.com/runs/1")
    commit(5, 10, by="imports")
    monitor(orders, 1)
    monitor(orders, 30)
    (_, opened), (_, widened), (_, reminder) = alerts()
    assert "version 1 (WRITE by refunds" in opened and "restore(0)" in opened and "77777" not in opened
    assert "https://dagster.example.com/runs/1" in opened and "dagster.example.com" not in widened
    assert "version 2 (WRITE by imports" in widened
    assert "by refunds" in reminder and "by imports" in reminder
    assert searches == [{"range:cents"}, {"range:id"}]


def test_checks_that_fail_in_different_partitions_of_a_run_each_have_a_cause(here):
    columns = ORDERS.replace("max: 9}", "max: 9}, {name: shop, type: string, allowed_values: [a, b]}")
    write_contract(here / "contracts", columns + "partitions: {column: shop}", "orders")
    for shop, cents, id_ in (("a", 5, 1), ("a", -5, 1), ("b", 5, 10)):
        write_deltalake("t", pa.table({"cents": [cents], "id": [id_], "shop": [shop]}), mode="append")
    run = Run(Store(load_settings()), "run")
    run.publish_all(*run.check_reports(cp.load("contracts/orders.yaml"), Options(now=NOW, partitions=["a", "b"])))
    ((_, opened),) = alerts()
    assert "version 1 (WRITE" in opened and "version 2 (WRITE" in opened


def test_a_check_that_fails_again_gets_its_new_cause(orders):
    commit(-1, 10, by="first")
    monitor(orders)
    DeltaTable("t").update({"cents": "1"})
    monitor(orders, 1)
    commit(-1, by="second")
    monitor(orders, 2)
    findings = read_state(Store(load_settings()), "breach", "orders").incident.findings
    since = {finding.check: dict(finding.cause)["Since"] for finding in findings}
    assert "by second" in since["range:cents"] and "by first" in since["range:id"]


def test_a_search_that_breaks_costs_no_alert(orders, monkeypatch):
    commit(-1, by="refunds")
    call = containment.worker.call

    def lost_on_search(function, *arguments, **limit):
        if function.__name__ == "_explained_here":
            raise containment.worker.TimedOut
        return call(function, *arguments, **limit)

    monkeypatch.setattr(containment.worker, "call", lost_on_search)
    monitor(orders)
    ((event, text),) = alerts()
    assert event == "opened" and "refunds" not in text


def test_the_search_can_be_switched_off(here, orders, searches):
    (here / "contracts.toml").write_text('lake = "lake"\n[alerts]\nexplain_timeout = "0s"')
    commit(-1)
    monitor(orders)
    assert (len(alerts()), searches) == (1, [])


def test_a_breach_upstream_is_named_before_the_monitor_has_reached_it(here, orders):
    raw = write_contract(
        here / "contracts", f"{ORDERS.replace('../t', '../raw')}lineage: {{downstream: [orders]}}", "raw"
    )
    commit(-1, table="raw")
    commit(-1)
    monitor(orders)
    assert "Upstream, raw is in breach too" in alerts()[0][1]
    monitor(raw)
    DeltaTable("raw").update({"cents": "1"})
    monitor(raw, 1)
    monitor(orders, 30)
    assert (alerts()[-1][0], "Upstream" in alerts()[-1][1]) == ("reminder", False)


def test_the_commit_that_changed_a_closed_period_is_named(here, cli):
    days = [NOW.date() - timedelta(days=n) for n in (4, 3)]
    body = "source: ../t\nschema: [{name: day, type: date}, {name: cents, type: bigint}]\nsla: {backfill_window: 1d}\n"
    path = write_contract(
        here / "contracts", f"{body}partitions: {{column: day, per: day, start: {days[0]}}}", "orders"
    )
    for day in (*days, days[0]):  # before the monitor first sees it, a period may still change
        write_deltalake("t", pa.table({"day": [day], "cents": [1]}), mode="append")
    monitor(path)
    DeltaTable("t").update({"cents": "2"}, predicate=f"day = '{days[0]}'")
    write_deltalake("t", pa.table({"day": [NOW.date()], "cents": [1]}), mode="append")
    record = DeltaTable("lake/main/data_governance/contract_closed_periods")
    for more in ((), ("--partition", str(days[0]))):
        ran = cli(
            "explain",
            path,
            "--check",
            "backfill",
            "--now",
            (NOW + timedelta(days=3)).isoformat(),
            "--format",
            "json",
            *more,
        )
        (found,) = json.loads(ran.out)
        assert (found["last_good_version"], found["operation"], found["partitions"]) == (2, "UPDATE", [str(days[0])])
    assert DeltaTable(record.table_uri).version() == record.version()
    monitor(path, 1)
    assert "version 3 (UPDATE" in alerts()[-1][1]
