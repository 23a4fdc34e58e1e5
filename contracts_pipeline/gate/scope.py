"""Which of a contract's checks a batch answers for."""

from contracts_pipeline.checks.base import Check
from contracts_pipeline.checks.shares import Accuracy

_ABOUT_THE_TABLE = ("freshness", "delivery", "row_count", "volume", "coverage")


def concerns_a_batch(check: Check) -> bool:
    """An accuracy with nothing to measure it by is left out too: it could never run, and so would always block."""
    return check.kind not in _ABOUT_THE_TABLE and (not isinstance(check, Accuracy) or bool(check.parts))
