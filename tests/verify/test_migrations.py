"""Each case is SQL that follows CREATE, and the exit code: 0 holds, 1 breaks, 3 cannot be worked out."""

import json
import re
from xml.etree import ElementTree

import pytest
from consumer_support import commit, git
from support import REPOSITORY, write_contract

ORDERS = """source: main.shop.orders
consumers: [{team: finance, contact: f@example.com, columns: [id, cents]}, {team: care, columns: [note]}]
schema: [{name: id, type: bigint, nullable: false}, {name: cents, type: bigint}, {name: note, type: string}]
"""
CREATE = "CREATE TABLE shop.orders (id bigint NOT NULL, cents bigint, note text);"
ALTER = "ALTER TABLE shop.orders"
DROP = f"{ALTER} DROP COLUMN cents;"
SWAP = "DROP TABLE shop.orders; ALTER TABLE shop.next RENAME TO orders;"


@pytest.fixture
def verify(cli, here):
    def run(files, *options, contract=ORDERS):
        write_contract(here / "contracts", contract, "orders")
        if isinstance(files, list):
            files = {f"{number + 1}.sql": text for number, text in enumerate(files)}
        for name, text in files.items():
            (here / "db" / name).parent.mkdir(parents=True, exist_ok=True)
            (here / "db" / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        done = cli("verify", "producer", "db", "--format", "json", *options)
        assert done.out, done.err
        done.findings = json.loads(done.out)["findings"]
        done.places = [f"{each['file'][3:]}:{each['line']}" for each in done.findings if each["level"] != "warning"]
        return done

    return run


def block(body):
    return f"DO $$ DECLARE r record; s text; BEGIN {body} END $$;"


def each_table(statement):
    return block(f"FOR r IN SELECT * FROM pg_tables LOOP EXECUTE format('{statement}', r.tablename); END LOOP;")


def function(body):
    return f"CREATE OR REPLACE FUNCTION f() RETURNS trigger AS $f$ BEGIN {body} END $f$ LANGUAGE plpgsql;"


def exists(column):
    return f"EXISTS (SELECT FROM information_schema.columns WHERE table_name = 'orders' AND column_name = '{column}')"


HELPER = """CREATE FUNCTION drop_column(t text, c text) RETURNS void LANGUAGE plpgsql
AS 'BEGIN EXECUTE format(''ALTER TABLE %I DROP %I'', t, c); END';"""
POSTGRES = [
    (3, "SELECT drop_column_if_exists('shop.orders', 'cents')"),
    (3, "SELECT AddGeometryColumn('shop', 'orders', 'place', 4326, 'POINT', 2)"),
    (3, block(f"PERFORM util.run('{DROP}');")),
    (0, "SELECT drop_column('shop.other', 'cents'); SELECT audit.audit_table('shop.orders')"),
    (0, f"SELECT format('{DROP}'); INSERT INTO log SELECT lower('{DROP}'); SELECT drop_chunks('shop.orders')"),
    (0, "GRANT SELECT ON shop.orders TO a; INSERT INTO shop.orders VALUES (1, 2, 'DROP TABLE shop.orders; --');"),
    (0, f"/* {DROP} /* nested */ */ -- {DROP}\nCOMMENT ON COLUMN shop.orders.note IS 'it''s';;"),
    (0, f"{ALTER} OWNER TO a, ENABLE ROW LEVEL SECURITY, ALTER cents SET DEFAULT 0, ADD CHECK (cents > 0) NOT VALID"),
    (0, f'{ALTER} ALTER cents TYPE int4 USING cents::int4, ALTER note SET DATA TYPE character varying(9) COLLATE "C"'),
    (0, f"{ALTER} ADD cents int, DROP cents"),
    (0, f"{ALTER} ADD COLUMN IF NOT EXISTS cents text, DROP COLUMN IF EXISTS other"),
    (0, f"BEGIN; {DROP} ROLLBACK;"),
    (1, f"BEGIN; {DROP} SAVEPOINT a; ROLLBACK TO a; COMMIT; ROLLBACK;"),
    (0, f"BEGIN; SAVEPOINT a; {DROP} ROLLBACK TO SAVEPOINT a; COMMIT;"),
    (1, 'ALTER TABLE IF EXISTS ONLY SHOP."orders" DROP CENTS CASCADE'),
    (1, "SET search_path TO archive, shop; ALTER TABLE orders DROP cents"),
    (1, "ALTER TABLE orders DROP cents"),
    (1, "ALTER TABLE ${schema}.orders DROP cents"),
    (3, "ALTER TABLE shop.${table} DROP cents"),
    (0, "ALTER TABLE shop.log_${year} DROP cents"),
    (0, "CREATE TABLE archive.orders (LIKE shop.orders); ALTER TABLE archive.orders DROP cents"),
    (0, "SET search_path = archive; CREATE TABLE orders (a int); DROP TABLE orders"),
    (3, "CREATE TABLE archive.orders (LIKE shop.orders); ALTER TABLE orders DROP cents"),
    (0, 'CREATE TABLE shop."Other" (a int); CREATE TEMP TABLE orders (a int); DROP TABLE orders'),
    (1, f"{ALTER} SET SCHEMA archive"),
    (1, "ALTER SCHEMA shop RENAME TO old"),
    (1, "DROP SCHEMA shop CASCADE"),
    (1, "DROP TABLE IF EXISTS shop.other, shop.orders CASCADE"),
    (0, f"CREATE TABLE shop.next (LIKE shop.orders INCLUDING ALL); {SWAP}"),
    (0, f"CREATE TABLE shop.next (id bigserial, cents int, note uuid); {SWAP}"),
    (0, f"CREATE TABLE shop.next (id int8, cents int, note jsonb, PRIMARY KEY (id)); {SWAP}"),
    (1, f"CREATE TABLE shop.next (id bigint, cents int, note text); {SWAP}"),
    (1, f"CREATE TABLE shop.next AS SELECT * FROM shop.orders; {SWAP}"),
    (
        0,
        f"CREATE TABLE shop.next AS TABLE shop.orders WITH NO DATA; ALTER TABLE shop.next ADD PRIMARY KEY (id); {SWAP}",
    ),
    (1, f"SELECT id, note INTO shop.next FROM shop.orders; ALTER TABLE shop.next ALTER id SET NOT NULL; {SWAP}"),
    (3, SWAP),
    (0, f"{ALTER} RENAME TO base; CREATE VIEW shop.orders AS SELECT * FROM shop.base"),
    (1, f"{ALTER} RENAME TO base; CREATE VIEW shop.orders AS SELECT id, cents::text, note FROM shop.base"),
    (1, f"{ALTER} RENAME TO base; CREATE VIEW shop.orders AS SELECT * FROM base; ALTER TABLE base DROP note CASCADE"),
    (3, f"{ALTER} RENAME TO base; CREATE VIEW shop.orders AS SELECT id, f(cents) AS cents, note FROM shop.base"),
    (0, f"CREATE TYPE mood AS ENUM ('a'); {ALTER} ALTER note TYPE mood; ALTER TYPE mood ADD VALUE 'b'"),
    (1, f"CREATE TYPE mood AS ENUM ('a'); {ALTER} ALTER note TYPE mood; DROP TYPE mood CASCADE"),
    (1, f"CREATE EXTENSION citext; {ALTER} ALTER note TYPE citext; DROP EXTENSION citext CASCADE"),
    (1, f"CREATE DOMAIN amount AS numeric(9, 2); {ALTER} ALTER cents TYPE amount"),
    (3, f"{ALTER} ALTER cents TYPE made_elsewhere"),
    (1, f"{ALTER} ALTER cents TYPE bigint ARRAY"),
    (1, f"{ALTER} ADD id2 bigint; {ALTER} DROP id; {ALTER} RENAME id2 TO id"),
    (0, f"{ALTER} ALTER id DROP NOT NULL; {ALTER} ALTER id SET NOT NULL"),
    (1, "CREATE TABLE p (LIKE shop.orders); ALTER TABLE p ATTACH PARTITION shop.orders DEFAULT; DROP TABLE p"),
    (
        0,
        function("NEW.note := 'x'; RETURN NEW;") + "CREATE TRIGGER t BEFORE UPDATE ON shop.orders EXECUTE FUNCTION f()",
    ),
    (0, function(DROP)),
    (3, function(DROP) + "SELECT f();"),
    (3, "CALL made_elsewhere()"),
    (0, block(f"{ALTER} ADD CONSTRAINT c UNIQUE (id); EXCEPTION WHEN duplicate_object THEN NULL;")),
    (0, block(f"IF NOT EXISTS (SELECT 1) THEN {ALTER} ADD tip int; END IF; UPDATE shop.orders SET note = '';")),
    (0, block(f"IF EXISTS (SELECT 1) THEN {ALTER} DROP COLUMN IF EXISTS tip; END IF;")),
    (3, block(f"IF EXISTS (SELECT 1) THEN {DROP} END IF;")),
    (3, block(f"IF true THEN NULL; ELSE {ALTER} ALTER id DROP NOT NULL; END IF;")),
    (3, block("DROP TABLE shop.orders;")),
    (0, f"{ALTER} RENAME cents TO old;" + block(f"IF {exists('old')} THEN {ALTER} RENAME old TO cents; END IF;")),
    (0, DROP + block(f"IF NOT {exists('cents')} THEN {ALTER} ADD cents int; END IF;")),
    (3, DROP + block(f"IF NOT {exists('other')} THEN {ALTER} ADD cents int; END IF;")),
    (0, f"{HELPER} SELECT drop_column('other', 'cents');"),
    (3, f"{HELPER} SELECT drop_column('orders', 'cents');"),
    (3, f"{HELPER} SELECT drop_column(tablename, 'cents') FROM pg_tables;"),
    (3, block("s := 'ALTER TABLE shop.' || 'ord' || 'ers DROP cents'; EXECUTE s;")),
    (3, block("SELECT sql INTO s FROM todo; EXECUTE s;")),
    (3, block("EXECUTE r.sql;")),
    (0, block("EXECUTE 'ALTER TABLE shop.other DROP cents';")),
    (3, each_table("ALTER TABLE %I DROP COLUMN cents")),
    (3, each_table("ALTER TABLE %I ALTER COLUMN id DROP NOT NULL")),
    (3, each_table("DROP TABLE shop.%I")),
    (0, each_table("DROP TABLE archive.%I")),
    (0, each_table("ALTER TABLE %I ENABLE ROW LEVEL SECURITY")),
    (0, each_table("GRANT SELECT ON %I TO a")),
    (0, each_table("CREATE TABLE %I PARTITION OF shop.orders DEFAULT")),
    (3, "SELECT format('DROP TABLE %I', tablename) FROM pg_tables \\gexec\nSELECT 1;"),
    (3, "\\i other.sql"),
    (3, f"{ALTER} DORP COLUMN cents"),
    (3, f"{ALTER} ADD a int DROP COLUMN cents"),
    (3, f"CREATE INDEX i ON shop.other (a)\n{DROP}"),
    (3, f"{function('RETURN NEW;')[:-1]}\n{DROP}"),
    (3, "CREATE TABLE shop.other (a int b int)"),
    (0, "CREATE TABLE event (begin timestamp, key text, comment text); GRANT CREATE ON SCHEMA shop TO a"),
    (0, f'{ALTER} RENAME TO "Orders"; ALTER TABLE shop."Orders" RENAME TO orders'),
    (1, "CREATE TEMP TABLE orders (a int); DROP TABLE orders; ALTER TABLE orders DROP cents"),
    (1, f"{ALTER} SET SCHEMA public; ALTER TABLE orders SET SCHEMA shop; ALTER TABLE orders DROP cents"),
    (3, "ALTR TABLE shop.other ADD a int"),
    (3, "CREATE TABLE shop.other (a int"),
    (3, "INSERT INTO shop.other VALUES ('a);"),
    (0, f"COPY shop.orders FROM stdin;\n1\t2\tit's {DROP}\n\\.\n"),
]
MYSQL = [
    (1, f"{ALTER} MODIFY id BIGINT"),
    (0, f"{ALTER} MODIFY COLUMN `id` INT(11) UNSIGNED NOT NULL AUTO_INCREMENT FIRST, ALGORITHM=COPY, LOCK=SHARED"),
    (0, f"{ALTER} ADD PRIMARY KEY (id); {ALTER} CHANGE id id BIGINT COMMENT 'NOT NULL'"),
    (1, f"{ALTER} MODIFY cents BIGINT UNSIGNED"),
    (1, f"{ALTER} CHANGE cents amount BIGINT"),
    (0, f"{ALTER} CHANGE cents CENTS BIGINT AFTER id, ADD KEY k (cents), DROP INDEX j, ADD (a INT, b INT)"),
    (1, f"{ALTER} RENAME COLUMN cents TO note, RENAME COLUMN note TO cents"),
    (0, f"{ALTER} CHANGE cents note TEXT, CHANGE note cents INT"),
    (0, f"{ALTER} MODIFY note ENUM('a','b\\'') CHARACTER SET utf8mb4 COLLATE utf8mb4_bin DEFAULT NULL # it's"),
    (1, f"START TRANSACTION; {DROP} ROLLBACK;"),
    (1, "USE `shop`; ALTER TABLE `orders` DROP `cents`"),
    (1, f"/*!50001 {ALTER} DROP cents */;"),
    (1, "DROP DATABASE shop"),
    (0, "USE shop; CREATE TABLE n LIKE orders; RENAME TABLE orders TO o, n TO orders; DROP TABLE o"),
    (0, "USE shop; CREATE TABLE n SELECT * FROM orders; RENAME TABLE orders TO o, n TO orders"),
    (1, "USE shop; RENAME TABLE orders TO o; CREATE VIEW orders AS SELECT * FROM o; ALTER TABLE o DROP note"),
    (1, "USE shop; RENAME TABLE orders TO o; CREATE VIEW orders AS SELECT * FROM o; ALTER TABLE o MODIFY cents TEXT"),
    (3, f"SET @s = (SELECT IF(1, '{ALTER} DROP cents', 'SELECT 1')); PREPARE p FROM @s; EXECUTE p;"),
    (0, "SET @s = IF(1, 'CREATE INDEX i ON shop.orders (id)', 'SELECT 1'); PREPARE p FROM @s; EXECUTE p;"),
    (3, f"DELIMITER $$\nCREATE PROCEDURE p() BEGIN IF 1 THEN {DROP} END IF; END$$\nDELIMITER ;\nCALL p();"),
    (0, "CREATE DEFINER=`a`@`%` TRIGGER t BEFORE INSERT ON shop.orders FOR EACH ROW BEGIN SET NEW.id = 1; END;"),
]
SPARK = [
    (
        0,
        f"{ALTER} SET TBLPROPERTIES ('a' = 'b'); OPTIMIZE shop.orders; {ALTER} ADD COLUMNS (a MAP<STRING, INT>, b INT)",
    ),
    (1, "USE CATALOG main; USE SCHEMA shop; ALTER TABLE orders DROP COLUMNS (note, cents)"),
    (1, "ALTER TABLE `${catalog}`.shop.orders ALTER COLUMN cents TYPE DOUBLE"),
    (1, "ALTER TABLE IDENTIFIER(:catalog || '.shop.orders') RENAME COLUMN cents TO amount"),
    (1, f"{ALTER} CHANGE COLUMN id DROP NOT NULL"),
    (1, f"{ALTER} REPLACE COLUMNS (id BIGINT NOT NULL, note STRING)"),
    (0, f"{ALTER} REPLACE COLUMNS (id BIGINT NOT NULL, cents LONG COMMENT 'a', note STRING)"),
    (
        0,
        "CREATE OR REPLACE TABLE main.shop.orders (id LONG NOT NULL, cents INT) PARTITIONED BY (note STRING)",
    ),
    (1, "CREATE OR REPLACE TABLE shop.orders AS SELECT id, note FROM shop.orders"),
    (0, "CREATE TABLE shop.b DEEP CLONE shop.orders; CREATE OR REPLACE TABLE shop.orders SHALLOW CLONE shop.b"),
    (3, "CREATE OR REPLACE TABLE shop.orders USING delta LOCATION '/x'"),
    (3, "CREATE OR REPLACE TABLE shop.orders AS SELECT * FROM raw.events"),
    (1, "CREATE OR REPLACE TABLE orders (id BIGINT NOT NULL)"),
    (3, f"{ALTER} SET LOCATION '/x'"),
    (3, "RESTORE TABLE shop.orders TO VERSION AS OF 1"),
    (3, f"EXECUTE IMMEDIATE '{ALTER} DROP COLUMN cents'"),
    (1, f"SELECT 1\n-- COMMAND ----------\n{ALTER} DROP COLUMN cents\n-- COMMAND ----------\nSELECT 2"),
    (3, f'-- MAGIC %python\n-- MAGIC spark.sql("{DROP}")'),
]
CASES = [
    (name, *case) for name, cases in {"postgres": POSTGRES, "mysql": MYSQL, "spark": SPARK}.items() for case in cases
]


@pytest.mark.parametrize(("dialect", "code", "sql"), CASES)
def test_a_migration(verify, dialect, code, sql):
    done = verify([CREATE, sql], "--dialect", dialect)
    assert done.code == code, done.findings
    assert {place.partition(":")[0] for place in done.places} == ({"2.sql"} if code else set()), done.findings


@pytest.mark.parametrize(
    ("code", "sql"),
    [
        (0, f"{ALTER} ADD tip int, DROP legacy, ALTER other TYPE text"),
        (0, f"{ALTER} ADD cents int"),
        (0, f"{ALTER} RENAME amount TO cents"),
        (0, "CREATE INDEX ON shop.orders (id)"),
        (0, f"CREATE TABLE shop.next (LIKE shop.orders); {SWAP}"),
        (1, DROP),
        (1, "ALTER TABLE app.orders DROP cents"),
        (1, f"{ALTER} ADD cents text"),
        (1, f"{ALTER} ALTER id DROP NOT NULL"),
        (1, "DROP SCHEMA shop CASCADE"),
        (1, f"{ALTER} RENAME TO old"),
        (3, f"{DROP} {ALTER} RENAME legacy TO cents"),
        (3, "CREATE TABLE shop.orders (LIKE archive.orders)"),
        (3, block(f"EXECUTE '{DROP}';")),
        (3, each_table("DROP TABLE %I")),
    ],
)
def test_a_table_that_no_file_creates_starts_as_its_contract_says(verify, code, sql):
    done = verify([sql])
    assert done.code == code, done.findings


def test_what_a_contract_newly_promises_of_such_a_table_needs_a_migration(verify, cli, here):
    index = "CREATE INDEX ON shop.orders (id);"
    with_tip = ORDERS.replace("schema: [", "schema: [{name: tip, type: bigint}, ")
    git("init")
    assert verify([index], contract=ORDERS.replace("string", "date") + "status: draft").code == 0
    commit()
    verify([index])
    commit()
    assert verify([index]).code == 0
    (finding,) = verify([index], contract=with_tip).findings
    assert (finding["level"], finding["column"]) == ("unknown", "tip")
    commit()
    for code, sql in [
        (3, index),
        (0, f"{ALTER} ADD tip int"),
        (3, f"{ALTER} ADD IF NOT EXISTS tip text"),
        (0, CREATE.replace("note", "tip int, note")),
    ]:
        assert verify([sql], contract=with_tip).code == code, sql
    retyped = ORDERS.replace("cents, type: bigint", "cents, type: string")
    assert [verify([sql], contract=retyped).code for sql in (index, f"{ALTER} ALTER cents TYPE text")] == [3, 0]
    assert verify([f"{ALTER} RENAME note TO remark"], contract=ORDERS.replace("note", "remark")).code == 0
    git("clone", "--depth=1", here.as_uri(), "shallow")
    done = cli("verify", "producer", "shallow/db", "--contract-path", "shallow/contracts")
    assert (done.code, "fetch-depth: 0" in done.out) == (3, True)


@pytest.mark.parametrize(
    ("code", "sql"),
    [
        (0, "ADD COLUMNS (to.city STRING, lines.element.n INT)"),
        (0, "ALTER COLUMN lines.element.sku COMMENT 'a'"),
        (1, "DROP COLUMN to.zip"),
        (1, "RENAME COLUMN lines.element.sku TO code"),
        (1, "ALTER COLUMN lines.element.sku TYPE BIGINT"),
        (1, "ALTER COLUMN prices.value TYPE DOUBLE"),
        (1, "ALTER COLUMN to.zip DROP NOT NULL"),
    ],
)
@pytest.mark.parametrize("is_created", [True, False])
def test_nested_columns(verify, code, sql, is_created):
    contract = """schema:
      - {name: to, type: struct, fields: [{name: zip, type: string, nullable: false}, {name: n, type: int}]}
      - {name: lines, type: 'array<struct<sku:int>>'}
      - {name: prices, type: 'map<string,int>'}"""
    columns = "to STRUCT<zip: STRING NOT NULL, n: INT>, lines ARRAY<STRUCT<sku: INT>>, prices MAP<STRING, INT>"
    create = f"CREATE TABLE orders ({columns})" if is_created else ""
    done = verify([create, f"\nALTER TABLE orders {sql}"], "--dialect", "databricks", contract=contract)
    assert (done.code, done.places) == (code, ["2.sql:2"] * code)


ADD = f"{ALTER} ADD COLUMN cents bigint;"


@pytest.mark.parametrize(
    "files",
    [
        {"V1__a.sql": CREATE, "b/V1_1__b.sql": DROP, "a/V10__d.sql": ADD, "U10__d.sql": DROP, "V2__c.sql": ""},
        {"V1__a.sql": CREATE, "V2__scale_down.sql": DROP, "R__a.sql": ADD},
        {"1_a.up.sql": CREATE, "1_a.down.sql": DROP, "2_b.up.sql": DROP, "10_c.up.sql": ADD, "10_c.down.sql": DROP},
        {"1_a_up.sql": CREATE, "1_a_down.sql": DROP, "2_scale_down.sql": DROP, "3.sql": ADD},
        {"2026-01-09-1_a/up.sql": CREATE, "2026-01-09-1_a/down.sql": DROP},
        {"0_init/migration.sql": CREATE, "20260102_b/migration.sql": DROP, "20260103_a/migration.sql": ADD},
        {"1.sql": f"-- migrate:up\n{CREATE}\n-- migrate:down\n{DROP}"},
        {"1.sql": f"-- +goose Down\n{DROP}\n-- +goose Up\n-- +goose StatementBegin\n{CREATE}\n-- +goose StatementEnd"},
        {"1.sql": f"-- +migrate Up\r\n{CREATE}\r\n-- +migrate Down\r\n{DROP}".encode("utf-8-sig")},
        {"1.sql": f"{CREATE}\n{DROP}\n-- Down migration\n{ADD}"},
        {"schema.sql": CREATE, "migrations/1.sql": CREATE.replace(" cents bigint,", ""), "migrations/2.sql": ADD},
        {
            "sqitch.plan": "%project=a\nz 2026 a\nb [z] 2026 a\n@v1 2026 a\nb [b@v1] 2026 a",
            "deploy/z.sql": CREATE,
            "deploy/b@v1.sql": DROP,
            "deploy/b.sql": ADD,
            "revert/b.sql": DROP,
            "verify/b.sql": DROP,
        },
    ],
)
def test_files_are_applied_as_their_tool_would(verify, files):
    done = verify(files)
    assert (done.code, done.findings) == (0, [])


@pytest.mark.parametrize(
    "files",
    [
        {"alter.sql": DROP, "create.sql": CREATE},
        {"V1__a.sql": CREATE, "V2__B.java": f'execute("{DROP}")'},
        {"1.sql": CREATE, "2.sql": b"\0\1"},
        {"1.sql": CREATE.replace("shop", "a") + CREATE.replace("shop", "b")},
    ],
)
def test_what_cannot_be_told_from_the_files_is_no_pass(verify, files):
    assert verify(files).code == 3


@pytest.mark.parametrize("sql", ["ALTER TABLE `orders` MODIFY id BIGINT", f"{ALTER} DROP COLUMNS (cents)"])
def test_the_dialect_is_told_from_the_code(verify, sql):
    assert verify([CREATE, sql]).code == 1


@pytest.mark.parametrize(("declared", "code"), [("boolean", 0), ("int", 0), ("string", 1)])
def test_a_boolean_of_mysql_is_a_tinyint_too(verify, declared, code):
    contract = f"schema: [{{name: a, type: {declared}}}]"
    assert verify(["CREATE TABLE orders (a tinyint(1)) ENGINE=InnoDB"], contract=contract).code == code


@pytest.mark.parametrize("dialect", ["postgres", "mysql"])
@pytest.mark.parametrize("name", ["tag", "branch", "feature", "schedule", "view", "type", "comment"])
def test_a_column_that_is_named_as_a_keyword(verify, dialect, name):
    files = [f"CREATE TABLE orders (a int, {name} int)", f"ALTER TABLE orders DROP {name}"]
    assert verify(files, "--dialect", dialect, contract=f"schema: [{{name: {name}, type: int}}]").code == 1


@pytest.mark.parametrize(("declared", "code"), [("decimal", 0), ("number", 0), ("decimal(38,0)", 1)])
def test_a_numeric_without_a_precision(verify, declared, code):
    contract = f"schema: [{{name: a, type: '{declared}'}}]"
    assert verify(["CREATE TABLE orders (a numeric)"], contract=contract).code == code


def test_a_finding_gives_the_line_the_consumers_and_the_next_step(verify):
    (finding,) = verify([CREATE, f"-- why\n\n{ALTER}\n  ALTER id SET DEFAULT 1,\n  DROP cents;", "SELECT 1"]).findings
    assert (finding["file"], finding["line"], finding["column"]) == ("db/2.sql", 5, "cents")
    assert finding["affected"] == [{"team": "finance", "contact": "f@example.com"}]
    assert "contracts change request" in finding["advice"]


@pytest.mark.parametrize(("policy", "levels"), [("allow", []), ("warn", ["warning"]), ("fail", ["break"])])
def test_a_new_column(verify, policy, levels):
    done = verify([CREATE, f"{ALTER} ADD tip int"], contract=f"{ORDERS}extra_columns: {policy}")
    assert [finding["level"] for finding in done.findings] == levels


def test_not_null_that_was_never_there_is_a_warning(verify):
    done = verify([CREATE.replace(" NOT NULL", "")])
    assert (done.code, [finding["level"] for finding in done.findings]) == (0, ["warning"])


def test_a_name_that_fits_two_contracts_is_no_pass(verify, here):
    write_contract(here / "contracts", ORDERS.replace("shop", "archive"), "old_orders")
    assert verify([CREATE.replace("shop.", "")]).code == 3
    assert verify([CREATE]).code == 0


def test_code_that_matches_nothing_is_a_usage_error(verify, cli):
    assert verify(["CREATE TABLE other (a int)"]).code == 2
    assert [cli("verify", "producer", *wrong).code for wrong in (["none"], ["db", "--dialect", "postgress"])] == [2, 2]


def test_every_format_points_at_the_line_and_quotes_no_data(verify, cli, here):
    verify([CREATE, f"{DROP}\nINSRT INTO shop.orders VALUES ('secret');"])
    out = {name: cli("verify", "producer", "db", "--format", name) for name in ("text", "markdown", "github", "junit")}
    assert all(done.code == 1 and "secret" not in done.out + done.err for done in out.values())
    assert "db/2.sql:1: BREAK shop.orders.cents is dropped" in out["text"].out
    assert "| UNKNOWN | db/2.sql:2 |" in out["markdown"].out
    assert out["github"].out.startswith("::error file=db/2.sql,line=1,")
    root = ElementTree.fromstring(out["junit"].out)
    assert (root.get("failures"), root.get("errors")) == ("1", "1")
    assert cli("verify", "producer", "db", "--output", "db/1.sql").code == 2
    assert sorted(path.name for path in here.iterdir()) == ["contracts", "db"]


def test_the_guide(cli, here):
    guide = (REPOSITORY / "docs/guides/check-code.md").read_text()
    for text, name in re.findall(r"```(?:yaml|sql)\n((?:#|--) (\S+)\n.*?)```", guide, re.DOTALL):
        (here / name).parent.mkdir(parents=True, exist_ok=True)
        (here / name).write_text(text)
    for command, shown in re.findall(r"```console\n\$ contracts (.*?)\n(.*?)```", guide, re.DOTALL):
        assert shown in cli(*command.split()).out
    assert (here / "db").exists()


@pytest.mark.parametrize(("encoding", "line"), [("latin-1", 2), ("utf-16", 1)])
def test_a_file_that_is_not_utf_8_is_named_with_its_line(verify, encoding, line):
    done = verify([CREATE, f"SELECT 1;\n-- café\n{DROP}".encode(encoding)])
    assert (done.code, done.places) == (3, [f"2.sql:{line}"])
    assert "save it as UTF-8" in done.findings[0]["message"]
