"""The gate on a frame whose rows stay with their backend, such as a Spark frame. Only counts come back."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from typing import Any

from contracts_pipeline.backends.registry import backend_for, open_table
from contracts_pipeline.backends.table import Table
from contracts_pipeline.checks.base import Check, Scope
from contracts_pipeline.checks.report import Report
from contracts_pipeline.checks.row_checks import OrphanCheck, RowCheck
from contracts_pipeline.contract.model import Contract
from contracts_pipeline.gate.batch import VIOLATIONS
from contracts_pipeline.gate.split_policy import SplitResult, check_and_split
from contracts_pipeline.gate.verdict import batch_report
from contracts_pipeline.validation.options import Options, selected_checks
from contracts_pipeline.validation.runner import Evaluation, evaluate


class RemoteBatch:
    def __init__(self, frame: Any, contract: Contract, options: Options) -> None:
        self._contract, self._options = contract, options
        self._remote = backend_for(frame, options.settings).remote_frame(frame)

    def repeatable(self) -> Any:
        """Returns a frame that gives the same rows each time, or else fails its job."""
        return self._remote.repeatable()

    def check(self, stored: Table | None = None) -> tuple[Any, Report]:
        """Returns the frame to write, and the report on it."""
        contract = self._contract
        blocking = [check for check in selected_checks(contract, self._options) if check.severity == "high"]
        # A guard on each row lets the frame change, as with a column of current_timestamp(), so it is preferred.
        needs_guard = not self._remote.is_pinned and all(map(_can_be_guarded, blocking))
        frame = self._remote.frame if needs_guard else self._remote.repeatable()
        with closing(self._open(frame)) as table, evaluate(contract, self._options, table, stored) as found:
            report = batch_report(contract, found.report)
            if needs_guard and report.passed:
                frame = self._remote.guarded(found, _row_checks_that_ran(blocking, report))
            return frame, report

    def split(self) -> tuple[Any, Any]:
        """Returns the good rows and the bad ones."""
        with ExitStack() as stack:
            table = stack.enter_context(closing(self._open(self._remote.repeatable())))

            def split_rows(found: Evaluation, checks: Sequence[RowCheck]) -> SplitResult[tuple[Any, Any]]:
                counts = {result.id: result.failed_rows for result in found.report.results}
                if not any(counts[check.id] for check in checks if check.severity == "high"):
                    return self._remote.split(found, [], VIOLATIONS), None
                # A check that held in these rows holds in any of them, unless a parent leaves.
                checks = [
                    check
                    for check in _row_checks_that_ran(checks, found.report)
                    if counts[check.id] or (isinstance(check, OrphanCheck) and found.refers_to_itself(check.reference))
                ]
                good, bad = self._remote.split(found, checks, VIOLATIONS)
                return (good, bad), lambda: stack.enter_context(closing(self._open(good)))

            contract, options = self._contract, self._options
            _, parts = check_and_split(split_rows, contract, options, table, None, percent_checks_block=False)
            return parts

    def _open(self, frame: Any) -> Table:
        return open_table(self._contract, frame, self._options.settings)


def _can_be_guarded(check: Check) -> bool:
    """Returns whether one row is enough to break the check, or no row can break it."""
    return not check.tolerance if check.scope is Scope.ROW else check.scope is Scope.SCHEMA


def _row_checks_that_ran(checks: Sequence[object], report: Report) -> list[RowCheck]:
    ran = {result.id for result in report.results if result.outcome in ("passed", "failed")}
    return [check for check in checks if isinstance(check, RowCheck) and check.id in ran]
