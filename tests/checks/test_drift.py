"""`sla.drift` from the contract to the report."""

import json
import random
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pyarrow as pa
import pytest
from deltalake import write_deltalake
from support import contract, results, write_contract

import contracts_pipeline as cp
from contracts_pipeline.checks.compiler import compile_checks

END = datetime(2026, 3, 30, tzinfo=UTC)
DAY, HOUR = timedelta(days=1), timedelta(hours=1)


def body(column="type: double", drift="auto", more="", time="timestamp"):
    return (
        f"schema: [{{name: at, type: {time}}}, {{name: x, {column}}}]\nsla: {{time_column: at, drift: {drift}{more}}}"
    )


def table(value, days=20, each_hour=4):
    """`value` takes a random source and the time."""
    draw = random.Random(1)
    at = [END - (n + 0.5) * HOUR / each_hour for n in range(days * 24 * each_hour)]
    return pa.table({"at": at, "x": [value(draw, time) for time in at]})


def in_cents(draw, at):
    return draw.gauss(4321, 100) * (100 if at > END - DAY else 1)


def drift(text, data, now=END):
    return results(text, data, now)["drift:x"]


def test_a_failure_gives_ratios():
    result = drift(body(), table(in_cents))
    assert (result.outcome, result.severity, result.category) == ("failed", "medium", "drift")
    assert result.message.startswith("the mean is 100 times the usual; the spread is ")
    assert result.value > 1 > drift(body(), table(in_cents), END - DAY).value


def test_of_a_sensitive_column_only_the_missing_share_is_watched():
    text = body("type: double, pii: true", "{columns: [x]}")
    assert drift(text, table(in_cents)).message.startswith("the missing share is as usual")
    assert drift(text, table(lambda _, at: None if at > END - DAY else 1.0)).outcome == "failed"


@pytest.mark.parametrize(("listed", "name"), [("", "one value"), (", allowed_values: [Oslo, Lima]", "'")])
def test_a_category_is_named_only_if_it_is_listed(listed, name):
    data = table(lambda draw, at: "Oslo" if at > END - DAY else draw.choice(["Oslo", "Lima"]))
    report = cp.validate(contract(body(f"type: string{listed}")), data, now=END)
    assert report.results[-1].message.startswith(name)
    assert any(city in json.dumps(report.to_dict()) for city in ("Oslo", "Lima")) == bool(listed)


def test_ids_have_no_mix_but_a_category_that_turns_into_ids_fails():
    ids = table(lambda draw, _: str(draw.random()), 15, 14)
    assert drift(body("type: string"), ids).message.startswith("the missing share is as usual")
    flood = table(lambda draw, at: str(draw.random()) if at > END - DAY else "a", 15, 14)
    assert drift(body("type: string"), flood).measured == "it has hundreds of different values (usually 1)"


def test_an_hour_is_compared_with_the_same_hour_on_the_wall():
    def by_hour(draw, at):  # the clocks change on 29 March
        return draw.gauss(100 + 50 * at.astimezone(ZoneInfo("Europe/Berlin")).hour, 1)

    text = body(drift="{window: 1h}", more=", timezone: Europe/Berlin")
    assert drift(text, table(by_hour), END - 10 * HOUR).outcome == "passed"
    assert drift(text, table(lambda draw, at: by_hour(draw, at - HOUR * (at > END - DAY))), END - 10 * HOUR).value > 1


def test_a_window_that_is_filled_in_part_is_compared_with_the_same_hours():
    data = table(lambda draw, at: draw.gauss(100 + 50 * at.hour, 1), each_hour=20)
    assert drift(body(), data, END + 18 * HOUR).outcome == "passed"


def test_a_date_column():
    data = table(in_cents)
    data = data.set_column(0, "at", data["at"].cast(pa.date32()))
    assert drift(body(time="date"), data).message.endswith("in 96 rows on 2026-03-29")


def test_too_little_history_is_skipped_and_lost_history_fails(here):
    young = drift(body(), table(in_cents, days=10))
    assert (young.outcome, young.message) == (
        "skipped",
        "too little history: it needs 14 days of rows before the window",
    )
    write_deltalake("t", table(in_cents))
    write_deltalake("t", table(in_cents, days=2), mode="overwrite")
    assert drift(body(), "t").measured == "history lost"


def test_an_empty_window_is_skipped():
    assert drift(body(), table(in_cents), END + 2 * DAY).outcome == "skipped"


def test_a_long_silence_loses_the_history_whether_or_not_rows_come_back():
    old, later = table(in_cents, days=45, each_hour=1), END + 200 * DAY
    back = pa.concat_tables([old, pa.table({"at": [later - HOUR], "x": [1.0]})])
    assert [drift(body(), data, later).measured for data in (old, back)] == ["history lost"] * 2


def test_a_table_that_always_had_rows_on_too_few_days_has_lost_nothing():
    rare = pa.table({"at": [END - HOUR - 10 * n * DAY for n in range(60)], "x": [1.0] * 60})
    assert drift(body(), rare).outcome == "skipped"


def test_rows_that_may_be_late_are_judged_when_they_come():
    assert drift(body(more=", freshness: 3d"), table(in_cents), END + 2 * DAY).outcome == "failed"


def test_one_ancient_row_hides_no_loss(here):
    write_deltalake("t", table(in_cents))
    ancient = pa.table({"at": [END - 900 * DAY], "x": [1.0]})
    write_deltalake("t", pa.concat_tables([table(in_cents, days=2), ancient]), mode="overwrite")
    assert drift(body(), "t").measured == "history lost"


def test_a_partition_by_value_has_its_own_past():
    data = table(in_cents).append_column("shop", pa.array(["a"] * 1920))
    steady = table(lambda draw, _: draw.gauss(5, 1)).append_column("shop", pa.array(["b"] * 1920))
    text = (
        body().replace("}]", "}, {name: shop, type: string, allowed_values: [a, b]}]") + "\npartitions: {column: shop}"
    )
    reports = [cp.validate(contract(text), pa.concat_tables([data, steady]), now=END, partition=key) for key in "ab"]
    assert [{r.id: r.outcome for r in each.results}["drift:x"] for each in reports] == ["failed", "passed"]


def test_auto_takes_the_columns_that_suit():
    checks = compile_checks(
        contract("""
        schema:
          - {name: key, type: string, primary_key: true}
          - {name: at, type: timestamp}
          - {name: order_id, type: bigint, nullable: false}
          - {name: coupon_id, type: bigint}
          - {name: month, type: int, nullable: false}
          - {name: email, type: string}
          - {name: paid, type: boolean}
          - {name: price, type: 'struct<net:double>', nullable: false}
          - {name: tags, type: array<string>}
        sla: {time_column: at, drift: auto}
        """)
    )
    watched = {check.subject: check.watches_values for check in checks if check.kind == "drift"}
    assert watched == {"coupon_id": False, "email": False, "paid": True, "price.net": True, "tags": False}


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (body(drift="yes"), "expected auto, or a mapping"),
        (body(drift="{columns: [y]}"), "'y' is not a column"),
        (body(drift="{columns: [at]}"), "places the rows in their windows"),
        (body(drift="{colums: [x]}"), "did you mean 'columns'"),
        (body(drift="{window: 400d}"), "at most 35d"),
        (body(more=", retention: 7d"), "retention must be at least 15d"),
        (body(drift="{window: 1h}", time="date"), "must be whole days"),
        (body("type: int, primary_key: true"), "no column suits"),
        (body().replace("time_column: at, ", ""), "needs sla.time_column"),
    ],
)
def test_lint(text, problem):
    with pytest.raises(cp.InvalidContract, match=problem):
        contract(text)


def test_diff():
    def rules(old, new):
        return {change.rule for change in cp.diff(contract(old), contract(new)).changes}

    assert rules(body(), body(drift="{columns: [x]}")) == set()
    assert rules(body(), body().replace(", drift: auto", "")) == {"check_removed"}
    assert "sla_loosened" in rules(body(), body("type: double, pii: true"))


def test_replay_explain_and_the_agreement(cli, here):
    write_deltalake("t", table(in_cents))
    path = write_contract(here, f"{body()}\nsource: ./t\npartitions: {{column: at, per: day, start: 2026-03-10}}")
    now = "--now", END.isoformat()
    *_, replayed = json.loads(cli("replay", path, *now, "--every", "1d", "--format", "json").out)["checks"]
    assert (replayed["id"], replayed["failed"], replayed["passed"]) == ("drift:x", 1, 5)
    assert "the mean is 100 times the usual" in cli("explain", path, *now).out
    assert "The values of the last day are as the earlier rows" in cli("agreement", path).out
