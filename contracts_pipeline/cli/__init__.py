"""The `contracts` command. Commands import what they need when they run, so that `--help` is quick."""

import os
import sys
import traceback
from collections.abc import Iterable
from importlib import import_module
from typing import TYPE_CHECKING, Annotated

from contracts_pipeline.contract.errors import ContractError, SourceError

if TYPE_CHECKING:
    import typer

# In the order of the manual. Each is a function, or an app of subcommands, in a module of this package.
COMMANDS = {
    "demo": "demo.demo",
    "init": "init.init",
    "new": "new.new",
    "generate": "generate.generate",
    "coverage": "coverage.coverage",
    "lint": "lint.lint",
    "validate": "validate.validate",
    "explain": "explain.explain",
    "diff": "diff.diff",
    "verify": "verify.app",
    "replay": "replay.replay",
    "monitor": "monitor.monitor",
    "incident": "incident.app",
    "waiver": "waiver.app",
    "dashboard": "dashboard.dashboard",
    "agreement": "agreement.agreement",
    "import": "convert.import_",
    "export": "convert.export",
    "publish": "publish.publish",
    "change": "change.app",
    "registry": "registry.app",
}


def build_app(names: Iterable[str]) -> "typer.Typer":
    import typer  # not before `process.run` has had the chance to start a worker

    def print_version(wanted: bool) -> None:
        if wanted:
            from importlib.metadata import version

            print(version("contracts-pipeline"))
            raise typer.Exit

    def options(
        _: Annotated[
            bool, typer.Option("--version", callback=print_version, is_eager=True, help="Show the version and exit.")
        ] = False,
    ) -> None:
        pass

    app = typer.Typer(
        help="Check tables and files against data contracts that are written in YAML.",
        epilog="A command exits with 0 if the contracts hold, 1 if one is violated, 2 if a contract, a setting or the "
        "usage is invalid, and 3 if something could not be checked.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
    )
    app.callback()(options)
    for name in names:
        module, _, attribute = COMMANDS[name].partition(".")
        command = getattr(import_module(f"{__name__}.{module}"), attribute)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    # Left to itself, `--help` cuts each summary off at the end of the line.
    for group in app.registered_groups:
        assert group.typer_instance
        group.short_help = group.typer_instance.info.help
    for each in (app, *(group.typer_instance for group in app.registered_groups if group.typer_instance)):
        for entry in each.registered_commands:
            entry.short_help = (entry.callback.__doc__ or "").partition("\n")[0]
    return app


def main() -> None:
    from contracts_pipeline.cli.common import Exit, print_stderr

    asked = [name for name in sys.argv[1:2] if name in COMMANDS]
    try:
        build_app(asked or COMMANDS)(prog_name="contracts")
    except ContractError as error:
        print_stderr(str(error))
        raise SystemExit(Exit.COULD_NOT_CHECK if isinstance(error, SourceError) else Exit.INVALID) from None
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and error.name in ("dagster", "pandera"):
            print_stderr(f"this command needs {error.name}; install the whole package, not its build without Dagster")
            raise SystemExit(Exit.INVALID) from None
        # Python would exit with 1, which means "violated", and a library's text may quote data.
        if os.environ.get("CONTRACTS_DEBUG"):
            traceback.print_exc()
        print_stderr(f"stopped by an unexpected {type(error).__name__}; set CONTRACTS_DEBUG=1 to see where")
        raise SystemExit(Exit.COULD_NOT_CHECK) from None
