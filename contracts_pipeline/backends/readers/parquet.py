"""Parquet files, read as one table."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from contracts_pipeline.backends.arrow.ordered import is_ordered, least_and_greatest
from contracts_pipeline.backends.arrow.types import (
    WITHOUT_VIEWS,
    all_fields,
    from_arrow,
    in_nanoseconds,
    readable,
    scannable,
    with_leaves,
)
from contracts_pipeline.backends.readers.files import DataFile, fixed_part, short_names, without_values
from contracts_pipeline.backends.readers.folder import Ends, FolderTable
from contracts_pipeline.backends.readers.parquet_texts import texts_in
from contracts_pipeline.backends.readers.partitions import folder_values
from contracts_pipeline.backends.table import (
    FILE_NUMBER,
    ArrowStream,
    Table,
    TextReader,
    Texts,
    refuse_repeated_names,
    suits_text_readers,
)
from contracts_pipeline.contract.columns import ROOT, ColumnPath
from contracts_pipeline.contract.errors import SourceError
from contracts_pipeline.contract.model import Contract
from contracts_pipeline.contract.types import DataType, match_name

_BATCH_ROWS = 65_536
_PANDAS_ROW_LABELS = re.compile(r"__index_level_\d+__")


class ParquetSource(FolderTable):
    def __init__(self, files: Sequence[DataFile], contract: Contract, location: str, label: str) -> None:
        self.label = label
        self._files, self._location = files, location
        self._declared = contract.types
        base = fixed_part(location)
        self._folder_values = {file: folder_values(file.path, base, contract) for file in files}
        self.derived = frozenset(name for values in self._folder_values.values() for name in values)
        self._rows = {}
        self._ends: dict[DataFile, Ends] = {}
        types_by_column: dict[str, list[pa.DataType]] = defaultdict(list)
        paths_by_file = {}
        for number, (file, from_folders) in enumerate(self._folder_values.items(), 1):
            with self._open(file) as parquet:
                refuse_repeated_names(parquet.schema_arrow.names, label)
                held = {name: value.type for name, value in from_folders.items()}
                held |= {name: field.type for name, field in self._fields(parquet).items()}
                self._rows[file] = parquet.metadata.num_rows
            for column, stored in held.items():
                types_by_column[column].append(readable(stored))
            shown = without_values(file.path.relative_to(base.parent if base == file.path else base))
            paths_by_file[f"{shown} (file {number})" if self.derived else shown] = _paths(held)
        self.approximate_rows = sum(self._rows.values())
        self._types = {c: _common_type(types, self._declared.get(c)) for c, types in types_by_column.items()}
        for column, types in types_by_column.items():
            self._keep_nanoseconds(column, set(types))
        self.columns = {c: DataType("mixed") if t is None else from_arrow(t) for c, t in self._types.items()}
        self.absent = {
            str(path): lacking
            for path in set().union(*paths_by_file.values())
            if (lacking := [name for name, paths in paths_by_file.items() if path not in paths])
        }

    def _keep_nanoseconds(self, column: str, types: set[pa.DataType]) -> None:
        """Reads a column in nanoseconds if some files have them, unless another holds a time too far for that unit."""
        common = self._types[column]
        has_some = any(getattr(part.type, "unit", None) == "ns" for part in all_fields(pa.field("", t) for t in types))
        if common is None or len(types) == 1 or not has_some:
            return
        with suppress(OSError, pa.ArrowException):  # a scan reports any damage
            for batch in self._batches(pa.schema([(column, common)])):
                batch.column(0).cast(in_nanoseconds(common))
            self._types[column] = in_nanoseconds(common)

    def _fields(self, parquet: pq.ParquetFile) -> dict[str, pa.Field]:
        """Returns a file's columns under the contract's spelling where it has one, since files may differ in case."""
        physical = (parquet.schema.column(index).physical_type for index in range(len(parquet.schema)))

        def as_written(leaf: pa.DataType) -> pa.DataType:
            # Spark's INT96 times are instants, though Arrow reads them without a zone.
            return pa.timestamp("us", "UTC") if next(physical, None) == "INT96" else leaf

        schema = parquet.schema_arrow
        fields = [field.with_type(with_leaves(field.type, as_written)) for field in schema]
        spelling = {match_name(name, schema.names): name for name in self._declared}
        return {spelling.get(f.name, f.name): f for f in fields if not _PANDAS_ROW_LABELS.fullmatch(f.name)}

    def _open(self, file: DataFile) -> pq.ParquetFile:
        where = self.label if len(self._files) == 1 else f"{self.label}: {file.path.name}"
        try:
            if file.has_changed():
                raise SourceError(f"{where}: the file changed while it was being checked")
            content, buffer = (file.open(), 4 << 20) if file.bucket else (file.path, 1 << 20)
            # INT96 times would overflow as nanoseconds beyond the year 2262.
            return pq.ParquetFile(content, coerce_int96_timestamp_unit="us", pre_buffer=False, buffer_size=buffer)
        except (OSError, pa.ArrowException) as error:
            cause = "permission denied" if isinstance(error, PermissionError) else "corrupt, cut short or not Parquet"
            raise SourceError(f"{where}: cannot be read: {cause}") from None

    def scan(self, columns: Sequence[str]) -> ArrowStream:
        types = self._types | {FILE_NUMBER: pa.int32()}
        schema = pa.schema([(name, scannable(types[name] or pa.null())) for name in columns])
        stream: ArrowStream = pa.RecordBatchReader.from_batches(schema, self._batches(schema))
        return stream

    def _batches(self, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        for place, file in enumerate(self._files):
            constants = self._folder_values[file] | {FILE_NUMBER: pa.scalar(place, pa.int32())}
            with self._open(file) as parquet:
                stored = {name: field.name for name, field in self._fields(parquet).items() if name in schema.names}
                wanted = list(stored.values()) or parquet.schema_arrow.names[:1]
                for batch in parquet.iter_batches(_BATCH_ROWS, columns=wanted):
                    held = {
                        name: pa.repeat(constants[name], batch.num_rows) for name in schema.names if name in constants
                    }
                    held |= {name: batch.column(stored_name) for name, stored_name in stored.items()}
                    yield pa.record_batch(
                        [_as(held.get(f.name), f.type, batch.num_rows) for f in schema], schema=schema
                    )
            # An open file on a disk stays what it was, but each read of an object is of its newest content.
            if file.bucket and file.has_changed():
                raise SourceError(f"{self.label}: a file changed while it was being checked")

    def text_readers(self) -> Sequence[TextReader]:
        suits = suits_text_readers(self.approximate_rows, len(self._files)) and not any(f.bucket for f in self._files)
        return [partial(self._texts, file) for file in self._files] if suits else []

    def _texts(self, file: DataFile, columns: Mapping[str, bool]) -> Iterator[Texts]:
        with self._open(file) as parquet:
            fields = self._fields(parquet)
            yield from texts_in(file.path, parquet.metadata, {name: fields[name].name for name in columns}, columns)

    def single_files(self, contract: Contract) -> Sequence[tuple[str, Callable[[], Table]]]:
        alone = (partial(ParquetSource, [file], contract, self._location, self.label) for file in self._files)
        return list(zip(short_names(self._files), alone, strict=True))

    def _basis(self) -> object:
        # The contract spells the columns and types the folders' values, and the location says which folders count.
        return self._types, self._declared, fixed_part(self._location)

    def _ends_of(self, file: DataFile) -> Ends:
        if file not in self._ends:
            with self._open(file) as parquet:
                self._ends[file] = dict(self._claimed_ends(parquet, self._folder_values[file]))
        return self._ends[file]

    def _claimed_ends(
        self, parquet: pq.ParquetFile, from_folders: Mapping[str, pa.Scalar]
    ) -> Iterator[tuple[str, tuple[Any, Any]]]:
        """Yields the declared columns' ends by a file's statistics, which a check verifies before it uses them."""
        fields, footer = self._fields(parquet), parquet.metadata
        places = {footer.schema.column(place).path: place for place in range(footer.num_columns)}
        for name in self._declared:
            if (stored := self._types.get(name)) is None or not is_ordered(stored):
                continue
            with suppress(KeyError, ValueError, OverflowError, pa.ArrowException):
                if name in fields:
                    groups = map(footer.row_group, range(footer.num_row_groups))
                    claims = (group.column(places[fields[name].name]).statistics for group in groups)
                    values = [end for claim in claims if claim is not None for end in (claim.min, claim.max)]
                else:
                    values = [from_folders[name].cast(stored)]
                if ends := least_and_greatest(values, stored):
                    yield name, ends


def _as(values: pa.Array | None, common: pa.DataType, rows: int) -> pa.Array:
    if values is None or common == pa.null():
        return pa.nulls(rows, common)
    # The common type may lack a nanosecond or a huge integer's last digits, but no value may wrap around.
    return values.cast(options=pc.CastOptions(common, allow_time_truncate=True, allow_float_truncate=True))


def _common_type(types: list[pa.DataType], declared: DataType | None) -> pa.DataType | None:
    """Returns one type for a column of several files, or None if there is none.

    Widths, units and zones may differ. Integers beside floats are one type only as `number`.
    """
    distinct = list(dict.fromkeys(types))
    if len(distinct) == 1:
        return distinct[0]
    plain = [with_leaves(stored, _plain) for stored in distinct if stored != pa.null()]
    families = {from_arrow(stored).family for stored in plain}
    representations = {(pa.types.is_floating(stored), pa.types.is_decimal(stored)) for stored in plain}
    if len(families) > 1 or (len(representations) > 1 and declared != DataType("number")):
        return None
    if any(pa.types.is_decimal(stored) or stored == pa.uint64() for stored in plain):
        plain = list(map(_beside_decimals, plain))
    try:
        return pa.unify_schemas([pa.schema([("c", t)]) for t in plain], promote_options="permissive").field(0).type
    except pa.ArrowException:
        return None


def _beside_decimals(stored: pa.DataType) -> pa.DataType:
    """Left to itself, Arrow would put a uint64 in an int64, an int64 in 18 digits, and a decimal in a float32."""
    if pa.types.is_integer(stored):
        return pa.decimal128(len(str(2 ** (stored.bit_width - pa.types.is_signed_integer(stored)))), 0)
    return pa.float64() if pa.types.is_floating(stored) else stored


def _plain(leaf: pa.DataType) -> pa.DataType:
    if pa.types.is_timestamp(leaf):
        return pa.timestamp("us", leaf.tz and "UTC")
    return _plain(leaf.value_type) if pa.types.is_dictionary(leaf) else WITHOUT_VIEWS.get(leaf, leaf)


def _paths(columns: Mapping[str, pa.DataType]) -> set[ColumnPath]:
    def below(path: ColumnPath, stored: DataType) -> Iterator[ColumnPath]:
        yield path
        for name, field in stored.fields or ():
            yield from below(path.child(name), field)
        if stored.kind == "array" and stored.element:
            yield from below(path.child(None), stored.element)

    return {path for name, stored in columns.items() for path in below(ROOT.child(name), from_arrow(stored))}
