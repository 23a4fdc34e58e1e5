"""Contract files that change between the loading of the definitions and a run."""

import sys

import pytest
from dagster._core.definitions.definitions_load_context import DefinitionsLoadContext
from dagster._core.definitions.reconstruct import ReconstructableRepository

DEFINITIONS = """\
from pathlib import Path
import dagster as dg
from contracts_pipeline.dagster import contract_definitions

report = dg.asset(name="report", deps=[["main", "shop", "orders"]])(lambda: None)
contracts = contract_definitions(Path(__file__).parent / "contracts", governance=False)
defs = dg.Definitions.merge(contracts, dg.Definitions([report]))
"""
ALL = ("schema", "completeness", "uniqueness", "validity")


def load(pointer):
    """Leaves nothing behind that a new process would not have."""
    with DefinitionsLoadContext.scoped(DefinitionsLoadContext.get()):
        repository = pointer.get_definition()
    del sys.modules["project_definitions"]
    return repository


def run_after(project, edit):
    """Loads the definitions twice, as the code server and then a run's process do."""
    file = project.root / "project_definitions.py"
    file.write_text(DEFINITIONS)
    pointer = ReconstructableRepository.for_file(str(file), "defs")
    served = load(pointer)
    edit()
    worker = load(pointer.with_repository_load_data(served.repository_load_data))
    assert worker.asset_graph.asset_check_keys == served.asset_graph.asset_check_keys
    return project.execute(worker.get_implicit_global_asset_job_def())


@pytest.mark.parametrize(
    ("keys", "failed", "cause"),
    [
        ({"schema": []}, dict.fromkeys(ALL, "ERROR"), "contracts/orders.yaml:7:"),
        ({"source": "main.shop.moved"}, dict.fromkeys(ALL, "ERROR"), "changed or gone"),
        ({"schema": [{"name": "amount", "type": "bigint", "min": 10}]}, {"validity": "ERROR"}, "amount"),
    ],
)
def test_an_edit_takes_effect_and_costs_no_other_table(project, keys, failed, cause):
    project.table("orders")
    project.table("refunds")
    run = run_after(project, lambda: project.contract("orders", **keys))
    assert {name: "ERROR" for name in ALL if run.failed.get(f"orders:{name}") == "ERROR"} == failed
    assert cause in run.checks["orders:validity"].description
    assert (run.built, [run.checks[f"refunds:{name}"].passed for name in ALL]) == (set(), [True] * 4)


def test_a_check_that_was_dropped_only_warns(project):
    project.table("orders", rules=[{"name": "small", "expression": "amount < 1"}])
    run = run_after(project, lambda: project.contract("orders"))
    assert (run.failed, run.built) == ({"orders:rule_small": "WARN"}, {"report"})


def test_a_mended_file_blocks_until_its_checks_are_loaded(project):
    project.table("orders", schema=[])
    run = run_after(project, lambda: project.contract("orders"))
    assert (run.failed, run.built) == ({"orders:contract": "ERROR"}, set())
