"""The steps that the demo leaves to the user, and the scripts that they need. The commands are for a POSIX shell."""

import shlex
import sys
from datetime import datetime, timedelta
from pathlib import Path

from contracts_pipeline.demo.lake import write_if_missing
from contracts_pipeline.demo.rows import DAYS_AHEAD
from contracts_pipeline.demo.variables import USER_SETTINGS

HOME = ".dagster"
_PORT = 3000
UI = f"http://127.0.0.1:{_PORT}"

_SCRIPT = """\
from pathlib import Path

from contracts_pipeline.demo.{module} import {function}
from contracts_pipeline.demo.variables import drop_user_settings

drop_user_settings()
print({function}(Path(__file__).absolute().parent))
"""


def write_scripts(folder: Path) -> None:
    for module, function in (("commits", "fix_fees"), ("run", "build_revenue")):
        write_if_missing(folder / f"{function}.py", _SCRIPT.format(module=module, function=function))
    lines = [
        "# Source this file to work in the demo, apart from your own lake and channels.",
        f"cd {shlex.quote(str(folder.absolute()))}",
        f'export PATH={shlex.quote(str(Path(sys.executable).parent))}:"$PATH"',
        f"unset {' '.join(USER_SETTINGS)}",
    ]
    (folder / "env.sh").write_text("\n".join(lines) + "\n", encoding="utf-8", errors="surrogateescape")


def next_steps(folder: Path, now: datetime) -> str:
    python, contract = Path(sys.executable).name, "contracts/active/payments.yaml"
    last = now + timedelta(days=DAYS_AHEAD)
    # A comment after a command would be its arguments in an interactive zsh.
    return f"""\
revenue is blocked until payments is waived or fixed. In a terminal, find the cause:
  . {shlex.quote(str(folder.absolute() / "env.sh"))}
  contracts explain {contract}
Waive the failure, since revenue reads no fees, and build it:
  contracts waiver add payments --check rule:fee_below_amount --until 3d --reason "Revenue reads no fees"
  {python} build_revenue.py
Fix the data, see the incident resolved, and draw the dashboard again:
  {python} fix_fees.py
  contracts monitor {contract}
  contracts dashboard --output dashboard.html

Or do it in Dagster (in a clone, `make ui` starts it too):
  {ui_command(folder)}
  1. Read the cause, under Show Markdown:
     {UI}/assets/main/billing/payments?view=checks&checkDetail=rule_fee_below_amount
  2. Press Launch Run, and wait a minute or so for that check to turn green:
     {UI}/locations/demo/jobs/fix_fees/playground
  3. Press Materialize:
     {UI}/assets/main/reporting/revenue

The tables already hold the rows of the coming week, so they stay fresh until {last:%Y-%m-%d %H:%M} UTC.
To start over:
  {shlex.join([sys.executable, "-m", "contracts_pipeline", "demo", str(folder.absolute())])}"""


def ui_command(folder: Path) -> str:
    """Returns a command that opens the UI, from any folder and without an activated environment."""
    folder = folder.absolute()
    command = [sys.executable, "-m", "dagster", "dev", "-p", str(_PORT), "-w", str(folder / "workspace.yaml")]
    return f"DAGSTER_HOME={shlex.quote(str(folder / HOME))} CONTRACTS_DAGSTER_URL={UI} {shlex.join(command)}"
