"""Works out the columns that dbt would build each model with."""

import csv
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from contracts_pipeline.contract.model import Contract
from contracts_pipeline.contract.types import UNKNOWN, DataType, fits
from contracts_pipeline.interop.dbt.manifest import config_of, is_ephemeral
from contracts_pipeline.interop.dbt.nodes import Node
from contracts_pipeline.interop.produced import Cause, TableName
from contracts_pipeline.interop.sql.types import data_type
from contracts_pipeline.verify.dbt.builds import Builds
from contracts_pipeline.verify.dbt.project import Project, is_reshaped_by_hook
from contracts_pipeline.verify.matching import ContractIndex, Likeness
from contracts_pipeline.verify.queries.relations import OPEN, Field, Relation
from contracts_pipeline.verify.queries.result_types import DECIMAL, NULL, NUMBER, STRING, TIMESTAMP
from contracts_pipeline.verify.queries.tracing import Tracer
from contracts_pipeline.verify.queries.units import Unit, parents_first


@dataclass(frozen=True)
class Shape:
    """A node's columns."""

    columns: Relation
    unit: Unit | None = None
    fault: Cause | None = None
    """Why the columns are not all known."""
    built_at: float | None = None
    """Set if the catalog describes the node as it is now: the latest build of it or of what it reads."""


class Shapes:
    """The columns of a project's nodes. `own` has the contract of each model that has one."""

    def __init__(self, project: Project, index: ContractIndex, own: dict[str, Contract]) -> None:
        self._project = project
        self._index = index
        self._own = own
        self._produced = {contract.name for contract in own.values()}
        self._builds = Builds(project)
        self._nodes = project.manifest.tables
        self._ids = {_folded(project.name(node)[-n:]): id_ for n in (2, 3) for id_, node in self._nodes.items()}
        self._units: dict[str, Unit] = {}
        self._shapes: dict[str, Shape] = {}

    def of(self, ids: Iterable[str]) -> dict[str, Shape]:
        """Returns the shapes of these nodes, and of all that they are built from."""
        for id_ in parents_first(ids, self._parents):
            self._shapes[id_] = self._shape(id_, self._nodes[id_])
        return self._shapes

    def _parents(self, id_: str) -> list[str]:
        node = self._nodes[id_]
        if node["resource_type"] in ("source", "seed"):
            return []
        if id_ not in self._units:
            self._units[id_] = self._project.unit(node)
        named = (self._ids.get(_folded(name)) for name in self._units[id_].names)
        return [parent for parent in (*self._project.parents(node), *named) if parent and parent != id_]

    def _shape(self, id_: str, node: Node) -> Shape:
        if node["resource_type"] == "source":
            return Shape(self._source(id_, node), built_at=0)
        shape = self._seed(node) if node["resource_type"] == "seed" else self._model(id_, node)
        parents = [self._shapes[each].built_at if each in self._shapes else None for each in self._parents(id_)]
        if None in parents:
            return shape
        latest = max(filter(None, parents), default=0)
        if is_ephemeral(node):
            return replace(shape, built_at=None if self._project.is_outdated(node) else latest)
        built, built_at = self._project.built_columns(id_), self._builds.built_at(id_, node)
        if built and built_at and built_at >= latest and _agrees(built, shape.columns):
            return Shape(built, shape.unit, built_at=built_at)
        return shape

    def _source(self, id_: str, node: Node) -> Relation:
        promised, built = self._contracted(self._project.name(node)), self._project.built_columns(id_)
        if not promised or not built:
            return promised or built or self._project.listed_columns(node)
        # A `*` also gives the columns that the contract leaves out, and in the table's order.
        fields = [(promised.find(column.name or "") or [column])[0] for column in built.fields]
        return Relation((*fields, *(column for column in promised.fields if not built.find(column.name or ""))))

    def _model(self, id_: str, node: Node) -> Shape:
        unit, config = self._units[id_], config_of(node)
        if is_reshaped_by_hook(node):
            return Shape(OPEN, unit, Cause(unit.at(0), "a post-hook alters its table"))
        columns, fault = OPEN, unit.fault
        if unit.query:
            try:
                columns = Tracer(unit.dialect, self._table).query(unit.query)
            except RecursionError:
                fault = Cause(unit.at(0), "the query is nested too deeply")
        if (config.get("contract") or node.get("contract") or {}).get("enforced") and not self._project.is_outdated(
            node
        ):
            # dbt builds the table with the listed types, or not at all.
            listed = self._project.listed_columns(node).fields
            kept = (column for column in listed if columns.is_open or columns.find(column.name or ""))
            return Shape(Relation(tuple(kept)), unit)
        if node["resource_type"] == "snapshot":
            columns = replace(columns, fields=(*columns.fields, *_snapshot_columns(config, columns)))
        # A bare NULL gets a type of the engine's choosing when it is stored.
        fields = (
            Field(c.name, type=c.type if c.type != NULL or is_ephemeral(node) else UNKNOWN) for c in columns.fields
        )
        return Shape(Relation(tuple(fields), is_open=columns.is_open, dropped=columns.dropped), unit, fault)

    def _seed(self, node: Node) -> Shape:
        config, text = config_of(node), self._project.source_text(node)
        stated = {name.lower(): written for name, written in (config.get("column_types") or {}).items()}
        try:
            names = next(csv.reader((text or "").split("\n"), delimiter=config.get("delimiter") or ","))
        except (csv.Error, TypeError):
            names = []
        fields = (
            Field(name, type=data_type(stated.get(name.lower()), self._project.dialect)) for name in names or stated
        )
        fault = None if names else Cause(self._project.place(node), "its file cannot be read")
        return Shape(Relation(tuple(fields), is_open=not names), fault=fault)

    def _table(self, name: Sequence[str] | None, line: int) -> Relation:
        if not name:
            return OPEN
        id_ = self._ids.get(_folded(name))
        if id_ not in self._shapes:
            return self._contracted(tuple(name)) or OPEN
        columns = self._shapes[id_].columns
        if id_ not in self._own:
            return columns
        # What is unknown of a contracted model is reported there, once.
        promised = Relation.of(self._own[id_]).stored()
        fields = [
            (promised.find(column.name or "") or [column])[0] if column.type in (UNKNOWN, NUMBER, DECIMAL) else column
            for column in columns.fields
        ]
        fields += [column for column in promised.fields if columns.is_open and not columns.find(column.name or "")]
        return replace(columns, fields=tuple(fields))

    def _contracted(self, name: TableName) -> Relation | None:
        """Returns the columns of an upstream contract. A model's own contract is no evidence for its input."""
        likeness, found = self._index.nearest(name)
        if likeness >= Likeness.NAME and len(found) == 1 and found[0].name not in self._produced:
            return Relation(Relation.of(found[0]).stored().fields)
        return None


def _folded(name: Sequence[str]) -> TableName:
    return tuple(part.lower() for part in name)


def _agrees(built: Relation, inferred: Relation) -> bool:
    """Returns whether the catalog has what the code surely gives. It lacks that after a build that failed."""
    if not inferred.is_open and len(built.fields) != len(inferred.fields):
        return False
    for column in (column for column in inferred.fields if column.name):
        found = built.find(column.name or "")
        if not found or not (
            UNKNOWN in (*column.type.walk(), *found[0].type.walk()) or fits(found[0].type, column.type)
        ):
            return False
    return not any(built.find(name) and not inferred.find(name) for name in inferred.dropped)


def _snapshot_columns(config: Node, columns: Relation) -> list[Field]:
    stamps = columns.find(str(config.get("updated_at")))
    time = stamps[0].type if stamps else UNKNOWN if config.get("updated_at") else TIMESTAMP
    added: dict[str, DataType] = {"dbt_scd_id": STRING}
    added |= dict.fromkeys(("dbt_updated_at", "dbt_valid_from", "dbt_valid_to"), time)
    if config.get("hard_deletes") == "new_record":
        added["dbt_is_deleted"] = STRING
    renamed = config.get("snapshot_meta_column_names") or {}
    return [Field(renamed.get(name) or name, type=kind) for name, kind in added.items()]
