"""A contract's keys and references, gathered from the several places where they can be written."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from contracts_pipeline.contract.columns import ColumnPath
from contracts_pipeline.contract.model import Contract

Key = tuple[ColumnPath, ...]


@dataclass(frozen=True)
class ForeignKey:
    columns: Key
    parent: str
    parent_columns: tuple[str, ...]


def key_name(key: Key) -> str:
    return ",".join(map(str, key))


def resolve(contract: Contract, names: Sequence[str]) -> Key:
    """Empty when a name is unknown, which lint reports."""
    paths = tuple(path for name in names if (path := contract.find(name)))
    return paths if len(paths) == len(names) else ()


def primary_key(contract: Contract) -> Key:
    return tuple(path for path, column in contract.columns.items() if column.primary_key)


def unique_keys(contract: Contract) -> list[Key]:
    """Each set of columns once, the primary key first."""
    single = [(path,) for path, column in contract.columns.items() if column.unique]
    keys: dict[frozenset[ColumnPath], Key] = {}
    for key in (primary_key(contract), *single, *(resolve(contract, names) for names in contract.unique)):
        keys.setdefault(frozenset(key), key)
    return [key for key in keys.values() if key]


def foreign_keys(contract: Contract) -> Iterator[ForeignKey]:
    for path, column in contract.columns.items():
        if column.references:
            parent, _, parent_column = column.references.partition(".")
            yield ForeignKey((path,), parent, (parent_column,))
    for reference in contract.references:
        if key := resolve(contract, reference.columns):
            yield ForeignKey(key, reference.to, reference.to_columns or reference.columns)
