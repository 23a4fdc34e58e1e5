"""What a check knows before any row is read: how the table's columns match the contract's, and when data arrived."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, Protocol
from zoneinfo import ZoneInfo

from contracts_pipeline.checks.grants import Grants
from contracts_pipeline.checks.measures import Inside
from contracts_pipeline.checks.reconciling import Comparison
from contracts_pipeline.contract.columns import ROOT, ColumnPath, Item
from contracts_pipeline.contract.errors import SourceError
from contracts_pipeline.contract.model import Contract
from contracts_pipeline.contract.partitions import Partition, TimePartition
from contracts_pipeline.contract.reconciliation import Reconciliation
from contracts_pipeline.contract.types import DataType, NameIndex, fits
from contracts_pipeline.contract.words import did_you_mean, listing

_MOST_HINTS = 100


@dataclass(frozen=True)
class Arrival:
    """A commit or file that brought new `rows`, or only new `values`.

    `unknown` marks a commit that may have brought nothing, or the place where the history ends.
    """

    at: datetime
    brought: Literal["rows", "values", "rows or values", "unknown"] = "rows"


class NoArrivals(Exception):
    """A context raises it where the times at which data arrived are unknown. A check that needs them is skipped."""


@dataclass(frozen=True)
class ClosedPeriods:
    """How the closed periods compare with the monitor's record of them."""

    changed: Mapping[str, str] = field(default_factory=dict)
    """By key, what each has now, in words."""
    unknown: Mapping[str, str] = field(default_factory=dict)
    """By key, why it could not be compared."""
    fault: str | None = None
    """Why nothing can be said of the other periods."""


@dataclass(frozen=True)
class Stored:
    """A declared column as the table holds it."""

    name: str | None  # None for an array's items
    type: DataType


@dataclass
class Layout:
    """The declared columns, matched to the stored ones. The fields of a missing or mistyped column are left out."""

    found: dict[ColumnPath, Stored] = field(default_factory=dict)
    missing: dict[ColumnPath, str] = field(default_factory=dict)  # with what to add to "x is missing"
    mistyped: set[ColumnPath] = field(default_factory=set)
    extra: list[ColumnPath] = field(default_factory=list)
    unparsed: Mapping[ColumnPath, str] = field(default_factory=dict)
    hints: Mapping[ColumnPath, str] = field(default_factory=dict)
    names_may_be_data: bool = False

    def stored_names(self, path: ColumnPath) -> tuple[str, ...]:
        """Returns each step of the path as the table spells it, from the top."""
        return tuple(self.found[step].name or "" for step in path.lineage)

    def why_unusable(self, path: ColumnPath) -> str | None:
        """Returns why the column's values cannot be checked, or None if they can."""
        for step in path.lineage:
            if step in self.missing:
                return f"{step} is missing from the table"
            if step in self.mistyped:
                return f"{step} has the wrong type"
        return None

    def match(
        self, contract: Contract, stored: Mapping[str, DataType], absent: Mapping[str, Sequence[str]]
    ) -> "Layout":
        self._match_fields(ROOT, ROOT, {column.name: column for column in contract.schema}, stored, absent)
        return self

    def _match_fields(
        self,
        parent: ColumnPath,
        stored_parent: ColumnPath,
        declared: Mapping[str, Item],
        stored: Mapping[str, DataType],
        absent: Mapping[str, Sequence[str]],
    ) -> None:
        index = NameIndex(stored)
        matches = {name: index.match(name) for name in declared}
        taken = set(matches.values())
        spare = [name for name in stored if name not in taken]
        self.extra += [parent.child(name) for name in spare]
        for name, stored_name in matches.items():
            path = parent.child(name)
            if stored_name is None:
                self.missing[path] = self._why_unmatched(name, [n for n in index.alike(name) if n not in taken], spare)
            elif parent != ROOT and len(index.alike(name)) > 1:
                # Engines look a struct's fields up without regard to case, and would check the wrong one.
                self.missing[path] = ": two fields differ only in letter case, so neither can be read"
            elif files := absent.get(str(stored_parent.child(stored_name))):
                self.missing[path] = f" from {listing(files, 3)}"
            else:
                held = Stored(stored_name, stored[stored_name])
                self._match_column(path, stored_parent.child(stored_name), declared[name], held, absent)

    def _match_column(
        self, path: ColumnPath, stored_path: ColumnPath, column: Item, held: Stored, absent: Mapping[str, Sequence[str]]
    ) -> None:
        self.found[path] = held
        if not fits(held.type, column.full_type):
            self.mistyped.add(path)
            return
        parts = column.parts()
        if held.type.kind == "null":
            for step, part in parts.items():
                self._match_column(path.child(step), stored_path.child(step), part, Stored(step, held.type), absent)
        elif None in parts and held.type.element:
            items = Stored(None, held.type.element)
            self._match_column(path.child(None), stored_path.child(None), parts[None], items, absent)
        elif fields := {name: part for name, part in parts.items() if name is not None}:
            self._match_fields(path, stored_path, fields, dict(held.type.fields or ()), absent)

    def _why_unmatched(self, name: str, alike: Sequence[str], spare: Sequence[str]) -> str:
        if self.names_may_be_data:
            return " from the table"
        if alike:
            return f": {listing(alike)} differ from it only in letter case, so neither can be chosen"
        if len(self.missing) >= _MOST_HINTS:  # each searches all spare columns
            return " from the table"
        return " from the table" + did_you_mean(name, spare).replace("did you mean", "was it renamed to")


class BaselineCheck(Protocol):
    """A check that compares recent rows with older ones, and so must tell a young table from one that lost its past."""

    @property
    def id(self) -> str: ...

    @property
    def time_column(self) -> ColumnPath: ...

    @property
    def baseline_clause(self) -> str:
        """The end of its `promised` text, from which the history shows the baseline that a result was judged by."""

    def old_enough(self, context: "CheckContext") -> Inside:
        """Returns the condition for rows that are as old as the start of its baseline."""


def _without_other_tables(entry: Reconciliation) -> Comparison:
    raise SourceError(f"{entry.to} is not read in this run")


@dataclass(frozen=True)
class CheckContext:
    """Everything that a check may consult besides its numbers."""

    contract: Contract
    layout: Layout
    now: datetime
    arrivals: Callable[[], Iterator[Arrival] | None]
    once_reached_back: "Callable[[BaselineCheck, CheckContext], bool]" = lambda check, context: False
    """Returns whether the table had rows as old as the check's baseline at some earlier time."""
    partition: Partition | None = None
    """The partition that is being judged, or None for the whole table."""
    delivery_of: "Callable[[CheckContext, TimePartition, datetime, datetime], Arrival | None]" = (
        lambda context, due, after, until: Arrival(until, "unknown")
    )
    """Returns an early arrival, after one time and up to another, that brought rows of a partition or a later one.

    Failing that it returns an `unknown` one if there may have been any, and else None.
    """
    closed_periods: Callable[[], ClosedPeriods | None] = lambda: None
    """Compares the closed periods with the monitor's record. It returns None in a run that has no record."""
    reconciled: Callable[[Reconciliation], Comparison] = _without_other_tables
    """Compares the two sides of a reconciliation. It raises SourceError if either cannot be aggregated."""
    grants: Callable[[Sequence[str]], Grants | None] = lambda columns: None
    """Is the table's `grants`, which are read anew in every run."""

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.contract.sla.timezone)
