"""Runs measures in the database."""

from collections.abc import Callable, Mapping, Sequence

from sqlglot import exp

from contracts_pipeline.backends.engine import Parent, QueryFailed, QueryTimedOut
from contracts_pipeline.backends.postgres.dialect import PostgresDialect, printed
from contracts_pipeline.backends.postgres.errors import TimedOut
from contracts_pipeline.backends.postgres.pushdown import Pushdown
from contracts_pipeline.backends.postgres.table import PostgresTable, name_of
from contracts_pipeline.backends.sql.engine import Numbers, Rows, SqlEngine
from contracts_pipeline.backends.sql.failing_rows import over_stored
from contracts_pipeline.backends.sql.source import Relation
from contracts_pipeline.backends.sql.trees import column, count_rows, named, select
from contracts_pipeline.backends.table import Table
from contracts_pipeline.checks import measures as m
from contracts_pipeline.checks.context import CheckContext
from contracts_pipeline.contract.errors import SourceError
from contracts_pipeline.contract.keys import ForeignKey, Key

_MOST_AGGREGATES = 1500  # a query has at most 1,664 columns


class InDatabase(SqlEngine):
    """Computes only the measures that `pushdown` allows. It raises NotComputed where the server still cannot."""

    def __init__(
        self,
        table: PostgresTable,
        context: CheckContext,
        parents: Mapping[ForeignKey, Parent | m.Unmeasured],
        progress: Callable[[str], None],
    ) -> None:
        super().__init__(table, context, parents, progress, None, PostgresDialect(context.zone))
        self.table = table
        self.pushdown = Pushdown(table, self._queries.predicates, parents)

    def first_rows(self, predicate: m.Predicate, most: int) -> Table:
        """Returns a table of some of the rows that the predicate picks."""
        where, layout = self._source.where, self._context.layout
        predicate = m.AllOf((predicate, where.rows)) if where else predicate
        condition = self._queries.predicates.condition(predicate)
        return self.table.narrowed(
            over_stored(condition, m.columns_of(m.Count(predicate)), layout, self.table.value), most
        )

    def _relation(self, table: Table, columns: Sequence[str]) -> Relation:
        assert isinstance(table, PostgresTable)
        table.refuse_withheld(columns)
        rows = table.select(named(table.value(name), name) for name in columns)
        return Relation(rows.subquery("stored", copy=False), list(map(column, columns)))

    def _run(self, query: exp.Select, *, runs_a_rule: bool = False) -> Rows:
        try:
            return self.table.session.run(printed(query), self.table.label)
        except TimedOut as error:
            raise QueryTimedOut(str(error)) from None

    def _raise_if_unreadable(self, failure: QueryFailed, measures: Sequence[m.Aggregate]) -> None:
        raise SourceError(str(failure))  # each part of the scan would load the server for as long again

    def _scan(self, measures: Sequence[m.Aggregate], by: m.GroupKey | None) -> Numbers:
        numbers: Numbers = {}
        for start in range(0, len(measures), _MOST_AGGREGATES):
            numbers |= super()._scan(measures[start : start + _MOST_AGGREGATES], by)
        return numbers

    def _count_duplicates(self, key: Key) -> int:
        if len(key) > 1:
            return super()._count_duplicates(key)
        # A sort of bare values takes a third less than grouping them.
        keys = self._source.keys(key)
        different = exp.Count(this=exp.Distinct(expressions=keys.columns()))
        return int(self._run(select([exp.Sub(this=count_rows(), expression=different)], keys.rows))[0][0])

    def _shown_as(self, table: Table, contract: str) -> exp.Expr | None:
        return name_of(table.relation) if isinstance(table, PostgresTable) else None

    def _shown_column(self, table: Table, name: str, alias: str | None) -> exp.Expr:
        assert isinstance(table, PostgresTable)
        return table.value(name, alias)
