"""A consumer's or a dbt project's folder, checked in this process."""

import json
import subprocess
from pathlib import Path

from contracts_pipeline.interop.dbt.manifest import read_manifest
from contracts_pipeline.loading.tree import load_all
from contracts_pipeline.verify.consumer import verify_consumer
from contracts_pipeline.verify.dbt.producer import verify_models
from contracts_pipeline.verify.dbt.project import Project
from contracts_pipeline.verify.matching import ContractIndex

COLUMNS = "[{name: id, type: bigint}, {name: cents, type: bigint}, {name: note, type: string}]"
FINANCE = "consumers: [{team: finance, contact: finance@example.com, columns: [id, cents]}]"


def write(name, text):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def contract(name="orders", schema=COLUMNS, more=FINANCE, source=None):
    head = f"name: {name}\nversion: 1.0.0\nsource: {source or f'main.shop.{name}'}\n"
    write(
        f"contracts/{name}.yaml",
        f"{head}producer: {{team: shop, contact: shop@example.com}}\nschema: {schema}\n{more}\n",
    )


def git(*arguments):
    identity = ("-c", "user.name=t", "-c", "user.email=t@example.com")
    subprocess.run(["git", *identity, *arguments], check=True, capture_output=True)


def commit():
    git("init")
    git("add", "--all", "--", ".", ":!target")
    git("commit", "--allow-empty", "--message", "next")


def consumer(path="sql", dialect=None, team="finance"):
    return verify_consumer(Path(path), ContractIndex(load_all("contracts")), dialect, team)


def producer(path="target"):
    return verify_models(Project(read_manifest(Path(path)), None), ContractIndex(load_all("contracts")))


def found(verification):
    return [(each.level, str(each.place), each.column) for each in verification.ordered]


def model(name, sql, materialized="table", parents=(), **more):
    return {
        "resource_type": "model",
        "name": name,
        "package_name": "p",
        "database": "main",
        "schema": "shop",
        "original_file_path": f"models/{name}.sql",
        "compiled_code": sql,
        "config": {"materialized": materialized},
        "depends_on": {"nodes": list(parents)},
    } | more


def source(name, schema="shop", **more):
    return {"resource_type": "source", "source_name": schema, "name": name, "database": "main", "schema": schema} | more


def manifest(*nodes, adapter="duckdb", **more):
    by_id = {node.get("unique_id", f"{node['resource_type']}.p.{node['name']}"): node for node in nodes}
    content = {
        "metadata": {"adapter_type": adapter, "project_name": "p", "generated_at": "2026-01-01T00:00:00Z"},
        "nodes": {id_: node for id_, node in by_id.items() if node["resource_type"] != "source"},
        "sources": {id_: node for id_, node in by_id.items() if node["resource_type"] == "source"},
    }
    write("target/manifest.json", json.dumps(content | more))
