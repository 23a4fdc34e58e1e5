import runpy
import shutil

import pytest
from support import REPOSITORY

import contracts_pipeline as cp


def test_the_pinned_tests_pass_until_a_used_column_changes(cli, here):
    example = runpy.run_path(str(REPOSITORY / "examples/consumer/test_revenue_inputs.py"))
    shutil.copytree(REPOSITORY / "contracts", here / "contracts")
    assert cli("registry", "register").code == 0
    registry = cp.ContractRegistry()
    example["test_our_fixture_looks_like_real_payments"](registry)
    example["test_nothing_that_we_use_has_broken_since"](registry)

    payments = here / "contracts/active/payments.yaml"
    changed = (
        payments.read_text()
        .replace("2.0.0", "3.0.0")
        .replace("amount_cents, type: bigint", "amount_cents, type: double")
    )
    payments.write_text(changed)
    assert cli("registry", "register").code == 0
    with pytest.raises(AssertionError):
        example["test_nothing_that_we_use_has_broken_since"](registry)
