"""How a cell becomes a value of the declared type."""

from datetime import UTC, date, datetime
from decimal import Decimal as D
from itertools import product

import pytest

from contracts_pipeline.backends.readers.text import decoding

BAD = object()
INF = float("inf")


def column(cells, delimiter=","):
    return f"id{delimiter}x\n" + "".join(f'r{delimiter}"{cell}"\n' for cell in cells)


def types(declared):
    return {"id": "string", "x": declared}


def assert_reads(found, wanted):
    assert found.values["x"] == [None if value is BAD else value for value in wanted]
    assert found.failed.get("x", []) == [row for row, value in enumerate(wanted) if value is BAD]


def utc(*parts):
    return datetime(*parts, tzinfo=UTC)


@pytest.mark.usefixtures("any_block_size")
@pytest.mark.parametrize(
    ("declared", "cells"),
    [
        ("int", {"1": 1, "+2": 2, "-3": -3, "007": 7, " 4 ": 4, "5.0": 5, "1e3": 1000, "−6": -6, "": None}),
        ("int", dict.fromkeys(["1.5", "0x10", "1_0", "--1", "NaN", "inf", "1e-1", "true", "٣", "1e999", "$1"], BAD)),
        ("tinyint", {"127": 127, "-128": -128, "128": BAD, "-129": BAD}),
        ("bigint", {str(2**63 - 1): 2**63 - 1, str(-(2**63)): -(2**63), str(2**63): BAD, str(2**128 + 1): BAD}),
        ("decimal(4,2)", {"99.99": D("99.99"), "1.500": D("1.5"), ".5": D(".5"), "1.": 1, "1e1": 10, "-0.0": 0}),
        ("decimal(4,2)", {"1.005": BAD, "100": BAD, "NaN": BAD, str(2**128 + 1): BAD, "1e-3": BAD}),
        ("decimal(2,2)", {"0.25": D("0.25"), "1": BAD, "0": 0}),
        ("double", {"0.1": 0.1, "1e-3": 0.001, "NaN": None, "-Infinity": -INF, "inf": INF, "1e999": BAD, "5%": BAD}),
        ("double", {"1.": 1, "-.5": -0.5}),
        ("double", {"1": 1, "--1": BAD}),
        ("double", {"1": 1, "-": BAD, ".": BAD, "1.2.3": BAD, "1-": BAD}),
        ("float", {"0.5": 0.5, "1e39": BAD}),
        ("number", {"9007199254740993": 9007199254740993, "x": BAD, "nan": None}),
        ("number", {"9007199254740993": 9007199254740993, "0.1": D("0.1"), "1e2": 100}),
        ("number", {"0.30000000000000004": 0.1 + 0.2, "2": 2}),
        ("number", {"1e300": 1e300, "inf": INF}),
        ("decimal", {"12345678901234567890.123456789": D("12345678901234567890.123456789"), "1e40": BAD}),
        ("decimal", {"": None}),
        ("boolean", {"true": True, "FALSE": False, "yes": BAD, "2": BAD}),
        ("boolean", {"1": True, "0": False}),
        ("boolean", {"Y": True, "n": False}),
        ("binary", {"é": "é".encode()}),
        ("varchar(2)", {"abc": "abc"}),
        ("date", {"2024-02-29": date(2024, 2, 29), "2025-02-29": BAD, "0000-01-01": BAD, "45000": BAD}),
        ("date", {"2025-01-02 00:00:00": date(2025, 1, 2), "2025-01-02 10:00": BAD}),
        ("timestamp", {"2025-01-02T03:04:05Z": utc(2025, 1, 2, 3, 4, 5), "2025-01-02": utc(2025, 1, 2)}),
        ("timestamp", {"2025-01-02 03:04:05.123456000 +01:30": utc(2025, 1, 2, 1, 34, 5, 123456)}),
        ("timestamp", {"1/31/2025 12:05 AM": utc(2025, 1, 31, 0, 5), "2/1/2025 1:00:09 pm": utc(2025, 2, 1, 13, 0, 9)}),
        ("timestamp", dict.fromkeys(["2025-01-02 24:00", "2025-01-02 10", "2025-01-02 13:00 PM", "1735689600"], BAD)),
        ("timestamp", {"2025-01-02T10Z": BAD}),
        ("timestamp_ntz", {"2025-01-02 03:04": datetime(2025, 1, 2, 3, 4), "2025-01-02 03:04Z": BAD}),
    ],
)
def test_cells_parse_exactly_or_are_flagged(read, declared, cells):
    assert_reads(read(column(cells), types(declared)), list(cells.values()))


@pytest.mark.usefixtures("any_block_size")
@pytest.mark.parametrize(
    ("declared", "delimiter", "cells"),
    [
        ("double", ",", {"1,5": 1.5, "2,25": 2.25, "1,234": 1.234}),
        ("double", ";", {"1.234": 1234, "0,5": 0.5}),
        ("double", ";", {"1.234": 1.234, "0.5": 0.5}),
        ("double", ",", {"1.234": 1.234, "2.345": 2.345}),
        ("double", ";", {"1 234,5": 1234.5, "2\u202f000": 2000}),
        ("double", ";", {"1'234.5": 1234.5}),
        ("double", ",", {"12,34,567.5": 1234567.5}),
        ("int", ",", {"1,234": 1234, "5": 5}),
        ("int", ";", {"1.234.567": 1234567, "1.000": 1000}),
    ],
)
def test_the_file_shows_its_marks(read, declared, delimiter, cells):
    assert_reads(read(column(cells, delimiter), types(declared)), list(cells.values()))


@pytest.mark.usefixtures("any_block_size")
@pytest.mark.parametrize(
    ("declared", "cells"),
    [
        ("double", {"1.5": 1.5, "2.5": 2.5, "3,5": BAD}),
        ("double", {"1": 1, "2": 2, "3,5": BAD}),
        ("double", {"1,5": 1.5, "2,5": 2.5, "3.5": BAD}),
        ("double", {"1.125": 1.125, "2.125": 2.125, "3.125": 3.125, "4,5": BAD}),
        ("double", {"1000.5": 1000.5, "1,234": BAD}),
        ("int", {"1": 1, "1.234": BAD}),
        ("int", {"1": 1, "2": 2, "1.234.567": BAD}),
        ("int", {"1000": 1000, "2000": 2000, "1 234": BAD, "1,23": BAD}),
        ("date", {"2025-01-02": date(2025, 1, 2), "31/01/2025": BAD}),
        ("date", {"2025-01-02": date(2025, 1, 2), "03/04/2025": BAD}),
        ("date", {"30/01/2025": date(2025, 1, 30), "31/01/2025": date(2025, 1, 31), "01/31/2025": BAD}),
    ],
)
def test_a_stray_cell_is_no_convention(read, declared, cells):
    assert_reads(read(column(cells), types(declared)), list(cells.values()))


def test_a_few_stray_cells_do_not_multiply_a_column(read, refusal):
    assert_reads(read(column(["1.125"] * 30 + ["4,5"] * 2), types("double")), [1.125] * 30 + [BAD] * 2)
    assert "read_options.decimal" in refusal(column(["1,125"] * 30 + ["4.5"]), types("double"))


@pytest.mark.parametrize(
    "cell",
    [
        *("2025/1/31", "2025.01.31", "20250131", "31.1.2025", "31.01.25", "31/01/2025", "1/31/25", "31-01-2025"),
        *("31-Jan-25", "31 January 2025", "Jan 31, 2025", "Friday, January 31st, 2025", "31JAN2025"),
    ],
)
def test_spellings_of_a_day(read, cell):
    assert_reads(read(column([cell]), types("date")), [date(2025, 1, 31)])


def test_one_column_settles_the_order_for_another(read):
    found = read("a,b\n03/04/2025,31/01/2025\n", {"a": "date", "b": "date"})
    assert found.values["a"] == [date(2025, 4, 3)]


@pytest.mark.parametrize(("telling", "day"), [("13/04/2025", date(2025, 4, 3)), ("04/13/2025", date(2025, 3, 4))])
def test_one_date_in_twenty_settles_the_order_and_fewer_do_not(read, refusal, telling, day):
    assert read(column(["03/04/2025"] * 19 + [telling]), types("date")).values["x"][0] == day
    for declared in ("date", "timestamp"):
        assert "read_options.date_format" in refusal(column(["03/04/2025"] * 20 + [telling]), types(declared))


@pytest.mark.parametrize(
    "rows",
    [
        ["03/04/2025,03/04/2025"] * 20 + ["03/04/2025,13/04/2025"],
        ["03/04/2025,"] * 20 + ["03/04/2025,13/04/2025"],
        ["03/04/2025,13/04/2025"] * 20 + ["04/13/2025,13/04/2025"],
    ],
    ids=["a stray date there", "too few dates there", "a date against it here"],
)
def test_another_column_settles_the_order_only_beyond_doubt(refusal, rows):
    assert "in a, day and month" in refusal("\n".join(["a,b", *rows]), {"a": "date", "b": "date"})


def test_a_stray_date_does_not_stop_another_column_from_settling_the_order(read):
    rows = ["03/04/2025,13/04/2025"] * 20 + ["13/04/2025,13/04/2025"]
    assert read("\n".join(["a,b", *rows]), {"a": "date", "b": "date"}).values["a"][0] == date(2025, 4, 3)


def test_a_few_dates_do_not_put_the_month_first_between_dots(read):
    assert_reads(
        read(column(["03.04.2025"] * 98 + ["04.13.2025"] * 2), types("date")), [date(2025, 4, 3)] * 98 + [BAD] * 2
    )


@pytest.mark.usefixtures("any_block_size")
@pytest.mark.parametrize(
    ("declared", "delimiter", "cells", "key"),
    [
        ("date", ",", ["01/01/2025", "03/04/2025"], "date_format"),
        ("timestamp", ",", ["", "03-04-2025 10:00"], "date_format"),
        ("double", ",", ["7", "3,456"], "decimal"),
        ("double", ";", ["7", "3.456"], "decimal"),
        ("int", ",", ["7", "3.000"], "decimal"),
    ],
)
def test_two_readings_are_refused_without_the_value(refusal, declared, delimiter, cells, key):
    message = refusal(column(cells, delimiter), types(declared))
    assert message.startswith("data.csv: line 3: in x, ")
    assert f"read_options.{key}" in message
    assert cells[1] not in message


@pytest.mark.parametrize(
    ("declared", "options", "cells"),
    [
        ("date", {"date_format": "%d/%m/%Y"}, {"03/04/2025": date(2025, 4, 3), "04/13/2025": BAD}),
        ("date", {"date_format": "MM/dd/yyyy"}, {"03/04/2025": date(2025, 3, 4), "2025-03-04": BAD}),
        ("date", {"date_format": "dd/MM/yyyy"}, {"2025-03-04": date(2025, 3, 4)}),
        ("date", {"date_format": "yyyy-dd-MM"}, {"2025-03-04": date(2025, 4, 3), "2025-03-14": BAD}),
        ("date", {"date_format": "dd/MM/yyyy HH:mm"}, {"03/04/2025": date(2025, 4, 3)}),
        ("date", {"date_format": "ddMMyyyy"}, {"03042025": date(2025, 4, 3), "3042025": BAD}),
        ("timestamp", {"date_format": "dd/MM/yyyy"}, {"03/04/2025 1:02:03.5 PM": utc(2025, 4, 3, 13, 2, 3, 500000)}),
        (
            "timestamp",
            {"date_format": "dd/MM/yyyy 'at' HH.mmXXX"},
            {"03/04/2025 at 10.30+02:00": utc(2025, 4, 3, 8, 30)},
        ),
        ("double", {"decimal": ","}, {"1,234": 1.234, "1.5": BAD}),
        ("double", {"thousands": "."}, {"1.234": 1234, "5000": 5000, "6000,5": 6000.5}),
        ("double", {"thousands": ""}, {"1,234.5": BAD, "1.5": 1.5}),
        ("int", {"null_values": ["NA", "-999"]}, {"NA": None, "-999": None, "na": BAD}),
    ],
)
def test_stated_spellings(read, declared, options, cells):
    assert_reads(read(column(cells), types(declared), **options), list(cells.values()))


@pytest.mark.usefixtures("any_block_size")
def test_times_without_a_zone_are_in_the_contracts(read):
    cells = {
        "2025-01-15 12:00:00": utc(2025, 1, 15, 11),
        "2025-03-30 01:59:59": utc(2025, 3, 30, 0, 59, 59),
        "2025-03-30 03:00:00": utc(2025, 3, 30, 1),
        "2025-10-26 02:30:00": utc(2025, 10, 26, 0, 30),
        "2050-07-01 12:00:00": utc(2050, 7, 1, 10),
        "2025-07-01 12:00:00Z": utc(2025, 7, 1, 12),
        "9999-12-31 23:59:59": utc(9999, 12, 31, 22, 59, 59),
    }
    assert_reads(read(column(cells), types("timestamp"), timezone="Europe/Berlin"), list(cells.values()))


@pytest.mark.parametrize(
    ("declared", "cells", "hint"),
    [
        ("int", ["1", "NA", "SECRET"], "if 'NA' means a missing value, set read_options.null_values: ['NA']"),
        ("double", ["1.5", "2,5"], "if ',' is the decimal mark, set read_options.decimal"),
        ("int", ["1000", "2,000"], "if the digits are grouped, set read_options.thousands"),
        ("date", ["SECRET"], "read_options.date_format says how dates are spelled"),
        ("date", ["45000"], "a count of days or seconds is not read as a date; format the cells as dates"),
        ("int", ["(5)"], "a negative number has its minus sign in front, and no brackets"),
        ("int", ["SECRET"], None),
    ],
)
def test_hints_quote_no_cell_but_known_markers(read, declared, cells, hint):
    assert read(column(cells), types(declared)).hints.get("x") == hint


MIXED_TIMES = [
    ["2026-03-13", "14.03.2026", "15.03.2026"],
    ["2026-03-13 10:00", "2026-10-25 02:30:00.5", "2026-03-13 10:00:00.123456789"],
    ["2026-03-13T10:00+01", "2026-03-13", "", "x"],
    ["9999-12-31T23:00-05", "2026-03-13 10:00:00.123456789"],
    ["0001-01-01T00:00+01", "2026-03-13 10:00:00.123456789"],
]


@pytest.mark.parametrize(
    ("declared", "cells"),
    [
        *product(["timestamp", "timestamp_ntz", "date", "date or timestamp"], MIXED_TIMES),
        ("smallint", ["007", "1,234", "2,345", "1234", "99999", "-1", "1.0"]),
    ],
)
def test_a_block_of_plain_cells_reads_as_it_does_among_others(read, monkeypatch, declared, cells):
    def found():
        content = "A;a\n" + "".join(f"{cell};{cell}\n" for cell in cells)
        table = read(content, {"a": declared}, timezone="Europe/Berlin", as_text=True)
        return table.table.columns, table.values, table.failed, table.hints

    together = found()
    monkeypatch.setattr(decoding, "BLOCK_SIZE", 1)
    assert found() == together
