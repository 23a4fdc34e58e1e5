"""The check that only the listed principals can read the sensitive columns and write the table."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from contracts_pipeline.checks.base import Check, Scope, section
from contracts_pipeline.checks.categories import Category
from contracts_pipeline.checks.comparison import ContractVersion, Difference
from contracts_pipeline.checks.context import CheckContext
from contracts_pipeline.checks.grants import Grants, Principal
from contracts_pipeline.checks.verdicts import Verdict
from contracts_pipeline.contract import words
from contracts_pipeline.contract.faults import Fault
from contracts_pipeline.contract.model import Access, Contract, Severity
from contracts_pipeline.contract.source import is_path

_MOST_NAMED = 10


@dataclass(frozen=True, kw_only=True)
class OnlyListedAccess(Check):
    """Nobody but the principals that `access` lists can read a sensitive column or write the table."""

    kind = "access"
    category = Category(87, "access", "Only the listed principals can read sensitive columns and write the table.")
    scope = Scope.TABLE
    keys = section("access", "readers", "writers")
    unit = "principals"
    needs_grants = True
    reads_other_tables = True  # grants change without a commit
    affects_all_consumers = False

    severity: Severity = "medium"
    listed: Mapping[str, Access] = field(hash=False)

    @classmethod
    def from_contract(cls, contract: Contract) -> Iterable[Check]:
        if contract.access:
            yield cls(listed=contract.access)

    @classmethod
    def lint(cls, contract: Contract) -> Iterable[Fault]:
        # The key alone is no fault on files, where it still tells people who should have access.
        if contract.access and cls.kind in contract.checks and contract.source and is_path(contract.source):
            yield Fault(("checks", cls.kind), "'access' is never checked here, since files have no grants")

    def judge(self, numbers: Sequence[Any], rows: int, context: CheckContext) -> Verdict:
        labels = _labels_by_stored_column(context)
        grants = context.grants(list(labels))
        if grants is None:
            return Verdict("skipped", "this data has no grants")
        faults: dict[str, list[str]] = defaultdict(list)
        for principal in grants.principals:
            if excess := self._excess(principal, labels, grants):
                views = principal.through and f" (through {words.listing(sorted(principal.through), _MOST_NAMED)})"
                faults[excess].append(f"{principal.name}{views or ''}")
        found = sum(map(len, faults.values()))
        measured = words.count(found, "unlisted principal")
        if not found:
            message = f"only listed principals have access, apart from reads by {grants.checker}, who ran the check"
            return Verdict("passed", message, measured, 0)
        parts = [f"{words.listing(names, _MOST_NAMED)} can {excess}" for excess, names in faults.items()]
        more = f"; and {len(parts) - _MOST_NAMED:,} more" if parts[_MOST_NAMED:] else ""
        return Verdict("failed", f"not listed under access: {'; '.join(parts[:_MOST_NAMED])}{more}", measured, found)

    def _excess(self, principal: Principal, labels: Mapping[str, Collection[str]], grants: Grants) -> str:
        """Returns what a principal can do but may not, in words."""
        fold = str.lower if grants.ignores_case else str
        names = set(map(fold, (principal.name, *principal.groups)))

        def is_among(listed: Iterable[str]) -> bool:
            return not names.isdisjoint(map(fold, listed))

        def may_read(label: str) -> bool:
            entries = [self.listed[label]] if label in self.listed else self.listed.values()
            return any(is_among((*entry.readers, *entry.writers)) for entry in entries)

        reads = () if fold(principal.name) == fold(grants.checker) else principal.reads
        unlisted = [column for column in labels if column in reads and not all(map(may_read, labels[column]))]
        parts = [f"read {words.listing(unlisted)}"] if unlisted else []
        if principal.writes and not any(is_among(entry.writers) for entry in self.listed.values()):
            parts.append("write the table")
        return " and ".join(parts)

    @property
    def promised(self) -> str:
        return "only listed principals read sensitive columns or write"

    @property
    def agreement_text(self) -> str:
        return "Where the table has grants, only those listed below can read sensitive columns or write."

    def changes(self, new: Check, before: ContractVersion, after: ContractVersion) -> Iterator[Difference]:
        assert isinstance(new, OnlyListedAccess)
        labels = sorted({*self.listed, *new.listed})
        was, now = self._rights(labels), new._rights(labels)
        if gained := [f"{name} may now {right}" for name, right in sorted(now - was)]:
            yield Difference("access_widened", words.listing(gained))
        if lost := [f"{name} may no longer {right}" for name, right in sorted(was - now)]:
            yield Difference("access_narrowed", words.listing(lost))
        if was == now and _spelling(self.listed) != _spelling(new.listed):
            yield Difference("description_changed", "access is written in another way")

    def _rights(self, labels: Iterable[str]) -> set[tuple[str, str]]:
        rights = {(name, "write") for entry in self.listed.values() for name in entry.writers}
        for label in labels:
            for entry in [self.listed[label]] if label in self.listed else self.listed.values():
                rights |= {(name, f"read {label} columns") for name in (*entry.readers, *entry.writers)}
        return rights


def _spelling(listed: Mapping[str, Access]) -> object:
    return {label: (set(entry.readers), set(entry.writers)) for label, entry in listed.items()}


def _labels_by_stored_column(context: CheckContext) -> dict[str, set[str]]:
    """Returns the classifications at any depth of each sensitive column, since a grant covers all that is inside one.

    A `pii` column without a classification has the label `pii`.
    """
    columns, found = context.contract.columns, context.layout.found
    labels: dict[str, set[str]] = defaultdict(set)
    for path, column in columns.items():
        is_bare_pii = column.pii and not any(columns[holder].classification for holder in path.lineage)
        if (column.classification or is_bare_pii) and path.top in found:
            labels[found[path.top].name or ""].add(column.classification or "pii")
    return dict(labels)
