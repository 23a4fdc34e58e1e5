"""The `contracts` command. Commands import what they need when they run, so that `--help` is quick."""

import os
import traceback
from importlib.metadata import version
from typing import Annotated

import typer

from contracts_pipeline.cli import change, registry
from contracts_pipeline.cli.agreement import agreement
from contracts_pipeline.cli.common import Exit, complain
from contracts_pipeline.cli.convert import export, import_
from contracts_pipeline.cli.coverage import coverage
from contracts_pipeline.cli.dashboard import dashboard
from contracts_pipeline.cli.demo import demo
from contracts_pipeline.cli.diff import diff
from contracts_pipeline.cli.generate import generate
from contracts_pipeline.cli.init import init
from contracts_pipeline.cli.lint import lint
from contracts_pipeline.cli.monitor import monitor
from contracts_pipeline.cli.new import new
from contracts_pipeline.cli.replay import replay
from contracts_pipeline.cli.validate import validate
from contracts_pipeline.errors import ContractError, SourceError

app = typer.Typer(
    help="Data contracts in YAML, checked on Delta tables and files.",
    epilog="Exit codes: 0 holds, 1 violated, 2 invalid contract or usage, 3 could not check.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
for command in (demo, init, new, generate, coverage, lint, validate, diff, replay, monitor, dashboard, agreement):
    app.command()(command)
app.command("import")(import_)
app.command()(export)
app.add_typer(change.app, name="change")
app.add_typer(registry.app, name="registry")


def _print_version(wanted: bool) -> None:
    if wanted:
        print(version("contracts-pipeline"))
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    try:
        app(prog_name="contracts")
    except ContractError as error:
        complain(str(error))
        raise SystemExit(Exit.COULD_NOT_CHECK if isinstance(error, SourceError) else Exit.INVALID) from None
    except Exception as error:
        # Python would exit with 1, which means "violated", and a library's text may quote data.
        if os.environ.get("CONTRACTS_DEBUG"):
            traceback.print_exc()
        complain(f"stopped by an unexpected {type(error).__name__}; set CONTRACTS_DEBUG=1 to see where")
        raise SystemExit(Exit.COULD_NOT_CHECK) from None
