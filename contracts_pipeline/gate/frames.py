"""Checks or splits a frame, without recording or writing anything."""

from collections.abc import Mapping
from datetime import datetime
from typing import TypeVar

from contracts_pipeline.backends.registry import is_remote_frame
from contracts_pipeline.gate.batch import batch_of
from contracts_pipeline.gate.errors import ContractViolation
from contracts_pipeline.gate.splitting import split_batch
from contracts_pipeline.gate.verdict import ContractLike, contract_of, judge, options_for, warn

Frame = TypeVar("Frame")


def enforce(
    contract: ContractLike, frame: Frame, *, now: datetime | None = None, references: Mapping[str, object] | None = None
) -> Frame:
    """Checks a frame against a contract, and returns it only if it passes.

    A `medium` failure is logged as a warning. Checks that describe the whole table, such as freshness, are not run.
    Nothing is recorded, and no alert is sent.

    Args:
        contract: A loaded contract, or the path of its file.
        frame: A pandas, Polars, Arrow or Spark frame.
        now: The time to check against. It defaults to the current time, and one without a zone is in `sla.timezone`.
        references: The data to use for each referenced contract, by its name. The default is that contract's `source`.

    Returns:
        The rows that were checked, as the same kind of frame. Write this frame and not the original, because a lazy
        frame can give other rows when it is evaluated again.

    Raises:
        ContractViolation: A `high` check failed, or a check could not be measured.
        SourceError: The frame cannot be read.

    Example:
        >>> orders = cp.load("contracts/orders.yaml")
        >>> cp.enforce(orders, pa.table({"id": [4], "amount": [40]})).to_pylist()
        [{'id': 4, 'amount': 40}]
    """
    contract = contract_of(contract)
    options = options_for(contract, now, references)
    checked: Frame
    if is_remote_frame(frame):
        from contracts_pipeline.gate.remote_batch import RemoteBatch

        checked, report = RemoteBatch(frame, contract, options).check()
    else:
        batch = batch_of(frame, contract)
        report = judge(contract, options, batch.source)
        checked = batch.back() if report.passed else frame
    if not report.passed:
        raise ContractViolation(report)
    warn(report)
    return checked


def split(
    contract: ContractLike, frame: Frame, *, now: datetime | None = None, references: Mapping[str, object] | None = None
) -> tuple[Frame, Frame]:
    """Splits a frame into the rows that pass every `high` row check and the rows that do not.

    Of rows that share a key, the first is good. Nothing is recorded, and no alert is sent.

    Args:
        contract: A loaded contract, or the path of its file.
        frame: A pandas, Polars, Arrow or Spark frame.
        now: The time to check against. It defaults to the current time, and one without a zone is in `sla.timezone`.
        references: The data to use for each referenced contract, by its name. The default is that contract's `source`.

    Returns:
        The good rows and the bad rows, each as the same kind of frame. The bad rows have an added column,
        `_violations`, with the ids of the checks that each row breaks.

    Raises:
        ContractViolation: The batch fails as a whole, as with a missing column, or a check could not be measured.
        SourceError: The frame cannot be read.
        ContractError: The frame already has a column named `_violations`.

    Example:
        >>> good, bad = cp.split("contracts/orders.yaml", pa.table({"id": [4, 5], "amount": [40, -1]}))
        >>> good.to_pylist()
        [{'id': 4, 'amount': 40}]
        >>> bad.to_pylist()
        [{'id': 5, 'amount': -1, '_violations': ['range:amount']}]
    """
    contract = contract_of(contract)
    options = options_for(contract, now, references)
    if is_remote_frame(frame):
        from contracts_pipeline.gate.remote_batch import RemoteBatch

        return RemoteBatch(frame, contract, options).split()
    batch = batch_of(frame, contract)
    parts = split_batch(contract, options, batch.source, percent_checks_block=False)
    return batch.back(parts.good), batch.back(~parts.good, parts.violations)
