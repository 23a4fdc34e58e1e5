"""Which tables of a schema have a contract, and which have none."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from contracts_pipeline.contract.model import PRECEDENCE, Contract
from contracts_pipeline.contract.source import expanded, is_path, is_uri, table_name
from contracts_pipeline.errors import ContractError, SourceError
from contracts_pipeline.settings import Settings


@dataclass(frozen=True)
class Claim:
    """A contract's hold on a table."""

    contract: str
    status: str
    place: str


@dataclass(frozen=True)
class Coverage:
    catalog: str
    schema: str
    tables: Mapping[str, Claim | None]

    @property
    def uncovered(self) -> list[str]:
        return [table for table, claim in self.tables.items() if claim is None]

    @property
    def drafted(self) -> list[str]:
        """Tables whose only contract is a draft, which promises nothing yet."""
        return [table for table, claim in self.tables.items() if claim and claim.status == "draft"]

    @property
    def in_force(self) -> int:
        return len(self.tables) - len(self.uncovered) - len(self.drafted)


def place_of(source: str, settings: Settings, folder: Path | None = None) -> str:
    """Equal for two sources that lead to one table, be it by name, by path or through a mapped catalog."""
    if not is_path(source):
        with suppress(ValueError):
            catalog, schema, table = table_name(source)
            return place_of(f"{schema_location(settings, catalog, schema)}/{table}", settings)
    if is_uri(source) and not source.startswith("file://"):
        return source.rstrip("/")
    return os.path.realpath((folder or Path()) / expanded(source.removeprefix("file://")))


def claims_of(contracts: Iterable[Contract], settings: Settings) -> list[Claim]:
    return [
        Claim(c.name, c.status, place_of(c.source, settings, c.origin.path and c.origin.path.parent))
        for c in contracts
        if c.source
    ]


def coverage_of(settings: Settings, catalog: str, schema: str, claims: Iterable[Claim]) -> Coverage:
    """A retired contract covers nothing. Raises SourceError if the schema cannot be listed."""
    live = (claim for claim in claims if claim.status in PRECEDENCE and claim.status != "retired")
    held = {claim.place: claim for claim in sorted(live, key=lambda claim: -PRECEDENCE.index(claim.status))}
    location = schema_location(settings, catalog, schema)
    tables = tables_in(location, f"{catalog}.{schema}", settings)
    return Coverage(catalog, schema, {table: held.get(place_of(f"{location}/{table}", settings)) for table in tables})


def schemas_named(sources: Iterable[str | None]) -> list[tuple[str, str]]:
    found = set()
    for source in sources:
        if source and not is_path(source):
            with suppress(ValueError):
                found.add(table_name(source)[:2])
    return sorted(found)


def split_schema(catalog: str | None, schema: str | None) -> tuple[str | None, str | None]:
    """The flags `--catalog` and `--schema`, of which the second may name both."""
    catalog = catalog and catalog.strip("`")
    if schema and "." in schema:
        inner, schema = (part.strip("`") for part in schema.split(".", 1))
        if catalog not in (None, inner):
            raise ContractError(f"the flags name two catalogs, {catalog} and {inner}")
        catalog = inner
    return catalog, schema and schema.strip("`")


def schema_location(settings: Settings, catalog: str, schema: str | None = None) -> str:
    location = f"{settings.lake.rstrip('/')}/{settings.catalogs.get(catalog, catalog)}"
    return f"{location}/{schema}" if schema else location


def tables_in(location: str, label: str, settings: Settings) -> list[str]:
    """The Delta tables directly below. A folder that cannot be entered counts, since it may well be one."""
    folders = folders_in(location, label, settings)
    if is_uri(location):
        return [name for name in folders if "_delta_log" in _remote_folders(f"{location}/{name}", label, settings)]
    paths = {name: Path(location, name) for name in folders}
    return [name for name, path in paths.items() if not os.access(path, os.X_OK) or (path / "_delta_log").is_dir()]


def folders_in(location: str, label: str, settings: Settings) -> list[str]:
    if is_uri(location):
        names = _remote_folders(location, label, settings)
    else:
        try:
            names = [entry.name for entry in os.scandir(location) if entry.is_dir()]
        except OSError as error:
            cause = f"{location} cannot be listed: {error.strerror}"
            raise SourceError(f"{label}: {cause}; the lake is set by CONTRACTS_LAKE") from None
    return sorted(name for name in names if not name.startswith("."))


def _remote_folders(location: str, label: str, settings: Settings) -> list[str]:
    from deltalake.fs import DeltaStorageHandler
    from pyarrow.fs import FileSelector, FileType

    try:
        store = DeltaStorageHandler(location, dict(settings.storage_options) or None)
        entries = store.get_file_info_selector(FileSelector("", recursive=False))
    except Exception:  # its text may hold a signed address
        raise SourceError(f"{label}: the storage could not be listed; check the address and the credentials") from None
    return [entry.base_name for entry in entries if entry.type == FileType.Directory]
