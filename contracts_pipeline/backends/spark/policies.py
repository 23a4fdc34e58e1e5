"""Databricks' attribute-based policies, which filter rows and mask columns without a sign in the catalog.

They rule out time travel, except on a table that has both catalog commits and column mapping, as managed Iceberg has.
"""

import re
from collections.abc import Iterable, Mapping

from contracts_pipeline.backends.spark.cluster import AccessRefused, Cluster, StatementFailed

_CATALOG_COMMITS = re.compile(r"catalogManaged|catalogOwned|icebergWriterCompat", re.IGNORECASE)


def travels_under_policies(properties: Mapping[str, str], features: Iterable[str] = ()) -> bool:
    """Returns whether time travel would work on a Delta table even if a policy applied to it."""
    is_mapped = properties.get("delta.columnMapping.mode", "none").lower() != "none"
    return is_mapped and any(map(_CATALOG_COMMITS.search, (*properties, *features)))


def may_have_policies(cluster: Cluster, name: str) -> bool:
    """Returns False only if the cluster shows that the table, whose `name` is SQL, has no filter or mask by policy."""
    try:
        policies = cluster.run(f"SHOW EFFECTIVE POLICIES ON TABLE {name}").to_pylist()
    except (StatementFailed, AccessRefused):  # it takes READ METADATA, MANAGE or ownership
        return True
    return any(policy.get("Policy Type") not in ("GRANT", "DENY") for policy in policies)
