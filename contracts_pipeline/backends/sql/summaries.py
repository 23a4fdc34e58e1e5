"""The queries that summarize columns for each slot of time.

One grouped scan has the counts and sums of all columns, the mix of those that list a few values, and that of one more
string. A second groups any other categories. Where a string's first rows look like ids or free text, the first scan
estimates its different values, and only the days that may have few enough are read again. None of these choices changes
an answer.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from itertools import islice, pairwise
from typing import Any

from sqlglot import exp

from contracts_pipeline.backends.sql.columns import value_of
from contracts_pipeline.backends.sql.groups import group_columns, group_of
from contracts_pipeline.backends.sql.literals import cast
from contracts_pipeline.backends.sql.queries import QueryBuilder
from contracts_pipeline.backends.sql.trees import (
    any_of,
    column,
    count_rows,
    function,
    is_null,
    named,
    negated,
    number,
    numbered,
    select,
    when,
)
from contracts_pipeline.checks import measures as m
from contracts_pipeline.checks.baselines.summaries import (
    MOST_CATEGORIES,
    UNLISTED,
    Summary,
    Sums,
    category_key,
    merged,
    slots_per_day,
    total,
)
from contracts_pipeline.contract.types import FLOATS, DataType

Rows = Sequence[Sequence[Any]]
Run = Callable[[exp.Select], Rows]
Place = tuple[Hashable, int]  # the outer group and the slot

_DOUBLE, _BIGINT = DataType("double"), DataType("bigint")
_LARGEST = "1e100"  # a number beyond it counts as infinite, so that no sum of squares overflows
_MOST_COUNTED = 12  # listed values; for more, a count of each costs more than a grouping
_FIRST_ROWS = 8192
_FEW_VALUES, _MOST_RESULTS = 10, 100_000
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SURELY_TOO_MANY = 3 * MOST_CATEGORIES  # by an engine's estimate, which is never off by nearly so much


@dataclass(frozen=True)
class Summarizer:
    """Computes measures that share their slots. `outer` groups the rows further, as by their file."""

    queries: QueryBuilder
    measures: Sequence[m.Summarized]
    outer: m.GroupKey | None = None

    def measure(self, run: Run) -> dict[m.Measure, Any]:
        sampled = self._different_values_at_first(run)
        # A column without values there, as one that was added later, may be anything.
        doubtful = {index for index, count in sampled.items() if not 0 < count <= MOST_CATEGORIES}
        few = sorted((count, index) for index, count in sampled.items() if 0 < count <= _FEW_VALUES)
        along = few[0][1] if few else None
        rows = run(self.totals(doubtful, along))
        if along is not None and len(rows) == _MOST_RESULTS:
            along, rows = None, run(self.totals(doubtful, None))
        found, crowded = self._read_totals(rows, doubtful, along)
        later = [i for i, each in enumerate(self.measures) if _is_grouped(each) and i != along and i not in doubtful]
        mixes = self._mixes(dict.fromkeys(later), run)
        days = {
            index: {day for group, slot in found[index] if (index, group, day := self._day(slot)) not in crowded}
            for index in doubtful
        }
        for span in _spans(set().union(*days.values())):
            asked = {index: inside for index, own in days.items() if (inside := {day for day in own if day in span})}
            mixes |= self._pruned(span)._mixes(asked, run)
        for index in (*later, *doubtful):
            for place, summary in found[index].items():
                mix = mixes.get((index, place), {})
                present = summary.present if index in doubtful else sum(mix.values())
                mix = {key: rows for key, rows in mix.items() if key}
                found[index][place] = Summary(summary.rows, present, None, mix, present - sum(mix.values()))
        return dict(zip(self.measures, map(self._by_group, found), strict=True))

    def main_query(self) -> exp.Select:
        """Returns the query that says most about a single measure."""
        return self.mixes({0: None}) if _is_grouped(self.measures[0]) else self.totals(set(), None)

    def totals(self, doubtful: Set[int], along: int | None) -> exp.Select:
        """Returns the query for the counts and sums. It groups by the string `along` too, up to `_MOST_RESULTS`."""
        read = {index: each for index, each in enumerate(self.measures) if index in doubtful or not _is_grouped(each)}
        paths = {measure.column for measure in read.values()}
        values, aggregates, groups, queries = [], [count_rows()], self._groups(), self.queries
        for index, measure in read.items():
            value = self._value(measure)
            if index in doubtful:
                aggregates.append(function("approx_count_distinct", value.copy()))
            aggregates.append(exp.Count(this=value.copy()))
            if measure.of == "numbers":
                values.append(named(self._finite(value, measure), f"__number{index}"))
                finite = column(f"__number{index}")
                # An engine computes equal aggregates once.
                aggregates += [exp.Count(this=finite if self._is_float(measure) else value.copy()), *_sums(finite)]
            elif measure.of == "mix" and index not in doubtful:
                aggregates += [queries.aggregate(m.Count(m.Among(measure.column, (v,)))) for v in measure.listed]
        if along is not None:
            paths.add(self.measures[along].column)
            values.append(named(self._value(self.measures[along]), "__along"))
            groups.append(column("__along"))
        rows = select([exp.Star(), *values], queries.source.rows(paths, self._by))
        query = select([*groups, *numbered(aggregates)], rows).group_by(*(each.copy() for each in groups), copy=False)
        return query if along is None else query.limit(_MOST_RESULTS, copy=False)

    def _read_totals(
        self, results: Rows, doubtful: Set[int], along: int | None
    ) -> tuple[list[dict[Place, Summary]], set[tuple[int, Hashable, int]]]:
        """Returns each measure's summaries, and the measures, groups and days that surely have too many values."""
        parts: list[dict[Place, list[Summary]]] = [defaultdict(list) for _ in self.measures]
        crowded = set()
        is_read = [index in doubtful or not _is_grouped(each) for index, each in enumerate(self.measures)]
        texts = (each.listed if self._is_text(each) else range(len(each.listed)) for each in self.measures)
        keys = [[category_key(str(text)) for text in own] for own in texts]
        for (group, slot), cells in self._placed(results):
            text, rows = None if along is None else next(cells), next(cells)
            for index, measure in enumerate(self.measures):
                if index in doubtful and next(cells) > _SURELY_TOO_MANY:
                    crowded.add((index, group, self._day(slot)))
                if is_read[index]:
                    summary = self._summary(measure, keys[index], rows, cells)
                elif index == along and text is not None:
                    summary = Summary(rows, rows, mix={category_key(text): rows})
                else:
                    summary = Summary(rows, 0)
                parts[index][group, slot].append(summary)
        return [{place: total(own) for place, own in each.items()} for each in parts], crowded

    def _summary(self, measure: m.Summarized, keys: Sequence[str], rows: int, cells: Iterator[Any]) -> Summary:
        """Reads a measure's cells of `totals`. `keys` are those of its listed values."""
        present = next(cells)
        if measure.of == "numbers":
            sums = Sums(*islice(cells, len(Sums._fields)))
            return Summary(rows, present, sums if sums.numbers else None)
        if not keys:
            return Summary(rows, present)
        mix = dict(zip(keys, cells, strict=False))
        mix[UNLISTED] = present - sum(mix.values())
        return Summary(rows, present, mix={key: count for key, count in mix.items() if count > 0})

    def _different_values_at_first(self, run: Run) -> dict[int, int]:
        """Estimates the different values in the table's first rows, for each string that lists none."""
        unlisted = {index: each for index, each in enumerate(self.measures) if each.of == "mix" and not each.listed}
        if not unlisted:
            return {}
        first = self.queries.source.rows({each.column for each in unlisted.values()}).limit(_FIRST_ROWS, copy=False)
        counts = [function("approx_count_distinct", self._value(each)) for each in unlisted.values()]
        (found,) = run(select(numbered(counts), first))
        return dict(zip(unlisted, found, strict=True))

    def _pruned(self, days: range) -> "Summarizer":
        """Returns a summarizer that may skip the files without rows in these days."""
        source, slots = self.queries.source, self._slots
        if source.where or days[0] <= self._day(slots.first):
            return self
        length = timedelta(microseconds=slots_per_day(slots.step) * slots.step)
        epoch = _EPOCH if source.layout.found[slots.column].type.kind == "timestamp" else _EPOCH.replace(tzinfo=None)
        try:
            limits = m.Limit(">=", epoch + days.start * length), m.Limit("<", epoch + (days.stop + 1) * length)
        except OverflowError:
            return self
        table = source.table.pruned(m.Inside(slots.column, limits), source.layout, source.dialect.zone)
        return replace(self, queries=replace(self.queries, source=replace(source, table=table)))

    def mixes(self, days: Mapping[int, Set[int] | None]) -> exp.Select:
        """Returns the query for the rows of each category. `days` says, by measure, in which days to look.

        A result has the rows, and a cell for each measure of which only one is set. The categories of a day beyond
        the first that is one too many come as one result without a name.
        """
        names, values = [f"v{index}" for index in days], []
        for name, (index, own) in zip(names, days.items(), strict=True):
            category = self._category(self.measures[index])
            is_wanted = own and exp.In(this=self._day_of_slot(), expressions=list(map(number, sorted(own))))
            values.append(named(when(is_wanted, category) if is_wanted else category, name))
        rows = self.queries.source.rows({self.measures[index].column for index in days}, self._by)
        counted = select(
            [*self._groups(), *map(column, names), named(count_rows(), "rows")],
            select([*self._groups(), *values], rows),
        )
        sets = [exp.Tuple(expressions=[*self._groups(), column(name)]) for name in names]
        counted.set("group", exp.Group(grouping_sets=[exp.GroupingSets(expressions=sets)]))

        has = [negated(is_null(column(name))) for name in names]
        which = exp.Case(ifs=[exp.If(this=test.copy(), true=number(i)) for i, test in zip(days, has, strict=True)])
        text = exp.Coalesce(this=column(names[0]), expressions=[*map(column, names[1:]), exp.Null()])
        cells = [named(which, "which"), named(text, "text"), column("rows")]
        long = select([*self._groups(), *cells], counted).where(any_of(has), copy=False)
        rank = exp.Window(
            this=function("dense_rank"),
            partition_by=[*self._groups()[:-1], self._day_of_slot(), column("which")],
            order=exp.Order(expressions=[exp.Ordered(this=column("text"), nulls_first=True)]),
        )
        kept = when(exp.LTE(this=rank, expression=number(MOST_CATEGORIES + 1)), column("text"))
        ranked = select([*self._groups(), column("which"), named(kept, "kept"), column("rows")], long)
        keys = [*self._groups(), column("which"), column("kept")]
        query = select([*keys, cast(exp.Sum(this=column("rows")), _BIGINT)], ranked)
        return query.group_by(*(key.copy() for key in keys), copy=False)

    def _mixes(self, days: Mapping[int, Set[int] | None], run: Run) -> dict[tuple[int, Place], dict[str, int]]:
        """Returns the rows by category. Those of the categories that are too many have the key ""."""
        mixes: dict[tuple[int, Place], dict[str, int]] = defaultdict(dict)
        if days:
            for place, (index, text, rows) in self._placed(run(self.mixes(days))):
                mix, key = mixes[index, place], "" if text is None else category_key(text)
                mix[key] = mix.get(key, 0) + rows
        return mixes

    def _by_group(self, found: Mapping[Place, Summary]) -> Any:
        groups: dict[Hashable, dict[int, Summary]] = defaultdict(dict)
        for (group, slot), summary in found.items():
            groups[group][slot] = summary
        whole = {group: merged([own], self._slots.step) for group, own in groups.items()}
        return whole if self.outer else whole.get(None, {})

    def _placed(self, rows: Rows) -> Iterator[tuple[Place, Iterator[Any]]]:
        """Yields each result's place and its other cells. Rows without a time are in no window."""
        step = self._slots.step
        for row in rows:
            cells = iter(row)
            group = group_of(self.outer, self.queries.source.layout, cells) if self.outer else None
            if (start := next(cells)) is not None:
                yield (group, start // step), cells

    @property
    def _slots(self) -> m.BySlot:
        return self.measures[0].by

    @property
    def _by(self) -> m.GroupKey:
        return m.ByBoth(self.outer, self._slots) if self.outer else self._slots

    def _groups(self) -> list[exp.Expr]:
        return list(map(column, group_columns(self._by)))

    def _day(self, slot: int) -> int:
        return slot // slots_per_day(self._slots.step)

    def _day_of_slot(self) -> exp.Expr:
        length = cast(number(slots_per_day(self._slots.step) * self._slots.step), _DOUBLE)
        return cast(exp.Floor(this=exp.Div(this=cast(self._groups()[-1], _DOUBLE), expression=length)), _BIGINT)

    def _value(self, measure: m.Summarized) -> exp.Expr:
        layout = self.queries.source.layout
        is_untyped = layout.found[measure.column].type.kind == "null"
        return cast(exp.Null(), DataType("string")) if is_untyped else value_of(measure.column, layout)

    def _finite(self, value: exp.Expr, measure: m.Summarized) -> exp.Expr:
        value = cast(value, _DOUBLE)
        if not self._is_float(measure):
            return value
        return when(exp.LT(this=exp.Abs(this=value.copy()), expression=exp.Literal.number(_LARGEST)), value)

    def _is_float(self, measure: m.Summarized) -> bool:
        return self.queries.source.layout.found[measure.column].type.kind in FLOATS

    def _is_text(self, measure: m.Summarized) -> bool:
        return self.queries.source.layout.found[measure.column].type.kind in ("string", "null")

    def _category(self, measure: m.Summarized) -> exp.Expr:
        """Returns a string as it is, and any other value as its place among the listed ones."""
        value = self._value(measure)
        if self._is_text(measure):
            return value
        tests = [self.queries.predicates.condition(m.Among(measure.column, (each,))) for each in measure.listed]
        tests.append(negated(is_null(value)))
        return exp.Case(ifs=[exp.If(this=test, true=exp.Literal.string(at)) for at, test in enumerate(tests)])


def _is_grouped(measure: m.Summarized) -> bool:
    return measure.of == "mix" and not 0 < len(measure.listed) <= _MOST_COUNTED


def _spans(days: Set[int]) -> list[range]:
    """Returns at most two spans that cover the days. Of ids, often only the first and the last day have few rows."""
    ordered = sorted(days)
    gap, before, after = max(((b - a, a, b) for a, b in pairwise(ordered)), default=(0, 0, 0))
    if ordered and 2 * gap > ordered[-1] - ordered[0] + 2:
        return [range(ordered[0], before + 1), range(after, ordered[-1] + 1)]
    return [range(ordered[0], ordered[-1] + 1)] if ordered else []


def _sums(value: exp.Expr) -> list[exp.Expr]:
    """Returns the aggregates of `Sums` after its count."""

    def square(factor: exp.Expr) -> exp.Expr:
        return exp.Mul(this=factor.copy(), expression=factor.copy())

    size = exp.Ln(this=exp.Add(this=exp.Abs(this=value.copy()), expression=number(1)))
    log = exp.Mul(this=exp.Sign(this=value.copy()), expression=size.copy())
    ends = [kind(this=value.copy()) for kind in (exp.Min, exp.Max)]
    return [*ends, *(exp.Sum(this=each) for each in (value.copy(), square(value), log, square(size)))]
