"""One validation inside a Dagster step, which ends in a report whatever goes wrong."""

import traceback
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import dagster as dg
import pyarrow as pa

from contracts_pipeline.checks.base import Check
from contracts_pipeline.contract.model import Contract
from contracts_pipeline.dagster.lake import Lake, settings_for
from contracts_pipeline.dagster.results import check_result
from contracts_pipeline.dagster.state import contract_state
from contracts_pipeline.dagster.tables import Promises, Table
from contracts_pipeline.errors import ContractError
from contracts_pipeline.report import Report, Result


@dataclass(frozen=True)
class Monitor:
    lake: Lake | None = None
    on_report: Callable[[Report], None] = lambda report: None

    def check(
        self, context: dg.OpExecutionContext, table: Table, promises: Promises, names: Collection[str]
    ) -> tuple[Report, list[dg.AssetCheckResult]]:
        """Runs the named asset checks in one validation."""
        contract = promises.contract
        checks = [check for name in names for check in promises.parts[name]]
        state = "unknown"
        try:
            # Taken first: a commit that lands during the validation must count as not yet checked.
            state = contract_state(contract, table.key, self.lake, context.instance)
            report = self._observe(context, table, contract, checks)
        except (KeyboardInterrupt, SystemExit, dg.DagsterExecutionInterruptedError):
            raise
        except BaseException as error:  # a panic in a Rust library is no Exception
            report = _unchecked(contract, checks, _cause(error))
        return report, [check_result(dg.AssetCheckKey(table.key, name), promises, report, state) for name in names]

    def _observe(self, context: dg.OpExecutionContext, table: Table, contract: Contract, checks: list[Check]) -> Report:
        # Loading definitions, which every run does, should not wait for the engine.
        from contracts_pipeline.validation import Options, observe

        options = Options(settings=settings_for(contract, self.lake), only={check.id for check in checks})
        data = None if contract.source or table.external else _stored_value(context, table.key)
        return observe(contract, options, data)


def _stored_value(context: dg.OpExecutionContext, key: dg.AssetKey) -> object:
    try:
        # An IO manager for tables, such as dagster-deltalake's, must be told a type. Others take no notice.
        with suppress(Exception):
            return context.load_asset_value(key, python_type=pa.Table)
        return context.load_asset_value(key)
    except Exception as error:
        cause = type(error.__cause__ or error).__name__
        raise ContractError(f"the contract has no 'source', and the asset's IO manager raised {cause}") from None


def _cause(error: BaseException) -> str:
    """Another library's text can quote the data, so only its kind and its place are told."""
    if isinstance(error, ContractError):
        return str(error)
    frame = traceback.extract_tb(error.__traceback__)[-1]
    place = "/".join(Path(frame.filename).parts[-2:])
    return f"the validation stopped with {type(error).__name__} at {place}:{frame.lineno}"


def _unchecked(contract: Contract, checks: list[Check], cause: str) -> Report:
    results = tuple(
        Result(id=c.id, category=c.category, outcome="error", severity=c.severity, promised=c.promised, message=cause)
        for c in checks
    )
    now = datetime.now(UTC)
    return Report(contract=contract.name, version=contract.version, source=None, checked_at=now, results=results)
