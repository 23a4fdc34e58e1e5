from types import SimpleNamespace

import pytest
from deltalake import write_deltalake

import contracts_pipeline as cp


@pytest.fixture
def store(here):
    def write(data, name="orders", schema="sales", **options):
        path = here / "lake/main" / schema / name
        write_deltalake(path, data, **options)
        return path

    return write


@pytest.fixture
def drafted(cli, here):
    """Generates one draft, and insists on the promise that every draft makes."""

    def run(*arguments):
        made = cli(
            "generate", *(arguments or ("--table", "main.sales.orders")), "--output", "out/draft.yaml", "--force"
        )
        assert made.code == 0, made.err
        checked = cli("validate", "out/draft.yaml", "--strict")
        assert checked.code == 0, checked.out + checked.err
        contract = cp.load("out/draft.yaml")
        text = (here / "out/draft.yaml").read_text(encoding="utf-8")
        columns = {str(path): column for path, column in contract.columns.items()}
        types = {name: str(declared) for name, declared in contract.types.items()}
        shown = text + made.out + made.err
        return SimpleNamespace(contract=contract, text=text, shown=shown, columns=columns, types=types)

    return run
