from datetime import UTC, datetime
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import write_deltalake
from support import NOW, ago, findings, results

import contracts_pipeline as cp

BODY = "schema: [{name: a, type: bigint, unique: true}]"


def folder_of(folder, *tables):
    folder.mkdir(exist_ok=True)
    for number, table in enumerate(tables):
        pq.write_table(pa.table(table), folder / f"{number}.parquet")
    (folder / "_SUCCESS").touch()
    return folder


@pytest.mark.parametrize("pattern", ["", "*", "*.parquet"])
def test_files_are_one_table(tmp_path, pattern):
    folder = folder_of(tmp_path / "data [new]", {"a": pa.array([1], pa.int8())}, {"a": [1]}, {"a": pa.nulls(1)})
    assert findings(results(BODY, folder / pattern)) == {"unique:a": 1}


def test_a_column_that_one_file_lacks_is_missing(tmp_path):
    found = results(BODY, folder_of(tmp_path, {"a": [1]}, {"b": [1]}))
    assert found["column:a"].message == "a is missing from 1.parquet"


@pytest.mark.parametrize("other", [["x"], [1.5]])
def test_a_column_whose_type_changes_between_files_fails(tmp_path, other):
    assert findings(results(BODY, folder_of(tmp_path, {"a": [1]}, {"a": other}))) == {
        "type:a": "failed",
        "unique:a": "skipped",
    }


def test_partition_folders_are_columns(tmp_path):
    pq.write_to_dataset(pa.table({"a": [1, 1, None], "b": [1, 2, 3]}), tmp_path, partition_cols=["a"])
    body = "schema: [{name: a, type: int, primary_key: true}, {name: b, type: bigint}]"
    assert findings(results(body, tmp_path)) == {"not_null:a": 1, "unique:a": 1}


@pytest.mark.parametrize("damage", [lambda whole: whole[:-9], lambda whole: whole[:4] + bytes(40) + whole[44:]])
def test_a_damaged_file_is_no_pass(tmp_path, damage):
    file = folder_of(tmp_path, {"a": list(range(100))}) / "0.parquet"
    file.write_bytes(damage(file.read_bytes()))
    with pytest.raises(cp.SourceError, match=r"0\.parquet.*corrupt"):
        results("schema: [{name: a, type: bigint}]", file)


def test_a_glob_without_files_is_no_pass(tmp_path):
    with pytest.raises(cp.SourceError, match="no file matches"):
        results(BODY, tmp_path / "*.parquet")


@pytest.mark.parametrize("column", ["t", "s.t"])
def test_spark_int96_times_are_instants(tmp_path, column):
    table = pa.table({"n": [1], "s": [{"x": [1], "t": ago(hours=7)}], "t": [ago(hours=7)]})
    pq.write_table(table, tmp_path / "t.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    body = f"""
        schema: [{{name: t, type: timestamp}}, {{name: s, type: 'struct<t:timestamp>'}}]
        sla: {{time_column: {column}, timezone: America/Los_Angeles, freshness: 1h}}
    """
    assert results(body, tmp_path)["freshness"].value == 7 * 3600


@pytest.mark.parametrize(
    ("declared", "first", "second"),
    [
        ("number", {"a": [1]}, {"A": [1.5]}),
        (
            "timestamp",
            {"a": pa.array([NOW], pa.timestamp("ns", "UTC"))},
            {"a": pa.array([datetime(9999, 1, 1, tzinfo=UTC)], pa.timestamp("us", "Europe/Paris"))},
        ),
        ("bigint", pd.DataFrame({"a": [1, 2, 3]}, index=[5, 3, 4]), {"a": [4]}),
    ],
)
def test_harmless_differences_between_files(tmp_path, declared, first, second):
    body = f"schema: [{{name: a, type: {declared}, primary_key: true}}]"
    assert findings(results(body, folder_of(tmp_path, first, second))) == {}


@pytest.mark.parametrize(
    ("large", "small"),
    [
        (pa.array([2**64 - 1], pa.uint64()), pa.array([1], pa.int8())),
        (pa.array([2**63 - 1]), pa.array([Decimal("1.5")])),
        (pa.array([Decimal("16777217")]), pa.array([1], pa.float32())),
    ],
    ids=["unsigned", "19 digits", "float32"],
)
def test_a_number_keeps_its_value_beside_a_file_of_another_type(tmp_path, large, small):
    folder = folder_of(tmp_path, {"a": large}, {"a": small})
    assert findings(results("schema: [{name: a, type: number, max: 16777216}]", folder)) == {"range:a": 1}


def test_a_time_does_not_wrap_around_beside_a_file_with_a_finer_unit(tmp_path):
    folder = folder_of(tmp_path, *({"a": pa.array([2**62 if u == "ms" else 1], pa.timestamp(u))} for u in ("ms", "us")))
    with pytest.raises(cp.SourceError, match="corrupt or unreadable"):
        results("schema: [{name: a, type: timestamp_ntz, max: 2030-01-01}]", folder)


@pytest.mark.parametrize(
    ("declared", "text"), [("timestamp", "2026-01-01 10%3A00%3A00"), ("number", "1.5"), ("decimal", "2")]
)
def test_partition_values_take_the_declared_type(tmp_path, declared, text):
    folder_of(tmp_path / f"_p={text}", {"a": [1]})
    assert (
        findings(
            results(f"schema: [{{name: _p, type: {declared}, nullable: false}}, {{name: a, type: long}}]", tmp_path)
        )
        == {}
    )


@pytest.mark.parametrize("location", ["table/*.parquet", "tab*", "."])
def test_the_bare_files_of_a_delta_table_are_refused(tmp_path, location):
    write_deltalake(tmp_path / "table", pa.table({"a": [1]}))
    with pytest.raises(cp.SourceError, match="belong to the Delta table"):
        results(BODY, tmp_path / location)


def test_texts_with_and_without_views_are_one_type(tmp_path):
    kinds = (pa.string(), pa.string_view(), pa.json_())
    folder = folder_of(tmp_path / "data", *({"s": pa.array(["1"], kind)} for kind in kinds))
    assert findings(results("schema: [{name: s, type: string, allowed_values: [open]}]", folder)) == {
        "allowed_values:s": 3
    }
