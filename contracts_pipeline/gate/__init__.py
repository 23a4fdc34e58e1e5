"""Stopping bad data before it is written. What is not in `__all__` is private."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from contracts_pipeline.gate.consumer import validate_input
    from contracts_pipeline.gate.frames import enforce, split
    from contracts_pipeline.gate.releasing import release
    from contracts_pipeline.gate.writing import write

__all__ = ["enforce", "release", "split", "validate_input", "write"]

# Imported on first use, so that checking a frame does not wait for Delta and the governance tables.
_HOMES = {
    "enforce": "frames",
    "split": "frames",
    "write": "writing",
    "release": "releasing",
    "validate_input": "consumer",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
