"""The stored waivers."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Literal

import pyarrow as pa

from contracts_pipeline.backends.table_store.spec import (
    FLAG,
    INTEGER,
    TEXT,
    TEXTS,
    TIME,
    Filter,
    Row,
    TableSpec,
    column,
)
from contracts_pipeline.governance.store import Store
from contracts_pipeline.validation.period_record import WaivedWindow

Status = Literal["scheduled", "active", "expired", "revoked"]

WAIVERS = TableSpec(
    name="contract_waivers",
    description="One row per waiver, also after it has ended.",
    key=("waiver_id",),
    added=("known_partitions",),
    schema=pa.schema(
        [
            column("waiver_id", TEXT, "Unique to the waiver.", required=True),
            column("contract_id", TEXT, "The contract's name.", required=True),
            column("version", TEXT, "The contract's version when the waiver was granted.", required=True),
            column("check_id", TEXT, "The check whose failure is accepted.", required=True),
            column("partition", TEXT, "The key of the one partition that it covers. Null for the whole table."),
            column("starts_at", TIME, "When it begins to hold.", required=True),
            column("ends_at", TIME, "When it runs out.", required=True),
            column("max_rows", INTEGER, "The most failing rows that it covers. Null for any number."),
            column("reason", TEXT, "Why it was granted.", required=True),
            column("granted_by", TEXT, "Who granted it.", required=True),
            column("granted_at", TIME, "When it was granted.", required=True),
            column("revoked_by", TEXT, "Who revoked it."),
            column("revoked_at", TIME, "When it was revoked."),
            column("is_announced", FLAG, "Whether its last change is in the audit log and the alerts.", required=True),
            column(
                "known_partitions", TEXTS, "For a check that counts no rows, the keys that it covers. Null for any."
            ),
        ]
    ),
)

_COLUMNS = {"id": "waiver_id", "contract": "contract_id", "check": "check_id", "until": "ends_at"}


@dataclass(frozen=True, kw_only=True)
class Waiver:
    id: str
    contract: str
    version: str
    check: str
    partition: str | None = None
    starts_at: datetime
    until: datetime
    max_rows: int | None = None
    known_partitions: Sequence[str] | None = None  # the cap of a check that counts no rows
    reason: str
    granted_by: str
    granted_at: datetime
    revoked_by: str | None = None
    revoked_at: datetime | None = None
    is_announced: bool = False

    @property
    def subject(self) -> str:
        return f"{self.check} in {self.partition}" if self.partition else self.check

    @property
    def end(self) -> datetime:
        return min(self.until, self.revoked_at or self.until)

    @property
    def window(self) -> WaivedWindow:
        return WaivedWindow(self.partition, self.starts_at, self.end, is_revoked=self.revoked_at is not None)

    def status(self, at: datetime) -> Status:
        """A revoked waiver holds at no time, so that a clock that is behind cannot revive it."""
        if self.revoked_at:
            return "revoked"
        return "scheduled" if at < self.starts_at else "active" if at < self.until else "expired"

    def holds(self, at: datetime) -> bool:
        return self.status(at) == "active"

    def applies_to(self, check: str, partition: str | None) -> bool:
        is_known = not self.known_partitions or partition in self.known_partitions
        return self.check == check and self.partition in (None, partition) and is_known

    def allows(self, rows: int | None) -> bool:
        """Returns whether that many failing rows are within the cap. An unknown number is not."""
        return self.max_rows is None or (rows is not None and rows <= self.max_rows)


def read_waivers(store: Store, contract: str | None = None) -> list[Waiver]:
    """Returns all the waivers, or those of one contract, oldest first. Raises StoreError."""
    where: Sequence[Filter] = [] if contract is None else [("contract_id", "=", contract)]
    return sorted(map(waiver_of, store.rows(WAIVERS, where=where)), key=lambda each: (each.granted_at, each.id))


def current_waivers(store: Store, now: datetime, contract: str | None = None) -> list[Waiver]:
    """Returns the waivers that hold now or will hold."""
    return [waiver for waiver in read_waivers(store, contract) if waiver.status(now) in ("active", "scheduled")]


def waiver_of(row: Row) -> Waiver:
    names = {stored: own for own, stored in _COLUMNS.items()}
    return Waiver(**{names.get(name, name): value for name, value in row.items()})


def row_of(waiver: Waiver) -> Row:
    return {_COLUMNS.get(name, name): value for name, value in asdict(waiver).items()}
