"""What tells the rows of a job apart: their hashes, origins and ignored columns."""

import io

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.tables.pipeline import Network, as_csv, by_code, labelled


def noise(rows=300, seed=0):
    random = np.random.default_rng(seed)
    columns = {f"f{at}": random.normal(size=rows).round(3).tolist() for at in range(5)}
    return labelled(**columns, label=random.choice(["a", "b"], rows).tolist())


def with_column(rows, name, value):
    return [{**row, name: value(at)} for at, row in enumerate(rows)]


def float32_parquet(rows):
    types = {name: None if name == "label" else pa.float32() for name in rows[0]}
    table = pa.table({name: pa.array([row[name] for row in rows], types[name]) for name in types})
    file = io.BytesIO()
    pq.write_table(table, file)
    return file.getvalue()


def with_region(rows):
    return with_column(rows, "region", lambda at: ("north", "south")[at % 3 == 0])


ROWS = noise()


@pytest.mark.parametrize("again", [as_csv(ROWS[::-1]), float32_parquet(ROWS)], ids=["csv", "f32"])
def test_repeats_share_a_hash(again):
    dataset = Network(ROWS, again).dataset()
    assert len(set(dataset.row_hashes)) == 300
    assert "300 rows of 600" in by_code(dataset.warnings)["duplicate_rows"].message
    assert dataset.origins[[0, 299, 300]].tolist() == [[0, 1], [0, 300], [1, 1]]


def test_only_the_texts_that_repeat_are_counted_as_repeats():
    rows = labelled(text=[f"my card number {at} has not come" for at in range(770)])
    rows = with_column(rows, "channel", lambda at: f"c{at % 7}")
    warning = by_code(Network(rows, rows[:40]).dataset().warnings)["duplicate_rows"]
    assert "40 rows of 810" in warning.message


def test_ignored_columns_can_still_sort_and_group_the_rows():
    rows = labelled(x=[1, 2, 3], day=["2024-01-02", "2024-01-01", None], who=["Ann", "Bo", "Ann"])
    ignored = Network(rows, columns={"day": "ignore", "who": "ignore"}).dataset().ignored
    day, who = ignored["day"], ignored["who"].values
    assert (day.kind, day.values[0] - day.values[1]) == ("date", 86_400)
    assert np.isnan(day.values[2]) and who[0] == who[2] != who[1]


@pytest.mark.parametrize("declared", [None, ["low", "small", "high"]])
def test_class_map_merges_and_renames_classes(declared):
    network = Network(labelled(x=[1, 2, 3], label=["low", "small", "high"]), classes=declared)
    dataset = network.dataset(class_map={"small": "low", "high": "big"})
    assert [dataset.classes[target] for target in dataset.targets] == ["low", "low", "big"]
    assert dataset.classes == (("low", "big") if declared else ("big", "low"))


def test_a_lineage_keeps_its_keys_when_a_column_is_added():
    parent = Network(ROWS).dataset()
    network = Network(with_region(ROWS))
    child = network.dataset(parent)
    assert child.row_hashes.tolist() == parent.row_hashes.tolist()
    assert network.dataset(child).row_hashes.tolist() == parent.row_hashes.tolist()


@pytest.mark.parametrize("rows", [120, 300])
@pytest.mark.parametrize(("name", "first"), [("line", 1), ("ticket_no", 1001)])
def test_a_row_id_stays_one_when_its_file_comes_again(name, first, rows):
    body = [{name: first + at, **row} for at, row in enumerate(noise(rows))]
    assert Network(body, body, body[:-7]).kinds()[name] == "ignore"


def test_a_column_that_the_parent_left_out_is_not_called_an_id():
    network = Network(with_column(ROWS, "weight", lambda _: None))
    parent = network.dataset()
    network.upload(with_column(noise(seed=1), "weight", lambda at: at / 7))
    warnings = by_code(network.dataset(parent).warnings)
    assert warnings["kind_inherited"].column == "weight" and "id_column" not in warnings
