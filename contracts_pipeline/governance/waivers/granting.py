"""Grants and revokes waivers.

Each is one commit to the waivers' table. The audit log and the notices follow from that row, so a later command or run
completes what a killed process left.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from uuid import uuid4

from contracts_pipeline.checks.base import Check, InPartition, Scope
from contracts_pipeline.checks.compiler import compile_checks, require_check
from contracts_pipeline.checks.consumers import affected_by
from contracts_pipeline.checks.report import Result
from contracts_pipeline.contract import words
from contracts_pipeline.contract.errors import ContractError
from contracts_pipeline.contract.keys import required_partitioning
from contracts_pipeline.contract.model import Contract
from contracts_pipeline.governance import audit
from contracts_pipeline.governance.alerts import incidents
from contracts_pipeline.governance.alerts.message import utc_time
from contracts_pipeline.governance.alerts.notices import send_notice
from contracts_pipeline.governance.store import Edit, Row, Store
from contracts_pipeline.governance.waivers.known_failures import known_failure
from contracts_pipeline.governance.waivers.records import WAIVERS, Waiver, read_waivers, row_of, waiver_of

GRANTED, REVOKED = "waiver_granted", "waiver_revoked"
_LONGEST = timedelta(days=90)


@dataclass(frozen=True, kw_only=True)
class Request:
    check: str
    until: datetime
    reason: str
    partition: str | None = None
    starts_at: datetime | None = None
    max_rows: int | None = None
    by: str | None = None


def grant(store: Store, contract: Contract, request: Request, now: datetime) -> tuple[Waiver, Result | None]:
    """Stores a waiver, and returns it with the check's present result, if that is known. `announce` must follow.

    Raises ContractError for a bad request, and then stores nothing.
    """
    check = require_check(contract, request.check)
    _refuse_bad_terms(request, now)
    partition = None if request.partition is None else _partition_key(contract, check, request.partition)
    read_waivers(store, contract.name)  # one that is stored where it cannot be read would end a page, and waive nothing
    known = known_failure(store, contract, check.id, partition, now)
    failing = known.failed_rows if known and known.outcome == "failed" else None
    counts_rows = check.counts_failures if known is None else known.failed_rows is not None
    if request.max_rows is not None and not counts_rows:
        raise ContractError(f"{check.id} counts no rows, so --max-rows cannot apply")
    waiver = Waiver(
        id=uuid4().hex[:12],
        contract=contract.name,
        version=contract.version,
        check=check.id,
        partition=partition,
        starts_at=request.starts_at or now,
        until=request.until,
        max_rows=failing if request.max_rows is None else request.max_rows,
        known_partitions=None if partition or request.starts_at else _known_partitions(check, known),
        reason=words.printable(" ".join(request.reason.split())),
        granted_by=words.printable(audit.actor(request.by)),
        granted_at=now,
    )
    store.append_once(WAIVERS, [row_of(waiver)])
    return waiver, known


def _known_partitions(check: Check, known: Result | None) -> list[str] | None:
    """Returns the failing partitions, if there is no count of rows to tell the known failure from a later one.

    A waiver of a check against the record allows changes to it, and so is also for periods that do not fail yet.
    """
    if known is None or known.failed_rows is not None or check.needs_record:
        return None
    return list(known.partitions) if known.partitions and not known.fails_outside_partitions else None


def _refuse_bad_terms(request: Request, now: datetime) -> None:
    until = f"--until is {utc_time(request.until)}"
    if not request.reason.strip():
        raise ContractError("--reason is empty; say why the failure is accepted")
    if request.until <= now:
        raise ContractError(f"{until}, which has passed; it is now {utc_time(now)}")
    if request.until - now > _LONGEST:
        raise ContractError(f"{until}, but a waiver must end within 90 days, by {utc_time(now + _LONGEST)}")
    if request.starts_at and request.starts_at >= request.until:
        raise ContractError(f"{until}, which is not after --from")


def _partition_key(contract: Contract, check: Check, key: str) -> str:
    partitioning = required_partitioning(contract)
    if check.in_partition is InPartition.NEVER or check.scope is Scope.SCHEMA:
        raise ContractError(f"{check.id} judges the whole table; waive it without --partition")
    return partitioning.find(key).key


def find_waiver(store: Store, waiver_id: str) -> Waiver:
    waivers = {waiver.id: waiver for waiver in read_waivers(store)}
    if waiver_id not in waivers:
        hint = words.did_you_mean(waiver_id, waivers) or "; `contracts waiver list` shows the ids"
        raise ContractError(f"no waiver has the id '{waiver_id}'{hint}")
    return waivers[waiver_id]


def revoke(store: Store, waiver: Waiver, by: str | None, now: datetime) -> Waiver:
    """Ends a waiver, unless it is revoked already, and returns it as stored. `announce` must follow."""
    revoked = replace(waiver, revoked_by=words.printable(audit.actor(by)), revoked_at=now, is_announced=False)
    stored = revoked

    def decide(rows: list[Row]) -> Edit | None:
        nonlocal stored
        stored = next((waiver_of(row) for row in rows if row["revoked_at"]), revoked)
        return Edit([row_of(revoked)]) if stored is revoked else None

    store.transact(WAIVERS, decide, [("waiver_id", "=", waiver.id)])
    return stored


def silence(store: Store, contract: Contract, waiver: Waiver, known: Result | None) -> None:
    """Applies a new waiver to the open incident, so that the paging stops before the next run."""
    if waiver.holds(waiver.granted_at) and known and waiver.allows(known.failed_rows):
        incidents.on_waiver(store, contract, (waiver.check, waiver.partition), waiver.until, waiver.granted_at)


def announce(store: Store, waiver: Waiver, contract: Contract | None) -> list[str]:
    """Logs the waiver's last change and sends its notice, each once. Returns the teams that no channel reaches."""
    audit.append(store, _events(waiver))
    unreached = []
    if contract and contract.status not in incidents.SILENT:
        check = next((check for check in compile_checks(contract) if check.id == waiver.check), None)
        teams = [consumer.team for consumer in affected_by(contract, check)]
        title, text = _notice(waiver)
        key, at = f"waiver:{waiver.id}:{'revoked' if waiver.revoked_at else 'granted'}", waiver.revoked_at
        unreached = send_notice(
            store, contract, key=key, title=title, text=text, teams=teams, now=at or waiver.granted_at
        )

    def decide(rows: list[Row]) -> Edit:
        return Edit([row | {"is_announced": True} for row in rows if row["revoked_at"] == waiver.revoked_at])

    store.transact(WAIVERS, decide, [("waiver_id", "=", waiver.id)])
    return unreached


def announce_pending(store: Store, contracts: Iterable[Contract]) -> None:
    by_name = {contract.name: contract for contract in contracts}
    for waiver in map(waiver_of, store.rows(WAIVERS, where=[("is_announced", "=", False)])):
        if waiver.contract in by_name:
            announce(store, waiver, by_name[waiver.contract])


def terms(waiver: Waiver) -> str:
    """Returns when a waiver holds and what it covers, in words."""
    start = f"from {utc_time(waiver.starts_at)} " if waiver.starts_at > waiver.granted_at else ""
    cap = "" if waiver.max_rows is None else f", for at most {words.count(waiver.max_rows, 'failing row')}"
    if waiver.known_partitions:
        cap = f", for {words.listing(waiver.known_partitions[::-1], 3)}"
    return f"{start}until {utc_time(waiver.until)}{cap}"


def _notice(waiver: Waiver) -> tuple[str, str]:
    subject, reference = f"{waiver.subject} of {waiver.contract}", f"Waiver: {waiver.id}"
    if waiver.revoked_at:
        summary = f"{waiver.revoked_by} revoked the waiver of {waiver.subject}, so a failure of it counts again."
        return f"The waiver of {subject} is revoked", f"{summary}\n{reference}"
    summary = (
        f"{waiver.granted_by} waived {waiver.subject} {terms(waiver)}. In that time its failure blocks nothing, "
        "so data that breaks the check can reach its consumers."
    )
    return f"{subject} is waived until {utc_time(waiver.until)}", f"{summary}\nReason: {waiver.reason}\n{reference}"


def _events(waiver: Waiver) -> list[audit.Event]:
    granted = audit.Event(
        event_id=f"{GRANTED}:{waiver.id}",
        event_timestamp=waiver.granted_at,
        contract_id=waiver.contract,
        version=waiver.version,
        action=GRANTED,
        actor=waiver.granted_by,
        reason=waiver.reason,
        details={
            "waiver": waiver.id,
            "check": waiver.check,
            "partition": waiver.partition,
            "from": waiver.starts_at.isoformat(),
            "until": waiver.until.isoformat(),
            "max_rows": waiver.max_rows,
            "known_partitions": waiver.known_partitions,
        },
    )
    if not (waiver.revoked_at and waiver.revoked_by):
        return [granted]
    revoked = replace(granted, event_id=f"{REVOKED}:{waiver.id}", action=REVOKED, reason=None)
    return [granted, replace(revoked, event_timestamp=waiver.revoked_at, actor=waiver.revoked_by)]
