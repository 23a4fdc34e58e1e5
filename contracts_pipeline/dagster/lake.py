"""Where the tables are, and how to reach them."""

import re
from dataclasses import replace
from pathlib import Path

import dagster as dg
from dagster_deltalake.config import AzureConfig, ClientConfig, GcsConfig, LocalConfig, S3Config
from pydantic import Field

from contracts_pipeline.contract.model import Contract
from contracts_pipeline.contract.source import is_uri
from contracts_pipeline.settings import InvalidSettings, Settings, load_settings

StorageConfig = AzureConfig | S3Config | LocalConfig | GcsConfig


class Lake(dg.ConfigurableResource):  # type: ignore[type-arg]
    """The storage that holds `<catalog>/<schema>/<table>`, configured as dagster-deltalake's resources are."""

    url: str | None = Field(default=None, description="A folder or URI. Left out: CONTRACTS_LAKE or contracts.toml.")
    storage_options: StorageConfig = Field(default=LocalConfig(), discriminator="provider", repr=False)
    client_options: ClientConfig | None = Field(default=None, repr=False)


def settings_for(contract: Contract, lake: Lake | None) -> Settings:
    return settings_in(contract.origin.path.parent if contract.origin.path else None, lake)


def settings_in(folder: Path | None, lake: Lake | None) -> Settings:
    """Raises InvalidSettings."""
    settings = load_settings(folder)
    if lake is None:
        return settings
    lake = _with_variables_read(lake)
    options = lake.storage_options.model_dump(exclude_none=True, exclude={"provider"})
    options |= lake.client_options.model_dump(exclude_none=True) if lake.client_options else {}
    url = lake.url or settings.lake
    return replace(
        settings,
        lake=url if is_uri(url) else str(Path(url).expanduser().absolute()),
        storage_options={**settings.storage_options, **{key: str(value) for key, value in options.items()}},
    )


def _with_variables_read(lake: Lake) -> Lake:
    # Not bound to the op as a resource: Dagster would show its secrets in the UI, and would fail the step
    # without a single result when a variable is unset.
    try:
        return lake.process_config_and_initialize()  # type: ignore[no-any-return]
    except dg.DagsterInvalidConfigError as error:
        # Dagster's text can quote the other values.
        unset = re.findall(r'environment variable "(\w+)"', str(error))
        cause = f"the environment variable {unset[0]} is not set" if unset else "a value has the wrong type"
        raise InvalidSettings(f"the lake cannot be configured: {cause}") from None
