"""The errors that callers catch. No message holds a data value."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from contracts_pipeline.report import Report

_MOST_CAUSES = 10


class ContractError(Exception):
    """Anything that this package refuses or cannot do."""


@dataclass(frozen=True, order=True)
class Problem:
    """One fault in a file. Lines and columns count from 1."""

    file: str
    line: int
    column: int
    message: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}: {self.message}"


class InvalidContract(ContractError):
    """A contract cannot be used as written. `problems` has every fault, in file order."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = tuple(sorted(set(problems)))
        super().__init__(self.problems)

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


class ContractViolation(ContractError):
    """The gate refused a batch. `report` has every check's result."""

    def __init__(self, report: "Report") -> None:
        self.report = report
        super().__init__(report)

    def __str__(self) -> str:
        report = self.report
        causes = [
            f"{result.id}: {result.message}"
            for result in report.results
            if result.outcome == "error" or (result.outcome == "failed" and result.severity == "high")
        ]
        if len(causes) > _MOST_CAUSES:
            causes[_MOST_CAUSES:] = [f"and {len(causes) - _MOST_CAUSES:,} more"]
        return "\n  ".join([f"blocked by the contract {report.contract} {report.version}", *causes])


class SourceError(ContractError):
    """The data is absent, unreadable or ambiguous, so there is no verdict."""
