"""Whatever is sent, the reader gives the right cells or one of its own errors."""

import contextlib
import csv
import gzip
import io
import json
import os
from unittest import mock

import numpy as np
import pyarrow as pa
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from classifyd.errors import ClassifydError
from classifyd.limits import Limits
from classifyd.tables import Notes, ReadOptions, load_batch, read_chunks, to_csv
from classifyd.tables.cells import spell
from classifyd.tables.parse.column import ParsedColumn
from classifyd.tables.parse.notation import Notation
from classifyd.tables.parse.numbers import read_number
from tests.tables.pipeline import Network, as_csv, cells, labelled, read, same_features
from tests.tables.test_formats import FORMS, orders

seeded = settings(
    max_examples=int(os.environ.get("FUZZ_EXAMPLES", 100)),
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)

LIMITS = Limits(max_body_mb=8)
SAMPLES = [
    FORMS[form](orders(3))
    for form in (
        "title",
        "UTF-16",
        "JSON rows",
        "JSON Lines",
        "Parquet",
        "Arrow stream",
        "Arrow file",
        "xlsx",
    )
]
CONVERTER = Network(as_csv(orders(40))).converter()

numerals = st.text("0123456789.,-+e %$_", max_size=8)
dates = st.from_regex(
    r"[0-9]{1,4}[-/.][0-9]{1,2}[-/.][0-9]{2,4}( [0-9]{1,2}:[0-9]{2})?", fullmatch=True
)
markers = st.sampled_from(["NA", "nan", "inf", "TRUE", "-", " ", "'=", "007", "Zürich"])
scalars = (
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text(max_size=8)
    | numerals
    | dates
    | markers
)
names = st.sampled_from([*orders(1)[0], "rows", "labels", "columns", "Items", "", "id", "a.b"])
documents = st.recursive(
    scalars, lambda inner: st.lists(inner, max_size=4) | st.dictionaries(names, inner, max_size=4)
)
records = st.lists(
    st.fixed_dictionaries(
        {"label": scalars},
        optional=dict.fromkeys(["items", "Items", "zip", "day", "note"], scalars),
    ),
    min_size=1,
    max_size=6,
)


def use_in_every_way(body):
    """Any exception but the service's own would be a 500."""
    body = body if isinstance(body, bytes) else body.encode()
    with contextlib.suppress(ClassifydError):
        for chunk in read_chunks(io.BytesIO(body), ReadOptions(), LIMITS):
            assert len(chunk) > 0
            with contextlib.suppress(ClassifydError):
                assert not np.isinf(CONVERTER.features(chunk, Notes()).numbers).any()
                to_csv(chunk)
            with contextlib.suppress(ClassifydError):
                _, features, targets = CONVERTER.labelled(chunk, Notes())
                assert len(features) == len(targets)
        network = Network()
        batch = network.upload(body, limits=LIMITS)
        to_csv(load_batch(batch.data))
        dataset = network.dataset()
        assert len(dataset.features) == batch.rows
        assert dataset.targets.min() >= 0


@seeded
@given(
    st.binary(max_size=60) | st.text('ab1,;\t"\r\n .é[{', max_size=40),
    st.sampled_from([b"", b"x,label\n", b"\xff\xfe"]),
)
def test_any_bytes(rest, start):
    body = start + (rest if isinstance(rest, bytes) else rest.encode())
    use_in_every_way(body)
    use_in_every_way(gzip.compress(body))


@seeded
@given(documents | records)
def test_any_json(document):
    use_in_every_way(json.dumps(document))


@seeded
@given(
    st.sampled_from(SAMPLES),
    st.lists(st.tuples(st.integers(0, 2**16), st.integers(0, 255)), min_size=1, max_size=4),
)
def test_any_damage_to_a_good_file(sample, changes):
    body = bytearray(sample if isinstance(sample, bytes) else sample.encode())
    for place, byte in changes:
        body[place * 7919 % len(body)] = byte
    use_in_every_way(bytes(body))


@seeded
@given(
    st.lists(
        st.text(st.characters(exclude_categories=["Cs", "Cc"], include_characters="\n")),
        min_size=1,
        max_size=5,
    ),
    st.sampled_from(",;\t"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_any_text_survives_a_csv_file(texts, separator, encoding):
    body = as_csv(labelled(text=texts, x=range(len(texts))), separator).encode(encoding)
    assert list(map(spell, cells(read(body))["text"])) == list(map(spell, texts))


@seeded
@given(st.lists(numerals | markers, min_size=1, max_size=5), st.sampled_from(".,"))
def test_numbers_read_in_bulk_are_those_read_one_by_one(texts, mark):
    def numbers(column):
        return ParsedColumn("x", pa.array(column), Notation(mark), int).measurements("number")[0]

    one_by_one = [read_number(spell(text), mark) for text in texts]
    np.testing.assert_array_equal(numbers(texts), np.array(one_by_one, float))


@seeded
@given(st.fixed_dictionaries(dict.fromkeys(["items", "net_price", "zip", "paid", "note"], scalars)))
def test_a_row_converts_alone_as_it_does_among_others(row):
    alone, among = Notes(), Notes()
    with contextlib.suppress(ClassifydError):
        features = CONVERTER.features(read([row, row]), among).take(np.array([0]))
        same_features(CONVERTER.features(read(row), alone), features)
        assert {(each.code, each.column) for each in alone.to_list()} == {
            (each.code, each.column) for each in among.to_list()
        }


flat_rows = st.integers(1, 4).flatmap(
    lambda width: st.lists(
        st.lists(scalars, min_size=width, max_size=width), min_size=2, max_size=6
    )
) | st.lists(
    st.dictionaries(st.sampled_from(["a", "ab", 'é"', ""]), scalars), min_size=2, max_size=6
)


@seeded
@given(flat_rows, st.sampled_from([None, 1]), st.booleans())
def test_scanned_json_has_the_cells_of_parsed_json(rows, indent, as_ascii):
    def outcome(scanned_from):
        with mock.patch("classifyd.tables.read.json_rows._SCANNED_FROM_BYTES", scanned_from):
            table = read(json.dumps(rows, indent=indent, ensure_ascii=as_ascii))
        return table.names, len(table), cells(table), [column.type for column in table.columns]

    assert outcome(0) == outcome(2**30)


@seeded
@given(
    st.lists(st.lists(st.text('a1,"\\ \r\n', max_size=6), min_size=2, max_size=2), max_size=6),
    st.sampled_from([csv.QUOTE_NONNUMERIC, csv.QUOTE_ALL]),
    st.sampled_from([None, "backslash"]),
    st.integers(16, 64),
)
def test_quoted_cells_are_read_as_written_wherever_a_block_ends(rows, quoting, escape, block):
    rows = [{"n": n, "x": f"x{x}", "y": f"y{y}"} for n, (x, y) in enumerate([("", ""), *rows])]
    dialect = {"escapechar": "\\", "doublequote": False} if escape else {}
    with mock.patch("classifyd.tables.read.delimited._BLOCK_BYTES", block):
        table = read(as_csv(rows, quoting=quoting, **dialect), separator=",", escape=escape)
    assert cells(table) == {name: [str(row[name]) for row in rows] for name in rows[0]}


@seeded
@given(
    st.lists(
        st.from_regex(r"[+-]?[0-9]{1,18}(\.[0-9]{0,18})?(e-?[0-9][0-9]?)?", fullmatch=True),
        min_size=2,
    )
)
def test_a_scanned_number_is_the_nearest_float(texts):
    table = read("x\n" + "\n".join(texts))
    assert table.columns.numbers([0], len(table))[:, 0].tolist() == list(map(float, texts))
