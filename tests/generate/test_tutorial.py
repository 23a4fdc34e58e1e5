import re
import runpy
import shlex
import subprocess
import sys

import pyarrow as pa
from deltalake import write_deltalake
from support import REPOSITORY

TUTORIAL = (REPOSITORY / "docs/tutorial.md").read_text()


def test_the_tutorial_leads_from_a_table_to_a_check_in_dagster(cli, here):
    subprocess.run([sys.executable, "-c", re.search(r"```python\n(.*?)```", TUTORIAL, re.S)[1]], check=True)
    *ours, last = [shlex.split(line) for line in re.findall(r"^\$ (.*)", TUTORIAL, re.MULTILINE)]
    assert len(ours) < 5
    for program, *arguments in ours:
        assert program == "contracts" and cli(*arguments).code == 0
    assert re.search(r"```yaml\n(.*?)```", TUTORIAL, re.S)[1] == (here / "contracts/drafts/orders.yaml").read_text()

    # `dagster dev` serves until it is stopped, so this runs the job of the file that it loads.
    assert last[:3] == ["dagster", "dev", "-f"]

    def verdicts():
        run = runpy.run_path(str(here / last[3]))["defs"].resolve_job_def("contracts_job").execute_in_process()
        return {check.check_name: check.passed for check in run.get_asset_check_evaluations()}

    assert verdicts() == dict.fromkeys(("schema", "completeness", "uniqueness", "validity", "volume"), True)
    write_deltalake(
        "lake/main/sales/orders", pa.table({"order_id": [1], "status": ["paid"]}), mode="append", schema_mode="merge"
    )
    assert [name for name, passed in verdicts().items() if not passed] == ["uniqueness"]
