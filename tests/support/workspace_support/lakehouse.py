"""SQL on Sail, over the Delta tables at <root>/<catalog>/<schema>/<table>. What Sail lacks comes from their logs."""

import json
import re
import shutil
import threading
import uuid
from datetime import UTC, datetime
from functools import cached_property

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable, Schema
from spark_support import CATALOGS, sail_session

from contracts_pipeline.backends.readers.delta.table import DeltaSource
from contracts_pipeline.backends.table import FILE_NUMBER

_PART = r"(?:`(?:[^`]|``)+`|(?<!\w)\w+)"
_NAME = rf"{_PART}(?:\.{_PART})+"
_QUOTED = r"'(?:[^'\\]|\\.)*'|\"(?:[^\"\\]|\\.)*\"|`[^`]*`"
_TEXT_MAP = pa.map_(pa.string(), pa.string())
_HISTORY = pa.schema(
    {"version": pa.int64(), "timestamp": pa.timestamp("us", "UTC"), "userId": pa.string(), "userName": pa.string()}
    | {"operation": pa.string(), "operationParameters": _TEXT_MAP, "readVersion": pa.int64()}
    | {"isBlindAppend": pa.bool_(), "operationMetrics": _TEXT_MAP, "userMetadata": pa.string()}
)
_CLASSES = {
    r"Table or view not found": "TABLE_OR_VIEW_NOT_FOUND",
    r"Table already exists": "TABLE_OR_VIEW_ALREADY_EXISTS",
    r"Database already exists": "SCHEMA_ALREADY_EXISTS",
    r"Database not found": "SCHEMA_NOT_FOUND",
    r"Catalog not found": "NO_SUCH_CATALOG_EXCEPTION",
    r"cannot resolve attribute": "UNRESOLVED_COLUMN.WITH_SUGGESTION",
    r"Cannot cast string|Error parsing": "CAST_INVALID_INPUT",
    r"divide by zero": "DIVIDE_BY_ZERO",
    r"overflow": "ARITHMETIC_OVERFLOW",
    r"unknown function": "UNRESOLVED_ROUTINE",
    r"invalid argument: found": "PARSE_SYNTAX_ERROR",
    r"Object at location .* not found": "FAILED_READ_FILE.FILE_NOT_EXIST",
    r"concurrent|conflict": "DELTA_CONCURRENT_APPEND",
}


class SqlError(Exception):
    pass


def actions_of(folder):
    """Each version with its actions, newest first."""
    for commit in sorted((folder / "_delta_log").glob("?" * 20 + ".json"), reverse=True):
        yield int(commit.stem), [json.loads(line) for line in commit.read_text().splitlines() if line.strip()]


def _parts(name):
    return tuple(part.strip("`").replace("``", "`").lower() for part in re.findall(_PART, name))


def _sql(*name):
    return ".".join(f"`{part.replace('`', '``')}`" for part in name)


def _folded(found):
    """Unity Catalog takes a name in any letter case, and Sail does not."""
    return found[0].lower() if _parts(found[0])[0] in CATALOGS else found[0]


def _bound(statement, parameters):
    """Sail takes no parameters in a command, so each marker becomes a literal that no text can break out of."""

    def value(found):
        if not found[1]:
            return found[0]
        if found[1] not in parameters:
            raise SqlError(f"[UNBOUND_SQL_PARAMETER] Found the unbound parameter: {found[1]}.")
        given = parameters[found[1]]
        return "CAST(NULL AS STRING)" if given is None else f"CAST(X'{given.encode().hex()}' AS STRING)"

    return re.sub(rf"{_QUOTED}|(?<![\w:`]):([A-Za-z_]\w*)", value, statement)


class Lakehouse:
    def __init__(self, root):
        self.root = root
        self.views = set()
        self.has_file_metadata = True
        self._registered = {}
        self._lock = threading.RLock()

    @cached_property
    def _session(self):
        return sail_session()

    @property
    def url(self):
        """For a Spark client, which then sees the tables that statements have named so far."""
        return self._session.url

    def names(self):
        logs = self.root.glob("*/*/*/_delta_log")
        return {log.parent.relative_to(self.root).parts for log in logs if any(log.glob("*.json"))} | self.views

    def fields_of_view(self, name):
        return self._session.sql(f"SELECT * FROM {_sql(*name)}").schema.jsonValue()["fields"]

    def run(self, statement, parameters=None):
        """One statement at a time, which is one of the orders that a warehouse's transactions allow."""
        with self._lock:
            try:
                self._register(statement)
                return self._run(re.sub(_NAME, _folded, _bound(statement, parameters or {})).strip())
            except SqlError:
                raise
            except Exception as error:
                known = (name for text, name in _CLASSES.items() if re.search(text, str(error), re.IGNORECASE))
                raise SqlError(f"[{next(known, 'INTERNAL_ERROR')}] {error}") from None

    def _sail(self, statement):
        return self._session.sql(statement).toArrow()

    def _register(self, statement):
        """Sail's catalog follows the folders: it keeps a table's columns, which another writer may have changed."""
        for name in {_parts(found) for found in re.findall(_NAME, statement)}:
            folder = self.root.joinpath(*name)
            if name[0] not in CATALOGS or len(name) > 3 or not self.root.joinpath(*name[:2]).is_dir():
                continue
            if name[:2] not in self._registered:
                self._registered[name[:2]] = self._sail(f"CREATE SCHEMA IF NOT EXISTS {_sql(*name[:2])}")
            metadata = next((a["metaData"] for _, all_ in actions_of(folder) for a in all_ if "metaData" in a), None)
            if len(name) == 3 and self._registered.get(name) != metadata:
                self._sail(f"DROP TABLE IF EXISTS {_sql(*name)}")
                if metadata:
                    self._sail(f"CREATE TABLE {_sql(*name)} USING delta LOCATION '{folder}'")
                self._registered[name] = metadata

    def _run(self, statement):
        pattern = rf"(CREATE(?: OR REPLACE)?|DROP) (SCHEMA|TABLE|VIEW) (IF (?:NOT )?EXISTS )?({_NAME})(.*)"
        if found := re.fullmatch(pattern, statement, re.IGNORECASE | re.DOTALL):
            self._define(statement, found[1].upper(), found[2].upper(), _parts(found[4]), found.start(5))
            return pa.table({})
        if found := re.match(rf"(DESCRIBE DETAIL|OPTIMIZE|VACUUM) ({_NAME})", statement, re.IGNORECASE):
            return self._from_log(found[1].upper(), self._delta_folder(found[2]))
        if found := re.fullmatch(rf"ALTER TABLE ({_NAME}) ADD COLUMNS (\(.*\))", statement, re.IGNORECASE | re.DOTALL):
            self._add_columns(self._delta_folder(found[1]), found[2])
            return pa.table({})
        if found := re.match(r"DESCRIBE QUERY (.*)", statement, re.IGNORECASE | re.DOTALL):
            fields = self._session.sql(found[1]).schema.fields
            return pa.table(
                {"col_name": [f.name for f in fields], "data_type": [f.dataType.simpleString() for f in fields]}
            )
        history = rf"DESCRIBE HISTORY ({_NAME})(?: LIMIT (\d+))?"
        if found := re.fullmatch(history, statement, re.IGNORECASE):
            return self._history(found)
        if self.has_file_metadata and "_metadata." in statement:
            statement = re.sub(rf"({_NAME}) VERSION AS OF (\d+)", self._with_file_metadata, statement)
        rows = self._sail(re.sub(history, self._history_as_query, statement, flags=re.IGNORECASE))
        if re.match("INSERT|MERGE|UPDATE|DELETE", statement, re.IGNORECASE):
            return rows.rename_columns(["num_affected_rows", *rows.column_names[1:]])
        return rows

    def _define(self, statement, verb, kind, name, rest):
        folder = self.root.joinpath(*name)
        if kind == "TABLE" and verb != "DROP":
            statement = statement[:rest] + _placed(statement[rest:], folder)
        self._sail(statement.replace("'delta.enableChangeDataFeed' = 'true', ", ""))  # Sail has no change feed
        if kind == "VIEW":
            (self.views.discard if verb == "DROP" else self.views.add)(name)
        elif verb == "DROP":
            shutil.rmtree(folder, ignore_errors=True)
            self._registered = {known: held for known, held in self._registered.items() if known[: len(name)] != name}
        else:
            folder.mkdir(parents=True, exist_ok=True)

    def _add_columns(self, folder, columns):
        table, fields = DeltaTable(folder), []
        for name, kind, comment in re.findall(r"`(\w+)` (\S+) COMMENT '((?:[^'\\]|\\.)*)'", columns):
            if name in [field.name for field in table.schema().fields]:
                raise SqlError(f"[FIELD_ALREADY_EXISTS] Cannot add column, because `{name}` already exists.")
            kind = self._sail(f"SELECT CAST(NULL AS {kind})").schema.types[0]
            fields.append(pa.field(name, kind, metadata={"comment": comment.replace("\\'", "'")}))
        table.alter.add_columns(Schema.from_arrow(pa.schema(fields)).fields)

    def _delta_folder(self, written):
        name = _parts(written)
        if name in self.views:
            raise SqlError(f"[EXPECT_TABLE_NOT_VIEW.NO_ALTERNATIVE] {written} is a view.")
        if name not in self.names():
            raise SqlError(f"[TABLE_OR_VIEW_NOT_FOUND] The table or view {written} cannot be found.")
        return self.root.joinpath(*name)

    def _from_log(self, command, folder):
        table = DeltaTable(folder)
        if command == "OPTIMIZE":
            table.optimize.compact()
        if command != "DESCRIBE DETAIL":
            return pa.table({"path": [str(folder)]})
        files, metadata = table.get_add_actions(), table.metadata()
        size = sum(files.column("size_bytes").to_pylist()) if files.num_rows else 0
        facts = {"format": "delta", "id": metadata.id, "numFiles": files.num_rows, "sizeInBytes": size}
        properties = pa.array([list(metadata.configuration.items())], _TEXT_MAP)
        return pa.Table.from_pylist([facts]).append_column("properties", properties)

    def _history(self, found):
        rows = []
        for version, actions in actions_of(self._delta_folder(found[1])):
            info = next(action["commitInfo"] for action in actions if "commitInfo" in action)
            row = {"version": version, "timestamp": 1000 * info["timestamp"], "operation": info["operation"]}
            row["operationParameters"] = [(k, str(v)) for k, v in (info.get("operationParameters") or {}).items()]
            row["operationMetrics"] = [(_camel(k), str(v)) for k, v in (info.get("operationMetrics") or {}).items()]
            rows.append(row)
        return pa.Table.from_pylist(rows[: int(found[2]) if found[2] else None], _HISTORY)

    def _with_file_metadata(self, found):
        """Sail has no `_metadata`, so it reads a copy of the version that has it as a column."""
        folder = self._delta_folder(found[1])
        table = DeltaSource(str(folder), found[1], {}, int(found[2]))
        rows = pa.table(
            table.data_files().subset([file.id for file in table.log.files]).scan([*table.columns, FILE_NUMBER])
        )
        facts = [
            {"file_path": path.as_uri(), "file_name": path.name, "file_size": path.stat().st_size}
            | {"file_modification_time": datetime.fromtimestamp(path.stat().st_mtime, UTC)}
            for path in map(table.log.local_path, table.log.files)
        ]
        file = self.root.parent / f"rows-{uuid.uuid4().hex}.parquet"
        rows = rows.append_column("_metadata", pa.array(facts).take(rows[FILE_NUMBER])).drop_columns(FILE_NUMBER)
        pq.write_table(rows, file, write_statistics=False)  # by which Sail can miss a NaN
        return f"parquet.`{file}`"

    def _history_as_query(self, found):
        file = self.root.parent / f"history-{uuid.uuid4().hex}.parquet"
        pq.write_table(self._history(found), file)
        return f"SELECT * FROM parquet.`{file}`"


def _camel(name):
    """delta-rs names its metrics in another way than Databricks."""
    name = re.sub(r"_(\w)", lambda found: found[1].upper(), name)
    return {"numAddedRows": "numOutputRows"}.get(name, name)


def _placed(rest, folder):
    """What follows the name in CREATE TABLE, for a Delta table in its own folder."""
    rest, depth = re.sub(r"\bUSING DELTA\b", "", rest, count=1, flags=re.IGNORECASE), 0
    for token in re.finditer(rf"{_QUOTED}|\S|$", rest):
        depth += (token[0] == "(") - (token[0] == ")")
        if not depth:
            end = token.end() if token[0] == ")" else token.start()
            return f"{rest[:end]} USING delta LOCATION '{folder}' {rest[end:]}"
    return rest
