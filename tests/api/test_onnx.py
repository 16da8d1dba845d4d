import csv
import io

import numpy as np
import onnx
import onnxruntime
import pytest

from tests.harness import PENGUIN, PENGUINS, ok, problem

ROWS = [
    *csv.DictReader(io.StringIO(PENGUINS.read_text())),
    PENGUIN | {"island": "Atlantis", "sex": "", "body_mass_g": "NA", "year": "NA"},
]
ACTIVATIONS = ("tanh", "linear", "leaky_relu", "elu")
RANGED = {"steepness": 1.5, "sigmoid_range": [-1, 1], "bias_input": -1}


def assert_onnx_agrees(service, network, rows):
    service.train(network)
    return assert_export_agrees(service, network, rows)


def assert_export_agrees(service, network, rows):
    export = service.get(f"{network}/versions/1/export?format=onnx")
    onnx.checker.check_model(export.content, full_check=True)
    session = onnxruntime.InferenceSession(export.content)
    feed = {
        each.name: np.array([[row[each.name]] for row in rows], object)
        if each.type == "tensor(string)"
        else np.array(
            [[np.nan if row[each.name] == "NA" else row[each.name]] for row in rows], float
        )
        for each in session.get_inputs()
    }
    labels, probabilities, *answered = session.run(None, feed)
    if answered:
        assert set(labels[~answered[0]]) == {""}
        labels = np.where(answered[0], labels, None)
    expected = ok(service.post(f"{network}/predictions?_probabilities=true", json=rows))
    assert labels.tolist() == expected["labels"]
    assert len(set(expected["labels"])) > 1
    np.testing.assert_allclose(probabilities, expected["probabilities"], atol=1e-4, rtol=0)
    return list(feed)


@pytest.mark.parametrize("encoding", ["argmax", "floor"])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"recipe": "classic", "epochs": 20, "learning_rate": 0.02, **RANGED},
        {"recipe": "plain", "hidden_layers": [], "learning_rate": 0.05},
        *({"activation": name, "members": 2, "hidden_layers": [9, 7]} for name in ACTIVATIONS),
    ],
    ids=["auto", "classic", "no hidden layer", *ACTIVATIONS],
)
def test_onnxruntime_gives_the_services_answers_on_raw_columns(service, encoding, settings):
    network = service.penguins(settings=settings | {"encoding": encoding})
    assert assert_onnx_agrees(service, network, ROWS) == list(PENGUIN)


@pytest.mark.parametrize("kept", ["island", "flipper_length_mm"])
@pytest.mark.parametrize("classes", [(True, False), (7, 3)])
def test_one_kind_of_column_and_classes_that_are_not_text(service, kept, classes):
    rows = [{kept: row[kept], "label": classes[row["species"] == "Gentoo"]} for row in ROWS[:-1]]
    assert assert_onnx_agrees(service, service.network(rows), rows) == [kept]


@pytest.mark.parametrize("encoding", ["argmax", "floor"])
def test_the_graph_follows_the_decision(service, encoding):
    network = service.network(PENGUINS.read_bytes(), label="sex", settings={"encoding": encoding})
    service.train(network)
    plain = ok(service.post(f"{network}/predictions", json=ROWS[:-1]))["labels"]
    for decision in ({"miss_costs": {"female": 20}}, {"min_accuracy": 0.96}):
        ok(service.patch(network, json={"decision": decision}))
        assert ok(service.post(f"{network}/predictions", json=ROWS[:-1]))["labels"] != plain
        assert_export_agrees(service, network, ROWS[:-1])


def test_a_column_that_the_graph_cannot_read_is_named(service):
    rows = [{"day": f"2024-01-{n:02}", "label": n > 15} for n in range(1, 31)]
    network = service.network(rows)
    service.train(network)
    response = service.get(f"{network}/versions/1/export?format=onnx")
    assert "'day' is of the kind 'date'" in problem(response, 422, "not_exportable")


@pytest.mark.parametrize("column", ["island", "body_mass_g"])
def test_known_and_new_groups_get_the_answers_of_their_own_members(service, column):
    network = service.penguins(validation={"by": "group", "column": column})
    assert_onnx_agrees(service, network, ROWS)


def test_numbers_that_act_as_codes_and_weighted_classes(service):
    rows = [
        {"store": row % 100, "label": row % 100 % 3 == 0, "x": row * 0.618034 % 1}
        for row in range(900)
    ]
    settings = {"class_weights": "balanced", "epochs": 3}
    network = service.network(rows, settings=settings, validation={"by": "rows"})
    strangers = [{"store": store, "x": 0} for store in (3.5, "NA", 1e30, -1, 100)]
    assert_onnx_agrees(service, network, rows[:100] + strangers)
    assert ok(service.get(f"{network}/versions/1/export?format=json"))["inputs"]["keys"]
