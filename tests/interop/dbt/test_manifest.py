"""Drafts from a manifest, and the stages of a build. tests/dbt/ does both with the real dbt."""

import json
from pathlib import Path

import pytest
import yaml

import contracts_pipeline as cp
from contracts_pipeline.interop.dbt.stages import Graph

DEFAULTS = {"severity": "ERROR", "where": None, "fail_calc": "count(*)", "warn_if": "!= 0", "error_if": "!= 0"}


def node(kind, name, *parents, **keys):
    place = {"database": "shop", "schema": "marts", "package_name": "shop", "original_file_path": f"{name}.sql"}
    own = {"resource_type": kind, "name": name, "fqn": ["shop", name], "depends_on": {"nodes": list(parents)}}
    return place | own | {"config": DEFAULTS if kind == "test" else {}} | keys


def columns(*names, **keys):
    return {name: {"name": name, "meta": {}, "data_type": None} | keys for name in names}


def generic(kind, on, *others, **arguments):
    attached = {"attached_node": on} if on.startswith("model") else {}
    return node("test", kind, *others, on, test_metadata={"name": kind, "kwargs": arguments}, **attached)


@pytest.fixture
def target(here):
    nodes = {
        "model.customers.v2": node("model", "customers", version=2, alias="customers_v2", columns=columns("id")),
        "model.orders": node("model", "orders", group="sales", columns=columns("customer", "email")),
        "model.inlined": node("model", "inlined", config={"materialized": "ephemeral"}, columns=columns("id")),
        "model.audit": node("model", "audit", package_name="elementary", columns=columns("id")),
        "test.1": generic(
            "relationships",
            "model.orders",
            "model.customers.v2",
            column_name="customer",
            to="ref('customers')",
            field="id",
        ),
        "test.2": generic("unique", "source.app.orders", column_name="id"),
        "test.3": node("test", "no_refunds", "model.orders"),
    }
    source = node("source", "orders", source_name="app", schema="app", identifier="ORDERS", columns=columns("id"))
    content = {
        "metadata": {
            "dbt_schema_version": "https://schemas.getdbt.com/dbt/manifest/v12.json",
            "project_name": "shop",
            "adapter_type": "postgres",
        },
        "nodes": nodes,
        "sources": {"source.app.orders": source},
        "groups": {"group.sales": {"name": "sales", "owner": {"name": "Sales", "email": "sales@example.com"}}},
        "macros": {"padding": "x" * 3_000_000},
    }
    types = {"CUSTOMER": "integer", "email": "character varying(80)", "at": "timestamp without time zone"}
    built = {name: {"name": name, "type": kind, "index": index} for index, (name, kind) in enumerate(types.items())}
    Path("target").mkdir()
    Path("target/manifest.json").write_text(json.dumps(content))
    Path("target/catalog.json").write_text(json.dumps({"nodes": {"model.orders": {"columns": built}}}))


@pytest.mark.parametrize(
    "command",
    [
        ["import", "target/manifest.json"],
        ["import", "target"],
        ["generate", "--from-json", "target/manifest.json"],
        ["generate", "--source", "target/manifest.json"],
    ],
)
def test_a_project_is_drafted(cli, target, command):
    done = cli(*command, "-o", "drafts")
    assert done.code == 0, done.err
    assert {file.stem for file in Path("drafts").iterdir()} == {"customers_v2", "orders", "app_orders"}
    orders = yaml.safe_load(Path("drafts/orders.yaml").read_text())
    assert (orders["source"], orders["producer"]["team"]) == ("shop.marts.orders", "Sales")
    assert [(column["name"], column["type"]) for column in orders["schema"]] == [
        ("customer", "int"),
        ("email", "string"),
        ("at", "timestamp_ntz"),
    ]
    assert orders["schema"][0]["references"] == "customers_v2.id"
    assert [rule["name"] for rule in orders["rules"] if "not_enforced" in rule] == ["test_no_refunds"]
    source = cp.load("drafts/app_orders.yaml")
    assert (source.source, source.schema[0].unique) == ("shop.app.ORDERS", True)


def test_generate_picks_one_table_and_names_its_connection(cli, target):
    done = cli("generate", "--from-json", "target/manifest.json", "--table", "dwh.marts.orders", "-o", "-")
    draft = yaml.safe_load(done.out)
    assert (draft["source"], draft["schema"][1]["pii"]) == ("dwh.marts.orders", True)
    assert "did you mean 'orders'" in cli("generate", "--from-json", "target/manifest.json", "--table", "order").err


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda text: text[:5000], "run dbt again"),
        (lambda text: text.replace('"name": "orders", "fqn"', '"fqn"'), "not as dbt writes them"),
        (lambda text: text.replace('"columns"', '"none"'), "run `dbt docs generate`"),
    ],
)
def test_a_manifest_that_gives_no_draft_names_the_cause(cli, target, change, cause):
    Path("target/catalog.json").unlink()
    Path("target/manifest.json").write_text(change(Path("target/manifest.json").read_text()))
    done = cli("import", "target/manifest.json")
    assert (done.code, cause in done.err) == (2, True), done.err


def test_a_model_waits_for_the_checked_ones_upstream_and_a_test_for_all_that_it_reads():
    nodes = {
        "a": node("model", "a"),
        "inlined": node("model", "inlined", "a", config={"materialized": "ephemeral"}),
        "b": node("model", "b", "inlined"),
        "c": node("model", "c", "b"),
        "other": node("model", "other"),
        "of_a": node("test", "of_a", "a"),
        "of_both": node("test", "of_both", "a", "c"),
    }
    graph = Graph({"nodes": nodes})
    stages = graph.stages(nodes.keys() - {"inlined"}, checked={"a", "b"})
    assert list(map(set, stages)) == [{"a", "other", "of_a"}, {"b"}, {"c", "of_both"}]
    assert graph.stages({"b", "other"}, checked={"a"}) == [["other", "b"]]
    assert graph.inputs({"b"}) == {"inlined", "a"}


def test_a_stage_that_is_too_long_for_a_command_is_divided_in_order():
    names = [f"model_{number:04}_{'x' * 40}" for number in range(1500)]
    graph = Graph({"nodes": {name: node("model", name, *names[:at][-1:]) for at, name in enumerate(names)}})
    first, second = graph.stages(set(names), checked=())
    assert first + second == names
