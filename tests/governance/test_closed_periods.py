"""The check `backfill`, as the monitor runs it."""

import random
import shutil
from datetime import date, datetime, timedelta

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from delta_support import add_features
from deltalake import DeltaTable, write_deltalake
from incremental_support import delete_by_vector, live_files
from support import NOW, contract, rows

import contracts_pipeline as cp
from contracts_pipeline.backends.readers.delta.subset import DeltaPart
from contracts_pipeline.governance.closed_periods import CLOSED_PERIODS, read_record
from contracts_pipeline.governance.monitoring import Run
from contracts_pipeline.governance.state_store import state_store_for
from contracts_pipeline.validation.options import Options
from contracts_pipeline.validation.runner import run_reports

COLUMNS = "{name: id, type: bigint}, {name: day, type: date}, {name: cents, type: bigint}"
DAILY = "{column: day, per: day, start: 2026-06-01}"


def body(columns=COLUMNS, partitions=DAILY, sla="backfill_window: 3d", source="main.shop.orders"):
    return f"source: {source}\nschema: [{columns}]\npartitions: {partitions}\nsla: {{{sla}}}"


def days(first=1, last=16, more="", cents="d * 10 + i"):
    """Three rows for each day of June. At NOW, the 13th is the last that is closed."""
    return rows(
        f'select (d * 100 + i)::bigint id, make_date(2026, 6, d::int) "day", ({cents})::int cents {more} '
        f"from range({first}, {last + 1}) a(d), range(3) b(i)"
    )


class Monitor:
    """Runs the check in this process, with the real record and cache."""

    def __init__(self, store, folder):
        self.store, self.folder = store, folder

    @property
    def delta(self):
        return DeltaTable(self.folder)

    def write(self, new, mode="append", **options):
        write_deltalake(self.folder, new, mode=mode, **options)

    def replace(self, new):
        self.write(new, "overwrite", schema_mode="overwrite")

    def results(self, text=None, now=NOW, **options):
        promised = contract(text or body(), "orders")
        given = {"closed_periods": read_record(self.store, promised), "state_store": state_store_for(self.store)}
        reports = run_reports(promised, Options(now=now, only=["backfill"], **given | options))
        return [report.results[0] for report in reports]

    def __call__(self, text=None, now=NOW, **options):
        """Returns the days of June that have changed, or else the outcome."""
        (result,) = self.results(text, now, **options)
        return [int(key[8:10]) for key in result.partitions] or result.outcome


@pytest.fixture
def monitor(store, here):
    found = Monitor(store, here / "lake/main/shop/orders")
    found.write(days(last=4))
    found.write(days(first=6))
    return found


def recreate(monitor, new):
    shutil.rmtree(monitor.folder)
    monitor.write(new)


def everything(monitor):
    return pa.table(monitor.delta.scan()).sort_by([("id", "descending")])


HARMLESS = {
    "compaction": lambda m: m.delta.optimize.compact(),
    "z-order": lambda m: m.delta.optimize.z_order(["cents"]),
    "a rewrite": lambda m: m.replace(everything(m)),
    "a new table alike": lambda m: recreate(m, everything(m)),
    "a wider type": lambda m: m.replace(everything(m).cast(days().schema.set(2, pa.field("cents", pa.int64())))),
    "an undeclared column": lambda m: m.write(days(16, 16, ", 'x' note"), schema_mode="merge"),
    "an open day": lambda m: m.delta.delete("id = 1400"),
    "an empty day filled": lambda m: m.write(days(5, 5)),
}
CHANGES = {
    "an update": (lambda m: m.delta.update({"cents": "null"}, predicate="id = 1300"), [13]),
    "a swap": (lambda m: m.delta.update({"cents": "41 - cents"}, predicate="id in (200, 201)"), [2]),
    "a delete": (lambda m: m.delta.delete("id = 200"), [2]),
    "a duplicate": (lambda m: m.write(days(2, 2)[:1]), [2]),
    "a move": (lambda m: m.delta.update({"day": "date '2026-06-03'"}, predicate="id = 200"), [2, 3]),
    "a vanished day": (lambda m: m.delta.delete("day = '2026-06-01'"), [1]),
    "a new table": (lambda m: recreate(m, days(cents="if(d = 7, 0, d * 10 + i)")), [7]),
}


@pytest.mark.parametrize("case", HARMLESS)
def test_what_is_no_change(monitor, case):
    assert monitor() == "passed"
    HARMLESS[case](monitor)
    assert monitor() == monitor() == "passed"


@pytest.mark.parametrize("case", CHANGES)
def test_a_change_fails_until_the_rows_are_back(monitor, case):
    change, changed = CHANGES[case]
    before = days()
    monitor.write(days(5, 5))
    assert monitor() == "passed"
    change(monitor)
    assert monitor() == monitor() == changed
    monitor.replace(before)
    assert monitor() == "passed"


def test_a_filled_day_is_closed_from_then_on(monitor):
    monitor()
    monitor.write(days(5, 5))
    assert monitor() == "passed"
    monitor.write(days(5, 5))
    assert monitor() == [5]


def test_a_deletion_vector_counts_and_its_purge_does_not(monitor):
    add_features(monitor.folder, "deletionVectors")
    delete_by_vector(monitor.folder, live_files(monitor.folder)[0], [0])
    assert monitor() == "passed"
    left = everything(monitor)
    delete_by_vector(monitor.folder, live_files(monitor.folder)[0], [0])
    assert len(monitor()) == 1
    recreate(monitor, left)
    assert monitor() == "passed"


def test_partitions_share_the_record_with_the_whole_table(monitor):
    keys = ["2026-06-02", "2026-06-04", "2026-06-15"]
    assert [result.outcome for result in monitor.results(partitions=keys)] == ["passed"] * 3
    monitor.delta.delete("id in (200, 300, 1500)")
    assert monitor() == [2]
    assert [result.outcome for result in monitor.results(partitions=keys)] == ["failed", "passed", "passed"]


def test_a_declared_column_is_held_from_when_it_is_added(monitor):
    monitor()
    wider = body(f"{COLUMNS}, {{name: note, type: string}}")
    assert monitor(wider) == "passed"
    monitor.replace(pa.concat_tables([days(1, 4, ", 'x' note"), days(6, 16, ", 'x' note", "if(d = 7, 0, d * 10 + i)")]))
    assert monitor(wider) == [7]
    monitor.delta.update({"note": "'y'"}, predicate="id = 200")
    assert monitor(wider) == [2, 7]


def test_a_new_field_of_a_struct_is_no_change(monitor):
    nested = body(f"{COLUMNS}, {{name: s, type: struct}}")
    monitor.replace(days(more=", {'a': i} s"))
    monitor(nested)
    monitor.replace(days(more=", {'b': 'x', 'a': if(d = 3, 9, i)} s"))
    assert monitor(nested) == [3]


@pytest.mark.parametrize(
    ("columns", "stored"),
    [
        ("{name: day, type: date}, {name: cents, type: bigint}", ["id", "day", "cents"]),
        ("{name: day, type: date}, {name: cents, type: bigint}", [None, "day", "cents"]),
        (
            "{name: id, type: bigint}, {name: day, type: date}, {name: a, type: int, renamed_from: cents}",
            ["id", "day", "a"],
        ),
        (
            "{name: id, type: bigint}, {name: d, type: date, renamed_from: day}, {name: cents, type: int}",
            ["id", "d", "cents"],
        ),
    ],
)
def test_a_dropped_or_renamed_column_hides_no_change_and_is_none(monitor, columns, stored):
    def reshaped(table):
        return pa.table({name: values for name, values in zip(stored, table.columns, strict=True) if name})

    monitor.replace(days())
    monitor()
    after = body(columns, DAILY.replace("column: day", f"column: {stored[1]}"))
    monitor.replace(reshaped(days(cents="if(d = 7, 0, d * 10 + i)")))
    assert monitor(after) == [7]
    monitor.replace(reshaped(days()))
    assert monitor(after) == "passed"
    recreate(monitor, reshaped(days(cents="if(d = 8, 0, d * 10 + i)")))
    assert monitor(after) == [8]


def test_a_column_that_is_gone_for_good_is_an_error_until_the_record_is_deleted(monitor, store):
    monitor()
    recreate(monitor, days().drop_columns("cents"))
    narrower = body("{name: id, type: bigint}, {name: day, type: date}")
    assert monitor() == monitor(narrower) == "error"
    DeltaTable(store.location(CLOSED_PERIODS)).delete("contract_id = 'orders'")
    assert monitor(narrower) == "passed"


@pytest.mark.parametrize(
    ("partitions", "sla", "changed"),
    [
        ("{column: at, per: week, start: 2026-06-01}", "", [1]),
        ("{column: at, per: day, start: 2026-06-01}", ", timezone: Pacific/Auckland", [2, 3]),
        ("{column: day, per: day, start: 2026-06-01}", "", [2]),
        ("{column: at, per: day, start: 2026-05-01}", ", retention: 900d", [2]),
    ],
)
def test_other_partitions_hide_no_change_and_are_none(monitor, partitions, sla, changed):
    columns = f"{COLUMNS}, {{name: at, type: timestamp}}"
    good = days(more=', make_timestamptz(2026, 6, d, 8 * i, 0, 0) "at"')
    monitor.replace(good)
    monitor(body(columns, "{column: at, per: day, start: 2026-06-01}"))
    after = body(columns, partitions, f"backfill_window: 3d{sla}")
    monitor.delta.delete("id = 200")
    assert monitor(after, partitions=["2026-06-08"]) == "passed"
    assert monitor(after) == changed
    monitor.replace(good)
    assert monitor(after) == monitor(after) == "passed"
    monitor.delta.delete("id = 200")
    assert monitor(after) == changed[:1]


@pytest.mark.parametrize("per", ["day", "week"])
def test_only_the_removals_that_retention_asks_for_are_no_change(monitor, per):
    text = body(partitions=DAILY.replace("per: day", f"per: {per}"), sla="backfill_window: 3d, retention: 15d")
    monitor(text)
    monitor.delta.delete("day = '2026-06-01' or id = 200")
    assert monitor(text) == "passed"
    monitor.delta.update({"cents": "0"}, predicate="id = 201")
    assert monitor(text) == [2 if per == "day" else 1]
    monitor.delta.delete("day <= '2026-06-03'")
    assert monitor(text) == [3 if per == "day" else 1]
    assert monitor(text, NOW + timedelta(days=1)) == "passed"


def test_retention_may_go_by_another_column(monitor):
    text = body(f"{COLUMNS}, {{name: born, type: date}}", sla="backfill_window: 3d, retention: 99d, time_column: born")
    monitor.replace(days(more=", make_date(2026, 1 + 2 * i::int, 20) born"))
    monitor(text)
    monitor.delta.delete("born < '2026-02-01'")
    assert monitor(text) == "passed"
    monitor.delta.delete("id = 201")
    assert monitor(text) == [2]


def test_a_future_now_closes_nothing_for_good(monitor, monkeypatch):
    from contracts_pipeline.validation.closed_periods import comparing

    class Clock(datetime):
        moment = NOW

        @classmethod
        def now(cls, zone):
            return cls.moment

    monkeypatch.setattr(comparing, "datetime", Clock)
    later = NOW + timedelta(days=9)
    monitor(now=later)
    monitor.delta.delete("id = 1500")
    assert monitor(now=later) == [15]
    Clock.moment = later
    assert monitor(now=later) == "passed"
    monitor.delta.delete("id in (200, 1501)")
    assert monitor(now=later) == [2, 15]


def test_only_a_wider_window_opens_a_period_again(monitor):
    monitor()
    monitor.delta.delete("id in (200, 1200)")
    assert monitor(now=NOW - timedelta(days=30)) == "passed"
    assert monitor() == [2, 12]
    assert monitor(body(sla="backfill_window: 9d")) == monitor() == [2]


def test_of_racing_monitors_the_first_is_the_record(monitor, store):
    empty = read_record(store, contract(body(), "orders"))
    monitor()
    monitor.delta.delete("id = 200")
    monitor(closed_periods=empty)
    assert monitor() == [2]


def test_a_draft_cannot_open_the_periods_of_the_contract_in_force(monitor):
    monitor()
    monitor.delta.delete("id = 200")
    assert monitor(f"status: draft\n{body(sla='backfill_window: 99d')}") == "passed"
    assert monitor() == [2]


def test_a_run_reads_the_records_of_its_contracts_together(monitor, store, monkeypatch):
    def changed_periods(run_id, *contracts):
        found, jobs = {}, [(each, Options(now=NOW, only=["backfill"])) for each in contracts]
        Run(store, run_id, "consumer").check_and_publish(jobs, found.__setitem__)  # which searches for no causes
        return [len(found[place].reports[0].results[0].partitions) for place in range(len(jobs))]

    a, b, new = contract(body(), "a"), contract(body(sla="backfill_window: 9d"), "b"), contract(body(), "new")
    changed_periods("first", a, b)
    monitor.delta.delete("id in (200, 1200)")
    reads, read = [], store.rows
    monkeypatch.setattr(store, "rows", lambda spec, *more, **named: reads.append(spec) or read(spec, *more, **named))
    assert (changed_periods("second", a, b, new), reads.count(CLOSED_PERIODS)) == ([2, 1, 0], 1)
    assert changed_periods("third", contract(f"status: draft\n{body()}", "a")) == [0]


def test_a_record_that_cannot_be_read_or_written_is_an_error(monitor, store, here):
    record = here / store.location(CLOSED_PERIODS)
    record.parent.mkdir(parents=True)
    empty = read_record(store, contract(body(), "orders"))
    record.write_text("not a table")
    assert monitor(closed_periods=empty) == "error"
    record.unlink()
    assert monitor() == "passed"
    for file in record.glob("*.parquet"):
        file.write_text("damaged")
    assert monitor() == monitor() == "error"


def test_a_folder_of_files(store, here):
    monitor, text = Monitor(store, here / "drops"), body(source=here / "drops")
    monitor.folder.mkdir()
    pq.write_table(days(), monitor.folder / "a.parquet")
    assert monitor(text) == "passed"
    (monitor.folder / "a.parquet").unlink()
    lines = [",".join(map(str, row.values())) for row in days().to_pylist()]
    (monitor.folder / "a.csv").write_text("\n".join(["id,day,cents", *lines[1:]]))
    assert monitor(text) == [1]


@pytest.mark.parametrize(
    ("columns", "sla"),
    [
        ("{name: x, type: double}, {name: at, type: timestamp}", ""),
        ("{name: x, type: float}", ""),
        ("{name: x, type: float}, {name: at, type: timestamp}", ", timezone: Asia/Tokyo"),
    ],
)
def test_text_is_compared_as_it_was_parsed(store, here, columns, sla):
    def write(x):
        (here / "a.csv").write_text(f"day,x,at\n2026-06-01,0.1,2026-06-01 08:00:00\n2026-06-02,{x},\n")

    monitor, day = Monitor(store, here), "{name: day, type: date}"
    write(0.2)
    monitor(body(f"{day}, {{name: x, type: float}}, {{name: at, type: timestamp}}", source=here / "a.csv"))
    after = body(f"{day}, {columns}", sla=f"backfill_window: 3d{sla}", source=here / "a.csv")
    write(0.3)
    assert monitor(after) == ([2, 3] if sla else [2])  # a day in UTC lies in two of Tokyo
    write(0.2)
    assert monitor(after) == monitor(after) == "passed"


def test_only_new_files_are_read_and_the_cache_has_no_bare_digest(monitor, monkeypatch, here):
    from contracts_pipeline.validation.closed_periods import digests

    sums, salted = set(), digests._salted_hash
    monkeypatch.setattr(digests, "_salted_hash", lambda total, *more: sums.add(total) or salted(total, *more))
    monitor()
    monitor.write(days(2, 2))
    read, batches = [], DeltaPart._batches
    monkeypatch.setattr(
        DeltaPart, "_batches", lambda part, at, *more: read.append(part._files[at].path) or batches(part, at, *more)
    )
    assert monitor() == [2]
    assert set(read) == {live_files(monitor.folder)[-1]["path"]}
    cache = "".join(file.read_text() for file in here.glob("lake/**/_kept_counts/*"))
    assert sums and cache and not any(str(total) in cache for total in sums)


@pytest.mark.parametrize("per", ["day", "week"])
def test_incremental_equals_full_and_the_rows(monitor, per):
    draw = random.Random(per)
    text = body(partitions=DAILY.replace("per: day", f"per: {per}"), sla="backfill_window: 3d, retention: 99d")
    monitor.write(days(5, 5))

    def by_period():
        found = {}
        for row in everything(monitor).to_pylist():
            day = row["day"].day
            if day <= (13 if per == "day" else 7):
                found.setdefault(day if per == "day" else 1, []).append(row)
        return found

    recorded = by_period()
    monitor(text)
    steps = [
        lambda day: monitor.write(days(day, day)),
        lambda day: monitor.delta.delete(f"id = {day}00"),
        lambda day: monitor.delta.update({"cents": "cents + 1"}, predicate=f"id = {day}01"),
        lambda day: monitor.delta.optimize.compact(),
        lambda day: monitor.write(days(day, day), "overwrite", predicate=f"day = '{date(2026, 6, day)}'"),
    ]
    for _ in range(10):
        draw.choice(steps)(draw.choice([2, 3, 15]))
        present = by_period()
        expected = sorted(day for day in recorded if recorded[day] != present.get(day)) or "passed"
        assert monitor(text) == monitor(text, state_store=None) == expected


@pytest.mark.any_store("spark", "warehouse")
def test_the_monitor_keeps_the_record_in_any_store(store, here):
    folder = here / "orders"
    write_deltalake(folder, days())
    promised = contract(body(source=folder), "orders")

    def result(now=NOW):
        return Run(store, "run").check(promised, Options(now=now, only=["backfill"]))[1].results[0]

    assert result().outcome == "passed"
    DeltaTable(folder).delete("id in (200, 1200)")
    assert result().message.startswith("after closing, 2026-06-12 has 2 rows where it had 3")
    promised = contract(body(source=folder, sla="backfill_window: 9d"), "orders")
    assert result().partitions == ("2026-06-02",)
    assert store.count(CLOSED_PERIODS) == 7
    assert {r.id: r.outcome for r in cp.validate(promised, now=NOW).results}["backfill"] == "skipped"


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        (f"schema: [{COLUMNS}]\nsla: {{backfill_window: 3d}}", "needs partitions"),
        (body("{name: c, type: string, allowed_values: [a]}", "{column: c}"), "needs partitions"),
        (
            body(
                f"{COLUMNS}, {{name: b, type: date, pii: true}}",
                sla="backfill_window: 0s, retention: 9d, time_column: b",
            ),
            "is sensitive",
        ),
    ],
)
def test_lint_refuses_a_window_that_cannot_apply(text, fault):
    with pytest.raises(cp.InvalidContract, match=fault):
        contract(text)
