"""Freshness without a time column, and delivery: both go by commits and file times."""

import os
from datetime import UTC, datetime

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake
from support import NOW, ago, date_last_commit, results

BODY = "schema: [{name: a, type: bigint}]\nsla: {freshness: 6h, delivery: {schedule: '0 8 * * *', within: 30m}}"


def at(day, hour, minute=0):
    return datetime(2026, 6, day, hour, minute, tzinfo=UTC)


def drop_files(folder, moments):
    for number, moment in enumerate(moments):
        (folder / f"{number}.csv").write_text("a\n1\n")
        os.utime(folder / f"{number}.csv", (moment.timestamp(),) * 2)
    return folder / "*.csv"


@pytest.mark.parametrize(
    ("moments", "now", "outcome", "severity"),
    [
        ([at(17, 8, 30)], NOW, "passed", "high"),
        ([at(16, 20, 31)], NOW, "passed", "high"),
        ([at(16, 20, 30)], NOW, "failed", "high"),
        ([at(17, 8, 31)], NOW, "failed", "medium"),
        ([at(17, 8), at(17, 9)], NOW, "passed", "high"),
        ([at(17, 21)], at(17, 22), "passed", "high"),
        ([at(17, 21)], NOW, "failed", "high"),
        ([at(16, 8)], at(17, 8, 29), "passed", "high"),
        ([at(16, 8)], at(17, 8, 30), "failed", "high"),
    ],
)
def test_delivery(tmp_path, moments, now, outcome, severity):
    result = results(BODY, drop_files(tmp_path, moments), now)["delivery"]
    assert (result.outcome, result.severity) == (outcome, severity)


def test_a_schedule_keeps_its_zone_and_its_weekdays(tmp_path):
    body = "schema: [{name: a, type: int}]\nsla: {timezone: America/New_York, delivery: {schedule: '0 6 * * 1-5'}}"
    friday = drop_files(tmp_path, [at(12, 9, 59)])
    assert results(body, friday, at(15, 9, 59))["delivery"].outcome == "passed"
    assert results(body, friday, at(15, 10))["delivery"].outcome == "failed"


def test_a_frame_has_no_arrivals():
    found = results(BODY, pa.table({"a": [1]}))
    assert (found["freshness"].outcome, found["delivery"].outcome) == ("skipped", "skipped")


def merge(table, value):
    return table.merge(pa.table({"a": [value]}), "s.a = t.a", source_alias="s", target_alias="t")


@pytest.mark.parametrize(
    ("operation", "fresh", "delivered"),
    [
        (lambda t: write_deltalake(t, pa.table({"a": [9]}), mode="append"), True, True),
        (lambda t: write_deltalake(t, pa.table({"a": [9]}), mode="overwrite"), True, True),
        (lambda t: merge(t, 9).when_not_matched_insert_all().execute(), True, True),
        (lambda t: merge(t, 1).when_matched_update({"a": "7"}).execute(), True, False),
        (lambda t: t.update({"a": "7"}, predicate="a = 1"), True, False),
        (lambda t: merge(t, 1).when_matched_delete().execute(), False, False),
        (lambda t: write_deltalake(t, pa.table({"a": pa.array([], pa.int64())}), mode="append"), False, False),
        (
            lambda t: write_deltalake(
                t, pa.table({"a": pa.array([], pa.int64())}), mode="overwrite", predicate="a = 1"
            ),
            False,
            False,
        ),
        (lambda t: t.delete("a = 1"), False, False),
        (lambda t: t.optimize.compact(), False, False),
        (lambda t: t.restore(0), False, False),
        (lambda t: t.alter.set_table_properties({"delta.appendOnly": "true"}), False, False),
    ],
)
def test_which_commits_bring_data(tmp_path, operation, fresh, delivered):
    for values in ([1, 2], [3]):
        write_deltalake(tmp_path, pa.table({"a": values}), mode="append")
        date_last_commit(tmp_path, ago(days=2))
    operation(DeltaTable(tmp_path))
    assert DeltaTable(tmp_path).version() == 2
    date_last_commit(tmp_path, at(17, 8))
    found = results(BODY, tmp_path)
    assert (found["freshness"].sla_met, found["delivery"].sla_met) == (fresh, delivered)


@pytest.mark.parametrize(("log_starts", "outcome"), [(ago(hours=1), "error"), (ago(days=3), "failed")])
def test_a_history_that_was_cleaned_up_never_passes(tmp_path, log_starts, outcome):
    write_deltalake(tmp_path, pa.table({"a": [1, 2]}))
    DeltaTable(tmp_path).delete("a = 1")
    date_last_commit(tmp_path, log_starts)
    DeltaTable(tmp_path).create_checkpoint()
    min(tmp_path.glob("_delta_log/*.json")).unlink()
    found = results(BODY, tmp_path)
    assert (found["freshness"].outcome, found["delivery"].outcome) == (outcome, outcome)
