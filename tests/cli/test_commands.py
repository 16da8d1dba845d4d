import csv
import json
import re
import socket
from pathlib import Path

import pytest

from classifyd.cli.main import main
from tests.harness import PENGUINS, ROOT, eventually, ok


def test_predict_writes_only_csv_to_standard_output(cli, trained):
    rows = "".join(f"{line},x\n" for line in PENGUINS.read_text().splitlines())
    result = cli("predict", trained, "-", "--probabilities", input=rows)
    answers = list(csv.DictReader(result.stdout.splitlines()))
    assert len(answers) == 344 and "probability_Gentoo" in answers[0]
    assert sum(row["predicted_label"] == row["species"] for row in answers) > 330
    assert result.stderr.startswith("Warning: ") and "'x'" in result.stderr

    reply = cli("predict", trained, "-", "--json", input=rows)
    assert reply["labels"] == [row["predicted_label"] for row in answers]
    assert reply["warnings"][0]["code"] == "unknown_column"
    assert cli("predict", trained, "-", "--strict", input=rows, exits=1).stdout == ""


def test_evaluate_reports_the_services_figures(cli, trained, service, penguins):
    expected = ok(service.post(f"{penguins}/evaluations", data=PENGUINS.read_bytes()))
    assert cli("evaluate", trained, "penguins.csv", "--json") == expected
    assert f"{expected['log_loss']:.4f}" in cli("evaluate", trained, "penguins.csv").stdout


def test_many_classes_are_summarised(cli, name):
    Path("many.csv").write_text("x,label\n" + "".join(f"{n},c{n % 30}\n" for n in range(600)))
    report = cli("train", "many.csv", "--name", name, "--set", "epochs=1").stdout
    assert "weakest first" in report and "and 10 more" in report and "Most confused" in report


def test_list_and_inspect(cli, trained, service, name):
    service.network(name=name)
    assert {trained, name} <= {network["name"] for network in cli("list", "--json")}
    assert f"{trained} species 3 344 1" in " ".join(cli("list").stdout.split())
    assert "No version is live" in cli("inspect", name).stdout
    assert f"Version 1 of {trained} is live" in cli("inspect", trained).stdout
    assert cli("inspect", trained, "--version", 9, "--json", exits=4)["code"] == "version_not_found"


def test_export_takes_its_format_from_the_file_name(cli, trained, service, penguins):
    assert json.loads(cli("export", trained).stdout)["classes"][0] == "Adelie"
    assert cli("export", trained, "--output", "a.safetensors", "--json")["format"] == "safetensors"
    expected = service.get(f"{penguins}/versions/1/export?format=safetensors").content
    assert Path("a.safetensors").read_bytes() == expected
    assert cli("export", trained, "--output", "a.onnx", "--json")["format"] == "onnx"
    cli("export", trained, "--output", "a.safetensors", "--version", 9, exits=4)
    assert Path("a.safetensors").read_bytes() == expected
    assert "no/such" in cli("export", trained, "--output", "no/such.json", exits=1).stderr


def test_import_makes_a_network_only_for_an_export_of_its_label(cli, trained, name):
    cli("export", trained, "--output", "a.json")
    assert "'species'" in cli("import", name, "a.json", exits=1).stderr
    cli("inspect", name, exits=4)
    assert "which is live" in cli("import", name, "a.json", "--label", "species").stdout
    assert not cli("import", name, "-", "--json", input=Path("a.json").read_bytes())["live"]


def test_a_decision_is_chosen_set_and_watched(cli, name):
    loans = ROOT / "examples" / "loans.csv"
    costs = 'decision={"miss_costs":{"bad":10.0}}'
    options = ("--name", name, "--label", "outcome", "--set", "epochs=10", "--field", costs)
    assert "95% interval" in cli("train", loans, *options).stdout
    assert costs in cli("inspect", name).stdout
    assert "Cost of a row" in cli("evaluate", name, loans).stdout
    recall = cli("tradeoffs", name, "--json")["decided"]["per_class"][0]["recall"]
    shown = re.search(r"^ +10 +([\d.]+)%", cli("tradeoffs", name).stdout, re.MULTILINE)
    assert float(shown[1]) == pytest.approx(100 * recall, abs=3)
    assert "Cost of missing good" in cli("tradeoffs", name, "--label", "good").stdout
    listed = cli("suspects", name, "--limit", 3).stdout
    first, second, _ = re.findall(r"(\S+) (\d+) +bad +good ", listed)
    cli("relabel", name, *first, "good")
    assert cli("suspects", name, "--json")[0]["row"] == int(second[1])
    cli("relabel", name, first[0], 99999, "good", exits=4)

    cli("change", name, 'decision={"min_accuracy": 0.97}')
    assert "Answered" in cli("evaluate", name, loans).stdout
    assert cli("change", name, "decision=null", "--json")["decision"] is None
    assert "decison" in cli("change", name, "decison=null", exits=1).stderr
    rows = "".join(loans.read_text().splitlines(keepends=True)[:4])
    header = cli("predict", name, "-", "--top", 1, "--explain", 1, input=rows).stdout.split()[0]
    assert header.endswith("top_1_probability,reasons_1_column,reasons_1_value,reasons_1_effect")
    eventually(lambda: cli("monitor", name).stdout.startswith("3 predictions, 0 without"))
    assert name not in cli("monitor").stdout


def test_rows_are_labelled_corrected_and_erased_by_their_keys(cli, name):
    Path("rows.csv").write_text(
        "id,x,label\n" + "".join(f"a/{n},{n},{n // 30}\n" for n in range(60))
    )
    fields = ("--field", "key=id", "--field", "record_days=1")
    cli("train", "rows.csv", "--name", name, "--set", "epochs=2", *fields)
    cli("predict", name, "-", input="id,x\nnew?#1,31\n")
    eventually(lambda: "new?#1" in cli("unlabelled", name).stdout)
    told = cli("outcomes", name, "-", input="id,label\nnew?#1,0\nother,1\n").stdout
    assert told == "1 outcome matched a recorded prediction, and 1 did not.\n"
    assert "label 0" in " ".join(cli("row", name, "new?#1").stdout.split())
    cli("row", name, "a/7", "label=1")
    assert cli("inspect", name, "--json")["class_counts"] == {"0": 30, "1": 31}
    assert cli("delete", name, "--row", "a/7", "--yes").stdout.endswith("learned from it: 1.\n")
    cli("row", name, "a/7", exits=4)
    cli("delete", name, "--row", "../batches/x", "--yes", exits=2)


def test_promote_and_delete(cli, service, name):
    network = service.penguins(name=name)
    for _ in range(2):
        service.train(network, settings={"epochs": 1}, promote=True)
    assert cli("promote", name, 1, "--json")["live_version"] == 1
    assert "--yes" in cli("delete", name, exits=2).stderr
    cli("delete", name, "--batch", "", "--yes", exits=2)
    cli("delete", name, "--version", 2, "--yes")
    cli("delete", name, "--batch", cli("inspect", name, "--json")["batches"][0]["id"], "--yes")
    left = cli("inspect", name, "--json")
    assert (left["rows"], len(left["versions"])) == (0, 1)
    assert cli("delete", name, "--yes", "--json", env={"CLASSIFYD_VERSION": "1"})["deleted"]
    assert "classifyd list" in cli("delete", name, "--yes", exits=4).stderr


def test_without_a_service_it_says_how_to_start_one(cli):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}"
        result = cli("train", "penguins.csv", "--label", "species", "--url", url, exits=3)
    assert url in result.stderr and "`classifyd serve`" in result.stderr


def test_keys_and_limits(cli, start_service, monkeypatch):
    keys = {"CLASSIFYD_API_KEY": "full-key", "CLASSIFYD_PREDICT_KEY": "lesser-key"}
    guarded = start_service("--web-workers", 1, "--train-workers", 1, "--max-body-mb", 1, env=keys)
    guarded.train(guarded.penguins(name="p"), settings={"epochs": 1})
    monkeypatch.setenv("CLASSIFYD_URL", guarded.url)
    Path("large.csv").write_bytes(PENGUINS.read_bytes() * 2000)

    assert "CLASSIFYD_API_KEY" in cli("predict", "p", "large.csv", exits=5).stderr
    assert "guess" not in cli("list", env={"CLASSIFYD_API_KEY": "guess"}, exits=5).output
    monkeypatch.setenv("CLASSIFYD_PREDICT_KEY", "lesser-key")
    assert len(cli("predict", "p", "penguins.csv").stdout.splitlines()) == 345
    assert "only predictions" in cli("list", exits=5).stderr
    assert cli("predict", "p", "large.csv", "--json", exits=1)["code"] == "body_too_large"


@pytest.mark.parametrize("command", main.commands)
def test_only_the_service_and_the_connection_are_set_by_the_environment(command):
    options = {p.name: p for p in main.commands[command].params if p.param_type_name == "option"}
    variables = {"url", "timeout"} if "url" in options else set(options)
    for name, option in options.items():
        assert option.envvar == (f"CLASSIFYD_{name.upper()}" if name in variables else None)
        assert "key" not in name
