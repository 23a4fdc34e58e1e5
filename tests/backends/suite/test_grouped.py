"""Measures by group, against plain Python."""

import random
from collections import defaultdict
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import pyarrow as pa
import pytest
from support import contract

from contracts_pipeline.backends.engine import Parent
from contracts_pipeline.backends.spark import sent_keys
from contracts_pipeline.checks import measures as m
from contracts_pipeline.checks.context import Layout
from contracts_pipeline.contract.columns import ROOT
from contracts_pipeline.contract.keys import foreign_keys
from contracts_pipeline.contract.rules.sql import parse_condition, parse_query
from contracts_pipeline.contract.types import DataType

BODY = """
schema:
  - {name: n, type: bigint, references: p.id}
  - {name: instant, type: timestamp}
  - {name: wall, type: timestamp_ntz}
  - {name: day, type: date}
"""
N, INSTANT, X = map(ROOT.child, ("n", "instant", "x"))
(REFERENCE,) = foreign_keys(contract(BODY))
TYPES = {"n": DataType("bigint")}
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
LIMIT = datetime(2026, 10, 25, 1, 10, tzinfo=UTC)
PARENT = "schema: [{name: id, type: bigint}]"
PARENT_IDS = range(0, 10, 3)
# Each zone with some instants, in UTC, at which its clocks changed.
ZONES = {
    "UTC": [],
    "Europe/Berlin": ["2026-03-29 01:00", "2026-10-25 01:00"],
    "America/Havana": ["2026-03-08 05:00", "2026-11-01 05:00"],  # midnight is skipped, and repeated
    "Australia/Lord_Howe": ["2026-04-04 15:00", "2026-10-03 15:30"],  # by half an hour
}


def some_rows(zone):
    """Times around the changes of clock, the start of a month and the start of 1970."""
    draw, tz = random.Random(zone), ZoneInfo(zone)
    edges = [datetime.fromisoformat(f"{change}Z") for change in ZONES[zone]]
    edges += [EPOCH, datetime(2026, 6, 1, tzinfo=tz).astimezone(UTC)]
    steps = [timedelta(0), timedelta(microseconds=-1), *(timedelta(minutes=20 * n) for n in range(-5, 6))]
    instants = [edge + step for edge in edges for step in steps]
    instants += [edge + timedelta(hours=draw.randint(-200, 200)) for edge in edges for _ in range(10)]
    walls = [instant.astimezone(tz).replace(tzinfo=None) for instant in instants]
    return pa.table(
        {
            "n": [draw.choice([None, *range(10)]) for _ in instants] + [1, 2],
            "instant": [*instants, None, None],
            "wall": [*walls, None, None],
            "day": [wall.date() for wall in walls] + [None, None],
        }
    )


def period_of(value, by, zone):
    if value is None:
        return None
    if not isinstance(value, datetime):
        value = datetime(value.year, value.month, value.day)
    local = value.astimezone(ZoneInfo(zone)) if value.tzinfo else value
    if by.per == "hour":
        return value - timedelta(minutes=local.minute, seconds=local.second, microseconds=local.microsecond)
    day = local.date()
    while (by.per == "week" and day.weekday() != by.first_weekday) or (by.per == "month" and day.day != 1):
        day -= timedelta(days=1)
    return day


def count_of(test):
    return lambda rows: sum(row["n"] is not None and test(row["n"]) for row in rows) or None


def newest(rows):
    times = [row["instant"] for row in rows if row["instant"] and row["instant"] <= LIMIT]
    return (max(times) - EPOCH) // timedelta(microseconds=1) if times else None


# What each measure gives for the rows of one group. None leaves the group out.
ORACLES = {
    m.ALL_ROWS: len,
    m.Count(m.Inside(N, (m.Limit(">", Decimal(6)),))): count_of(lambda n: n > 6),
    m.Count(m.BreaksRule(parse_condition("n % 2 = 0", TYPES), None)): count_of(lambda n: n % 2),
    m.Newest(INSTANT, (m.Limit("<=", LIMIT),)): newest,
    m.Extreme(N, greatest=False): lambda rows: min((row["n"] for row in rows if row["n"] is not None), default=None),
    m.Orphans(REFERENCE): count_of(lambda n: n not in PARENT_IDS),
}


def expected(rows, group_of):
    groups = defaultdict(list)
    for row in rows.to_pylist():
        groups[group_of(row)].append(row)
    return {
        measure: {group: number for group, members in groups.items() if (number := oracle(members)) is not None}
        for measure, oracle in ORACLES.items()
    }


def engine_with_parent(site, rows, zone="UTC", *, parent_is_local=False):
    ids = pa.table({"id": PARENT_IDS})
    table = site.open(ids if parent_is_local else site.data(ids), PARENT)
    parent = Parent(table, Layout().match(contract(PARENT), table.columns, table.absent), (ROOT.child("id"),))
    return site.engine(f"{BODY}sla: {{timezone: {zone}}}", rows, {REFERENCE: parent})


@pytest.mark.parametrize("zone", ZONES)
def test_instants_are_cut_on_the_clock_of_the_contracts_zone(site, zone):
    rows = some_rows(zone)
    engine = engine_with_parent(site, rows, zone)
    for by in (m.ByPeriod(INSTANT, per, first_weekday=6) for per in ("hour", "day", "week", "month")):
        assert engine.measure(ORACLES, by) == expected(rows, lambda row, by=by: period_of(row["instant"], by, zone))


@pytest.mark.parametrize("name", ["wall", "day"])
def test_dates_and_local_times_are_cut_as_they_are(site, name):
    rows = some_rows("America/Havana")
    engine = engine_with_parent(site, rows, "America/Havana")
    for by in (m.ByPeriod(ROOT.child(name), per) for per in ("hour", "day", "week", "month")):
        assert engine.measure(ORACLES, by) == expected(rows, lambda row, by=by: period_of(row[name], by, None))


def test_the_hour_that_the_clocks_repeat_is_two_groups_of_one_day(site):
    first, second = (datetime(2026, 10, 25, hour, tzinfo=UTC) for hour in (0, 1))  # both are 02:00 in Berlin
    rows = pa.table({"x": [first, first + timedelta(minutes=59), second]})
    engine = site.engine("schema: [{name: x, type: timestamp}]\nsla: {timezone: Europe/Berlin}", rows)
    assert engine.measure([m.ALL_ROWS], m.ByPeriod(X, "hour"))[m.ALL_ROWS] == {first: 2, second: 1}
    assert engine.measure([m.ALL_ROWS], m.ByPeriod(X, "day"))[m.ALL_ROWS] == {date(2026, 10, 25): 3}


@pytest.mark.gap("iceberg", reason="pyiceberg cannot write such a day")
def test_a_day_beyond_the_year_9999_is_counted_with_the_missing_ones(site):
    last = (date.max - EPOCH.date()).days
    engine = site.engine("schema: [{name: x, type: date}]", pa.table({"x": pa.array([last, last + 1, None], "date32")}))
    assert engine.measure([m.ALL_ROWS], m.ByPeriod(X, "day"))[m.ALL_ROWS] == {date.max: 1, None: 2}


@pytest.mark.needs("streaming")
@pytest.mark.parametrize("zone", [None, "UTC"])
def test_the_last_nanosecond_of_a_day_stays_in_it(site, zone):
    day = 86_400 * 10**9
    rows = pa.table({"x": pa.array([-1, 0, day - 1, day], pa.timestamp("ns", zone))})
    engine = site.engine(f"schema: [{{name: x, type: {'timestamp' if zone else 'timestamp_ntz'}}}]", rows)
    found = engine.measure([m.ALL_ROWS], m.ByPeriod(X, "day"))[m.ALL_ROWS]
    assert found == {date(1969, 12, 31): 1, date(1970, 1, 1): 2, date(1970, 1, 2): 1}


def test_a_column_can_be_both_measured_and_the_key(site):
    rows = some_rows("UTC")
    assert engine_with_parent(site, rows).measure(ORACLES, m.ByValue(N)) == expected(rows, lambda row: row["n"])


@pytest.mark.parametrize(
    ("declared", "one", "same", "other", "missing"),
    [
        ("string", "a", "a", "A", None),
        ("string", "", "", " ", None),
        ("boolean", False, False, True, None),
        ("double", 0.0, -0.0, 0.1, float("nan")),
        ("decimal", Decimal("1.50"), Decimal("1.5"), Decimal("-0.01"), None),
        ("date", date(1969, 12, 31), date(1969, 12, 31), date.max, None),
        ("timestamp", LIMIT, LIMIT, LIMIT + timedelta(microseconds=1), None),
        ("timestamp_ntz", datetime(2026, 3, 29, 2, 30), datetime(2026, 3, 29, 2, 30), datetime(1970, 1, 1), None),
    ],
)
def test_a_group_is_the_value_in_python(site, declared, one, same, other, missing):
    rows = pa.table({"x": [one, other, same, None, missing, None]})
    found = site.engine(f"schema: [{{name: x, type: {declared}}}]", rows).measure([m.ALL_ROWS], m.ByValue(X))
    assert found == {m.ALL_ROWS: {one: 2, other: 1, None: 3}}


def test_a_field_of_a_missing_struct_is_missing(site):
    rows = pa.table({"x": [{"kind": "a"}, {"kind": None}, None]})
    engine = site.engine("schema: [{name: x, type: struct, fields: [{name: kind, type: string}]}]", rows)
    assert engine.measure([m.ALL_ROWS], m.ByValue(X.child("kind"))) == {m.ALL_ROWS: {"a": 1, None: 2}}


def test_a_test_that_no_row_fails_has_no_groups(site):
    engine = site.engine("schema: [{name: n, type: bigint}, {name: x, type: string}]", pa.table({"n": [1], "x": ["a"]}))
    missing = m.Count(m.Missing(X))
    assert engine.measure([missing, m.ALL_ROWS], m.ByValue(N)) == {missing: {}, m.ALL_ROWS: {1: 1}}


def test_an_empty_table_has_no_groups(site):
    engine = engine_with_parent(site, some_rows("UTC")[:0])
    assert engine.measure(ORACLES, m.ByPeriod(INSTANT, "day")) == {measure: {} for measure in ORACLES}


def test_all_groups_of_all_aggregates_come_from_one_scan(site):
    engine = engine_with_parent(site, some_rows("UTC"))
    queries = site.watch_queries()
    engine.measure([measure for measure in ORACLES if isinstance(measure, m.Aggregate)], m.ByPeriod(INSTANT, "week"))
    assert len(queries) == 1


def test_a_bad_rule_and_a_query_rule_cost_only_their_own_numbers(site):
    rows = some_rows("UTC")
    overflows = m.BreaksRule(parse_condition("n * 9223372036854775807 > n", TYPES), None)
    refused = [m.Count(overflows), m.Query(parse_query("SELECT sum(n) FROM {table}", TYPES))]
    found = engine_with_parent(site, rows).measure([*ORACLES, *refused], m.ByValue(N))
    assert [type(found.pop(measure)) for measure in refused] == [m.Unmeasured] * 2
    assert found == expected(rows, lambda row: row["n"])


def test_orphans_of_a_parent_whose_keys_are_sent_in_batches(site, monkeypatch):
    monkeypatch.setattr(sent_keys, "_BYTES_PER_STATEMENT", 20)
    rows, by, orphans = some_rows("UTC"), m.ByPeriod(INSTANT, "month"), m.Orphans(REFERENCE)
    found = engine_with_parent(site, rows, parent_is_local=True).measure([orphans], by)
    assert found[orphans] == expected(rows, lambda row: period_of(row["instant"], by, "UTC"))[orphans]


@pytest.mark.parametrize("includes_end", [False, True])
def test_slots_are_equal_steps_and_old_ones_are_merged_by_week(site, includes_end):
    rows, hour = some_rows("Europe/Berlin"), timedelta(hours=1)
    engine = engine_with_parent(site, rows, "Europe/Berlin")

    def slot_of(value, first):
        if value is None:
            return ""
        value = value if isinstance(value, datetime) else datetime(value.year, value.month, value.day)
        slot = (value.replace(tzinfo=UTC) - EPOCH - timedelta(microseconds=includes_end)) // hour
        return str(slot if slot >= first else first + 168 * max((slot - first) // 168, -520))

    for name, first in (("instant", -1), ("wall", 2), ("day", 490_000)):
        by = m.BySlot(ROOT.child(name), 3_600_000_000, first, includes_end)
        wanted = expected(rows, lambda row, name=name, first=first: slot_of(row[name], first))[m.ALL_ROWS]
        assert engine.measure([m.Grouped(m.ALL_ROWS, by)]) == {m.Grouped(m.ALL_ROWS, by): wanted}
