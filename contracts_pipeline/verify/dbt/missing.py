"""Finds the contracted tables that a dbt project no longer builds."""

import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from contracts_pipeline.contract import words
from contracts_pipeline.contract.model import Contract
from contracts_pipeline.interop.dbt.manifest import is_ephemeral, relation_of
from contracts_pipeline.interop.produced import Cause, Place, ProducedTable, TableName
from contracts_pipeline.loading.git import NoBaseline
from contracts_pipeline.verify.comparison import compare
from contracts_pipeline.verify.dbt.project import Project, compiled_code
from contracts_pipeline.verify.findings import Finding
from contracts_pipeline.verify.history import deleted_files
from contracts_pipeline.verify.matching import ContractIndex, source_of

_DELETED = "is not built: its model was deleted"


def unbuilt_tables(project: Project) -> Iterator[ProducedTable]:
    """Yields the tables of models that are no longer built."""
    manifest = project.manifest
    disabled = [node for nodes in (manifest.content.get("disabled") or {}).values() for node in nodes]
    lost = [(node, "is disabled") for node in disabled if node.get("resource_type") in ("model", "seed", "snapshot")]
    lost += [(node, "is ephemeral") for node in manifest.tables.values() if is_ephemeral(node)]
    for node, state in lost:
        place = project.place(node)
        yield ProducedTable(name=relation_of(node), place=place, gone=Cause(place, f"is not built: its model {state}"))
    place = Place(str(manifest.path))
    for id_, table in ((manifest.catalog or {}).get("nodes") or {}).items():
        if id_ not in manifest.nodes and (name := relation_of(table.get("metadata") or {})):
            yield ProducedTable(name=name, place=place, gone=Cause(place, _DELETED))


def without_model(project: Project, index: ContractIndex, held: set[str], taken: set[str]) -> Iterator[Finding]:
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
        elif home(contract) in homes and not _is_input(project, name):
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


def _is_input(project: Project, name: TableName) -> bool:
    """Returns whether a model reads a table by its written name, which makes it an input."""
    written = re.compile(r"\b" + r"""["`]?\.["`]?""".join(map(re.escape, name[-2:])) + r"\b", re.IGNORECASE)
    return any(written.search(compiled_code(node) or "") for node in project.manifest.tables.values())
