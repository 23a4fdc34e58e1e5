"""A consumer's own tests, pinned to the version of `payments` that its code was written for.

After `make demo`, run them against the demo's registry: CONTRACTS_LAKE=demo/lake .venv/bin/pytest examples/consumer
"""

from datetime import UTC, datetime

import pandas as pd
import pytest

import contracts_pipeline as cp

PINNED = "2.0.0"
TEAM = "finance"


@pytest.fixture(scope="module")
def registry():
    return cp.ContractRegistry()


def test_nothing_that_we_use_has_broken_since(registry):
    pinned, active = registry.get_contract("payments", version=PINNED), registry.get_contract("payments")
    changes = cp.diff(pinned, active).to_dict()["changes"]
    assert [c["message"] for c in changes if "consumers" in c["breaks"] and TEAM in c["consumers"]] == []


def test_our_fixture_looks_like_real_payments(registry):
    now = datetime(2026, 1, 1, tzinfo=UTC)
    payment = {"payment_id": "pay_1", "order_id": "ord_1", "amount_cents": 1200, "fee_cents": 54, "currency": "EUR"}
    fixture = pd.DataFrame([payment | {"status": "captured", "email": "a@example.com", "processed_at": now}])
    orders = pd.DataFrame({"order_id": ["ord_1"]})
    pinned = registry.get_contract("payments", version=PINNED)
    assert cp.validate(pinned, fixture, now=now, references={"orders": orders}).passed
