"""ALTER TABLE and ALTER VIEW."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from contracts_pipeline.contract.columns import ColumnPath
from contracts_pipeline.interop.produced import Cause, Place, TableName
from contracts_pipeline.interop.sql.statements import SPARK_DIALECTS
from contracts_pipeline.verify.migrations import columns
from contracts_pipeline.verify.migrations.columns import NoSuchColumnError
from contracts_pipeline.verify.migrations.database import Database
from contracts_pipeline.verify.migrations.definitions import constrained, read_constraint, read_options, read_type
from contracts_pipeline.verify.migrations.tables import Column, Constraint, Table
from contracts_pipeline.verify.migrations.tokens import HOLE, Cursor, NotUnderstoodError

# Actions that change no column. They go by dialect, since `DROP tag` drops a column in one and a snapshot in another.
_HARMLESS = ("OWNER TO", "ENABLE", "DISABLE", "FORCE", "SET", "ALTER CONSTRAINT", "CLUSTER")
_HARMLESS_IN_POSTGRES = (
    *("NO FORCE", "VALIDATE CONSTRAINT", "RESET", "REPLICA IDENTITY", "OF", "NOT OF", "OPTIONS", "DEPENDS ON"),
    "NO DEPENDS ON",
)
_HARMLESS_IN_SPARK = (
    *("ADD PARTITION", "DROP PARTITION", "ADD IF NOT EXISTS PARTITION", "DROP IF EXISTS PARTITION", "PARTITION"),
    *("RECOVER PARTITIONS", "DROP FEATURE", "DROP ROW FILTER", "WRITE", "SYNC IDENTITY", "REPLACE PARTITION FIELD"),
    *("CREATE BRANCH", "CREATE TAG", "DROP BRANCH", "DROP TAG", "ADD SCHEDULE", "ALTER SCHEDULE", "DROP SCHEDULE"),
    *("UNSET", "INHERIT PREDICTIVE"),
)
_NOT_HARMLESS = ("SET SCHEMA", "SET LOCATION", "CONVERT TO CHARACTER SET BINARY")
_HARMLESS_ON_COLUMN = (
    *("SET", "DROP DEFAULT", "DROP IDENTITY", "DROP EXPRESSION", "DROP MASK", "ADD GENERATED", "RESET", "RESTART"),
    *("OPTIONS", "UNSET", "SYNC", "FIRST", "AFTER"),
)
_HARMLESS_IN_MYSQL = (
    *("ADD PARTITION", "DROP PARTITION", "PARTITION BY"),
    *("ALGORITHM", "LOCK", "ENGINE", "AUTO_INCREMENT", "COMMENT", "DEFAULT", "CHARACTER SET", "CHARSET", "COLLATE"),
    *("CONVERT TO", "ROW_FORMAT", "KEY_BLOCK_SIZE", "ORDER BY", "ALTER INDEX", "ALTER CHECK", "RENAME INDEX"),
    *("RENAME KEY", "DISCARD", "IMPORT", "TRUNCATE", "COALESCE", "REORGANIZE", "EXCHANGE", "ANALYZE", "CHECK"),
    *("OPTIMIZE", "REBUILD", "REPAIR", "REMOVE PARTITIONING", "WITH VALIDATION", "WITHOUT VALIDATION", "TABLESPACE"),
    *("STATS_PERSISTENT", "STATS_AUTO_RECALC", "STATS_SAMPLE_PAGES", "COMPRESSION", "ENCRYPTION", "MAX_ROWS"),
)
_OTHER_ACTIONS = ("ADD", "DROP", "ALTER", "MODIFY", "CHANGE", "RENAME")
_DROPS_CONSTRAINT = ("CONSTRAINT", "PRIMARY KEY", "FOREIGN KEY")
_STARTS_STATEMENT = ("ADD COLUMN", "DROP COLUMN", "ALTER COLUMN", "RENAME COLUMN", "MODIFY COLUMN", "CHANGE COLUMN")


def alter_table(db: Database, cursor: Cursor) -> None:
    """Applies a statement from the table's name on."""
    if_exists, only = cursor.take("IF EXISTS"), cursor.take("ONLY")
    name = cursor.name()
    cursor.take("*")
    if not cursor:
        raise NotUnderstoodError
    table = db.existing(name, cursor.statement.place)
    if table.gone:
        if not if_exists:
            db.put(table.doubted(Cause(cursor.place, f"is altered after it {table.gone.what}")))
        return
    _Alteration(db, table, only=bool(only)).apply(cursor)


def move(db: Database, table: Table, name: TableName, place: Place) -> None:
    """Renames a table. Only MySQL takes a name without a schema to be in the current one."""
    stays = len(name) == 1 and (db.dialect != "mysql" or not db.session.search_path)
    db.rename(table, db.new_name((*table.name[:-1], *name) if stays else name), place)


class _Alteration:
    def __init__(self, db: Database, table: Table, *, only: bool) -> None:
        self.db, self.only, self._table = db, only, table
        self._last: list[Callable[[], None]] = []
        if db.index.contracts_of(table.name):  # so that it counts as checked, whatever the actions are
            db.put(table)

    @property
    def table(self) -> Table:
        return self.db.tables.get(self._table.id, self._table)

    def apply(self, cursor: Cursor) -> None:
        is_spark = self.db.dialect in SPARK_DIALECTS
        actions = [cursor.rest()] if is_spark else list(cursor.items())
        own = _HARMLESS_IN_MYSQL if self.db.dialect == "mysql" else _HARMLESS_IN_POSTGRES
        harmless = (*_HARMLESS, *(_HARMLESS_IN_SPARK if is_spark else own))
        for action in sorted(actions, key=_phase):
            place = action.place
            is_in_list = len(action.tokens) == 1 and action is not actions[0] and actions[0].has("PARTITION", "ORDER")
            is_harmless = action.sees(*harmless) and not action.sees(*_NOT_HARMLESS)
            try:
                if Cursor(action.statement, action.tokens[1:]).has(*_STARTS_STATEMENT):  # a comma is missing
                    raise NotUnderstoodError
                if not is_harmless and not is_in_list:
                    self._action(action, place)
            except NotUnderstoodError:
                self.db.put(self.db.not_understood(self.table, action, place))
            except (NoSuchColumnError, KeyError) as error:
                self.db.put(self.table.doubted(Cause(place, f"has no column {error.args[0]} to alter here"), HOLE))
        for step in self._last:
            step()

    def _action(self, cursor: Cursor, place: Place) -> None:
        db = self.db
        match cursor.expect(*_OTHER_ACTIONS, "REPLACE COLUMNS", "SET SCHEMA", "INHERIT", "NO INHERIT", *_PARTITIONS):
            case "ADD":
                self._add(cursor)
            case "DROP":
                self._drop(cursor, place)
            case "RENAME":
                self._rename(cursor, place)
            case "MODIFY" | "CHANGE" as verb if db.dialect == "mysql":
                self._redefine(cursor, place, renames=verb == "CHANGE")
            case "ALTER" | "CHANGE":
                cursor.take("COLUMN")
                for item in cursor.items():
                    self._alter_column(item, item.place)
            case "REPLACE COLUMNS":
                cause = Cause(place, "is left out of REPLACE COLUMNS")
                removed = {ColumnPath((name,)): cause for name in self.table.columns}
                db.put(replace(self.table, columns={}, removed=removed, doubts=(), assumed=frozenset()))
                self._add(cursor)
            case "SET SCHEMA":
                db.rename(self.table, db.new_name((cursor.identifier(), self.table.name[-1])), place)
            case "INHERIT" | "NO INHERIT" as verb:
                self._link(db.existing(cursor.name(), place), self.table, joins=verb == "INHERIT", is_partition=False)
            case "ATTACH PARTITION" | "DETACH PARTITION" as verb:
                joins = verb == "ATTACH PARTITION"
                self._link(self.table, db.existing(cursor.name(), place), joins=joins, is_partition=joins)
            case _:
                raise NotUnderstoodError

    def _change(self, change: Callable[[Table], Table], table: Table | None = None) -> None:
        """Changes the table and those that inherit from it."""
        table = table or self.table
        self.db.put(change(table))
        for child in () if self.only else columns.children(self.db, table):
            self._change(change, child)

    def _add(self, cursor: Cursor) -> None:
        if not cursor.take("COLUMN", "COLUMNS") and (found := read_constraint(cursor, self.table)) is not None:
            self._last.append(partial(self._constrain, found))
            return
        if_absent = cursor.take("IF NOT EXISTS")
        for item in (cursor.group() if cursor.sees("(") else cursor).items():
            path = item.path()
            column, constraints = read_options(item, read_type(self.db, item), self.table, path[-1])
            exists = columns.has(self.db, self.table, path)
            if exists and not if_absent and not self.table.assumed and not self._has_snapshot():
                cause = Cause(item.place, f"already has the column {'.'.join(path)}, which is added here")
                self.db.put(columns.added(self.db, self.table, path, column).doubted(cause, path[0]))
            elif not (exists and if_absent):
                self._change(partial(self._added, path=path, column=column))
                self._constrain(constraints)

    def _has_snapshot(self) -> bool:
        return self.table.place.file in self.db.snapshots

    def _added(self, table: Table, path: tuple[str, ...], column: Column) -> Table:
        if table.id == self._table.id:
            return columns.added(self.db, table, path, column)
        return table if path[0] in table.columns else table.with_column(path[0], replace(column, is_inherited=True))

    def _constrain(self, constraints: list[Constraint]) -> None:
        keys = [each for each in constraints if each.kind in ("PRIMARY KEY", "NOT NULL")]
        self.db.put(constrained(self.table, constraints, self.db.dialect))
        if keys:
            self._change(lambda table: replace(table, columns=constrained(table, keys, self.db.dialect).columns))

    def _drop(self, cursor: Cursor, place: Place) -> None:
        in_mysql = ("INDEX", "KEY", "CHECK") if self.db.dialect == "mysql" else ()
        if kind := cursor.take(*_DROPS_CONSTRAINT, *in_mysql):
            cursor.take("IF EXISTS")
            self._drop_constraint(kind, "" if kind == "PRIMARY KEY" or cursor.sees("(") else cursor.identifier(), place)
            return
        cursor.take("COLUMN", "COLUMNS")
        if_exists = cursor.take("IF EXISTS")
        for item in (cursor.group() if cursor.sees("(") else cursor).items():
            path, cascade = item.path(), item.take("CASCADE", "RESTRICT") == "CASCADE"
            item.expect_end()
            if not if_exists or self.table.assumed or columns.has(self.db, self.table, path):
                cause = Cause(place, "is dropped")
                columns.drop_column(self.db, self.table, path, cause, cascade=cascade, only=self.only)

    def _drop_constraint(self, kind: str, label: str, place: Place) -> None:
        table = self.table
        hit = [each for each in table.constraints if (each.name == label if label else each.kind == kind)]
        self.db.put(replace(table, constraints=tuple(each for each in table.constraints if each not in hit)))
        # From Postgres 18 on, NOT NULL is a constraint with a name.
        named = [each.columns[0] for each in hit if each.kind == "NOT NULL"]
        for name in named or [
            name for name in table.columns if label == f"{table.name[-1]}_{name}_not_null" and not hit
        ]:
            self._change(partial(columns.changed, self.db, path=(name,), change=lambda own, _: own.loosened(place)))

    def _rename(self, cursor: Cursor, place: Place) -> None:
        if cursor.take("CONSTRAINT"):
            old, _, new = cursor.identifier(), cursor.expect("TO"), cursor.identifier()
            renamed = tuple(each._replace(name=new) if each.name == old else each for each in self.table.constraints)
            self.db.put(replace(self.table, constraints=renamed))
        elif cursor.take("TO", "AS") or not cursor.has("TO"):
            name = cursor.name()
            self._last.append(lambda: move(self.db, self.table, name, place))
        else:
            cursor.take("COLUMN")
            path, _, new = cursor.path(), cursor.expect("TO"), cursor.path()[-1]
            if self.db.dialect == "mysql":
                self._replace_column(path[0], new, place, None, [])
            else:
                self._change(lambda table: columns.renamed(self.db, table, path, new, place))
                self._follow_rename(path[0], new)
        cursor.expect_end()

    def _follow_rename(self, old: str, new: str) -> None:
        """In Postgres, views and generated columns keep reading a column under its new name."""
        if self.db.dialect != "postgres":
            return
        key = self.table.id
        for view in self.db.dependents(self.table):
            if old in view.reads.get(key, ()):
                self.db.put(replace(view, reads={**view.reads, key: view.reads[key] - {old} | {new}}))
        for name, column in self.table.columns.items():
            if old.lower() in column.computed_from:
                sources = column.computed_from - {old.lower()} | {new.lower()}
                self.db.put(self.table.with_column(name, replace(column, computed_from=sources)))

    def _redefine(self, cursor: Cursor, place: Place, *, renames: bool) -> None:
        """MySQL's MODIFY and CHANGE, which keep nothing of the old definition."""
        cursor.take("COLUMN")
        if_exists, old = cursor.take("IF EXISTS"), cursor.identifier()
        new = cursor.identifier() if renames else old
        column, constraints = read_options(cursor, read_type(self.db, cursor), self.table, new)
        if not if_exists or self.table.assumed or columns.has(self.db, self.table, (old,)):
            self._replace_column(old, new, place, column, constraints)

    def _replace_column(self, old: str, new: str, place: Place, column: Column | None, keys: list[Constraint]) -> None:
        """Renames in two steps, since the actions of one MySQL statement may swap names."""
        db, aside = self.db, f"{new} (new)"
        was_known = columns.has(db, self.table, (old,))
        if old.lower() != new.lower():
            table = columns.renamed(db, self.table, (old,), aside if was_known else new, place)
            cause = Cause(place, f"is renamed to {new}")
            db.put(replace(table, removed={**table.removed, ColumnPath((old,)): cause}))
        elif not was_known:
            db.put(columns.changed(db, self.table, (old,), lambda own, _: own))

        def finish() -> None:
            table = self.table
            if aside in table.columns:
                table = columns.renamed(db, table, (aside,), new, place)
            if column:
                table = columns.added(db, table, (new,), column)
                primary = [each for each in table.constraints if each.kind == "PRIMARY KEY"]
                if table.assumed:
                    primary = _promised_key(db, table)
                table = replace(table, columns=constrained(table, primary, db.dialect).columns)
            db.put(constrained(table, keys, db.dialect))

        self._last.append(finish)

    def _alter_column(self, cursor: Cursor, place: Place) -> None:
        db, path = self.db, cursor.path()
        change = partial(columns.changed, db, path=path)
        if cursor.take("SET NOT NULL"):
            self._change(partial(change, change=Column.requiring))
        elif cursor.take("DROP NOT NULL"):
            self._change(partial(change, change=lambda column, steps: column.loosened(place, steps)))
        elif cursor.take("TYPE", "SET DATA TYPE"):
            self._change(partial(columns.retyped, db, path=path, new=read_type(db, cursor)))
            return
        elif cursor.take("COMMENT"):
            text = cursor.next().value
            if not path[1:]:
                self._change(partial(change, change=lambda column, _: replace(column, description=text)))
            return
        elif cursor.take(*_HARMLESS_ON_COLUMN):
            return
        elif db.dialect in SPARK_DIALECTS:  # Hive's CHANGE COLUMN old new type
            new = cursor.identifier()
            self._change(partial(columns.retyped, db, path=path, new=read_type(db, cursor)))
            if new.lower() != path[-1].lower():
                self._change(partial(columns.renamed, db, path=path, new=new, place=place))
            return
        else:
            raise NotUnderstoodError
        cursor.expect_end()

    def _link(self, parent: Table, child: Table, *, joins: bool, is_partition: bool) -> None:
        parents = (*(key for key in child.parents if key != parent.id), *([parent.id] if joins else []))
        self.db.put(parent)
        for name in child.columns.keys() & parent.columns.keys():
            column = child.columns[name]
            is_inherited = is_partition or (column.is_inherited and bool(parents))
            child = child.with_column(name, replace(column, is_inherited=is_inherited))
        self.db.put(replace(child, parents=parents, is_partition=is_partition))


_PARTITIONS = ("ATTACH PARTITION", "DETACH PARTITION")


def _phase(action: Cursor) -> int:
    """Postgres and MySQL drop first and constrain last, whatever the order in the statement."""
    if action.sees("DROP") or action.has("DROP NOT NULL"):
        return 0
    return 2 if action.sees("ADD") else 3 if action.has("SET NOT NULL") else 1


def _promised_key(db: Database, table: Table) -> list[Constraint]:
    """Returns the primary key of a table that no file creates, which is its contract's."""
    schemas = [contract.schema for contract in db.index.contracts_of(table.name)]
    return [
        Constraint("", "PRIMARY KEY", tuple(each.name for each in schema if each.primary_key)) for schema in schemas
    ]
