"""A Spark session, classic or Connect, as a cluster."""

import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import timedelta
from functools import cached_property
from typing import TYPE_CHECKING, Any

from contracts_pipeline.backends.spark.cluster import Cluster, Description, Parameters, StatementFailed
from contracts_pipeline.backends.spark.errors import is_absent
from contracts_pipeline.backends.spark.policies import travels_under_policies
from contracts_pipeline.backends.spark.quoting import quoted
from contracts_pipeline.backends.spark.session import Answer, find_session, guarded, is_connect
from contracts_pipeline.backends.table import BackendUnavailable
from contracts_pipeline.contract.errors import SourceError
from contracts_pipeline.contract.settings import Settings

if TYPE_CHECKING:
    import pyarrow as pa

_DETAILS = "# Detailed Table Information"
_FILTERS = ("row filter", "column masks")


class SparkCluster(Cluster):
    has_session = True

    def __init__(self, settings: Settings, session: Any = None) -> None:
        self._time_limit = settings.statement_timeout
        self._given = session

    @classmethod
    def of(cls, frame: Any, settings: Settings) -> "SparkCluster":
        if not hasattr(type(frame), "sparkSession"):
            raise SourceError("this is a pandas-on-Spark frame; give its Spark frame instead: frame.to_spark()")
        return cls(settings, frame.sparkSession)

    @cached_property
    def session(self) -> Any:
        return self._given or find_session()

    def call(self, work: Callable[[], Answer], time_limit: timedelta | None = None) -> Answer:
        """Uses the session under the time limit, and turns its errors into our own."""
        return guarded(self.session, work, time_limit or self._time_limit)

    def run(
        self, statement: str, parameters: Parameters | None = None, *, time_limit: timedelta | None = None
    ) -> "pa.Table":
        return self.call(lambda: _collected(self.session.sql(statement, dict(parameters or {}) or None)), time_limit)

    def schema_of(self, relation: str) -> Mapping[str, Any]:
        return self.call(lambda: dict(self.session.sql(f"SELECT * FROM {relation}").schema.jsonValue()))

    def merge_schema(self, table: str, no_rows: str) -> None:
        # Sail's MERGE would drop NOT NULL from the log but not from its catalog, and then fail to read the table.
        self.call(
            lambda: self.session.sql(no_rows).write.saveAsTable(table, "delta", mode="append", mergeSchema="true")
        )

    def describe(self, name: Sequence[str]) -> Description | None:
        """Describes a table. The session resolves a name of fewer than three parts."""
        table = quoted(*name)
        try:
            schema = self.schema_of(table)
            rows = [list(row.values()) for row in self.run(f"DESCRIBE TABLE EXTENDED {table}").to_pylist()]
        except StatementFailed as failure:
            if is_absent(failure):
                return None
            raise
        # The columns come first, and one of them may be called Type or Owner.
        labels = [(label or "").strip() for label, *_ in rows]
        start = max((place for place, label in enumerate(labels) if label == _DETAILS), default=len(rows))
        facts = {label.lstrip("# ").lower(): row[1] for label, row in zip(labels[start:], rows[start:], strict=True)}
        is_delta = (facts.get("provider") or "").lower() == "delta" and "VIEW" not in (facts.get("type") or "")
        detail = self.detail(table) if is_delta else {}
        properties = dict(detail.get("properties") or ())
        return Description(
            schema=schema,
            is_delta=is_delta,
            id=detail.get("id"),
            is_filtered=any(label in facts for label in _FILTERS),
            travels_under_policies=travels_under_policies(properties, detail.get("tableFeatures") or ()),
            comment=facts.get("comment") or None,
            owner=facts.get("owner") or None,
            location=facts.get("location") or None,
            size_in_bytes=detail.get("sizeInBytes"),
            partitioned_by=tuple(detail.get("partitionColumns") or ()),
        )

    def refresh(self, table: str) -> None:
        try:
            # Not REFRESH TABLE, with which Databricks also starts the update of a streaming table.
            self.call(lambda: self.session.catalog.refreshTable(table))
        except StatementFailed as failure:
            # Serverless compute and Sail have no such cache, and refuse the call.
            if "SUPPORTED" not in (failure.error_class or ""):
                raise

    def schemas(self, catalog: str) -> list[str]:
        return sorted(map(_unquoted, self.run(f"SHOW SCHEMAS IN {quoted(catalog)}").column(0).to_pylist()))

    def tables(self, catalog: str, schema: str) -> list[str]:
        listed = self.run(f"SHOW TABLES IN {quoted(catalog, schema)}").to_pylist()
        return sorted(row["tableName"] for row in listed if not row["isTemporary"])

    def adopted(self, frame: Any) -> Any:
        """Moves a frame into this session, if one JVM has both. A stream's batches come in a session of their own."""
        theirs = frame.sparkSession
        if theirs is self.session or is_connect(theirs) or is_connect(self.session):
            return frame
        # A join belongs to the session of its left side: here one row without columns.
        return self.call(lambda: self.session.sql("SELECT 1").select().crossJoin(frame))

    def add_view(self, frame: Any) -> str:
        """Returns a name by which statements can read a frame of this session, until `drop_view`."""
        name = f"contracts_{uuid.uuid4().hex}"
        # Not the frame itself: dropping a view drops the cache of an equal plan.
        self.call(lambda: frame.where("true").createTempView(name))
        return name

    def drop_view(self, name: str) -> None:
        with suppress(StatementFailed, BackendUnavailable):  # it ends with the session anyway
            self.call(lambda: self.session.catalog.dropTempView(name))


def _unquoted(name: str) -> str:
    return name[1:-1].replace("``", "`") if name.startswith("`") else name


def _collected(frame: Any) -> "pa.Table":
    """Collects a frame as Arrow, with instants in UTC whatever the session's zone is."""
    import pyarrow as pa

    if not frame.columns:  # a command, which has run already
        return pa.table({})
    if hasattr(type(frame), "toArrow"):
        return frame.toArrow()
    from pyspark.sql.pandas.types import to_arrow_schema

    # Spark 3.5 has the same only under private names.
    schema = to_arrow_schema(frame.schema)
    if hasattr(type(frame), "_collect_as_arrow"):
        batches = frame._collect_as_arrow()
        return pa.Table.from_batches(batches).cast(schema) if batches else schema.empty_table()
    client = frame.sparkSession.client
    return client.to_table(frame._plan.to_proto(client))[0].cast(schema)
