from datetime import date

import polars as pl
import pytest

from hedgerow.errors import InputError
from hedgerow.tables.cells.numbers import decimal_mark, parse_numbers


def parse(cells, **options):
    return parse_numbers(pl.Series("gbm", cells), **options).to_list()


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1.5", "1e3", "-2", None], [1.5, 1000, -2, None]),
        (["1.5", "12,5", " 3 "], [1.5, 12.5, 3]),
        (["11.125", "12,5", *["13.250"] * 4], [11.125, 12.5, *[13.25] * 4]),
        (["1,234", "12,5"], [1.234, 12.5]),
        (["0,125", "0,250"], [0.125, 0.25]),
        (["1,234", "1,234.5", "1,234,567", "12,34,567"], [1234, 1234.5, 1234567, 1234567]),
        (["1.234", "1.234,5", "1.234.567"], [1234, 1234.5, 1234567]),
        (["1.234", "987"], [1.234, 987]),
        (["1\u00a0234,5", "1 234 567", "1'234.5"], [1234.5, 1234567, 1234.5]),
        (["−1.5", "(2.5)", "3.5-", "１２"], [-1.5, -2.5, -3.5, 12]),
        (["$1,200.50", "-$3", "($4)", "5 €"], [1200.5, -3, -4, 5]),
        (["35%", "12,5 %", "0"], [0.35, 0.125, 0]),
        (["TRUE", "false"], [1, 0]),
        (["1", "#N/A", "n/a", "NA", "", "-", "#DIV/0!", "NaN", "inf"], [1, *[None] * 8]),
        ([1.0, float("nan"), float("-inf")], [1, None, None]),
        ([True, None], [1, None]),
        ([None, None], [None, None]),
    ],
)
def test_numbers_are_read_as_written(cells, numbers):
    assert parse(cells) == numbers


@pytest.mark.parametrize("cell", ["oops", "about 12", "1,2,3", "1.2.3", "12 5", "2024-01-05", "%"])
def test_a_cell_that_is_no_number_is_named(cell):
    with pytest.raises(InputError, match=f"'gbm', row 2, reads '{cell}'"):
        parse(["1", cell])


@pytest.mark.parametrize("cells", [["1,234", "987"], ["1,234", "12.5"], ["1.234", "987,5"]])
def test_a_doubtful_cell_asks_for_the_decimal_mark(cells):
    with pytest.raises(InputError, match=r"row 1.*--decimal"):
        parse(cells)


def test_the_decimal_mark_settles_doubtful_cells():
    assert parse(["1,234", "1.234"], decimal=",") == [1.234, 1234]
    assert parse(["1,234", "1.234"], decimal=".") == [1234, 1.234]
    assert parse(["1.234"], decimal=",") == [1234]


def test_one_column_settles_the_mark_for_another():
    assert decimal_mark([pl.Series(["1.234"]), pl.Series(["1.234,5"])]) == ","
    assert decimal_mark([pl.Series(["1,234"]), pl.Series(["1,234.5"])]) == "."


def test_declared_codes_are_absent():
    assert parse(["-999.0", "tbd", "-0,01", "2"], missing=[-999, "TBD", "-0.01"]) == [None] * 3 + [
        2
    ]
    narrow = pl.Series([-0.01, 0.5], dtype=pl.Float32)
    assert parse_numbers(narrow, missing=[-0.01]).to_list() == [None, 0.5]


def test_percentages_do_not_mix_with_bare_numbers():
    with pytest.raises(InputError, match="among percentages"):
        parse(["35%", "40"])


def test_other_types():
    assert parse_numbers(pl.Series([1, "2,5", None], dtype=pl.Object)).to_list() == [1, 2.5, None]
    with pytest.raises(InputError, match="not a number"):
        parse([date(2024, 1, 1)])


def test_a_decimal_comma_makes_no_thousands_of_a_column_with_decimal_points():
    with pytest.raises(InputError, match=r"12\.5.*thousands of 1\.234"):
        parse_numbers(pl.Series(["1.234", "12.5"]), decimal=",")
