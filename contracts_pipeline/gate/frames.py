"""The gate on a frame in memory. It records nothing and writes nothing."""

from collections.abc import Mapping
from datetime import datetime
from typing import TypeVar

from contracts_pipeline.errors import ContractViolation
from contracts_pipeline.gate.batch import batch_of
from contracts_pipeline.gate.judging import ContractLike, contract_of, judge, options_for, warn
from contracts_pipeline.gate.sifting import sift

Frame = TypeVar("Frame")


def enforce(
    contract: ContractLike, frame: Frame, *, now: datetime | None = None, references: Mapping[str, object] | None = None
) -> Frame:
    """Returns the data that was checked, as the same kind of frame, or raises ContractViolation.

    `frame` is a pandas, Polars or Arrow frame. A lazy frame or a stream is evaluated once, so use what is returned.
    `references` gives the data of other contracts, by name.
    """
    contract = contract_of(contract)
    batch = batch_of(frame, contract)
    report = judge(contract, options_for(contract, now, references), batch.source)
    if not report.passed:
        raise ContractViolation(report)
    warn(report)
    checked: Frame = batch.back()
    return checked


def split(
    contract: ContractLike, frame: Frame, *, now: datetime | None = None, references: Mapping[str, object] | None = None
) -> tuple[Frame, Frame]:
    """The rows that pass every `high` row check, and the others, with the ids of the checks in `_violations`.

    Raises ContractViolation for a fault of the whole batch, such as a missing column, and for a check that cannot run.
    """
    contract = contract_of(contract)
    batch = batch_of(frame, contract)
    sifted = sift(contract, options_for(contract, now, references), batch.source, shares_block=False)
    return batch.back(sifted.good), batch.back(~sifted.good, sifted.violations)
