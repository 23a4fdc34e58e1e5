import json
from datetime import datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake
from support import NOW, ago, date_last_commit, write_contract

SCHEMA = "source: ./table\nschema: [{name: t, type: timestamp}]\n"


def load(here, committed, *times, mode="append"):
    write_deltalake(here / "table", pa.table({"t": times or [committed]}), mode=mode)
    date_last_commit(here / "table", committed)


@pytest.fixture
def replay(cli, here):
    def run(sla, *flags):
        path = write_contract(here, f"{SCHEMA}sla: {sla}")
        done = cli("replay", path, "--now", NOW.isoformat(), "--every", "30m", *flags)
        done.checks = {c["id"]: c for c in json.loads(done.out)["checks"]} if "json" in flags else None
        return done

    return run


@pytest.mark.parametrize("time_column", ["time_column: t, ", ""])
def test_a_backfill_does_not_hide_the_outage(here, replay, time_column):
    for hours in (6, 5):
        load(here, ago(hours=hours))
    load(here, ago(hours=1), *(ago(hours=hours) for hours in (4, 3, 2, 1)))
    run = replay(f"{{{time_column}freshness: 1h}}", "--format", "json")
    freshness = run.checks["freshness"]
    assert (run.code, freshness["passed"], freshness["failed"]) == (1, 8, 5)
    assert [(b["since"], b["until"]) for b in freshness["breaches"]] == [
        (ago(hours=3.5).isoformat(), ago(hours=1).isoformat())
    ]


def test_late_days_and_odd_volumes(here, replay):
    for days in range(5, -1, -1):
        arrived = ago(days=days, hours=1 if days == 2 else 2)
        load(here, arrived, *[ago(days=days, hours=3)] * (9 if days == 0 else 1))
    sla = "{time_column: t, delivery: {schedule: '0 8 * * *'}, volume: {max: 2, window: 1d, baseline: 2d}}"
    checks = replay(sla, "--format", "json").checks
    assert [breach["since"] for breach in checks["delivery"]["breaches"]] == ["2026-06-15T08:00:00+00:00"]
    assert "30m late" in checks["delivery"]["breaches"][0]["message"]
    assert [(b["since"], b["until"]) for b in checks["volume"]["breaches"]] == [(ago(hours=2).isoformat(), None)]
    assert checks["volume"]["skipped"] > 0


def test_a_promise_that_was_always_kept(here, replay):
    load(here, ago(hours=2))
    run = replay("{freshness: 2h}")
    assert run.code == 0
    assert "freshness: never breached in 5 runs" in run.out


def test_a_vacuumed_past_is_no_pass(here, replay):
    load(here, ago(hours=2))
    load(here, ago(hours=1), mode="overwrite")
    DeltaTable(here / "table").vacuum(0, dry_run=False, enforce_retention_duration=False)
    run = replay("{time_column: t, freshness: 1d}")
    assert run.code == 3
    assert "2 runs not measurable: version 0 cannot be read" in run.out


@pytest.mark.parametrize(
    ("sla", "flags", "code", "words"),
    [
        ("{row_count: {min: 1}}", [], 2, "nothing to replay"),
        ("{freshness: 1h}", ["--every", "5"], 2, "needs a unit"),
        ("{freshness: 1h}", ["--source", "sample.yaml"], 3, "only a Delta or Iceberg table"),
        ("{freshness: 1h}", ["--now", "2020-01-01"], 3, "comes after its first commit"),
        ("{freshness: 1h, time_column: t}", ["--now", "2020-01-01"], 3, "pass --by rows"),
    ],
)
def test_what_cannot_be_replayed(here, replay, sla, flags, code, words):
    load(here, ago(hours=2))
    run = replay(sla, *flags)
    assert run.code == code
    assert words in run.err


def test_the_ending_of_the_output_chooses_json(here, replay):
    load(here, ago(hours=2))
    replay("{freshness: 2h}", "--output", "past.json")
    assert json.loads((here / "past.json").read_text())["runs"] == 5


def test_one_table_of_an_odcs_file_is_chosen_by_name(here, cli):
    load(here, ago(hours=2))
    (here / "shop.yaml").write_text("""
apiVersion: v3.0.2
kind: DataContract
id: shop
version: 1.0.0
status: active
schema:
  - {name: carts, properties: [{name: t, logicalType: date, physicalType: timestamp}]}
  - {name: visits, properties: [{name: t, logicalType: date, physicalType: timestamp}]}
slaProperties: [{property: latency, value: 1, unit: h, element: visits.t}]
""")
    command = ("replay", "--source", "./table", "--now", NOW.isoformat())
    assert "add #carts" in cli(*command, "shop.yaml").err
    done = cli(*command, "shop.yaml#visits")
    assert (done.code, done.out.split()[0]) == (1, "visits")


def test_runs_before_the_log_begins_are_not_measurable(here, replay):
    for hours in (4, 3, 2, 1):
        load(here, ago(hours=hours))
    DeltaTable(here / "table").create_checkpoint()
    for version in (0, 1):
        (here / f"table/_delta_log/{version:020}.json").unlink()
    run = replay("{time_column: t, freshness: 1h}", "--lookback-days", 1, "--format", "json")
    assert (run.code, run.checks["freshness"]["passed"], run.checks["freshness"]["error"]) == (3, 3, 45)
    said = replay("{time_column: t, freshness: 1h}", "--lookback-days", 1).out
    assert "45 runs not measurable: version 2 cannot be read" in said
    assert "its log no longer holds" in said


VOLUME = "{time_column: t, volume: {max: 2, window: 1d, baseline: 7d}}"


@pytest.mark.parametrize(("lost_at", "passed", "failed"), [(ago(hours=2), 43, 5), (ago(hours=30), 0, 48)])
def test_a_lost_history_fails_volume_whether_or_not_a_run_saw_it_whole(here, replay, lost_at, passed, failed):
    load(here, ago(days=2), *(ago(hours=hours) for hours in range(240)))
    load(here, lost_at, mode="overwrite")
    load(here, ago(hours=1))
    volume = replay(VOLUME, "--lookback-days", 1, "--format", "json").checks["volume"]
    assert (volume["passed"], volume["failed"], volume["skipped"]) == (passed, failed, 0)
    assert "lost its history" in volume["breaches"][0]["message"]


def test_a_history_that_came_and_went_between_two_runs_was_lost_too(here, replay):
    load(here, ago(hours=2))
    load(here, ago(minutes=50), *(ago(hours=hours) for hours in range(240)))
    load(here, ago(minutes=40), mode="overwrite")
    volume = replay(VOLUME, "--format", "json").checks["volume"]
    assert (volume["skipped"], volume["failed"]) == (3, 2)


def test_a_young_table_that_is_overwritten_has_lost_nothing(here, replay):
    for hours in (3, 2, 1):
        load(here, ago(hours=hours), mode="overwrite")
    volume = replay(VOLUME, "--format", "json").checks["volume"]
    assert (volume["skipped"], volume["failed"]) == (7, 0)


DAILY = "source: ./table\nschema: [{name: day, type: date}]\npartitions: {column: day, per: day, start: %s}\nsla: {%s}"
# The rows of each day, by how many days back it is. One is missing, and one is too large.
SIZES = dict.fromkeys(range(1, 9), 10) | {4: 0, 2: 50}


def rows_of_days(backs):
    return pa.table({"day": pa.array([ago(days=n).date() for n in backs for _ in range(SIZES[n])], pa.date32())})


def midnight(days_back):
    return ago(days=days_back).replace(hour=0, minute=0).isoformat()


@pytest.fixture
def replay_days(cli, here):
    def run(sla, *flags):
        path = write_contract(here, DAILY % (ago(days=8).date(), sla))
        done = cli("replay", path, "--now", NOW.isoformat(), "--every", "6h", "--format", "json", *flags)
        found = json.loads(done.out)
        return done.code, found["by"], {check["id"]: check for check in found["checks"]}

    return run


def spells(check):
    return [(breach["since"], breach["until"]) for breach in check["breaches"]]


@pytest.mark.parametrize("retention", ["", ", retention: 50h"])
def test_a_table_loaded_in_one_go_fares_as_if_each_day_had_come_at_its_end(here, replay_days, retention):
    sla = "freshness: 2d, volume: {min: 0.5, max: 2, baseline: 2d}" + retention
    write_deltalake(here / "table", rows_of_days(SIZES))
    date_last_commit(here / "table", ago(hours=1))
    for back in sorted(SIZES, reverse=True):
        write_deltalake(here / "daily", rows_of_days([back]), mode="append")
        date_last_commit(here / "daily", datetime.fromisoformat(midnight(back - 1)))
    code, by, checks = replay_days(sla)
    assert (code, by) == (1, "partitions")
    assert replay_days(sla, "--source", here / "daily") == (1, "history", checks)
    assert spells(checks["volume"]) == [(midnight(3), midnight(2)), (midnight(1), None)]
    assert [until for _, until in spells(checks["freshness"])] == [midnight(2)]
    forgotten = ago(days=2).replace(hour=6, minute=0).isoformat() if retention else None
    assert spells(checks["partition_rows"]) == [(midnight(3), forgotten)]


def test_the_partitions_times_never_make_a_delivery(here, cli, replay_days):
    (here / "days.csv").write_text("day\n" + "".join(f"{ago(days=back).date()}\n" for back in SIZES))
    code, by, checks = replay_days("delivery: {schedule: 0 6 * * *}", "--source", here / "days.csv")
    assert (code, by, checks["delivery"]["passed"], checks["delivery"]["failed"]) == (3, "partitions", 0, 0)
    assert checks["partition_rows"]["passed"] and not checks["partition_rows"]["failed"]
    said = cli("replay", "sample.yaml", "--source", "days.csv", "--now", NOW.isoformat()).out
    assert "By the partitions' own times" in said and "do not say when they were delivered" in said


def test_the_way_can_be_chosen(here, replay, replay_days):
    write_deltalake(here / "table", rows_of_days(SIZES))
    date_last_commit(here / "table", ago(days=1))
    assert replay_days("", "--by", "history")[1] == "history"
    write_deltalake(here / "table", rows_of_days([1]), mode="append")
    assert [replay_days("", *flags)[1] for flags in ([], ["--by", "partitions"])] == ["history", "partitions"]
    refused = replay("{freshness: 1h}", "--by", "partitions")
    assert refused.code == 2 and "has no time partitions" in refused.err


def test_learnt_volume_alarms_on_the_thin_day_alone(cli, here):
    sizes = {back: 20 if ago(days=back).weekday() > 4 else 100 for back in range(1, 36)} | {6: 40}
    write_deltalake(here / "table", pa.table({"day": [ago(days=n).date() for n in sizes for _ in range(sizes[n])]}))
    path = write_contract(here, DAILY % (ago(days=35).date(), "volume: auto"))
    done = cli("replay", path, "--now", NOW.isoformat(), "--every", "6h", "--format", "json")
    (volume,) = (check for check in json.loads(done.out)["checks"] if check["id"] == "volume")
    assert spells(volume) == [(midnight(5), midnight(4))]
    assert volume["skipped"] and volume["passed"]


@pytest.mark.parametrize("source", ["./table", "./rows.parquet"])
def test_a_learnt_check_on_a_table_loaded_in_one_go_goes_by_its_rows(cli, here, source):
    sizes = {back: 20 if ago(days=back).weekday() > 4 else 100 for back in range(1, 36)} | {6: 40}
    days = pa.table({"day": [ago(days=n).date() for n in sizes for _ in range(sizes[n])]})
    write_deltalake(here / "table", days)
    pq.write_table(days, here / "rows.parquet")
    body = f"source: {source}\nschema: [{{name: day, type: date}}]\nsla: {{time_column: day, volume: auto}}"
    flags = ["--now", NOW.isoformat(), "--every", "6h", "--lookback-days", 50, "--format", "json"]
    found = json.loads(cli("replay", write_contract(here, body), *flags).out)
    assert (found["by"], found["first_run"]) == ("rows", ago(days=35).replace(hour=0, minute=0).isoformat())
    assert spells(found["checks"][0]) == [(midnight(5), midnight(4))]
