"""Merges the measures whose SQL changes with the clock: counts in a window, and the newest time."""

from collections.abc import Callable, Mapping
from datetime import UTC, date, datetime, time, timedelta
from operator import ge, gt, le, lt

from contracts_pipeline.checks import measures as m
from contracts_pipeline.checks.context import CheckContext
from contracts_pipeline.contract.columns import ColumnPath, Value
from contracts_pipeline.validation.incremental.scan import IncrementalScan

_EPOCH = datetime.combine(date(1970, 1, 1), time())
_MICROSECOND = timedelta(microseconds=1)
_OPERATORS = {"<": lt, "<=": le, ">": gt, ">=": ge}


def window_of(count: m.Count) -> tuple[m.Inside, tuple[m.Predicate, ...]] | None:
    """Returns the window of a count and its other conditions, or None if it has no window."""
    parts = count.where.parts if isinstance(count.where, m.AllOf) else (count.where,) if count.where else ()
    window = next((part for part in parts if isinstance(part, m.Inside)), None)
    return (window, tuple(part for part in parts if part is not window)) if window else None


def count_in_window(
    scan: IncrementalScan, count: m.Count, window: m.Inside, conditions: tuple[m.Predicate, ...]
) -> Callable[[], int]:
    """Reads only the parts that an end of the window runs through.

    A part that lies inside the window counts all its rows that meet the conditions and have a time. Those two counts
    do not depend on the clock, so they are the ones that are saved.
    """
    if not scan.has_bounds(window.column) or not all(isinstance(limit.bound, date) for limit in window.limits):
        answer = scan.request(count, scan.parts.ids)
        return lambda: sum(answer().values())
    limits = comparisons(window, scan.measured.context)
    inside, outside = set(), set()
    for part, bounds in scan.request_bounds(window.column).before_read.items():
        meets = [(holds(bounds.least, limit), holds(bounds.greatest, limit)) for holds, limit in limits]
        if all(map(all, meets)):
            inside.add(part)
        elif not all(map(any, meets)):
            outside.add(part)
    # A field has no time either where a struct around it is missing. A cell that does not parse is not `Missing`.
    lineage, unparsed = window.column.lineage, scan.measured.context.layout.unparsed
    missing: tuple[m.Predicate, ...] = (*map(m.Missing, lineage), *(m.Unparsed(p) for p in lineage if p in unparsed))
    no_time = m.AnyOf(missing) if missing[1:] else missing[0]
    if conditions:
        measures = [m.Count(m.AllOf(conditions)), m.Count(m.AllOf((*conditions, no_time)))]
    else:
        measures = [m.ALL_ROWS, m.Count(no_time)]
    matching, untimed = states = [scan.saved_state(measure) for measure in measures]
    answers = list(map(scan.request_counts, measures, states))
    if matching and untimed:  # a part that has no row to count is in no window
        outside |= {p for p in matching.parts & untimed.parts if matching.counts.get(p) == untimed.counts.get(p)}
    at_the_ends = scan.request(count, scan.parts.ids - inside - outside)

    def total() -> int:
        rows, without_time = (answer() for answer in answers)
        in_whole_parts = sum(rows.get(part, 0) - without_time.get(part, 0) for part in inside)
        return in_whole_parts + int(sum(at_the_ends().values()))

    return total


def newest(scan: IncrementalScan, measure: m.Newest) -> Callable[[], int | None]:
    """Reads only the new parts, and those that had times in the future, as long as the saved time's part is there."""
    if measure.sensitive:  # nothing may be saved
        by_part = scan.request(measure, scan.parts.ids)
        return lambda: max(_present(by_part()).values(), default=None)
    (limit,) = measure.limits
    column, cutoff = measure.column, microseconds(scan.measured.context, measure.column, limit.bound)
    without_clock = m.Newest(column, (m.Limit(limit.operator, _EPOCH),))
    state = scan.saved_state(without_clock)
    saved = None
    if state and state.value:  # it is saved as the report gives it: the time of the check, and an age
        then, age = map(int, state.value.split())
        saved = then - age
        if saved > cutoff:  # the clock was put back
            state = saved = None
    covered = (state.parts if state else frozenset[str]()) & scan.parts.ids
    verified = scan.request_bounds(column)
    future = {part for part, bounds in verified.before_read.items() if bounds.least > cutoff}
    unread = scan.parts.ids - covered - future
    answer = scan.request(measure, unread)
    rows_in_future = scan.request(m.Count(m.Inside(column, (m.Limit(">", limit.bound),))), unread)

    def latest() -> int | None:
        bounds = verified.after_read()
        found = _present(answer())
        if state and saved is not None:
            best = max(found.values(), default=None)
            if holders := state.depends_on & covered:
                found |= dict.fromkeys(holders, saved)
            elif best is None or best < saved:
                # The part that had the saved time is gone, so any covered part may now have the newest.
                candidates = (p for p in covered if best is None or p not in bounds or bounds[p].greatest > best)
                found |= _present(scan.request(measure, frozenset(candidates))())
        best = max(found.values(), default=None)
        scan.set_state(
            without_clock,
            parts=scan.parts.ids - future - {part for part, rows in rows_in_future().items() if rows},
            depends_on=frozenset(part for part, value in found.items() if value == best),
            value=None if best is None else f"{cutoff} {cutoff - best}",
        )
        return best

    return latest


def comparisons(window: m.Inside, context: CheckContext) -> list[tuple[Callable[[int, int], bool], int]]:
    """Returns each limit of a window as an operator and a bound, to compare with the times in a file's `Bounds`."""
    return [(_OPERATORS[limit.operator], microseconds(context, window.column, limit.bound)) for limit in window.limits]


def _present(times: Mapping[str, int | None]) -> dict[str, int]:
    return {part: value for part, value in times.items() if value is not None}


def microseconds(context: CheckContext, column: ColumnPath, bound: Value) -> int:
    """Returns a date or time as microseconds from 1970 on the column's own clock."""
    assert isinstance(bound, date)
    moment = bound if isinstance(bound, datetime) else datetime.combine(bound, time())
    if context.layout.found[column].type.kind == "timestamp":
        return (moment.replace(tzinfo=moment.tzinfo or context.zone) - _EPOCH.replace(tzinfo=UTC)) // _MICROSECOND
    if moment.tzinfo:
        moment = moment.astimezone(context.zone)
    return (moment.replace(tzinfo=None) - _EPOCH) // _MICROSECOND
