"""`contracts init`."""

from pathlib import Path
from typing import Annotated

import typer

from contracts_pipeline.contract.errors import ContractError

_FIRST_STEPS = (
    "Write a first contract: contracts generate --help, or contracts new --help",
    "See it in Dagster: dagster dev -f definitions.py",
    'In GitHub, set the variable CONTRACTS_LAKE, require the "review" job, and add the lines of\n'
    "     contracts change codeowners to .github/CODEOWNERS",
)


def init(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="Set up the repository in this folder.")] = Path(),
    branch: Annotated[str, typer.Option(help="Name the branch that pull requests merge into.")] = "main",
    pre_commit: Annotated[bool, typer.Option("--pre-commit", help="Also write .pre-commit-config.yaml.")] = False,
    producer: Annotated[
        Path | None, typer.Option(help="Run `contracts verify producer` on this path in each pull request.")
    ] = None,
    consumer: Annotated[
        Path | None, typer.Option(help="Run `contracts verify consumer` on this path in each pull request.")
    ] = None,
    team: Annotated[str | None, typer.Option(help="With --consumer, name the team that the code belongs to.")] = None,
    dialect: Annotated[str | None, typer.Option(help="Read that code's SQL in this dialect.")] = None,
    contracts_repo: Annotated[
        str | None,
        typer.Option(
            metavar="OWNER/NAME",
            help="Take the contracts from contracts/ in this GitHub repository, and set up only the checks on code.",
        ),
    ] = None,
) -> None:
    """Set up a repository with folders, settings, Dagster definitions and GitHub Actions workflows.

    No existing file is replaced.
    """
    from contracts_pipeline.cli.scaffold import REQUIREMENTS, requirement, set_up
    from contracts_pipeline.cli.scaffold.code import CodeCheck
    from contracts_pipeline.interop.sql.statements import dialect_named

    if bool(consumer) != bool(team):
        raise ContractError("--consumer and --team go together")
    if (dialect or contracts_repo is not None) and not (producer or consumer):
        raise ContractError("say which code to check, with --producer PATH or --consumer PATH")
    checks = [
        CodeCheck(side, path, own_team, dialect and dialect_named(dialect), contracts_repo)
        for side, path, own_team in (("producer", producer, None), ("consumer", consumer, team))
        if path
    ]
    for name, outcome in set_up(folder, branch, checks, pre_commit=pre_commit):
        note = " (it differs; run init in an empty folder to see what to add)" if outcome == "differs" else ""
        print(f"wrote  {name}" if outcome == "written" else f"kept   {name}{note}")
    steps = [] if contracts_repo else list(_FIRST_STEPS)
    steps += [f'In GitHub, require the "{check.side}" job. To try it here: {check.in_hook}' for check in checks]
    if contracts_repo:
        steps.append(f"Clone {contracts_repo} to {checks[0].clone}, where that command reads the contracts")
        steps.append("If that repository is private, store a token that may read it as the secret CONTRACTS_TOKEN")
    if "file://" in requirement():
        steps.append(f"{REQUIREMENTS} points to this machine; change it to a git URL or wheel that CI can reach")
    print("\nNext:", *(f"  {number}. {step}" for number, step in enumerate(steps, 1)), sep="\n")
