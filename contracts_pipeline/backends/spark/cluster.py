"""What Spark and a Databricks SQL warehouse have in common: they run Spark SQL, and they have a catalog."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import TYPE_CHECKING, Any, ClassVar

from contracts_pipeline.backends.engine import QueryFailed
from contracts_pipeline.backends.table import BackendUnavailable, Metadata

if TYPE_CHECKING:
    import pyarrow as pa

Parameters = Mapping[str, str | None]
"""The values of a statement's `:name` markers. All are text, so the statement casts them."""


class AccessRefused(BackendUnavailable):
    """The user lacks a right that the statement needs."""


class StatementFailed(QueryFailed):
    """The cluster ran the statement, and it failed. The cause is in our own words: the cluster's can quote values."""

    def __init__(self, cause: str, error_class: str | None = None) -> None:
        super().__init__(cause)
        self.error_class = error_class
        """Spark's name for the kind of error, such as TABLE_OR_VIEW_NOT_FOUND."""


@dataclass(frozen=True, kw_only=True)
class Description(Metadata):
    """A table as the cluster's catalog describes it."""

    schema: Mapping[str, Any] = field()
    is_delta: bool
    """False for a view too: it has neither versions nor a history."""
    id: str | None = None
    """Changes when the table is made again. None if the catalog has no such id."""
    is_filtered: bool = False
    """Whether it has a row filter or a mask, so that what it shows can change without a commit."""
    travels_under_policies: bool = False
    """Whether time travel is no proof that it has no attribute-based policy."""
    properties: Mapping[str, str] | None = field(default=None, repr=False)
    """None if unknown."""
    location: str | None = field(default=None, repr=False)
    size_in_bytes: int | None = field(default=None, compare=False)


class Cluster(ABC):
    """A place that runs Spark SQL. Any method may raise BackendUnavailable or StatementFailed, and nothing else."""

    has_session: ClassVar[bool] = False
    """Whether it has temporary views and a current catalog, so that a name may have fewer than three parts."""

    @abstractmethod
    def run(
        self, statement: str, parameters: Parameters | None = None, *, time_limit: timedelta | None = None
    ) -> "pa.Table":
        """Returns a statement's whole result. It may be sent twice, so one that writes must be idempotent."""

    def stream(self, statement: str, parameters: Parameters | None = None) -> "pa.RecordBatchReader":
        """Runs a statement whose result may be large, and returns that as a stream."""
        return self.run(statement, parameters).to_reader()

    @abstractmethod
    def describe(self, name: Sequence[str]) -> Description | None:
        """Returns what the catalog says of a table, or None if there is no such table."""

    @abstractmethod
    def schemas(self, catalog: str) -> list[str]: ...

    @abstractmethod
    def tables(self, catalog: str, schema: str) -> list[str]: ...

    def schema_of(self, relation: str) -> Mapping[str, Any]:
        """Returns the schema, in Spark's JSON, of anything that can follow FROM, as a statement sees it now.

        A column's type is None where the cluster does not print it so that it can be read.
        """
        from contracts_pipeline.backends.spark.type_text import struct_of

        return struct_of(self.run(f"DESCRIBE QUERY SELECT * FROM {relation}").to_pylist())

    def merge_schema(self, table: str, no_rows: str) -> None:
        """Gives a Delta table the further columns of a query without rows, where ALTER TABLE cannot."""
        self.run(
            f"MERGE WITH SCHEMA EVOLUTION INTO {table} USING ({no_rows}) new ON false WHEN NOT MATCHED THEN INSERT *"
        )

    def detail(self, table: str) -> Mapping[str, Any]:
        """Returns the row of DESCRIBE DETAIL for a name as SQL, or nothing if the cluster lacks or refuses that."""
        try:
            return dict(*self.run(f"DESCRIBE DETAIL {table}").to_pylist()[:1])
        except (StatementFailed, AccessRefused):
            return {}

    def refresh(self, table: str) -> None:  # noqa: B027
        """Drops what is remembered of the files behind a name, given as SQL. A warehouse has no session to remember."""
