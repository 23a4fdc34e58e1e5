"""Runs `dbt build` inside `@dbt_assets`, and stops it at a model that breaks its contract."""

import os
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import dagster as dg

from contracts_pipeline.contract import words
from contracts_pipeline.contract.markdown import escape
from contracts_pipeline.dagster.asset_keys import AssetKeys
from contracts_pipeline.dagster.guard import require_contract
from contracts_pipeline.dagster.lake_settings import contracts_path
from contracts_pipeline.dagster.tables import TableAsset, tables_of
from contracts_pipeline.interop.dbt.stages import Graph
from contracts_pipeline.loading.tree import read_tree

if TYPE_CHECKING:
    from contracts_pipeline.dagster.lake import Lake

_ID = "dagster_dbt/unique_id"


def dbt_build(
    context: dg.AssetExecutionContext,
    dbt: Any,
    folder: str | os.PathLike[str],
    *,
    args: Sequence[str] = (),
    lake: "Lake | None" = None,
) -> Iterator[Any]:
    """Builds the selected dbt models, except those downstream of a model that fails a blocking check of its contract.

    Use it in place of `dbt.cli(["build"], context=context).stream()`. Dagster blocks only between steps, and all the
    models of one `@dbt_assets` are a single step. So this runs dbt in stages, and calls `require_contract` on each
    contracted model before the stage that reads it. Models that do not depend on a failed one are still built.

    Args:
        context: The context of the `@dbt_assets` function.
        dbt: Its `DbtCliResource`.
        folder: The folder of contracts, which `contract_definitions` gets too.
        args: More arguments for `dbt build`, such as `--vars`. The selection comes from the run.
        lake: Where the tables are. The default comes from `CONTRACTS_LAKE` or `contracts.toml`.

    Returns:
        The events of dagster-dbt, for the function to yield in turn.

    Raises:
        dagster.Failure: dbt failed, or a contract blocked a model and its own checks are not in the run to fail it.
            It is raised once the rest is built.

    Example:
        ```python
        @dbt_assets(manifest=project.manifest_path)
        def models(context: dg.AssetExecutionContext, dbt: DbtCliResource):
            yield from dbt_build(context, dbt, "contracts")
        ```
    """
    definition = context.assets_def
    # A run's definition has only the selected specs. The job's graph has the models that they read as well.
    known = {spec.key: spec for spec in (*_upstream_specs(context), *definition.specs) if _ID in spec.metadata}
    ids = {key: spec.metadata[_ID] for key, spec in known.items()}
    path = contracts_path(folder, lake)
    tables = tables_of(read_tree([path]), path, lake, keys=AssetKeys(known.values(), path))
    unchecked = {ids[table.key]: table for table in tables if table.key in ids}

    shared = next(iter(known.values())).metadata
    manifest, translator = shared["dagster_dbt/manifest"].manifest, shared["dagster_dbt/dagster_dbt_translator"]
    graph = Graph(manifest)
    models = {ids[key] for key in context.selected_asset_keys}
    if not graph.inputs(models) & unchecked.keys():
        yield from dbt.cli(["build", *args], context=context).stream()
        return

    checks = {spec.key: spec.metadata[_ID] for spec in definition.node_check_specs_by_output_name.values()}
    tests = graph.tests_of(models) - {*checks.values()} | {checks[key] for key in context.selected_asset_check_keys}
    blocked: set[str] = set()
    causes: list[str] = []
    in_run, fails = context.job_def.asset_layer.asset_graph.asset_check_keys, False
    for stage in graph.stages(models | tests, unchecked.keys()):
        for id_ in sorted(graph.inputs(models.intersection(stage) - blocked) & unchecked.keys()):
            if cause := _blocking_cause(context, table := unchecked.pop(id_), lake):
                causes.append(cause)
                # A failed step would skip the table's own checks, which record, alert and fail the run.
                fails |= not all(key in in_run for key in table.check_keys)
                blocked |= graph.downstream([id_])
        if not (selectors := [graph.selector(id_) for id_ in stage if id_ not in blocked]):
            continue
        command = ["build", *args, "--indirect-selection", "empty", "--select", " ".join(selectors)]
        run = dbt.cli(command, manifest=manifest, dagster_dbt_translator=translator, raise_on_error=False)
        for event in run.stream_raw_events():
            yield from event.to_default_asset_events(manifest, translator, context, run.target_path)
        if not run.is_successful():
            causes.append(escape(str(run.get_error())))
            fails = True
            if not (run.target_path / "run_results.json").exists():  # dbt did not get as far as building
                break
            blocked |= _after_failures(graph, run.get_artifact("run_results.json")["results"])
    if skipped := sorted(key.to_user_string() for key in context.selected_asset_keys if ids[key] in blocked):
        causes.append(f"Not built: {words.listing(skipped, 20)}.")
    if fails:
        raise dg.Failure("\n\n".join(causes))
    if causes:
        context.log.error("\n\n".join(causes))


def _upstream_specs(context: dg.AssetExecutionContext) -> Iterator[dg.AssetSpec]:
    graph = context.job_def.asset_layer.asset_graph
    return (graph.get(key).to_asset_spec() for key in context.assets_def.node_keys_by_output_name.values())


def _blocking_cause(context: dg.AssetExecutionContext, table: TableAsset, lake: "Lake | None") -> str | None:
    if table.broken_file_blocks:
        return f"Blocked, because the contract of {table.key.to_user_string()} is invalid; run `contracts lint`."
    try:
        for suite in table.suites:
            require_contract(context, suite.contract, asset=table.key, lake=lake)
    except dg.Failure as failure:
        return failure.description
    return None


def _after_failures(graph: Graph, results: Sequence[dict[str, Any]]) -> set[str]:
    """Returns what one `dbt build` would skip: all that reads a failed model, or every table of a failed test."""
    blocked: set[str] = set()
    for id_ in (result["unique_id"] for result in results if result["status"] in ("error", "fail", "skipped")):
        tables = graph.parents([id_]) if graph.is_test(id_) else {id_}
        blocked |= set.intersection(*(graph.downstream([table]) for table in tables)) if tables else set()
    return blocked
