"""The check that about the usual number of rows arrived lately."""

from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from decimal import Decimal
from fractions import Fraction
from math import ceil, floor
from typing import Any

from contracts_pipeline.checks import categories
from contracts_pipeline.checks.base import Bounds, Check, InPartition, Scope, section
from contracts_pipeline.checks.baselines.counts import Expected, expect, usable
from contracts_pipeline.checks.comparison import SLA_RULES, Ceiling, ContractVersion, Floor, Terms
from contracts_pipeline.checks.context import CheckContext
from contracts_pipeline.checks.late_rows import (
    LONGEST_WAIT,
    complete_until,
    goes_by_loads,
    loaded_until,
    up_to_newest_rows,
)
from contracts_pipeline.checks.measures import ALL_ROWS, Count, Grouped, Inside, Measure
from contracts_pipeline.checks.series import WEEK, Series, step_of
from contracts_pipeline.checks.verdicts import Verdict, in_bounds, outcome_of
from contracts_pipeline.checks.windows import DAY, recent_window
from contracts_pipeline.contract import sla, words
from contracts_pipeline.contract.columns import ColumnPath
from contracts_pipeline.contract.faults import Fault, bounds_faults, time_column_faults
from contracts_pipeline.contract.keys import time_column
from contracts_pipeline.contract.model import Contract, Severity
from contracts_pipeline.contract.sla import AUTO

_HOUR = timedelta(hours=1)
_LONGEST_WINDOW = 5 * WEEK
_LONGEST_BASELINE = 730 * DAY


@dataclass(frozen=True, kw_only=True)
class Volume(Check):
    """The rows of the last `window`, as a multiple of the usual number, are within fixed or learnt bounds."""

    kind = "volume"
    category = categories.VOLUME
    scope = Scope.TABLE
    keys = section("sla.volume", "min", "max", "window", "baseline")
    order = 20
    unit = "times the usual"
    can_replay = True
    change_rules = SLA_RULES

    band: sla.Volume
    time_column: ColumnPath

    @classmethod
    def from_contract(cls, contract: Contract) -> Iterable[Check]:
        band, column = contract.sla.volume, time_column(contract)
        if band and column and band.is_learnt == cls.is_learnt:
            yield cls(band=band, time_column=column)

    @classmethod
    def lint(cls, contract: Contract) -> Iterable[Fault]:
        if (volume := contract.sla.volume) and volume.is_learnt == cls.is_learnt:
            low, high = volume.fixed
            yield from time_column_faults(contract, "volume", window=volume.window, baseline=volume.baseline)
            if min(low or 0, high or 0) < 0:
                yield Fault(("sla", "volume"), "volume: min and max are multiples of the usual, so never negative")
            yield from cls._band_faults(volume, contract)

    @classmethod
    def _band_faults(cls, volume: sla.Volume, contract: Contract) -> Iterable[Fault]:
        yield from bounds_faults(("sla", "volume"), "volume", *volume.fixed)
        if volume.baseline < volume.window:
            yield Fault(("sla", "volume", "baseline"), "volume: the baseline must be at least one window long")

    @property
    def in_partition(self) -> InPartition:
        return InPartition.WINDOW

    @property
    def needs(self) -> Collection[ColumnPath]:
        return (self.time_column,)

    @property
    def bounds(self) -> Bounds:
        return self.band.fixed

    @property
    def promised(self) -> str:
        return f"{words.bounds(*self.band.fixed)} times the usual{self.baseline_clause}"

    @property
    def baseline_clause(self) -> str:
        return f" of the {words.duration(self.band.baseline)} before"

    def old_enough(self, context: CheckContext) -> Inside:
        """Returns the condition for rows in the baseline's first window, or before it."""
        window = recent_window(self.time_column, self.band.window, context)
        return window.moved(back=self.band.baseline, length=window.length).up_to_end

    def measures(self, context: CheckContext) -> Sequence[Measure]:
        window = recent_window(self.time_column, self.band.window, context)
        baseline = window.moved(back=window.length, length=self.band.baseline)
        return Count(window.rows), Count(baseline.rows), Count(self.old_enough(context))

    def judge(self, numbers: Sequence[Any], rows: int, context: CheckContext) -> Verdict:
        recent, in_baseline, old_enough = numbers
        baseline = words.duration(self.band.baseline)
        if not old_enough and context.once_reached_back(self, context):
            message = f"the table has lost its history: it no longer reaches back over the baseline of {baseline}"
            return Verdict("failed", message, "history lost")
        if not old_enough:
            return Verdict("skipped", f"the table does not yet reach back over the baseline of {baseline}")
        came = f"{words.count(recent, 'row')} {recent_window(self.time_column, self.band.window, context)}"
        if not in_baseline:
            # No ratio exists: rows after silence are above any max, and more silence is below any min.
            held = self.band.max is None if recent else not self.band.min
            return Verdict(outcome_of(held), f"{came}, and none in the {baseline} before", came)
        second = timedelta(seconds=1)
        usual = Fraction(in_baseline * (self.band.window // second), self.band.baseline // second)
        ratio = recent / usual
        measured = f"{words.rounded(ratio, *self.band.fixed)} times the usual"
        held = in_bounds(ratio, *self.band.fixed)
        return Verdict(outcome_of(held), f"{came}, {measured} {words.rounded(usual, 0)}", measured, float(ratio))

    @property
    def promised_in_full(self) -> str:
        window, baseline = words.duration(self.band.window), words.duration(self.band.baseline)
        return f"{self.promised} per {window} of {self.time_column}, over {baseline}"

    @property
    def agreement_text(self) -> str:
        usual = f"times the usual number of rows, going by the {words.period(self.band.baseline)} before"
        return f"The last {words.period(self.band.window)} brought {words.bounds(*self.band.fixed)} {usual}."

    def terms(self, version: ContractVersion) -> Terms:
        low, high = self.band.fixed
        bounds = {"band.min": Floor(low or None), "band.max": Ceiling(high)}
        return super().terms(version) | bounds | {"is_learnt": self.is_learnt}


@dataclass(frozen=True, kw_only=True)
class LearntVolume(Volume):
    """With an `auto` bound, the usual number and that bound are learnt from the like windows of the weeks before."""

    is_learnt = True

    severity: Severity = "medium"

    @classmethod
    def _band_faults(cls, volume: sla.Volume, contract: Contract) -> Iterable[Fault]:
        at, needed = ("sla", "volume"), history_needed(volume.window)
        low, high = volume.fixed
        if (low or 0) > 1 or (high is not None and high < 1):
            yield Fault(at, "volume: beside auto, min must be at most 1 and max at least 1, or the usual would fail")
        if volume.window % timedelta(minutes=5) or volume.window > _LONGEST_WINDOW:
            yield Fault((*at, "window"), "volume: with auto, the window is a multiple of 5m, and at most 35d")
        elif not needed <= _baseline(volume) <= _LONGEST_BASELINE:
            message = f"volume: with auto, the baseline is {words.duration(needed)} to 2y; leave it out for the default"
            yield Fault((*at, "baseline"), message)
        elif contract.sla.retention and contract.sla.retention < needed + volume.window:
            kept = words.duration(needed + volume.window)
            yield Fault(at, f"volume: auto learns from the table's own rows, so retention must be at least {kept}")

    @property
    def promised(self) -> str:
        low, high = self.band.fixed
        if self.band.min == self.band.max:
            return f"about the usual rows{self.baseline_clause}"
        sides = (
            "not unusually few rows" if self.band.min == AUTO else "not unusually many rows",
            *([f"{words.bounds(low, high)} times the usual"] if (low, high) != (None, None) else []),
        )
        return " and ".join(sides) + self.baseline_clause

    @property
    def baseline_clause(self) -> str:
        return f", as learnt per {words.duration(self.band.window)}"

    @property
    def promised_in_full(self) -> str:
        return f"{self.promised} of {self.time_column}, over {words.duration(_baseline(self.band))}"

    @property
    def agreement_text(self) -> str:
        brought = self.promised.removesuffix(self.baseline_clause)
        past = f"like windows of the {words.period(_baseline(self.band))} before"
        return f"The last {words.period(self.band.window)} brought {brought}, going by the {past}."

    def terms(self, version: ContractVersion) -> Terms:
        learnt = {f"learns {side}": Floor(getattr(self.band, side) == AUTO) for side in ("min", "max")}
        return super().terms(version) | learnt | {"band.baseline": _baseline(self.band)}

    def time_key(self, context: CheckContext) -> Hashable:
        moments = (context.now, loaded_until(self.time_column, context))
        return tuple(self._series(replace(context, now=moment)).window for moment in moments)

    def old_enough(self, context: CheckContext) -> Inside:
        """Returns the condition for rows in the oldest window that it needs, or before it."""
        return (
            self._series(replace(context, now=complete_until(self.time_column, context)))
            .earlier(self._needed)
            .up_to_end
        )

    def measures(self, context: CheckContext) -> Sequence[Measure]:
        series = self._series(context)
        wait = LONGEST_WAIT if goes_by_loads(context) else context.now - complete_until(self.time_column, context)
        later = wait // series.step + 1
        return (Grouped(ALL_ROWS, replace(series, count=series.count + later).by),)

    def judge(self, numbers: Sequence[Any], rows: int, context: CheckContext) -> Verdict:
        (by_slot,) = numbers
        series = up_to_newest_rows(self._series(context), by_slot, loaded_until)
        series = replace(series, count=series.covered(by_slot))
        *past, recent = series.totals(by_slot)
        came, needed = f"{words.count(recent, 'row')} {series}", self._needed // series.step
        # An hour may always be empty, so it takes whole days to tell that the table was silent.
        per_step = series.step // timedelta(microseconds=series.by.step)
        ends = (series.slots(window).stop for window in series.windows)
        *steps, last_step = (sum(by_slot.get(str(slot), 0) for slot in range(end - per_step, end)) for end in ends)
        places = usable(steps)
        if len(places) >= needed:
            expected = expect(past, series.season, places, DAY / self.band.window)
            return self._verdict(recent, _across_a_change_of_clocks(expected, series), came, series.name)
        silent_steps = len(steps) - 1 - max(places, default=-1)
        if series.count >= needed and not last_step and silent_steps and self.band.min:
            silence = words.long_duration(silent_steps * series.step)
            return Verdict("failed", f"{came}, and none in the {silence} before", "0 rows")
        wanted = f"{words.long_duration(self._needed)} of rows before the window"
        if series.once_had(by_slot, self._needed) or context.once_reached_back(self, context):
            return Verdict("failed", f"the table has lost its history: it no longer has {wanted}", "history lost")
        has = words.count((len(places) * series.step).days, "day")
        return Verdict("skipped", f"too little history: it needs {wanted}, and has {has}")

    def _verdict(self, recent: int, expected: Expected, came: str, name: str) -> Verdict:
        usual = Fraction(expected.usual).limit_denominator(1000)
        low, high = (
            learnt if bound == AUTO else None if bound is None else usual * Fraction(bound)
            for bound, learnt in ((self.band.min, expected.low), (self.band.max, expected.high))
        )
        outcome = outcome_of((low is None or recent >= low) and (high is None or recent <= high))
        if not usual:
            message = f"{came}, and a usual {name} has none"
            allowed = "" if high is None else f" (expected at most {high})"
            return Verdict(outcome, message + allowed, words.count(recent, "row"))
        ratio = recent / usual
        lowest, highest = (None if bound is None else bound / usual for bound in (low, high))
        places = 2
        while any(b is not None and b != ratio and round(b, places) == round(ratio, places) for b in (lowest, highest)):
            places += 1

        def shown(value: Fraction) -> Decimal:
            return Decimal(round(value * 10**places)).scaleb(-places)

        measured = f"{words.number(shown(ratio))} {'of' if shown(ratio) < 1 else 'times'} a usual {name}"
        band = words.bounds(*(None if bound is None else shown(bound) for bound in (lowest, highest)))
        limits = (None if lowest is None else float(lowest), None if highest is None else float(highest))
        return Verdict(outcome, f"{measured} (expected {band}): {came}", measured, float(ratio), expected=limits)

    @property
    def _needed(self) -> timedelta:
        return history_needed(self.band.window)

    def _series(self, context: CheckContext) -> Series:
        return Series(self.time_column, self.band.window, _baseline(self.band) // step_of(self.band.window), context)


def history_needed(window: timedelta) -> timedelta:
    """Returns how far a table must reach back before the window: three of each weekday, or six longer windows."""
    return 3 * WEEK if window <= DAY else 6 * step_of(window)


def _baseline(band: sla.Volume) -> timedelta:
    """Returns the period to learn from. The default of a fixed band is too short, and stands for the one of `auto`."""
    if band.baseline != sla.Volume.baseline:
        return band.baseline
    return 8 * WEEK if band.window <= DAY else 16 * step_of(band.window)


def _across_a_change_of_clocks(expected: Expected, series: Series) -> Expected:
    """Allows for an hour more or less, in a window in or next to which the clocks changed."""
    zone, window = series.context.zone, series.window
    start, end = (at.replace(tzinfo=at.tzinfo or zone) for at in (window.start, window.end))
    if (start - _HOUR).astimezone(zone).utcoffset() == (end + _HOUR).astimezone(zone).utcoffset():
        return expected
    hour = min(_HOUR / series.length, 1)
    return replace(expected, low=ceil(expected.low * (1 - hour)), high=floor(expected.high * (1 + hour)))
