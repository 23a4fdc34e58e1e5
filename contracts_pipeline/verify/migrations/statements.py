"""Decides what a statement is, and applies it."""

import re

from contracts_pipeline.interop.produced import Cause, Place
from contracts_pipeline.interop.sql.statements import Statement
from contracts_pipeline.verify.migrations import altering, creating, objects, sessions
from contracts_pipeline.verify.migrations.database import Database
from contracts_pipeline.verify.migrations.procedures import Procedures
from contracts_pipeline.verify.migrations.tokens import HOLE, Cursor, NotUnderstoodError

_ON_ROWS = ("SELECT", "WITH", "INSERT", "UPDATE", "DELETE", "MERGE", "REPLACE", "VALUES", "TABLE", "(", "FROM", "COPY")
_HARMLESS = (
    *("GRANT", "REVOKE", "DENY", "TRUNCATE", "ANALYZE", "ANALYSE", "VACUUM", "REINDEX", "CLUSTER", "REFRESH", "LOCK"),
    *("UNLOCK", "OPTIMIZE", "REPAIR", "MSCK", "FSCK", "REORG", "CACHE", "UNCACHE", "CLEAR", "SHOW", "DESCRIBE", "DESC"),
    *("FLUSH", "LOAD", "NOTIFY", "LISTEN", "UNLISTEN", "DEALLOCATE", "DISCARD", "CHECKPOINT", "CHECK", "CHECKSUM"),
    *("SECURITY LABEL", "REASSIGN", "DECLARE", "FETCH", "CLOSE", "RENAME USER", "GENERATE", "CONVERT TO DELTA"),
    *("EXPLAIN", "ADD JAR", "ADD FILE", "SYNC", "RELEASE", "PRAGMA", "CHANGE MASTER", "CHANGE REPLICATION", "INSTALL"),
    "UNSET",
)
_MODIFIERS = (
    *("OR", "REPLACE", "REFRESH", "ALTER", "TEMP", "TEMPORARY", "GLOBAL", "LOCAL", "UNLOGGED", "EXTERNAL", "FOREIGN"),
    *("MATERIALIZED", "RECURSIVE", "STREAMING", "LIVE", "PRIVATE", "UNIQUE", "FULLTEXT", "SPATIAL", "BLOOMFILTER"),
    *("CONSTRAINT", "DEFAULT", "TRUSTED", "PROCEDURAL", "IGNORE", "ONLINE", "PUBLIC"),
)
_OTHER_OBJECTS = (
    *("SEQUENCE", "ROLE", "USER", "GROUP", "POLICY", "RULE", "STATISTICS", "PUBLICATION", "SUBSCRIPTION", "SERVER"),
    *("TABLESPACE", "AGGREGATE", "OPERATOR", "CAST", "COLLATION", "CONVERSION", "LANGUAGE", "TEXT SEARCH", "SYSTEM"),
    *("PRIVILEGES", "DATA WRAPPER", "ACCESS METHOD", "TRANSFORM", "LARGE OBJECT", "VOLUME", "SHARE", "RECIPIENT"),
    *("CONNECTION", "LOCATION", "CREDENTIAL", "STORAGE", "PROVIDER", "WIDGET", "VARIABLE", "PREPARE", "MACRO"),
)
_OBJECTS = (
    *("TABLES", "TABLE", "VIEW", "TYPE", "DOMAIN", "SCHEMA", "DATABASE", "NAMESPACE", "CATALOG", "INDEX", "EXTENSION"),
    *("FUNCTION", "PROCEDURE", "ROUTINE", "TRIGGER", "EVENT", "OWNED", *_OTHER_OBJECTS),
)
# Procedures that come with a database or an extension, and look after data only.
_BUILT_IN = re.compile(
    r"(\w+\.)*((system|partman|sys|mysql)\.(?!roll|set_cur|cherry)\w+|\w*(aggregate|chunk|maintenance)\w*)"
)
_HARMLESS_IN_PSQL = re.compile(
    r"\\(set|unset|echo|qecho|warn|timing|pset|encoding|copy|(un)?restrict|[xato]|d\w*\+?)(\s|$)"
)


class Runner:
    """Applies statements to a database."""

    def __init__(self, db: Database) -> None:
        self.db = db
        self._procedures = Procedures(db, self.apply)

    def run(self, statement: Statement) -> None:
        if not statement.text.startswith("\\"):
            self.apply(Cursor.of(statement))
        elif re.match(r"\\c(onnect)?\b", statement.text):
            self.db.session.search_path = ()
        elif not _HARMLESS_IN_PSQL.match(statement.text):
            self.db.unreadable.append(Cause(statement.place, "this command of psql decides which statements run"))

    def apply(self, cursor: Cursor) -> None:
        """Applies one statement. What cannot be read leaves a doubt, on its table if it has one."""
        db, place = self.db, cursor.place
        if not cursor:
            return
        try:
            if not cursor.is_balanced:
                raise NotUnderstoodError
            self._apply(cursor.rest(), place)
        except NotUnderstoodError:
            db.unreadable.append(Cause(place, f"this does not parse as {db.dialect} SQL"))

    def _apply(self, cursor: Cursor, place: Place) -> None:
        db, procedures = self.db, self._procedures
        if cursor.has("\\ GEXEC"):
            cursor.until("SELECT")
            cursor.expect("SELECT")
            for item in cursor.until("FROM", "WHERE", "\\").items():
                procedures.dynamic(procedures.texts(item.until("AS")), place)
            return
        if cursor.sees("BEGIN") and db.dialect != "postgres" and cursor.has("END"):
            procedures.block(cursor, place)
            return
        if verb := cursor.take("CREATE", "ALTER", "DROP"):
            self._on_object(verb, cursor, place)
            return
        if _has_inner_ddl(cursor):
            raise NotUnderstoodError
        if sessions.apply(db, cursor):
            return
        if cursor.take("SET VARIABLE", "SET VAR", "SET", "RESET"):
            procedures.calls(cursor)
            for item in cursor.items():
                procedures.assign(item)
        elif cursor.take("REPLACE TABLE"):
            creating.create(db, cursor, "table", frozenset({"REPLACE"}))
        elif cursor.take("RENAME TABLE", "RENAME TABLES"):
            objects.rename_tables(db, cursor)
        elif cursor.take("COMMENT ON"):
            objects.comment_on(db, cursor)
        elif db.dialect == "postgres" and cursor.take("DO"):
            procedures.block(cursor, place)
        elif cursor.take("PREPARE"):
            name = f"@prepared {cursor.next().key}"
            db.session.variables[name] = procedures.texts(cursor.rest()) if cursor.take("FROM") else []
        elif cursor.take("EXECUTE IMMEDIATE", "EXECUTE"):
            prepared = db.session.variables.get(f"@prepared {cursor.key}")
            procedures.dynamic(procedures.texts(cursor.until("INTO", "USING")) if prepared is None else prepared, place)
        elif cursor.take("CALL"):
            name = ".".join(cursor.name()).lower()
            if (own := name.rpartition(".")[2]) in db.routines:
                procedures.call(own, cursor, place)
            elif not _BUILT_IN.fullmatch(name):
                db.doubt_all(Cause(place, f"may be changed by the procedure {name}, which no file defines"))
        elif found := cursor.take("RESTORE TABLE", "RESTORE", "UNDROP TABLE", "MERGE WITH SCHEMA EVOLUTION INTO"):
            cause = Cause(place, f"may get other columns from {found.removesuffix(' INTO')}")
            db.put(db.existing(cursor.name(), place).doubted(cause))
        elif cursor.take("IMPORT FOREIGN SCHEMA"):
            db.doubt_mentioned(cursor.text, Cause(place, "takes its columns from another server"))
        elif cursor.sees(*_ON_ROWS, "DO"):
            self._on_rows(cursor, place)
        elif not cursor.sees(*_HARMLESS):
            raise NotUnderstoodError

    def _on_rows(self, cursor: Cursor, place: Place) -> None:
        db = self.db
        self._procedures.calls(cursor)
        if cursor.take("SELECT SET_CONFIG (", "SELECT PG_CATALOG . SET_CONFIG ("):
            setting, _, value = cursor.next().value, cursor.expect(","), cursor.next()
            if setting == "search_path":
                path = value.value if value.kind == "string" else HOLE
                sessions.set_search_path(db, Cursor.of(Statement(place, path.replace("$", ""), db.dialect)))
        elif cursor.sees("UPDATE PG_ATTRIBUTE", "UPDATE PG_CATALOG . PG_ATTRIBUTE"):
            db.doubt_all(Cause(place, "may be changed by an update of the system catalog"))
        elif cursor.take("COPY INTO") and re.search(r"(?i)mergeSchema'?\s*=\s*'?true", cursor.text):
            db.put(db.existing(cursor.name(), place).doubted(Cause(place, "may get other columns from COPY INTO")))
        elif cursor.has("SELECT", "INSERT", "MERGE") == "SELECT" and cursor.has("INTO"):
            if db.dialect == "postgres":
                creating.select_into(db, cursor)
            else:
                self._procedures.select(cursor)

    def _on_object(self, verb: str, cursor: Cursor, place: Place) -> None:
        db, modifiers = self.db, {verb}
        while not (kind := cursor.take(*_OBJECTS)):
            if cursor.take("DEFINER =", "ALGORITHM =", "SQL SECURITY"):
                cursor.next()
                cursor.until(*_OBJECTS, "DEFINER", "SQL SECURITY")
            else:
                modifiers.add(cursor.expect(*_MODIFIERS))
        kind = {"TABLES": "TABLE", "NAMESPACE": "SCHEMA"}.get(kind, kind)
        # Elsewhere than in Postgres, a routine's statements stand outside any quotes.
        holds_ddl = kind in ("FUNCTION", "PROCEDURE", "TRIGGER", "EVENT") and db.dialect != "postgres"
        if not holds_ddl and kind not in ("SCHEMA", "EXTENSION", "PUBLICATION") and _has_inner_ddl(cursor):
            raise NotUnderstoodError
        if verb == "CREATE" and kind in ("FUNCTION", "PROCEDURE"):
            self._procedures.define(cursor)
        elif verb == "CREATE" and kind in ("TRIGGER", "EVENT"):
            self._procedures.calls(cursor.rest())
            if kind == "EVENT" and cursor.has("DO"):
                cursor.until("DO")
                self._procedures.block(cursor.rest(), place)
        elif verb == "CREATE" and kind == "SCHEMA" and _has_inner_ddl(cursor):
            db.doubt_mentioned(cursor.text, Cause(place, "may be changed inside CREATE SCHEMA"))
        elif verb == "CREATE":
            self._create(kind, cursor, frozenset(modifiers))
        elif verb == "ALTER":
            self._alter(kind, cursor, frozenset(modifiers))
        elif kind == "OWNED":
            db.doubt_all(Cause(place, "may be dropped with everything that a role owns"))
        elif kind == "INDEX":
            objects.drop_index(db, cursor)
        elif kind not in (*_OTHER_OBJECTS, "TRIGGER", "EVENT"):
            objects.drop(db, cursor, kind, frozenset(modifiers))

    def _create(self, kind: str, cursor: Cursor, modifiers: frozenset[str]) -> None:
        if kind in ("TABLE", "VIEW"):
            creating.create(self.db, cursor, "view" if kind == "VIEW" else "table", modifiers)
        elif kind in ("TYPE", "DOMAIN"):
            creating.create_type(self.db, cursor, is_domain=kind == "DOMAIN")
        elif kind == "INDEX":
            creating.create_index(self.db, cursor, is_unique="UNIQUE" in modifiers)

    def _alter(self, kind: str, cursor: Cursor, modifiers: frozenset[str]) -> None:
        if kind == "VIEW" and cursor.has("AS"):
            creating.create(self.db, cursor, "view", modifiers)
        elif kind in ("TABLE", "VIEW") and not cursor.sees("ALL IN TABLESPACE"):
            altering.alter_table(self.db, cursor)
        elif kind in ("TYPE", "DOMAIN"):
            objects.alter_type(self.db, cursor)
        elif kind == "SCHEMA":
            objects.alter_schema(self.db, cursor)


def _has_inner_ddl(cursor: Cursor) -> bool:
    """Returns whether DDL starts in the middle of a statement, as it does when a semicolon is missing."""
    keys = [token.key for token in cursor.ahead]
    return cursor.key != "SHOW" and any(
        verb in ("ALTER", "DROP", "RENAME", "CREATE")
        and kind in ("TABLE", "VIEW", "SCHEMA")
        and after not in ("ON", ",", "TO", "FROM", "TYPE", "CASCADE")
        for verb, kind, after in zip(keys[1:], keys[2:], keys[3:], strict=False)
    )
