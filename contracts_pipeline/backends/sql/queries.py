"""The query builder, which writes each measure as a whole query for any dialect.

No query needs state in a session, and each gives only numbers and groups, samples aside. A tree belongs to one query,
so build `Keys` anew for each.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from sqlglot import exp

from contracts_pipeline.backends.sql.columns import value_of
from contracts_pipeline.backends.sql.dialect import Dialect
from contracts_pipeline.backends.sql.digests import digest_of
from contracts_pipeline.backends.sql.groups import group_columns
from contracts_pipeline.backends.sql.literals import cast
from contracts_pipeline.backends.sql.predicates import Predicates
from contracts_pipeline.backends.sql.source import SPARE, Keys, Source
from contracts_pipeline.backends.sql.trees import (
    all_of,
    column,
    count_rows,
    is_null,
    named,
    number,
    numbered,
    or_zero,
    select,
    when,
)
from contracts_pipeline.checks import measures as m
from contracts_pipeline.contract.columns import ColumnPath
from contracts_pipeline.contract.keys import Key
from contracts_pipeline.contract.rules.errors import TABLE
from contracts_pipeline.contract.types import DataType


@dataclass(frozen=True)
class QueryBuilder:
    """Any method may raise RuleError. A query with `by` gives a row for each group, with its cells last."""

    source: Source
    predicates: Predicates

    @property
    def dialect(self) -> Dialect:
        return self.source.dialect

    def aggregate(self, measure: m.Aggregate) -> exp.Expr:
        """Returns the measure as one column of `scan`."""
        if isinstance(measure, m.Count):
            return self.dialect.count_if(self.predicates.condition(measure.where)) if measure.where else count_rows()
        if isinstance(measure, m.Digest):
            return digest_of(measure, self.source.layout, self.dialect)
        stored, value = self.source.layout.found[measure.column].type, value_of(measure.column, self.source.layout)
        if stored.kind == "null":
            return exp.Max(this=cast(exp.Null(), DataType("bigint")))
        if isinstance(measure, m.Newest):
            value = when(self.predicates.condition(m.Inside(measure.column, measure.limits)), value)
        end = exp.Min(this=value) if isinstance(measure, m.Extreme) and not measure.greatest else exp.Max(this=value)
        return self.dialect.microseconds(end, stored) if stored.family in ("date", "timestamp") else end

    def scan(self, aggregates: Mapping[m.Aggregate, exp.Expr], by: m.GroupKey | None = None) -> exp.Select:
        """Returns the one query that computes all the aggregates, in their order."""
        paths = {path for measure in aggregates for path in m.columns_of(measure)}
        return self._scan(list(aggregates.values()), paths, by)

    def read_test(self, measures: Iterable[m.Aggregate]) -> exp.Select:
        """Returns a query that fails only if the measures' columns cannot be read."""
        tops = {path.top for measure in measures for path in m.columns_of(measure)}
        nulls = [self.dialect.count_if(is_null(column(name))) for name in sorted(map(str, tops))]
        return self._scan([count_rows(), *nulls], tops, None)

    def duplicates(self, keys: Keys) -> exp.Select:
        # Not COUNT(*), on which Sail fails where a table's statistics show that all keys are equal.
        groups = select([named(exp.Sum(this=number(1)), "rows")], keys.rows).group_by(*keys.columns(), copy=False)
        beyond_first = exp.Sum(this=exp.Sub(this=column("rows"), expression=number(1)))
        return select([or_zero(beyond_first)], groups, "grouped")

    def duplicates_by_group(self, keys: Keys, by: m.GroupKey) -> exp.Select:
        """Returns the query for each group's duplicates, as `Grouped` defines them."""
        groups = list(map(column, group_columns(by)))
        pairs = select([*keys.columns(), *groups, named(exp.Sum(this=number(1)), "rows")], keys.rows)
        pairs.group_by(*keys.columns(), *(group.copy() for group in groups), copy=False)
        spread = named(exp.Window(this=exp.Sum(this=number(1)), partition_by=keys.columns()), "groups")
        is_spread = exp.GT(this=column("groups"), expression=number(1))
        first = exp.If(this=is_spread, true=number(0), false=number(1))
        failing = exp.Sum(this=exp.Sub(this=column("rows"), expression=first))
        return _grouped(select([failing], select([exp.Star(), spread], pairs, "pairs"), "spread"), by)

    def keys_with_their_repeats(self, key: Key, by: m.GroupKey | None = None) -> Keys:
        """Returns the source's keys, with the rows elsewhere in the table that have one of them too."""
        source = self.source
        if source.where is None or source.where.column in key:
            return source.keys(key, by=by)
        return self._semi_join(source.whole.keys(key, by=by), source.keys(key))

    def _semi_join(self, own: Keys, other: Keys) -> Keys:
        rows = select([exp.Column(this=exp.Star(), table=exp.to_identifier("child"))], own.rows, "child")
        rows.append("joins", key_join("SEMI", own, other, self.dialect))
        return Keys(rows, own.types)

    def orphans(self, own: Keys, parents: Sequence[Keys], by: m.GroupKey | None = None) -> exp.Select:
        return _grouped(self.unmatched([count_rows()], own, parents), by)

    def shared_keys(self, own: Keys, other: Keys) -> exp.Select:
        """Returns the query for the number of different keys that both sides have."""
        return select([count_rows()], self.matched(own.columns("child"), own, other), "matched")

    def rule(self, query: m.Query) -> exp.Select:
        """Returns a query rule, cut to two rows, which is enough to tell that it gives more than one."""
        body = exp.Subquery(this=self.predicates.rule(query.sql), alias=exp.TableAlias(this=exp.to_identifier("r")))
        result = exp.Select(expressions=[exp.Star()]).from_(body, copy=False).limit(2, copy=False)
        materialized = False if self.dialect.materializes_ctes else None
        return result.with_(TABLE, self.source.rows(query.sql.columns), materialized=materialized, copy=False)

    def samples(
        self, measure: m.Measure, shown: Sequence[ColumnPath], most: int, parents: Sequence[Keys] = ()
    ) -> exp.Select:
        """Returns the query for some of the rows that a measure counts."""
        found = self.source.layout.found
        cells = numbered(self.dialect.sample_value(column(str(path)), found[path].type) for path in shown)
        if isinstance(measure, m.Duplicates) and self.source.where:
            every = self.keys_with_their_repeats(measure.key)
            repeated = select(every.columns(), every.rows).group_by(*every.columns(), copy=False)
            repeated.having(exp.GT(this=exp.Sum(this=number(1)), expression=number(1)), copy=False)
            own = self._semi_join(self.source.keys(measure.key, shown), Keys(repeated, every.types))
            rows = select(cells, own.rows)
        elif isinstance(measure, m.Duplicates):
            keys = self.source.keys(measure.key, shown)
            order = exp.Order(expressions=[exp.Ordered(this=keys.columns()[0], nulls_first=True)])  # Spark needs one
            place = exp.Window(this=exp.RowNumber(), partition_by=keys.columns(), order=order)
            rows = select(cells, select([exp.Star(), named(place, "__place")], keys.rows))
            rows.where(exp.GT(this=column("__place"), expression=number(1)), copy=False)
        elif isinstance(measure, m.Orphans):
            rows = self.unmatched(cells, self.source.keys(measure.reference.columns, shown), parents)
        elif isinstance(measure, m.Count) and measure.where:
            rows = select(cells, self.source.rows({*shown, *m.columns_of(measure)}))
            rows.where(self.predicates.condition(measure.where), copy=False)
        else:
            raise TypeError(f"a {type(measure).__name__} counts no failing rows")
        return rows.limit(most, copy=False)

    def unmatched(self, values: Iterable[exp.Expr], own: Keys, others: Sequence[Keys]) -> exp.Select:
        """Selects the values from the rows of `own`, named `child`, whose key none of the others has."""
        rows = select(values, own.rows, "child")
        for place, other in enumerate(others):
            rows.append("joins", key_join("ANTI", own, other, self.dialect, f"parent{place}"))
        return rows

    def matched(self, values: Iterable[exp.Expr], own: Keys, other: Keys) -> exp.Select:
        """Selects the different values from the pairs of `child` and `parent` rows that have the same key."""
        # DuckDB holds the right side of a join in memory, and the other table may be far larger than this one.
        join = exp.Join(this=own.rows.subquery("child", copy=False), on=same_key(own, other, self.dialect))
        return select(values, other.rows, "parent").distinct(copy=False).join(join, copy=False)

    def _scan(self, values: list[exp.Expr], paths: set[ColumnPath], by: m.GroupKey | None) -> exp.Select:
        rows = self.source.rows(paths, by)
        if not paths and _has_spare(rows):  # an optimizer drops a column that nothing uses
            values = [*values, self.dialect.count_if(is_null(column(SPARE)))]
        return _grouped(select(numbered(values), rows), by)


def key_join(kind: str, own: Keys, other: Keys, dialect: Dialect, alias: str = "parent") -> exp.Join:
    """Returns a SEMI or ANTI join to `other`, for a query that reads `own` under the name `child`."""
    on = same_key(own, other, dialect, alias)
    return exp.Join(this=other.rows.subquery(alias, copy=False), side="LEFT", kind=kind, on=on)


def same_key(own: Keys, other: Keys, dialect: Dialect, alias: str = "parent") -> exp.Expr:
    """Returns whether the row of `own`, named `child`, has the key of the row of `other`, named `alias`."""
    ours = map(dialect.joinable, own.columns("child"), own.types, other.types)
    theirs = map(dialect.joinable, other.columns(alias), other.types, own.types)
    return all_of([exp.EQ(this=left, expression=right) for left, right in zip(ours, theirs, strict=True)])


def _has_spare(rows: exp.Select) -> bool:
    return any(alias.alias == SPARE for alias in rows.find_all(exp.Alias))


def _grouped(query: exp.Select, by: m.GroupKey | None) -> exp.Select:
    names = group_columns(by)
    return query.select(*map(column, names), copy=False).group_by(*map(column, names), copy=False) if by else query
