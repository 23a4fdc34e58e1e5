"""One contract file to a Contract, or to all of its faults at once."""

import os
from itertools import chain
from pathlib import Path
from typing import Any

from contracts_pipeline.checks.overrides import override_faults
from contracts_pipeline.contract import lint, yaml_document
from contracts_pipeline.contract.building import build
from contracts_pipeline.contract.model import Contract
from contracts_pipeline.contract.origin import Origin
from contracts_pipeline.errors import InvalidContract, Problem


def load(path: str | os.PathLike[str]) -> Contract:
    """Reads one contract. Raises InvalidContract with every fault of the file. References are left open."""
    return load_file(Path(path))


def load_file(path: Path, tree: Path | None = None) -> Contract:
    label = str(path)
    return load_text(yaml_document.read_text(path, label), label, Path(os.path.abspath(path)), tree)  # noqa: PTH100


def load_text(text: str, label: str, path: Path | None = None, tree: Path | None = None) -> Contract:
    document = yaml_document.parse(text, label)
    return from_data(document.data, Origin(label, path, tree, text, document.positions), document.problems)


def from_data(data: Any, origin: Origin, known_problems: list[Problem] | None = None) -> Contract:
    built = build(data, origin)
    problems = [*(known_problems or ()), *built.problems]
    if built.contract:
        for fault in chain(lint.faults(built.contract), override_faults(built.contract)):
            if built.dropped.isdisjoint(fault.unless_dropped):
                problems.append(origin.problem(fault.at, fault.message))
    if problems or built.contract is None:
        raise InvalidContract(problems)
    return built.contract
