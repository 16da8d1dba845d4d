"""The same rows mean the same in every form that the client takes."""

import csv
import gzip
import io
import os
from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

from classifyd import Client, ServiceError, ServiceWarning
from classifyd.client import parts
from tests.client.gateway import answer, pass_on
from tests.harness import PENGUIN, PENGUINS


def frame():
    return pd.read_csv(PENGUINS)


def pipe():
    reading, writing = os.pipe()
    os.write(writing, PENGUINS.read_bytes())
    os.close(writing)
    return os.fdopen(reading, "rb")


FORMS = {
    "str": lambda: str(PENGUINS),
    "gzip bytes": lambda: gzip.compress(PENGUINS.read_bytes()),
    "text file": lambda: io.StringIO(PENGUINS.read_text()),
    "pipe": pipe,
    "dicts with NaN": lambda: frame().to_dict("records"),
    "dicts with NA": lambda: [dict(row) for _, row in frame().convert_dtypes().iterrows()],
    "iterator": lambda: csv.DictReader(PENGUINS.read_text().splitlines()),
    "pandas": frame,
    "pandas with an index": lambda: frame().set_axis(range(900, 556, -1)),
    "pandas categories": lambda: frame().astype({"island": "category", "sex": "category"}),
    "pandas nullable": lambda: frame().convert_dtypes(),
    "polars": lambda: pl.read_csv(PENGUINS, null_values="NA"),
    "polars categories": lambda: pl.from_pandas(frame()).cast({"sex": pl.Categorical}),
    "record array": lambda: frame().to_records(index=False),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_is_stored_and_predicted_alike(client, trained, name, form):
    assert trained.predict(FORMS[form]()) == trained.predict(PENGUINS)
    network = client.create(name, "species")
    network.upload(FORMS[form]())
    for key in ("rows", "columns", "class_counts"):
        assert network.read()[key] == trained.read()[key]
    assert len(network.batches()) == 1


@pytest.mark.parametrize("form", ["pandas", "polars", "dicts", "array", "lists"])
def test_labels_may_come_apart_from_the_rows(trained, form):
    rows, labels = frame().drop(columns="species"), frame()["species"]
    given = {
        "pandas": (rows, labels),
        "polars": (pl.from_pandas(rows), pl.from_pandas(labels)),
        "dicts": (rows.to_dict("records"), labels),
        "array": (rows.to_numpy(), labels.to_numpy()),
        "lists": (list(rows.itertuples(index=False)), iter(labels)),
    }
    assert trained.evaluate(*given[form]) == trained.evaluate(PENGUINS)


def test_arrays_of_any_layout(client, name):
    rows = np.random.default_rng(0).normal(size=(200, 3))
    labels = (rows[:, 0] > 0).astype(int)
    network = client.create(name)
    network.upload(rows, labels, columns=np.array(["a", "b", "c"]))
    with pytest.warns(ServiceWarning, match="label_leak"):
        network.train()
    expected = network.predict(rows.tolist())
    assert np.mean(expected["labels"] == labels) > 0.9
    assert network.predict(np.asfortranarray(rows)) == expected
    assert network.predict(rows[:, ::-1], columns=["c", "b", "a"]) == expected
    assert network.predict(rows.astype(">f8")) == expected
    assert network.predict(rows.astype(np.float32))["labels"] == expected["labels"]
    with pytest.raises(ValueError, match=r"not the shape \(3,\)"):
        network.predict(rows[0])


@pytest.mark.parametrize("form", [list, pd.DataFrame])
def test_python_values_keep_their_meaning(client, name, form):
    rows = [
        {"day": date(2024, 3, 1), "at": pd.Timestamp("2024-03-01 10:30"), "cost": Decimal("1.5")},
        {"day": None, "at": pd.NaT, "cost": Decimal("2")},
    ]
    rows[0] |= {"mixed": 7, "zip": "007", 5: np.float32(0.5), "label": "a"}
    rows[1] |= {"mixed": "x", "zip": "010", 5: np.int8(1), "label": "b"}
    network = client.create(name)
    stored = io.BytesIO()
    network.download_batch(network.upload(form(rows))["id"], stored)
    first, second = csv.DictReader(stored.getvalue().decode().splitlines())
    assert (first["day"], first["at"][:10], first["at"][11:16]) == ("2024-03-01",) * 2 + ("10:30",)
    assert (float(first["cost"]), first["mixed"], first["zip"], first["5"]) == (
        1.5,
        "7",
        "007",
        "0.5",
    )
    assert (second["day"], second["at"], second["mixed"]) == ("", "", "x")


def test_one_dict_gets_the_answer_for_one_row(trained, service, penguins):
    assert trained.predict(PENGUIN) == service.predict(penguins, **PENGUIN)
    assert trained.predict(pd.Series(PENGUIN)) == trained.predict(PENGUIN)
    assert len(trained.predict(PENGUIN, activations=True)["activations"]) == 3
    assert trained.predict([PENGUIN], min_confidence=1)["labels"] == [None]


def test_mistakes_in_a_call_are_caught_before_it_is_sent(trained):
    with pytest.raises(TypeError, match="'probability'"):
        trained.predict(PENGUIN, probability=True)
    with pytest.raises(TypeError, match="A file holds its own"):
        trained.evaluate(PENGUINS, ["Adelie"])
    with pytest.raises(ValueError, match="1 labels for 344 rows"):
        trained.evaluate(frame(), ["Adelie"])
    with pytest.raises(TypeError, match="looks like columns"):
        trained.predict(frame().to_dict("list"))
    with pytest.raises(FileNotFoundError):
        trained.predict("no-such-file.csv")


@pytest.mark.parametrize("rows", [[], b"", pd.DataFrame({"year": []})], ids=type)
def test_no_rows_is_the_services_error(trained, rows):
    with pytest.raises(ServiceError) as caught:
        trained.predict(rows)
    assert caught.value.code == "no_rows"


@pytest.fixture
def in_parts(gateway, trained, monkeypatch):
    """The trained network, with parts of 100 rows."""
    monkeypatch.setattr(parts, "PART_CELLS", 800)
    return Client(gateway.url).network(trained.name)


@pytest.mark.parametrize("form", ["pandas", "dicts with NaN"])
def test_parts_join_up_and_keep_to_one_version(in_parts, gateway, trained, form):
    joined = in_parts.predict(FORMS[form](), probabilities=True)
    whole = trained.predict(PENGUINS, probabilities=True)
    assert joined["labels"] == whole["labels"] and joined["classes"] == whole["classes"]
    np.testing.assert_allclose(joined["probabilities"], whole["probabilities"], atol=1e-5)
    assert ["_version=1" in request.path for request in gateway.seen] == [False, True, True, True]


def test_files_and_uploads_are_never_split(in_parts, gateway, name):
    in_parts.predict(PENGUINS)
    Client(gateway.url).create(name, "species").upload(frame())
    assert len(gateway.seen) == 3


def test_parts_shrink_to_what_a_proxy_lets_through(in_parts, gateway):
    gateway.faults = [pass_on, answer(413, b"<html>Too large</html>")]
    assert len(in_parts.predict(frame())["labels"]) == 344
    assert len(gateway.seen) == 7


def test_parts_warn_once_and_errors_count_rows_from_the_start(in_parts):
    rows = [PENGUIN | {"colour": "blue"}] * 250
    with pytest.warns(ServiceWarning, match="colour") as caught:
        in_parts.predict(rows)
    assert len(caught) == 1
    with pytest.raises(ServiceError, match="from row 201 to 251") as error:
        in_parts.predict([*rows, "not a row"])
    assert error.value.row == 251


@pytest.mark.filterwarnings("ignore::classifyd.ServiceWarning")
def test_durations_mean_the_same_in_a_frame_and_in_its_rows(client, name):
    rows = pd.DataFrame({"wait": pd.to_timedelta(range(40), unit="h"), "floor": [1, 2] * 20})
    network = client.create(name, "late")
    network.upload(rows, [hours >= 20 for hours in range(40)])
    network.train(settings={"members": 1, "validation_fraction": 0, "epochs": 20})
    alone, in_frame = network.predict(rows.iloc[30]), network.predict(rows.iloc[30:31])
    assert alone["warnings"] == []
    assert alone["confidence"] == pytest.approx(in_frame["confidences"][0])
