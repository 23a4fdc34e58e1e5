"""Finds the columns that the query of a view or of CREATE TABLE AS gives."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from sqlglot import exp

from contracts_pipeline.contract.types import UNKNOWN
from contracts_pipeline.interop.produced import Cause, TableName
from contracts_pipeline.interop.sql.statements import Statement, UnreadableError
from contracts_pipeline.verify.matching import Likeness
from contracts_pipeline.verify.migrations.database import Database
from contracts_pipeline.verify.migrations.tables import ITSELF, Column, Table, ViewQuery
from contracts_pipeline.verify.migrations.tokens import HOLE, Cursor, known_parts
from contracts_pipeline.verify.queries.relations import OPEN, Field, Relation
from contracts_pipeline.verify.queries.tracing import Tracer

_PLACEHOLDER = "__placeholder__"  # a word that sqlglot can read in place of HOLE


def from_query(db: Database, table: Table, cursor: Cursor, names: Sequence[str] = ()) -> Table:
    """Returns a new table or view with the columns of a query. `names` renames the first of them."""
    text = f"SELECT * FROM {cursor.text}" if cursor.take("TABLE") else cursor.text
    statement = Statement(cursor.place, text.replace(HOLE, _PLACEHOLDER), db.dialect)
    sources: dict[TableName, Table | None] = {}

    def source(name: TableName) -> Table | None:
        found = db.find(name)
        if not found and db.index.likeness(name) >= Likeness.NAME:
            found = db.assume(name, table.place)
        sources[name] = found if found and found.columns and not found.gone else None
        return sources[name]

    tree, result = _traced(statement, source)
    result = result.renamed(names)
    known = [each for each in sources.values() if each]
    columns = {each.name: Column(type=each.type, typed_at={ITSELF: table.place}) for each in result.fields if each.name}
    if db.dialect == "mysql" and tree and len(known) == 1:
        columns = _with_not_null(columns, tree, known[0])
    table = replace(
        table,
        columns={**columns, **table.columns},
        assumed=table.assumed.union(*(each.assumed for each in known)),
        doubts=(*table.doubts, *(doubt for each in known for doubt in each.doubts)),
    )
    if result.is_open:
        table = table.doubted(Cause(table.place, "comes from a query whose columns could not be worked out"))
    if table.kind != "view":
        return table
    for each in known:
        if each.id not in db.tables:
            db.put(replace(each, is_only_read=True))
    reads = {each.id: _reads(tree, each) for each in known if tree}
    return replace(table, reads=reads, query=ViewQuery(statement, cursor.words, sources))


def as_queried_now(db: Database, view: Table, inside: frozenset[int] = frozenset()) -> Table:
    """Returns a view as it would answer today, where the database looks its tables up anew for each query."""
    query = view.query
    if not query or view.gone or view.id in inside:
        return view
    now: dict[TableName, Table | None] = {}
    changes = []
    for name, then in query.sources.items():
        if then is None or not (found := db.at(then.name)):
            continue
        found = as_queried_now(db, found, inside | {view.id})
        if found.gone:
            return replace(view, gone=Cause(found.gone.place, f"reads {found.label}, which {found.gone.what}"))
        view = replace(view, doubts=(*view.doubts, *(doubt for doubt in found.doubts if doubt not in view.doubts)))
        kept = {}  # a `*` stands for the columns that the table had then
        for column, before in then.columns.items():
            own = found.find(column, db.dialect)
            kept[column] = found.columns[own] if own else before
            if column in view.reads.get(then.id, ()) and not own:
                place = next((why.place for path, why in found.removed.items() if str(path) == column), found.place)
                return replace(view, gone=Cause(place, f"reads {found.label}.{column}, which is gone"))
            if kept[column].type != before.type:
                changes.append(kept[column].typed_at[ITSELF])
        now[name] = replace(found, columns=kept)
    if not changes or db.dialect != "mysql":  # Spark casts to the types that the view was made with
        return view
    fields = [field for field in _traced(query.statement, now.get)[1].fields if field.name]
    for (own_name, own_column), field in zip(view.columns.items(), fields, strict=False):
        if field.type not in (own_column.type, UNKNOWN):
            view = view.with_column(own_name, replace(own_column, type=field.type, typed_at={ITSELF: changes[0]}))
    return view


def _traced(statement: Statement, source: Callable[[TableName], Table | None]) -> tuple[exp.Expr | None, Relation]:
    def relation(parts: Sequence[str] | None, line: int) -> Relation:
        if not parts or not parts[-1]:
            return OPEN
        table = source(known_parts([part.replace(_PLACEHOLDER, HOLE) for part in parts], statement.dialect))
        return Relation(tuple(Field(name, type=each.type) for name, each in table.columns.items())) if table else OPEN

    try:
        tree = statement.parse()
        if not isinstance(tree, exp.Query | exp.Values):
            return None, OPEN
        if statement.dialect == "postgres":
            for name in tree.find_all(exp.Identifier):
                name.set("this", name.name if name.quoted else name.name.lower())
        return tree, Tracer(statement.dialect, relation).query(tree)
    except (UnreadableError, RecursionError):
        return None, OPEN


def _reads(tree: exp.Expr, table: Table) -> frozenset[str]:
    """Returns the columns of a table that a query names, or takes with a `*`."""
    own = [node for node in tree.find_all(exp.Table) if node.name.lower() == table.name[-1].lower()]
    aliases = {"", *(node.alias_or_name.lower() for node in own)}
    names = {column.name.lower() for column in tree.find_all(exp.Column) if column.table.lower() in aliases}
    names.update(name.name.lower() for join in tree.find_all(exp.Join) for name in join.args.get("using") or ())
    selects = [node.parent_select for node in own]
    has_star = any(isinstance(item, exp.Star) for select in selects if select for item in select.expressions)
    return frozenset(name for name in table.columns if has_star or "*" in names or name.lower() in names)


def _with_not_null(columns: Mapping[str, Column], tree: exp.Expr, source: Table) -> dict[str, Column]:
    """MySQL keeps NOT NULL on a column that is only selected."""
    copied: dict[str, str] = {}
    for item in tree.expressions if isinstance(tree, exp.Select) and not tree.args.get("joins") else ():
        if item.is_star:
            copied |= {name: name for name in source.columns}
        elif isinstance(item.unalias(), exp.Column):
            copied[item.alias_or_name] = item.unalias().name
    origins = {name: source.columns.get(source.find(own, "mysql") or "") for name, own in copied.items()}
    return {
        name: replace(column, not_null=origin.not_null) if (origin := origins.get(name)) else column
        for name, column in columns.items()
    }
