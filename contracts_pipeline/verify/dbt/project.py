"""The nodes of a manifest, each with its SQL and its source file."""

import difflib
import os
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path

from sqlglot import exp

from contracts_pipeline.contract.errors import ContractError
from contracts_pipeline.interop.dbt.manifest import (
    MANIFEST,
    Manifest,
    config_of,
    is_ephemeral,
    is_manifest,
    relation_of,
)
from contracts_pipeline.interop.dbt.nodes import Node
from contracts_pipeline.interop.produced import Cause, Place, TableName
from contracts_pipeline.interop.sql.statements import Statement, UnreadableError, dialect_named, read_code
from contracts_pipeline.interop.sql.types import data_type
from contracts_pipeline.verify.dbt.templates import quote_of, render
from contracts_pipeline.verify.queries.relations import Field, Relation
from contracts_pipeline.verify.queries.units import Unit

_ADAPTERS = {"sqlserver": "tsql", "synapse": "tsql", "glue": "spark", "fabricspark": "spark"}
_EPHEMERAL = "__dbt__cte__"
_RESHAPES = re.compile(
    r"\bALTER\s+(?:TABLE|VIEW)\b[^;]*?\s(?:RENAME|TYPE|CHANGE|REPLACE\s+COLUMNS"
    r"|DROP\s+(?!CONSTRAINT|PRIMARY|FOREIGN|INDEX|PARTITION|DEFAULT|CLUSTERING|ROW|ALL|MASK|NOT)\S+)\s",
    re.IGNORECASE,
)


class Project:
    """A dbt project, as the manifest in its `target/` folder describes it."""

    def __init__(self, manifest: Manifest, dialect: str | None) -> None:
        self.manifest = manifest
        self.root = Path(os.path.normpath(manifest.path.parent / ".."))
        try:
            adapter = manifest.adapter or "databricks"
            self.dialect = dialect or dialect_named(_ADAPTERS.get(adapter, adapter))
        except ContractError:
            raise ContractError(
                f"{manifest.path}: the SQL of the adapter {adapter} is unknown; pass --dialect"
            ) from None

    def name(self, node: Node) -> TableName:
        """Returns the name by which compiled SQL reads a node."""
        if is_ephemeral(node):
            return (f"{_EPHEMERAL}{node.get('alias') or node.get('name')}",)
        return relation_of(node)

    def file(self, node: Node) -> Path:
        package = node.get("package_name")
        is_own = package is None or self.manifest.project in (None, package)
        folder = self.root if is_own else self.root / "dbt_packages" / str(package)
        written = node.get("original_file_path") or node.get("path")
        return folder / str(written).replace("\\", "/") if written else self.manifest.path

    def place(self, node: Node) -> Place:
        """Returns the first line of a node's file."""
        return Place(str(self.file(node)))

    def source_text(self, node: Node) -> str | None:
        try:
            return read_code(self.file(node))
        except UnreadableError:
            return None

    def is_outdated(self, node: Node) -> bool:
        """Returns whether a model's file was edited or deleted after dbt had read it."""
        is_own = node.get("package_name") == self.manifest.project
        if not (is_own and self.has_sources and self.file(node).suffix in (".sql", ".py") and _raw(node)):
            return False
        text = self.source_text(node) or ""
        return _raw(node) not in text if node.get("resource_type") == "snapshot" else _raw(node).strip() != text.strip()

    @cached_property
    def has_sources(self) -> bool:
        return (self.root / "dbt_project.yml").exists()

    def listed_columns(self, node: Node) -> Relation:
        """Returns the columns that a properties file lists, which need not be all."""
        listed = (node.get("columns") or {}).items()
        fields = (Field(c.get("name", key), type=data_type(c.get("data_type"), self.dialect)) for key, c in listed)
        return Relation(tuple(fields), is_open=True)

    def built_columns(self, id_: str) -> Relation | None:
        built = self.manifest.built_columns(id_)
        # BigQuery's catalog lists the fields of a struct again, after the struct.
        names = [name for name in built if "." not in name or name.partition(".")[0] not in built]
        return (
            Relation(tuple(Field(name, type=data_type(built[name], self.dialect)) for name in names)) if built else None
        )

    def unit(self, node: Node) -> Unit:
        """Parses a node's SQL: the compiled one, or else the template, if it is plain enough."""
        text = compiled_code(node)
        unit = Unit(at=partial(self._place, node, text), text=text or _raw(node), dialect=self.dialect)
        if self.is_outdated(node):
            unit.text += self.source_text(node) or ""
            unit.fault = Cause(unit.at(0), "the file has changed since dbt read it; run `dbt compile`")
        elif node.get("language", "sql") != "sql":
            unit.fault = Cause(unit.at(0), "it is a Python model")
        elif text is not None:
            self._parse(unit, text)
        else:
            rendered = render(unit.text, partial(self.resolve, node), quote_of(self.dialect))
            if rendered.stuck_at or not unit.text:
                unit.fault = Cause(unit.at(rendered.stuck_at or 0), "it is not compiled; run `dbt compile`")
            else:
                self._parse(unit, rendered.sql)
        if unit.fault:
            # A macro may hide from the text what dbt knows that it reads.
            unit.text += "".join(f' "{self.name(self.manifest.tables[id_])[-1]}"' for id_ in self.parents(node))
        return unit

    def parents(self, node: Node) -> list[str]:
        return [id_ for id_ in (node.get("depends_on") or {}).get("nodes") or () if id_ in self.manifest.tables]

    def _parse(self, unit: Unit, sql: str) -> None:
        try:
            query = Statement(Place(""), sql.rstrip().removesuffix(";"), self.dialect).parse()
        except UnreadableError as error:
            unit.fault = Cause(unit.at(error.place.line), str(error))
            return
        if not isinstance(query, exp.Query | exp.Values | exp.Pivot):
            unit.fault = Cause(unit.at(0), "it is not one query")
            return
        # dbt pastes in each ephemeral model. It is traced once, in its own file.
        for cte in list(query.ctes) if isinstance(query, exp.Query) else ():
            if cte.alias.lower() in self._ephemeral:
                cte.pop()
        unit.query = query

    @cached_property
    def _ephemeral(self) -> set[str]:
        nodes = self.manifest.tables.values()
        return {self.name(node)[0].lower() for node in nodes if is_ephemeral(node) and compiled_code(node)}

    @cached_property
    def _by_name(self) -> dict[tuple[str | None, str], list[Node]]:
        found = defaultdict(list)
        for node in self.manifest.tables.values():
            found[node.get("source_name"), str(node.get("name"))].append(node)
        return found

    def resolve(self, reader: Node, function: str, arguments: Sequence[str], version: str | None) -> TableName | None:
        if function == "this":
            return self.name(reader)
        found = self._by_name.get((arguments[0] if function == "source" else None, arguments[-1]), [])
        if function == "ref":
            found = [node for node in found if arguments[:-1] in ([], [node.get("package_name")])]
            found = [node for node in found if str(node.get("version")) == (version or str(node.get("latest_version")))]
        return self.name(found[0]) if len(found) == 1 else None

    def _place(self, node: Node, compiled: str | None, line: int) -> Place:
        """Returns the line of the source file that a line of the SQL came from. Line 0 is the file as a whole."""
        file, raw = self.file(node), _raw(node)
        if not line or file.suffix != ".sql":
            return Place(str(file))
        if compiled is not None and raw:
            line = _template_line(raw, compiled, line)
        text = self.source_text(node) or ""
        return Place(str(file), line + text.count("\n", 0, max(text.find(raw), 0)))


def is_target(path: Path) -> bool:
    """Returns whether a path is meant as dbt's manifest or its folder. A damaged one is then an error."""
    if is_manifest(path) or path.name.lower() == MANIFEST:
        return True
    return (path / MANIFEST).is_file() and (path.name == "target" or not any(path.rglob("*.sql")))


def is_reshaped_by_hook(node: Node) -> bool:
    """Returns whether a post-hook may drop, rename or retype a column of the node's own table."""
    own = re.compile(rf"\b(?:this|{re.escape(relation_of(node)[-1])})\b", re.IGNORECASE)
    hooks = (str(hook.get("sql")) for hook in config_of(node).get("post-hook") or ())
    return any(own.search(sql) and _RESHAPES.search(re.sub(r"'[^']*'|$", " ", sql)) for sql in hooks)


def compiled_code(node: Node) -> str | None:
    code = node.get("compiled_code") or node.get("compiled_sql")
    return str(code).replace("\r\n", "\n") if code else None


def _raw(node: Node) -> str:
    return str(node.get("raw_code") or node.get("raw_sql") or "").replace("\r\n", "\n").removeprefix("\ufeff")


def _template_line(template: str, compiled: str, line: int) -> int:
    before, after = ([text.strip() for text in each.split("\n")] for each in (template, compiled))
    for change, first, end, start, stop in difflib.SequenceMatcher(None, before, after).get_opcodes():
        if start < line <= stop:
            if change == "equal" or end - first == stop - start:
                return first + line - start
            nearest = difflib.get_close_matches(after[line - 1], before[first:end], n=1, cutoff=0)
            return before.index(nearest[0], first) + 1 if nearest else min(first + 1, len(before))
    return 1
