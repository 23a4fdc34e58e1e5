"""What a commit did, by the summaries of its snapshots and, where those cannot tell, by its rows."""

from collections.abc import Iterable, Sequence
from typing import Any

import duckdb
from pyiceberg.table.snapshots import Snapshot

from contracts_pipeline.backends.connections.table import ROW_DIGEST
from contracts_pipeline.backends.iceberg.history import State, operation_of, removes_rows
from contracts_pipeline.backends.iceberg.manifests import counted
from contracts_pipeline.backends.table import NewData, Table, Write
from contracts_pipeline.contract import words

_LONGEST_NAME = 100
_DAYS_OF_A_HABIT = 3
_LOCKED_DOWN: dict[str, str | bool | int | float | list[str]] = {
    "autoinstall_known_extensions": False,
    "memory_limit": "1GB",
    "temp_directory": "",
}


def writes_only_new_rows(snapshot: Snapshot) -> bool:
    """Returns whether none of the rows in its files is a copy, as in an append or an overwrite of partitions."""
    replaces_partitions = snapshot.summary is not None and snapshot.summary["replace-partitions"] == "true"
    return operation_of(snapshot) == "append" or replaces_partitions


def may_change_values(snapshot: Snapshot) -> bool:
    """Iceberg calls it an overwrite whether rows were replaced, merged, updated, or deleted by copying the others."""
    return operation_of(snapshot) == "overwrite" and not writes_only_new_rows(snapshot)


def growth(written: Sequence[Snapshot]) -> int:
    """Returns how many more rows the snapshots added than they removed."""
    signs = {"added-records": 1, "deleted-records": -1, "added-position-deletes": -1}
    return sum(sign * (counted(snapshot, name) or 0) for snapshot in written for name, sign in signs.items())


def rewrites_all(snapshot: Snapshot) -> bool:
    return counted(snapshot, "total-records") == (counted(snapshot, "added-records") or 0)


def replaces_all(written: Sequence[Snapshot]) -> bool:
    return any(map(removes_rows, written)) and rewrites_all(written[-1])


def write_of(written: Sequence[Snapshot]) -> Write:
    if not any(map(removes_rows, written)):
        return Write()
    if any(map(writes_only_new_rows, written)):
        return Write("overwrite")
    return Write("other" if rewrites_all(written[-1]) else "merge")


def name_of(written: Sequence[Snapshot]) -> str:
    names = {operation_of(snapshot) for snapshot in written}
    if len(names) > 1:
        return "OVERWRITE" if any(map(removes_rows, written)) else "APPEND"
    return names.pop().upper() if names else "ALTER TABLE"


def writer_of(snapshot: Snapshot) -> str | None:
    """Returns the job and the user that Spark, Flink or Trino has named. Other entries of a summary are free text."""

    def first(*keys: str) -> str | None:
        names = (name for key in keys if snapshot.summary and (name := snapshot.summary[key]))
        return next((words.printable(str(name))[:_LONGEST_NAME] for name in names), None)

    job, query = first("app-name", "spark.app.id", "app-id", "flink.job-id"), first("trino_query_id")
    program = f"the job {job}" if job else f"the query {query}" if query else first("engine-name")
    return " as ".join(filter(None, [program, first("trino_user")])) or None


def brought_by_rewrite(
    removed: Table, added: Table, written: Sequence[Snapshot], loads_before: Iterable[State]
) -> NewData:
    """Returns what the snapshots brought that replaced some files by others. `loads_before` are newest first."""
    try:
        lost, gained, new = _compared_rows(removed, added)
        if not gained or (not new and gained < lost):
            return None
        if gained != lost:
            return "rows"
        if new < gained and not replaces_all(written):
            # An upsert leaves out the rows that are as they were, so appending those delivers them again.
            return "rows" if not new and any(map(writes_only_new_rows, written)) else "values"
        if new and not _keeps_a_column(removed, added):
            return "rows"
    except duckdb.Error:  # the old files may be gone
        return "unknown"
    if any(counted(snapshot, "added-position-deletes") for snapshot in written):  # no overwrite writes those
        return "values"
    return _by_earlier_loads(loads_before) if replaces_all(written) else "rows or values"


def _by_earlier_loads(loads: Iterable[State]) -> NewData:
    """Goes by the table's habit, since an UPDATE that touches every file leaves the traces of a full refresh."""
    days = set()
    for load in loads:
        if any(map(may_change_values, load.written)) and not growth(load.written):  # it may have been an update too
            days |= {load.at.date()} if replaces_all(load.written) else set()
        elif replaces_all(load.written):
            return "rows"
        elif not rewrites_all(load.written[-1]):  # the first load of any table writes all of it
            return "values"
    return "rows" if len(days) >= _DAYS_OF_A_HABIT else "rows or values"


def _compared_rows(removed: Table, added: Table) -> tuple[int, int, int]:
    """Returns the rows that were removed, those that were added, and how many of the added ones are no copies."""
    query = f"""
        SELECT sum(lost), sum(gained), sum(greatest(gained - lost, 0)) FROM (
            SELECT count(*) - sum(is_added) AS lost, sum(is_added) AS gained
            FROM (SELECT {ROW_DIGEST} AS digest, 0 AS is_added FROM removed UNION ALL SELECT {ROW_DIGEST}, 1 FROM added)
            GROUP BY digest
        )
    """
    lost, gained, new = _one_row(query, removed=removed, added=added)
    return lost, gained, new


def _keeps_a_column(removed: Table, added: Table) -> bool:
    """Returns whether a column has the values that it had, as after an update. One that is constant shows nothing."""
    digest = "md5_number_lower(COLUMNS(*)::VARCHAR)"
    query = f"SELECT [sum({digest}), (count(*) = 1 OR min({digest}) < max({digest}))::INT] FROM rows"
    before, after = (_one_row(query, rows=table) for table in (removed, added))
    return any(old == new and all(old) for old, new in zip(before, after, strict=True))


def _one_row(query: str, **tables: Table) -> tuple[Any, ...]:
    with duckdb.connect(config=_LOCKED_DOWN) as connection:
        for name, table in tables.items():
            connection.register(name, table.scan(list(table.columns)))
        (row,) = connection.sql(query).fetchall()
    return row
