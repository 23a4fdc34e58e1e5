"""The engine of every SQL backend: which queries answer a set of measures, and what happens when one fails."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from decimal import Decimal
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Self

from sqlglot import exp

from contracts_pipeline.backends.engine import Parent, QueryFailed, QueryTimedOut, Totals
from contracts_pipeline.backends.sql.definitions import definition_of
from contracts_pipeline.backends.sql.dialect import Dialect
from contracts_pipeline.backends.sql.failing_rows import FailingRows
from contracts_pipeline.backends.sql.groups import group_columns, group_of, merged, nested, without_inner_groups
from contracts_pipeline.backends.sql.predicates import Predicates
from contracts_pipeline.backends.sql.queries import QueryBuilder
from contracts_pipeline.backends.sql.source import Keys, Relation, RowFilter, Source, is_all_null, plain_relation
from contracts_pipeline.backends.sql.summaries import Summarizer
from contracts_pipeline.backends.sql.totals import TotalsQuery
from contracts_pipeline.backends.sql.trees import column
from contracts_pipeline.backends.table import Table
from contracts_pipeline.checks import measures as m
from contracts_pipeline.checks.context import CheckContext
from contracts_pipeline.contract.columns import ColumnPath
from contracts_pipeline.contract.errors import SourceError
from contracts_pipeline.contract.keys import ForeignKey, Key, key_name
from contracts_pipeline.contract.rules.errors import RuleError, shallow

if TYPE_CHECKING:
    from contracts_pipeline.contract.rules.totals import TotalsSql

Rows = Sequence[Sequence[Any]]
Numbers = dict[m.Measure, Any]


class SqlEngine(ABC):
    """Implements `Engine`. A backend supplies a dialect, `_relation` and `_run`."""

    _check_errors: ClassVar[tuple[type[Exception], ...]] = (QueryFailed, RuleError)
    """What a key or a query rule may raise at the cost of its own result only."""

    def __init__(
        self,
        table: Table,
        context: CheckContext,
        parents: Mapping[ForeignKey, Parent | m.Unmeasured],
        progress: Callable[[str], None],
        taken: Mapping[Key, Parent | m.Unmeasured] | None,
        dialect: Dialect,
    ) -> None:
        """`taken` has, by key, the rows that are stored already: a key that is among them is a duplicate too."""
        self._context = context
        self._parents = parents
        self._progress = progress
        self._taken = taken or {}
        source = Source(table, context.layout, dialect, self._relation)
        self._queries = QueryBuilder(source, Predicates(context, dialect))

    @abstractmethod
    def _relation(self, table: Table, columns: Sequence[str]) -> Relation:
        """Returns how the next query reads these stored columns of this table or of a parent."""

    @abstractmethod
    def _run(self, query: exp.Select, *, runs_a_rule: bool = False) -> Rows:
        """Returns the query's rows. Raises QueryFailed, or SourceError where the fault lies with a table."""

    def _raise_if_unreadable(self, failure: QueryFailed, measures: Sequence[m.Aggregate]) -> None:  # noqa: B027
        """Runs before a failed scan is split, for a backend whose `_run` cannot tell that the table is at fault."""

    def close(self) -> None:  # noqa: B027 - a backend may hold nothing
        """Releases the connection."""

    @property
    def _source(self) -> Source:
        return self._queries.source

    def within(self, rows: m.Inside | m.Among) -> Self:
        whole = self._source.whole.table
        where = RowFilter(whole, rows, self._queries.predicates.condition(rows))
        return self._over(whole.pruned(rows, self._context.layout, self._context.zone), where)

    def _over(self, table: Table, where: RowFilter | None = None) -> Self:
        """Returns an engine for some of the rows. It shares this one's connection."""
        other = copy(self)
        other._queries = replace(self._queries, source=replace(self._source, table=table, where=where))
        return other

    def file_count(self) -> int | None:
        return self._source.table.file_count()

    def measure(self, measures: Collection[m.Measure], by: m.GroupKey | None = None) -> Numbers:
        numbers: Numbers = {}
        grouped = [measure for measure in measures if isinstance(measure, m.Grouped)]
        for inner in dict.fromkeys(measure.by for measure in grouped):
            own = [measure for measure in grouped if measure.by == inner]
            # The other aggregates share the scan, and their groups are merged again.
            plain = [measure for measure in measures if isinstance(measure, m.Aggregate) and measure not in numbers]
            if isinstance(inner, m.BySlot):  # thousands of groups would cost them more than a scan of their own
                plain = []
            asked = dict.fromkeys([*(measure.measure for measure in own), *plain])
            found = self._measure(asked, m.ByBoth(by, inner) if by else inner)
            numbers |= {each: nested(found[each.measure]) if by else found[each.measure] for each in own}
            numbers |= {each: without_inner_groups(each, found[each], has_outer=bool(by)) for each in plain}
            numbers |= {each.measure: 0 for each in own if not by and numbers[each] == {}}
        summarized = [measure for measure in measures if isinstance(measure, m.Summarized)]
        for slots in dict.fromkeys(measure.by for measure in summarized):
            numbers |= self._summarize([measure for measure in summarized if measure.by == slots], by)
        if rest := [measure for measure in measures if measure not in numbers]:
            numbers |= self._measure(rest, by)
        return {measure: numbers[measure] for measure in measures}

    def _summarize(self, measures: Sequence[m.Summarized], by: m.GroupKey | None) -> Numbers:
        """Summarizes all columns together. If that fails each is tried alone, so that it costs only its own result."""
        self._progress("summarizing columns")
        try:
            return Summarizer(self._queries, measures, by).measure(self._run)
        except self._check_errors as error:
            if len(measures) == 1 or isinstance(error, QueryTimedOut):
                return dict.fromkeys(measures, m.Unmeasured(str(error)))
        return {measure: self._summarize([measure], by)[measure] for measure in measures}

    def _measure(self, measures: Collection[m.Measure], by: m.GroupKey | None) -> Numbers:
        """Computes measures of which none is Grouped."""
        numbers: Numbers = {}
        if aggregates := [measure for measure in measures if isinstance(measure, m.Aggregate)]:
            self._progress("scanning rows")
            numbers = self._scan(aggregates, by)
        for measure in measures:
            if not isinstance(measure, m.Aggregate | m.Grouped | m.Summarized):
                try:
                    numbers[measure] = self._measure_alone(measure, by)
                except self._check_errors as error:
                    numbers[measure] = m.Unmeasured(str(error))
        return numbers

    def totals(self, sql: "TotalsSql", most: int) -> Totals | m.Unmeasured:
        self._progress(f"adding up {self._context.contract.name}")
        try:
            query = TotalsQuery(self._queries, sql)
            if (probe := query.probe(most)) and len(rows := self._run(probe, runs_a_rule=True)) == most:
                return query.read(rows)
            return query.read(self._run(query.select(most), runs_a_rule=True))
        except self._check_errors as error:
            return m.Unmeasured(str(error))

    def samples(self, measure: m.Measure, shown: Sequence[ColumnPath], most: int) -> list[dict[str, str | None]]:
        parent = self._parents[measure.reference] if isinstance(measure, m.Orphans) else None
        try:
            rows = self._sample_rows(measure, shown, most, parent if isinstance(parent, Parent) else None)
        except (QueryFailed, RuleError, SourceError):
            return []  # the verdict stands without them
        return [dict(zip(map(str, shown), map(self._source.dialect.sample_text, row), strict=True)) for row in rows]

    def failing_rows_sql(self, measure: m.Measure) -> str | None:
        source, name = self._source, self._context.contract.name
        if (own := self._shown_as(source.whole.table, name)) is None:
            return None
        within, read = source.where and source.where.rows, partial(self._shown_column, source.whole.table)
        rows, query = FailingRows(self._context, source.dialect, own.copy, within, read), None
        with suppress(RuleError), shallow():
            if isinstance(measure, m.Count) and measure.where:
                query = rows.counted(measure.where)
            elif isinstance(measure, m.Duplicates):
                query = rows.duplicates(measure.key)
            elif isinstance(measure, m.Orphans) and isinstance(parent := self._parents[measure.reference], Parent):
                theirs = self._shown_as(parent.table, measure.reference.parent)
                read = partial(self._shown_column, parent.table)
                query = rows.orphans(measure.reference.columns, parent, theirs, read) if theirs else None
            if query:
                return self._session_setup(measure) + source.dialect.sql(query)
        return None

    def _shown_as(self, table: Table, contract: str) -> exp.Expr | None:
        """Returns how a person's query names a table, or None if it cannot reach it."""
        return exp.table_(exp.to_identifier(contract, quoted=True))

    def _shown_column(self, table: Table, name: str, alias: str | None) -> exp.Expr:
        """Returns how a person's query reads a stored column."""
        return column(name, alias)

    def _session_setup(self, measure: m.Measure) -> str:
        """Returns the statements that a person's session needs before a measure's query means what it does here."""
        return ""

    def cache_key(self, measure: m.Measure) -> str | None:
        if isinstance(measure, m.Duplicates) and measure.key in self._taken:
            return None
        if isinstance(measure, m.Aggregate | m.Duplicates) and not m.runs_a_rule(measure):
            return definition_of(measure, self._source.layout, self._source.dialect)
        source = replace(self._source, relation=lambda _, columns: plain_relation("t", columns))
        queries, dialect = replace(self._queries, source=source), source.dialect
        by, measure = measure.by if isinstance(measure, m.Grouped) else None, m.ungrouped(measure)
        try:
            with shallow():
                if isinstance(measure, m.Aggregate) and by is None:
                    # The query around it follows from the columns, and would take three times as long to write.
                    tops = sorted({path.top for path in m.columns_of(measure)}, key=str)
                    stored = [(source.layout.found[top].name, source.layout.found[top].type) for top in tops]
                    value = dialect.sql(queries.aggregate(measure))
                    return f"{dialect.version} {dialect.zone.key} {value} {stored!r}"
                if isinstance(measure, m.Aggregate):
                    query = queries.scan({measure: queries.aggregate(measure)}, by)
                elif isinstance(measure, m.Summarized):
                    query = Summarizer(queries, [measure]).main_query()
                elif isinstance(measure, m.Query):
                    query = queries.rule(measure)
                elif isinstance(measure, m.Duplicates) and by and measure.key not in self._taken:
                    query = queries.duplicates_by_group(source.keys(measure.key, by=by), by)
                elif isinstance(measure, m.Orphans) and isinstance(parent := self._parents[measure.reference], Parent):
                    keys = source.keys(measure.reference.columns, by=by)
                    query = queries.orphans(keys, parent_keys(source, parent), by)
                else:
                    return None
                return f"{dialect.version} {dialect.zone.key} {dialect.sql(query)}"
        except RuleError:
            return None

    def _scan(self, measures: Sequence[m.Aggregate], by: m.GroupKey | None) -> Numbers:
        """Measures all in one query. If that fails its parts run apart, so that one bad rule costs one result."""
        try:
            return self._scan_together(measures, by)
        except (QueryFailed, RuleError) as failure:
            if isinstance(failure, QueryFailed):
                self._raise_if_unreadable(failure, measures)
            return self._scan_apart(measures, by, failure)

    def _scan_apart(self, measures: Sequence[m.Aggregate], by: m.GroupKey | None, failure: Exception) -> Numbers:
        if len(measures) == 1:
            return {measures[0]: m.Unmeasured(str(failure))}
        numbers: Numbers = {}
        for part in _split(measures, failure):
            try:
                numbers |= self._scan_together(part, by)
            except (QueryFailed, RuleError) as error:
                numbers |= self._scan_apart(part, by, error)
        return numbers

    def _scan_together(self, measures: Sequence[m.Aggregate], by: m.GroupKey | None) -> Numbers:
        numbers: Numbers = {}
        aggregates = {}
        for measure in measures:
            try:
                with shallow():
                    aggregates[measure] = self._queries.aggregate(measure)
            except RuleError as error:
                numbers[measure] = m.Unmeasured(str(error))
        if aggregates:
            rows = self._run(self._queries.scan(aggregates, by), runs_a_rule=any(map(m.runs_a_rule, aggregates)))
            numbers |= self._numbers(list(aggregates), rows, by)
        return numbers

    def _numbers(self, measures: Sequence[m.Measure], rows: Rows, by: m.GroupKey | None) -> Numbers:
        """Reads a result that has a column for each measure."""
        if by is None:
            return {measure: _number(measure, cell) for measure, cell in zip(measures, rows[0], strict=False)}
        groups = [group_of(by, self._context.layout, iter(row[-len(group_columns(by)) :])) for row in rows]
        return {
            measure: merged(measure, zip(groups, (_number(measure, row[place]) for row in rows), strict=True))
            for place, measure in enumerate(measures)
        }

    def _measure_alone(self, measure: m.Duplicates | m.Orphans | m.Query, by: m.GroupKey | None) -> Any:
        if isinstance(measure, m.Orphans):
            return self._measure_orphans(measure, by)
        if isinstance(measure, m.Duplicates):
            return self._measure_duplicates(measure, by)
        if by:
            return m.Unmeasured("it is about the whole table, and cannot be measured by group")
        self._progress("running a query rule")
        return _one_number(self._run(self._queries.rule(measure), runs_a_rule=True))

    def _measure_duplicates(self, measure: m.Duplicates, by: m.GroupKey | None) -> Any:
        key = measure.key
        self._progress(f"looking for duplicates of {key_name(key)}")
        stored = self._taken.get(key)
        if isinstance(stored, m.Unmeasured):
            return stored
        if is_all_null(key, self._context.layout):
            return {} if by else 0
        if by and stored:
            return m.Unmeasured("a batch's keys cannot be compared with stored ones by group")
        if by:
            return self._numbers([measure], self._duplicate_counts(key, by), by)[measure]
        return self._count_duplicates(key) + sum(self._count_shared_keys(key, part) for part in parent_tables(stored))

    def _measure_orphans(self, measure: m.Orphans, by: m.GroupKey | None) -> Any:
        key, parent = measure.reference.columns, self._parents[measure.reference]
        if isinstance(parent, m.Unmeasured):
            return parent
        self._progress(f"looking up {key_name(key)} in {measure.reference.parent}")
        if is_all_null(key, self._context.layout):
            return {} if by else 0
        try:
            return self._numbers([measure], self._orphan_counts(key, parent, by), by)[measure]
        except SourceError as error:  # a broken parent costs this check, not the child's whole report
            return m.Unmeasured(str(error))

    # A backend overrides these five for a shortcut, or for a parent that its queries cannot read.

    def _count_duplicates(self, key: Key) -> int:
        return int(self._run(self._queries.duplicates(self._source.keys(key)))[0][0])

    def _duplicate_counts(self, key: Key, by: m.GroupKey) -> Rows:
        return self._run(self._queries.duplicates_by_group(self._queries.keys_with_their_repeats(key, by), by))

    def _count_shared_keys(self, key: Key, other: Parent) -> int:
        return int(self._run(self._queries.shared_keys(self._source.keys(key), self._source.keys_of(other)))[0][0])

    def _orphan_counts(self, key: Key, parent: Parent, by: m.GroupKey | None) -> Rows:
        return self._run(self._queries.orphans(self._source.keys(key, by=by), parent_keys(self._source, parent), by))

    def _sample_rows(self, measure: m.Measure, shown: Sequence[ColumnPath], most: int, parent: Parent | None) -> Rows:
        query = self._queries.samples(measure, shown, most, parent_keys(self._source, parent))
        return self._run(query, runs_a_rule=m.runs_a_rule(measure))


def parent_tables(parent: Parent | None) -> list[Parent]:
    """Returns the tables that a parent's rows are in, without those that can hold no key."""
    if parent is None:
        return []
    return [*([] if is_all_null(parent.key, parent.layout) else [parent]), *parent_tables(parent.more)]


def parent_keys(source: Source, parent: Parent | None) -> list[Keys]:
    return [source.keys_of(part) for part in parent_tables(parent)]


def matches_a_pattern(measure: m.Measure) -> bool:
    return isinstance(measure, m.Count) and any(isinstance(leaf, m.Mismatch) for leaf in m.leaves(measure.where))


def _split(measures: Sequence[m.Aggregate], failure: Exception) -> list[Sequence[m.Aggregate]]:
    """Splits a failed scan. The likely causes go apart first, and then it halves, since each part reads the table."""
    rules = [measure for measure in measures if m.runs_a_rule(measure)]
    others = [measure for measure in measures if not m.runs_a_rule(measure)]
    patterns = [measure for measure in others if matches_a_pattern(measure)]
    plain = [measure for measure in others if not matches_a_pattern(measure)]
    # Halving would wait out the time limit at every step.
    rule_parts = [[rule] for rule in rules] if isinstance(failure, QueryTimedOut) else [rules]
    parts: list[Sequence[m.Aggregate]] = [part for part in (plain, patterns, *rule_parts) if part]
    half = len(measures) // 2
    return parts if len(parts) > 1 else [measures[:half], measures[half:]]


def _number(measure: m.Measure, cell: Any) -> Any:
    """Returns a sum of integers as an integer, where the engine gives it as a decimal."""
    return int(cell) if cell is not None and isinstance(measure, m.Digest | m.Duplicates) else cell


def _one_number(rows: Rows) -> Any:
    """Returns what a query rule gave, or Unmeasured."""
    if len(rows) != 1 or len(rows[0]) != 1:
        return m.Unmeasured(f"its query gave {'several values' if rows else 'no row'}, not one number")
    found = rows[0][0]
    return found if found is None or type(found) in (int, float, Decimal) else m.Unmeasured("it gave no number")
