"""Finds the causes of a contract's new failures for its alerts, within a time limit."""

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta

from contracts_pipeline.checks.report import Report, is_breach, violates
from contracts_pipeline.contract.model import Contract
from contracts_pipeline.contract.settings import Settings
from contracts_pipeline.governance.alerts.state import OPEN, Cause, Diagnosis, State, read_states
from contracts_pipeline.governance.closed_periods import record_to_explain_by
from contracts_pipeline.governance.store import Store, StoreError
from contracts_pipeline.loading.lineage import upstream_in_tree
from contracts_pipeline.validation import containment
from contracts_pipeline.validation.causes.explanation import Explanation
from contracts_pipeline.validation.incremental.state import ReadOnly, StateStore
from contracts_pipeline.validation.options import Options

_LIMITS_PER_RUN = 6
_LONGEST_QUERY = 500
_LEAST = timedelta(seconds=1)


@dataclass
class Diagnoser:
    """Serves one run. Its contracts share a few time limits, so that many failures do not hold up the last alert."""

    store: Store
    states: StateStore
    _spent: timedelta = field(default_factory=timedelta)
    _open: dict[str, State] | None = None

    def forget(self) -> None:
        """Makes the next diagnosis read the open incidents again. Until then, one read serves all contracts."""
        self._open = None

    def give_up(self) -> None:
        """Leaves no time for further searches."""
        self._spent = _LIMITS_PER_RUN * self.store.settings.alerts.explain_timeout

    def diagnose(self, contract: Contract, reports: Sequence[Report]) -> Diagnosis | None:
        """Returns what is known of the failures' causes, or None if there is no breach. It searches once for each."""
        breached = [report for report in reports if any(map(is_breach, report.results))]
        if not breached:
            return None
        report, state = breached[-1], self._open_states().get(contract.name)
        known = state.diagnosis if state else Diagnosis()
        last = {
            result.id: each.partition for each in breached for result in each.results if violates(result, strict=True)
        }
        new = {id_: key for id_, key in last.items() if id_ not in known.causes or known.causes[id_].partition != key}
        if state and not new:
            return replace(known, upstream=self._with_open_incidents(known.lineage))
        started = time.monotonic()
        limit = self.store.settings.alerts.explain_timeout
        limit = min(limit, _LIMITS_PER_RUN * limit - self._spent)
        try:
            causes: dict[str, Cause] = {}
            left = limit
            for each in reversed(breached):
                if ids := [id_ for id_, key in new.items() if key == each.partition]:
                    causes |= self._causes(contract, each, ids, left)
                    left = limit - timedelta(seconds=time.monotonic() - started)
            lineage, upstream = self._upstream(contract, report, started + limit.total_seconds())
        finally:
            self._spent += timedelta(seconds=time.monotonic() - started)
        return Diagnosis(causes={**known.causes, **causes}, lineage=lineage, upstream=upstream)

    def _open_states(self) -> dict[str, State]:
        if self._open is None:
            try:
                self._open = {state.name: state for state in read_states(self.store, OPEN, ("kind", "=", "breach"))}
            except StoreError:
                self._open = {}
        return self._open

    def _causes(self, contract: Contract, report: Report, ids: Collection[str], limit: timedelta) -> dict[str, Cause]:
        if not contract.source or limit < _LEAST:
            return {}
        keys = [report.partition] if report.partition else []
        options = Options(settings=self._settings(limit), now=report.checked_at, only=set(ids), partitions=keys)
        options = replace(options, closed_periods=record_to_explain_by(self.store, contract, ids))
        # A third is left for what follows the search, so that its answer comes back before the process is stopped.
        found = {each.check: each for each in containment.explained(contract, options, limit * 2 / 3, report)}
        # An empty cause is kept too, or each run would spend the time again.
        return {id_: Cause(_lines(found.get(id_), report.partition), report.partition) for id_ in ids}

    def _upstream(self, contract: Contract, report: Report, deadline: float) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """Returns the names of the contracts upstream, and of those in breach, which this run may not have reached."""
        upstream = upstream_in_tree(contract)
        names = tuple(each.name for each in upstream)
        in_breach = set(self._with_open_incidents(names))
        for each in upstream:
            left = timedelta(seconds=deadline - time.monotonic())
            if each.name not in in_breach and left >= _LEAST:
                # Without saving counts: running out of time would discard those of the table's own checks.
                states = ReadOnly(self.states)
                options = Options(settings=self._settings(left), now=report.checked_at, state_store=states)
                # Not an error, which may only be this time limit.
                if any(violates(result, strict=True) for result in containment.checked(each, options).results):
                    in_breach.add(each.name)
        return names, tuple(name for name in names if name in in_breach)

    def _with_open_incidents(self, names: Sequence[str]) -> tuple[str, ...]:
        return tuple(name for name in names if name in self._open_states())

    def _settings(self, limit: timedelta) -> Settings:
        own = self.store.settings
        return replace(
            own, table_timeout=min(own.table_timeout, limit), statement_timeout=min(own.statement_timeout, limit)
        )


def _lines(explanation: Explanation | None, partition: str | None) -> tuple[tuple[str, str], ...]:
    if explanation is None:
        return ()
    query = explanation.query if len(explanation.query or "") <= _LONGEST_QUERY else None
    facts = replace(explanation, partitions=(), query=query).facts()
    return (*facts, ("Explained for", partition)) if partition and facts else tuple(facts)
