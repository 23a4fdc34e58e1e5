"""What the access check makes of a table's grants, and that it stays out of reports on data without any."""

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake
from support import NOW, contract, write_contract

import contracts_pipeline as cp
from contracts_pipeline.checks.compiler import require_check
from contracts_pipeline.checks.context import CheckContext, Layout
from contracts_pipeline.checks.grants import Grants, Principal
from contracts_pipeline.dagster import contract_definitions

BODY = """
schema:
  - {name: id, type: bigint}
  - {name: email, type: string, classification: secret}
  - {name: notes, type: string, classification: internal}
  - {name: phone, type: string, pii: true}
  - name: card
    type: struct
    fields: [{name: number, type: string, classification: pci}, {name: holder, type: string, classification: secret}]
access:
  secret: {readers: [support], writers: [etl]}
  pci: {readers: [billing]}
"""
ALL = ("email", "notes", "phone", "card")
ON_THE_LAKE = "source: main.crm.people\nschema: [{name: id, type: bigint, classification: secret}]\n"
ACCESS = "access: {secret: {readers: [support]}}\n"


@pytest.mark.parametrize(
    ("principal", "excess"),
    [
        (Principal(name="ann", reads=["id"]), None),
        (Principal(name="ann", reads=ALL), "read email, notes, phone, card"),
        (Principal(name="support", reads=ALL), "read card"),
        (Principal(name="Support", reads=["email"]), "read email"),
        (Principal(name="billing", reads=ALL), "read email, card"),
        (Principal(name="ann", reads=ALL, groups=["support", "billing"]), None),
        (Principal(name="support", writes=True), "write the table"),
        (Principal(name="etl", reads=["email"], writes=True), None),
        (Principal(name="monitor", reads=ALL), None),
        (Principal(name="monitor", reads=ALL, writes=True), "write the table"),
    ],
)
def test_a_principal_may_do_what_it_or_its_groups_are_listed_for(principal, excess):
    promised, grants = contract(BODY), Grants(principals=[principal], checker="monitor")
    layout = Layout().match(promised, promised.types, {})
    context = CheckContext(promised, layout, NOW, lambda: None, grants=lambda columns: grants)
    verdict = require_check(promised, "access").judge([], 0, context)
    assert verdict.outcome == ("failed" if excess else "passed")
    assert not excess or verdict.message == f"not listed under access: {principal.name} can {excess}"


def test_a_table_on_the_lake_is_reported_and_recorded_as_if_it_had_no_such_key(cli, here):
    write_deltalake(here / "lake/main/crm/people", pa.table({"id": [1]}))
    file = write_contract(here / "contracts", ON_THE_LAKE + ACCESS)
    assert cp.validate(file, now=NOW).results == cp.validate(contract(ON_THE_LAKE), now=NOW).results
    assert cli("monitor").code == 0
    log = pa.table(DeltaTable(here / "lake/main/data_governance/contract_validation_log").scan())
    assert (log["all_checks"].to_pylist(), log["checks_skipped"].to_pylist()) == ([True], [0])
    assert cli("registry", "register").code == 0
    assert "1 of 1 contract" in cli("dashboard").out
    declared = contract_definitions(here / "contracts").resolve_asset_graph().asset_check_keys
    assert {key.name for key in declared} == {"schema"}


def test_lint_refuses_a_severity_for_files_and_a_label_that_no_column_has(cli, here):
    files = ON_THE_LAKE.replace("main.crm.people", "people.csv") + ACCESS
    write_contract(here / "contracts", files.replace("{secret:", "{secert:"))
    assert cli("lint").code == 0
    assert "no column has the classification 'secert'; did you mean 'secret'" in cli("lint", "--production").out
    write_contract(here / "contracts", files + "checks: {access: {severity: high}}")
    assert "files have no grants" in cli("lint").out


def test_it_goes_to_odcs_and_back(cli, here):
    file = write_contract(here, ON_THE_LAKE + ACCESS + "checks: {access: {severity: high}}")
    assert cli("export", file, "--format", "odcs", "-o", "back.odcs.yaml").code == 0
    assert require_check(cp.load("back.odcs.yaml"), "access") == require_check(cp.load(file), "access")
