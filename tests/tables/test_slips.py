"""Small slips in a file, which must not cost rows or change a column."""

import pyarrow as pa
import pytest

from classifyd.errors import Malformed
from classifyd.tables import to_csv
from tests.tables.pipeline import Network, as_csv, cells, labelled, read


@pytest.mark.parametrize("rows_after", [0, 5000])
@pytest.mark.parametrize(
    ("text", "filler"),
    [
        ('size,b,y\n5" nail,2,x\n"6 nail,3,z\n7" nail,3,z\n', "8,3,x\n"),
        ('size,b,y\nbig,2,x\n",3,z\nsmall,3,z\n",3,x\n', "8,3,x\n"),
        ('text\ty\nok\ta\n"Best ever, they said\ta\nmeh\tb\nthe 15" screen\tb\n', "fine\ta\n"),
        ('y,text\na,ok\na,"Best ever\nb,the 15" screen\n', "a,fine\n"),
    ],
)
def test_a_stray_quote_is_refused_with_its_row(text, filler, rows_after):
    with pytest.raises(Malformed, match="In row 2, the quote"):
        read(text + filler * rows_after)


@pytest.mark.parametrize("rows", [2, 2000])
def test_quoted_letters_are_one_cell_each(rows):
    letters = ['Dear "Jo",\nit cost 1,000\nyours, Al\nPS', "Hello,\nthanks"] * rows
    assert cells(read(as_csv(labelled(text=letters))))["text"] == letters


@pytest.mark.parametrize("rows", [1, 5000])
def test_a_lone_empty_cell_is_a_row(rows):
    column = cells(read("x\n" + '1\n""\n\n9\n' * rows))["x"]
    assert [cell or None for cell in column] == ["1", None, "9"] * rows


def test_mixed_encodings_are_refused():
    with pytest.raises(Malformed, match=r"Not all of the text is UTF-8.*mixes"):
        read(("a,y\n" + "1,süß\n2,sauer\n" * 200).encode() + b"3,caf\xe9\n")


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (["unknown" if at % 8 == 0 else 20_000 + at * at for at in range(200)], "number"),
        (["refused", "dk", *(20_000 + at * at for at in range(14))], "number"),
        (["never", "2024-01-05", "2024-02-06"] * 30, "date"),
        ([1, 2, 3, 4, "5+"] * 30, "category"),
    ],
)
def test_words_among_measurements(values, kind):
    assert Network(labelled(value=values)).kinds() == {"value": kind}


def test_a_reply_keeps_a_column_with_the_name_of_an_added_one():
    reply = to_csv(read("x,confidence\n1,high\n"), {"confidence": [0.5]})
    assert reply.splitlines() == [b"x,input_confidence,confidence", b"1,high,0.5"]


def test_a_null_object_is_not_an_unknown_column():
    network = Network(labelled(user=[{"age": 3}, {}], n=[1, 2]))
    assert not warnings_for(network, None) and warnings_for(network, 5) == ["unknown_column"]


def warnings_for(network, user):
    return list(network.convert({"user": user, "n": 1})[1])


def test_a_null_among_tags_is_skipped():
    assert cells(read([{"tags": ["vip", None]}, {"tags": [None]}])) == {"tags": ["vip", None]}


@pytest.mark.parametrize(("unit", "ticks"), [("s", 90), ("ns", 90 * 10**9)])
def test_durations_are_seconds_in_any_unit(unit, ticks):
    table, sink = pa.table({"wait": pa.array([ticks], pa.duration(unit))}), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    assert cells(read(bytes(sink.getvalue()))) == {"wait": [90]}
