"""Keeps a series clear of the rows that may still be on their way, by the contract or by the table's own loads."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, time, timedelta
from itertools import chain, groupby, islice, pairwise

from contracts_pipeline.checks.context import CheckContext, NoArrivals
from contracts_pipeline.checks.series import WEEK, Series
from contracts_pipeline.checks.windows import DAY, last_whole_period, recent_window
from contracts_pipeline.contract.columns import ColumnPath
from contracts_pipeline.contract.errors import SourceError
from contracts_pipeline.contract.partitions import TimePartition

LONGEST_WAIT = WEEK
_EARLIER = (*(days * DAY for days in range(1, 8)), 2 * WEEK)  # where to look for a pause like the present one
_MOST_LOADS, _MOST_ARRIVALS = 200, 2000  # each may cost a read of the log


def complete_until(column: ColumnPath, context: CheckContext) -> datetime:
    """Returns the time up to which rows must have arrived, by the contract's `freshness` or `delivery`."""
    promises = context.contract.sla
    if _is_over(context):
        return context.now
    if promises.delivery and not recent_window(column, DAY, context).whole_periods:
        day = last_whole_period(column, DAY, context)
        return day.end.replace(tzinfo=context.zone).astimezone(UTC)
    return context.now - min(promises.freshness or timedelta(0), LONGEST_WAIT)


def goes_by_loads(context: CheckContext) -> bool:
    """Returns whether only the table's own loads can say when its rows are due."""
    return not (context.contract.sla.freshness or context.contract.sla.delivery or _is_over(context))


def loaded_until(column: ColumnPath, context: CheckContext) -> datetime:
    """Does `complete_until`, or goes by the last load if the contract promises nothing and the next is not overdue.

    A load must bring the days before its own, and all that is older than the usual pause between two loads.
    """
    if not goes_by_loads(context):
        return complete_until(column, context)
    with suppress(SourceError, NoArrivals):  # the table does not record its loads
        loads = _loads(context)
        if (last := next(loads, None)) and (pause := _usual_pause(last, loads, context.now)):
            midnight = datetime.combine(last.astimezone(context.zone).date(), time(), context.zone)
            return max(last - pause, midnight.astimezone(UTC), context.now - LONGEST_WAIT)
    return context.now


def _is_over(context: CheckContext) -> bool:
    return isinstance(context.partition, TimePartition) and context.partition.end <= context.now


def _loads(context: CheckContext) -> Iterator[datetime]:
    """Yields the minutes in which rows arrived, newest first."""
    arrivals = islice(context.arrivals() or (), _MOST_ARRIVALS)
    times = (each.at for each in arrivals if each.brought != "values" and each.at <= context.now)
    return islice((minute for minute, _ in groupby(at.replace(second=0, microsecond=0) for at in times)), _MOST_LOADS)


def _usual_pause(last: datetime, earlier: Iterator[datetime], now: datetime) -> timedelta | None:
    """Returns the length of the pauses that covered, on earlier days, the hours from the last load until now.

    It takes two, since one may have been an outage, unless the table has had no other.
    """
    pauses, like = 0, []
    for end, start in pairwise(chain([last], earlier)):
        if end < last - _EARLIER[-1]:
            return None
        pauses += 1
        covered = max(min(end, now - back) - max(start, last - back) for back in _EARLIER)
        if now - last - covered <= (end - start) / 8:  # a load may be a little early or late
            like.append(end - start)
        if len(like) == 2:
            return min(like)
    return like[0] if like and pauses == 1 else None


def up_to_newest_rows(
    series: Series, by_slot: Mapping[str, int], due: Callable[[ColumnPath, CheckContext], datetime] = complete_until
) -> Series:
    """Returns the series that ends with the newest rows, if later ones may still be on their way.

    The earlier windows have all their rows by now, so a table that is loaded nightly would look thin all day.
    """
    context, end = series.context, series.slots(series.window).stop
    newest = max((int(slot) for slot in by_slot if slot and int(slot) < end), default=None)
    if newest is None or (newest == end - 1 and goes_by_loads(context)):
        return series
    if series.window.end.tzinfo:
        # The newest slot may be half filled, which matters only to a short window.
        slots = end - newest - (series.length >= DAY)
        moment = series.window.end - slots * timedelta(microseconds=series.by.step)
    else:
        empty_days = timedelta(microseconds=(end - newest - 1) * series.by.step).days
        moment = (series.window.end - empty_days * DAY).replace(tzinfo=context.zone).astimezone(UTC)
        if not empty_days or context.contract.sla.delivery:  # its deadline has moved the window already
            return series
    return replace(series, context=replace(context, now=max(moment, due(series.column, context))))
