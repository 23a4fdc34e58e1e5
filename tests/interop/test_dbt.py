from datetime import timedelta

import jinja2
import pytest
import yaml
from support import contract

import contracts_pipeline as cp
from contracts_pipeline.checks.compiler import compile_checks
from contracts_pipeline.contract.writing import to_yaml
from contracts_pipeline.interop.dbt import from_dbt, to_dbt
from contracts_pipeline.loading import load_text

PROPERTIES = """
version: 2
models:
  - name: customers
    columns:
      - {name: id, data_type: INT64, constraints: [{type: primary_key}]}
  - name: orders
    description: "{{ doc('orders') }}"
    config: {contract: {enforced: true}}
    constraints:
      - {type: unique, columns: [customer_id, placed_at]}
      - {type: check, name: positive, expression: amount > 0}
      - {type: check, name: strange, expression: no_such(amount)}
    columns:
      - name: customer_id
        tests:
          - not_null
          - relationships: {to: "ref('customers')", field: id}
      - name: country
        data_type: varchar(2)
        data_tests:
          - accepted_values:
              arguments: {values: [NO, SE]}
              config: {severity: warn}
          - unique: {config: {where: amount > 5}}
          - dbt_expectations.expect_something
      - name: placed_at
        data_tests:
          - not_null: {config: {where: amount > 0}}
          - unique: {config: {enabled: false}}
      - {name: amount, data_type: "number(10, 2)", meta: {pii: true}}
sources:
  - name: shop
    database: raw
    loaded_at_field: _loaded
    freshness: {error_after: {count: 12, period: hour}}
    tables:
      - {name: carts, columns: [{name: id, data_type: string}]}
      - {name: undocumented}
"""


def imported(text):
    drafts = from_dbt(text, "schema.yml")
    return [load_text(to_yaml(d.data), "draft") for d in drafts], "\n".join(n for d in drafts for n in d.notes)


def promises(stated):
    return {c.id: c.severity for c in compile_checks(stated) if c.kind not in ("column", "type")}


def test_columns_constraints_and_generic_tests_come_over():
    (customers, orders, carts), notes = imported(PROPERTIES)
    assert promises(customers) == {"not_null:id": "high", "unique:id": "high"}
    blocking = ("not_null:customer_id", "references:customer_id", "unique:customer_id,placed_at", "length:country")
    blocking += ("rule:positive", "rule:placed_at_present", "extra_columns")
    assert promises(orders) == dict.fromkeys(blocking, "high") | {"allowed_values:country": "medium"}
    assert list(map(str, orders.types.values())) == ["bigint", "varchar(2)", "timestamp", "decimal(10,2)"]
    assert orders.schema[1].allowed_values == ("NO", "SE") and orders.schema[3].pii
    assert (carts.source, carts.sla.time_column, carts.sla.freshness) == (
        "raw.shop.carts",
        "_loaded",
        timedelta(hours=12),
    )
    for left in (
        "strange",
        "expect_something",
        "unique on country",
        "disabled",
        "docs block",
        "undocumented",
        "guessed",
    ):
        assert left in notes


@pytest.mark.parametrize(
    "text", ["", "[1]", "models: 3", "models: [{columns: [{name: a}]}]", "models: [{name: a, columns: [a]}]", "a: [b"]
)
def test_a_file_that_is_no_dbt_properties(text):
    with pytest.raises(cp.ContractError, match=r"schema\.yml"):
        from_dbt(text, "schema.yml")


def test_an_export_comes_back_and_names_the_rest():
    stated = contract("""
        description: Uses {{ braces }} and {% tags %}.
        schema:
          - {name: id, type: bigint, primary_key: true, references: other.id, min: 1}
          - {name: kind, type: string, allowed_values: [NO, "it's", '007'], unique: true}
          - {name: n, type: int, allowed_values: [1, 2], nullable: false}
          - {name: tags, type: array<string>}
        extra_columns: fail
        checks: {"unique:kind": {tolerance: 1}, "not_null:n": {severity: medium}}""")
    exported = to_dbt([stated])
    (model,) = yaml.safe_load(exported.text)["models"]
    assert jinja2.Template(model["description"]).render() == stated.description
    assert "constraints" not in model["columns"][2]
    assert [note.split()[5] for note in exported.notes] == ["unique:kind", "range:id"]
    (back,), _ = imported(exported.text)
    assert promises(back) == {id: s for id, s in promises(stated).items() if id not in ("unique:kind", "range:id")}
    assert (back.types, back.description) == (stated.types, stated.description)
    assert [column.allowed_values for column in back.schema] == [column.allowed_values for column in stated.schema]


def test_fields_empty_lists_and_negated_tags_make_no_promise(cli, here):
    (here / "m.yml").write_text("""
models:
  - name: m
    columns:
      - {name: a, tags: [non_pii], tests: [{accepted_values: {values: []}}]}
      - {name: b, tags: [contains_pii], data_type: struct}
      - {name: b.x, data_type: int, tests: [not_null]}
""")
    made = cli("import", "m.yml", "-o", "m.yaml")
    assert made.code == 0 and "left out the field b.x" in made.err and "it lists no values" in made.err
    assert [(column.name, bool(column.pii)) for column in cp.load("m.yaml").schema] == [("a", False), ("b", True)]
