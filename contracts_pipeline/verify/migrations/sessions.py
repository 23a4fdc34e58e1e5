"""Transactions, and the statements that choose the current schema."""

from contracts_pipeline.interop.sql.statements import SPARK_DIALECTS
from contracts_pipeline.verify.migrations.database import Database
from contracts_pipeline.verify.migrations.tokens import HOLE, Cursor


def apply(db: Database, cursor: Cursor) -> bool:
    """Applies a statement on the transaction or the current schema. Returns False for any other."""
    session = db.session
    if cursor.take("BEGIN", "START TRANSACTION"):
        # Elsewhere DDL commits at once.
        if not session.savepoints and db.dialect not in ("mysql", *SPARK_DIALECTS):
            session.savepoints.append(("", db.mark(), session.search_path))
    elif cursor.take("SAVEPOINT"):
        if db.dialect not in ("mysql", *SPARK_DIALECTS):
            session.savepoints.append((cursor.identifier(), db.mark(), session.search_path))
    elif verb := cursor.take("COMMIT", "END", "ROLLBACK", "ABORT"):
        _end_transaction(db, cursor, undoes=verb in ("ROLLBACK", "ABORT"))
    elif cursor.take("USE CATALOG", "SET CATALOG"):
        session.catalog, session.search_path = tuple(part for part in _setting(cursor) if HOLE not in part), ()
    elif cursor.take("USE SCHEMA", "USE DATABASE", "USE NAMESPACE", "USE", "SET SCHEMA"):
        *catalog, schema = _setting(cursor)
        session.catalog, session.search_path = (
            tuple(catalog) or session.catalog,
            () if HOLE in schema else (schema,),
        )
    elif found := cursor.take("SET SEARCH_PATH", "SET SESSION SEARCH_PATH", "SET LOCAL SEARCH_PATH"):
        if "LOCAL" in found and session.path_after_commit is None:
            session.path_after_commit = session.search_path
        cursor.expect("TO", "=")
        set_search_path(db, cursor)
    elif cursor.take("RESET SEARCH_PATH", "RESET ALL"):
        session.search_path = ()
    else:
        return False
    return True


def _end_transaction(db: Database, cursor: Cursor, *, undoes: bool) -> None:
    session = db.session
    cursor.take("WORK", "TRANSACTION")
    name = cursor.identifier() if cursor.take("TO SAVEPOINT", "TO") else ""
    found = [index for index, (own, _, _) in enumerate(session.savepoints) if own == name]
    if undoes and found:
        _, mark, session.search_path = session.savepoints[found[-1]]
        db.undo(mark)
        del session.savepoints[found[-1] + 1 :]
    if not name:
        if session.path_after_commit is not None:
            session.search_path, session.path_after_commit = session.path_after_commit, None
        chains = cursor.take("AND CHAIN") and session.savepoints
        session.savepoints = [("", db.mark(), session.search_path)] if chains else []


def set_search_path(db: Database, cursor: Cursor) -> None:
    schemas = [_setting(item)[0] for item in cursor.items() if not item.sees("DEFAULT")]
    skipped = ("", "$user", "user", "pg_catalog")
    is_known = not any(HOLE in schema for schema in schemas)
    db.session.search_path = tuple(schema for schema in schemas if schema not in skipped and is_known)


def _setting(cursor: Cursor) -> tuple[str, ...]:
    return (cursor.next().value,) if cursor.kind == "string" and cursor.ahead[0].text[0] == "'" else cursor.name()
