"""Splits a batch into the rows that may be written and those for the quarantine."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from contracts_pipeline.backends.capabilities import NOWHERE, FrameEngine, Places, RowFinder
from contracts_pipeline.backends.engine import Parent, QueryFailed
from contracts_pipeline.backends.readers.frames import FrameSource
from contracts_pipeline.backends.table import Table
from contracts_pipeline.checks.report import Report
from contracts_pipeline.checks.row_checks import DuplicateCheck, OrphanCheck, PredicateCheck, RowCheck
from contracts_pipeline.contract.errors import SourceError
from contracts_pipeline.contract.model import Contract
from contracts_pipeline.gate.batch import Mask, filtered
from contracts_pipeline.gate.selection import SelfReference, select_rows
from contracts_pipeline.gate.split_policy import SplitResult, check_and_split
from contracts_pipeline.validation.options import Options
from contracts_pipeline.validation.runner import Evaluation

CHECK_IDS = pa.list_(pa.string())


@dataclass(frozen=True)
class SplitBatch:
    report: Report  # row checks as found in the whole batch; the other checks as found in the good rows
    good: Mask
    violations: pa.Array  # of each row that is not good


def split_batch(
    contract: Contract, options: Options, batch: FrameSource, stored: Table | None = None, *, percent_checks_block: bool
) -> SplitBatch:
    """Checks and splits a batch. Raises ContractViolation if it fails as a whole, or a check cannot run."""

    def split(found: Evaluation, checks: Sequence[RowCheck]) -> SplitResult[tuple[Mask, dict[str, Mask]]]:
        try:
            good, broken = _Splitter(found, batch, checks).split()
        except QueryFailed as error:
            raise SourceError(f"{batch.label}: its failing rows could not be found: {error}") from None
        return (good, broken), None if good.all() else lambda: batch.holding(filtered(batch.arrow, good))

    report, (good, broken) = check_and_split(
        split, contract, options, batch, stored, percent_checks_block=percent_checks_block
    )
    return SplitBatch(report, good, _ids_by_row(broken, ~good))


class _Splitter:
    def __init__(self, found: Evaluation, batch: FrameSource, checks: Sequence[RowCheck]) -> None:
        self._found = found
        self._batch = batch
        self._checks = checks
        self._rows = batch.arrow.num_rows
        counts = {result.id: result.failed_rows for result in found.report.results}
        self._failing = [check for check in checks if counts[check.id]]

    def split(self) -> tuple[Mask, dict[str, Mask]]:
        """Returns the good rows, and the rows that fail each check, in the report's order."""
        eligible = np.ones(self._rows, bool)
        if all(check.severity != "high" for check in self._failing):
            return eligible, {}
        finder, parents = self._finder(), self._found.parents
        predicates = [check for check in self._failing if isinstance(check, PredicateCheck)]
        picked = finder.picked([check.predicate(self._found.context) for check in predicates])
        broken = {check.id: self._mask(places) for check, places in zip(predicates, picked, strict=True)}
        links = {
            check.id: self._self_reference(finder, check, parent)
            for check in self._checks
            if isinstance(check, OrphanCheck) and check.severity == "high"
            if isinstance(parent := parents[check.reference], Parent) and parent.table is self._batch
        }
        keys = []
        for check in self._failing:
            if isinstance(check, DuplicateCheck):
                stored = self._found.taken.get(check.key)
                rejected = self._mask(finder.with_match(check.key, stored) if isinstance(stored, Parent) else None)
                firsts = finder.first_with(check.key, check.key)
                broken[check.id] = rejected | ((firsts != NOWHERE) & (firsts != np.arange(self._rows)))
                keys += [firsts] if check.severity == "high" else []
            else:
                if isinstance(check, OrphanCheck) and isinstance(parent := parents[check.reference], Parent):
                    broken[check.id] = self._mask(finder.orphans(check.reference.columns, parent))
                rejected = broken[check.id]
            if check.severity == "high":
                eligible &= ~rejected
        good = select_rows(eligible, keys, list(links.values()))
        for name, link in links.items():
            broken[name] = broken.get(name, link.broken) | link.broken
        return good, {check.id: broken[check.id] for check in self._checks if check.id in broken}

    def _finder(self) -> RowFinder:
        # Longer than any other name, so unlike all of them in every letter case.
        place = "_" * max(map(len, self._batch.columns)) + "place"
        numbered = self._batch.arrow.append_column(place, pa.array(np.arange(self._rows, dtype=np.int64)))
        assert isinstance(self._found.engine, FrameEngine)
        return self._found.engine.finder(self._batch.holding(numbered), place)

    def _self_reference(self, finder: RowFinder, check: OrphanCheck, parent: Parent) -> SelfReference:
        own = check.reference.columns
        matched = self._mask(finder.with_match(own, parent.more) if parent.more else None)
        needs = (finder.first_with(own, own) != NOWHERE) & ~matched
        return SelfReference(needs, finder.first_with(own, parent.key), finder.first_with(parent.key, parent.key))

    def _mask(self, places: "Places | None") -> Mask:
        mask = np.zeros(self._rows, bool)
        if places is not None:
            mask[places] = True
        return mask


def _ids_by_row(broken: Mapping[str, Mask], rows: Mask) -> pa.Array:
    if not broken:
        return pa.array([], CHECK_IDS)
    flags = np.column_stack([mask[rows] for mask in broken.values()])
    offsets = np.concatenate([[0], np.cumsum(flags.sum(axis=1))])
    return pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), pa.array(list(broken)).take(np.nonzero(flags)[1]))
