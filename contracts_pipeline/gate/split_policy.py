"""Decides when a batch may be split into good and bad rows, whichever engine splits it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

from contracts_pipeline.backends.table import Table
from contracts_pipeline.checks.base import Scope, ShareCheck
from contracts_pipeline.checks.report import Report
from contracts_pipeline.checks.row_checks import RowCheck
from contracts_pipeline.contract.errors import ContractError
from contracts_pipeline.contract.model import Contract
from contracts_pipeline.gate.batch import VIOLATIONS
from contracts_pipeline.gate.errors import ContractViolation
from contracts_pipeline.gate.verdict import batch_report, blocking, judge, warn
from contracts_pipeline.validation.options import Options, selected_checks
from contracts_pipeline.validation.runner import Evaluation, evaluate

Parts = TypeVar("Parts")
# The parts, and a function that gives the good rows as a table, or None if all rows are good.
SplitResult = tuple[Parts, Callable[[], Table] | None]


def check_and_split(
    split: Callable[[Evaluation, Sequence[RowCheck]], SplitResult[Parts]],
    contract: Contract,
    options: Options,
    batch: Table,
    stored: Table | None,
    *,
    percent_checks_block: bool,
) -> tuple[Report, Parts]:
    """Runs the checks, splits the batch with `split`, and returns the report and the parts.

    Row checks are reported for the whole batch, and the other checks for the good rows. Raises ContractViolation for a
    failure that removing rows does not fix. With `percent_checks_block`, that includes a failed percentage.
    """
    if VIOLATIONS in map(str.lower, batch.columns):
        raise ContractError(f"the frame has a column {VIOLATIONS} already; drop or rename it first")
    checks = selected_checks(contract, options)
    row_checks = [check for check in checks if isinstance(check, RowCheck)]
    aggregate_ids = {check.id for check in checks if check.scope in (Scope.BATCH, Scope.ALL_ROWS) and check.is_enforced}
    quarantining_ids = {check.id for check in row_checks if check.severity == "high"}
    excused = quarantining_ids | {
        check.id for check in checks if isinstance(check, ShareCheck) and not percent_checks_block
    }

    with evaluate(contract, options, batch, stored) as found:
        report = batch_report(contract, found.report)
        if blocking([result for result in report.results if result.id not in aggregate_ids], quarantining_ids):
            raise ContractViolation(report)
        parts, good_rows = split(found, row_checks)

    if aggregate_ids and good_rows:
        rechecked = judge(contract, replace(options, only=aggregate_ids, now=report.checked_at), good_rows()).results
        newer = {result.id: result for result in rechecked}
        report = replace(report, results=tuple(newer.get(result.id, result) for result in report.results))
    if blocking(report.results, excused):
        raise ContractViolation(report)
    warn(report, quarantining_ids)
    return report, parts
