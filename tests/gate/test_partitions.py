"""`write(partition=...)` changes one partition, and only if that partition's own report would pass."""

import json
from datetime import UTC, date, datetime, timedelta

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake
from incremental_support import delete_by_vector
from support import contract

import contracts_pipeline as cp
from contracts_pipeline.gate.write_job import Write
from tests.gate.days import NOW, blocked_by, daily, day, replace_day
from tests.gate.histories import clean_up_log, statuses

pytestmark = pytest.mark.usefixtures("no_alerts")

TICK = timedelta(microseconds=1)
NEW_YORK = "America/New_York"


def utc(*parts):
    return datetime(*parts, tzinfo=UTC)


def edges(start, end):
    """The first and last time of a period, and the nearest times outside it."""
    return [start, end - TICK], [start - TICK, end]


CUTS = {
    "day": ("date", "day", "UTC", "2026-03-03", [date(2026, 3, 3)], [date(2026, 3, 2), date(2026, 3, 4), date.max]),
    "week": ("date", "week", NEW_YORK, "2026-03-08", [date(2026, 3, 8), date(2026, 3, 14)], [date(2026, 3, 15)]),
    "month": (
        "timestamp",
        "month",
        "Asia/Kathmandu",
        "2026-04-01",
        *edges(utc(2026, 3, 31, 18, 15), utc(2026, 4, 30, 18, 15)),
    ),
    "short day": ("timestamp", "day", NEW_YORK, "2026-03-08", *edges(utc(2026, 3, 8, 5), utc(2026, 3, 9, 4))),
    "first of two": (
        "timestamp",
        "hour",
        NEW_YORK,
        "2026-11-01-01:00",
        *edges(utc(2026, 11, 1, 5), utc(2026, 11, 1, 6)),
    ),
    "repeated": (
        "timestamp",
        "hour",
        NEW_YORK,
        "2026-11-01-01:00-0500",
        *edges(utc(2026, 11, 1, 6), utc(2026, 11, 1, 7)),
    ),
    "no zone": (
        "timestamp_ntz",
        "hour",
        NEW_YORK,
        "2026-11-01-01:00",
        *edges(datetime(2026, 11, 1, 1), datetime(2026, 11, 1, 2)),
    ),
    "text": ("string", None, "UTC", "it's \\ 100%", ["it's \\ 100%"], ["it's", "IT'S \\ 100%"]),
    "long text": ("string", None, "UTC", "a" * 70, ["a" * 70], ["a" * 69, "a" * 71]),
    "integer": ("bigint", None, "UTC", "-1", [-1], [1, 0]),
    "boolean": ("boolean", None, "UTC", "false", [False], [True]),
    "date value": ("date", None, "UTC", "2026-03-03", [date(2026, 3, 3)], [date(2026, 3, 4)]),
}


@pytest.mark.parametrize("stored_by", [False, True])
@pytest.mark.parametrize("name", CUTS)
def test_one_partition_is_replaced_in_one_commit_and_no_other_row_changes(lake, name, stored_by):
    kind, per, zone, key, inside, outside = CUTS[name]
    column = 'The "part".x'
    allowed = {} if per else {"allowed_values": [*inside, *outside]}
    body = {
        "source": "main.shop.orders",
        "schema": [{"name": "id", "type": "bigint"}, {"name": column, "type": kind, **allowed}],
        "partitions": {"column": column} | ({"per": per, "start": "2026-03-01"} if per else {}),
        "sla": {"timezone": zone},
    }
    orders = contract("\n".join(f"{k}: {json.dumps(v, default=str)}" for k, v in body.items()), "orders")

    def rows(first, values):
        return pa.table({"id": range(first, first + len(values)), column: pa.array(values, pa.array(inside).type)})

    cp.write(orders, rows(0, [*outside, None, *inside]), partition_by=[column] * stored_by)
    kept, before = lake.rows()[: len(outside) + 1], DeltaTable(lake.table).version()
    for stray in (*outside[:2], None):
        with pytest.raises(cp.ContractViolation, match="write: the batch has 1 row outside the partition"):
            cp.write(orders, rows(70, [*inside, stray]), mode="overwrite", partition=key)
    receipt = cp.write(orders, rows(70, inside), mode="overwrite", partition=key)
    assert (receipt.table_version, receipt.report.partition, receipt.report.rows) == (before + 1, key, len(inside))
    assert lake.rows() == kept + rows(70, inside).to_pylist()


def test_a_field_of_a_struct_can_be_the_partition(lake):
    orders = contract(
        """
        source: main.shop.orders
        schema: [{name: id, type: bigint, min: 0}, {name: about, type: struct, fields: [{name: day, type: date}]}]
        partitions: {column: about.day, per: day, start: 2026-03-01}
        """,
        "orders",
    )
    first, second = ({"Day": date(2026, 3, number)} for number in (1, 2))
    old = pa.table({"id": [1, 2, 3, 4, -1, -2], "about": [first, second, None, {"Day": None}, first, second]})
    cp.write(orders, old, quarantine=True)
    cp.write(orders, pa.table({"id": [5], "about": [second]}), mode="overwrite", partition="2026-03-02")
    cp.release(orders)
    assert (lake.rows("id"), statuses(lake)) == ([1, 3, 4, 5], {-1: None, -2: "replaced"})


@pytest.mark.parametrize("setting", [{"delta.enableDeletionVectors": "true"}, {"delta.columnMapping.mode": "name"}])
def test_a_table_as_databricks_writes_it(lake, setting):
    write_deltalake(lake.table, pa.concat_tables([day(1, 1, 2), day(2, 3, 4)]), configuration=setting)
    if has_vectors := "delta.enableDeletionVectors" in setting:
        actions = map(json.loads, next(lake.table.glob("_delta_log/*.json")).read_text().splitlines())
        delete_by_vector(lake.table, next(action["add"] for action in actions if "add" in action), [0, 2])
    replace_day(daily(), 2, 1 if has_vectors else 3, 5)
    assert (lake.rows("id"), lake.rows("day").count(date(2026, 3, 2))) == (
        [1, 2, 5] if has_vectors else [1, 2, 3, 5],
        2,
    )


def test_the_first_partition_creates_the_table_unless_it_is_blocked(lake):
    assert (blocked_by(replace_day, daily(), 2, 1, 1), lake.table.exists()) == (["unique:id"], False)
    replace_day(daily(), 2, 1)
    assert lake.rows("id") == [1]


def test_an_empty_frame_empties_the_partition_only_if_it_may_be_empty(lake):
    cp.write(daily(), pa.concat_tables([day(1, 1), day(2, 2)]))
    assert blocked_by(replace_day, daily(), 2) == ["partition_rows"]
    replace_day(daily(rows="{min: 0}"), 2, batch_id="a")
    assert lake.rows("id") == [1]
    with pytest.raises(cp.ContractError, match="has this batch_id already"):
        replace_day(daily(rows="{min: 0}"), 1, batch_id="a")


def test_keys_are_checked_against_the_rows_that_stay(lake):
    write_deltalake(lake.table, pa.concat_tables([day(1, 1, 9, 9, cents=-1), day(2, 2), day(None, 3)]))
    assert [blocked_by(replace_day, daily(), 2, taken) for taken in (1, 3)] == [["unique:id"]] * 2
    replace_day(daily(), 2, 2, 4)
    assert lake.rows("id") == [1, 2, 3, 4, 9, 9]


@pytest.mark.parametrize("quarantine", [False, True])
def test_a_parent_may_be_in_the_batch_or_another_partition_but_not_among_the_replaced_rows(lake, quarantine):
    orders = daily(columns=", {name: parent, type: bigint, references: orders.id}")

    def write(number, ids, parents):
        rows = day(number, *ids).append_column("parent", pa.array(parents, pa.int64()))
        return cp.write(orders, rows, mode="overwrite", partition=f"2026-03-0{number}", quarantine=quarantine)

    write(1, [1], [None])
    write(2, [2, 3], [1, 2])
    if quarantine:
        assert (write(2, [4, 5], [1, 2]).quarantined, lake.rows("id")) == (1, [1, 4])
    else:
        assert blocked_by(write, 2, [4, 5], [1, 2]) == ["references:parent"]


def test_the_partition_is_judged_as_it_would_stand_at_its_end(lake):
    orders = daily(
        "sla: {freshness: 1h, row_count: {min: 99}, volume: {min: 0.5, max: 2, baseline: 2d}}\n"
        "rules: [{name: sum, query: 'select sum(cents) from {table}', max: 25}]"
    )
    write_deltalake(lake.table, pa.concat_tables(day(n, *range(10 * n, 10 * n + 4)) for n in range(1, 6)))
    assert blocked_by(replace_day, orders, 4, 1) == ["volume"]
    assert blocked_by(replace_day, orders, 4, *range(6)) == ["rule:sum"]
    written = replace_day(orders, 4, 1, 2, 3).report
    assert written.results == cp.validate(orders, partition="2026-03-04", now=NOW).results


def test_rows_that_go_to_the_quarantine_do_not_count(lake):
    assert blocked_by(replace_day, daily(rows="{min: 2}"), 1, 1, -2, quarantine=True) == ["partition_rows"]
    assert (lake.table.exists(), lake.quarantine.exists()) == (False, False)


def test_a_bad_row_of_another_partition_blocks_even_with_a_quarantine(lake):
    rows = pa.concat_tables([day(1, 1), day(2, -2)])
    assert "write" in blocked_by(cp.write, daily(), rows, mode="overwrite", partition="2026-03-01", quarantine=True)


def test_an_append_to_a_partition_is_judged_with_the_rows_that_it_has(lake):
    def append(rows):
        return cp.write(daily(rows="{max: 2}"), rows, partition="2026-03-01")

    append(day(1, 1))
    found = [blocked_by(append, rows) for rows in (day(1, 1), day(2, 2), day(1, 2, 3))]
    assert found == [["unique:id"], ["write"], ["partition_rows"]]
    assert (append(day(1, 2)).report.rows, lake.rows("id")) == (2, [1, 2])


def test_a_partition_may_add_columns_but_never_takes_one_from_the_others(lake):
    orders = daily("extra_columns: allow")
    old = pa.concat_tables([day(1, 1), day(2, 2)]).append_column("note", [["a", "b"]])
    cp.write(orders, old.append_column("box", [[{"x": 1}] * 2]))
    wider = daily(
        "extra_columns: allow", columns=", {name: box, type: struct, fields: [{name: y, type: bigint, min: 0}]}"
    )
    cp.write(wider, day(2, 3).append_column("box", [[{"y": 2}]]), mode="overwrite", partition="2026-03-02")
    assert (lake.rows("note"), lake.rows("box")) == (["a", None], [{"x": 1, "y": None}, {"x": None, "y": 2}])
    retyped = day(2, 4).append_column("note", [[7]])
    assert blocked_by(cp.write, orders, retyped, mode="overwrite", partition="2026-03-02") == ["write"]
    assert blocked_by(cp.write, orders, day(2, 4).drop("day"), mode="overwrite", partition="2026-03-02") == [
        "column:day"
    ]


def test_a_table_without_the_partition_column_is_left_alone(lake):
    write_deltalake(lake.table, day(1, 1).drop("day"))
    with pytest.raises(cp.ContractViolation, match="without the column day"):
        replace_day(daily(), 1, 2)
    assert lake.rows("id") == [1]


@pytest.mark.parametrize(
    ("rival", "found", "ids"),
    [
        (day(1, 3), [], [1, 3, 5]),
        (day(2, 3), [], [1, 5]),
        (day(1, 5), ["unique:id"], [1, 2, 5]),
        (day(1, 3).append_column("note", [["a"]]), [], [1, 3, 5]),
    ],
)
def test_a_commit_between_the_check_and_the_write_is_checked_too(lake, monkeypatch, rival, found, ids):
    cp.write(daily(), pa.concat_tables([day(1, 1), day(2, 2)]))
    check, rivals = Write._check, [rival]

    def overtaken(job, table):
        checked = check(job, table)
        if rivals:
            write_deltalake(lake.table, rivals.pop(), mode="append", schema_mode="merge")
        return checked

    monkeypatch.setattr(Write, "_check", overtaken)
    assert (blocked_by(replace_day, daily("extra_columns: allow"), 2, 5), lake.rows("id")) == (found, ids)
    assert "note" not in rival.column_names or lake.rows("note") == [None, "a", None]


def test_a_retry_of_an_earlier_batch_does_not_replace_a_later_one(lake):
    written = [replace_day(daily(), 1, id_, batch_id=id_).written for id_ in (1, 2, 1)]
    assert (written, lake.rows("id")) == ([1, 1, 0], [2])


@pytest.mark.parametrize("held_in", [True, "main.shop.held"])
@pytest.mark.parametrize("cleaned", [False, True])
def test_a_rerun_replaces_the_quarantined_rows_of_its_partition_alone(lake, held_in, cleaned):
    cp.write(daily(), pa.concat_tables([day(1, 1, -1), day(2, 2, -2), day(None, -9)]), quarantine=held_in)
    replace_day(daily(), 2, 3, -3, quarantine=held_in)
    replace_day(daily(), 2, 4)
    replace_day(daily(), 3, 5, -5, quarantine=held_in)
    if held_in is True:
        assert statuses(lake) == {-1: None, -2: "replaced", -3: "replaced", -5: None, -9: None}
    if cleaned:
        clean_up_log(lake.table)
    receipt = cp.release(daily(least=-9), quarantine=None if held_in is True else held_in)
    assert (receipt.excluded, sorted(lake.rows("id"))) == (2, [-9, -5, -1, 1, 4, 5])


def test_a_replaced_row_is_not_revived_by_an_edit(lake):
    replace_day(daily(), 1, 1, -1, quarantine=True)
    replace_day(daily(), 1, 2)
    DeltaTable(lake.quarantine).update({"day": "'2026-03-02'", "id": "7"})
    assert (cp.release(daily()).excluded, lake.rows("id")) == (1, [2])


@pytest.mark.parametrize(("cleaned", "left"), [(False, {-2: "replaced"}), (True, {-1: "unverified", -2: "replaced"})])
def test_after_the_contract_is_cut_anew_the_log_tells_what_was_replaced(lake, cleaned, left):
    cp.write(daily(), pa.concat_tables([day(1, 1, -1), day(2, 2, -2)]), quarantine=True)
    replace_day(daily(), 2, 3)
    if cleaned:
        clean_up_log(lake.table)
    cp.release(daily(least=-9, per="month"))
    assert statuses(lake) == left


def test_a_key_that_is_no_partition_is_refused(lake):
    with pytest.raises(cp.ContractError, match="the first is 2026-03-01"):
        cp.write(daily(), day(1, 1), mode="overwrite", partition="2026-02-28")
    with pytest.raises(cp.ContractError, match="not a partition"):
        cp.write(daily(), day(1, 1), mode="overwrite", partition="2026-03-01..2026-03-02")
    with pytest.raises(cp.ContractError, match="has no partitions"):
        cp.write(contract("schema: [{name: id, type: bigint}]"), day(1, 1), table="t", partition="2026-03-01")


def test_a_tolerance_holds_in_each_partition_of_a_batch_and_split_removes_every_bad_row(lake):
    orders = daily("checks: {'range:id': {tolerance: 20}}")
    rows = pa.concat_tables([day(1, *range(1, 20)), day(2, 20, -1)])
    assert blocked_by(cp.enforce, orders, rows) == blocked_by(cp.write, orders, rows) == ["range:id"]
    good, bad = cp.split(orders, pa.concat_tables([rows, day(3, 20), day(None, -2)]))
    assert (good["id"].to_pylist(), bad["id"].to_pylist()) == (list(range(1, 21)), [-1, 20, -2])


def test_a_percent_holds_in_each_partition_of_the_good_rows(lake, caplog):
    orders = daily(cents=", completeness: 80")
    rows = pa.concat_tables([day(1, *range(1, 20)), day(2, 20, cents=None), day(2, *range(-9, 0))])
    assert "completeness:cents" in blocked_by(cp.write, orders, rows, quarantine=True)
    assert (len(cp.split(orders, rows)[0]), "in the partition 2026-03-02" in caplog.text) == (20, True)


@pytest.mark.parametrize("stored", [False, True])
def test_a_tolerance_for_repeated_keys_holds_in_each_partition_of_an_append(lake, stored):
    orders = daily("checks: {'unique:id': {tolerance: 20}}")
    if stored:
        cp.write(orders, day(3, 99))
    rows = pa.concat_tables([day(1, *range(1, 20)), day(2, 99 if stored else 20, 20)])
    assert blocked_by(cp.write, orders, rows) == ["unique:id"]
