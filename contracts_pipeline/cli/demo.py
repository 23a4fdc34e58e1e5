"""`contracts demo`."""

from pathlib import Path
from typing import Annotated

import typer

from contracts_pipeline.cli.progress import progress


def demo(folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="Where to build it.")] = Path("demo")) -> None:
    """Build a small lake with planted faults, and check it through Dagster."""
    with progress() as show:
        show("building the lake")
        from contracts_pipeline.cli import terminal
        from contracts_pipeline.demo.lake import build_demo

        planted = build_demo(folder)
        show("running the checks through Dagster")
        from contracts_pipeline.demo.run import run_through_dagster, ui_command

        reports = run_through_dagster(folder)
    print(f"Built {len(reports)} tables in {folder}, with these faults planted:")
    print("".join(f"  - {fault}\n" for fault in planted))
    print("What Dagster's asset checks caught:\n")
    terminal.show(reports)
    print(f"\nSee it in Dagster:\n  {ui_command(folder)}")
