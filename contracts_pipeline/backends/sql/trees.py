"""Short ways to build sqlglot trees. Column names and users' values enter only as identifiers and literals."""

from collections.abc import Iterable, Sequence

from sqlglot import exp

from contracts_pipeline.contract.rules.errors import TABLE


def column(name: str, table: str | None = None) -> exp.Expr:
    return exp.Column(this=exp.Identifier(this=name, quoted=True), table=exp.to_identifier(table))


def number(value: int) -> exp.Expr:
    return exp.Literal.number(value)


def named(value: exp.Expr, name: str) -> exp.Expr:
    return exp.Alias(this=value, alias=exp.Identifier(this=name, quoted=True))


def function(name: str, *args: exp.Expr) -> exp.Expr:
    """Returns a call that sqlglot prints under exactly this name, in any dialect."""
    return exp.Anonymous(this=name, expressions=list(args))


def select(values: Iterable[exp.Expr], rows: exp.Select, alias: str = TABLE) -> exp.Select:
    return exp.Select(expressions=list(values)).from_(rows.subquery(alias, copy=False), copy=False)


def count_rows() -> exp.Expr:
    return exp.Count(this=exp.Star())


def or_zero(value: exp.Expr) -> exp.Expr:
    return exp.Coalesce(this=value, expressions=[number(0)])


def all_of(parts: Sequence[exp.Expr]) -> exp.Expr:
    return _connected(exp.And, parts) if parts else exp.true()


def any_of(parts: Sequence[exp.Expr]) -> exp.Expr:
    return _connected(exp.Or, parts) if parts else exp.false()


def _connected(connector: type[exp.And] | type[exp.Or], parts: Sequence[exp.Expr]) -> exp.Expr:
    """Returns a balanced tree, since a chain of a thousand parts is deeper than parsers go."""
    if len(parts) == 1:
        return exp.Paren(this=parts[0])
    half = len(parts) // 2
    left, right = _connected(connector, parts[:half]), _connected(connector, parts[half:])
    return exp.Paren(this=connector(this=left, expression=right))


def negated(condition: exp.Expr) -> exp.Expr:
    return exp.Not(this=exp.Paren(this=condition))


def is_null(value: exp.Expr) -> exp.Expr:
    return exp.Is(this=value, expression=exp.Null())


def when(condition: exp.Expr, value: exp.Expr) -> exp.Expr:
    return exp.Case(ifs=[exp.If(this=condition, true=value)])


def numbered(values: Iterable[exp.Expr]) -> list[exp.Expr]:
    return [named(value, f"n{place}") for place, value in enumerate(values)]
