"""`volume` with an `auto` bound, from the contract's text to the verdict."""

import random
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake
from support import contract, date_last_commit

import contracts_pipeline as cp
from contracts_pipeline.validation.options import Options
from contracts_pipeline.validation.runner import run_checks

DAY, HOUR = timedelta(days=1), timedelta(hours=1)
NOW = datetime(2026, 3, 11, tzinfo=UTC)  # the end of a Tuesday


def body(volume="auto", more="", kind="timestamp"):
    return f"schema: [{{name: at, type: {kind}}}]\nsla: {{time_column: at, volume: {volume}, {more}}}\n"


def times(days=40, last=1.0, end=NOW):
    """About 480 rows on a weekday and 120 at weekends, spread over each day."""
    draw, found = random.Random(1), []
    for back in range(days, 0, -1):
        day = end - back * DAY
        count = round((120 if day.weekday() > 4 else 480) * draw.uniform(0.97, 1.03) * (last if back == 1 else 1))
        found += [day + DAY * (row + 0.5) / count for row in range(count)]
    return found


def volume(text, rows, now=NOW, **options):
    report = cp.validate(contract(text), pa.table({"at": rows}), now=now, **options)
    return next(result for result in report.results if result.id == "volume")


def test_a_thin_day_fails_at_medium_severity_and_says_what_was_expected():
    result = volume(body(), times(last=0.4))
    assert (result.outcome, result.severity) == ("failed", "medium")
    assert result.message.startswith("0.39 of a usual Tuesday (expected 0.84 to 1.25): 188 rows")
    assert result.value < result.expected[0] < 1 < result.expected[1]
    assert result.to_dict()["expected"] == list(result.expected)
    assert volume(body() + "checks: {volume: {severity: high}}", times(last=0.4)).severity == "high"


@pytest.mark.parametrize("window", ["1d", "1h", "15m", "2d", "7d"])
def test_quiet_weekends_pass_at_any_time_of_day_and_a_silence_fails(window):
    text, rows = body(f"{{min: auto, max: auto, window: {window}}}"), times(60)
    assert {volume(text, rows, NOW - back * 17.3 * HOUR).outcome for back in range(8)} == {"passed"}
    assert volume(text, [at for at in rows if at < NOW - 3 * DAY]).outcome == "failed"


@pytest.mark.parametrize(
    ("band", "outcomes"),
    [
        ("{min: auto}", "failed passed passed"),
        ("{max: auto}", "passed failed failed"),
        ("{min: auto, max: 3}", "failed passed failed"),
        ("{min: 0.3, max: auto}", "passed failed failed"),
    ],
)
def test_either_bound_may_be_fixed_or_absent(band, outcomes):
    assert [volume(body(band), times(last=last)).outcome for last in (0.5, 2, 4)] == outcomes.split()


def test_a_young_table_is_told_how_much_it_needs_whatever_stray_rows_it_has():
    for stray in ([], [datetime(1970, 1, 1, tzinfo=UTC)]):
        result = volume(body(), stray + times(10))
        assert result.outcome == "skipped"
        assert result.message == "too little history: it needs 21 days of rows before the window, and has 9 days"
    assert volume(body(), times(22)).outcome == "passed"


def test_lost_history_fails(here):
    write_deltalake("t", pa.table({"at": times()}))
    write_deltalake("t", pa.table({"at": times(3)}), mode="overwrite")
    assert cp.validate(contract(body()), "t", now=NOW).results[-1].measured == "history lost"


@pytest.mark.parametrize("days", [1, 5, 30, 40, 100])
def test_a_dead_table_never_becomes_the_usual(days):
    assert volume(body(), times(60), NOW + days * DAY).outcome == "failed"


@pytest.mark.parametrize("silence", [40, 54, 200, 900])
def test_a_table_that_comes_back_from_a_long_silence_fails_until_it_has_a_history_again(silence):
    def back_for(days, before=25):
        return volume(body(), times(before, end=NOW - (silence + days) * DAY)[::9] + times(days)[::9])

    assert back_for(1).measured == "history lost"
    assert (back_for(22).outcome, back_for(1, before=10).outcome) == ("passed", "skipped")


@pytest.mark.parametrize("silence", [20, 33, 46])
def test_a_silence_that_fills_most_of_the_baseline_is_not_learnt(silence):
    rows = times(end=NOW - (silence + 3) * DAY) + times(2, end=NOW - DAY)
    assert volume(body(), rows[::9]).outcome == "failed"


def test_an_hour_that_is_always_empty_passes_until_it_is_flooded():
    text, rows = body("{min: auto, max: auto, window: 1h}"), [at for at in times() if 8 <= at.hour < 18]
    assert volume(text, rows).outcome == "passed"
    assert volume(text, rows + [NOW - HOUR / 2] * 50).outcome == "failed"


@pytest.mark.parametrize("promise", ["freshness: 30h", "delivery: {schedule: 0 3 * * *}"])
def test_rows_that_may_still_come_are_not_missed(promise):
    text = body(more=promise)
    assert volume(text, times(), NOW + 15 * HOUR).outcome == "passed"
    assert volume(text, times(last=0.4), NOW + 15 * HOUR).outcome == "failed"
    assert volume(text, times(), NOW + 3 * DAY).outcome == "failed"


def loaded(*hours, kind="timestamp", last=1.0):
    """Commits the rows in loads at these hours from NOW, each with the days before it. Returns a judge of the table."""
    rows = times(30, last)[::4]
    for hour in hours:
        midnight = NOW + hour // 24 * DAY
        own, rows = [at for at in rows if at < midnight], [at for at in rows if at >= midnight]
        write_deltalake("t", pa.table({"at": [at.date() for at in own] if kind == "date" else own}), mode="append")
        date_last_commit("t", NOW + hour * HOUR)
    return lambda hour: cp.validate(contract(body(kind=kind)), "t", now=NOW + hour * HOUR).results[-1].outcome


@pytest.mark.parametrize("kind", ["timestamp", "date"])
def test_a_nightly_load_is_awaited_without_a_promise_until_it_is_overdue(here, kind):
    outcome_at = loaded(-42, -17, 6, kind=kind)
    assert [outcome_at(hour) for hour in (6.1, 15, 23, 31, 35)] == ["passed"] * 4 + ["failed"]


def test_a_thin_nightly_load_fails(here):
    assert loaded(-18, 6, last=0.4)(7) == "failed"


def test_a_nightly_load_that_stops_at_noon_fails(here):
    outcome_at = loaded(-42, -18, 6)
    assert outcome_at(15) == "passed"
    DeltaTable("t").delete(f"at > '{(NOW - 12 * HOUR).isoformat()}'")
    date_last_commit("t", NOW + 7 * HOUR)
    assert outcome_at(15) == "failed"


def test_one_earlier_outage_excuses_no_other(here):
    assert loaded(-114, -90, -18, 6)(45) == "failed"


def test_a_day_of_dates_is_judged_once_it_is_due():
    days, text = [at.date() for at in times()], body(more="freshness: 30h", kind="date")
    assert volume(text, days, NOW + 25 * HOUR).outcome == "passed"
    assert volume(text, days, NOW + 55 * HOUR).outcome == "failed"
    assert volume(body(kind="date"), days, NOW + 25 * HOUR).outcome == "failed"


@pytest.mark.parametrize("kind", ["timestamp", "timestamp_ntz"])
@pytest.mark.parametrize("change", [datetime(2026, 3, 29, 1, tzinfo=UTC), datetime(2026, 10, 25, 1, tzinfo=UTC)])
def test_a_change_of_clocks_does_not_alarm(kind, change):
    zone = ZoneInfo("Europe/Berlin")
    steady = [(change + step * HOUR / 20 + HOUR / 100).astimezone(zone) for step in range(-30 * 480, 2 * 480)]
    nightly = [at for at in steady if at.hour == 6]
    for rows, window, hours in ((steady, "1h", (0, 1, 2, 25)), (nightly, "1d", (3, 4, 5, 28))):
        text = body(f"{{min: auto, max: auto, window: {window}}}", "timezone: Europe/Berlin", kind)
        rows = [at.astimezone(UTC) if kind == "timestamp" else at.replace(tzinfo=None) for at in rows]
        assert {volume(text, rows, change + hour * HOUR).outcome for hour in hours} == {"passed"}


def test_each_partition_is_judged_as_at_its_end():
    text = body() + "partitions: {column: at, per: day, start: 2026-01-30}"
    rows = [at for row, at in enumerate(times()) if at.day != 5 or at.month != 3 or row % 2]
    reports = cp.validate(contract(text), pa.table({"at": rows}), now=NOW, partition="2026-02-19..2026-03-10")
    outcomes = {each.partition: r.outcome for each in reports for r in each.results if r.id == "volume"}
    assert {key: o for key, o in outcomes.items() if o != "passed"} == {"2026-02-19": "skipped", "2026-03-05": "failed"}


def test_a_partition_by_value_has_its_own_baseline():
    text = body().replace("}]", "}, {name: shop, type: string, allowed_values: [a, b]}]") + "partitions: {column: shop}"
    a, b = times(), times(last=0.5)
    table = pa.table({"at": a + b, "shop": ["a"] * len(a) + ["b"] * len(b)})
    reports = (cp.validate(contract(text), table, now=NOW, partition=key) for key in "ab")
    assert [r.outcome for each in reports for r in each.results if r.id == "volume"] == ["passed", "failed"]


class Memory(dict):
    load, save = dict.get, dict.__setitem__


def test_the_monitor_reads_only_new_files_and_agrees_with_a_full_check(here):
    rows, store, own = times(last=0.4), Memory(), contract(body())
    for part in range(4):
        write_deltalake("t", pa.table({"at": [at for at in rows[part::4] if at < NOW - DAY]}), mode="append")
    run_checks(own, Options(now=NOW - HOUR, state_store=store), "t")
    write_deltalake("t", pa.table({"at": [at for at in rows if at >= NOW - DAY]}), mode="append")
    report = run_checks(own, Options(now=NOW, state_store=store), "t")
    assert (report.read.files, report.results[-1].outcome) == (1, "failed")
    assert report.results == cp.validate(own, "t", now=NOW).results


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (body("automatic"), "expected auto, or a mapping"),
        (body("{min: often}"), "expected auto or a plain number"),
        (body("{min: auto, max: 0.5}"), "max at least 1"),
        (body("{min: auto, window: 7m}"), "multiple of 5m"),
        (body("{min: auto, baseline: 14d}"), "the baseline is 21d to 2y"),
        (body("{min: auto, baseline: 7d}"), "7d is too short for auto"),
        (body("{min: 0.5, max: auto, baseline: 1w}"), "7d is too short for auto"),
        (body("{min: auto, baseline: soon}"), "is not a duration"),
        (body(more="retention: 14d"), "retention must be at least 22d"),
        (body("{min: auto, window: 1h}", kind="date"), "must be whole days"),
        (body().replace("time_column: at, ", ""), "needs sla.time_column"),
    ],
)
def test_lint_refuses_what_could_never_be_learnt(text, message):
    with pytest.raises(cp.InvalidContract, match=message):
        contract(text)


@pytest.mark.parametrize(("silent_days", "outcome"), [(7, "passed"), (8, "failed")])
def test_late_rows_are_awaited_for_a_week_at_most(silent_days, outcome):
    report = cp.validate(contract(body(more="freshness: 30d")), pa.table({"at": times()}), now=NOW + silent_days * DAY)
    assert [result.outcome for result in report.results if result.id == "volume"] == [outcome]


def test_exactly_the_usual_rows_read_as_a_multiple():
    assert volume(body(), [NOW - hours * HOUR for hours in range(24 * 30)]).message.startswith("1 times a usual")


def test_a_fixed_band_that_becomes_learnt_is_a_change_of_the_promise():
    changes = cp.diff(contract(body("{min: 0.5}")), contract(body("{min: auto}"))).changes
    assert "sla_changed" in {change.rule for change in changes}


@pytest.mark.parametrize("rows", [[], [None]])
def test_a_table_without_times_has_no_history(rows):
    assert volume(body(more="freshness: 1d"), pa.array(rows, pa.timestamp("us", "UTC"))).outcome == "skipped"


def test_the_hours_of_a_sensitive_time_column_are_not_saved(here):
    write_deltalake("t", pa.table({"at": times()}))
    hour = str(int(NOW.timestamp()) // 3600 - 2)
    for pii in (False, True):
        store, own = Memory(), contract(body(kind=f"timestamp, pii: {pii}"))
        assert run_checks(own, Options(now=NOW, state_store=store), "t").results[-1].outcome == "passed"
        assert (f'"{hour}"' in str(store)) != pii


def test_the_gate_judges_a_partition_against_the_stored_ones(here):
    own = contract(
        f"source: {here / 't'}\n{body()}checks: {{volume: {{severity: high}}}}\n"
        + "partitions: {column: at, per: day, start: 2026-01-30}"
    )
    write_deltalake("t", pa.table({"at": [at for at in times() if at < NOW - DAY]}))
    thin, whole = (pa.table({"at": [at for at in times(last=last) if at >= NOW - DAY]}) for last in (0.4, 1))
    with pytest.raises(cp.ContractViolation, match="of a usual Tuesday"):
        cp.write(own, thin, mode="overwrite", partition="2026-03-10")
    cp.write(own, whole, mode="overwrite", partition="2026-03-10")
    assert cp.validate(own, now=NOW).rows == len(times())
