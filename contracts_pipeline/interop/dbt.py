"""dbt's properties files, in both directions."""

from contracts_pipeline.interop.dbt_export import to_dbt
from contracts_pipeline.interop.dbt_import import from_dbt

__all__ = ["from_dbt", "to_dbt"]
