"""Checks, records and alerts, for both `contracts monitor` and Dagster. A step's failure never stops the next step."""

import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cache, cached_property, partial
from pathlib import Path

from contracts_pipeline.checks.base import InPartition
from contracts_pipeline.checks.compiler import compile_checks
from contracts_pipeline.checks.report import Report, Result, is_breach
from contracts_pipeline.contract.model import Contract
from contracts_pipeline.contract.settings import Settings
from contracts_pipeline.contract.words import listing
from contracts_pipeline.governance import batching, history, trend_alerts, upkeep
from contracts_pipeline.governance.alerts import incidents, outbox
from contracts_pipeline.governance.alerts.causes import Diagnoser
from contracts_pipeline.governance.alerts.senders import log
from contracts_pipeline.governance.alerts.state import Diagnosis
from contracts_pipeline.governance.batching import Batches
from contracts_pipeline.governance.closed_periods import ReadAhead, read_record
from contracts_pipeline.governance.lineage import sending as lineage
from contracts_pipeline.governance.registry.loosening import loosened, loosened_from, registered_rows
from contracts_pipeline.governance.state_store import Cache, state_store_for
from contracts_pipeline.governance.store import Row, Store
from contracts_pipeline.governance.waivers.covering import cover, why_ended
from contracts_pipeline.governance.waivers.granting import announce_pending
from contracts_pipeline.governance.waivers.known_failures import estimated, measured
from contracts_pipeline.governance.waivers.records import Waiver, read_waivers
from contracts_pipeline.loading.tree import Tree
from contracts_pipeline.validation.containment import cause_of, checked_reports, unchecked
from contracts_pipeline.validation.options import Options, applicable_checks, selected_checks
from contracts_pipeline.validation.side_by_side import check_side_by_side


@dataclass(frozen=True)
class Checked:
    """A contract's reports, on their way to be published."""

    contract: Contract  # the version that is in force
    reports: Sequence[Report]  # one for each partition, or one for the whole table
    seconds: float | None = None  # for all of them
    suffix: str = ""  # of the run id, where one run checks a contract on several assets


@dataclass
class Run:
    """One monitoring run of any number of contracts. The caller must show its `faults`."""

    store: Store
    run_id: str
    role: history.Role = "monitor"
    repeats: str | None = None  # the run that this one re-executes; the same results are not recorded twice
    since: datetime | None = None  # no earlier attempt is older; without it, all the history is searched for one
    dagster_run: str | None = None  # its link, or else its id
    diagnoses: dict[str, Diagnosis | None] = field(default_factory=dict)  # by contract, once it is published
    faults: list[str] = field(default_factory=list)
    recorded: int = 0
    repeated: list[str] = field(default_factory=list)  # the contracts that an earlier attempt had recorded
    renamed: dict[str, str] = field(default_factory=dict)  # contract -> its id, where another run had taken this one's
    _waivers: list[Waiver] | Exception | None = field(default=None, init=False)  # None until they are read
    _registered: dict[str, list[Row]] = field(default_factory=dict, init=False)  # read ahead, by contract
    _records: ReadAhead | None = field(default=None, init=False)

    def check_and_publish(
        self,
        jobs: Sequence[tuple[Contract, Options]],
        published: Callable[[int, Checked], None],
        suffixes: Sequence[str] | None = None,
        before: Callable[[int], None] = lambda place: None,
    ) -> None:
        """Checks the contracts' own sources side by side, and publishes the reports in batches as they come.

        The options must have the same settings. `published` gets each job's place and outcome, on another thread and
        in no fixed order. If the run is interrupted, what has been checked is published first. `before` gets a job's
        place just before its check. If it raises, that contract's results are errors.
        """
        if not jobs:
            return
        contracts = [contract for contract, _ in jobs]
        with suppress(Exception):  # each contract then tries for itself, and reports the fault
            self._registered = registered_rows(self.store, {contract.name for contract in contracts})
        self._records = ReadAhead(self.store, contracts)
        found: dict[int, Checked] = {}
        known_failures = cache(partial(incidents.open_checks, self.store))

        def check(place: int, settings: Settings) -> Sequence[Report]:
            started, (contract, options) = time.perf_counter(), jobs[place]
            try:
                before(place)
            except BaseException as error:
                in_force, cause = contract, cause_of(error)
                reports = [unchecked(contract, options.only, cause, options.now, key) for key in options.report_keys]
            else:
                in_force, reports = self._check(contract, replace(options, settings=settings), None)
            found[place] = Checked(
                in_force, reports, time.perf_counter() - started, suffixes[place] if suffixes else ""
            )
            return reports

        def done(place: int) -> None:
            name, results = contracts[place].name, [r for report in found[place].reports for r in report.results]
            is_news = any(is_breach(r) and r.id not in known_failures().get(name, ()) for r in results)
            batches.add(place, len(results), is_urgent=is_news and found[place].contract.status not in incidents.SILENT)

        def publish(places: list[int]) -> None:
            self._waivers = None
            batch = {place: found.pop(place) for place in sorted(places)}
            for place, each in batch.items():
                options = jobs[place][1]
                waived = self._waived(
                    each.contract, each.reports, self._with_state(each.contract, options), options.now
                )
                batch[place] = replace(each, reports=waived)
            self.publish_batch(list(batch.values()))
            for place, each in batch.items():
                published(place, each)

        try:
            with Batches(publish, self.store.rows_per_write) as batches:
                try:
                    check_side_by_side(contracts, jobs[0][1].settings, check, done)
                except BaseException:
                    self._diagnoser.give_up()  # a scheduler that has sent SIGTERM soon sends SIGKILL
                    raise
        finally:
            self._registered, self._records = {}, None

    def check(self, contract: Contract, options: Options, data: object = None) -> tuple[Contract, Report]:
        """Does `check_reports` for the whole table, or for the one partition that the options name."""
        in_force, (report,) = self.check_reports(contract, options, data)
        return in_force, report

    def check_reports(self, contract: Contract, options: Options, data: object = None) -> tuple[Contract, list[Report]]:
        """Checks a contract with the registry, the history and the cache.

        Returns the contract in force, and a report for each partition in the options or else one for the whole table.
        """
        in_force, reports = self._check(contract, options, data)
        reports = self.waive(
            in_force, reports, self._with_state(contract, options) if data is None else None, options.now
        )
        self._cache.flush()
        return in_force, reports

    def _check(self, contract: Contract, options: Options, data: object) -> tuple[Contract, list[Report]]:
        if refused := self.refused(contract, options.only, options.now):
            in_force, report = refused
            return in_force, [_for_partition(report, key, contract, in_force) for key in options.report_keys]
        options = self._with_state(contract, options)
        # Data that is given in place of the contract's source is not the table whose past is recorded.
        is_own_data = data is None or not contract.source
        of_record = [check.id for check in selected_checks(contract, options) if check.needs_record]
        if is_own_data and of_record:
            record = read_record(self.store, contract, self._records.take(contract.name) if self._records else None)
            record = replace(record, has_all_rows=data is None or not options.partitions)
            windows = [w.window for w in self._waivers_of(contract) or () if w.check in of_record]
            options = replace(options, closed_periods=replace(record, waived=windows))
        return contract, checked_reports(contract, options, data)

    def _with_state(self, contract: Contract, options: Options) -> Options:
        return replace(options, state_store=self._cache, judged_before=history.judged_before(self.store, contract))

    def waive(
        self, contract: Contract, reports: list[Report], options: Options | None = None, now: datetime | None = None
    ) -> list[Report]:
        """Marks the failures that waivers cover. If they cannot be read, nothing is waived.

        `options` are those of the reports, if this process can read the whole table with them.
        """
        self._waivers = None
        return self._waived(contract, reports, options, now)

    def _waived(
        self, contract: Contract, reports: Sequence[Report], options: Options | None, now: datetime | None
    ) -> list[Report]:
        if not any(result.outcome == "failed" for report in reports for result in report.results):
            return list(reports)
        # Not the time at which the run began, since a waiver that was granted meanwhile works at once.
        at = reports[0].checked_at if now else datetime.now(UTC)
        holding = [waiver for waiver in self._waivers_of(contract) or () if waiver.holds(at)]

        @cache
        def whole_table(check: str) -> Result | None:
            if options:
                return measured(contract, check, replace(options, partitions=(), closed_periods=None))
            return estimated(self.store, contract, check, reports)

        with self._on_error(f"the waivers of {contract.name} were not applied"):
            reports = [cover(report, holding, whole_table) for report in reports]
        return list(reports)

    def _waivers_of(self, contract: Contract) -> list[Waiver] | None:
        """Returns a contract's waivers, or None if they cannot be read. One read serves all contracts."""
        with self._on_error(f"the waivers of {contract.name} were not read, so nothing is waived"):
            if (waivers := self._waivers) is None:
                try:
                    waivers = self._waivers = read_waivers(self.store)
                except Exception as error:
                    waivers = self._waivers = error
            if isinstance(waivers, Exception):
                raise waivers
            return [waiver for waiver in waivers if waiver.contract == contract.name]
        return None

    def _waiver_end(self, contract: Contract, check: str, partition: str | None, at: datetime) -> str | None:
        waivers = self._waivers_of(contract)
        return "cannot be read" if waivers is None else why_ended(waivers, check, partition, at)

    def refused(
        self, contract: Contract, only: Collection[str] | None, now: datetime | None = None
    ) -> tuple[Contract, Report] | None:
        """Returns a report of errors if the file was loosened without a new version, and otherwise None.

        The errors are all `high`, whatever the file says.
        """
        found = None
        with self._on_error(f"{contract.name} was not compared with the registry"):
            rows = self._registered.get(contract.name)
            found = loosened(self.store, contract) if rows is None else loosened_from(rows, contract)
        if found is None:
            return None
        ids = {check.id for check in applicable_checks(contract, self.store.settings)}
        report = unchecked(contract, ids if only is None else only, found.cause, now)
        # Without the checks that the file has dropped, the history would show their breaches as withdrawn.
        dropped = {check.id for check in applicable_checks(found.registered, self.store.settings)}
        dropped -= {check.id for check in compile_checks(contract)}
        results = (*report.results, *unchecked(found.registered, dropped, found.cause, now).results)
        return found.contract, replace(report, results=tuple(replace(r, severity="high") for r in results))

    @cached_property
    def _cache(self) -> Cache:
        return state_store_for(self.store)

    def publish(self, contract: Contract, report: Report, seconds: float | None = None) -> None:
        """Does `publish_all` for one report."""
        self.publish_all(contract, [report], seconds)

    def publish_all(self, contract: Contract, reports: Sequence[Report], seconds: float | None = None) -> None:
        """Does `publish_batch` for one contract."""
        self.publish_batch([Checked(contract, reports, seconds)])

    def publish_batch(self, batch: Sequence[Checked]) -> None:
        """Records reports that have their waivers, and then sends their alerts, in one commit for each table."""
        self._together_or_alone(batch, self._record, "the results of {} were not recorded")
        # Also when that failed, and on a retry, whose first attempt may have died between the two.
        if self.role == "monitor":
            self._alert(batch)
            if waived := [c.contract for c in batch if any(r.waived_until for each in c.reports for r in each.results)]:
                self._announce_waivers(waived)
            for each in batch:
                lineage.send_run(self.store.settings, each.contract, each.reports, each.seconds)
        self._cache.flush()

    def _together_or_alone(
        self, batch: Sequence[Checked], step: Callable[[Sequence[Checked]], None], fault: str
    ) -> None:
        """Does a step that is safe to repeat for the whole batch. If that fails, each contract tries alone."""
        if len(batch) > 1:
            try:
                return step(batch)
            except BaseException as error:
                cause_of(error)  # which raises an interrupt
        names_by_cause = defaultdict(list)
        for each in batch:
            try:
                step([each])
            except BaseException as error:
                names_by_cause[cause_of(error)].append(each.contract.name)
        faults = (f"{fault.format(listing(names))}: {cause}" for cause, names in names_by_cause.items())
        self.faults += [text for text in faults if text not in self.faults]
        return None

    def _alert(self, batch: Sequence[Checked]) -> None:
        """Alerts in one commit, unless the search for causes takes long: what is ready then goes out in between."""
        self._diagnoser.forget()
        ready: list[Checked] = []
        due = time.monotonic() + batching.URGENT_WAIT
        for each in batch:
            self.diagnoses[each.contract.name] = self._diagnosis(each.contract, each.reports)
            if each.contract.status not in incidents.SILENT:
                ready.append(each)
            if each is batch[-1] or time.monotonic() > due:
                self._together_or_alone(ready, self._update_incidents, "the alerts for {} were not sent")
                ready, due = [], time.monotonic() + batching.URGENT_WAIT

    def _update_incidents(self, batch: Sequence[Checked]) -> None:
        settings, changes = self.store.settings, []
        for each in batch:
            contract, diagnosis = each.contract, self.diagnoses[each.contract.name]
            ends = partial(self._waiver_end, contract)
            change = incidents.change_for(settings, contract, each.reports, diagnosis, self.dagster_run, ends)
            changes.append((contract.name, change))
        if len(changes) > 1:
            error = incidents.update_together(self.store, "breach", changes)
        else:  # which alerts even if the state cannot be stored
            error = incidents.update(self.store, "breach", *changes[0])
        if error:
            self._add_fault("the alerts were not recorded, so they may repeat", error)

    def _diagnosis(self, contract: Contract, reports: Sequence[Report]) -> Diagnosis | None:
        try:
            return None if contract.status in incidents.SILENT else self._diagnoser.diagnose(contract, reports)
        except BaseException as error:  # no fault of the run: the alert goes out without it
            log.warning("the cause of the failures of %s was not found: %s", contract.name, cause_of(error))
            return None

    @cached_property
    def _diagnoser(self) -> Diagnoser:
        return Diagnoser(self.store, self._cache)

    def alert_on_files(self, path: Path, tree: Tree, now: datetime | None = None) -> None:
        with self._on_error("the alerts on files were not sent"):
            incidents.on_tree(self.store, [path], tree, now)

    def died(self, monitor: str, cause: str, left: Sequence[Contract]) -> None:
        with self._on_error("the alert on this run was not sent"):
            incidents.on_monitor_died(self.store, monitor, cause, left)

    def finished(self, monitor: str, contracts: Sequence[Contract], now: datetime | None) -> None:
        with self._on_error("the alerts on this run were not sent"):
            incidents.on_monitor_finished(self.store, monitor)
        self._announce_waivers(contracts)
        self.send_pending_alerts()
        lineage.flush()
        # What may take long comes last, so that no alert waits for it.
        with self._on_error("the trends were not judged"):
            trend_alerts.on_trends(self.store, contracts, now)
        with self._on_error("the governance tables were not compacted"):
            upkeep.compact_if_due(self.store)

    def _announce_waivers(self, contracts: Sequence[Contract]) -> None:
        """Completes what a killed `contracts waiver` has left. A later run tries again, so an error is no fault."""
        try:
            announce_pending(self.store, contracts)
        except BaseException as error:
            log.warning("waivers may be missing from the audit log: %s", cause_of(error))

    def send_pending_alerts(self) -> None:
        with self._on_error("pending alerts were not sent"):
            outbox.deliver(self.store, retry=True)

    def _record(self, batch: Sequence[Checked]) -> None:
        entries = [history.Entry(each.contract, each.reports, self._id_for(each), each.seconds) for each in batch]
        for entry, found in zip(entries, history.record_batch(self.store, entries, self.role, self.since), strict=True):
            ids = [recorded_as for recorded_as in found.values() if recorded_as]
            self.recorded += len(ids)
            if not ids:
                self.repeated.append(entry.contract.name)
            if others := sorted(set(ids) - {entry.run_id}):
                self.renamed[entry.contract.name] = listing(others)

    def _id_for(self, each: Checked) -> str:
        first = self.repeats and self.repeats + each.suffix
        if first and not history.needs_new_record(self.store, each.contract, each.reports, first, self.since):
            return first
        return self.run_id + each.suffix

    @contextmanager
    def _on_error(self, fault: str) -> Iterator[None]:
        """Adds any error to `faults` instead of raising it."""
        try:
            yield
        except BaseException as error:
            self._add_fault(fault, error)

    def _add_fault(self, fault: str, error: BaseException) -> None:
        if (text := f"{fault}: {cause_of(error)}") not in self.faults:
            self.faults.append(text)


def _for_partition(report: Report, key: str | None, *contracts: Contract) -> Report:
    """Returns a report of errors as that of one partition, without the checks that only the whole table has."""
    if key is None:
        return report
    never = {c.id for contract in contracts for c in compile_checks(contract) if c.in_partition is InPartition.NEVER}
    return replace(report, partition=key, results=tuple(r for r in report.results if r.id not in never))
