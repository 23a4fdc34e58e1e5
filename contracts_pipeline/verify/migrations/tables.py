"""A table, view or type of the modelled database. None is changed in place, so any step can be undone."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from contracts_pipeline.contract.columns import ColumnPath
from contracts_pipeline.contract.types import DataType
from contracts_pipeline.interop.produced import Cause, Place, TableName
from contracts_pipeline.interop.sql.statements import Statement

Steps = tuple[str | None, ...]  # from a column to one of its parts, in lower case
ITSELF: Steps = ()


@dataclass(frozen=True, kw_only=True)
class Column:
    type: DataType
    typed_at: Mapping[Steps, Place]
    not_null: frozenset[Steps] = frozenset()
    loosened_at: Mapping[Steps, Place] = field(default_factory=dict)
    """Where a statement says that it may be null."""
    type_name: str = ""
    type_id: int | None = None
    """The enum, domain or composite type that it has, or whose array it is."""
    computed_from: frozenset[str] = frozenset()
    """The words of a generated column's expression."""
    is_inherited: bool = False
    length: int | None = None
    values: tuple[str, ...] = ()
    description: str | None = None

    def requiring(self, steps: Steps = ITSELF) -> "Column":
        loosened = {other: place for other, place in self.loosened_at.items() if other != steps}
        return replace(self, not_null=self.not_null | {steps}, loosened_at=loosened)

    def loosened(self, place: Place, steps: Steps = ITSELF) -> "Column":
        return replace(self, not_null=self.not_null - {steps}, loosened_at={**self.loosened_at, steps: place})

    def copied(self, place: Place) -> "Column":
        """Returns the column as a statement at `place` makes it anew."""
        return replace(self, typed_at={ITSELF: place}, loosened_at={}, is_inherited=False)


class Constraint(NamedTuple):
    name: str
    kind: str  # PRIMARY KEY, UNIQUE, FOREIGN KEY or CHECK
    columns: tuple[str, ...] = ()


class Doubt(NamedTuple):
    cause: Cause
    column: str | None = None  # in lower case, if the rest of the table is certain


@dataclass(frozen=True, kw_only=True)
class Table:
    id: int
    name: TableName
    place: Place
    kind: Literal["table", "view", "type"] = "table"
    columns: Mapping[str, Column] = field(default_factory=dict)
    """An enum or a domain has one, whose name is empty."""
    removed: Mapping[ColumnPath, Cause] = field(default_factory=dict)
    constraints: tuple[Constraint, ...] = ()
    description: str | None = None
    gone: Cause | None = None
    doubts: tuple[Doubt, ...] = ()
    assumed: frozenset[TableName] = frozenset()
    """The tables that its shape comes from, and that no file creates."""
    is_only_read: bool = False
    """No file creates or changes it. It is here for the sake of a view."""
    parents: tuple[int, ...] = ()
    is_partition: bool = False
    reads: Mapping[int, frozenset[str]] = field(default_factory=dict)
    """Of a view: the columns that it reads, by table."""
    query: "ViewQuery | None" = None

    @property
    def label(self) -> str:
        return ".".join(self.name)

    def find(self, name: str, dialect: str) -> str | None:
        """Returns a column's own spelling. Only in Postgres does letter case tell columns apart."""
        if name in self.columns:
            return name
        if dialect == "postgres" and not self.assumed:
            return None
        return next((own for own in self.columns if own.lower() == name.lower()), None)

    def with_column(self, name: str, column: Column) -> "Table":
        return replace(self, columns={**self.columns, name: column})

    def doubted(self, cause: Cause, column: str | None = None) -> "Table":
        return replace(self, doubts=(*self.doubts, Doubt(cause, column and column.lower())), is_only_read=False)

    def required(self) -> Iterator[ColumnPath]:
        for name, column in self.columns.items():
            yield from (ColumnPath((name.lower(), *steps)) for steps in column.not_null)


@dataclass(frozen=True)
class ViewQuery:
    statement: Statement
    words: frozenset[str]
    sources: Mapping[TableName, Table | None]
    """Each table as it was when the view was made."""


class ColumnShape(NamedTuple):
    """All of a column that a contract could tell apart."""

    type: DataType
    not_null: frozenset[Steps]
    loosened: frozenset[Steps]

    def is_as_strict_as(self, other: "ColumnShape") -> bool:
        return self.type == other.type and self.not_null >= other.not_null and self.loosened <= other.loosened


def shape(table: Table) -> dict[str, ColumnShape]:
    return {
        name: ColumnShape(own.type, own.not_null, frozenset(own.loosened_at)) for name, own in table.columns.items()
    }
