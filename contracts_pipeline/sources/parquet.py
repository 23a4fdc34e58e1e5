"""Parquet files, read as one table."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from contracts_pipeline.checks.facts import Arrival
from contracts_pipeline.contract.columns import ROOT, ColumnPath
from contracts_pipeline.contract.model import Contract
from contracts_pipeline.contract.types import DataType
from contracts_pipeline.errors import SourceError
from contracts_pipeline.sources.arrow_types import from_arrow, readable, to_arrow
from contracts_pipeline.sources.files import DataFile, file_arrivals, fixed_part
from contracts_pipeline.sources.table import ArrowStream, Table, refuse_repeated_names

_BATCH_ROWS = 65_536
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


class ParquetSource(Table):
    def __init__(self, files: Sequence[DataFile], contract: Contract, location: str, label: str) -> None:
        self.label = label
        self._files = files
        base = fixed_part(location)
        self._folder_values = [_folder_values(file.path, base, contract) for file in files]
        self.derived = frozenset(name for values in self._folder_values for name in values)
        self.approximate_rows = 0
        types_by_column: dict[str, list[pa.DataType]] = defaultdict(list)
        paths_by_file = {}
        for number, (file, folder_values) in enumerate(zip(files, self._folder_values, strict=True), 1):
            # By its own name only: partition folders are named after data values.
            name = f"{file.path.name} (file {number})" if self.derived else file.path.name
            with self._open(file) as parquet:
                schema = parquet.schema_arrow
                self.approximate_rows += parquet.metadata.num_rows
            refuse_repeated_names(schema.names, label)
            held = {name: value.type for name, value in folder_values.items()} | {f.name: f.type for f in schema}
            for column, stored in held.items():
                types_by_column[column].append(readable(stored))
            paths_by_file[name if name not in paths_by_file else f"{name} (file {number})"] = _paths(held)
        self._types = {column: _common_type(types) for column, types in types_by_column.items()}
        self.columns = {c: DataType("mixed") if t is None else from_arrow(t) for c, t in self._types.items()}
        self.absent = {
            str(path): lacking
            for path in set().union(*paths_by_file.values())
            if (lacking := [name for name, paths in paths_by_file.items() if path not in paths])
        }

    def _open(self, file: DataFile) -> pq.ParquetFile:
        where = self.label if len(self._files) == 1 else f"{self.label}: {file.path.name}"
        try:
            status = file.path.stat()
            if status.st_size != file.size or abs(status.st_mtime - file.modified.timestamp()) > 1e-3:
                raise SourceError(f"{where}: the file changed while it was being checked")
            # Spark's INT96 times would overflow as nanoseconds beyond the year 2262.
            return pq.ParquetFile(file.path, coerce_int96_timestamp_unit="us", pre_buffer=False, buffer_size=1 << 20)
        except (OSError, pa.ArrowException) as error:
            cause = "permission denied" if isinstance(error, PermissionError) else "corrupt, cut short or not Parquet"
            raise SourceError(f"{where}: cannot be read: {cause}") from None

    def scan(self, columns: Sequence[str]) -> ArrowStream:
        schema = pa.schema([(name, self._types[name] or pa.null()) for name in columns])
        stream: ArrowStream = pa.RecordBatchReader.from_batches(schema, self._batches(schema))
        return stream

    def _batches(self, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        for file, folder_values in zip(self._files, self._folder_values, strict=True):
            with self._open(file) as parquet:
                names = parquet.schema_arrow.names
                wanted = [name for name in schema.names if name in names] or names[:1]
                for batch in parquet.iter_batches(_BATCH_ROWS, columns=wanted):
                    yield pa.record_batch([_column(batch, field, folder_values) for field in schema], schema=schema)

    def size_in_bytes(self) -> int:
        return sum(file.size for file in self._files)

    def arrivals(self) -> Iterator[Arrival]:
        return file_arrivals(self._files)


def _column(batch: pa.RecordBatch, field: pa.Field, folder_values: Mapping[str, pa.Scalar]) -> pa.Array:
    if field.type != pa.null() and field.name in batch.schema.names:
        return batch.column(field.name).cast(field.type)
    if field.type != pa.null() and field.name in folder_values:
        return pa.repeat(folder_values[field.name], batch.num_rows).cast(field.type)
    return pa.nulls(batch.num_rows, field.type)


def _common_type(types: list[pa.DataType]) -> pa.DataType | None:
    """Widths may differ between files. Integers beside floats, or text beside bytes, are different types."""
    distinct = list(dict.fromkeys(types))
    if len(distinct) == 1:
        return distinct[0]
    plain = [t.value_type if pa.types.is_dictionary(t) else t for t in distinct if t != pa.null()]
    if len({(from_arrow(t).family, pa.types.is_floating(t), pa.types.is_decimal(t)) for t in plain}) > 1:
        return None
    try:
        return pa.unify_schemas([pa.schema([("c", t)]) for t in plain], promote_options="permissive").field(0).type
    except pa.ArrowException:
        return None


def _paths(columns: Mapping[str, pa.DataType]) -> set[ColumnPath]:
    def below(path: ColumnPath, stored: DataType) -> Iterator[ColumnPath]:
        yield path
        for name, field in stored.fields or ():
            yield from below(path.child(name), field)
        if stored.kind == "array" and stored.element:
            yield from below(path.child(None), stored.element)

    return {path for name, stored in columns.items() for path in below(ROOT.child(name), from_arrow(stored))}


def _folder_values(file: Path, base: Path, contract: Contract) -> dict[str, pa.Scalar]:
    """Hive partitions: `day=2026-03-01/`. Folder names have no type, so the contract's is tried."""
    values = {}
    for folder in file.relative_to(base).parent.parts:
        name, is_partition, text = map(unquote, folder.partition("="))
        if is_partition:
            value = pa.scalar(None if text == _NULL_PARTITION else text, pa.string())
            path = contract.find(name)
            wanted = to_arrow(contract.columns[path].type) if path else None
            try:
                values[name] = value.cast(wanted) if wanted else value
            except pa.ArrowException:
                values[name] = value
    return values
