"""Finds the columns that an expression reads."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Literal

from sqlglot import exp

from contracts_pipeline.contract.types import DataType
from contracts_pipeline.interop.sql.statements import SPARK_DIALECTS
from contracts_pipeline.verify.queries.relations import OPEN, Field, Read, Relation, Step
from contracts_pipeline.verify.queries.result_types import ResultTypes
from contracts_pipeline.verify.queries.scopes import Match, Scope

_UNITS = ("year", "quarter", "month", "week", "day", "dow", "doy", "hour", "minute", "second", "epoch")


class ExpressionReader:
    """Collects the reads of one statement. `query` gives the columns of a subquery."""

    def __init__(self, dialect: str, query: Callable[[exp.Expr, Scope], Relation]) -> None:
        self.reads: list[Read] = []
        self._dialect = dialect
        self._query = query
        self._known: dict[int, DataType] = {}  # by the id of a column's or a subquery's node
        self.types = ResultTypes(dialect, self._known)

    def use(
        self, fields: Iterable[Field], line: int, how: Literal["value", "name"] = "value", doubt: str | None = None
    ) -> None:
        self.reads += [Read(origin, line, how, doubt) for column in fields for origin in column.origins]

    def use_all(self, relation: Relation, line: int | None = None) -> None:
        self.reads += relation.reads(line or 1)

    def value(self, node: exp.Expr, scope: Scope) -> Field:
        """Returns the column that an item of a SELECT list gives. A struct is handed on without being read."""
        inner = node.unalias()
        if (found := self._reference(inner, scope, "name")) is None:
            self.read(inner, scope)
            found = Field(None, type=self.types.of(inner))
        return Field(node.alias or found.name or _implied_name(inner, self._dialect), found.origins, found.type)

    def read(self, root: exp.Expr, scope: Scope) -> None:
        """Records every column that an expression or a clause uses."""
        pending = [root]
        while pending:
            node = pending.pop()
            if isinstance(node, exp.Exists) and isinstance(node.this, exp.Query):
                self._query(node.this, scope)
            elif isinstance(node, exp.Query):
                result = self._query(node, scope)
                self.use_all(result, line_of(node))
                if len(result.fields) == 1:
                    self._known[id(node)] = result.fields[0].type
            elif _counts_rows(node) or _is_unit_of_time(node):
                continue
            elif (starred := self.star(node, scope)) is not None:
                self.use_all(starred)
            elif isinstance(node, exp.Comprehension):
                self.read(node.args["iterator"], scope)
                variables = tuple(Field(name.name) for name in node.expression.find_all(exp.Identifier))
                for part in filter(None, (node.this, node.args.get("condition"))):
                    self.read(part, Scope(scope, row=Relation(variables)))
            elif isinstance(node, exp.Lambda) and _is_json_arrow(node):
                match = scope.unqualified(node.expressions[0].name)
                self.use(match.fields, line_of(node), doubt=match.doubt)
                pending.append(node.this)
            elif isinstance(node, exp.PositionalColumn):
                place = int(node.name)
                self.use(scope.row.fields[slice(None) if scope.row.is_open else slice(place - 1, place)], line_of(node))
            elif self._reference(node, scope, "value") is None:
                pending += node.iter_expressions(reverse=True)

    def _reference(self, node: exp.Expr, scope: Scope, how: Literal["value", "name"]) -> Field | None:
        """Records a column, or a path into one. Returns None for any other expression."""
        base, steps, subscripts = _path(node)
        if isinstance(base, exp.Column) and isinstance(base.this, exp.Identifier):
            match, rest = scope.resolve([part.name for part in base.parts])
        elif isinstance(base, exp.Identifier) and _is_receiver(base):
            # In `a.f()`, `a` is either a column or the schema of the function.
            match, rest = scope.resolve([base.name, *filter(None, steps)])
            steps = []
            if not any(o.path in o.contract.columns for column in match.fields for o in column.origins):
                return None
        else:
            return None
        for subscript in subscripts:
            self.read(subscript, scope)
        steps = [*rest, *steps]
        if match.row and steps and steps[0]:
            match, steps = Scope(row=match.row).unqualified(steps[0]), steps[1:]
        name = steps[-1] if steps else base.name
        if match.row:
            self.use(match.row.fields, line_of(base))
            return Field(name)
        return replace(self._follow(node, match, steps, how), name=name)

    def _follow(self, node: exp.Expr, match: Match, steps: Sequence[Step], how: Literal["value", "name"]) -> Field:
        found = list(match.fields)
        for step in steps:
            found = [column.child(step) for column in found]
        self.use(found, line_of(node), how, match.doubt)
        if len(found) != 1 or match.doubt:
            self.use(found, line_of(node), "value", match.doubt)
            return Field(None)
        self._known[id(node)] = found[0].type
        return Field(None, frozenset(origin for origin in found[0].origins if origin.has_parts), found[0].type)

    def star(self, node: exp.Expr, scope: Scope) -> Relation | None:
        """Returns the columns that `*`, `t.*` or `COLUMNS(...)` stands for, or None for any other expression."""
        if isinstance(node, exp.Columns):
            return self.star(node.this, scope) or self._matching(node, scope.row)
        if isinstance(node, exp.Star):
            star, relation = node, scope.row
        elif isinstance(node, exp.Column) and isinstance(node.this, exp.Star):
            star, relation = node.this, self._spread([part.name for part in node.parts[:-1]], [], node, scope)
        elif isinstance(node, exp.Dot) and isinstance(node.expression, exp.Star):
            star, (base, steps, subscripts) = node.expression, _path(node.this)
            if not isinstance(base, exp.Column) or subscripts:
                self.read(node.this, scope)
                return OPEN
            relation = self._spread([part.name for part in base.parts], steps, node, scope)
        else:
            return None
        line = line_of(node)
        fields = [Field(column.name, column.origins, column.type, line) for column in relation.fields]
        return self._modified(star, fields, relation, scope)

    def _spread(self, parts: list[str], steps: list[Step], node: exp.Expr, scope: Scope) -> Relation:
        """Returns the columns of a table, or the fields of a struct."""
        if not steps and (source := scope.source(parts)):
            return source
        match, rest = scope.resolve(parts)
        struct = self._follow(node, match, [*rest, *steps], "name")
        if struct.type.fields is None:
            self.use([struct], line_of(node))
            return OPEN
        return Relation(tuple(struct.child(name) for name, _ in struct.type.fields))

    def _modified(self, star: exp.Expr, fields: list[Field], relation: Relation, scope: Scope) -> Relation:
        dropped = set(relation.dropped)
        for left_out in star.args.get("except_") or ():
            parts = [part.name for part in left_out.find_all(exp.Identifier)]
            if len(parts) == 1:
                dropped.add(parts[0].lower())
                fields = [column for column in fields if not _is_named(column, parts[0])]
            elif isinstance(left_out, exp.Column) and (source := scope.source([left_out.table])):
                own = [(column.name, column.origins) for column in source.find(left_out.name)]
                fields = [column for column in fields if (column.name, column.origins) not in own]
            elif isinstance(left_out, exp.Column):
                fields = [_without(column, [part.name for part in left_out.parts]) for column in fields]
        for item in star.args.get("replace") or ():
            fields = _swapped(fields, item.alias, self.value(item, scope))
        for item in star.args.get("rename") or ():
            dropped.add(item.this.name.lower())
            fields = _swapped(fields, item.this.name, self.value(item, scope))
        if like := star.args.get("ilike"):
            pattern = re.escape(like.name).replace("%", ".*").replace("_", ".")
            fields = [column for column in fields if re.fullmatch(pattern, column.name or "", re.IGNORECASE)]
        return Relation(tuple(fields), relation.tables, relation.is_open, frozenset(dropped))

    def _matching(self, node: exp.Columns, row: Relation) -> Relation:
        line, chosen = line_of(node), node.this
        if isinstance(chosen, exp.Array) and all(item.is_string for item in chosen.expressions):
            named = [column for item in chosen.expressions for column in Scope(row=row).unqualified(item.name).fields]
            self.use(named, line)
            return Relation(tuple(named)).stored()
        if chosen.is_string:
            import re2

            try:
                pattern = re2.compile(chosen.name)
            except re2.error:
                pass
            else:
                fields = (replace(column, star_line=line) for column in row.fields if pattern.search(column.name or ""))
                return replace(row, fields=tuple(fields))
        self.use(row.fields, line, doubt="COLUMNS chooses its columns when the query runs")
        return OPEN


def line_of(node: exp.Expr, default: int = 1) -> int:
    """Returns the line of a node. Only names, literals and stars record theirs."""
    return next((int(part.meta["line"]) for part in node.dfs() if "line" in part.meta), default)


def _path(node: exp.Expr) -> tuple[exp.Expr, list[Step], list[exp.Expr]]:
    """Splits `a.b[i].c` into what it starts with, the steps from there, and the subscripts."""
    steps: list[Step] = []
    subscripts: list[exp.Expr] = []
    while True:
        if isinstance(node, exp.Dot) and isinstance(node.expression, exp.Identifier):
            steps.append(node.expression.name)
        elif isinstance(node, exp.Bracket) and len(node.expressions) == 1:
            key = node.expressions[0]
            subscripts.append(key)
            if not isinstance(key, exp.Slice):
                steps.append(key.name if key.is_string else None)
        elif not isinstance(node, exp.Paren):
            return node, steps[::-1], subscripts
        node = node.this


def _is_receiver(name: exp.Identifier) -> bool:
    """Returns whether a name starts a chain of calls, as in DuckDB's `note.lower()`."""
    if not isinstance(name.parent, exp.Dot) or name.arg_key != "this":
        return False
    function = name.find_ancestor(exp.Lambda)
    return function is None or all(parameter.name != name.name for parameter in function.expressions)


def _is_json_arrow(node: exp.Lambda) -> bool:
    """Returns whether a lambda is really `column -> 'key'`, which looks the same among a function's arguments."""
    first = node.this
    while isinstance(first, exp.Binary | exp.Cast):
        first = first.this
    if len(node.expressions) != 1 or not isinstance(first, exp.Literal):
        return False
    return first.is_string and all(name.name != node.expressions[0].name for name in node.this.find_all(exp.Identifier))


def _counts_rows(node: exp.Expr) -> bool:
    return isinstance(node, exp.Count) and isinstance(node.this, exp.Star | exp.Column) and node.this.is_star


def _is_unit_of_time(node: exp.Expr) -> bool:
    """Returns whether a name is the unit in a call such as `date_part(year, day)`, which may parse as a column."""
    call = node.parent
    if not isinstance(node, exp.Column) or node.table or node.name.lower() not in _UNITS:
        return False
    if isinstance(call, exp.Anonymous):
        return node.index == 0 and len(call.expressions) > 1 and call.name.lower().startswith(("date", "time"))
    return isinstance(call, exp.Extract) and node.arg_key == "this"


def _implied_name(node: exp.Expr, dialect: str) -> str | None:
    """Returns the name that the engine gives an expression without an alias, if that is a plain name."""
    if dialect not in ("postgres", "redshift", *SPARK_DIALECTS):
        return None
    while isinstance(node, exp.Cast | exp.Paren):
        node = node.this
    if isinstance(node, exp.AggFunc | exp.Coalesce) and dialect not in SPARK_DIALECTS:
        return node.sql_name().lower()
    return node.name if isinstance(node, exp.Column) else None


def _is_named(column: Field, name: str) -> bool:
    return (column.name or "").lower() == name.lower()


def _swapped(fields: list[Field], name: str, new: Field) -> list[Field]:
    if any(_is_named(column, name) for column in fields):
        return [new if _is_named(column, name) else column for column in fields]
    return [*fields, new]


def _without(column: Field, path: list[str]) -> Field:
    """Returns a struct without one of its fields, as `* EXCEPT (address.zip)` gives it."""
    if not _is_named(column, path[0]) or not column.type.fields:
        return column
    parts = [column.child(name) for name, _ in column.type.fields]
    kept = [_without(part, path[1:]) for part in parts if path[2:] or not _is_named(part, path[1])]
    kind = replace(column.type, fields=tuple((part.name or "", part.type) for part in kept))
    return replace(column, origins=frozenset(origin for part in kept for origin in part.origins), type=kind)
