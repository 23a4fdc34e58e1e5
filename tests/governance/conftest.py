import pytest

from contracts_pipeline.governance.registry import ContractRegistry
from contracts_pipeline.governance.store import Store
from contracts_pipeline.settings import load_settings


@pytest.fixture
def store(here):
    return Store(load_settings())


@pytest.fixture
def registry(here):
    return ContractRegistry(catalog="main", schema="data_governance")
