import pytest
from deltalake import write_deltalake

from contracts_pipeline.governance.alerts.tables import ALERT_STATE, DELIVERIES


def test_the_monitor_command_alerts_retries_and_recovers(shop, web, cli, secret):
    table = shop.root / "lake/main/shop/orders"
    write_deltalake(table, shop.data("high"))
    web.answers["pager"] = [500, 500]
    first = cli("monitor", "--contract-path", "contracts")
    assert (first.code, web.events("pager")) == (0, [])
    assert secret not in first.out + first.err
    assert cli("monitor", "--contract-path", "contracts", "--alert-on-breach").code == 1
    write_deltalake(table, shop.data(), mode="overwrite")
    cli("monitor", "--contract-path", "contracts")
    assert web.events("pager") == ["trigger", "resolve"]


@pytest.mark.parametrize("broken", [ALERT_STATE, DELIVERIES], ids=lambda table: table.name)
def test_a_run_that_cannot_store_what_it_has_alerted_fails_and_says_why(shop, web, cli, broken):
    write_deltalake(shop.root / "lake/main/shop/orders", shop.data("high"))
    (shop.root / "lake/main/data_governance").mkdir()
    (shop.root / "lake/main/data_governance" / broken.name).write_text("in the way")
    done = cli("monitor", "--contract-path", "contracts")
    assert (done.code, web.events("pager")) == (3, ["trigger"])
    assert broken.name in done.err
