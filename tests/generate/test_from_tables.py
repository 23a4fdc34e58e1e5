from datetime import UTC, datetime, time, timedelta
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import date_last_commit, findings

import contracts_pipeline as cp
from contracts_pipeline.generate import profile


def test_comments_nullability_and_nested_types_are_kept(store, drafted):
    line = pa.struct([pa.field("sku", pa.string(), False, {"comment": "What: 'it' # is"}), ("qty", pa.int32())])
    schema = pa.schema(
        [
            pa.field("amount", pa.decimal128(10, 2), False, {"comment": "With tax.\nIn euros."}),
            ("lines", pa.list_(line)),
            ("tags", pa.list_(pa.string())),
            ("attributes", pa.map_(pa.string(), pa.struct([("a b", pa.int64())]))),
            ("place", pa.struct([("city", pa.string()), ("geo", pa.struct([("x", pa.float64())]))])),
        ]
    )
    row = {"amount": Decimal("1.50"), "lines": [{"sku": "a", "qty": 1}], "attributes": [("k", {"a b": 1})]}
    store(pa.Table.from_pylist([row], schema), description="All orders.")
    draft = drafted()
    assert draft.types == {
        "amount": "decimal(10,2)",
        "lines": "array<struct<sku:string,qty:int>>",
        "tags": "array<string>",
        "attributes": "map<string,struct<`a b`:bigint>>",
        "place": "struct<city:string,geo:struct<x:double>>",
    }
    assert [name for name, column in draft.columns.items() if column.required] == ["amount", "lines[].sku"]
    assert draft.columns["amount"].description == "With tax.\nIn euros."
    assert draft.columns["lines[].sku"].description == "What: 'it' # is"
    assert (draft.contract.description, draft.contract.status) == ("All orders.", "draft")


def test_keys_and_allowed_values_are_proposed_and_marked(store, drafted):
    store(pa.table({"customer_id": range(40), "order_id": range(40), "status": ["NO", "on"] * 20, "n": range(40)}))
    draft = drafted()
    assert [name for name, column in draft.columns.items() if column.primary_key] == ["order_id"]
    assert draft.columns["status"].allowed_values == ("NO", "on")
    assert all("# guess" in line for line in draft.text.splitlines() if "primary_key" in line or "allowed_" in line)


def test_a_composite_key_is_proposed(store, drafted):
    store(pa.table({"order_id": [n // 2 for n in range(40)], "line_no": [1, 2] * 20}))
    assert all(column.primary_key for column in drafted().columns.values())


def test_a_guess_that_later_rows_refute_is_dropped_or_replaced(store, drafted, monkeypatch):
    monkeypatch.setattr(profile, "MAX_ROWS", 40)
    store(pa.table({"id": [*range(50), 0], "event_id": range(51), "status": ["new", "paid"] * 25 + ["late"]}))
    columns = drafted().columns
    assert [name for name, column in columns.items() if column.primary_key] == ["event_id"]
    assert columns["status"].allowed_values is None


def test_a_column_that_is_not_null_but_holds_nan_stays_nullable(store, drafted):
    store(pa.table({"x": [float("nan")]}, pa.schema([pa.field("x", pa.float64(), False)])))
    assert not drafted().columns["x"].required


def test_an_empty_table_gets_no_promise_that_needs_rows(store, drafted):
    store(pa.schema([("id", pa.int64()), ("created_at", pa.timestamp("us", "UTC"))]).empty_table())
    sla = drafted().contract.sla
    assert (sla.time_column, sla.freshness, sla.row_count) == ("created_at", None, None)


def test_odd_names_and_types(here, drafted):
    columns = {name: [1] for name in ("null", "007", "a: b # c", "Größe", "x", "X", "a.b", " ", "q`\"'", "two\nlines")}
    odd = {"a": [{"b": 1}], "clock": [time(1)], "nothing": pa.nulls(1), "twins": [{"k": 1, "K": 2, "z": 3}]}
    odd |= {"coded": pa.array(["a"]).dictionary_encode(), "big": pa.array([2**63], pa.uint64()), "no": [[]]}
    odd["id"] = pa.array(["{}"], pa.json_())
    pq.write_table(pa.table(columns | odd), here / "odd.parquet")
    draft = drafted("--source", "odd.parquet")
    assert {"null", "007", "a: b # c", "Größe", "x", "a.b", "q`\"'", "two\nlines", "twins.z"} <= draft.columns.keys()
    assert draft.contract.extra_columns == "allow"
    assert "clock" in draft.text and "clock" not in draft.columns


@pytest.mark.parametrize("name", ["my table", "v1.2", "csv", "defs", "2026"])
def test_odd_table_names(cli, store, name):
    store(pa.table({"a": [1]}), name)
    assert cli("generate", "--schema", "sales", "--all").code == 0
    assert cli("validate", "--strict").code == 0
    assert "only a draft" in cli("coverage", "--schema", "sales").out


def load_daily(store, days, *, ended=timedelta(hours=2), behind=timedelta(0), column=True):
    last = datetime.now(UTC) - ended
    for back in reversed(range(days)):
        at = last - timedelta(days=back)
        times = {"event_time": [at - behind - timedelta(hours=hour) for hour in range(24)]} if column else {}
        date_last_commit(store(pa.table({"n": [1] * 24} | times), mode="append"), at)


def test_freshness_and_volume_follow_the_history_and_catch_a_stop(store, drafted):
    load_daily(store, 10)
    draft = drafted()
    sla = draft.contract.sla
    assert (sla.time_column, sla.freshness, sla.volume.window) == ("event_time", timedelta(days=2), timedelta(days=1))
    assert "about every 1d" in draft.text
    now = datetime.now(UTC)
    assert findings(cp.validate(draft.contract, now=now + timedelta(hours=21.9))) == {}  # just before the next load
    assert "freshness" in findings(cp.validate(draft.contract, now=now + timedelta(days=2)))


def test_rows_that_arrive_late_widen_freshness(store, drafted):
    load_daily(store, 4, behind=timedelta(days=2))
    assert drafted().contract.sla.freshness == timedelta(days=4)


@pytest.mark.parametrize("rows", [{"column": False}, {"behind": timedelta(days=900)}])
def test_freshness_goes_by_commits_where_no_column_follows_them(store, drafted, rows):
    load_daily(store, 4, **rows)
    sla = drafted().contract.sla
    assert (sla.time_column, sla.freshness, sla.row_count.min) == (None, timedelta(days=2), 10)


@pytest.mark.parametrize("ended", [timedelta(days=30), timedelta(days=2, seconds=-30)])
def test_a_table_that_is_stale_or_about_to_be_gets_no_freshness_and_says_why(store, drafted, ended):
    load_daily(store, 4, ended=ended)
    draft = drafted()
    assert draft.contract.sla.freshness is None
    assert "used to arrive about every 1d" in draft.text


REQUIRED = pa.struct([pa.field("a", pa.string(), False)])
TWICE = pa.struct([pa.field("r", REQUIRED, False)])


@pytest.mark.parametrize(
    ("held", "values"),
    [
        (pa.map_(pa.string(), REQUIRED), [[("k", None)], [("k", {"a": "x"})], None, []]),
        (pa.map_(pa.string(), pa.list_(REQUIRED)), [[("k", [None])], [("k", None)]]),
        (pa.list_(pa.map_(pa.string(), REQUIRED)), [[[("k", None)], None], None]),
        (pa.struct([("m", pa.map_(pa.string(), REQUIRED))]), [None, {"m": [("k", None)]}]),
        (pa.map_(pa.string(), TWICE), [[("k", None)], [("k", {"r": {"a": "x"}})]]),
        (pa.list_(TWICE), [[None, {"r": {"a": "x"}}], None]),
    ],
)
def test_null_structs_with_required_fields_are_drafted(store, drafted, held, values):
    store(pa.table({"id": range(len(values)), "c": pa.array(values, held)}))
    columns = drafted().columns
    assert columns["id"].primary_key and "c" in columns


def test_a_map_with_null_structs_is_still_searched_for_personal_data(store, drafted):
    values = [[("k", None)], [("k", {"a": "ann@example.com"})]]
    store(pa.table({"c": pa.array(values, pa.map_(pa.string(), REQUIRED))}))
    assert drafted().columns["c"].pii


def test_a_long_history_gets_learnt_volume_though_it_was_loaded_at_once(store, drafted):
    now = datetime.now(UTC)
    store(pa.table({"event_time": [now - timedelta(minutes=10 * step) for step in range(30 * 144)]}))
    assert "volume: auto" in drafted().text


@pytest.mark.parametrize("hour", [0, 15])  # at 0, most of a day's rows come after its end
def test_daily_loads_get_learnt_volume_that_waits_for_the_next_one(store, drafted, hour):
    now = datetime.now(UTC)
    ended = (now - now.replace(hour=hour, minute=30)) % timedelta(days=1)
    load_daily(store, 24, ended=ended)
    draft = drafted()
    assert "volume: auto" in draft.text
    assert findings(cp.validate(draft.contract, now=now - ended + timedelta(hours=23.99))) == {}


@pytest.mark.parametrize(("days", "factor", "is_proposed"), [(30, 1, True), (30, 100, False), (5, 1, False)])
def test_drift_is_proposed_for_a_long_history_that_passes(store, drafted, days, factor, is_proposed):
    now, steps = datetime.now(UTC), range(days * 144)
    amounts = [(5 + step % 9) * (factor if step < 144 else 1) for step in steps]
    store(pa.table({"event_time": [now - timedelta(minutes=10 * step) for step in steps], "amount": amounts}))
    assert ("drift: auto" in drafted().text) == is_proposed
