"""Check, record, alert: what `contracts monitor` and Dagster's checks share. No step's failure stops the next."""

import time
import traceback
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from contracts_pipeline import validation
from contracts_pipeline.alerts import incidents, trends
from contracts_pipeline.checks.compiler import compile_checks
from contracts_pipeline.contract.model import Contract
from contracts_pipeline.errors import ContractError
from contracts_pipeline.governance import history
from contracts_pipeline.governance.store import Store
from contracts_pipeline.report import Report, unmeasured_report
from contracts_pipeline.tree import Tree
from contracts_pipeline.validation import Options


@dataclass
class Run:
    """One run, of any number of contracts. Whoever starts it must show its `faults`."""

    store: Store
    run_id: str
    role: history.Role = "monitor"
    repeats: str | None = None  # a run that this one does again by hand: it is recorded only if it is news
    faults: list[str] = field(default_factory=list)
    recorded: int = 0
    repeated: list[str] = field(default_factory=list)  # the contracts that an earlier attempt had recorded

    def check(self, contract: Contract, options: Options) -> Report:
        started = time.perf_counter()
        report = checked(contract, options)
        self.publish(contract, report, time.perf_counter() - started)
        return report

    def publish(self, contract: Contract, report: Report, seconds: float | None = None) -> None:
        fault = f"the results of {contract.name} were not recorded"
        self._attempt(fault, lambda: self._record(contract, report, seconds))
        # Also when that failed, and on a retry, whose first attempt may have died between the two.
        if self.role == "monitor":
            fault = f"the alerts for {contract.name} were not sent"
            self._attempt(fault, lambda: incidents.on_report(self.store, contract, report))

    def saw_files(self, path: Path, tree: Tree) -> None:
        self._attempt("the alerts on files were not sent", lambda: incidents.on_tree(self.store, [path], tree))

    def died(self, monitor: str, cause: str, left: Sequence[Contract]) -> None:
        fault = "the alert on this run was not sent"
        self._attempt(fault, lambda: incidents.on_monitor_died(self.store, monitor, cause, left))

    def finished(self, monitor: str, contracts: Sequence[Contract], now: datetime | None) -> None:
        fault = "the alerts on this run were not sent"
        self._attempt(fault, lambda: incidents.on_monitor_finished(self.store, monitor))
        self._attempt("the trends were not judged", lambda: trends.on_trends(self.store, contracts, now))
        self.send_what_is_owed()

    def send_what_is_owed(self) -> None:
        self._attempt("waiting alerts were not sent", lambda: incidents.after_run(self.store))

    def _record(self, contract: Contract, report: Report, seconds: float | None) -> None:
        same = self.repeats and not history.is_news(self.store, report, self.repeats)
        run_id = self.repeats if self.repeats and same else self.run_id
        if history.record(self.store, contract, report, run_id=run_id, role=self.role, seconds=seconds):
            self.recorded += 1
        else:
            self.repeated.append(contract.name)

    def _attempt(self, fault: str, step: Callable[[], object]) -> None:
        try:
            step()
        except BaseException as error:
            self.faults.append(f"{fault}: {cause_of(error)}")


def cause_of(error: BaseException) -> str:
    """Another library's text can quote the data, so only its kind and its place are told. An interrupt is raised on."""
    if isinstance(error, ContractError):
        return str(error)
    # Not every BaseException: a panic in a Rust library is one too.
    if isinstance(error, KeyboardInterrupt | SystemExit) or type(error).__name__ == "DagsterExecutionInterruptedError":
        raise error
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"it stopped with {type(error).__name__} at {'/'.join(Path(frame.filename).parts[-2:])}:{frame.lineno}"


def checked(contract: Contract, options: Options, data: object = None) -> Report:
    """Ends in a report whatever goes wrong."""
    try:
        return validation.observe(contract, options, data)
    except BaseException as error:
        return unchecked(contract, options.only, cause_of(error), options.now)


def unchecked(contract: Contract, only: Collection[str] | None, cause: str, now: datetime | None = None) -> Report:
    checks = (check for check in compile_checks(contract) if only is None or check.id in only)
    return unmeasured_report(contract, checks, cause, (now or datetime.now(UTC)).astimezone(UTC))
