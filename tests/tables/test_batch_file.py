"""The stored form of a batch, and the rows that a job takes from it."""

import io

import polars
import pyarrow as pa
import pytest

from classifyd.tables import BatchFile, build_dataset, load_batch
from tests.tables.pipeline import Network, as_csv, cells, labelled


@pytest.fixture(params=[1, 100], ids=["views", "strings"])
def data(monkeypatch, request):
    """Rows 1 to 9 in three compressed spans. Row 2 has no label, and only row 5 has the class c."""
    monkeypatch.setattr("classifyd.tables.batch_file._SPAN_ROWS", 3)
    monkeypatch.setattr("classifyd.tables.batch_file._COMPRESSED_FROM_BYTES", 0)
    monkeypatch.setattr("classifyd.tables.batch_file._VIEWS_FROM_ROWS", request.param)
    rows = labelled(x=[f"{n}.5" for n in range(1, 10)], label=["a", "", *"abcabab"])
    return Network().upload(as_csv(rows)).data


def test_another_tool_opens_it(data):
    frame = polars.read_ipc_stream(io.BytesIO(data))
    assert frame.row(1, named=True) == {"x": "3.5", "label": "a", "__row__": 3}


def test_rows_keep_their_numbers_when_others_are_erased(data):
    rest, labels = BatchFile(data).without_rows([3, 5, 6, 7])
    assert labels == [("a", 2), ("b", 2)]
    assert cells(load_batch(rest))["x"] == ["1.5", "4.5", "8.5", "9.5"]
    assert cells(BatchFile(rest).read_rows([4, 9])) == {"x": ["4.5", "9.5"], "label": ["b", "b"]}
    assert BatchFile(rest).without_rows([1, 4, 8, 9]) is None


def test_rows_that_a_job_leaves_out_give_it_no_class(data):
    dataset = build_dataset(
        [data] * 3, label="label", classes=None, columns={}, keep=[[1, 9], [], [4]]
    )
    assert dataset.classes == ("a", "b")
    assert dataset.origins.tolist() == [[0, 1], [0, 9], [2, 4]]
    assert dataset.features.numbers[:, 0].tolist() == [1.5, 9.5, 4.5]


def test_no_span_keeps_the_text_of_a_row_that_was_erased(monkeypatch):
    monkeypatch.setattr("classifyd.tables.batch_file._SPAN_ROWS", 3)
    monkeypatch.setattr("classifyd.tables.batch_file._VIEWS_FROM_ROWS", 1)
    notes = [f"too long to lie within a view, {n}" for n in range(1, 10)]
    rest, _ = BatchFile(Network().upload(labelled(note=notes)).data).without_rows([5])
    buffers = [each for span in pa.ipc.open_stream(rest) for each in span.column(0).buffers()]
    held = b"".join(filter(None, buffers))
    assert [note for note in notes if note.encode() not in held] == [notes[4]]
