import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import findings, results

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
