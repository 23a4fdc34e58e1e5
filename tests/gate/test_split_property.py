from functools import cache

import pandas as pd
import polars as pl
import pyarrow as pa
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from support import contract

import contracts_pipeline as cp

BODY = """
schema:
  - {name: n, type: bigint}
  - {name: id, type: bigint, primary_key: true}
  - {name: code, type: string, unique: true, pattern: '[a-e]'}
  - {name: up, type: bigint, references: sample.id}
  - {name: shop, type: bigint, references: shops.id, completeness: 99}
  - {name: amount, type: double, min: 0}
unique: [[shop, amount]]
rules: [{name: small, expression: amount < 50, where: shop = 1}]
"""
ROW_CHECKS = {
    "not_null:id": lambda row: row["id"] is None,
    "pattern:code": lambda row: row["code"] == "zz",
    "references:shop": lambda row: row["shop"] == 3,
    "range:amount": lambda row: row["amount"] == -1,
    "rule:small": lambda row: row["amount"] == 99 and row["shop"] == 1,
}
KEYS = {"unique:id": ["id"], "unique:code": ["code"], "unique:shop,amount": ["shop", "amount"]}
SCHEMA = pa.schema(dict.fromkeys(("n", "id", "up", "shop"), pa.int64()) | {"code": pa.string(), "amount": pa.float64()})
SHOPS = {"shops": pa.table({"id": [1, 2]})}
ROWS = st.fixed_dictionaries(
    {
        "id": st.sampled_from([*range(8), None]),
        "code": st.sampled_from([None, None, None, *"abcde", "zz"]),
        "up": st.sampled_from([None] * 6 + [*range(6)]),
        "shop": st.sampled_from([None, 1, 1, 2, 2, 3]),
        "amount": st.sampled_from([None, float("nan"), 0.0, 1.0, 2.0, 3.0, 99.0, -1.0]),
    }
)


@cache
def sample(lesser):
    overrides = ", ".join(f"'{check}': {{severity: medium}}" for check in lesser)
    return contract(f"{BODY}checks: {{{overrides}}}")


def key_of(row, key):
    parts = tuple(row[name] for name in key)
    return None if any(part is None or part != part for part in parts) else parts


@settings(max_examples=50, phases=[Phase.generate])
@given(
    st.lists(ROWS, min_size=0, max_size=14),
    st.frozensets(st.sampled_from([*ROW_CHECKS, *KEYS, "references:up"]), max_size=2),
    st.sampled_from([pa.table, pl.from_arrow, pa.Table.to_pandas]),
)
def test_split_loses_no_row_and_its_good_part_passes(drawn, lesser, kind):
    rows = [row | {"n": n} for n, row in enumerate(drawn)]
    good, bad = cp.split(sample(lesser), kind(pa.Table.from_pylist(rows, SCHEMA)), references=SHOPS)
    report = cp.validate(sample(lesser), good, references=SHOPS)
    good, bad = (pa.Table.from_pandas(p) if isinstance(p, pd.DataFrame) else pa.table(p) for p in (good, bad))
    kept, moved = good["n"].to_pylist(), bad["n"].to_pylist()

    assert (sorted(kept + moved), kept, moved) == (list(range(len(rows))), sorted(kept), sorted(moved))
    assert good["id"].to_pylist() + bad["id"].to_pylist() == [rows[n]["id"] for n in kept + moved]
    assert {r.id for r in report.results if r.outcome != "passed"} <= {*lesser, "completeness:shop"}

    for n, ids in zip(moved, bad["_violations"].to_pylist(), strict=True):
        row = rows[n]
        alone = {check for check, breaks in ROW_CHECKS.items() if breaks(row)}
        repeats = {c for c, key in KEYS.items() if key_of(row, key) in {key_of(r, key) for r in rows[:n]} - {None}}
        assert set(ids) - {"references:up"} == alone | repeats
        if not (alone | ({"references:up"} & set(ids))) - lesser:  # it may only leave for a row that stayed
            held = ((c, key_of(rows[k], key)) for c, key in KEYS.items() for k in kept if k < n and c not in lesser)
            assert any(key is not None and key == key_of(row, KEYS[check]) for check, key in held)
