"""The engine for tables on a cluster: Spark, or a Databricks SQL warehouse."""

from collections.abc import Callable, Collection, Mapping, Sequence, Set
from typing import ClassVar

from sqlglot import exp

from contracts_pipeline.backends.engine import Parent, QueryFailed, QueryTimedOut
from contracts_pipeline.backends.spark.cluster import StatementFailed
from contracts_pipeline.backends.spark.dialect import SparkDialect
from contracts_pipeline.backends.spark.errors import TIMED_OUT, is_absent, is_unreadable
from contracts_pipeline.backends.spark.incremental.subset import RemoteSubset
from contracts_pipeline.backends.spark.sent_keys import PARAMETER, LocalKeys
from contracts_pipeline.backends.spark.stored_columns import over_stored_columns, relation_of
from contracts_pipeline.backends.spark.tables import RemoteTable, SparkFrame, as_source_error
from contracts_pipeline.backends.sql.engine import Numbers, Rows, SqlEngine, matches_a_pattern, parent_tables
from contracts_pipeline.backends.sql.queries import key_join
from contracts_pipeline.backends.sql.source import Keys, Relation, is_all_null
from contracts_pipeline.backends.table import FILE_NUMBER, DataFiles, Table
from contracts_pipeline.checks import measures as m
from contracts_pipeline.checks.context import CheckContext
from contracts_pipeline.contract.columns import ColumnPath
from contracts_pipeline.contract.errors import SourceError
from contracts_pipeline.contract.keys import ForeignKey, Key, key_name
from contracts_pipeline.contract.rules.errors import shallow

_BY_FILE = m.ByHiddenColumn(FILE_NUMBER)


class SparkEngine(SqlEngine):
    # The scan runs first, and has shown by then that the table can be read.
    _check_errors: ClassVar[tuple[type[Exception], ...]] = (*SqlEngine._check_errors, SourceError)

    def __init__(
        self,
        table: RemoteTable,
        context: CheckContext,
        parents: Mapping[ForeignKey, Parent | m.Unmeasured],
        progress: Callable[[str], None],
        taken: Mapping[Key, Parent | m.Unmeasured] | None = None,
    ) -> None:
        self._table = table
        self._verified: set[str] = set()  # the subsets that have given all their rows, as SQL
        self._dialect = SparkDialect(context.zone)
        super().__init__(table, context, parents, progress, taken, self._dialect)

    def condition(self, predicate: m.Predicate, renamed: Mapping[str, str] | None = None) -> str:
        """Returns SQL for a frame's `where`, over the table's own columns or their `renamed` ones. Raises RuleError."""
        tree, paths = self._queries.predicates.condition(predicate), m.columns_of(m.Count(predicate))
        return self._dialect.sql(over_stored_columns(tree, paths, self._table, self._context.layout, renamed or {}))

    def over(self, part: Table) -> "SparkEngine":
        """Returns an engine for some of the table's files."""
        return self._over(part)

    def measure(self, measures: Collection[m.Measure], by: m.GroupKey | None = None) -> Numbers:
        """Raises SourceError if a subset's statement finds other rows than were listed, as wrong statistics make it."""
        table = self._source.table
        if not isinstance(table, RemoteSubset) or by != _BY_FILE:
            return super().measure(measures, by)
        numbers = super().measure(dict.fromkeys([*measures, m.ALL_ROWS]), by)
        if numbers[m.ALL_ROWS] != table.listed_rows:
            raise SourceError(f"{table.label}: its files cannot be read apart")
        self._verified.add(table.relation)
        return {measure: numbers[measure] for measure in measures}

    def added_duplicates(
        self, key: Key, files: DataFiles, new: Set[str], old: Set[str], reading: Callable[[Collection[str]], None]
    ) -> int | m.Unmeasured:
        """Joins the new keys to the old ones, which spares the shuffle of all keys."""
        self._progress(f"looking for duplicates of {key_name(key)}")
        if is_all_null(key, self._context.layout):
            return 0
        reading(new | old)
        added = self.over(self._trusted(files.subset(sorted(new))))
        stored = [Parent(self._trusted(files.subset(sorted(old))), self._context.layout, key)] if old else []
        try:
            return added._count_duplicates(key) + sum(added._count_shared_keys(key, each) for each in stored)
        except self._check_errors as error:
            return m.Unmeasured(str(error))

    def _trusted(self, subset: Table) -> Table:
        """Returns a subset for a query whose result would not show that rows were skipped."""
        assert isinstance(subset, RemoteSubset)
        return subset if subset.relation in self._verified else subset.without_times()

    def _relation(self, table: Table, columns: Sequence[str]) -> Relation:
        return relation_of(table, columns)

    def _shown_as(self, table: Table, contract: str) -> exp.Expr | None:
        if isinstance(table, RemoteTable) and not isinstance(table, SparkFrame):
            return exp.Table(this=exp.Var(this=table.shown_as))
        return None

    def _run(self, query: exp.Select, *, runs_a_rule: bool = False, keys: str | None = None) -> Rows:
        """`keys` is a batch of `LocalKeys`."""
        try:
            return self._send(query, keys)
        except StatementFailed as failure:
            if failure.error_class != TIMED_OUT:
                raise
            limit = "" if "statement_timeout" in str(failure) else "; the limit is engine.statement_timeout"
            raise QueryTimedOut(f"{failure}{limit}") from None

    def _send(self, query: exp.Select, keys: str | None = None) -> Rows:
        with shallow():
            statement = self._dialect.sql(query)
        result = self._table.cluster.run(statement, None if keys is None else {PARAMETER: keys})
        return list(zip(*(values.to_pylist() for values in result.columns), strict=True))

    def _scan(self, measures: Sequence[m.Aggregate], by: m.GroupKey | None) -> Numbers:
        with as_source_error(self._table.label):
            return super()._scan(measures, by)

    def _raise_if_unreadable(self, failure: QueryFailed, measures: Sequence[m.Aggregate]) -> None:
        if isinstance(failure, StatementFailed) and (is_unreadable(failure) or is_absent(failure)):
            raise failure
        if isinstance(failure, QueryTimedOut) and not any(m.runs_a_rule(x) or matches_a_pattern(x) for x in measures):
            raise SourceError(f"{self._table.label}: {failure}") from None
        # Every part would fail with a table that cannot be read, and not every cluster says that this is why.
        self._send(self._queries.read_test(measures))

    # A parent may be a table of this process. Its keys then go to the cluster in batches, and no key is in two.

    def _count_shared_keys(self, key: Key, other: Parent) -> int:
        if not (local := _local_keys(other)):
            return super()._count_shared_keys(key, other)
        query = self._queries.shared_keys(own := self._source.keys(key), local.on_cluster())
        return sum(self._run(query.copy(), keys=batch)[0][0] for batch in local.batches_to_count(own.types))

    def _orphan_counts(self, key: Key, parent: Parent, by: m.GroupKey | None) -> Rows:
        own, local = self._source.keys(key, by=by), _local_keys(parent)
        query = self._queries.orphans(own, self._remote_keys(parent), by)
        try:
            return self._less_local_keys(query, own, local) if local else self._run(query)
        except StatementFailed as failure:
            if is_absent(failure) and isinstance(parent.table, SparkFrame):
                raise SourceError("the parent is a frame of a Spark session that cannot see the child") from None
            raise

    def _less_local_keys(self, orphans: exp.Select, own: Keys, local: LocalKeys) -> Rows:
        """Counts the orphans that the first batch leaves, and subtracts those that each further batch has."""

        def counts(join: str, batch: str) -> dict[tuple[object, ...], int]:
            query = orphans.copy()
            query.append("joins", key_join(join, own, local.on_cluster(), self._dialect, "sent"))
            return {tuple(group): count for count, *group in self._run(query, keys=batch)}

        first, *further = local.batches_to_count(own.types)
        left = counts("ANTI", first)
        for batch in further:
            if not any(left.values()):
                break
            for group, count in counts("SEMI", batch).items():
                left[group] = left.get(group, 0) - count
        if any(count < 0 for count in left.values()):
            raise SourceError(f"{self._table.label}: it changed while it was being checked")
        return [(count, *group) for group, count in left.items()]

    def _sample_rows(self, measure: m.Measure, shown: Sequence[ColumnPath], most: int, parent: Parent | None) -> Rows:
        if parent is None or not (local := _local_keys(parent)):
            return super()._sample_rows(measure, shown, most, parent)
        first, *further = local.batches()
        query = self._queries.samples(measure, shown, most, [*self._remote_keys(parent), local.on_cluster()])
        return [] if further else self._run(query, keys=first)

    def _remote_keys(self, parent: Parent) -> list[Keys]:
        return [self._source.keys_of(part) for part in parent_tables(parent) if isinstance(part.table, RemoteTable)]


def _local_keys(parent: Parent) -> LocalKeys | None:
    """Returns those of the parent's keys that are not on the cluster."""
    local = [part for part in parent_tables(parent) if not isinstance(part.table, RemoteTable)]
    if len(local) > 1:
        raise SourceError("the parent is in several tables that are not on the cluster")
    return LocalKeys.of(local[0].table, local[0].layout, local[0].key) if local else None
