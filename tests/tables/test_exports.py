"""Files as spreadsheets, survey tools, R, Spark and others really write them."""

import io
import uuid

import numpy as np
import openpyxl
import pyarrow as pa
import pytest

from classifyd.errors import Invalid, Malformed, TooLarge
from classifyd.tables import Notes
from tests.tables.pipeline import Network, as_csv, by_code, cells, labelled, read
from tests.tables.test_formats import as_parquet

BODY = "".join(f"{n}.5,{n * 3},{'ab'[n % 2]}\n" for n in range(12))


def workbook(rows, merged=(), **extra):
    """`extra` gives further cells by their places, as values with number formats."""
    book, sink = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    for cells_merged in merged:
        book.active.merge_cells(cells_merged)
    for place, (value, form) in extra.items():
        book.active[place] = value
        book.active[place].number_format = form
    book.save(sink)
    return sink.getvalue()


@pytest.mark.parametrize(
    ("encoding", "towns"),
    [
        ("cp1251", ["Пермь", "Самара", "Уфа"]),
        ("cp1250", ["Łomża", "Częstochowa", "Świnoujście"]),
        ("cp1254", ["Kırşehir", "Aydın", "İstanbul"]),
        ("gbk", ["杭州", "南京", "成都"]),
        ("cp1252", ["Besançon", "Liège", "Orléans"]),
    ],
)
def test_a_code_page_is_guessed_with_a_warning_or_declared_without(encoding, towns):
    body = as_csv(labelled(x=range(9), label=towns * 3)).encode(encoding)
    guessed, declared = Network().upload(body), Network().upload(body, charset=encoding)
    assert [name for name, _ in guessed.summary.labels] == towns
    assert towns[0] in by_code(guessed.warnings)["guessed_charset"].message
    assert (declared.summary, declared.warnings) == (guessed.summary, [])


@pytest.mark.parametrize(
    "ending", ["72,198,Total\n", "Grand total:,198,\n", ",198,SUM\n6,16.5,Average\n"]
)
def test_rows_of_totals_are_left_out_of_batches_and_predictions(ending):
    network = Network(body := f"x,y,label\n{BODY}{ending}")
    assert network.summary.class_counts(None) == [("a", 6), ("b", 6)]
    features, warnings = network.convert(body)
    assert len(features) == 12 and "row 13" in warnings["total_row"].message
    assert "total_row" in by_code(network.batches[0].warnings)


@pytest.mark.parametrize(
    ("subtotal", "closing"),
    [
        ("Subtotal,{sum},", "Total,21,"),
        ("{name},{sum},Subtotal", ",21,Total"),
        ("{name} Total,{sum},", "Grand Total,21,"),
        ("Total for {name},{sum},", "All Total,21,\nAverage,4.2,"),
        (",{sum},Total", ""),
    ],
)
def test_subtotals_are_left_out_too(subtotal, closing):
    lines = ["region,amount,label"]
    for name, amounts in {"East": [1, 2], "North": [7], "West": [5, 6]}.items():
        lines += [f"{name},{amount},{'ab'[amount % 2]}" for amount in amounts]
        lines.append(subtotal.format(name=name, sum=sum(amounts)))
    body = "\n".join([*lines, closing])
    for sent in (body, workbook([line.split(",") for line in body.splitlines()])):
        table = read(sent)
        assert cells(table)["amount"] == ["1", "2", "7", "5", "6"]
        assert table.row_numbers().tolist() == [1, 2, 4, 6, 7]
        assert "row 3" in by_code(table.warnings)["total_row"].message


def test_a_total_with_a_decimal_comma_is_left_out():
    assert len(read("Ort;Betrag\nUlm;1.000,5\nHof;2,25\nSumme;1.002,75\n")) == 2


def test_a_row_that_only_sounds_like_a_total_is_kept():
    films = cells(read("film,seats\nUp,4\nTotal Recall,9\nJaws,2\nTotal,15\n"))["film"]
    assert films == ["Up", "Total Recall", "Jaws"]
    assert len(read("n,loss\n2,Part\n3,Total\n1,Part\n6,Total\n")) == 4


def test_a_brand_called_total_is_a_row():
    assert cells(read("brand,litres\nShell,40\nBP,31\nTotal,55\n"))["brand"][-1] == "Total"


@pytest.mark.parametrize(
    "comment",
    ["# Made by Jo, in May, for Al", "# from,to,by", "# a, b", "## v2", "# 1,2,a", "# a;b\n" * 50],
)
@pytest.mark.parametrize("separator", ",;")
def test_a_comment_is_neither_the_header_nor_a_row(comment, separator):
    header, body = (text.replace(",", separator) for text in ("x,y,label\n", BODY))
    table = read(f"{comment}\n{header}{body}{comment}\n{body}{comment}\n")
    assert cells(table) == cells(read(header + body * 2))
    assert list(by_code(table.warnings)) == ["comment_rows"]


def test_a_comment_among_words_is_known_by_its_spaces():
    table = read("# Colours, by Jo\ncolour,label\nred,a\n# checked, all fine\nblue,b\n")
    assert cells(table) == {"colour": ["red", "blue"], "label": ["a", "b"]}


@pytest.mark.parametrize("name", ["#", "#id", "# of rooms"])
@pytest.mark.parametrize("first", ["#12", "# 12", "#N/A", "#fff", "# Intro", '"# a, b"'])
def test_a_cell_may_start_like_a_comment(name, first):
    table = read(f"{name},y,label\nA3,1,a\n{first},2,b\nB4,3,a\n")
    assert cells(table)[name] == ["A3", first.strip('"'), "B4"]
    table = read(f"{name},y,label\n{first},1,a\n{first},2,b\nB4,3,a\n")
    assert cells(table)[name] == [first.strip('"')] * 2 + ["B4"]


@pytest.mark.parametrize("body", ["x,label\n-,-----\n1,a\n", "|x|label|\n|:--|--:|\n|1|a|\n"])
def test_a_line_drawn_below_the_header_is_no_row(body):
    assert cells(read(body)) == {"x": ["1"], "label": ["a"]}


def test_the_details_above_a_bank_statement_are_not_its_header():
    table = read(f"Account,DE12\nHolder,Jo\n\nx,y,label\n{BODY}")
    assert (table.names, len(table)) == (("x", "y", "label"), 12)


def test_a_spreadsheets_accounting_format_is_a_number():
    network = Network(as_csv(labelled(net=[" $ (1,200.50)", " $   7.00 ", "$(3.00)"])))
    assert network.dataset().features.numbers[:, 0].tolist() == [-1200.5, 7, -3]


def test_further_header_rows_are_left_out_unless_the_option_says_otherwise():
    body = f"x,y,label\nHow wide?,How tall?,Buy it?\ncm,mm,\n{BODY}"
    batch = Network().upload(body)
    assert batch.summary.labels == [("a", 6), ("b", 6)]
    assert "'How wide?'" in by_code(batch.warnings)["header_rows"].message
    assert [len(read(body, skip_rows=count)) for count in (0, 2, 3)] == [14, 12, 11]
    assert len(read(f"x,y,label\nunknown,refused,a\n{BODY}")) == 13


@pytest.mark.parametrize("units", ["kg,,", "$,-,", "cm,cm,"])
def test_a_row_of_units_is_left_out_even_with_one_unit(units):
    table = read(f"x,y,label\n{units}\n{BODY}")
    assert len(table) == 12 and "header_rows" in by_code(table.warnings)


@pytest.mark.parametrize(
    "header", [",y,label", "\ufeffx,y,label", '\ufeff"x",y,label', "X,Y,Label"]
)
def test_the_header_of_a_joined_file_is_no_class(header):
    batch = Network().upload(f"{header}\n{BODY}" * 2)
    assert batch.summary.labels == [("a", 12), ("b", 12)]


def test_a_row_that_repeats_only_some_of_the_header_is_kept():
    batch = Network().upload("free,size,label\nfree,1,label\npaid,2,other\n")
    assert batch.summary.labels == [("label", 1), ("other", 1)]


def test_what_cannot_be_a_label_never_becomes_a_class_in_silence():
    batch = Network().upload(as_csv(labelled(x=range(42), label=[1, 2] * 20 + ["-", "missing"])))
    assert batch.summary.labels == [(1, 20), (2, 20)]
    for labels in ([1, 2] * 20 + ["see notes", 1], ["a", "b"] * 20 + ["Subtotal", "a"]):
        warnings = Network().upload(labelled(x=range(42), label=labels)).warnings
        assert repr(labels[-2]) in by_code(warnings)["odd_label"].message


@pytest.mark.parametrize("title", ["[Draft] Orders", "[2024]", "Wetter;2024;", ";Size;"])
def test_a_title_is_neither_json_nor_the_header(title):
    table = read(f"{title}\nx;y;label\n{BODY.replace(',', ';')}")
    assert (table.names, len(table)) == (("x", "y", "label"), 12)


@pytest.mark.parametrize("before", [0, 5000])
@pytest.mark.parametrize(
    ("written", "cell"),
    [
        (' "Smith, Jo"', "Smith, Jo"),
        ('5" nail', '5" nail'),
        ('"f(a,b)\ng(c,d)\nend"', "f(a,b)\ng(c,d)\nend"),
        ('"C:\\"', "C:\\"),
        ("x" * 200_000, "x" * 200_000),
        (f'"{"line" * 50}\n' + "ab\n" * 20_000 + '"', "line" * 50 + "\n" + "ab\n" * 20_000),
    ],
    ids=["space", "inches", "code", "folder", "long", "many lines"],
)
def test_a_cell_reads_the_same_wherever_it_is(written, cell, before, monkeypatch):
    monkeypatch.setattr("classifyd.tables.read.delimited._BLOCK_BYTES", 2**13)
    column = cells(read("n,text\n" + "1,a\n" * before + f"2,{written}\n" + "3,b\n" * 3000))["text"]
    assert column == ["a"] * before + [cell] + ["b"] * 3000


def test_a_row_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr("classifyd.tables.read.delimited._BLOCK_BYTES", 2**10)
    monkeypatch.setattr("classifyd.tables.read.delimited._MAX_ROW_BYTES", 2**12)
    with pytest.raises(TooLarge, match="A row is longer"):
        read("n,text\n1," + "x" * 2**14)


@pytest.mark.parametrize("cell", ['the "big" one', 'a 5" bolt, steel', 'ends in 5"', 'a", b'])
def test_backslashed_quotes_are_named_and_then_read(cell):
    body = 'note,n\nplain,1\n"{}",2\nlast,3\n'.format(cell.replace('"', '\\"'))
    with pytest.raises(Malformed, match="_escape=backslash"):
        read(body)
    assert cells(read(body, escape="backslash"))["note"] == ["plain", cell, "last"]


def test_a_backslashed_quote_in_a_cell_without_quotes_is_named_too():
    with pytest.raises(Malformed, match="_escape=backslash"):
        read(body := 'note,n\na 5\\" bolt,1\n')
    assert cells(read(body, escape="backslash"))["note"] == ['a 5" bolt']


@pytest.mark.parametrize("row", ['"r{}"\t5\t6', "{}\t5\t6", "5\t6\t"])
def test_rows_that_are_one_cell_longer_than_the_header(row):
    found = cells(read("x\ty\n" + "".join(f"{row.format(n)}\n" for n in range(1, 4))))
    assert (found["x"], found["y"]) == (["5"] * 3, ["6"] * 3)


@pytest.mark.parametrize("rows", ["1,5,a\n7,5,b\n2,5,a\n", "5,6,\n" * 99 + "5,6,7\n"])
def test_an_extra_cell_that_is_no_row_name_is_refused(rows):
    with pytest.raises(Invalid, match="3 values, where 2"):
        read(f"x,y\n{rows}")


def test_any_character_may_separate():
    assert cells(read("x\x01y\n1\x012\n", separator="\x01")) == {"x": ["1"], "y": ["2"]}


def test_a_run_of_spaces_is_one_separator():
    body = '  x   town\n  1   "New  York" \n 10   Oslo\n'
    assert cells(read(body, separator="space")) == {"x": ["1", "10"], "town": ["New  York", "Oslo"]}


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("% A comment, with commas\n@RELATION parts\n@attribute x numeric\n@data\n1\n", "ARFF"),
        ("<!DOCTYPE html>\n<html>", "web page"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1\0\0", "xls"),
        ({"format": 1, "label": "y", "classes": [1], "columns": [{"name": "x"}]}, "exported"),
    ],
)
def test_what_is_no_table_is_named(body, words):
    with pytest.raises((Malformed, Invalid), match=words):
        read(body)


@pytest.mark.parametrize("form", [list, lambda cells: dict(enumerate(cells))])
def test_an_object_of_columns_is_a_table(form):
    network = Network({"x": form([1, 2, 3]), "label": form("aba")})
    assert network.summary.class_counts(None) == [("a", 2), ("b", 1)]
    assert len(network.converter().shaped(read({"x": form([4, 5])}))) == 2


def test_an_object_of_lists_is_one_row_if_training_had_lists():
    converter = Network(labelled(v=[[1, 2], [3, 4]], tags=[["a", "b"], ["c"]])).converter()
    table = converter.shaped(read({"v": [5, 6], "tags": ["a", "b"]}))
    features = converter.features(table, Notes())
    assert (features.numbers.tolist(), features.codes.tolist()) == ([[5, 6]], [[0]])


@pytest.mark.parametrize("label", [["a", "b"], [1], {"name": "a"}])
def test_a_list_or_an_object_is_no_label(label):
    rows = [{"x": 1, "label": label}]
    for body in (rows, rows[0], as_parquet(pa.Table.from_pylist(rows))):
        with pytest.raises(Invalid, match="a list or an object"):
            Network(body)


def test_nested_parquet_reads_as_its_json_does():
    rows = [
        {"v": [1.5, None, 3], "items": [{"n": 1}, {"n": 2}], "m": {"a": 1}, "tags": ["x", None]},
        {"v": [], "items": [], "m": {"b": 2}, "tags": []},
    ]
    types = {"m": pa.map_(pa.string(), pa.int64())}
    table = pa.table({name: pa.array([r[name] for r in rows], types.get(name)) for name in rows[0]})
    assert cells(read(as_parquet(table))) == cells(read(rows))


def test_a_uuid_in_parquet_is_its_text():
    key = uuid.UUID(int=7)
    table = pa.table({"key": pa.array([key.bytes, None], pa.uuid())})
    assert cells(read(as_parquet(table))) == {"key": [str(key), None]}


def test_a_json_number_among_strings_is_never_thousands():
    network = Network("x;label\n7.500;a\n0,5;b\n")
    features, _ = network.convert([{"x": 7.125}, {"x": "1,5"}, {"x": "NA"}])
    np.testing.assert_array_equal(features.numbers[:, 0], [7.125, 1.5, np.nan])


def test_merged_cells_fill_their_range_but_a_title_stays_a_title():
    rows = [
        ["Sites"],
        ["site", "Size"],
        [None, "w", "h"],
        ["north", 1, 2],
        [None, 3],
        ["east", 5, 6],
    ]
    body = workbook(rows, ["A1:C1", "A2:A3", "B2:C2", "A4:A5", "B5:C5"])
    assert cells(read(body)) == {"site": ["north", "north", "east"], "w": [1, 3, 5], "h": [2, 3, 6]}
    assert read(workbook([["n", "size"], [1, 2, 3]], ["B1:C1"])).names == ("n", "size", "size.1")


def test_a_far_away_cell_costs_nothing():
    body = workbook([["x", "y"], [1, 2]], Z1048576=(" ", "@"), A900000=(3, "0"))
    assert cells(read(body)) == {"x": [1, 3], "y": [2, None]}


@pytest.mark.parametrize("cell", [(-2e11, "yyyy-mm-dd"), (1e10, "[h]:mm")])
def test_a_number_too_large_for_its_date_format_is_named(cell):
    with pytest.raises(Malformed, match="formatted as a date or a time"):
        read(workbook([["x", "y"], [1, 2]], B2=cell))
