"""The governance tables as Delta tables in the lake. Each operation is one that SQL can express too."""

import logging
import random
import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any, TypeVar

import pyarrow as pa
from deltalake import CommitProperties, DeltaTable, write_deltalake
from deltalake.exceptions import CommitFailedError, DeltaProtocolError, TableNotFoundError
from sqlglot import exp

from contracts_pipeline.contract.source import is_uri
from contracts_pipeline.errors import ContractError
from contracts_pipeline.governance.spec import Edit, Filter, Row, StoreError, TableSpec, column
from contracts_pipeline.settings import Settings

__all__ = ["Edit", "Filter", "Row", "Store", "StoreError", "TableSpec", "column"]

FORMAT_PROPERTY = "contracts.format"
COMPACT_EVERY = 32  # commits
_FILE_SIZE = 4 << 20  # the newest file is rewritten by each compaction until it has this size
_PATIENCE = 120  # seconds of losing to other writers
_LONGEST_PAUSE = 3
# deltalake would otherwise commit on top of rows that the decision never saw.
_ONLY_IF_UNCHANGED = CommitProperties(max_commit_retries=0)
_COMPARISONS = {"=": exp.EQ, "!=": exp.NEQ, "<": exp.LT, "<=": exp.LTE, ">": exp.GT, ">=": exp.GTE}

_Outcome = TypeVar("_Outcome")

log = logging.getLogger(__name__)


class Store:
    """The tables under one `catalog.schema`. Every write creates its table if need be, and is one commit."""

    def __init__(self, settings: Settings, catalog: str | None = None, schema: str | None = None) -> None:
        self.settings = settings
        self.catalog = settings.governance_catalog if catalog is None else catalog
        self.schema = settings.governance_schema if schema is None else schema
        for kind, name in (("catalog", self.catalog), ("schema", self.schema)):
            if not re.fullmatch(r"[\w-]+", name):
                raise ContractError(f"{name!r} is no {kind} name: use letters, digits, underscores and dashes")

    def name(self, spec: TableSpec) -> str:
        return f"{self.catalog}.{self.schema}.{spec.name}"

    def location(self, spec: TableSpec) -> str:
        catalog = self.settings.catalogs.get(self.catalog, self.catalog)
        return f"{self.settings.lake.rstrip('/')}/{catalog}/{self.schema}/{spec.name}"

    def create(self, spec: TableSpec) -> None:
        self._created(spec)

    def version(self, spec: TableSpec) -> int | None:
        """Rises with each commit. None for a table that does not exist."""
        table = self._open(spec)
        return None if table is None else table.version()

    def count(self, spec: TableSpec) -> int:
        table = self._open(spec)
        with self._failing(spec, "read"):
            return 0 if table is None else table.count()

    def read(self, spec: TableSpec, columns: Sequence[str] | None = None, where: Sequence[Filter] = ()) -> pa.Table:
        """The rows that pass all the filters, in no order. A table that does not exist has none."""
        return self.stream(spec, columns, where).read_all()

    def rows(self, spec: TableSpec, columns: Sequence[str] | None = None, where: Sequence[Filter] = ()) -> list[Row]:
        return list(self.read(spec, columns, where).to_pylist())

    def stream(
        self, spec: TableSpec, columns: Sequence[str] | None = None, where: Sequence[Filter] = ()
    ) -> pa.RecordBatchReader:
        """As `read`, a batch at a time. It can be read once."""
        return self._scan(spec, self._open(spec), columns, where)

    def append_once(self, spec: TableSpec, rows: Sequence[Row] | pa.Table) -> int:
        """Adds the rows whose key is not there yet, and says how many those were."""
        offered = spec.table(rows)
        places: dict[tuple[Any, ...], int] = {}
        for place, row in enumerate(offered.select(spec.key).to_pylist()):
            places.setdefault(spec.key_of(row), place)
        near: list[Filter] = [(name, "in", {key[at] for key in places}) for at, name in enumerate(spec.key)]

        def attempt(table: DeltaTable) -> int:
            there = set(map(spec.key_of, self._scan(spec, table, spec.key, near).read_all().to_pylist()))
            new = [place for key, place in places.items() if key not in there]
            if new:
                with self._failing(spec, "written"):
                    added = _fitted_to(table, offered.take(new))
                    write_deltalake(table, added, mode="append", commit_properties=_ONLY_IF_UNCHANGED)
            return len(new)

        return self._commit(spec, attempt) if places else 0

    def transact(
        self, spec: TableSpec, decide: Callable[[list[Row]], Edit | None], where: Sequence[Filter] = ()
    ) -> Edit:
        """Reads, decides and writes as one step, and returns the edit that was made.

        When another writer gets in between, `decide` is called again with the newer rows, so it must have no effect
        of its own. If it raises, nothing is written.
        """

        def attempt(table: DeltaTable) -> Edit:
            edit = decide(self._scan(spec, table, None, where).read_all().to_pylist()) or Edit()
            if edit.put or edit.delete:
                self._merge(spec, table, edit)
            return edit

        return self._commit(spec, attempt)

    def replace(self, spec: TableSpec, rows: Sequence[Row] | pa.Table) -> None:
        """Readers see all of the old rows or all of the new. The table takes the spec's columns."""
        content = spec.table(rows)

        def attempt(table: DeltaTable) -> None:
            with self._failing(spec, "written"):
                write_deltalake(
                    table, content, mode="overwrite", schema_mode="overwrite", commit_properties=_ONLY_IF_UNCHANGED
                )

        self._commit(spec, attempt)

    def compact(self, spec: TableSpec) -> None:
        """Joins small files, and deletes those out of use for a week. Writes call it as the table grows."""
        if (table := self._open(spec)) is None:
            return
        # Losing to another writer costs nothing: the next compaction takes these files too.
        with suppress(CommitFailedError), self._failing(spec, "compacted"):
            table.optimize.compact(target_size=_FILE_SIZE, max_concurrent_tasks=1)
            if "delta.enableChangeDataFeed" not in spec.properties:  # the feed is read from the old files
                table.vacuum(dry_run=False, full=True)

    def _commit(self, spec: TableSpec, attempt: Callable[[DeltaTable], _Outcome]) -> _Outcome:
        deadline, turns = time.monotonic() + _PATIENCE, 4
        while True:
            started = time.monotonic()
            table = self._created(spec)
            before = table.version()
            try:
                outcome = attempt(table)
                break
            except CommitFailedError:
                if self.version(spec) == before:
                    raise StoreError(f"{self.name(spec)} cannot be written: the commit was refused") from None
                if time.monotonic() > deadline:
                    raise StoreError(f"{self.name(spec)} cannot be written: other writers kept it busy") from None
                # In units of one attempt, which takes milliseconds on a disk and seconds on an object store.
                time.sleep(random.uniform(0, min(turns * (time.monotonic() - started), _LONGEST_PAUSE)))
                turns *= 2
        # By version, so that of many writers exactly one does it.
        if table.version() != before and table.version() % COMPACT_EVERY == 0:
            try:
                self.compact(spec)
            except StoreError as error:
                log.warning("%s", error)
        return outcome

    def _merge(self, spec: TableSpec, table: DeltaTable, edit: Edit) -> None:
        rows = [*edit.put, *edit.delete]
        if not spec.key or len(set(map(spec.key_of, rows))) < len(rows):
            raise ValueError(f"an edit of {spec.name} must name each key once")
        gone = pa.array([False] * len(edit.put) + [True] * len(edit.delete))
        source = spec.table(rows).append_column("_gone", gone)
        values = {name: f'new."{name}"' for name in spec.schema.names}
        same_key = " AND ".join(f'old."{name}" = new."{name}"' for name in spec.key)
        with self._failing(spec, "written"):
            merge = table.merge(source, same_key, "new", "old", commit_properties=_ONLY_IF_UNCHANGED)
            merge = merge.when_matched_delete("new._gone").when_matched_update(values)
            merge.when_not_matched_insert(values, "NOT new._gone").execute()

    def _scan(
        self, spec: TableSpec, table: DeltaTable | None, columns: Sequence[str] | None, where: Sequence[Filter]
    ) -> pa.RecordBatchReader:
        schema = pa.schema([spec.schema.field(name) for name in columns or spec.schema.names])
        predicate = exp.and_(*map(_condition, where), copy=False).sql() if where else None

        def batches() -> Iterator[pa.RecordBatch]:
            if table is not None:
                with self._failing(spec, "read"):
                    for batch in pa.RecordBatchReader.from_stream(table.scan(schema.names, predicate)):
                        yield batch.cast(schema)

        return pa.RecordBatchReader.from_batches(schema, batches())

    def _open(self, spec: TableSpec) -> DeltaTable | None:
        with self._failing(spec, "read"):
            try:
                table = DeltaTable(self.location(spec), storage_options=dict(self.settings.storage_options) or None)
            except TableNotFoundError:
                if not is_uri(self.settings.lake):
                    with suppress(FileNotFoundError):
                        Path(self.location(spec)).stat()  # deltalake takes a folder that it may not enter for absent
                return None
            written = table.metadata().configuration.get(FORMAT_PROPERTY, "")
        if not written.isdecimal():
            raise StoreError(f"{self.name(spec)} was not made by contracts-pipeline; move it, or use another schema")
        if int(written) > spec.format:
            raise StoreError(
                f"{self.name(spec)} has format {written}, and this release knows formats up to {spec.format}; "
                "upgrade contracts-pipeline"
            )
        return table

    def _created(self, spec: TableSpec) -> DeltaTable:
        if (table := self._open(spec)) is not None:
            return table
        # With retries, or in another mode, the loser of a race would replace the winner's table.
        with suppress(CommitFailedError), self._failing(spec, "created"):
            DeltaTable.create(
                self.location(spec),
                spec.schema,
                mode="ignore",
                name=spec.name,
                description=spec.description,
                configuration={"delta.checkpointInterval": "16", **spec.properties, FORMAT_PROPERTY: str(spec.format)},
                storage_options=dict(self.settings.storage_options) or None,
                commit_properties=_ONLY_IF_UNCHANGED,
                raise_if_key_not_exists=False,
            )
        if (table := self._open(spec)) is None:
            raise StoreError(f"{self.name(spec)} cannot be created: the commit was refused")
        return table

    @contextmanager
    def _failing(self, spec: TableSpec, action: str) -> Iterator[None]:
        try:
            yield
        except CommitFailedError:
            raise
        except Exception as error:  # deltalake raises a dozen kinds, plain Exception among them
            place = "" if is_uri(self.settings.lake) else f" at {self.location(spec)}"  # a URI may hold a secret
            raise StoreError(f"{self.name(spec)} cannot be {action}{place}: {_cause(error)}") from None


def _fitted_to(table: DeltaTable, rows: pa.Table) -> pa.Table:
    """A user or a later release may reword a comment or add a column, and deltalake then refuses the rows."""
    stored = pa.schema(table.schema().to_arrow())
    comments = {part.name: part.metadata for part in stored}
    fitted = rows.cast(pa.schema([part.with_metadata(comments.get(part.name) or {}) for part in rows.schema]))
    for part in stored:
        if part.name not in rows.schema.names:
            fitted = fitted.append_column(part, pa.nulls(len(rows), part.type))
    return fitted


_CAUSES: Mapping[str, str] = {
    r"permission ?denied|forbidden|unauthorized|credential": "access was refused; check permissions and credentials",
    r"read-?only": "the storage is read-only",
    r"no space left|quota|file too large": "the storage is full",
    r"not ?a ?directory|file exists": "a file stands where a folder is needed",
    r"error sending request|timed out|connect": "the storage could not be reached",
    r"not ?found|no such file": "one of its files is missing",
    r"no field named|schema": "its columns are not the ones that contracts-pipeline wrote",
}


def _cause(error: Exception) -> str:
    """deltalake's own text can quote rows and credentials."""
    if isinstance(error, DeltaProtocolError):
        return "it uses a Delta feature that deltalake lacks"
    found = (cause for sign, cause in _CAUSES.items() if re.search(sign, str(error), re.IGNORECASE))
    return next(found, f"its files are damaged, or the storage failed ({type(error).__name__})")


def _condition(condition: Filter) -> exp.Expr:
    name, operator, value = condition
    subject = exp.column(name, quoted=True)
    if operator == "in":
        return exp.In(this=subject, expressions=list(map(_literal, value))) if value else exp.false()
    if value is None and operator in ("=", "!="):
        return subject.is_(exp.null()) if operator == "=" else subject.is_(exp.null()).not_()
    return _COMPARISONS[operator](this=subject, expression=_literal(value))


def _literal(value: object) -> exp.Expr:
    if isinstance(value, datetime):
        value = value.astimezone(UTC)
    return exp.convert(value.isoformat() if isinstance(value, date) else value)
