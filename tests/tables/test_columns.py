"""Kinds, values and missing cells, as a job decides them."""

import subprocess
import sys
import uuid
from dataclasses import asdict

import numpy as np
import pyarrow as pa
import pytest

from classifyd.errors import Damaged, Invalid
from classifyd.model.export.columns import column_from_json
from classifyd.tables import load_batch
from classifyd.tables.typed import MISSING, UNSEEN
from tests.tables.pipeline import Network, as_csv, by_code, cells, labelled, same_features
from tests.tables.test_formats import as_parquet

SURNAMES = [f"{a}{b}{c}son" for a in "BDHJLMN" for b in "aeiou" for c in "lnrs"]
SUBJECTS = [
    f"{thing} {trouble}"
    for thing in ("my printer", "the invoice", "our login")
    for trouble in ("is broken again", "never arrived here", "looks quite wrong")
]
SHUFFLED = np.random.default_rng(0).permutation(3000).tolist()


def values_of(dataset):
    """Each row's value in the first column, or None where it is missing."""
    values = dataset.columns[0].values
    return [None if code == MISSING else values[code] for code in dataset.features.codes[:, 0]]


@pytest.mark.parametrize(
    ("name", "column", "kind"),
    [
        ("x", [1, 2.5, "3", None], "number"),
        ("x", [0, 1, True, "false"], "number"),
        ("x", [5, 5, 5, 5], "number"),
        ("x", [1e300, -1e300, 1e20, 3], "number"),
        ("x", [1, 2, "oops", 4], "number"),
        ("x", ["2", "4", "more", "more"], "category"),
        ("x", [True, False, True], "category"),
        ("x", ["007", "12", "12"], "category"),
        ("x", ["007", 1.5, 2.5], "number"),
        ("x", ["12345678901234567", "12345678901234568"] * 20, "category"),
        ("x", ["2024-01-31", "NA", "2024-02-01", "soon"], "date"),
        ("x", SUBJECTS, "text"),
        ("x", ["打印机又坏了" + character for character in "一二三四五六七八九"], "text"),
        ("x", ["Strongly agree", "Neither agree nor disagree", "Agree"] * 9, "category"),
        ("surname", SURNAMES * 2, "text"),
        ("surname", SURNAMES * 9, "category"),
        ("user_id", SURNAMES, "ignore"),
        ("airport", [name[:3].upper() for name in SURNAMES] * 2, "category"),
        ("x", [None, "", "NA"], "ignore"),
        ("id", [1, 2, 3, 4], "ignore"),
        ("PassengerId", SHUFFLED, "ignore"),
        ("customer_id", SHUFFLED * 2, "ignore"),
        ("ticket_no", SHUFFLED[:50], "ignore"),
        ("respondent", SHUFFLED, "ignore"),
        ("token", [str(uuid.UUID(int=n)) for n in SHUFFLED], "ignore"),
        ("Unnamed: 0", [5, 9, 9], "ignore"),
        ("store_id", [11, 12, 13] * 20, "category"),
        ("room_number", [1, 2, 3] * 20, "number"),
        ("paid", SHUFFLED[:500], "number"),
        ("heat_index", SHUFFLED[:500], "number"),
        ("year", list(range(1950, 2020)), "number"),
        ("x", list(range(500)), "ignore"),
    ],
)
def test_a_kind_is_guessed_alike_in_any_format_and_any_number_of_batches(name, column, kind):
    rows = labelled(**{name: column, "y": [0.5] * len(column), "z": [0.5] * len(column)})
    half = len(rows) // 2
    for bodies in ([rows], [as_csv(rows)], [rows[:half], as_csv(rows[half:])]):
        assert Network(*bodies).kinds()[name] == kind


def test_ids_and_an_unnamed_index_are_left_out_with_a_warning_unless_given_a_kind():
    body = ",id,x,label\n0,17,1,a\n1,18,1,b\n"
    warnings = Network(body).dataset().warnings
    assert [(each.code, each.column) for each in warnings] == [
        ("id_column", "Unnamed: 0"),
        ("id_column", "id"),
    ]

    dataset = Network(
        body, columns={"ID": "number", "Unnamed: 0": "ignore", "xx": "text"}
    ).dataset()
    assert dataset.features.numbers.tolist() == [[17, 1], [18, 1]]
    assert [(each.code, each.column) for each in dataset.warnings] == [("unknown_column", "xx")]


def test_a_table_with_nothing_to_learn_from_is_refused():
    with pytest.raises(Invalid, match="No column is left"):
        Network(labelled(id=[1, 2, 3])).dataset()


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        ([1, 1.0, "1", "1.0", " 1"], ["1"] * 5),
        ([True, "TRUE", "true", 1], ["true", "true", "true", "1"]),
        (["007", "7", 7, "07"], ["007", "7", "7", "07"]),
        (["Male", "male", " male", "MALE"], ["male"] * 4),
        (["No", "no", "no", "Yes"], ["no", "no", "no", "Yes"]),
        (["café", "cafe\u0301", "café"], ["café"] * 3),
        (["a", "A", "Aa", "AA", "AaBb", "AABb"], ["a", "A", "Aa", "AA", "AaBb", "AABb"]),
        (["DE", "NA", "FR", "", "#N/A"], ["DE", "NA", "FR", None, None]),
        (["male", "NA", "female", "?"], ["male", None, "female", None]),
        (["None", "Mild", "-", "Na", "NA"], ["None", "Mild", "-", "Na", None]),
        ([2**70, 2**70 + 1, 2**53 + 1], [str(2**70), str(2**70 + 1), str(2**53 + 1)]),
    ],
)
def test_which_spellings_are_one_value(column, expected):
    assert values_of(Network(labelled(x=column), columns={"x": "category"}).dataset()) == expected


def test_a_warning_says_whether_case_was_folded_or_kept():
    dataset = Network(labelled(sex=["Male", "male", "f"], allele=["Aa", "AA", "aa"])).dataset()
    found = [(warning.code, warning.column) for warning in dataset.warnings]
    assert found == [("case_folded", "sex"), ("case_kept", "allele")]


@pytest.mark.parametrize("repeats", [1, 600], ids=["short", "long"])
def test_markers_among_numbers_are_missing_and_a_stray_word_is_reported(repeats):
    column = ["1.5", "NA", "#N/A", "?", "-", "", "2", " 3 "] * repeats + ["n0pe", "4"]
    network = Network(as_csv(labelled(x=column)))
    dataset = network.dataset()
    expected = [1.5, *[np.nan] * 5, 2, 3] * repeats + [np.nan, 4]
    np.testing.assert_array_equal(dataset.features.numbers[:, 0], expected)
    for warnings in (network.batches[0].warnings, dataset.warnings):
        message = by_code(warnings)["not_a_number"].message
        assert "'n0pe'" in message and f"row {8 * repeats + 1}" in message


def test_a_stray_word_is_reported_by_its_row_in_the_file_though_others_were_left_out():
    batch = Network().upload("x,label\n1,\n2,a\n3,b\noops,a\n")
    assert "row 4" in by_code(batch.warnings)["not_a_number"].message


def test_infinity_never_becomes_a_feature():
    dataset = Network("x,label\n1e300,a\ninf,b\n-1e999,a\n0.5,b\n1,a\n2,b\n").dataset()
    np.testing.assert_array_equal(dataset.features.numbers[:3, 0], [1e300, np.nan, np.nan])
    assert "not_a_number" in by_code(dataset.warnings)


def test_a_huge_category_leaves_out_the_values_seen_once():
    column = [f"v{value}" for value in [*range(3000), *range(9000)]]
    dataset = Network(as_csv(labelled(x=column + ["usual"] * 9000))).dataset()
    assert len(dataset.columns[0].values) == 3001
    assert np.count_nonzero(dataset.features.codes == UNSEEN) == 6000
    assert "9,001" in by_code(dataset.warnings)["many_categories"].message


def test_a_long_batch_is_judged_by_a_sample_and_still_finds_ids_strays_and_rare_cells():
    rows = 70_000
    random = np.random.default_rng(0)
    table = {
        "respondent": np.arange(rows),
        "token": [f"t{value}" for value in random.permutation(rows)],
        "shop": [f"s{value}" for value in random.integers(20_000, size=rows)],
        "size": ["1.5"] * (rows - 1) + ["oops"],
        "rare": [None] * (rows - 1) + [2.5],
        "at": (np.datetime64("1970-01-01T00:00") + np.arange(rows)).astype(str),
        "label": random.integers(2, size=rows),
    }
    network = Network(as_parquet(pa.table(table)))
    kinds = ["ignore", "ignore", "category", "number", "number", "date"]
    assert list(network.kinds().values()) == kinds
    assert "row 70000" in by_code(network.batches[0].warnings)["not_a_number"].message
    np.testing.assert_allclose(network.dataset().features.numbers[:, 2], np.arange(rows) / 1440)


def test_text_is_kept_as_written_unless_it_says_no_value():
    column = [" Printer is broken!", "N/A", "", "printer on fire"]
    (texts,) = Network(labelled(x=column), columns={"x": "text"}).dataset().features.texts
    assert texts.tolist() == ["Printer is broken!", "", "", "printer on fire"]


@pytest.mark.parametrize("repeats", [1, 200], ids=["short", "long"])
def test_a_batch_keeps_its_cells_as_sent(repeats):
    rows = labelled(x=["007", 1.0, " Male", None, True, 2**60 + 1] * repeats)
    network = Network(rows)
    stored = cells(load_batch(network.batches[0].data))
    assert repr(stored) == repr({name: [row[name] for row in rows] for name in ("x", "label")})


def test_a_batch_of_another_format_is_not_guessed_at():
    with pytest.raises(Damaged, match="cannot be read"):
        load_batch(b'{"format": 2}')


def test_one_batch_and_many_small_ones_give_the_same_dataset():
    rows = labelled(x=SHUFFLED[:360], shade=["red", "Red", "blue"] * 120, subject=SUBJECTS * 40)
    whole = Network(rows).dataset()
    reordered = [dict(reversed(row.items())) for row in rows[30:330]]
    parts = Network(*rows[:30], as_csv(reordered), *rows[330:]).dataset()
    same_features(parts.features, whole.features)
    assert parts.columns == whole.columns
    assert list(parts.row_hashes) == list(whole.row_hashes)
    assert list(parts.targets) == list(whole.targets)


def test_a_child_keeps_its_parents_places_kinds_and_codes():
    parent = Network(labelled(shade=["red", "tan"], size=[1, 2], gone=[1, 2])).dataset()
    later = labelled(extra=[5, 6], Size=["big", 3], shade=["blue", "RED"], label=["c", "c"])
    child = Network(later).dataset(parent)
    kinds = [(column.name, column.kind) for column in child.columns]
    assert kinds == [
        ("shade", "category"),
        ("size", "number"),
        ("gone", "number"),
        ("extra", "number"),
    ]
    assert child.columns[0].values == ("red", "tan", "blue")
    assert child.features.codes.tolist() == [[2], [0]]
    assert child.classes == ("a", "b", "c")
    assert child.targets.tolist() == [2, 2]


def test_a_rows_key_survives_new_values_new_columns_and_another_label():
    network = Network(labelled(shade=["red", "tan"], size=[0, 2], id=[1, 2]))
    before = network.dataset().row_hashes.tolist()
    network.upload({"shade": "blue", "size": 2, "id": 3, "extra": 1, "label": "a"})
    network.upload({"shade": "RED", "size": "-0.0", "id": 4, "label": "b"})
    after = network.dataset().row_hashes.tolist()
    assert after[:2] == before and after[3] == before[0]
    assert len(set(after)) == 3


def test_another_process_gets_the_same_dataset():
    body = as_csv(
        labelled(x=["1", "NA", "2,5"] * 300, shade=["red", "", "tan"] * 300, y=SUBJECTS * 100)
    )
    script = """if True:
        import sys
        from tests.tables.pipeline import Network
        dataset = Network(sys.stdin.read()).dataset()
        print(dataset.columns, dataset.row_hashes.sum())"""
    output = subprocess.check_output([sys.executable, "-c", script], input=body, text=True)
    dataset = Network(body).dataset()
    assert output == f"{dataset.columns} {dataset.row_hashes.sum()}\n"


def test_a_column_survives_export_and_import():
    for column in Network("x;shade;day;label\n1,5;red;31/01/2024;a\n;tan;;b\n").dataset().columns:
        assert column_from_json(asdict(column) | {"values": list(column.values)}) == column


@pytest.mark.parametrize(
    "change",
    [{"name": 3}, {"kind": "image"}, {"kind": []}, {"values": ["a", "a"]}, {"values": [1]},
     {"kind": "number"}, {"saw_missing": 1}, {"decimal": ";"}, {"colour": "red"}],
)  # fmt: skip
def test_a_tampered_column_is_refused(change):
    with pytest.raises(Invalid) as refusal:
        column_from_json({"name": "x", "kind": "category", "values": ["a"]} | change)
    assert refusal.value.code == "invalid_export"


def test_a_column_is_left_out_only_if_its_values_look_like_an_id():
    codes = [f"C{value % 170}" if value < 200 else None for value in range(800)]
    rows = labelled(n=range(800), berth=codes, **{"Unnamed: 2": np.linspace(0, 1, 800).tolist()})
    assert list(Network(rows).kinds().values()) == ["ignore", "category", "number"]


@pytest.mark.parametrize(
    ("trained", "sent"), [([False, True], [1, "0"]), ([0, 1], [True, "FALSE"])]
)
def test_one_and_zero_match_true_and_false(trained, sent):
    network = Network(labelled(member=trained), columns={"member": "category"})
    features, warnings = network.convert([{"member": cell} for cell in sent])
    assert (features.codes[:, 0].tolist(), warnings) == ([1, 0], {})


def test_an_inner_capital_makes_another_value_but_matches_where_there_is_no_other():
    network = Network(labelled(vowel=["tap", "tAp", "McDonald"]))
    assert network.dataset().columns[0].values == ("McDonald", "tAp", "tap")
    features, _ = network.convert([{"vowel": cell} for cell in ("TAP", "tAp", "mcdonald", "taP")])
    assert features.codes[:, 0].tolist() == [2, 1, 0, UNSEEN]
