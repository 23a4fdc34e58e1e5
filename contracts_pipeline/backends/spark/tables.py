"""A table, view or frame whose rows stay on a cluster."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from contracts_pipeline.backends.backend import UNVERSIONED
from contracts_pipeline.backends.readers.spark_schema import from_spark_json, plain_types
from contracts_pipeline.backends.spark.cluster import Cluster, Description, StatementFailed
from contracts_pipeline.backends.spark.errors import TIMED_OUT, is_absent, is_too_old
from contracts_pipeline.backends.spark.policies import may_have_policies
from contracts_pipeline.backends.table import (
    ArrowStream,
    BackendUnavailable,
    Commit,
    DataFiles,
    Metadata,
    Table,
    VersionedTable,
    VersionTooOld,
    arrivals_of,
    refuse_repeated_names,
)
from contracts_pipeline.checks.context import Arrival
from contracts_pipeline.checks.grants import Grants
from contracts_pipeline.contract.errors import SourceError
from contracts_pipeline.contract.settings import Settings

if TYPE_CHECKING:
    from contracts_pipeline.backends.spark.history import History


@contextmanager
def as_source_error(label: str) -> Iterator[None]:
    try:
        yield
    except StatementFailed as failure:
        raise (VersionTooOld if is_too_old(failure) else SourceError)(f"{label}: {failure}") from None
    except BackendUnavailable as failure:
        raise BackendUnavailable(f"{label}: {failure}") from None


class RemoteTable(Table):
    """A table on a cluster. Unless it is a Delta table, each statement sees the rows of its own moment."""

    backend = "spark"
    can_stream = False
    approximate_rows = 0
    unity_name: Sequence[str] | None = None
    """Its catalog, schema and name, if it is in Unity Catalog."""

    def __init__(
        self,
        cluster: Cluster,
        relation: str,
        schema: Mapping[str, Any],
        label: str,
        described: Description | None = None,
    ) -> None:
        self.description = described
        self.cluster = cluster
        self.relation = relation
        """The SQL that follows FROM."""
        self.label = label
        refuse_repeated_names([field["name"] for field in schema["fields"]], label)
        self.columns = dict(from_spark_json(schema).fields or ())
        self.plain_types = plain_types(schema)

    @property
    def shown_as(self) -> str:
        """The SQL by which a person would name it."""
        return self.relation

    def scan(self, columns: Sequence[str]) -> ArrowStream:
        raise SourceError(f"{self.label}: its rows stay on the cluster, and this needs them here")

    def arrivals(self) -> Iterator[Arrival] | None:
        raise SourceError(
            f"{self.label}: the cluster gives no Delta history for it, so nothing shows when data arrived; "
            "freshness can go by sla.time_column instead"
        )

    def size_in_bytes(self) -> int | None:
        return self.description.size_in_bytes if self.description else None

    def metadata(self) -> Metadata:
        return self.description or Metadata()

    def grants(self, columns: Sequence[str]) -> Grants | None:
        from contracts_pipeline.backends.spark.grants import read_grants

        with as_source_error(self.label):
            return read_grants(self.cluster, self.unity_name, columns) if self.unity_name else None


class SparkFrame(RemoteTable):
    def __init__(self, frame: Any, settings: Settings, beside: Cluster | None = None) -> None:
        """Makes the frame a temporary view. `beside` is a cluster whose statements are to read it too."""
        from contracts_pipeline.backends.spark.spark_cluster import SparkCluster

        label = "the frame"
        self._spark = SparkCluster.of(frame, settings)
        with as_source_error(label):
            if isinstance(beside, SparkCluster):
                frame = beside.adopted(frame)
                self._spark = SparkCluster.of(frame, settings)
            self.frame = frame
            if self._spark.call(lambda: frame.isStreaming):
                raise SourceError(f"{label} is a stream; check each of its batches, in foreachBatch")
            super().__init__(self._spark, "", self._spark.call(lambda: frame.schema.jsonValue()), label)
            self.relation = self._spark.add_view(frame)

    def arrivals(self) -> None:
        return None

    def close(self) -> None:
        self._spark.drop_view(self.relation)


class RemoteDelta(RemoteTable, VersionedTable):
    def __init__(
        self, cluster: Cluster, name: str, label: str, described: Description, history: "History", version: int
    ) -> None:
        relation = f"{name} VERSION AS OF {version}"
        try:
            schema = _schema(cluster, relation, described)
        except StatementFailed as failure:
            if not is_too_old(failure) or version != history.version:
                raise
            # A table that has not changed for longer than time travel reaches is still at that version.
            relation, schema = name, _schema(cluster, name, described)
        super().__init__(cluster, relation, schema, label, described)
        self._reopen = partial(RemoteDelta, cluster, name, label, described, history)
        self._name = name
        self.history = history
        self.version = version
        self.table_id: str | None = None
        self.find_files: Callable[[], DataFiles | None] = lambda: None
        """Set for an incremental check. It may cost a statement."""

    def data_files(self) -> DataFiles | None:
        return self._files

    @cached_property
    def _files(self) -> DataFiles | None:
        return self.find_files()

    def secret_of(self, part: str) -> str | None:
        return self.table_id if self._files else self.identity

    def at(self, version: int) -> "RemoteDelta":
        with as_source_error(self.label):
            return self._reopen(version)

    def rows_at(self, version: int) -> int:
        with as_source_error(self.label):
            counted = self.cluster.run(f"SELECT count(*) FROM {self._name} VERSION AS OF {version}")
        return int(counted.column(0)[0].as_py())

    def arrivals(self) -> Iterator[Arrival]:
        return arrivals_of(self.commits())

    def restore_statement(self, version: int, comment: str) -> str:
        with as_source_error(self.label):  # it fails if a file is gone; a plain count could come from the log alone
            self.cluster.run(f"SELECT count(*) FROM {self._name} VERSION AS OF {version} WHERE rand(0) < 0.5")
        return f"RESTORE TABLE {self._name} TO VERSION AS OF {version}  -- {comment}"

    @property
    def shown_as(self) -> str:
        return self._name

    def commits(self) -> Iterator[Commit]:
        return (commit for commit in self.history.commits() if commit.version <= self.version)

    def size_in_bytes(self) -> int | None:
        size = super().size_in_bytes()
        with suppress(SourceError):  # no verdict depends on it
            size = self.history.size_in_bytes() if size is None else size
        return size


def open_described(
    cluster: Cluster, name: str, label: str, description: Description, options: Mapping[str, str]
) -> RemoteTable:
    """Opens a table whose `name` is SQL, pinned to its version if it has one."""
    from contracts_pipeline.backends.spark.history import open_history  # and with it deltalake, which is slow to load

    with as_source_error(label):
        if not description.is_delta:
            cluster.refresh(name)  # or a long session would not see the files that others have written
        history = open_history(cluster, name, label, description.location, options) if description.is_delta else None
        table = _pinned(cluster, name, label, description, history) if history else None
        if table is None:
            return RemoteTable(cluster, name, _schema(cluster, name, description), label, description)
        table.table_id = _table_id(cluster, name, description, table.history)
    # A version's number is used again by a table that is made anew, or that is written to after a backup was put back.
    with suppress(SourceError):  # the checks that need the history will say what is wrong with it
        if table.table_id and (commit := next(table.commits(), None)):
            table.identity = f"{table.table_id}@{table.version} {commit.at.isoformat()}"
    return table


def fingerprint_of(
    cluster: Cluster, name: str, label: str, described: Description, options: Mapping[str, str], *, in_unity: bool
) -> str:
    """Returns what `Backend.fingerprint` describes, for a table whose `name` is SQL."""
    from contracts_pipeline.backends.spark.history import open_history

    history = open_history(cluster, name, label, described.location, options, page=1) if described.is_delta else None
    if history is None:
        return UNVERSIONED
    is_fixed = not in_unity or _pinned(cluster, name, label, described, history)
    return f"{(is_fixed and _table_id(cluster, name, described, history)) or ''}@{history.version}"


def _table_id(cluster: Cluster, name: str, described: Description, history: "History") -> str | None:
    """Returns the id of a table that has time travel, or None if a version's rows may differ from read to read."""
    if described.is_filtered or (described.travels_under_policies and may_have_policies(cluster, name)):
        return None
    return described.id or history.table_id()


def _pinned(cluster: Cluster, name: str, label: str, described: Description, history: "History") -> RemoteDelta | None:
    try:
        return RemoteDelta(cluster, name, label, described, history, history.version)
    except StatementFailed as failure:
        # Databricks has no time travel under a row filter or a mask, and mostly none under a policy.
        if failure.error_class == TIMED_OUT or is_absent(failure):
            raise
        return None


def _schema(cluster: Cluster, relation: str, described: Description) -> dict[str, Any]:
    """Returns the schema as a statement sees it, since a catalog can lag behind.

    The catalog fills in what that lacks.
    """
    known = {field["name"]: field for field in described.schema["fields"]}
    fields = []
    for field in cluster.schema_of(relation)["fields"]:
        listed = known.get(field["name"], field)
        if field["type"] is None and listed["type"] is None:
            raise StatementFailed(f"the cluster does not give the whole type of '{field['name']}'")
        fields.append(listed if field["type"] is None or _is_char(field, listed) else field)
    return {"type": "struct", "fields": fields}


def _is_char(seen: Mapping[str, Any], listed: Mapping[str, Any]) -> bool:
    """Returns whether the catalog lists a `char` or a collation where DESCRIBE QUERY says only string."""
    return seen["type"] == "string" and isinstance(listed["type"], str) and bool(plain_types({"fields": [listed]}))
