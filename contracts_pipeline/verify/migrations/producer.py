"""Holds the tables that a folder of migrations leaves to their contracts."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from contracts_pipeline.contract.columns import ColumnPath
from contracts_pipeline.contract.model import Contract
from contracts_pipeline.contract.types import MAX_PRECISION, DataType, fits
from contracts_pipeline.interop.produced import Cause, ProducedTable, TableName
from contracts_pipeline.interop.sql.statements import SPARK_DIALECTS
from contracts_pipeline.loading.git import NoBaseline
from contracts_pipeline.verify.comparison import hold_to_contracts
from contracts_pipeline.verify.findings import Finding, Verification
from contracts_pipeline.verify.history import first_version
from contracts_pipeline.verify.matching import ContractIndex, source_of
from contracts_pipeline.verify.migrations.database import Database, may_name
from contracts_pipeline.verify.migrations.replay import apply_migrations, final_tables
from contracts_pipeline.verify.migrations.tables import ITSELF, Table
from contracts_pipeline.verify.migrations.tokens import HOLE


def verify_migrations(path: Path, index: ContractIndex, dialect: str | None) -> Verification:
    db = apply_migrations(path, index, dialect)
    verification = _verify(db, index)
    verification.findings += _promised_since(path, db, verification)
    return verification


def _promised_since(path: Path, db: Database, today: Verification) -> list[Finding]:
    """Finds what contracts have come to promise, of tables that no file creates, and that no file gives.

    It is no break, since such a table may have had it all along.
    """
    findings: list[Finding] = []
    first: dict[str, Contract] = {}
    assumed = {name: table.place for table in final_tables(db) if not table.gone for name in table.assumed}
    for name, contracts in db.index.match(assumed).contracts.items():
        try:
            first |= {contract.name: first_version(contract) for contract in contracts}
        except NoBaseline as error:
            message = f"no file creates {'.'.join(name)}, and {error}"
            findings.append(Finding(level="unknown", place=assumed[name], message=message, contract=contracts[0].name))
    at_first = [replace(each, schema=first.get(each.name, each).schema) for each in db.index.contracts]
    if all(then.types == now.types for then, now in zip(at_first, db.index.contracts, strict=True)):
        return findings
    known = {(finding.contract, finding.column) for finding in today.findings if finding.level != "warning"}
    for finding in _verify(apply_migrations(path, ContractIndex(at_first), db.dialect), db.index).findings:
        if finding.level == "break" and finding.contract in first and (finding.contract, finding.column) not in known:
            message = f"{finding.message}, if the table began as version {first[finding.contract].version} describes it"
            advice = "add the migration, or a schema.sql that creates the table"
            findings.append(replace(finding, level="unknown", message=message, advice=advice))
    return findings


def _verify(db: Database, index: ContractIndex) -> Verification:
    tables = final_tables(db)
    contracts = index.match({name for table in tables for name in (table.name, *table.assumed)}).contracts
    produced = [_produced(db, table, contracts) for table in tables]
    verification = hold_to_contracts(produced, index)
    for cause in db.unreadable:
        advice = None if cause.what.startswith("the file") else f"mend it, or give --dialect if it is not {db.dialect}"
        verification.findings.append(Finding(level="unknown", place=cause.place, message=cause.what, advice=advice))
    for pattern, cause in db.computed_names if not verification.contracts else ():
        if any(may_name(pattern, source_of(contract) or (contract.name,)) for contract in index.contracts):
            message = f"a contracted table {cause.what}"
            verification.findings.append(Finding(level="unknown", place=cause.place, message=message))
    for table, result in zip(tables, produced, strict=True):
        for contract in contracts.get(table.name, ()):
            verification.findings += _never_required(db, table, result, contract)
    return verification


def _produced(db: Database, table: Table, contracts: dict[TableName, list[Contract]]) -> ProducedTable:
    own = contracts.get(table.name, [])
    result = ProducedTable(name=table.name, place=table.place, gone=table.gone)
    result.removed = {path: cause for path, cause in table.removed.items() if str(path) not in table.columns}
    for doubt in table.doubts:
        if doubt.column in (None, HOLE) or any(
            each.find(doubt.column or "") or each.extra_columns == "fail" for each in own
        ):
            result.doubts.append(doubt.cause)
    for origin in sorted(table.assumed - contracts.keys()) if not table.gone else ():
        what = f"takes its columns from {'.'.join(origin).replace(HOLE, '?')}, which no file creates"
        result.doubts.append(Cause(table.place, what))
    result.is_complete = table.assumed <= contracts.keys() and all(doubt.column for doubt in table.doubts)
    if table.gone and table.doubts:  # something may have brought it back
        result.gone, result.is_complete = None, False
        return result
    in_doubt = {doubt.column for doubt in table.doubts}
    for name, column in table.columns.items():
        if name.lower() in in_doubt and not any(each.find(name) for each in own):
            continue
        kind = column.type
        # MySQL's BOOLEAN is TINYINT(1), which a contract may call by either name.
        if kind.alternative and not all(
            fits(kind.preferred, each.types.get(str(each.find(name)), kind)) for each in own
        ):
            kind = replace(kind, kind=kind.alternative)
        result.columns[name] = _at_its_widest(kind.preferred)
        result.typed_at |= {ColumnPath((name, *steps)): place for steps, place in column.typed_at.items()}
        result.loosened |= {ColumnPath((name, *steps)): place for steps, place in column.loosened_at.items()}
    result.not_null = set(table.required())
    if table.kind == "table" and result.is_complete:
        for path in db.once_required.get(table.name, frozenset()) - result.not_null:
            if held := table.find(path.steps[0] or "", ""):
                result.loosened.setdefault(ColumnPath((held, *path.steps[1:])), table.columns[held].typed_at[ITSELF])
    return result


def _at_its_widest(kind: DataType) -> DataType:
    """A decimal without a precision may hold any fraction, so it fits no decimal that has one."""
    return replace(kind, scale=MAX_PRECISION + 1) if kind == DataType("decimal") else kind.with_parts(_at_its_widest)


def _never_required(db: Database, table: Table, result: ProducedTable, contract: Contract) -> Iterator[Finding]:
    """Warns of a promised value that the database does not enforce. In a lake, few tables do."""
    if db.dialect in SPARK_DIALECTS or table.kind != "table" or table.gone or result.doubts:
        return
    known = {str(path).lower() for path in (*result.not_null, *result.loosened)}
    for column in contract.schema:
        if column.required and column.name.lower() not in known and (name := table.find(column.name, "")):
            yield Finding(
                level="warning",
                place=table.columns[name].typed_at[ITSELF],
                message=f"{table.label}.{name} is not declared NOT NULL, but the contract promises a value",
                contract=contract.name,
                column=column.name,
                advice="declare it NOT NULL",
            )
