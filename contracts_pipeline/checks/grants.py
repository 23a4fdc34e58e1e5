"""Who can read and write a table, as its database or catalog says."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Principal:
    """A user, role or group, with what it can do to one table."""

    name: str
    reads: Collection[str] = ()
    """The stored columns that it can read, of those that were asked about."""
    writes: bool = False
    groups: Collection[str] = ()
    """The names of the groups that it is known to belong to, at any depth."""
    through: Collection[str] = ()
    """The views that give it more than its grants on the table do."""


@dataclass(frozen=True, kw_only=True)
class Grants:
    """All the principals that have access to a table. A backend that sees only some of them raises SourceError."""

    principals: Sequence[Principal]
    checker: str
    """The principal that runs the checks, and so has to read the columns."""
    ignores_case: bool = False
