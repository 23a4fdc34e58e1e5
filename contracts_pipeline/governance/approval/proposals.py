"""Pairs each proposed contract with its baseline, which comes from a file, the registry or a git ref."""

import os
import shlex
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from contracts_pipeline.contract.errors import ContractError, InvalidContract
from contracts_pipeline.contract.model import Contract
from contracts_pipeline.governance.approval.repairs import Repair, Unreadable
from contracts_pipeline.governance.changes.compare import compare
from contracts_pipeline.governance.changes.fingerprint import digest
from contracts_pipeline.governance.changes.impact import Lineage
from contracts_pipeline.governance.changes.result import Diff
from contracts_pipeline.loading.files import contracts_in
from contracts_pipeline.loading.git import NoBaseline, Repository
from contracts_pipeline.loading.tree import BrokenFile, Tree, contract_files, load_all, read_tree, root_of

if TYPE_CHECKING:
    from contracts_pipeline.governance.store import Store

ByName = Mapping[str, Contract]


@dataclass(frozen=True)
class Proposal:
    """One contract before and after. It is new without `old`, and deleted without `new`."""

    old: Contract | None
    new: Contract | None
    behind: bool = False  # the baseline has changed it too since the branch forked

    @cached_property
    def sides(self) -> list[Contract]:
        """The versions that exist, the new one first."""
        return [side for side in (self.new, self.old) if side]

    @property
    def file(self) -> Path:
        return self.sides[0].origin.path or Path(self.sides[0].origin.label)


@dataclass(frozen=True, kw_only=True)
class Proposals:
    baseline: str  # as messages name it
    arguments: tuple[str, ...]  # the command-line arguments that give this comparison
    each: list[Proposal]
    neighbours: ByName = field(default_factory=dict)  # of the same tree, but not asked about
    tip: str | None = None  # the baseline's commit
    repairs: tuple[Repair, ...] = ()

    @cached_property
    def merged(self) -> ByName:
        """The tree as it would be after the merge."""
        gone = {proposal.old.name for proposal in self.each if proposal.old}
        others = {name: contract for name, contract in self.neighbours.items() if name not in gone}
        return others | {proposal.new.name: proposal.new for proposal in self.each if proposal.new}

    @cached_property
    def _lineage(self) -> Lineage:
        return Lineage([*(proposal.old for proposal in self.each if proposal.old), *self.merged.values()])

    def diffs(self) -> Iterator[tuple[Proposal, Diff]]:
        """Yields each contract that differs, with its diff.

        Raises NoBaseline if a baseline file does not load and no override covers it.
        """
        if problems := [p for repair in self.repairs if not repair.override for p in repair.broken.problems]:
            causes = "\n".join(f"{self.baseline}:{problem}" for problem in problems)
            command = f"contracts change repair {shlex.join(self.arguments)} --reason WHY"
            raise NoBaseline(
                f"the baseline cannot be loaded, so nothing was compared:\n{causes}\n"
                f"If this branch repairs that, run `{command}` and commit the override that it writes."
            )
        for proposal in self.each:
            if not _same_file(proposal.old, proposal.new):
                found = compare(proposal.old, proposal.new, self._lineage, one_tree=self.tip is not None)
                if found.changes or found.baseline_version != found.proposed_version or proposal.behind:
                    yield proposal, found


def from_files(baseline: Path, proposed: Path) -> Proposals:
    old, new, rest = load_all(baseline), load_all(proposed), {}
    if baseline.is_dir() and not proposed.is_dir():
        # One file does not propose to delete the rest of the folder.
        replaced = {contract.origin.path for contract in old if contract.name in _by_name(new)}
        if not replaced:
            raise ContractError(f"{baseline} has no contract named '{new[0].name}'; give the baseline's own file")
        rest = _by_name(contract for contract in old if contract.origin.path not in replaced)
        old = [contract for contract in old if contract.name not in rest]
    each = [Proposal(old[0], new[0])] if len(old) == len(new) == 1 else _paired(_by_name(old), _by_name(new))
    arguments = (str(proposed), "--baseline", str(baseline))
    neighbours = {**rest, **_neighbours(new, proposed)}
    return Proposals(baseline=str(baseline), arguments=arguments, each=each, neighbours=neighbours)


def from_registry(proposed: Path, store: "Store") -> Proposals:
    from contracts_pipeline.governance.registry.client import registry_on

    new, registry = load_all(proposed), registry_on(store)
    each = [Proposal(registry.get_contract(contract.name), contract) for contract in new]
    return Proposals(
        baseline="the registry", arguments=(str(proposed),), each=each, neighbours=_neighbours(new, proposed)
    )


def from_git(path: Path, ref: str) -> Proposals:
    """Compares the working tree with the tip of `ref`, as a merge would bring them together."""
    repository = Repository(path)
    repository.require_history()
    tip, scope = repository.commit(ref), repository.relative(path)
    fork = repository.fork_point(tip, ref)
    work = _read(repository.root, scope, repository.root)
    if work.problems:
        raise InvalidContract(work.problems)
    ours = _by_name(work.contracts)
    neighbours = _neighbours(work.contracts, repository.root / scope)
    old, unreadable = _at_commit(repository, tip, scope, ours, neighbours)
    if not old and not ours and not unreadable:
        raise ContractError(f"{path}: no contract (*.yaml, *.yml) is here, or was at {ref}")
    base = old if fork == tip else _at_commit(repository, fork, scope, ours, neighbours)[0]
    changed_upstream = {name for name in {*old, *base} if not _same_file(old.get(name), base.get(name))}
    changed_upstream -= {name for name in changed_upstream if _same_file(old.get(name), ours.get(name))}
    untouched = {name for name in changed_upstream if _same_file(base.get(name), ours.get(name))}
    conflicting = changed_upstream - untouched
    # Against the tip, what the baseline gained would read as this branch's removals.
    before = _replaced(old, base, conflicting & base.keys())
    each = [
        replace(proposal, behind=any(side.name in conflicting for side in proposal.sides))
        for proposal in _paired(before, _replaced(ours, old, untouched))
    ]
    neighbours = neighbours or _neighbours(old.values(), repository.root / scope)
    arguments = ("--against", ref) if path == Path("contracts") else (str(path), "--against", ref)
    repairs = tuple(Repair.of(broken, ours.values()) for broken in unreadable)
    return Proposals(baseline=ref, arguments=arguments, each=each, neighbours=neighbours, tip=tip, repairs=repairs)


def _at_commit(
    repository: Repository, commit: str, scope: PurePosixPath, ours: ByName, neighbours: ByName
) -> tuple[ByName, list[Unreadable]]:
    """Loads the contracts of a commit, and lists its unreadable files.

    For each of those it uses the last version that did load.
    """
    with TemporaryDirectory() as temporary:
        top = Path(temporary).resolve()
        repository.export(commit, scope, top)
        tree = _read(top, scope, repository.root)
        if arrived := ours.keys() - {contract.name for contract in tree.contracts}:
            _add_from_outside(tree, arrived, top, scope, repository.root, neighbours)
        unreadable = list(_unreadable(tree.broken, top, repository.root))
    earlier = [contract for broken in unreadable for contract in _last_loaded(repository, commit, broken.file)]
    return _by_name([*earlier, *tree.contracts]), unreadable


def _add_from_outside(
    tree: Tree, arrived: set[str], top: Path, scope: PurePosixPath, root: Path, neighbours: ByName
) -> None:
    """Adds to `tree` the contracts that were moved or copied into the folder, so that they do not count as new."""
    # Another tree of the repository may use the same name for another table; a loose file has no tree of its own.
    own_trees = [folder for folder in (scope, *scope.parents) if folder.name == "contracts"]
    home = own_trees[0] if own_trees else scope if (root / scope).is_dir() else PurePosixPath()

    def may_be_origin(file: Path) -> bool:
        if file.is_relative_to(top / scope) or not file.is_file():
            return False
        data, now = file.read_bytes(), root / file.relative_to(top)
        is_contract = b"producer" in data or b"DataContract" in data  # other tools' files have a `name` too
        is_copied = is_contract and file.is_relative_to(top / home) and any(name.encode() in data for name in arrived)
        return is_copied or not now.is_file() or now.read_bytes() != data

    left = _load_as_working_tree(list(filter(may_be_origin, contract_files(top))), top, root)
    tree.broken += [file for file in left.broken if file.name in arrived]
    folder_moved = (root / scope).is_dir() and not (top / scope).exists()
    homes = {root_of(contract) for contract in left.contracts if contract.name in arrived and folder_moved}
    for contract in left.contracts:
        still_there = contract.name in neighbours or (root / contract.origin.label).exists()
        if contract.name in arrived or (root_of(contract) in homes and not still_there):
            tree.contracts.append(contract)


def _unreadable(broken: list[BrokenFile], top: Path, root: Path) -> Iterator[Unreadable]:
    for path in dict.fromkeys(table.path for table in broken):
        tables = [table for table in broken if table.path == path]
        yield Unreadable(
            file=root / path.relative_to(top),
            digest=digest(path.read_bytes().hex() if path.is_file() else None),
            names=frozenset(table.name for table in tables if table.name),
            problems=tuple(dict.fromkeys(problem for table in tables for problem in table.problems)),
        )


def _last_loaded(repository: Repository, commit: str, file: Path) -> list[Contract]:
    path = repository.relative(file)
    for text in repository.past_texts(commit, path):
        with suppress(InvalidContract):
            return contracts_in(text, str(path), file)
    return []


def _read(top: Path, scope: PurePosixPath, root: Path) -> Tree:
    """Loads the contracts under `scope`. The folder may be absent or empty, as its contracts may be new or deleted."""
    path = top / scope
    return _load_as_working_tree([path] if os.path.lexists(path) and any(contract_files(path)) else [], top, root)


def _load_as_working_tree(paths: list[Path], top: Path, root: Path) -> Tree:
    """Loads files under `top`, labelled as git names them and with paths as if they lay under `root`."""
    tree = read_tree(paths)

    def named(text: str) -> str:
        return text.replace(f"{top}{os.sep}", "")

    def placed(contract: Contract) -> Contract:
        file, folder = (path and root / path.relative_to(top) for path in (contract.origin.path, contract.origin.tree))
        return replace(
            contract, origin=replace(contract.origin, label=named(contract.origin.label), path=file, tree=folder)
        )

    broken = [
        replace(file, problems=tuple(replace(p, file=named(p.file), message=named(p.message)) for p in file.problems))
        for file in tree.broken
    ]
    return Tree(list(map(placed, tree.contracts)), broken)


def _neighbours(contracts: Iterable[Contract], asked: Path) -> ByName:
    """Returns the other contracts of the same tree. Invalid ones are left for lint to report."""
    roots = {root for root in map(root_of, contracts) if root and root.is_dir() and root != asked.absolute()}
    return _by_name(read_tree(sorted(roots)).contracts)


def _by_name(contracts: Iterable[Contract]) -> dict[str, Contract]:
    return {contract.name: contract for contract in contracts}


def _replaced(own: ByName, other: ByName, names: set[str]) -> ByName:
    """Returns `own`, with the contracts of these names taken from `other` instead."""
    return {name: own[name] for name in own.keys() - names} | {name: other[name] for name in names & other.keys()}


def _same_file(one: Contract | None, other: Contract | None) -> bool:
    if one is None or other is None:
        return one is other
    return one == other and (one.origin.path, one.origin.text) == (other.origin.path, other.origin.text)


def _paired(old: ByName, new: ByName) -> list[Proposal]:
    """Pairs contracts by name, so that a file may move. A new name in the same file counts as a rename."""
    gone, came = ([one[name] for name in one.keys() - other.keys()] for one, other in ((old, new), (new, old)))
    each = [Proposal(old[name], new[name]) for name in old.keys() & new.keys()]
    for file in {contract.origin.path for contract in (*gone, *came)}:
        before, after = ([contract for contract in side if contract.origin.path == file] for side in (gone, came))
        if len(before) == len(after) == 1:
            each.append(Proposal(before[0], after[0]))
        else:
            each += [
                *(Proposal(contract, None) for contract in before),
                *(Proposal(None, contract) for contract in after),
            ]
    return sorted(each, key=lambda proposal: proposal.sides[0].name)
