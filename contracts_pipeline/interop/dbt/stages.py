"""Divides a dbt build into stages, so that a table can be checked before anything is built on it."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from graphlib import TopologicalSorter
from pathlib import PurePath

from contracts_pipeline.interop.dbt.manifest import is_ephemeral
from contracts_pipeline.interop.dbt.nodes import Node

_LONGEST_ARGUMENT = 120_000  # bytes; Linux refuses an argument of 128 KiB


class Graph:
    """The graph of a manifest's nodes, by their unique ids."""

    def __init__(self, manifest: Node) -> None:
        self._nodes: dict[str, Node] = {**manifest["nodes"], **(manifest.get("unit_tests") or {})}
        self._parents = {id_: set(node.get("depends_on", {}).get("nodes", ())) for id_, node in self._nodes.items()}
        self._ephemeral = {id_ for id_, node in self._nodes.items() if is_ephemeral(node)}
        self._order: list[str] = []
        sorter = TopologicalSorter(self._parents)
        sorter.prepare()
        while ready := sorter.get_ready():
            # A test comes before the models that it may stop.
            self._order += sorted(ready, key=lambda id_: (not self.is_test(id_), id_))
            sorter.done(*ready)

    def parents(self, ids: Iterable[str]) -> set[str]:
        return {parent for id_ in ids for parent in self._parents.get(id_, ())}

    def inputs(self, ids: Collection[str]) -> set[str]:
        """Returns what the nodes read, also through ephemeral models, which are part of their queries."""
        found = self.parents(ids)
        inlined = found & self._ephemeral
        return found | (self.inputs(inlined) if inlined else set())

    def is_test(self, id_: str) -> bool:
        return self._nodes.get(id_, {}).get("resource_type") in ("test", "unit_test")

    def tests_of(self, tables: Collection[str]) -> set[str]:
        """Returns the tests that `dbt build` runs with these tables: those of any of them, or of what they inline."""
        built = {*tables, *(self.inputs(tables) & self._ephemeral)}
        return {id_ for id_, parents in self._parents.items() if self.is_test(id_) and not parents.isdisjoint(built)}

    def downstream(self, ids: Collection[str]) -> set[str]:
        """Returns the nodes that read any of these, at any distance."""
        found: set[str] = set()
        for id_ in self._order:
            if any(parent in ids or parent in found for parent in self._parents.get(id_, ())):
                found.add(id_)
        return found

    def stages(self, selected: Collection[str], checked: Collection[str]) -> list[list[str]]:
        """Orders the selected nodes so that each table comes a stage after the `checked` ones upstream of it.

        A test runs with the last table that it reads.
        """
        level: dict[str, int] = {}
        stages: defaultdict[int, list[str]] = defaultdict(list)
        for id_ in self._order:
            waits = () if self.is_test(id_) else checked
            after = (level[each] + (each in waits and each in selected) for each in self._parents.get(id_, ()))
            level[id_] = max(after, default=0)
            if id_ in selected:
                stages[level[id_]].append(id_)
        return [part for number in sorted(stages) for part in self._within_one_argument(stages[number])]

    def _within_one_argument(self, ids: list[str]) -> list[list[str]]:
        if len(ids) == 1 or sum(len(self.selector(id_).encode()) + 1 for id_ in ids) <= _LONGEST_ARGUMENT:
            return [ids]
        return [*self._within_one_argument(ids[: len(ids) // 2]), *self._within_one_argument(ids[len(ids) // 2 :])]

    def selector(self, id_: str) -> str:
        """Returns dbt's selector for one node. A name alone would also select a folder of that name."""
        node = self._nodes[id_]
        name, file = ".".join(node["fqn"]), PurePath(node["original_file_path"]).name
        # A space or a comma would end the selector, and `?` stands for any one character.
        name, file = (text.replace(" ", "?").replace(",", "?") for text in (name, file))
        return f"unit_test:{node['name']}" if node["resource_type"] == "unit_test" else f"fqn:{name},file:{file}"
