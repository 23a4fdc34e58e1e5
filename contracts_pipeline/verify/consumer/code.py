"""Reads a consumer's SQL files or dbt project into units."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import yaml
from sqlglot import exp

from contracts_pipeline.interop.dbt.manifest import config_of, relation_of
from contracts_pipeline.interop.dbt.nodes import entries
from contracts_pipeline.interop.produced import Cause, Place, TableName
from contracts_pipeline.interop.sql.statements import (
    SQL_ENDINGS,
    Statement,
    UnreadableError,
    code_files,
    lexemes,
    read_code,
    split,
)
from contracts_pipeline.verify.dbt.project import Project, compiled_code
from contracts_pipeline.verify.dbt.templates import Rendered, has_jinja, quote_of, render
from contracts_pipeline.verify.matching import ContractIndex
from contracts_pipeline.verify.queries.relations import Field, Relation
from contracts_pipeline.verify.queries.tracing import table_name
from contracts_pipeline.verify.queries.units import ANY_TABLE, MODELS, Unit

Sources = dict[tuple[str, ...], TableName]

_VIEWS = ("view", "ephemeral")
_READS_NO_COLUMN = re.compile(
    r"(?:ANALYZE|CLOSE|COMMENT|COMMIT|DESC|DESCRIBE|DROP|END|GRANT|LOCK|MSCK|OPTIMIZE|REFRESH|RESET|REVOKE|ROLLBACK"
    r"|SHOW|START|TRUNCATE|UNCACHE|USE|VACUUM|CREATE\s+(?:UNIQUE\s+)?(?:INDEX|SCHEMA|DATABASE|CATALOG))\b",
    re.IGNORECASE,
)
_DYNAMIC = re.compile(r"\bEXEC(?:UTE)?\b(?!\s+(?:FUNCTION|PROCEDURE|ON|AS)\b)", re.IGNORECASE)
_END_OF_CELL = re.compile(r"^-- COMMAND -+$", re.MULTILINE)  # in a notebook of Databricks
_CELL_IN_OTHER_LANGUAGE = re.compile(r"^-- MAGIC %(?:python|scala|r|sql)\b.*(?:\n-- MAGIC.*)*", re.MULTILINE)
_WRITTEN_BY_DBT = ("target", "dbt_packages")


def units_of_project(project: Project) -> Iterator[Unit]:
    for id_, node in project.manifest.nodes.items():
        kind, config = node.get("resource_type"), config_of(node)
        hooks = [hook.get("sql") for key in ("pre-hook", "post-hook") for hook in config.get(key) or ()]
        for hook in filter(None, [*hooks, node.get("raw_code") if kind == "operation" else None]):
            rendered = render(hook, partial(project.resolve, node), quote_of(project.dialect))
            yield from _script_units(project.file(node), rendered, project.dialect)
        if kind in ("source", "seed"):
            built = project.built_columns(id_) or project.listed_columns(node)
            at = partial(Place, str(project.file(node)))
            yield Unit(
                at=at, text="", dialect="", defines=relation_of(node), declared=built, is_foreign=kind == "source"
            )
        elif kind in ("model", "snapshot"):
            unit = project.unit(node)
            unit.defines = project.name(node)
            unit.keeps = "query" if kind == "model" and config.get("materialized", "view") in _VIEWS else "rows"
            yield unit
        elif kind == "analysis" or (kind == "test" and (compiled_code(node) or not node.get("test_metadata"))):
            unit = project.unit(node)
            unit.keeps = "nothing" if kind == "test" else "rows"  # dbt only counts the rows of a test
            yield unit


def units_of_files(path: Path, dialect: str | None, index: ContractIndex) -> Iterator[Unit]:
    try:
        files = code_files(path, *SQL_ENDINGS, ".yml", ".yaml")
    except UnreadableError as error:
        yield _unreadable(error, ANY_TABLE)
        return
    if (path / "dbt_project.yml").exists():
        files = [file for file in files if file.relative_to(path).parts[0] not in _WRITTEN_BY_DBT]
    properties = {file for file in files if file != path and file.suffix.lower() not in SQL_ENDINGS}
    sources = {key: name for file in sorted(properties) for key, name in _sources(file).items()}
    columns = {name.lower() for contract in index.contracts for name in contract.types}
    for file in (file for file in files if file not in properties):
        try:
            text = read_code(file)
        except UnreadableError as error:
            yield _unreadable(error, ANY_TABLE)
            continue
        attempts = (
            _file_units(file, text, each, sources) for each in ([dialect] if dialect else _dialects(text, columns))
        )
        first = next(attempts)
        yield from first if _all_parse(first) else next(filter(_all_parse, attempts), first)


def _all_parse(units: list[Unit]) -> bool:
    return not any(unit.fault for unit in units)


def _dialects(text: str, columns: set[str]) -> Sequence[str]:
    """Returns the dialects to try. What matters most is whether double quotes make a name or a string."""
    code = re.sub(r"\{\{.*?\}\}|\{%.*?%\}", "", text, flags=re.S)
    quoted = [found for found in re.finditer(lexemes("duckdb"), code, re.S) if found.lastgroup == "name"]
    if any(found[0].startswith("`") for found in quoted):
        return ("databricks", "bigquery", "mysql")
    compared = re.compile(r"(?:[=<>]|\b(?:LIKE|THEN|ELSE)|\bIN\s*\((?:\s*\"[^\"]*\"\s*,)*)\s*$", re.IGNORECASE)
    for found in quoted:
        is_value = compared.search(code, max(found.start() - 200, 0), found.start()) and code[found.end() :][:1] != "."
        if not is_value or found[0][1:-1].lower() in columns:
            return ("duckdb", "postgres", "snowflake", "tsql")
    return ("databricks", "duckdb", "postgres", "snowflake", "bigquery", "tsql")


def _sources(file: Path) -> Sources:
    """Returns the tables that a dbt properties file gives to `source()`. Any other file has none."""
    found: Sources = {}
    with suppress(UnreadableError, yaml.YAMLError, ValueError, KeyError, RecursionError):
        text = read_code(file)
        content = yaml.safe_load(text) if "sources" in text else None
        for source in entries(content, "sources") if isinstance(content, dict) else ():
            for table in entries(source, "tables"):
                name = relation_of({"schema": source["name"], **source, **table})
                plain = name[max((at + 1 for at, part in enumerate(name) if has_jinja(part)), default=0) :]
                found[str(source["name"]), str(table["name"])] = plain or (str(table["name"]),)
    return found


def _file_units(file: Path, text: str, dialect: str, sources: Sources) -> list[Unit]:
    def resolve(function: str, arguments: Sequence[str], version: str | None) -> TableName:
        if function == "source":
            return sources.get(tuple(arguments), tuple(arguments))
        name = arguments[-1] if arguments else function  # `this` is the team's own table, whatever the file's name
        return (MODELS, f"{name}_v{version}" if version else name)

    rendered = render(text, resolve, quote_of(dialect))
    if rendered.stuck_at:
        rendered.sql += "".join(f' "{name[-1]}"' for key, name in sources.items() if key[-1] in text)
    units = list(_script_units(file, rendered, dialect))
    if len(units) == 1 and not units[0].defines and not isinstance(units[0].query, exp.DML):
        units[0].defines = (MODELS, file.stem)
        units[0].keeps = "query" if (rendered.materialized or "view") in _VIEWS else "rows"
    return units


def _script_units(file: Path, rendered: Rendered, dialect: str) -> Iterator[Unit]:
    if rendered.stuck_at:
        error = UnreadableError(Place(str(file), rendered.stuck_at), "only dbt can run this Jinja")
        yield _unreadable(error, rendered.sql + (ANY_TABLE if rendered.computes_table else ""))
        return
    for cell in _CELL_IN_OTHER_LANGUAGE.finditer(rendered.sql):
        place = Place(str(file), rendered.sql.count("\n", 0, cell.start()) + 1)
        yield _unreadable(UnreadableError(place, "the notebook's cell is not SQL"), cell[0])
    schema: TableName = ()
    try:
        for statement in split(_END_OF_CELL.sub(";", rendered.sql), Place(str(file)), dialect):
            schema = _current_schema(statement, schema)
            yield from _statement_units(statement, schema)
    except UnreadableError as error:
        yield _unreadable(error, rendered.sql + ANY_TABLE)


def _current_schema(statement: Statement, schema: TableName) -> TableName:
    """Returns the schema that holds a table with a bare name, after this statement."""
    found = re.fullmatch(r"USE\s+(?:SCHEMA\s+|DATABASE\s+)?(\S+)", statement.text, re.IGNORECASE)
    return tuple(part.strip('`"') for part in found[1].split(".")) if found else schema


def _statement_units(statement: Statement, schema: TableName) -> Iterator[Unit]:
    if _READS_NO_COLUMN.match(statement.text):
        return
    unit = partial(Unit, at=statement.at, text=statement.text, dialect=statement.dialect, schema=schema)
    try:
        tree = statement.parse()
    except UnreadableError as error:
        yield _unreadable(error, statement.text + ANY_TABLE)
        return
    target = tree.args["into"].this if tree.args.get("into") and isinstance(tree, exp.Select) else tree.this
    listed = (
        [part.name for part in target.expressions if isinstance(part, exp.ColumnDef | exp.Identifier)]
        if isinstance(target, exp.Schema)
        else []
    )
    table = target.this if isinstance(target, exp.Schema) else target
    name = table_name(table) if isinstance(table, exp.Table) else ()
    if isinstance(tree, exp.Create | exp.Cache | exp.Alter) and tree.text("kind").upper() in ("TABLE", "VIEW", ""):
        query = next(filter(_is_query, tree.iter_expressions()), None)
        if copied := tree.args.get("clone"):
            query = exp.select("*").from_(copied.this)
        is_view = tree.text("kind").upper() != "TABLE" or tree.find(exp.TemporaryProperty)
        is_lazy = is_view and not tree.find(exp.MaterializedProperty)
        if query:
            yield unit(query=query, defines=name, column_names=listed, keeps="query" if is_lazy else "rows")
        elif isinstance(tree, exp.Create):
            is_open = not listed or bool(tree.find(exp.LikeProperty, exp.InheritsProperty, exp.PartitionedByProperty))
            yield unit(defines=name, declared=Relation(tuple(map(Field, listed)), is_open=is_open))
        else:
            yield unit(alters=name)
    elif isinstance(tree, exp.Query | exp.Insert | exp.Update | exp.Delete | exp.Merge | exp.Pivot | exp.Values):
        yield unit(query=tree, defines=name if isinstance(tree, exp.Select) else ())
    elif isinstance(tree, exp.Copy):
        if not tree.args.get("kind"):
            read = exp.select(*map(exp.column, listed) if listed else "*").from_(table) if name else table
            yield unit(query=read)
    elif isinstance(tree, exp.Set):
        yield from (unit(query=query) for query in tree.find_all(exp.Subquery) if not query.find_ancestor(exp.Query))
    elif not isinstance(tree, exp.Transaction):
        is_dynamic = _DYNAMIC.search(statement.text)
        what = "this runs SQL that is put together at run time" if is_dynamic else "this statement cannot be followed"
        # An expression is no statement, so the file is not SQL. Dynamic SQL may take its text from earlier in the file.
        is_blind = isinstance(tree, exp.Condition | exp.Alias) or (is_dynamic and "'" not in statement.text)
        yield _unreadable(UnreadableError(statement.place, what), ANY_TABLE if is_blind else statement.text)


def _is_query(node: exp.Expr) -> bool:
    return isinstance(node, exp.Query | exp.Values)


def _unreadable(error: UnreadableError, text: str) -> Unit:
    return Unit(at=partial(Place, error.place.file), text=text, dialect="", fault=Cause(error.place, str(error)))
