import pyarrow as pa
import pytest

from contracts_pipeline.generate.personal import kind_by_name, kind_by_values

BY_NAME = {"customerEmail": ["aa-x", "bb-x"], "gender": ["female", "nonbinary"], "approved_by": ["qwu", "zyx"]}
BY_CONTENT = {
    "status": ["ann@example.com", "pending"],
    "type": ["Maria Quill", "John Zed"],
    "kind": ["+44 20 7946 0958", "+44 20 7946 0959"],
    "mode": ["4111 1111 1111 1111", "5555555555554444"],
    "class": ["sk_live_abcdef", "sk_live_ghijkl"],
}
UNCLEAR = {"handler": ["Okonkwo", "Szymanski"], "c7": ["hunter", "swordfish"], "level": ["a8F3kQ9zX1", "Zq81LmP0vv"]}


def test_no_personal_value_reaches_the_draft(store, drafted):
    values = BY_NAME | BY_CONTENT | UNCLEAR
    store(pa.table({name: pair * 20 for name, pair in values.items()}))
    draft = drafted()
    assert {name for name, column in draft.columns.items() if column.pii} == {*BY_NAME, *BY_CONTENT}
    assert [value for pair in values.values() for value in pair if value in draft.shown] == []


def test_nested_values_keys_and_comments_do_not_leak(store, drafted):
    columns = {
        "address": [{"type": "villa"}, {"type": "barge"}] * 20,
        "notes": [["call ann@example.com"]] * 40,
        "extra": pa.array([[("ann@example.com", 1)]] * 40, pa.map_(pa.string(), pa.int64())),
        "seen": [{"ann@example.com": 1}] * 40,
    }
    field = pa.field("email", pa.string(), metadata={"comment": "Such as ann@example.com."})
    store(pa.table(columns).append_column(field, [["ann@example.com"] * 40]))
    draft = drafted()
    assert {name for name, column in draft.columns.items() if column.pii} >= {"address", "notes", "extra", "email"}
    assert "villa" not in draft.shown and "ann@" not in draft.shown


@pytest.mark.parametrize("name", ["email_status", "order_id", "product_name", "shipped_at", "zipper", "token_count"])
def test_harmless_names(name):
    assert kind_by_name(name) is None


def test_a_name_depends_on_what_it_names():
    assert kind_by_name("name", "customers") and not kind_by_name("name", "airports")


@pytest.mark.parametrize("value", ["2026-03-01 10:00:00+01:00", "1.2.3", "12:30:45", "1718000000000000", "JAN", "A-17"])
def test_harmless_values(value):
    assert kind_by_values([value]) is None


def test_values_do_not_leak_through_other_comments_or_columns(store, drafted):
    rows = 6000
    fields = {
        "email": ("Such as u4001@corp.com, or unseen@corp.com.", [f"u{n}@corp.com" for n in range(rows)]),
        "surname": ("Like Quo or van der Zed", ["Quo", "van der Zed", "Okonkwo", "unknown"] * (rows // 4)),
        "role": ("Set by u4003@corp.com, else unknown", ["Okonkwo", "staff"] * (rows // 2)),
        "status": ("Ask team@corp.com", ["open", "unknown"] * (rows // 2)),
    }
    schema = pa.schema(pa.field(name, pa.string(), metadata={"comment": said}) for name, (said, _) in fields.items())
    store(pa.table([values for _, values in fields.values()], schema=schema), description="From u13@corp.com on")
    draft = drafted()
    assert draft.contract.description == "From … on"
    comments = [column.description for column in draft.columns.values()]
    assert comments == ["Such as …, or ….", "Like … or …", "Set by …, else unknown", "Ask team@corp.com"]
    assert "Okonkwo" not in draft.shown and list(draft.columns["status"].allowed_values) == ["open", "unknown"]
