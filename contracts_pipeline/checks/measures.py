"""The closed set of things that an engine can be asked. Equal measures are computed once."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from contracts_pipeline.contract.columns import ColumnPath, Value
from contracts_pipeline.contract.keys import ForeignKey, Key
from contracts_pipeline.contract.partitions import Partitioning, Period, TimePartitioning

if TYPE_CHECKING:
    from contracts_pipeline.contract.rules.sql import RuleSql


@dataclass(frozen=True)
class Limit:
    """`value <operator> bound` holds for a value inside the limit."""

    operator: str  # one of < <= > >=
    bound: Value


# Predicates are true for some rows. On a column inside an array they are true when they are for any item.


@dataclass(frozen=True)
class Missing:
    column: ColumnPath


@dataclass(frozen=True)
class Unparsed:
    column: ColumnPath


@dataclass(frozen=True)
class Among:
    column: ColumnPath
    values: tuple[Value, ...]


@dataclass(frozen=True)
class NotAmong:
    column: ColumnPath
    values: tuple[Value, ...]


@dataclass(frozen=True)
class Mismatch:
    column: ColumnPath
    pattern: str


@dataclass(frozen=True)
class Inside:
    column: ColumnPath
    limits: tuple[Limit, ...]


@dataclass(frozen=True)
class Outside:
    column: ColumnPath
    limits: tuple[Limit, ...]


@dataclass(frozen=True)
class LengthOutside:
    column: ColumnPath
    shortest: int | None
    longest: int | None


@dataclass(frozen=True)
class BreaksRule:
    expression: "RuleSql"
    where: "RuleSql | None"


@dataclass(frozen=True)
class AnyOf:
    parts: "tuple[Predicate, ...]"


@dataclass(frozen=True)
class AllOf:
    parts: "tuple[Predicate, ...]"


ValueTest = Missing | Among | NotAmong | Mismatch | Inside | Outside | LengthOutside
Predicate = ValueTest | Unparsed | BreaksRule | AnyOf | AllOf


@dataclass(frozen=True)
class Count:
    """The rows for which the predicate is true; all rows without one."""

    where: Predicate | None = None


@dataclass(frozen=True)
class Newest:
    """The latest value inside the limits, as microseconds from 1970 on the column's own clock."""

    column: ColumnPath
    limits: tuple[Limit, ...]
    sensitive: bool = False  # the answer is a value of a sensitive column, and must be neither shown nor stored


@dataclass(frozen=True)
class Extreme:
    """The least or the greatest value of a column. A date or time comes as `Newest` gives it."""

    column: ColumnPath
    greatest: bool


@dataclass(frozen=True)
class Digest:
    """The sum of a hash of each row's values in these columns, which are outside any array. It is 0 for no rows.

    It is the same in any order of the rows, on every engine and in a wider type, and the digests of parts add up.
    """

    columns: tuple[ColumnPath, ...]
    salt: str


@dataclass(frozen=True)
class Duplicates:
    """The rows beyond the first of each whole key."""

    key: Key


@dataclass(frozen=True)
class Orphans:
    """The rows whose whole key is not in the parent."""

    reference: ForeignKey


@dataclass(frozen=True)
class Query:
    sql: "RuleSql"
    sensitive: bool = False  # the answer may derive from a sensitive column's values


Aggregate = Count | Newest | Extreme | Digest
"""The measures that share one scan."""
ALL_ROWS = Count()


@dataclass(frozen=True)
class ByValue:
    """Groups the rows by the value of a column or a struct's field, which must be a scalar outside any array.

    A group is the value in Python, with an instant in UTC. Missing values are the group None.
    """

    column: ColumnPath


@dataclass(frozen=True)
class ByPeriod:
    """Groups the rows by the period that a date or time is in, on the clock of the contract's zone.

    A day, week or month is the date of its first day. An hour is the datetime at which it starts: in UTC for a column
    of instants, so that an hour that the clocks repeat is two groups, and otherwise without a zone. Missing times, and
    periods that start outside the years 1 to 9999, are the group None.
    """

    column: ColumnPath
    per: Period
    first_weekday: int = 0  # of a week; Monday is 0


@dataclass(frozen=True)
class BySlot:
    """Groups the rows by equal steps of a date or time, from which `checks/series.py` adds up windows.

    Times are microseconds from 1970 on the column's own clock. A group is the number of its step as text, or "" for
    missing times. A step before `first` counts as the first of its week, going back from there for ten years at most,
    so that old rows add few groups.
    """

    column: ColumnPath
    step: int
    first: int
    includes_end: bool  # a time on a boundary belongs to the step that it ends
    sensitive: bool = False  # the groups are times of a sensitive column, and must not be stored


@dataclass(frozen=True)
class ByHiddenColumn:
    """Groups the rows by a column that a table can scan but no contract declares, such as each row's file."""

    name: str


@dataclass(frozen=True)
class ByPartition:
    """Groups the rows by the contract's partitions. A group is a partition's key, or OUTSIDE."""

    partitioning: Partitioning

    @property
    def cut(self) -> ByValue | ByPeriod:
        """The grouping whose groups are the partitions, and others like them."""
        each = self.partitioning
        if isinstance(each, TimePartitioning):
            return ByPeriod(each.column, each.per, each.start.weekday())
        return ByValue(each.column)


@dataclass(frozen=True)
class ByBoth:
    """Groups the rows by two keys. A group is a pair."""

    outer: "GroupKey"
    inner: "GroupKey"


GroupKey = ByValue | ByPeriod | BySlot | ByHiddenColumn | ByPartition | ByBoth


@dataclass(frozen=True)
class Grouped:
    """A count for each group, as a dict without the groups whose count is 0.

    The duplicates of a group are its rows whose key another group has, and its other rows beyond the first of each key.
    """

    measure: Count | Digest | Duplicates | Orphans
    by: GroupKey


@dataclass(frozen=True)
class Summarized:
    """A `Summary` of a column outside any array for each slot that has rows, as a dict by the slot's number.

    Each counts the values. For `numbers` it has their sums too, and for `mix` the rows of each category. A string is
    its own category, and any other value has its place among the `listed` ones.
    """

    column: ColumnPath
    by: BySlot
    of: Literal["presence", "numbers", "mix"]
    listed: tuple[Value, ...] = ()


Measure = Aggregate | Duplicates | Orphans | Query | Grouped | Summarized


@dataclass(frozen=True)
class Unmeasured:
    """An engine's answer in place of a number. The cause holds no data value."""

    cause: str


def leaves(predicate: Predicate | None) -> list[ValueTest | Unparsed | BreaksRule]:
    if isinstance(predicate, AnyOf | AllOf):
        return [leaf for part in predicate.parts for leaf in leaves(part)]
    return [predicate] if predicate else []


def ungrouped(measure: Measure) -> Aggregate | Duplicates | Orphans | Query | Summarized:
    return measure.measure if isinstance(measure, Grouped) else measure


def runs_a_rule(measure: Measure) -> bool:
    measure = ungrouped(measure)
    if isinstance(measure, Count):
        return any(isinstance(leaf, BreaksRule) for leaf in leaves(measure.where))
    return isinstance(measure, Query)


def columns_of(measure: Measure) -> set[ColumnPath]:
    """Returns the declared columns that a measure reads, apart from those that it is grouped by."""
    measure = ungrouped(measure)
    match measure:
        case Newest() | Extreme() | Summarized():
            return {measure.column}
        case Digest():
            return set(measure.columns)
        case Duplicates():
            return set(measure.key)
        case Orphans():
            return set(measure.reference.columns)
        case Query():
            return set(measure.sql.columns)
    columns: set[ColumnPath] = set()
    for leaf in leaves(measure.where):
        if isinstance(leaf, BreaksRule):
            columns |= leaf.expression.columns | (leaf.where.columns if leaf.where else set())
        else:
            columns.add(leaf.column)
    return columns
