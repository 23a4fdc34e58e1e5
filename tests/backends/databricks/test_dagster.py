import time
from types import SimpleNamespace

import dagster as dg
import pyarrow as pa
import pytest
from dagster_databricks import DatabricksClientResource
from databricks.sdk.credentials_provider import credentials_strategy
from support import write_contract
from workspace_support import TOKEN, WAREHOUSE_ID
from workspace_support.sql_api import Execution

from contracts_pipeline.backends.databricks import connection, polling
from contracts_pipeline.dagster import (
    ContractsComponent,
    Lake,
    contract_definitions,
    require_contract,
    warehouse_polling,
)

SCHEMA = "schema: [{name: id, type: bigint, min: 0}]"


class Project:
    def __init__(self, root, workspace, instance):
        self.folder, self.workspace, self.instance = root / "contracts", workspace, instance
        self.cursor = self.lake = None

    def table(self, name, source=None):
        if source is None:
            self.write(name, 1)
        return write_contract(self.folder, f"source: {source or f'main.shop.{name}'}\n{SCHEMA}", name)

    def write(self, name, id_):
        self.workspace.write(f"main.shop.{name}", pa.table({"id": [id_]}))

    def definitions(self):
        return contract_definitions(self.folder, lake=self.lake, governance=False)

    def run(self, request=None, definitions=None):
        job = (definitions or self.definitions()).resolve_job_def("contracts_job")
        if request:
            job = job.get_subset(asset_selection=set(), asset_check_selection=set(request.asset_check_keys))
        self.result = job.execute_in_process(
            instance=self.instance, raise_on_error=False, tags=request and request.tags
        )
        evaluations = self.result.get_asset_check_evaluations()
        return {f"{e.asset_key.to_user_string()}:{e.check_name}": e for e in evaluations}

    def tick(self):
        """The tables that the sensor wants checked. `sent` are the statements that it took."""
        definitions, before = self.definitions(), len(self.workspace.statements)
        context = dg.build_sensor_context(instance=self.instance, cursor=self.cursor, definitions=definitions)
        self.last = definitions.resolve_sensor_def("contracts_sensor").evaluate_tick(context)
        self.cursor, self.sent = self.last.cursor, self.workspace.statements[before:]
        return sorted({key.asset_key.path[-1] for run in self.last.run_requests for key in run.asset_check_keys})

    def settle(self):
        self.tick()
        for request in self.last.run_requests:
            self.run(request)
        assert self.tick() == []

    def time_passes(self):
        for execution in self.workspace.executions.values():
            execution.ended -= 120

    def someone_queries(self, text="SELECT 1"):
        execution = Execution(text, ended=time.time())
        self.workspace.executions[execution.id] = execution

    def stored(self):
        events = [event for run in self.instance.get_runs() for event in self.instance.all_logs(run.run_id)]
        snapshot = self.instance.get_job_snapshot(self.result.dagster_run.job_snapshot_id)
        return "".join(map(dg.serialize_value, (*events, snapshot, self.result.dagster_run)))


@pytest.fixture
def project(here, workspace):
    with dg.DagsterInstance.ephemeral(tempdir=str(here / "storage")) as instance:
        yield Project(here, workspace, instance)


@pytest.fixture
def bare(workspace, monkeypatch):
    """Nothing in the environment leads to the workspace."""
    for name in workspace.environment:
        monkeypatch.delenv(name)
    monkeypatch.setenv("THE_TOKEN", TOKEN)


def failed(checks):
    return [name for name, check in checks.items() if not check.passed]


def test_the_resource_changes_only_where_the_checks_run(project, workspace, bare, monkeypatch):
    project.table("orders")
    project.table("refunds")
    project.write("orders", -1)
    project.lake = Lake(url=str(workspace.lakehouse.root))
    embedded = project.run()
    assert workspace.requests == []

    made, new_client = [], connection._new_client
    monkeypatch.setattr(connection, "_new_client", lambda given: made.append(1) or new_client(given))
    resource = DatabricksClientResource(host=workspace.host, token=dg.EnvVar("THE_TOKEN"))
    project.lake, workspace.read_only = Lake(databricks=resource, warehouse_id=WAREHOUSE_ID), True
    remote = project.run()
    assert failed(remote) == ["main/shop/orders:validity"]
    assert {n: c.description for n, c in remote.items()} == {n: c.description for n, c in embedded.items()}
    assert workspace.statements and len(made) == 1

    workspace.token = "renewed"
    refused = project.run()
    assert failed(refused) == list(refused)
    assert "the token may have expired" in refused["main/shop/orders:schema"].description
    monkeypatch.delenv("THE_TOKEN")
    assert "THE_TOKEN is not set" in project.run()["main/shop/orders:schema"].description
    assert TOKEN not in project.stored() + repr(project.lake)


@pytest.mark.parametrize("way", ["oauth", "strategy"])
def test_a_resource_that_other_assets_use_too(project, workspace, bare, monkeypatch, way):
    monkeypatch.setenv("THE_SECRET", workspace.principal[1])
    oauth = {"client_id": workspace.principal[0], "client_secret": dg.EnvVar("THE_SECRET")}
    strategy = credentials_strategy("own", [])(lambda config: lambda: {"Authorization": f"Bearer {TOKEN}"})
    given = {"oauth_credentials": oauth} if way == "oauth" else {"credentials_strategy": strategy}
    resource = DatabricksClientResource(host=workspace.host, **given)
    project.table("orders")
    project.write("orders", -1)
    project.lake = Lake(databricks=resource, warehouse_id=WAREHOUSE_ID)
    definitions = dg.Definitions.merge(project.definitions(), dg.Definitions(resources={"databricks": resource}))
    assert failed(project.run(definitions=definitions)) == ["main/shop/orders:validity"]
    assert TOKEN not in project.stored() and workspace.principal[1] not in project.stored()


def test_the_engine_in_the_settings_file_is_enough(project, workspace, here, monkeypatch):
    monkeypatch.delenv("CONTRACTS_ENGINE")
    monkeypatch.delenv("DATABRICKS_WAREHOUSE_ID")
    (here / "contracts.toml").write_text(f'[engine]\nkind = "databricks"\nwarehouse_id = "{WAREHOUSE_ID}"\n')
    project.table("orders")
    assert failed(project.run()) == [] and workspace.statements


def test_the_component_takes_the_resources_arguments(project, workspace, bare, here):
    project.table("orders")

    def built(databricks):
        attributes = {"folder": str(project.folder), "governance": False}
        attributes["lake"] = {"warehouse_id": WAREHOUSE_ID, "databricks": {"host": workspace.host} | databricks}
        context = dg.ComponentTree.for_test().load_context
        return ContractsComponent.from_attributes_dict(attributes=attributes, context=context).build_defs(context)

    assert failed(project.run(definitions=built({"token": "{{ env.THE_TOKEN }}"}))) == [] and workspace.statements
    with pytest.raises(Exception, match="unknown key 'tokn'; did you mean 'token'") as error:
        built({"tokn": TOKEN})
    assert TOKEN not in str(error.value)


def test_the_sensor_asks_only_a_warehouse_that_is_at_work_anyway(project, workspace):
    project.table("orders")
    project.table("refunds")
    project.settle()
    project.write("orders", -1)

    project.time_passes()
    project.someone_queries("DESCRIBE HISTORY other.sensors.table LIMIT 1")
    assert (project.tick(), project.sent) == ([], [])
    project.someone_queries()
    workspace.state = "STOPPED"
    assert (project.tick(), project.sent, workspace.state) == ([], [], "STOPPED")

    workspace.state = "RUNNING"
    assert project.tick() == ["orders"]
    assert failed(project.run(project.last.run_requests[0])) == ["main/shop/orders:validity"]
    assert (project.tick(), len(project.sent)) == ([], 1)

    project.time_passes()
    project.write("refunds", 2)
    workspace.auto_stop_mins = 0
    assert project.tick() == ["refunds"]


def test_a_commit_to_the_other_side_of_a_reconciliation_starts_its_checks(project, workspace):
    project.table("orders")
    totals = project.table("totals")
    totals.write_text(totals.read_text() + "reconcile: [{name: ids, value: sum(id), to: orders}]\n")
    workspace.auto_stop_mins = 0
    project.settle()
    project.write("orders", 2)
    assert project.tick() == ["orders", "totals"]
    found = [failed(project.run(request)) for request in project.last.run_requests]
    assert (sorted(found), project.tick()) == ([[], ["main/shop/totals:reconciliation"]], [])


def test_without_a_query_history_the_sensor_leaves_the_warehouse_time_to_stop(project, workspace, monkeypatch):
    project.table("orders")
    workspace.fail("history/queries", 404, {"error_code": "ENDPOINT_NOT_FOUND", "message": "No API"}, times=99)
    project.settle()
    project.write("orders", -1)
    now = time.time()
    for minutes, due in ((10, []), (14, ["orders"])):
        monkeypatch.setattr(polling, "time", SimpleNamespace(time=lambda minutes=minutes: now + 60 * minutes))
        assert (project.tick(), bool(project.sent)) == (due, bool(due))
        assert due or "New commits wait for the schedule" in project.last.skip_message


def test_a_history_that_is_refused_hides_no_commit_of_another_table(project, workspace):
    project.table("orders")
    project.table("secrets")
    refusal = {"state": "FAILED", "error": {"message": "User does not have SELECT on Table 'main.shop.secrets'."}}
    workspace.auto_stop_mins, workspace.outcomes = 0, [("HISTORY .*`secrets`", refusal)]
    project.tick()
    project.write("orders", -1)
    assert project.tick() == ["orders"]


def test_a_state_that_cannot_be_read_hides_no_commit(project, workspace):
    project.table("orders")
    project.table("refunds")
    workspace.auto_stop_mins, workspace.outcomes = 0, [("^DESCRIBE HISTORY", {"state": "CANCELED"})]
    project.tick()
    project.write("orders", -1)
    assert (project.tick(), project.tick()) == (["orders"], [])


def test_a_commit_that_the_schedule_has_checked_is_not_checked_again(project):
    project.table("orders")
    project.settle()
    project.write("orders", -1)
    assert failed(project.run()) == ["main/shop/orders:validity"]
    assert project.tick() == []


def test_what_the_catalog_shows_needs_no_warehouse(project, workspace):
    for name in ("edited", "replaced", "dropped", "same"):
        project.table(name)
    workspace.state = "STOPPED"
    assert len(project.tick()) == 4
    write_contract(project.folder, f"source: main.shop.edited\n{SCHEMA}\ndescription: New.", "edited")
    workspace.sql("DROP TABLE main.shop.replaced")
    project.write("replaced", 1)
    workspace.sql("DROP TABLE main.shop.dropped")
    assert project.tick() == ["dropped", "edited", "replaced"]
    assert (project.tick(), workspace.statements) == ([], [])

    workspace.token = "renewed"
    assert project.tick() == [] and "Could not look at main/shop/dropped" in project.last.skip_message


def test_a_run_that_dies_is_tried_again_without_a_look(project, workspace):
    project.table("orders")
    workspace.state, launches = "STOPPED", 0
    while project.tick() and launches < 9:
        tags, launches = project.last.run_requests[0].tags, launches + 1
        project.instance.add_run(dg.DagsterRun("contracts_job", tags=tags, status=dg.DagsterRunStatus.FAILURE))
    assert (launches, workspace.statements) == (3, [])


def test_many_tables_share_statements_and_take_turns(project, workspace, monkeypatch):
    monkeypatch.setattr(warehouse_polling, "_MAX_HISTORIES_PER_TICK", 4)
    for name in "abcdef":
        project.table(name)
    workspace.auto_stop_mins, workspace.outcomes = 0, [("`f`", {"state": "FAILED"})]
    for _ in range(2):
        project.tick()
    project.write("e", 2)
    project.write("a", 2)
    assert sorted(project.tick() + project.tick()) == ["a", "e"]
    workspace.outcomes.clear()
    for _ in range(3):
        project.tick()
    assert [statement.count("DESCRIBE HISTORY") for statement in project.sent] == [4]


@pytest.mark.parametrize("kind", ["table", "view"])
def test_a_guard_reuses_no_verdict_on_rows_that_may_have_changed(project, workspace, kind):
    project.write("stored", 1)
    workspace.sql("CREATE VIEW main.shop.shown AS SELECT * FROM main.shop.stored")
    contract = project.table("orders", "main.shop.stored" if kind == "table" else "main.shop.shown")

    @dg.asset
    def revenue(context: dg.AssetExecutionContext) -> None:
        require_contract(context, contract)

    def builds():
        return dg.materialize([revenue], instance=project.instance, raise_on_error=False).success

    assert failed(project.run()) == []
    before = len(workspace.statements)
    assert builds()
    assert any(text.startswith("SELECT") for text in workspace.statements[before:]) == (kind == "view")
    project.write("stored", -1)
    workspace.state = "STOPPED"
    assert not builds()


@pytest.mark.parametrize("read_only", [False, True])
def test_no_sensor_sends_a_statement_while_nothing_happens(project, workspace, read_only):
    project.table("orders")
    workspace.read_only = read_only
    definitions, cursors = contract_definitions(project.folder), {}

    def tick_all():
        for sensor in definitions.get_repository_def().sensor_defs:
            context = dg.build_sensor_context(project.instance, cursors.get(sensor.name), definitions=definitions)
            cursors[sensor.name] = sensor.evaluate_tick(context).cursor

    tick_all()
    project.time_passes()
    before = workspace.statements
    tick_all()
    assert len(cursors) == 4 and workspace.statements == before
    if read_only:
        return

    project.instance.add_run(dg.DagsterRun("contracts_job", status=dg.DagsterRunStatus.FAILURE))
    tick_all()
    assert workspace.sql("SELECT * FROM main.data_governance.contract_alert_state WHERE state LIKE '%failed before%'")
