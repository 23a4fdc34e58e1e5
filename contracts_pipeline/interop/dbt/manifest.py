"""Reads the `manifest.json` that dbt writes to its `target/` folder, and the `catalog.json` beside it."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from contracts_pipeline.contract.errors import ContractError
from contracts_pipeline.interop.dbt.nodes import Node

MANIFEST = "manifest.json"
_TABLES = ("model", "seed", "snapshot", "source")


@dataclass(frozen=True)
class Manifest:
    """A dbt project as dbt has parsed it. Its nodes are as dbt wrote them, by their unique ids."""

    path: Path
    content: Node

    @property
    def project(self) -> str | None:
        return self.content["metadata"].get("project_name")  # type: ignore[no-any-return]

    @property
    def adapter(self) -> str | None:
        """The kind of database, such as `duckdb`."""
        return self.content["metadata"].get("adapter_type")  # type: ignore[no-any-return]

    @cached_property
    def nodes(self) -> dict[str, Node]:
        return {**self.content["nodes"], **(self.content.get("sources") or {})}

    @cached_property
    def tables(self) -> dict[str, Node]:
        """The models, seeds, snapshots and sources. An ephemeral model is among them, though it is never built."""
        return {id_: node for id_, node in self.nodes.items() if node.get("resource_type") in _TABLES}

    @cached_property
    def catalog(self) -> Node | None:
        """What `dbt docs generate` found in the database, if it was run. That may be older than the manifest."""
        path = self.path.with_name("catalog.json")
        return _read_json(path) if path.exists() else None

    def built_columns(self, id_: str) -> dict[str, str]:
        """Returns a table's columns in the catalog, in order, with the database's names for their types."""
        catalog = self.catalog or {}
        table = (catalog.get("nodes") or {}).get(id_) or (catalog.get("sources") or {}).get(id_) or {}
        columns = sorted((table.get("columns") or {}).items(), key=lambda column: column[1].get("index", 0))
        return {column.get("name", name): column.get("type", "") for name, column in columns}


def is_manifest(path: Path) -> bool:
    """Returns whether a path is a manifest or its folder, from its first bytes."""
    try:
        with _file(path).open("rb") as file:
            return b"schemas.getdbt.com/dbt/manifest/" in file.read(4096)
    except OSError:
        return False


def read_manifest(path: Path) -> Manifest:
    """Reads a manifest, given as the file or as its folder. Raises ContractError."""
    content = _read_json(path := _file(path))
    nodes = content.get("nodes")
    if not (
        isinstance(content.get("metadata"), dict)
        and isinstance(nodes, dict)
        and all(isinstance(node, dict) for node in nodes.values())
    ):
        raise ContractError(f"{path}: this is not a manifest of dbt; run `dbt compile` to write one")
    return Manifest(path, content)


def relation_of(node: Node) -> tuple[str, ...]:
    """Returns the database, schema and name of a node's table. Some databases have no first part."""
    parts = (node.get("database"), node.get("schema"), node.get("identifier") or node.get("alias") or node.get("name"))
    return tuple(str(part) for part in parts if part)


def config_of(node: Node) -> Node:
    return node.get("config") or {}


def is_ephemeral(node: Node) -> bool:
    return config_of(node).get("materialized") == "ephemeral"


def _file(path: Path) -> Path:
    return path / MANIFEST if path.is_dir() else path


def _read_json(path: Path) -> Node:
    try:
        content = json.loads(path.read_bytes())
    except OSError as error:
        raise ContractError(f"{path}: cannot be read: {error.strerror}") from None
    except (ValueError, RecursionError):
        content = None
    if not isinstance(content, dict):
        raise ContractError(f"{path}: not the JSON that dbt writes; run dbt again")
    return content
