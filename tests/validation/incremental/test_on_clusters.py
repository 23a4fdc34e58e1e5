"""On a cluster too, the kept counts give the full scan's report, and only what has changed is read.

Sail reads real Delta tables by partition. The JVM has the real `_metadata`, but only on Parquet. The warehouse on
loopback has Delta tables, and imitates `_metadata`. HISTORIES=20 runs more histories.
"""

import json
import os
import re
import shutil
from dataclasses import replace
from datetime import timedelta
from types import SimpleNamespace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake
from incremental_support import DictStateStore, as_full, delete_by_vector, live_files
from random_histories import CONTRACT, HISTORIES, DeltaHistory
from spark_support import add_delta_table, configured
from support import NOW, ago, contract, findings, write_contract
from workspace_support.lakehouse import SqlError

from contracts_pipeline.backends import registry
from contracts_pipeline.backends.spark import history as histories
from contracts_pipeline.backends.spark.incremental import parts
from contracts_pipeline.backends.spark.spark_cluster import SparkCluster
from contracts_pipeline.backends.table import Commit
from contracts_pipeline.contract.settings import Settings
from contracts_pipeline.validation.options import Options
from contracts_pipeline.validation.period_record import Record
from contracts_pipeline.validation.runner import try_checks

NAME = "main.shop.child"
BODY = f"""
source: {NAME}
schema:
  - {{name: id, type: bigint, min: 0}}
  - {{name: kind, type: string}}
  - {{name: at, type: timestamp}}
sla: {{time_column: at, freshness: 1d}}
"""
KEYED = BODY.replace("min: 0", "min: 0, unique: true")
CATALOG_COMMITS = {"delta.feature.catalogManaged": "supported", "delta.columnMapping.mode": "name"}
WITH_VECTORS = {"delta.enableDeletionVectors": "true"}
# By statistics, Sail takes a NaN for a file's other values if those are all equal.
NO_FLOAT_STATISTICS = {"delta.dataSkippingStatsColumns": "id,code,at"}


@pytest.fixture(autouse=True)
def no_table_is_small(monkeypatch):
    monkeypatch.setattr(parts, "FEWEST_BYTES", 1)


def rows(*ids, kind="a", days_ago=0):
    times = pa.array([ago(days=days_ago, hours=1)] * len(ids), pa.timestamp("us", "UTC"))
    return pa.table({"id": ids, "kind": pa.array([kind] * len(ids), pa.string()), "at": times})


def name_last_commit(folder, operation):
    last = max((folder / "_delta_log").glob("*.json"))
    info = {"commitInfo": {"operation": operation, "timestamp": int(last.stat().st_mtime * 1000)}}
    last.write_text(f"{json.dumps(info)}\n{last.read_text()}")


def spoil(file):
    """Makes a file's rows unreadable, and keeps its footer, size and time."""
    before, content = file.stat(), file.read_bytes()
    footer = len(content) - 8 - int.from_bytes(content[-8:-4], "little")
    file.write_bytes(content[:4].ljust(footer, b"\xff") + content[footer:])
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


class ClusterHistory(DeltaHistory):
    template = CONTRACT.replace("./child", NAME)
    weights = DeltaHistory.weights | {"damage_state": 0, "check_some": 0, "checkpoint": 0, "replace_partition": 1}

    def __init__(self, folder, seed, partition_by):
        self.partition_by = partition_by
        super().__init__(folder, seed)

    def replace_table(self):
        mode = {"mode": "overwrite", "schema_mode": "overwrite", "configuration": WITH_VECTORS | NO_FLOAT_STATISTICS}
        write_deltalake(self.child, self.past().drop_columns("note"), partition_by=self.partition_by, **mode)
        self.append()

    def replace_partition(self):
        new = self.fitting_rows()
        new = new.set_column(new.column_names.index("kind"), "kind", pa.array(["c"] * len(new)))
        write_deltalake(self.child, new, mode="overwrite", predicate="kind = 'c'")

    def delete_by_vector(self):
        if files := [file for file in live_files(self.child) if not file.get("deletionVector")]:
            file = self.random.choice(files)
            delete_by_vector(self.child, file, [self.random.randrange(json.loads(file["stats"])["numRecords"])])
            name_last_commit(self.child, "DELETE")

    def run(self, settings, before_check=lambda: None):
        rounds = [[], ["append", "delete_by_vector", "move_clock"], ["merge", "replace_partition", "update"]]
        if HISTORIES:
            rounds += [self.random.choices(list(self.weights), list(self.weights.values()), k=3) for _ in range(4)]
        spared = 0
        for operations in [*rounds, ["delete", "optimize"]]:
            for operation in operations:
                print(operation)
                getattr(self, operation)()
            before_check()
            report = as_full(self.contract, self.state_store, self.now, settings=settings)
            assert report.read.of_files or report.rows == 0, "it fell back on a full scan"
            spared += bool(report.rows) and 0 < report.read.new_files < report.read.of_files
        assert spared, "no check used the counts of some files and read others"


@pytest.mark.parametrize("seed", range(HISTORIES) or [2])
def test_any_history_on_sail(sail, tmp_path, seed):
    history = ClusterHistory(tmp_path, seed, ["at"] if seed % 3 == 2 else ["code", "kind"])

    def register():  # Sail's catalog keeps the columns that a table had
        sail.sql(f"DROP TABLE IF EXISTS {NAME}")
        add_delta_table(sail, NAME, history.child)

    history.run(Settings(engine="spark"), register)


@pytest.mark.parametrize("seed", range(HISTORIES) or [1])
def test_any_history_on_a_warehouse(workspace, seed):
    ClusterHistory(workspace.folder("main.shop"), seed, ["kind"] if seed % 2 else None).run(
        Settings(engine="databricks")
    )


def test_sail_does_not_open_the_partitions_that_are_unchanged(sail, tmp_path):
    states, options = DictStateStore(), {"now": NOW, "settings": Settings(engine="spark")}
    for kind in ("old", "it's ${odd}\\", None):
        write_deltalake(tmp_path / "t", rows(1, -1, kind=kind), mode="append", partition_by="kind")
    add_delta_table(sail, NAME, tmp_path / "t")
    assert as_full(contract(BODY), states, **options).read.files == 3
    spoil(next(tmp_path.glob("t/kind=old/*.parquet")))
    sail.sql(f"INSERT INTO {NAME} SELECT -2 AS id, NULL AS kind, NULL AS at")
    report = try_checks(contract(BODY), Options(state_store=states, **options))
    assert (report.rows, findings(report), report.read.files, report.read.of_files) == (7, {"range:id": 4}, 2, 4)
    assert try_checks(contract(BODY), Options(state_store=states, full=True, **options)).rows is None


def test_a_damaged_new_file_is_found_though_no_check_reads_a_column(sail, tmp_path):
    promised = contract(f"source: {NAME}\nschema: [{{name: id, type: bigint}}]")
    options = Options(now=NOW, settings=Settings(engine="spark"), state_store=DictStateStore())
    add_delta_table(sail, NAME, tmp_path / "t", rows(1, 2), partition_by="kind")
    assert try_checks(promised, options).rows == 2
    write_deltalake(tmp_path / "t", rows(3, 4, kind="b"), mode="append")
    spoil(next(tmp_path.glob("t/kind=b/*.parquet")))
    assert try_checks(promised, options).rows is None


def test_a_table_put_back_from_a_backup_is_not_taken_for_the_one_it_replaces(sail, tmp_path):
    folder, states = tmp_path / "t", DictStateStore()
    add_delta_table(sail, NAME, folder, rows(1))
    shutil.copytree(folder, tmp_path / "backup")
    for new, found in ((2, {}), (-2, {"range:id": 1})):
        shutil.rmtree(folder)
        shutil.copytree(tmp_path / "backup", folder)
        write_deltalake(folder, rows(new), mode="append")
        assert findings(as_full(contract(BODY), states, settings=Settings(engine="spark"))) == found


@pytest.fixture
def parquet_as_delta(spark, tmp_path, monkeypatch):
    """A folder of Parquet files on the JVM, with a history in which each file is a commit."""
    folder, describe, sql = tmp_path / "t", SparkCluster.describe, spark.sql

    def open_history(*_):
        sql("REFRESH TABLE shop.child")
        versions = range(len(list(folder.rglob("*.parquet"))), -1, -1)
        commits = [Commit(version, NOW, lambda: "rows", operation="WRITE") for version in versions]
        return SimpleNamespace(version=versions[0], commits=lambda: iter(commits), files=lambda: None)

    facts = {"is_delta": True, "id": "t", "size_in_bytes": 1, "partitioned_by": ("kind",)}
    monkeypatch.setattr(histories, "open_history", open_history)
    monkeypatch.setattr(SparkCluster, "describe", lambda *given: replace(describe(*given), **facts))
    monkeypatch.setattr(spark, "sql", lambda text, *more: sql(re.sub(r" VERSION AS OF \d+", "", text), *more))
    sql("CREATE SCHEMA IF NOT EXISTS shop")
    columns = "(id long, at timestamp, kind string)"
    sql(f"CREATE TABLE shop.child {columns} USING parquet PARTITIONED BY (kind) LOCATION '{folder}'")

    def write(name, new):
        file = folder / f"kind={new['kind'][0]}" / f"{name}.parquet"
        file.parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(new.drop_columns("kind"), file)
        sql("MSCK REPAIR TABLE shop.child")
        return file

    with configured(spark, {"spark.sql.session.timeZone": "Pacific/Chatham"}):
        yield write
    sql("DROP SCHEMA shop CASCADE")


def test_the_jvm_decodes_only_the_new_files(parquet_as_delta):
    settings = Settings(engine="spark", catalogs={"main": "spark_catalog"})
    states, options = DictStateStore(), {"now": NOW, "settings": settings}
    old = parquet_as_delta("one", rows(1, -1))
    parquet_as_delta("one", rows(2, kind="b"))  # as in a table that was converted to Delta
    assert as_full(contract(KEYED), states, **options).read.of_files == 2
    parquet_as_delta("two", rows(2, 3, 3))
    report = as_full(contract(KEYED), states, **options)
    assert (findings(report), report.read.new_files) == ({"range:id": 1, "unique:id": 2}, 1)
    spoil(old)
    parquet_as_delta("three", rows(-4))
    report = try_checks(contract(BODY), Options(state_store=states, **options))
    assert (report.rows, findings(report), report.read.files, report.read.of_files) == (7, {"range:id": 2}, 1, 4)
    assert try_checks(contract(BODY), Options(**options)).rows is None


@pytest.fixture
def check(workspace):
    """Checks a table of two files on the warehouse, and gives the report and the queries that it took."""
    workspace.write(NAME, rows(1, -1, days_ago=5), configuration=WITH_VECTORS)
    workspace.write(NAME, rows(2, 3))
    states = DictStateStore()

    def checked(body=BODY, now=NOW):
        options, before = Options(now=now, settings=Settings(engine="databricks")), len(workspace.statements)
        report = try_checks(contract(body), replace(options, state_store=states))
        queries = [text for text in workspace.statements[before:] if not text.startswith("DESCRIBE")]
        assert report == try_checks(contract(body), options)
        return report, queries

    return checked


def test_an_append_costs_a_listing_and_two_reads_of_the_new_file(workspace, check):
    check()
    assert check(now=NOW + timedelta(days=5))[1] == []
    workspace.write(NAME, rows(-4))
    report, (listing, *reads) = check(now=NOW + timedelta(days=5))
    assert (report.read.files, report.read.of_files, "`id`" in listing) == (1, 3, False)
    new = live_files(workspace.folder(NAME))[-1]["path"]
    assert [set(re.findall(r"part-[\w.-]+", read)) for read in reads] == [{new}, {new}]
    assert "`at` BETWEEN" in reads[1]
    assert check(now=NOW + timedelta(days=7))[0].read.files == 3


def test_a_window_reads_only_the_files_at_its_edge(workspace, check):
    body = BODY.replace("freshness: 1d", "completeness: {min: 90, columns: [id], window: 2d}")
    workspace.write(NAME, pa.concat_tables([rows(4, days_ago=3), rows(5, days_ago=1)]))
    check(body)
    assert check(body, NOW + timedelta(hours=1))[0].read.files == 1


def test_a_restore_cannot_pass_off_one_deletion_vector_as_another(workspace, check):
    folder = workspace.folder(NAME)
    file = live_files(folder)[0]
    delete_by_vector(folder, file, [1])
    name_last_commit(folder, "DELETE")
    assert findings(check()[0]) == {}
    DeltaTable(folder).restore(1)
    delete_by_vector(folder, file, [0])
    name_last_commit(folder, "DELETE")
    report, _ = check()
    assert (findings(report), report.read.files) == ({"range:id": 1}, 2)


def test_a_history_that_is_cut_short_costs_a_full_scan(workspace, check):
    check()
    workspace.write(NAME, rows(4))
    workspace.write(NAME, rows(5))
    DeltaTable(workspace.folder(NAME)).create_checkpoint()
    for commit in sorted(workspace.folder(NAME).glob("_delta_log/*.json"))[1:3]:
        commit.unlink()
    assert check()[0].read.files == 4


def test_rows_that_a_statement_skips_cost_a_full_scan(workspace, check, monkeypatch):
    run = workspace.lakehouse.run
    monkeypatch.setattr(
        workspace.lakehouse, "run", lambda text, *more: run(text.replace(" BETWEEN", " NOT BETWEEN", 1), *more)
    )
    report, _ = check()
    assert (report.rows, report.read.files) == (4, None)


def test_too_many_files_are_read_by_partition(workspace, check, monkeypatch):
    monkeypatch.setattr(parts, "MOST_PARTS", 2)
    workspace.write(NAME, rows(1), "overwrite", partition_by="kind", schema_mode="overwrite")
    for kind in "ab":
        workspace.write(NAME, rows(-2, kind=kind))
    check()
    workspace.write(NAME, rows(3, kind="b"))
    assert (check()[0].read.files, check()[1]) == (2, [])


@pytest.mark.parametrize(("cause", "statements"), [("no _metadata", 2), ("small", 1), ("row filter", 1)])
def test_a_table_that_cannot_be_divided_is_scanned_whole(workspace, check, monkeypatch, cause, statements):
    workspace.lakehouse.has_file_metadata = cause != "no _metadata"
    monkeypatch.setattr(parts, "FEWEST_BYTES", 1 << 20 if cause == "small" else 1)
    if cause == "row filter":
        workspace.table_facts[NAME] = {"row_filter": {"function_name": "main.shop.mine", "input_column_names": ["id"]}}
    report, queries = check()
    assert (findings(report), len(queries)) == ({"range:id": 1}, statements)
    assert len(check()[1]) == (cause == "row filter")


def fingerprint():
    return registry.fingerprint(contract(BODY), Settings(engine="databricks"))


def test_an_external_table_that_is_deleted_and_written_again_is_read_again(workspace, check, monkeypatch):
    monkeypatch.setattr(parts, "FEWEST_BYTES", 1 << 20)
    workspace.table_facts[NAME] = {"table_type": "EXTERNAL", "table_id": "outlives the files"}
    check()
    before = fingerprint()
    assert registry.is_exact(before) and check()[1] == []
    shutil.rmtree(workspace.folder(NAME))
    for new in (-1, -2):
        workspace.write(NAME, rows(new))
    assert findings(check()[0]) == {"range:id": 2}
    assert fingerprint() != before


@pytest.mark.parametrize("case", ["no time travel", "listed", "hidden"])
def test_a_new_mask_by_policy_is_seen_at_once(workspace, check, monkeypatch, case):
    run, policies = workspace.lakehouse.run, ["GRANT"]

    def with_policies(text, *more):
        if text == "SHOW EFFECTIVE POLICIES ON TABLE `main`.`shop`.`child`":
            if case == "hidden":
                raise SqlError("[INSUFFICIENT_PERMISSIONS] User does not have MANAGE on Table. SQLSTATE: 42501")
            return pa.table({"Policy Name": policies, "Policy Type": policies})
        if "COLUMN_MASK" not in policies:
            return run(text, *more)
        if case == "no time travel" and "VERSION AS OF" in text:
            raise SqlError("[COLUMN_MASKS_FEATURE_NOT_SUPPORTED.TIME_TRAVEL] Time travel is not supported.")
        return run(text.replace("`id` AS `id`", "-abs(`id`) AS `id`"), *more)

    monkeypatch.setattr(workspace.lakehouse, "run", with_policies)
    workspace.table_facts[NAME] = {} if case == "no time travel" else {"properties": CATALOG_COMMITS}
    assert findings(check()[0]) == {"range:id": 1}
    is_reused = not any(query.startswith("SELECT") for query in check()[1])
    assert is_reused == registry.is_exact(fingerprint()) == (case != "hidden")
    policies.append("COLUMN_MASK")
    assert findings(check()[0]) == {"range:id": 4}
    assert not registry.is_exact(fingerprint())


def test_no_statement_names_a_sensitive_value(workspace, check):
    workspace.write(NAME, rows(1, kind="private"), "overwrite", partition_by="kind", schema_mode="overwrite")
    report, queries = check(
        BODY.replace("type: string", "type: string, pii: true").replace("stamp}", "stamp, pii: true}")
    )
    assert report.read.files == 1
    assert not re.search("private|BETWEEN", " ".join(queries))


@pytest.mark.parametrize("fewest_bytes", [1, 1 << 20])
def test_closed_periods_are_compared_by_their_cached_digests(workspace, monkeypatch, fewest_bytes):
    monkeypatch.setattr(parts, "FEWEST_BYTES", fewest_bytes)
    body = (
        BODY.replace("freshness: 1d", "backfill_window: 1d") + "partitions: {column: at, per: day, start: 2026-06-01}"
    )
    options = Options(now=NOW, settings=Settings(engine="databricks"), only=["backfill"], state_store=DictStateStore())
    periods = []

    def changed():
        record = Record(list(periods), lambda changes: periods.extend(new for _, new in changes))
        (result,) = try_checks(contract(body), replace(options, closed_periods=record)).results
        return result.partitions or result.outcome

    workspace.write(NAME, rows(1, 2, days_ago=5))
    assert changed() == changed() == "passed"
    workspace.write(NAME, rows(3, days_ago=5))
    assert changed() == (ago(days=5).date().isoformat(),)


def test_the_monitor_keeps_the_counts_in_the_catalog(workspace, cli, here):
    path = write_contract(here, BODY)
    for new in (rows(1), rows(-2)):
        workspace.write(NAME, new)
        done = cli("monitor", path, "--now", NOW.isoformat(), "--format", "json")
    assert re.search(r'"files": 1,\s+"new_files": 1,\s+"of_files": 2', done.out)
