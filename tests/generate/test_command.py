import json

import pyarrow as pa
import pytest
from support import write_contract

import contracts_pipeline as cp

ROWS = pa.table({"a": [1]})
BODY = "source: main.sales.{}\nschema: [{{name: a, type: bigint}}]"


def test_a_file_is_replaced_only_when_asked(cli, store, here):
    store(ROWS)
    flags = ("generate", "--catalog", "main", "--schema", "sales", "--table", "orders")
    assert cli(*flags).code == 0
    file = here / "contracts/drafts/orders.yaml"
    file.write_text(edited := file.read_text() + "# mine\n")
    refused = cli(*flags)
    assert (refused.code, file.read_text()) == (2, edited) and "--force" in refused.err
    assert cli(*flags, "--force", "--team", "a: b", "--contact", "#chat", "--domain", "sales").code == 0
    contract = cp.load(file)
    assert (contract.producer.team, contract.producer.contact, contract.domain) == ("a: b", "#chat", "sales")


def test_it_prints_when_asked(cli, store, here):
    store(ROWS)
    assert "source: main.sales.orders" in cli("generate", "--table", "main.sales.orders", "-o", "-").out
    assert not (here / "contracts").exists()


def test_all_goes_on_past_unreadable_tables_and_leaves_covered_ones(cli, store, here):
    paths = {name: store(ROWS, name) for name in ("a_bad_log", "b_lost_file", "covered", "orders")}
    next(paths["a_bad_log"].glob("_delta_log/*.json")).write_text("{")
    next(paths["b_lost_file"].glob("*.parquet")).unlink()
    write_contract(here / "contracts/active", BODY.format("covered"), "other_name")
    made = cli("generate", "--schema", "sales", "--all")
    assert made.code == 3 and "a_bad_log" in made.err and "b_lost_file" in made.err
    assert "4 tables: 1 drafted, 1 kept, 2 failed." in made.out
    assert [file.name for file in (here / "contracts/drafts").iterdir()] == ["orders.yaml"]


def test_tables_of_one_name_get_contracts_of_two(cli, store):
    for schema in ("sales", "legacy"):
        store(ROWS, schema=schema)
        assert cli("generate", "--schema", schema, "--all", "--force").code == 0
    assert "0 drafted" in cli("generate", "--schema", "legacy", "--all").out
    found = {contract.name: contract.source for contract in cp.load_all("contracts")}
    assert found == {"orders": "main.sales.orders", "legacy_orders": "main.legacy.orders"}


@pytest.mark.parametrize(
    ("flags", "code", "cause"),
    [
        ("", 2, "name the data"),
        ("--table orders", 2, "name the data"),
        ("--schema sales --table orders --all", 2, "not both"),
        ("--schema sales --all -o one.yaml", 2, "must be a folder"),
        ("--catalog dev --table main.sales.orders", 2, "two catalogs"),
        ("--catalog dev --schema main.sales --all", 2, "two catalogs"),
        ("--schema legacy --table main.sales.orders", 2, "two schemas"),
        ("--table main.sales.orders -o orders.json", 2, "ends in .yaml"),
        ("--catalog main --schema sales --table main.sales.orders -o -", 0, ""),
        ("--table main.sales.nope", 3, "no Delta table"),
        ("--schema nope --all", 3, "cannot be listed"),
        ("--source nope.csv", 3, "nothing is at"),
        ("--from-json nope.json", 2, "cannot be read"),
    ],
)
def test_bad_usage(cli, store, flags, code, cause):
    store(ROWS)
    made = cli("generate", *flags.split())
    assert made.code == code and cause in made.err


GEO = {
    "type": "struct",
    "fields": [{"name": "x", "type": "double", "nullable": False, "metadata": {"comment": "East"}}],
}
FIELDS = [
    {"name": "id", "type": "long", "nullable": False, "metadata": {"comment": "The key"}},
    {"name": "email", "type": "string", "nullable": True, "metadata": {}},
    {"name": "geo", "type": GEO, "nullable": True, "metadata": {}},
]
UNITY = {
    "full_name": "main.sales.orders",
    "columns": [{"name": f["name"], "type_json": json.dumps(f), "nullable": f["nullable"]} for f in FIELDS],
    "table_constraints": [{"primary_key_constraint": {"name": "pk", "child_columns": ["id"]}}],
}
UNITY["columns"][0]["comment"] = "The key"
DESCRIBED = {
    "table_name": "orders",
    "catalog_name": "main",
    "schema_name": "sales",
    "columns": [
        {"name": "id", "type": {"name": "bigint"}, "nullable": False, "comment": "The key"},
        {"name": "email", "type": {"name": "string", "collation": "UTF8_BINARY"}, "nullable": True},
        {
            "name": "geo",
            "type": {
                "name": "struct",
                "fields": [{"name": "x", "type": {"name": "double"}, "nullable": False, "comment": "East"}],
            },
        },
    ],
}


@pytest.mark.parametrize(
    ("content", "flags"),
    [
        ({"type": "struct", "fields": FIELDS}, ["--schema", "sales"]),
        (UNITY, []),
        ({"tables": [UNITY]}, []),
        (DESCRIBED, []),
    ],
)
def test_exported_schemas(cli, here, content, flags):
    (here / "orders.json").write_text(json.dumps(content))
    assert cli("generate", "--from-json", "orders.json", *flags).code == 0
    contract = cp.load("contracts/drafts/orders.yaml")
    found = {str(path): (c.type.kind, c.required, c.description, c.pii) for path, c in contract.columns.items()}
    assert contract.source == "main.sales.orders"
    assert found == {
        "id": ("bigint", True, "The key", False),
        "email": ("string", False, None, True),
        "geo": ("struct", False, None, False),
        "geo.x": ("double", True, "East", False),
    }


def test_an_export_with_types_as_text_and_a_table_without_columns(cli, here):
    columns = [{"name": "a", "type_text": "array<struct<b:decimal(9,2)>>"}, {"name": "v", "type_text": "variant"}]
    (here / "all.json").write_text(json.dumps([{"full_name": "c.s.view"}, {"full_name": "c.s.t", "columns": columns}]))
    made = cli("generate", "--from-json", "all.json")
    assert made.code == 3 and "view" in made.err
    assert str(cp.load("contracts/drafts/t.yaml").types["a"]) == "array<struct<b:decimal(9,2)>>"


@pytest.mark.parametrize("text", ["{", "[]", "3", '{"a": 1}', '{"columns": [{"name": "a"}]}', '{"fields": [1]}'])
def test_json_that_is_no_schema(cli, here, text):
    (here / "x.json").write_text(text)
    made = cli("generate", "--from-json", "x.json")
    assert made.code == 2 and made.err.startswith("x.json")


@pytest.mark.parametrize("as_uri", [False, True])
def test_coverage(cli, store, here, monkeypatch, as_uri):
    for name in ("bare", "by_path", "drafted", "gone", "orders"):
        store(ROWS, name)
    (here / "lake/main/sales/no_table").mkdir()
    if as_uri:
        monkeypatch.setenv("CONTRACTS_LAKE", (here / "lake").as_uri())
    folder = here / "contracts"
    write_contract(folder, BODY.format("orders"), "orders")
    write_contract(folder, BODY.format("drafted") + "\nstatus: draft", "drafted")
    write_contract(folder, BODY.format("gone") + "\nstatus: retired", "gone")
    write_contract(folder, BODY.replace("main.sales.", "../lake/main/sales/").format("by_path"), "by_path")
    shown = cli("coverage")
    assert shown.code == 0 and "2 of 5 tables" in shown.out and "no contract   bare" in shown.out
    listed = json.loads(cli("coverage", "--catalog", "main", "--format", "json").out)
    statuses = {"bare": None, "by_path": "active", "drafted": "draft", "gone": None, "orders": "active"}
    assert {row["table"]: row["status"] for row in listed} == statuses
    assert cli("coverage", "--strict").code == 1
    assert cli("coverage", "--schema", "nope").code == 3
