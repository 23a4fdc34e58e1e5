"""Holds Avro and Protobuf schemas to the contracts of the tables that their records fill."""

from collections.abc import Sequence
from pathlib import Path

from contracts_pipeline.interop.produced import ProducedTable
from contracts_pipeline.interop.records.reading import read_records
from contracts_pipeline.interop.records.record import as_table
from contracts_pipeline.verify.comparison import hold_to_contracts
from contracts_pipeline.verify.findings import Finding, Verification
from contracts_pipeline.verify.matching import ContractIndex


def verify_schemas(files: Sequence[Path], index: ContractIndex) -> Verification:
    records, errors = read_records(files)
    tables: list[ProducedTable] = []
    matched: set[str] = set()
    # A record goes by a looser name only for a contract that no record has by a closer one.
    for rank in range(max((len(record.names) for record in records), default=0)):
        named = [(record, record.names[rank]) for record in records if rank < len(record.names)]
        fits = [(record, name, {each.name for each in index.contracts_of(name)} - matched) for record, name in named]
        tables += [as_table(record, name) for record, name, contracts in fits if contracts]
        matched.update(*(contracts for _, _, contracts in fits))
        records = [record for record, _, contracts in fits if not contracts]
    verification = hold_to_contracts(tables, index)
    verification.findings += [
        Finding(level="unknown", place=error.place, message=str(error), advice="fix the schema") for error in errors
    ]
    return verification
