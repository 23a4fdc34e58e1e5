"""DROP, and what is done to schemas, types and functions, which can take tables and columns along."""

from dataclasses import replace

from contracts_pipeline.interop.produced import Cause, Place, TableName
from contracts_pipeline.verify.matching import source_of
from contracts_pipeline.verify.migrations import columns
from contracts_pipeline.verify.migrations.altering import move
from contracts_pipeline.verify.migrations.database import TEMPORARY, Database
from contracts_pipeline.verify.migrations.tables import Table
from contracts_pipeline.verify.migrations.tokens import HOLE, Cursor

# The types that extensions bring under another name than their own.
_EXTENSION_TYPES = {"postgis": ("geometry", "geography"), "isn": ("isbn", "ean13")}


def drop(db: Database, cursor: Cursor, kind: str, modifiers: frozenset[str]) -> None:
    """Applies a DROP statement from its first name on."""
    place = cursor.statement.place
    if_exists = cursor.take("IF EXISTS")
    cascade = bool(cursor.has("CASCADE"))
    for item in cursor.until("CASCADE", "RESTRICT", "PURGE").items():
        name = item.name()
        if kind in ("TABLE", "VIEW"):
            item.expect_end()
            table = db.existing((TEMPORARY, name[-1]) if "TEMPORARY" in modifiers else name, place)
            # mysqldump drops each name both as a table and as a view.
            is_other_kind = if_exists and kind == "VIEW" and table.kind == "table" and db.dialect == "mysql"
            if not table.gone and not is_other_kind:
                db.drop(table, Cause(place, "is dropped"), cascade=cascade)
        elif kind in ("TYPE", "DOMAIN"):
            _drop_type(db, db.find(name), name[-1], place, cascade=cascade)
        elif kind == "CATALOG" or (kind, db.dialect) == ("DATABASE", "postgres"):
            _drop_all(db, [table for table in _every_table(db, place) if table.name[-3:-2] == name], name, place)
        elif kind in ("SCHEMA", "DATABASE") and (cascade or db.dialect == "mysql"):
            if HOLE in name[-1]:
                db.doubt_all(Cause(place, "may be dropped with a schema whose name is computed"))
            _drop_all(db, _in_schema(db, name, place), name, place)
        elif kind in ("FUNCTION", "ROUTINE") and cascade:
            _drop_callers(db, name[-1], place)
        elif kind == "EXTENSION" and cascade:
            _drop_extension(db, name[-1], place)


def _every_table(db: Database, place: Place) -> list[Table]:
    """Returns the tables that the files have, and the contracted ones that they have not named so far."""
    unseen = {name for contract in db.index.contracts if (name := source_of(contract)) and not db.find(name)}
    return [*db.live(), *(db.assume(name, place) for name in sorted(unseen))]


def _in_schema(db: Database, schema: TableName, place: Place) -> list[Table]:
    return [table for table in _every_table(db, place) if db.is_same(table.name, (*schema, table.name[-1]))]


def _drop_all(db: Database, tables: list[Table], holder: TableName, place: Place) -> None:
    for table in tables:
        table = db.tables.get(table.id, table)
        if table.kind == "type":
            _drop_type(db, table, table.label, place, cascade=True)
        elif not table.gone:
            db.drop(table, Cause(place, f"is dropped with {'.'.join(holder)}"), cascade=True)


def _drop_type(db: Database, own: Table | None, label: str, place: Place, *, cascade: bool) -> None:
    if own is None:
        for table in _every_table(db, place) if cascade else ():
            if table.assumed and table.id in db.tables:
                db.put(table.doubted(Cause(place, f"may lose a column with the type {label}")))
        return
    cause = Cause(place, f"is dropped with the type {label}")
    for user in db.dependents(own) if cascade else ():
        for name in [name for name, column in user.columns.items() if column.type_id == own.id]:
            now = db.tables[user.id]
            if not name:
                _drop_type(db, now, now.label, place, cascade=True)
            elif name in now.columns:
                columns.drop_column(db, now, (name,), cause, cascade=True)
                _doubt_users(db, now, place)
    db.forget(own)


def _doubt_users(db: Database, own: Table, place: Place) -> None:
    for user in db.dependents(own):
        for name in [name for name, column in user.columns.items() if column.type_id == own.id]:
            cause = Cause(place, f"has {name or 'values'} of the type {own.label}, whose fields change")
            db.put(db.tables[user.id].doubted(cause, name or None))
        if user.kind == "type":
            _doubt_users(db, user, place)


def _drop_callers(db: Database, function: str, place: Place) -> None:
    cause = Cause(place, f"is dropped with the function {function}")
    for table in db.live():
        if table.query and function.lower() in table.query.words:
            db.drop(table, cause, cascade=True)
        for name, column in table.columns.items():
            if function.lower() in column.computed_from and name in db.tables[table.id].columns:
                columns.drop_column(db, db.tables[table.id], (name,), cause, cascade=True)


def _drop_extension(db: Database, extension: str, place: Place) -> None:
    cause = Cause(place, f"is dropped with the extension {extension}")
    for table in db.live():
        for name, column in table.columns.items():
            is_its = column.type_name in _EXTENSION_TYPES.get(extension, (extension,))
            if is_its and name in db.tables[table.id].columns:
                columns.drop_column(db, db.tables[table.id], (name,), cause, cascade=True)


def rename_tables(db: Database, cursor: Cursor) -> None:
    for item in cursor.items():
        place = item.place
        old, _, new = item.name(), item.expect("TO"), item.name()
        item.expect_end()
        move(db, db.existing(old, place), new, place)


def alter_schema(db: Database, cursor: Cursor) -> None:
    place = cursor.statement.place
    if cursor.has("RENAME TO"):
        old, _, new = cursor.name(), cursor.expect("RENAME TO"), cursor.identifier()
        if HOLE in old[-1] + new:
            db.doubt_all(Cause(place, "may be moved with a schema whose name is computed"))
            return
        for table in _in_schema(db, old, place):
            db.rename(table, db.new_name((new, table.name[-1])), place)


def alter_type(db: Database, cursor: Cursor) -> None:
    """Applies ALTER TYPE or ALTER DOMAIN from the name on."""
    place, own = cursor.statement.place, db.find(cursor.name())
    if own is None or own.gone:
        return
    base = own.columns.get("")
    if action := cursor.take("RENAME TO", "SET SCHEMA"):
        new = cursor.identifier()
        name = (*own.name[:-1], new) if action == "RENAME TO" else (new, own.name[-1])
        db.put(replace(own, name=db.new_name(name)))
    elif cursor.has("ATTRIBUTE"):
        _doubt_users(db, own, place)
        db.put(own.doubted(Cause(place, "has other fields")))
    elif base and (action := cursor.take("SET NOT NULL", "DROP NOT NULL")):
        db.put(own.with_column("", base.requiring() if action == "SET NOT NULL" else base.loosened(place)))
    elif base and cursor.take("ADD VALUE IF NOT EXISTS", "ADD VALUE"):
        db.put(own.with_column("", replace(base, values=tuple(dict.fromkeys((*base.values, cursor.next().value))))))
    elif base and cursor.take("RENAME VALUE"):
        old, _, new = cursor.next().value, cursor.expect("TO"), cursor.next().value
        db.put(own.with_column("", replace(base, values=tuple(new if each == old else each for each in base.values))))


def comment_on(db: Database, cursor: Cursor) -> None:
    kind = cursor.take("TABLE", "VIEW", "MATERIALIZED VIEW", "COLUMN")
    if not kind:
        return
    name = cursor.name()
    cursor.expect("IS")
    text = cursor.next().value if cursor.kind == "string" else None
    if kind != "COLUMN" and (table := db.find(name)):
        db.put(replace(table, description=text))
    elif name[1:] and (table := db.find(name[:-1])) and (own := table.find(name[-1], db.dialect)):
        db.put(table.with_column(own, replace(table.columns[own], description=text)))


def drop_index(db: Database, cursor: Cursor) -> None:
    cursor.take("CONCURRENTLY")
    cursor.take("IF EXISTS")
    labels = {item.path()[-1] for item in cursor.until("ON").items()}
    tables = [db.find(cursor.name())] if cursor.take("ON") else db.live()
    for table in filter(None, tables):
        if any(each.name in labels for each in table.constraints):
            db.put(replace(table, constraints=tuple(each for each in table.constraints if each.name not in labels)))
