"""An Iceberg table, pinned to the snapshot and the schema that it had when it was opened."""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from typing import Any
from zoneinfo import ZoneInfo

from pyiceberg.manifest import ManifestContent
from pyiceberg.table.snapshots import Snapshot
from pyiceberg.types import IcebergType, ListType, StructType

from contracts_pipeline.backends.iceberg import operations
from contracts_pipeline.backends.iceberg.files import IcebergFiles, claimed_ends
from contracts_pipeline.backends.iceberg.history import State, operation_of, removes_rows, states_of
from contracts_pipeline.backends.iceberg.manifests import LiveFile, Manifests, counted
from contracts_pipeline.backends.iceberg.pruning import files_that_may_hold
from contracts_pipeline.backends.iceberg.rows import IcebergRows, columns_of
from contracts_pipeline.backends.iceberg.stored import StoredTable
from contracts_pipeline.backends.table import (
    ArrowStream,
    BackendUnavailable,
    Commit,
    DataFiles,
    Metadata,
    NewData,
    Table,
    VersionedTable,
    VersionTooOld,
)
from contracts_pipeline.checks.context import Layout
from contracts_pipeline.checks.measures import Among, Inside
from contracts_pipeline.contract.errors import SourceError


class IcebergTable(VersionedTable):
    """Its versions count the states of the main branch. People and records know them by their snapshots' ids."""

    has_statistics = True

    def __init__(self, stored: StoredTable, version: int | None = None, later: "IcebergTable | None" = None) -> None:
        self.label, self._stored = stored.label, stored
        if stored.metadata.current_snapshot_id is not None and not stored.metadata.current_snapshot():
            raise SourceError(f"{self.label}: its metadata file lacks the current snapshot")
        self._states: dict[int, State] = later._states if later else states_of(stored.metadata)
        self._manifests: Manifests = later._manifests if later else Manifests(stored)
        self.version = max(self._states) if version is None else version
        self._snapshot = self._states[self.version].snapshot
        self._schema = stored.metadata.schema_by_id(self._states[self.version].schema_id) or stored.metadata.schema()
        self.columns = columns_of(self._schema)

    @cached_property
    def _files(self) -> list[LiveFile]:
        return self._manifests.files_of(self._snapshot) if self._snapshot else []

    def _rows_of(self, files: Sequence[LiveFile]) -> IcebergRows:
        return IcebergRows(self._stored, self._schema, files)

    @cached_property
    def approximate_rows(self) -> int:  # type: ignore[override]
        total = counted(self._snapshot, "total-records") if self._snapshot else None
        if self._snapshot is None or total is None:
            return sum(file.data.record_count for file in self._files)
        return max(total - (counted(self._snapshot, "total-position-deletes") or 0), 0)

    def secret_of(self, part: str) -> str:
        return self._stored.id

    def scan(self, columns: Sequence[str]) -> ArrowStream:
        return self._rows_of(self._files).scan(columns)

    def pruned(self, rows: Inside | Among, layout: Layout, zone: ZoneInfo) -> Table:
        names = layout.stored_names(rows.column)
        return self._rows_of(files_that_may_hold(self._stored, self._schema, self._files, names, rows, zone))

    def size_in_bytes(self) -> int:
        return sum(file.data.file_size_in_bytes for file in self._files)

    def file_count(self) -> int:
        return len(self._files)

    def data_files(self) -> DataFiles | None:
        return self._data_files

    @cached_property
    def _data_files(self) -> DataFiles | None:
        try:
            return IcebergFiles(self._stored, self._schema, self._files)
        except Exception:  # a scan then names the cause, if there is one
            return None

    def logged_minimums(self, names: Sequence[str]) -> list[Any]:
        return [least for least, _ in claimed_ends(self._stored, self._schema, self._files, names)]

    def metadata(self) -> Metadata:
        stored, names = self._stored.metadata, {field.field_id: field.name for field in self._schema.fields}
        key = self._schema.identifier_field_ids
        return Metadata(
            schema=_as_spark_json(self._schema.as_struct()),
            comment=stored.properties.get("comment"),
            primary_key=tuple(map(names.__getitem__, key)) if names.keys() >= set(key) else (),
            partitioned_by=tuple(names[f.source_id] for f in stored.spec().fields if f.source_id in names),
        )

    def id_of(self, version: int) -> int | None:
        snapshot = self._states[version].snapshot if version in self._states else None
        return snapshot.snapshot_id if snapshot else None

    def version_with(self, id_: int) -> int | None:
        return next((version for version in self._states if self.id_of(version) == id_), None)

    def at(self, version: int) -> "IcebergTable":
        if version not in self._states:
            raise VersionTooOld(f"{self.label}: its earlier snapshots have expired")
        return IcebergTable(self._stored, version, self)

    def rows_at(self, version: int) -> int:
        return self.at(version).approximate_rows

    def restore_statement(self, version: int, comment: str) -> str | None:
        if self._stored.in_catalog is None:
            return None
        if self.data_files() and not self.at(version).data_files():
            raise SourceError(f"{self.label}: some files of version {self.id_of(version)} are gone")
        catalog, name = self._stored.in_catalog
        table = f"pyiceberg.catalog.load_catalog({catalog!r}).load_table({name!r})"
        return f"{table}.manage_snapshots().rollback_to_snapshot({self.id_of(version)}).commit()  # {comment}"

    def commits(self) -> Iterator[Commit]:
        for version in range(self.version, min(self._states) - 1, -1):
            state = self._states[version]
            yield Commit(
                version,
                state.at,
                partial(self._brought, version),
                removed=any(map(removes_rows, state.written)),
                write=operations.write_of(state.written),
                altered=not state.written,
                operation=operations.name_of(state.written),
                writer=operations.writer_of(state.written[-1]) if state.written else None,
            )

    def rows_written_by(self, version: int) -> Table | None:
        ids = {each.snapshot_id for each in self._states[version].written if operations.writes_only_new_rows(each)}
        table = self.at(version)
        files = [file for file in table._files if file.added_by in ids]
        return table._rows_of(files) if files else None

    def _brought(self, version: int) -> NewData:
        written, loads = self._states[version].written, self._loads(version)
        if not loads:
            return None
        copies, growth = list(map(operations.may_change_values, loads)), operations.growth(written)
        # pyiceberg updates rows by copying the others and appending the new ones, which keeps their number.
        if growth > 0 or not any(copies) or (growth and not all(copies)):
            return "rows"
        try:
            table = self.at(version)
            before, after = self.at(version - 1)._files if version else [], table._files
        except BackendUnavailable:
            raise
        except SourceError:
            return "unknown"
        kept = set(before).intersection(after)
        removed, added = (table._rows_of([file for file in files if file not in kept]) for files in (before, after))
        earlier = (self._states[each] for each in reversed(self._states) if each < version and self._loads(each))
        return operations.brought_by_rewrite(removed, added, written, earlier)

    def _loads(self, version: int) -> list[Snapshot]:
        """Returns the commit's snapshots that wrote rows, other than to compact them."""
        written = self._states[version].written
        return [each for each in written if operation_of(each) in ("append", "overwrite") and self._wrote_rows(each)]

    def _wrote_rows(self, snapshot: Snapshot) -> bool:
        if (added := counted(snapshot, "added-records")) is not None:
            return added > 0
        # Writers leave out a count of 0, but any count is optional.
        own = (m for m in self._manifests.listed_in(snapshot) if m.added_snapshot_id == snapshot.snapshot_id)
        return any(manifest.content == ManifestContent.DATA and manifest.added_rows_count != 0 for manifest in own)


def _as_spark_json(stored: IcebergType) -> Any:
    """Returns as much of Spark's JSON for a type as holds its comments and says what is required."""
    if isinstance(stored, ListType):
        element = _as_spark_json(stored.element_type)
        return {"type": "array", "elementType": element, "containsNull": not stored.element_required}
    if not isinstance(stored, StructType):
        return str(stored)
    fields = [
        {"name": f.name, "type": _as_spark_json(f.field_type), "nullable": f.optional, "metadata": {"comment": f.doc}}
        for f in stored.fields
    ]
    return {"type": "struct", "fields": fields}
