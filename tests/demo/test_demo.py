import re
import subprocess
from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pytest
from deltalake import DeltaTable
from support import REPOSITORY

from contracts_pipeline.demo.history import build_history, demo_store
from contracts_pipeline.demo.lake import build_demo
from contracts_pipeline.demo.past import Past
from contracts_pipeline.governance.alerts.state import read_acknowledgments, read_state
from contracts_pipeline.governance.dashboard.tables import BREACH_SUMMARY, BY_CONTRACT, DAILY_TREND
from contracts_pipeline.governance.history import VALIDATION_LOG
from contracts_pipeline.governance.registry.client import registry_on
from contracts_pipeline.governance.waivers.records import read_waivers


@pytest.fixture
def thinned(monkeypatch):
    """All 180 runs would take half a minute. These are a quiet day, and the days of the incidents."""
    runs = Past.runs
    days = {"signup_events": (23,), "orders": (20, 18), "payments": (9,), "legacy_orders": (6,), "ad_spend": (10,)}
    days |= {"shop_sales": (5, 4), "customers": (4, 3)}

    def some(past):
        return [(n, at) for n, at in runs(past) if (past.at(0, 0).date() - at.date()).days in (30, *days.get(n, (3,)))]

    monkeypatch.setattr(Past, "runs", some)


def without_times(text):
    return re.sub(r"\d{4}-\d\d-\d\d( \d\d:\d\d)?", "", text)


def test_the_demo_tells_its_story_in_its_own_folder(cli, here, monkeypatch, thinned):
    (here / "theirs.toml").write_text('[governance]\nschema = "theirs"\n[catalogs]\nmain = "prod"\n')
    monkeypatch.setenv("CONTRACTS_CONFIG", str(here / "theirs.toml"))
    monkeypatch.setenv("CONTRACTS_LAKE", str(here / "real"))
    monkeypatch.setenv("CONTRACTS_ENGINE", "no such engine")
    done = cli("demo")

    assert (done.code, (here / "demo/dashboard.html").as_uri() in done.out) == (0, True)
    assert "Since: version 3 (UPDATE by the job fee_migration, " in done.out
    assert "Mostly: 100% of the failing rows have currency = GBP" in done.out
    assert "Upstream" not in done.out
    assert "http://127.0.0.1:3000/runs/" in done.out
    assert sorted(path.name for path in here.iterdir()) == ["demo", "theirs.toml"]
    assert (here / "demo/lake/main/data_governance/contract_registry").is_dir()
    store = demo_store(here / "demo")
    breaches = {(row["contract_id"], row["check_id"], row["state"]) for row in store.rows(BREACH_SUMMARY)}
    assert {breach for breach in breaches if breach[0] != "legacy_orders"} == {
        ("signup_events", "freshness", "recovered"),
        ("orders", "extra_columns", "recovered"),
        ("orders", "pattern:skus[]", "recovered"),
        ("orders", "accuracy", "recovered"),
        ("payments", "freshness", "recovered"),
        ("customers", "completeness:phone", "recovered"),
        ("ad_spend", "coverage", "open"),
        ("ad_spend", "delivery", "open"),
        ("payments", "rule:fee_below_amount", "open"),
        ("signup_events", "unique:event_id", "open"),
        ("shop_sales", "partition_rows", "open"),
        ("shop_sales", "completeness:sales_cents", "open"),
    }
    gap, bad, good = (datetime.now(UTC).date() - timedelta(days=back) for back in (5, 2, 1))
    assert f"{gap} was blocked, {bad} was blocked, {good} was built." in done.out
    assert pa.table(DeltaTable(here / "demo/lake/main/reporting/daily_sales").scan())["day"].to_pylist() == [good]
    by_day = [row for row in store.rows(VALIDATION_LOG) if row["partition"] and row["checks_failed"]]
    assert {row["partition"] for row in by_day} == {str(gap), str(bad)}
    states = {row["contract_id"]: row["state"] for row in store.rows(BY_CONTRACT)}
    assert [states[name] for name in ("customers", "legacy_orders", "orders", "refunds")] == [*["met"] * 3, "draft"]
    assert sum(row["checks_errored"] for row in store.rows(DAILY_TREND)) == 9
    versions = registry_on(store).list_contracts("orders")
    assert [(entry.version, entry.status) for entry in versions] == [("1.2.0", "deprecated"), ("1.3.0", "active")]
    assert {name: given.by for name, given in read_acknowledgments(store).items()}["ad_spend"] == "marketing"
    assert [(each.contract, each.max_rows) for each in read_waivers(store)] == [("signup_events", 60)]
    assert not (here / "demo/lake/main/reporting/revenue").exists()

    # The printed steps, in a shell that still has the user's own settings.
    in_terminal = done.out[done.out.index("In a terminal") : done.out.index("Or do it in Dagster")]
    script = "\n".join(line for line in in_terminal.splitlines() if line.startswith("  "))
    page = (here / "demo/dashboard.html").read_text(encoding="utf-8")
    followed = subprocess.run(["sh", "-ec", script], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert followed.returncode == 0, followed.stdout
    story = (
        "by the job fee_migration",
        "is waived until",
        "revenue is built: EUR ",
        "[RESOLVED] payments",
        "PASSED  p",
    )
    places = [followed.stdout.index(words) for words in story]
    assert places == sorted(places)
    assert read_state(store, "breach", "payments").incident is None
    assert (here / "demo/dashboard.html").read_text(encoding="utf-8") != page
    assert not (here / "real").exists()

    readme = (REPOSITORY / "README.md").read_text(encoding="utf-8").partition("## From a bad commit")[2]
    shown = "".join(readme.partition("\n## ")[0].split("```")[1::2]).replace("$ python", "").replace("$ . ", "")
    printed = without_times(done.out + followed.stdout)
    assert [line for line in without_times(shown).splitlines() if line.removeprefix("$") not in printed] == []


def test_the_month_has_one_day_without_runs():
    now = datetime(2026, 3, 1, 0, 5, tzinfo=UTC)
    moments = [at for _, at in Past(now).runs()]
    assert max(moments) < now
    assert {(now.date() - at.date()).days for at in moments} == set(range(1, 31)) - {12}


def test_a_rerun_starts_afresh_and_passes_over_a_broken_contract(tmp_path, monkeypatch):
    monkeypatch.setattr(Past, "runs", lambda past: [(name, past.at(1, 7)) for name in ("customers", "payments")])
    first = datetime.now(UTC) - timedelta(days=2)
    build_demo(tmp_path, first)
    build_history(tmp_path, first)
    (tmp_path / "contracts/active/payments.yaml").write_text("name: [")
    build_history(tmp_path)
    assert [row["contract_id"] for row in demo_store(tmp_path).rows(VALIDATION_LOG)] == ["customers"]
