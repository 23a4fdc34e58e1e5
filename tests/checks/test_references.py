import pyarrow as pa
import pytest
from support import contract, findings, results

import contracts_pipeline as cp

BODY = "schema: [{name: o, type: bigint, references: orders.id, max: 1}]"
CHILD = pa.table({"o": [1, 2, None]})


@pytest.mark.parametrize(
    ("parent", "orphans"),
    [
        (pa.table({"ID": pa.array([1, 1], pa.int8())}), 1),
        (pa.table({"id": [1.0, float("nan")]}), 1),
        (pa.table({"id": pa.array([], pa.int64())}), 2),
        (pa.table({"id": pa.nulls(1)}), 2),
    ],
)
def test_orphans(parent, orphans):
    assert findings(results(BODY, CHILD, references={"orders": parent})) == {"references:o": orphans, "range:o": 1}


@pytest.mark.parametrize(
    ("references", "words"),
    [
        ({}, "no contract is named 'orders'"),
        ({"orders": "nowhere/orders"}, "nowhere/orders"),
        ({"orders": pa.table({"key": [1]})}, "no column 'id'"),
        ({"orders": pa.table({"id": ["1"]})}, "stored as string"),
    ],
)
def test_an_unusable_parent_is_an_error_of_that_check_alone(references, words):
    found = results(BODY, CHILD, references=references)
    assert findings(found) == {"references:o": "error", "range:o": 1}
    assert words in found["references:o"].message


def test_a_parent_given_as_a_text_file_is_parsed_by_the_child_type(tmp_path):
    (tmp_path / "orders.csv").write_text("id,note\n1,a\n2,b\n")
    assert findings(results(BODY, CHILD, references={"orders": tmp_path / "orders.csv"})) == {"range:o": 1}


def test_a_table_can_refer_to_itself():
    body = "schema: [{name: id, type: bigint}, {name: boss, type: bigint, references: sample.id}]"
    assert findings(results(body, pa.table({"id": [1, 2, 3], "boss": [None, 1, 9]}))) == {"references:boss": 1}


def test_a_misspelt_parent_is_refused():
    with pytest.raises(cp.ContractError, match="did you mean 'orders'"):
        cp.validate(contract(BODY), CHILD, references={"order": CHILD})
