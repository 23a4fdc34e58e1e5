"""Rules as vetted Spark SQL."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from sqlglot import exp

from contracts_pipeline.contract.columns import ColumnPath
from contracts_pipeline.contract.rule_syntax import ONE_SELECT, TABLE, RuleError, read_condition, read_query
from contracts_pipeline.contract.types import DataType, match_name
from contracts_pipeline.words import did_you_mean

__all__ = ["TABLE", "RuleError", "RuleSql", "parse_condition", "parse_query"]


@dataclass(frozen=True)
class RuleSql:
    text: str
    tree: exp.Expr = field(compare=False, repr=False)
    columns: frozenset[ColumnPath] = field(compare=False)


def parse_condition(text: str, columns: Mapping[str, DataType]) -> RuleSql:
    return _rule(text, read_condition(text), columns)


def parse_query(text: str, columns: Mapping[str, DataType]) -> RuleSql:
    tree = read_query(text)
    if {table.name for table in tree.find_all(exp.Table)} - {cte.alias for cte in tree.find_all(exp.CTE)} != {TABLE}:
        raise RuleError(ONE_SELECT)
    return _rule(text, tree, columns)


def _rule(text: str, tree: exp.Expr, columns: Mapping[str, DataType]) -> RuleSql:
    aliases = {alias.alias for alias in tree.find_all(exp.Alias)}
    needed = set()
    for column in tree.find_all(exp.Column):
        if name := match_name(column.table, columns) or match_name(column.name, columns):
            needed.add(ColumnPath((name,)))
        elif column.name not in aliases:
            raise RuleError(f"unknown column '{column.name}'{did_you_mean(column.name, columns)}")
    return RuleSql(text, tree, frozenset(needed))
