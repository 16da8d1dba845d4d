import json

import numpy as np
import pytest
import tritonclient.http as triton
from tritonclient.utils import InferenceServerException

from tests.harness import PENGUIN, ok

POINTS = np.array([[0, 0.5], [9, 8.5], [0.5, 1]], np.float32)


@pytest.fixture(scope="module")
def client(service):
    with triton.InferenceServerClient(service.url.removeprefix("http://")) as connected:
        yield connected


@pytest.fixture(scope="module")
def numeric(service):
    """The name of a network of two numbers, whose classes are the integers 3 and 7."""
    rows = [[n % 10, n * 7 % 10] for n in range(10)] * 3 + [[n / 4, n / 5] for n in range(50)]
    network = service.network({"rows": rows, "labels": [7 if x > 5 else 3 for x, _ in rows]})
    service.train(network)
    return network.rsplit("/")[-1]


def tensor(name, values, datatype, **options):
    made = triton.InferInput(name, list(values.shape), datatype)
    return made.set_data_from_numpy(values, **options)


def test_tritonclient_reads_health_and_metadata(service, client, penguins):
    name = penguins.rsplit("/")[-1]
    assert client.is_server_live() and client.is_server_ready()
    assert client.get_server_metadata()["extensions"] == ["binary_tensor_data"]
    assert client.is_model_ready(name) and client.is_model_ready(name, "1")
    assert not client.is_model_ready(name, "2") and not client.is_model_ready("nothing")
    model = client.get_model_metadata(name)
    assert model["versions"] == ["1"]
    assert model["inputs"][0] == {"name": "island", "datatype": "BYTES", "shape": [-1, 1]}
    assert [output["name"] for output in model["outputs"]] == ["predict", "predict_proba"]
    for path in ("/v2", "/v2/"):
        assert ok(service.get(path, allow_redirects=False))["name"] == "classifyd"
    assert ok(service.get("/v2/health/ready")) == {"ready": True}


@pytest.mark.parametrize("compression", [None, "gzip", "deflate"])
def test_tritonclient_on_its_defaults_gets_the_answers_of_v1(service, client, numeric, compression):
    inputs = [tensor("input-0", POINTS, "FP32")]
    result = client.infer(numeric, inputs, request_compression_algorithm=compression)
    url = f"/v1/networks/{numeric}/predictions?_probabilities=true"
    expected = ok(service.post(url, json={"rows": POINTS.tolist()}))
    assert result.as_numpy("predict").tolist() == expected["labels"] == [3, 7, 3]
    np.testing.assert_allclose(result.as_numpy("predict_proba"), expected["probabilities"], 1e-6)


@pytest.mark.parametrize("binary", [True, False])
def test_a_tensor_for_each_column_and_only_the_outputs_asked_for(client, penguins, binary):
    inputs = [
        tensor(name, np.array([[value]], object), "BYTES", binary_data=binary)
        if isinstance(value, str)
        else tensor(name, np.array([value], np.float64), "FP64", binary_data=binary)
        for name, value in PENGUIN.items()
    ]
    outputs = [triton.InferRequestedOutput("predict", binary_data=binary)]
    result = client.infer(penguins.rsplit("/")[-1], inputs, "1", outputs, request_id="abc")
    assert result.as_numpy("predict").tolist() == [b"Chinstrap" if binary else "Chinstrap"]
    assert result.as_numpy("predict_proba") is None
    assert result.get_response()["id"] == "abc"


def test_tritonclient_shows_our_error(client, numeric):
    with pytest.raises(InferenceServerException, match="exactly 2 values"):
        client.infer(numeric, [tensor("x", np.zeros((1, 3), np.float32), "FP32")])


def test_the_kserve_clients_form(service, numeric):
    body = {
        "id": "1",
        "model_name": numeric,
        "inputs": [
            {"name": "input-0", "shape": [3, 2], "datatype": "FP32", "data": POINTS.tolist()}
        ],
    }
    answer = ok(service.post(f"/v2/models/{numeric}/infer", json=body))
    assert (answer["model_name"], answer["model_version"]) == (numeric, "1")
    labels = {"name": "predict", "datatype": "INT64", "shape": [3], "data": [3, 7, 3]}
    assert answer["outputs"][0] == labels
    assert (answer["outputs"][1]["shape"], len(answer["outputs"][1]["data"])) == ([3, 2], 6)


def test_mlservers_dataframe_form_with_nulls(service, penguins):
    rows = [PENGUIN, PENGUIN | {"sex": None, "body_mass_g": None, "island": "Atlantis"}]
    inputs = [
        {
            "name": name,
            "shape": [2, 1],
            "datatype": {str: "BYTES", int: "INT64", float: "FP64"}[type(value)],
            "parameters": {"content_type": "str"} if isinstance(value, str) else None,
            "data": [row[name] for row in rows],
        }
        for name, value in PENGUIN.items()
    ]
    body = {"parameters": {"content_type": "pd"}, "inputs": inputs}
    body["outputs"] = [{"name": "predict_proba"}]
    answer = ok(service.post(f"/v2/models/{penguins.rsplit('/')[-1]}/infer", json=body))
    expected = ok(service.post(f"{penguins}/predictions?_probabilities=true", json=rows))
    [output] = answer["outputs"]
    assert output["data"] == pytest.approx(np.ravel(expected["probabilities"]))
    assert "Atlantis" in answer["parameters"]["warnings"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"shape": [2, 2]}, "does not fit"),
        ({"shape": [-1, 2]}, "shape"),
        ({"datatype": "FLOAT"}, "FP32"),
        ({"data": [[1, 2], [3]]}, "cannot be read"),
        ({"datatype": "BYTES", "data": [{"a": 1}, [2]]}, "a list or an object"),
        ({"parameters": {"binary_data_size": 8}}, "0 bytes are left"),
    ],
)
def test_errors_are_plain_json_with_the_cause(service, numeric, change, cause):
    given = {"name": "x", "shape": [1, 2], "datatype": "FP32", "data": [1, 2]} | change
    response = service.post(f"/v2/models/{numeric}/infer", json={"inputs": [given]})
    assert cause in ok(response, 422)["error"]
    assert response.headers["Content-Type"] == "application/json"


def test_a_nan_in_a_json_tensor_is_a_missing_value(service, numeric):
    def infer(value):
        given = {"name": "x", "shape": [1, 2], "datatype": "FP64", "data": [9, value]}
        body = json.dumps({"id": 'a "NaN" id', "inputs": [given]})
        return ok(service.post(f"/v2/models/{numeric}/infer", data=body))

    assert infer(float("nan")) == infer(None)
    assert infer(float("-inf"))["outputs"] == infer(None)["outputs"]


@pytest.mark.parametrize("binary", [True, False])
def test_outputs_of_many_pieces_are_those_of_their_rows(client, numeric, binary):
    outputs = [triton.InferRequestedOutput(name, binary) for name in ("predict_proba", "predict")]
    few, many = (
        client.infer(numeric, [tensor("x", np.tile(POINTS, (copies, 1)), "FP32")], outputs=outputs)
        for copies in (1, 50_000)
    )
    assert many.as_numpy("predict").tolist() == [3, 7, 3] * 50_000
    expected = np.tile(few.as_numpy("predict_proba"), (50_000, 1))
    np.testing.assert_allclose(many.as_numpy("predict_proba"), expected, 1e-5)
