"""Guesses a table's time partitions from how its rows are spread over the days and hours."""

import math
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta
from itertools import pairwise
from statistics import median
from typing import Any
from zoneinfo import ZoneInfo

from contracts_pipeline.checks.measures import ALL_ROWS, ByPeriod, Extreme, Measure
from contracts_pipeline.contract.columns import ROOT, ColumnPath
from contracts_pipeline.contract.partitions import Period, TimePartitioning
from contracts_pipeline.generate import timing
from contracts_pipeline.generate.draft import DraftBuilder, Guess, Keys
from contracts_pipeline.generate.personal import words_of
from contracts_pipeline.generate.profile import Profile

MeasureBy = Callable[[Keys, Sequence[Measure], ByPeriod], Sequence[Mapping[Any, int]]]
"""Returns the numbers of each measure by a column's periods, on the whole table. A failed one has no groups."""

CHECK = "partition_rows"

_FEWEST = {"hour": 24, "day": 7, "week": 4, "month": 3}  # periods that make a rhythm
_LONGEST_GAP = {"hour": 72, "day": 31, "week": 8, "month": 3}  # what lies before a longer one is a stray
_MOST_COLUMNS = 3  # each costs a scan
_HOUR_IN_MICROSECONDS = 3_600_000_000
_YEARS = range(1971, 2200)  # 1970 and 1900 stand for "unknown"


@dataclass(frozen=True)
class _Spread:
    """The number of rows in each period, from the first of a stretch without long gaps to the last that has rows."""

    partitioning: TimePartitioning
    sizes: Sequence[int]

    @property
    def is_regular(self) -> bool:
        filled = sum(map(bool, self.sizes))
        return filled >= _FEWEST[self.partitioning.per] and filled >= 0.6 * len(self.sizes)  # weekdays are enough

    @property
    def after_last_gap(self) -> int:
        return max((index + 1 for index, size in enumerate(self.sizes) if not size), default=0)


def partitions_guess(
    draft: DraftBuilder,
    profile: Profile,
    sensitive: Collection[ColumnPath],
    stored_by: Collection[str],
    loads: Sequence[datetime],
    now: datetime,
    measure: MeasureBy,
) -> Guess | None:
    """Returns time partitions on the first column that the table is stored by, or that has rows in most periods."""
    guessed = {at for guess in draft.guesses for at in guess.keys}
    if ("sla", "freshness") in guessed and ("sla", "time_column") not in guessed:
        return None  # freshness goes by arrival for a reason, and would then go by the partitions' column
    columns = sorted(timing.time_columns(draft, profile, sensitive), key=lambda column: column["name"] not in stored_by)
    # An update would move a row from one partition to another.
    steady = [
        c for c in columns if c["name"] in stored_by or not re.search("updat|modif", " ".join(words_of(c["name"])))
    ]
    for column in steady[:_MOST_COLUMNS]:
        is_stored = column["name"] in stored_by
        spread = _spread(column, now, measure)
        if spread is None or not (is_stored or spread.is_regular):
            continue
        # The start is a value of the column, which may be a sensitive one's copy under a harmless name.
        starts = {spread.partitioning.at(index).key for index in (0, spread.after_last_gap)}
        if not profile.values_among(sensitive, starts):
            return _guess(column["name"], spread, loads, now, is_stored=is_stored)
    return None


def _spread(column: Keys, now: datetime, measure: MeasureBy) -> _Spread | None:
    path = ROOT.child(column["name"])
    (found,) = measure(column, [ALL_ROWS], ByPeriod(path, "day"))
    days = {day: rows for day, rows in found.items() if day and day.year in _YEARS and day <= now.date()}
    if not days:
        return None
    spread = _latest_stretch(path, _period_of(sorted(days)), days)
    if column["type"] != "date" and spread.partitioning.per == "day":
        rows, latest = measure(column, [ALL_ROWS, Extreme(path, greatest=True)], ByPeriod(path, "hour"))
        hours = {
            hour: n for hour, n in rows.items() if hour and hour.date() in days and hour.replace(tzinfo=UTC) <= now
        }
        by_hour = _latest_stretch(path, "hour", hours) if hours else None
        # A stream fills every hour too, but is mostly built by the day.
        is_cut = not any(moment % _HOUR_IN_MICROSECONDS for moment in latest.values())
        if by_hour and by_hour.is_regular and (is_cut or not spread.is_regular):
            spread = by_hour
    return spread if sum(spread.sizes) >= 0.9 * sum(found.values()) else None


def _period_of(days: Sequence[date]) -> Period:
    if len(days) >= _FEWEST["month"] and all(day.day == 1 for day in days):
        return "month"
    return "week" if len(days) >= _FEWEST["week"] and len({day.weekday() for day in days}) == 1 else "day"


def _latest_stretch(path: ColumnPath, per: Period, rows: Mapping[Any, int]) -> _Spread:
    def instant(start: date) -> datetime:
        return (start if isinstance(start, datetime) else datetime.combine(start, time())).replace(tzinfo=UTC)

    every = TimePartitioning(path, per, instant(min(rows)).replace(tzinfo=None), ZoneInfo("UTC"))
    sizes = {every.index_at(instant(start)): count for start, count in rows.items()}
    first = max((later for earlier, later in pairwise(sorted(sizes)) if later - earlier > _LONGEST_GAP[per]), default=0)
    partitioning = replace(every, start=every.at(first).start.replace(tzinfo=None))
    return _Spread(partitioning, [sizes.get(index, 0) for index in range(first, max(sizes) + 1)])


def _guess(name: str, spread: _Spread, loads: Sequence[datetime], now: datetime, *, is_stored: bool) -> Guess:
    """Returns the strictest section that the sizes support, with one that lets a period be empty as its fallback."""
    partitioning, per = spread.partitioning, spread.partitioning.per

    def section(first: int, fewest: int) -> dict[Any, object]:
        key = partitioning.at(first).key
        start = key if per == "hour" else date.fromisoformat(key)
        return {("partitions",): {"column": name, "per": per, "start": start, "rows": {"min": fewest}}}

    seen = f"the table is stored by {name}" if is_stored else f"most {per}s have rows"
    current = partitioning.index_at(now)
    ended = spread.sizes[:current]
    has_stopped = len(ended) < current - 1
    lacking = f"the latest {per}s are empty" if has_stopped else "some may be empty"
    lenient = Guess(section(0, 0), f"{seen}, but {lacking}", (CHECK,))
    first = spread.after_last_gap
    run = ended[first:]
    # Periods that are so small have been empty by chance, and will be again.
    if has_stopped or not run or (first and (len(run) < _FEWEST[per] or min(run) < 5)):
        return lenient
    reason = f"every {per} has rows{' since its last gap' if first else ''}"
    fewest = timing.about_half(min(run))
    strict = Guess(section(first, fewest), reason, (CHECK,), lenient)
    so_far = sum(spread.sizes[current : current + 1])
    if len(spread.sizes) <= current:  # each period comes after its end, and would be missed until then
        strict = replace(strict, reason=f"{reason}; each is due at its end, unless sla.delivery sets a later deadline")
    # With one load a period, the rows that the open period lacks come only after its end.
    if so_far < fewest and (schedule := _deadline(partitioning, loads)):
        keys = {**strict.keys, ("sla", "delivery"): {"schedule": schedule}}
        return Guess(keys, f"{reason}, and is completed by one load after its end", (CHECK, "delivery"), strict)
    return strict


def _deadline(partitioning: TimePartitioning, loads: Sequence[datetime]) -> str | None:
    """Returns a schedule that the latest loads met with time to spare, if there was one load in each day or hour."""
    if partitioning.per not in ("hour", "day") or len(recent := loads[:14]) < 3:
        return None
    period, step = (timedelta(days=1), timedelta(hours=1))
    if partitioning.per == "hour":
        period, step = timedelta(hours=1), timedelta(minutes=5)
    if not 0.8 <= median((later - earlier) / period for later, earlier in pairwise(recent)) <= 1.2:
        return None
    steps = 1 + math.ceil(max((load - partitioning.at(partitioning.index_at(load)).start) / step for load in recent))
    if steps * step >= period:
        return None
    return f"0 {steps} * * *" if partitioning.per == "day" else f"{5 * steps} * * * *"
