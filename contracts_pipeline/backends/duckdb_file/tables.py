"""A table of a DuckDB file, which each scan reads anew, and a view, which is evaluated once."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from typing import Any

import duckdb
import pyarrow as pa
from duckdb.sqltypes import HUGEINT, VARCHAR, DuckDBPyType

from contracts_pipeline.backends.arrow.types import from_arrow
from contracts_pipeline.backends.connections.backend import Address
from contracts_pipeline.backends.connections.table import BATCH_ROWS, CopiedTable, TableWithoutHistory, empty_batch
from contracts_pipeline.backends.duckdb_file.file import DatabaseFile, Relation, find, quoted, translated_errors
from contracts_pipeline.backends.table import ArrowStream, Metadata, Table
from contracts_pipeline.contract.model import Contract
from contracts_pipeline.contract.settings import Settings
from contracts_pipeline.contract.settings.connections import DuckDB

# Arrow would give these as bytes, codes or wrong numbers. There is no direct cast from bignum to decimal.
_CASTS = (
    {"bignum": HUGEINT},
    dict.fromkeys(("enum", "bit", "uuid"), VARCHAR)
    | dict.fromkeys(("hugeint", "uhugeint"), duckdb.decimal_type(38, 0)),
)
_OF_RELATION = "database_name = current_database() AND schema_name = ? AND table_name = ?"


def open_relation(address: Address[DuckDB], contract: Contract, settings: Settings) -> Table:
    with ExitStack() as stack:
        file = stack.enter_context(closing(DatabaseFile(address, settings)))
        relation = find(file.relations(), address)
        table = _FileTable(file, relation, address.label)
        opened = table if relation.is_stored else _View(table, contract, settings)
        stack.pop_all()
        return opened


class _FileTable(TableWithoutHistory):
    """The rows reach the engine as Arrow, so no collation or enum order of the file has a say in a check."""

    def __init__(self, file: DatabaseFile, relation: Relation, label: str) -> None:
        self.label, self.approximate_rows = label, relation.approximate_rows
        self.identity = hashlib.sha256(repr((file.state, relation)).encode()).hexdigest()
        self._file, self._relation, self._name = file, relation, quoted(relation.schema, relation.name)
        self._readers: list[pa.RecordBatchReader] = []
        with translated_errors(label):
            rows = file.cursor().sql(f"SELECT * FROM {self._name}")
            self._values = dict(zip(rows.columns, map(_value, rows.columns, rows.types), strict=True))
            self._schema = file.cursor().sql(f"{self._select(rows.columns)} LIMIT 0").to_arrow_table().schema
        self.columns = {field.name: from_arrow(field.type) for field in self._schema}

    def scan(self, columns: Sequence[str]) -> ArrowStream:
        stream: ArrowStream = pa.RecordBatchReader.from_batches(self._schema_of(columns), self.batches(columns))
        return stream

    def batches(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        yield empty_batch(self._schema_of(columns))
        with translated_errors(self.label), closing(self._file.cursor()) as cursor:
            self._readers.append(reader := cursor.sql(self._select(columns)).to_arrow_reader(BATCH_ROWS))
            with reader:
                yield from reader

    def metadata(self) -> Metadata:
        names = [self._relation.schema, self._relation.name]
        with translated_errors(self.label):
            cursor = self._file.cursor()
            columns = f"SELECT column_name, is_nullable, comment FROM duckdb_columns() WHERE {_OF_RELATION}"
            fields = [
                {"name": name, "type": "", "nullable": nullable, "metadata": {"comment": comment}}
                for name, nullable, comment in cursor.execute(columns, names).fetchall()
            ]
            keys = f"SELECT unnest(constraint_column_names) FROM duckdb_constraints() WHERE {_OF_RELATION}"
            key = cursor.execute(f"{keys} AND constraint_type = 'PRIMARY KEY'", names).fetchall()
        return Metadata(
            schema={"type": "struct", "fields": fields},
            comment=self._relation.comment,
            primary_key=tuple(name for (name,) in key),
        )

    def close(self) -> None:
        for reader in self._readers:  # one that a query left unfinished would keep the file locked
            reader.close()
        self._file.close()

    def _schema_of(self, columns: Sequence[str]) -> pa.Schema:
        return pa.schema([self._schema.field(name) for name in columns])

    def _select(self, columns: Sequence[str]) -> str:
        return f"SELECT {', '.join(self._values[name] for name in columns)} FROM {self._name}"


class _View(CopiedTable):
    def __init__(self, rows: _FileTable, contract: Contract, settings: Settings) -> None:
        super().__init__(rows.label, rows.columns, contract, settings)
        self._rows = rows

    def read(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        return self._rows.batches(columns)

    def metadata(self) -> Metadata:
        return self._rows.metadata()

    def close(self) -> None:
        super().close()
        self._rows.close()


def _value(name: str, stored: DuckDBPyType) -> str:
    value = quoted(name)
    for casts in _CASTS:
        if str(plain := _with_leaves(stored, casts)) != str(stored):
            value, stored = f"CAST({value} AS {plain})", plain
    return f"{value} AS {quoted(name)}"


def _with_leaves(stored: DuckDBPyType, casts: Mapping[str, DuckDBPyType]) -> DuckDBPyType:
    if stored.id not in ("list", "array", "map", "struct"):
        return casts.get(stored.id, stored)
    parts: list[Any] = stored.children[: 1 if stored.id == "array" else None]
    plain = [_with_leaves(part, casts) for _, part in parts]
    if stored.id == "struct":
        return duckdb.struct_type({name: part for (name, _), part in zip(parts, plain, strict=True)})
    return duckdb.map_type(*plain) if stored.id == "map" else duckdb.list_type(*plain)
