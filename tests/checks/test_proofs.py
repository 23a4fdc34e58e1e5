import duckdb
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import contract

import contracts_pipeline as cp
from contracts_pipeline.checks.measures import Mismatch
from contracts_pipeline.engines import proofs

PATTERNS = ["a", "a*", "a|", "a|bb", "^a+$", ".", "(?s).+", "[^b]{2}", r"a\s*a", "a\na", r"\ba\B.", "(?i)É", "(?-m)a$"]
TEXTS = ["", "a", "aa", "b", "bb", "é", "\n", "a\n", "a\na", "a\r", "a a", "aba", "a\0", None]


@pytest.mark.parametrize("pattern", PATTERNS)
@settings(max_examples=25, derandomize=True, deadline=None)
@given(texts=st.lists(st.sampled_from(TEXTS), min_size=1, max_size=2))
def test_a_pattern_is_proved_only_where_the_engine_agrees(pattern, texts):
    query = "SELECT count(*) FROM unnest(?::text[]) AS t(x) WHERE NOT regexp_full_match(x, ?)"
    (failing,) = duckdb.execute(query, [texts, pattern]).fetchone()
    proved = proofs.picks_none(
        Mismatch(None, pattern), pa.chunked_array([texts * (proofs.BLOCK_ROWS + 1)], pa.string())
    )
    if "(?-m)" in pattern or any("\n" in text for text in texts if text):
        assert not (proved and failing)
    else:
        assert proved == (failing == 0)


@pytest.mark.parametrize("place", [0, proofs.BLOCK_ROWS - 1, proofs.BLOCK_ROWS, 2 * proofs.BLOCK_ROWS])
def test_one_bad_text_in_a_large_frame_is_counted(place):
    checked = contract("schema: [{name: x, type: varchar(2), pattern: 'o.', allowed_values: [ok]}]")
    texts = ["ok", None] * proofs.BLOCK_ROWS + ["ok"]
    assert cp.validate(checked, pa.table({"x": texts})).passed
    texts[place] = "ok\nok"
    report = cp.validate(checked, pa.table({"x": pa.chunked_array([texts[:9], texts[9:]])}))
    failed = {result.id: result.failed_rows for result in report.results if result.failed_rows}
    assert failed == {"pattern:x": 1, "allowed_values:x": 1, "length:x": 1}
