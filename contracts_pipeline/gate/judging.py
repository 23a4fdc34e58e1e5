"""When the results of its checks block a batch."""

import logging
import os
from collections.abc import Collection, Mapping
from dataclasses import replace
from datetime import datetime

from contracts_pipeline.checks.base import Check
from contracts_pipeline.checks.rules import QueryRule
from contracts_pipeline.contract.model import Contract
from contracts_pipeline.errors import ContractError
from contracts_pipeline.gate.scope import concerns_a_batch
from contracts_pipeline.loading import load
from contracts_pipeline.report import Report, Result
from contracts_pipeline.sources.table import Table
from contracts_pipeline.validation import Options, checks_of, examined

ContractLike = Contract | str | os.PathLike[str]

_NO_ROWS = "the batch has no rows"

log = logging.getLogger("contracts_pipeline.gate")


def contract_of(given: ContractLike) -> Contract:
    if not isinstance(given, Contract | str | os.PathLike):
        raise ContractError(f"the first argument is a contract or its file, not {type(given).__name__}")
    return given if isinstance(given, Contract) else load(given)


def batch_checks(contract: Contract) -> list[Check]:
    return list(filter(concerns_a_batch, checks_of(contract)))


def options_for(contract: Contract, now: datetime | None, references: Mapping[str, object] | None) -> Options:
    return Options(now=now, references=references or {}, only={check.id for check in batch_checks(contract)})


def judge(contract: Contract, options: Options, batch: Table, stored: Table | None = None) -> Report:
    """The batch is blocked unless the report has `passed`."""
    with examined(contract, options, batch, stored) as found:
        return strictly(contract, found.report)


def strictly(contract: Contract, report: Report, excused: Collection[str] = ()) -> Report:
    """A skipped `high` check becomes an error, unless the batch is blocked by a result that is not `excused`."""
    results = report.results
    if not report.rows:
        # An average of no rows is null, but nothing bad can pass.
        queries = {check.id for check in checks_of(contract) if isinstance(check, QueryRule)}
        results = tuple(
            replace(r, outcome="skipped", message=_NO_ROWS) if r.id in queries and _gave_null(r) else r for r in results
        )
    if not blocking(results, excused):
        results = tuple(
            replace(r, outcome="error", message=f"could not run: {r.message}") if _left_undone(r) else r
            for r in results
        )
    return replace(report, results=results)


def blocking(results: Collection[Result], excused: Collection[str] = ()) -> list[Result]:
    """A failure may be excused, and an error never is."""
    failed = (r for r in results if r.outcome == "failed" and r.severity == "high" and r.id not in excused)
    return [*failed, *(r for r in results if r.outcome == "error")]


def with_error(report: Report, cause: str) -> Report:
    """For rows that keep the contract, and still cannot be written."""
    promised = "rows that the table can take"
    result = Result(id="write", category="schema", outcome="error", severity="high", promised=promised, message=cause)
    return replace(report, results=(*report.results, result))


def warn(report: Report, handled: Collection[str] = ()) -> None:
    """Of what failed and was let through."""
    for result in report.results:
        if result.outcome == "failed" and result.severity != "low" and result.id not in handled:
            log.warning("%s %s: %s: %s", report.contract, report.version, result.id, result.message)


def _gave_null(result: Result) -> bool:
    return result.outcome == "error" and result.message.endswith(("gave null", "gave no row, not one number"))


def _left_undone(result: Result) -> bool:
    return result.outcome == "skipped" and result.severity == "high" and result.message != _NO_ROWS
