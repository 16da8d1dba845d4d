"""What one cell means, and what settles a cell that could mean two things."""

from datetime import UTC, datetime

import numpy as np
import pytest

from classifyd.errors import Invalid
from classifyd.tables.parse.dates import date_from_number, date_parts, read_date
from classifyd.tables.parse.numbers import read_number
from classifyd.tables.typed import DATE_PARTS
from tests.tables.pipeline import Network, labelled

JANUARY_31 = datetime(2024, 1, 31, tzinfo=UTC).timestamp()
APRIL_3, MARCH_4 = 19816, 19786  # in 2024, as days since 1970


def first_column(features):
    return features.numbers[:, 0].tolist()


@pytest.mark.parametrize(
    ("text", "number"),
    {
        "1e3": 1000, "+.5": 0.5, "1,5": 1.5, "1.5": 1.5, "0,125": 0.125, "0.125": 0.125,
        "1,234.5": 1234.5, "1.234,5": 1234.5, "1\u00a0234,5": 1234.5, "1'234.5": 1234.5,
        "1,234,567": 1234567, "1.234.567": 1234567, "12,34,567": 1234567, "1,5E+03": 1500,
        "$1,200.50": 1200.5, "-€3": -3, "3,50 €": 3.5, "(12.5)": -12.5, "12.5-": -12.5,
        "−4": -4, "１２.５": 12.5, "12%": 0.12, "TRUE": 1,
        "1_000": None, "1,2,3": None, "1.2.3": None, "12 34": None, "(5": None, "5-6": None,
        "about 5": None, "inf": None, "1e999": None, "$": None, ",": None, "10³": None,
    }.items(),
)  # fmt: skip
@pytest.mark.parametrize("mark", [".", ","])
def test_a_number_with_one_reading_has_it_under_either_mark(text, number, mark):
    assert read_number(text, mark) == number


@pytest.mark.parametrize(
    ("text", "hours"),
    {
        "2024-01-31": 0, "2024/1/31": 0, "31/01/2024": 0, "1/31/24": 0, "31.1.2024": 0,
        "31 Jan 2024": 0, "31-JAN-24": 0, "January 31st, 2024": 0, "Jan 2024": -720,
        "2024-01-31T06:30:00Z": 6.5, "2024-01-31 12:00:00+05:30": 6.5,
        "2024-01-31 06:30:00 UTC": 6.5, "1/31/2024 6:30 PM": 18.5, "1/31/2024 12:30 am": 0.5,
        "Wed, 31 Jan 2024 07:30:00 +0100": 6.5,
    }.items(),
)  # fmt: skip
def test_dates_are_read_in_their_usual_spellings(text, hours):
    assert read_date(text, None) == JANUARY_31 + hours * 3600


@pytest.mark.parametrize(
    "text", ["2024-02-30", "13/13/2024", "1.12.10", "555-0100", "10 Mayor 2024"]
)
def test_what_only_looks_like_a_date_is_none(text):
    assert read_date(text, None) is None


@pytest.mark.parametrize("number", [20240131, 45322, JANUARY_31, JANUARY_31 * 1000])
def test_a_date_may_come_as_a_number(number):
    assert date_from_number(number) == JANUARY_31


def test_a_date_gives_its_place_in_the_week_and_the_day():
    parts = date_parts(JANUARY_31 + np.array([0, 7, 0.5]) * 86_400)
    week, day = DATE_PARTS.index("week_sin"), DATE_PARTS.index("day_cos")
    assert parts.shape == (3, len(DATE_PARTS))
    assert parts[0, week] == parts[1, week] != parts[2, week]
    np.testing.assert_allclose(parts[:, day], [1, 1, -1])


@pytest.mark.parametrize("repeats", [1, 2000], ids=["short", "long"])
@pytest.mark.parametrize(
    ("header", "rows", "expected"),
    [
        ("x;label", "1,234;a\n0,5;b\n", [1.234, 0.5]),
        ("x;label", "1.234;a\n0,5;b\n", [1234, 0.5]),
        ("x;y;label", "1.234;0,5;a\n12;1;b\n", [1234, 12]),
        ("x;y;label", "1.234;0.5;a\n12;1;b\n", [1.234, 12]),
        ("x,label", '"1,234",a\n12,b\n', [1234, 12]),
        ("x,label", '"1,234",a\n"1,5",b\n', [1.234, 1.5]),
        ("x\tlabel", "1.234\ta\n12\tb\n", [1.234, 12]),
    ],
)
def test_other_cells_settle_the_decimal_mark(header, rows, expected, repeats):
    dataset = Network(f"{header}\n{rows * repeats}").dataset()
    assert first_column(dataset.features) == expected * repeats


@pytest.mark.parametrize(
    ("body", "option", "answer", "value"),
    [
        ("x;label\n12;a\n1,234;b\n", "decimal", "comma", 1.234),
        ("x;label\n12;a\n1.234;b\n", "decimal", ",", 1234),
        ("x\tlabel\n12\ta\n1,234\tb\n", "decimal", "point", 1234),
        ('x,label\n"1,5",a\n2.125,b\n', "decimal", ".", 2.125),
        ("x,label\n01/01/2024,a\n03/04/2024,b\n", "date_order", "dmy", APRIL_3),
        ("x,label\n01/01/2024,a\n03/04/2024,b\n", "date_order", "MDY", MARCH_4),
        ("x,label\n01/01/01,a\n24/04/03,b\n", None, "ymd", APRIL_3),
        ("x,label\n31/01/2024,a\n03/04/2024,b\n01/31/2024,b\n", "date_order", "dmy", APRIL_3),
    ],
)
def test_a_truly_ambiguous_cell_is_refused_until_an_option_settles_it(body, option, answer, value):
    network = Network()
    if option:
        with pytest.raises(Invalid, match=f"_{option}=") as refusal:
            network.upload(body)
        assert (refusal.value.row, refusal.value.column) == (2, "x")
    network.upload(body, **{option or "date_order": answer})
    assert first_column(network.dataset().features)[1] == value


def test_each_batch_keeps_its_own_mark_and_order():
    network = Network(
        "x;day;label\n1,234;03/04/2024;a\n0,5;31/01/2024;b\n",
        'x,day,label\n"1,234",03/04/2024,a\n0.5,01/31/2024,b\n',
    )
    assert network.dataset().features.numbers[::2, :2].tolist() == [
        [1.234, APRIL_3],
        [1234, MARCH_4],
    ]


def test_a_lone_row_is_read_as_its_column_was_written_before():
    network = Network("x;day;label\n0,5;31/01/2024;a\n1,5;01/02/2024;b\n")
    network.upload({"x": "1,234", "day": "03/04/2024", "label": "a"})
    assert network.dataset().features.numbers[-1, :2].tolist() == [1.234, APRIL_3]
    for features, _ in (
        network.query(x="1,234", day="03/04/2024"),
        network.query(x="1.2340", day="2024-04-03"),
        network.convert("x;day\n1,234;03/04/2024\n"),
    ):
        assert features.numbers[0, :2].tolist() == [1.234, APRIL_3]


def test_a_percentage_without_its_sign_draws_a_warning():
    signed, bare = Network(labelled(rate=["12%", "7.5%"])), Network(labelled(rate=[12, 7.5]))
    for rate in ("12%", "0.12"):
        features, warnings = signed.query(rate=rate)
        assert (first_column(features), warnings) == ([0.12], {})
    assert list(signed.query(rate="12")[1]) == list(bare.query(rate="12%")[1]) == ["percent_sign"]


def test_numbers_with_one_unit_are_numbers():
    network = Network("weight;label\n1.250 kg;a\n12,5 kg;b\nn/a;a\n3kg;b\n")
    np.testing.assert_array_equal(first_column(network.dataset().features), [1250, 12.5, np.nan, 3])
    features, warnings = network.convert([{"weight": cell} for cell in ("2,5 kg", 4, "9 lb")])
    np.testing.assert_array_equal(first_column(features), [2.5, 4, np.nan])
    assert "'9 lb'" in warnings["not_a_number"].message


def test_a_number_with_a_unit_may_have_any_sign():
    network = Network(labelled(change=["+5 °C", "−2 °C", ".5 °C", "+1 °C"]))
    assert first_column(network.dataset().features) == [5, -2, 0.5, 1]


@pytest.mark.parametrize(
    "column", [["5 kg", "300 g"], ["5k", "500"], ["12B", "3B"], ["1st", "2nd"]]
)
def test_numbers_with_several_units_stay_words(column):
    assert Network(labelled(size=column * 9)).kinds() == {"size": "category"}


def test_an_exponent_that_all_numbers_share_is_no_unit():
    assert first_column(Network("x,label\n1e-3,a\n5e-3,b\n").dataset().features) == [0.001, 0.005]


def test_a_bound_is_its_number_among_measurements_and_a_word_among_grades():
    network = Network(
        labelled(level=["<5", "> 200", "≤0.5", 7.5, 90.1], grade=["<5", ">5", 5, 5, "<5"])
    )
    assert network.kinds() == {"level": "number", "grade": "category"}
    assert first_column(network.dataset().features) == [5, 200, 0.5, 7.5, 90.1]
    assert first_column(network.query(level=">200", grade="5")[0]) == [200]


def test_a_lone_ambiguous_date_is_refused_when_training_gave_no_clue():
    network = Network(labelled(day=["2024-01-01", "2024-01-02"]))
    with pytest.raises(Invalid, match="_date_order"):
        network.query(day="03/04/2024")


def test_an_ambiguous_cell_matters_only_once_its_column_is_used():
    network = Network(columns={"day": "ignore"})
    network.upload(labelled(x=[1, 2], day=["03/04/2024", "05/04/2024"]))
    assert network.kinds() == {"x": "number", "day": "ignore"}
    network.settings["columns"] = {}
    with pytest.raises(Invalid, match="uploaded again"):
        network.dataset()
