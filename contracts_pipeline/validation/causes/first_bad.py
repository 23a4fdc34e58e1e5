"""Finds the commit with which a check's present breach began, by running the check on earlier versions.

A plain bisection could land on an earlier breach that was fixed. So the search goes back one commit at a time, and
bisects only a series of appends, for a check that no append can fix.
"""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cache

from contracts_pipeline.backends.table import Commit, Table, VersionedTable, VersionTooOld
from contracts_pipeline.checks.base import Check, Scope
from contracts_pipeline.checks.context import Layout
from contracts_pipeline.contract.errors import SourceError
from contracts_pipeline.contract.keys import required_partitioning
from contracts_pipeline.contract.model import Contract
from contracts_pipeline.contract.partitions import TimePartition
from contracts_pipeline.validation.incremental.state import StateStore
from contracts_pipeline.validation.judging import reason_to_skip
from contracts_pipeline.validation.options import Options
from contracts_pipeline.validation.period_record import Record
from contracts_pipeline.validation.runner import evaluate


class Unknown(Exception):
    """No commit can be named. The message says why."""


class OutOfTime(Unknown):
    pass


class StatesInMemory(StateStore):
    """Lets the versions of a table share the counts of the files that they share."""

    def __init__(self) -> None:
        self._texts: dict[str, str] = {}

    def load(self, key: str) -> str | None:
        return self._texts.get(key)

    def save(self, key: str, text: str) -> None:
        self._texts[key] = text


@dataclass
class Search:
    contract: Contract
    check: Check
    table: VersionedTable
    """The version on which the check is known to fail."""
    now: datetime
    options: Options
    parents: Mapping[str, Table]
    """The other tables that the check reads, as they are now."""
    deadline: float
    """When to give up, by `time.monotonic`."""
    _states: StateStore = field(default_factory=StatesInMemory)

    def __post_init__(self) -> None:
        self._fails = cache(self._run)
        self._oldest_bad = self.table.version

    def first_bad(self) -> Commit:
        """Returns the commit that broke the check. Raises Unknown."""
        try:
            found = self._search()
            self._confirm(found)
        except OutOfTime:
            raise Unknown(
                f"the search ran out of time; it has failed since {self.table.named(self._oldest_bad)} or earlier"
            ) from None
        except SourceError:
            raise Unknown("the table's history cannot be read") from None
        return found

    def _search(self) -> Commit:
        for series in self._series():
            oldest = series[-1]
            if self._fails_at(oldest.version, oldest) is not True:
                return self._bisect(series)
            self._oldest_bad = oldest.version
            if oldest.version == 0 and self.check.scope is Scope.TABLE:
                raise Unknown("it fails in every version")
            if oldest.version == 0:
                return oldest
            before = self._fails_at(oldest.version - 1, oldest)
            if isinstance(before, Unknown):
                raise self._beyond_reach(before)
            if not before:
                return oldest
        raise self._beyond_reach(Unknown("the log has been cleaned up"))

    def _series(self) -> Iterator[list[Commit]]:
        """Yields the commits, newest first, in series within which the check can go bad but never good again."""
        series: list[Commit] = []
        for commit in self.table.commits():
            series.append(commit)
            if commit.removed or commit.altered or not self.check.stays_failed_under_appends(self.contract):
                yield series
                series = []
        if series:
            yield series

    def _bisect(self, series: Sequence[Commit]) -> Commit:
        """Searches a series whose oldest version is not known to fail."""
        if len(series) == 1:  # so it failed a moment before the next commit, and not after its own
            verdict = self._fails_at(series[0].version, series[0])
            raise self._beyond_reach(verdict) if isinstance(verdict, Unknown) else self._by_the_clock(series[0])
        bad, other = 0, len(series) - 1
        while other - bad > 1:
            middle = (bad + other) // 2
            if self._fails_at(series[middle].version, series[middle]) is True:
                bad, self._oldest_bad = middle, series[middle].version
            else:
                other = middle
        if isinstance(before := self._fails_at(series[other].version, series[other]), Unknown):
            raise self._beyond_reach(before)
        return series[bad]

    def _confirm(self, commit: Commit) -> None:
        """Makes sure that the commit's rows were bad when they were written, and have not only become so."""
        then, named = min(commit.at, self.now), self.table.named(commit.version)
        parents = {name: _as_of(parent, commit.at) for name, parent in self.parents.items()}
        if isinstance(failed := self._run(commit.version, then, parents), Unknown):
            raise Unknown(f"the failing rows came with {named}, which cannot be judged as of its time")
        if not failed:
            if not parents or self._run(commit.version, then) is False:
                raise self._by_the_clock(commit)
            names = " or ".join(parents)
            raise Unknown(f"the rows had their match when {named} was written; {names} has changed since")

    def _fails_at(self, version: int, commit: Commit) -> bool | Unknown:
        """Judges a version just before or after a commit. A check of the table over time is judged as of then."""
        if self.check.scope is not Scope.TABLE:
            return version == self.table.version or self._fails(version, self.now)
        then = min(commit.at, self.now)
        partitions = (required_partitioning(self.contract).find(key) for key in self.options.partitions)
        is_early = any(isinstance(partition, TimePartition) and then < partition.end for partition in partitions)
        return not is_early and self._fails(version, then)

    def _run(self, version: int, now: datetime, parents: Mapping[str, Table] | None = None) -> bool | Unknown:
        if time.monotonic() > self.deadline:
            raise OutOfTime
        named = self.table.named(version)
        self.options.progress(f"running {self.check.id} on {named}")
        options = Options(
            settings=self.options.settings,
            now=now,
            references=self.parents if parents is None else parents,
            only={self.check.id},
            partitions=self.options.partitions,
            state_store=self._states,
            closed_periods=self._record_at(version),
        )
        try:
            table = self.table if version == self.table.version else self.table.at(version)
            if reason_to_skip(self.check, Layout().match(self.contract, table.columns, table.absent)):
                return False
            is_schema = self.check.scope is Scope.SCHEMA
            with evaluate(self.contract, replace(options, schema_only=is_schema), table) as found:
                (result,) = found.report.results
        except VersionTooOld:
            return Unknown(f"{named} has been cleaned up")
        except SourceError:
            return Unknown(f"{named} cannot be read, as happens once VACUUM has removed its files")
        if result.outcome == "error" and not is_schema:
            return Unknown(f"on {named} the check could not run")
        return result.outcome == "failed"

    def _record_at(self, version: int) -> Record | None:
        """Leaves out the closed periods that were recorded from a later version, and could change until then."""
        if (record := self.options.closed_periods) is None:
            return None
        later = {self.table.id_of(each) for each in range(version + 1, self.table.version + 1)}
        later -= {None, self.table.id_of(version)}
        return replace(record, periods=[period for period in record.periods if period.table_version not in later])

    def _beyond_reach(self, cause: Unknown) -> Unknown:
        return Unknown(f"it has failed since {self.table.named(self._oldest_bad)} or earlier, and {cause}")

    def _by_the_clock(self, commit: Commit) -> Unknown:
        return Unknown(f"it began as time passed, after {self.table.named(commit.version)}")


def _as_of(table: Table, moment: datetime) -> Table:
    """Returns the version that a table had at some time. Raises Unknown if that is out of reach."""
    if not isinstance(table, VersionedTable):
        return table
    oldest = None
    for oldest in table.commits():
        if oldest.at <= moment:
            break
    # A parent that was made later than its child's rows is taken as it began.
    if oldest is None or (oldest.at > moment and oldest.version):
        raise Unknown(f"the log of {table.label} does not reach back to when the rows without a match were written")
    return table if oldest.version == table.version else table.at(oldest.version)
