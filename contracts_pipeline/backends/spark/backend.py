"""The Spark backend, and what it shares with a Databricks SQL warehouse."""

import os
import re
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

from contracts_pipeline.backends.backend import Backend
from contracts_pipeline.backends.datasets import DatasetName, dataset_at
from contracts_pipeline.backends.engine import Engine, Parent
from contracts_pipeline.backends.spark.cluster import Cluster, Description, StatementFailed
from contracts_pipeline.backends.spark.errors import is_absent
from contracts_pipeline.backends.spark.tables import (
    RemoteDelta,
    RemoteTable,
    SparkFrame,
    as_source_error,
    fingerprint_of,
    open_described,
)
from contracts_pipeline.backends.table import FileNotes, Table
from contracts_pipeline.checks.context import CheckContext
from contracts_pipeline.checks.measures import Unmeasured
from contracts_pipeline.contract.errors import SourceError
from contracts_pipeline.contract.keys import ForeignKey, Key
from contracts_pipeline.contract.model import Contract
from contracts_pipeline.contract.source import format_of, is_path, is_uri, table_name
from contracts_pipeline.contract.uris import without_secrets

if TYPE_CHECKING:
    from contracts_pipeline.backends.capabilities import Profiler, RemoteFrame, TextPatterns
    from contracts_pipeline.backends.table_store.base import TableStore

_SHORT_NAME = re.compile(r"\w{1,127}(\.\w{1,127})?")
OUTSIDE_UNITY = ("hive_metastore", "spark_catalog")


@dataclass(frozen=True)
class _Address:
    """Where a source would be on a cluster."""

    cluster: Cluster
    name: str  # as SQL
    label: str
    describe: Callable[[], Description | None]
    if_absent: str | None  # the error; None for a URI, which may hold plain files for the embedded engine
    unity_name: Sequence[str] | None = None

    def described(self) -> Description | None:
        with as_source_error(self.label):
            found = self.describe()
        if found is None and self.if_absent:
            raise SourceError(self.if_absent)
        return found


class ClusterBackend(Backend):
    """A backend that runs Spark SQL. When `settings.engine` names it, it has every catalog and every Delta URI."""

    needs_pandas = True

    @property
    @abstractmethod
    def cluster(self) -> Cluster:
        """The cluster that the settings name. Nothing connects before the first request."""

    @property
    def is_on_databricks(self) -> bool:
        """Whether its catalogs are those of Unity Catalog. It asks no server."""
        return True

    @property
    def workspace_host(self) -> str | None:
        return os.environ.get("DATABRICKS_HOST")

    def claims(self, data: object) -> bool:
        return self._address(data) is not None

    def open(self, contract: Contract, data: object, *, partial: bool, beside: Table | None) -> Table | None:
        # A frame's own session resolves its parents' names, so that one statement can read both.
        cluster = beside.cluster if isinstance(beside, RemoteTable) else None
        if self.is_own_frame(data):
            return SparkFrame(data, self.settings, cluster)
        address = self._address(contract.source if data is None else data, cluster)
        if address is None or (found := address.described()) is None:
            return None
        table = open_described(address.cluster, address.name, address.label, found, self.settings.storage_options)
        table.unity_name = address.unity_name
        return table

    def open_again(self, contract: Contract, data: object, notes: FileNotes) -> Table | None:
        table = super().open_again(contract, data, notes)
        if isinstance(table, RemoteDelta):
            from contracts_pipeline.backends.spark.incremental.parts import find_parts

            table.find_files = partial(find_parts, table, contract, notes)
        return table

    def has_grants(self, source: str) -> bool:
        return bool((address := self._address(source)) and address.unity_name)

    def dataset_name(self, contract: Contract, source: str) -> DatasetName:
        if is_uri(source):
            return dataset_at(source)
        catalog, schema, table = table_name(source)
        name = f"{self.settings.catalogs.get(catalog, catalog)}.{schema}.{table}".lower()
        if not self.has_grants(source):
            return DatasetName(self.name, name)
        host = urlsplit(f"//{(self.workspace_host or '').rpartition('://')[2]}").netloc.rpartition("@")[2]
        return DatasetName(f"unitycatalog://{host.lower()}" if host else "unitycatalog", name)

    def fingerprint(self, contract: Contract) -> str | None:
        address = self._address(contract.source)
        if address is None or (found := address.described()) is None:
            return None
        options, in_unity = self.settings.storage_options, bool(address.unity_name)
        with as_source_error(address.label):
            return fingerprint_of(address.cluster, address.name, address.label, found, options, in_unity=in_unity)

    def engine(
        self,
        table: Table,
        context: CheckContext,
        parents: Mapping[ForeignKey, Parent | Unmeasured],
        progress: Callable[[str], None],
        taken: Mapping[Key, Parent | Unmeasured],
    ) -> Engine:
        from contracts_pipeline.backends.spark.engine import SparkEngine

        assert isinstance(table, RemoteTable)
        return SparkEngine(table, context, parents, progress, taken)

    def has_catalog(self, catalog: str) -> bool:
        return self.settings.engine == self.name

    def schemas(self, catalog: str) -> list[str]:
        with as_source_error(catalog):
            found = self.cluster.schemas(self.settings.catalogs.get(catalog, catalog))
        return [name for name in found if name != "information_schema"]

    def tables(self, catalog: str, schema: str) -> list[str]:
        with as_source_error(f"{catalog}.{schema}"):
            return self.cluster.tables(self.settings.catalogs.get(catalog, catalog), schema)

    def table_store(self, catalog: str, schema: str) -> "TableStore":
        from contracts_pipeline.backends.spark.table_store.in_catalog import InCatalog

        return InCatalog(self.settings, catalog, schema, self.cluster)

    def fetch_parent(self, parent: Parent, child: Parent | None, zone: ZoneInfo) -> Parent:
        from contracts_pipeline.backends.spark.sent_keys import LocalKeys, fetched, stand_in

        if child is None:
            return fetched(parent)
        return stand_in(parent, LocalKeys.of(child.table, child.layout, child.key), zone)

    def profiler(self, table: Table, columns: Sequence[str], patterns: "TextPatterns", most_rows: int) -> "Profiler":
        from contracts_pipeline.backends.spark.profiler import SparkProfiler

        assert isinstance(table, RemoteTable)
        return SparkProfiler(table, columns, patterns, most_rows)

    def _address(self, source: object, cluster: Cluster | None = None) -> _Address | None:
        """Returns None for a source that is not this backend's. `cluster` stands in for the backend's own."""
        if self.settings.engine != self.name or not isinstance(source, str) or "\n" in source:
            return None
        from contracts_pipeline.backends.spark.quoting import quoted

        cluster = cluster or self.cluster
        if is_uri(source):
            uri = without_secrets(source)
            if source.startswith("file://") or format_of(uri) or re.search(r"[*?\[]", uri):
                return None
            name = f"delta.{quoted(uri)}"
            return _Address(cluster, name, uri, partial(_describe_path, cluster, name, uri), None)
        if is_path(source):
            return None
        try:
            catalog, schema, table = table_name(source)
        except ValueError:
            # It may be a temporary view, or a table of the session's current catalog. A file of that name comes first.
            if not cluster.has_session or not _SHORT_NAME.fullmatch(source) or Path(source).exists():
                return None
            parts = tuple(source.split("."))
            cause = "the Spark session has no table or view of this name, and no such file or folder is here"
        else:
            parts = (self.settings.catalogs.get(catalog, catalog), schema, table)
            cause = f"the cluster's catalog has no table {'.'.join(parts)}, or hides it from this user"
        in_unity = len(parts) == 3 and parts[0].lower() not in OUTSIDE_UNITY and self.is_on_databricks
        describe = partial(cluster.describe, parts)
        return _Address(cluster, quoted(*parts), source, describe, f"{source}: {cause}", parts if in_unity else None)


class SparkBackend(ClusterBackend):
    """A Spark session. It takes Spark frames whatever `settings.engine` says."""

    name = "spark"

    @cached_property
    def cluster(self) -> Cluster:
        from contracts_pipeline.backends.spark.spark_cluster import SparkCluster

        return SparkCluster(self.settings)

    @property
    def is_on_databricks(self) -> bool:
        has_connect = find_spec("databricks") and find_spec("databricks.connect")
        return bool(os.environ.get("DATABRICKS_RUNTIME_VERSION") or has_connect)

    def claims(self, data: object) -> bool:
        return self.is_own_frame(data) or super().claims(data)

    @staticmethod
    def is_own_frame(data: object) -> bool:
        # It goes by the class's name, so that recognising a frame does not import pyspark.
        return any(cls.__name__ == "DataFrame" and cls.__module__.startswith("pyspark.") for cls in type(data).__mro__)

    def remote_frame(self, frame: Any) -> "RemoteFrame":
        from contracts_pipeline.backends.spark.gate.frame import GatedFrame

        return GatedFrame(frame, self.settings)


def _describe_path(cluster: Cluster, name: str, uri: str) -> Description | None:
    try:
        schema = cluster.schema_of(name)
    except StatementFailed as failure:
        if is_absent(failure):
            return None
        raise
    detail = cluster.detail(name)
    size = detail.get("sizeInBytes")
    by = tuple(detail.get("partitionColumns") or ())
    return Description(
        schema=schema, is_delta=True, id=detail.get("id"), location=uri, size_in_bytes=size, partitioned_by=by
    )
