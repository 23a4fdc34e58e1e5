"""This repository's own Dagster definitions: the example contracts."""

from pathlib import Path

from contracts_pipeline.dagster import contract_definitions

defs = contract_definitions(Path(__file__).parent.parent / "contracts")
