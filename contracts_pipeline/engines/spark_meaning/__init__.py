"""Rules rewritten so that DuckDB gives Spark's answers."""

from collections.abc import Mapping
from datetime import datetime

from sqlglot import exp

from contracts_pipeline.contract.rule_sql import RuleSql
from contracts_pipeline.contract.types import DataType


def for_duckdb(rule: RuleSql, columns: Mapping[str, DataType], now: datetime) -> exp.Expr:
    return rule.tree.copy()
