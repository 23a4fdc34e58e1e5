"""Writes a resolved rule as a DuckDB tree."""

from datetime import datetime

from sqlglot import exp

from contracts_pipeline.contract.rule_coercion import BIGINT, INTERVALS, TIMESTAMP, decimal_type, digits_of
from contracts_pipeline.contract.rule_terms import (
    Aggregation,
    FrameEdge,
    Query,
    Select,
    SetOperation,
    SortKey,
    Source,
    Term,
    Window,
    output_name,
)
from contracts_pipeline.engines.spark_meaning import nested, numbers, strings, times
from contracts_pipeline.engines.spark_meaning.casts import convert, type_name
from contracts_pipeline.engines.spark_meaning.templates import Builder, enclosed, fill, function, variable

_TEMPLATES = {
    **{operator: f"a {operator} b" for operator in ("=", "<>", "<", "<=", ">", ">=")},
    "not": "NOT a",
    "equal_null": "a IS NOT DISTINCT FROM b",
    "distinct_from": "a IS DISTINCT FROM b",
    "isnull": "a IS NULL",
    "isnotnull": "NOT a IS NULL",
    "nullif": "NULLIF(a, b)",
    "if": "CASE WHEN a THEN b ELSE c END",
    "nvl2": "CASE WHEN a IS NULL THEN c ELSE b END",
    **numbers.TEMPLATES,
    **strings.TEMPLATES,
    **times.TEMPLATES,
    **nested.TEMPLATES,
}
_SAME_NAME = ("coalesce", "greatest", "least", "concat_ws")
_AGGREGATES = {
    "stddev": "stddev_samp",
    "variance": "var_samp",
    "min_by": "arg_min_null",
    "max_by": "arg_max_null",
    "percentile": "quantile_cont",
    "percentile_cont": "quantile_cont",
    "percentile_disc": "quantile_disc",
    "percentile_approx": "quantile_disc",
}
# sqlglot writes IGNORE NULLS only for its own nodes.
_CAN_IGNORE_NULLS: dict[str, type[exp.Func]] = {
    "lag": exp.Lag,
    "lead": exp.Lead,
    "first_value": exp.FirstValue,
    "last_value": exp.LastValue,
    "nth_value": exp.NthValue,
}
_SET_OPERATIONS = {"union": exp.Union, "intersect": exp.Intersect, "except": exp.Except}


def _case(_: Term, *args: exp.Expr) -> exp.Expr:
    branches = [exp.If(this=test, true=value) for test, value in zip(args[:-1:2], args[1::2], strict=True)]
    return exp.Case(ifs=branches, default=args[-1])


def _connect(term: Term, *args: exp.Expr) -> exp.Expr:
    return enclosed((exp.and_ if term.name == "and" else exp.or_)(*args, copy=False))


def _literal(term: Term) -> exp.Expr:
    if term.text is None:
        return exp.Null()
    if term.type.kind == "string":
        return exp.Literal.string(term.text)
    # Always cast: DuckDB types a bare number by its own rules, and reads one in GROUP BY as a position.
    return fill(f"CAST(a AS {type_name(term.type)})", term.text)


_BUILDERS: dict[str, Builder] = {
    "literal": _literal,
    "column": lambda term: exp.column(term.text, table=term.source, quoted=True),
    "variable": lambda term: exp.column(term.text),
    "cast": lambda term, value: convert(value, term.args[0].type, term.type),
    "timestamp_seconds": lambda term, value: convert(value, term.args[0].type, TIMESTAMP),
    # The arguments stay in the tree, as one of them may be the aggregate that makes the query give one row.
    "null_of": lambda _, *args: fill("CASE WHEN a IS NULL THEN NULL END", function("row", *args)),
    "in": lambda _, value, *options: enclosed(exp.In(this=value, expressions=list(options))),
    "row": lambda _, *values: function("row", *values),
    "in_rows": lambda _, row, *rows: function("list_contains", function("list_value", *rows), row),
    "array": lambda _, *items: function("list_value", *items),
    "case": _case,
    "and": _connect,
    "or": _connect,
    **numbers.BUILDERS,
    **strings.BUILDERS,
    **times.BUILDERS,
    **nested.BUILDERS,
}


class Writer:
    def __init__(self, now: datetime) -> None:
        self._now = now

    def term(self, term: Term) -> exp.Expr:
        if term.name == "lambda":
            return exp.Lambda(this=self.term(term.args[1]), expressions=[variable(term.args[0].text or "")], colon=True)
        args = [self.term(arg) for arg in term.args]
        if term.aggregation:
            return self._aggregate(term, term.aggregation, args)
        if term.query:
            return self._subquery(term.name, self.query(term.query), args)
        if term.name in ("current_date", "current_timestamp"):
            return convert(fill("CAST(a AS TIMESTAMPTZ)", self._now.isoformat()), TIMESTAMP, term.type)
        if term.name in _SAME_NAME:
            return function(term.name, *args)
        if term.name in _BUILDERS:
            value = _BUILDERS[term.name](term, *args)
        else:
            value = fill(_TEMPLATES.get(term.name) or _TEMPLATES[f"{term.name}/{len(args)}"], *args)
        return nested.without_nan(value, term) if term.name in nested.READS else value

    def _subquery(self, name: str, query: exp.Query, args: list[exp.Expr]) -> exp.Expr:
        if name == "any_row":
            return enclosed(exp.Exists(this=query))
        return enclosed(exp.In(this=args[0], query=exp.Subquery(this=query))) if args else exp.Subquery(this=query)

    def _aggregate(self, term: Term, clauses: Aggregation, args: list[exp.Expr]) -> exp.Expr:
        def over_rows(name: str, *values: exp.Expr) -> exp.Expr:
            values = tuple(value.copy() for value in values)
            node = (
                function(name, exp.Distinct(expressions=list(values))) if clauses.distinct else function(name, *values)
            )
            if clauses.ignore_nulls:
                node = exp.IgnoreNulls(this=_CAN_IGNORE_NULLS[name].from_arg_list(values))
            if clauses.where:
                node = exp.Filter(this=node, expression=exp.Where(this=self.term(clauses.where)))
            return self._window(node, clauses.window) if clauses.window else node

        if term.name == "count" and len(args) != 1:
            return over_rows("count", _unless_any_null(args) if args else exp.Star())
        if term.name == "count_if":
            # DuckDB's own is null where there are no rows.
            return over_rows("count", fill("CASE WHEN a THEN 1 END", *args))
        if term.name == "avg" and term.type.precision:
            precision, scale = digits_of(term.args[0].type)
            total = decimal_type(precision + 10, scale)
            return numbers.divide(over_rows("sum", *args), over_rows("count", *args), total, BIGINT, term.type)
        if term.name == "corr":
            return fill("NULLIF(a, 'nan')", over_rows("corr", *args))
        if term.name.startswith("percentile"):
            args = [args[0], fill("CAST(a AS DOUBLE)", term.args[1].text or "")]
        return over_rows(_AGGREGATES.get(term.name, term.name), *args)

    def _window(self, node: exp.Expr, window: Window) -> exp.Expr:
        spec = None
        if window.frame:
            kind, start, end = window.frame
            edges = {"start": self._edge(start), "start_side": start.side, "end": self._edge(end), "end_side": end.side}
            spec = exp.WindowSpec(kind=kind, **edges)
        partition = [self.term(term) for term in window.partition]
        order = _order(window.order, [self.term(key.term) for key in window.order])
        return exp.Window(this=node, partition_by=partition, order=order, spec=spec, over="OVER")

    def _edge(self, edge: FrameEdge) -> exp.Expr | str:
        if edge.offset is None:
            return "UNBOUNDED" if edge.side else "CURRENT ROW"
        offset = self.term(edge.offset)
        return times.as_interval(offset, edge.offset.type) if edge.offset.type.kind in INTERVALS else offset

    def query(self, query: Query) -> exp.Query:
        if isinstance(query, SetOperation):
            left, right = (exp.Subquery(this=self.query(side)) for side in (query.left, query.right))
            return _SET_OPERATIONS[query.operator](this=left, expression=right, distinct=query.distinct)
        # `*` has no columns where the rule needs none.
        outputs = [self.term(term) for term in query.outputs] or [exp.Null()]
        select = exp.Select(
            expressions=[exp.Alias(this=value, alias=variable(output_name(at))) for at, value in enumerate(outputs)],
            joins=[self._join(source) for source in query.sources[1:]],
            order=_order(query.order, [self._key(key.term, query) for key in query.order]),
        )
        if query.sources:
            select.set("from_", exp.From(this=self._source(query.sources[0])))
        if query.ctes:
            ctes = [
                exp.CTE(this=self.query(cte), alias=exp.TableAlias(this=variable(name))) for name, cte in query.ctes
            ]
            select.set("with_", exp.With(expressions=ctes))
        if query.distinct:
            select.set("distinct", exp.Distinct())
        if query.group:
            select.set("group", exp.Group(expressions=[self._key(term, query) for term in query.group]))
        for clause, test in ((exp.Where, query.where), (exp.Having, query.having), (exp.Qualify, query.qualify)):
            if test:
                select.set(clause.key, clause(this=self.term(test)))
        for bound, rows in ((exp.Limit, query.limit), (exp.Offset, query.offset)):
            if rows is not None:
                select.set(bound.key, bound(expression=exp.Literal.number(rows)))
        return select

    def _key(self, term: Term, query: Select) -> exp.Expr:
        if term in query.outputs:
            return exp.Literal.number(query.outputs.index(term) + 1)
        return function("coalesce", self.term(term)) if term.name == "literal" else self.term(term)

    def _source(self, source: Source) -> exp.Expr:
        alias = exp.TableAlias(this=variable(source.alias))
        if isinstance(source.relation, str):
            return exp.Table(this=variable(source.relation), alias=alias)
        return exp.Subquery(this=self.query(source.relation), alias=alias)

    def _join(self, source: Source) -> exp.Expr:
        how = {"side" if source.join in ("LEFT", "RIGHT", "FULL") else "kind": source.join}
        return exp.Join(this=self._source(source), on=self.term(source.on) if source.on else exp.true(), **how)


def _unless_any_null(values: list[exp.Expr]) -> exp.Expr:
    missing = exp.or_(*(value.is_(exp.Null()) for value in values))
    return fill("CASE WHEN NOT a THEN b END", enclosed(missing), function("row", *values))


def _order(keys: tuple[SortKey, ...], values: list[exp.Expr]) -> exp.Order | None:
    ordered = [
        exp.Ordered(this=value, desc=key.descending, nulls_first=key.nulls_first)
        for key, value in zip(keys, values, strict=True)
    ]
    return exp.Order(expressions=ordered) if keys else None
