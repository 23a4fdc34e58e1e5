"""Checks the quarantined rows again, and moves those that now pass to the table."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime
from uuid import uuid4

import numpy as np
import pyarrow as pa

from contracts_pipeline.backends.readers.frames import FrameSource
from contracts_pipeline.checks.base import Scope
from contracts_pipeline.checks.report import Result, violates
from contracts_pipeline.contract import words
from contracts_pipeline.contract.errors import SourceError
from contracts_pipeline.contract.model import Contract
from contracts_pipeline.gate.batch import VIOLATIONS, Mask, filtered
from contracts_pipeline.gate.casting import storable
from contracts_pipeline.gate.closed_periods import ClosedPeriods
from contracts_pipeline.gate.log_events import EventLog
from contracts_pipeline.gate.quarantine import PLACE, QUARANTINED_AT, RELEASES, STATUS, Quarantine, Status
from contracts_pipeline.gate.row_status import RowStates, row_states
from contracts_pipeline.gate.schema_evolution import with_current_schema
from contracts_pipeline.gate.splitting import CHECK_IDS, split_batch
from contracts_pipeline.gate.table_history import TableHistory
from contracts_pipeline.gate.tables import Address, Snapshot, address_of, retry_on_conflict
from contracts_pipeline.gate.verdict import ContractLike, batch_checks, contract_of, log, options_for, warn, with_result
from contracts_pipeline.gate.write_checks import refuse_unfilled_columns
from contracts_pipeline.gate.write_job import Receipt
from contracts_pipeline.gate.writing import TableLike, references_read_once
from contracts_pipeline.validation.options import Options


def release(
    contract: ContractLike,
    *,
    table: TableLike | None = None,
    quarantine: TableLike | None = None,
    now: datetime | None = None,
    references: Mapping[str, object] | None = None,
) -> Receipt:
    """Checks the quarantined rows again, and moves those that now pass to the table.

    The rows that stay get new `_violations`. No row is released twice, even if a release is interrupted or two run at
    once. Rows whose batch was overwritten or undone since are not released, and their `_gate_status` says so.
    A row of a closed period that has rows stays too, with the violation `backfill`.

    Args:
        contract: A loaded contract, or the path of its file.
        table: A table name, path or URI. The default is the contract's `source`.
        quarantine: The quarantine's table name, path or URI. The default is `<table>_quarantine`.
        now: The time to check against. It defaults to the current time, and one without a zone is in `sla.timezone`.
        references: The data to use for each referenced contract, by its name. The default is that contract's `source`.

    Returns:
        A receipt with the numbers of released and remaining rows, and the report.

    Raises:
        ContractViolation: The quarantined rows fail as a whole, or a check could not be measured.
        SourceError: The table is missing, or it or the quarantine cannot be read or written.

    Example:
        >>> from deltalake import DeltaTable
        >>> cp.write("contracts/orders.yaml", pa.table({"id": [4], "amount": [-40]}), quarantine=True).quarantined
        1
        >>> _ = DeltaTable("lake/main/shop/orders_quarantine").update({"amount": "40"})
        >>> receipt = cp.release("contracts/orders.yaml")
        >>> receipt.written, receipt.quarantined
        (1, 0)
    """
    contract = contract_of(contract)
    options = options_for(contract, now, references_read_once(references))
    # These rows were picked for being bad, so a percent or an average of them says nothing.
    only = {check.id for check in batch_checks(contract) if check.scope in (Scope.ROW, Scope.SCHEMA)}
    address = address_of(contract, table, options.settings)
    quarantine_table = Quarantine(contract, address, quarantine or True, options.settings)
    options, events = replace(options, only=only), EventLog()
    return retry_on_conflict(address.label, lambda: _try_release(contract, options, address, quarantine_table, events))


def _try_release(
    contract: Contract, options: Options, address: Address, quarantine: Quarantine, events: EventLog
) -> Receipt:
    # The table is opened first, since each release that it has was recorded in the quarantine before that.
    table = address.open()
    if table is None:
        raise SourceError(f"{address.label}: no Delta table is there")
    snapshot = quarantine.open()
    if snapshot is None:
        log.warning("%s: no quarantine is there, so nothing was released", quarantine.address.label)
        return Receipt(written=0, quarantined=0, table_version=table.version, report=None)
    history, stored = TableHistory(table, events), _read(snapshot)
    states = row_states(stored, snapshot, history, contract)
    _warn(states, quarantine.address.label)
    everything = _with_column(stored, STATUS, pa.array(states.statuses, pa.string()))
    set_aside = states.unfinished | states.excluded
    candidates = filtered(everything, ~states.leftover & ~set_aside)
    good, violations, report, rows = np.zeros(len(candidates), bool), candidates[VIOLATIONS].to_pylist(), None, None
    before = list(violations)
    if len(candidates):
        converted, unfit = with_current_schema(candidates, contract)
        readable = ~np.logical_or.reduce(list(unfit.values()))
        is_closed, backfill = _in_closed_periods(contract, options, converted, table)
        readable &= ~is_closed
        batch = FrameSource(filtered(converted, readable), contract)
        batch.label = quarantine.address.label
        parts = split_batch(contract, options, batch, table.rows(), percent_checks_block=False)
        report, good[readable] = with_result(parts.report, backfill), parts.good
        warn(report, {result.id for result in parts.report.results})
        for position, ids in zip(np.flatnonzero(readable & ~good), parts.violations.to_pylist(), strict=True):
            violations[position] = ids
        for position in np.flatnonzero(~readable):
            violations[position] = [f"type:{name}" for name, mask in unfit.items() if mask[position]]
            violations[position] += [backfill.id] if backfill and is_closed[position] else []
        rows = storable(batch.holding(filtered(batch.arrow, parts.good)), contract, table.schema)
        refuse_unfilled_columns(contract, rows, table)

    release_id = uuid4().hex
    if good.any() or states.leftover.any() or violations != before or states.statuses != stored[STATUS].to_pylist():
        # Ids accumulate, since an earlier release of the same rows may yet commit.
        names = [
            f"{old or ''} {release_id}" if go else old
            for old, go in zip(candidates[RELEASES].to_pylist(), good, strict=True)
        ]
        updated = _with_column(candidates, RELEASES, pa.array(names, pa.string()))
        updated = _with_column(updated, VIOLATIONS, pa.array(violations, CHECK_IDS))
        snapshot.commit(pa.concat_tables([updated, filtered(everything, set_aside)]), "overwrite")
    if good.any():
        table.commit(rows, "append", history.marks() | {f"release/{release_id}": table.version + 1})
        try:
            quarantine.delete_released(release_id)
        except SourceError as error:
            log.warning("the released rows are still in the quarantine, and the next release deletes them: %s", error)
    return Receipt(
        written=int(good.sum()),
        quarantined=int((~good).sum() + set_aside.sum()),
        excluded=int(states.excluded.sum()),
        table_version=table.version,
        report=report,
    )


def _in_closed_periods(
    contract: Contract, options: Options, rows: pa.Table, table: Snapshot
) -> tuple[Mask, Result | None]:
    """Returns the rows that `backfill` keeps in the quarantine, and its result. They hold no other row back."""
    closed = ClosedPeriods.of(contract, options)
    if closed is None:
        return np.zeros(len(rows), bool), None
    keys = closed.keys_of(rows)
    changed = closed.with_rows(set(keys), table)
    result = closed.result(changed)
    held = changed - result.waived_partitions.keys()
    return np.array([key in held for key in keys], bool) & violates(result), result


def _warn(states: RowStates, label: str) -> None:
    if unfinished := int((states.unfinished & ~states.excluded).sum()):
        count = words.count(unfinished, "row")
        log.warning("%s: the write of %s has not finished; if it failed, run it again", label, count)
    if unverified := states.statuses.count(Status.UNVERIFIED):
        log.warning(
            "%s: the table's log does not show whether an overwrite replaced %s; if none did, change %s from '%s' to "
            "'%s' and release again",
            label,
            words.count(unverified, "row"),
            STATUS,
            Status.UNVERIFIED,
            Status.CONFIRMED,
        )


def _read(quarantine: Snapshot) -> pa.Table:
    """Reads the quarantine oldest first, so that of several rows with one key the earliest is released."""
    rows = quarantine.read().cast(quarantine.schema)
    return rows.sort_by([(QUARANTINED_AT, "ascending"), (PLACE, "ascending")])


def _with_column(rows: pa.Table, name: str, values: pa.Array) -> pa.Table:
    field = rows.schema.field(name)
    return rows.set_column(rows.column_names.index(name), field, values.cast(field.type))
