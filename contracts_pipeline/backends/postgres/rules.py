"""Writes the rules whose every step means in PostgreSQL what it means in Spark: comparisons, logic and exact sums."""

import re
from collections.abc import Callable, Mapping
from datetime import datetime

from sqlglot import exp

from contracts_pipeline.backends.postgres.types import by_bytes
from contracts_pipeline.backends.sql.literals import cast
from contracts_pipeline.backends.sql.rules import functions
from contracts_pipeline.backends.sql.trees import count_rows, function, is_null, named, negated, number, when
from contracts_pipeline.contract.rules.coercion import digits_of
from contracts_pipeline.contract.rules.errors import TABLE, RuleError, shallow
from contracts_pipeline.contract.rules.sql import RuleSql
from contracts_pipeline.contract.rules.terms import Aggregation, Query, Select, Term, output_name
from contracts_pipeline.contract.types import FLOATS, INTEGER_BITS, MAX_PRECISION, TEMPORAL, DataType

_INTEGERS = ("smallint", "int", "bigint")
_EXACT = (*_INTEGERS, "decimal")
_WITHOUT_ZONE = ("date", "timestamp_ntz")
_KINDS = (*_EXACT, *FLOATS, *TEMPORAL, "string", "boolean")
_COMPARISONS: dict[str, type[exp.Binary]] = {
    "=": exp.EQ,
    "<>": exp.NEQ,
    "<": exp.LT,
    "<=": exp.LTE,
    ">": exp.GT,
    ">=": exp.GTE,
    "equal_null": exp.NullSafeEQ,
    "distinct_from": exp.NullSafeNEQ,
}
_ARITHMETIC: dict[str, type[exp.Binary]] = {"+": exp.Add, "-": exp.Sub, "*": exp.Mul}
_AS_EVERYWHERE = ("column", "and", "or", "in", "case", "coalesce")
_DIGITS_OF_A_DOUBLE = 15


class SimpleRules:
    """Raises RuleError for any other rule, which the embedded engine then runs."""

    def __init__(self, now: datetime, local_time: Callable[[exp.Expr], exp.Expr]) -> None:
        """`local_time` gives an instant on the clock of the contract's zone."""
        self._now, self._local_time = now, local_time

    def rule(self, rule: RuleSql, columns: Mapping[str, DataType]) -> exp.Expr:
        resolved = rule.resolve(columns)
        with shallow():
            return self._term(resolved) if isinstance(resolved, Term) else self._select(resolved)

    def _select(self, query: Query) -> exp.Expr:
        """Writes aggregates over the table alone, with a filter and with groups that are among its columns."""
        if not isinstance(query, Select) or [source.relation for source in query.sources] != [TABLE]:
            raise RuleError("only a query of the table alone runs in PostgreSQL")
        plain = Select(outputs=query.outputs, sources=query.sources, where=query.where, group=query.group)
        if query != plain or not all(key in query.outputs for key in query.group):
            raise RuleError("the query has a clause that does not run in PostgreSQL")
        outputs = [named(self._term(term), output_name(place)) for place, term in enumerate(query.outputs)]
        select = exp.select(*outputs).from_(exp.table_(TABLE, alias=query.sources[0].alias), copy=False)
        if query.where:
            select.where(self._term(query.where), copy=False)
        return select.group_by(*(number(query.outputs.index(key) + 1) for key in query.group), copy=False)

    def _aggregate(self, term: Term, args: list[exp.Expr]) -> exp.Expr | None:
        clauses, kinds = term.aggregation, {arg.type.kind for arg in term.args}
        if not clauses or clauses != Aggregation(distinct=clauses.distinct) or len(args) > 1:
            return None
        if term.name == "count_if" and not clauses.distinct:
            return exp.Count(this=when(args[0], number(1)))
        if term.name == "count" and not args:
            return count_rows()
        is_exact_sum = term.name == "sum" and kinds <= set(_EXACT)
        if is_exact_sum or term.name == "count" or (term.name in ("min", "max") and "boolean" not in kinds):
            return cast(functions.aggregate_call(term.name, args, clauses), term.type)
        return None

    def _term(self, term: Term) -> exp.Expr:
        write = self._aggregate if term.aggregation else self._call
        is_plain = term.type.kind in _KINDS and not term.query
        if not is_plain or (tree := write(term, [self._term(arg) for arg in term.args])) is None:
            raise RuleError(f"{term.name} does not run in PostgreSQL")
        return tree if isinstance(tree, exp.Column | exp.Paren | exp.Cast) else exp.Paren(this=tree)

    def _call(self, term: Term, args: list[exp.Expr]) -> exp.Expr | None:
        kinds = {arg.type.kind for arg in term.args}
        match term.name:
            case "literal":
                return _literal(term)
            case "current_timestamp":
                return cast(exp.Literal.string(self._now.isoformat()), term.type)
            case "cast" if _keeps_the_value(term.args[0], term.type):
                return cast(args[0], term.type)
            case "cast" if term.type.kind in _WITHOUT_ZONE and kinds <= set(TEMPORAL):
                return cast(self._local_time(args[0]) if "timestamp" in kinds else args[0], term.type)
            case "month" | "day" | "hour" | "minute" if kinds <= set(_WITHOUT_ZONE):
                return cast(exp.Extract(this=exp.var(term.name), expression=args[0]), term.type)
            case "not":
                return negated(args[0])
            case "isnull":
                return is_null(args[0])
            case "isnotnull":
                return negated(is_null(args[0]))
            case "length" if kinds == {"string"}:
                return function("length", *args)
            case "if":
                return functions.BUILDERS["case"](term, *args)
            case name if name in _AS_EVERYWHERE and (name != "in" or len(kinds) == 1):
                return functions.BUILDERS[name](term, *args)
            case name if name in _COMPARISONS and len(kinds) == 1:
                return _COMPARISONS[name](this=args[0], expression=args[1])
            case "%" if kinds == {term.type.kind} <= set(_INTEGERS):
                return exp.Mod(this=args[0], expression=exp.Nullif(this=args[1], expression=cast(number(0), term.type)))
            # Spark rounds a result only at the greatest precision. An integer that overflows is an error in both.
            case name if name in _ARITHMETIC and len(args) == 2 and kinds == {term.type.kind} <= set(_EXACT):
                is_exact = (term.type.precision or 0) < MAX_PRECISION
                return _ARITHMETIC[name](this=args[0], expression=args[1]) if is_exact else None
        return None


def _literal(term: Term) -> exp.Expr | None:
    if term.text is not None and term.type.kind == "string":
        return None if "\0" in term.text else by_bytes(exp.Literal.string(term.text))
    if term.type.kind in TEMPORAL and not (term.type.kind == "date" and _is_date_literal(term)):
        return None
    value = exp.Null() if term.text is None else exp.Literal.string(term.text)
    return exp.cast(value, "boolean") if term.type.kind == "boolean" else cast(value, term.type)


def _is_date_literal(term: Term) -> bool:
    return term.name == "literal" and bool(re.fullmatch(r"[1-9][0-9]{3}-[0-9]{2}-[0-9]{2}", term.text or ""))


def _keeps_the_value(value: Term, to: DataType) -> bool:
    held = value.type
    if held.kind in _INTEGERS and to.kind in _INTEGERS:
        return INTEGER_BITS[held.kind] <= INTEGER_BITS[to.kind]
    if held.kind in _EXACT and to.kind == "decimal":
        (digits, scale), (most_digits, most_scale) = digits_of(held), digits_of(to)
        return scale <= most_scale and digits - scale <= most_digits - most_scale
    if to.kind == "double":
        return held.kind in FLOATS or (held.kind in _EXACT and digits_of(held)[0] <= _DIGITS_OF_A_DOUBLE)
    return to.kind == "date" and _is_date_literal(value)
