"""A driver's errors in our own words, since its text can quote the URL, a password or a row."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import adbc_driver_manager as adbc
import pyarrow as pa

from contracts_pipeline.backends.table import BackendUnavailable, SourceBusy
from contracts_pipeline.contract.errors import SourceError

_WHILE_CONNECTING = {
    r"UNAUTHENTICATED|UNAUTHORIZED|authenticat|password": "the login was refused; check the user and the password",
    r"permission denied for|pg_hba|not permitted": "this user may not connect to the database",
    r"database .* does not exist": "the server has no such database",
    r"too many|slots are reserved": "the server has no connection to spare",
    r"certificate|\bSSL\b|\bTLS\b": "no trusted TLS connection could be made",
    r"unable to open database file|failed to open 'file:": "the database file is missing, or may not be read",
    r"refused|timed? ?out|[Nn]o such (file|host)|translate host|unreachable|closed the|starting up|shutting down": (
        "the server could not be reached; check that it is running, and its address"
    ),
    r"INVALID_ARGUMENT|NOT_IMPLEMENTED|invalid|missing": "the driver does not accept the URL or an option",
}
_WHILE_READING = {
    r"row-level security": "row-level security would hide rows from this role; give it BYPASSRLS",
    r"UNAUTHORIZED|permission denied|\b42501\b": "this user may not read it; grant SELECT on it",
    r"lock timeout": "another session holds a lock on it",
    r"TIMEOUT|statement timeout": "reading it took too long; the limit is engine.statement_timeout",
    r"not a database|malformed": "the database file is corrupt, or is no database",
    r"NOT_FOUND|no such (table|column|function)|does not exist": "something that it needs is not in the database",
    r"closed the connection|terminating connection|connection reset": "the connection to the server was lost",
    r"Expected struct array": 'the driver cannot read a composite value that is missing; use type = "postgres"',
    r"UTF-?8": "it holds text that is not UTF-8",
}


@contextmanager
def translated_errors(label: str, *, connecting: bool = False) -> Iterator[None]:
    try:
        yield
    except (adbc.Error, pa.ArrowException, OSError, UnicodeError) as error:  # a stream's errors come through Arrow
        text = str(error)
        if "database is locked" in text:
            raise SourceBusy(f"{label}: the database file is locked by a process that is writing to it") from None
        causes = _WHILE_CONNECTING if connecting else _WHILE_READING
        other = "the driver could not connect" if connecting else "the database or its driver failed to read it"
        cause = next((cause for sign, cause in causes.items() if re.search(sign, text)), other)
        raise (BackendUnavailable if connecting else SourceError)(f"{label}: {cause}") from None
