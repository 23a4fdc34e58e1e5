"""A short-lived connection through an ADBC driver."""

import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from importlib import import_module
from importlib.util import find_spec
from typing import Any
from urllib.parse import quote

import adbc_driver_manager as adbc
import pyarrow as pa

from contracts_pipeline.backends.adbc.errors import translated_errors
from contracts_pipeline.backends.connections.backend import Address
from contracts_pipeline.backends.connections.table import BATCH_ROWS, empty_batch
from contracts_pipeline.backends.table import BackendUnavailable
from contracts_pipeline.contract.errors import SourceError
from contracts_pipeline.contract.settings import Settings
from contracts_pipeline.contract.settings.connections import Adbc, secret_in, with_secrets
from contracts_pipeline.contract.source import expanded
from contracts_pipeline.contract.types import match_name
from contracts_pipeline.contract.words import did_you_mean

LOCK_WAIT_MILLISECONDS = 5000

# These read "name" as a text, which would pass every check for missing values.
_BACKTICKS = re.compile("bigquery|mysql|mariadb|singlestore|databricks|spark|hive|impala|sqlite")
_BACKSLASH_ESCAPES = re.compile("bigquery|clickhouse")
_OWN_SCHEMAS = re.compile("information_schema|pg_.*", re.IGNORECASE)
# The drivers' defaults are a thousand rows, and 16 MB.
_BATCH_OPTIONS = {
    "sqlite": {"adbc.sqlite.query.batch_rows": str(BATCH_ROWS)},
    "postgresql": {"adbc.postgresql.batch_size_hint_bytes": str(4 << 20)},
}


class Database:
    def __init__(self, address: Address[Adbc], settings: Settings) -> None:
        self.address, self._label = address, address.label
        options = _options(address)
        with ExitStack() as stack:
            with translated_errors(self._label, connecting=True):
                database = stack.enter_context(_load(address, options))
                self._connection = stack.enter_context(adbc.AdbcConnection(database))
                info = _read(self._connection.get_info([adbc.AdbcInfoCode.VENDOR_NAME]))
            self.vendor = str(info[0]["info_value"] if info else address.connection.driver).lower()
            with translated_errors(self._label):
                for sql in _set_up(self.vendor, settings):
                    with adbc.AdbcStatement(self._connection) as statement:
                        statement.set_sql_query(sql)
                        statement.execute_update()
            self._stack = stack.pop_all()

    def close(self) -> None:
        with suppress(adbc.Error):
            self._stack.close()

    def quoted(self, *names: str) -> str:
        mark = "`" if _BACKTICKS.search(self.vendor) else '"'
        for name in names:
            if _BACKSLASH_ESCAPES.search(self.vendor) and (mark in name or "\\" in name):
                raise SourceError(f"{self._label}: a name with a quote or a backslash cannot be read here")
        return ".".join(mark + name.replace(mark, mark * 2) + mark for name in names)

    def batches(self, sql: str) -> Iterator[pa.RecordBatch]:
        """Yields an empty batch, so that every result has a schema, and then the rows."""
        with translated_errors(self._label), adbc.AdbcStatement(self._connection) as statement:
            statement.set_options(**_BATCH_OPTIONS.get(self.vendor, {}))
            statement.set_sql_query(sql)
            with pa.RecordBatchReader.from_stream(statement.execute_query()[0]) as reader:
                yield empty_batch(reader.schema)
                for batch in reader:
                    batch.validate(full=True)
                    yield batch

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        return [row for batch in self.batches(sql) for row in zip(*(each.to_pylist() for each in batch), strict=True)]

    def schemas(self) -> list[str]:
        return sorted(name for name in self._schemas() if not _OWN_SCHEMAS.fullmatch(name))

    def tables(self) -> tuple[str, list[str]]:
        """Returns the address's schema as the database spells it, with its tables and views."""
        schemas = self._schemas()
        name = match_name(self.address.schema, schemas)
        if name is None:
            cause = f"the database has no schema {self.address.schema}, or hides it from this user"
            raise SourceError(f"{self._label}: {cause}{did_you_mean(self.address.schema, schemas)}")
        catalog, schema = schemas[name]
        found = self._objects(adbc.GetObjectsDepth.TABLES, catalog, schema or None)
        # The driver takes the two names for patterns.
        tables = (each for within, held in found if within == (catalog, schema) for each in held)
        return name, sorted(each["table_name"] for each in tables if _is_readable(each))

    def find_table(self) -> tuple[str, str]:
        """Returns the schema and name of the address's table, in the database's letter case."""
        schema, tables = self.tables()
        name = match_name(self.address.table, tables)
        if name is None:
            raise SourceError(
                f"{self._label}: the database has no table or view {schema}.{self.address.table}, or hides it from "
                f"this user{did_you_mean(self.address.table, tables)}"
            )
        return schema, name

    def _schemas(self) -> dict[str, tuple[str, str]]:
        """Returns the catalog and schema for each name. In a database without schemas, each catalog stands for one."""
        current = None
        with suppress(adbc.Error):
            current = self._connection.get_option("adbc.connection.catalog") or None
        found = self._objects(adbc.GetObjectsDepth.DB_SCHEMAS, current, None)
        return {schema or catalog: (catalog, schema) for (catalog, schema), _ in found if current in (None, catalog)}

    def _objects(
        self, depth: adbc.GetObjectsDepth, catalog: str | None, schema: str | None
    ) -> list[tuple[tuple[str, str], list[dict[str, Any]]]]:
        with translated_errors(self._label):
            catalogs = _read(self._connection.get_objects(depth, catalog=catalog or None, db_schema=schema))
        return [
            ((outer["catalog_name"] or "", inner["db_schema_name"] or ""), inner["db_schema_tables"] or [])
            for outer in catalogs
            for inner in outer["catalog_db_schemas"] or ()
        ]


def _read(stream: object) -> list[dict[str, Any]]:
    return list(pa.table(stream).to_pylist())


def _is_readable(table: dict[str, Any]) -> bool:
    return table["table_type"] not in ("index", "trigger") and not table["table_name"].startswith("sqlite_")


def _options(address: Address[Adbc]) -> dict[str, str]:
    connection = address.connection
    options = with_secrets(connection.options, address.label)
    if connection.url_env:
        options["uri"] = secret_in(connection.url_env, address.label)
    uri = options.get("uri", "")
    if connection.is_sqlite:  # or a misspelt path would create a database
        uri = uri if uri.startswith("file:") else "file:" + quote(str(expanded(uri.removeprefix("sqlite:///"))))
        options["uri"] = f"{uri}{'&' if '?' in uri else '?'}mode=ro"
    elif re.match("postgres(ql)?://", uri) and "connect_timeout" not in uri and "PGCONNECT_TIMEOUT" not in os.environ:
        options["uri"] = f"{uri}{'&' if '?' in uri else '?'}connect_timeout=10"
    return options


def _load(address: Address[Adbc], options: dict[str, str]) -> adbc.AdbcDatabase:
    driver = address.connection.driver
    package = "adbc_driver_" + driver.replace("-", "_").removeprefix("adbc_driver_")
    # The driver manager does not look inside Python packages.
    if package.isidentifier() and find_spec(package) and hasattr(module := import_module(package), "_driver_path"):
        driver = module._driver_path()
    try:
        return adbc.AdbcDatabase(**options | {"driver": driver})
    except adbc.Error as error:
        if "[Driver Manager]" not in str(error):
            raise
    hint = f"; pip install {package.replace('_', '-')}" if package.isidentifier() else ""
    raise BackendUnavailable(f"{address.label}: the driver {address.connection.driver} cannot be loaded{hint}")


def _set_up(vendor: str, settings: Settings) -> list[str]:
    if vendor == "sqlite":
        return [f"PRAGMA busy_timeout = {LOCK_WAIT_MILLISECONDS}"]
    if vendor != "postgresql":
        return []
    limits = {
        "statement_timeout": min(int(settings.statement_timeout.total_seconds() * 1000), 2**31 - 1),
        "lock_timeout": LOCK_WAIT_MILLISECONDS,
        "row_security": "off",  # so a policy that would hide rows is an error
        "client_min_messages": "error",  # libpq prints notices, which may hold values
        "client_encoding": "UTF8",
        "application_name": "contracts-pipeline",
    }
    return ["BEGIN READ ONLY", *(f"SET LOCAL {name} = '{value}'" for name, value in limits.items())]
