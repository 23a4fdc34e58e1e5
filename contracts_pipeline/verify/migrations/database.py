"""The modelled database: its tables by name, what depends on what, and a journal to undo changes."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any

from contracts_pipeline.contract.columns import ColumnPath
from contracts_pipeline.contract.model import Contract
from contracts_pipeline.interop.produced import Cause, Place, TableName, as_before_if_unknown
from contracts_pipeline.interop.sql.statements import UnreadableError
from contracts_pipeline.verify.matching import ContractIndex, Likeness
from contracts_pipeline.verify.migrations.tables import ITSELF, Column, Table
from contracts_pipeline.verify.migrations.tokens import HOLE, Cursor

TEMPORARY = "pg_temp"
_DEFAULT_SCHEMAS = ("public", "default")
_ABSENT = object()


@dataclass
class Session:
    """What lasts for one file."""

    search_path: tuple[str, ...] = ()
    catalog: tuple[str, ...] = ()
    path_after_commit: tuple[str, ...] | None = None
    savepoints: list[tuple[str, int, tuple[str, ...]]] = field(default_factory=list)  # the first is BEGIN
    variables: dict[str, list[str]] = field(default_factory=dict)  # the texts that each may hold
    depth: int = 0  # of blocks and dynamic SQL
    is_snapshot: bool = False


class Database:
    """A table that the files use and never create is taken to be as its contract says."""

    def __init__(self, dialect: str, index: ContractIndex) -> None:
        self.dialect, self.index = dialect, index
        self.session = Session()
        self.tables: dict[int, Table] = {}
        self.once_required: dict[TableName, frozenset[ColumnPath]] = {}
        self.routines: dict[str, dict[str, tuple[list[str], Cursor]]] = {}  # parameters and body, by signature
        self.snapshots: set[str] = set()  # files that describe a whole schema
        self.unreadable: list[Cause] = []
        self.computed_names: list[tuple[TableName, Cause]] = []  # doubts about tables whose name is computed
        self._journal: list[tuple[dict[Any, Any], Any, Any]] = []
        self._resolved: dict[str, TableName] = {}  # where a name without a schema was found
        # These two only grow, so that nothing has to be undone in them.
        self._named: dict[str, set[int]] = defaultdict(set)
        self._dependents: dict[int, set[int]] = defaultdict(set)
        self._ids = count()

    def new_id(self) -> int:
        return next(self._ids)

    def live(self) -> list[Table]:
        return [table for table in self.tables.values() if not table.gone]

    def named(self, last: str) -> list[Table]:
        """Returns the tables with this last part in any letter case, those that are gone too."""
        found = (self.tables.get(key) for key in sorted(self._named.get(last.lower(), ())))
        return [table for table in found if table and table.name[-1].lower() == last.lower()]

    def dependents(self, table: Table) -> Iterator[Table]:
        """Yields its children, the views that read it, and the tables that have it as a column's type."""
        for key in sorted(self._dependents.get(table.id, ())):
            if (other := self.tables.get(key)) and not other.gone and table.id in _needs(other):
                yield other

    def is_source(self, name: TableName) -> bool:
        return self.index.likeness(name) >= Likeness.SCHEMA

    def is_same(self, one: TableName, other: TableName) -> bool:
        """Returns whether two names are of one table. Without a schema, it is in the default or the contract's."""
        short, long = sorted((one, other), key=len)
        if long[-len(short) :] != short:
            return False
        return len(short) > 1 or len(long) == 1 or long[-2] in _DEFAULT_SCHEMAS or self.is_source(long)

    def new_name(self, name: TableName) -> TableName:
        """Returns the name under which CREATE would put a table."""
        session = self.session
        if len(name) == 1:
            name = (session.search_path[0], *name) if session.search_path else self._resolved.get(name[0], name)
        name = (*session.catalog, *name) if len(name) == 2 else name
        alike = [table.name for table in self.named(name[-1]) if self.is_same(table.name, name)]
        if len(name) > 1 and name[-2] not in _DEFAULT_SCHEMAS:
            alike = [other for other in alike if len(other) > 1]
        elif len(name) == 1:
            alike = [other for other in alike if len(other) == 1 or other[-2] in _DEFAULT_SCHEMAS]
        return alike[0] if len(alike) == 1 else name

    def at(self, name: TableName) -> Table | None:
        return next((table for table in self.named(name[-1]) if table.name == name), None)

    def find(self, name: TableName) -> Table | None:
        """Returns the table that a statement means, which may be gone, or None if the files never had it."""
        candidates = [table for table in self.named(name[-1]) if table.name[-1] == name[-1]]
        candidates = [table for table in candidates if not (table.gone and table.name[0] == TEMPORARY)]
        session = self.session
        tried = [name]
        if len(name) == 1:
            tried = [(schema, *name) for schema in (TEMPORARY, *(session.search_path or _DEFAULT_SCHEMAS))]
        tried = [(*session.catalog, *each) if len(each) == 2 else each for each in tried]
        found = [
            table
            for each in tried
            for table in sorted(candidates, key=lambda table: -len(table.name))
            if self.is_same(table.name, each)
        ]
        if all(table.gone for table in found) and len(name) == 1 and not session.search_path:
            # The migration tool's settings name the default schema.
            others = [table for table in candidates if not table.gone or table.name == self._resolved.get(name[0])]
            if len(others) > 1:
                return None
            if others:
                self._resolved[name[0]] = others[0].name
                return others[0]
        return next((table for table in found if not table.gone), found[0] if found else None)

    def existing(self, name: TableName, place: Place) -> Table:
        """Returns a table that a statement is about to change. If no file created it, it was there before."""
        if found := self.find(name):
            return replace(found, is_only_read=False)
        if len(name) == 1 and not self.session.search_path:
            for table in self.named(name[0]):
                if not table.gone and table.name[-1] == name[0]:
                    self.put(table.doubted(Cause(place, "may be changed by a statement that names no schema")))
        return self.assume(name, place)

    def assume(self, name: TableName, place: Place) -> Table:
        """Returns a table from before the first file, without adding it."""
        on_path = ((schema, *name) for schema in self.session.search_path if len(name) == 1)
        name = self.new_name(next(filter(self.is_source, on_path), name))
        table = Table(id=self.new_id(), name=name, place=place, assumed=frozenset({name}))
        if contracts := self.index.contracts_of(name):
            table = replace(table, columns=_columns_of(contracts[0], place))
        for pattern, cause in self.computed_names:
            table = table.doubted(cause) if may_name(pattern, name) else table
        return table

    def put(self, table: Table) -> None:
        """Stores a table, in place of its earlier state and of whatever else has its name."""
        if HOLE in table.name[-1]:
            if table.gone or table.removed or table.doubts or (table.assumed == {table.name} and table.columns):
                self.doubt_all(Cause(table.place, "may be changed by a statement whose table is computed"), table.name)
            return
        if (other := self.at(table.name)) and other.id != table.id:
            self.forget(other)
        self._set(self.tables, table.id, table)
        self._named[table.name[-1].lower()].add(table.id)
        for needed in _needs(table):
            self._dependents[needed].add(table.id)
        before = self.once_required.get(table.name, frozenset())
        required = set(self.with_domains(table).required())
        if not before >= required:
            self._set(self.once_required, table.name, before | required)

    def with_domains(self, table: Table) -> Table:
        """Returns a table whose columns have what their domains and enums say now."""
        for name, column in table.columns.items():
            own = None if column.type_id is None else self.tables.get(column.type_id)
            if (
                own
                and own.id != table.id
                and (base := self.with_domains(own).columns.get(""))
                and base.type == column.type
            ):
                loosened = {} if ITSELF in column.not_null else {**base.loosened_at, **column.loosened_at}
                merged = replace(column, values=base.values, loosened_at=loosened)
                table = table.with_column(name, merged.requiring() if ITSELF in base.not_null else merged)
        return table

    def forget(self, table: Table) -> None:
        self._journal.append((self.tables, table.id, self.tables.pop(table.id)))

    def drop(self, table: Table, cause: Cause, *, cascade: bool = False) -> None:
        self.put(replace(table, gone=cause, doubts=(), is_only_read=False))
        for other in self.dependents(table):
            is_partition = other.is_partition and table.id in other.parents
            if is_partition or (cascade and (table.id in other.parents or table.id in other.reads)):
                self.drop(other, Cause(cause.place, f"is dropped with {table.label}"), cascade=cascade)

    def rename(self, table: Table, name: TableName, place: Place) -> None:
        if name == table.name:
            return
        shown = ".".join(name).replace(HOLE, "?")
        self.put(replace(table, name=name, place=place, is_only_read=False))
        self.put(Table(id=self.new_id(), name=table.name, place=place, gone=Cause(place, f"is renamed to {shown}")))
        if HOLE in name[-1]:
            self.doubt_all(Cause(place, "may be replaced by a table whose name is computed"), name)

    def not_understood(self, table: Table, cursor: Cursor, place: Place) -> Table:
        """Returns a table in doubt for a statement that was not understood.

        The statement may only be rare. If sqlglot refuses it too, it is a mistake, whichever table it is on.
        """
        if HOLE not in cursor.statement.text and not self.index.contracts_of(table.name) and not self.session.depth:
            try:
                cursor.statement.parse()
            except UnreadableError as error:
                self.unreadable.append(Cause(place, str(error)))
        return table.doubted(Cause(place, f"has a statement that could not be read as {self.dialect} SQL"))

    def doubt_all(self, cause: Cause, pattern: TableName = (HOLE,)) -> None:
        """Records that any table whose name fits the pattern may have changed, or come back."""
        self.computed_names.append((pattern, cause))
        for table in [table for table in self.tables.values() if may_name(pattern, table.name)]:
            self.put(table.doubted(cause))

    def doubt_mentioned(self, text: str, cause: Cause) -> None:
        """Records that the tables which a text names may have changed."""
        for written in dict.fromkeys(re.findall(r"(?:\w+\.){0,2}\w+", re.sub(r'["`]', "", text))):
            name = tuple(written.lower().split("."))
            alike = [table for table in self.named(name[-1]) if may_name(name, table.name)]
            if not alike and name[-1] in self.index.last_parts:
                alike = [self.assume(name, cause.place)]
            for table in alike:
                self.put(table.doubted(cause))

    def mark(self) -> int:
        return len(self._journal)

    def undo(self, mark: int) -> None:
        while len(self._journal) > mark:
            holder, key, before = self._journal.pop()
            if before is _ABSENT:
                del holder[key]
            else:
                holder[key] = before

    def changes(self, mark: int) -> Iterator[tuple[Table | None, Table]]:
        """Yields what each name held at the mark, and holds now, if it has changed."""
        before: dict[int, Any] = {}
        for holder, key, earlier in self._journal[mark:]:
            if holder is self.tables:
                before.setdefault(key, earlier)
        by_name = {table.name: table for table in before.values() if table is not _ABSENT}
        return iter([(by_name.get(now.name), now) for key in before if (now := self.tables.get(key))])

    def end_session(self) -> None:
        for _, table in self.changes(0):
            if table.name[0] == TEMPORARY:
                self.forget(table)
        self._journal.clear()
        self.session = Session()

    def _set(self, holder: dict[Any, Any], key: Any, value: Any) -> None:
        self._journal.append((holder, key, holder.get(key, _ABSENT)))
        holder[key] = value


def may_name(pattern: TableName, name: TableName) -> bool:
    if len(pattern) > 1 and len(name) > 1 and pattern[-2].lower() != name[-2].lower():
        return False
    return bool(re.fullmatch(".*".join(map(re.escape, pattern[-1].split(HOLE))), name[-1], re.I | re.S))


def _needs(table: Table) -> set[int]:
    types = (column.type_id for column in table.columns.values() if column.type_id is not None)
    return {*table.parents, *table.reads, *types}


def _columns_of(contract: Contract, place: Place) -> dict[str, Column]:
    required = defaultdict(set)
    for path, column in contract.columns.items():
        if column.required:
            required[path.steps[0]].add(tuple(step and step.lower() for step in path.steps[1:]))
    return {
        name: Column(
            type=as_before_if_unknown(declared.preferred), typed_at={ITSELF: place}, not_null=frozenset(required[name])
        )
        for name, declared in contract.types.items()
    }
