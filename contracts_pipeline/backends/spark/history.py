"""The versions of a Delta table on a cluster, and which of them brought data."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from datetime import UTC
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Protocol

from contracts_pipeline.backends.readers.delta.log import commits_in_log
from contracts_pipeline.backends.readers.delta.operations import Operation
from contracts_pipeline.backends.spark.cluster import AccessRefused, Cluster, StatementFailed
from contracts_pipeline.backends.spark.errors import TIMED_OUT, is_absent
from contracts_pipeline.backends.table import Commit, NewData
from contracts_pipeline.contract.errors import SourceError

if TYPE_CHECKING:
    from contracts_pipeline.backends.readers.delta.files import DeltaFiles

_FIRST_PAGE = 20
_GROWTH = 10
_LACKS_STATEMENT = re.compile(r"|PARSE_SYNTAX_ERROR|UNSUPPORTED_FEATURE|UNSUPPORTED_OPERATION")


class History(Protocol):
    version: int
    """The newest, when the history was opened."""

    def table_id(self) -> str | None:
        """Returns the id that the Delta log has, if the cluster tells."""

    def commits(self) -> Iterator[Commit]:
        """Yields the commits from `version` backwards. Raises SourceError."""

    def size_in_bytes(self) -> int | None: ...

    def files(self) -> "DeltaFiles | None":
        """Returns the files of `version`, where the history itself lists them."""


def open_history(
    cluster: Cluster, name: str, label: str, location: str | None, options: Mapping[str, str], page: int = _FIRST_PAGE
) -> History | None:
    """Opens the history of a table whose `name` is SQL.

    Returns None if there is none to be had, as under a row filter.
    """
    try:
        return _DescribedHistory(cluster, name, label, page)
    except AccessRefused:  # a table's history can take more rights than its rows
        return None
    except StatementFailed as failure:
        if failure.error_class == TIMED_OUT or is_absent(failure):
            raise
        if not location or not _LACKS_STATEMENT.fullmatch(failure.error_class or ""):
            return None
    try:
        return _LogHistory(location, label, options)
    except SourceError:
        return None


class _DescribedHistory:
    def __init__(self, cluster: Cluster, name: str, label: str, page: int) -> None:
        self._cluster, self._name, self._label = cluster, name, label
        self._rows: dict[int, int | None] = {}  # of the table, by version
        self._read(page)
        if not self._commits:
            raise StatementFailed("its history is empty")
        self.version = self._commits[0].version

    def _read(self, most: int) -> None:
        rows = self._cluster.run(f"DESCRIBE HISTORY {self._name} LIMIT {most}").to_pylist()
        self._commits = sorted(map(self._commit, rows), key=lambda commit: -commit.version)
        self._asked = most

    def _commit(self, row: Mapping[str, Any]) -> Commit:
        version, operation = int(row["version"]), Operation(row)
        at = row["timestamp"].replace(tzinfo=row["timestamp"].tzinfo or UTC).astimezone(UTC)
        brought, removed = partial(self._brought, version, operation), operation.may_remove_rows
        return Commit(
            version,
            at,
            brought,
            removed,
            operation.write,
            operation.may_alter_columns,
            operation.kind,
            operation.writer,
        )

    def _brought(self, version: int, operation: Operation) -> NewData:
        """Returns what a commit brought.

        If its metrics have no row count, as a stream's may not, it counts the table's rows.
        """
        if (by_metrics := operation.brought()) != "unknown" or operation.name == "UPDATE":
            return by_metrics
        if (after := self._rows_at(version)) is None:
            return "unknown"
        before = 0 if operation.replaces_all_rows or not version else self._rows_at(version - 1)
        if before is not None and after > before:
            return "rows"
        if not after:
            return None
        if before is None or operation.may_remove_rows:
            return "unknown"
        self._skip_empty_appends(version, after)
        return None

    def _skip_empty_appends(self, version: int, rows: int) -> None:
        """Fills in the row counts of a run of empty appends, of which an idle stream can leave thousands.

        Where nothing is removed the count only grows, so bisection finds the start of the run.
        """
        if version - 2 in self._rows:
            return
        removals = (commit.version for commit in self._commits if commit.version < version and commit.removed)
        since = range(next(removals, self._commits[-1].version), version)
        first = bisect_left(since, rows, key=lambda earlier: self._rows_at(earlier) or 0)
        self._rows |= dict.fromkeys(since[first:], rows)

    def _rows_at(self, version: int) -> int | None:
        """Returns a version's number of rows, or None if time travel does not reach it."""
        if version not in self._rows:
            try:
                counted = self._cluster.run(f"SELECT count(*) FROM {self._name} VERSION AS OF {version}")
                self._rows[version] = counted.column(0)[0].as_py()
            except StatementFailed:
                self._rows[version] = None
        return self._rows[version]

    def commits(self) -> Iterator[Commit]:
        wanted = self.version
        while True:
            for commit in self._commits:
                if commit.version < wanted:  # a gap could hide a delivery
                    return
                if commit.version == wanted:
                    yield commit
                    wanted -= 1
            if wanted < 0 or len(self._commits) < self._asked:
                return
            try:
                self._read(self._asked * _GROWTH)
            except StatementFailed as failure:
                raise SourceError(f"{self._label}: its history cannot be read: {failure}") from None

    def table_id(self) -> str | None:
        return self._detail.get("id")

    def size_in_bytes(self) -> int | None:
        return self._detail.get("sizeInBytes")

    @cached_property
    def _detail(self) -> Mapping[str, Any]:
        return self._cluster.detail(self._name)

    def files(self) -> None:
        return None


class _LogHistory:
    """A history that is read from the Delta log, for a cluster without DESCRIBE HISTORY. The log holds no rows."""

    def __init__(self, location: str, label: str, options: Mapping[str, str]) -> None:
        from contracts_pipeline.backends.readers.delta.table import load_delta

        self._table, self._label, self._options = load_delta(location, label, options), label, options
        self._location = location
        self.version = self._table.version()

    def table_id(self) -> str:
        return str(self._table.metadata().id)

    def commits(self) -> Iterator[Commit]:
        return commits_in_log(self._table, self._label, self._options)

    def size_in_bytes(self) -> int | None:
        files = self._table.get_add_actions()
        return sum(files.column("size_bytes").to_pylist()) if files.num_rows else 0

    def files(self) -> "DeltaFiles | None":
        from contracts_pipeline.backends.readers.delta.table import DeltaSource

        return DeltaSource(self._location, self._label, self._options, self.version).log
