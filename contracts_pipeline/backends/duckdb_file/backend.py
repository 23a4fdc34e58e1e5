"""The backend for tables and views in DuckDB files."""

from contextlib import closing

from contracts_pipeline.backends.connections.backend import Address, ConnectionBackend
from contracts_pipeline.backends.table import Table
from contracts_pipeline.contract.errors import SourceError
from contracts_pipeline.contract.model import Contract
from contracts_pipeline.contract.settings.connections import DuckDB


class DuckDBFileBackend(ConnectionBackend[DuckDB]):
    name = "duckdb"

    def open_at(self, address: Address[DuckDB], contract: Contract, beside: Table | None) -> Table:
        from contracts_pipeline.backends.duckdb_file.tables import open_relation

        return open_relation(address, contract, self.settings)

    def fingerprint_at(self, address: Address[DuckDB]) -> str:
        from contracts_pipeline.backends.duckdb_file.file import find, relations_in

        state, relations = relations_in(address, self.settings)
        # A view may read other files or the clock, so the file's state is only a hint.
        return state if find(relations, address).is_stored else f"@{state}"

    def schemas_at(self, address: Address[DuckDB]) -> list[str]:
        from contracts_pipeline.backends.duckdb_file.file import DatabaseFile

        with closing(DatabaseFile(address, self.settings)) as file:
            return sorted({relation.schema for relation in file.relations()})

    def tables_at(self, address: Address[DuckDB]) -> list[str]:
        from contracts_pipeline.backends.duckdb_file.file import DatabaseFile

        with closing(DatabaseFile(address, self.settings)) as file:
            names = [each.name for each in file.relations() if each.schema.lower() == address.schema.lower()]
        if not names:
            raise SourceError(f"{address.label}: {address.connection.path} has no table or view in this schema")
        return sorted(names)
