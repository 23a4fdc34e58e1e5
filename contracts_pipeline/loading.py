"""One file, native or ODCS, to its contracts, or to all of its faults at once."""

import os
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from contracts_pipeline.changes.catalogue import allow_faults
from contracts_pipeline.checks.overrides import override_faults
from contracts_pipeline.contract import lint, yaml_document
from contracts_pipeline.contract.building import build
from contracts_pipeline.contract.model import Contract
from contracts_pipeline.contract.origin import Origin
from contracts_pipeline.errors import InvalidContract, Problem
from contracts_pipeline.odcs.values import is_odcs, is_specification
from contracts_pipeline.words import count, listing

if TYPE_CHECKING:
    from contracts_pipeline.odcs.table import Table


def load(path: str | os.PathLike[str]) -> Contract:
    """Reads one contract, native or ODCS. Raises InvalidContract with every fault. References are left open."""
    return load_file(Path(path))


def load_file(path: Path, tree: Path | None = None) -> Contract:
    return _one(contracts_at(path, tree), None)


def load_text(
    text: str, label: str, path: Path | None = None, tree: Path | None = None, *, name: str | None = None
) -> Contract:
    """`name` chooses among the tables of an ODCS file."""
    return _one(contracts_in(text, label, path, tree), name)


def contracts_at(path: Path, tree: Path | None = None) -> list[Contract]:
    label = str(path)
    return contracts_in(yaml_document.read_text(path, label), label, Path(os.path.abspath(path)), tree)  # noqa: PTH100


def contracts_in(text: str, label: str, path: Path | None = None, tree: Path | None = None) -> list[Contract]:
    """A native file has one, and an ODCS file one per table."""
    document = yaml_document.parse(text, label)
    origin = Origin(label, path, tree, text, document.positions)
    if is_specification(document.data):
        message = "this is the older Data Contract Specification; convert it with `contracts import`"
        raise InvalidContract([origin.problem(("dataContractSpecification",), message)])
    if is_odcs(document.data):
        return from_odcs(document.data, origin, document.problems)
    return [from_data(document.data, origin, document.problems)]


def _one(contracts: list[Contract], name: str | None) -> Contract:
    chosen = contracts if len(contracts) == 1 else [contract for contract in contracts if contract.name == name]
    if chosen:
        return chosen[0]
    tables = f"{count(len(contracts), 'table')} ({listing([contract.name for contract in contracts])})"
    advice = f"none is named '{name}'" if name else "one contract is needed here; load_all reads them all"
    raise InvalidContract([contracts[1].origin.problem((), f"the file describes {tables}, and {advice}")])


def from_data(data: Any, origin: Origin, known_problems: list[Problem] | None = None) -> Contract:
    built = build(data, origin)
    problems = [*(known_problems or ()), *built.problems]
    if built.contract:
        for fault in chain(lint.faults(built.contract), override_faults(built.contract), allow_faults(built.contract)):
            if built.dropped.isdisjoint(fault.unless_dropped):
                problems.append(origin.problem(fault.at, fault.message))
    if problems or built.contract is None:
        raise InvalidContract(problems)
    return built.contract


def from_odcs(data: Any, origin: Origin, known_problems: list[Problem] | None = None) -> list[Contract]:
    # jsonschema is slow to import, and native files do not need it.
    from contracts_pipeline.odcs.reading import read_tables

    problems = list(known_problems or ())
    siblings: dict[str, Contract] = {}
    try:
        tables = read_tables(data, replace(origin, parents=siblings))
    except InvalidContract as error:
        raise InvalidContract([*problems, *error.problems]) from None
    for table in tables:
        try:
            siblings[table.name] = _from_table(table)
        except InvalidContract as error:
            problems += error.problems
    if problems:
        raise InvalidContract(problems)
    return list(siblings.values())


def _from_table(table: "Table") -> Contract:
    if "schema" in table.data:
        return from_data(table.data, table.native_origin(), table.problems)
    # Only the standard allows a table without columns.
    data = table.data | {"schema": [{"name": "_", "type": "string"}]}
    return replace(from_data(data, table.native_origin(), table.problems), schema=())
