"""Freshness, delivery, causes and replay go by the snapshots of the main branch."""

import json
from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pyiceberg.catalog
import pytest
from iceberg_support import compact, data_files, date_last_commit, delete_rows, rewrite
from pyiceberg.types import StringType
from support import NOW, ago, contract, results, write_contract

from contracts_pipeline.backends.registry import fingerprint, open_table
from contracts_pipeline.contract.settings import load_settings
from contracts_pipeline.validation.causes.explaining import explain
from contracts_pipeline.validation.changes import _changes_since, _last_commit_time
from contracts_pipeline.validation.options import Options
from contracts_pipeline.validation.period_record import Record
from contracts_pipeline.validation.runner import run_checks

pytestmark = pytest.mark.filterwarnings("ignore:Delete operation did not match")

ORDERS = "ice.shop.orders"
COLUMNS = f"source: {ORDERS}\nschema: [{{name: id, type: bigint, min: 0}}, {{name: at, type: timestamp}}]\n"
DELIVERY = "sla: {freshness: 1d, delivery: {schedule: '0 8 * * *'}}\n"
BY_DAY = "partitions: {column: at, per: day, start: 2026-06-01}\n"
IN_TIME = datetime(2026, 6, 17, 7, tzinfo=UTC)


def noon(day):
    return datetime(2026, 6, day, 12, tzinfo=UTC)


def of_days(*days, ids=None):
    at = pa.array(map(noon, days), pa.timestamp("us", "UTC"))
    return pa.table({"id": pa.array(ids or days, pa.int64()), "at": at})


def only_day(day):
    return f"at = '{noon(day).isoformat()}'"


def first_file(table):
    return data_files(table)[:1]


def snapshot_id(table):
    return table.current_snapshot().snapshot_id


def cause_of(body=COLUMNS):
    _, (found,) = explain(contract(body), Options(now=NOW), timedelta(minutes=5))
    return found


# The table has the days 3 and 16 in one file, and 4 in another. What passes: freshness, delivery, delivery by day.
COMMITS = {
    "the due day appended": (lambda t: t.append(of_days(16)), "FDP"),
    "an old day appended": (lambda t: t.append(of_days(3)), "FD"),
    "nothing appended": (lambda t: t.append(of_days()), ""),
    "compacted": (compact, ""),
    "a file deleted": (lambda t: t.delete("id = 4"), ""),
    "a row deleted by copying the others": (lambda t: t.delete("id = 3"), ""),
    "a row deleted by its position": (lambda t: delete_rows(t, first_file(t)[0], [0]), ""),
    "all deleted but one": (lambda t: rewrite(t, of_days(16)), ""),
    "all overwritten alike": (lambda t: t.overwrite(of_days(3, 16, 4)), "FDP"),
    "an old day overwritten": (lambda t: t.overwrite(of_days(3), only_day(3)), "FD"),
    "the due day overwritten alike": (lambda t: t.overwrite(of_days(16), only_day(16)), "FDP"),
    "partitions replaced": (
        lambda t: rewrite(t, of_days(3, 16), first_file(t), **{"replace-partitions": "true"}),
        "FDP",
    ),
    "a row updated": (lambda t: rewrite(t, of_days(3, 16, ids=[3, 99]), first_file(t)), "F"),
    "a row updated by an upsert": (lambda t: t.upsert(of_days(16, ids=[99]), ["at"]), "F"),
    "a row added by an upsert": (lambda t: t.upsert(of_days(3, 5, ids=[99, 5]), ["at"]), "FD"),
    "a row of each file updated": (lambda t: rewrite(t, of_days(3, 16, 4, ids=[3, 99, 98])), "F"),
    "an old day merged": (lambda t: rewrite(t, of_days(3, 16, 5), first_file(t)), "FD"),
    "the due day merged": (lambda t: rewrite(t, of_days(3, 16, 16), first_file(t)), "FDP"),
    "written to a branch": (
        lambda t: (t.manage_snapshots().create_branch(snapshot_id(t), "b").commit(), t.append(of_days(16), branch="b")),
        "",
    ),
}


@pytest.mark.parametrize("commit", COMMITS)
def test_what_counts_as_new_data(ice, commit):
    change, passing = COMMITS[commit]
    table = ice.table(of_days(3, 16), of_days(4))
    date_last_commit(table, noon(10))
    change(table)
    date_last_commit(table, IN_TIME)
    whole, by_day = results(COLUMNS + DELIVERY, ORDERS), results(COLUMNS + DELIVERY + BY_DAY, ORDERS)
    outcomes = [each.outcome for each in (whole["freshness"], whole["delivery"], by_day["delivery"])]
    assert outcomes == ["passed" if letter in passing else "failed" for letter in "FDP"]


def last_brought():
    return next(open_table(contract(COLUMNS), None, load_settings()).commits()).brought


def test_a_table_that_is_loaded_by_overwrites_is_refreshed_by_the_next(ice):
    table = ice.table(of_days(1), of_days(2))
    rewrite(table, of_days(1, 2, 3))
    for ids in ([1, 2, 3], [1, 2, 9], [7, 8, 6]):
        compact(table)
        rewrite(table, of_days(1, 2, 3, ids=ids))
        assert last_brought() == "rows"


def test_no_update_of_a_table_that_is_loaded_by_appends_is_a_load(ice):
    table = ice.table(of_days(1), of_days(2))
    date_last_commit(table, noon(2))
    for day, ids in enumerate(([1, 9], [1, 8], [1, 8], [6, 7], [4, 5]), 3):
        rewrite(table, of_days(1, 2, ids=ids))
        date_last_commit(table, noon(day))
        assert last_brought() == "values"
    rewrite(table, of_days(2, 3))
    assert last_brought() == "rows"


def test_a_rewrite_that_may_be_an_update_or_a_refresh_is_in_doubt_until_it_is_a_habit(ice):
    table = ice.table(of_days(3, 16))
    date_last_commit(table, noon(10))
    for at in (noon(11), noon(12), IN_TIME):
        rewrite(table, of_days(3, 16, ids=[3, at.day]))
        date_last_commit(table, at)
    whole, by_day = results(COLUMNS + DELIVERY, ORDERS), results(COLUMNS + DELIVERY + BY_DAY, ORDERS)
    assert (whole["freshness"].outcome, by_day["delivery"].outcome) == ("passed", "error")
    assert whole["delivery"].message.startswith("an overwrite may have been an update or a new load")
    rewrite(table, of_days(3, 16))
    assert last_brought() == "rows"


def test_a_file_whose_rows_all_changed_is_new_unless_it_keeps_a_column(ice):
    table = ice.table(of_days(1), of_days(2, 3))
    for rows, brought in ((of_days(2, 3, ids=[8, 9]), "rows or values"), (of_days(4, 5), "rows")):
        rewrite(table, rows, [file for file in data_files(table) if file.record_count == 2])
        assert last_brought() == brought


def test_a_new_row_is_not_taken_for_one_that_is_alike(ice):
    old, new = "table_0400 type:column_8", "table_0800 type:column_4"  # DuckDB's hash gives both one number
    table = ice.table(pa.table({"name": [old, "other"]}))
    rewrite(table, pa.table({"name": [new]}))
    assert last_brought() == "rows"


def test_a_branch_delivers_when_it_is_published(ice):
    table = ice.table(of_days(3))
    date_last_commit(table, noon(10))
    table.manage_snapshots().create_branch(snapshot_id(table), "audit").commit()
    for _ in range(2):
        table.append(of_days(16), branch="audit")
    date_last_commit(table, IN_TIME)
    table.manage_snapshots().set_current_snapshot(ref_name="audit").commit()
    date_last_commit(table, IN_TIME + timedelta(hours=2))
    assert "late" in results(COLUMNS + DELIVERY, ORDERS)["delivery"].message


def test_expired_snapshots_are_no_proof_that_nothing_came(ice):
    table = ice.table(of_days(16))
    first = snapshot_id(table)
    compact(table)
    table.maintenance.expire_snapshots().by_id(first).commit()
    date_last_commit(table, IN_TIME)
    assert results(COLUMNS + DELIVERY, ORDERS)["freshness"].outcome == "error"
    table.append(of_days(16))
    table.maintenance.expire_snapshots().by_id(table.current_snapshot().parent_snapshot_id).commit()
    date_last_commit(table, IN_TIME)
    found = results(COLUMNS + DELIVERY + BY_DAY, ORDERS)
    assert (found["freshness"].outcome, found["delivery"].outcome) == ("passed", "passed")


def test_the_first_bad_snapshot_is_named_and_the_statement_undoes_it(ice, monkeypatch):
    table = ice.table(of_days(1), of_days(2))
    good = snapshot_id(table)
    table.overwrite(of_days(3, ids=[-1]), snapshot_properties={"spark.app.id": "nightly"})
    bad = snapshot_id(table)
    table.append(of_days(4))
    found = cause_of()
    assert (found.last_good_version, found.first_bad_version) == (good, bad)
    assert (found.operation, found.writer) == ("OVERWRITE", "the job nightly")
    assert found.restore.endswith(f"undoes 2 commits, as of version {snapshot_id(table)}")
    monkeypatch.setattr(pyiceberg.catalog, "load_catalog", {"ice": ice.catalog}.get)
    exec(found.restore, {"pyiceberg": pyiceberg})
    assert sorted(table.refresh().scan().to_arrow()["id"].to_pylist()) == [1, 2]


def test_no_snapshot_is_blamed_for_a_change_of_columns_or_beyond_the_history(ice):
    table = ice.table(of_days(1), of_days(2, ids=[-1]))
    before = snapshot_id(table)
    table.update_schema().delete_column("at").commit()
    for _ in range(2):
        found = cause_of(COLUMNS.replace(", min: 0", ""))
        assert (found.first_bad_version, found.restore) == (None, None)
        assert found.reason == f"it began when the columns were changed, after version {before}"
        table.append(of_days(3).select(["id"]))
    table.maintenance.expire_snapshots().by_id(table.snapshots()[0].snapshot_id).commit()
    found = cause_of(COLUMNS.replace(", {name: at, type: timestamp}", ""))
    assert (
        found.reason == f"it has failed since version {before} or earlier, and an earlier version has been cleaned up"
    )


def test_a_replay_sees_each_snapshot_from_its_time_on(ice, cli, here):
    table = ice.create(of_days().schema)
    for hours in (6, 5, 1):
        table.append(of_days(1))
        date_last_commit(table, ago(hours=hours, minutes=1))
    path = write_contract(here, COLUMNS + "sla: {freshness: 2h}")
    named, by_path = (
        json.loads(cli("replay", path, "--now", NOW.isoformat(), "--every", "1h", "--format", "json", *more).out)
        for more in ((), ("--source", table.location()))
    )
    assert named["checks"] == by_path["checks"]
    assert len(named["checks"][0]["breaches"]) == 1


def test_the_sensor_learns_which_partitions_changed(ice):
    table, promised, settings = ice.table(of_days(1, 2)), contract(COLUMNS + BY_DAY), load_settings()
    date_last_commit(table, noon(10))
    first, seen = snapshot_id(table), [fingerprint(promised, settings)]
    compact(table)
    assert not _changes_since(promised, settings, first).has_any
    assert _last_commit_time(promised, settings, snapshot_id(table)) == noon(10)
    table.append(of_days(5))
    table.delete("id = 1")
    assert _changes_since(promised, settings, first).partitions == {"2026-06-01", "2026-06-05"}
    last = snapshot_id(table)
    table.manage_snapshots().rollback_to_snapshot(first).commit()
    assert _changes_since(promised, settings, last).partitions is None
    assert fingerprint(promised, settings) == seen[0]
    table.update_schema().rename_column("id", "key").commit()
    assert fingerprint(promised, settings) != seen[0]
    assert open_table(promised, None, settings).version_id == first


def test_a_closed_period_is_recorded_under_its_snapshot_and_outlives_a_column(ice):
    table, saved = ice.table(of_days(1), of_days(2)), []
    table.update_schema().add_column("note", StringType()).commit()
    table.append(of_days(3))
    closing = BY_DAY + "sla: {backfill_window: 2d}"

    def backfill(columns, record):
        options = Options(now=NOW, closed_periods=record, only=["backfill"])
        return run_checks(contract(columns + closing), options).results[0]

    backfill(COLUMNS.replace("}]", "}, {name: note, type: string}]"), Record([], saved.extend))
    periods = [period for _, period in saved]
    assert {period.table_version for period in periods} == {snapshot_id(table)}
    table.update_schema().delete_column("note").commit()
    table.maintenance.expire_snapshots().by_id(table.snapshots()[0].snapshot_id).commit()
    table.append(of_days(2))
    assert backfill(COLUMNS, Record(periods, list)).partitions == ("2026-06-02",)
