"""Contracts as Dagster assets and asset checks. What is not in `__all__` is private."""

from contracts_pipeline.dagster.checks import contract_checks
from contracts_pipeline.dagster.component import ContractsComponent
from contracts_pipeline.dagster.folder import contract_definitions
from contracts_pipeline.dagster.gate import gated_asset
from contracts_pipeline.dagster.guard import require_contract
from contracts_pipeline.dagster.lake import Lake

__all__ = ["ContractsComponent", "Lake", "contract_checks", "contract_definitions", "gated_asset", "require_contract"]
