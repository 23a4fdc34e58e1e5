import pickle
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from support import NOW, ago, contract, findings

import contracts_pipeline as cp

ORDERS = contract("""
    schema:
      - {name: id, type: bigint, primary_key: true}
      - {name: amount, type: bigint, min: 0}
      - {name: status, type: string, allowed_values: [new, paid]}
""")
GOOD = {"id": [3, 1, 2], "amount": [5, 6, 7], "status": ["new", None, "paid"]}
MIXED = {"id": [3, 1, 3, 2], "amount": [5, -987654, 6, 7], "status": ["new", "hidden", "new", "paid"]}
KINDS = [
    pd.DataFrame,
    pl.DataFrame,
    pl.LazyFrame,
    lambda columns: pl.DataFrame(columns).with_columns(pl.col("status").cast(pl.Categorical)),
    pa.table,
    pa.record_batch,
    lambda columns: pa.table(columns).to_reader(),
    lambda columns: pa.table(pl.DataFrame(columns)),
    lambda columns: pa.table(columns | {"id": pc.run_end_encode(pa.array(columns["id"]))}),
]


def columns_of(frame):
    frame = frame.collect() if isinstance(frame, pl.LazyFrame) else frame
    return (
        pa.Table.from_pandas(frame, preserve_index=False) if hasattr(frame, "iloc") else pa.table(frame)
    ).to_pydict()


def parted(body, columns, **options):
    good, bad = cp.split(contract(body), pa.table(columns | {"n": range(len(next(iter(columns.values()))))}), **options)
    return good["n"].to_pylist(), dict(zip(bad["n"].to_pylist(), bad["_violations"].to_pylist(), strict=True))


def refusal(call, *arguments, **options):
    with pytest.raises(cp.ContractViolation) as raised:
        call(*arguments, **options)
    assert not raised.value.report.passed
    return findings(raised.value.report)


@pytest.mark.parametrize("kind", KINDS)
def test_the_same_kind_comes_back_in_order(kind):
    checked = cp.enforce(ORDERS, kind(GOOD))
    good, bad = cp.split(ORDERS, kind(MIXED))
    assert type(checked) is type(good) is type(bad) is type(kind(GOOD))
    assert columns_of(checked) == GOOD
    assert columns_of(good) == {"id": [3, 2], "amount": [5, 7], "status": ["new", "paid"]}
    assert columns_of(bad)["_violations"] == [["range:amount", "allowed_values:status"], ["unique:id"]]


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame, pa.table])
def test_an_empty_frame_passes_and_keeps_its_columns(kind):
    empty = kind(GOOD)[:0]
    assert len(cp.enforce(ORDERS, empty)) == 0
    assert [list(columns_of(part)) for part in cp.split(ORDERS, empty)] == [[*GOOD], [*GOOD, "_violations"]]


def test_a_violation_has_the_report_holds_no_value_and_pickles():
    with pytest.raises(cp.ContractViolation) as raised:
        cp.enforce(ORDERS, pd.DataFrame(MIXED))
    copy = pickle.loads(pickle.dumps(raised.value))
    assert findings(copy.report) == {"unique:id": 1, "range:amount": 1, "allowed_values:status": 1}
    assert "range:amount: amount is out of range in 1 of 4 rows" in str(copy)
    assert not any(value in f"{copy} {copy!r}" for value in ("987654", "hidden"))


def test_pandas_keeps_its_index_dtypes_and_undeclared_columns():
    frame = pd.DataFrame(MIXED, index=["b", "a", "a", "c"]).astype({"status": "category", "amount": "Int64"})
    frame[7] = [object(), 1, "x", None]
    before = frame.copy()
    good, bad = cp.split(ORDERS, frame)
    pd.testing.assert_frame_equal(good, before.iloc[[0, 3]])
    assert bad.drop(columns="_violations").equals(before.iloc[[1, 2]])
    pd.testing.assert_frame_equal(frame, before)
    assert cp.split(ORDERS, pd.DataFrame(MIXED).set_index("id"))[0].index.tolist() == [3, 2]


@pytest.mark.parametrize(
    ("declared", "values", "dtype", "expected"),
    [
        ("int", [1, 2], "int32", [1, 2]),
        ("bigint", [1.0, None], "Int64", [1, None]),
        ("int", [float("nan")], "Int32", [None]),
        ("int", pd.array([1], "Int64"), "Int32", [1]),
        ("double", [1], "float64", [1.0]),
        ("decimal(5,2)", [10.1], "decimal128(5, 2)[pyarrow]", [Decimal("10.10")]),
        ("date", pd.to_datetime(["2026-01-02", None]), "date32[day][pyarrow]", [date(2026, 1, 2), None]),
        ("bigint", pd.array([1], "int8"), "int8", [1]),
    ],
)
def test_pandas_columns_come_back_cast(declared, values, dtype, expected):
    frame = pd.DataFrame({"a": values}, index=range(10, 10 + len(values)))
    before = frame.copy()
    checked = cp.enforce(contract(f"schema: [{{name: a, type: '{declared}'}}]"), frame)
    assert (str(checked.a.dtype), columns_of(checked)["a"], checked.index[0]) == (dtype, expected, 10)
    checked.iloc[0, 0] = checked.iloc[-1, 0]
    pd.testing.assert_frame_equal(frame, before)


def test_a_lazy_frame_is_evaluated_once():
    runs = []

    def counted(frame):
        runs.append(1)
        return frame

    for part in (
        cp.enforce(ORDERS, pl.LazyFrame(GOOD).map_batches(counted)),
        *cp.split(ORDERS, pl.LazyFrame(MIXED).map_batches(counted)),
    ):
        part.collect()
    assert len(runs) == 2


@pytest.mark.parametrize("call", [cp.enforce, cp.split])
@pytest.mark.parametrize(
    ("body", "found"),
    [
        ("schema: [{name: a, type: bigint}, {name: b, type: int}]", {"column:b": "failed", "type:b": "skipped"}),
        ("schema: [{name: a, type: string, pattern: x}]", {"type:a": "failed", "pattern:a": "skipped"}),
        (
            "schema: [{name: a, type: string, pattern: x}]\nchecks: {type: {severity: low}}",
            {"type:a": "failed", "pattern:a": "error"},
        ),
        ("schema: [{name: a, type: bigint, references: nowhere.a}]", {"references:a": "error"}),
        ("schema: [{name: a, type: bigint}]\nrules: [{name: r, expression: a * a * a > 0}]", {"rule:r": "error"}),
        (
            "schema: [{name: a, type: bigint}]\nrules: [{name: q, query: 'SELECT max(a) FROM {table}', max: 1}]",
            {"rule:q": "failed"},
        ),
    ],
)
def test_a_fault_of_the_whole_batch_or_a_check_that_cannot_run_blocks(call, body, found):
    assert refusal(call, contract(body), pa.table({"a": [4111111111111111]})) == found


def test_a_batch_is_not_judged_on_the_tables_slas():
    body = """
        schema: [{name: t, type: timestamp}, {name: s, type: string, allowed_values: [x, y]}]
        sla:
          time_column: t
          freshness: 1m
          delivery: {schedule: "0 6 * * *", within: 15m}
          row_count: {min: 9}
          volume: {min: 1}
          coverage: {column: s}
          retention: 30d
    """
    columns = {"t": [ago(days=20), ago(days=40)], "s": ["x", "x"]}
    assert refusal(cp.enforce, contract(body), pa.table(columns), now=NOW) == {"retention": 1}
    assert parted(body, columns, now=NOW) == ([0], {1: ["retention"]})


def test_tolerance_lets_a_batch_through_but_split_moves_the_row():
    body = "schema: [{name: a, type: bigint, min: 0}]\nchecks: {range: {tolerance: 50}}"
    assert len(cp.enforce(contract(body), pa.table({"a": [1, -1]}))) == 2
    assert parted(body, {"a": [1, -1]}) == ([0], {1: ["range:a"]})


def test_a_percent_promise_moves_no_row_and_is_logged(caplog):
    body = "schema: [{name: a, type: bigint, completeness: 90}]\nextra_columns: allow"
    assert parted(body, {"a": [1, None]}) == ([0, 1], {})
    assert "completeness:a: 50% of rows" in caplog.text
    assert refusal(cp.enforce, contract(body), pa.table({"a": [1, None]})) == {"completeness:a": 1}


def test_a_lesser_check_moves_no_row_but_is_named_on_rows_that_move():
    body = """
        schema: [{name: a, type: bigint, min: 0}, {name: b, type: bigint, min: 0}]
        checks: {'range:b': {severity: medium}}
    """
    assert parted(body, {"a": [1, -1], "b": [-1, -1]}) == ([0], {1: ["range:a", "range:b"]})


def test_a_query_rule_judges_the_rows_that_stay():
    body = """
        schema: [{name: a, type: bigint, min: 0}]
        rules: [{name: q, query: 'SELECT avg(a) FROM {table}', min: 0, max: 9}]
    """
    assert parted(body, {"a": [1, -99]})[0] == [0]
    assert parted(body, {"a": [-99]})[0] == []
    assert refusal(cp.split, contract(body), pa.table({"a": [15, -1]})) == {"range:a": 1, "rule:q": "failed"}


def test_a_quarantined_row_does_not_hold_its_keys():
    body = "schema: [{name: a, type: bigint, unique: true}, {name: b, type: bigint, unique: true, min: 0}]"
    assert parted(body, {"a": [1, 1, 1], "b": [-1, 2, 3]}) == ([1], {0: ["range:b"], 2: ["unique:a"]})
    assert parted(body, {"a": [1, 1, 2], "b": [1, 2, 2]}) == ([0, 2], {1: ["unique:a"]})


def test_rows_that_refer_to_a_quarantined_row_follow_it():
    body = "schema: [{name: id, type: bigint, unique: true, min: 0}, {name: up, type: bigint, references: sample.id}]"
    size = 20_000
    good, bad = parted(body, {"id": [*range(-1, size), size], "up": [None, *range(-1, size - 1), None]})
    assert (good, bad[0], bad[size]) == ([size + 1], ["range:id"], ["references:up"])
    assert parted(body, {"id": [1, 1, 2], "up": [9, None, 1]}) == ([1, 2], {0: ["references:up"]})


def test_nested_values_and_given_parents():
    body = """
        schema:
          - {name: tags, type: array, items: {type: string, pattern: x}}
          - {name: home, type: struct, fields: [{name: zip, type: bigint, references: p.zip}]}
    """
    columns = {"tags": [["x"], ["x", "y"], None], "home": [{"zip": 1}, None, {"zip": 2}]}
    found = parted(body, columns, references={"p": pa.table({"zip": [1]})})
    assert found == ([0], {1: ["pattern:tags[]"], 2: ["references:home.zip"]})


def test_split_refuses_to_overwrite_a_violations_column():
    with pytest.raises(cp.ContractError, match="_violations already"):
        cp.split(ORDERS, pd.DataFrame(GOOD | {"_violations": [1, 2, 3]}))


@pytest.mark.parametrize("data", ["orders.csv", None, [GOOD], pd.Series([1]), pl.Series([1])])
def test_what_is_no_frame_is_refused(data):
    with pytest.raises(cp.SourceError, match="takes a pandas, Polars, Arrow or Spark frame"):
        cp.enforce(ORDERS, data)


def test_a_draft_is_enforced_when_asked():
    draft = contract("status: draft\nschema: [{name: a, type: bigint, min: 0}]")
    assert refusal(cp.enforce, draft, pa.table({"a": [-1]})) == {"range:a": 1}


def test_what_is_kept_between_batches_follows_the_clock_and_the_types():
    body = "schema: [{name: t, type: timestamp}]\nrules: [{name: past, expression: t <= current_timestamp()}]"
    assert parted(body, {"t": [NOW]}, now=NOW)[0] == [0]
    assert parted(body, {"t": [NOW]}, now=NOW - timedelta(hours=1))[0] == []
    body = "schema: [{name: a, type: number, min: 0.5}]"
    assert (parted(body, {"a": [1]})[0], parted(body, {"a": [0.7]})[0]) == ([0], [0])


@pytest.mark.parametrize(
    "values",
    [
        pa.array([1, None]),
        pa.array([1.0, float("nan")]),
        pa.DictionaryArray.from_arrays([0, 1], [1, None]),
        pc.run_end_encode(pa.array([1, None])),
    ],
)
def test_a_missing_value_is_found_however_arrow_holds_it(values):
    required = contract("schema: [{name: a, type: number, nullable: false}]")
    assert refusal(cp.enforce, required, pa.table({"a": values})) == {"not_null:a": 1}


def test_threads_get_their_own_verdicts():
    def bad_rows(count):
        frame = pa.table({"id": range(50), "amount": [-1] * count + [1] * (50 - count), "status": ["new"] * 50})
        return len(cp.split(ORDERS, frame)[1])

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(bad_rows, range(24))) == list(range(24))


@pytest.mark.parametrize(
    ("declared", "value"),
    [
        ("array<date>", [date(2026, 1, 1), 5]),
        ("array<double>", [1.5, True]),
        ("array<struct<a:date>>", [{"a": date(2026, 1, 1)}, {"a": NOW}]),
        ("map<string,date>", {"a": date(2026, 1, 1), "b": 5}),
        ("array<timestamp>", [NOW, NOW.replace(tzinfo=None)]),
        ("array<map<string,int>>", [{"a": 1}, {"a": "x"}]),
    ],
)
def test_nested_objects_of_several_types_are_not_bent_to_one(declared, value):
    with pytest.raises(cp.ContractViolation, match="type:x"):
        cp.enforce(contract(f"schema: [{{name: x, type: '{declared}'}}]"), pd.DataFrame({"x": [value, None]}))


@pytest.mark.parametrize(
    ("declared", "value"),
    [
        ("struct<m:map<string,bigint>,n:string>", {"m": {"a": 1, "b": None}, "n": "x"}),
        ("array<map<string,string>>", [{"a": "x"}, None, {"b": "y"}, {}]),
        ("map<string,map<string,double>>", {"a": {"b": 1.5, "c": 2}}),
    ],
)
def test_dictionaries_are_maps_at_any_depth(declared, value):
    frame = pd.DataFrame({"x": [value, None]})
    assert cp.enforce(contract(f"schema: [{{name: x, type: '{declared}'}}]"), frame).x.tolist() == [value, None]


def test_two_index_levels_of_one_name_are_refused():
    frame = pd.DataFrame(GOOD, index=pd.MultiIndex.from_tuples([(1, 2)] * 3, names=["x", "x"]))
    with pytest.raises(cp.SourceError, match="2 columns are named 'x'"):
        cp.enforce(ORDERS, frame)


@pytest.mark.parametrize("indexed", [False, True])
def test_split_takes_pandas_views(indexed):
    views = pd.array(pa.array(["a", "bb", None], pa.string_view()), pd.ArrowDtype(pa.string_view()))
    frame = pd.DataFrame({"code": views, "other": pd.Series([1, "x", None], dtype=object)})
    frame.index = pd.Index(views, name="label") if indexed else pd.Index([7, 7, 9])
    promises = contract("schema: [{name: code, type: string, max_length: 1}]\nextra_columns: allow")
    good, bad = cp.split(promises, frame)
    assert (good["other"].tolist(), bad["code"].tolist()) == ([1, None], ["bb"])
    assert good.dtypes.equals(frame.dtypes)
    assert (bad.index.tolist(), bad.index.dtype) == (["bb"] if indexed else [7], frame.index.dtype)


@pytest.mark.parametrize("call", [cp.enforce, cp.split])
def test_a_completeness_window_without_rows_does_not_block(call, caplog):
    promises = contract("""
        schema: [{name: a, type: int}, {name: t, type: timestamp}]
        sla: {time_column: t, completeness: {min: 99, window: 1h, columns: [a]}}
    """)
    old = pa.table({"a": pa.array([None], pa.int32()), "t": [NOW - timedelta(days=2)]})
    checked = call(promises, old, now=NOW)
    assert (checked[0] if call is cp.split else checked) == old
    assert not caplog.text
