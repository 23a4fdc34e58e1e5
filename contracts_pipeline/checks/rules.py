"""Checks written in SQL."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import Any

from contracts_pipeline import words
from contracts_pipeline.checks.base import Check, PredicateCheck, Verdict, band, in_band, outcome_of
from contracts_pipeline.checks.facts import Occasion
from contracts_pipeline.checks.measures import BreaksRule, Count, Measure, Predicate, Query, columns_of
from contracts_pipeline.contract.columns import ColumnPath


def _one_line(sql: str) -> str:
    return " ".join(sql.split())


@dataclass(frozen=True, kw_only=True)
class RowRule(PredicateCheck):
    kind = "rule"
    category = "rules"

    name: str
    breach: BreaksRule

    @property
    def subject(self) -> str:
        return self.name

    @property
    def needs(self) -> Collection[ColumnPath]:
        return sorted(columns_of(Count(self.breach)), key=str)

    @property
    def promise(self) -> str:
        where = f" where {self.breach.where.text}" if self.breach.where else ""
        return _one_line(self.breach.expression.text + where)

    @property
    def fault(self) -> str:
        return f"{self.name} is broken"

    def predicate(self, occasion: Occasion) -> Predicate:
        return self.breach


@dataclass(frozen=True, kw_only=True)
class QueryRule(Check):
    kind = "rule"
    category = "rules"
    unit = "query result"

    name: str
    query: Query
    low: Decimal | None
    high: Decimal | None

    @property
    def subject(self) -> str:
        return self.name

    @property
    def needs(self) -> Collection[ColumnPath]:
        return sorted(columns_of(self.query), key=str)

    @property
    def promised(self) -> str:
        return band(self.low, self.high)

    def measures(self, occasion: Occasion) -> Sequence[Measure]:
        return (self.query,)

    def judge(self, numbers: Sequence[Any], rows: int, occasion: Occasion) -> Verdict:
        (number,) = numbers
        if number is None or not math.isfinite(number):
            return Verdict("error", f"the query of {self.name} gave {'null' if number is None else 'no finite number'}")
        # Through its text, so that the double nearest to 0.1 meets a bound of 0.1.
        value = Fraction(str(number))
        measured = words.rounded(value, self.low, self.high, 0)
        held = in_band(value, self.low, self.high)
        return Verdict(outcome_of(held), f"the query of {self.name} gives {measured}", measured, float(value))
