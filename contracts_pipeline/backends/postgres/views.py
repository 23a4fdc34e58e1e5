"""Finds the views over a table, and which of their columns are made from which columns below."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import sqlglot
from sqlglot import exp

from contracts_pipeline.interop.sql.statements import quiet_sqlglot

if TYPE_CHECKING:
    from contracts_pipeline.backends.postgres.session import Session

# A row for each view and each relation that it reads on the way to the tables.
_VIEWS = """
    WITH RECURSIVE
        uses AS NOT MATERIALIZED (
            SELECT ev_class AS reader, refobjid AS source FROM pg_rewrite r JOIN pg_depend ON objid = r.oid
            WHERE classid = 'pg_rewrite'::regclass AND refclassid = 'pg_class'::regclass
                AND ev_type = '1' AND ev_class <> refobjid),
        above AS (SELECT * FROM uses WHERE source = ANY (%(tables)s::oid[])
                  UNION SELECT uses.* FROM uses JOIN above ON uses.source = above.reader)
    SELECT source, (SELECT relname::text FROM pg_class WHERE oid = source),
        c.oid, nspname || '.' || relname, relowner, pg_get_viewdef(c.oid),
        ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 ORDER BY attnum),
        relkind = 'm',
        EXISTS (SELECT FROM pg_options_to_table(reloptions)
                WHERE CASE option_name WHEN 'security_invoker' THEN option_value::boolean END)
    FROM above JOIN pg_class c ON c.oid = reader JOIN pg_namespace n ON n.oid = relnamespace
    WHERE relpersistence <> 't'"""
_ANY_COLUMN = "*"


@dataclass
class View:
    name: str
    owner: int
    definition: str
    columns: list[str]
    is_materialized: bool
    runs_as_invoker: bool
    sources: dict[int, str] = field(default_factory=dict)
    """The names of the tables and views that it reads, of those that lead to the table."""

    def made_from(self, names: Collection[str]) -> set[str]:
        """Returns its columns whose values may come from the sources' columns of these names."""
        if not names or self._query is None:
            return set(self.columns if names else ())
        reached, waiting = {_ANY_COLUMN, *names}, [_ANY_COLUMN, *names]
        while waiting:
            new = self._flows.get(waiting.pop(), set()) - reached
            reached |= new
            waiting += new
        outputs = zip(self.columns, self._query.selects, strict=True)
        return {column for column, output in outputs if output.alias_or_name in reached}

    @property
    def written(self) -> list[int]:
        """The sources that a write to it may change: not those that it reads only in a subquery."""
        start = self._query and self._query.args.get("from_")
        name = start.this.name if start and isinstance(start.this, exp.Table) else None
        return [source for source, own in self.sources.items() if name in (None, own)]

    @cached_property
    def _query(self) -> exp.Query | None:
        try:
            with quiet_sqlglot():
                query = sqlglot.parse_one(self.definition, read="postgres")
        except (sqlglot.errors.SqlglotError, RecursionError):
            return None
        if query.find(exp.XMLTable, exp.JSONTable):  # they name their columns in ways of their own
            return None
        return query if isinstance(query, exp.Query) and len(query.selects) == len(self.columns) else None

    @cached_property
    def _flows(self) -> Mapping[str, set[str]]:
        """For each name in the query, the names of what is computed from it. Scopes are ignored, which only adds."""
        flows = defaultdict(set)
        for name, value in _definitions(self._query) if self._query else ():
            for used in _names_in(value):
                flows[used].add(name)
        return flows


def views_over(session: "Session", tables: Collection[int], label: str) -> dict[int, View]:
    views: dict[int, View] = {}
    for source, source_name, oid, *facts in session.run(_VIEWS, label, {"tables": list(tables)}):
        if oid not in tables:
            views.setdefault(oid, View(*facts)).sources[source] = source_name
    return views


def _definitions(query: exp.Query) -> Iterator[tuple[str, exp.Expr]]:
    """Yields each name that a query gives, with what it stands for. Postgres has spelt out every `SELECT *`."""
    for node in query.walk():
        if isinstance(node, exp.Select):
            yield from ((output.alias_or_name, output) for output in node.selects)
        elif isinstance(node, exp.SetOperation):
            for first, other in zip(node.selects, node.expression.selects, strict=False):
                yield first.alias_or_name, other
            if len(node.selects) != len(node.expression.selects):  # one side is VALUES
                yield from ((first.alias_or_name, node) for first in node.selects)
        elif isinstance(node, exp.TableAlias) and node.columns and node.parent:
            # A list of names gives them by position, so each may stand for any column.
            is_renamed = isinstance(node.parent.this, exp.Identifier) or node.parent.find(exp.Join)
            yield from ((column.name, exp.Star() if is_renamed else node.parent) for column in node.columns)


def _names_in(value: exp.Expr) -> Iterator[str]:
    for node in value.walk():
        if isinstance(node, exp.Identifier):
            yield node.name
        elif isinstance(node, exp.Star) and not isinstance(node.parent, exp.Count):  # a whole row
            yield _ANY_COLUMN
