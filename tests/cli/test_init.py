import json
import os
import runpy
import shutil
import subprocess
import sys
from importlib.metadata import PathDistribution
from pathlib import Path

import dagster as dg
import pytest
import yaml
from support import REPOSITORY, write_contract

import contracts_pipeline as cp
from contracts_pipeline.cli import scaffold

WORKFLOW = ".github/workflows/contracts.yml"
TWO = "schema: [{name: a, type: int}, {name: b, type: int}]"


def git(*arguments):
    subprocess.run(["git", "-c", "user.name=t", "-c", "user.email=t@example.com", *arguments], check=True)


def commit():
    git("add", ".")
    git("commit", "--quiet", "--message", "next")


def run_step(here, job, **variables):
    """The job's last step, as a runner would run it."""
    script = yaml.safe_load((here / WORKFLOW).read_text())["jobs"][job]["steps"][-1]["run"]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "GITHUB_STEP_SUMMARY": str(here / "summary.md")} | variables
    return subprocess.run(["bash", "-e", "-c", script], env=environment, capture_output=True, text=True)


def test_the_definitions_and_settings_load(cli, here):
    assert cli("init").code == 0
    write_contract(here / "contracts/active", f"source: main.s.t\n{TWO}")
    definitions = runpy.run_path(str(here / "definitions.py"))["defs"]
    assert dg.AssetKey(["main", "s", "t"]) in definitions.resolve_all_asset_keys()
    assert cli("validate").code == 3


def test_nothing_is_replaced(cli, here):
    (here / "definitions.py").write_text("mine")
    said = cli("init", "--pre-commit").out
    assert "kept   definitions.py (it differs" in said
    assert "kept   contracts.toml\n" in cli("init").out
    assert (here / "definitions.py").read_text() == "mine"
    hooks = yaml.safe_load((here / ".pre-commit-config.yaml").read_text())["repos"][0]["hooks"]
    write_contract(here / "contracts", "schema: []")
    assert cli(*hooks[0]["entry"].split()[1:]).code == 2


def test_a_branch_name_cannot_add_to_the_workflow(cli):
    assert cli("init", "--branch", 'x"]\njobs: {}').code == 2


def test_the_review_job_stops_a_breaking_change(cli, here):
    cli("init")
    write_contract(here / "contracts/active", TWO)
    git("init", "--quiet", "--initial-branch", "main")
    git("add", ".")
    git("commit", "--quiet", "--message", "first")
    assert run_step(here, "review", BASE="main").returncode == 0
    write_contract(here / "contracts/active", "schema: [{name: a, type: int}]")
    step = run_step(here, "review", BASE="main")
    assert (step.returncode, "::error" in step.stdout) == (1, True)
    assert "sample" in (here / "summary.md").read_text()


def test_the_register_job_needs_a_lake(cli, here):
    cli("init")
    write_contract(here / "contracts/active", TWO)
    git("init", "--quiet")
    commit()
    github = {"GITHUB_ACTOR": "$(touch ran)", "GITHUB_SHA": "abc"}
    assert run_step(here, "register", CONTRACTS_LAKE="", **github).returncode == 1
    assert run_step(here, "register", CONTRACTS_LAKE="lake", **github).returncode == 0
    assert cp.ContractRegistry().get_contract("sample").version == "1.0.0"
    assert not (here / "ran").exists()


def test_no_job_can_be_cancelled_by_a_later_merge(cli, here):
    cli("init")
    workflow = yaml.safe_load((here / WORKFLOW).read_text())
    assert not {"concurrency"} & {*workflow, *workflow["jobs"]["register"]}


def test_a_register_job_that_comes_late_still_stores_its_version(cli, here, monkeypatch):
    cli("init")
    git("init", "--quiet")
    for day, version in enumerate(["1.0.0", "1.1.0"], 1):
        monkeypatch.setenv("GIT_COMMITTER_DATE", f"2026-03-0{day}T12:00:00+02:00")
        write_contract(here / "contracts/active", TWO, version=version)
        commit()
    for merge in ("HEAD", "HEAD~"):
        git("checkout", "--quiet", merge)
        assert run_step(here, "register", CONTRACTS_LAKE="lake", GITHUB_ACTOR="a", GITHUB_SHA=merge).returncode == 0
    stored = [(entry.version, entry.status) for entry in cp.ContractRegistry().list_contracts()]
    assert stored == [("1.0.0", "deprecated"), ("1.1.0", "active")]


def test_every_hook_runs_when_files_are_only_deleted(cli, here):
    cli("init", "--pre-commit")
    own = yaml.safe_load((here / ".pre-commit-config.yaml").read_text())["repos"][0]["hooks"]
    published = yaml.safe_load((REPOSITORY / ".pre-commit-hooks.yaml").read_text())
    assert [hook.get("always_run") for hook in own + published] == [True] * 6
    # So it also runs before there is a first contract.
    assert [cli(*hook["entry"].split()[1:], *hook.get("args", ())).code for hook in (own[0], published[0])] == [0, 0]
    assert cli("lint", "--allow-empty", "contratcs").code == 2


@pytest.mark.skipif(not shutil.which("pre-commit"), reason="pre-commit is not on PATH")
def test_pre_commit_refuses_the_deletion_of_a_contract_that_another_needs(cli, here, tmp_path_factory):
    cli("init", "--pre-commit")
    write_contract(here / "contracts/active", TWO, "parent")
    write_contract(here / "contracts/active", "schema: [{name: a, type: int, references: parent.a}]", "child")
    git("init", "--quiet")
    commit()
    git("rm", "--quiet", "contracts/active/parent.yaml")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "PRE_COMMIT_HOME": str(tmp_path_factory.mktemp("pre-commit"))}
    done = subprocess.run(["pre-commit", "run"], env=environment, capture_output=True, text=True)
    assert (done.returncode, "no contract is named 'parent'" in done.stdout) == (1, True)


def test_no_expression_is_pasted_into_a_shell_line(cli, here):
    cli("init")
    jobs = yaml.safe_load((here / WORKFLOW).read_text())["jobs"].values()
    assert not [step for job in jobs for step in job["steps"] if "${{" in step.get("run", "")]


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not on PATH")
def test_the_workflow_passes_actionlint(cli):
    cli("init", "--branch", "release/1.x")
    subprocess.run(["actionlint", WORKFLOW], check=True)


def test_the_requirement_pins_the_commit_and_holds_no_token(tmp_path, monkeypatch):
    origin = {"url": "https://me:token@git.example.com/c.git", "vcs_info": {"vcs": "git", "commit_id": "abc"}}
    (tmp_path / "direct_url.json").write_text(json.dumps(origin))
    monkeypatch.setattr(scaffold, "distribution", lambda name: PathDistribution(tmp_path))
    assert scaffold.requirement() == "contracts-pipeline @ git+https://git.example.com/c.git@abc"


@pytest.mark.parametrize("before", [None, "*.pyc", "*.pyc\r\n", "lake/\n"])
def test_the_local_lake_and_the_page_stay_out_of_git(cli, here, before):
    git("init", "-q")
    if before:
        (here / ".gitignore").write_bytes(before.encode())
    cli("init")
    cli("init")
    after = (here / ".gitignore").read_bytes().decode()
    assert after.startswith(before or "") and after.count("lake") == after.count("dashboard") == 1
    for path in ("lake/main/x", "dashboard.html"):
        assert subprocess.run(["git", "check-ignore", "-q", path]).returncode == 0
