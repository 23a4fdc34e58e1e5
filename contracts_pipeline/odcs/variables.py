"""`${NAME}` and `${NAME:-default}`, taken from the environment."""

import os
import re
from collections.abc import Iterator
from typing import Any

from contracts_pipeline.contract.origin import KeyPath
from contracts_pipeline.odcs.values import Node

# The names left out are a query's own placeholders, which some write with a dollar sign.
_VARIABLE = re.compile(r"\$\{(?!(?:object|table|model|schema|property|column|field)\})([A-Za-z_]\w*)(?::-([^}]*))?\}")
# What a contract says ends up in reports and pull requests.
_SECRET = re.compile(r"SECRET|PASSW|PWD|TOKEN|CREDENTIAL|WEBHOOK|(^|_)(KEY|SAS|DSN)($|_)|APIKEY", re.IGNORECASE)
_READ = {
    *("schema", "properties", "items", "physicalName", "physicalType", "logicalTypeOptions", "enum", "quality"),
    *("servers", "slaProperties", "version", "status"),
}
_NOT_READ = {"description", "customProperties", "authoritativeDefinitions", "implementation"}
_SERVER_KEYS = ("path", "location", "catalog", "schema", "format", "encoding", "delimiter")


def resolve(data: Node) -> None:
    """In place, and only in the keys that decide what is checked. A server's host and user are not among them."""
    for holder, key, _ in _texts(data, ()):
        if _VARIABLE.search(holder[key]):
            holder[key] = _VARIABLE.sub(_value, holder[key])


def variables_in(data: Node) -> Iterator[tuple[KeyPath, str]]:
    for holder, key, at in _texts(data, ()):
        yield from ((at, found[1]) for found in _VARIABLE.finditer(holder[key]))


def unresolved(written: str) -> str | None:
    """Why text that has been through `resolve` cannot be used, if it cannot."""
    found = _VARIABLE.search(written)
    return found and why_unresolved(found[1])


def may_be_secret(name: str) -> bool:
    return bool(_SECRET.search(name))


def holds_secret(written: str) -> bool:
    """A URL with a password or a signature, a webhook, or a connection string."""
    return bool(re.search(r"://[^/@:\s]*:[^@\s]*@|://\S*hook|(sig|signature|token|key|pwd|password)=", written, re.I))


def why_unresolved(name: str) -> str:
    return f"the variable {name} {'may be a secret, so it is not read' if may_be_secret(name) else 'is not set'}"


def _value(found: re.Match[str]) -> str:
    value = None if may_be_secret(found[1]) else os.environ.get(found[1])
    return value or (found[0] if found[2] is None else found[2])


def _texts(holder: Any, at: KeyPath) -> Iterator[tuple[Any, Any, KeyPath]]:
    for key in list(holder) if isinstance(holder, dict) else range(len(holder)):
        if isinstance(key, str) and not _is_read(at, key):
            continue
        if isinstance(holder[key], str):
            yield holder, key, (*at, key)
        elif isinstance(holder[key], dict | list):
            yield from _texts(holder[key], (*at, key))


def _is_read(at: KeyPath, key: str) -> bool:
    if at[:1] == ("servers",):
        return key in _SERVER_KEYS
    is_inside = "slaProperties" in at or not {"logicalTypeOptions", "enum", "quality"}.isdisjoint(at)
    return key not in _NOT_READ if is_inside else key in _READ
