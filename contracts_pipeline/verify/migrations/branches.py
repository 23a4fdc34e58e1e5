"""Merges the two states of a table after code that may or may not have run."""

from dataclasses import dataclass, replace

from contracts_pipeline.interop.produced import AS_BEFORE, Cause
from contracts_pipeline.verify.migrations.tables import Table, shape
from contracts_pipeline.verify.migrations.tokens import Cursor


@dataclass(frozen=True)
class Guards:
    """A block's conditions. One that asks the catalog for the very thing to be added only makes it safe to repeat."""

    has_conditions: bool
    names: frozenset[str]
    is_on_columns: bool

    @classmethod
    def of(cls, body: Cursor) -> "Guards":
        texts = frozenset(token.value.lower().rpartition(".")[2] for token in body.tokens if token.kind == "string")
        has_conditions = body.has("END IF", "END LOOP", "END CASE", "END WHILE", "END FOR", "END REPEAT", "RETURN ;")
        return cls(bool(has_conditions), texts, bool(body.words & {"column_name", "attname"}))

    def allow(self, *names: str, table: str | None = None) -> bool:
        asked = (*names, *([table] if table and not self.is_on_columns else []))
        return not self.has_conditions or any(name.lower() in self.names for name in asked)


def merged(before: Table | None, after: Table, cause: Cause, guards: Guards | None) -> Table:
    """Returns a table that is in doubt wherever its two possible states differ."""
    if after.kind == "type":
        return after
    if before is None or before.gone:
        if after.gone:
            return after
        return after if guards and guards.allow(after.name[-1]) else after.doubted(cause)
    if after.gone or any(doubt.column is None for doubt in after.doubts if doubt not in before.doubts):
        new = [doubt.cause for doubt in after.doubts if doubt not in before.doubts]
        return before.doubted(new[0] if new and guards else cause)
    old, now = shape(before), shape(after)
    result = replace(after, doubts=before.doubts, removed=before.removed)
    for name in {**old, **now}:
        if name not in old and guards and guards.allow(name, *old.keys() - now.keys(), table=after.name[-1]):
            continue
        if name in old and name in now and now[name].is_as_strict_as(old[name]):
            result = result.with_column(name, before.columns[name])
            continue
        column = before.columns.get(name) or after.columns[name]
        result = result.with_column(name, replace(column, type=AS_BEFORE)).doubted(cause, name if guards else None)
    return result
