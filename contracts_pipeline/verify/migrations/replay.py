"""Applies a folder of migrations, and returns the tables that they leave."""

import re
from pathlib import Path

from contracts_pipeline.contract.errors import ContractError
from contracts_pipeline.interop.produced import Cause, Place
from contracts_pipeline.interop.sql.statements import SPARK_DIALECTS, UnreadableError, read_code, split
from contracts_pipeline.verify.matching import ContractIndex
from contracts_pipeline.verify.migrations import files
from contracts_pipeline.verify.migrations.database import Database
from contracts_pipeline.verify.migrations.procedures import DDL
from contracts_pipeline.verify.migrations.queries import as_queried_now
from contracts_pipeline.verify.migrations.statements import Runner
from contracts_pipeline.verify.migrations.tables import Table

_DIALECTS = ("postgres", "mysql", *SPARK_DIALECTS, "duckdb")


def apply_migrations(path: Path, index: ContractIndex, dialect: str | None) -> Database:
    """Returns the database after the SQL at a path. Raises ContractError for a dialect whose DDL is not known."""
    if dialect not in (None, *_DIALECTS):
        raise ContractError(f"DDL is read as postgres, mysql, spark, databricks or duckdb, and not as {dialect}")
    texts, faults = {}, []
    try:
        found = files.migration_files(path)
    except UnreadableError as error:
        found, faults = [], [Cause(error.place, str(error))]
    for file in found:
        try:
            texts[file] = read_code(file)
        except UnreadableError as error:
            faults.append(Cause(error.place, str(error)))
    db = Database(dialect or files.likely_dialect([text for file, text in texts.items() if files.is_sql(file)]), index)
    db.unreadable += faults
    for file, text in texts.items():
        if files.is_sql(file):
            _apply_file(db, file, text)
        else:
            db.doubt_mentioned(text, Cause(Place(str(file)), "may be changed by a migration that is not SQL"))
        db.end_session()
    return db


def _apply_file(db: Database, file: Path, text: str) -> None:
    runner = Runner(db)
    if files.is_snapshot(file):
        db.session.is_snapshot = True
        db.snapshots.add(str(file))
    for start, part in files.forward_parts(text, file):
        if DDL.search(cell := "\n".join(re.findall(r"^-- MAGIC (.*)", part, re.M))) and not cell.startswith("%md"):
            db.doubt_mentioned(cell, Cause(start, "may be changed by a notebook's cell that is not SQL"))
        try:
            for statement in split(part, start, db.dialect):
                runner.run(statement)
        except UnreadableError as error:
            db.unreadable.append(Cause(error.place, str(error)))


def final_tables(db: Database) -> list[Table]:
    """Returns the tables and views that the files leave, and those that they drop."""
    tables = [table for table in db.tables.values() if table.kind != "type" and not table.is_only_read]
    # A contract's source finds its table in any letter case.
    live = {table.label.lower() for table in tables if not table.gone}
    tables = [table for table in tables if not table.gone or table.label.lower() not in live]
    if db.dialect != "postgres":
        tables = [as_queried_now(db, table) for table in tables]
    return [db.with_domains(table) for table in tables]
