"""Spark's schema JSON, which is also what a Delta log holds, as our types."""

from typing import Any

from contracts_pipeline.contract.types import DataType, parse_type


def from_spark_json(stored: Any) -> DataType:
    if isinstance(stored, str):
        try:
            return DataType("null") if stored == "void" else parse_type(stored)
        except ValueError:
            return DataType(stored)
    if stored["type"] == "array":
        return DataType("array", element=from_spark_json(stored["elementType"]))
    if stored["type"] == "map":
        return DataType("map", key=from_spark_json(stored["keyType"]), element=from_spark_json(stored["valueType"]))
    if stored["type"] == "struct":
        return DataType("struct", fields=tuple((f["name"], from_spark_json(f["type"])) for f in stored["fields"]))
    return DataType(stored["type"])
