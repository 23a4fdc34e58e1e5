"""Follows the guides as a reader would, in the tutorial's project."""

import re
import shlex
import subprocess
from textwrap import dedent

import dagster as dg
import pandas as pd
import pytest
from support import REPOSITORY

import contracts_pipeline as cp
from contracts_pipeline.contract.settings import load_settings

ORDERS = "contracts/active/orders.yaml"


def blocks(page, language=r"\w+"):
    text = (REPOSITORY / "docs" / f"{page}.md").read_text(encoding="utf-8")
    found = re.findall(rf"^ *```({language})\n(.*?)^ *```", text, re.MULTILINE | re.DOTALL)
    return [(name, dedent(body)) for name, body in found]


def save(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text, encoding="utf-8")


def git(*arguments):
    subprocess.run(["git", *arguments], check=True, capture_output=True)


@pytest.fixture
def follow(cli, here):
    """Gives a function that saves a page's files, runs its code and commands, and returns the code's names."""

    def run_commands(session):
        for command, shown in re.findall(r"^\$ (.*)\n((?:[^$].*\n|\n)*)", session, re.MULTILINE):
            done = cli(*shlex.split(command)[1:])
            assert done.code == shown.startswith(("FAILED", "BLOCKED")), (command, done.err)
            assert shown in done.out

    def run_page(page, only=None):
        names = {}
        for language, text in blocks(page)[:only]:
            if language == "python":
                exec(text, names)
            elif language == "console":
                run_commands(text)
            elif named := re.match(r"# (\S+\.ya?ml)\n", text):
                save(here / named[1], text)
        return names

    run_page("tutorial", only=2)
    run_page("guides/write-a-contract", only=1)
    return run_page


@pytest.mark.filterwarnings("ignore:orders. the pandera schema")
@pytest.mark.parametrize(
    "guide",
    [
        "write-a-contract",
        "cover-a-schema",
        "investigate-a-failure",
        "monitor-without-dagster",
        "track-compliance",
        "use-odcs-or-dbt",
    ],
)
def test_a_guide_that_needs_only_the_project(follow, guide):
    follow(f"guides/{guide}")


def test_handle_an_incident_in_a_project_that_is_monitored_already(follow, cli):
    assert cli("monitor").code == 0
    follow("guides/investigate-a-failure", only=1)
    follow("guides/handle-an-incident")


def test_check_files(follow, here):
    save(here / "drops/spend-2026-03-13.csv", blocks("guides/check-files", "csv")[0][1])
    follow("guides/check-files")


def test_run_checks_in_dagster(follow):
    defs = follow("guides/run-checks-in-dagster", only=2)["defs"]
    assert defs.resolve_job_def("contracts_job").execute_in_process().success
    names = follow("guides/run-checks-in-dagster")
    assert dg.materialize([names["revenue"]]).success


def test_check_a_day_at_a_time(follow):
    job = follow("guides/check-a-day-at-a-time")["defs"].resolve_job_def("daily")
    runs = (job.execute_in_process(partition_key=key, raise_on_error=False) for key in ("2026-03-02", "2026-03-03"))
    assert [bool(run.asset_materializations_for_node("takings")) for run in runs] == [False, True]


def test_gate_a_write(follow):
    names = follow("guides/gate-a-write")

    @dg.asset
    def raw_orders() -> pd.DataFrame:
        return names["batch"]

    assert dg.materialize([raw_orders, names["orders"]]).success


def test_check_your_inputs(follow):
    cp.ContractRegistry().register(ORDERS)
    follow("guides/check-your-inputs")["test_nothing_that_we_use_has_broken"]()


@pytest.mark.parametrize("guide", ["send-alerts", "send-mail-through-microsoft-365"])
def test_the_alert_settings_load(here, guide):
    save(here / "contracts.toml", blocks(f"guides/{guide}", "toml")[0][1])
    assert "data-mail" in load_settings().alerts.channels


def test_stop_breaking_changes(follow, cli, here):
    git("init", "--initial-branch", "main")
    git("config", "user.name", "Ada")
    git("config", "user.email", "ada@example.com")
    git("add", ".")
    git("commit", "--message", "Add orders")
    git("switch", "--create", "cancelled")
    text = (here / ORDERS).read_text().replace("shipped]", "shipped, cancelled]")
    save(here / ORDERS, text)
    follow("guides/stop-breaking-changes", only=1)

    save(here / ORDERS, text.replace("1.0.0", "2.0.0"))
    for _, session in blocks("guides/stop-breaking-changes")[1:]:
        assert cli(*shlex.split(session.partition(" >> ")[0])[2:]).code == 0
    after_the_notice = (pd.Timestamp.now("UTC") + pd.Timedelta(days=15)).isoformat()
    assert cli("diff", "--against", "main", "--fail-on-breaking", "--now", after_the_notice).code == 0
