from pathlib import Path

import pandas as pd
import pytest

from tests.harness import PENGUINS

HEADER, *ROWS = PENGUINS.read_text().splitlines(keepends=True)
QUICK = ("--set", "recipe=plain", "--set", "epochs=2")


def write(path, rows):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(HEADER + "".join(rows))
    return path


@pytest.fixture
def train(cli, name):
    def run(file, *options, **details):
        return cli("train", file, "--label", "species", "--name", name, *QUICK, *options, **details)

    return run


@pytest.fixture
def batch_sizes(cli, name):
    return lambda: [batch["rows"] for batch in cli("inspect", name, "--json")["batches"]]


def test_a_file_becomes_a_network_named_after_it_and_a_report(cli, name):
    result = cli("train", write(f"{name} (1).csv", ROWS), "--label", "species")
    assert result.stderr.strip() == f"Created the network {name}-1 with 344 rows."
    accuracy = cli("inspect", f"{name}-1", "--json")["version"]["metrics"]["accuracy"]
    words = " ".join(result.stdout.split())
    assert f"Version 1 of {name}-1 is live" in words
    assert f"Accuracy {accuracy:.1%} (always the commonest class: 44." in words
    assert "True \\ predicted Adelie Chinstrap Gentoo" in words
    assert "Importance bill_length_mm number" in words


def test_the_same_path_replaces_its_rows(train, batch_sizes):
    train("penguins.csv")
    train(Path("penguins.csv").resolve())
    assert batch_sizes() == [344]
    result = train(write("penguins.csv", ROWS[40:]))
    assert "304 rows" in result.stderr and "in place of the 344 uploaded before" in result.stderr
    assert batch_sizes() == [304]


def test_a_correction_outlasts_training_again_with_or_without_the_file(cli, train, name):
    cli("train", "--name", name, exits=4)
    cli("inspect", name, exits=4)
    batch = train("penguins.csv", "--json")["batch"]["id"]
    cli("relabel", name, batch, 1, "Gentoo")
    assert "has this file's 344 rows already" in train("penguins.csv", "--set", "epochs=200").stderr
    held_back = cli("train", "--name", name, "--set", "learning_rate=1e-9", *QUICK)
    assert "--promote always" in held_back.stderr and "Version 3" in held_back.stdout
    assert cli("inspect", name, "--json")["class_counts"]["Gentoo"] == 125


@pytest.mark.parametrize("rows", [ROWS[200:], ROWS[:20]], ids=["other rows", "cut short"])
def test_an_overwritten_file_does_not_erase_its_earlier_rows(train, batch_sizes, rows):
    original = train(write("month.csv", ROWS[:200]), "--json")["batch"]["id"]
    error = train(write("month.csv", rows), "--json", exits=1)
    assert error["code"] == "overwritten_file" and f"--batch {original}" in error["detail"]
    assert batch_sizes() == [200]
    train("month.csv", "--batch", "february")
    assert batch_sizes() == [200, len(rows)]


def test_another_file_of_the_same_name_and_length_adds_its_rows(train, batch_sizes):
    train(write("2023/rows.csv", ROWS[::2]))
    result = train(write("2024/rows.csv", ROWS[1::2]))
    assert "also uses the 172 rows of its other batches" in result.stderr
    assert batch_sizes() == [172, 172]


def test_a_copy_takes_the_place_of_its_original(train, batch_sizes, service, name):
    service.network((HEADER + "".join(ROWS[:300])).encode(), name=name, label="species")
    train(write("first/renamed.csv", ROWS[:300]))
    assert batch_sizes() == [300]
    train(write("grown/renamed.csv", ROWS))
    assert batch_sizes() == [344]
    for _ in range(2):
        train("-", input=PENGUINS.read_bytes())
    assert batch_sizes() == [344]


@pytest.mark.parametrize("edited", [ROWS[5:], ROWS[:200]], ids=["edited", "cut short"])
def test_an_edited_copy_is_not_guessed_at(train, batch_sizes, edited):
    original = train("penguins.csv", "--json")["batch"]["id"]
    error = train(write("copy/penguins.csv", edited), "--json", exits=1)
    assert error["code"] == "similar_batch" and f"--batch {original}" in error["detail"]
    assert batch_sizes() == [344]
    train("copy/penguins.csv", "--batch", original)
    assert batch_sizes() == [len(edited)]


def test_a_refused_file_leaves_the_earlier_rows(train, batch_sizes):
    train("penguins.csv")
    assert train(write("penguins.csv", [*ROWS, "a,b\n"]), "--json", exits=1)["code"] == "ragged_row"
    assert batch_sizes() == [344]


def test_each_sheet_is_a_batch(train, batch_sizes):
    frame = pd.read_csv(PENGUINS)
    with pd.ExcelWriter("book.xlsx") as book:
        frame[::2].to_excel(book, sheet_name="even", index=False)
        frame[1::2].to_excel(book, sheet_name="odd", index=False)
    assert "Choose one with --sheet=NAME" in train("book.xlsx", exits=1).stderr
    for sheet in ("even", "odd", "even"):
        train("book.xlsx", "--sheet", sheet)
    assert batch_sizes() == [172, 172]


def test_a_misspelt_label_leaves_nothing_behind(cli, train, name):
    result = cli("train", "penguins.csv", "--name", name, "--label", "specis", exits=1)
    assert "Did you mean 'species'?" in result.stderr
    train("penguins.csv")
    result = cli("train", "penguins.csv", "--name", name, "--label", "sex", exits=1)
    assert "predicts 'species', not 'sex'" in result.stderr
    assert cli("train", "penguins.csv", "--name", name, *QUICK, "--json")["version"] == 2


def test_options_reach_the_version(train):
    train("penguins.csv")
    version = train(
        *("penguins.csv", "--classes", "Gentoo, Adelie,Chinstrap", "--column", "year=ignore"),
        *("--set", "hidden_layers=4", "--set", "shuffle=false", "--promote", "never", "--json"),
    )
    assert version["classes"] == ["Gentoo", "Adelie", "Chinstrap"]
    assert version["columns"]["year"] == "ignore" and not version["live"]
    assert (version["settings"]["hidden_layers"], version["settings"]["shuffle"]) == ([4], False)


def test_declared_numbers_stay_numbers(cli, name):
    options = ("--name", name, "--label", "year", "--classes", "2009,2008,2007", *QUICK, "--json")
    assert cli("train", "penguins.csv", *options)["classes"] == [2009, 2008, 2007]


def test_a_search_shows_its_leaderboard(train, cli, name):
    space = '{"activation": ["tanh"]}'
    result = train("penguins.csv", "--search", 2, "--search-space", space, "--search-seconds", 600)
    board = result.stdout[result.stdout.index("Trial  State") :]
    assert len(board.splitlines()) == 3 and "activation=tanh" in board
    assert cli("inspect", name).stdout.endswith(board)


def test_a_job_that_fails_has_its_own_exit_code(train):
    diverging = ("optimizer=sgd", "learning_rate=1e12")
    options = [word for setting in diverging for word in ("--set", setting)]
    assert "learning_rate" in train("penguins.csv", *options, "--set", "epochs=50", exits=6).stderr


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["absent.csv"], "does not exist"),
        (["-"], "--name"),
        (["penguins.csv", "--set", "epochs"], "KEY=VALUE"),
        (["penguins.csv", "--search", "5", "--search-space", "{"], "not JSON"),
    ],
)
def test_wrong_usage_is_named(cli, arguments, complaint):
    assert complaint in cli("train", *arguments, exits=2).stderr
