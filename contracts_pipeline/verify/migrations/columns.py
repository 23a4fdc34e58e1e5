"""The changes that a column can undergo. A path has several names for a field inside a struct."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from contracts_pipeline.contract.columns import ColumnPath
from contracts_pipeline.contract.types import UNKNOWN, DataType, match_name
from contracts_pipeline.interop.produced import AS_BEFORE, Cause, Place
from contracts_pipeline.verify.migrations.database import Database
from contracts_pipeline.verify.migrations.tables import ITSELF, Column, Steps, Table
from contracts_pipeline.verify.migrations.tokens import HOLE, NotUnderstoodError

FieldPath = Sequence[str]
Fields = dict[str, DataType]


class NoSuchColumnError(Exception):
    """Raised for a change that the database would refuse, if the table is as the files before it left it."""


def has(db: Database, table: Table, path: FieldPath) -> bool:
    try:
        _, column = _column_at(db, replace(table, assumed=frozenset()), path)
        if path[1:]:
            _edited(column.type, path[1:], lambda fields, name: fields[name])
    except (NoSuchColumnError, KeyError):
        return False
    return True


def added(db: Database, table: Table, path: FieldPath, column: Column) -> Table:
    if HOLE in "".join(path):
        raise NotUnderstoodError
    if not path[1:]:
        name = table.find(path[0], db.dialect) or path[0]
        return _without_doubts(table, name).with_column(name, column)
    name, top = _column_at(db, table, path)
    steps = _steps(top.type, path[1:])
    top = replace(
        top,
        type=_edited(top.type, path[1:], lambda fields, own: fields.update({own: column.type})),
        typed_at={**top.typed_at, steps: column.typed_at[ITSELF]},
        not_null=top.not_null.union((*steps, *inner) for inner in column.not_null),
    )
    return table.with_column(name, top)


def dropped(db: Database, table: Table, path: FieldPath, cause: Cause) -> Table:
    name, top = _column_at(db, table, path)
    if not path[1:]:
        columns = {own: column for own, column in table.columns.items() if own != name}
        constraints = tuple(each for each in table.constraints if name not in each.columns)
        table = replace(_without_doubts(table, name), columns=columns, constraints=constraints)
        return _with_removed(table, (name,), cause)
    steps = _steps(top.type, path[1:])
    kind = _edited(top.type, path[1:], lambda fields, own: fields.pop(own, None))
    required = frozenset(other for other in top.not_null if other[: len(steps)] != steps)
    return _with_removed(table.with_column(name, replace(top, type=kind, not_null=required)), (name, *steps), cause)


def renamed(db: Database, table: Table, path: FieldPath, new: str, place: Place) -> Table:
    if HOLE in new:
        raise NotUnderstoodError
    name, top = _column_at(db, table, path)
    cause = Cause(place, f"is renamed to {new}")
    if path[1:]:
        old_steps = _steps(top.type, path[1:])
        new_steps = (*old_steps[:-1], new.lower())

        def rename(fields: Fields, own: str) -> None:
            fields[new] = fields.pop(own) if own in fields or not table.assumed else fields.get(new, UNKNOWN)

        size = len(old_steps)
        required = frozenset((*new_steps, *each[size:]) if each[:size] == old_steps else each for each in top.not_null)
        top = replace(top, type=_edited(top.type, path[1:], rename), not_null=required)
        top = replace(top, typed_at={**top.typed_at, new_steps: place})
        return _with_removed(table.with_column(name, top), (name, *old_steps), cause)
    if name not in table.columns:
        # The contract has the new name only, so it describes the table after this statement.
        if table.find(new, db.dialect):
            return _with_removed(table, (name,), cause)
        top = replace(top, type=UNKNOWN)
    columns = {
        new if own == name else own: column for own, column in table.columns.items() if own != new or own == name
    }
    table = replace(
        _without_doubts(table, new) if name.lower() != new.lower() else table,
        columns=columns | {new: replace(top, typed_at={ITSELF: place})},
        constraints=tuple(
            each._replace(columns=tuple(new if own == name else own for own in each.columns))
            for each in table.constraints
        ),
    )
    doubts = tuple(each._replace(column=new.lower()) if each.column == name.lower() else each for each in table.doubts)
    return _with_removed(replace(table, doubts=doubts), (name,), cause)


def retyped(db: Database, table: Table, path: FieldPath, new: Column) -> Table:
    """Gives a column another type. It keeps NOT NULL."""
    name, top = _column_at(db, table, path)
    place = new.typed_at[ITSELF]
    if path[1:]:
        kind = _edited(top.type, path[1:], lambda fields, own: fields.update({own: new.type}))
        top = replace(top, type=kind, typed_at={**top.typed_at, _steps(top.type, path[1:]): place})
        return table.with_column(name, top)
    kept = replace(new, not_null=new.not_null | (top.not_null & {ITSELF}), loosened_at=top.loosened_at)
    kept = replace(kept, is_inherited=top.is_inherited, computed_from=top.computed_from, description=top.description)
    return table.with_column(name, kept)


def changed(db: Database, table: Table, path: FieldPath, change: Callable[[Column, Steps], Column]) -> Table:
    name, top = _column_at(db, table, path)
    return table.with_column(name, change(top, _steps(top.type, path[1:])))


def children(db: Database, table: Table) -> Iterator[Table]:
    return (other for other in db.dependents(table) if table.id in other.parents)


def drop_column(
    db: Database, table: Table, path: FieldPath, cause: Cause, *, cascade: bool, only: bool = False
) -> None:
    """Drops a column from a table and its children, with the views and generated columns that need it."""
    name = _column_at(db, table, path)[0]
    db.put(dropped(db, table, path, cause))
    if path[1:]:
        return
    follows = Cause(cause.place, f"is dropped with {table.label}.{name}")
    for other in db.dependents(table):
        if cascade and name in other.reads.get(table.id, ()):
            db.drop(other, follows, cascade=True)
        elif table.id in other.parents and name in other.columns:
            has_other_parent = any(name in db.tables[key].columns for key in other.parents if key in db.tables)
            if only and not has_other_parent:
                db.put(other.with_column(name, replace(other.columns[name], is_inherited=False)))
            elif other.columns[name].is_inherited and not has_other_parent:
                drop_column(db, other, path, cause, cascade=cascade)
    for own, column in table.columns.items():
        now = db.tables.get(table.id)
        if db.dialect == "postgres" and name.lower() in column.computed_from and now and own in now.columns:
            drop_column(db, now, (own,), follows, cascade=cascade)


def _column_at(db: Database, table: Table, path: FieldPath) -> tuple[str, Column]:
    if HOLE in "".join(path):
        raise NotUnderstoodError
    if name := table.find(path[0], db.dialect):
        return name, table.columns[name]
    if not table.assumed and not table.doubts:
        raise NoSuchColumnError(path[0])
    return path[0], Column(type=AS_BEFORE, typed_at={ITSELF: table.place})


def _with_removed(table: Table, steps: Steps, cause: Cause) -> Table:
    return replace(table, removed={**table.removed, ColumnPath(steps): cause})


def _without_doubts(table: Table, name: str) -> Table:
    return replace(table, doubts=tuple(doubt for doubt in table.doubts if doubt.column != name.lower()))


def _parts(kind: DataType) -> Fields:
    """Returns a type's parts by the names that Spark's paths give them."""
    if kind.kind == "map" and kind.key and kind.element:
        return {"key": kind.key, "value": kind.element}
    return {"element": kind.element} if kind.element else dict(kind.fields or ())


def _steps(kind: DataType, path: FieldPath) -> Steps:
    if not path:
        return ITSELF
    parts = _parts(kind)
    inner = parts.get(match_name(path[0], parts) or "", AS_BEFORE)
    return (None if kind.kind == "array" else path[0].lower(), *_steps(inner, path[1:]))


def _edited(kind: DataType, path: FieldPath, edit: Callable[[Fields, str], object]) -> DataType:
    """Returns a type after `edit` has changed the parts that hold the end of the path."""
    parts = _parts(kind)
    if not parts:  # a contract need not describe what is inside
        return kind
    name = match_name(path[0], parts) or path[0]
    if not path[1:]:
        edit(parts, name)
    elif name in parts:
        parts[name] = _edited(parts[name], path[1:], edit)
    if kind.fields:
        return replace(kind, fields=tuple(parts.items()))
    return replace(kind, key=parts.get("key"), element=parts.get("value") or parts.get("element"))
