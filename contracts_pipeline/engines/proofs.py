"""Proofs that no text in a large frame breaks a check, at about half the cost of counting those that do.

A failed proof says nothing, and the rows are then counted as usual.
"""

import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import re2

from contracts_pipeline.checks import measures as m

BLOCK_ROWS = 32_768

Proof = Callable[[pa.Array], bool]


def picks_none(test: m.ValueTest, values: pa.ChunkedArray) -> bool:
    proof = _proof_for(test) if len(values) > BLOCK_ROWS and values.type in (pa.string(), pa.large_string()) else None
    if proof is None:
        return False

    def holds(start: int) -> bool:
        block = values.slice(start, BLOCK_ROWS).drop_null().cast(pa.large_string())
        return not len(block) or proof(block.chunk(0) if block.num_chunks == 1 else block.combine_chunks())

    # Arrow and RE2 both release the GIL.
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        proved = all(pool.map(holds, range(0, len(values), BLOCK_ROWS)))
        pool.shutdown(cancel_futures=True)
    return proved


def _proof_for(test: m.ValueTest) -> Proof | None:
    match test:
        case m.Mismatch():
            return _all_match(test.pattern)
        case m.NotAmong() if all(isinstance(value, str) for value in test.values):
            allowed = pa.array(test.values, pa.large_string())
            return lambda texts: bool(pc.all(pc.is_in(texts, allowed)).as_py())
        case m.LengthOutside(shortest=None, longest=int(longest)):
            # A text has no more code points than bytes.
            return lambda texts: bool(pc.max(pc.binary_length(texts)).as_py() <= longest)
    return None


def _all_match(pattern: str) -> Proof | None:
    """One match of all the texts as lines, since starting a match costs more than running it over a short text."""
    # \C matches a line end, \Q may run on into what follows, and DuckDB's RE2 has other Unicode tables for \p.
    if re.search(r"\\[CQpP]", pattern):
        return None
    options = re2.Options()
    options.never_nl = options.never_capture = True
    options.log_errors = False
    try:
        # With never_nl the pattern cannot leave its line, and only the \C after the $ takes the line end.
        lines = re2.compile(rf"(?m)(?:(?:{pattern})$\C)*".encode(), options)
    except re2.error:
        return None

    def proof(texts: pa.Array) -> bool:
        whole = pa.LargeListArray.from_arrays([0, len(texts)], texts)
        joined = pc.binary_join(whole, pa.scalar("\n", pa.large_string()))[0].as_buffer().to_pybytes() + b"\n"
        one_line_each = np.count_nonzero(np.frombuffer(joined, np.uint8) == ord("\n")) == len(texts)
        return bool(one_line_each and lines.fullmatch(joined))

    return proof
