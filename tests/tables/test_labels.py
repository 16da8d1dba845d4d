"""Labels, and the warnings that a job gives about its data."""

import numpy as np
import pytest

from classifyd.errors import Invalid
from classifyd.tables import Notes, check_classes
from tests.tables.pipeline import Network, as_csv, by_code, labelled, read

LONG = "12345678901234567890123"


def with_labels(*labels):
    return labelled(x=[0.5] * len(labels), label=labels)


def noise(rows, seed=0):
    return np.random.default_rng(seed).normal(size=rows).tolist()


def warnings_of(*bodies):
    return by_code(Network(*bodies).dataset().warnings)


@pytest.mark.parametrize(
    ("bodies", "classes"),
    [
        ([with_labels(10, 9, "9", 9.0)], (9, 10)),
        ([with_labels("10", "9", 9)], ("9", "10")),
        ([with_labels(True, "FALSE", False)], ("FALSE", True)),
        ([with_labels(1.5, 0.5)], (0.5, 1.5)),
        ([with_labels(2**53 + 1, 2**53)], (2**53, 2**53 + 1)),
        ([with_labels(int(LONG), 1)], (1, LONG)),
        ([with_labels("Spam", " spam", "ham")], ("Spam", "ham")),
        ([as_csv(with_labels(10, -1, 2))], (-1, 2, 10)),
        ([as_csv(with_labels("TRUE", "false"))], (False, True)),
        ([as_csv(with_labels("007", "7"))], ("007", "7")),
        ([as_csv(with_labels(LONG, "1"))], ("1", LONG)),
        ([as_csv(with_labels("1", "2", "3+"))], ("1", "2", "3+")),
        ([as_csv(with_labels("NA", "EU"))], ("EU", "NA")),
        ([as_csv(with_labels(0, 1)), with_labels("1", "0")], (0, 1)),
        ([with_labels("1", "2"), as_csv(with_labels(2, 3))], ("1", "2", "3")),
        ([with_labels("b"), with_labels("b"), with_labels("a")], ("a", "b")),
    ],
)
def test_classes_are_sorted_and_come_back_in_the_type_first_sent(bodies, classes):
    network = Network(*bodies)
    assert repr(network.dataset().classes) == repr(classes)
    assert repr([label for label, _ in network.summary.class_counts(None)]) == repr(list(classes))


@pytest.mark.parametrize("repeats", [1, 1000], ids=["short", "long"])
def test_rows_without_a_label_are_left_out_and_counted(repeats):
    network = Network("x,label\n" + "1,cat\n2,\n3,NA\n4,dog\n" * repeats)
    assert network.batches[0].rows == 2 * repeats
    assert f"{2 * repeats:,} rows (the first is row 2)" in network.batches[0].warnings[0].message
    assert network.dataset().features.numbers[:, 0].tolist() == [1, 4] * repeats


def test_a_header_repeated_among_the_rows_is_no_class():
    network = Network("x,label\n1,0\nx,label\n2,1\n")
    assert network.summary.class_counts(None) == [(0, 1), (1, 1)]
    assert Network("x,label\n1,label\n2,other\n").summary.rows == 2


def test_declared_classes_fix_the_set_the_order_and_the_type():
    network = Network(as_csv(with_labels("LOW", "1", "N/A")), classes=["low", "mid", "1", "N/A"])
    assert network.dataset().targets.tolist() == [0, 2, 3]
    assert network.summary.class_counts(["1", "N/A", "x", "Low"]) == [
        ("1", 1),
        ("N/A", 1),
        ("x", 0),
        ("Low", 1),
    ]
    with pytest.raises(Invalid, match=r"Row 2 .* Did you mean 'low'"):
        network.upload(with_labels("low", "loow"))
    with pytest.raises(Invalid, match="'N/A'"):
        network.summary.class_counts(["low", "1"])


@pytest.mark.parametrize(
    "classes", [["a"], ["a", " "], [1, "1.0"], ["a b", "a  b"], [True, "true"]]
)
def test_a_class_list_with_repeats_or_blanks_is_refused(classes):
    with pytest.raises(Invalid):
        check_classes(classes)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("x,lable\n1,a\n", "Did you mean 'lable'?"),
        ("x,label\n1,\n", "No row has a label"),
        ("label\na\n", "nothing to predict it from"),
        ({"rows": [{"x": 1, "label": "a"}], "labels": ["b"]}, "Send one"),
        ("x,label\n1,a\n2,a\n", "Every row has the label 'a'"),
    ],
)
def test_rows_that_cannot_be_learned_from_are_refused(body, words):
    with pytest.raises(Invalid) as refusal:
        Network(body).dataset()
    assert words in refusal.value.detail


def test_an_evaluation_leaves_out_rows_that_cannot_be_scored_and_says_so():
    converter, notes = Network("x,label\n1,0\n2,1\n").converter(), Notes()
    _, features, targets = converter.labelled(read("x,label\n5,1.0\n6,\n7,2\noops,0\n"), notes)
    np.testing.assert_array_equal(features.numbers[:, 0], [5, np.nan])
    assert targets.tolist() == [1, 0]
    messages = {code: warning.message for code, warning in by_code(notes.to_list()).items()}
    assert "row 2" in messages["missing_label"]
    assert "'2'" in messages["unknown_class"]
    assert "row 4" in messages["not_a_number"]
    assert len(converter.labelled(read({"rows": [[1]], "labels": [9]}), notes)[0]) == 0


@pytest.mark.parametrize("positives", [0.5, 0.02])
def test_a_column_that_gives_the_label_away_is_named_and_a_merely_good_one_is_not(positives):
    labels = (np.random.default_rng(1).random(3000) < positives).astype(int)
    rows = labelled(
        good=(3 * labels + noise(3000)).tolist(),
        refund=(100 * labels + noise(3000)).tolist(),
        outcome=[f"{label}-{row % 5}" for row, label in enumerate(labels)],
        closed=[row if label else None for row, label in enumerate(labels)],
        constant=[1] * 3000,
        label=labels.tolist(),
    )
    rows.sort(key=lambda row: row["label"])
    found = [(warning.code, warning.column) for warning in Network(rows).dataset().warnings]
    assert found == [("label_leak", "refund"), ("label_leak", "outcome"), ("label_leak", "closed")]


def test_a_rare_class_is_named():
    warnings = warnings_of(labelled(x=noise(102), label=["a", "b"] * 50 + ["c"] * 2))
    assert "'c' (2 rows)" in warnings["rare_class"].message


def test_a_label_that_is_no_class_is_called_out():
    assert "label_like_id" in warnings_of(labelled(x=noise(50), label=[f"u{n}" for n in range(50)]))
    assert "label_like_measurement" in warnings_of(labelled(x=noise(50), label=noise(50, 1)))
    assert "label_like_measurement" in warnings_of(
        labelled(x=noise(500), label=list(range(50)) * 10)
    )
    assert warnings_of(labelled(x=noise(500), label=list(range(10)) * 50)) == {}


def test_rows_uploaded_twice_are_reported_and_share_their_keys():
    rows = labelled(x=noise(300), y=noise(300, 1))
    dataset = Network(rows, as_csv(rows[:20])).dataset()
    assert "20 rows of 320" in by_code(dataset.warnings)["duplicate_rows"].message
    assert dataset.row_hashes[300:].tolist() == dataset.row_hashes[:20].tolist()
    assert "duplicate_rows" in warnings_of(rows + rows)
    narrow = labelled(x=noise(300))
    assert "duplicate_rows" in warnings_of(narrow, narrow)


def test_repeats_among_a_few_possible_rows_are_natural():
    xor = labelled(a=[0, 0, 1, 1] * 50, b=[0, 1, 0, 1] * 50, label=[0, 1, 1, 0] * 50)
    dataset = Network(xor).dataset()
    assert dataset.warnings == ()
    assert len(dataset.targets) == 200 and len(set(dataset.row_hashes)) == 4
    answers = np.random.default_rng(0).integers(4, size=(3, 150)).tolist()
    assert warnings_of(labelled(a=answers[0], b=answers[1], c=answers[2])) == {}


def test_only_plain_forms_of_a_word_are_one_class():
    network = Network(as_csv(with_labels("hid", "hId", "HID", "Hid", "New York", "new YORK")))
    assert network.summary.class_counts(None) == [("New York", 2), ("hId", 1), ("hid", 3)]
    assert network.dataset().targets.tolist() == [2, 1, 2, 2, 0, 0]


def test_declared_classes_may_differ_by_case_alone():
    check_classes(classes := ["Polish", "polish", "iPhone"])
    network = Network(with_labels("polish", "Polish", "iphone", "polish"), classes=classes)
    assert network.dataset().targets.tolist() == [1, 0, 2, 1]
    assert [count for _, count in network.summary.class_counts(classes)] == [1, 2, 1]


@pytest.mark.parametrize("respelled", ["very low.", "'very low'", "very_low"])
def test_a_class_written_another_way_is_refused_until_it_is_mapped(respelled):
    network, later = Network(with_labels("very low", "high")), with_labels(respelled, "high")
    for send in (network.upload, lambda rows: network.converter().labelled(read(rows), Notes())):
        with pytest.raises(Invalid, match=r"the class 'very low'.*class_map"):
            send(later)
    network.settings["class_map"] = {respelled: "very low"}
    network.upload(later)
    assert network.dataset().targets.tolist() == [1, 0, 1, 0]


def test_signs_that_tell_classes_apart_are_no_respelling():
    network = Network(with_labels("A", "C", "15"), with_labels("A-", "C++", "1.5"))
    assert len(network.dataset().classes) == 6


def test_a_label_that_hardly_repeats_gives_no_column_away():
    warnings = warnings_of(labelled(x=noise(99), y=noise(99, 1), label=[0, *range(98)]))
    assert "label_leak" not in warnings


def test_a_class_in_two_spellings_within_one_batch_is_named():
    (warning,) = Network().upload(with_labels("low.", "low", "low", "high")).warnings
    assert warning.code == "odd_label" and "'low.'" in warning.message


def test_one_and_zero_are_the_known_classes_true_and_false():
    network = Network(with_labels(False, True), as_csv(with_labels(1, 0, 1)))
    assert repr(network.dataset().classes) == "(False, True)"
    assert network.dataset().targets.tolist() == [0, 1, 1, 0, 1]
