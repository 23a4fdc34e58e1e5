"""Decides which contract a table's name in code stands for."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from enum import IntEnum

from contracts_pipeline.contract import words
from contracts_pipeline.contract.model import PRECEDENCE, Contract
from contracts_pipeline.contract.source import is_path, table_name
from contracts_pipeline.interop.produced import TableName

_DEFAULT_SCHEMAS = ("public", "main", "default", "dbo")


class Likeness(IntEnum):
    """How closely a name agrees with a contract, from the weakest."""

    NONE = 0
    NAME_ELSEWHERE = 1  # the contract's name, in another schema
    TABLE_ELSEWHERE = 2
    NAME = 3  # alone, or in a database's default schema
    TABLE = 4
    OTHER_CATALOG = 5
    SCHEMA = 6
    SOURCE = 7


@dataclass
class Matches:
    contracts: dict[TableName, list[Contract]] = field(default_factory=dict)
    """The contracts of each name that has any. Several contracts may have one source."""
    ambiguous: dict[TableName, str] = field(default_factory=dict)
    """Why it cannot be said which contract a name has. Report these as unknown."""


class ContractIndex:
    """The contracts that code is held to, by their tables' names. Letter case is ignored."""

    def __init__(self, contracts: Iterable[Contract]) -> None:
        self.contracts = list(contracts)
        self._by_last_part: dict[str, list[Contract]] = defaultdict(list)
        for contract in self.contracts:
            for last in {*source_of(contract)[-1:], contract.name.lower().rpartition(".")[2]}:
                self._by_last_part[last].append(contract)

    @property
    def last_parts(self) -> Iterable[str]:
        """Every word, in lower case, that a contracted table's name may end with."""
        return self._by_last_part.keys()

    def nearest(self, name: TableName) -> tuple[Likeness, list[Contract]]:
        """Returns the contracts that agree best with one name, whatever else the code names."""
        ranked = [(_likeness(name, contract), contract) for contract in self._by_last_part.get(name[-1].lower(), ())]
        best = max((likeness for likeness, _ in ranked), default=Likeness.NONE)
        tied = [contract for likeness, contract in ranked if likeness == best]
        tied = [contract for contract in tied if contract.is_monitored] or tied
        # A draft or a deprecated contract yields to the one in force for the same table.
        return best, [
            contract
            for contract in tied
            if not any(
                source_of(other) == source_of(contract) and _standing(other) < _standing(contract) for other in tied
            )
        ]

    def likeness(self, name: TableName) -> Likeness:
        return self.nearest(name)[0]

    def contracts_of(self, name: TableName) -> list[Contract]:
        return self.nearest(name)[1]

    def match(self, names: Iterable[TableName]) -> Matches:
        """Matches all the names in some code. A contract goes to the names that agree best with it, and no others."""
        matches = Matches()
        nearest = {name: (likeness, found) for name in names for likeness, found in [self.nearest(name)] if likeness}
        claims: dict[str, dict[Likeness, list[TableName]]] = defaultdict(lambda: defaultdict(list))
        for name, (likeness, found) in nearest.items():
            for contract in found:
                claims[contract.name][likeness].append(name)
        for name, (likeness, found) in nearest.items():
            left = [contract for contract in found if max(claims[contract.name]) == likeness]
            if not left:
                continue
            rivals = _distinct(claims[left[0].name][likeness])
            if len({source_of(contract) or contract.name for contract in left}) > 1:
                matches.ambiguous[name] = ambiguity(name, left)
            elif len(rivals) > 1 and likeness < Likeness.NAME:
                matches.ambiguous[name] = f"any of {words.listing(rivals)} may be the table of {left[0].name}"
            else:
                matches.contracts[name] = left
        return matches


def ambiguity(name: TableName, contracts: Sequence[Contract]) -> str:
    return f"{'.'.join(name)} may be the table of any of the contracts {words.listing([c.name for c in contracts])}"


def _standing(contract: Contract) -> int:
    return PRECEDENCE.index(contract.status)


def _distinct(names: Sequence[TableName]) -> list[str]:
    return sorted({".".join(name).lower() for name in names})


def source_of(contract: Contract) -> TableName:
    """Returns the parts of a contract's table in lower case, or none if its source is a path."""
    if contract.source and not is_path(contract.source):
        with suppress(ValueError):
            return table_name(contract.source.lower())
    return ()


def _likeness(name: TableName, contract: Contract) -> Likeness:
    parts, source = tuple(part.lower() for part in name[-3:]), source_of(contract)
    if len(parts) > 1 and parts[-2:] == source[-2:]:
        return Likeness.SOURCE if parts == source else Likeness.SCHEMA if len(parts) == 2 else Likeness.OTHER_CATALOG
    is_at_home = len(parts) == 1 or parts[-2] in _DEFAULT_SCHEMAS or ".".join(parts[-2:]) == contract.name.lower()
    if parts[-1:] == source[-1:]:
        return Likeness.TABLE if is_at_home else Likeness.TABLE_ELSEWHERE
    return Likeness.NAME if is_at_home else Likeness.NAME_ELSEWHERE
