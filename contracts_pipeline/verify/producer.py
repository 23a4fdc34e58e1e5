"""Checks that a producer's code would still give what its contracts promise."""

from contextlib import suppress
from pathlib import Path

from contracts_pipeline.contract.errors import ContractError
from contracts_pipeline.interop.dbt.manifest import read_manifest
from contracts_pipeline.interop.records.reading import ENDINGS, is_schema
from contracts_pipeline.interop.sql.statements import SQL_ENDINGS, UnreadableError, code_files
from contracts_pipeline.verify.dbt.producer import verify_models
from contracts_pipeline.verify.dbt.project import Project, is_target
from contracts_pipeline.verify.findings import Verification
from contracts_pipeline.verify.matching import ContractIndex
from contracts_pipeline.verify.migrations.producer import verify_migrations
from contracts_pipeline.verify.schemas import verify_schemas


def verify_producer(path: Path, index: ContractIndex, dialect: str | None) -> Verification:
    """Reads the code at a path, by its kind, and holds the tables that it gives to their contracts."""
    index = ContractIndex(contract for contract in index.contracts if contract.is_monitored)
    if is_target(path):
        return verify_models(Project(read_manifest(path), dialect), index)
    if (path / "dbt_project.yml").exists():
        raise ContractError(f"{path} is a dbt project; run `dbt compile`, and check {path / 'target'}")
    schemas: list[Path] = []
    with suppress(UnreadableError):  # the migrations report it
        schemas += filter(is_schema, code_files(path, *ENDINGS))
    if not schemas:
        return verify_migrations(path, index, dialect)
    verification = verify_schemas(schemas, index)
    if path.is_dir() and code_files(path, *SQL_ENDINGS):
        migrations = verify_migrations(path, index, dialect)
        verification.contracts |= migrations.contracts
        verification.findings += migrations.findings
    return verification
