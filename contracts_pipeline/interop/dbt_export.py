"""Contracts as dbt models: columns, constraints and the four generic tests."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from contracts_pipeline.contract.columns import ROOT, Column, Value
from contracts_pipeline.contract.keys import foreign_keys, primary_key
from contracts_pipeline.contract.model import Contract
from contracts_pipeline.contract.writing import Exported, plain, to_yaml
from contracts_pipeline.interop.exporting import Ledger
from contracts_pipeline.interop.importing import sql_text

_JINJA = re.compile(r"\{[{%#]")


def to_dbt(contracts: Sequence[Contract]) -> Exported:
    models, notes = [], []
    for contract in contracts:
        ledger = Ledger(contract, "dbt")
        models.append(_model(contract, ledger))
        notes += ledger.notes()
    return Exported(to_yaml({"version": 2, "models": models}), notes)


def _model_name(name: str) -> str:
    return re.sub(r"\W", "_", name)


def _inert(text: str | None) -> str | None:
    """dbt renders descriptions as Jinja."""
    return text and _JINJA.sub(lambda opening: f"{{{{ '{opening[0]}' }}}}", text)


def _filled(keys: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in keys.items() if value}


def _model(contract: Contract, ledger: Ledger) -> dict[str, Any]:
    key = primary_key(contract)
    # On Databricks a primary key only informs, so it takes no check off the ledger.
    has_key = key and all(path == path.top for path in key)
    owner = {"owner": _inert(contract.producer.team), "contact": _inert(contract.producer.contact)}
    config = {"contract": {"enforced": bool(contract.schema)}, "tags": list(map(_inert, contract.tags)), "meta": owner}
    ledger.open.pop("extra_columns", None)  # an enforced model has exactly its columns
    return _filled(
        {
            "name": _model_name(contract.name),
            "description": _inert(contract.description),
            "config": _filled(config),
            "constraints": has_key and [{"type": "primary_key", "columns": list(map(str, key))}],
            "columns": [_column(contract, column, ledger) for column in contract.schema],
        }
    )


def _column(contract: Contract, column: Column, ledger: Ledger) -> dict[str, Any]:
    top = ROOT.child(column.name)
    for path in contract.columns:
        if path.top == top:
            ledger.take_shape(path)
    tests = list(_tests(contract, column, ledger))
    marks = _filled({"pii": column.pii, "classification": _inert(column.classification)})
    return _filled(
        {
            "name": column.name,
            "data_type": str(ledger.closed(top, column.full_type)),
            "quote": not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", column.name),
            "description": _inert(column.description),
            "constraints": "not_null" in tests and [{"type": "not_null"}],
            "config": marks and {"meta": marks},
            "data_tests": tests,
        }
    )


def _tests(contract: Contract, column: Column, ledger: Ledger) -> Iterator[object]:
    offered: dict[str, tuple[str, dict[str, Any]]] = {"not_null": ("not_null", {}), "unique": ("unique", {})}
    values = column.allowed_values
    if values and not any(_JINJA.search(str(value)) for value in values):
        offered["allowed_values"] = ("accepted_values", _accepted(values))
    for reference in foreign_keys(contract):
        if reference.columns == (ROOT.child(column.name),) and re.fullmatch(r"\w+", reference.parent_columns[0]):
            arguments = {"to": f"ref('{_model_name(reference.parent)}')", "field": reference.parent_columns[0]}
            offered["references"] = ("relationships", arguments)
    for kind, (test, arguments) in offered.items():
        if check := ledger.take(f"{kind}:{column.name}", ("high", "medium", "low")):
            body = _filled({"arguments": arguments, "config": check.severity != "high" and {"severity": "warn"}})
            yield {test: body} if body else test


def _accepted(values: Sequence[Value]) -> dict[str, Any]:
    """dbt puts each value between quotes as it stands, so one that holds a quote must come as finished SQL."""
    if any(isinstance(value, str) and {"'", "\\"} & set(value) for value in values):
        return {"values": [sql_text(str(value)) for value in values], "quote": False}
    if hasattr(values[0], "isoformat") or isinstance(values[0], str):
        return {"values": list(map(str, values))}
    return {"values": plain(values), "quote": False}
