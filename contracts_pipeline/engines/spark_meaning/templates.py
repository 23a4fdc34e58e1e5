"""Fills fixed DuckDB expressions with trees. A template's text never comes from a rule."""

from collections import Counter
from collections.abc import Callable
from functools import cache
from typing import Any, ClassVar

from sqlglot import exp
from sqlglot.dialects.duckdb import DuckDB
from sqlglot.parsers.duckdb import DuckDBParser

# Takes a term and the trees of its arguments.
Builder = Callable[..., exp.Expr]

_SLOTS = "abcdefgh"
_SMALL = 12  # nodes in an argument that is cheaper to repeat than to bind


class _Parser(DuckDBParser):
    """Keeps each call as it is written, where sqlglot would translate it."""

    FUNCTIONS: ClassVar[dict[str, Callable[..., Any]]] = {}
    FUNCTION_PARSERS: ClassVar[dict[str, Callable[..., Any]]] = {
        name: DuckDBParser.FUNCTION_PARSERS[name] for name in ("CAST", "TRY_CAST")
    }


@cache
def _parsed(template: str) -> tuple[exp.Expr, Counter[str]]:
    dialect = DuckDB()
    tree = _Parser(dialect=dialect).parse(dialect.tokenize(template), template)[0]
    assert tree is not None
    # NULLIF is a macro that repeats its first argument.
    repeated = [call.expressions[0] for call in tree.find_all(exp.Anonymous) if call.name == "NULLIF"]
    return tree, Counter(column.name for part in (tree, *repeated) for column in part.find_all(exp.Column))


def fill(template: str, *args: exp.Expr | str | int) -> exp.Expr:
    """The template with a, b, c... replaced by the arguments; text and numbers become literals.

    Large arguments that it repeats are computed once and bound to a name, or nested calls would grow exponentially.
    So are those of a template with TRY, which may hold no aggregate and must not hide an argument's own error.
    """
    tree, uses = _parsed(template)
    given = {slot: exp.convert(arg) for slot, arg in zip(_SLOTS, args, strict=False) if uses[slot]}
    guarded = "TRY(" in template
    varying = {slot: arg for slot, arg in given.items() if not _is_constant(arg)}
    if not any(
        (guarded and not isinstance(arg, exp.Column)) or (uses[slot] > 1 and _is_large(arg))
        for slot, arg in varying.items()
    ):
        return _substitute(tree, given)
    bound = {slot: function("struct_extract", variable("__bound"), exp.Literal.string(slot)) for slot in varying}
    values = function(
        "struct_pack", *(exp.PropertyEQ(this=variable(slot), expression=arg) for slot, arg in varying.items())
    )
    return bind("__bound", values, _substitute(tree, given | bound))


def bind(name: str, value: exp.Expr, body: exp.Expr) -> exp.Expr:
    """The body, in which the name stands for the value."""
    return function("list_extract", each(name, function("list_value", value), body), exp.Literal.number(1))


def each(name: str, items: exp.Expr, body: exp.Expr) -> exp.Expr:
    return function("list_transform", items, exp.Lambda(this=body, expressions=[variable(name)], colon=True))


def _is_constant(node: exp.Expr) -> bool:
    return isinstance(node.this if isinstance(node, exp.Cast | exp.Neg) else node, exp.Literal | exp.Null | exp.Boolean)


def _is_large(node: exp.Expr) -> bool:
    return any(position > _SMALL for position, _ in enumerate(node.walk()))


def _substitute(tree: exp.Expr, given: dict[str, exp.Expr]) -> exp.Expr:
    holder = exp.Paren(this=tree.copy())
    used = set()
    for column in list(holder.find_all(exp.Column)):
        arg = given[column.name]
        column.replace(arg.copy() if column.name in used or arg.parent else arg)
        used.add(column.name)
    return enclosed(holder.this)


def enclosed(node: exp.Expr) -> exp.Expr:
    """Safe as an operand: sqlglot writes a tree without regard to precedence."""
    closed = isinstance(node, exp.Anonymous | exp.Cast | exp.Case | exp.Column | exp.Literal | exp.Paren)
    return node if closed else exp.Paren(this=node)


def function(name: str, *args: exp.Expr) -> exp.Expr:
    return exp.Anonymous(this=name, expressions=list(args))


def variable(name: str) -> exp.Identifier:
    return exp.Identifier(this=name, quoted=False)
