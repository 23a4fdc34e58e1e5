"""The check that a column's recent values are like its earlier ones."""

import re
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

from contracts_pipeline.checks import categories
from contracts_pipeline.checks.base import Bounds, Check, ColumnCheck, InPartition, Scope, section
from contracts_pipeline.checks.baselines.departures import FEWEST_WINDOWS, Past, departures
from contracts_pipeline.checks.baselines.summaries import UNLISTED, BySlot, Summary, category_key, total
from contracts_pipeline.checks.comparison import SLA_RULES, ContractVersion, Floor, Terms
from contracts_pipeline.checks.context import CheckContext
from contracts_pipeline.checks.late_rows import complete_until, up_to_newest_rows
from contracts_pipeline.checks.measures import Inside, Measure, Summarized
from contracts_pipeline.checks.series import Series, step_of
from contracts_pipeline.checks.verdicts import Verdict, outcome_of
from contracts_pipeline.checks.windows import DAY
from contracts_pipeline.contract import words
from contracts_pipeline.contract.columns import ColumnPath, Value
from contracts_pipeline.contract.faults import Fault, name_faults, time_column_faults
from contracts_pipeline.contract.keys import foreign_keys, partitioning_of, resolve, time_column, unique_keys
from contracts_pipeline.contract.model import Contract, Severity

_LONGEST_WINDOW = 35 * DAY
_LARGEST_VALUE = 100.0  # a constant that moves departs without bound, and a chart needs a number
_NAMED_AS_ID = re.compile(r"(^|[_ ])(id|ID|Id)$|[a-z]I[dD]$")
_NAMED_AS_PERIOD = re.compile(r"(.*_)?(year|quarter|month|week|day|date)(_key)?", re.IGNORECASE)
_NAMED_AS_TEXT = re.compile(r"(.*_)?(uuid|guid|email|phone|comment)", re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class Drift(ColumnCheck):
    """The last window's share of missing values, level, spread and mix are as the past leads one to expect."""

    kind = "drift"
    category = categories.DRIFT
    scope = Scope.TABLE
    keys = section("sla.drift", "columns", "window")
    unit = "times the allowed departure"
    can_replay = True
    is_learnt = True
    change_rules = SLA_RULES

    severity: Severity = "medium"
    window: timedelta
    time_column: ColumnPath
    watches_values: bool
    """If false, only the share of missing values is watched."""

    @classmethod
    def from_contract(cls, contract: Contract) -> Iterable[Check]:
        if not (drift := contract.sla.drift) or not (time := time_column(contract)):
            return
        unsuited = set() if drift.columns else _ids(contract) | _periods(contract) | _texts(contract)
        for path in resolve(contract, drift.columns) if drift.columns else _candidates(contract):
            column = contract.columns[path]
            suits = bool(column.allowed_values) or column.type.family in ("number", "string", "boolean", "unknown")
            watches_values = suits and path not in unsuited and path not in contract.sensitive
            if drift.columns or watches_values or not column.required:
                yield cls(column=path, window=drift.window, time_column=time, watches_values=watches_values)

    @classmethod
    def lint(cls, contract: Contract) -> Iterable[Fault]:
        if not (drift := contract.sla.drift):
            return
        yield from time_column_faults(contract, "drift", window=drift.window)
        yield from name_faults(contract, ("sla", "drift", "columns"), drift.columns or ())
        kept, retention = _history_needed(drift.window) + drift.window, contract.sla.retention
        if drift.window % timedelta(minutes=5) or drift.window > _LONGEST_WINDOW:
            yield Fault(("sla", "drift", "window"), "drift: the window is a multiple of 5m, and at most 35d")
        elif retention and retention < kept:
            message = f"drift learns from the table's own rows, so retention must be at least {words.duration(kept)}"
            yield Fault(("sla", "drift"), message)
        time = time_column(contract)
        for index, name in enumerate(drift.columns or ()):
            if time and contract.find(name) == time:
                message = f"drift: '{name}' places the rows in their windows, so it cannot drift; use volume"
                yield Fault(("sla", "drift", "columns", index), message)
        if time and not drift.columns and not any(cls.from_contract(contract)):
            yield Fault(("sla", "drift"), "drift: no column suits, since each is an id or a time; list the columns")

    @property
    def in_partition(self) -> InPartition:
        return InPartition.WINDOW

    @property
    def needs(self) -> Collection[ColumnPath]:
        return self.column, self.time_column

    @property
    def bounds(self) -> Bounds:
        return None, 1

    @property
    def promised(self) -> str:
        return f"{'values' if self.watches_values else 'missing values'}{self.baseline_clause}"

    @property
    def baseline_clause(self) -> str:
        return f" as usual for {words.duration(self.window)}"

    @property
    def promised_in_full(self) -> str:
        return f"{self.promised} of {self.time_column}"

    @property
    def agreement_text(self) -> str:
        what = "values" if self.watches_values else "share of missing values"
        verb = "are" if self.watches_values else "is"
        return f"The {what} of the last {words.period(self.window)} {verb} as the earlier rows lead one to expect."

    def terms(self, version: ContractVersion) -> Terms:
        return super().terms(version) | {"watches_values": Floor(self.watches_values)}

    def time_key(self, context: CheckContext) -> Hashable:
        moments = (context.now, complete_until(self.time_column, context))
        return tuple(self._series(replace(context, now=moment)).window for moment in moments)

    def old_enough(self, context: CheckContext) -> Inside:
        """Returns the condition for rows in the oldest window that it needs, or before it."""
        series = self._series(replace(context, now=complete_until(self.time_column, context)))
        return series.earlier(_history_needed(self.window)).up_to_end

    def measures(self, context: CheckContext) -> Sequence[Measure]:
        series, stored = self._series(context), context.layout.found[self.column].type
        later = (context.now - complete_until(self.time_column, context)) // series.step + 1
        by = replace(series, count=series.count + later).by
        listed = self._listed(context)
        if not self.watches_values:
            return (Summarized(self.column, by, "presence"),)
        if listed or stored.kind == "string":
            return (Summarized(self.column, by, "mix", listed),)
        return (Summarized(self.column, by, "numbers" if stored.family == "number" else "presence"),)

    def judge(self, numbers: Sequence[Any], rows: int, context: CheckContext) -> Verdict:
        by_slot: BySlot = numbers[0]
        series, rows_by_slot = self._series(context), {str(slot): each.rows for slot, each in by_slot.items()}
        if self.window >= DAY or by_slot.keys().isdisjoint(series.slots(series.window)):
            series = up_to_newest_rows(series, rows_by_slot)
        now, past = _summaries(series, by_slot)
        is_old_enough = series.covered(rows_by_slot) >= _windows_needed(self.window)
        if not is_old_enough or _steps_with_rows(series, by_slot) < FEWEST_WINDOWS:
            needed = _history_needed(self.window)
            wanted = f"{words.long_duration(needed)} of rows before the window"
            if series.once_had(rows_by_slot, needed, FEWEST_WINDOWS) or context.once_reached_back(self, context):
                return Verdict("failed", f"the table has lost its history: it no longer has {wanted}", "history lost")
            if not is_old_enough:
                return Verdict("skipped", f"too little history: it needs {wanted}")
        if not now.rows:
            return Verdict("skipped", f"there are no rows {series}")
        if len(past) < FEWEST_WINDOWS:
            message = f"too little history: it needs rows in {FEWEST_WINDOWS} of the {series.count} earlier windows"
            return Verdict("skipped", f"{message}, and has them in {len(past)}")
        found = departures(now, past, series.season, self._names(context))
        largest = max(found, key=lambda each: each.size)
        value = round(min(largest.size, _LARGEST_VALUE), 2)
        drifted = [each.text for each in found if round(each.size, 2) > 1]
        where = f"in {words.count(now.rows, 'row')} {series}"
        if drifted:
            message, measured = f"{'; '.join(drifted)}, {where}", largest.text
        else:
            *others, last = (each.aspect for each in found)
            aspects = f"{', '.join(others)} and {last} are" if others else f"{last} is"
            message, measured = f"the {aspects} as usual {where}", "as usual"
        return Verdict(outcome_of(not drifted), message, measured, value, expected=(0, 1))

    def _series(self, context: CheckContext) -> Series:
        return Series(self.time_column, self.window, 56 if step_of(self.window) == DAY else 16, context)

    def _listed(self, context: CheckContext) -> tuple[Value, ...]:
        is_flag = context.layout.found[self.column].type.kind == "boolean"
        return context.contract.columns[self.column].allowed_values or ((True, False) if is_flag else ())

    def _names(self, context: CheckContext) -> Mapping[str, str]:
        """Returns the values that the contract lists, by their keys in a mix."""
        is_text = context.layout.found[self.column].type.kind == "string"
        return {UNLISTED: "what is not allowed"} | {
            category_key(str(value if is_text else place)): f"'{value}'" if is_text else words.literal(value)
            for place, value in enumerate(self._listed(context))
        }


def _windows_needed(window: timedelta) -> int:
    """Returns how many earlier windows the table must reach back into: two of each weekday, or six longer ones."""
    return 14 if window <= DAY else FEWEST_WINDOWS


def _history_needed(window: timedelta) -> timedelta:
    return _windows_needed(window) * step_of(window)


def _steps_with_rows(series: Series, by_slot: BySlot) -> int:
    """Counts the earlier days or weeks that have rows at any hour, since one hour of the day may always be empty."""
    end, per_step = series.slots(series.window).stop, series.step // timedelta(microseconds=series.by.step)
    return len({(end - 1 - slot) // per_step for slot in by_slot} & set(range(1, series.count + 1)))


def _summaries(series: Series, by_slot: BySlot) -> tuple[Summary, Past]:
    """Returns the summary of the window, and those of the earlier ones that have rows.

    If the window is filled only in part, as before a load or after an outage, the others are cut to the same hours.
    """
    now, *earlier = (series.slots(window) for window in reversed(series.windows))

    def summary(slots: range) -> Summary:
        return total([by_slot[slot] for slot in slots if slot in by_slot])

    def past(windows: Iterable[range]) -> Past:
        return {ago: found for ago, found in enumerate(map(summary, windows), 1) if found.rows}

    whole, filled = past(earlier), [slot for slot in now if slot in by_slot]
    if filled and (filled[0], filled[-1]) != (now[0], now[-1]):
        start, stop = filled[0] - now.stop, filled[-1] + 1 - now.stop
        cut = past(range(max(slots.stop + start, slots.start), slots.stop + stop) for slots in earlier)
        if len(cut) >= 0.8 * len(whole):  # otherwise rows come at irregular hours, and cutting would lose them
            return summary(now), cut
    return summary(now), whole


def _candidates(contract: Contract) -> list[ColumnPath]:
    """Returns the columns that have one value in each row, apart from those that place a row in a window."""
    partitioning = partitioning_of(contract)
    placing = (time_column(contract), partitioning and partitioning.column)
    return [path for path in contract.columns if not path.in_array and path not in placing]


def _ids(contract: Contract) -> set[ColumnPath]:
    """Returns the columns that the contract shows to be ids. For other strings, their values decide."""
    unique = {key[0] for key in unique_keys(contract) if len(key) == 1}
    in_keys = {path for key in (*unique_keys(contract), *(r.columns for r in foreign_keys(contract))) for path in key}
    return unique | {
        path
        for path, column in contract.columns.items()
        if not column.allowed_values
        and (_NAMED_AS_ID.search(path.steps[-1] or "") or (path in in_keys and column.type.family == "number"))
    }


def _periods(contract: Contract) -> set[ColumnPath]:
    """Returns the columns that are named as parts of a date, and so move with the calendar."""
    names = {path: path.steps[-1] or "" for path in contract.columns}
    return {path for path, name in names.items() if _NAMED_AS_PERIOD.fullmatch(name) and "_per_" not in name}


def _texts(contract: Contract) -> set[ColumnPath]:
    """Returns the strings whose names show that they are no categories, which spares looking at their values."""
    strings = (
        path for path, each in contract.columns.items() if each.type.kind == "string" and not each.allowed_values
    )
    return {path for path in strings if _NAMED_AS_TEXT.fullmatch(path.steps[-1] or "")}
