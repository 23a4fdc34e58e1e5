"""`contracts verify producer` on dbt's `target/` folder."""

import json
import os
from pathlib import Path

import pytest
from consumer_support import commit, contract, found, git, manifest, model, producer, source, write

FILE = "models/orders.sql"
OPAQUE = "select 1 as id, my_function(1) as cents, 'a' as note"


@pytest.fixture(autouse=True)
def contracts(here):
    contract()
    contract("payments", source="main.raw.payments")


def levels():
    return [(level, column) for level, _, column in found(producer())]


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("select * from main.raw.payments", []),
        ("select id, cents * 2 as cents, upper(note) as note from main.raw.payments;", []),
        ("select id, note from main.raw.payments", [("break", "cents")]),
        ("select * replace (cents / 100 as cents) from main.raw.payments", [("break", "cents")]),
        ("select id, sum(cents) as cents, note from main.raw.payments group by all", [("break", "cents")]),
        ("select id, sum(cents)::bigint as cents, note from main.raw.payments group by all", []),
        ("select id, cents, round(cents) as note from main.raw.payments", [("break", "note")]),
        ("select id, round(cents) as cents, note from main.raw.payments", [("unknown", "cents")]),
        ("select id, null as cents, note from main.raw.payments", [("unknown", "cents")]),
        ("select * from main.raw.payments union all select 1, 1.5, null", [("break", "cents")]),
        ("select * from main.raw.payments union all select * from main.raw.other", [("unknown", None)]),
        ("select * from main.raw.other", [("unknown", None)]),
        ("select * from main.raw.orders", [("unknown", None)]),
        ("select * exclude (note) from main.raw.other", [("break", "note"), ("unknown", None)]),
        ("select id, cents from main.raw.other", [("break", "note"), ("unknown", None)]),
        ("select id, cents::bigint, note from main.raw.payments", [("break", "cents")]),
        ("select id from (", [("unknown", None)]),
    ],
)
def test_columns_are_inferred_from_the_sql_and_the_upstream_contracts(sql, expected):
    manifest(source("payments", "raw"), source("orders", "raw"), model("orders", sql))
    assert levels() == expected


def test_a_finding_points_at_the_line_of_the_source_file(cli):
    raw = (
        "{{ config(\n  materialized='table'\n) }}\nselect\n  id,\n  cents / 100 as cents,\n  note\nfrom {{ ref('x') }}"
    )
    compiled = "\nselect\n  id,\n  cents / 100 as cents,\n  note\nfrom main.raw.payments"
    write(FILE, f"\n\n{raw}\n")
    manifest(model("orders", compiled, raw_code=raw))
    done = cli("verify", "producer", "target")
    assert done.code == 1
    assert f"{FILE}:8: BREAK main.shop.orders.cents is double, but the contract promises bigint" in done.out
    assert "Affects: finance" in done.out


def test_types_pass_down_a_chain_deeper_than_the_stack():
    chain = [model(f"m{n}", f"select * from main.shop.m{n + 1}") for n in range(1100)]
    manifest(model("orders", "from main.shop.m0"), *chain, model("m1100", "select 1 id, 0.5 cents, 'a' note"))
    assert levels() == [("break", "cents")]


def test_an_enforced_dbt_contract_gives_the_types_of_the_columns_that_the_sql_has():
    columns = {
        name: {"name": name, "data_type": kind} for name, kind in (("id", "int"), ("cents", "double"), ("note", "text"))
    }
    enforced = {"config": {"contract": {"enforced": True}}, "columns": columns}
    manifest(model("orders", "select id, cents from main.raw.other", **enforced))
    assert levels() == [("break", "cents"), ("break", "note")]
    manifest(model("orders", "def model(dbt, session): ...", language="python", **enforced))
    assert levels() == [("break", "cents")]
    manifest(model("orders", "def model(dbt, session): ...", language="python", columns=columns))
    assert levels() == [("unknown", None)]


def test_a_seed_has_the_columns_of_its_header():
    write("seeds/orders.csv", "\ufeffid;cents\r\n1;2\r\n")
    config = {"delimiter": ";", "column_types": {"id": "bigint"}}
    manifest(model("orders", None, resource_type="seed", original_file_path="seeds/orders.csv", config=config))
    assert levels() == [("break", "note"), ("unknown", "cents")]


def catalog(cents="BIGINT", at="2026-01-01T00:00:00Z"):
    types = {"id": "INTEGER", "cents": cents, "note": "VARCHAR"}
    columns = {name: {"type": kind, "index": index} for index, (name, kind) in enumerate(types.items())}
    nodes = {"model.p.orders": {"metadata": {"schema": "shop", "name": "orders"}, "columns": columns}}
    write("target/catalog.json", json.dumps({"metadata": {"generated_at": at}, "nodes": nodes}))


def built(name, sql, at=1_000_000_000):
    os.utime(write(f"target/run/p/models/{name}.sql", f"create table x as (\n{sql}\n);"), (at, at))


def test_the_catalog_counts_only_if_it_was_read_after_this_code_was_built():
    manifest(model("orders", OPAQUE))
    catalog(at="2026-06-01T00:00:00Z")
    assert levels() == [("unknown", "cents")]
    built("orders", OPAQUE)
    assert levels() == []
    catalog("DOUBLE")
    assert levels() == [("break", "cents")]
    catalog(at="2001-01-01T00:00:00Z")
    assert levels() == [("unknown", "cents")]
    catalog()
    for older in (f"{OPAQUE} union all select 1, 2, 'b'", f"with a as ({OPAQUE}) select 1", f"from ({OPAQUE})"):
        built("orders", older)
        assert levels() == [("unknown", "cents")]


def test_the_catalog_does_not_count_if_a_parent_changed_or_was_built_later():
    sql = "select * replace (my_function(cents) as cents) from main.shop.parent"
    manifest(model("orders", sql), model("parent", OPAQUE))
    catalog()
    content = json.loads(Path("target/catalog.json").read_text())
    content["nodes"]["model.p.parent"] = content["nodes"]["model.p.orders"]
    write("target/catalog.json", json.dumps(content))
    built("orders", sql)
    for code, at, expected in ((OPAQUE, 9e8, 0), ("select 1", 9e8, 1), (OPAQUE, 1.1e9, 1)):
        built("parent", code, at)
        assert levels() == [("unknown", "cents")] * expected


def test_the_catalog_does_not_count_after_a_build_that_failed():
    catalog()
    manifest(model("orders", "select 1 as id, 'a' as note"))
    built("orders", "select 1 as id, 'a' as note")
    assert levels() == [("break", "cents")]
    manifest(model("orders", OPAQUE))
    built("orders", OPAQUE)
    results = [{"unique_id": "model.p.orders", "status": "error"}]
    write("target/run_results.json", json.dumps({"args": {"which": "build"}, "results": results}))
    assert levels() == [("unknown", "cents")]


def test_a_model_that_is_no_longer_built_breaks():
    manifest(disabled={"model.p.orders": [model("orders", None)]})
    assert found(producer()) == [("break", f"{FILE}:1", None)]
    manifest(model("orders", OPAQUE, "ephemeral"))
    assert found(producer()) == [("break", f"{FILE}:1", None)]
    manifest()
    catalog()
    assert "its model was deleted" in producer().findings[0].message


def test_a_contract_among_the_projects_own_that_no_model_builds_is_no_pass_unless_it_is_an_input():
    contract("refunds")
    manifest(model("orders", "from main.raw.payments"))
    assert [(each.level, each.contract) for each in producer().findings] == [("unknown", "refunds")]
    manifest(model("orders", "from main.raw.payments"), source("refunds"))
    assert producer().passed
    manifest(model("orders", 'from "main"."shop"."refunds"'))
    assert producer().passed


def test_git_shows_a_deleted_model_that_was_the_last_of_its_schema(here, monkeypatch):
    contract("refunds", source="main.finance.refunds")
    write("dbt_project.yml", "")
    write("analyses/payments.sql", "")
    deleted = write("models/finance/refunds.sql", "")
    manifest(model("orders", "from main.raw.payments"))
    commit()
    Path("analyses/payments.sql").unlink()
    assert producer().passed
    deleted.unlink()
    assert found(producer()) == [("break", f"{deleted}:1", None)]
    commit()
    assert found(producer()) == [("break", f"{deleted}:1", None)]
    git("clone", "--depth=1", here.as_uri(), "shallow")
    monkeypatch.chdir("shallow")
    manifest(model("orders", "from main.raw.payments"))
    assert levels() == [("unknown", None)]


def test_a_model_matches_by_its_alias_and_a_lost_table_name_is_no_pass():
    manifest(model("fct", "from main.raw.payments", alias="orders"), model("orders", "select 1", alias="other"))
    assert producer().passed
    versions = (
        model("orders", sql, unique_id=f"model.p.orders.v{n}", alias=f"orders_v{n}", version=n, latest_version=2)
        for n, sql in ((1, "select 1 as id"), (2, "from main.raw.payments"))
    )
    manifest(*versions)
    assert [each.message for each in producer().findings] == [
        "orders is built as main.shop.orders_v2, so main.shop.orders may be gone"
    ]


def test_a_model_that_is_named_like_its_contracted_source_is_not_held_to_that_contract():
    manifest(source("orders"), model("orders", "select id from main.shop.orders", schema="finance"))
    assert producer().contracts == set()


@pytest.mark.parametrize("text", ["", "{", "[]", '{"metadata": {}, "nodes": []}'])
def test_a_damaged_manifest_is_an_error(cli, text):
    write("target/manifest.json", text)
    done = cli("verify", "producer", "target")
    assert done.code == 2
    assert "target/manifest.json" in done.err


def test_the_catalog_counts_when_a_source_has_more_columns_than_its_contract():
    sql = "select * replace (my_function(cents) as cents) from main.raw.payments"
    manifest(source("payments", "raw"), model("orders", sql))
    catalog("DOUBLE")
    content = json.loads(Path("target/catalog.json").read_text())
    content["nodes"]["model.p.orders"]["columns"]["more"] = {"type": "DATE", "index": 3}
    content["sources"] = {"source.p.payments": content["nodes"]["model.p.orders"]}
    write("target/catalog.json", json.dumps(content))
    built("orders", sql)
    assert sorted(levels()) == [("break", "cents"), ("warning", "more")]


@pytest.mark.parametrize(
    ("hook", "expected"),
    [
        ("alter table {{ this }} drop column note", [("unknown", None)]),
        ("ALTER TABLE shop.orders\nALTER cents TYPE double", [("unknown", None)]),
        ("alter table {{ this }} drop constraint k; alter table {{ this }} add primary key (id)", []),
        ("alter table {{ this }} set tblproperties ('comment' = 'do not rename it')", []),
        ("alter table audit drop column note", []),
    ],
)
def test_a_post_hook_that_alters_the_columns_is_no_pass(hook, expected):
    manifest(model("orders", "from main.raw.payments", config={"post-hook": [{"sql": hook}]}))
    catalog()
    built("orders", "from main.raw.payments")
    assert levels() == expected


def test_a_model_that_was_compiled_once_and_then_deleted_breaks():
    contract("refunds")
    manifest(model("orders", "from main.raw.payments"))
    write("dbt_project.yml", "name: p")
    write("target/compiled/p/models/refunds.sql", "select 1")
    assert found(producer()) == [("break", "models/refunds.sql:1", None)]


def test_a_dbt_project_is_not_taken_for_migrations(cli):
    write("dbt_project.yml", "name: p")
    built("orders", "select 1")
    done = cli("verify", "producer", ".")
    assert done.code == 2
    assert "run `dbt compile`, and check target" in done.err
