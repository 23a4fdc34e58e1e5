"""Group keys: the SQL that groups the rows, and the Python values that name the groups."""

import operator
from collections.abc import Callable, Hashable, Iterable, Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

from sqlglot import exp

from contracts_pipeline.backends.sql.columns import value_of
from contracts_pipeline.backends.sql.dialect import Dialect
from contracts_pipeline.backends.sql.literals import cast
from contracts_pipeline.backends.sql.trees import column, number
from contracts_pipeline.checks import measures as m
from contracts_pipeline.checks.context import Layout
from contracts_pipeline.contract.types import DataType

GROUP = "__contracts_group"
"""The column that holds each row's group. With several keys, the columns of the others are numbered."""

_HOUR = 3_600_000_000
_DAY = 24 * _HOUR
_WEEK = 7 * _DAY
_OLD_WEEKS = 520
_EPOCH = datetime.fromisoformat("1970-01-01")


PlainKey = m.ByValue | m.ByPeriod | m.BySlot | m.ByHiddenColumn


def group_columns(by: m.GroupKey | None) -> dict[str, PlainKey]:
    """Returns the columns that a query groups by, with the key that each holds."""
    return {f"{GROUP}{place or ''}": key for place, key in enumerate(_plain_keys(by) if by else ())}


def _plain_keys(by: m.GroupKey) -> list[PlainKey]:
    if isinstance(by, m.ByBoth):
        return [*_plain_keys(by.outer), *_plain_keys(by.inner)]
    return [by.cut if isinstance(by, m.ByPartition) else by]


def group_value(by: PlainKey, layout: Layout, dialect: Dialect) -> exp.Expr:
    """Returns the expression to group by. It gives dates and times as microseconds, which every driver reads alike."""
    if isinstance(by, m.ByHiddenColumn):
        return column(by.name)
    value, stored = value_of(by.column, layout), layout.found[by.column].type
    if stored.kind == "null":
        return cast(exp.Null(), DataType("bigint"))
    if stored.family not in ("date", "timestamp"):
        return dialect.comparable(value, stored)
    own = dialect.microseconds(value.copy(), stored)
    if isinstance(by, m.ByValue):
        return own
    if isinstance(by, m.BySlot):
        return _slot_start(own, by)
    local = dialect.local_microseconds(value) if stored.kind == "timestamp" else own.copy()
    if by.per == "hour":  # it starts at an instant, so that an hour that the clocks repeat is two groups
        return exp.Sub(this=own, expression=_remainder(local, _HOUR))
    if by.per == "week":
        since_a_start = exp.Sub(this=local.copy(), expression=number((by.first_weekday - _EPOCH.weekday()) % 7 * _DAY))
        return exp.Sub(this=local, expression=_remainder(since_a_start, 7 * _DAY))
    day = exp.Sub(this=local.copy(), expression=_remainder(local, _DAY))
    if by.per == "day":
        return day
    days = cast(exp.Div(this=exp.Paren(this=day.copy()), expression=number(_DAY)), DataType("int"))
    earlier_days = exp.Sub(this=exp.Day(this=exp.DateFromUnixDate(this=days)), expression=number(1))
    return exp.Sub(this=day, expression=exp.Mul(this=cast(earlier_days, DataType("bigint")), expression=number(_DAY)))


def _slot_start(time: exp.Expr, by: m.BySlot) -> exp.Expr:
    def big(value: int) -> exp.Expr:
        return cast(number(value), DataType("bigint"))

    def steps_from(origin: int, step: int) -> exp.If:
        is_later = exp.GTE(this=time.copy(), expression=big(origin + by.includes_end))
        # Counted from the origin, the time is never negative, and one remainder will do.
        since = exp.Paren(this=exp.Sub(this=time.copy(), expression=big(origin + by.includes_end)))
        own = exp.Sub(this=time.copy(), expression=number(1)) if by.includes_end else time.copy()
        return exp.If(this=is_later, true=exp.Sub(this=own, expression=exp.Mod(this=since, expression=big(step))))

    first = by.first * by.step
    oldest = first - _OLD_WEEKS * _WEEK
    ancient = exp.If(this=exp.LT(this=time.copy(), expression=big(oldest + by.includes_end)), true=big(oldest))
    return exp.Case(ifs=[steps_from(first, by.step), steps_from(oldest, _WEEK), ancient])


def _remainder(value: exp.Expr, step: int) -> exp.Expr:
    """Returns a remainder that is never negative. SQL's own is negative before 1970."""
    signed = exp.Mod(this=exp.Paren(this=value), expression=number(step))
    return exp.Mod(this=exp.Paren(this=exp.Add(this=signed, expression=number(step))), expression=number(step))


def group_of(by: m.GroupKey, layout: Layout, cells: Iterator[Any]) -> Any:
    """Returns the group that a result belongs to, from its cells in the `group_columns`."""
    if isinstance(by, m.ByBoth):
        return group_of(by.outer, layout, cells), group_of(by.inner, layout, cells)
    if isinstance(by, m.ByPartition):
        return by.partitioning.key_of(group_of(by.cut, layout, cells))
    cell = next(cells)
    if isinstance(by, m.BySlot):
        return "" if cell is None else str(cell // by.step)
    if isinstance(by, m.ByHiddenColumn) or cell is None:
        return cell
    stored = layout.found[by.column].type
    if stored.family not in ("date", "timestamp"):
        return cell
    try:
        moment = _EPOCH + timedelta(microseconds=cell)
    except OverflowError:
        return None
    if by.per != "hour" if isinstance(by, m.ByPeriod) else stored.kind == "date":
        return moment.date()
    return moment.replace(tzinfo=UTC) if stored.kind == "timestamp" else moment


def merged(measure: m.Measure, numbers: Iterable[tuple[Hashable, Any]]) -> dict[Hashable, Any]:
    """Returns one number for each group, and leaves out the groups that have a count of 0 or no value."""
    is_count = isinstance(measure, m.Count | m.Digest | m.Orphans | m.Duplicates)
    is_least = isinstance(measure, m.Extreme) and not measure.greatest
    merge: Callable[[Any, Any], Any] = operator.add if is_count else min if is_least else max
    groups: dict[Hashable, Any] = {}
    for group, found in numbers:
        if found is not None:
            groups[group] = merge(groups[group], found) if group in groups else found
    return {group: found for group, found in groups.items() if found or not is_count}


def without_inner_groups(measure: m.Aggregate, found: Any, *, has_outer: bool) -> Any:
    """Merges numbers by pairs of groups into numbers by the outer group, or numbers by one group into a total."""
    if isinstance(found, m.Unmeasured):
        return found
    outer = merged(measure, ((group[0] if has_outer else None, number) for group, number in found.items()))
    return outer if has_outer else outer.get(None, 0 if isinstance(measure, m.Count | m.Digest) else None)


def nested(found: Any) -> Any:
    """Turns numbers by pairs of groups into a dict of the inner groups for each outer group."""
    if isinstance(found, m.Unmeasured):
        return found
    groups: dict[Hashable, dict[Hashable, Any]] = {}
    for (outer, inner), count in found.items():
        groups.setdefault(outer, {})[inner] = count
    return groups
