"""What a workspace does only on a bad day."""

import logging
import signal
import socket
import subprocess
import sys
import threading
import time
import traceback
from datetime import timedelta

import pytest
from databricks.sdk import WorkspaceClient
from databricks.sdk.config import Config
from workspace_support import TOKEN

from contracts_pipeline.backends.databricks import connection, statements
from contracts_pipeline.backends.databricks.warehouse import Warehouse
from contracts_pipeline.backends.spark.cluster import StatementFailed
from contracts_pipeline.backends.spark.errors import TIMED_OUT
from contracts_pipeline.backends.table import BackendUnavailable
from contracts_pipeline.contract.settings import Settings

SUBMIT, POLL = "POST .*/statements/$", "GET .*/statements/[^/]+$"
ONE = "SELECT 1 AS x"
MANY = "SELECT concat('private-', 'value') AS v, id FROM range(25) ORDER BY id"


def told(error):
    """All that a traceback would show."""
    text = "".join(traceback.format_exception(error.value))
    assert not any(secret in text for secret in (TOKEN, "signature-secret", "link-key-secret", "private-value"))
    return str(error.value)


def impatient(host):
    config = Config(host=host, token=TOKEN, retry_timeout_seconds=1)
    config._clock = Hurried()
    return Warehouse(Settings(workspace=lambda: WorkspaceClient(config=config)))


class Hurried:
    now = 0.0

    def time(self):
        return self.now

    def sleep(self, seconds):
        self.now += max(seconds, 0.5)


@pytest.mark.parametrize("status", [429, 503])
@pytest.mark.parametrize("request_", [SUBMIT, POLL, "GET .*/chunks/1"])
def test_a_passing_refusal_is_retried(workspace, warehouse, status, request_):
    workspace.state, workspace.rows_per_chunk = "STOPPED", 10
    workspace.fail(request_, status, times=2)
    assert warehouse.run(MANY)["id"].to_pylist() == list(range(25))
    assert workspace.faults[0].times == 0


@pytest.mark.parametrize(("status", "cause"), [(429, "limiting the rate"), (503, "stayed unavailable")])
def test_a_lasting_refusal_is_named_and_then_not_waited_for(workspace, status, cause):
    workspace.fail(SUBMIT, status, times=99)
    warehouse, sent = impatient(workspace.host), []
    for _ in range(3):
        with pytest.raises(BackendUnavailable, match=cause):
            warehouse.run(ONE)
        sent.append(len(workspace.requests))
    assert sent[0] < sent[1] == sent[2]


def test_a_workspace_that_is_not_there():
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        with pytest.raises(BackendUnavailable, match="could not be reached") as error:
            impatient(f"http://127.0.0.1:{bound.getsockname()[1]}").describe(("main", "s", "t"))
    told(error)


def test_the_start_of_a_warehouse_does_not_count_against_a_limit(workspace, warehouse):
    workspace.state, workspace.polls_to_start = "STOPPED", 5
    assert warehouse.facts().state.value == workspace.state == "STOPPED"
    assert warehouse.run(ONE, time_limit=timedelta(milliseconds=10)).to_pylist() == [{"x": 1}]
    assert warehouse.facts().state.value == "RUNNING"


def test_a_warehouse_that_never_starts(workspace):
    workspace.state, workspace.polls_to_start = "STOPPED", 10**6
    warehouse = Warehouse(Settings(statement_timeout=timedelta(milliseconds=50)))
    for _ in range(3):
        with pytest.raises(BackendUnavailable, match="still starting, or busy"):
            warehouse.run(ONE)
    assert [execution.status["state"] for execution in workspace.executions.values()] == ["CANCELED"] * 2


def test_a_statement_over_its_limit_is_cancelled(workspace, warehouse):
    workspace.hold = "SELECT"
    with pytest.raises(StatementFailed) as error:
        warehouse.run(ONE, time_limit=timedelta(milliseconds=50))
    assert error.value.error_class == TIMED_OUT
    assert [execution.status["state"] for execution in workspace.executions.values()] == ["CANCELED"]


@pytest.mark.parametrize("during", ["the first wait", "the polling"])
def test_an_interrupt_cancels(workspace, warehouse, monkeypatch, during):
    def interrupt(*_, **__):
        monkeypatch.setattr(*place, original)
        raise KeyboardInterrupt

    place = (statements.Future, "result") if during == "the first wait" else (statements.Execution, "_poll")
    original, workspace.hold = getattr(*place), "SELECT"
    monkeypatch.setattr(*place, interrupt)
    with pytest.raises(KeyboardInterrupt):
        warehouse.run(ONE)
    assert [execution.status["state"] for execution in workspace.executions.values()] == ["CANCELED"]


def test_a_terminated_process_cancels(workspace):
    workspace.hold = "SELECT"
    program = f"""
from contracts_pipeline.backends.databricks.warehouse import Warehouse
from contracts_pipeline.contract.settings import Settings
Warehouse(Settings()).run("{ONE}")
"""
    with subprocess.Popen([sys.executable, "-c", program]) as process:
        while not workspace.executions and process.poll() is None:
            time.sleep(0.02)
        process.terminate()
    assert process.returncode == -signal.SIGTERM
    assert [execution.status["state"] for execution in workspace.executions.values()] == ["CANCELED"]


def test_a_gateway_that_fails_once_does_not_cost_the_statement(workspace, warehouse):
    workspace.state = "STOPPED"
    workspace.fail(POLL, 504)
    assert warehouse.run(ONE).to_pylist() == [{"x": 1}]
    assert workspace.faults[0].times == 0


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"state": "DELETED"}, "warehouse 1234abcd5678ef90 has been deleted"),
        ({"warehouse_id": "other"}, "there is no warehouse 1234abcd5678ef90"),
        ({"may_use_warehouse": False}, "CAN USE on the warehouse 1234abcd5678ef90"),
        ({"token": "renewed"}, "the token may have expired"),
        ({"read_only": True}, "it takes MODIFY on the table main.s.t"),
        ({"unreadable": {"main.s.t"}}, "it takes SELECT on the table main.s.t"),
        ({"outcomes": [("", {"state": "CANCELED"})]}, "was cancelled on the warehouse"),
        ({"outcomes": [("", {"state": "CLOSED"})]}, "closed the statement"),
        ({"outcomes": [("", {"state": "NEW_STATE"})]}, "not one of Databricks' API"),
        ({"outcomes": [("", {"state": "FAILED", "error": {"error_code": "UNAUTHENTICATED"}})]}, "credentials expired"),
    ],
)
def test_the_cause_is_named(workspace, warehouse, changes, cause):
    vars(workspace).update(changes)
    with pytest.raises(BackendUnavailable) as error:
        warehouse.run("DELETE FROM `main`.`s`.`t`")
    assert cause in told(error)


@pytest.mark.parametrize(
    ("status", "body", "cause"),
    [
        (401, {"message": "private-value"}, "the token may have expired"),
        (403, {"message": "Source IP address: 1.2.3.4 is blocked by Databricks IP ACL"}, "from this network"),
        (500, {"message": "private-value"}, "failed on its side"),
        (502, b"\xff private-value", "failed on its side"),  # here the SDK's text has the request's headers
        (200, "<html>private-value</html>", "not one of Databricks' API"),
    ],
)
def test_no_reply_is_quoted(workspace, warehouse, status, body, cause):
    workspace.fail("", status, body, times=9)
    for ask in (lambda: warehouse.run(ONE), lambda: warehouse.tables("main", "s"), warehouse.facts):
        with pytest.raises(BackendUnavailable) as error:
            ask()
        assert cause in told(error)


def test_a_value_cannot_pass_for_a_missing_right(warehouse):
    forged = "PERMISSION_DENIED: User does not have SELECT on Table private-value"
    with pytest.raises(StatementFailed) as error:
        warehouse.run("SELECT CAST(:v AS INT)", {"v": forged})
    told(error)


def test_a_renewed_token_is_picked_up_in_the_middle_of_a_statement(workspace):
    warehouse = Warehouse(Settings(workspace=lambda: WorkspaceClient(host=workspace.host, token=workspace.token)))
    workspace.rows_per_chunk = 10
    reader = warehouse.stream(MANY)
    workspace.token = "renewed"
    assert reader.read_all()["id"].to_pylist() == list(range(25))


def test_a_service_principal_signs_in_again(workspace, monkeypatch):
    monkeypatch.delenv("DATABRICKS_TOKEN")
    for name, value in zip(
        ("CLIENT_ID", "CLIENT_SECRET", "AUTH_TYPE"), (*workspace.principal, "oauth-m2m"), strict=True
    ):
        monkeypatch.setenv(f"DATABRICKS_{name}", value)
    warehouse = Warehouse(Settings())
    for workspace.token in ("first", "second"):
        assert warehouse.run(ONE).to_pylist() == [{"x": 1}]
    workspace.token, workspace.principal = "third", ("client-id", "rotated")
    with pytest.raises(BackendUnavailable, match="refused the credentials") as error:
        warehouse.run(ONE)
    assert "client-secret" not in told(error)


def test_a_statement_that_the_warehouse_lost(workspace, warehouse):
    workspace.hold = "SELECT"
    workspace.fail(POLL, 404)
    with pytest.raises(BackendUnavailable, match="lost the statement"):
        warehouse.run(ONE)


def test_a_result_that_lacks_rows_is_refused(workspace, warehouse):
    workspace.truncate_at = 20
    for read in (warehouse.run, warehouse.stream):
        with pytest.raises(StatementFailed, match="cut the result short"):
            read(MANY)
    workspace.truncate_at, workspace.rows_per_chunk = None, 10
    workspace.fail("GET .*/chunks/1", 200, {"data_array": [["a", "10"]]})
    with pytest.raises(BackendUnavailable, match="sent 16 of 25 rows"):
        warehouse.run(MANY)
    workspace.left_out = {"total_row_count"}
    workspace.fail("GET .*/chunks/1", 200, {})
    with pytest.raises(BackendUnavailable, match="without its rows"):
        warehouse.run(MANY)


def test_each_way_of_fetching_stands_in_for_the_other(workspace, warehouse):
    whole = warehouse.run(MANY)
    workspace.inline_limit = 100
    assert warehouse.run(MANY) == whole
    workspace.links_enabled = False
    with pytest.raises(StatementFailed, match="over 25 MiB"):
        warehouse.run(MANY)
    workspace.inline_limit = 10**6
    assert warehouse.stream(MANY).read_all() == whole


def test_an_expired_link_is_asked_for_again(workspace, warehouse):
    workspace.fail("GET /storage", 403)
    assert len(warehouse.stream(MANY).read_all()) == 25
    assert len(workspace.links) == 2
    assert workspace.requests.count("GET /storage/0") == 2


def test_storage_that_cannot_be_read(workspace, warehouse, monkeypatch):
    monkeypatch.setattr(time, "sleep", lambda seconds: None)
    workspace.fail("GET /storage", 403, times=99)
    assert [len(warehouse.stream(MANY).read_all()) for _ in range(2)] == [25, 25]
    assert [execution.by_link for execution in workspace.executions.values()] == [True, False, False]
    workspace.inline_limit = 100
    with pytest.raises(BackendUnavailable) as error:
        warehouse.stream(MANY).read_all()
    assert "firewall" in told(error)


def test_debug_logs_hold_no_row_and_no_link(workspace, warehouse, caplog):
    with caplog.at_level(logging.DEBUG):
        warehouse.run(MANY)
        warehouse.stream(MANY).read_all()
        ours = caplog.text
        WorkspaceClient(host=workspace.host, token=TOKEN).statement_execution.execute_statement(
            MANY, workspace.warehouse_id
        )
    assert "private-value" not in ours and "signature-secret" not in ours
    assert "private-value" in caplog.text  # the program's own use of the SDK logs as before


def test_many_warehouses_share_one_client(workspace, monkeypatch):
    made, new_client = [], connection._new_client
    monkeypatch.setattr(connection, "_new_client", lambda given: made.append(1) or new_client(given))
    threads = [threading.Thread(target=Warehouse(Settings()).facts) for _ in range(8)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (len(made), len(workspace.requests)) == (1, 8)


def test_a_profile_signs_in(workspace, tmp_path, monkeypatch):
    (tmp_path / "profiles").write_text(f"[work]\nhost = {workspace.host}\ntoken = {TOKEN}\n")
    monkeypatch.delenv("DATABRICKS_HOST")
    monkeypatch.delenv("DATABRICKS_TOKEN")
    monkeypatch.setenv("DATABRICKS_CONFIG_FILE", str(tmp_path / "profiles"))
    monkeypatch.setenv("DATABRICKS_CONFIG_PROFILE", "work")
    assert Warehouse(Settings()).facts().state.value == "RUNNING"
    monkeypatch.setenv("DATABRICKS_CONFIG_PROFILE", "misspelt")
    with pytest.raises(BackendUnavailable, match="could not sign in"):
        Warehouse(Settings()).facts()


def test_what_is_not_set_up_is_named(workspace, monkeypatch):
    monkeypatch.delenv("DATABRICKS_WAREHOUSE_ID")
    with pytest.raises(BackendUnavailable, match=r"set engine\.warehouse_id"):
        Warehouse(Settings()).run(ONE)
    monkeypatch.setattr(connection, "find_spec", lambda name: None)
    with pytest.raises(BackendUnavailable, match=r"contracts-pipeline\[databricks\]"):
        Warehouse(Settings()).schemas("main")


def test_the_catalog_is_paged_and_wakes_nothing(workspace, warehouse):
    workspace.sql("CREATE SCHEMA main.s")
    for name in "abcde":
        workspace.sql(f"CREATE TABLE main.s.{name} (id INT)")
    workspace.sql("CREATE VIEW main.s.v AS SELECT * FROM main.s.a")
    workspace.state, workspace.unreadable = "STOPPED", {"main.s.e"}
    workspace.table_facts["main.s.b"] = {"row_filter": {"function_name": "f", "input_column_names": ["id"]}}
    assert warehouse.tables("main", "s") == list("abcdv")
    assert not warehouse.describe(("main", "s", "v")).is_delta
    assert warehouse.describe(("main", "s", "b")).is_filtered
    assert warehouse.describe(("nowhere", "s", "a")) is None
    with pytest.raises(BackendUnavailable, match=r"SELECT on the table main\.s\.e"):
        warehouse.describe(("main", "s", "e"))
    with pytest.raises(StatementFailed, match=r"no schema main\.t"):
        warehouse.tables("main", "t")
    assert (workspace.state, workspace.statements) == ("STOPPED", [])
