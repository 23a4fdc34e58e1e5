"""Decides whether a batch may be committed to one version of a table, and casts the rows that may."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

from contracts_pipeline.backends.readers.frames import FrameSource
from contracts_pipeline.backends.table import Table
from contracts_pipeline.checks.base import Check, Scope
from contracts_pipeline.checks.report import Report, Result, violates
from contracts_pipeline.checks.row_checks import DuplicateCheck
from contracts_pipeline.contract.errors import SourceError
from contracts_pipeline.contract.keys import partitioning_of
from contracts_pipeline.contract.model import Contract
from contracts_pipeline.contract.partitions import OUTSIDE
from contracts_pipeline.contract.types import match_name
from contracts_pipeline.gate.batch import filtered
from contracts_pipeline.gate.casting import Unstorable, storable
from contracts_pipeline.gate.closed_periods import ClosedPeriods
from contracts_pipeline.gate.errors import ContractViolation
from contracts_pipeline.gate.regions import Region, keys_of
from contracts_pipeline.gate.resulting_table import ResultingTable, RowsOutside
from contracts_pipeline.gate.splitting import SplitBatch, split_batch
from contracts_pipeline.gate.tables import Mode, Snapshot
from contracts_pipeline.gate.verdict import (
    batch_checks,
    judge,
    outside_the_partition,
    partition_checks,
    warn,
    with_error,
    with_result,
)
from contracts_pipeline.validation.containment import unchecked
from contracts_pipeline.validation.options import Options
from contracts_pipeline.validation.runner import evaluate


@dataclass(frozen=True)
class Checked:
    """What a write commits. The rows have the types in which they are stored."""

    rows: pa.Table
    new_schema: bool  # whether the rows' schema replaces the table's
    predicate: str | None  # for the stored rows that they replace, unless those are all or none
    bad_rows: pa.Table | None
    violations: pa.Array | None  # of each bad row


@dataclass(frozen=True)
class Proposal:
    """A batch, and what it is to do to a table."""

    contract: Contract
    options: Options
    batch: FrameSource
    mode: Mode
    region: Region | None = None
    """Where all of the batch's rows must lie. An overwrite replaces nothing else."""
    keys: Sequence[str] = ()
    """The contract's partitions that the region is in."""
    is_enforced: bool = True
    """If false, only rows that the table cannot take block the write."""

    @property
    def judged(self) -> Sequence[str]:
        """The partitions that are judged as the write would leave them. A part of one is judged as a batch."""
        return self.keys if self.region and len(self.region.dimensions) == 1 else ()

    def check(self, table: Snapshot | None, *, splits: bool) -> tuple[list[Report], Checked | None]:
        """Returns the reports, and what to commit unless one of them blocks. With `splits`, bad rows are set aside."""
        try:
            return self._check(table, splits)
        except ContractViolation as violation:
            return [replace(violation.report, partition=key) for key in self.judged] or [violation.report], None

    def _check(self, table: Snapshot | None, splits: bool) -> tuple[list[Report], Checked | None]:
        first, parts = self._check_batch(table, splits)
        try:
            checked = self._cast(table, parts)
        except Unstorable as error:
            whole = self._judge(self.options, table) if self.judged and not splits else first
            raise ContractViolation(with_error(whole, str(error))) from None
        if self.judged:
            reports = self._judge_partitions(checked.rows, table, self.judged, partition_checks(self.contract))
        else:
            reports = [first if splits else self._with_keys_by_partition(first, checked.rows, table)]
        found = self._closed_results(checked.rows, table, reports)
        reports = [with_result(report, result) for report, result in zip(reports, found, strict=True)]
        is_split = {result.id for result in first.results} if splits else set()
        faults = (r for report in reports for r in report.results if violates(r) or r.outcome == "error")
        if self.is_enforced and any(self.judged or result.id not in is_split for result in faults):
            return reports, None
        reports = [_with_batch_results(report, first) for report in reports] if self.judged else reports
        for report in reports:
            warn(report, is_split)
        return reports, checked

    def _check_batch(self, table: Snapshot | None, splits: bool) -> tuple[Report, SplitBatch | None]:
        """Returns the report on the batch, and the split if any row is bad. Raises ContractViolation."""
        options = self.options
        if self.judged:  # the rest is left to the partitions' own reports
            scopes = (Scope.SCHEMA, Scope.ROW) if splits else (Scope.SCHEMA,)
            options = replace(options, only={c.id for c in batch_checks(self.contract) if c.scope in scopes})
        if not splits:
            report = self._judge(options, table)
            if self.is_enforced and not report.passed:
                raise ContractViolation(self._judge(self.options, table) if self.judged else report)
            return report, None
        parts = split_batch(self.contract, options, self.batch, self._kept(table), percent_checks_block=True)
        if parts.good.all():
            return parts.report, None
        if self.mode == "overwrite" and not parts.good.any():
            emptied = "partition" if self.region else "table"
            raise ContractViolation(
                with_error(parts.report, f"no row is good, so overwriting would empty the {emptied}")
            )
        return parts.report, parts

    def _judge(self, options: Options, table: Snapshot | None) -> Report:
        try:
            return judge(self.contract, options, self.batch, self._kept(table))
        except SourceError as error:
            if self.is_enforced:
                raise
            return unchecked(self.contract, options.only, str(error), options.now)

    def _with_keys_by_partition(self, report: Report, rows: pa.Table, table: Snapshot | None) -> Report:
        """Holds an append's repeated keys to their tolerance in each partition, which takes the stored rows too."""
        tolerated = {result.id for result in report.results if result.outcome == "passed" and result.failed_rows}
        checks = [c for c in batch_checks(self.contract) if isinstance(c, DuplicateCheck) and c.id in tolerated]
        partitioning = partitioning_of(self.contract)
        if not (checks and partitioning and table and self.mode == "append"):
            return report
        keys = sorted(set(keys_of(rows, partitioning)) - {OUTSIDE})
        failed = {
            result.id: replace(result, message=f"in the partition {own.partition}, {result.message}")
            for own in (self._judge_partitions(rows, table, keys, checks) if keys else ())
            for result in own.results
            if result.outcome != "passed"
        }
        return replace(report, results=tuple(failed.get(result.id, result) for result in report.results))

    def _judge_partitions(
        self, rows: pa.Table, table: Snapshot | None, keys: Sequence[str], checks: Sequence[Check]
    ) -> list[Report]:
        """Returns the report on each of these partitions, in the table as the write would leave it."""
        options = replace(self.options, only={check.id for check in checks}, partitions=keys)
        kept = self._kept(table)
        resulting: Table = FrameSource(rows, self.contract)
        if table and kept:
            resulting = ResultingTable(kept, table.schema, rows, table.rows())
        try:
            with evaluate(self.contract, options, resulting) as found:
                return found.reports
        except SourceError as error:
            if self.is_enforced:
                raise
            return [unchecked(self.contract, options.only, str(error), options.now, key) for key in keys]

    def _kept(self, table: Snapshot | None) -> Table | None:
        """Returns the stored rows that the write leaves in place, or None if it leaves none."""
        if table is None or self.mode == "append":
            return table.rows() if table else None
        if self.region is None:
            return None
        try:
            self.region.predicate(table.schema)
        except Unstorable:  # the write is refused for that cause, once the batch has its report
            return None
        return RowsOutside(table.rows(), self.region)

    def _cast(self, table: Snapshot | None, parts: SplitBatch | None) -> Checked:
        batch, region = self.batch, self.region
        good = batch.holding(filtered(batch.arrow, parts.good)) if parts else batch
        rows, new_schema = self._cast_good_rows(good, table)
        bad_rows = storable(batch.holding(filtered(batch.arrow, ~parts.good)), self.contract) if parts else None
        predicate = None
        if region:
            predicate = region.predicate(table.schema if table else rows.schema)
            # Bad rows too: the next write of this partition would not replace them in the quarantine.
            if strays := sum(int((~region.mask(some)).sum()) for some in (rows, bad_rows) if some is not None):
                raise Unstorable(outside_the_partition(strays, self.judged))
        predicate = predicate if self.mode == "overwrite" else None
        return Checked(rows, new_schema, predicate, bad_rows, parts.violations if parts else None)

    def _cast_good_rows(self, good: FrameSource, table: Snapshot | None) -> tuple[pa.Table, bool]:
        if table is None:
            return storable(good, self.contract), False
        if self.mode == "append" or self.region:
            rows = storable(good, self.contract, table.schema)
            refuse_unfilled_columns(self.contract, rows, table)
            return rows, False
        try:
            rows = storable(good, self.contract, table.schema)
        except Unstorable:
            return storable(good, self.contract), True
        # After an overwrite, a column that the rows lack would only be an empty one that nobody declared.
        return rows, not set(table.schema.names) <= set(rows.column_names)

    def _closed_results(self, rows: pa.Table, table: Snapshot | None, reports: Sequence[Report]) -> list[Result | None]:
        """Returns the result of `backfill` for each report."""
        closed = ClosedPeriods.of(self.contract, self.options)
        if closed is None:
            return [None] * len(reports)
        if table is None:
            changed = set()
        elif self.mode == "append":
            changed = closed.changed_by_append(rows, table)
        elif self.region:
            changed = closed.changed_by_replacing(self.keys, self.region, rows, table)
        else:
            changed = closed.changed_by_overwrite(rows, table)
        return [closed.result(changed & {report.partition} if self.judged else changed) for report in reports]


def refuse_unfilled_columns(contract: Contract, rows: pa.Table, table: Snapshot) -> None:
    """Refuses an append that adds a required or renamed column, since the table's older rows would lack its values."""
    for column in contract.schema:
        is_new = match_name(column.name, rows.column_names) and not match_name(column.name, table.schema.names)
        was = column.renamed_from and match_name(column.renamed_from, table.schema.names)
        if is_new and (column.required or was) and table.file_count:
            how = f"rename {was} in the table" if was else "add it to the table and fill it"
            raise Unstorable(f"{table.address.label} has no column {column.name}, and its rows need one; {how} first")


def _with_batch_results(report: Report, batch: Report) -> Report:
    """Adds to a partition's report what only the batch shows: its own schema, and the rows that were set aside."""
    found = {result.id: result for result in batch.results if result.outcome == "failed" or result.failed_rows}
    return replace(report, results=tuple(found.get(result.id, result) for result in report.results))
