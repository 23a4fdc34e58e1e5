"""The runs that a monitor would have made, and their verdicts."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import NoReturn

from contracts_pipeline.backends.engine import Engine
from contracts_pipeline.backends.table import Table
from contracts_pipeline.checks.base import Check
from contracts_pipeline.checks.context import CheckContext, Layout, NoArrivals
from contracts_pipeline.checks.measures import ALL_ROWS, Measure, Unmeasured
from contracts_pipeline.checks.verdicts import Verdict
from contracts_pipeline.contract.errors import SourceError
from contracts_pipeline.contract.model import Contract
from contracts_pipeline.validation.judging import Numbers, reason_to_skip, verdict_of

Run = tuple[Check, datetime, Verdict]

RUNS_PER_SCAN = 200
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def context_without_arrivals(contract: Contract, table: Table, now: datetime, whose_times: str) -> CheckContext:
    """Returns the context for a replay by the times in the data, which skips the checks that ask when it arrived."""

    def arrivals() -> NoReturn:
        raise NoArrivals(f"the {whose_times}' own times do not say when they were delivered")

    layout = Layout(unparsed=table.unparsed, names_may_be_data=table.names_may_be_data)
    return CheckContext(contract, layout.match(contract, table.columns, table.absent), now, arrivals)


def runs_on(engine: Engine, checks: Sequence[Check], contexts: Sequence[CheckContext], label: str) -> Iterator[Run]:
    """Yields the verdicts of runs that all see the engine's rows, from one scan for each RUNS_PER_SCAN of them."""
    for start in range(0, len(contexts), RUNS_PER_SCAN):
        own = contexts[start : start + RUNS_PER_SCAN]
        yield from runs_at(checks, own, lambda wanted: engine.measure([*wanted, ALL_ROWS]), label)


def moments_between(start: datetime, end: datetime, every: timedelta) -> list[datetime]:
    """Returns the round times that a schedule would use, after `start` and up to `end`."""
    return [_EPOCH + step * every for step in range((start - _EPOCH) // every + 1, (end - _EPOCH) // every + 1)]


def runs_at(
    checks: Sequence[Check], contexts: Sequence[CheckContext], measure: Callable[[list[Measure]], Numbers], label: str
) -> Iterator[Run]:
    """Yields the verdicts of runs that all saw the same rows. `measure` is called once, and must count all rows too."""
    skipped = {check.id: reason for check in checks if (reason := reason_to_skip(check, contexts[0].layout))}
    plan = {(c.id, o.now): c.measures(o) for o in contexts for c in checks if c.id not in skipped}
    numbers = measure(list(dict.fromkeys(each for measures in plan.values() for each in measures)))
    if isinstance(numbers[ALL_ROWS], Unmeasured):
        raise SourceError(f"{label}: its rows could not be counted: {numbers[ALL_ROWS].cause}")

    def judge(check: Check, context: CheckContext) -> Verdict:
        if check.id in skipped:
            return Verdict("skipped", skipped[check.id])
        try:
            return verdict_of(check, [numbers[m] for m in plan[check.id, context.now]], numbers[ALL_ROWS], context)
        except NoArrivals as cause:
            return Verdict("skipped", str(cause))

    verdicts: dict[tuple[str, Hashable], Verdict] = {}
    for context in contexts:
        for check in checks:
            if (key := (check.id, check.time_key(context))) not in verdicts:
                verdicts[key] = judge(check, context)
            yield check, context.now, verdicts[key]
