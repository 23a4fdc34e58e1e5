"""The alerting steps that monitors call. A delivery or a governance table that fails costs no alert."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from contracts_pipeline.checks.compiler import compile_checks
from contracts_pipeline.checks.report import Report
from contracts_pipeline.contract import words
from contracts_pipeline.contract.model import Contract
from contracts_pipeline.contract.settings import Settings
from contracts_pipeline.governance.alerts import lifecycle, outbox
from contracts_pipeline.governance.alerts.acknowledgments import log_acknowledgments
from contracts_pipeline.governance.alerts.breaches import (
    affected_consumers,
    apply_reports,
    apply_waiver,
    is_outdated,
    note_judged,
)
from contracts_pipeline.governance.alerts.message import About, Finding, Kind
from contracts_pipeline.governance.alerts.results import WaiverEnd, never_ends
from contracts_pipeline.governance.alerts.routing import Routes
from contracts_pipeline.governance.alerts.senders import log
from contracts_pipeline.governance.alerts.state import (
    OPEN,
    Change,
    Diagnosis,
    State,
    change_each,
    change_states,
    read_state,
    read_states,
)
from contracts_pipeline.governance.alerts.tables import ALERT_STATE
from contracts_pipeline.governance.registry.loosening import loosened
from contracts_pipeline.governance.store import Store, StoreError
from contracts_pipeline.loading.tree import BrokenFile, Tree
from contracts_pipeline.validation.options import applicable_checks

SILENT = ("draft", "retired")


def on_report(store: Store, contract: Contract, *reports: Report) -> None:
    """Opens, escalates, reminds of or resolves the contract's incident, in one commit for all the reports."""
    if contract.status not in SILENT:
        update(store, "breach", contract.name, change_for(store.settings, contract, reports))


def change_for(
    settings: Settings,
    contract: Contract,
    reports: Sequence[Report],
    diagnosis: Diagnosis | None = None,
    run: str | None = None,
    waiver_end: WaiverEnd = never_ends,
) -> Change:
    """Returns what the reports do to the contract's state. `run` is the link or the id of their Dagster run."""
    checks = {check.id: check for check in applicable_checks(contract, settings)}
    runs: dict[tuple[datetime, bool], list[Report]] = {}
    for report in reports:
        runs.setdefault((report.checked_at, report.partition is None), []).append(report)

    def change(state: State) -> None:
        state.diagnosis, pending = diagnosis or state.diagnosis, {delivery.id for delivery in state.outbox}
        for (at, _), together in sorted(runs.items()):
            now = datetime.now(UTC)
            if not is_outdated(state, at, now):
                describe(state, contract)
            apply_reports(state, contract, checks, together, now, settings.alerts, waiver_end)
        for delivery in state.outbox:
            if delivery.id not in pending:
                delivery.message = replace(delivery.message, run=run)
                if state.incident and run:
                    state.incident.run = run

    return change


def on_waiver(store: Store, contract: Contract, covered: tuple[str, str | None], until: datetime, at: datetime) -> None:
    """Stops the alerts on a check's failure, in one partition or in all of the table."""
    checks = {check.id: check for check in compile_checks(contract)}
    settings = store.settings.alerts
    update(store, "breach", contract.name, lambda s: apply_waiver(s, contract, checks, covered, until, at, settings))


def open_checks(store: Store) -> dict[str, list[str]]:
    """Returns the checks that keep each contract's incident open, or nothing if that cannot be read."""
    try:
        rows = store.rows(ALERT_STATE, ["contract_id", "checks"], [OPEN, ("kind", "=", "breach")])
    except StoreError:
        return {}
    return {row["contract_id"]: row["checks"] or [] for row in rows}


def send_pending(store: Store) -> None:
    """Sends the alerts that are still pending, retrying those that failed."""
    with logging_store_errors():
        outbox.deliver(store, retry=True)


def _on_invalid_file(store: Store, broken_file: BrokenFile, at: datetime) -> None:
    """Alerts the channels that the contract named when it was last valid. `on_tree` resolves the incident."""
    if broken_file.status in SILENT:
        return
    path = _absolute(broken_file.path)
    known = State(kind="breach", name="")
    with logging_store_errors():
        states = read_states(store, ("kind", "=", "breach"))
        known = next((state for state in states if state.name == broken_file.name or state.file == str(path)), known)
    template = Finding(check="", severity="high", measured="", promised="", consumers=known.consumers)
    findings = [
        replace(template, check=f"line {p.line}, column {p.column}", measured=p.message) for p in broken_file.problems
    ]

    def change(state: State) -> None:
        state.about, state.routes, state.file = known.about, known.routes, str(path)
        lifecycle.open_or_update(state, findings, at, store.settings.alerts)

    update(store, "invalid_file", _label(path), change)


def on_tree(store: Store, paths: Iterable[Path], tree: Tree, now: datetime | None = None) -> None:
    """Alerts on the invalid files in `tree`, which was read from `paths`.

    It also resolves the incidents that no report can resolve, such as those of a removed contract.
    """
    roots, at, settings = list(map(_absolute, paths)), now or datetime.now(UTC), store.settings.alerts
    for file in tree.broken:
        _on_invalid_file(store, file, at)
    with logging_store_errors():
        for state in read_states(store, OPEN):
            if (reason := _reason_to_resolve(state, roots, tree)) and not _is_still_in_force(store, state, tree):
                update(
                    store, state.kind, state.name, partial(lifecycle.resolve, reason=reason, at=at, settings=settings)
                )
        _note_withdrawals(store, roots, tree, at)


def _note_withdrawals(store: Store, roots: Sequence[Path], tree: Tree, at: datetime) -> None:
    """Marks the contracts that are no longer checked, for the dashboard. A low breach has no incident to resolve."""
    in_force = {contract.name for contract in tree.contracts if contract.status not in SILENT}
    if in_force and all(root.is_file() for root in roots):  # as in Dagster's step for each table
        return
    known = store.rows(ALERT_STATE, ["contract_id"], [("kind", "=", "breach")])
    if not (others := {row["contract_id"] for row in known} - in_force - {None}):
        return

    def mark(states: list[State]) -> None:
        for state in states:
            if state.kind == "breach" and not state.withdrawn_at and _reason_to_resolve(state, roots, tree):
                state.withdrawn_at = None if _is_still_in_force(store, state, tree) else at

    change_states(store, mark, ("contract_id", "in", others))


def was_monitored(store: Store, path: Path) -> bool:
    """Returns whether a contract at or under `path` was ever checked, in any checkout. True if that is unknown."""
    with logging_store_errors():
        files = [Path(state.file) for state in read_states(store) if state.file]
        return any(_label(place) == _label(path) for file in files for place in (file, *file.parents))
    return True


def on_monitor_died(
    store: Store, key: str, cause: str, contracts: Sequence[Contract] = (), now: datetime | None = None
) -> None:
    """Opens an incident for a monitor run that died.

    `key` names the monitor, not the run. `cause` is sent as it is, so it must not quote a library's error. The alert
    goes to the default channels or, if there are none, to those of the unchecked `contracts`.
    """
    at = now or datetime.now(UTC)

    def change(state: State) -> None:
        if _record_if_latest(state, at):
            _open_monitor_incident(state, cause, contracts, at, store.settings)

    update(store, "monitor_died", key, change)


def on_lake_misconfigured(settings: Settings, key: str, cause: str, contracts: Sequence[Contract]) -> None:
    """Sends an alert without storing an incident, as there is no lake. The caller must limit how often."""
    state = State(kind="monitor_died", name=key)
    _open_monitor_incident(state, cause, contracts, datetime.now(UTC), settings)
    _send_without_store(settings, state, "the governance tables are out of reach")


def on_monitor_finished(store: Store, key: str, now: datetime | None = None) -> None:
    at = now or datetime.now(UTC)

    def change(state: State) -> None:
        if _record_if_latest(state, at):
            lifecycle.resolve(state, "A later run has checked the tables.", at, store.settings.alerts)

    with logging_store_errors():
        if read_state(store, "monitor_died", key).incident:
            update(store, "monitor_died", key, change)


def describe(state: State, contract: Contract) -> None:
    """Copies to the state what alerts need from the contract, for when its file can no longer be read."""
    state.about, state.routes = About.of(contract), Routes.of(contract)
    state.consumers, state.withdrawn_at = affected_consumers(contract), None
    if contract.origin.path:
        state.file = str(_absolute(contract.origin.path))


def update(store: Store, kind: Kind, name: str, change: Change) -> StoreError | None:
    """Applies `change` to one subject's state, and sends the messages that it queues.

    If the state or the deliveries cannot be stored, it sends them all the same, and returns the error.
    """
    try:
        return update_together(store, kind, [(name, change)])
    except StoreError as error:
        log.warning("%s", error)
        blank = State(kind=kind, name=name)
        change(blank)
        _send_without_store(store.settings, blank, str(error))
        return error


def update_together(store: Store, kind: Kind, changes: Sequence[tuple[str, Change]]) -> StoreError | None:
    """Does the same for several subjects in one commit, but raises StoreError if that commit fails."""
    states, unstored = change_each(store, kind, changes), None
    try:
        if any(state.outbox for state in states):
            outbox.deliver(store, retry=False)
    except StoreError as error:
        log.warning("%s", error)
        unstored = error
    for state in states:
        with logging_store_errors():
            log_acknowledgments(store, state)
    return unstored


@contextmanager
def logging_store_errors() -> Iterator[None]:
    try:
        yield
    except StoreError as error:
        log.warning("%s", error)


def _record_if_latest(state: State, at: datetime) -> bool:
    """Records a run's time, and returns True, unless a later run is already recorded."""
    now = datetime.now(UTC)
    if is_outdated(state, at, now):
        return False
    note_judged(state, at, now)
    return True


def _open_monitor_incident(
    state: State, cause: str, contracts: Sequence[Contract], at: datetime, settings: Settings
) -> None:
    watched = [contract for contract in contracts if contract.status not in SILENT]
    names = words.listing([contract.name for contract in watched])
    measured = f"{cause}; not checked: {names}" if names else cause
    state.about = About.of(watched[0]) if len(watched) == 1 else About()
    state.routes = Routes() if settings.alerts.default else Routes.of(*watched)
    consumers = tuple(consumer for contract in watched for consumer in affected_consumers(contract))
    finding = Finding(check="cause", severity="high", measured=measured, promised="", consumers=consumers)
    lifecycle.open_or_update(state, [finding], at, settings.alerts)


def _send_without_store(settings: Settings, state: State, cause: str) -> None:
    """Sends a state's messages without storing them.

    The outage that hides a table often takes down the governance tables too, and a repeated alert is better than none.
    """
    # The same on every run, so that PagerDuty folds the repeats into one alert.
    incident = hashlib.sha256(f"{settings.lake} {state.subject}".encode()).hexdigest()[:16]
    note = f"this alert may repeat, and no recovery will follow it, because {cause}"
    for delivery in state.outbox:
        delivery.message = replace(delivery.message, incident=incident, notes=(note, *delivery.message.notes))
    outbox.deliver_unrecorded(state.outbox, settings.alerts)


def _reason_to_resolve(state: State, roots: Sequence[Path], tree: Tree) -> str | None:
    """Returns why an incident should end, or None.

    Only a file under `roots` can count as removed, since other monitors may share the governance tables.
    """
    was_read = state.file is not None and any(map(Path(state.file).is_relative_to, roots))
    if state.kind == "invalid_file":
        if any(_label(file.path) == state.name and file.status not in SILENT for file in tree.broken):
            return None
        valid = {_label(contract.origin.path) for contract in tree.contracts if contract.origin.path}
        if state.name in valid:
            return "The file is valid again."
        return "The file is gone, or no longer one that is monitored." if was_read else None
    if state.kind == "monitor_died":
        return None
    status = next((contract.status for contract in tree.contracts if contract.name == state.name), None)
    # A file or folder that cannot be read may well hold the contract.
    hidden = any(file.name in (None, state.name) for file in tree.broken)
    if status == "retired" and not hidden:
        return "The contract is retired, so it is no longer checked."
    if was_read and not hidden and status in (None, "draft"):
        return "The contract is now a draft." if status else "The contract was removed, so it is no longer checked."
    return None


def _is_still_in_force(store: Store, state: State, tree: Tree) -> bool:
    """Returns whether the file says draft while the registry still has that contract in force."""
    drafts = (contract for contract in tree.contracts if (contract.name, contract.status) == (state.name, "draft"))
    return any(loosened(store, contract) for contract in drafts)


def _label(path: Path) -> str:
    """Returns a name for the file that is the same in every checkout."""
    parts = _absolute(path).parts
    start = max((place for place, part in enumerate(parts) if part == "contracts"), default=len(parts) - 2)
    return words.printable("/".join(parts[max(start, 1) :]))


def _absolute(path: Path) -> Path:
    return Path(words.printable(os.path.abspath(path)))  # noqa: PTH100 - a link's target changes with each deployment
