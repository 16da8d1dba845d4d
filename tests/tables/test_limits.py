"""Small bodies that would unpack to great size are refused before they do."""

import gzip
import io

import numpy as np
import openpyxl
import pyarrow as pa
import pytest

from classifyd.errors import TooLarge
from classifyd.limits import Limits
from tests.tables.pipeline import Network, labelled, read
from tests.tables.test_formats import as_arrow, as_parquet, as_workbook

TIGHT = Limits(max_body_mb=1, max_columns=20, max_classes=5, max_json_depth=4)
WIDE = {f"c{at}": [1] for at in range(22)}


def one_text_repeated():
    column = pa.DictionaryArray.from_arrays(np.zeros(20_000, np.int32), ["x" * 500_000])
    return pa.table({"a": column})


def far_away_cell():
    workbook = openpyxl.Workbook()
    workbook.active["A1"] = workbook.active["T1048576"] = "x"
    sink = io.BytesIO()
    workbook.save(sink)
    return sink.getvalue()


@pytest.mark.parametrize(
    "make",
    [
        lambda: gzip.compress(b"a,b\n" + b"1,2\n" * 300_000),
        lambda: as_parquet(pa.table({"a": np.zeros(10**6)})),
        lambda: as_parquet(one_text_repeated(), store_schema=False),
        lambda: as_arrow(one_text_repeated()),
        lambda: as_arrow(pa.table({"a": ["x" * 2**21]}), compression="zstd"),
        lambda: as_workbook(Sheet=[[f"{row}" + "x" * 30_000] for row in range(40)]),
        far_away_cell,
    ],
)
def test_the_size_limit_holds_after_unpacking(make):
    body = make()
    assert len(body) < TIGHT.max_body_bytes
    with pytest.raises(TooLarge, match="1 MiB"):
        read(body, TIGHT)


@pytest.mark.parametrize(
    "body",
    [
        ",".join(WIDE) + "\n" + ",".join("1" * 22),
        WIDE,
        [[1] * 22],
        [{name: 1} for name in WIDE],
        as_parquet(pa.table(WIDE)),
        as_arrow(pa.table(WIDE)),
        as_workbook(Sheet=[list(WIDE), [1] * 22]),
    ],
    ids=["CSV", "nested", "positional", "sparse", "Parquet", "Arrow", "xlsx"],
)
def test_too_many_columns_are_refused(body):
    with pytest.raises(TooLarge, match="22 columns"):
        read(body, TIGHT)


@pytest.mark.parametrize("depth", [5, 100_000])
def test_deep_json_is_refused(depth):
    with pytest.raises(TooLarge, match="nested"):
        read('{"a":' * depth + "1" + "}" * depth, TIGHT)


def test_columns_and_classes_are_counted_over_all_batches():
    network = Network([dict.fromkeys(list(WIDE)[:20], 1) | {"label": "z"}], limits=TIGHT)
    with pytest.raises(TooLarge, match="21 columns"):
        network.upload({"other": 1, "label": "z"})
    with pytest.raises(TooLarge, match="6 different values"):
        network.upload(labelled(c0=range(5), label=list("abcde")))
    with pytest.raises(TooLarge, match="500 different values"):
        network.upload(labelled(c0=range(500), label=range(500)))


@pytest.mark.parametrize(
    ("make", "limits", "words"),
    [
        (lambda: "x\n" + "1\n" * 101, Limits(max_rows=100), "100 rows"),
        (lambda: as_parquet(pa.table({"a": [1] * 101})), Limits(max_rows=100), "100 rows"),
        (lambda: [[1]] * 300_000, Limits(max_document_mb=1), "JSON Lines"),
        (lambda: [[1]] * 300_000, Limits(max_document_mb=2), "each value"),
        (lambda: '{"a": 1}\n{"a": "' + "x" * 2**22 + '"}', Limits(max_document_mb=1), "1 MiB"),
        (far_away_cell, Limits(max_document_mb=1), "Save the sheet as CSV"),
        (lambda: as_parquet(one_text_repeated()[:1000], compression="zstd"), Limits(), "200 times"),
    ],
)
def test_the_limits_that_protect_memory_are_named(make, limits, words):
    with pytest.raises(TooLarge, match=words):
        read(make(), limits)
