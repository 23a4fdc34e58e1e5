"""The causes of failures, on every backend."""

from datetime import UTC, datetime, timedelta

import duckdb
import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake
from support import NOW, contract

from contracts_pipeline.validation.causes.explaining import explain
from contracts_pipeline.validation.options import Options

BODY = """
schema:
  - {name: id, type: bigint, unique: true}
  - {name: parent, type: bigint, references: sample.id}
  - {name: Score, type: double, nullable: false, max: 5}
  - {name: code, type: string, pattern: '\\w+', allowed_values: [a, "it's"]}
  - {name: at, type: timestamp}
rules: [{name: by_day, expression: hour(at) > 5}]
sla: {timezone: Asia/Tokyo}
"""
ITEMS = "schema: [{name: tags, type: array, items: {type: string, max_length: 2}}]"
NO_LAMBDA = pytest.mark.gap("sail", "warehouse", reason="Sail cannot filter a Delta table by a lambda")
ROWS = pa.table(
    {
        "id": [1, 1, 1, None, None],
        "parent": [1, 7, None, 8, 1],
        "score": [1.0, float("nan"), None, 9.0, 5.0],
        "code": ["a", "it's", "b", None, "a"],
        "tags": [["long"], [], None, ["ok"], ["ok", "long"]],
        "at": [datetime(2026, 3, 1, hour, tzinfo=UTC) for hour in (1, 2, 3, 16, 4)],
    }
)


def count_of(site, query, name):
    if site.backend == "postgres":
        return len(site.database.execute(query))
    if not site.is_measured_here:
        return site.open(name).cluster.run(query).num_rows
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
        connection.register("sample", ROWS)
        return connection.sql(query).to_arrow_table().num_rows


@pytest.mark.parametrize(
    ("body", "failures"), [(BODY, 7), pytest.param(ITEMS, 1, marks=NO_LAMBDA)], ids=["plain", "items"]
)
def test_the_query_selects_the_rows_that_the_check_counted(site, body, failures):
    name = site.table(ROWS)
    report, found = explain(contract(f"{body}\nextra_columns: allow"), Options(now=NOW), timedelta(0), name)
    expected = {result.id: result.failed_rows for result in report.results if result.outcome == "failed"}
    assert len(expected) == failures
    assert {each.check: count_of(site, each.query, name) for each in found} == expected


@pytest.mark.needs("versions")
def test_the_first_bad_version_is_found(site):
    for values in ([1], [2], [-1], [3]):
        name = site.table(pa.table({"n": values}), "t")
    promised = contract("schema: [{name: n, type: bigint, min: 0}]")
    _, (found,) = explain(promised, Options(now=NOW), timedelta(minutes=5), name)
    good, bad, last = map(site.open(name).id_of, (1, 2, 3))
    assert (found.last_good_version, found.first_bad_version) == (good, bad)
    assert found.operation == ("APPEND" if site.backend == "iceberg" else "WRITE")
    assert found.restore.endswith(f"undoes 2 commits, as of version {last}")


@pytest.mark.needs("versions")
def test_no_way_back_is_offered_to_a_version_whose_files_are_gone(site):
    if site.backend == "iceberg":
        pytest.skip("no snapshot is blamed for a change of columns")
    name = site.table(pa.table({"n": [1], "dropped": [1]}), "t")
    write_deltalake(site.location("t"), pa.table({"n": [2]}), mode="overwrite", schema_mode="overwrite")
    site.write("t", pa.table({"n": [3]}))
    promised, options = contract("schema: [{name: n, type: bigint}, {name: dropped, type: bigint}]"), Options(now=NOW)
    assert explain(promised, options, timedelta(minutes=5), name)[1][0].restore
    DeltaTable(site.location("t")).vacuum(0, dry_run=False, enforce_retention_duration=False)
    _, (found,) = explain(promised, options, timedelta(minutes=5), name)
    assert (found.last_good_version, found.restore) == (0, None)


@pytest.mark.parametrize("keys", [(), ("1",)], ids=["table", "partition"])
def test_repeated_keys_gather_in_a_value(site, keys):
    ids = [*range(60), *range(0, 60, 3)]
    name = site.table(pa.table({"id": ids, "part": [n % 2 for n in ids], "code": ["abc"[n % 3] for n in ids]}))
    promised = contract("""
    schema:
      - {name: id, type: bigint, unique: true}
      - {name: part, type: bigint, allowed_values: [0, 1]}
      - {name: code, type: string, allowed_values: [a, b, c]}
    partitions: {column: part}
    """)
    _, (found,) = explain(promised, Options(now=NOW, partitions=keys), timedelta(minutes=5), name)
    assert (found.concentration.value, found.concentration.percent) == ("a", 100)
