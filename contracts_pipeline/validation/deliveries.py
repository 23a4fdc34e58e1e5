"""Finds the commit or file that brought rows of a due partition.

Of a table with versions it needs only the history and time travel, which every engine has. It counts the due rows in a
few versions and bisects, so a run of thousands of appends costs a dozen counts.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from copy import copy
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property, partial
from itertools import takewhile, tee
from typing import TYPE_CHECKING, Literal, TypeVar

from contracts_pipeline.backends.registry import engine_for
from contracts_pipeline.backends.table import BackendUnavailable, Commit, Table, VersionedTable
from contracts_pipeline.checks import measures as m
from contracts_pipeline.checks.context import Arrival, CheckContext, Layout, Stored
from contracts_pipeline.checks.partitions import rows_of
from contracts_pipeline.contract.columns import ColumnPath
from contracts_pipeline.contract.errors import SourceError
from contracts_pipeline.contract.keys import required_partitioning
from contracts_pipeline.contract.partitions import TimePartition
from contracts_pipeline.contract.settings import Settings

if TYPE_CHECKING:
    from contracts_pipeline.contract.rules.sql import RuleSql

_MOST_VERSIONS = 200  # that one search looks at; only commits that may remove rows need one each

_Answer = TypeVar("_Answer")
Side = Literal["due", "older", "all"]
"""The rows of the due partition and the later ones, those before it, or every row."""


@dataclass(frozen=True)
class Deliveries:
    """The deliveries of one table. A replay shares one among its runs, so that no version is counted twice."""

    table: Table
    settings: Settings
    counted: dict[tuple[int, int], int | None] = field(default_factory=dict)
    """The due rows, by version and partition."""
    decided: dict[tuple[int, int], bool | None] = field(default_factory=dict)
    """Whether a commit delivered due rows again, by version and partition."""

    @cached_property
    def _history(self) -> Iterator[Commit]:
        """Each copy of it yields the commits, and only the first reads them."""
        assert isinstance(self.table, VersionedTable)
        return tee(self.table.commits(), 1)[0]

    def first(
        self,
        context: CheckContext,
        due: TimePartition,
        after: datetime,
        until: datetime,
        *,
        history: Iterable[Commit] | None = None,
    ) -> Arrival | None:
        """Implements `CheckContext.delivery_of`. `history` has the commits so far, newest first."""
        if not isinstance(self.table, VersionedTable):
            return self._first_file(context, due, after, until)
        commits, is_complete = [], False
        for commit in copy(self._history) if history is None else history:
            is_complete = commit.at <= after or commit.version == 0
            if commit.at <= after:
                break
            commits.append(commit)
        commits.reverse()
        search = _Search(self, self.table, context, due, commits)
        # Writers' clocks differ, but no commit came later than the one that follows it.
        end = max((place for place, commit in enumerate(commits, 1) if commit.at <= until), default=0)
        found = search.first(commits[:end])
        return found or (None if is_complete else Arrival(until, "unknown"))

    def _first_file(
        self, context: CheckContext, due: TimePartition, after: datetime, until: datetime
    ) -> Arrival | None:
        times = sorted({arrival.at for arrival in self.table.arrivals() or () if after < arrival.at <= until})

        def has_come_by(moment: datetime) -> bool:
            return _measure(self.table.files_within(after, moment), context, due, "due", self.settings) > 0

        if not times or not has_come_by(times[-1]):
            return None
        return Arrival(times[bisect_left(times[:-1], True, key=has_come_by)])


class _Search:
    def __init__(
        self,
        shared: Deliveries,
        table: VersionedTable,
        context: CheckContext,
        due: TimePartition,
        commits: list[Commit],
    ) -> None:
        """`commits` are all from the first of interest on, oldest first."""
        self._shared, self._table, self._context, self._due, self._commits = shared, table, context, due, commits
        self._versions: set[int] = set()

    def first(self, commits: Sequence[Commit]) -> Arrival | None:
        """Returns an early one of these commits that brought due rows, or else one that may have, or else None."""
        if not commits:
            return None
        if len(self._versions) > _MOST_VERSIONS:
            return Arrival(commits[0].at, "unknown")
        if len(commits) == 1:
            brought = self._brought_due_rows(commits[0])
            return None if brought is False else Arrival(commits[0].at, "rows" if brought else "unknown")
        rose = self._rose(commits)
        if rose is False and all(commit.only_adds for commit in commits):
            return None
        halves = [commits[: len(commits) // 2], commits[len(commits) // 2 :]]
        if rose and self._rose(halves[0]) is False:
            halves.reverse()
        one = self.first(halves[0])
        if one and one.brought == "rows":
            return one
        other = self.first(halves[1])
        return other or one

    def _rose(self, commits: Sequence[Commit]) -> bool | None:
        before, after = self._count(commits[0].version - 1), self._count(commits[-1].version)
        return None if after is None or (after and before is None) else after > (before or 0)

    def _brought_due_rows(self, commit: Commit) -> bool | None:
        """Returns None if it cannot be known."""
        if commit.brought in (None, "values") or (after := self._count(commit.version)) == 0:
            return False
        if after is None or commit.write.kind == "update":
            return None
        rose = self._rose([commit])
        if rose or (commit.only_adds and rose is not None):
            return rose
        # The due rows are no more than before: the commit either delivered them again, or only copied them.
        key, decided = (commit.version, self._due.index), self._shared.decided
        if key not in decided:
            decided[key] = _unless_unreadable(partial(self._delivered_again, commit))
        found = decided[key]
        return None if found and commit.brought != "rows" and not commit.write.predicate else found

    def _delivered_again(self, commit: Commit) -> bool | None:
        write, version = commit.write, commit.version
        if written := self._table.rows_written_by(version):
            return _measure(written, self._context, self._due, "due", self._shared.settings) > 0
        if commit.only_adds:  # the version before it cannot be read
            return None
        if write.predicate and (found := self._by_predicate(commit, write.predicate)) is not None:
            return found
        is_plain_overwrite = write.kind == "overwrite" and not write.predicate
        if write.kind == "replace" or (is_plain_overwrite and write.rows == self._table.rows_at(version)):
            return True
        if not self._changed(version, "due"):
            return False if write.kind == "merge" else None
        # An overwrite of some storage partitions copies nothing, so other values in as many rows are new.
        if is_plain_overwrite and self._count(version) == self._count(version - 1):
            return True
        # It brought rows, so they are due ones if the older rows are the same.
        return None if self._changed(version, "older") else True

    def _by_predicate(self, commit: Commit, predicate: str) -> bool | None:
        """After an overwrite with a predicate, the rows that meet it are the new ones."""
        from contracts_pipeline.backends.readers.delta.predicates import readings_of  # it loads the grammar of rules
        from contracts_pipeline.contract.rules.sql import parse_condition

        table = self._at(commit.version)
        types = {
            str(path): stored.type for path, stored in _layout(table, self._context).found.items() if path == path.top
        }

        def count(reading: "RuleSql", side: Side) -> int:
            meeting = m.Count(m.BreaksRule(parse_condition("1 = 0", types), where=reading))
            then = replace(self._context, now=commit.at)
            return _measure(table, then, self._due, side, self._shared.settings, lambda layout: meeting)

        for reading in readings_of(predicate, types):
            if not count(reading, "due"):
                return False
            # A time without a zone was read in the writer's, so the reading must also account for what was written.
            if commit.write.rows in (None, count(reading, "all")):
                return True
        return None

    def _changed(self, version: int, side: Side) -> bool:
        def digest(layout: Layout) -> m.Digest:
            return m.Digest(tuple(path for path in self._context.contract.columns if is_read(path, layout)), "")

        def is_read(path: ColumnPath, layout: Layout) -> bool:
            return not path.in_array and path in layout.found

        tables = map(self._at, (version - 1, version))
        before, after = (
            _measure(each, self._context, self._due, side, self._shared.settings, digest) for each in tables
        )
        return before != after

    def _count(self, version: int) -> int | None:
        """Returns the due rows of a version, or None if it cannot be read."""
        key, counted = (version, self._due.index), self._shared.counted
        if version < 0:
            return 0
        self._versions.add(version)
        if key not in counted:
            counted[key] = self._read_count(version)
            if counted[key] is None and (same := self._last_with_the_rows_of(version)) != version:
                counted[key] = self._read_count(same)
        return counted[key]

    def _read_count(self, version: int) -> int | None:
        settings = self._shared.settings
        return _unless_unreadable(lambda: _measure(self._at(version), self._context, self._due, "due", settings))

    def _last_with_the_rows_of(self, version: int) -> int:
        """Returns the version after the compactions that follow one, whose own files VACUUM may have taken."""
        later = (commit for commit in self._commits if commit.version > version)
        upkeep = takewhile(lambda c: c.write.kind == "other" and not c.removed and c.brought is None, later)
        return max((commit.version for commit in upkeep), default=version)

    def _at(self, version: int) -> Table:
        return self._table if version == self._table.version else self._table.at(version)


def _unless_unreadable(read: Callable[[], _Answer]) -> _Answer | None:
    try:
        return read()
    except BackendUnavailable:  # it says nothing about the version
        raise
    except SourceError:
        return None


def _layout(table: Table, context: CheckContext) -> Layout:
    """Returns a layout that has the undeclared columns too, since a predicate may name them."""
    layout = Layout().match(context.contract, table.columns, table.absent)
    for path in layout.extra:
        if path == path.top:
            layout.found.setdefault(path, Stored(str(path), table.columns[str(path)]))
    return layout


def _measure(
    table: Table,
    context: CheckContext,
    due: TimePartition,
    side: Side,
    settings: Settings,
    measure_for: Callable[[Layout], m.Aggregate] = lambda layout: m.ALL_ROWS,
) -> int:
    """Returns a measure of some rows of one version. Raises SourceError."""
    layout, partitioning = _layout(table, context), required_partitioning(context.contract)
    if reason := layout.why_unusable(partitioning.column):
        raise SourceError(f"{table.label}: {reason}")
    own = rows_of(partitioning, due, due, layout)
    assert isinstance(own, m.Inside)
    rows = m.Inside(own.column, (m.Limit(">=" if side == "due" else "<", own.limits[0].bound),))
    with closing(engine_for(table, replace(context, layout=layout), settings)) as engine:
        (found,) = (engine if side == "all" else engine.within(rows)).measure([measure_for(layout)]).values()
    if isinstance(found, m.Unmeasured):
        raise SourceError(f"{table.label}: its rows could not be counted: {found.cause}")
    return int(found or 0)
