"""Holds the models of a dbt project to their contracts."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath

from sqlglot import exp

from contracts_pipeline.contract import words
from contracts_pipeline.contract.columns import ColumnPath
from contracts_pipeline.contract.model import Contract
from contracts_pipeline.contract.types import NESTED, UNKNOWN, DataType, match_name
from contracts_pipeline.interop.dbt.manifest import is_ephemeral, relation_of
from contracts_pipeline.interop.dbt.nodes import Node
from contracts_pipeline.interop.produced import Cause, Place, ProducedTable, TableName
from contracts_pipeline.loading.git import NoBaseline
from contracts_pipeline.verify.comparison import compare
from contracts_pipeline.verify.dbt.columns import Shape, Shapes
from contracts_pipeline.verify.dbt.project import Project, compiled_code, is_reshaped_by_hook
from contracts_pipeline.verify.findings import Finding, Verification
from contracts_pipeline.verify.history import deleted_files
from contracts_pipeline.verify.matching import ContractIndex, Likeness, source_of
from contracts_pipeline.verify.queries.result_types import DECIMAL, NUMBER

_DELETED = "is not built: its model was deleted"
_BUILD = "run `dbt build` and `dbt docs generate --no-compile` first"


def verify_models(project: Project, index: ContractIndex) -> Verification:
    verification = Verification(side="producer")
    nodes = project.manifest.tables
    built = {id_: n for id_, n in nodes.items() if n["resource_type"] != "source" and not is_ephemeral(n)}
    # A contract that names a source is another team's, even if a model has a like name.
    sources = [relation_of(node) for node in nodes.values() if node["resource_type"] == "source"]
    named = [name for name in sources if (index.nearest(name)[0] or 0) >= Likeness.OTHER_CATALOG]
    matches = index.match([*map(relation_of, built.values()), *named])
    held = {id_: matches.contracts[relation_of(n)] for id_, n in built.items() if relation_of(n) in matches.contracts}
    taken = {contract.name for contracts in matches.contracts.values() for contract in contracts}
    for node in built.values():
        if why := matches.ambiguous.get(relation_of(node)):
            advice = "compile with a target whose schemas are those of the contracts' `source`"
            verification.findings.append(
                Finding(level="unknown", place=_top(project, node), message=why, advice=advice)
            )
            taken.update(contract.name for contract in index.nearest(relation_of(node))[1])

    def unclaimed(name: TableName) -> list[Contract]:
        found = [contract for contract in index.nearest(name)[1] if contract.name not in taken]
        taken.update(contract.name for contract in found)
        return found

    for id_, node in built.items():
        is_latest = node.get("version") is None or str(node["version"]) == str(node.get("latest_version"))
        name = (*relation_of(node)[:-1], str(node.get("name")))
        if is_latest and id_ not in held and (found := unclaimed(name)):
            held[id_] = found
            verification.findings += _under_another_name(project, node, found)
    for table in _lost(project):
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
    verification.findings += _without_model(project, index, verification.contracts, taken)
    return verification


def _top(project: Project, node: Node) -> Place:
    return Place(str(project.file(node)))


def _findings(project: Project, node: Node, shape: Shape, contract: Contract) -> Iterator[Finding]:
    columns = shape.columns
    table = ProducedTable(name=relation_of(node), place=_top(project, node))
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
        if line := next((part.meta["line"] for part in item.dfs() if "line" in part.meta), None):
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
    if ((node.get("config") or {}).get("latest_version_pointer") or {}).get("enabled"):
        return
    for contract in (contract for contract in contracts if contract.source):
        yield Finding(
            level="unknown",
            place=_top(project, node),
            message=f"{node['name']} is built as {'.'.join(relation_of(node))}, so {contract.source} may be gone",
            contract=contract.name,
            affected=contract.consumers,
            advice="give the model that table's name as its alias, or change the contract's `source`",
        )


def _lost(project: Project) -> Iterator[ProducedTable]:
    """Yields the tables of models that are no longer built."""
    manifest = project.manifest
    disabled = [node for nodes in (manifest.content.get("disabled") or {}).values() for node in nodes]
    lost = [(node, "is disabled") for node in disabled if node.get("resource_type") in ("model", "seed", "snapshot")]
    lost += [(node, "is ephemeral") for node in manifest.tables.values() if is_ephemeral(node)]
    for node, state in lost:
        place = _top(project, node)
        yield ProducedTable(name=relation_of(node), place=place, gone=Cause(place, f"is not built: its model {state}"))
    place = Place(str(manifest.path))
    for id_, table in ((manifest.catalog or {}).get("nodes") or {}).items():
        if id_ not in manifest.nodes and (name := relation_of(table.get("metadata") or {})):
            yield ProducedTable(name=name, place=place, gone=Cause(place, _DELETED))


def _without_model(project: Project, index: ContractIndex, held: set[str], taken: set[str]) -> Iterator[Finding]:
    """Reports the contracts whose model may have been deleted, of which a new `target/` folder has no trace."""

    def home(contract: Contract) -> tuple[str, str]:
        return contract.producer.team, (contract.source or "").rpartition(".")[0]

    homes = {home(contract) for contract in index.contracts if contract.name in held and contract.source}
    teams = {team for team, _ in homes}
    unbuilt = [c for c in index.contracts if c.name not in taken and c.is_enforced and c.producer.team in teams]
    if not unbuilt:
        return
    place = Place(str(project.manifest.path))
    try:
        deleted = {file.stem.lower(): Place(str(file)) for file in _deleted_models(project)}
    except NoBaseline as error:
        deleted = {}
        message = f"no model builds {words.listing([contract.name for contract in unbuilt])}, and {error}"
        yield Finding(level="unknown", place=place, message=message)
    for contract in unbuilt:
        if (name := source_of(contract)) and (file := deleted.get(name[-1])):
            yield from compare(ProducedTable(name=name, place=file, gone=Cause(file, _DELETED)), contract)
        elif home(contract) in homes and not _is_read(project, name):
            yield Finding(
                level="unknown",
                place=place,
                message=f"no model builds {contract.source}, which has the producer and the schema of the models here",
                contract=contract.name,
                affected=contract.consumers,
                advice="restore its model or retire the contract; if dbt does not build it, declare it as a source",
            )


def _deleted_models(project: Project) -> Iterator[Path]:
    """Yields the files of models, seeds and snapshots that `compiled/` or git's history has, and the project lacks."""
    if not project.has_sources:
        return
    compiled = project.manifest.path.parent / "compiled" / str(project.manifest.project)
    files = [project.root / file.relative_to(compiled) for file in compiled.rglob("*.sql")]
    nodes = [node for node in project.manifest.tables.values() if node["resource_type"] != "source"]
    paths = [PurePosixPath(str(node.get("original_file_path")).replace("\\", "/")) for node in nodes]
    folders = {"models", "seeds", "snapshots", *(path.parts[0] for path in paths)}
    names = {str(node.get("name")).lower() for node in nodes}  # those of models that have only moved
    for file in (*files, *deleted_files(project.root)):
        is_model = file.relative_to(project.root).parts[0] in folders and file.suffix in (".sql", ".py", ".csv")
        if is_model and not file.exists() and file.stem.lower() not in names:
            yield file


def _is_read(project: Project, name: TableName) -> bool:
    """Returns whether a model reads a table by its written name, which makes it an input."""
    written = re.compile(r"\b" + r"""["`]?\.["`]?""".join(map(re.escape, name[-2:])) + r"\b", re.IGNORECASE)
    return any(written.search(compiled_code(node) or "") for node in project.manifest.tables.values())
