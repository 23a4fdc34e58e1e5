"""What a verdict was about, a contract's text and its data, and the verdicts that Dagster has recorded."""

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta

import dagster as dg
from dagster._core.storage.asset_check_execution_record import AssetCheckExecutionRecordStatus as Status

from contracts_pipeline.contract.model import Contract
from contracts_pipeline.dagster.lake import Lake, settings_for
from contracts_pipeline.dagster.names import digest
from contracts_pipeline.dagster.results import STATE
from contracts_pipeline.dagster.tables import Table
from contracts_pipeline.errors import ContractError
from contracts_pipeline.sources.locate import fingerprint


def contract_state(contract: Contract, key: dg.AssetKey, lake: Lake | None, instance: dg.DagsterInstance) -> str:
    """Changes with the data, and with the contract. It reads no rows."""
    if contract.source is None:
        event = instance.get_latest_materialization_event(key)
        data = str(event and event.timestamp)
    else:
        try:
            data = fingerprint(contract, settings_for(contract, lake))
        except ContractError as error:
            data = str(error)
    return digest(f"{contract.origin.text or contract!r}\n{data}", 16)


def unbacked_state(table: Table) -> str:
    return digest(repr(table.broken), 16)


def check_states(table: Table, lake: Lake | None, instance: dg.DagsterInstance) -> dict[str, str]:
    """By the name of the asset check."""
    states = dict.fromkeys(table.declared, unbacked_state(table))
    for promises in table.promises:
        if names := [name for name in promises.parts if name in states]:
            states |= dict.fromkeys(names, contract_state(promises.contract, table.key, lake, instance))
    return states


def recorded(
    instance: dg.DagsterInstance, key: dg.AssetKey, states: Mapping[str, str], max_age: timedelta | None = None
) -> list[dg.AssetCheckEvaluation] | None:
    """The latest result of each named check, or None unless every one is about the given state."""
    found = []
    for name, state in states.items():
        # Dagster has no public way to read a check's results.
        latest = instance.event_log_storage.get_asset_check_execution_history(
            dg.AssetCheckKey(key, name), limit=1, status={Status.SUCCEEDED, Status.FAILED}
        )
        event, evaluation = (latest[0].event, latest[0].evaluation) if latest else (None, None)
        if not event or not evaluation or evaluation.metadata.get(STATE) != dg.MetadataValue.text(state):
            return None
        if max_age is not None and datetime.now(UTC) - datetime.fromtimestamp(event.timestamp, UTC) > max_age:
            return None
        found.append(evaluation)
    return found
