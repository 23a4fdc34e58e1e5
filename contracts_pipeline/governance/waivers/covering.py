"""Decides which failures the waivers cover. It does no I/O."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from datetime import datetime

from contracts_pipeline.checks.report import Report, Result
from contracts_pipeline.governance.alerts.message import utc_time
from contracts_pipeline.governance.waivers.records import Waiver

WholeTable = Callable[[str], Result | None]
"""Returns a check's result for the whole table, or None if that is not known."""


def cover(report: Report, holding: Sequence[Waiver], whole_table: WholeTable) -> Report:
    """Marks the failures that these waivers cover."""

    def covered(result: Result) -> Result:
        own = [waiver for waiver in holding if waiver.check == result.id]
        if not own or result.outcome != "failed":
            return result
        if report.partition is None:
            return cover_table(result, own)
        return _cover_partition(result, report.partition, own, whole_table)

    return replace(report, results=tuple(map(covered, report.results)))


def cover_table(result: Result, waivers: Sequence[Waiver]) -> Result:
    """Applies a check's waivers to its failure in the whole table."""
    by_key = _covered_partitions(result, waivers)
    rest = _rows_beyond(result, by_key)
    ends = [waiver.until for waiver in waivers if waiver.applies_to(result.id, None) and waiver.allows(rest)]
    if ends:
        until = max(ends)
        by_key = {key: max(until, by_key.get(key, until)) for key in result.partitions}
    if result.fails_outside_partitions is False and by_key and len(by_key) == len(result.partitions):
        ends.append(min(by_key.values()))
    return replace(result, waived_until=max(ends, default=None), waived_partitions=by_key)


def _cover_partition(result: Result, key: str, waivers: Sequence[Waiver], whole_table: WholeTable) -> Result:
    fitting = [each for each in waivers if each.applies_to(result.id, key) and each.allows(result.failed_rows)]
    sure = [waiver for waiver in fitting if waiver.partition or waiver.max_rows is None]
    # The cap of a waiver without a key is for the table, and not for each partition anew.
    if fitting and not sure and (whole := whole_table(result.id)):
        rest = _rows_beyond(whole, _covered_partitions(whole, waivers))
        sure = [waiver for waiver in fitting if waiver.allows(rest)]
    return replace(result, waived_until=max((waiver.until for waiver in sure), default=None))


def _covered_partitions(result: Result, waivers: Sequence[Waiver]) -> dict[str, datetime]:
    """Returns the failing partitions that a waiver names and covers."""
    failing, counts = set(result.partitions), result.failed_rows_by_partition
    return {
        key: waiver.until
        for waiver in sorted(waivers, key=lambda waiver: waiver.until)
        for key in ([waiver.partition] if waiver.partition else waiver.known_partitions or ())
        if key in failing and waiver.allows(counts.get(key, result.failed_rows))
    }


def _rows_beyond(result: Result, keys: Iterable[str]) -> int | None:
    if result.failed_rows is None:
        return None
    return result.failed_rows - sum(result.failed_rows_by_partition.get(key, 0) for key in keys)


def why_ended(waivers: Iterable[Waiver], check: str, partition: str | None, at: datetime) -> str | None:
    """Returns why no waiver holds any longer for a check in a partition or the table, or None if one does."""
    own = [waiver for waiver in waivers if waiver.applies_to(check, partition)]
    # A run may have begun before a waiver was granted.
    if any(waiver.holds(max(at, waiver.granted_at)) for waiver in own):
        return None
    last = max((each for each in own if each.status(at) != "scheduled"), key=lambda each: each.end, default=None)
    if last is None:
        return "no longer holds"
    if last.revoked_at and last.revoked_at < last.until:
        return f"was revoked by {last.revoked_by} at {utc_time(last.revoked_at)}"
    return f"ran out at {utc_time(last.until)}"
