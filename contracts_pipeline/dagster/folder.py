"""A folder of contracts as Definitions: assets, checks, and what runs them."""

import os
from collections.abc import Iterable
from pathlib import Path

import dagster as dg

from contracts_pipeline.dagster.assets import asset_spec
from contracts_pipeline.dagster.checks import checks_definition
from contracts_pipeline.dagster.edges import upstream_keys
from contracts_pipeline.dagster.lake import Lake
from contracts_pipeline.dagster.monitor import Monitor
from contracts_pipeline.dagster.names import AssetLike, key_of
from contracts_pipeline.dagster.sensor import change_sensor
from contracts_pipeline.dagster.watching import WatchedFolder

EVERY_15_MINUTES = "*/15 * * * *"


def contract_definitions(
    folder: str | os.PathLike[str],
    *,
    lake: Lake | None = None,
    existing_assets: Iterable[AssetLike] = (),
    schedule: str | None = EVERY_15_MINUTES,
    sensor: bool = True,
    name: str = "contracts",
) -> dg.Definitions:
    """Every contract in a folder as an asset with its checks, and a job, sensor and schedule that run them.

    `existing_assets` are those that your project defines itself: they get the checks and are not defined again.
    `schedule` is a cron expression in UTC, or None. `name` starts the names of the job, the sensor and the schedule.
    """
    return folder_definitions(Path(folder), Monitor(lake), existing_assets, schedule, sensor, name)


def folder_definitions(
    folder: Path,
    monitor: Monitor,
    existing_assets: Iterable[AssetLike] = (),
    schedule: str | None = EVERY_15_MINUTES,
    sensor: bool = True,
    name: str = "contracts",
) -> dg.Definitions:
    folder = Path(os.path.abspath(folder))  # noqa: PTH100 - resolving links would move relative sources
    existing = [spec for asset in existing_assets for spec in _specs_of(asset)]
    watched = WatchedFolder(folder, [spec.key for spec in existing])
    upstream = upstream_keys(watched.tables, existing)
    assets = [asset_spec(table, upstream[table.key]) for table in watched.tables if table.external]
    if not watched.checked:
        return dg.Definitions(assets=assets)

    checks = [checks_definition(table, monitor) for table in watched.checked]
    job = dg.define_asset_job(
        f"{name}_job",
        dg.AssetSelection.checks(*checks),
        description="Checks tables against their contracts.",
        # A process per table would spend longer loading the definitions than checking.
        executor_def=dg.in_process_executor,
    )
    sensors = [change_sensor(f"{name}_sensor", job, watched, monitor.lake)] if sensor else []
    schedules = []
    if schedule is not None:
        schedules.append(
            dg.ScheduleDefinition(
                name=f"{name}_schedule",
                job=job,
                cron_schedule=schedule,
                execution_timezone="UTC",
                default_status=dg.DefaultScheduleStatus.RUNNING,
                description="Checks every table, to catch the one that went quiet.",
            )
        )
    return dg.Definitions(assets=assets, asset_checks=checks, jobs=[job], sensors=sensors, schedules=schedules)


def _specs_of(asset: AssetLike) -> Iterable[dg.AssetSpec]:
    if isinstance(asset, dg.AssetsDefinition):
        return asset.specs
    return [asset if isinstance(asset, dg.AssetSpec) else dg.AssetSpec(key_of(asset))]
