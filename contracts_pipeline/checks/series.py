"""A window of the time column and the like windows before it, whose numbers all come from one grouped scan.

The scan groups the rows by slots of an hour, or less where the window or the zone needs it. Its SQL does not follow the
clock, so the monitor reads only new files, and all the partitions of a range or the runs of a replay share it.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property
from math import gcd
from typing import Any

from contracts_pipeline.checks.context import CheckContext
from contracts_pipeline.checks.measures import BySlot
from contracts_pipeline.checks.windows import DAY, Window, recent_window
from contracts_pipeline.contract import words
from contracts_pipeline.contract.columns import ColumnPath

WEEK = 7 * DAY

_EPOCH = datetime.fromisoformat("1970-01-01")
_MICROSECOND = timedelta(microseconds=1)
_HOUR = timedelta(hours=1)
_HORIZON_STEP = 13 * WEEK  # the oldest slot moves on only this often, since the saved counts are then of no use


def step_of(length: timedelta) -> timedelta:
    """Returns the time between like windows: a day or, for longer windows, whole weeks."""
    return DAY if length <= DAY else -(-length // WEEK) * WEEK


@dataclass(frozen=True)
class Series:
    """The window that is judged, and `count` earlier ones that end at the same time of day in the contract's zone.

    A check asks for `Grouped(measure, series.by)`, and gives the answer to `totals`.
    """

    column: ColumnPath
    length: timedelta
    count: int
    context: CheckContext

    @property
    def step(self) -> timedelta:
        return step_of(self.length)

    @property
    def season(self) -> int:
        """The number of steps between two windows on the same day of the week."""
        return 7 if self.step == DAY else 1

    @cached_property
    def window(self) -> Window:
        """The window that ends with the partition, or else with the last whole slot."""
        window = recent_window(self.column, self.length, self.context)
        if not window.end.tzinfo:
            return window
        return self._ending(window, window.end - (window.end - _EPOCH.replace(tzinfo=UTC)) % self._slot)

    @cached_property
    def windows(self) -> list[Window]:
        """All the windows, oldest first. The last is the one that is judged."""
        return [*(self.earlier(back * self.step) for back in range(self.count, 0, -1)), self.window]

    def earlier(self, back: timedelta) -> Window:
        """Returns the window that ended this much earlier by the clock on the wall."""
        return self._ending(self.window, self._before(self.window.end, back))

    def _ending(self, window: Window, end: datetime) -> Window:
        """Whole days go by the wall clock, so that a daily load is in each window once when the clocks change."""
        return replace(
            window, end=end, length=self.length if self.length % DAY else end - self._before(end, self.length)
        )

    def _before(self, moment: datetime, back: timedelta) -> datetime:
        return (moment.astimezone(self.context.zone) - back).astimezone(UTC) if moment.tzinfo else moment - back

    @cached_property
    def by(self) -> BySlot:
        start = (self.earlier(self.count * self.step).start - DAY).replace(tzinfo=None) - _EPOCH
        return BySlot(
            self.column,
            self._slot // _MICROSECOND,
            first=(start - start % _HORIZON_STEP) // self._slot,
            includes_end=not self.window.whole_periods,
            sensitive=self.column in self.context.contract.sensitive,
        )

    def slots(self, window: Window) -> range:
        """Returns the numbers of a window's slots."""
        return range(self._slot_at(window.start), self._slot_at(window.end))

    def totals(self, by_slot: Mapping[str, Any]) -> list[Any]:
        """Returns the sum of a grouped measure in each of the `windows`."""
        return [sum(by_slot.get(slot, 0) for slot in slots) for slots in self._groups]

    def covered(self, rows_by_slot: Mapping[str, int]) -> int:
        """Returns how many of the earlier windows the table reaches back into, going by its rows in each slot."""
        oldest = min((int(slot) for slot in rows_by_slot if slot), default=None)
        return 0 if oldest is None else sum(oldest < self._slot_at(window.end) for window in self.windows[:-1])

    def once_had(self, rows_by_slot: Mapping[str, int], span: timedelta, steps: int = 1) -> bool:
        """Returns whether rows once kept coming for this long before the window, in at least this many steps.

        That tells a table that has fallen silent from a young one with a few stray times.
        """
        start, longest_pause = self._slot_at(self.window.start), (max(self.step, WEEK) + DAY) // self._slot
        runs: list[list[int]] = []
        for slot in sorted(int(slot) for slot in rows_by_slot if slot and int(slot) < start):
            if not runs or slot - runs[-1][-1] > longest_pause:
                runs.append([])
            runs[-1].append(slot)
        long = (run for run in runs if run[-1] - run[0] >= span // self._slot)
        return any(len({slot * self._slot // self.step for slot in run}) >= steps for run in long)

    def hours(self, window: Window) -> float:
        """Returns how long a window lasted, which for whole days depends on a change of clocks."""
        start, end = (at.replace(tzinfo=at.tzinfo or self.context.zone) for at in (window.start, window.end))
        return (end.astimezone(UTC) - start.astimezone(UTC)) / _HOUR

    @property
    def name(self) -> str:
        """What the judged window is one of, to follow "a usual": "Tuesday", or "Tuesday from 08:00 to 09:00"."""
        start, end = (self._on_the_wall(at) for at in (self.window.start, self.window.end))
        if self.length == DAY:
            return f"{start + (end - start) / 2:%A}"
        if self.length > DAY:
            return "week" if self.length == WEEK else words.duration(self.length)
        return f"{start:%A} from {start:%H:%M} to {end:%H:%M}"

    def __str__(self) -> str:
        """Returns where the judged window lies, to follow "12 rows"."""
        return str(replace(self.window, whole_periods=True))

    @cached_property
    def _groups(self) -> list[list[str]]:
        return [list(map(str, self.slots(window))) for window in self.windows]

    @cached_property
    def _slot(self) -> timedelta:
        """The longest time, up to an hour, of which the window and the zone's offsets are multiples."""
        seasons = (self.context.now.replace(month=month, day=1).astimezone(self.context.zone) for month in (1, 7))
        spans = (_HOUR, self.length, *(at.utcoffset() or _HOUR for at in seasons))
        return gcd(*(span // _MICROSECOND for span in spans)) * _MICROSECOND

    def _slot_at(self, moment: datetime) -> int:
        if self.context.layout.found[self.column].type.kind == "timestamp":
            return (
                moment.replace(tzinfo=moment.tzinfo or self.context.zone) - _EPOCH.replace(tzinfo=UTC)
            ) // self._slot
        return (self._on_the_wall(moment) - _EPOCH) // self._slot

    def _on_the_wall(self, moment: datetime) -> datetime:
        return moment.astimezone(self.context.zone).replace(tzinfo=None) if moment.tzinfo else moment
