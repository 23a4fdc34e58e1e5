"""Opens a DuckDB file read-only, and for no longer than it is needed, since a reader locks every writer out."""

import shutil
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import duckdb
from sqlglot import exp

from contracts_pipeline.backends.connections.backend import Address
from contracts_pipeline.backends.connections.file_state import file_state
from contracts_pipeline.backends.table import BackendUnavailable, SourceBusy
from contracts_pipeline.contract.errors import SourceError
from contracts_pipeline.contract.settings import Settings
from contracts_pipeline.contract.settings.connections import DuckDB
from contracts_pipeline.contract.words import did_you_mean

LOCK_WAIT_SECONDS = 2.0

_RELATIONS = """
    SELECT schema_name, table_name, NOT contains(sql, 'GENERATED ALWAYS'), estimated_size, comment
    FROM duckdb_tables() WHERE database_name = current_database()
    UNION ALL
    SELECT schema_name, view_name, false, 0, comment
    FROM duckdb_views() WHERE database_name = current_database() AND NOT internal
"""
# DuckDB's own text quotes values, and the definitions of views, which may hold secrets.
_CAUSES: dict[type[Exception], str] = {
    duckdb.OutOfMemoryException: "reading it ran out of memory; raise engine.memory_limit in contracts.toml",
    duckdb.ConversionException: "a value could not be converted, in a view or since it has more than 38 digits",
    duckdb.CatalogException: "it needs a table, a function or an extension that is not there",
    duckdb.BinderException: "it is a view that no longer fits its tables, or that reads another database",
    duckdb.IOException: "a file that it reads is missing or corrupt",
}


@dataclass(frozen=True)
class Relation:
    schema: str
    name: str
    is_stored: bool
    """False for a view, and for a table with a generated column, which is computed whenever it is read."""
    approximate_rows: int
    comment: str | None


def find(relations: list[Relation], address: Address[DuckDB]) -> Relation:
    """Returns a table or view. DuckDB takes names in any letter case."""
    by_name = {f"{each.schema}.{each.name}".lower(): each for each in relations}
    name = f"{address.schema}.{address.table}".lower()
    if name not in by_name:
        cause = f"{address.connection.path} has no table or view {name}{did_you_mean(name, by_name)}"
        raise SourceError(f"{address.label}: {cause}")
    return by_name[name]


@dataclass
class _Attached:
    host: duckdb.DuckDBPyConnection
    catalog: str
    spill: str
    users: int = 0


# A process loses its lock on a file when it closes any handle of it, so all its readers share one.
_attached: dict[tuple[str, str], _Attached] = {}
_listed: dict[str, tuple[str, list[Relation]]] = {}
_lock = threading.RLock()


class DatabaseFile:
    """One state of a file. The lock keeps it so until `close`."""

    def __init__(self, address: Address[DuckDB], settings: Settings, *, wait: bool = True) -> None:
        self._label, path = address.label, address.connection.path
        self._cursors: list[duckdb.DuckDBPyConnection] = []
        deadline = time.monotonic() + LOCK_WAIT_SECONDS * wait
        while True:
            try:
                self._attach(path, settings.memory_limit)
                return
            except SourceBusy:
                if time.monotonic() >= deadline:
                    raise
                time.sleep(0.1)

    def _attach(self, path: str, memory_limit: str) -> None:
        with _lock:
            self.state = _state(path, self._label)
            self._key = (path, self.state)
            if self._key not in _attached:
                _attached[self._key] = _attach(path, self._label, memory_limit)
            self._attached: _Attached | None = _attached[self._key]
            self._attached.users += 1
        with suppress(SourceError):
            if _state(path, self._label) == self.state:
                return
        self.close()
        raise SourceBusy(f"{self._label}: {path} is being written")

    def cursor(self) -> duckdb.DuckDBPyConnection:
        """Returns a connection for one stream or thread."""
        with _lock:
            assert self._attached, "the file is open"
            self._cursors.append(cursor := self._attached.host.cursor())
            return cursor.execute(f"USE {quoted(self._attached.catalog)}")

    def relations(self) -> list[Relation]:
        with translated_errors(self._label):
            return [Relation(*row) for row in self.cursor().execute(_RELATIONS).fetchall()]

    def close(self) -> None:
        with _lock:
            attached, self._attached = self._attached, None
        if attached is None:
            return
        for cursor in self._cursors:
            cursor.close()
        with _lock:
            attached.users -= 1
            if not attached.users:
                del _attached[self._key]
                attached.host.close()
                shutil.rmtree(attached.spill, ignore_errors=True)


def relations_in(address: Address[DuckDB], settings: Settings) -> tuple[str, list[Relation]]:
    """Returns a file's state and tables. A sensor asks again and again, so it opens the file only after a change."""
    path = address.connection.path
    if path not in _listed or _listed[path][0] != _state(path, address.label):
        with closing(DatabaseFile(address, settings, wait=False)) as file:
            _listed[path] = file.state, file.relations()
    return _listed[path]


def _state(path: str, label: str) -> str:
    return file_state(path, ".wal", f"{label}: {path}")


def _attach(path: str, label: str, memory_limit: str) -> _Attached:
    spill = tempfile.mkdtemp(prefix="contracts-")
    host = duckdb.connect(
        config={"autoinstall_known_extensions": False, "memory_limit": memory_limit, "temp_directory": spill}
    )
    try:
        # The file keeps its usual name, even if that is `memory`, since dbt's views use it.
        host.execute("ATTACH ':memory:' AS __host; USE __host; DETACH memory")
        host.execute("SET GLOBAL TimeZone = 'UTC'; SET GLOBAL Calendar = 'gregorian'")
        host.execute("SET GLOBAL arrow_large_buffer_size = true")
        host.execute(f"SET GLOBAL file_search_path = {_literal(str(Path(path).parent))}")
        host.execute(f"ATTACH {_literal(path)} (TYPE duckdb, READ_ONLY)")
        ((catalog,),) = host.execute("SELECT database_name FROM duckdb_databases() WHERE readonly").fetchall()
    except BaseException as error:
        host.close()
        shutil.rmtree(spill, ignore_errors=True)
        if isinstance(error, duckdb.Error):
            raise _not_opened(f"{label}: {path}", str(error)) from None
        raise
    return _Attached(host, catalog, spill)


def _not_opened(what: str, text: str) -> SourceError:
    if "already attached" in text:
        return SourceBusy(f"{what} is locked, since this process has it open for writing; close that connection first")
    if "Could not set lock" in text or "used by another process" in text:
        return SourceBusy(f"{what} is locked by another process that has it open for writing, such as dbt or a shell")
    causes = {
        "Permission denied": "may not be read by this user",
        "not a valid DuckDB": "is no DuckDB database",
        "encrypted": "is encrypted",
        "version": f"was written by a release of DuckDB that {duckdb.__version__} cannot read",
    }
    cause = next((cause for sign, cause in causes.items() if sign in text), "is corrupt, or no DuckDB database")
    return BackendUnavailable(f"{what} {cause}")


@contextmanager
def translated_errors(label: str) -> Iterator[None]:
    try:
        yield
    except (duckdb.Error, OSError) as error:  # a stream's errors come through Arrow, as OSError
        kind = next((each for each in _CAUSES if isinstance(error, each) or _names(each, str(error))), None)
        raise SourceError(f"{label}: {_CAUSES[kind] if kind else 'DuckDB failed to read it'}") from None


def _names(kind: type[Exception], text: str) -> bool:
    return text.replace(" ", "").lower().startswith(kind.__name__.replace("Exception", "Error").lower())


def quoted(*names: str) -> str:
    return ".".join(exp.to_identifier(name, quoted=True).sql("duckdb") for name in names)


def _literal(text: str) -> str:
    return exp.Literal.string(text).sql("duckdb")
