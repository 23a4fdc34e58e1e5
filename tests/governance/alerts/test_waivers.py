"""Waivers and acknowledgments, through the commands that a person on call uses."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime, timedelta
from pathlib import Path

import pyarrow as pa
import pytest
from deltalake import write_deltalake
from support import NOW

import contracts_pipeline as cp
from contracts_pipeline.governance import audit
from contracts_pipeline.governance.alerts import acknowledgments
from contracts_pipeline.governance.alerts.state import read_acknowledgments
from contracts_pipeline.governance.history import SLA_METRICS, VALIDATION_LOG
from contracts_pipeline.governance.monitoring import Run
from contracts_pipeline.governance.store import Store
from contracts_pipeline.governance.waivers import granting
from contracts_pipeline.governance.waivers.records import WAIVERS, read_waivers
from contracts_pipeline.validation.options import Options

DAYS = [str(NOW.date() - timedelta(days=n)) for n in (3, 2, 1)]
DAILY = {
    "schema": [{"name": "day", "type": "date"}, {"name": "amount", "type": "bigint", "min": 0}],
    "partitions": {"column": "day", "per": "day", "start": date.fromisoformat(DAYS[0])},
    "consumers": [],
    "checks": {},
}


def at(hours):
    return (NOW + timedelta(hours=hours)).isoformat()


def daily(*bad):
    """Five rows for each day, of which that many are bad."""
    days = [date.fromisoformat(day) for day in DAYS for _ in range(5)]
    return pa.table({"day": days, "amount": [-1 if row < count else 1 for count in bad for row in range(5)]})


class OnCall:
    def __init__(self, shop, cli):
        self.shop, self.cli, self.web = shop, cli, shop.web
        shop.configure('explain_timeout = "0s"', finance='type = "webhook"\nurl_env = "OPS"')

    def table(self, *faults, rows=None):
        rows = self.shop.data(*faults) if rows is None else rows
        write_deltalake(self.shop.root / "lake/main/shop/orders", rows, mode="overwrite", schema_mode="overwrite")

    def monitor(self, hours, *more):
        return self.cli("monitor", "--alert-on-breach", "--now", at(hours), *more).code

    def add(self, *more, check="range:amount", hours=0, until=48):
        terms = ("--check", check, "--until", at(until), "--reason", "Refunds", "--now", at(hours))
        return self.cli("waiver", "add", "orders", *terms, *more)

    def waive(self, *more, **terms):
        ran = self.add("--format", "json", *more, **terms)
        assert ran.code == 0, ran.err
        return json.loads(ran.out)

    def json(self, *words):
        return json.loads(self.cli(*words, "--format", "json").out)

    @property
    def pages(self):
        return self.web.events("pager")

    @property
    def last_page(self):
        return self.web.accepted["pager"][-1]["payload"]["custom_details"]["Summary"]

    @property
    def actions(self):
        return [event.action for event in audit.read(self.shop.store)]


@pytest.fixture
def me(shop, cli):
    return OnCall(shop, cli)


@pytest.fixture
def paged(me):
    me.table("high")
    assert me.monitor(-1) == 1
    return me


def test_a_waiver_ends_the_page_at_once_and_the_page_returns_when_it_runs_out(paged):
    me, store = paged, paged.shop.store
    waiver = me.waive("--by", "ana")
    assert (waiver["max_rows"], me.pages) == (1, ["trigger", "resolve"])
    (notice,) = me.web.accepted["ops"]
    assert "ana waived range:amount" in notice["summary"] and "Refunds" in notice["summary"]
    assert notice["consumers"] == ["finance (finance@example.com)"]

    ran = me.cli("monitor", "--alert-on-breach", "--now", at(30))
    assert ran.code == 0 and ran.out.startswith("WAIVED") and "waived until" in ran.out
    (row,) = store.rows(SLA_METRICS, ["outcome", "sla_met", "waived_until"], [("waived_until", "!=", None)])
    assert row == {"outcome": "failed", "sla_met": False, "waived_until": NOW + timedelta(hours=48)}
    assert not any(row["passed"] for row in store.rows(VALIDATION_LOG))
    assert me.cli("validate", me.shop.file).code == 1
    assert [each["status"] for each in me.json("incident", "list", "--now", at(30))] == ["waived"]

    assert (me.monitor(48), me.pages) == (1, ["trigger", "resolve", "trigger"])
    assert me.last_page.startswith("The waiver of range:amount ran out at")
    assert "resolved" not in {row["event"] for row in me.shop.log()}
    assert me.json("waiver", "list", "--now", at(48)) == []
    steps = [step["event"] for step in me.json("incident", "show", "orders", "--now", at(49))["timeline"]]
    assert steps == ["opened", "waived", "notice", "ran out", "opened"]


def test_a_failure_that_outgrows_its_waiver_is_back_until_a_larger_one_covers_it(paged):
    me = paged
    me.waive()
    me.table(rows=me.shop.data().set_column(1, "amount", [[-1, -1]]))
    assert me.monitor(1) == 1 and "does not cover so many failing rows" in me.last_page
    assert "does not cover it" in me.add("--max-rows", "1", hours=1).err and me.pages[-1] == "trigger"
    me.waive("--max-rows", "2", hours=1, until=5)
    assert (me.monitor(2), me.monitor(5)) == (0, 1)


def test_revoking_is_logged_once_and_pages_again(paged):
    me = paged
    waiver = me.waive()
    for by in ("ben", "cleo"):
        assert "revoked by ben" in me.cli("waiver", "revoke", waiver["id"], "--by", by, "--now", at(1)).out
    (listed,) = me.json("incident", "list", "--now", at(1))
    assert (listed["status"], listed["findings"][0]["waived_until"]) == ("open", None)
    assert me.monitor(2) == 1 and "was revoked by ben" in me.last_page
    assert me.actions == ["waiver_granted", "waiver_revoked"]
    assert [each["status"] for each in me.json("waiver", "list", "--all")] == ["revoked"]
    assert me.cli("waiver", "revoke", "nothing").code == 2


def test_a_failure_that_is_not_waived_still_reminds(me):
    me.table("high", "medium")
    me.monitor(-1)
    me.waive()
    assert (me.monitor(30), me.pages) == (0, ["trigger", "resolve"])
    reminder = me.web.accepted["chat"][-1]
    assert (reminder["event"], [each["check"] for each in reminder["findings"]]) == (
        "reminder",
        ["allowed_values:status"],
    )
    assert "range:amount fails, but is waived until" in reminder["text"]
    assert me.monitor(49) == 1 and me.web.events("chat")[-1] == "escalated"


def test_a_fix_under_a_waiver_is_announced_without_a_page(me):
    me.shop.write(alerts={"high": ["pager", "chat"]})
    me.table("high")
    me.monitor(-1)
    me.waive()
    me.table()
    assert (me.monitor(1), me.web.events("chat")[-1], me.pages) == (0, "resolved", ["trigger", "resolve"])


def test_a_maintenance_window_holds_only_between_its_ends_and_has_no_cap(me):
    me.table()
    me.monitor(-1)
    assert me.waive("--from", at(2), until=4)["max_rows"] is None
    me.table("high")
    assert (me.monitor(2), me.pages) == (0, [])
    assert (me.monitor(4), me.pages) == (1, ["trigger"])
    me.waive("--from", at(10), hours=5)
    assert (me.monitor(6), me.pages) == (1, ["trigger"])


def test_without_a_recorded_failure_the_table_sets_the_cap(me):
    me.table("high")
    assert me.waive()["max_rows"] == 1


def test_a_waiver_holds_for_a_new_version_but_never_covers_an_error(paged):
    me = paged
    me.waive()
    me.shop.write(version="1.1.0")
    assert me.monitor(1) == 0
    shutil.rmtree(me.shop.root / "lake/main/shop/orders")
    assert (me.monitor(2), me.pages[-1]) == (3, "trigger")


def test_waivers_that_cannot_be_read_waive_nothing(paged):
    me = paged
    me.waive()
    for file in Path(me.shop.store.location(WAIVERS)).rglob("*.json"):
        file.write_text("{")
    ran = me.cli("monitor", "--alert-on-breach", "--now", at(1))
    assert ran.code == 1 and "nothing is waived" in ran.err and "cannot be read" in me.last_page
    shown = me.cli("incident", "show", "orders", "--now", at(1))
    assert shown.code == 0 and "range:amount (high)" in shown.out and "nothing is waived" in shown.err
    assert me.cli("dashboard", "--now", at(1), "--output", "page.html").code == 0
    page = Path("page.html").read_text(encoding="utf-8")
    assert "The waivers cannot be read" in page and "Affects<dd>finance (finance@example.com)" in page


def test_no_waiver_is_added_to_those_that_cannot_be_read(paged):
    me = paged
    me.waive(check="unique:id")
    for file in Path(me.shop.store.location(WAIVERS)).rglob("*.parquet"):
        file.write_text("x")
    ran = me.add()
    assert (ran.code, ran.out, me.pages) == (3, "", ["trigger"])


@pytest.mark.parametrize(("more", "ends"), [((), 5), (("--from", at(48)), 53)])
def test_a_duration_counts_from_the_start_of_the_waiver(me, more, ends):
    me.table("high")
    assert me.add(*more, "--until", "5h", "--now", at(0)).code == 0
    assert [waiver.until for waiver in read_waivers(me.shop.store)] == [datetime.fromisoformat(at(ends))]


@pytest.mark.parametrize(
    ("more", "terms", "says"),
    [
        ((), {"check": "range:amont"}, "the nearest is 'range:amount'"),
        ((), {"until": 90 * 24 + 1}, "within 90 days"),
        ((), {"until": 0}, "has passed"),
        (("--from", at(48)), {}, "not after --from"),
        (("--reason", " "), {}, "--reason is empty"),
        (("--partition", "2026-03-01"), {}, "has no partitions"),
        (("--max-rows", "-1"), {}, "--max-rows"),
        (("--max-rows", "5"), {"check": "column:id"}, "counts no rows"),
        (("--until", "9999-12-31T23:59-05:00"), {}, "between the years"),
        (("--until", "soon"), {}, "or a duration such as 3d"),
        (("--until", "91d"), {}, "within 90 days"),
    ],
)
def test_bad_input_stores_nothing(me, more, terms, says):
    me.table("high")
    ran = me.add(*more, **terms)
    assert ran.code == 2 and says in ran.err
    assert not (me.shop.root / "lake/main/data_governance").exists()


def test_the_contract_may_be_only_in_the_registry(paged):
    me = paged
    assert (
        "did you mean 'orders'"
        in me.cli("waiver", "add", "order", "--check", "x", "--until", at(1), "--reason", "x").err
    )
    cp.ContractRegistry().register(me.shop.file)
    shutil.rmtree(me.shop.folder)
    assert me.waive()["max_rows"] == 1


def test_a_waiver_of_a_day_covers_the_table_only_with_the_other_bad_days(me):
    me.shop.write(**DAILY)
    me.table(rows=daily(2, 1, 0))
    assert me.monitor(-1) == 1
    assert me.waive("--partition", DAYS[0], until=3)["max_rows"] == 2
    assert (me.monitor(0, "--partition", DAYS[0]), me.monitor(0, "--partition", DAYS[1]), me.monitor(0.1)) == (0, 1, 1)
    assert [f["partitions"] for f in me.json("incident", "show", "orders")["findings"]] == [[DAYS[1]], [DAYS[0]]]
    me.waive("--partition", DAYS[1], hours=0.2)
    assert (me.monitor(1), me.pages) == (0, ["trigger", "resolve"])

    me.table(rows=daily(1, 2, 0))  # as many rows in all, but more in one day
    assert (me.monitor(1.5), me.pages[-1]) == (1, "trigger")
    outside = pa.table({"day": [date(2000, 1, 1)], "amount": [-1]})
    me.table(rows=pa.concat_tables([daily(1, 1, 0), outside]))
    assert me.monitor(2) == 1


def test_a_waiver_of_missing_days_covers_no_later_one_unless_it_is_a_window(me):
    me.shop.write(**DAILY)
    me.table(rows=daily(0, 0, 0).slice(5))
    assert me.add("--partition", DAYS[0], check="partition_rows").err == ""
    assert (me.monitor(1), me.monitor(24)) == (0, 1)
    waiver = me.waive(check="partition_rows", hours=25, until=99)
    assert waiver["known_partitions"] == [DAYS[0], str(NOW.date())]
    assert (me.monitor(26), me.monitor(26, "--partition", str(NOW.date())), me.pages[-1]) == (0, 0, "resolve")
    assert (me.monitor(48, "--partition", str(NOW.date() + timedelta(days=1))), me.monitor(48)) == (1, 1)
    assert me.pages[-1] == "trigger"
    assert (
        "also covers the partitions that fail"
        in me.add("--from", at(49), check="partition_rows", hours=49, until=99).err
    )
    assert me.monitor(72) == 0


def test_a_day_that_is_not_judged_again_alerts_when_its_waiver_runs_out(me):
    me.shop.write(**DAILY)
    me.table(rows=daily(2, 0, 0))
    me.monitor(-1, "--partition", DAYS[0])
    me.waive("--partition", DAYS[0], until=3)
    assert (me.monitor(2, "--partition", DAYS[2]), me.pages) == (0, ["trigger", "resolve"])
    assert (me.monitor(3, "--partition", DAYS[2]), me.pages[2:]) == (0, ["trigger"])
    assert "ran out" in me.last_page


@pytest.mark.parametrize("is_given", [False, True])
def test_the_cap_of_a_waiver_without_a_key_is_for_all_partitions_together(me, is_given):
    me.shop.write(**DAILY)
    me.table(rows=daily(3, 0, 0))
    me.monitor(-1, "--partition", DAYS[0])
    assert me.waive()["max_rows"] == 3

    def passes(day, rows):
        me.table(rows=rows)
        options = Options(settings=me.shop.store.settings, now=NOW, partitions=[day])
        return Run(me.shop.store, "run").check(me.shop.contract, options, rows if is_given else None)[1].passed

    assert passes(DAYS[0], daily(3, 0, 0))
    assert not passes(DAYS[1], daily(3, 1, 0))


def test_an_acknowledged_incident_is_quiet_until_it_widens(paged):
    me = paged
    assert me.cli("incident", "ack", "order").code == 2
    assert me.cli("incident", "ack", "orders", "--by", "ana", "--now", at(0)).code == 0
    assert (me.monitor(50), me.pages, me.actions) == (1, ["trigger"], ["incident_acknowledged"])
    assert "acknowledged by ana" in me.cli("incident", "list").out
    me.table("high", "twice")
    me.monitor(51), me.monitor(52), me.monitor(76)
    assert [row["event"] for row in me.shop.log() if row["kind"] == "breach"] == ["opened", "widened", "reminder"]
    assert read_acknowledgments(me.shop.store) == {}
    assert "acknowledged  by ana" in me.cli("incident", "show", "orders").out


@pytest.mark.any_store("spark", "warehouse")
def test_the_monitor_completes_what_a_killed_command_left(shop, place):
    shop.configure()
    store, options = shop.store, Options(settings=shop.store.settings, now=NOW)
    shop.write(source=None)
    run = Run(store, "first")
    run.publish(*run.check(shop.contract, options, shop.data("high")))
    (state,) = acknowledgments.find_incidents(store, "orders")
    acknowledgments.acknowledge(store, state, "ana", NOW)
    request = granting.Request(check="range:amount", until=NOW + timedelta(days=1), reason="Refunds")
    granting.grant(store, shop.contract, request, NOW)
    assert audit.read(store) == []

    run = Run(store, "second")
    run.publish(*run.check(shop.contract, options, shop.data("high")))
    assert (run.faults, shop.web.events("pager")) == ([], ["trigger", "resolve"])
    assert [event.action for event in audit.read(store)] == ["incident_acknowledged", "waiver_granted"]
    assert [waiver.is_announced for waiver in read_waivers(store)] == [True]


def test_racing_writers_lose_nothing_and_one_revokes(paged):
    shop, first = paged.shop, paged.waive()

    def work(number):
        store = Store(shop.store.settings)
        request = granting.Request(check="range:amount", until=NOW + timedelta(days=1), reason=f"No. {number}")
        granting.announce(store, granting.grant(store, shop.contract, request, NOW)[0], shop.contract)
        revoked = granting.revoke(store, granting.find_waiver(store, first["id"]), f"person {number}", NOW)
        granting.announce(store, revoked, shop.contract)
        return revoked.revoked_by

    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(work, range(4)))) == 1
    assert sorted(paged.actions) == ["waiver_granted"] * 5 + ["waiver_revoked"]
