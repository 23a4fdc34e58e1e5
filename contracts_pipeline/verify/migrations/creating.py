"""CREATE TABLE, VIEW, TYPE and DOMAIN."""

from dataclasses import replace
from typing import Literal

from contracts_pipeline.contract.types import UNKNOWN, DataType
from contracts_pipeline.interop.produced import Cause, Place
from contracts_pipeline.verify.migrations.database import TEMPORARY, Database
from contracts_pipeline.verify.migrations.definitions import constrained, read_constraint, read_options, read_type
from contracts_pipeline.verify.migrations.queries import from_query
from contracts_pipeline.verify.migrations.tables import ITSELF, Column, Constraint, Table, shape
from contracts_pipeline.verify.migrations.tokens import HOLE, Cursor, NotUnderstoodError

_QUERY = ("SELECT", "WITH", "( SELECT", "( WITH", "( (", "VALUES", "TABLE")
_AFTER_QUERY = ("WITH DATA", "WITH NO DATA", "WITH CHECK OPTION", "WITH CASCADED", "WITH LOCAL CHECK", "WITH NO SCHEMA")


def create(db: Database, cursor: Cursor, kind: Literal["table", "view"], modifiers: frozenset[str]) -> None:
    """Applies a statement from the new table's name on. `modifiers` are the words before TABLE or VIEW."""
    place = cursor.statement.place
    if_absent = cursor.take("IF NOT EXISTS")
    name = cursor.name()
    replaces = bool(modifiers & {"REPLACE", "REFRESH", "ALTER"})
    if modifiers & {"TEMP", "TEMPORARY"}:
        name = (TEMPORARY, name[-1])
    elif replaces and not db.session.search_path and (found := db.find(name)) and found.name[0] != TEMPORARY:
        name = found.name
    else:
        name = db.new_name(name)
    before = db.at(name)
    table = Table(id=before.id if before and not before.gone else db.new_id(), name=name, place=place, kind=kind)
    if before and (before.gone or _is_only_named(db, before)):
        before = None
    if before and if_absent:
        return
    try:
        table = _view(db, table, cursor) if kind == "view" else _table(db, table, cursor)
    except NotUnderstoodError:
        table = db.not_understood(table, cursor, cursor.place)
    if HOLE in name[-1]:
        if replaces or any(each.gone for each in db.tables.values() if db.index.likeness(each.name)):
            db.doubt_all(Cause(place, "may be replaced by a table whose name is computed"), name)
        return
    is_repeat = db.session.is_snapshot or (before and before.place.file in db.snapshots)
    if before and not (replaces or is_repeat) and kind == "table" and shape(before) != shape(table):
        what = f"is created here, though it is there since {before.place}, so the order of the files is in doubt"
        table = table.doubted(Cause(place, what), column=HOLE)
    db.put(table)


def _is_only_named(db: Database, table: Table) -> bool:
    """Returns whether the files have so far named a table without creating or changing it."""
    is_assumed = table.assumed == {table.name} and not table.removed
    return is_assumed and shape(table) == shape(db.assume(table.name, table.place))


def select_into(db: Database, cursor: Cursor) -> None:
    head = cursor.until("INTO")
    cursor.expect("INTO")
    is_temporary = cursor.take("TEMP", "TEMPORARY", "UNLOGGED") in ("TEMP", "TEMPORARY")
    cursor.take("TABLE")
    name = cursor.name()
    name = (TEMPORARY, name[-1]) if is_temporary else db.new_name(name)
    query = Cursor(cursor.statement, [*head.tokens, *cursor.ahead])
    db.put(from_query(db, Table(id=db.new_id(), name=name, place=cursor.statement.place), query))


def _view(db: Database, view: Table, cursor: Cursor) -> Table:
    names = []
    if cursor.sees("("):
        names = [item.identifier() for item in cursor.group().items() if not item.sees("CONSTRAINT")]
    cursor.until("AS")
    cursor.expect("AS")
    return from_query(db, view, cursor.until(*_AFTER_QUERY), names)


def _table(db: Database, table: Table, cursor: Cursor) -> Table:
    names: list[str] = []
    origin = cursor.take("PARTITION OF", "OF", "LIKE", "CLONE", "SHALLOW CLONE", "DEEP CLONE")
    if origin:
        table = _like(db, table, cursor, inherits=origin == "PARTITION OF")
        table = replace(table, is_partition=origin == "PARTITION OF")
        if cursor.has("VERSION AS", "TIMESTAMP AS"):
            table = table.doubted(Cause(table.place, "is a copy of an earlier version of a table"))
    has_list = bool(cursor.sees("(")) and not cursor.sees(*_QUERY)
    if has_list:
        elements = list(cursor.group().items())
        if cursor.has("AS") and all(len(element.tokens) == 1 for element in elements):
            names = [element.identifier() for element in elements]
        else:
            table = _elements(db, table, elements, has_types=origin is None)
    while cursor:
        if cursor.take("INHERITS"):
            own, table = table.columns, replace(table, columns={})
            for parent in cursor.group().items():
                table = _like(db, table, parent, inherits=True)
            for name, column in own.items():
                inherited = table.columns[name].not_null if name in table.columns else frozenset()
                table = table.with_column(name, replace(column, not_null=column.not_null | inherited))
        elif cursor.take("PARTITIONED BY"):
            typed = [item for item in cursor.group().items() if item.tokens[1:] and item.tokens[1].kind == "word"]
            table = _elements(db, table, typed, has_types=True)
        elif cursor.take("COMMENT =", "COMMENT"):
            table = replace(table, description=cursor.next().value)
        elif cursor.take("STORED AS", "VERSION AS", "TIMESTAMP AS", "NULL DEFINED AS", "WITH ("):
            cursor.position -= cursor.tokens[cursor.position - 1].key == "("
            cursor.skip()
        elif cursor.take("AS") or cursor.sees("SELECT", "( SELECT"):
            return from_query(db, table, cursor.until(*_AFTER_QUERY), names)
        else:
            cursor.skip()
    if not has_list and not origin:
        table = table.doubted(Cause(table.place, "takes its columns from its data, which is not at hand"))
    return table


def _elements(db: Database, table: Table, elements: list[Cursor], *, has_types: bool) -> Table:
    constraints: list[Constraint] = []
    for element in elements:
        if element.take("LIKE"):
            table = _like(db, table, element, inherits=False)
        elif (found := read_constraint(element, table)) is not None:
            constraints += found
        else:
            name = element.identifier()
            if HOLE in name or not (has_types or name in table.columns):
                raise NotUnderstoodError
            column = read_type(db, element) if has_types else table.columns[name]
            column, own = read_options(element, column, table, name)
            table, constraints = table.with_column(name, column), [*constraints, *own]
    return constrained(table, constraints, db.dialect)


def _like(db: Database, table: Table, cursor: Cursor, *, inherits: bool) -> Table:
    """Adds the columns of the table that is named next."""
    place, name = cursor.place, cursor.name()
    other = db.find(name) or db.assume(name, place)
    if other.gone:
        return table.doubted(Cause(place, f"takes its columns from {other.label}, which {other.gone.what}"))
    if inherits:
        db.put(other)
        table = replace(table, parents=(*table.parents, other.id))
    for own, column in other.columns.items():
        required = column.not_null | (table.columns[own].not_null if own in table.columns else frozenset())
        table = table.with_column(own, replace(column.copied(place), not_null=required, is_inherited=inherits))
    keeps_keys = not inherits and (db.dialect != "postgres" or cursor.has("INCLUDING ALL", "INCLUDING INDEXES"))
    return replace(
        table,
        assumed=table.assumed | other.assumed,
        doubts=table.doubts + other.doubts,
        constraints=table.constraints + (other.constraints if keeps_keys else ()),
    )


def create_type(db: Database, cursor: Cursor, *, is_domain: bool) -> None:
    cursor.take("IF NOT EXISTS")
    place = cursor.statement.place
    own = Table(id=db.new_id(), name=db.new_name(cursor.name()), place=place, kind="type")
    cursor.take("AS")
    if is_domain:
        own = own.with_column("", read_options(cursor, read_type(db, cursor), own, "")[0])
    elif cursor.take("ENUM"):
        values = tuple(item.next().value for item in cursor.group().items())
        own = own.with_column("", replace(_plain(DataType("string"), place), values=values))
    elif cursor.sees("(") and cursor.tokens[cursor.position - 1].key == "AS":
        own = _elements(db, own, list(cursor.group().items()), has_types=True)
    else:
        own = own.with_column("", _plain(UNKNOWN, place))
    db.put(own)


def _plain(kind: DataType, place: Place) -> Column:
    return Column(type=kind, typed_at={ITSELF: place})


def create_index(db: Database, cursor: Cursor, *, is_unique: bool) -> None:
    """Notes the table, and a unique index over plain columns, which may become its primary key."""
    cursor.take("CONCURRENTLY")
    cursor.take("IF NOT EXISTS")
    label = "" if cursor.sees("ON") else cursor.path()[-1]
    cursor.until("ON")
    cursor.expect("ON ONLY", "ON TABLE", "ON")
    name = cursor.name()
    table = db.find(name) or db.assume(name, cursor.statement.place)
    cursor.until("(")
    if is_unique and not cursor.has("WHERE"):
        keys = [item.identifier() if not item.has("(") else "" for item in cursor.group().items()]
        if all(keys):
            table = constrained(table, [Constraint(label, "UNIQUE", tuple(keys))], db.dialect)
    db.put(table)
