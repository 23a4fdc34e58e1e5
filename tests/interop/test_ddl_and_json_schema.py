import json

import pytest
import sqlglot
from jsonschema import Draft202012Validator
from sqlglot import exp
from support import contract

from contracts_pipeline.interop.ddl import to_ddl
from contracts_pipeline.interop.json_schema import to_json_schema

STATED = contract(r"""
    source: main.sales.orders
    schema:
      - {name: id, type: int, primary_key: true, exclusive_min: 0}
      - {name: "odd `name`", type: varchar(3), pattern: a|b+, description: 'It''s \ here; --'}
      - {name: kind, type: string, allowed_values: [a, b]}
      - {name: soft, type: number, nullable: false}
      - {name: place, type: struct, fields: [{name: zip, type: string, nullable: false}]}
      - {name: tags, type: array, items: {type: string, nullable: false}}
      - {name: counts, type: 'map<string,int>'}
    extra_columns: fail
    checks: {"not_null:soft": {tolerance: 5}}
    sla: {freshness: 1h}""")


def test_ddl_is_one_spark_statement_and_names_what_it_lacks():
    exported = to_ddl([STATED])
    (statement,) = sqlglot.parse(exported.text, "spark")
    columns = {column.name: column for column in statement.this.expressions}
    assert list(columns) == list(STATED.types)
    assert [name for name, column in columns.items() if column.find(exp.NotNullColumnConstraint)] == ["id"]
    assert columns["odd `name`"].find(exp.CommentColumnConstraint).name == STATED.schema[1].description
    assert "VARCHAR(3)" in exported.text and "columnMapping" in exported.text
    for left in ("unique:id", "range:id", "not_null:soft", "not_null:place.zip", "freshness", "type of soft"):
        assert left in "\n".join(exported.notes)


@pytest.mark.parametrize(
    ("row", "valid"),
    [
        ({}, True),
        ({"odd `name`": "bb", "kind": None, "place": None, "tags": ["a"], "counts": {"a": None}}, True),
        *(({"id": value}, False) for value in (None, 0, 1.5, 2**31)),
        *(({"odd `name`": value}, False) for value in ("ab", "bbbb")),
        *((row, False) for row in ({"kind": "c"}, {"place": {}}, {"tags": [None]}, {"counts": {"a": ""}}, {"new": 1})),
    ],
)
def test_json_schema_judges_a_row(row, valid):
    schema = json.loads(to_json_schema(STATED).text)
    Draft202012Validator.check_schema(schema)
    assert Draft202012Validator(schema).is_valid({"id": 1} | row) == valid


def test_json_schema_names_what_it_lacks():
    assert [note.split()[6] for note in to_json_schema(STATED).notes] == ["not_null:soft", "unique:id", "freshness"]
