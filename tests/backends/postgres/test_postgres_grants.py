"""The access check on real grants. What it says of a role is held against what the server lets that role do."""

import json
from contextlib import suppress
from types import SimpleNamespace

import pytest
from support import write_contract

import contracts_pipeline as cp

psycopg = pytest.importorskip("psycopg")

BODY = """
source: shop.crm.people
schema:
  - {{name: id, type: int}}
  - {{name: Email, type: string, classification: secret}}
access:
  secret: {{readers: [{support}], writers: [{etl}]}}
"""
READ, WRITE, BOTH = "read email", "write the table", "read email and write the table"
USAGE = "GRANT USAGE ON SCHEMA crm TO {ann};"


@pytest.fixture
def shop(postgres, here, monkeypatch):
    roles = {name: postgres.role() for name in ("support", "etl", "monitor", "ann", "group")}
    setup = """
        CREATE SCHEMA crm; CREATE TABLE crm.people (id int, email text) PARTITION BY LIST (id);
        CREATE TABLE crm.part PARTITION OF crm.people DEFAULT; INSERT INTO crm.people VALUES (1, 'a');
        GRANT USAGE ON SCHEMA crm TO {support}, {etl}, {monitor}, {group};
        GRANT SELECT ON crm.people TO {support}, {monitor}; GRANT ALL ON crm.people TO {etl}"""
    postgres.execute(setup.format(**roles))
    monkeypatch.setenv("SHOP_URL", postgres.url_of(roles["monitor"]))
    (here / "contracts.toml").write_text('[connections.shop]\ntype = "postgres"\nurl_env = "SHOP_URL"\n')

    def access(body=BODY):
        report = cp.validate(write_contract(here / "contracts", body.format(**roles)))
        return next(result for result in report.results if result.id == "access")

    return SimpleNamespace(**roles, access=access, run=lambda sql: postgres.execute(sql.format(**roles)))


def what_the_server_allows(url, roles):
    def works(*statements):
        for statement in (each.format(table) for each in statements for table in ("crm.people", "crm.part")):
            for role in roles:
                with suppress(psycopg.errors.InsufficientPrivilege), connection.transaction(force_rollback=True):
                    connection.execute(f"SET LOCAL ROLE {role}; {statement}")
                    return True
        return False

    with psycopg.connect(url, autocommit=True) as connection:
        writes = works("INSERT INTO {} (id) VALUES (2)", "UPDATE {} SET id = 3", "DELETE FROM {}", "TRUNCATE {}")
        return " and ".join([READ] * works("SELECT email FROM {}") + [WRITE] * writes)


@pytest.mark.parametrize(
    ("grants", "excess"),
    [
        (USAGE, ""),
        (USAGE + "GRANT SELECT ON crm.people TO {ann}", READ),
        ("GRANT ALL ON crm.people TO {ann}", ""),
        (USAGE + "GRANT SELECT (id), REFERENCES ON crm.people TO {ann}", ""),
        (USAGE + "GRANT SELECT (email) ON crm.people TO {ann}", READ),
        (USAGE + "GRANT UPDATE (id) ON crm.people TO {ann}", WRITE),
        (USAGE + "GRANT TRUNCATE ON crm.people TO {ann}", WRITE),
        (USAGE + "GRANT SELECT ON crm.part TO {ann}", READ),
        (USAGE + "ALTER TABLE crm.people OWNER TO {ann}", BOTH),
        ("GRANT SELECT ON crm.people TO {group}; GRANT {group} TO {ann}", READ),
        ("GRANT DELETE ON crm.people TO {group}; ALTER ROLE {ann} NOINHERIT; GRANT {group} TO {ann}", WRITE),
        ("GRANT {monitor} TO {group}; GRANT {group} TO {ann}", READ),
        ("ALTER ROLE {group} SUPERUSER; GRANT {group} TO {ann}", BOTH),
        ("GRANT pg_read_all_data TO {ann}", READ),
        ("GRANT pg_write_all_data TO {ann}", WRITE),
        (USAGE + "GRANT SELECT ON crm.people TO PUBLIC", READ),
    ],
)
def test_it_agrees_with_the_server_on_an_unlisted_role(postgres, shop, grants, excess):
    shop.run(grants)
    assert what_the_server_allows(postgres.url_of(shop.ann), [shop.ann, shop.group]) == excess
    found = shop.access()
    assert (found.outcome, found.severity) == ("failed" if excess else "passed", "medium")
    assert not excess or (shop.ann in found.message and found.message.endswith(f" can {excess}"))


VIEW = "CREATE VIEW api.v AS "
PEOPLE = "SELECT * FROM crm.people;"
INNER = f"CREATE VIEW crm.inner AS {PEOPLE}"
INVOKER = "CREATE VIEW api.v WITH (security_invoker = on) AS "
INNER_INVOKER = f"CREATE VIEW crm.inner WITH (security_invoker) AS {PEOPLE}"
SELECT, ALL = "; GRANT SELECT ON api.v TO {ann}", "; GRANT ALL ON api.v TO {ann}"
OF_X = "; GRANT SELECT (x) ON api.v TO {ann}"
VIEWS = [
    (VIEW + PEOPLE, ""),
    (VIEW + PEOPLE + SELECT, READ),
    (VIEW + PEOPLE + ALL, BOTH),
    (VIEW + PEOPLE + ALL + "; REVOKE USAGE ON SCHEMA api FROM {ann}", ""),
    (VIEW + PEOPLE + ALL + "; ALTER VIEW api.v OWNER TO {group}", ""),
    (VIEW + PEOPLE + ALL + "; ALTER VIEW api.v OWNER TO {support}", READ),
    (VIEW + "SELECT id FROM crm.people WHERE email <> ''" + ALL, WRITE),
    (VIEW + "SELECT count(*) FROM crm.part GROUP BY email" + ALL, ""),
    (VIEW + "SELECT id AS x, email FROM crm.people" + OF_X, ""),
    (VIEW + "SELECT id, lower(email) AS x FROM crm.part" + OF_X, READ),
    (VIEW + "SELECT id, to_jsonb(p) AS x FROM crm.people p" + OF_X, READ),
    (VIEW + "SELECT p::text AS x FROM (SELECT email AS e FROM crm.people) p" + OF_X, READ),
    (VIEW + "SELECT b AS x FROM crm.people p (a, b)" + OF_X, READ),
    (VIEW + "SELECT 'b' AS x UNION SELECT 'c' UNION (SELECT email FROM crm.people LIMIT 1)" + OF_X, READ),
    (VIEW + "SELECT x FROM crm.people, unnest(ARRAY[email]) x" + OF_X, READ),
    (VIEW + "WITH a (n, m) AS (TABLE crm.people) SELECT (SELECT max(m) FROM a) AS x" + OF_X, READ),
    (VIEW + "WITH a AS (TABLE crm.people) SELECT id FROM a" + SELECT, ""),
    (VIEW + "SELECT v AS x FROM crm.people, LATERAL (VALUES ('b'), (email)) l (v)" + OF_X, READ),
    (
        VIEW + "SELECT v AS x FROM crm.people, xmltable('/' PASSING xmlforest(email) COLUMNS v text PATH '.')" + OF_X,
        READ,
    ),
    (VIEW + "VALUES ((SELECT max(email) FROM crm.people))" + SELECT, READ),
    ("CREATE TABLE crm.t (id int);" + VIEW + "SELECT id FROM crm.t WHERE id IN (SELECT id FROM crm.people)" + ALL, ""),
    (INNER + VIEW + "SELECT * FROM crm.inner" + ALL, BOTH),
    (INNER + VIEW + "SELECT id FROM crm.inner" + SELECT, ""),
    ("CREATE MATERIALIZED VIEW api.v AS " + PEOPLE + ALL, READ),
    (INVOKER + PEOPLE + ALL, ""),
    (INVOKER + PEOPLE + ALL + "; GRANT SELECT ON crm.people TO {ann}", READ),
    (INNER_INVOKER + VIEW + "SELECT * FROM crm.inner" + SELECT, ""),
    (INNER_INVOKER + "CREATE MATERIALIZED VIEW api.v AS SELECT * FROM crm.inner" + SELECT, READ),
]


def what_the_view_allows(url, role):
    def gives(statement):
        with suppress(psycopg.Error), connection.transaction(force_rollback=True):
            connection.execute(f"SET LOCAL ROLE {role}")
            result = connection.execute(statement)
            return str(result.fetchall()) if result.description else "deleted" * result.rowcount
        return ""

    with psycopg.connect(url, autocommit=True) as connection:
        reads = any("a@b" in gives(f"SELECT {what} FROM api.v") for what in ("*", "x"))
        return " and ".join([READ] * reads + [WRITE] * bool(gives("DELETE FROM api.v")))


def test_it_agrees_with_the_server_on_what_a_view_passes_on(postgres, shop):
    shop.run("UPDATE crm.people SET email = 'a@b'")
    for views, excess in VIEWS:
        shop.run("CREATE SCHEMA api; GRANT USAGE ON SCHEMA api TO {ann};" + views)
        assert what_the_view_allows(postgres.url_of(shop.ann), shop.ann) == excess, views
        found = shop.access()
        assert found.outcome == ("failed" if excess else "passed"), views
        assert not excess or found.message.endswith(f"{shop.ann} (through api.v) can {excess}"), views
        shop.run("DROP SCHEMA api CASCADE; DROP VIEW IF EXISTS crm.inner; REVOKE ALL ON crm.people FROM {ann}")


def test_views_that_read_each_other_are_no_error(shop):
    shop.run(INNER + "CREATE VIEW crm.outer AS TABLE crm.inner; GRANT SELECT ON crm.outer TO {group}")
    shop.run("CREATE OR REPLACE VIEW crm.inner AS TABLE crm.people UNION TABLE crm.outer")
    assert shop.access().outcome == "failed"


def test_a_listed_role_covers_its_members_for_what_it_is_listed_for(shop):
    shop.run("GRANT {support} TO {group}; GRANT {group} TO {ann}")
    assert shop.access().outcome == "passed"
    shop.run("GRANT INSERT ON crm.people TO {ann}, {monitor}")
    assert (shop.access().value, READ in shop.access().message) == (2, False)


def test_public_is_named_alone_and_can_be_listed(shop):
    shop.run("GRANT USAGE ON SCHEMA crm TO PUBLIC; GRANT SELECT (email) ON crm.people TO PUBLIC")
    assert shop.access().message == "not listed under access: PUBLIC can read email"
    assert shop.access(BODY.replace("{support}", "PUBLIC")).outcome == "passed"


def test_a_view_without_sensitive_columns_is_written_only_if_it_is_updatable(shop):
    body = BODY.replace("people", "shown").replace(", classification: secret", "")
    shop.run("CREATE VIEW crm.shown AS SELECT DISTINCT * FROM crm.people; GRANT SELECT ON crm.shown TO {monitor}")
    shop.run("GRANT ALL ON crm.shown TO {group}")
    assert shop.access(body).outcome == "passed"
    shop.run("CREATE OR REPLACE VIEW crm.shown AS SELECT * FROM crm.people")
    assert shop.access(body).message.endswith(f"{shop.group} can {WRITE}")


def test_catalogs_that_cannot_be_read_are_an_error(shop):
    shop.run("REVOKE SELECT ON pg_auth_members FROM PUBLIC")
    assert shop.access().outcome == "error"


def test_the_monitor_sees_a_grant_on_an_unchanged_table_and_its_revocation(shop, cli):
    def monitored():
        (report,) = json.loads(cli("monitor", "--format", "json").out)
        outcome = next(result["outcome"] for result in report["results"] if result["id"] == "access")
        return outcome, "sample" in cli("incident", "list").out

    shop.access()
    assert monitored() == ("passed", False)
    shop.run("GRANT SELECT ON crm.people TO {group}")
    assert monitored() == ("failed", True)
    shop.run("REVOKE SELECT ON crm.people FROM {group}")
    assert monitored() == ("passed", False)


def test_openlineage_names_the_server_and_the_database_and_no_secret(shop, cli, postgres, monkeypatch):
    shop.access()
    done = cli("publish", "--to", "openlineage", "--dry-run")
    dataset = json.loads(done.out)["dataset"]
    assert (dataset["namespace"], dataset["name"]) == ("postgres://localhost:5432", f"{postgres.name}.crm.people")
    assert "hunter2" not in done.out + done.err
    monkeypatch.setenv("SHOP_URL", "postgresql://reader:my@hunter2@localhost/shop")
    done = cli("publish", "--to", "openlineage", "--dry-run")
    assert (done.code, "hunter2" in done.out + done.err) == (3, False)
