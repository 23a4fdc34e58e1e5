"""The check that data arrives on schedule."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Any

from cronsim import CronSim

from contracts_pipeline.checks import categories
from contracts_pipeline.checks.base import Check, Scope, section
from contracts_pipeline.checks.comparison import SLA_RULES, Ceiling, ContractVersion, Floor, Terms
from contracts_pipeline.checks.context import CheckContext
from contracts_pipeline.checks.schedule_words import deadline_in_words
from contracts_pipeline.checks.verdicts import Verdict
from contracts_pipeline.checks.windows import CLOCK_SKEW, HISTORY_TOO_SHORT, deadlines, rounded_up
from contracts_pipeline.contract import sla, words
from contracts_pipeline.contract.columns import ColumnPath
from contracts_pipeline.contract.keys import partitioning_of
from contracts_pipeline.contract.model import Contract
from contracts_pipeline.contract.partitions import TimePartitioning

_DOUBTS = {
    "unknown": HISTORY_TOO_SHORT,
    "rows or values": "an overwrite may have been an update or a new load, so the table's history does not tell",
}


@dataclass(frozen=True, kw_only=True)
class OnTime(Check):
    """Data arrived in time for the latest deadline of the schedule that has passed."""

    kind = "delivery"
    category = categories.FRESHNESS
    scope = Scope.TABLE
    keys = section("sla.delivery", "schedule", "within", "also")
    order = 20
    unit = "seconds late"
    can_replay = True
    change_rules = SLA_RULES

    delivery: sla.Delivery
    zone_name: str = field(compare=False)  # `diff` reports another zone once, for all checks
    partitioning: TimePartitioning | None = field(default=None, compare=False)  # and so it does other partitions

    @classmethod
    def from_contract(cls, contract: Contract) -> Iterable[Check]:
        if contract.sla.delivery:
            by_time = found if isinstance(found := partitioning_of(contract), TimePartitioning) else None
            yield cls(delivery=contract.sla.delivery, zone_name=contract.sla.timezone, partitioning=by_time)

    @property
    def needs(self) -> Collection[ColumnPath]:
        return (self.partitioning.column,) if self.partitioning else ()

    @property
    def promised(self) -> str:
        text = ", and ".join(deadline_in_words(each, self.delivery.within, self.zone_name) for each in self._schedules)
        return text[0].upper() + text[1:]

    @property
    def promised_in_full(self) -> str:
        within = f"within {words.duration(self.delivery.within)} of" if self.delivery.within else "by"
        return f"{within} {' and '.join(map(repr, self._schedules))} {self.zone_name}"

    @property
    def _schedules(self) -> list[str]:
        return [self.delivery.schedule, *self.delivery.also]

    def judge(self, numbers: Sequence[Any], rows: int, context: CheckContext) -> Verdict:
        verdicts = [self._judge(replace(self.delivery, schedule=each), context) for each in self._schedules]
        return max(verdicts, key=lambda v: (v.outcome == "failed" and v.blocks, v.outcome == "error", not v.blocks))

    def _judge(self, delivery: sla.Delivery, context: CheckContext) -> Verdict:
        arrivals = context.arrivals()
        if arrivals is None:
            return Verdict("skipped", "a frame in memory has no deliveries")
        due = deadlines(delivery, context.now, context.zone)
        deadline = f"the deadline of {due.judged.astimezone(context.zone):%Y-%m-%d %H:%M %Z}"
        # A delivery belongs to the nearest deadline, and on a tie to the earlier one.
        opens, closes = due.judged - (due.judged - due.before) / 2, due.judged + (due.after - due.judged) / 2
        if self.partitioning:
            return self._judge_partition(self.partitioning, (opens, due.judged, closes), deadline, context)
        late, doubt = None, None
        for arrival in arrivals:
            if arrival.at <= opens:
                break
            doubt = _DOUBTS.get(arrival.brought, doubt)
            if arrival.brought != "rows" or arrival.at > context.now + CLOCK_SKEW:
                continue
            if arrival.at > closes:
                return Verdict("passed", f"data has arrived for a later time than {deadline}", "on time", 0)
            if arrival.at <= due.judged:
                return Verdict("passed", f"data arrived in time for {deadline}", "on time", 0)
            late = arrival.at - due.judged
        if doubt:
            return Verdict("error", f"{doubt} whether data arrived for {deadline}")
        if late is None:
            return _missed(f"nothing has arrived for {deadline}", context.now - due.judged)
        return _late("data", late, deadline)

    def _judge_partition(
        self, partitioning: TimePartitioning, times: tuple[datetime, ...], deadline: str, context: CheckContext
    ) -> Verdict:
        """Counts only deliveries with rows of the partition that was due at the deadline, or of a later one."""
        opens, judged, closes = times
        due, latest = partitioning.at(partitioning.index_at(judged) - 1), context.now + CLOCK_SKEW
        if due.index < 0:
            return Verdict("skipped", "no partition is due yet")
        data, in_doubt = f"data of {due.key} or later", False
        on_time = (opens, judged, f"arrived in time for {deadline}")
        for after, until, text in (on_time, (closes, latest, f"has arrived for a later time than {deadline}")):
            found = context.delivery_of(context, due, after, until) if after < until else None
            if found and found.brought == "rows":
                return Verdict("passed", f"{data} {text}", "on time", 0)
            in_doubt |= found is not None
        late = None if in_doubt else context.delivery_of(context, due, judged, min(closes, latest))
        if in_doubt or (late and late.brought != "rows"):
            return Verdict(
                "error", f"the table's history and earlier versions do not tell whether {data} arrived for {deadline}"
            )
        if late is None:
            return _missed(f"no {data} has arrived for {deadline}", context.now - judged)
        return _late(data, late.at - judged, deadline)

    @property
    def agreement_text(self) -> str:
        return f"{self.promised}."

    def terms(self, version: ContractVersion) -> Terms:
        return super().terms(version) | {
            "delivery.within": Ceiling(self.delivery.within),
            "delivery.schedule": _parsed(self.delivery.schedule),
            "delivery.also": Floor(frozenset(self.delivery.also)),
        }

    def depends_on_time_zone(self, contract: Contract) -> bool:
        return True


def _missed(message: str, overdue: timedelta) -> Verdict:
    return Verdict("failed", message, "not delivered", overdue.total_seconds())


def _late(data: str, delay: timedelta, deadline: str) -> Verdict:
    measured = f"{rounded_up(delay)} late"
    return Verdict("failed", f"{data} arrived {measured} for {deadline}", measured, delay.total_seconds(), blocks=False)


def _parsed(schedule: str) -> object:
    """Returns a value that is equal for all spellings of one schedule."""
    cron = CronSim(schedule, datetime.fromisoformat("2000-01-01"))
    weekdays = {day % 7 if isinstance(day, int) else day for day in cron.weekdays}
    return cron.minutes, cron.hours, cron.days, cron.months, weekdays, cron.day_and
