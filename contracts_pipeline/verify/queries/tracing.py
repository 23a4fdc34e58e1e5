"""Follows columns through the queries, joins and set operations of one statement."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from sqlglot import exp
from sqlglot.dialects.dialect import Dialect, NormalizationStrategy

from contracts_pipeline.contract.types import UNKNOWN
from contracts_pipeline.verify.queries.expressions import ExpressionReader, line_of
from contracts_pipeline.verify.queries.relations import OPEN, Field, Read, Relation, side_by_side
from contracts_pipeline.verify.queries.scopes import Scope

# Gives the columns of the table with this name, which the code has at this line. None is a name that is computed, and
# a name whose last part is empty is text that a table function was given.
Tables = Callable[[Sequence[str] | None, int], Relation]

_NO_ALIAS_IN_SELECT = ("athena", "bigquery", "hive", "mysql", "oracle", "postgres", "presto", "trino", "tsql")
_NO_ALIAS_IN_WHERE = (*_NO_ALIAS_IN_SELECT, "databricks", "spark")
_AFTER_SELECT = ("distinct", "group", "having", "qualify", "windows", "order", "sort", "cluster", "distribute")
_SOURCES = ("with_", "from_", "joins", "laterals", "pivots")
_NOT_READ = ("expressions", "into", "hint", "locks")
_TRACED = "contracts_traced"
_TABLE_BY_NAME = ("identifier", "query_table", "table_changes", "table", "stream")


class Tracer:
    """Traces one statement. Its reads of contracted columns collect in `reads`."""

    def __init__(self, dialect: str, tables: Tables) -> None:
        self._dialect = dialect
        self._tables = tables
        self._reader = ExpressionReader(dialect, self.query)

    @property
    def reads(self) -> list[Read]:
        return self._reader.reads

    def skipped(self, statement: exp.Expr) -> list[tuple[str, ...]]:
        """Returns the tables of a traced statement that lie in syntax which the tracer does not know."""
        tables = (table for table in statement.find_all(exp.Table) if isinstance(table.this, exp.Identifier))
        missed = (table for table in tables if not table.meta.get(_TRACED) and table.arg_key != "tables")
        return [table_name(table) for table in missed if not table.find_ancestor(exp.Into, exp.Lock, exp.Hint)]

    def query(self, node: exp.Expr, outer: Scope | None = None) -> Relation:
        """Returns the columns that a query or a change of rows gives. A column under a `*` is not yet read."""
        scope = self._with_ctes(node, outer)
        match node:
            case exp.Select():
                return self._select(node, Scope(scope))
            case exp.SetOperation():
                return self._ordered(node, self._set_operation(node, scope), scope)
            case exp.Subquery() if not isinstance(node.this, exp.Table):
                return self._ordered(node, self.query(node.this, scope), scope)
            case exp.Insert() | exp.Update() | exp.Delete() | exp.Merge():
                return self._change(node, Scope(scope))
            case exp.Values():
                return self._values(node, scope)
            case exp.Pivot():
                inner = Scope(scope)
                return self._pivot(node, self._source(node.this, inner), inner)
        return self._source(node, Scope(scope))

    def _with_ctes(self, node: exp.Expr, outer: Scope | None) -> Scope:
        scope = Scope(outer)
        clause = node.args.get("with_")
        for cte in clause.expressions if clause else ():
            name, columns, body = self._key(cte.args["alias"].this), cte.alias_column_names, cte.this.unnest()
            if clause and clause.args.get("recursive") and isinstance(body, exp.SetOperation):
                first = body.this
                while isinstance(first, exp.SetOperation):
                    first = first.this
                scope.ctes[name] = self.query(first, self._with_ctes(body, scope)).renamed(columns)
            scope.ctes[name] = self.query(cte.this, scope).renamed(columns)
        return scope

    def _key(self, name: exp.Expr) -> str:
        """Returns a CTE's name in a form that is equal wherever the engine takes two names for the same."""
        strategy = Dialect.get_or_raise(self._dialect).normalization_strategy
        if name.args.get("quoted") and strategy in (NormalizationStrategy.LOWERCASE, NormalizationStrategy.UPPERCASE):
            return name.name
        return name.name.upper() if strategy is NormalizationStrategy.UPPERCASE else name.name.lower()

    def _select(self, node: exp.Select, scope: Scope) -> Relation:
        self._from(node, scope)
        parts, aliases = [], dict[str, Field]()
        if self._dialect not in _NO_ALIAS_IN_SELECT:
            scope.aliases = aliases
        for item in node.expressions:
            part = self._item(item, scope)
            parts.append(part)
            if isinstance(item, exp.Alias | exp.Aliases):
                aliases.update({column.name.lower(): column for column in part.fields if column.name})
        result = side_by_side(parts)
        for key, clause in _clauses(node, (*_SOURCES, *_NOT_READ)):
            scope.aliases = aliases if key in _AFTER_SELECT or self._dialect not in _NO_ALIAS_IN_WHERE else {}
            if key in _AFTER_SELECT:
                self._after_select(node, clause, result, scope)
            else:
                self._reader.read(clause, scope)
        return result

    def _item(self, item: exp.Expr, scope: Scope) -> Relation:
        if (starred := self._reader.star(item, scope)) is not None:
            return starred
        if isinstance(item, exp.Aliases):
            self._reader.read(item.this, scope)
            return Relation(tuple(Field(name.name) for name in item.aliases))
        inner = item.unalias()
        if type(inner) is exp.Explode and item.alias and not inner.expressions:
            return Relation((replace(self._items_of(inner.this, scope), name=item.alias),))
        column = self._reader.value(item, scope)
        spreads = item.find(exp.Columns) or (not item.alias and isinstance(inner, exp.Explode | exp.Inline))
        return OPEN if spreads else Relation((column,))

    def _items_of(self, array: exp.Expr, scope: Scope) -> Field:
        whole = self._reader.value(array, scope)
        return whole.child(None) if whole.type.kind == "array" else Field(None, whole.origins)

    def _after_select(self, node: exp.Expr, clause: exp.Expr, result: Relation, scope: Scope) -> None:
        """Reads a clause that may name the output's columns, or give their places."""
        line, is_group = line_of(clause), isinstance(clause, exp.Group)
        keys = clause.args["on"].expressions if clause.args.get("on") else clause.expressions
        keys = [key.this if isinstance(key, exp.Ordered) else key for key in keys]
        is_all = clause.args.get("all") or any(isinstance(key, exp.Var) and key.name.upper() == "ALL" for key in keys)
        if is_all or (isinstance(clause, exp.Distinct) and not clause.args.get("on")):
            self._reader.use_all(result, line)
        for place in (int(key.name) for key in keys if isinstance(key, exp.Literal) and key.is_int):
            self._reader.use(result.fields if result.is_open else result.fields[place - 1 : place], line)
        is_grouped = isinstance(clause, exp.Having) or (isinstance(clause, exp.Order) and node.args.get("group"))
        for table in clause.find_all(exp.Table):
            table.meta[_TRACED] = True  # it is traced in the copy
        clause = clause.copy()
        # Where an alias and a column share a name, these are the places in which the alias wins.
        for column in list(clause.find_all(exp.Column)):
            if column.table or column.find_ancestor(exp.Query, exp.AggFunc, exp.Filter):
                continue
            is_key = not is_group and isinstance(clause, exp.Order | exp.Distinct) and column in keys
            if (is_key or is_grouped or self._dialect == "bigquery") and (named := result.find(column.name)):
                self._reader.use(named, line_of(column))
                column.replace(exp.null())
        self._reader.read(clause, scope)

    def _ordered(self, node: exp.Expr, result: Relation, outer: Scope) -> Relation:
        for key, clause in _clauses(node, ()):
            if key in ("order", "limit", "offset"):
                self._after_select(node, clause, result, Scope(outer, row=result))
        return result

    def _set_operation(self, node: exp.SetOperation, scope: Scope) -> Relation:
        chain = [node]
        while isinstance(chain[-1].this, exp.SetOperation) and not chain[-1].this.args.get("with_"):
            chain.append(chain[-1].this)
        result = self.query(chain[-1].this, scope)
        for step in reversed(chain):
            right = self.query(step.expression, scope)
            compares_rows = not isinstance(step, exp.Union) or step.args.get("distinct")
            by_name = bool(step.args.get("by_name"))
            unaligned = not by_name and (result.is_open or right.is_open or len(result.fields) != len(right.fields))
            if compares_rows:
                self._reader.use_all(result)
            if compares_rows or unaligned:
                self._reader.use_all(right)
                right = right.stored()
            result = self._stacked(result, OPEN if unaligned else right, by_name)
        return result

    def _stacked(self, upper: Relation, lower: Relation, by_name: bool) -> Relation:
        def merged(column: Field, others: Sequence[Field]) -> Field:
            both = self._merged([column, *others])
            return replace(both, type=UNKNOWN) if lower.is_open and not others else both

        if not by_name:
            return replace(upper, fields=tuple(merged(c, lower.fields[i : i + 1]) for i, c in enumerate(upper.fields)))
        fields = [merged(column, lower.find(column.name or "")) for column in upper.fields]
        added = [column for column in lower.fields if not upper.find(column.name or "")]
        fields += [replace(column, type=UNKNOWN) if upper.is_open else column for column in added]
        return replace(side_by_side([upper, lower]), fields=tuple(fields))

    def _merged(self, columns: Sequence[Field]) -> Field:
        origins = frozenset(origin for column in columns for origin in column.origins)
        line = next((column.star_line for column in columns if column.star_line), None)
        return Field(columns[0].name, origins, self._reader.types.common([column.type for column in columns]), line)

    def _values(self, node: exp.Values, scope: Scope) -> Relation:
        rows = [[self._reader.value(cell, scope) for cell in row.expressions or [row]] for row in node.expressions]
        fields = tuple(replace(self._merged(cells), name=None) for cells in zip(*rows, strict=False))
        return Relation(fields, is_open=not node.alias_column_names)

    def _from(self, node: exp.Expr, scope: Scope) -> None:
        own = node.walk(prune=lambda part: part is not node and isinstance(part, exp.Query | exp.With))
        scope.qualified = {(part.table.lower(), part.name.lower()) for part in own if isinstance(part, exp.Column)}
        if clause := node.args.get("from_"):
            self._add(clause.this, scope)
        self._joins(node, scope)

    def _add(self, node: exp.Expr, scope: Scope) -> None:
        before = scope.row
        scope.row = side_by_side([before, self._source(node, scope)])

    def _joins(self, node: exp.Expr, scope: Scope) -> None:
        # Spark's LATERAL VIEW may come before a join or after it, and the tree does not say which.
        steps = [*(node.args.get("joins") or ()), *(node.args.get("laterals") or ())]
        for step in sorted(steps, key=_position) if node.args.get("laterals") else steps:
            if isinstance(step, exp.Join):
                self._join(step, scope)
            else:
                self._add(step, scope)
        for pivot in node.args.get("pivots") or ():
            scope.row = self._pivot(pivot, scope.row, scope)

    def _join(self, join: exp.Join, scope: Scope) -> None:
        left, line = scope.row, line_of(join)
        right = self._source(join.this, scope)
        shared = [(name.name, line_of(name)) for name in join.args.get("using") or ()]
        if join.method == "NATURAL":
            shared = [(column.name, line) for column in left.fields if column.name and right.find(column.name)]
            for side, other in ((left, right), (right, left)):
                if other.is_open:
                    doubt = "a NATURAL JOIN compares whichever columns the table without a contract has too"
                    self._reader.use(side.fields, line, doubt=doubt)
        for name, at in shared:
            matches = [Scope(row=side).unqualified(name) for side in (left, right)]
            for match in matches:
                self._reader.use(match.fields, at, doubt=match.doubt)
            kind = self._reader.types.common([m.fields[0].type if m.fields else UNKNOWN for m in matches])
            kept = [Field(c.name, type=kind) if c in left.find(name) else c for c in left.fields]
            left = replace(left, fields=tuple(kept if left.find(name) else [Field(name, type=kind), *kept]))
            right = replace(right, fields=tuple(column for column in right.fields if column not in right.find(name)))
        scope.row = side_by_side([left, right])
        for _, clause in _clauses(join, ("this", "using", "pivots")):
            self._reader.read(clause, scope)
        if join.kind in ("SEMI", "ANTI"):
            scope.row = left
        for pivot in join.args.get("pivots") or ():
            scope.row = self._pivot(pivot, scope.row, scope)

    def _source(self, node: exp.Expr, scope: Scope) -> Relation:
        """Adds an item of FROM to the scope's sources, and returns its columns with those of the joins inside it."""
        names: Sequence[str] = ()
        if isinstance(node, exp.Subquery) and isinstance(node.this, exp.Table | exp.Subquery):
            relation = self._source(node.this, scope)
        elif isinstance(node, exp.Subquery):
            # Only DuckDB lets a subquery see the tables before it without LATERAL.
            relation = self.query(node, scope if self._dialect == "duckdb" else scope.parent)
        elif isinstance(node, exp.Values):
            relation = self._values(node, scope)
        elif isinstance(node, exp.Table) and not isinstance(node.this, exp.Func | exp.Query):
            names = table_name(node)
            relation = self._table(node, names, scope)
        else:
            relation = self._function(node, scope)
        relation = relation.renamed(node.alias_column_names)
        scope.sources.append((tuple(name.lower() for name in ([node.alias] if node.alias else names)), relation))
        if any(node.args.get(key) for key in _SOURCES[2:]):
            inner = Scope(scope, sources=scope.sources, row=relation, qualified=scope.qualified)
            self._joins(node, inner)
            relation = inner.row
        return relation

    def _table(self, node: exp.Table, names: Sequence[str], scope: Scope) -> Relation:
        line, node.meta[_TRACED] = line_of(node), True
        if not isinstance(node.parts[-1], exp.Identifier):
            return self._tables(None, line)
        if len(names) == 1 and (cte := scope.cte(self._key(node.this))):
            return cte
        if len(names) > 1 and (source := scope.source(names[:1])) and source.find(names[1]):
            # An array of a table to the left, as in Redshift's `FROM orders o, o.items i`.
            self._reader.use(source.find(names[1]), line)
            return OPEN
        if "/" in names[-1]:  # files, as in delta.`/lake/orders`
            return self._tables([names[-1], ""], line)
        return self._tables(names, line)

    def _function(self, node: exp.Expr, scope: Scope) -> Relation:
        call = node.this if isinstance(node, exp.Table | exp.Lateral | exp.TableFromRows) and node.this else node
        if isinstance(call, exp.Query):
            return self.query(call, scope)
        if call is not node and isinstance(call, exp.Unnest) and call.alias_column_names:
            return self._function(call, scope).renamed(call.alias_column_names)
        if call.is_string or (isinstance(call, exp.Anonymous) and call.name.lower() in _TABLE_BY_NAME):
            return self._named_by(call if call.is_string or not call.expressions else call.expressions[0], scope)
        arrays = call.expressions if isinstance(call, exp.Unnest) else [call.this] if type(call) is exp.Explode else []
        columns = node.alias_column_names
        if len(arrays) == 1 and len(columns) == 1:
            offset = call.args.get("offset")
            places = [Field(offset.name)] if isinstance(offset, exp.Expr) else []
            return Relation((self._items_of(arrays[0], scope), *places))
        for _, argument in _clauses(call, ("alias", *_SOURCES)):
            self._reader.read(argument, scope)
        for text in (part.name for part in call.find_all(exp.Literal) if part.is_string):
            if not arrays and not isinstance(call, exp.Explode):
                self._tables([text, ""], line_of(call))
        if columns or not (arrays or isinstance(call, exp.GenerateSeries)):
            return Relation() if columns else OPEN
        # Without a list of names, engines call the one column after the alias or the function.
        return Relation((Field(node.alias or None),), is_open=True)

    def _named_by(self, argument: exp.Expr, scope: Scope) -> Relation:
        line = line_of(argument)
        if isinstance(argument, exp.Query):
            return self.query(argument, scope)
        if isinstance(argument, exp.Column):
            return self._tables([part.name for part in argument.parts], line)
        return self._tables([p.strip('`"') for p in argument.name.split(".")] if argument.is_string else None, line)

    def _pivot(self, pivot: exp.Expr, source: Relation, scope: Scope) -> Relation:
        inner = Scope(scope, row=source)
        clauses = [clause for _, clause in _clauses(pivot, ("this", "alias", "with_", "columns", "into"))]
        named = {column.name.lower() for clause in clauses for column in clause.find_all(exp.Column)}
        for clause in clauses:
            self._reader.read(clause, inner)
        others = tuple(column for column in source.fields if (column.name or "").lower() not in named)
        if group := pivot.args.get("group"):
            others = tuple(column for key in group.expressions for column in source.find(key.name))
        elif not pivot.args.get("unpivot"):
            self._reader.use(others, line_of(pivot))  # they are what the rows are grouped by
        result = Relation(others, is_open=True)
        scope.sources.append(((pivot.alias.lower(),), result))
        return result

    def _change(self, node: exp.Expr, scope: Scope) -> Relation:
        """Reads INSERT, UPDATE, DELETE or MERGE, and returns the columns of RETURNING. To write is not to read."""
        target = node.this.this if isinstance(node.this, exp.Schema) else node.this
        target.meta[_TRACED] = True
        if isinstance(node, exp.Insert):
            if rows := node.expression or node.args.get("source"):
                self._reader.use_all(self.query(rows, scope))
            if not any(node.args.get(key) for key in ("returning", "conflict", "where")):
                return Relation()
        self._add(target, scope)
        written, using = scope.row, node.args.get("using") or []
        self._from(node, scope)
        for source in using if isinstance(using, list) else [using]:
            incoming = self._source(source, scope)
            scope.row = side_by_side([scope.row, incoming])
            for when in node.args["whens"].expressions if isinstance(node, exp.Merge) else ():
                self._when(when, written, incoming, scope)
        if conflict := node.args.get("conflict"):
            scope.sources.append((("excluded",), OPEN))
            self._assignments(conflict, scope)
        self._assignments(node, scope)
        for name in node.args.get("using_cond") or ():
            self._reader.use(scope.row.find(name.name), line_of(name))
        for key, clause in _clauses(node, ()):
            if key in ("on", "where", "order"):
                self._reader.read(clause, scope)
        returning = node.args.get("returning")
        return side_by_side(self._item(item, scope) for item in (returning.expressions if returning else ()))

    def _when(self, when: exp.Expr, target: Relation, incoming: Relation, scope: Scope) -> None:
        action = when.args["then"]
        if not when.args.get("matched"):
            scope = replace(scope, row=target if when.args.get("source") else incoming)
        for clause in (when.args.get("condition"), action.args.get("expression"), action.args.get("where")):
            if clause:
                self._reader.read(clause, scope)
        self._assignments(action, scope)
        items = [part for _, part in _clauses(action, ("where",))]
        if isinstance(action, exp.Var) or (items and not any(isinstance(i, exp.Star | exp.Var) for i in items)):
            return
        line = line_of(when)
        if target.is_open:
            self._reader.use_all(
                self._reader.star(items[0], Scope(row=incoming)) or incoming if items else incoming, line
            )
        else:
            for name in (column.name for column in target.fields if column.name):
                self._reader.use(incoming.find(name), line)

    def _assignments(self, node: exp.Expr, scope: Scope) -> None:
        for key, item in _clauses(node, ()):
            if key == "expressions" and isinstance(item, exp.EQ):
                self._reader.read(item.expression, scope)


def table_name(table: exp.Table) -> tuple[str, ...]:
    return tuple(part.name for part in table.parts)


def _clauses(node: exp.Expr, leaving_out: Sequence[str]) -> Iterator[tuple[str, exp.Expr]]:
    for key, value in node.args.items():
        if key not in leaving_out:
            parts = value if isinstance(value, list) else [value]
            yield from ((key, part) for part in parts if isinstance(part, exp.Expr))


def _position(node: exp.Expr) -> int:
    return next((int(part.meta["start"]) for part in node.dfs() if "start" in part.meta), 0)
