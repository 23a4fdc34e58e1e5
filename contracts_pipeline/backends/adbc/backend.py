"""The backend for databases that are reached through an ADBC driver."""

from contextlib import closing
from typing import TYPE_CHECKING

from contracts_pipeline.backends.backend import UNVERSIONED
from contracts_pipeline.backends.connections.backend import Address, ConnectionBackend
from contracts_pipeline.backends.connections.file_state import file_state
from contracts_pipeline.backends.table import Table
from contracts_pipeline.contract.extras import require_extra
from contracts_pipeline.contract.model import Contract
from contracts_pipeline.contract.settings.connections import Adbc

if TYPE_CHECKING:
    from contracts_pipeline.backends.adbc.database import Database


class AdbcBackend(ConnectionBackend[Adbc]):
    name = "adbc"

    def open_at(self, address: Address[Adbc], contract: Contract, beside: Table | None) -> Table:
        with closing(self._connect(address)) as database:
            from contracts_pipeline.backends.adbc.postgres import AdbcPostgresTable
            from contracts_pipeline.backends.adbc.sqlite import SqliteTable
            from contracts_pipeline.backends.adbc.table import AdbcTable

            kind = {"sqlite": SqliteTable, "postgresql": AdbcPostgresTable}.get(database.vendor, AdbcTable)
            return kind(database, contract, self.settings)

    def fingerprint_at(self, address: Address[Adbc]) -> str:
        # ADBC has no way to ask for changes, and a statement on every tick would keep a warehouse running.
        if not address.connection.is_sqlite:
            return UNVERSIONED
        with closing(self._connect(address)) as database:
            database.find_table()
            ((path,),) = database.rows("SELECT file FROM pragma_database_list WHERE name = 'main'")
        return "@" + file_state(path, "-wal", f"{address.label}: the database file")

    def schemas_at(self, address: Address[Adbc]) -> list[str]:
        with closing(self._connect(address)) as database:
            return database.schemas()

    def tables_at(self, address: Address[Adbc]) -> list[str]:
        with closing(self._connect(address)) as database:
            return database.tables()[1]

    def _connect(self, address: Address[Adbc]) -> "Database":
        require_extra("adbc", "adbc_driver_manager", needed_by=f"{address.label}: an ADBC connection")
        from contracts_pipeline.backends.adbc.database import Database

        return Database(address, self.settings)
