"""Faults that a well-formed file can still have: keys that contradict each other or cannot apply."""

from collections.abc import Iterator

from contracts_pipeline.contract.lint.columns import column_faults
from contracts_pipeline.contract.lint.fault import Fault
from contracts_pipeline.contract.lint.rules import rule_faults
from contracts_pipeline.contract.lint.sla import sla_faults
from contracts_pipeline.contract.lint.table import table_faults
from contracts_pipeline.contract.model import Contract


def faults(contract: Contract) -> Iterator[Fault]:
    for find in (column_faults, table_faults, sla_faults, rule_faults):
        yield from find(contract)
