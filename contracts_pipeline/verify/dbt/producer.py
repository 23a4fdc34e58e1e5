"""Holds the models of a dbt project to their contracts."""

from collections.abc import Iterator
from dataclasses import replace

from sqlglot import exp

from contracts_pipeline.contract.columns import ColumnPath
from contracts_pipeline.contract.model import Contract
from contracts_pipeline.contract.types import NESTED, UNKNOWN, DataType, match_name
from contracts_pipeline.interop.dbt.manifest import config_of, is_ephemeral, relation_of
from contracts_pipeline.interop.dbt.nodes import Node
from contracts_pipeline.interop.produced import ProducedTable, TableName
from contracts_pipeline.verify.comparison import compare
from contracts_pipeline.verify.dbt.columns import Shape, Shapes
from contracts_pipeline.verify.dbt.missing import unbuilt_tables, without_model
from contracts_pipeline.verify.dbt.project import Project, is_reshaped_by_hook
from contracts_pipeline.verify.findings import Finding, Verification
from contracts_pipeline.verify.matching import ContractIndex, Likeness
from contracts_pipeline.verify.queries.expressions import line_of
from contracts_pipeline.verify.queries.result_types import DECIMAL, NUMBER

_BUILD = "run `dbt build` and `dbt docs generate --no-compile` first"


def verify_models(project: Project, index: ContractIndex) -> Verification:
    verification = Verification(side="producer")
    nodes = project.manifest.tables
    built = {id_: n for id_, n in nodes.items() if n["resource_type"] != "source" and not is_ephemeral(n)}
    # A contract that names a source is another team's, even if a model has a like name.
    sources = [relation_of(node) for node in nodes.values() if node["resource_type"] == "source"]
    named = [name for name in sources if index.likeness(name) >= Likeness.OTHER_CATALOG]
    matches = index.match([*map(relation_of, built.values()), *named])
    held = {id_: matches.contracts[relation_of(n)] for id_, n in built.items() if relation_of(n) in matches.contracts}
    taken = {contract.name for contracts in matches.contracts.values() for contract in contracts}
    for node in built.values():
        if why := matches.ambiguous.get(relation_of(node)):
            advice = "compile with a target whose schemas are those of the contracts' `source`"
            verification.findings.append(
                Finding(level="unknown", place=project.place(node), message=why, advice=advice)
            )
            taken.update(contract.name for contract in index.contracts_of(relation_of(node)))

    def unclaimed(name: TableName) -> list[Contract]:
        found = [contract for contract in index.contracts_of(name) if contract.name not in taken]
        taken.update(contract.name for contract in found)
        return found

    for id_, node in built.items():
        is_latest = node.get("version") is None or str(node["version"]) == str(node.get("latest_version"))
        name = (*relation_of(node)[:-1], str(node.get("name")))
        if is_latest and id_ not in held and (found := unclaimed(name)):
            held[id_] = found
            verification.findings += _under_another_name(project, node, found)
    for table in unbuilt_tables(project):
        for contract in unclaimed(table.name):
            verification.contracts.add(contract.name)
            verification.findings += compare(table, contract)
    shapes = Shapes(project, index, {id_: contracts[0] for id_, contracts in held.items()}).of(held)
    for id_, contracts in held.items():
        for contract in contracts:
            verification.contracts.add(contract.name)
            verification.findings += _findings(project, nodes[id_], shapes[id_], contract)
    for name in sources:
        unclaimed(name)
    verification.findings += without_model(project, index, verification.contracts, taken)
    return verification


def _findings(project: Project, node: Node, shape: Shape, contract: Contract) -> Iterator[Finding]:
    columns = shape.columns
    table = ProducedTable(name=relation_of(node), place=project.place(node))
    for column in columns.fields:
        if column.name and column.name not in table.columns:
            promised = contract.types.get(match_name(column.name, contract.types) or "", UNKNOWN)
            table.columns[column.name] = _decided(column.type, promised)
    unseen = [n for n in contract.types if columns.is_open and not columns.find(n) and n.lower() not in columns.dropped]
    table.columns |= dict.fromkeys(unseen, UNKNOWN)
    if any(compare(table, contract)) and shape.unit and isinstance(shape.unit.query, exp.Query):
        table = _with_lines(table, shape)
    for finding in compare(table, contract):
        if finding.level != "unknown":
            yield finding
        elif shape.fault:
            message = f"the columns of {'.'.join(table.name)} could not be worked out: {shape.fault.what}"
            is_clear = "dbt compile" in message
            enforce = "" if is_reshaped_by_hook(node) else "enforce a dbt contract on the model, or "
            advice = None if is_clear else f"{enforce}{_BUILD}"
            yield replace(finding, place=shape.fault.place, message=message, advice=advice)
        elif node["resource_type"] == "seed":
            yield replace(finding, advice=f"set the seed's `column_types`, or {_BUILD}")
        else:
            yield replace(finding, advice=f"name and cast the column, give what it reads a contract, or {_BUILD}")


def _with_lines(table: ProducedTable, shape: Shape) -> ProducedTable:
    """Returns the table with the lines of the last SELECT list. They cost a diff, so only findings get them."""
    assert shape.unit and isinstance(shape.unit.query, exp.Query)
    lines = {}
    for item in shape.unit.query.selects:
        if line := line_of(item, default=0):
            lines[item.alias_or_name] = shape.unit.at(line)
    typed_at = {ColumnPath((name,)): place for name, place in lines.items()}
    return replace(table, place=lines.get("*") or min(lines.values(), default=table.place), typed_at=typed_at)


def _decided(inferred: DataType, promised: DataType) -> DataType:
    """Returns UNKNOWN for a type that is known too roughly to tell whether it fits."""
    if inferred == NUMBER and promised.family == "number" and promised != NUMBER:
        return UNKNOWN
    if (inferred == DECIMAL and promised.precision) or (inferred.alternative and inferred != promised):
        return UNKNOWN
    is_bare = inferred.kind in NESTED and inferred == DataType(promised.kind)
    return UNKNOWN if is_bare and inferred != promised else inferred


def _under_another_name(project: Project, node: Node, contracts: list[Contract]) -> Iterator[Finding]:
    """Yields a finding if only the model's name matches, as an alias or a version takes the table's name away."""
    if (config_of(node).get("latest_version_pointer") or {}).get("enabled"):
        return
    for contract in (contract for contract in contracts if contract.source):
        yield Finding(
            level="unknown",
            place=project.place(node),
            message=f"{node['name']} is built as {'.'.join(relation_of(node))}, so {contract.source} may be gone",
            contract=contract.name,
            affected=contract.consumers,
            advice="give the model that table's name as its alias, or change the contract's `source`",
        )
