import json
import subprocess
import sys

import pytest
from support import REPOSITORY, write_contract


def test_the_examples_are_clean(cli):
    run = cli("lint", REPOSITORY / "contracts", REPOSITORY / "examples/flights")
    assert (run.code, run.out) == (0, "12 contracts, no problems\n")


@pytest.mark.parametrize("format_", ["text", "json", "junit", "markdown"])
def test_every_file_is_reported(cli, here, format_):
    write_contract(here / "contracts", "schema: [{name: a, type: nope}]", "one")
    write_contract(here / "contracts", "schema: [{name: a, type: int, references: absent.a}]", "two")
    run = cli("lint", "--format", format_)
    assert run.code == 2
    assert "unknown type" in run.out
    assert "no contract is named" in run.out


def test_json_gives_places(cli, here):
    write_contract(here, "schema: [{name: a, type: nope}]")
    (problem,) = json.loads(cli("lint", "sample.yaml", "--format", "json").out)["problems"]
    assert (problem["file"], problem["line"], problem["column"]) == ("sample.yaml", 4, 20)


@pytest.mark.parametrize("path", [".", "absent.yaml"])
def test_finding_nothing_is_no_pass(cli, path):
    assert cli("lint", path).code == 2


@pytest.mark.parametrize("group", [(), ("incident",)])
def test_help_cuts_off_no_summary(cli, group):
    _, summaries = cli(*group, "--help").out.split("Commands:")
    assert "..." not in summaries


@pytest.mark.parametrize("arguments", [["--help"], ["lint", "contracts"]])
def test_no_engine_is_imported(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "contracts_pipeline", *arguments]
    log = subprocess.run(command, cwd=REPOSITORY, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "typer" in imported
    assert not imported & {"dagster", "pandas", "pyspark", "duckdb", "deltalake", "pyarrow"}
