"""What decides how 1,234 and 03/04/2024 are read, and what must not."""

from datetime import UTC, date, datetime, timedelta

import pytest

from classifyd.errors import Invalid
from classifyd.tables import load_batch, to_csv
from classifyd.tables.parse.dates import DAY, read_date
from tests.tables.pipeline import Network, as_csv, labelled

OCTOBER_2 = datetime(2024, 10, 2, tzinfo=UTC).timestamp() / DAY
GERMAN = "amount\trate\tlabel\n7.500\t0,5\ta\n200\t1,25\tb\n"


@pytest.fixture
def day_first():
    return Network(labelled(day=["25/03/2024", "01/02/2024"], amount=[1, 2]))


@pytest.mark.parametrize(
    "other", [{"day": "03/25/2024", "amount": "1,5"}, {"note": "12/25/2024", "sizes": "10,12"}]
)
def test_a_json_row_reads_the_same_among_others(day_first, other):
    row = {"day": "02/10/2024", "amount": "2,500"}
    for rows in ([row], [row, other], [other | row]):
        numbers = day_first.convert(rows)[0].numbers
        assert (numbers[0, 0], numbers[0, -1]) == (OCTOBER_2, 2500)


def test_a_files_unknown_columns_give_no_clues(day_first):
    features, _ = day_first.convert('day,amount,note,sizes\n02/10/2024,"2,500",12/25/2024,"10,12"')
    assert (features.numbers[0, 0], features.numbers[0, -1]) == (OCTOBER_2, 2500)


def test_a_file_that_overrides_the_version_says_so(day_first):
    features, warnings = day_first.convert("day,amount\n10/02/2024,1\n03/25/2024,1\n")
    assert features.numbers[0, 0] == OCTOBER_2
    assert "'10/02/2024' (row 1)" in warnings["other_notation"].message
    assert not day_first.convert("day,amount\n03/25/2024,1\n")[1]


def days_of(features):
    return [datetime.fromtimestamp(day * DAY, UTC).date() for day in features.numbers[:, 0]]


def every(step, count):
    return [date(2023, 11, 13) + timedelta(step * number) for number in range(count)]


def dated(days, form):
    return as_csv(labelled(day=[day.strftime(form) for day in days]))


@pytest.mark.parametrize("form", ["%y/%m/%d", "%y.%m.%d", "%y-%m-%d 00:00", "%d/%m/%y", "%m/%d/%y"])
@pytest.mark.parametrize("days", [every(1, 7), every(1, 90), every(11, 8), every(-37, 200)])
def test_a_column_shows_where_its_short_year_is(form, days):
    network = Network(dated(days, form))
    network.upload(dated(days[:1], form))
    assert days_of(network.dataset().features) == [*days, days[0]]
    for body in (dated(days, form), dated(days[:1], form), {"day": days[0].strftime(form)}):
        features, warnings = network.convert(body)
        assert days_of(features) == days[: len(features)] and not warnings


@pytest.mark.parametrize(
    "cells", [["24/01/31"], [f"15/{month:02}/{year}" for year in (22, 23) for month in (1, 5, 9)]]
)
def test_a_short_year_that_nothing_places_is_refused(cells):
    with pytest.raises(Invalid, match="_date_order=ymd") as refusal:
        Network(labelled(day=cells))
    assert refusal.value.code == "ambiguous_date_order"


def test_another_column_may_place_a_short_year():
    network = Network(labelled(day=["24/01/31"] * 3, paid=["24/02/01", "24/02/19", "24/03/30"]))
    assert days_of(network.dataset().features) == [date(2024, 1, 31)] * 3


def test_a_version_that_learned_years_as_days_is_given_the_same():
    network, body = Network(), dated(every(11, 8), "%y/%m/%d")
    network.upload(body, date_order="dmy")
    features, warnings = network.convert(body)
    assert days_of(features) == days_of(network.dataset().features)
    assert "_date_order=ymd" in warnings["other_notation"].message


def test_a_tsv_follows_the_decimal_comma_of_the_past():
    network = Network(GERMAN)
    assert network.convert("amount\trate\n7.500\t3\n")[0].numbers.tolist() == [[7500, 3]]
    network.upload("amount\trate\tlabel\n7.500\t3\ta\n")
    assert network.dataset().features.numbers[:, 0].tolist() == [7500, 200, 7500]


def test_a_later_decimal_comma_leaves_earlier_batches_alone():
    network = Network("amount,rate,label\n7.500,3,a\n", GERMAN)
    assert network.dataset().features.numbers[:, 0].tolist() == [7.5, 7500, 200]


def test_a_string_with_a_point_is_unclear_after_decimal_commas():
    network, row = Network(GERMAN), {"amount": "7.500", "rate": "3"}
    for send in (
        lambda: network.query(**row),
        lambda: network.convert([row, row]),
        lambda: network.upload([{**row, "label": "a"}]),
    ):
        with pytest.raises(Invalid, match="_decimal"):
            send()
    assert network.convert([row], decimal="comma")[0].numbers.tolist() == [[7500, 3]]
    assert network.convert([{"amount": 7.125, "rate": "0.5"}])[0].numbers.tolist() == [[7.125, 0.5]]


def test_labels_follow_the_files_decimal_comma():
    network = Network("a;label\n1,5;0,50\n2,5;1,5\n3,5;1,0\n")
    network.upload(labelled(a=[1, 2], label=[0.5, 1]))
    network.upload(to_csv(load_batch(network.batches[0].data)))
    assert network.dataset().targets.tolist() == [0, 2, 1, 0, 1, 0, 2, 1]


def test_releases_that_differ_in_a_zero_stay_apart():
    releases = ["3.1", "3.10", "3.11.2", "1", "1.0"]
    dataset = Network(labelled(v=releases, label=releases), columns={"v": "category"}).dataset()
    assert dataset.columns[0].values == ("1", "3.1", "3.10", "3.11.2")
    assert dataset.classes == ("1", "3.1", "3.10", "3.11.2")


@pytest.mark.parametrize(
    ("text", "iso"),
    [
        ("2023-08-09 07:30:51 EST", "2023-08-09T12:30:51"),
        ("2023-08-09 07:30:51.5 +0000 UTC", "2023-08-09T07:30:51.5"),
        ("2023-08-09 07:30:51 -0700 PDT", "2023-08-09T14:30:51"),
        ("Fri Oct 07 01:17:21 2022", "2022-10-07T01:17:21"),
        ("Fri Oct  7 01:17:21 CEST 2022", "2022-10-06T23:17:21"),
        ("September 15, 2024 at 05:29 PM", "2024-09-15T17:29"),
        ("17Apr2023", "2023-04-17"),
        ("20220904T204833Z", "2022-09-04T20:48:33"),
        ("10/2022", "2022-10-01"),
        ("2023年4月21日", "2023-04-21"),
        ("14:30", "1970-01-01T14:30"),
        ("2:05 pm", "1970-01-01T14:05"),
    ],
)
def test_date_spellings(text, iso):
    assert read_date(text, None) == datetime.fromisoformat(iso).replace(tzinfo=UTC).timestamp()
    assert Network(labelled(at=[text, text])).kinds() == {"at": "date"}
