"""The monitor's record of the closed periods, against which the check `backfill` holds a table."""

import json
import threading
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from itertools import islice

import pyarrow as pa

from contracts_pipeline.backends.table_store.spec import FLAG, INTEGER, TEXT, TIME, Edit, Filter, Row, TableSpec, column
from contracts_pipeline.checks.compiler import compile_checks
from contracts_pipeline.contract.columns import ColumnPath
from contracts_pipeline.contract.errors import SourceError
from contracts_pipeline.contract.model import Contract
from contracts_pipeline.governance.store import Store
from contracts_pipeline.validation.containment import cause_of
from contracts_pipeline.validation.period_record import Change, ClosedPeriod, Cut, Method, Piece, Record
from contracts_pipeline.validation.processes.messages import Callback

CLOSED_PERIODS = TableSpec(
    name="contract_closed_periods",
    description="One row per closed period that has rows. Deleting one accepts the period's present rows.",
    key=("contract_id", "is_draft", "period"),
    schema=pa.schema(
        [
            column("contract_id", TEXT, "The contract's name.", required=True),
            column("is_draft", FLAG, "A draft has a record apart from the contract in force.", required=True),
            column("period", TEXT, "The partition's key.", required=True),
            column("period_start", TIME, "When the period starts.", required=True),
            column("period_end", TIME, "When the next one starts.", required=True),
            column("seen_at", TIME, "When the monitor first saw it closed.", required=True),
            column("is_provisional", FLAG, "True if only a run for a future time saw it closed.", required=True),
            column("table_version", INTEGER, "The Delta version that the digests were taken from."),
            column("row_count", INTEGER, "The period's rows.", required=True),
            column("method", TEXT, "The columns and the cut of the digests, in a private format.", required=True),
            column("digests", TEXT, "Digests of the period's rows, in a private format.", required=True),
        ]
    ),
)
_READ_TOGETHER = 50  # contracts; a record has a row for each period, so all of a fleet's would fill the memory


class ReadAhead:
    """Reads the records of a run's contracts in groups, as the run reaches them. It is thread-safe."""

    def __init__(self, store: Store, contracts: Iterable[Contract]) -> None:
        self._store, self._lock = store, threading.Lock()
        self._unread = dict.fromkeys(each.name for each in contracts if each.sla.backfill_window is not None)
        self._rows: dict[str, list[Row]] = {}

    def take(self, name: str) -> list[Row] | None:
        """Returns a contract's rows once, since its check may change them. After that, or a fault, it returns None."""
        with self._lock, suppress(Exception):  # each contract then tries for itself, and reports the fault
            if name in self._unread:
                found: dict[str, list[Row]] = {each: [] for each in (name, *islice(self._unread, _READ_TOGETHER))}
                self._unread = {each: None for each in self._unread if each not in found}
                for row in self._store.rows(CLOSED_PERIODS, where=[("contract_id", "in", set(found))]):
                    found[row["contract_id"]].append(row)
                self._rows |= found
        return self._rows.pop(name, None)


def read_record(store: Store, contract: Contract, rows: Sequence[Row] | None = None) -> Record:
    """Returns the contract's record. One that cannot be read has a `fault`, and is never taken for empty.

    `rows` are those under the contract's name, if they have been read.
    """
    owner = {"contract_id": contract.name, "is_draft": contract.status == "draft"}
    save = Callback(partial(_save, store, owner))
    try:
        rows = store.rows(CLOSED_PERIODS, where=_filters(owner)) if rows is None else rows
        return Record([_period_of(row) for row in rows if row["is_draft"] == owner["is_draft"]], save)
    except BaseException as error:
        return Record((), save, cause_of(error))


def record_to_explain_by(store: Store, contract: Contract, only: Collection[str] | None) -> Record | None:
    """Returns a record that no check can change, or None if these checks need none or it has nothing to read."""
    if not any(check.needs_record for check in compile_checks(contract) if only is None or check.id in only):
        return None
    periods = read_record(store, contract).periods
    return Record(periods, _discard) if periods else None


def _discard(changes: Sequence[Change]) -> None:
    pass


def _save(store: Store, owner: Row, changes: Sequence[Change]) -> None:
    def decide(rows: list[Row]) -> Edit:
        held = {row["period"]: row for row in rows}
        put, delete = [], []
        for old, new in changes:
            row = held.get(next(period.key for period in (old, new) if period))
            if (row and _period_of(row)) != old:  # of racing runs, the first is the record
                continue
            if new:
                put.append(owner | _row_of(new))
            elif row:
                delete.append(row)
        return Edit(put, delete)

    try:
        store.transact(CLOSED_PERIODS, decide, _filters(owner))
    except BaseException as error:
        raise SourceError(f"the record of the closed periods cannot be written: {cause_of(error)}") from None


def _filters(owner: Row) -> list[Filter]:
    return [(name, "=", value) for name, value in owner.items()]


def _row_of(period: ClosedPeriod) -> Row:
    method, cut = period.method, period.method.cut
    written = {
        "cut": [cut.column.steps, cut.per, cut.zone, cut.first_weekday],
        "columns": [[path.steps, kind] for path, kind in method.columns],
        "by_day": method.by_day and method.by_day.steps,
    }
    return {
        "period": period.key,
        "period_start": period.start,
        "period_end": period.end,
        "seen_at": period.seen_at,
        "is_provisional": period.is_provisional,
        "table_version": period.table_version,
        "row_count": sum(piece.rows for piece in period.pieces.values()),
        "method": json.dumps(written, separators=(",", ":")),
        "digests": json.dumps(period.pieces, separators=(",", ":"), sort_keys=True),
    }


def _period_of(row: Row) -> ClosedPeriod:
    return ClosedPeriod(
        key=row["period"],
        start=row["period_start"],
        end=row["period_end"],
        seen_at=row["seen_at"],
        is_provisional=row["is_provisional"],
        table_version=row["table_version"],
        method=_method_of(row["method"]),
        pieces={day: Piece(*piece) for day, piece in json.loads(row["digests"]).items()},
    )


@lru_cache(maxsize=16)  # thousands of periods share one
def _method_of(text: str) -> Method:
    written = json.loads(text)
    (steps, *cut), by_day = written["cut"], written["by_day"]
    columns = tuple((ColumnPath(tuple(path)), kind) for path, kind in written["columns"])
    return Method(Cut(ColumnPath(tuple(steps)), *cut), columns, by_day and ColumnPath(tuple(by_day)))
