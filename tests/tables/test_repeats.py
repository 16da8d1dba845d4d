"""Rows that are uploaded again, as they were or in disguise."""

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


def exported(rows, day):
    return with_column(rows, "exported", lambda _: f"2024-01-0{day}")


def numbered(rows):
    return with_column(rows, "line", lambda at: at + 1)


ROWS = noise()
DISGUISES = {
    "added column": (ROWS, with_region(ROWS)),
    "export date": (exported(ROWS, 1), exported(ROWS, 2)),
    "renumbered": (numbered(ROWS), numbered(ROWS[::-1])),
    "all three": (exported(numbered(ROWS), 1), with_region(exported(numbered(ROWS[::-1]), 2))),
    "single precision": (as_csv(ROWS), float32_parquet(ROWS)),
}


@pytest.mark.parametrize("disguise", DISGUISES)
def test_disguised_repeats_share_a_key(disguise):
    dataset = Network(*DISGUISES[disguise]).dataset()
    assert len(set(dataset.row_keys)) == 300
    assert set(dataset.row_keys[:300]) == set(dataset.row_keys[300:])
    assert "300 rows of 600" in by_code(dataset.warnings)["duplicate_rows"].message


def test_new_rows_are_not_taken_for_repeats():
    dataset = Network(exported(ROWS, 1), with_region(exported(noise(seed=1), 2))).dataset()
    assert len(set(dataset.row_keys)) == 600
    assert all(column.keyed for column in dataset.columns)


def test_few_distinct_rows_keep_every_column_in_their_keys():
    rows = labelled(a=[at % 5 for at in range(100)], b=[at % 4 for at in range(100)])
    assert len(set(Network(exported(rows, 1), exported(rows, 2)).dataset().row_keys)) == 40


def test_a_lineage_keeps_its_keys_when_a_column_is_added():
    parent = Network(ROWS).dataset()
    network = Network(with_region(ROWS))
    child = network.dataset(parent)
    assert child.row_keys.tolist() == parent.row_keys.tolist()
    assert network.dataset(child).row_keys.tolist() == parent.row_keys.tolist()


def test_restamped_repeats_take_the_keys_that_the_parent_gave_them():
    network = Network(exported(ROWS, 1))
    parent = network.dataset()
    network.upload(exported(ROWS, 2))
    assert network.dataset(parent).row_keys.tolist() == 2 * parent.row_keys.tolist()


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
