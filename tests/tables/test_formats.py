"""The same rows, however they were saved, give the same features."""

import csv
import gzip
import io
import json
from datetime import date, datetime, timedelta
from decimal import Decimal

import numpy as np
import openpyxl
import polars
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from marshmallow import ValidationError

from classifyd.errors import Invalid, Malformed
from classifyd.tables import Notes, ReadOptions, read_chunks, table_from_columns, table_from_matrix
from tests.tables.pipeline import LIMITS, Network, as_csv, cells, read, same_features

TOWNS = ["Zürich", "São Paulo", "St. John's, NL"]
WORDS = ["printer", "won't", "start", "café", "refund", "late", "again", "invoice", "broken"]


def orders(count):
    random = np.random.default_rng(0)
    return [
        {
            "net_price": None if row == 3 else round(float(random.uniform(-50, 3000)), 2),
            "items": int(random.integers(1, 2500)),
            "town": TOWNS[row % 3],
            "zip": ["007", "0421", "90210"][int(random.integers(3))],
            "paid": bool(random.integers(2)),
            "day": date(2024, 1, 1) + timedelta(int(random.integers(400))),
            "note": " ".join(random.choice(WORDS, 4)) + '\n"urgent"; thanks',
            "label": int(random.integers(3)),
        }
        for row in range(count)
    ]


def respelled(rows, **rules):
    return [
        row | {name: rule(row[name]) for name, rule in rules.items() if row[name] is not None}
        for row in rows
    ]


def renamed(rows, rule):
    return [{rule(name): cell for name, cell in row.items()} for row in rows]


def german(number):
    return f"{number:,}".translate(str.maketrans(",.", ".,"))


def as_json(document):
    return json.dumps(document, default=str, ensure_ascii=False)


def as_parquet(table, **options):
    sink = io.BytesIO()
    pq.write_table(table, sink, **options)
    return sink.getvalue()


def as_arrow(table, new=pa.ipc.new_stream, compression=None):
    sink = io.BytesIO()
    with new(sink, table.schema, options=pa.ipc.IpcWriteOptions(compression=compression)) as writer:
        writer.write_table(table, max_chunksize=200)
    return sink.getvalue()


def from_polars(rows):
    frame = polars.DataFrame(rows).with_columns(polars.col("town").cast(polars.Categorical))
    return frame.write_ipc(None).getvalue()


def as_workbook(**sheets):
    workbook = openpyxl.Workbook(write_only=True)
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    sink = io.BytesIO()
    workbook.save(sink)
    return sink.getvalue()


def grid(rows):
    return [list(rows[0]), *(list(row.values()) for row in rows)]


def with_empty_rows(rows):
    header, rest = as_csv(rows).split("\n", 1)
    return f"\n{header}\n\n,,,,,,,\n   \n{rest},,,,,,,\n \n\n"


def dates_as(pattern):
    return lambda rows: as_csv(respelled(rows, day=lambda day: day.strftime(pattern)))


FORMS = {
    "tabs": lambda rows: as_csv(rows, "\t"),
    "pipes": lambda rows: as_csv(rows, "|"),
    "semicolons": lambda rows: as_csv(rows, ";"),
    "decimal commas": lambda rows: as_csv(respelled(rows, net_price=german, items=german), ";"),
    "tabs and decimal commas": lambda rows: as_csv(
        respelled(rows, net_price=german, items=german), "\t"
    ),
    "thousands": lambda rows: as_csv(respelled(rows, net_price="{:,}".format, items="{:,}".format)),
    "currency": lambda rows: as_csv(respelled(rows, net_price="${:,.2f}".format)),
    "whole numbers with a point": lambda rows: as_csv(respelled(rows, items=float, label=float)),
    "byte-order mark": lambda rows: as_csv(rows).encode("utf-8-sig"),
    "UTF-16": lambda rows: as_csv(rows, "\t").encode("utf-16"),
    "UTF-16, high byte first": lambda rows: f"\ufeff{as_csv(rows)}".encode("utf-16-be"),
    "Windows-1252": lambda rows: as_csv(rows).encode("cp1252"),
    "CRLF": lambda rows: as_csv(rows, lineterminator="\r\n"),
    "CR": lambda rows: as_csv(rows, lineterminator="\r", quoting=csv.QUOTE_ALL),
    "spaces before quotes": lambda rows: as_csv(rows, quoting=csv.QUOTE_ALL).replace('","', '", "'),
    "separator at each end": lambda rows: as_csv([row | {"": ""} for row in rows]),
    "empty rows": with_empty_rows,
    "padded with NULs": lambda rows: as_csv(respelled(rows, town="{}\0\0".format)),
    "title": lambda rows: "Orders, by día\n\n" + as_csv(rows),
    "padded title": lambda rows: "Orders;;;;;;;\n;;;;;;;\n" + as_csv(rows, ";"),
    "comments": lambda rows: "# Exported: today\n# By: me\n" + as_csv(rows),
    "separator hint": lambda rows: "sep=;\n" + as_csv(rows, ";"),
    "names as words": lambda rows: as_csv(
        renamed(rows, lambda name: f" {name.replace('_', ' ').title()} ")
    ),
    "day first": dates_as("%d/%m/%Y"),
    "month first": dates_as("%m/%d/%y"),
    "dates with points": dates_as("%d.%m.%Y"),
    "month names": dates_as("%b %d, %Y"),
    "gzip": lambda rows: gzip.compress(as_csv(rows).encode()),
    "JSON in gzip": lambda rows: gzip.compress(as_json(rows).encode()),
    "JSON list": as_json,
    "JSON rows": lambda rows: as_json({"rows": rows}),
    "JSON in UTF-16": lambda rows: as_json(rows).encode("utf-16"),
    "JSON with a mark": lambda rows: as_json(rows).encode("utf-8-sig"),
    "JSON positional": lambda rows: as_json({"columns": grid(rows)[0], "rows": grid(rows)[1:]}),
    "JSON Lines": lambda rows: "\r\n".join(map(as_json, rows)) + "\n\n",
    "Parquet": lambda rows: as_parquet(pa.Table.from_pylist(rows), row_group_size=200),
    "Arrow stream": lambda rows: as_arrow(pa.Table.from_pylist(rows)),
    "Arrow file": lambda rows: as_arrow(pa.Table.from_pylist(rows), pa.ipc.new_file, "lz4"),
    "Arrow from Polars": from_polars,
    "xlsx": lambda rows: as_workbook(Orders=grid(rows)),
    "xlsx with notes and a title": lambda rows: as_workbook(
        Notes=[["Read me"], ["Exported today"]],
        Orders=[[None, "Orders"], [], *([None, *row] for row in grid(rows))],
    ),
}


@pytest.fixture(scope="module", params=[40, 400], ids=["short", "long"])
def plain(request):
    """Short and long files are split, and stored, in different ways."""
    rows = orders(request.param)
    return rows, Network(as_csv(rows))


def test_a_plain_file_gives_the_right_values(plain):
    rows, network = plain
    dataset = network.dataset()
    kinds = ["number", "number", "category", "category", "category", "date", "text"]
    assert list(network.kinds().values()) == kinds
    numbers = [
        [row["net_price"], row["items"], (row["day"] - date(1970, 1, 1)).days] for row in rows
    ]
    np.testing.assert_array_equal(dataset.features.numbers[:, :3], np.array(numbers, float))
    towns, zips = dataset.columns[2].values, dataset.columns[3].values
    found = [(towns[town], zips[code]) for town, code, _ in dataset.features.codes]
    assert found == [(row["town"], row["zip"]) for row in rows]
    assert [dataset.classes[target] for target in dataset.targets] == [row["label"] for row in rows]
    assert dataset.warnings == ()


@pytest.mark.parametrize("form", FORMS)
def test_every_form_trains_and_predicts_as_the_plain_file_does(plain, form):
    rows, network = plain
    expected, body = network.dataset(), FORMS[form](rows)

    dataset = Network(body).dataset()
    same_features(dataset.features, expected.features)
    assert repr(dataset.classes) == "(0, 1, 2)"
    assert list(dataset.targets) == list(expected.targets)

    features, warnings = network.convert(body)
    same_features(features, expected.features)
    assert list(warnings) == ["guessed_charset"] * (form == "Windows-1252")


def test_tensors_read_as_rows_do():
    network = Network("a,b,label\n1,2.5,x\n3,4.5,y\n5,,y\n")
    matrix = np.array([[1, 2.5], [3, 4.5], [5, np.nan]])
    for rows in (matrix, matrix[:1], matrix[:2]):
        for table in (
            table_from_matrix(rows),
            table_from_matrix(rows.astype(np.float32)),
            table_from_matrix(rows.astype(object)),
            table_from_matrix(rows.astype(str)),
            table_from_columns({"b": rows[:, 1], "a": rows[:, 0].astype(int)}),
        ):
            notes = Notes()
            np.testing.assert_array_equal(network.converter().features(table, notes).numbers, rows)
            assert notes.to_list() == []


@pytest.mark.parametrize(
    "save",
    [
        as_csv,
        lambda rows: "\n".join(map(json.dumps, rows)),
        lambda rows: as_parquet(pa.Table.from_pylist(rows[::-1]).sort_by("n")),
        lambda rows: as_arrow(pa.Table.from_pylist(rows[::-1]).sort_by("n")),
    ],
    ids=["CSV", "JSON Lines", "Parquet", "Arrow"],
)
def test_a_large_file_comes_in_chunks_that_know_their_rows(save, monkeypatch):
    monkeypatch.setattr("classifyd.tables.read.columnar._CHUNK_BYTES", 2**14)
    monkeypatch.setattr("classifyd.tables.read.delimited._BLOCK_BYTES", 2**13)
    monkeypatch.setattr("classifyd.tables.read.json_rows._CHUNK_BYTES", 2**14)
    # Only the first row shows that the day comes first.
    rows = [{"n": n, "x": "1", "day": "01/02/2024" if n else "31/01/2024"} for n in range(5000)]
    rows[4321]["x"] = "oops"
    converter = Network("n,x,day,label\n1,1,2024-01-01,a\n2,2,2024-01-02,b\n").converter()
    body, notes = save(rows), Notes()

    file = io.BytesIO(body if isinstance(body, bytes) else body.encode())
    # A JSON row is read by itself, so there the first one tells the others nothing.
    options = ReadOptions(date_order="dmy" if file.getvalue().startswith(b"{") else None)
    chunks = [converter.features(chunk, notes) for chunk in read_chunks(file, options, LIMITS)]

    assert len(chunks) > 3
    numbers = np.concatenate([chunk.numbers for chunk in chunks])
    assert list(numbers[:, 0]) == list(range(5000))
    assert set(numbers[1:, 2]) == {(date(2024, 2, 1) - date(1970, 1, 1)).days}
    (warning,) = notes.to_list()
    assert "'oops'" in warning.message and "row 4322" in warning.message


@pytest.mark.parametrize("form", ["decimal commas", "Parquet"])
def test_a_very_long_file_goes_by_way_of_the_disk_and_a_sample(plain, form, monkeypatch):
    rows, network = plain
    expected = network.dataset()
    monkeypatch.setattr("classifyd.tables.read.columnar._CHUNK_BYTES", 2**11)
    monkeypatch.setattr("classifyd.tables.read.delimited._BLOCK_BYTES", 2**11)
    monkeypatch.setattr("classifyd.tables.batch_file._SPAN_ROWS", 70)
    monkeypatch.setattr("classifyd.tables.infer.profile._SAMPLE_ROWS", 24)
    same_features(Network(FORMS[form](rows)).dataset().features, expected.features)


def test_chunks_of_sparse_json_lines_all_have_the_same_columns(monkeypatch):
    monkeypatch.setattr("classifyd.tables.read.json_rows._CHUNK_BYTES", 64)
    file = io.BytesIO(b'{"a": 1}\n' * 50 + b'{"b": 2}\n')
    assert {chunk.names for chunk in read_chunks(file, ReadOptions(), LIMITS)} == {("a", "b")}


@pytest.mark.parametrize("save", [as_parquet, as_arrow])
def test_chunks_with_shorter_lists_have_the_same_columns_as_the_others(save, monkeypatch):
    monkeypatch.setattr("classifyd.tables.read.columnar._CHUNK_BYTES", 64)
    body = save(pa.table({"v": [[0.5]] * 20 + [[1.5, 2.5]] * 20 + [[3.5]] * 20, "n": range(60)}))
    chunks = list(map(cells, read_chunks(io.BytesIO(body), ReadOptions(), LIMITS)))
    assert {tuple(chunk) for chunk in chunks} == {("v.0", "n", "v.1")}
    assert [cell for one in chunks for cell in one["v.1"]] == [None] * 20 + [2.5] * 20 + [None] * 20


def test_an_accent_deep_in_a_windows_file_is_read():
    body = ("town,n\n" + "Bern,1\n" * 30_000 + "Genève,2\n").encode("cp1252")
    assert cells(read(body))["town"][-1] == "Genève"


def test_nested_rows_become_dotted_names_in_json_and_in_parquet():
    rows = [{"user": {"age": 30, "geo": {"city": "Oslo"}}, "tags": ["a", "b"], "v": [0.5, 1.5]}]
    expected = {
        "user.age": [30],
        "user.geo.city": ["Oslo"],
        "tags": ["a, b"],
        "v.0": [0.5],
        "v.1": [1.5],
    }
    assert cells(read(rows)) == expected
    assert cells(read(as_parquet(pa.Table.from_pylist(rows)))) == expected


def test_parquet_times_and_decimals_are_read_by_value():
    noon = pa.array([datetime(1970, 1, 2, 12)] * 2, pa.timestamp("ns")).cast(
        pa.timestamp("ns", "Asia/Tokyo")
    )
    table = pa.table({"at": noon, "price": [Decimal("1.250"), Decimal("2")], "label": ["a", "b"]})
    numbers = Network(as_parquet(table)).dataset().features.numbers
    assert numbers[:, [0, -1]].tolist() == [[1.5, 1.25], [1.5, 2]]


def test_nan_as_python_writes_it_is_a_missing_value():
    features, warnings = Network("a,label\n1,x\n,y\n").convert('[{"a": NaN}, {"a": 2}]')
    np.testing.assert_array_equal(features.numbers, [[np.nan], [2]])
    assert warnings == {}


@pytest.mark.parametrize("last", [[1, 2], [1, None], [1, "2"], [True, 2], [1, 2**60 + 1]])
def test_many_positional_rows_keep_every_cell(last):
    table = read({"rows": [[0.5, 1.5]] * 200 + [last]})
    assert [column[-1] for column in cells(table).values()] == last


@pytest.mark.parametrize(
    ("last", "code"),
    [([[1], [1, 2, 3]], "ragged_row"), ([[1, [2]]], "invalid_rows"), ([7, 8], "invalid_rows")],
)
def test_a_misshapen_row_among_many_positional_ones_is_named(last, code):
    with pytest.raises(Invalid) as refusal:
        read({"rows": [[0.5, 1.5]] * 200 + last})
    assert (refusal.value.code, refusal.value.row) == (code, 201)


@pytest.mark.parametrize("before", [2, 9000])
@pytest.mark.parametrize("ragged", ["1", "1,2,3,4,5,6,7"])
def test_a_ragged_row_is_named(before, ragged):
    with pytest.raises(Invalid) as refusal:
        read("a,b,c\n" + "1,2,3\n\n" * before + ragged + "\n4,5,6\n")
    assert (refusal.value.code, refusal.value.row) == ("ragged_row", before + 1)


@pytest.mark.parametrize("before", [2, 9000])
def test_a_quote_left_open_does_not_swallow_the_rows_below(before):
    with pytest.raises(Malformed, match="never closed"):
        read("a,b\n" + "1,x\n" * before + '2,"y\n3,z\n4,w\n')


@pytest.mark.parametrize(
    ("body", "code", "words"),
    [
        ('{"rows": [{"a": 1},]}', "malformed_json", "line 1, character"),
        ('{"a": 1}\n{"a": 2}\n{"a": }\n', "malformed_json", "line 3"),
        ("'{a:1}'", "malformed_json", "line 1"),
        ('// rows\n[{"a": 1}]', "malformed_json", "line 1"),
        ("{'a': 1}", "malformed_json", "double quotes"),
        ('{"a": "\\ud800 is half a pair"}', "malformed_json", "surrogate"),
        (b'{"a": "\xff"}', "malformed_json", "UTF-8"),
        ('{"rows": [[1]], "lables": ["a"]}', "unknown_field", "Did you mean 'labels'?"),
        ('{"instances": [[1, 2]]}', "unknown_field", 'under "rows"'),
        ('{"rows": [[1], [2]], "labels": ["a"]}', "invalid_labels", "2 rows"),
        ('{"rows": [[1, 2]], "columns": ["a"]}', "ragged_row", "Row 1"),
        ("[5.1, 3.5]", "invalid_rows", "[[5.1, 3.5]]"),
        ('{"a": {"b": 1}, "a.b": 2}', "duplicate_column", "'a.b'"),
        ("", "no_rows", "no rows"),
        ("[]", "no_rows", "no rows"),
        ("a,b\n", "no_rows", "no rows"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)), "unsupported_format", "xlsx"),
        ("a,b\n1,2\n".encode("utf-16-le"), "unsupported_format", "byte-order mark"),
        (gzip.compress(b"a,b\n1,2\n")[:-9], "malformed_file", "gzip"),
        (as_parquet(pa.table({"a": [1]}))[:-9], "malformed_file", "Parquet"),
        (as_arrow(pa.table({"a": [1]}))[:-20], "malformed_file", "Arrow"),
        (b"PK\x03\x04 and no more", "malformed_file", "workbook"),
        (as_parquet(pa.table({"photo": [b"\xff"]})), "unsupported_column", "'photo'"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_bad_body_is_refused_with_its_cause(body, code, words):
    with pytest.raises((Invalid, Malformed)) as refusal:
        read(body)
    assert refusal.value.code == code
    assert words in refusal.value.detail


def test_two_sheets_with_tables_need_a_choice():
    body = as_workbook(Old=[["a", "b"], [1, 2]], New=[["a", "b"], [3, 4]])
    with pytest.raises(Invalid, match=r"'Old', 'New'.*_sheet"):
        read(body)
    assert cells(read(body, sheet="new")) == cells(read(body, sheet="2")) == {"a": [3], "b": [4]}
    with pytest.raises(Invalid, match="Did you mean 'New'"):
        read(body, sheet="News")


def test_points_in_a_workbook_with_decimal_commas_are_not_taken_for_decimals():
    body = as_workbook(Sheet=[["a", "b", "label"], ["1.234", "0,5", "x"], [12, "1,5", "y"]])
    with pytest.raises(Invalid, match="_decimal"):
        Network(body)


def test_files_without_a_header_name_their_label_by_its_place():
    network = Network()
    network.settings["label"] = "x1"
    for _ in range(2):
        network.upload("a,1,2\nb,3,4\n", header_row="0")
    assert network.dataset().features.numbers.tolist() == [[1, 2], [3, 4]] * 2


def test_options_say_where_the_header_is_and_what_separates():
    assert cells(read("x,y\na,b\n1,2\n", header_row="2")) == {"a": ["1"], "b": ["2"]}
    assert cells(read("1,2\n3,4\n", header_row="0")) == {"x1": ["1", "3"], "x2": ["2", "4"]}
    assert cells(read("{a}:b\n1:2\n", separator=":")) == {"{a}": ["1"], "b": ["2"]}
    assert cells(read("a\n1,5\n", separator="semicolon")) == {"a": ["1,5"]}


@pytest.mark.parametrize(
    "option", [{"header_row": "-1"}, {"separator": "::"}, {"decimal": "x"}, {"date_order": "us"}]
)
def test_a_bad_option_is_named(option):
    with pytest.raises(ValidationError, match=f"_{next(iter(option))}.*Must be"):
        read("x\n1\n", **option)


@pytest.mark.parametrize(
    ("form", "option"),
    [
        ("tabs", {"sheet": "1"}),
        ("gzip", {"sheet": "1"}),
        ("JSON rows", {"header_row": "0"}),
        ("JSON list", {"separator": "comma"}),
        ("Parquet", {"charset": "cp1252"}),
        ("Arrow stream", {"skip_rows": "1"}),
        ("xlsx", {"escape": "backslash"}),
    ],
)
def test_an_option_that_does_not_fit_the_format_is_refused(form, option):
    with pytest.raises(Invalid, match=f"_{next(iter(option))} does not apply"):
        read(FORMS[form](orders(3)), **option)
