"""Unity Catalog's REST API, which answers without compute."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from contracts_pipeline.backends.databricks.connection import Connection
from contracts_pipeline.backends.databricks.errors import Refused
from contracts_pipeline.backends.spark.cluster import Description, StatementFailed
from contracts_pipeline.backends.spark.policies import travels_under_policies
from contracts_pipeline.backends.table import BackendUnavailable

if TYPE_CHECKING:
    from databricks.sdk.service.catalog import ColumnInfo, TableInfo

_SERVERS_PAGE_SIZE = 0  # left out, the API is asked for everything at once, which it has deprecated
_ABSENT = {"catalog": "CATALOG_NOT_FOUND", "schema": "SCHEMA_NOT_FOUND", "table": "TABLE_OR_VIEW_NOT_FOUND"}
_STORED = ("MANAGED", "EXTERNAL", "MANAGED_SHALLOW_CLONE", "EXTERNAL_SHALLOW_CLONE")


def describe(connection: Connection, name: Sequence[str]) -> Description | None:
    try:
        with _reading(name):
            # The SDK puts the name into the address as it is.
            table = connection.ask(lambda client: client.tables.get(quote(".".join(name), safe="")))
    except StatementFailed:
        return None
    columns = sorted(table.columns or (), key=lambda column: column.position or 0)
    # Its entry keeps its id when the folder is deleted and written again.
    is_external = table.table_type and table.table_type.value.startswith("EXTERNAL")
    keys = (constraint.primary_key_constraint for constraint in table.table_constraints or ())
    return Description(
        schema={"type": "struct", "fields": list(map(_field, columns))},
        is_delta=is_delta(table),
        id=None if is_external else table.table_id,
        is_filtered=bool(table.row_filter) or any(column.mask for column in columns),
        travels_under_policies=travels_under_policies(table.properties or {}),
        comment=table.comment,
        owner=table.owner,
        properties=table.properties or {},
        location=table.storage_location,
        primary_key=tuple(next((key.child_columns for key in keys if key), ())),
        partitioned_by=tuple(column.name or "" for column in columns if column.partition_index is not None),
    )


def schemas(connection: Connection, catalog: str) -> list[str]:
    with _reading((catalog,)):
        found = connection.ask(lambda client: list(client.schemas.list(catalog, max_results=_SERVERS_PAGE_SIZE)))
    return sorted({schema.name for schema in found if schema.name} - {"information_schema"})


def tables(connection: Connection, catalog: str, schema: str) -> "dict[str, TableInfo]":
    """Returns the tables of a schema by name, without their columns."""
    with _reading((catalog, schema)):
        found = connection.ask(
            lambda client: list(client.tables.list(catalog, schema, max_results=_SERVERS_PAGE_SIZE, omit_columns=True))
        )
    return {table.name: table for table in found if table.name}


def is_delta(table: "TableInfo") -> bool:
    kind = table.table_type.value if table.table_type else ""
    form = table.data_source_format.value if table.data_source_format else ""
    # Where the entry does not say, asking for the history will tell.
    return kind == "STREAMING_TABLE" or (kind in ("", *_STORED) and form.split("_")[0] in ("", "DELTA"))


@contextmanager
def _reading(name: Sequence[str]) -> Iterator[None]:
    """Turns the API's refusals into StatementFailed for what is not there, and else into BackendUnavailable."""
    label, kind = ".".join(name), ("catalog", "schema", "table")[len(name) - 1]
    if name[0].lower() == "hive_metastore":
        raise BackendUnavailable(f"{label} is not in Unity Catalog; check it on a cluster, with the engine spark")
    try:
        yield
    except Refused as refused:
        if refused.kind == "absent":
            raise StatementFailed(f"there is no {kind} {label}", _ABSENT[kind]) from None
        cause = refused.cause
        if refused.kind == "rights" and not refused.right:
            cause += f": the {kind} {label} takes {', '.join(('USE CATALOG', 'USE SCHEMA', 'SELECT')[: len(name)])}"
        raise BackendUnavailable(cause) from None


def _field(column: "ColumnInfo") -> dict[str, Any]:
    """Returns a column as a field in Spark's JSON.

    That is what `type_json` should hold, but some writers put the type alone there, or nothing.
    """
    try:
        stated = json.loads(column.type_json or "")
    except ValueError:
        stated = None
    if not (isinstance(stated, dict) and "name" in stated and "type" in stated):
        stated = {"type": stated or column.type_text or "unknown"}
    metadata = (stated.get("metadata") or {}) | ({"comment": column.comment} if column.comment else {})
    if (column.type_text or "").lower().startswith(("varchar(", "char(")):
        metadata.setdefault("__CHAR_VARCHAR_TYPE_STRING", column.type_text)
    return {"name": column.name, "type": stated["type"], "nullable": column.nullable is not False, "metadata": metadata}
