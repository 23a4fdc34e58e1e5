"""Writes the query by which a person can look at the rows that a measure counts. It is printed, never run."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from sqlglot import exp

from contracts_pipeline.backends.engine import Parent
from contracts_pipeline.backends.sql.columns import value_of, without_nan
from contracts_pipeline.backends.sql.dialect import Dialect
from contracts_pipeline.backends.sql.predicates import Predicates
from contracts_pipeline.backends.sql.trees import all_of, column, is_null, named, negated, number
from contracts_pipeline.checks import measures as m
from contracts_pipeline.checks.context import CheckContext, Layout
from contracts_pipeline.contract.columns import ColumnPath
from contracts_pipeline.contract.keys import Key

Read = Callable[[str, str | None], exp.Expr]
"""Returns the value of a stored column, by its name and its table's alias."""


@dataclass(frozen=True)
class FailingRows:
    """Unlike the engine's own queries, these select whole rows under their stored names."""

    context: CheckContext
    dialect: Dialect
    table: Callable[[], exp.Expr]
    """Returns what follows FROM."""
    within: m.Predicate | None
    read: Read

    def counted(self, predicate: m.Predicate) -> exp.Select | None:
        """Returns None for the rows with a cell that did not parse, which only our own reader can find."""
        if any(isinstance(leaf, m.Unparsed) for leaf in m.leaves(predicate)):
            return None
        return self._select(self.table(), self._condition(predicate))

    def duplicates(self, key: Key) -> exp.Select:
        """Selects every row of a repeated key but one or, in a partition, all of them."""
        parts = self._parts(key, self.context.layout, self.read)
        order = exp.Order(expressions=[exp.Ordered(this=parts[0].copy(), nulls_first=True)])  # Spark needs one
        window = exp.Window(this=exp.RowNumber(), order=order)
        if self.within:
            window = exp.Window(this=exp.Count(this=exp.Star()))
        window.set("partition_by", parts)
        whole = all_of([negated(is_null(part.copy())) for part in parts])
        rows = exp.select(exp.Star(), named(window, "_occurrence")).from_(self.table()).where(whole)
        return self._select(rows.subquery("keyed"), exp.GT(this=column("_occurrence"), expression=number(1)))

    def orphans(self, key: Key, parent: Parent, theirs: exp.Expr, read: Read) -> exp.Select:
        own = self._parts(key, self.context.layout, self.read, "child")
        other = self._parts(parent.key, parent.layout, read, "parent")
        same = all_of([exp.EQ(this=left.copy(), expression=right) for left, right in zip(own, other, strict=True)])
        matches = exp.select(number(1)).from_(exp.alias_(theirs, "parent", table=True)).where(same)
        unmatched = [*(negated(is_null(part)) for part in own), exp.Not(this=exp.Exists(this=matches))]
        return self._select(exp.alias_(self.table(), "child", table=True), *unmatched)

    def _select(self, rows: exp.Expr, *conditions: exp.Expr) -> exp.Select:
        every = [*conditions, *([self._condition(self.within)] if self.within else [])]
        where = exp.Where(this=all_of(every).unnest())
        for doubled in [each for each in where.find_all(exp.Paren) if isinstance(each.this, exp.Paren)]:
            doubled.replace(doubled.this)
        return exp.Select(expressions=[exp.Star()], from_=exp.From(this=rows), where=where)

    def _condition(self, predicate: m.Predicate) -> exp.Expr:
        layout = replace(self.context.layout, unparsed={})
        tree = Predicates(replace(self.context, layout=layout), self.dialect).condition(predicate)
        return over_stored(tree, m.columns_of(m.Count(predicate)), layout, self.read)

    def _parts(self, key: Key, layout: Layout, read: Read, table: str | None = None) -> list[exp.Expr]:
        return [over_stored(value_of(path, layout), [path], layout, read, table) for path in key]


def over_stored(
    tree: exp.Expr, paths: Iterable[ColumnPath], layout: Layout, read: Read, table: str | None = None
) -> exp.Expr:
    """Returns a tree over declared names as one over the stored columns."""
    stored = {str(path.top): layout.found[path.top] for path in paths}
    holder = exp.Paren(this=tree)
    for declared in [found for found in holder.find_all(exp.Column) if found.name in stored]:
        held = stored[declared.name]
        declared.replace(without_nan(read(held.name or "", table), held.type))
    result: exp.Expr = holder.this
    return result
