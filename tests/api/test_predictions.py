import csv
import http.client
import io
import json
import re
import socket
from urllib.parse import urlsplit

import pytest

from tests.harness import PENGUIN, PENGUINS, ok, problem

AS_CSV = {"Accept": "text/csv"}


def test_one_row_by_get(service, penguins):
    response = service.get(f"{penguins}/predictions", params=PENGUIN)
    answer = ok(response)
    assert (answer["version"], answer["label"], answer["warnings"]) == (1, "Chinstrap", [])
    assert answer["classes"] == ["Adelie", "Chinstrap", "Gentoo"]
    assert answer["confidence"] == answer["probabilities"][1] > 0.8
    assert sum(answer["probabilities"]) == pytest.approx(1)
    assert response.headers["Cache-Control"] == "no-store"


@pytest.mark.parametrize(
    "body",
    [
        PENGUIN,
        [PENGUIN],
        {"rows": [PENGUIN]},
        {"rows": [list(PENGUIN.values())]},
        {"rows": [list(PENGUIN.values())[::-1]], "columns": list(PENGUIN)[::-1]},
    ],
)
def test_a_row_by_post_gets_the_answer_that_it_gets_by_get(service, penguins, body):
    by_get = service.predict(penguins, **PENGUIN)
    assert ok(service.post(f"{penguins}/predictions", json=body)) == {
        "version": 1,
        "labels": [by_get["label"]],
        "confidences": [by_get["confidence"]],
        "warnings": [],
    }


def test_options_add_probabilities_and_withhold_unsure_labels(service, penguins):
    options = {"_probabilities": "true", "_activations": "true", "_min_confidence": 0.9}
    rows = [PENGUIN, {"year": 2008}]
    answer = ok(service.post(f"{penguins}/predictions", params=options, json=rows))
    assert answer["labels"] == ["Chinstrap", None]
    assert [len(row) for row in answer["probabilities"] + answer["activations"]] == [3] * 4
    assert answer["classes"] == ["Adelie", "Chinstrap", "Gentoo"]


def test_a_warning_is_a_refusal_when_strict(service, penguins):
    row = PENGUIN | {"island": "Atlantis"}
    [warning] = service.predict(penguins, **row)["warnings"]
    assert warning["column"] == "island" and "Atlantis" in warning["message"]
    response = service.get(f"{penguins}/predictions", params=row | {"_strict": "true"})
    assert problem(response, 422, warning["code"]) == warning["message"]


@pytest.mark.parametrize(
    ("query", "status", "cause"),
    [
        ("bill_lenght_mm=40&island=Dream", 422, "bill_length_mm"),
        ("", 422, "island"),
        ("island=Dream&_min_confidence=2", 422, "_min_confidence"),
        ("island=Dream&_verison=1", 422, "'_version'"),
        ("island=Dream&_threshold=0.3", 422, "_min_confidence"),
        ("island=Dream&_sheet=1", 422, "'_sheet'"),
        ("island=Dream&_version=2&_version=1", 422, "more than once"),
        ("island=Dream&_version=7", 404, "version 7"),
        ("island=" + "x" * 9000, 414, "POST"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_bad_query_is_refused_with_its_cause(service, penguins, query, status, cause):
    assert cause in problem(service.get(f"{penguins}/predictions?{query}"), status)


@pytest.mark.parametrize(
    ("path", "meant"),
    [
        ("predictions?_min_confidance=1", "_min_confidence"),
        ("evaluations?version=7", "_version"),
        ("batches?decimal=comma", "_decimal"),
        ("jobs?wiat=5", "wait"),
    ],
)
def test_a_misspelt_option_is_refused(service, penguins, path, meant):
    assert repr(meant) in problem(service.post(f"{penguins}/{path}"), 422, "unknown_option")


def test_no_route_ignores_a_query_option(service):
    network = service.network([{"_id": n % 4, "label": n % 2} for n in range(20)], name="options")
    ok(service.put(f"{network}/batches/1", json=[{"_id": 1, "label": 1}]), 201)
    service.train(network, settings={"recipe": "plain", "epochs": 1})
    for path, operations in ok(service.get("/openapi.json"))["paths"].items():
        path = re.sub(r"\{\w+\}", "1", path.replace("{name}", "options"))
        for method in operations.keys() - {"parameters"}:
            response = service.request(method.upper(), f"{path}?_customer=C5")
            assert ok(response, 422)["code"] == "unknown_option", (method, path)
    problem(service.delete(f"{network}/batches/1?customer_id=C5"), 422, "unknown_option")
    problem(service.post(f"{network}/evaluations?_probabilities=1"), 422, "unknown_option")
    assert ok(service.get(network))["rows"] == 21
    assert service.predict(network, _id=3)["version"] == 1


def test_an_option_that_does_not_fit_the_body_or_the_reply_is_refused(service, penguins):
    url, latin = f"{penguins}/predictions", {"Content-Type": "application/json; charset=latin-1"}
    for option, response in {
        "_sheet": service.post(f"{url}?_sheet=1", data=PENGUINS.read_bytes()),
        "_activations": service.post(f"{url}?_activations=1", json=[PENGUIN], headers=AS_CSV),
    }.items():
        assert option in problem(response, 422, "inapplicable_option")
    problem(service.get(f"{url}?_skip_rows=1", params=PENGUIN), 422, "unknown_option")
    ok(service.post(url, json=[PENGUIN], headers=latin))


def test_predicting_before_training_says_what_to_do(service):
    response = service.get(f"{service.penguins()}/predictions", params=PENGUIN)
    assert "run a job" in problem(response, 409, "not_trained")


def test_csv_gives_the_rows_back_with_their_predictions_and_no_formulas(service, penguins):
    rows = [PENGUIN | {"note": "=1+1"}]
    response = service.post(f"{penguins}/predictions?_probabilities=1", json=rows, headers=AS_CSV)
    [row] = csv.DictReader(io.StringIO(response.text))
    assert (row["island"], row["note"], row["predicted_label"]) == ("Dream", "'=1+1", "Chinstrap")
    assert row["confidence"] == row["probability_Chinstrap"]
    assert json.loads(response.headers["Classifyd-Warnings"])[0]["column"] == "note"


def test_a_file_of_many_chunks_gets_the_answers_of_its_rows(service, penguins):
    header, body = PENGUINS.read_bytes().split(b"\n", 1)
    url, copies = f"{penguins}/predictions?_probabilities=true", 800
    small = ok(service.post(url, data=header + b"\n" + body))
    large = ok(service.post(url, data=header + b"\n" + body * copies))
    for name in ("labels", "confidences", "probabilities"):
        assert large[name] == small[name] * copies
    as_csv = service.post(
        f"{penguins}/predictions", data=header + b"\n" + body * copies, headers=AS_CSV
    )
    assert [line.split(",")[-2] for line in as_csv.text.splitlines()[1:]] == large["labels"]


def test_requests_that_arrive_in_pieces_or_together_are_each_answered(service, penguins):
    def post(row):
        body = json.dumps(row).encode()
        head = f"POST {penguins}/predictions HTTP/1.1\r\nHost: localhost\r\n"
        return f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body

    def answer():
        replies.readline()
        length = int(http.client.parse_headers(replies)["Content-Length"])
        return json.loads(replies.read(length))["labels"]

    chinstrap, gentoo = post(PENGUIN), post([{"flipper_length_mm": 230, "island": "Biscoe"}] * 3000)
    with socket.create_connection(("127.0.0.1", urlsplit(service.url).port), 60) as client:
        replies = client.makefile("rb")
        for cut in (len(chinstrap), 10, 60, -20, -1):
            client.sendall(chinstrap[:cut])
            ok(service.get("/healthz"))  # Gives the worker time to read the first piece alone.
            client.sendall(chinstrap[cut:])
            assert answer() == ["Chinstrap"]
        client.sendall(chinstrap + gentoo + chinstrap)
        assert [answer(), answer(), answer()] == [["Chinstrap"], ["Gentoo"] * 3000, ["Chinstrap"]]


def test_an_evaluation_agrees_with_the_predictions_and_stores_nothing(service, penguins):
    rows = [PENGUIN | {"species": name} for name in ("Chinstrap", "Chinstrap", "Adelie", "Gentoo")]
    evaluation = ok(service.post(f"{penguins}/evaluations", json=rows))
    assert evaluation["accuracy"] == 0.5
    assert evaluation["confusion_matrix"] == [[0, 1, 0], [0, 2, 0], [0, 1, 0]]
    assert ok(service.get(f"{penguins}/versions/1"))["metrics"].keys() <= evaluation.keys()
    assert ok(service.get(penguins))["rows"] == 344
    assert "species" in problem(service.post(f"{penguins}/evaluations", json=PENGUIN), 422)


def test_rows_of_many_classes_are_answered_in_pieces_as_they_are_alone(service):
    rows = [{"x": n % 600, "label": f"class {n % 600}"} for n in range(1200)]
    network = service.network(rows, settings={"recipe": "plain", "epochs": 1})
    service.train(network)
    url, asked = f"{network}/predictions", [{"x": row["x"]} for row in rows]
    together = ok(service.post(url, json=asked))
    for place in (0, 435, 436, 1199):
        alone = service.predict(network, **asked[place])
        assert together["labels"][place] == alone["label"]
        assert together["confidences"][place] == pytest.approx(alone["confidence"])
    as_csv = csv.DictReader(io.StringIO(service.post(url, json=asked, headers=AS_CSV).text))
    assert [(int(row["x"]), row["predicted_label"]) for row in as_csv] == [
        (row["x"], label) for row, label in zip(asked, together["labels"], strict=True)
    ]
    right = [row["label"] == label for row, label in zip(rows, together["labels"], strict=True)]
    evaluation = ok(service.post(f"{network}/evaluations", json=rows))
    assert (evaluation["rows"], evaluation["accuracy"]) == (1200, sum(right) / 1200)
