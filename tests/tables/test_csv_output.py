import csv
import io

import numpy as np
import pytest

from classifyd.tables import load_batch, to_csv
from tests.tables.pipeline import Network, labelled, read, same_features


def rows_of(output):
    return list(csv.reader(io.StringIO(output.decode(), newline="")))


def test_text_stays_text_in_a_spreadsheet_and_negative_numbers_stay_numbers():
    column = [
        "=1+1",
        "+SUM(A1)",
        "-2+3",
        "@me",
        "\t=1",
        " =1",
        "-1.5",
        -2,
        "-1e-3",
        "a=b",
        None,
        True,
    ]
    output = to_csv(read([{"=name": cell} for cell in column]), {"predicted": ["=x"] * len(column)})
    names, guarded = zip(*rows_of(output), strict=True)
    assert names == (
        *("'=name", "'=1+1", "'+SUM(A1)", "'-2+3", "'@me", "'\t=1", "'=1"),
        *("-1.5", "-2", "-1e-3", "a=b", "", "true"),
    )
    assert set(guarded[1:]) == {"'=x"}


def test_later_chunks_have_no_header():
    table = read("x\n1\n")
    assert rows_of(to_csv(table, {"confidence": [0.5]})) == [["x", "confidence"], ["1", "0.5"]]
    assert rows_of(to_csv(table, {"confidence": [None]}, header=False)) == [["1", ""]]


@pytest.mark.parametrize(
    ("body", "options"),
    [
        (
            labelled(
                x=["=1+1", "-", 'a,"b"\nc', "é"], y=[-1.5, None, 1e300, 2], label=["+", "-"] * 2
            ),
            {},
        ),
        ("x;y;label\n1.234;1,234;1\n2.345;0,5;0\n" + "1;2;1\n" * 5000, {}),
        ("day,label\n03/04/2024,true\n05/04/2024 10:30,false\n", {"date_order": "mdy"}),
    ],
    ids=["formulas", "decimal commas", "date order"],
)
def test_a_batch_given_back_as_csv_reads_as_the_same_rows(body, options):
    network = Network()
    output = to_csv(load_batch(network.upload(body, **options).data))
    original, again = network.dataset(), Network(output).dataset()
    same_features(again.features, original.features)
    assert again.classes == original.classes
    assert [column.values for column in again.columns] == [
        column.values for column in original.columns
    ]


@pytest.mark.parametrize(
    ("last", "options", "written"),
    [
        ("-1.50,-,", {}, "-1.50,'-,"),
        ("007, b ,", {}, "007, b ,"),
        ("1,=A1,", {}, "1,'=A1,"),
        ('1,5" nail,', {}, '1,"5"" nail",'),
        ("1.500,b,", {"decimal": "comma"}, "1500,b,"),
    ],
)
def test_the_rows_of_a_csv_file_come_back_as_sent_unless_that_is_unsafe(last, options, written):
    table = read(f'"x",y,z\r\n2,a,3\n\n{last}', **options)
    assert to_csv(table, {"n": [1, 2]}).decode() == f"x,y,z,n\r\n2,a,3,1\r\n{written},2\r\n"
    assert to_csv(table.take(np.array([1])), header=False).decode() == f"{written}\r\n"
